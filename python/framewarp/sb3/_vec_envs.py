"""Stable-Baselines3's vector envs, on the pool of `ParallelVectorEnv`."""

import multiprocessing
import warnings
from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence
from functools import partial
from multiprocessing.context import BaseContext
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common import vec_env as upstream
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn
from stable_baselines3.common.vec_env.util import obs_space_info

from framewarp._pool.arguments import factories, one_per_env, shares
from framewarp._pool.block import Description, EnvFn
from framewarp._pool.copying import detached
from framewarp._pool.pool import Pool
from framewarp._pool.spaces import Path, is_array
from framewarp.sb3._blocks import CastingBlock, VerbatimBlock


class _PooledVecEnv(upstream.VecEnv):
    """What the two have in common. It comes before upstream's class, and replaces its methods."""

    _pool: Pool
    #: Whether values are copied on their way to and from the envs.
    _copies: bool

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """An attribute of each chosen env, or of one of its wrappers."""
        return self._visit("get_attr", indices, attr_name)

    def has_attr(self, attr_name: str) -> bool:
        """Whether every env has the attribute, which need not be picklable."""
        return all(self._visit("has_attr", None, attr_name))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set an attribute on the outermost wrapper of each chosen env."""
        self._visit("set_attr", indices, attr_name, value)

    def env_method(
        self,
        method_name: str,
        *method_args: Any,
        indices: VecEnvIndices = None,
        **method_kwargs: Any,
    ) -> list[Any]:
        """Call a method of each chosen env."""
        return self._visit("env_method", indices, method_name, method_args, method_kwargs)

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        """Whether each chosen env has such a wrapper."""
        return self._visit("is_wrapped", indices, wrapper_class)

    def get_images(self) -> Sequence[Any]:
        """What each env renders."""
        if self.render_mode != "rgb_array":
            warnings.warn(
                f"The render mode is {self.render_mode}, but images need `rgb_array`", stacklevel=2
            )
            return [None] * self.num_envs
        return self.env_method("render")

    def close(self) -> None:
        """Close the envs and end the workers. It may be repeated."""
        if not self._pool.closed:
            self._pool.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"A {type(self).__name__} cannot be copied or pickled, because its envs may live in "
            "other processes"
        )

    def _describe(self, envs: list[Description]) -> None:
        upstream.VecEnv.__init__(self, len(envs), envs[0].observation_space, envs[0].action_space)

    def _reset_envs(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """Each env's info and remainder."""
        results = self._pool.run("reset", lambda own: (self._seeds[own], self._options[own]))
        self._reset_seeds()
        self._reset_options()
        infos, remainders = zip(*results, strict=True)
        return infos, remainders

    def _visit(self, method: str, indices: VecEnvIndices, *args: Any) -> list[Any]:
        everyone = range(self.num_envs)
        try:
            chosen = [everyone[index] for index in self._get_indices(indices)]
        except IndexError:
            raise IndexError(f"indices must be below {self.num_envs}, got {indices}") from None
        counts = Counter(chosen)
        times = [counts[index] for index in everyone]
        # A worker with no chosen env is spared the arguments, which may be large or unpicklable.
        results = self._pool.run(
            "visit", lambda own: (method, times[own], args if any(times[own]) else ())
        )
        copied = self._pool.num_local if self._copies else 0
        values = (results[index].pop(0) for index in chosen)
        return [
            detached(value) if index < copied else value
            for index, value in zip(chosen, values, strict=True)
        ]


class ParallelVecEnv(_PooledVecEnv, upstream.DummyVecEnv):
    """Steps envs on several cores, with the results of `DummyVecEnv`.

    Args:
        env_fns: Functions that each make an env.
        num_workers: How many cores step envs, the caller's included, so 1 starts no process.
            By default all that this process may use; never more than there are envs.
        context: A `multiprocessing` start method or context; by default the platform's.

    Example:
        >>> envs = ParallelVecEnv([lambda: gym.make("CartPole-v1")] * 4, num_workers=2)
        >>> envs.reset().shape
        (4, 4)
        >>> envs.close()
    """

    def __init__(
        self,
        env_fns: Iterable[EnvFn],
        *,
        num_workers: int | None = None,
        context: str | BaseContext | None = None,
    ) -> None:
        listed = factories(env_fns)
        runs = shares(len(listed), num_workers, isolate=False)
        self._copies = len(runs) > 1
        self._pool = Pool(type(self).__name__, partial(CastingBlock, copies=self._copies), runs)
        with self._pool.building(listed, context, daemon=False) as descriptions:
            first = descriptions[0]
            self.keys = obs_space_info(first.observation_space)[0]  # It refuses nested spaces.
            self._pool.attach(_parts(first.observation_space), first.action_space)
            self._describe(descriptions)
        self.metadata = first.metadata
        self._local_envs = self._pool.crew.local.envs

    @property
    def num_workers(self) -> int:
        """How many processes step envs."""
        return self._pool.num_workers

    @property
    def envs(self) -> Any:
        """The envs. Those in worker processes cannot be had."""
        local = self._local_envs
        return local if self.num_workers == 1 else _SomeEnvs(local, self.num_envs)

    @envs.setter
    def envs(self, envs: Iterable[gym.Env[Any, Any]]) -> None:
        if self.num_workers > 1:
            raise AttributeError("envs cannot be replaced in worker processes; pass num_workers=1")
        self._local_envs[:] = one_per_env("envs", envs, self.num_envs)

    def close(self) -> None:
        """Close the envs and end the workers. It may be repeated."""
        if self.num_workers > 1:
            super().close()
        else:  # Scripts use a closed `DummyVecEnv` again, such as the one they evaluate on.
            self._pool.close_envs_only()

    def reset(self) -> VecEnvObs:
        """Reset every env, with the seeds and options that were set since the last reset."""
        self.reset_infos[:] = self._reset_envs()[0]
        return self._observations()

    def step_async(self, actions: np.ndarray[Any, Any]) -> None:
        """Keep the actions for `step_wait`."""
        self.actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Step every env, and reset those that are done."""
        pool = self._pool
        pool.prepare("step")
        results = pool.both_halves(
            partial(pool.start_step, self.actions, self._split), partial(pool.wait, "step")
        )
        infos = [result[0] for result in results]
        infos[: pool.num_local] = map(detached, infos[: pool.num_local])
        dones = pool.buffers.terminations.copy()
        for index in dones.nonzero()[0]:
            self.reset_infos[index] = results[index][1]
        return self._observations(), pool.buffers.rewards.astype(np.float32), dones, infos

    def _split(self, actions: Any) -> list[Any]:
        if len(actions) < self.num_envs:  # `DummyVecEnv` ignores those that are left over.
            raise IndexError(
                f"actions must have one item for each of {self.num_envs} envs, got {len(actions)}"
            )
        return [actions[index] for index in range(self.num_envs)]

    def _observations(self) -> VecEnvObs:
        return _join(self.observation_space, self._pool.observations(), OrderedDict)


class SubprocVecEnv(_PooledVecEnv, upstream.SubprocVecEnv):
    """Gives each env a process, with the results of Stable-Baselines3's `SubprocVecEnv`.

    Args:
        env_fns: Functions that each make an env.
        start_method: That of `multiprocessing`; by default "forkserver", or else "spawn".
    """

    _copies = False  # The pipes see to it.

    def __init__(self, env_fns: Iterable[EnvFn], start_method: str | None = None) -> None:
        if start_method is None:
            has_server = "forkserver" in multiprocessing.get_all_start_methods()
            start_method = "forkserver" if has_server else "spawn"
        listed = factories(env_fns)
        runs = shares(len(listed), None, isolate=True)
        self.waiting = self.closed = False
        self._pool = Pool(type(self).__name__, partial(VerbatimBlock, copies=False), runs)
        with self._pool.building(listed, start_method, daemon=True) as descriptions:
            self._parts = parts = _parts(descriptions[0].observation_space)
            self._pool.attach(
                {path: part for path, part in parts.items() if is_array(part)},
                descriptions[0].action_space,
                irregular=[path for path, part in parts.items() if not is_array(part)],
            )
            self._describe(descriptions)
        self.processes = [worker.process for worker in self._pool.crew.workers]

    def reset(self) -> VecEnvObs:
        """Reset every env, with the seeds and options that were set since the last reset."""
        self.waiting = False
        self._pool.give_up()  # A wrapper's `step` may have been interrupted between its halves.
        self.reset_infos, remainders = self._reset_envs()  # type: ignore[assignment]
        return self._observations([misfits for _, _, misfits in remainders])

    def step(self, actions: np.ndarray[Any, Any]) -> VecEnvStepReturn:
        """Step every env, and reset those that are done."""
        return self._pool.both_halves(partial(self.step_async, actions), self.step_wait)

    def step_async(self, actions: np.ndarray[Any, Any]) -> None:
        """Start `step` in the workers."""
        self._pool.prepare("step")
        self._pool.start_step(actions, partial(one_per_env, "actions", num_envs=self.num_envs))
        self.waiting = True

    def step_wait(self) -> VecEnvStepReturn:
        """The results of `step_async`."""
        self.waiting = False
        infos, new_infos, remainders = zip(*self._pool.wait("step"), strict=True)
        rewards, dones, misfits = zip(*remainders, strict=True)
        self.reset_infos = tuple(  # type: ignore[assignment]
            new if done else old
            for new, old, done in zip(new_infos, self.reset_infos, dones, strict=True)
        )
        return self._observations(misfits), np.stack(rewards), np.stack(dones), infos  # type: ignore[return-value]

    def close(self) -> None:
        """Close the envs and end the workers. It may be repeated."""
        self.waiting, self.closed = False, True
        super().close()

    def _observations(self, misfits: Sequence[dict[Path, Any]]) -> VecEnvObs:
        batches = self._pool.observations()
        for path in set().union(*misfits):
            rows = [
                own[path] if path in own else batches[path][at] for at, own in enumerate(misfits)
            ]
            batches[path] = np.stack(rows)
        return _join(self.observation_space, {path: batches[path] for path in self._parts}, dict)


class _SomeEnvs(Sequence[gym.Env[Any, Any]]):
    """`envs`, of which only the caller's can be had."""

    def __init__(self, local: list[gym.Env[Any, Any]], count: int) -> None:
        self._local, self._indices = local, range(count)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[one] for one in self._indices[index]]
        return self._local[self._local_index(index)]

    def __setitem__(self, index: int, env: gym.Env[Any, Any]) -> None:
        self._local[self._local_index(index)] = env

    def _local_index(self, index: int) -> int:
        if self._indices[index] >= len(self._local):
            raise RuntimeError(
                f"envs[{index}] lives in a worker process. Reach it with get_attr, set_attr or "
                "env_method, or pass num_workers=1"
            )
        return self._indices[index]


def _parts(space: spaces.Space[Any]) -> dict[Path, spaces.Space[Any]]:
    """Stable-Baselines3 looks only one level into a space."""
    if isinstance(space, spaces.Dict):
        return {(key,): part for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return {(position,): part for position, part in enumerate(space.spaces)}
    return {(): space}


def _join(space: spaces.Space[Any], batches: dict[Path, NDArray[Any]], mapping: type) -> VecEnvObs:
    if isinstance(space, spaces.Dict):
        by_key: VecEnvObs = mapping((key, batch) for (key,), batch in batches.items())
        return by_key
    return tuple(batches.values()) if isinstance(space, spaces.Tuple) else batches[()]
