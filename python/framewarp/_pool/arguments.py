"""Checks of what both kinds of vector env are given."""

import multiprocessing
from collections.abc import Iterable
from typing import Any

from framewarp._checks import whole_number
from framewarp._pool.block import EnvFn
from framewarp._pool.cores import share_out, usable_cores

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


def shares(num_envs: int, num_workers: Any, *, isolate: bool) -> list[range]:
    """The envs of each process. The first is the caller."""
    is_daemon = multiprocessing.current_process().daemon
    if num_workers is None:
        num_workers = num_envs if isolate else 1 if is_daemon else usable_cores()
    count = min(whole_number("num_workers", num_workers, least=1), num_envs)
    if isolate:
        if count < num_envs:
            raise ValueError(
                f"isolate=True gives each of the {num_envs} envs a process, so leave out "
                f"num_workers; got {num_workers}"
            )
        if is_daemon:
            raise ValueError(f"Envs cannot have processes of their own in {_DAEMONIC}")
        return [range(0), *share_out(num_envs, count)]
    if is_daemon and count > 1:
        raise ValueError(f"num_workers must be 1 in {_DAEMONIC}; got {num_workers}")
    return share_out(num_envs, count)


def one_per_env(name: str, values: Iterable[Any], num_envs: int) -> list[Any]:
    listed = list(values)
    if len(listed) != num_envs:
        raise ValueError(
            f"{name} must have one item for each of {num_envs} envs, got {len(listed)}"
        )
    return listed
