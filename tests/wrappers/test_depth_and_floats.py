"""Depth, normalised floats and the random steps, in the single and the vector wrappers."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given, settings
from hypothesis import strategies as st

import framewarp as fw
from framewarp import wrappers
from framewarp.wrappers import vector
from tests.functions.arrays import noise
from tests.functions.chains import MOVES, STEPS, calls
from tests.support import oracles
from tests.support.envs import Sampler, Still, assert_same, image, observations

P = fw.Pipeline()
DEPTHS = [
    Box(300, 9000, (24, 32), np.uint16),
    Box(-50, 50, (24, 32, 1), np.int16),
    Box(0.25, 10, (24, 32), np.float16),
    Box(0.25, np.inf, (24, 32, 1), np.float32),
]
each_depth = pytest.mark.parametrize("space", DEPTHS, ids=lambda space: space.dtype.name)
FIT = P.resize_with_pad((16, 16), method="nearest")


def fitted(depth):
    frame = oracles.resize_with_pad(np.atleast_3d(depth), (16, 16), "nearest")
    return frame.reshape(16, 16, *depth.shape[2:])


@each_depth
def test_depth_through_a_pipeline_and_a_stack(space):
    ours = wrappers.FrameStackObservation(wrappers.PipelineObservation(Sampler(space), FIT), 3)
    theirs = gym.wrappers.TransformObservation(Sampler(space), fitted, ours.env.observation_space)
    theirs = gym.wrappers.FrameStackObservation(theirs, 3)
    assert ours.observation_space == theirs.observation_space
    for stack, wanted in zip(observations(ours), observations(theirs), strict=True):
        assert_same(stack, wanted)
        assert stack in ours.observation_space


@each_depth
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_colour_and_depth_in_a_vector_env(space, mode):
    both = Dict(colour=image(24, 32, 3), depth=space)
    pipelines = {"colour": P.resize((16, 16)).to_float(mean=(0.1, 0.2, 0.3), std=2), "depth": FIT}

    def wrapped(module, env):
        env = module.PipelineObservation(env, pipelines)
        return module.FrameStackObservation(env, 2, key=["colour", "depth"])

    ours = wrapped(vector, SyncVectorEnv([lambda: Sampler(both, 3)] * 2, autoreset_mode=mode))
    singles = SyncVectorEnv([lambda: wrapped(wrappers, Sampler(both, 3))] * 2, autoreset_mode=mode)
    assert ours.observation_space == singles.observation_space
    assert_same(ours.reset(seed=0)[0], singles.reset(seed=0)[0])
    for _ in range(8):
        assert_same(ours.step([0, 1])[0], singles.step([0, 1])[0])


@each_depth
def test_a_wrapper_that_would_blend_depth_names_nearest(space):
    batch = SyncVectorEnv([lambda: Sampler(space)])
    for module, env in (wrappers, Sampler(space)), (vector, batch):
        with pytest.raises(TypeError, match='"nearest"'):
            module.PipelineObservation(env, P.resize((8, 8)))
        with pytest.raises(ValueError, match='"nearest"'):
            module.ResizeObservation(env, (8, 8))


@pytest.mark.parametrize(
    ("pipeline", "low", "high"),
    [
        (P.resize((8, 8), method="nearest").center_crop(4), 300, 9000),
        (P.random_shift(2), 300, 9000),
        (P.pad(top=1), 0, 9000),
        (P.resize_with_pad((8, 8), method="nearest", value=65535), 300, 65535),
    ],
)
def test_the_bounds_of_depth(pipeline, low, high):
    space = wrappers.PipelineObservation(Sampler(DEPTHS[0]), pipeline).observation_space
    assert space == Box(low, high, space.shape, np.uint16)


@pytest.mark.parametrize(
    "pipeline",
    [
        fw.presets.IMAGENET_224,
        P.to_float(mean=(0.1, 0.5, 0.9), std=(0.2, -0.3, 4)),
        P.grayscale().to_float(mean=0.5, std=0.5),
        P.center_crop(3).to_float(std=(1, 2, 3)).channels_first(),
    ],
    ids=repr,
)
def test_the_bounds_of_floats_are_what_black_and_white_give(pipeline):
    black, white = (pipeline(np.full((24, 32, 3), value, np.uint8)) for value in (0, 255))
    space = wrappers.PipelineObservation(Sampler(image(24, 32, 3)), pipeline).observation_space
    assert_same((space.low, space.high), (np.minimum(black, white), np.maximum(black, white)))


@given(st.sampled_from([np.uint8, np.uint8, np.int16, np.float16]), st.data())
@settings(max_examples=settings().max_examples * 2 // 3)
def test_whatever_a_pipeline_gives_lies_in_its_space(dtype, data):
    names = [*STEPS, *["to_float"] * 6] if dtype == np.uint8 else MOVES
    call = data.draw(calls(names, batches=[()], dtype=dtype))
    frame = np.nan_to_num(call.inputs[0])
    env = Still(frame)
    env.observation_space = Box(frame, frame, dtype=dtype)
    env = wrappers.PipelineObservation(env, call.pipeline, layout=call.layout)
    result, space = env.reset(seed=0)[0], env.observation_space
    # A border of NaN lies in no Box.
    assert not ((result < space.low) | (result > space.high)).any()


@pytest.mark.parametrize("pipeline", [P.random_crop(8), P.random_shift(6)], ids=repr)
@pytest.mark.parametrize("is_vector", [False, True])
def test_random_steps_follow_the_seed(pipeline, is_vector):
    def frames(seed, reset_seed):
        env = Still(noise((24, 32, 3)))
        if is_vector:
            env = SyncVectorEnv([lambda: Still(noise((24, 32, 3)))] * 2)
        env = (vector if is_vector else wrappers).PipelineObservation(env, pipeline, seed=seed)
        shown = [env.reset(seed=reset_seed)[0]]
        shown += [env.step(env.action_space.sample())[0] for _ in range(3)]
        return [each.tobytes() for each in (np.concatenate(shown) if is_vector else shown)]

    assert frames(1, None) == frames(1, None) != frames(2, None)
    assert frames(1, 5) == frames(2, 5) != frames(1, 6)
    assert len(set(frames(1, 5))) == 4 * (1 + is_vector)
