"""The gray and resize of DeepMind's chain, as Stable-Baselines3 and RLlib have it."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs

from framewarp._gymnasium import require_env
from framewarp._native import Pipeline
from framewarp._spaces import cast
from framewarp.wrappers._attributes import Setting, derive_space
from framewarp.wrappers._observation import CheckedObservation


class WarpFrame(CheckedObservation, RecordConstructorArgs):
    """OpenCV's gray, then an area resize. The width comes first. Gives (height, width, 1)."""

    __module__ = "framewarp.sb3"

    width: Any = Setting()
    height: Any = Setting()

    def __init__(self, env: gym.Env[Any, Any], width: int = 84, height: int = 84) -> None:
        gym.ObservationWrapper.__init__(self, require_env(env, "WarpFrame"))
        space = env.observation_space
        complaint = f"WarpFrame needs a uint8 Box of shape (height, width, 3 or 4), got {space}"
        if not isinstance(space, Box):
            # Stable-Baselines3 asserts this, so it is the error that its users catch.
            raise AssertionError(complaint)
        if space.dtype != np.uint8 or space.shape[2:] not in ((3,), (4,)):
            raise ValueError(complaint)
        self.width, self.height = width, height
        self._fw_configure()
        self._fw_record(width=width, height=height)

    def observation(self, frame: Any) -> Any:
        return self._fw_warp(cast(frame, np.dtype(np.uint8)))

    def _fw_configure(self) -> None:
        width, height = self.width, self.height
        try:
            self._fw_warp = Pipeline().grayscale(keep_dim=True).resize((height, width))
        except (TypeError, ValueError) as error:
            raise type(error)(f"WarpFrame got {width=} and {height=}, but {error}") from None
        space = Box(0, 255, (height, width, 1), np.uint8)
        self._fw_offer_resize(space.shape, space)
        derive_space(self, space)
