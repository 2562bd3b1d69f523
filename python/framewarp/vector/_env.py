"""The vector env: Gymnasium's interface over a pool of blocks."""

import multiprocessing
from collections.abc import Iterable, Sequence
from multiprocessing.context import BaseContext
from multiprocessing.util import Finalize
from typing import Any, TypeAlias

import numpy as np
from gymnasium.error import AlreadyPendingCallError, ClosedEnvironmentError, NoAsyncCallError
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from framewarp._pool.block import EnvFn, Remainder
from framewarp._pool.buffers import Layout
from framewarp._pool.copying import detached
from framewarp._pool.pool import Overdue, Pool
from framewarp._pool.serve import GRACE_SECONDS
from framewarp._pool.spaces import common_space, leaves, nest
from framewarp.vector import _arguments
from framewarp.vector._infos import InfoBatcher

_Seed: TypeAlias = int | Sequence[int | None] | None
_Step: TypeAlias = tuple[
    Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]
]


class ParallelVectorEnv(VectorEnv[Any, Any, NDArray[Any]]):
    """Steps envs on several cores, with the results of `SyncVectorEnv`.

    Args:
        env_fns: Functions that each make an env. Lambdas work under every start method.
        num_workers: How many cores step envs, the caller's included, so 1 starts no process.
            By default all that this process may use; never more than there are envs.
        autoreset_mode: When an env whose episode has ended is reset.
        copy: If False, observations are views that the next step or reset overwrites.
        context: A `multiprocessing` start method or context; by default the platform's.

    Example:
        >>> import gymnasium as gym
        >>> envs = ParallelVectorEnv([lambda: gym.make("CartPole-v1")] * 4, num_workers=2)
        >>> envs.reset(seed=0)[0].shape
        (4, 4)
        >>> envs.close()
    """

    def __init__(
        self,
        env_fns: Iterable[EnvFn],
        *,
        num_workers: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        context: str | BaseContext | None = None,
    ) -> None:
        self.closed = True  # Until there is something to close.
        self.env_fns = _arguments.factories(env_fns)
        self.num_envs = len(self.env_fns)
        self.num_workers = _arguments.worker_count(num_workers, self.num_envs)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.copy = copy
        self.context = context
        if not isinstance(context, BaseContext):
            context = multiprocessing.get_context(context)

        #: The call that was started and whose results have not been returned.
        self._pending: str | None = None
        #: Whether a wait for it was cut short, so that another call may take its place.
        self._given_up = False
        self._pool = pool = Pool(self.num_envs, self.num_workers, self.autoreset_mode)
        # Unlike `atexit` and `weakref.finalize`, this runs before `multiprocessing` joins its
        # children, also when the caller is itself such a child, and never in a forked copy.
        self._finalizer = Finalize(self, pool.close_unattended, exitpriority=10)
        try:
            self._describe(pool.build(self.env_fns, context))
            self._buffers = pool.attach(
                Layout(
                    self.single_observation_space,
                    self.single_action_space,
                    self.num_envs,
                    self.num_workers,
                )
            )
        except BaseException:
            self._finalizer()
            raise
        self._batch_infos = InfoBatcher(self.num_envs, len(pool.local.indices))
        self.closed = False

    def _describe(self, spaces: list[Any]) -> None:
        first = self._pool.local.envs[0]
        self.metadata = {**first.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = first.render_mode
        observed = common_space("observation_space", [pair[0] for pair in spaces])
        acted = common_space("action_space", [pair[1] for pair in spaces])
        self.single_observation_space, self.single_action_space = (
            detached(observed),
            detached(acted),
        )
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._leaves = dict(leaves(observed))

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        """A copy of each env's generator."""
        return self.get_attr("np_random")

    @property
    def np_random_seed(self) -> tuple[int, ...]:  # type: ignore[override]
        """Each env's seed."""
        return self.get_attr("np_random_seed")

    def reset(
        self, *, seed: _Seed = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset all envs, or those in `options["reset_mask"]`. Env `i` gets `seed + i`."""
        self.reset_async(seed, options)
        return self.reset_wait()

    def reset_async(self, seed: _Seed = None, options: dict[str, Any] | None = None) -> None:
        """Start `reset` in the workers."""
        self._prepare("reset")
        seeds = _arguments.seed_per_env(seed, self.num_envs)
        chosen = [True] * self.num_envs
        if options is not None and "reset_mask" in options:
            chosen = _arguments.chosen_envs(options.pop("reset_mask"), self.num_envs)
        options = detached(options)
        self._pool.start_each("reset", lambda own: (seeds[own], chosen[own], options))
        self._started("reset")

    def reset_wait(self, timeout: float | None = None) -> tuple[Any, dict[str, Any]]:
        """Reset the caller's own envs and return the results of all."""
        return self._assemble(self._wait("reset", timeout))

    def step(self, actions: Any) -> _Step:
        """Step every env with its action."""
        self.step_async(actions)
        return self.step_wait()

    def step_async(self, actions: Any) -> None:
        """Start `step` in the workers."""
        self._prepare("step")
        buffers = self._buffers
        if self.autoreset_mode is AutoresetMode.DISABLED:
            ended = buffers.terminations | buffers.truncations
            if ended.any():
                raise AssertionError(
                    f"Autoreset is disabled and envs {np.flatnonzero(ended).tolist()} have ended: "
                    "reset them first, with options={'reset_mask': terminations | truncations}"
                )
        dtype = buffers.store_actions(actions)
        if dtype is None:
            each = iterate(self.action_space, detached(actions))
            listed = _arguments.one_per_env("actions", each, self.num_envs)
            self._pool.start_each("step", lambda own: (listed[own],))
        else:
            self._pool.start("step_shared", dtype)
        self._started("step")

    def step_wait(self, timeout: float | None = None) -> _Step:
        """Step the caller's own envs and return the results of all."""
        observations, infos = self._assemble(self._wait("step", timeout))
        buffers = self._buffers
        return (
            observations,
            buffers.rewards.copy(),
            buffers.terminations.copy(),
            buffers.truncations.copy(),
            infos,
        )

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of each env. An attribute that cannot be called is returned instead."""
        self.call_async(name, *args, **kwargs)
        return self.call_wait()

    def call_async(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        """Start `call` in the workers."""
        self._prepare("call")
        if name in ("reset", "step", "close"):
            raise ValueError(f"call() cannot run {name!r}: use the vector env's own {name}()")
        request = name, detached(args), detached(kwargs)
        self._pool.start_each("call", lambda _: request)
        self._started("call")

    def call_wait(self, timeout: float | None = None) -> tuple[Any, ...]:
        """Call the caller's own envs and return the results of all."""
        results = self._wait("call", timeout)
        own = len(self._pool.local.indices)
        return (*map(detached, results[:own]), *results[own:])

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """A copy of an attribute of each env."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each env. A list or tuple holds one value per env."""
        self._prepare("set_attr")
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        listed = _arguments.one_per_env("values", values, self.num_envs)
        self._pool.start_each("set_attr", lambda own: (name, listed[own]))
        self._started("set_attr")
        self._wait("set_attr", None)

    def render(self) -> tuple[Any, ...]:
        """What each env renders."""
        return self.call("render")

    def close_extras(self, timeout: float | None = None, terminate: bool = False) -> None:
        """Close the envs. Workers are ended by force after `timeout`, or with `terminate` now."""
        if terminate:
            timeout = 0
        elif timeout is None and self._given_up and self._pool.busy:
            timeout = GRACE_SECONDS  # What the caller would not wait for may never end.
        self.closed = True
        self._finalizer.cancel()
        pool = self._pool
        del self._pool, self._buffers  # They hold the shared memory.
        pool.close(timeout)

    def _check_open(self) -> None:
        if self.closed:
            raise ClosedEnvironmentError(f"This {type(self).__name__} has been closed")

    def _prepare(self, name: str) -> None:
        self._check_open()
        if self._given_up:
            self._pool.abandon()
        elif self._pending is not None:
            raise AlreadyPendingCallError(
                f"Cannot start {name} before {self._pending}_wait() has been called", self._pending
            )
        # Should the start be cut short, some workers have the command and others not.
        self._pending, self._given_up = None, True

    def _started(self, name: str) -> None:
        self._pending, self._given_up = name, False

    def _wait(self, name: str, timeout: float | None) -> list[Any]:
        self._check_open()
        if self._pending != name:
            raise NoAsyncCallError(f"{name}_wait() needs a call to {name}_async() first", name)
        local = self._pool.local
        if not self._given_up and name in ("step", "reset"):
            # A fresh batch takes this process's rows directly, which saves copying them twice.
            shared = self._buffers.observations
            local.destination = (
                {path: np.empty(batch.shape, batch.dtype) for path, batch in shared.items()}
                if self.copy
                else shared
            )
        self._pending, self._given_up = None, True
        try:
            results = self._pool.finish(timeout)
        except Overdue:
            self._pending = name
            raise multiprocessing.TimeoutError(
                f"{name}_wait() timed out after {timeout} seconds"
            ) from None
        self._given_up = False
        return results

    def _assemble(self, remainders: list[Remainder]) -> tuple[Any, dict[str, Any]]:
        infos, irregular = zip(*remainders, strict=True)
        local, buffers = self._pool.local, self._buffers
        own = len(local.indices)
        batches: dict[Any, Any] = dict(local.destination)
        if own < self.num_envs and local.destination is not buffers.observations:
            for path, batch in batches.items():
                batch[own:] = buffers.observations[path][own:]
        for position, path in enumerate(buffers.layout.irregular):
            leaf = self._leaves[path]
            column = [values[position] for values in irregular]
            empty: Any = create_empty_array(leaf, self.num_envs)
            batches[path] = concatenate(leaf, column, empty)
        return nest(self.single_observation_space, batches), self._batch_infos(infos)
