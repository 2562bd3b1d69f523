"""Each wrapper that skips frames, beside the one that it replaces."""

import gymnasium as gym
import pytest

from framewarp import sb3, wrappers


def their_atari_wrapper(env, **options):
    from stable_baselines3.common.atari_wrappers import AtariWrapper

    return AtariWrapper(env, **options)


PAIRS = {
    "AtariPreprocessing": (wrappers.AtariPreprocessing, gym.wrappers.AtariPreprocessing),
    "MaxAndSkipObservation": (wrappers.MaxAndSkipObservation, gym.wrappers.MaxAndSkipObservation),
    "AtariWrapper": (sb3.AtariWrapper, their_atari_wrapper),
}


def pair(name):
    return pytest.param(*PAIRS[name], id=name, marks=[pytest.mark.torch] * (name == "AtariWrapper"))


each_pair = pytest.mark.parametrize(("ours", "theirs"), list(map(pair, PAIRS)))
