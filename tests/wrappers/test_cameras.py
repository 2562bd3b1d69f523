"""One wrapper for several cameras, against one wrapper for each."""

import copy
import pickle
from functools import partial

import cv2
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import framewarp as fw
from framewarp import wrappers
from framewarp.wrappers import FrameStackObservation, PipelineObservation
from tests.support.envs import Sampler, assert_same, assert_same_env, go_on, image, observations

DEPTH = Box(0, 9, (12, 10), np.float32)
FLAT = Dict([("wrist", image(8, 6, 3)), ("joint", Discrete(9)), ("front", image(12, 10, 3))])
NESTED = Dict([("images", Dict([*FLAT.items(), ("depth", DEPTH)])), ("pos", Box(-1, 1, (3,)))])
SHRINK = fw.Pipeline().resize((5, 4))
PIPELINES = {
    "images": {
        "front": fw.Pipeline().max_pool().grayscale(),
        "depth": fw.Pipeline().downsample(2),
        "wrist": SHRINK,
    }
}
LINES = fw.Pipeline().noise_lines("both", width=1)
MOVE = fw.Pipeline().random_shift(2).random_crop(5)


def nested_toy():
    return Sampler(NESTED)


def test_each_camera_of_a_nested_dict_gets_its_pipeline():
    env, expected, previous = PipelineObservation(Sampler(NESTED, 99), PIPELINES), [], None
    for raw in observations(Sampler(NESTED, 99)):
        images = raw["images"]
        pooled = np.maximum(images["front"], images["front"] if previous is None else previous)
        previous = images["front"]
        images["front"] = cv2.cvtColor(pooled, cv2.COLOR_RGB2GRAY)
        images["wrist"] = fw.resize(images["wrist"], (5, 4))
        images["depth"] = images["depth"][::2, ::2]
        expected.append(raw)
    results = observations(env)
    assert_same(results, expected)
    assert all(result in env.observation_space for result in results)
    assert list(env.observation_space["images"]) == list(NESTED["images"])
    assert env.observation_space["images"]["depth"] == Box(0, 9, (6, 5), np.float32)


@pytest.mark.parametrize(
    "wrap",
    [
        partial(PipelineObservation, pipeline=SHRINK),
        partial(FrameStackObservation, stack_size=3),
        partial(FrameStackObservation, stack_size=2, axis=-1, padding_type="zero"),
    ],
    ids=["pipeline", "stack", "joined stack"],
)
def test_a_list_of_keys_does_what_a_wrapper_for_each_does(wrap):
    one_by_one = wrap(wrap(Sampler(FLAT), key="front"), key="wrist")
    assert_same_env(wrap(Sampler(FLAT), key=["front", "wrist"]), one_by_one)


def test_the_padding_and_the_queue_of_several_keys_are_dicts():
    padding = {"wrist": np.full((8, 6, 3), 7, np.uint8), "joint": 4}
    env = FrameStackObservation(Sampler(FLAT), 3, key=["joint", "wrist"], padding_type=padding)
    first = env.reset(seed=0)[0]
    assert first["joint"].tolist()[:2] == [4, 4]
    assert (first["wrist"][:2] == 7).all()
    assert [set(each) for each in env.obs_queue] == [{"joint", "wrist"}] * 3
    assert_same(env.step(0)[0]["wrist"][:2], first["wrist"][1:])


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize(
    ("space", "name", "arguments"),
    [
        (NESTED, "PipelineObservation", {"pipeline": PIPELINES}),
        (FLAT, "PipelineObservation", {"pipeline": SHRINK, "key": ["front", "wrist"]}),
        (FLAT, "FrameStackObservation", {"stack_size": 3, "key": ["front", "joint"]}),
    ],
)
def test_a_batch_gives_what_each_env_would(mode, space, name, arguments):
    def make(wrap):
        makers = [lambda length=length: wrap(Sampler(space, length)) for length in (2, 3)]
        return SyncVectorEnv(makers, autoreset_mode=mode)

    def play(envs):
        results = [envs.reset(seed=0), *(envs.step([0, 1]) for _ in range(7))]
        return [*results, envs.reset(options={"reset_mask": np.array([True, False])})]

    ours = getattr(wrappers.vector, name)(make(lambda env: env), **arguments)
    expected = make(partial(getattr(wrappers, name), **arguments))
    assert ours.observation_space == expected.observation_space
    assert_same(play(ours), play(expected))


def places(height, width):
    """Colour and depth in which each pixel tells where it was."""
    depth = np.arange(height * width, dtype=np.float32).reshape(height, width)
    return {"colour": np.dstack([depth] * 3).astype(np.uint8), "depth": depth}


@pytest.mark.parametrize("is_batched", [False, True])
@pytest.mark.parametrize(
    ("pipeline", "key"),
    [
        (MOVE, ["colour", "depth"]),
        ({"depth": MOVE, "colour": MOVE.noise_lines("none")}, None),
        ({"depth": MOVE.noise_lines("none"), "colour": MOVE.crop(0, 0, 5, 5)}, None),
    ],
)
def test_random_steps_keep_colour_and_depth_aligned(pipeline, key, is_batched):
    def make():
        space = Dict(colour=image(12, 10, 3), depth=Box(0, 255, (12, 10), np.float32))
        return gym.wrappers.TransformObservation(Sampler(FLAT, 99), lambda _: places(12, 10), space)

    module, env = wrappers, make()
    if is_batched:
        module, env = wrappers.vector, SyncVectorEnv([make] * 3)
    env = module.PipelineObservation(env, pipeline, key=key)
    seen = [env.reset(seed=0)[0], *(env.step(env.action_space.sample())[0] for _ in range(9))]
    colour, depth = (np.array([each[name] for each in seen]) for name in ("colour", "depth"))
    assert np.array_equal(colour[..., 0], depth)
    crops = depth.reshape(-1, 25)
    assert len(np.unique(crops, axis=0)) > len(crops) / 2, "each step and env draws anew"


def test_one_layout_serves_colour_and_leaves_flat_depth_alone():
    space = Dict(colour=image(3, 12, 10), depth=DEPTH)
    env = PipelineObservation(
        Sampler(space), fw.Pipeline().downsample(2), key=list(space), layout="CHW"
    )
    assert [each.shape for each in env.reset()[0].values()] == [(3, 6, 5), (6, 5)]


def test_it_is_copied_pickled_and_rebuilt_from_json():
    pipelines = {"images": {**PIPELINES["images"], "wrist": LINES}}
    spec = EnvSpec("Toy-v0", f"{__name__}:nested_toy")
    env = PipelineObservation(gym.make(spec), pipelines)
    assert_same_env(gym.make(EnvSpec.from_json(env.spec.to_json())), env, 3)
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = list(go_on(env, 6))
    for twin in twins:
        assert_same(list(go_on(twin, 6)), expected)


THERE = r"\['wrist', 'joint', 'front'"


@pytest.mark.parametrize("is_batched", [False, True])
@pytest.mark.parametrize(
    ("space", "pipeline", "key", "error", "message"),
    [
        (FLAT, SHRINK, ["front", "back"], ValueError, f"'back'.*{THERE}"),
        (FLAT, SHRINK, ["front", "joint"], TypeError, rf"image at .*'joint'\].*{THERE}"),
        (FLAT, SHRINK, [], ValueError, f"no key.*{THERE}"),
        (FLAT, {"front": SHRINK}, "front", TypeError, "names its own keys"),
        (FLAT, {"front": fw.resize}, None, TypeError, r"pipeline\['front'\] must be"),
        (FLAT, {"front": {"left": SHRINK}}, None, TypeError, r"Dict .*\['front'\]"),
        (NESTED, {"images": {"back": SHRINK}}, None, ValueError, f"'back'.*'images'.*{THERE}"),
        (NESTED, {"images": {"depth": SHRINK}}, None, TypeError, rf"'depth'\].*{THERE}.*nearest"),
        (NESTED, SHRINK, "images", TypeError, r"'images'\].*\['images', 'pos'\].*nest the"),
        (NESTED, SHRINK, ["pos"], ValueError, r"image at .*'pos'\].*\['images', 'pos'\]"),
        (DEPTH, {"front": SHRINK}, None, TypeError, r"'front'.*needs a Dict"),
    ],
)
def test_a_bad_key_is_named_beside_those_that_are_there(
    space, pipeline, key, error, message, is_batched
):
    module, env = wrappers, Sampler(space)
    if is_batched:
        module, env = wrappers.vector, SyncVectorEnv([lambda: Sampler(space)])
    with pytest.raises(error, match=message):
        module.PipelineObservation(env, pipeline, key=key)


def test_the_stack_names_a_missing_key():
    with pytest.raises(ValueError, match=f"'back'.*{THERE}"):
        FrameStackObservation(Sampler(FLAT), 2, key=["front", "back"])
