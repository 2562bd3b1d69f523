"""What the wrappers ask of an ALE env, or of a stand-in for one."""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from framewarp._ale.probe import misreads_centre

# Radius, angle and button of the first three of ALE's full set: NOOP, FIRE and UP.
_CONTINUOUS_ACTIONS = ((0, 0, 0), (0, 0, 1), (1, math.pi / 2, 0))


def register_games() -> None:
    """Make ALE's ids known to Gymnasium."""
    try:
        import ale_py
    except ImportError as error:
        raise gym.error.DependencyNotInstalled("Atari games need `pip install ale-py`") from error
    gym.register_envs(ale_py)


def make_for_preprocessing(spec: EnvSpec) -> gym.Env[Any, Any]:
    """The registered ALE game, one frame a step, with NOOP as its first action."""
    if not str(spec.entry_point).startswith("ale_py"):
        raise ValueError(f"{spec.id} is not an ALE game, such as ALE/Breakout-v5")
    ale_py = sys.modules["ale_py"]
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # No banner.
    make = functools.partial(gym.make, spec, frameskip=1, obs_type="rgb")
    env = make()
    # The minimal actions of Backgammon and Video Checkers lack it.
    return env if action_meanings(env)[0] == "NOOP" else make(full_action_space=True)


def emulator(env: gym.Env[Any, Any]) -> Any:
    """The `ALEInterface` at the bottom of `env`, or None."""
    return getattr(env.unwrapped, "ale", None)


def lives(env: gym.Env[Any, Any]) -> int:
    """How many lives are left. An env that is not ALE has none."""
    ale = emulator(env)
    return 0 if ale is None else int(ale.lives())


def skips_frames(env: gym.Env[Any, Any]) -> bool:
    """Whether one step of the ALE env at the bottom may be more than one frame."""
    return getattr(env.unwrapped, "_frameskip", None) != 1


def warn_of_second_skip(env: gym.Env[Any, Any], user: str, skip: int) -> None:
    own_skip = getattr(env.unwrapped, "_frameskip", 1)
    if skip > 1 and own_skip != 1 and emulator(env) is not None:
        gym.logger.warn(
            f"{user} skips {skip} steps of an env that skips frames itself "
            f"(frameskip={own_skip}), so the two multiply. "
            "Make the env with frameskip=1"
        )


def action_meanings(env: gym.Env[Any, Any]) -> list[str]:
    """The names of the actions, or none if the env does not name them."""
    return list(getattr(env.unwrapped, "get_action_meanings", list)())


def action(env: gym.Env[Any, Any], index: int) -> Any:
    """Action 0, 1 or 2 as `env` takes it, which for a continuous game is a joystick's position."""
    base = env.unwrapped
    if not (getattr(base, "continuous", False) and isinstance(env.action_space, gym.spaces.Box)):
        return index
    if misreads_centre(base):
        raise ValueError(
            "this ale-py reads a centred joystick as down and left, so a game with continuous=True "
            "has no no-op and no FIRE; upgrade it to 0.12 or later"
        )
    return np.array(_CONTINUOUS_ACTIONS[index], np.float32)


def game_starts(envs: Any, infos: Any) -> NDArray[Any] | None:
    """For ALE's own vector env, the frame on which each game began. For another, None."""
    is_ales = type(envs.unwrapped).__module__ == "ale_py.vector_env"
    if not (is_ales and "frame_number" in infos and "episode_frame_number" in infos):
        return None
    starts: NDArray[Any] = infos["frame_number"] - infos["episode_frame_number"]
    return starts


def screens(env: gym.Env[Any, Any]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The current screen, in RGB and in gray."""
    return emulator(env).getScreenRGB(), emulator(env).getScreenGrayscale()


def screen_size(env: gym.Env[Any, Any]) -> tuple[int, ...]:
    """Height and width. A stand-in for the emulator needs no more than Gymnasium asks of it."""
    ale = emulator(env)
    shape = ale.getScreenDims() if hasattr(ale, "getScreenDims") else env.observation_space.shape
    return tuple(shape or ())[:2]


def is_stock_emulator(ale: Any) -> bool:
    return type(ale) is getattr(sys.modules.get("ale_py"), "ALEInterface", None)
