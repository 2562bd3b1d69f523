"""The standard Atari stack, ready made."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from framewarp.vector._arguments import positive_int
from framewarp.vector._env import ParallelVectorEnv
from framewarp.wrappers import AtariPreprocessing, FrameStackObservation


def make_atari(
    env_id: str,
    num_envs: int,
    *,
    stack_size: int = 4,
    num_workers: int | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    env_kwargs: Mapping[str, Any] | None = None,
    **preprocessing: Any,
) -> ParallelVectorEnv:
    """Copies of an Atari game, preprocessed and frame-stacked, in a `ParallelVectorEnv`.

    Args:
        env_id: The game, such as "ALE/Pong-v5". ALE's envs need not be registered first.
        num_envs: How many copies.
        stack_size: How many frames an observation holds.
        num_workers: See `ParallelVectorEnv`.
        autoreset_mode: See `ParallelVectorEnv`.
        env_kwargs: Arguments for `gymnasium.make`, where `frameskip` is 1 unless given here.
        **preprocessing: Arguments for `AtariPreprocessing`.

    Example:
        >>> envs = make_atari("ALE/Pong-v5", 2)
        >>> envs.reset(seed=0)[0].shape
        (2, 4, 84, 84)
        >>> envs.close()
    """
    num_envs = positive_int("num_envs", num_envs)
    stack_size = positive_int("stack_size", stack_size)
    _register_games()
    # The spec rather than its id: a spawned worker lacks what the caller has registered.
    game = gym.registry.get(env_id, env_id)
    make_kwargs = {"frameskip": 1, **(env_kwargs or {})}
    env_fn = partial(_make_game, game, make_kwargs, preprocessing, stack_size)
    return ParallelVectorEnv(
        [env_fn] * num_envs, num_workers=num_workers, autoreset_mode=autoreset_mode
    )


def _register_games() -> None:
    try:
        import ale_py
    except ImportError as error:
        raise gym.error.DependencyNotInstalled(
            "make_atari needs the Atari emulator: pip install ale-py"
        ) from error
    gym.register_envs(ale_py)


def _make_game(
    game: str | EnvSpec, make_kwargs: dict[str, Any], preprocessing: dict[str, Any], stack_size: int
) -> gym.Env[Any, Any]:
    _register_games()
    env = AtariPreprocessing(gym.make(game, **make_kwargs), **preprocessing)
    return FrameStackObservation(env, stack_size)
