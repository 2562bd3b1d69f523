"""The last few observations of each env in a batch."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from framewarp._checks import whole_number
from framewarp.wrappers._frame_stack import read_padding, stacked_part
from framewarp.wrappers._spaces import entry, with_entry, with_entry_space
from framewarp.wrappers._stacks import Stacks, each, holds_arrays, nest, stacked_space
from framewarp.wrappers.vector._episodes import EpisodeWrapper, Mask


class FrameStackObservation(EpisodeWrapper):
    """Gives each env what `framewarp.wrappers.FrameStackObservation` around it would give.

    By default a batch has the shape (num_envs, stack_size, ...), oldest first; `axis` counts the
    axes of one env's observation. Only the stack of an env that starts an episode is refilled.
    """

    def __init__(
        self,
        env: VectorEnv,
        stack_size: int,
        *,
        padding_type: Any = "reset",
        axis: int | None = None,
        key: Hashable | None = None,
    ):
        super().__init__(env)
        self._require_whole_batches("the vector FrameStackObservation")
        self._size = whole_number("stack_size", stack_size, least=1)
        space = stacked_part(env.single_observation_space, key)
        if not holds_arrays(space):
            raise TypeError(
                "the vector FrameStackObservation needs arrays, or Dicts and Tuples of them, "
                f"got {space}; stack inside each env instead"
            )
        self._key = key
        self.padding_type = padding_type
        stacked = stacked_space(space, self._size, axis)
        self._set_space(with_entry_space(env.single_observation_space, key, stacked))
        self._stacks = nest(space, self._size, axis, self.num_envs)

    @property
    def stack_size(self) -> int:
        """How many observations a stack holds. The space depends on it, so it cannot be set."""
        return self._size

    @property
    def padding_type(self) -> Any:
        """`"reset"`, `"zero"`, or `"_custom"`. It can be set to whatever the argument takes."""
        return self._padding_type

    @padding_type.setter
    def padding_type(self, padding_type: Any) -> None:
        space = stacked_part(self.env.single_observation_space, self._key)
        self._padding_type, self._padding = read_padding(padding_type, space)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_rings" in state:  # As 0fbcc18 stored it.
            old = ("stack_size", "padding_type", "_rings", "_newest", "_orders")
            self._size, self._padding_type, rings, newest, _ = map(vars(self).pop, old)
            self._key = None
            self._stacks = nest(self.env.single_observation_space, self._size, None, self.num_envs)
            in_order = each(lambda ring: np.roll(ring, -1 - newest, 1), rings)
            each(lambda stacks, frames: np.copyto(stacks.array, frames), self._stacks, in_order)

    def _on_reset(self, observations: Any, starts: Mask, seed: Any) -> Any:
        self._restart(observations, starts)
        return with_entry(observations, self._key, each(Stacks.read, self._stacks))

    def _on_step(self, observations: Any, starts: Mask) -> Any:
        stacks = each(Stacks.push, self._stacks, entry(observations, self._key))
        if starts.any():
            return self._on_reset(observations, starts, None)
        return with_entry(observations, self._key, stacks)

    def _on_final(self, observations: Any, ends: Mask) -> Any:
        frames = entry(observations, self._key)
        stacks = each(lambda stacks, batch: stacks.extended(batch, ends), self._stacks, frames)
        return with_entry(observations, self._key, stacks)

    def _restart(self, observations: Any, starts: Mask) -> None:
        def restart(stacks: Stacks, batch: Any, padding: Any) -> None:
            stacks.restart(batch, None if self._padding_type == "reset" else padding, starts)

        each(restart, self._stacks, entry(observations, self._key), self._padding)
