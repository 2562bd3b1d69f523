"""Stable-Baselines3's whole chain of Atari wrappers."""

from __future__ import annotations

import dataclasses
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils import RecordConstructorArgs

from framewarp import _ale
from framewarp._gymnasium import require_env
from framewarp.wrappers._episodes import (
    ClipRewardEnv,
    EpisodicLifeEnv,
    FireResetEnv,
    NoopResetEnv,
    StickyActionEnv,
)
from framewarp.wrappers._max_and_skip import MaxAndSkipEnv
from framewarp.wrappers._stored import Stored
from framewarp.wrappers._warp import WarpFrame


class AtariWrapper(Stored, gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """From the inside out: sticky actions, no-ops, max and skip, episodic life, fire, warp, clip.

    Args:
        env: An ALE env that does not skip frames itself.
        noop_max: A reset plays from 1 to this many no-ops; 0 plays none.
        frame_skip: How many frames one step plays.
        screen_size: The side of the observation, which has the shape (side, side, 1).
        terminal_on_life_loss: Whether a lost life ends the episode.
        clip_reward: Whether a step's reward becomes its sign.
        action_repeat_probability: How likely each frame is to repeat the previous frame's action.

    Example:
        >>> import ale_py
        >>> AtariWrapper(gym.make("BreakoutNoFrameskip-v4")).reset(seed=0)[0].shape
        (84, 84, 1)
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        noop_max: int = 30,
        frame_skip: int = 4,
        screen_size: int = 84,
        terminal_on_life_loss: bool = True,
        clip_reward: bool = True,
        action_repeat_probability: float = 0.0,
    ) -> None:
        self._fw_env = require_env(env, "AtariWrapper")
        if action_repeat_probability > 0:
            env = StickyActionEnv(env, action_repeat_probability)
        if noop_max > 0:
            env = NoopResetEnv(env, noop_max)
        if frame_skip > 1:
            env = MaxAndSkipEnv(env, frame_skip)
        if terminal_on_life_loss:
            env = EpisodicLifeEnv(env)
        if "FIRE" in _ale.action_meanings(env):
            env = FireResetEnv(env)
        env = WarpFrame(env, screen_size, screen_size)
        gym.Wrapper.__init__(self, ClipRewardEnv(env) if clip_reward else env)
        self._fw_record(
            noop_max=noop_max,
            frame_skip=frame_skip,
            screen_size=screen_size,
            terminal_on_life_loss=terminal_on_life_loss,
            clip_reward=clip_reward,
            action_repeat_probability=action_repeat_probability,
        )

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        """The spec without the links of the chain, or rebuilding it would apply them twice."""
        whole, given = super().spec, self._fw_env.spec
        if whole is None or given is None:
            return None
        wrappers = (*given.additional_wrappers, whole.additional_wrappers[-1])
        return dataclasses.replace(whole, additional_wrappers=wrappers)

    def _fw_given_env(self) -> Any:
        return self._fw_env
