"""Gymnasium's observation wrappers, with the same arguments and results, and two more."""

from framewarp import _gymnasium as _gymnasium
from framewarp._ale import blind
from framewarp._public import publish
from framewarp.wrappers import vector as vector
from framewarp.wrappers._atari import AtariPreprocessing
from framewarp.wrappers._frame_stack import FrameStackObservation
from framewarp.wrappers._grayscale import GrayscaleObservation
from framewarp.wrappers._max_and_skip import MaxAndSkipObservation
from framewarp.wrappers._pipeline import PipelineObservation
from framewarp.wrappers._record_frames import RecordFrames
from framewarp.wrappers._resize import ResizeObservation

__all__ = [
    "AtariPreprocessing",
    "FrameStackObservation",
    "GrayscaleObservation",
    "MaxAndSkipObservation",
    "PipelineObservation",
    "RecordFrames",
    "ResizeObservation",
    "blind",
]

publish(__name__)
del publish
