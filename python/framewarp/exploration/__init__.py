"""Epsilon-greedy exploration on a linear schedule."""

from framewarp._public import publish
from framewarp.exploration._linear import LinearExploration, LinearSchedule

__all__ = ["LinearExploration", "LinearSchedule"]

publish(__name__)
del publish
