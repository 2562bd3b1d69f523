"""What the vector envs of Gymnasium and of Stable-Baselines3 stand on.

That is an `EnvRunner`, which holds envs in this process, or a `WorkerPool`, whose processes each
serve one. Both have `build`, `attach`, `batch`, `start_each`, `start_step`, `wait` and `close`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.context import BaseContext
from typing import Any, TypeAlias

from framewarp._pool.arguments import check_context
from framewarp._pool.runner import EnvFn, EnvRunner
from framewarp._pool.workers import WorkerPool

Pool: TypeAlias = EnvRunner | WorkerPool


@contextmanager
def opening(
    runner_type: type[EnvRunner],
    env_fns: list[EnvFn],
    shares: list[range],
    context: str | BaseContext | None,
    *,
    daemon: bool = False,
) -> Iterator[Pool]:
    """A worker for each share of the envs, if any. Should the body fail, nothing is left open."""
    check_context(context)
    pool = (
        WorkerPool(runner_type, env_fns, shares, context, daemon=daemon)
        if shares
        else runner_type(env_fns, range(len(env_fns)))
    )
    try:
        yield pool
    except BaseException:
        pool.discard()
        raise


def held_here(pool: Pool) -> EnvRunner:
    """The runner behind a vector env's `envs`."""
    if isinstance(pool, WorkerPool):
        raise AttributeError(
            "This vector env has no `envs`, as they live in worker processes. Reach them with "
            "get_attr and set_attr, or pass num_workers=1"
        )
    return pool


def stored(pool: Pool, owner: object) -> dict[str, Any]:
    """What stands for `pool` in the pickle of its vector env."""
    if isinstance(pool, WorkerPool):
        raise TypeError(
            f"A {type(owner).__name__} cannot be copied or pickled while its envs live in worker "
            "processes"
        )
    return pool.stored()
