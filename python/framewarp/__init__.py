"""Frame preprocessing for reinforcement learning: OpenCV's bytes at the emulator's speed."""

from framewarp import presets
from framewarp._frame_array import FrameArray
from framewarp._native import (
    Pipeline,
    __version__,
    backend,
    center_crop,
    crop,
    downsample,
    grayscale,
    lookup,
    max_pool,
    noise_lines,
    pad,
    random_crop,
    random_shift,
    resize,
    resize_shorter_side,
    resize_with_pad,
    to_float,
)
from framewarp._saving import load, save

__all__ = [
    "FrameArray",
    "Pipeline",
    "__version__",
    "backend",
    "center_crop",
    "crop",
    "downsample",
    "grayscale",
    "load",
    "lookup",
    "max_pool",
    "noise_lines",
    "pad",
    "presets",
    "random_crop",
    "random_shift",
    "resize",
    "resize_shorter_side",
    "resize_with_pad",
    "save",
    "to_float",
]
