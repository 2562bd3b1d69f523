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


def panning(steps, size=84, seed=0):
    """RGB frames of a camera that drifts over a smooth, slightly grainy landscape."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:size, : size + steps]
    light = 120 + 60 * np.sin(x / (7 + seed) + seed) * np.cos(y / 9)
    light += random.integers(0, 2, x.shape)
    land = (light[..., None] + [0, 20, -30]).astype(np.uint8)
    return np.array([land[:, step : step + size] for step in range(steps)])


def bits(array):
    """For comparisons in which each NaN and each zero is itself."""
    array = np.asarray(array)
    return array.view(f"u{array.itemsize}")


def damaged_copies(data):
    """`data` cut short at each place, and with a bit of each byte flipped."""
    for at in range(len(data)):
        yield data[:at]
        yield data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]
