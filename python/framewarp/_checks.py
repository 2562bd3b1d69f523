"""Checks of arguments that several packages share."""

from numbers import Integral


def whole_number(name: str, value: object, *, least: int, allow_bool: bool = False) -> int:
    """`value` as an int. `allow_bool` is for drop-ins whose upstream takes True for 1."""
    if not isinstance(value, Integral) or (isinstance(value, bool) and not allow_bool):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    return int(value)


def is_unaltered(wrapper: object, *methods: str) -> bool:
    """Whether a user has overridden none of these. Who has, answers for the results."""
    modules = (getattr(getattr(wrapper, name), "__module__", None) or "" for name in methods)
    return all(module.startswith("framewarp.") for module in modules)
