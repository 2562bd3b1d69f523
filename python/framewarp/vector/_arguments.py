"""Checks of what callers pass, with the exception types of Gymnasium's vector envs."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import Space

from framewarp._pool.arguments import one_per_env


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
