"""Stable-Baselines3's Atari wrappers, with the same arguments and results, without importing it."""

from framewarp import _gymnasium as _gymnasium
from framewarp._public import publish
from framewarp.sb3._atari_wrapper import AtariWrapper
from framewarp.wrappers._episodes import (
    ClipRewardEnv,
    EpisodicLifeEnv,
    FireResetEnv,
    NoopResetEnv,
    StickyActionEnv,
)
from framewarp.wrappers._max_and_skip import MaxAndSkipEnv
from framewarp.wrappers._warp import WarpFrame

__all__ = [
    "AtariWrapper",
    "ClipRewardEnv",
    "EpisodicLifeEnv",
    "FireResetEnv",
    "MaxAndSkipEnv",
    "NoopResetEnv",
    "StickyActionEnv",
    "WarpFrame",
]

publish(__name__)
del publish
