"""In place of `wrap_deepmind` in `tianshou.env.atari.atari_wrapper`."""

from __future__ import annotations

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import NDArray

from framewarp import _ale, sb3
from framewarp._checks import whole_number
from framewarp._gymnasium import require_env, stepped
from framewarp._native import Pipeline, to_float
from framewarp.compat._stack import FrameStack
from framewarp.wrappers._fitted import FittedObservation
from framewarp.wrappers._max_and_skip import MaxAndSkip
from framewarp.wrappers._spaces import require_bytes
from framewarp.wrappers._transform import output_box

__all__ = ["wrap_deepmind"]

_WARP = Pipeline().grayscale().resize((84, 84))


def wrap_deepmind(
    env: gym.Env[Any, Any],
    episode_life: bool = True,
    clip_rewards: bool = True,
    frame_stack: int = 4,
    scale: bool = False,
    warp_frame: bool = True,
) -> gym.Env[Any, Any]:
    """No-ops, max and skip, episodic life, fire, warp, scale, clip, and a stack (0 for none).

    >>> wrap_deepmind(gym.make("ale_py:ALE/Pong-v5", frameskip=1)).observation_space
    Box(0, 255, (4, 84, 84), uint8)
    """
    env = _SkipAndWarp(_NoopReset(require_env(env, "wrap_deepmind")), warp_frame)
    if episode_life:
        env = _EpisodicLife(env)
    if "FIRE" in _ale.action_meanings(env):
        env = _FireReset(env)
    if scale:
        env = _Scaled(env)
    if clip_rewards:
        env = _FloatSign(env) if frame_stack else sb3.ClipRewardEnv(env)
    if not frame_stack:
        return env
    size = whole_number("frame_stack", frame_stack, least=1, allow_bool=True)
    return FrameStack(env, size)


class _NoopReset(sb3.NoopResetEnv):
    def _restart(self, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        return super()._restart({})  # Without the seed.


class _SkipAndWarp(MaxAndSkip, RecordConstructorArgs):
    """Pools the last two frames of this step, so it never shows a stale one.

    Tianshou warps further out, to the same effect. Here only what has changed is warped again.
    """

    def __init__(self, env: gym.Env[Any, Any], warps: bool) -> None:
        RecordConstructorArgs.__init__(self, warps=warps)
        MaxAndSkip.__init__(self, env, 4, least_skip=1, fresh_final_frame=True)
        self._warps = warps
        if warps:
            box = require_bytes(env.observation_space, "wrap_deepmind")
            self.observation_space = output_box(_WARP, box, None, "wrap_deepmind")

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        frame, info = super().reset(**kwargs)
        return _WARP(frame) if self._warps else frame, info

    def _observe(self) -> NDArray[Any]:
        frames = self._frame_pair
        if frames.unplayed == self._skip - 1:
            frames.put(frames.newest ^ 1, frames.image(frames.newest))
        return frames.observe((84, 84) if self._warps else self._shape)


class _EpisodicLife(sb3.EpisodicLifeEnv):
    _CHECKS_NOOP = False


class _FireReset(sb3.FireResetEnv):
    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self.env.reset(**kwargs)
        return stepped(self.env.step(_ale.action(self.env, 1)))[0], {}


class _Scaled(FittedObservation, RecordConstructorArgs):
    def __init__(self, env: gym.Env[Any, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        gym.ObservationWrapper.__init__(self, env)
        shape = require_bytes(env.observation_space, "wrap_deepmind with scale=True").shape
        self.observation_space = Box(0.0, 1.0, shape, np.float32)

    def observation(self, observation: NDArray[np.uint8]) -> NDArray[Any]:
        rows = observation.reshape(len(observation), -1)  # ALE's RAM has one axis.
        return to_float(rows).reshape(observation.shape)


class _FloatSign(sb3.ClipRewardEnv):
    """Tianshou's stack turns the sign into a float."""

    def reward(self, reward: SupportsFloat) -> Any:
        return float(super().reward(reward))
