"""Checks of what both kinds of vector env are given."""

import multiprocessing
from collections.abc import Iterable
from itertools import pairwise
from multiprocessing.context import BaseContext
from typing import Any

from framewarp._checks import whole_number
from framewarp._native import usable_cores
from framewarp._pool.runner import EnvFn

_DAEMONIC = "a daemonic process, such as one of a multiprocessing.Pool, which may start no others"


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


def share_out(num_envs: int, num_workers: Any, *, isolate: bool = False) -> list[range]:
    """The envs of each worker, in runs of nearly equal length. Empty if they stay in the caller."""
    is_daemon = multiprocessing.current_process().daemon
    if num_workers is None:
        num_workers = num_envs if isolate else 1 if is_daemon else usable_cores()
    wanted = whole_number("num_workers", num_workers, least=1)
    if isolate and wanted < num_envs:
        raise ValueError(
            f"isolate=True gives each of the {num_envs} envs a process, so leave out "
            f"num_workers; got {num_workers}"
        )
    if wanted == 1 and not isolate:
        return []
    if is_daemon and isolate:
        raise ValueError(f"Envs cannot have processes of their own in {_DAEMONIC}")
    if is_daemon:
        raise ValueError(f"num_workers must be 1 in {_DAEMONIC}; got {num_workers}")
    count = min(wanted, num_envs)
    edges = (worker * num_envs // count for worker in range(count + 1))
    return [range(start, stop) for start, stop in pairwise(edges)]


def check_context(context: Any) -> None:
    if isinstance(context, str):
        multiprocessing.get_context(context)
    elif not isinstance(context, BaseContext | None):
        raise ValueError(f"context must be a start method or a context, got {context!r}")


def one_per_env(name: str, values: Iterable[Any], num_envs: int) -> list[Any]:
    listed = list(values)
    if len(listed) != num_envs:
        raise ValueError(
            f"{name} must have one item for each of {num_envs} envs, got {len(listed)}"
        )
    return listed
