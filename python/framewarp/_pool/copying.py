"""Values on their way between the caller and an env, which never share them."""

import copy
import pickle
from typing import Any

from gymnasium.vector.utils import CloudpickleWrapper

_IMMUTABLE = frozenset({int, float, bool, str, bytes, type(None)})


def dumps(value: Any, *, by_value: bool = False) -> bytes:
    """Lambdas and local classes go by value; with `by_value`, so does all of `__main__`."""
    if not by_value:
        try:
            return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, AttributeError):
            pass
    return pickle.dumps(CloudpickleWrapper(value), pickle.HIGHEST_PROTOCOL)


def loads(data: bytes) -> Any:
    value = pickle.loads(data)
    return value.fn if type(value) is CloudpickleWrapper else value


def detached(value: Any) -> Any:
    """A copy, such as a pipe would make, for values that stay in one process."""
    if type(value) in _IMMUTABLE:
        return value
    if type(value) is dict:
        return {key: detached(item) for key, item in value.items()}
    try:
        return copy.deepcopy(value)
    except Exception:  # A lock or an emulator has no copy, and within a process it needs none.
        return value
