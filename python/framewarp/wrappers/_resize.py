"""Observations at another size."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from framewarp._checks import whole_number
from framewarp._gymnasium import require_env
from framewarp._native import Pipeline
from framewarp._spaces import cast
from framewarp.wrappers._arguments import require_bytes
from framewarp.wrappers._attributes import NotedArgument, Setting, derive_space
from framewarp.wrappers._bounds import Layout, output_box
from framewarp.wrappers._observation import CheckedObservation

_FOR_DEPTH = '; for depth, use PipelineObservation with Pipeline().resize(shape, method="nearest")'


class ResizeObservation(CheckedObservation, gym.wrappers.ResizeObservation):
    """Gymnasium's `ResizeObservation`: OpenCV's area resize to `shape`, which is (height, width).

    >>> ResizeObservation(gym.make("ale_py:ALE/Pong-v5"), (64, 48)).observation_space
    Box(0, 255, (64, 48, 3), uint8)
    """

    _fw_hooks = ("observation", "func")

    shape: Any = NotedArgument()  # type: ignore[misc]
    cv2_shape: Any = Setting()  # type: ignore[misc]

    def __init__(self, env: gym.Env[Any, Any], shape: tuple[int, int]):
        gym.ObservationWrapper.__init__(self, require_env(env, "ResizeObservation"))
        self._fw_adopt(shape)
        self.shape = (shape[0], shape[1])  # type: ignore[misc]
        self._fw_configure()
        self._fw_record(shape=shape)

    def observation(self, observation: Any) -> Any:
        return self.func(observation)

    def func(self, frames: Any) -> Any:
        return self._fw_pipeline(cast(frames, np.dtype(np.uint8)), layout=self._fw_layout)

    def _fw_adopt(self, shape: tuple[int, int]) -> None:
        _check_shape(shape)
        self.cv2_shape = (shape[1], shape[0])  # type: ignore[misc]

    def _fw_configure(self) -> None:
        box = require_bytes(self.env.observation_space, "ResizeObservation", _FOR_DEPTH)
        layout, pipeline = _image_layout(box), Pipeline().resize(self.cv2_shape[::-1])
        space = output_box(pipeline, box, layout, "ResizeObservation")
        self._fw_layout, self._fw_pipeline = layout, pipeline
        self._fw_offer_resize(space.shape, space)
        derive_space(self, space)


def _image_layout(box: Box) -> Layout:
    if len(box.shape) == 2:
        return "HW"
    # Gymnasium reads any three axes as HWC, and so mangles channel-first frames and stacks.
    if len(box.shape) == 3 and (box.shape[2] <= 4 or box.shape[2] < min(box.shape[:2])):
        return "HWC"
    raise ValueError(
        f"ResizeObservation needs the shape (height, width) or (height, width, channels), "
        f"got {box}; for channels first or a stack, use PipelineObservation with layout="
    )


def _check_shape(shape: tuple[int, int]) -> None:
    message = f"shape must be a tuple of two positive integers, (height, width), got {shape!r}"
    if not isinstance(shape, tuple):
        raise TypeError(message)
    if len(shape) != 2:
        raise ValueError(message)
    for side in shape:
        whole_number("each side of shape", side, least=1)
