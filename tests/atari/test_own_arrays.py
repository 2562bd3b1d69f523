"""Whatever makes observations gives arrays of the caller's own, even if the env reuses one."""

import itertools
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import framewarp as fw
from framewarp import sb3, wrappers
from framewarp.compat import rllib, tianshou
from tests.support.play import game

# With the arguments that leave the least to do, where handing an array on is most tempting.
CHAINS = {
    "AtariPreprocessing": partial(
        wrappers.AtariPreprocessing, frame_skip=1, screen_size=(160, 210), grayscale_obs=False
    ),
    "MaxAndSkipObservation": wrappers.MaxAndSkipObservation,
    "MaxAndSkipEnv": partial(sb3.MaxAndSkipEnv, skip=1),
    "WarpFrame": partial(sb3.WarpFrame, width=160, height=210),
    "AtariWrapper": partial(sb3.AtariWrapper, frame_skip=1),
    "resize": lambda env: wrappers.ResizeObservation(sb3.MaxAndSkipEnv(env), (210, 160)),
    "pipeline": lambda env: wrappers.PipelineObservation(
        sb3.MaxAndSkipEnv(env), fw.Pipeline().resize((210, 160))
    ),
    "RLlib's old": partial(rllib.wrap_deepmind, framestack=False),
    "RLlib's new": partial(rllib.wrap_atari_for_new_api_stack, frameskip=1, grayscale=False),
    "Tianshou": partial(tianshou.wrap_deepmind, frame_stack=0, warp_frame=False),
}


class OneArray(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.array = np.zeros(env.observation_space.shape, np.uint8)

    def observation(self, observation):
        self.array[...] = observation
        return self.array


@pytest.mark.parametrize("wrap", CHAINS.values(), ids=CHAINS)
@pytest.mark.parametrize("reuses", [False, True])
def test_no_observation_shares_memory(wrap, reuses):
    beneath = OneArray(game("breakout")) if reuses else game("breakout")
    env = wrap(beneath)
    arrays = [beneath.array] if reuses else []
    for _ in range(2):
        arrays += [env.reset(seed=0)[0], *(env.step(1)[0] for _ in range(3))]
    assert all(array.flags.writeable for array in arrays)
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))
