"""VecFrameStack against Stable-Baselines3's."""

import copy
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common import vec_env as upstream

from framewarp.sb3.vec_env import VecFrameStack
from tests.vector.envs import Toy
from tests.vector.oracle import assert_same

ACTIONS = np.zeros(3, int)
IMAGE, PLANES = (spaces.Box(0, 255, shape, np.uint8) for shape in [(9, 7, 1), (3, 9, 7)])
RAMP = spaces.Box(np.float32([0, 1, 2]), np.float32([3, 4, 5]))


def toys(space):
    envs = upstream.DummyVecEnv([lambda: Toy(0, copy.deepcopy(space))] * 3)
    envs.seed(2)
    return envs


class Changed(upstream.VecEnvWrapper):
    def __init__(self, venv, change):
        super().__init__(venv)
        self.change = change

    def reset(self):
        return self.change(self.venv.reset(), [])

    def step_wait(self):
        observations, rewards, dones, infos = self.venv.step_wait()
        return self.change(observations, infos), rewards, dones, infos


@pytest.mark.parametrize("n_stack", [1, 4])
@pytest.mark.parametrize(
    ("space", "order"),
    [
        *[(space, order) for space in (IMAGE, PLANES) for order in (None, "first", "last")],
        (RAMP, None),
        (spaces.Dict(a=PLANES, b=RAMP), None),
        (spaces.Dict(a=PLANES, b=IMAGE), {"a": "last", "b": "first"}),
    ],
)
def test_results(space, order, n_stack):
    ours = VecFrameStack(toys(space), n_stack, order)
    theirs = upstream.VecFrameStack(toys(space), n_stack, order)
    assert isinstance(ours, upstream.VecFrameStack)
    assert ours.observation_space == theirs.observation_space
    results, expected = [], []
    for _ in range(2):
        results += ours.reset(), *(ours.step(ACTIONS) for _ in range(15))
        expected.append(copy.deepcopy(theirs.reset()))
        expected += (theirs.step(ACTIONS) for _ in range(15))
        expected = copy.deepcopy(expected)  # Or its next reset overwrites the last.
    assert_same(results, expected)
    assert any(dones.any() for _, _, dones, _ in expected[1:16])


def test_its_stacks_can_be_read_assigned_and_pickled():
    def play(kind):
        envs = kind(toys(IMAGE), 3)
        envs.reset()
        envs.stacked_obs.stacked_obs = envs.stacked_obs.stacked_obs + 1
        envs.stacked_obs.stacked_obs[0] = 9
        envs.stacked_obs = pickle.loads(pickle.dumps(envs.stacked_obs))
        return envs.step(ACTIONS), envs.stacked_obs.stacked_obs, envs.stacked_obs.n_stack

    assert_same(play(VecFrameStack), play(upstream.VecFrameStack))


def test_a_missing_terminal_observation_draws_a_warning():
    def forget(observations, infos):
        for info in infos:
            info.pop("terminal_observation", None)
        return observations

    envs = VecFrameStack(Changed(toys(IMAGE), forget), 2)
    envs.reset()
    with pytest.warns(UserWarning, match="without terminal_observation"):
        [envs.step(ACTIONS) for _ in range(15)]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda batch, _: batch / 255, TypeError, "float64.*uint8"),
        (lambda batch, _: batch[:, :1], ValueError, r"\(3, 1, 7, 1\).*\(3, 9, 7, 1\)"),
    ],
)
def test_observations_that_leave_their_space(change, error, message):
    envs = VecFrameStack(Changed(toys(IMAGE), change), 2)
    for call in envs.reset, partial(envs.step, ACTIONS):
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize(
    ("space", "arguments", "error", "message"),
    [
        (IMAGE, [0], ValueError, "n_stack must be at least 1"),
        (IMAGE, [2, "middle"], AssertionError, "channels_order"),
        (IMAGE, [2, {"a": "last"}], TypeError, "channels_order"),
        (spaces.Discrete(2), [2], AssertionError, "Box"),
    ],
)
def test_bad_arguments(space, arguments, error, message):
    with pytest.raises(error, match=message):
        VecFrameStack(toys(space), *arguments)


def test_a_step_in_two_halves():
    def play(stack):
        envs = stack(upstream.DummyVecEnv([lambda: gym.make("CartPole-v1")]), 3)
        envs.seed(0)
        results = [envs.reset()]
        for _ in range(20):
            envs.step_async(np.zeros(1, int))
            results.append(envs.step_wait())
        return results

    assert_same(play(VecFrameStack), play(upstream.VecFrameStack))
