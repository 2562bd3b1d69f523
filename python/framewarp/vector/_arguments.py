"""Checks of what callers pass and of their envs' spaces, with Gymnasium's exception types."""

from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces.utils import is_space_dtype_shape_equiv
from gymnasium.vector.utils import batch_differing_spaces, batch_space

from framewarp._pool.arguments import one_per_env
from framewarp._spaces import Path, leaves

#: The batch's space, and one env's.
Spaces = tuple[Space[Any], Space[Any]]


def check_observation_mode(mode: Any) -> None:
    if isinstance(mode, tuple) and len(mode) == 2:
        if not all(isinstance(space, Space) for space in mode):
            raise TypeError(f"Both items of observation_mode must be spaces, got {mode!r}")
    elif mode not in ("same", "different"):
        raise ValueError(
            "observation_mode must be 'same', 'different', or a tuple of the batch's space and "
            f"one env's; got {mode!r}"
        )


def seed_per_env(seed: Any, num_envs: int) -> list[int | None]:
    if seed is None:
        return [None] * num_envs
    if isinstance(seed, Integral):
        return [int(seed) + index for index in range(num_envs)]
    if not isinstance(seed, Sequence | np.ndarray):
        raise TypeError(f"seed must be None, an integer or a list of those, got {seed!r}")
    seeds = [int(one) if isinstance(one, Integral) else one for one in seed]
    return one_per_env("seed", seeds, num_envs)


def chosen_envs(mask: Any, num_envs: int) -> list[bool]:
    name = "options['reset_mask']"
    if not isinstance(mask, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array, got {type(mask).__name__}")
    if mask.shape != (num_envs,):
        raise ValueError(f"{name} must have shape ({num_envs},), got {mask.shape}")
    if mask.dtype != np.bool_:
        raise TypeError(f"{name} must have dtype bool, got {mask.dtype}")
    if not mask.any():
        raise ValueError(f"{name} must choose at least one env, got all False")
    return [bool(chosen) for chosen in mask]


def observation_spaces(of_each_env: list[Space[Any]], mode: str | Spaces) -> Spaces:
    single = mode[1] if isinstance(mode, tuple) else of_each_env[0]
    unlike = [at for at, own in enumerate(of_each_env) if not _are_alike(own, single)]
    if mode == "same":
        advice = (
            "" if unlike else ". As only their bounds differ, pass observation_mode='different'"
        )
        return common_spaces("observation_space", of_each_env, advice)
    if unlike:
        raise RuntimeError(
            f"All envs' observations must have the shape and dtype of {single}, "
            f"but env {unlike[0]} has {of_each_env[unlike[0]]}"
        )
    return mode if isinstance(mode, tuple) else (batch_differing_spaces(of_each_env), single)


def common_spaces(name: str, of_each_env: list[Space[Any]], advice: str = "") -> Spaces:
    single = of_each_env[0]
    wanted = _comparable(single)
    for index, space in enumerate(of_each_env):
        if _comparable(space) != wanted:
            raise RuntimeError(
                f"All envs must have the same {name}, but env {index} has {space} "
                f"and env 0 has {single}{advice}"
            )
    return batch_space(single, len(of_each_env)), single


def _are_alike(one: Space[Any], other: Space[Any]) -> bool:
    with suppress(Exception):  # Gymnasium cannot compare every kind of space.
        return is_space_dtype_shape_equiv(one, other)
    return False


def _comparable(space: Space[Any]) -> dict[Path, object]:
    # A custom space without `__eq__` differs even from its own copy.
    return {
        path: type(leaf) if type(leaf).__eq__ is object.__eq__ else leaf
        for path, leaf in leaves(space)
    }
