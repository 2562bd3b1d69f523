"""The regular data of a step, in arrays with a row per env."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from framewarp._pool.shared_memory import SharedMemory
from framewarp._spaces import Path, is_array

_CACHE_LINE = 64
# Actions reach an env in the dtype that the caller chose, so their place has a view for each.
_ACTION_DTYPES = "?bBhHiIlLqQefd"


class Layout(NamedTuple):
    """All that a process must know to find the arrays."""

    num_envs: int
    #: The shape and dtype of each leaf of an observation that has an array.
    arrays: dict[Path, tuple[Any, str]]
    #: The other leaves, such as text and graphs, which travel with the infos.
    irregular: list[Path]
    #: None unless an action is one array.
    action_shape: tuple[int, ...] | None


def lay_out(
    num_envs: int,
    leaves: Mapping[Path, Space[Any]],
    action_space: Space[Any],
    has_array: Callable[[Space[Any]], bool] = is_array,
) -> Layout:
    arrays = {p: (s.shape, np.dtype(s.dtype).str) for p, s in leaves.items() if has_array(s)}
    irregular = [path for path in leaves if path not in arrays]
    action_shape = action_space.shape if is_array(action_space) else None
    return Layout(num_envs, arrays, irregular, action_shape)


class Batch:
    """One process's views of the arrays, which lie in `memory` if there are workers."""

    def __init__(self, layout: Layout, memory: SharedMemory | None = None) -> None:
        self.layout = layout
        self._is_shared = memory is not None
        rows = [((), "d"), ((), "?"), ((), "?"), (layout.action_shape or (), "d")]
        shapes = [((layout.num_envs, *row), kind) for row, kind in (*rows, *layout.arrays.values())]
        arrays: list[NDArray[Any]]
        arrays = _carve(memory, shapes) if memory else [np.zeros(*shape) for shape in shapes]
        self.rewards, self.terminations, self.truncations, widest, *observations = arrays
        self.observations = dict(zip(layout.arrays, observations, strict=True))
        self.actions: dict[str, NDArray[Any]] = {}
        if layout.action_shape is not None:
            self.actions = {kind: np.ndarray(widest.shape, kind, widest) for kind in _ACTION_DTYPES}

    def holds(self, actions: Any) -> bool:
        """Whether `actions` is a plain numeric batch, which fits `self.actions[its dtype.char]`."""
        if type(actions) is not np.ndarray:
            return False
        view = self.actions.get(actions.dtype.char)
        return view is not None and view.shape == actions.shape and actions.dtype.isnative

    def take_observations(self) -> dict[Path, NDArray[Any]]:
        """Arrays that no later step changes. Those left here are void until the next step."""
        if self._is_shared:
            return {path: rows.copy() for path, rows in self.observations.items()}
        taken = self.observations
        self.observations = {path: np.empty(rows.shape, rows.dtype) for path, rows in taken.items()}
        return taken


def _carve(memory: SharedMemory, shapes: list[tuple[Any, str]]) -> list[NDArray[Any]]:
    offsets = [0]
    for shape, dtype in shapes:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        offsets.append(offsets[-1] + size + -size % _CACHE_LINE)
    whole = memory.map(offsets.pop())
    return [np.ndarray(*shape, whole, at) for shape, at in zip(shapes, offsets, strict=True)]
