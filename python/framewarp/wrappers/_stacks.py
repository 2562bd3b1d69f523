"""The one frame stack: along any axis, for one env or a batch, of arrays or of nests of them."""

from __future__ import annotations

import math
from collections import deque
from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from framewarp._native import push_frames
from framewarp._spaces import Path, fit, is_array, leaves, nest, pick, replace, replace_spaces

_BYTE = np.dtype(np.uint8)


class Stacks:
    """The last `size` arrays of `space`, oldest first, for one env or each of `num_envs`.

    With `axis=None` they lie along a new first axis; otherwise they are joined along that axis of
    one env's array. They start as zeros. What is handed out is a copy.
    """

    #: Where the array lies in an observation, for messages.
    _path: Path = ()

    def __init__(
        self,
        space: Space[Any],
        size: int,
        axis: int | None = None,
        num_envs: int | None = None,
        path: Path = (),
    ) -> None:
        shape, self._path = space.shape or (), path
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
        frames = fit(frames, self._batch_shape, array.dtype, self._path)
        if array.dtype is _BYTE:
            push_frames(array, frames, self._run)
        else:
            push_frames(array.view(np.uint8), frames.ravel().view(np.uint8), self._run)
        return array.copy()

    def fill(self, frame: Any, envs: Any = ...) -> None:
        """Make `frame` every frame of the stacks that `envs` indexes."""
        self.frames()[envs] = fit(frame, self._shape, self.array.dtype, self._path)

    def restart(self, frames: Any, padding: Any, starts: NDArray[np.bool_]) -> None:
        """Start anew the stacks in `starts`, with their `frames` after `padding`, or repeated."""
        frames = fit(frames, self._batch_shape, self.array.dtype, self._path)
        for env in np.flatnonzero(starts):
            self.fill(frames[env] if padding is None else padding, env)
            self.frames()[env, -1] = frames[env]

    def extended(self, frames: Any, envs: NDArray[np.bool_]) -> NDArray[Any]:
        """What the stacks in the mask `envs` would be after `frames`, which has one for each."""
        stacks = self.array[envs]
        frames = fit(frames, (len(stacks), *self._shape), stacks.dtype, self._path)
        push_frames(stacks.view(np.uint8), frames.ravel().view(np.uint8), self._run)
        return stacks

    def frames(self) -> NDArray[Any]:
        """A view of the frames one by one: (num_envs, size, ...), or (size, ...) for one env."""
        before, after = self._shape[: self._axis], self._shape[self._axis :]
        apart = self.array.reshape(*self._batch, *before, self._size, *after)
        return np.moveaxis(apart, len(self._batch) + self._axis, len(self._batch))


class History:
    """The `Stacks` of each array of a space that `holds_arrays`. Its values nest as the space."""

    def __init__(
        self, space: Space[Any], size: int, axis: int | None, num_envs: int | None = None
    ) -> None:
        self._space = space
        self.stacks = {
            path: Stacks(leaf, size, axis, num_envs, path) for path, leaf in leaves(space)
        }

    def push(self, observation: Any) -> Any:
        stacks = {path: each.push(pick(observation, path)) for path, each in self.stacks.items()}
        return nest(self._space, stacks)

    def read(self) -> Any:
        return nest(self._space, {path: each.array.copy() for path, each in self.stacks.items()})

    def write(self, stack: Any) -> None:
        """Go on from what `read` gave."""
        for path, each in self.stacks.items():
            each.array[...] = pick(stack, path)

    def pad(self, padding: Any, count: int) -> None:
        """Make `padding` every observation. `count` is all but the one that the next push drops."""
        for path, each in self.stacks.items():
            each.fill(pick(padding, path))

    def restart(self, batch: Any, padding: Any, starts: NDArray[np.bool_]) -> None:
        for path, each in self.stacks.items():
            each.restart(
                pick(batch, path), None if padding is None else pick(padding, path), starts
            )

    def extended(self, batch: Any, envs: NDArray[np.bool_]) -> Any:
        stacks = {path: one.extended(pick(batch, path), envs) for path, one in self.stacks.items()}
        return nest(self._space, stacks)

    def observations(self) -> list[Any]:
        """Copies of one env's observations, oldest first."""
        frames = {path: each.frames().copy() for path, each in self.stacks.items()}
        return list(iterate(batch_space(self._space), nest(self._space, frames)))


class QueueHistory:
    """One env's history as Gymnasium keeps it: in `queue`, and gathered in `buffer` if one is set.

    It is for other spaces than arrays, and for users who hold those two.
    """

    def __init__(self, space: Space[Any], axis: int | None, queue: deque[Any]) -> None:
        self._space, self._axis, self.queue = space, axis, queue
        self.buffer: Any = None
        self._arrays = [(path, leaf) for path, leaf in leaves(space) if is_array(leaf)]

    def push(self, observation: Any) -> Any:
        self.queue.append(deepcopy(self._fit(observation)))
        return self.read()

    def read(self) -> Any:
        observations = [*map(self._fit, self.queue)]
        if self._axis is None:
            out: Any = self.buffer
            out = create_empty_array(self._space, len(observations)) if out is None else out
            return deepcopy(concatenate(self._space, observations, out))
        joined = {}
        for path, _ in self._arrays:
            joined[path] = np.concatenate([pick(one, path) for one in observations], self._axis)
            if self.buffer is not None:
                pick(self.buffer, path)[...] = joined[path]
        return nest(self._space, joined)

    def pad(self, padding: Any, count: int) -> None:
        self.queue.extend([padding] * count)

    def _fit(self, observation: Any) -> Any:
        changed = {}
        for path, leaf in self._arrays:
            part = pick(observation, path)
            if (array := fit(part, leaf.shape, leaf.dtype, path)) is not part:
                changed[path] = array if array.ndim else array[()]
        return replace(observation, changed) if changed else observation


def stacked_space(space: Space[Any], size: int, axis: int | None) -> Space[Any]:
    """The space of one env's stack."""
    if axis is None:
        return batch_space(space, size)
    if not isinstance(axis, Integral) or isinstance(axis, bool):
        raise TypeError(f"axis must be None or an integer, got {axis!r}")
    return replace_spaces(space, {path: _joined(leaf, size, axis) for path, leaf in leaves(space)})


def _joined(space: Space[Any], size: int, axis: int) -> Box:
    if not isinstance(space, Box):
        raise TypeError(f"axis={axis} needs Box observations, got {space}; key= picks an entry")
    if not -len(space.shape) <= axis < len(space.shape):
        raise ValueError(f"axis={axis} is not an axis of observations of shape {space.shape}")
    low, high = (np.concatenate([bound] * size, axis) for bound in (space.low, space.high))
    return Box(low, high, dtype=space.dtype.type)


def holds_arrays(space: Space[Any]) -> bool:
    return all(is_array(leaf) for _, leaf in leaves(space))
