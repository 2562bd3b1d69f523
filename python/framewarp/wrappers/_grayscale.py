"""RGB observations in gray."""

from typing import Any

import gymnasium as gym
import numpy as np

from framewarp._gymnasium import require_env
from framewarp._native import Pipeline
from framewarp._spaces import cast
from framewarp.wrappers._arguments import require_bytes
from framewarp.wrappers._attributes import NotedArgument, derive_space
from framewarp.wrappers._bounds import output_box
from framewarp.wrappers._observation import CheckedObservation


class GrayscaleObservation(CheckedObservation, gym.wrappers.GrayscaleObservation):
    """Gymnasium's `GrayscaleObservation`, with its formula, which is not OpenCV's.

    `keep_dim` leaves a channel axis of length 1.

    >>> GrayscaleObservation(gym.make("ale_py:ALE/Pong-v5")).observation_space
    Box(0, 255, (210, 160), uint8)
    """

    _fw_hooks = ("observation", "func")

    keep_dim: Any = NotedArgument()  # type: ignore[misc]

    def __init__(self, env: gym.Env[Any, Any], keep_dim: bool = False):
        gym.ObservationWrapper.__init__(self, require_env(env, "GrayscaleObservation"))
        box = require_bytes(env.observation_space, "GrayscaleObservation")
        if len(box.shape) != 3 or box.shape[2] != 3:
            raise ValueError(
                f"GrayscaleObservation needs the shape (height, width, 3), got {box}; "
                "PipelineObservation with layout= serves other shapes"
            )
        self.keep_dim = keep_dim  # type: ignore[misc]
        self._fw_adopt(keep_dim)
        self._fw_record(keep_dim=keep_dim)

    def observation(self, observation: Any) -> Any:
        return self.func(observation)

    def func(self, frames: Any) -> Any:
        return self._fw_gray(cast(frames, np.dtype(np.uint8)), layout="HWC")

    def _fw_adopt(self, keep_dim: bool) -> None:
        self._fw_gray = Pipeline().grayscale(formula="gymnasium", keep_dim=bool(keep_dim))
        box: Any = self.env.observation_space
        derive_space(self, output_box(self._fw_gray, box, "HWC", "GrayscaleObservation"))
