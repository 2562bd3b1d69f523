"""Stable-Baselines3's interface over an `EnvRunner` or a `WorkerPool`."""

import multiprocessing
import warnings
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from multiprocessing.context import BaseContext
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import AlreadyPendingCallError, NoAsyncCallError
from numpy.typing import NDArray
from stable_baselines3.common import vec_env as upstream
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn
from stable_baselines3.common.vec_env.util import dict_to_obs, obs_space_info

from framewarp._pool import Pool, held_here, opening, stored
from framewarp._pool.arguments import factories, one_per_env, share_out
from framewarp._pool.batch import Layout, lay_out
from framewarp._pool.pickling import detached
from framewarp._pool.runner import EnvFn
from framewarp._pool.workers import WorkerPool
from framewarp._spaces import Path, leaves, nest, pick
from framewarp.sb3._runners import CastingRunner, VerbatimRunner


class _PooledVecEnv(upstream.VecEnv):
    """What the two have in common. It comes before upstream's class, and replaces its methods."""

    _pool: Pool
    #: Whether a step was started in the workers and its results have not been returned.
    waiting = False
    #: Those results, if another call had to fetch them first.
    _fetched: list[Any] | None = None

    def step(self, actions: np.ndarray[Any, Any]) -> VecEnvStepReturn:
        """Step every env, and reset those that are done."""
        self._check_free()
        try:
            return super().step(actions)
        finally:
            self.waiting = False  # Wherever Ctrl-C came.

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
        self.waiting = False
        self._pool.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pool": stored(self._pool, self)}

    def _reset_envs(self) -> list[Any]:
        """Each env's info and remainder."""
        self.waiting = False  # Ctrl-C may have come between the halves of a step.
        self._pool.start_each("reset", [*enumerate(zip(self._seeds, self._options, strict=True))])
        results = self._pool.wait()
        self._reset_seeds()
        self._reset_options()
        return results

    def _check_free(self) -> None:
        if self.waiting:
            raise AlreadyPendingCallError("Call step_wait() or reset() before another step", "step")

    def _start_step(self, actions: Any) -> None:
        self._check_free()
        self._pool.start_step(actions if self._pool.batch.holds(actions) else self._split(actions))
        self._fetched, self.waiting = None, True

    def _split(self, actions: Any) -> list[Any]:
        return one_per_env("actions", actions, self.num_envs)

    def _finish_step(self) -> list[Any]:
        if not self.waiting:
            raise NoAsyncCallError("step_wait() needs a call to step_async() first", "step")
        self.waiting = False
        return self._fetched or self._pool.wait()

    def _visit(self, method: str, indices: VecEnvIndices, *args: Any) -> list[Any]:
        everyone = range(self.num_envs)
        try:
            jobs = [(everyone[index], args) for index in self._get_indices(indices)]
        except IndexError:
            raise IndexError(f"indices must be below {self.num_envs}, got {indices}") from None
        if self.waiting:
            self._fetched, self.waiting = self._finish_step(), True
        self._pool.start_each(method, jobs)
        return self._pool.wait()


class ParallelVecEnv(_PooledVecEnv, upstream.DummyVecEnv):
    """Steps envs on several cores, with the results of `DummyVecEnv`.

    Args:
        env_fns: Functions that each make an env.
        num_workers: How many worker processes share the envs, at most one for each. With 1 there
            is none, and the envs live in the caller. By default, the cores that it may use.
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
        count = len(listed)
        with opening(CastingRunner, listed, share_out(count, num_workers), context) as self._pool:
            first = self._pool.build()[0]
            self.keys = obs_space_info(first.observation_space)[0]  # It refuses nested spaces.
            upstream.VecEnv.__init__(self, count, first.observation_space, first.action_space)
            self._pool.attach(self._layout())
        self.metadata = first.metadata
        self.buf_rews, self.buf_dones = np.zeros(count, np.float32), np.zeros(count, np.bool_)
        self.buf_infos = [{} for _ in listed]

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "buf_obs": self.buf_obs}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._pool = CastingRunner.restored(state["_pool"], self._layout())
        for key, rows in vars(self).pop("buf_obs").items():
            self.buf_obs[key][...] = rows

    @property
    def num_workers(self) -> int:
        """How many processes step envs."""
        return self._pool.num_workers

    @property
    def envs(self) -> list[gym.Env[Any, Any]]:
        """The envs themselves, unless they live in workers."""
        return held_here(self._pool).envs

    @envs.setter
    def envs(self, envs: Iterable[gym.Env[Any, Any]]) -> None:
        runner = held_here(self._pool)
        runner.envs = one_per_env("envs", envs, self.num_envs)

    @property
    def buf_obs(self) -> OrderedDict[Any, NDArray[Any]]:  # type: ignore[override]
        """The latest observations by key, in arrays that the next step overwrites."""
        return OrderedDict(zip(self.keys, self._pool.batch.observations.values(), strict=True))

    def reset(self) -> VecEnvObs:
        """Reset every env, with the seeds and options that were set since the last reset."""
        self.reset_infos[:] = [info for info, _ in self._reset_envs()]
        return self._observations()

    def step_async(self, actions: np.ndarray[Any, Any]) -> None:
        """Start `step` in the workers. Without any, keep the actions for `step_wait`."""
        self.actions = actions
        if isinstance(self._pool, WorkerPool):
            self._start_step(actions)

    def step_wait(self) -> VecEnvStepReturn:
        """The results of `step_async`."""
        in_workers = isinstance(self._pool, WorkerPool)
        if not in_workers:
            self._start_step(self.actions)
        results, batch = self._finish_step(), self._pool.batch
        self.buf_rews[:], self.buf_dones[:] = batch.rewards, batch.terminations
        self.buf_infos[:] = infos = [result[0] for result in results]
        for index in self.buf_dones.nonzero()[0]:
            self.reset_infos[index] = results[index][1]
        if not in_workers:
            infos = [*map(detached, infos)]
        return self._observations(), self.buf_rews.copy(), self.buf_dones.copy(), infos

    def _layout(self) -> Layout:
        parts = _parts(self.observation_space)
        return lay_out(self.num_envs, parts, self.action_space, lambda _: True)

    def _split(self, actions: Any) -> list[Any]:
        if len(actions) < self.num_envs:  # `DummyVecEnv` ignores those that are left over.
            raise IndexError(
                f"actions must have one item for each of {self.num_envs} envs, got {len(actions)}"
            )
        return [actions[index] for index in range(self.num_envs)]

    def _observations(self) -> VecEnvObs:
        if self.keys == [None]:
            return self._pool.batch.observations[()].copy()
        copies = OrderedDict((key, rows.copy()) for key, rows in self.buf_obs.items())
        return dict_to_obs(self.observation_space, copies)


class SubprocVecEnv(_PooledVecEnv, upstream.SubprocVecEnv):
    """Gives each env a process, with the results of Stable-Baselines3's `SubprocVecEnv`.

    Args:
        env_fns: Functions that each make an env.
        start_method: That of `multiprocessing`; by default "forkserver", or else "spawn".
    """

    def __init__(self, env_fns: Iterable[EnvFn], start_method: str | None = None) -> None:
        if start_method is None:
            has_server = "forkserver" in multiprocessing.get_all_start_methods()
            start_method = "forkserver" if has_server else "spawn"
        listed = factories(env_fns)
        count = len(listed)
        shares = share_out(count, None, isolate=True)
        self.closed = False
        with opening(VerbatimRunner, listed, shares, start_method, daemon=True) as self._pool:
            first = self._pool.build()[0]
            upstream.VecEnv.__init__(self, count, first.observation_space, first.action_space)
            self._pool.attach(lay_out(count, _parts(self.observation_space), self.action_space))
        assert isinstance(self._pool, WorkerPool)
        self.processes = self._pool.processes

    def reset(self) -> VecEnvObs:
        """Reset every env, with the seeds and options that were set since the last reset."""
        self.reset_infos, remainders = zip(*self._reset_envs(), strict=True)  # type: ignore[assignment]
        return self._observations([others for _, _, others in remainders])

    def step_async(self, actions: np.ndarray[Any, Any]) -> None:
        """Start `step` in the workers."""
        self._start_step(actions)

    def step_wait(self) -> VecEnvStepReturn:
        """The results of `step_async`."""
        infos, new_infos, remainders = zip(*self._finish_step(), strict=True)
        rewards, dones, others = zip(*remainders, strict=True)
        self.reset_infos = tuple(  # type: ignore[assignment]
            new if done else old
            for new, old, done in zip(new_infos, self.reset_infos, dones, strict=True)
        )
        return self._observations(others), np.stack(rewards), np.stack(dones), infos  # type: ignore[return-value]

    def close(self) -> None:
        """Close the envs and end the workers. It may be repeated."""
        self.closed = True
        super().close()

    def _observations(self, others: Sequence[dict[Path, Any]]) -> VecEnvObs:
        """`others` has each env's leaves that are not in the batch."""
        parts = self._pool.batch.take_observations()
        for path in set().union(*others):
            rows = [own[path] if path in own else parts[path][at] for at, own in enumerate(others)]
            parts[path] = np.stack(rows)
        return nest(self.observation_space, parts)  # type: ignore[no-any-return]


def _parts(space: gym.Space[Any]) -> dict[Path, gym.Space[Any]]:
    """Stable-Baselines3 looks only one level into a space."""
    return {path[:1]: pick(space, path[:1]) for path, _ in leaves(space)}
