"""The last few observations of each env in a batch."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space, create_empty_array
from numpy.typing import NDArray

from framewarp._native import push_frames
from framewarp.wrappers._frame_stack import check_stack_size, read_padding
from framewarp.wrappers.vector._episodes import EpisodeWrapper, Mask


class FrameStackObservation(EpisodeWrapper):
    """Gives each env what `framewarp.wrappers.FrameStackObservation` around it would give.

    A batch has the shape (num_envs, stack_size, ...), oldest first. Only the stack of an env that
    starts an episode is refilled, as `padding_type` says.
    """

    def __init__(self, env: VectorEnv, stack_size: int, *, padding_type: Any = "reset"):
        super().__init__(env)
        check_stack_size(stack_size)
        space = env.single_observation_space
        if not _holds_arrays(space):
            raise TypeError(
                "the vector FrameStackObservation needs arrays, or Dicts and Tuples of them, "
                f"got {space}; stack inside each env instead"
            )
        self.stack_size = stack_size
        self.padding_type, self._padding = read_padding(padding_type, space)
        self._set_space(batch_space(space, stack_size))
        # One ring per array of the space, (num_envs, stack_size, ...). All turn together.
        self._rings = create_empty_array(self.single_observation_space, self.num_envs)
        self._orders = _ring_orders(int(stack_size))
        self._newest = 0

    def _on_reset(self, observations: Any, starts: Mask, seed: Any) -> Any:
        def restart(ring: NDArray[Any], batch: NDArray[Any], padding: Any) -> NDArray[Any]:
            self._refill(ring, batch, padding, starts)
            return ring.take(self._orders[self._newest], 1)

        return _map(restart, self._rings, observations, self._padding)

    def _on_step(self, observations: Any, starts: Mask) -> Any:
        def push(ring: NDArray[Any], batch: NDArray[Any], padding: Any) -> NDArray[Any]:
            self._refill(ring, batch, padding, starts)
            stacks = push_frames(ring, self._newest, batch)
            if stacks is not None:
                return stacks
            ring[:, self._newest] = batch  # Not plain bytes.
            return ring.take(self._orders[self._newest], 1)

        self._newest = (self._newest + 1) % len(self._orders)
        return _map(push, self._rings, observations, self._padding)

    def _on_final(self, observations: Any, ends: Mask) -> Any:
        def extend(ring: NDArray[Any], batch: NDArray[Any]) -> NDArray[Any]:
            # The order that the next step will have, whose last slot holds the oldest for now.
            stacks = ring[ends].take(self._orders[(self._newest + 1) % len(self._orders)], 1)
            stacks[:, -1] = batch
            return stacks

        return _map(extend, self._rings, observations)

    def _refill(self, ring: NDArray[Any], batch: NDArray[Any], padding: Any, starts: Mask) -> None:
        for index in np.flatnonzero(starts):
            ring[index] = batch[index] if self.padding_type == "reset" else padding
            ring[index, self._newest] = batch[index]


def _ring_orders(size: int) -> list[NDArray[np.intp]]:
    """For each slot of a ring that may hold the newest item, all slots from oldest to newest."""
    slots = np.arange(2 * size) % size
    return [slots[newest + 1 : newest + 1 + size] for newest in range(size)]


def _holds_arrays(space: gym.Space[Any]) -> bool:
    if isinstance(space, Dict):
        return all(map(_holds_arrays, space.spaces.values()))
    if isinstance(space, Tuple):
        return all(map(_holds_arrays, space.spaces))
    return isinstance(space, Box | Discrete | MultiBinary | MultiDiscrete)


def _map(function: Callable[..., NDArray[Any]], rings: Any, *others: Any) -> Any:
    """Calls `function` on each ring and on what stands in the same place in the `others`."""
    if isinstance(rings, dict):
        return {k: _map(function, ring, *(x[k] for x in others)) for k, ring in rings.items()}
    if isinstance(rings, tuple):
        return tuple(_map(function, *parts) for parts in zip(rings, *others, strict=True))
    return function(rings, *others)
