"""Frames for the tests of replay memory."""

import functools

import ale_py
import gymnasium as gym
import numpy as np

from framewarp.sb3 import AtariWrapper


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


@functools.cache
def played(game="Seaquest", steps=600):
    """Gray frames of random play, of shape (steps, 84, 84)."""
    gym.register_envs(ale_py)
    env = AtariWrapper(gym.make(f"ALE/{game}-v5", frameskip=1), terminal_on_life_loss=False)
    env.action_space.seed(0)
    frames = [env.reset(seed=0)[0]]
    while len(frames) < steps:
        frame, _, terminated, truncated, _ = env.step(env.action_space.sample())
        frames.append(env.reset()[0] if terminated or truncated else frame)
    return np.array(frames)[..., 0]


def stacks_of(frames, depth=4):
    """Each run of `depth` frames, on axis 1."""
    return np.moveaxis(np.lib.stride_tricks.sliding_window_view(frames, depth, axis=0), -1, 1)
