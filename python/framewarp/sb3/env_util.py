"""Stable-Baselines3's `make_atari_env`, with the same arguments and results."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym

from framewarp.sb3 import AtariWrapper
from framewarp.sb3._require import require_sb3

require_sb3(__name__)

from stable_baselines3.common.env_util import make_vec_env  # noqa: E402
from stable_baselines3.common.vec_env import VecEnv  # noqa: E402

from framewarp.sb3.vec_env import ParallelVecEnv  # noqa: E402

__all__ = ["make_atari_env"]


def make_atari_env(
    env_id: str | Callable[..., gym.Env[Any, Any]],
    n_envs: int = 1,
    seed: int | None = None,
    start_index: int = 0,
    monitor_dir: str | None = None,
    wrapper_kwargs: dict[str, Any] | None = None,
    env_kwargs: dict[str, Any] | None = None,
    vec_env_cls: Callable[..., VecEnv] | None = None,
    vec_env_kwargs: dict[str, Any] | None = None,
    monitor_kwargs: dict[str, Any] | None = None,
) -> VecEnv:
    """Copies of an Atari game, each in a `Monitor` and an `AtariWrapper`.

    Args:
        env_id: The game's id, or a function that makes it.
        n_envs: How many copies.
        seed: Env `i` gets `seed + i` at the first reset.
        start_index: The number of the first env's Monitor file.
        monitor_dir: The folder for the Monitor files, if any are wanted.
        wrapper_kwargs: Arguments for `AtariWrapper`.
        env_kwargs: Arguments for the game.
        vec_env_cls: By default `ParallelVecEnv`.
        vec_env_kwargs: Its arguments. Without a class, the envs stay in this process unless these
            hold `num_workers` or `context`.
        monitor_kwargs: Arguments for `Monitor`.

    Example:
        >>> import ale_py
        >>> envs = make_atari_env("BreakoutNoFrameskip-v4", n_envs=2)
        >>> envs.reset().shape
        (2, 84, 84, 1)
        >>> envs.close()
    """
    if vec_env_cls is None:
        vec_env_cls, vec_env_kwargs = ParallelVecEnv, dict(vec_env_kwargs or {})
        if "context" not in vec_env_kwargs:
            vec_env_kwargs.setdefault("num_workers", 1)
    return make_vec_env(
        _with_its_package(env_id) if isinstance(env_id, str) else env_id,
        n_envs=n_envs,
        seed=seed,
        start_index=start_index,
        monitor_dir=monitor_dir,
        wrapper_class=AtariWrapper,
        wrapper_kwargs=wrapper_kwargs,
        env_kwargs=env_kwargs,
        vec_env_cls=vec_env_cls,  # type: ignore[arg-type]
        vec_env_kwargs=vec_env_kwargs,
        monitor_kwargs=monitor_kwargs,
    )


def _with_its_package(env_id: str) -> str:
    """A worker that was not forked must import the package that registers the game."""
    spec = gym.registry.get(env_id)
    if spec is None or not isinstance(spec.entry_point, str):
        return env_id
    return f"{spec.entry_point.partition(':')[0].partition('.')[0]}:{env_id}"
