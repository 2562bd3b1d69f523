"""Attributes on which a wrapper's observations, and so its space, depend."""

from typing import Any


class Setting:
    """An assignment runs the wrapper's `_configure`, which checks it and gives the new space.

    There is no `__get__`, so reading costs what any attribute does.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, wrapper: Any, value: Any) -> None:
        state = vars(wrapper)
        if state.get("_observation_space") is None:  # Still in `__init__`.
            state[self._name] = value
            return
        # A space that the user has replaced is theirs to keep right.
        is_ours, before = wrapper._configure() == wrapper.observation_space, state[self._name]
        state[self._name] = value
        try:
            space = wrapper._configure()
        except BaseException:
            state[self._name] = before
            raise
        if is_ours:
            wrapper.observation_space = space
