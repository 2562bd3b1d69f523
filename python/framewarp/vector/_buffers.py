"""The regular data of a step, laid out as arrays in one piece of memory."""

import math
from mmap import mmap
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import DTypeLike, NDArray

from framewarp.vector._spaces import is_array, leaves

_CACHE_LINE = 64
# Actions reach an env in the dtype that the caller chose, so there is room for the widest.
_WIDEST_ACTION = np.dtype(np.float64)


class Layout:
    """Where each array lies. Every process computes its views from the same layout."""

    def __init__(
        self, observation_space: Space[Any], action_space: Space[Any], num_envs: int
    ) -> None:
        self.num_envs = num_envs
        self.size = 0
        self.rewards = self._place((), np.float64)
        self.terminations = self._place((), np.bool_)
        self.truncations = self._place((), np.bool_)
        self.actions = None
        if is_array(action_space):
            self.actions = self._place(action_space.shape, _WIDEST_ACTION)
        parts = dict(leaves(observation_space))
        self.observations = {
            path: self._place(leaf.shape, leaf.dtype)
            for path, leaf in parts.items()
            if is_array(leaf)
        }
        #: Leaves of no fixed size, such as text and graphs, which travel with the infos.
        self.irregular = [path for path in parts if path not in self.observations]

    def _place(self, shape: Any, dtype: DTypeLike | None) -> dict[str, Any]:
        place = {"shape": (self.num_envs, *shape), "dtype": dtype, "offset": self.size}
        length = self.num_envs * math.prod(shape) * np.dtype(dtype).itemsize
        self.size += length + -length % _CACHE_LINE
        return place


class Buffers:
    """One process's views of the memory. Each array has a row per env."""

    def __init__(self, layout: Layout, memory: mmap | bytearray) -> None:
        self.layout = layout
        self._memory = memory
        self._actions: dict[str, NDArray[Any]] = {}
        self.rewards = self._view(layout.rewards)
        self.terminations = self._view(layout.terminations)
        self.truncations = self._view(layout.truncations)
        self.observations = {path: self._view(at) for path, at in layout.observations.items()}

    def store_actions(self, actions: Any) -> str | None:
        """Store a plain numeric batch and return its dtype; for any other batch, None."""
        place = self.layout.actions
        if place is None or type(actions) is not np.ndarray or actions.shape != place["shape"]:
            return None
        if actions.dtype.kind not in "biuf" or actions.itemsize > _WIDEST_ACTION.itemsize:
            return None
        dtype: str = actions.dtype.str
        self.actions(dtype)[...] = actions
        return dtype

    def actions(self, dtype: str) -> NDArray[Any]:
        if dtype not in self._actions:
            assert self.layout.actions is not None
            self._actions[dtype] = self._view({**self.layout.actions, "dtype": dtype})
        return self._actions[dtype]

    def _view(self, place: dict[str, Any]) -> NDArray[Any]:
        # `frombuffer` pins the memory, so a view that outlives the env stays readable.
        return np.ndarray(buffer=np.frombuffer(self._memory, np.uint8), **place)
