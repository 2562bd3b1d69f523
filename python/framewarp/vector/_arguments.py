"""Checks of what callers pass, with the exception types of Gymnasium's vector envs."""

import multiprocessing
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from framewarp._pool.block import EnvFn
from framewarp._pool.cores import usable_cores


def positive_int(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if int(value) < 1:
        raise ValueError(f"{name} must be at least 1, got {value}")
    return int(value)


def worker_count(num_workers: Any, num_envs: int) -> int:
    is_daemon = multiprocessing.current_process().daemon
    if num_workers is None:
        num_workers = 1 if is_daemon else usable_cores()
    count = min(positive_int("num_workers", num_workers), num_envs)
    if is_daemon and count > 1:
        raise ValueError(
            "num_workers must be 1 in a daemonic process, such as one of a multiprocessing.Pool, "
            f"which may start no others; got {num_workers}"
        )
    return count


def factories(env_fns: Iterable[EnvFn]) -> list[EnvFn]:
    if not isinstance(env_fns, Iterable):
        raise TypeError(f"env_fns must be a list of functions that make an env, got {env_fns!r}")
    listed = list(env_fns)
    if not listed:
        raise ValueError("env_fns must hold at least one function, got none")
    for index, env_fn in enumerate(listed):
        if not callable(env_fn):
            raise TypeError(
                f"env_fns[{index}] must be a function that makes an env, got {env_fn!r}"
            )
    return listed


def seed_per_env(seed: Any, num_envs: int) -> list[int | None]:
    if seed is None:
        return [None] * num_envs
    if isinstance(seed, Integral):
        return [int(seed) + index for index in range(num_envs)]
    if not isinstance(seed, Sequence | np.ndarray):
        raise TypeError(f"seed must be None, an integer or a list of those, got {seed!r}")
    seeds = [int(one) if isinstance(one, Integral) else one for one in seed]
    return one_per_env("seed", seeds, num_envs)


def one_per_env(name: str, values: Iterable[Any], num_envs: int) -> list[Any]:
    listed = list(values)
    if len(listed) != num_envs:
        raise ValueError(
            f"{name} must have one item for each of {num_envs} envs, got {len(listed)}"
        )
    return listed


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
