"""Checks that several packages share."""

from numbers import Integral


def whole_number(name: str, value: object, *, least: int, allow_bool: bool = False) -> int:
    """`value` as an int. `allow_bool` is for drop-ins whose upstream takes True for 1."""
    if not isinstance(value, Integral) or (isinstance(value, bool) and not allow_bool):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    return int(value)


def origin(owner: object, name: str) -> tuple[str, str]:
    """The module and the full name of the code of a method. Both are empty for a patch."""
    method = getattr(owner, name, None)
    try:
        if method.__self__ is owner:  # type: ignore[union-attr]
            # Unlike `__module__`, a function's globals cannot be borrowed by `functools.wraps`.
            function = method.__func__  # type: ignore[union-attr]
            return function.__globals__["__name__"], function.__qualname__
    except (AttributeError, KeyError):
        pass
    return "", ""


def is_unaltered(wrapper: object, *methods: str) -> bool:
    """Whether a user has overridden or patched none of these. Who has, answers for the results."""
    return all(origin(wrapper, name)[0].startswith("framewarp.") for name in methods)
