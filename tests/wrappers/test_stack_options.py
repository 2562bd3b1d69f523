"""`axis` and `key`, and spaces of an env's own, against Gymnasium's stack."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from framewarp import wrappers
from tests.support.envs import Sampler, assert_same, camera_and_position, image, observations


@pytest.mark.parametrize("padding_type", ["reset", "zero"])
@pytest.mark.parametrize("uses_queue", [False, True])
@pytest.mark.parametrize(
    ("space", "size", "axis", "shape"),
    [
        (image(3, 8, 9), 4, 0, (12, 8, 9)),
        (image(8, 9, 1), 4, -1, (8, 9, 4)),
        (image(8, 9, 1), 3, 2, (8, 9, 3)),
        (image(8, 9, 3), 2, -1, (8, 9, 6)),
        (image(8, 9, 3), 1, 1, (8, 9, 3)),
        (Box(-1, 1, (4, 5, 1), np.float32), 4, -1, (4, 5, 4)),
        (Box(np.arange(3.0), np.arange(3.0) + 1, dtype=np.float64), 2, 0, (6,)),
    ],
)
def test_axis_joins_what_gymnasium_stacks(space, size, axis, shape, padding_type, uses_queue):
    env = wrappers.FrameStackObservation(Sampler(space), size, padding_type=padding_type, axis=axis)
    if uses_queue:
        assert len(env.obs_queue) == size
    theirs = gym.wrappers.FrameStackObservation(Sampler(space), size, padding_type=padding_type)
    stacks = observations(env)
    assert_same(stacks, [np.concatenate(stack, axis) for stack in observations(theirs)])
    assert env.observation_space.shape == shape
    assert all(stack in env.observation_space for stack in stacks)


def test_key_stacks_one_entry_and_passes_the_others():
    space = camera_and_position()
    env = wrappers.FrameStackObservation(Sampler(space), 4, key="screen", axis=-1)
    assert env.observation_space == Dict(screen=image(24, 32, 12), pos=space["pos"])
    expected = [
        {"screen": np.concatenate(stack["screen"], -1), "pos": stack["pos"][-1]}
        for stack in observations(gym.wrappers.FrameStackObservation(Sampler(space), 4))
    ]
    assert_same(observations(env), expected)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize(
    "options",
    [{"axis": 0}, {"axis": -1, "key": "screen"}, {"key": "pos", "padding_type": "zero"}],
    ids=str,
)
def test_a_batch_is_stacked_as_each_env_would_be(mode, options):
    def make(wrap):
        makers = [lambda n=n: wrap(Sampler(camera_and_position(4, 5), n)) for n in (2, 5)]
        return SyncVectorEnv(makers, autoreset_mode=mode)

    def play(envs):
        results = [envs.reset(seed=0)[0]]
        for _ in range(12):
            batch, *_, infos = envs.step([0, 1])
            results += [batch, list(infos.get("final_obs", ()))]
        return envs.observation_space, results

    space, ours = play(wrappers.vector.FrameStackObservation(make(lambda env: env), 3, **options))
    expected = play(make(lambda env: wrappers.FrameStackObservation(env, 3, **options)))
    assert space == expected[0]
    assert_same(ours, expected[1])


@pytest.mark.parametrize(
    ("space", "options", "error"),
    [
        (image(4, 5), {"axis": 2}, ValueError),
        (image(4, 5), {"axis": "last"}, TypeError),
        (Discrete(3), {"axis": 0}, TypeError),
        (image(4, 5), {"key": "screen"}, TypeError),
        (camera_and_position(), {"key": "camera"}, ValueError),
    ],
)
def test_a_bad_option_is_named(space, options, error):
    with pytest.raises(error, match=next(iter(options))):
        wrappers.FrameStackObservation(Sampler(space), 2, **options)
    with pytest.raises(error, match=next(iter(options))):
        wrappers.vector.FrameStackObservation(SyncVectorEnv([lambda: Sampler(space)]), 2, **options)


class Mission(gym.Space):
    def contains(self, x):
        return isinstance(x, str)

    def sample(self, mask=None, probability=None):
        return f"door {self.np_random.integers(100)}"

    def __eq__(self, other):
        return isinstance(other, Mission)


def test_a_space_of_the_envs_own():
    space = Dict(image=image(2, 2), mission=Mission())
    env = wrappers.FrameStackObservation(Sampler(space), 3)
    first, second = (observation["mission"] for observation in observations(Sampler(space), 1))
    stack = observations(env, 1)[1]
    assert stack["mission"] == (first, first, second)
    assert stack in env.observation_space
    with pytest.raises(ValueError, match="needs a zero"):
        wrappers.FrameStackObservation(Sampler(space), 3, padding_type="zero")
