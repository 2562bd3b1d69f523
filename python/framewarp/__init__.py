"""Frame preprocessing for reinforcement learning: OpenCV's bytes at the emulator's speed."""

from framewarp import presets
from framewarp._frame_array import FrameArray
from framewarp._native import (
    Pipeline,
    __version__,
    backend,
    crop,
    downsample,
    grayscale,
    lookup,
    max_pool,
    noise_lines,
    pad,
    resize,
    to_float,
)

__all__ = [
    "FrameArray",
    "Pipeline",
    "__version__",
    "backend",
    "crop",
    "downsample",
    "grayscale",
    "lookup",
    "max_pool",
    "noise_lines",
    "pad",
    "presets",
    "resize",
    "to_float",
]
