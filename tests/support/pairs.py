"""Each wrapper that skips frames, beside the one that it replaces."""

import gymnasium as gym
import pytest
from stable_baselines3.common import atari_wrappers

from framewarp import sb3, wrappers

PAIRS = {
    "AtariPreprocessing": (wrappers.AtariPreprocessing, gym.wrappers.AtariPreprocessing),
    "MaxAndSkipObservation": (wrappers.MaxAndSkipObservation, gym.wrappers.MaxAndSkipObservation),
    "AtariWrapper": (sb3.AtariWrapper, atari_wrappers.AtariWrapper),
}

each_pair = pytest.mark.parametrize(("ours", "theirs"), PAIRS.values(), ids=PAIRS)
