"""Stable-Baselines3's wrappers that work on pixels."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs

from framewarp._gymnasium import Stepped, require_env
from framewarp._native import Pipeline
from framewarp.sb3._episodes import EpisodicLifeEnv
from framewarp.wrappers._fitted import FittedObservation
from framewarp.wrappers._max_and_skip import MaxAndSkip
from framewarp.wrappers._setting import Setting


class MaxAndSkipEnv(MaxAndSkip, RecordConstructorArgs):
    """Repeats each action, sums the rewards, and gives the maximum of the last two observations.

    When an episode ends inside the skip, those are older frames or black, as upstream.
    """

    def __init__(self, env: gym.Env[Any, Any], skip: int = 4) -> None:
        RecordConstructorArgs.__init__(self, skip=skip)
        space = require_env(env, "MaxAndSkipEnv").observation_space
        if space.shape is None or space.dtype is None:
            # Stable-Baselines3 asserts this, so it is the error that its users catch.
            raise AssertionError(f"MaxAndSkipEnv needs a space with a shape and dtype, got {space}")
        MaxAndSkip.__init__(self, env, skip, least_skip=1)


class WarpFrame(FittedObservation, RecordConstructorArgs):
    """OpenCV's gray, then an area resize. The width comes first. Gives (height, width, 1)."""

    width: Any = Setting()
    height: Any = Setting()

    def __init__(self, env: gym.Env[Any, Any], width: int = 84, height: int = 84) -> None:
        RecordConstructorArgs.__init__(self, width=width, height=height)
        gym.ObservationWrapper.__init__(self, require_env(env, "WarpFrame"))
        space = env.observation_space
        complaint = f"WarpFrame needs a uint8 Box of shape (height, width, 3 or 4), got {space}"
        if not isinstance(space, Box):
            raise AssertionError(complaint)  # As in MaxAndSkipEnv.
        if space.dtype != np.uint8 or space.shape[2:] not in ((3,), (4,)):
            raise ValueError(complaint)
        self.width, self.height = width, height
        self.observation_space = self._configure()

    def _configure(self) -> Box:
        width, height = self.width, self.height
        try:
            self._warp = Pipeline().grayscale(keep_dim=True).resize((height, width))
        except (TypeError, ValueError) as error:
            raise type(error)(f"WarpFrame got {width=} and {height=}, but {error}") from None
        return Box(0, 255, (height, width, 1), np.uint8)

    def observation(self, frame: Any) -> Any:
        return self._warp(frame)

    def step(self, action: Any) -> Stepped:
        # A frame skip knows which pixels have changed, so it warps in a fraction of our time.
        skip = self._unwatched_skip()
        if skip is None:
            return super().step(action)
        skip._warp_to = (self.height, self.width, 1)
        try:
            return self.env.step(action)
        finally:
            skip._warp_to = None

    def _unwatched_skip(self) -> MaxAndSkip | None:
        """The frame skip beneath, if nothing but our own `observation` would see its frame."""
        env: Any = self.env
        while _function(env.step) in _BLIND_STEPS and isinstance(env, gym.Wrapper):
            env = env.env
        functions = (self.observation, env.step, getattr(env, "_observe", None))
        return env if tuple(map(_function, functions)) == _STOCK_FUNCTIONS else None


def _function(method: Any) -> Any:
    return getattr(method, "__func__", None)


_BLIND_STEPS = (gym.Wrapper.step, EpisodicLifeEnv.step)
_STOCK_FUNCTIONS = (WarpFrame.observation, MaxAndSkip.step, MaxAndSkip._observe)
