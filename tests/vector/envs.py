"""Toy envs. Spawned workers import this module, so it imports little."""

import multiprocessing
import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Toy(gym.Env):
    """Samples its observations, ends at random, and reports the action just as it came."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 7}  # noqa: RUF012
    render_mode = "rgb_array"

    def __init__(self, index=0, observation_space=None, action_space=None, make_info=None):
        default = spaces.Box(0, 255, (2, 3), np.uint8)
        self.observation_space = default if observation_space is None else observation_space
        self.action_space = spaces.Discrete(3) if action_space is None else action_space
        self.index = index
        self.make_info = make_info
        self.steps = 0
        self.on_step = self.on_reset = self.on_close = None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.on_reset:
            self.on_reset()
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), self._info({"options": repr(options)})

    def step(self, action):
        self.steps += 1
        if self.on_step:
            self.on_step()
        reward, ends, is_cut = self.np_random.random(3)
        info = self._info({"action": repr(action), "dtype": str(getattr(action, "dtype", None))})
        return self.observation_space.sample(), reward, ends < 0.15, is_cut < 0.1, info

    def _info(self, default):
        return self.make_info(self) if self.make_info else default

    def render(self):
        return np.full((2, 2, 3), self.index, np.uint8)

    def close(self):
        if self.on_close:
            self.on_close()

    def run(self, function, *args, **kwargs):
        return function(self, *args, **kwargs)

    def pid(self):
        return os.getpid()


def toy_with(index, **attributes):
    env = Toy(index)
    vars(env).update(attributes)
    return env


class Reuser(gym.Env):
    """Returns the same array, dict and list for ever. Episodes last two steps."""

    observation_space = spaces.Box(0, 9, (1,), np.int64)
    action_space = spaces.Box(0, 9, (1,), np.int64)

    def __init__(self):
        self.state = np.zeros(1, np.int64)
        self.actions = []
        self.info = {"actions": self.actions}

    def reset(self, *, seed=None, options=None):
        self.state[0] = self.info["age"] = 0
        self.actions.clear()
        return self.state, self.info

    def step(self, action):
        self.state += 1
        self.info["age"] += 1
        self.actions.append(action)
        return self.state, 0, self.state[0] == 2, False, self.info


class Words(gym.Space):
    """A custom space, without even `__eq__`."""

    def sample(self, mask=None, probability=None):
        return "word" * int(self.np_random.integers(4))

    def contains(self, x):
        return isinstance(x, str)


class TwoPartError(Exception):
    """Pickles, but does not unpickle."""

    def __init__(self, left, right):
        super().__init__(f"{left} and {right}")
        self.left = left


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError("no text")

    @property
    def __notes__(self):
        raise RuntimeError("no notes")


def throw(error):
    raise error


def hang(marker=None):
    if marker:
        Path(marker).touch()
    time.sleep(600)


def run_a_child(env):
    child = multiprocessing.get_context("spawn").Process(target=int)
    child.start()
    child.join()
    return child.exitcode
