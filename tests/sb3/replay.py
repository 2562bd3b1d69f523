"""Envs and comparisons for the tests of replay buffers."""

import copy
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common import buffers

theirs = SimpleNamespace(**vars(buffers), HerReplayBuffer=HerReplayBuffer)

ACTIONS = spaces.Discrete(3)
LEAN = {"optimize_memory_usage": True, "handle_timeout_termination": False}


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


MIXED = spaces.Dict(
    [("view", image(2, 36, 36)), ("speed", spaces.Box(-1, 1, (3,))), ("gear", spaces.Discrete(4))]
)
GOALS = spaces.Dict(
    dict.fromkeys(["observation", "achieved_goal", "desired_goal"], image(2, 36, 36))
)


class Drifting(gym.Env):
    """Random observations, in episodes that end both ways."""

    def __init__(self, observation_space, action_space=ACTIONS):
        self.observation_space = copy.deepcopy(observation_space)
        self.action_space = copy.deepcopy(action_space)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        luck = self.np_random.random()
        return self.observation_space.sample(), luck, luck < 0.1, luck > 0.9, {}

    def compute_reward(self, achieved, desired, infos):
        return (achieved == desired).mean(axis=(1, 2, 3))


def fill(buffers, envs, steps):
    envs.seed(0)
    before = envs.reset()
    for step in range(steps):
        actions = np.full(envs.num_envs, step % 3)
        after, rewards, dones, infos = envs.step(actions)
        for buffer in buffers:
            buffer.add(before, after, actions, rewards, dones, infos)
        before = after
        yield


def assert_same_samples(one, other, env=None, size=16):
    samples = []
    for buffer in (one, other):
        np.random.seed(5)  # noqa: NPY002
        samples.append(buffer.sample(size, env))
    assert type(samples[0]) is type(samples[1])
    torch.testing.assert_close(*samples, rtol=0, atol=0)
