"""Gymnasium's interface over an `EnvRunner` or a `WorkerPool`."""

import multiprocessing
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from multiprocessing.context import BaseContext
from typing import Any, TypeAlias, TypeVar

import numpy as np
from gymnasium import Env
from gymnasium.error import AlreadyPendingCallError, ClosedEnvironmentError, NoAsyncCallError
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from framewarp._pool import Pool, held_here, opening, stored
from framewarp._pool.arguments import factories, one_per_env, share_out
from framewarp._pool.batch import Layout, lay_out
from framewarp._pool.pickling import detached
from framewarp._pool.runner import EnvFn, Overdue
from framewarp._pool.workers import WorkerPool
from framewarp._spaces import leaves, nest, pick
from framewarp.vector import _arguments
from framewarp.vector._infos import batch_infos
from framewarp.vector._runner import GymnasiumRunner

_Result = TypeVar("_Result")
_Seed: TypeAlias = int | Sequence[int | None] | None
_Step: TypeAlias = tuple[
    Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]
]


class ParallelVectorEnv(VectorEnv[Any, Any, NDArray[Any]]):
    """Steps envs on several cores, with the results of `SyncVectorEnv`.

    Args:
        env_fns: Functions that each make an env. Lambdas work under every start method.
        num_workers: How many worker processes share the envs, at most one for each. With 1 there
            is none, and the envs live in the caller. By default, the cores that it may use.
        autoreset_mode: When an env whose episode has ended is reset.
        copy: If False, observations are views that the next step or reset overwrites.
        context: A `multiprocessing` start method or context; by default the platform's.
        isolate: Whether each env has a worker to itself.
        observation_mode: "same"; "different", for observation spaces that differ in their bounds;
            or the batch's space and one env's, as a tuple.
        shared_memory: `AsyncVectorEnv`'s. Either way all spaces work, and /dev/shm is not used.
        daemon: Whether the workers are daemonic. If so, their envs may start no processes.

    Example:
        >>> import gymnasium as gym
        >>> envs = ParallelVectorEnv([lambda: gym.make("CartPole-v1")] * 4, num_workers=2)
        >>> envs.reset(seed=0)[0].shape
        (4, 4)
        >>> envs.close()
    """

    closed = True  # Until there is something to close.
    _pool: Pool
    #: The call that was started and not yet waited for.
    _pending: str | None = None
    #: The call whose wait timed out. It may be waited for again, or another may be started.
    _overdue: str | None = None

    def __init__(
        self,
        env_fns: Iterable[EnvFn],
        *,
        num_workers: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        context: str | BaseContext | None = None,
        isolate: bool = False,
        observation_mode: str | _arguments.Spaces = "same",
        shared_memory: bool = True,
        daemon: bool = False,
    ) -> None:
        self.env_fns = factories(env_fns)
        self.num_envs = len(self.env_fns)
        shares = share_out(self.num_envs, num_workers, isolate=isolate)
        self._autoreset_mode = AutoresetMode(autoreset_mode)
        _arguments.check_observation_mode(observation_mode)
        self.observation_mode = observation_mode
        self.copy, self.context = copy, context
        self.shared_memory, self.daemon = shared_memory, daemon

        with opening(GymnasiumRunner, self.env_fns, shares, context, daemon=daemon) as self._pool:
            envs = self._pool.build()
            self.metadata = {**envs[0].metadata, "autoreset_mode": self.autoreset_mode}
            self.render_mode = envs[0].render_mode
            self.observation_space, self.single_observation_space = _arguments.observation_spaces(
                [env.observation_space for env in envs], observation_mode
            )
            self.action_space, self.single_action_space = _arguments.common_spaces(
                "action_space", [env.action_space for env in envs]
            )
            self._pool.attach(self._layout())
        self.closed = False

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pool": stored(self._pool, self), "_pending": None, "_overdue": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._pool = GymnasiumRunner.restored(state["_pool"], self._layout())

    @property
    def num_workers(self) -> int:
        """How many processes step envs."""
        return self._pool.num_workers

    @property
    def envs(self) -> list[Env[Any, Any]]:
        """The envs themselves, unless they live in workers."""
        return held_here(self._pool).envs

    @envs.setter
    def envs(self, envs: Iterable[Env[Any, Any]]) -> None:
        runner = held_here(self._pool)
        runner.envs = one_per_env("envs", envs, self.num_envs)

    @property
    def autoreset_mode(self) -> AutoresetMode:
        """When an env whose episode has ended is reset."""
        return self._autoreset_mode

    @autoreset_mode.setter
    def autoreset_mode(self, value: AutoresetMode | str) -> None:
        self._autoreset_mode = self.metadata["autoreset_mode"] = AutoresetMode(value)

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        """Each env's generator; from workers, a copy."""
        return self.get_attr("np_random")

    @property
    def np_random_seed(self) -> tuple[int, ...]:  # type: ignore[override]
        """Each env's seed."""
        return self.get_attr("np_random_seed")

    def reset(
        self, *, seed: _Seed = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset all envs, or those in `options["reset_mask"]`. Env `i` gets `seed + i`."""
        self._pending = None  # Ctrl-C may have come between the halves of a call.
        return self._both_halves(partial(self.reset_async, seed, options), self.reset_wait)

    def reset_async(self, seed: _Seed = None, options: dict[str, Any] | None = None) -> None:
        """Start `reset`."""
        self._check_free("reset")
        seeds = _arguments.seed_per_env(seed, self.num_envs)
        chosen = [True] * self.num_envs
        if options is not None and "reset_mask" in options:
            # It stays in the caller's options, for the wrappers above and for the next reset.
            chosen = _arguments.chosen_envs(options["reset_mask"], self.num_envs)
            options = {key: value for key, value in options.items() if key != "reset_mask"}
        self._start_each("reset", [(*own, options) for own in zip(chosen, seeds, strict=True)])

    def reset_wait(self, timeout: float | None = None) -> tuple[Any, dict[str, Any]]:
        """The results of `reset_async`."""
        return self._assemble(self._wait("reset", timeout))

    def step(self, actions: Any) -> _Step:
        """Step every env with its action."""
        return self._both_halves(partial(self.step_async, actions), self.step_wait)

    def step_async(self, actions: Any) -> None:
        """Start `step`. Workers play it while the caller does something else."""
        self._check_free("step")
        batch = self._pool.batch
        if self._autoreset_mode is AutoresetMode.DISABLED:
            ended = batch.terminations | batch.truncations
            if ended.any():
                raise AssertionError(
                    f"Autoreset is disabled and envs {np.flatnonzero(ended).tolist()} have ended: "
                    "reset them first, with options={'reset_mask': terminations | truncations}"
                )
        if batch.holds(actions):
            own = actions.copy()
        else:
            each = iterate(self.action_space, detached(actions))
            own = one_per_env("actions", each, self.num_envs)
        self._overdue = None
        self._pool.start_step(own, self._autoreset_mode._value_)
        self._pending = "step"

    def step_wait(self, timeout: float | None = None) -> _Step:
        """The results of `step_async`."""
        observations, infos = self._assemble(self._wait("step", timeout))
        batch = self._pool.batch
        ends = batch.terminations.copy(), batch.truncations.copy()
        return observations, batch.rewards.copy(), *ends, infos

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of each env. An attribute that cannot be called is returned instead."""
        return self._both_halves(partial(self.call_async, name, *args, **kwargs), self.call_wait)

    def call_async(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        """Start `call`."""
        self._check_free("call")
        if name in ("reset", "step", "close") and isinstance(self._pool, WorkerPool):
            raise ValueError(f"call() cannot run {name!r}: use the vector env's own {name}()")
        self._start_each("call", [(name, args, kwargs)] * self.num_envs)

    def call_wait(self, timeout: float | None = None) -> tuple[Any, ...]:
        """The results of `call_async`."""
        return tuple(self._wait("call", timeout))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """An attribute of each env; from workers, a copy."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each env. A list or tuple holds one value per env."""
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        arguments = [(name, value) for value in one_per_env("values", values, self.num_envs)]
        start = partial(self._start_each, "set_attr", arguments)
        self._both_halves(start, partial(self._wait, "set_attr", None))

    def render(self) -> tuple[Any, ...]:
        """What each env renders."""
        return self.call("render")

    def close_extras(self, timeout: float | None = None, terminate: bool = False) -> None:
        """Close the envs. Workers are ended by force after `timeout`, or soon with `terminate`."""
        self.closed, self._pending, self._overdue = True, None, None
        self._pool.close(timeout, terminate=terminate)

    def _layout(self) -> Layout:
        parts = dict(leaves(self.single_observation_space))
        return lay_out(self.num_envs, parts, self.single_action_space)

    def _check_free(self, name: str) -> None:
        if self._pending is not None:
            raise AlreadyPendingCallError(
                f"Cannot start {name} before {self._pending}_wait() has been called", self._pending
            )

    def _start_each(self, name: str, arguments: list[tuple[Any, ...]]) -> None:
        self._overdue = None
        self._pool.start_each(name, [*enumerate(arguments)])
        self._pending = name

    def _wait(self, name: str, timeout: float | None) -> list[Any]:
        if name not in (self._pending, self._overdue):
            if self.closed and isinstance(self._pool, WorkerPool):
                raise ClosedEnvironmentError("This vector env has been closed")
            raise NoAsyncCallError(f"{name}_wait() needs a call to {name}_async() first", name)
        self._pending = self._overdue = None
        try:
            return self._pool.wait(timeout)
        except Overdue:
            self._overdue = name
            raise multiprocessing.TimeoutError(
                f"{name}_wait() timed out after {timeout} seconds"
            ) from None

    def _both_halves(self, start: Callable[[], object], wait: Callable[[], _Result]) -> _Result:
        """A call in one go. Wherever it is interrupted, it leaves nothing to be waited for."""
        self._check_free("another call")
        try:
            start()
            return wait()
        finally:
            self._pending = None

    def _assemble(self, results: list[Any]) -> tuple[Any, dict[str, Any]]:
        batch, space = self._pool.batch, self.single_observation_space
        parts: dict[Any, Any] = batch.take_observations() if self.copy else {**batch.observations}
        for position, path in enumerate(batch.layout.irregular):
            leaf = pick(space, path)
            column = [own[position] for _, irregular in results for own in irregular]
            empty: Any = create_empty_array(leaf, self.num_envs)
            parts[path] = concatenate(leaf, column, empty)
        packed = [part for infos, _ in results for part in infos]
        return nest(space, parts), batch_infos(packed, self)
