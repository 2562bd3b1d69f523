"""The last few observations as one."""

from collections import deque
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers.utils import create_zero_array

from framewarp._checks import is_unaltered, whole_number
from framewarp._gymnasium import Stepped, require_env, started, stepped
from framewarp._spaces import leaves, pick
from framewarp.wrappers._arguments import Key, Selection
from framewarp.wrappers._stacks import History, QueueHistory, holds_arrays, stacked_space
from framewarp.wrappers._stored import Stored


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


class FrameStackObservation(Stored, gym.wrappers.FrameStackObservation):
    """Gymnasium's `FrameStackObservation`: the last `stack_size` observations, oldest first.

    Observations are copied in and out, so neither the env nor the caller can alter the history.

    Args:
        env: The env.
        stack_size: How many observations a stack holds.
        padding_type: What fills the stack when an episode starts: `"reset"` repeats the first
            observation, `"zero"` is the value of the space nearest to zero, and an observation
            stands for itself.
        axis: The axis of an observation to join them along. None stacks on a new first axis.
        key: The entry of a Dict observation to stack, or a list of them. The others pass through.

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
        key: Key = None,
    ):
        gym.Wrapper.__init__(self, require_env(env, "FrameStackObservation"))
        size = whole_number("stack_size", stack_size, least=1)
        self._fw_part = part = Selection(env.observation_space, key, "FrameStackObservation")
        self.stack_size = stack_size  # type: ignore[misc]
        self.padding_type, self.padding_value = read_padding(padding_type, part.space)  # type: ignore[misc]
        stacked = stacked_space(part.space, size, axis)
        self.observation_space = part.replace_space(env.observation_space, stacked)
        self._fw_history: History | QueueHistory
        if holds_arrays(part.space):
            self._fw_history = History(part.space, size, axis)
        else:
            self._fw_history = QueueHistory(part.space, axis, deque(maxlen=size))
        self._fw_history.pad(self.padding_value, size)
        #: The history's only `Stacks`, if that takes the whole observation.
        self._fw_stacks = getattr(self._fw_history, "stacks", {}).get(()) if key is None else None
        self._fw_record(
            stack_size=stack_size, padding_type=deepcopy(padding_type), axis=axis, key=deepcopy(key)
        )

    @property
    def stacked_obs(self) -> Any:
        """A read-only copy of the stack. In a subclass, or once assigned, it is the buffer."""
        buffer = getattr(self._fw_history, "buffer", None)
        if buffer is not None:
            return buffer
        stack = self._fw_history.read()
        if type(self) is not FrameStackObservation:
            self.stacked_obs = stack
            return stack
        for path, _ in leaves(self._fw_part.space):
            if isinstance(array := pick(stack, path), np.ndarray):
                array.flags.writeable = False
        return stack

    @stacked_obs.setter
    def stacked_obs(self, buffer: Any) -> None:
        self._fw_as_queue().buffer = buffer

    @property
    def obs_queue(self) -> deque[Any]:
        """The history itself, which users alter to rewind."""
        return self._fw_as_queue().queue

    @obs_queue.setter
    def obs_queue(self, queue: deque[Any]) -> None:
        self._fw_as_queue().queue = queue

    def step(self, action: Any) -> Stepped:
        observation, reward, terminated, truncated, info = stepped(self.env.step(action))
        # The usual case goes straight there: an emulator leaves the caches cold, and calls dear.
        if self._fw_stacks is not None:
            return self._fw_stacks.push(observation), reward, terminated, truncated, info
        stack = self._fw_history.push(self._fw_part.of(observation))
        return self._fw_part.replace(observation, stack), reward, terminated, truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = started(self.env.reset(seed=seed, options=options))
        first = self._fw_part.of(observation)
        if self.padding_type == "reset":
            self.padding_value = deepcopy(first)
        if self.stack_size != self._fw_arguments["stack_size"]:
            # After an assignment, Gymnasium's pads only that many, and ignores any excess.
            room = self._fw_as_queue().queue.maxlen or self.stack_size
            if self.stack_size > room and is_unaltered(self, "step", "reset"):
                raise ValueError(
                    f"stack_size was set to {self.stack_size}, but the stack holds {room} "
                    "observations; make a new FrameStackObservation"
                )
        self._fw_history.pad(self.padding_value, self.stack_size - 1)
        return self._fw_part.replace(observation, self._fw_history.push(first)), info

    def _fw_as_queue(self) -> QueueHistory:
        """From now on, keep the history where user code can read and write it."""
        if isinstance(self._fw_history, History):
            observations = self._fw_history.observations()
            queue, axis = deque(observations, len(observations)), self._fw_arguments["axis"]
            self._fw_history, self._fw_stacks = QueueHistory(self._fw_part.space, axis, queue), None
        return self._fw_history

    def _fw_state(self) -> dict[str, Any]:
        history = self._fw_history
        if isinstance(history, History):
            return {"stack": history.read()}
        return {"obs_queue": history.queue, "stacked_obs": history.buffer}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        if "stack" in state and isinstance(self._fw_history, History):
            self._fw_history.write(state["stack"])
        else:
            history = self._fw_as_queue()
            history.queue, history.buffer = state["obs_queue"], state["stacked_obs"]
