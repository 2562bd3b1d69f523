"""Observations at another size."""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from gymnasium.wrappers import TransformObservation

from framewarp._native import Pipeline
from framewarp.wrappers._spaces import require_bytes
from framewarp.wrappers._transform import Layout, output_box


class ResizeObservation(TransformObservation[Any, Any, Any]):
    """Gymnasium's `ResizeObservation`: OpenCV's area resize to `shape`, which is (height, width).

    >>> ResizeObservation(gym.make("ale_py:ALE/Pong-v5"), (64, 48)).observation_space
    Box(0, 255, (64, 48, 3), uint8)
    """

    def __init__(self, env: gym.Env[Any, Any], shape: tuple[int, int]):
        RecordConstructorArgs.__init__(self, shape=shape)
        box = require_bytes(env.observation_space, "ResizeObservation")
        layout = _image_layout(box)
        _check_shape(shape)
        self.shape = (shape[0], shape[1])
        self.cv2_shape = (shape[1], shape[0])
        pipeline = Pipeline().resize(shape)
        space = output_box(pipeline, box, layout, "ResizeObservation")
        TransformObservation.__init__(self, env, partial(pipeline, layout=layout), space)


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
    if not all(np.issubdtype(type(side), np.integer) for side in shape):
        raise TypeError(message)
    if min(shape) < 1:
        raise ValueError(message)
