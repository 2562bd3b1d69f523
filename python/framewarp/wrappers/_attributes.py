"""Attributes whose assignment has consequences, and those that upstream's wrapper lacks."""

import sys
from typing import Any

import gymnasium as gym

from framewarp import _ale


class Setting:
    """An attribute on which the observations depend. Assigning it runs `_fw_configure`.

    There is no `__get__`, so reading costs what any attribute does.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, wrapper: Any, value: Any) -> None:
        state = vars(wrapper)
        before, state[self._name] = state.get(self._name), value
        if "_fw_arguments" in state:  # The constructor has ended.
            try:
                wrapper._fw_configure()
            except BaseException:
                state[self._name] = before
                raise


class NotedArgument:
    """An argument that upstream only notes. Assigning it runs `_fw_adopt`, so no write is lost.

    A subclass written for upstream may use the name for anything, so its own writes do no more.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, wrapper: Any, value: Any) -> None:
        state = vars(wrapper)
        if "_fw_arguments" in state and not _assigns_itself(wrapper):
            wrapper._fw_adopt(value)
            state["_fw_arguments"] = {**state["_fw_arguments"], self._name: value}
        state[self._name] = value


def derive_space(wrapper: gym.Wrapper[Any, Any, Any, Any], space: gym.Space[Any]) -> None:
    """Give the wrapper this space, unless a user has set one, which is theirs to keep right."""
    state = vars(wrapper)
    if "_fw_space" not in state or state["_fw_space"] == wrapper.observation_space:
        wrapper.observation_space = space
    state["_fw_space"] = space


class AddedAttribute:
    """An attribute that only we have. Its value is `_fw_` and its name.

    A subclass was perhaps written for upstream, with an attribute of its own by this name. So when
    one of its methods assigns the name, it gets a plain attribute, and ours goes on unseen.
    """

    def __init__(self, *, is_fixed: bool = False) -> None:
        self._is_fixed = is_fixed

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, wrapper: Any, owner: type | None = None) -> Any:
        if wrapper is None:
            return self
        if self._name in vars(wrapper):
            return vars(wrapper)[self._name]
        try:
            return getattr(wrapper, f"_fw_{self._name}")
        except AttributeError:
            kind = type(wrapper).__name__
            raise AttributeError(f"{kind!r} object has no attribute {self._name!r}") from None

    def __set__(self, wrapper: Any, value: Any) -> None:
        state, name = vars(wrapper), self._name
        # Who has switched our option on, means ours.
        means_ours = not self._is_fixed and state.get("_fw_arguments", {}).get(name)
        if name in state or (_assigns_itself(wrapper) and not means_ours):
            state[name] = value
        elif self._is_fixed:
            raise AttributeError(f"{name} cannot be assigned; make a new {type(wrapper).__name__}")
        else:
            state[f"_fw_{name}"] = value


def _assigns_itself(wrapper: Any) -> bool:
    """Whether the assignment that our caller carries out stands in a method of `wrapper`."""
    frame: Any = sys._getframe(2)
    while frame.f_code.co_name in ("__setattr__", "set_wrapper_attr"):
        frame = frame.f_back
    return frame.f_locals.get("self") is wrapper


class WithAddedAttributes(gym.Wrapper[Any, Any, Any, Any]):
    """In `get_wrapper_attr` and `set_wrapper_attr`, what we add gives way to a user's beneath."""

    #: Names besides those of the `AddedAttribute` attributes.
    _fw_added_names: tuple[str, ...] = ()

    def get_wrapper_attr(self, name: str) -> Any:
        if _would_hide(self, name):
            return self.env.get_wrapper_attr(name)
        return super().get_wrapper_attr(name)

    def set_wrapper_attr(self, name: str, value: Any, **options: Any) -> bool:
        if _would_hide(self, name):
            return self.env.set_wrapper_attr(name, value, **options)
        return super().set_wrapper_attr(name, value, **options)


def _would_hide(wrapper: WithAddedAttributes, name: str) -> bool:
    is_added = isinstance(getattr(type(wrapper), name, None), AddedAttribute)
    if not ((is_added and name not in vars(wrapper)) or name in wrapper._fw_added_names):
        return False
    beneath = _ale.layers(wrapper.env)
    return any(hasattr(one, name) for one in beneath if not isinstance(one, WithAddedAttributes))
