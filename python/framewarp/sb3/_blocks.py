"""The envs of one process, stepped as Stable-Baselines3's vector envs step them.

A worker imports this, and is spared PyTorch unless its envs need it.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from framewarp._gymnasium import started, stepped
from framewarp._pool.block import Block
from framewarp._pool.copying import detached
from framewarp._pool.failure import Failure
from framewarp._pool.spaces import Path, name_leaf, pick

_Env = gym.Env[Any, Any]


class VecBlock(Block):
    """A step gives `(info, reset_info, remainder)` per env, and a reset the last two.

    The remainder is whatever of the observation, reward and done is not in the buffers.
    """

    how_to_isolate = (
        "make each of the program's vector envs a SubprocVecEnv, which acts as isolate=True"
    )

    def __init__(self, indices: range, *, copies: bool) -> None:
        super().__init__(indices)
        #: Whether each env gets its own copy of an argument, as it would in a process of its own.
        self._copies = copies

    def reset(self, seeds: list[int | None], options: list[dict[str, Any]]) -> list[Any]:
        def reset_one(index: int, env: _Env, seed: int | None, own: dict[str, Any]) -> Any:
            observation, info = started(env.reset(seed=seed, **({"options": own} if own else {})))
            return info, self._store(index, observation, 0.0, False)

        return self._each(reset_one, seeds, options)

    def step(self, actions: Any) -> list[Any]:
        results: list[Any] = []
        try:
            for index, env, action in zip(self.indices, self.envs, actions, strict=False):
                observation, reward, terminated, truncated, info = stepped(env.step(action))
                info["TimeLimit.truncated"] = truncated and not terminated
                done, reset_info = terminated or truncated, None
                if done:
                    info["terminal_observation"] = observation
                    observation, reset_info = env.reset()
                results.append((info, reset_info, self._store(index, observation, reward, done)))
        except Exception as error:
            raise Failure(f"env {self.indices[len(results)]}", error) from None
        return results

    def visit(self, method: str, chosen: list[int], args: tuple[Any, ...]) -> list[Any]:
        """For each env, the results of one of the methods below, as often as it was chosen."""
        work = getattr(self, method)

        def visit_one(_: int, env: _Env, times: int) -> list[Any]:
            return [work(env, *self._own(args)) for _ in range(times)]

        return self._each(visit_one, chosen)

    def get_attr(self, env: _Env, name: str) -> Any:
        return env.get_wrapper_attr(name)

    def has_attr(self, env: _Env, name: str) -> bool:
        try:
            env.get_wrapper_attr(name)
        except AttributeError:
            return False
        return True

    def set_attr(self, env: _Env, name: str, value: Any) -> None:
        setattr(env, name, value)

    def env_method(self, env: _Env, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return env.get_wrapper_attr(name)(*args, **kwargs)

    def is_wrapped(self, env: _Env, wrapper_class: type) -> bool:
        while isinstance(env, gym.Wrapper):
            if isinstance(env, wrapper_class):
                return True
            env = env.env
        return False

    @abstractmethod
    def _store(self, index: int, observation: Any, reward: Any, done: Any) -> Any:
        """Write what belongs in the buffers, and return the remainder."""

    def _own(self, args: tuple[Any, ...]) -> Sequence[Any]:
        return [*map(detached, args)] if self._copies else args

    def _adopt(self, env: _Env) -> _Env:
        if not isinstance(env, gym.Env):  # One of OpenAI Gym, or else an error.
            from stable_baselines3.common.vec_env.patch_gym import _patch_env

            env = _patch_env(env)
        if any(env.unwrapped is other.unwrapped for other in self.envs):
            raise ValueError(
                "Each of env_fns must create a new env, but two returned the same instance, as "
                "`lambda: env` does"
            )
        return env


class CastingBlock(VecBlock):
    """As `DummyVecEnv`, which assigns each result to an array of a fixed dtype."""

    def _store(self, index: int, observation: Any, reward: Any, done: Any) -> None:
        for path, batch in self.destination.items():
            leaf = pick(observation, path)
            if not _is_row(leaf, batch):
                _check_fit(leaf, batch, path)
            batch[index] = leaf
        self.buffers.rewards[index], self.buffers.terminations[index] = reward, done


class VerbatimBlock(VecBlock):
    """As `SubprocVecEnv`, which stacks results in the dtypes that they come in."""

    def _store(self, index: int, observation: Any, reward: Any, done: Any) -> Any:
        """The reward, the done, and the leaves by path that are not what their space says."""
        misfits = {path: pick(observation, path) for path in self.buffers.layout.irregular}
        for path, batch in self.destination.items():
            leaf = pick(observation, path)
            if _is_row(leaf, batch):
                batch[index] = leaf
            else:
                _check_fit(leaf, batch, path)
                misfits[path] = leaf
        return reward, done, misfits


def _is_row(leaf: Any, batch: NDArray[Any]) -> bool:
    return type(leaf) is np.ndarray and leaf.dtype == batch.dtype and leaf.shape == batch.shape[1:]


def _check_fit(leaf: Any, batch: NDArray[Any], path: Path) -> None:
    """Refuse what upstream would spoil in silence. Its users' harmless misfits pass."""
    if batch.dtype.kind not in "biuf":  # A custom space.
        return
    came, shape = np.asarray(leaf), batch.shape[1:]
    if came.squeeze().shape != tuple(length for length in shape if length != 1):
        raise ValueError(f"{name_leaf(path)} has shape {came.shape}, but its space has {shape}")
    if not np.can_cast(came.dtype, batch.dtype, "same_kind"):
        with np.errstate(invalid="ignore"):
            if not np.array_equal(came.astype(batch.dtype), came):
                raise TypeError(
                    f"{name_leaf(path)} has dtype {came.dtype}, with values that the "
                    f"{batch.dtype} of its space cannot hold"
                )
