"""The last few observations as one."""

from collections import deque
from collections.abc import Hashable
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from gymnasium.wrappers.utils import create_zero_array

from framewarp._checks import whole_number
from framewarp._gymnasium import Stepped, require_env, started, stepped
from framewarp._spaces import fit
from framewarp.wrappers._spaces import entry, select, with_entry, with_entry_space
from framewarp.wrappers._stacks import Stacks, each, holds_arrays, nest, stacked_space


def read_padding(padding_type: Any, space: gym.Space[Any]) -> tuple[str, Any]:
    """Gymnasium's `padding_type` and `padding_value` attributes for this argument."""
    if isinstance(padding_type, str) and padding_type in ("reset", "zero"):
        try:
            return padding_type, create_zero_array(space)
        except gym.error.CustomSpaceError:
            if padding_type == "reset":
                return padding_type, None  # The first reset brings one.
            raise ValueError(
                f'padding_type="zero" needs a zero, which {space} lacks; pass an observation'
            ) from None
    if padding_type in space:
        return "_custom", deepcopy(padding_type)
    raise ValueError(
        f'padding_type must be "reset", "zero" or an observation in {space}, got {padding_type!r}'
    )


def stacked_part(space: gym.Space[Any], key: Hashable | None) -> gym.Space[Any]:
    return space if key is None else select(space, key, "FrameStackObservation")


class FrameStackObservation(gym.wrappers.FrameStackObservation):
    """Gymnasium's `FrameStackObservation`: the last `stack_size` observations, oldest first.

    Observations are copied in and out, so neither the env nor the caller can alter the history.

    Args:
        env: The env.
        stack_size: How many observations a stack holds.
        padding_type: What fills the stack when an episode starts: `"reset"` repeats the first
            observation, `"zero"` is the value of the space nearest to zero, and an observation
            stands for itself.
        axis: The axis of an observation to join them along. None stacks on a new first axis.
        key: The one entry of a Dict observation to stack. The others pass through.

    Example:
        >>> FrameStackObservation(gym.make("CartPole-v1"), 3).reset(seed=0)[0].shape
        (3, 4)
        >>> FrameStackObservation(gym.make("CartPole-v1"), 3, axis=0).reset(seed=0)[0].shape
        (12,)
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        stack_size: int,
        *,
        padding_type: Any = "reset",
        axis: int | None = None,
        key: Hashable | None = None,
    ):
        RecordConstructorArgs.__init__(
            self, stack_size=stack_size, padding_type=padding_type, axis=axis, key=key
        )
        gym.Wrapper.__init__(self, require_env(env, "FrameStackObservation"))
        size = whole_number("stack_size", stack_size, least=1)
        space = stacked_part(env.observation_space, key)
        self.stack_size = stack_size  # type: ignore[misc]
        self.padding_type, self.padding_value = read_padding(padding_type, space)  # type: ignore[misc]
        stacked = stacked_space(space, size, axis)
        self.observation_space = with_entry_space(env.observation_space, key, stacked)
        self._axis, self._key = axis, key

        # The history is in `_stacks`. For other spaces than arrays, and once a user has reached for
        # Gymnasium's buffers, it is in `_queue` instead, and is gathered in `_gathered`.
        self._stacks = nest(space, size, axis) if holds_arrays(space) else None
        self._queue: deque[Any] = deque([self.padding_value] * size, size)
        self._gathered: Any = None
        if self._stacks is not None:
            each(Stacks.fill, self._stacks, self.padding_value)

    @property
    def stacked_obs(self) -> Any:
        """A copy of the current stack. In a subclass, or once assigned, it is the buffer itself."""
        if self._gathered is None and type(self) is not FrameStackObservation:
            self.stacked_obs = self._read()
        return self._read() if self._gathered is None else self._gathered

    @stacked_obs.setter
    def stacked_obs(self, buffer: Any) -> None:
        self._use_queue()
        self._gathered = buffer

    @property
    def obs_queue(self) -> deque[Any]:
        """The history itself, which users alter to rewind."""
        self._use_queue()
        return self._queue

    @obs_queue.setter
    def obs_queue(self, queue: deque[Any]) -> None:
        self._queue, self._stacks = queue, None

    def step(self, action: Any) -> Stepped:
        observation, reward, terminated, truncated, info = stepped(self.env.step(action))
        # The usual case goes straight there: an emulator leaves the caches cold, and calls dear.
        if self._key is None and type(self._stacks) is Stacks:
            return self._stacks.push(observation), reward, terminated, truncated, info
        stack = self._push(entry(observation, self._key))
        return with_entry(observation, self._key, stack), reward, terminated, truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = started(self.env.reset(seed=seed, options=options))
        first = entry(observation, self._key)
        if self.padding_type == "reset":
            self.padding_value = deepcopy(first)
        if self.stack_size != self._queue.maxlen:
            self._use_queue()  # After an assignment, Gymnasium's pads only that many.
        if self._stacks is None:
            self._queue.extend([self.padding_value] * (self.stack_size - 1))
        else:
            each(Stacks.fill, self._stacks, self.padding_value)
        return with_entry(observation, self._key, self._push(first)), info

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_ring" in state:  # As 0fbcc18 stored it.
            state = {**state, "_axis": None, "_key": None, "_stacks": None, "_gathered": None}
            ring, newest, size, _ = map(state.pop, ("_ring", "_newest", "_size", "_slots"))
            if ring is not None:
                state["_stacks"] = Stacks(state["env"].observation_space, size)
                state["_stacks"].array[...] = np.roll(ring, -1 - newest, 0)
        vars(self).update(state)

    def _push(self, observation: Any) -> Any:
        if self._stacks is not None:
            return each(Stacks.push, self._stacks, observation)
        space = stacked_part(self.env.observation_space, self._key)
        if holds_arrays(space):
            batch = create_empty_array(space, 0)
            each(lambda like, came: fit(came, like.shape[1:], like.dtype), batch, observation)
        self._queue.append(deepcopy(observation))
        return self._read()

    def _read(self) -> Any:
        if self._stacks is not None:
            return each(Stacks.read, self._stacks)
        space = stacked_part(self.env.observation_space, self._key)
        if self._axis is not None:
            return each(self._join, create_empty_array(space, 0), *self._queue)
        out: Any = self._gathered
        out = create_empty_array(space, len(self._queue)) if out is None else out
        return deepcopy(concatenate(space, self._queue, out))

    def _join(self, like: Any, *frames: Any) -> Any:
        joined = np.concatenate(frames, self._axis, dtype=like.dtype)
        if isinstance(self._gathered, np.ndarray):
            self._gathered[...] = joined
        return joined

    def _use_queue(self) -> None:
        if self._stacks is not None:
            space = stacked_part(self.env.observation_space, self._key)
            frames = each(lambda stacks: stacks.frames().copy(), self._stacks)
            self._queue.extend(iterate(stacked_space(space, 1, None), frames))
            self._stacks = None
