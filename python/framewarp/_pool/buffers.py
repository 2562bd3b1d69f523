"""The regular data of a step, laid out as arrays in one piece of memory."""

import math
from mmap import mmap
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import DTypeLike, NDArray

from framewarp._pool.channel import MAILBOX_BYTES
from framewarp._pool.spaces import Path, is_array

_CACHE_LINE = 64
# Actions reach an env in the dtype that the caller chose, so their place has a view for each.
_ACTION_DTYPES = "?bBhHiIlLqQefd"


class Layout:
    """Where each array lies. Every process computes its views from the same layout."""

    def __init__(
        self,
        leaves: dict[Path, Space[Any]],
        irregular: list[Path],
        action_space: Space[Any],
        num_envs: int,
        num_workers: int,
    ) -> None:
        self.num_envs = num_envs
        self.size = 0
        self.mailboxes = self._place((2, MAILBOX_BYTES), np.uint8, rows=num_workers)
        self.rewards = self._place((), np.float64)
        self.terminations = self._place((), np.bool_)
        self.truncations = self._place((), np.bool_)
        self.actions = {}
        if is_array(action_space):
            widest = self._place(action_space.shape, np.float64)
            self.actions = {dtype: {**widest, "dtype": dtype} for dtype in _ACTION_DTYPES}
        self.observations = {
            path: self._place(leaf.shape, leaf.dtype) for path, leaf in leaves.items()
        }
        #: Leaves of no fixed size, such as text and graphs, which travel with the infos.
        self.irregular = irregular

    def _place(self, row: Any, dtype: DTypeLike | None, rows: int | None = None) -> dict[str, Any]:
        shape = (self.num_envs if rows is None else rows, *row)
        place = {"shape": shape, "dtype": dtype, "offset": self.size}
        length = math.prod(shape) * np.dtype(dtype).itemsize
        self.size += length + -length % _CACHE_LINE
        return place


class Buffers:
    """One process's views of the memory. The data of a step has a row per env."""

    def __init__(self, layout: Layout, memory: mmap | bytearray) -> None:
        self.layout = layout
        self._memory = memory
        #: For each worker process, its inbox and its outbox.
        self.mailboxes = self._view(layout.mailboxes)
        self.rewards = self._view(layout.rewards)
        self.terminations = self._view(layout.terminations)
        self.truncations = self._view(layout.truncations)
        self.actions = {dtype: self._view(at) for dtype, at in layout.actions.items()}
        self.observations = {path: self._view(at) for path, at in layout.observations.items()}

    def store_actions(self, actions: Any) -> str | None:
        """Store a plain numeric batch and return its key in `actions`; for any other, None."""
        if type(actions) is np.ndarray:
            dtype: str = actions.dtype.char
            view = self.actions.get(dtype)
            if view is not None and view.shape == actions.shape and actions.dtype.isnative:
                view[...] = actions
                return dtype
        return None

    def _view(self, place: dict[str, Any]) -> NDArray[Any]:
        # `frombuffer` pins the memory, so a view that outlives the env stays readable.
        return np.ndarray(buffer=np.frombuffer(self._memory, np.uint8), **place)
