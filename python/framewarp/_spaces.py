"""Nested spaces as a flat run of leaves, and the one rule for whether an observation fits.

`leaves` and `pick` take a space or an observation apart, and `nest` and `replace` put it together.
"""

from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from typing import Any, TypeAlias

import numpy as np
from gymnasium.spaces import Box, Dict, Space, Tuple
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import NDArray

from framewarp import _gymnasium as _gymnasium

#: The keys and positions that lead from an observation to one of its parts.
Path: TypeAlias = tuple[Any, ...]

# What a Tuple space takes for an observation.
_SEQUENCES = (tuple, list, np.ndarray)


def is_array(space: Space[Any]) -> bool:
    """Whether a batch from `space` is one array of fixed shape."""
    return _batches_like(space, Box)


def leaves(space: Any, path: Path = ()) -> Iterator[tuple[Path, Space[Any]]]:
    """Each part of `space` that is neither a Dict nor a Tuple, and the path to it."""
    if _batches_like(space, Dict) or _batches_like(space, Tuple):
        for key, part in _parts(space.spaces):
            yield from leaves(part, (*path, key))
    else:
        yield path, space


def nest(space: Any, values: Mapping[Path, Any], path: Path = ()) -> Any:
    """One value for each leaf, in dicts and tuples as `space` nests them."""
    if path in values:
        return values[path]
    parts = {key: nest(part, values, (*path, key)) for key, part in _parts(space.spaces)}
    return tuple(parts.values()) if isinstance(space.spaces, _SEQUENCES) else parts


def pick(observation: Any, path: Path) -> Any:
    """The part of an observation, a batch or a space that `path` leads to."""
    for key in path:
        try:
            observation = observation[key]
        except (LookupError, TypeError):
            came = f"the keys {list(observation)}" if isinstance(observation, dict) else "no keys"
            raise ValueError(f"an observation has {came}, but its space declares {key!r}") from None
    return observation


def replace(observation: Any, values: Mapping[Path, Any]) -> Any:
    """A new observation with `values`, at least one, at their paths, and copies of the rest."""
    if () in values:
        return values[()]
    parts, leading = {}, {path[0] for path in values}
    for key, part in _parts(observation):
        if (key,) in values:
            parts[key] = values[key,]
        else:
            parts[key] = replace(part, _under(key, values)) if key in leading else deepcopy(part)
    return tuple(parts.values()) if isinstance(observation, _SEQUENCES) else parts


def replace_spaces(space: Any, spaces: Mapping[Path, Space[Any]]) -> Space[Any]:
    """The space of `replace`."""
    if not spaces or () in spaces:
        whole: Space[Any] = spaces.get((), space)
        return whole
    # Pairs, because Dict would sort the keys of a mapping.
    pairs = [(key, replace_spaces(part, _under(key, spaces))) for key, part in _parts(space.spaces)]
    return Dict(pairs) if isinstance(space, Dict) else Tuple(part for _, part in pairs)


def gather(space: Space[Any], observations: Collection[Any]) -> Any:
    """These observations of `space` along a new first axis, in new arrays."""
    batches = {}
    for path, leaf in leaves(space):
        parts = [pick(observation, path) for observation in observations]
        if is_array(leaf):
            parts = [fit(part, leaf.shape, leaf.dtype, path) for part in parts]
        out: Any = create_empty_array(leaf, len(parts))
        batches[path] = concatenate(leaf, parts, out)
    return nest(space, batches)


def name_leaf(path: Path) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in path)


def is_exact(value: Any, space: Space[Any]) -> bool:
    """Whether `value` is one array that fits `space` as it is."""
    return type(value) is np.ndarray and value.shape == space.shape and value.dtype == space.dtype


def fit(value: Any, shape: tuple[int, ...] | None, dtype: Any, path: Path = ()) -> NDArray[Any]:
    """`value` as an array of its space's shape and dtype, which may be `value` itself.

    Nothing is broadcast, and `cast` says which dtypes pass. `path` is for the message.
    """
    if type(value) is np.ndarray and value.dtype is dtype and value.shape == shape:
        return value
    array = np.asarray(value)
    if array.shape != shape:
        raise ValueError(
            f"{name_leaf(path)} has shape {array.shape}, but its space declares {shape}"
        )
    return cast(array, dtype, path)


def cast(value: Any, dtype: Any, path: Path = ()) -> NDArray[Any]:
    """A float may lose precision. What would change an integer, or make one of a float, raises."""
    array = np.asarray(value)
    if array.dtype == dtype:
        return array
    if array.dtype.kind not in "iu":
        if not np.can_cast(array.dtype, dtype, "same_kind"):
            raise TypeError(
                f"{name_leaf(path)} has dtype {array.dtype}, but its space declares {dtype}"
            )
        return array.astype(dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        result = array.astype(dtype)
        # The way there finds a sign that wrapped, and the way back a float that was rounded.
        changed = (result != array) | (result.astype(array.dtype) != array)
    if changed.any():
        raise ValueError(
            f"{name_leaf(path)} has dtype {array.dtype} and the value {array[changed].flat[0]}, "
            f"which the {dtype} of its space cannot hold"
        )
    return result


def _batches_like(space: Space[Any], kind: type) -> bool:
    # Not `isinstance`: a subclass may have registered its own way of batching.
    return concatenate.dispatch(type(space)) is concatenate.dispatch(kind)


def _parts(whole: Any) -> Iterator[tuple[Any, Any]]:
    return enumerate(whole) if isinstance(whole, _SEQUENCES) else iter(whole.items())


def _under(key: Any, values: Mapping[Path, Any]) -> dict[Path, Any]:
    return {path[1:]: value for path, value in values.items() if path[0] == key}
