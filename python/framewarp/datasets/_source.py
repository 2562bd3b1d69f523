"""What the PNG recordings and a prepared folder have in common."""

import warnings
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from framewarp.datasets._trajectory import Trajectory

_NAMED_IN_WARNING = 10


class Source(Protocol):
    """One game's trajectories and preprocessed frames."""

    def trajectories(self) -> list[Trajectory]:
        """All of them, in the text order of their names."""

    def locate(self, trajectory: Trajectory, rows: int) -> range:
        """The frame numbers of the first `rows` rows, as far as those have screens."""

    def frames(self, numbers: NDArray[np.int64]) -> NDArray[Any]:
        """A new array with a frame in the place of each number that `locate` gave."""


def locate_all(
    source: Source, trajectories: Sequence[Trajectory], max_steps: int | None
) -> list[range]:
    """Each trajectory's frame numbers, with one warning for all the rows that have no screen."""
    located, short = [], []
    for trajectory in trajectories:
        rows = len(trajectory.actions[:max_steps])
        located.append(numbers := source.locate(trajectory, rows))
        if len(numbers) < rows:
            short.append(f"{trajectory.origin} ({rows} rows, {len(numbers)} screens)")
    warn_of("dropped the rows past the last screen of", short)
    return located


def warn_of(fault: str, places: Sequence[str]) -> None:
    """One warning for all the `places` that have a fault, if any do."""
    if places:
        unnamed = len(places) - _NAMED_IN_WARNING
        more = f"; and {unnamed} more" if unnamed > 0 else ""
        # Past this function, its caller and the public one.
        warnings.warn(f"{fault} {'; '.join(places[:_NAMED_IN_WARNING])}{more}", stacklevel=4)
