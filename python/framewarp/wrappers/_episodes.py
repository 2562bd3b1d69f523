"""The links of DeepMind's chain that shape actions, rewards and episodes, and touch no pixels.

They behave as Stable-Baselines3's, and `framewarp.sb3` names them. Another framework's differ in
the class attributes alone.
"""

from __future__ import annotations

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from framewarp import _ale
from framewarp._gymnasium import Stepped, require_env, started, stepped
from framewarp.wrappers._stored import Stored

_NOOP, _FIRE, _UP = 0, 1, 2


def _require_action(env: gym.Env[Any, Any], index: int, name: str, *, count: int) -> Any:
    meanings = _ale.action_meanings(env)
    if len(meanings) < count or meanings[index] != name:
        # Stable-Baselines3 asserts this, so it is the error that its users catch.
        raise AssertionError(
            f"the env needs at least {count} action(s), with {name} as action {index}; "
            f"its get_action_meanings() gives {meanings}"
        )
    return _ale.action(env, index)


@_ale.blind
class StickyActionEnv(Stored, gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """With `action_repeat_probability`, plays the previous action in place of the one given."""

    __module__ = "framewarp.sb3"

    def __init__(self, env: gym.Env[Any, Any], action_repeat_probability: float) -> None:
        gym.Wrapper.__init__(self, require_env(env, "StickyActionEnv"))
        self.action_repeat_probability = action_repeat_probability
        self._sticky_action = _require_action(env, _NOOP, "NOOP", count=1)  # Upstream's name.
        self._fw_record(action_repeat_probability=action_repeat_probability)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        sticks = self.np_random.random() < self.action_repeat_probability
        if not sticks:
            self._sticky_action = action
        return self.env.step(self._sticky_action)

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self._sticky_action = _ale.action(self.env, _NOOP)
        return self.env.reset(**kwargs)


class NoopResetEnv(Stored, gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Plays from 1 to `noop_max` no-ops after a reset, or `override_num_noops` if that is set."""

    __module__ = "framewarp.sb3"
    #: Whether a game that ends during the no-ops is reset with the same seed and options.
    _fw_repeats_seed = True

    def __init__(self, env: gym.Env[Any, Any], noop_max: int = 30) -> None:
        gym.Wrapper.__init__(self, require_env(env, "NoopResetEnv"))
        self.noop_max = noop_max
        self.override_num_noops: int | None = None
        self.noop_action = _require_action(env, _NOOP, "NOOP", count=1)
        self._fw_record(noop_max=noop_max)

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = started(self.env.reset(**kwargs))
        again = kwargs if self._fw_repeats_seed else {}
        for _ in range(_count_noops(self)):
            observation, _, terminated, truncated, info = stepped(self.env.step(self.noop_action))
            if terminated or truncated:
                observation, info = started(self.env.reset(**again))
        return observation, info


def _count_noops(wrapper: NoopResetEnv) -> int:
    most, count = wrapper.noop_max, wrapper.override_num_noops
    if count is None:
        if most < 1:
            raise ValueError(f"noop_max must be positive, got {most}")
        return int(wrapper.unwrapped.np_random.integers(1, most + 1))
    if count < 1:
        raise AssertionError(f"override_num_noops must be positive or None, got {count}")
    return count


class FireResetEnv(Stored, gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Plays actions 1 and 2 after a reset, for games that wait for FIRE. The info is empty."""

    __module__ = "framewarp.sb3"
    _fw_actions: tuple[int, ...] = (_FIRE, _UP)
    #: Whether a game that ends on one of those is reset.
    _fw_checks_end = True
    #: Whether the info is the last action's.
    _fw_keeps_info = False

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.Wrapper.__init__(self, require_env(env, "FireResetEnv"))
        _require_action(env, _FIRE, "FIRE", count=3)
        self._fw_record()

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self.env.reset(**kwargs)
        for index in self._fw_actions:
            action = _ale.action(self.env, index)
            observation, _, terminated, truncated, info = stepped(self.env.step(action))
            if self._fw_checks_end and (terminated or truncated):
                self.env.reset(**kwargs)
        return observation, info if self._fw_keeps_info else {}


class _Amending(Stored, gym.Wrapper[Any, Any, Any, Any]):
    """Alters a step's reward or flags. It never reads the frame, so a `Shortcut` may pass."""

    def step(self, action: Any) -> Stepped:
        return self._fw_amend(*stepped(self.env.step(action)))

    def _fw_amend(
        self, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any
    ) -> Stepped:
        raise NotImplementedError


class EpisodicLifeEnv(_Amending, RecordConstructorArgs):
    """Ends the episode at each lost life, but resets the game only when it is really over.

    Otherwise `reset` is one no-op step and ignores its seed. `was_real_done` says which it will be.
    """

    __module__ = "framewarp.sb3"
    #: Whether a game that ends on that no-op is reset after all.
    _fw_checks_end = True
    #: Whether a truncated game is over, as a terminated one is.
    _fw_ends_truncated = True

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.Wrapper.__init__(self, require_env(env, "EpisodicLifeEnv"))
        if _ale.emulator(env) is None:
            raise ValueError(f"EpisodicLifeEnv needs an ALE env, got {env.unwrapped}")
        _ale.action(env, _NOOP)  # Refuses a game that cannot play it.
        self.lives = 0
        self.was_real_done = True
        self._fw_record()

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        game_is_over = self.was_real_done
        if not game_is_over:
            noop = _ale.action(self.env, _NOOP)
            observation, _, terminated, truncated, info = stepped(self.env.step(noop))
            game_is_over = self._fw_checks_end and (terminated or truncated)
        if game_is_over:
            observation, info = started(self.env.reset(**kwargs))
        self.lives = _ale.lives(self.env)
        return observation, info

    def _fw_amend(
        self, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any
    ) -> Stepped:
        self.was_real_done = (terminated or truncated) if self._fw_ends_truncated else terminated
        before, self.lives = self.lives, _ale.lives(self.env)
        # The last life is left to the game, which may play on for a few frames with none.
        if 0 < self.lives < before:
            terminated = True
        return observation, reward, terminated, truncated, info


class ClipRewardEnv(_Amending, gym.RewardWrapper[Any, Any], RecordConstructorArgs):
    """Replaces each reward with its sign."""

    __module__ = "framewarp.sb3"
    _fw_reward_type: Any = np.float64

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.RewardWrapper.__init__(self, require_env(env, "ClipRewardEnv"))
        self._fw_record()

    def reward(self, reward: SupportsFloat) -> Any:
        value = float(reward)
        # As `np.sign`, whose call is dear while an emulator leaves the caches cold.
        sign = 0.0 if value == 0 else 1.0 if value > 0 else -1.0 if value < 0 else value
        return self._fw_reward_type(sign)

    def _fw_amend(
        self, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any
    ) -> Stepped:
        return observation, self.reward(reward), terminated, truncated, info
