"""What the wrappers' constructors ask of spaces and keys. Each refusal shows what is there."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np
from gymnasium.spaces import Box, Dict, Space

from framewarp._spaces import Path, name_leaf, pick, replace, replace_spaces

#: The whole observation, one entry of a Dict, or a list of several.
Key: TypeAlias = Hashable | list[Any] | None


def require_box(space: Space[Any], wrapper: str) -> Box:
    if not isinstance(space, Box):
        hint = "; PipelineObservation with key= serves one entry" if isinstance(space, Dict) else ""
        raise TypeError(f"{wrapper} needs a Box observation space, got {space}{hint}")
    return space


def require_bytes(space: Space[Any], wrapper: str, hint: str = "") -> Box:
    """`space`, if it is a Box of all the values of uint8."""
    box = require_box(space, wrapper)
    if box.dtype != np.uint8 or np.any(box.low != 0) or np.any(box.high != 255):
        raise ValueError(f"{wrapper} needs uint8 observations from 0 to 255, got {space}{hint}")
    return box


def require_keys(space: Space[Any], path: Path, keys: Any, wrapper: str) -> list[Any]:
    """`keys`, if the Dict at `path` has them all. They come in that Dict's order."""
    entries, where = pick(space, path), f"the space of {name_leaf(path)}"
    if not isinstance(entries, Dict):
        raise TypeError(
            f"{wrapper} with the keys {list(keys)} needs a Dict as {where}, got {entries}"
        )
    if not keys:
        raise ValueError(f"{wrapper} got no key for {where}, whose keys are {list(entries)}")
    for key in keys:
        if key not in list(entries):
            raise ValueError(
                f"{wrapper} got the key {key!r}, which is not in {where}; "
                f"its keys are {list(entries)}"
            )
    return [key for key in entries if key in keys]


def paths_of(space: Space[Any], key: Key, wrapper: str) -> list[Path]:
    """The parts of `space` that a wrapper's `key` argument names."""
    if key is None:
        return [()]
    keys = require_keys(space, (), key if isinstance(key, list) else [key], wrapper)
    return [(each,) for each in keys]


def select(space: Space[Any], key: Hashable | None, wrapper: str) -> Space[Any]:
    """The one part of `space` that `key` names, which is no Dict unless it is named."""
    if key is None and isinstance(space, Dict):
        raise TypeError(f"{wrapper} needs key= to choose one entry of {space}")
    if isinstance(key, list):
        raise TypeError(f"{wrapper} takes one key, got {key}")
    part: Space[Any] = pick(space, paths_of(space, key, wrapper)[0])
    return part


class Selection:
    """What `key` names, as one value: the whole observation, an entry, or a dict of entries."""

    def __init__(self, space: Space[Any], key: Key, wrapper: str) -> None:
        self._paths, self._is_several = paths_of(space, key, wrapper), isinstance(key, list)
        part = self.of(space)
        # Pairs, because Dict would sort the keys of a mapping.
        self.space: Space[Any] = Dict(list(part.items())) if self._is_several else part

    def of(self, observation: Any) -> Any:
        if self._is_several:
            return {path[0]: pick(observation, path) for path in self._paths}
        return pick(observation, self._paths[0])

    def replace(self, observation: Any, value: Any) -> Any:
        """A new observation with `value` as that part, and copies of the rest."""
        return replace(observation, self._by_path(value))

    def replace_space(self, space: Space[Any], part: Space[Any]) -> Space[Any]:
        return replace_spaces(space, self._by_path(part))

    def _by_path(self, value: Any) -> dict[Path, Any]:
        if self._is_several:
            return {path: pick(value, path) for path in self._paths}
        return {self._paths[0]: value}
