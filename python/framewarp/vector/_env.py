"""The vector env: Gymnasium's interface over a pool of blocks."""

from collections.abc import Iterable, Sequence
from functools import partial
from multiprocessing.context import BaseContext
from typing import Any, NoReturn, TypeAlias

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from framewarp._pool.arguments import factories, one_per_env, shares
from framewarp._pool.block import Description, EnvFn
from framewarp._pool.copying import detached
from framewarp._pool.pool import Pool
from framewarp._pool.spaces import is_array, leaves, nest
from framewarp.vector import _arguments, _spaces
from framewarp.vector._block import GymnasiumBlock, Remainder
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
        isolate: Whether each env has a process to itself. The caller then builds none.
        observation_mode: "same"; "different", for observation spaces that differ in their bounds;
            or the batch's space and one env's, as a tuple.
        shared_memory: If False, the workers' results pass through a file in the temporary folder,
            and take no room in /dev/shm.
        daemon: Whether the workers are daemonic. If so, their envs may start no processes.

    Example:
        >>> import gymnasium as gym
        >>> envs = ParallelVectorEnv([lambda: gym.make("CartPole-v1")] * 4, num_workers=2)
        >>> envs.reset(seed=0)[0].shape
        (4, 4)
        >>> envs.close()
    """

    closed = True  # Until there is something to close.

    def __init__(
        self,
        env_fns: Iterable[EnvFn],
        *,
        num_workers: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        context: str | BaseContext | None = None,
        isolate: bool = False,
        observation_mode: str | _spaces.Spaces = "same",
        shared_memory: bool = True,
        daemon: bool = False,
    ) -> None:
        self.env_fns = factories(env_fns)
        self.num_envs = len(self.env_fns)
        runs = shares(self.num_envs, num_workers, isolate=isolate)
        self._autoreset_mode = AutoresetMode(autoreset_mode)
        _arguments.check_observation_mode(observation_mode)
        self.observation_mode = observation_mode
        self.copy, self.context = copy, context
        self.shared_memory, self.daemon = shared_memory, daemon

        make_block = partial(GymnasiumBlock, autoreset_mode=self.autoreset_mode)
        self._pool = pool = Pool(type(self).__name__, make_block, runs)
        with pool.building(self.env_fns, context, daemon=daemon) as descriptions:
            self._describe(descriptions)
            parts = dict(leaves(self.single_observation_space))
            self._irregular = {path: leaf for path, leaf in parts.items() if not is_array(leaf)}
            pool.attach(
                {path: leaf for path, leaf in parts.items() if is_array(leaf)},
                self.single_action_space,
                irregular=[*self._irregular],
                in_memory=shared_memory,
            )
        self._batch_infos = InfoBatcher(self.num_envs, pool.num_local)
        self.closed = False

    def _describe(self, envs: list[Description]) -> None:
        self.metadata = {**envs[0].metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = envs[0].render_mode
        self.observation_space, self.single_observation_space = _spaces.observation_spaces(
            [env.observation_space for env in envs], self.observation_mode
        )
        self.action_space, self.single_action_space = _spaces.action_spaces(
            [env.action_space for env in envs]
        )

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A ParallelVectorEnv cannot be copied or pickled, because its envs may live in other "
            "processes; make another from its env_fns"
        )

    @property
    def num_workers(self) -> int:
        """How many processes step envs."""
        return self._pool.num_workers

    @property
    def autoreset_mode(self) -> AutoresetMode:
        """When an env whose episode has ended is reset."""
        return self._autoreset_mode

    @autoreset_mode.setter
    def autoreset_mode(self, value: AutoresetMode | str) -> None:
        mode = AutoresetMode(value)
        self._pool.run("set_autoreset_mode", lambda _: (mode,))
        self._autoreset_mode = self.metadata["autoreset_mode"] = mode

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
        return self._pool.both_halves(partial(self.reset_async, seed, options), self.reset_wait)

    def reset_async(self, seed: _Seed = None, options: dict[str, Any] | None = None) -> None:
        """Start `reset` in the workers."""
        self._pool.prepare("reset")
        seeds = _arguments.seed_per_env(seed, self.num_envs)
        chosen = [True] * self.num_envs
        if options is not None and "reset_mask" in options:
            # It stays in the caller's options, for the wrappers above and for the next reset.
            chosen = _arguments.chosen_envs(options["reset_mask"], self.num_envs)
            options = {key: value for key, value in options.items() if key != "reset_mask"}
        options = detached(options)
        self._pool.start("reset", lambda own: (seeds[own], chosen[own], options))

    def reset_wait(self, timeout: float | None = None) -> tuple[Any, dict[str, Any]]:
        """Reset the caller's own envs and return the results of all."""
        return self._assemble(self._pool.wait("reset", timeout, copy=self.copy))

    def step(self, actions: Any) -> _Step:
        """Step every env with its action."""
        return self._pool.both_halves(partial(self.step_async, actions), self.step_wait)

    def step_async(self, actions: Any) -> None:
        """Start `step` in the workers."""
        self._pool.prepare("step")
        if self._autoreset_mode is AutoresetMode.DISABLED:
            buffers = self._pool.buffers
            ended = buffers.terminations | buffers.truncations
            if ended.any():
                raise AssertionError(
                    f"Autoreset is disabled and envs {np.flatnonzero(ended).tolist()} have ended: "
                    "reset them first, with options={'reset_mask': terminations | truncations}"
                )
        self._pool.start_step(actions, self._split)

    def step_wait(self, timeout: float | None = None) -> _Step:
        """Step the caller's own envs and return the results of all."""
        observations, infos = self._assemble(self._pool.wait("step", timeout, copy=self.copy))
        buffers = self._pool.buffers
        return (
            observations,
            buffers.rewards.copy(),
            buffers.terminations.copy(),
            buffers.truncations.copy(),
            infos,
        )

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of each env. An attribute that cannot be called is returned instead."""
        start = partial(self.call_async, name, *args, **kwargs)
        return self._pool.both_halves(start, self.call_wait)

    def call_async(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        """Start `call` in the workers."""
        self._pool.prepare("call")
        if name in ("reset", "step", "close"):
            raise ValueError(f"call() cannot run {name!r}: use the vector env's own {name}()")
        request = name, detached(args), detached(kwargs)
        self._pool.start("call", lambda _: request)

    def call_wait(self, timeout: float | None = None) -> tuple[Any, ...]:
        """Call the caller's own envs and return the results of all."""
        results = self._pool.wait("call", timeout)
        own = self._pool.num_local
        return (*map(detached, results[:own]), *results[own:])

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """A copy of an attribute of each env."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each env. A list or tuple holds one value per env."""
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        listed = one_per_env("values", values, self.num_envs)
        self._pool.run("set_attr", lambda own: (name, listed[own]))

    def render(self) -> tuple[Any, ...]:
        """What each env renders."""
        return self.call("render")

    def close_extras(self, timeout: float | None = None, terminate: bool = False) -> None:
        """Close the envs. Workers are ended by force after `timeout`, or soon with `terminate`."""
        self.closed = True
        self._pool.close(timeout, terminate=terminate)

    def _split(self, actions: Any) -> list[Any]:
        return one_per_env("actions", iterate(self.action_space, detached(actions)), self.num_envs)

    def _assemble(self, remainders: list[Remainder]) -> tuple[Any, dict[str, Any]]:
        infos, irregular = zip(*remainders, strict=True)
        batches: dict[Any, Any] = self._pool.observations()
        for position, (path, leaf) in enumerate(self._irregular.items()):
            column = [values[position] for values in irregular]
            empty: Any = create_empty_array(leaf, self.num_envs)
            batches[path] = concatenate(leaf, column, empty)
        return nest(self.single_observation_space, batches), self._batch_infos(infos)
