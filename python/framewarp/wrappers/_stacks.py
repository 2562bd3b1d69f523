"""The one frame stack: along any axis, for one env or a batch, of arrays or of nests of them."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from framewarp._native import push_frames
from framewarp._spaces import fit
from framewarp.wrappers._spaces import entry

_BYTE = np.dtype(np.uint8)


class Stacks:
    """The last `size` arrays of `space`, oldest first, for one env or each of `num_envs`.

    With `axis=None` they lie along a new first axis; otherwise they are joined along that axis of
    one env's array. They start as zeros. What is handed out is a copy.
    """

    def __init__(
        self, space: Space[Any], size: int, axis: int | None = None, num_envs: int | None = None
    ) -> None:
        shape = space.shape or ()
        self._batch = () if num_envs is None else (num_envs,)
        self._shape, self._batch_shape, self._size = shape, self._batch + shape, size
        self._axis = 0 if axis is None else axis % len(shape)
        stacked = stacked_space(space, size, axis)
        #: The stacks, as they are handed out.
        self.array: NDArray[Any] = np.zeros((*self._batch, *(stacked.shape or ())), space.dtype)
        self._run = math.prod(shape[self._axis :]) * self.array.itemsize

    def push(self, frames: Any) -> NDArray[Any]:
        """The stacks, once each has taken its frame."""
        array = self.array
        frames = fit(frames, self._batch_shape, array.dtype)
        if array.dtype is _BYTE:
            push_frames(array, frames, self._run)
        else:
            push_frames(array.view(np.uint8), frames.ravel().view(np.uint8), self._run)
        return array.copy()

    def read(self) -> NDArray[Any]:
        return self.array.copy()

    def fill(self, frame: Any, envs: Any = ...) -> None:
        """Make `frame` every frame of the stacks that `envs` indexes."""
        self.frames()[envs] = fit(frame, self._shape, self.array.dtype)

    def restart(self, frames: Any, padding: Any, starts: NDArray[np.bool_]) -> None:
        """Start anew the stacks in `starts`, with their `frames` after `padding`, or repeated."""
        frames = fit(frames, self._batch_shape, self.array.dtype)
        for env in np.flatnonzero(starts):
            self.fill(frames[env] if padding is None else padding, env)
            self.frames()[env, -1] = frames[env]

    def extended(self, frames: Any, envs: NDArray[np.bool_]) -> NDArray[Any]:
        """What the stacks in the mask `envs` would be after `frames`, which has one for each."""
        stacks = self.array[envs]
        frames = fit(frames, (len(stacks), *self._shape), stacks.dtype)
        push_frames(stacks.view(np.uint8), frames.ravel().view(np.uint8), self._run)
        return stacks

    def frames(self) -> NDArray[Any]:
        """A view of the frames one by one: (num_envs, size, ...), or (size, ...) for one env."""
        before, after = self._shape[: self._axis], self._shape[self._axis :]
        apart = self.array.reshape(*self._batch, *before, self._size, *after)
        return np.moveaxis(apart, len(self._batch) + self._axis, len(self._batch))


def stacked_space(space: Space[Any], size: int, axis: int | None) -> Space[Any]:
    """The space of one env's stack."""
    if axis is None:
        return batch_space(space, size)
    if not isinstance(axis, Integral) or isinstance(axis, bool):
        raise TypeError(f"axis must be None or an integer, got {axis!r}")
    if isinstance(space, Dict):
        return Dict([(k, stacked_space(part, size, axis)) for k, part in space.spaces.items()])
    if isinstance(space, Tuple):
        return Tuple([stacked_space(part, size, axis) for part in space.spaces])
    if not isinstance(space, Box):
        raise TypeError(f"axis={axis} needs Box observations, got {space}; key= picks an entry")
    if not -len(space.shape) <= axis < len(space.shape):
        raise ValueError(f"axis={axis} is not an axis of observations of shape {space.shape}")
    low, high = (np.concatenate([bound] * size, axis) for bound in (space.low, space.high))
    return Box(low, high, dtype=space.dtype.type)


def holds_arrays(space: Space[Any]) -> bool:
    if isinstance(space, Dict):
        return all(map(holds_arrays, space.spaces.values()))
    if isinstance(space, Tuple):
        return all(map(holds_arrays, space.spaces))
    return isinstance(space, Box | Discrete | MultiBinary | MultiDiscrete)


def nest(space: Space[Any], size: int, axis: int | None, num_envs: int | None = None) -> Any:
    """A `Stacks` for each array of a space that `holds_arrays`, in the same dicts and tuples."""
    if isinstance(space, Dict):
        return {key: nest(part, size, axis, num_envs) for key, part in space.spaces.items()}
    if isinstance(space, Tuple):
        return tuple(nest(part, size, axis, num_envs) for part in space.spaces)
    return Stacks(space, size, axis, num_envs)


def each(function: Callable[..., Any], nested: Any, *others: Any) -> Any:
    """Calls `function` on each leaf of `nested`, with what stands in its place in `others`."""
    if isinstance(nested, dict):
        return {
            key: each(function, leaf, *(entry(other, key) for other in others))
            for key, leaf in nested.items()
        }
    if isinstance(nested, tuple):
        return tuple(each(function, *leaves) for leaves in zip(nested, *others, strict=True))
    return function(nested, *others)
