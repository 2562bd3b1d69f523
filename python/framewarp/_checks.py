"""Checks of arguments and observations that several packages share."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray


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


def fit(value: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """`value` as an array of a space's shape and dtype. Only what NumPy calls same-kind is cast."""
    if type(value) is np.ndarray and value.dtype is dtype and value.shape == shape:
        return value
    array = np.asarray(value)
    if array.shape != shape:
        raise ValueError(f"an observation has shape {array.shape}, but its space declares {shape}")
    if array.dtype == dtype:
        return array
    if not np.can_cast(array.dtype, dtype, "same_kind"):
        raise TypeError(f"an observation has dtype {array.dtype}, but its space declares {dtype}")
    return array.astype(dtype)
