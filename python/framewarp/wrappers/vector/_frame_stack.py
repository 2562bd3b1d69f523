"""The last few observations of each env in a batch."""

from copy import deepcopy
from typing import Any

from gymnasium.vector import VectorEnv

from framewarp._checks import whole_number
from framewarp.wrappers._arguments import Key, Selection
from framewarp.wrappers._frame_stack import read_padding
from framewarp.wrappers._stacks import History, holds_arrays, stacked_space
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
        key: Key = None,
    ):
        super().__init__(env)
        self._fw_require_whole_batches("the vector FrameStackObservation")
        size, space = whole_number("stack_size", stack_size, least=1), env.single_observation_space
        self._fw_part = part = Selection(space, key, "FrameStackObservation")
        if not holds_arrays(part.space):
            raise TypeError(
                "the vector FrameStackObservation needs arrays, or Dicts and Tuples of them, "
                f"got {part.space}; stack inside each env instead"
            )
        self._fw_set_space(part.replace_space(space, stacked_space(part.space, size, axis)))
        self._fw_history = History(part.space, size, axis, self.num_envs)
        self._fw_record(stack_size=size, axis=axis, key=deepcopy(key))
        self.padding_type = padding_type

    @property
    def stack_size(self) -> int:
        """How many observations a stack holds. The space depends on it, so it cannot be set."""
        return int(self._fw_arguments["stack_size"])

    @property
    def padding_type(self) -> Any:
        """`"reset"`, `"zero"`, or `"_custom"`. It can be set to whatever the argument takes."""
        given = self._fw_arguments["padding_type"]
        return given if isinstance(given, str) else "_custom"

    @padding_type.setter
    def padding_type(self, padding_type: Any) -> None:
        kind, padding = read_padding(padding_type, self._fw_part.space)
        self._fw_padding = None if kind == "reset" else padding
        self._fw_arguments["padding_type"] = padding if kind == "_custom" else kind

    def _fw_on_reset(self, observations: Any, starts: Mask, seed: Any) -> Any:
        self._fw_history.restart(self._fw_part.of(observations), self._fw_padding, starts)
        return self._fw_part.replace(observations, self._fw_history.read())

    def _fw_on_step(self, observations: Any, starts: Mask) -> Any:
        stacks = self._fw_history.push(self._fw_part.of(observations))
        if starts.any():
            return self._fw_on_reset(observations, starts, None)
        return self._fw_part.replace(observations, stacks)

    def _fw_on_final(self, observations: Any, ends: Mask) -> Any:
        stacks = self._fw_history.extended(self._fw_part.of(observations), ends)
        return self._fw_part.replace(observations, stacks)

    def _fw_state(self) -> dict[str, Any]:
        return {**super()._fw_state(), "stacks": self._fw_history.read()}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        super()._fw_resume(state)
        self._fw_history.write(state["stacks"])
