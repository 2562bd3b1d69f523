"""In place of `wrap_deepmind` in `tianshou.env.atari.atari_wrapper`."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import NDArray

from framewarp import _ale, _migrations
from framewarp._ale import Recipe
from framewarp._checks import whole_number
from framewarp._gymnasium import require_env
from framewarp._native import Pipeline, to_float
from framewarp.compat import FrameStack
from framewarp.wrappers import _episodes
from framewarp.wrappers._arguments import require_bytes
from framewarp.wrappers._bounds import output_box
from framewarp.wrappers._max_and_skip import MaxAndSkip
from framewarp.wrappers._observation import CheckedObservation

__all__ = ["wrap_deepmind"]
__getattr__ = _migrations.old_names(__name__)

_SKIP = Recipe(keeps="this step", float_rewards=True)
_SKIP_AND_WARP = Recipe(keeps="this step", float_rewards=True, gray="opencv", size=(84, 84))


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
    env = SkipAndWarp(NoopResetEnv(require_env(env, "wrap_deepmind")), warp_frame)
    if episode_life:
        env = EpisodicLifeEnv(env)
    if "FIRE" in _ale.action_meanings(env):
        env = FireResetEnv(env)
    if scale:
        env = ScaledFloatFrame(env)
    if clip_rewards:
        env = FloatClipRewardEnv(env) if frame_stack else _episodes.ClipRewardEnv(env)
    if not frame_stack:
        return env
    size = whole_number("frame_stack", frame_stack, least=1, allow_bool=True)
    return FrameStack(env, size)


class SkipAndWarp(MaxAndSkip, RecordConstructorArgs):
    """Tianshou warps further out, to the same effect. Here only what has changed is warped."""

    def __init__(self, env: gym.Env[Any, Any], warps: bool) -> None:
        super().__init__(env, 4, _SKIP_AND_WARP if warps else _SKIP)
        if warps:
            box = require_bytes(env.observation_space, "wrap_deepmind")
            warp = Pipeline().grayscale().resize((84, 84))
            self.observation_space = output_box(warp, box, None, "wrap_deepmind")
        self._fw_record(warps=warps)


class NoopResetEnv(_episodes.NoopResetEnv):
    _fw_repeats_seed = False


class EpisodicLifeEnv(_episodes.EpisodicLifeEnv):
    _fw_checks_end = False


class FireResetEnv(_episodes.FireResetEnv):
    _fw_actions = (1,)
    _fw_checks_end = False


class FloatClipRewardEnv(_episodes.ClipRewardEnv):
    """Tianshou's stack turns the sign into a float."""

    _fw_reward_type = float


class ScaledFloatFrame(CheckedObservation, RecordConstructorArgs):
    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.ObservationWrapper.__init__(self, env)
        shape = require_bytes(env.observation_space, "wrap_deepmind with scale=True").shape
        self.observation_space = Box(0.0, 1.0, shape, np.float32)
        self._fw_record()

    def observation(self, observation: NDArray[np.uint8]) -> NDArray[Any]:
        rows = observation.reshape(len(observation), -1)  # ALE's RAM has one axis.
        return to_float(rows).reshape(observation.shape)
