"""Toy envs, and ways to play and compare."""

from copy import deepcopy

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.utils.env_checker import data_equivalence


def image(*shape):
    return Box(0, 255, shape, np.uint8)


def camera_and_position(height=24, width=32):
    return Dict([("screen", image(height, width, 3)), ("pos", Box(-1, 1, (3,), np.float32))])


class Sampler(gym.Env):
    """Shows seeded samples of its space, for `length` steps an episode."""

    action_space = Discrete(2)

    def __init__(self, space, length=5, truncates=False):
        self.metadata = {"render_modes": []}
        self.observation_space = space
        self._source = deepcopy(space)
        self._length, self._truncates = length, truncates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._source.seed(int(self.np_random.integers(2**31)))
        self._steps = 0
        return self._source.sample(), {"steps": 0}

    def step(self, action):
        self._steps += 1
        ends = self._steps >= self._length
        flags = ends and not self._truncates, ends and self._truncates
        return self._source.sample(), float(action), *flags, {"steps": self._steps}


class Counter(gym.Env):
    """Fills one array, which it hands out every time, with a number that each call raises."""

    action_space = Discrete(2)

    def __init__(self, shape=(12, 10, 3), first=0, length=1000):
        self.observation_space = image(*shape)
        self._buffer = np.zeros(shape, np.uint8)
        self._next, self._length = first, length

    def _show(self):
        self._buffer[...] = self._next
        self._next += 1
        return self._buffer

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return self._show(), {}

    def step(self, action):
        self._steps += 1
        return self._show(), 0.0, self._steps >= self._length, False, {}


class Still(gym.Env):
    """Shows the very array that it was given."""

    action_space = Discrete(2)

    def __init__(self, frame):
        self.observation_space = image(*frame.shape)
        self._frame = frame

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._frame, {}

    def step(self, action):
        return self._frame, 0.0, False, False, {}


def go_on(env, steps):
    """Yield what each of `steps` seeded steps returns, and each reset between them."""
    actions = deepcopy(env.action_space)
    actions.seed(0)
    for _ in range(steps):
        result = env.step(actions.sample())
        yield result
        if result[2] or result[3]:
            yield env.reset()


def play(env, steps=12, seed=0):
    yield env.reset(seed=seed)
    yield from go_on(env, steps)


def observations(env, steps=12, seed=0):
    return [result[0] for result in play(env, steps, seed)]


def assert_same(ours, theirs):
    """Equal values, shapes, dtypes and containers."""
    assert data_equivalence(ours, theirs, exact=True), f"{ours!r} != {theirs!r}"


def assert_same_runs(ours, theirs):
    for our_result, their_result in zip(ours, theirs, strict=True):
        assert_same(our_result, their_result)


def assert_same_env(ours, theirs, steps=12):
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    assert_same_runs(play(ours, steps), play(theirs, steps))


def scribble(observation):
    """Write over every array of an observation, as a careless caller may."""
    if isinstance(observation, np.ndarray):
        observation[...] = 1
    elif isinstance(observation, dict | tuple):
        for part in observation.values() if isinstance(observation, dict) else observation:
            scribble(part)
