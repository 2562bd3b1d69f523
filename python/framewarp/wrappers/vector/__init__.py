"""Observation wrappers that treat a vector env's whole batch at once, in any autoreset mode."""

from framewarp import _gymnasium as _gymnasium
from framewarp._public import publish
from framewarp.wrappers.vector._frame_stack import FrameStackObservation
from framewarp.wrappers.vector._image import GrayscaleObservation, ResizeObservation
from framewarp.wrappers.vector._pipeline import PipelineObservation

__all__ = [
    "FrameStackObservation",
    "GrayscaleObservation",
    "PipelineObservation",
    "ResizeObservation",
]

publish(__name__)
del publish
