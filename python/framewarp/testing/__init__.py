"""Proof that two environments give the same results. docs/compare.md is the manual."""

from framewarp import _gymnasium as _gymnasium  # First: it refuses an old Gymnasium.
from framewarp._public import publish
from framewarp.testing._compare import Comparison, compare
from framewarp.testing._match import Difference

__all__ = ["Comparison", "Difference", "compare"]

publish(__name__)
del publish
