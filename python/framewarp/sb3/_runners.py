"""Steps envs as Stable-Baselines3's vector envs do.

A worker imports this, and is spared PyTorch unless its envs need it.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from framewarp._gymnasium import started, stepped
from framewarp._pool.failure import Failure
from framewarp._pool.pickling import detached
from framewarp._pool.runner import EnvRunner
from framewarp._spaces import Path, fit, pick

_Env = gym.Env[Any, Any]


class VecRunner(EnvRunner):
    """A step gives `(info, reset_info, remainder)` for each env, and a reset the last two.

    The remainder is whatever of the observation, reward and done is not in the batch.
    """

    how_to_isolate = "use SubprocVecEnv, which gives each env a process"

    def step(self, actions: Any, *args: Any) -> list[Any]:
        results: list[Any] = []
        try:
            for index, env, action in zip(self.indices, self.envs, actions, strict=False):
                observation, reward, terminated, truncated, info = stepped(env.step(action))
                info["TimeLimit.truncated"] = truncated and not terminated
                done, reset_info = terminated or truncated, None
                if done:
                    # Copied first, because the reset may reuse the env's arrays and dicts.
                    info = detached(info)
                    info["terminal_observation"] = detached(observation)
                    observation, reset_info = env.reset()
                results.append((info, reset_info, self._keep(index, observation, reward, done)))
        except Exception as error:
            raise Failure(f"env {self.indices.start + len(results)}", error) from None
        return results

    def reset(self, index: int, env: _Env, seed: int | None, options: dict[str, Any]) -> Any:
        more = {"options": options} if options else {}
        observation, info = started(env.reset(seed=seed, **more))
        return info, self._keep(index, observation, 0.0, False)

    def get_attr(self, _: int, env: _Env, name: str) -> Any:
        return env.get_wrapper_attr(name)

    def has_attr(self, _: int, env: _Env, name: str) -> bool:
        try:
            env.get_wrapper_attr(name)
        except AttributeError:
            return False
        return True

    def set_attr(self, _: int, env: _Env, name: str, value: Any) -> None:
        setattr(env, name, value)

    def env_method(
        self, _: int, env: _Env, name: str, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        return env.get_wrapper_attr(name)(*args, **kwargs)

    def is_wrapped(self, _: int, env: _Env, wrapper_class: type) -> bool:
        while isinstance(env, gym.Wrapper):
            if isinstance(env, wrapper_class):
                return True
            env = env.env
        return False

    @abstractmethod
    def _keep(self, index: int, observation: Any, reward: Any, done: Any) -> Any:
        """Write what belongs in the batch, and return the remainder."""

    def _adopt(self, env: Any) -> _Env:
        if not isinstance(env, gym.Env):  # One of OpenAI Gym, or else an error.
            from stable_baselines3.common.vec_env.patch_gym import _patch_env

            env = _patch_env(env)
        if any(env.unwrapped is other.unwrapped for other in self.envs):
            raise ValueError(
                "Each of env_fns must create a new env, but two returned the same instance, as "
                "`lambda: env` does"
            )
        return env  # type: ignore[no-any-return]


class CastingRunner(VecRunner):
    """As `DummyVecEnv`, which assigns each result to an array of a fixed dtype."""

    def _keep(self, index: int, observation: Any, reward: Any, done: Any) -> None:
        for path, rows in self.batch.observations.items():
            rows[index] = _as_row(pick(observation, path) if path else observation, rows, path)
        self.batch.rewards[index], self.batch.terminations[index] = reward, done


class VerbatimRunner(VecRunner):
    """As `SubprocVecEnv`, which stacks results in the dtypes that they come in."""

    def _keep(self, index: int, observation: Any, reward: Any, done: Any) -> Any:
        """The reward, the done, and by path the leaves that are not just what their space says."""
        others = {path: pick(observation, path) for path in self.batch.layout.irregular}
        for path, rows in self.batch.observations.items():
            leaf = pick(observation, path)
            row = _as_row(leaf, rows, path)
            if row is leaf:
                rows[index] = row
            else:
                others[path] = leaf
        return reward, done, others


def _as_row(leaf: Any, rows: NDArray[Any], path: Path) -> NDArray[Any]:
    """Axes of length 1 may differ, as upstream's users are used to."""
    shape = rows.shape[1:]
    if type(leaf) is np.ndarray and leaf.shape == shape and leaf.dtype == rows.dtype:
        return leaf
    array = np.asarray(leaf)
    if array.squeeze().shape == tuple(length for length in shape if length != 1):
        array = array.reshape(shape)
    return fit(array, shape, rows.dtype, path)
