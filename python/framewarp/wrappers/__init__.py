"""Gymnasium's observation wrappers, with the same arguments and results, and two more."""

from framewarp.wrappers._frame_stack import FrameStackObservation

__all__ = ["FrameStackObservation"]
