"""What the wrappers ask of observations and their spaces. Each refusal shows the space."""

from collections.abc import Collection, Hashable
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space
from gymnasium.vector.utils import concatenate, create_empty_array

from framewarp._spaces import fit


def select(space: Space[Any], key: Hashable | None, wrapper: str) -> Space[Any]:
    """The part of `space` that a wrapper's `key` argument names."""
    if key is None:
        if isinstance(space, Dict):
            raise TypeError(f"{wrapper} needs key= to choose one entry of {space}")
        return space
    if not isinstance(space, Dict):
        raise TypeError(f"{wrapper} with key={key!r} needs a Dict observation space, got {space}")
    if key not in space.spaces:
        raise ValueError(f"{wrapper} got key={key!r}, which is not in {space}")
    entries: dict[Any, Space[Any]] = space.spaces
    return entries[key]


def require_box(space: Space[Any], wrapper: str) -> Box:
    if not isinstance(space, Box):
        hint = "; PipelineObservation with key= serves one entry" if isinstance(space, Dict) else ""
        raise TypeError(f"{wrapper} needs a Box observation space, got {space}{hint}")
    return space


def require_bytes(space: Space[Any], wrapper: str) -> Box:
    """`space`, if it is a Box of all the values of uint8."""
    box = require_box(space, wrapper)
    if box.dtype != np.uint8 or np.any(box.low != 0) or np.any(box.high != 255):
        raise ValueError(f"{wrapper} needs uint8 observations from 0 to 255, got {space}")
    return box


def gather(space: Space[Any], observations: Collection[Any]) -> Any:
    """These observations of `space` along a new first axis, in new arrays."""
    if isinstance(space, Box):
        observations = [fit(one, space.shape, space.dtype) for one in observations]
    out: Any = create_empty_array(space, len(observations))
    return concatenate(space, observations, out)


def entry(observation: Any, key: Hashable | None) -> Any:
    """The part of `observation` that a wrapper's `key` argument names."""
    if key is None:
        return observation
    try:
        return observation[key]
    except (LookupError, TypeError):
        came = f"the keys {list(observation)}" if isinstance(observation, dict) else "no keys"
        raise ValueError(f"an observation has {came}, but its space declares {key!r}") from None


def with_entry(observation: Any, key: Hashable | None, value: Any) -> Any:
    """A new observation with `value` as that part, which shares nothing with the old."""
    if key is None:
        return value
    return {k: value if k == key else deepcopy(v) for k, v in observation.items()}


def with_entry_space(space: Space[Any], key: Hashable | None, value: Space[Any]) -> Space[Any]:
    """The space of `with_entry`."""
    if key is None:
        return value
    assert isinstance(space, Dict)
    # Pairs, because Dict would sort the keys of a mapping.
    return Dict([(k, value if k == key else v) for k, v in space.spaces.items()])
