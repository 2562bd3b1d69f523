"""Nested spaces, seen as a flat run of leaves."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from gymnasium import Space, spaces
from gymnasium.vector.utils import concatenate

#: The keys and positions that lead from an observation to one of its leaves.
Path: TypeAlias = tuple[Any, ...]


def _batches_like(space: Space[Any], kind: type) -> bool:
    # Not `isinstance`: a subclass may have registered its own way of batching.
    return concatenate.dispatch(type(space)) is concatenate.dispatch(kind)


def is_array(space: Space[Any]) -> bool:
    """Whether a batch from `space` is one array of fixed shape."""
    return _batches_like(space, spaces.Box)


def leaves(space: Any, path: Path = ()) -> Iterator[tuple[Path, Space[Any]]]:
    if _batches_like(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from leaves(part, (*path, key))
    elif _batches_like(space, spaces.Tuple):
        for position, part in enumerate(space.spaces):
            yield from leaves(part, (*path, position))
    else:
        yield path, space


def nest(space: Any, values: dict[Path, Any], path: Path = ()) -> Any:
    """Arrange one value per leaf as `space` nests them."""
    if path in values:
        return values[path]
    if isinstance(space, spaces.Dict):
        return {key: nest(part, values, (*path, key)) for key, part in space.spaces.items()}
    return tuple(nest(part, values, (*path, at)) for at, part in enumerate(space.spaces))


def name_leaf(path: Path) -> str:
    return "observation" + "".join(f"[{key!r}]" for key in path)


def pick(observation: Any, path: Path) -> Any:
    for key in path:
        observation = observation[key]
    return observation
