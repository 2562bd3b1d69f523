"""Stable-Baselines3's wrappers that shape actions, rewards and episodes, and touch no pixels."""

from __future__ import annotations

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from framewarp import _ale
from framewarp._gymnasium import require_env, started, stepped

_NOOP, _FIRE = 0, 1


def _require_action(env: gym.Env[Any, Any], index: int, name: str, *, count: int) -> None:
    meanings = _ale.action_meanings(env)
    if len(meanings) < count or meanings[index] != name:
        # Stable-Baselines3 asserts this, so it is the error that its users catch.
        raise AssertionError(
            f"the env needs at least {count} action(s), with {name} as action {index}; "
            f"its get_action_meanings() gives {meanings}"
        )


@_ale.blind
class StickyActionEnv(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """With `action_repeat_probability`, plays the previous action in place of the one given."""

    def __init__(self, env: gym.Env[Any, Any], action_repeat_probability: float) -> None:
        RecordConstructorArgs.__init__(self, action_repeat_probability=action_repeat_probability)
        gym.Wrapper.__init__(self, require_env(env, "StickyActionEnv"))
        _require_action(env, _NOOP, "NOOP", count=1)
        self.action_repeat_probability = action_repeat_probability
        self._sticky_action: Any = _ale.action(env, _NOOP)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        sticks = self.np_random.random() < self.action_repeat_probability
        if not sticks:
            self._sticky_action = action
        return self.env.step(self._sticky_action)

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self._sticky_action = _ale.action(self.env, _NOOP)
        return self.env.reset(**kwargs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_held_action" in state:  # Its name in 0fbcc18.
            self._sticky_action = vars(self).pop("_held_action")


class NoopResetEnv(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Plays from 1 to `noop_max` no-ops after a reset, or `override_num_noops` if that is set."""

    def __init__(self, env: gym.Env[Any, Any], noop_max: int = 30) -> None:
        RecordConstructorArgs.__init__(self, noop_max=noop_max)
        gym.Wrapper.__init__(self, require_env(env, "NoopResetEnv"))
        _require_action(env, _NOOP, "NOOP", count=1)
        self.noop_max = noop_max
        self.override_num_noops: int | None = None
        self.noop_action = _ale.action(env, _NOOP)

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = started(self.env.reset(**kwargs))
        for _ in range(self._count_noops()):
            observation, _, terminated, truncated, info = stepped(self.env.step(self.noop_action))
            if terminated or truncated:
                observation, info = self._restart(kwargs)
        return observation, info

    def _restart(self, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The reset of a game that ended during the no-ops."""
        return started(self.env.reset(**options))

    def _count_noops(self) -> int:
        if self.override_num_noops is None:
            if self.noop_max < 1:
                raise ValueError(f"noop_max must be positive, got {self.noop_max}")
            return int(self.unwrapped.np_random.integers(1, self.noop_max + 1))
        if self.override_num_noops < 1:
            raise AssertionError(
                f"override_num_noops must be positive or None, got {self.override_num_noops}"
            )
        return self.override_num_noops


class FireResetEnv(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Plays actions 1 and 2 after a reset, for games that wait for FIRE. The info is empty."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, require_env(env, "FireResetEnv"))
        _require_action(env, _FIRE, "FIRE", count=3)

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        return self._reset_and_fire(kwargs)[0], {}

    def _reset_and_fire(self, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        self.env.reset(**options)
        for index in (_FIRE, 2):
            action = _ale.action(self.env, index)
            observation, _, terminated, truncated, info = stepped(self.env.step(action))
            if terminated or truncated:
                self.env.reset(**options)
        return observation, info


class EpisodicLifeEnv(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Ends the episode at each lost life, but resets the game only when it is really over.

    Otherwise `reset` is one no-op step and ignores its seed. `was_real_done` says which it will be.
    """

    #: Whether a game that ends on that no-op is reset after all.
    _CHECKS_NOOP = True

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, require_env(env, "EpisodicLifeEnv"))
        if _ale.emulator(env) is None:
            raise ValueError(f"EpisodicLifeEnv needs an ALE env, got {env.unwrapped}")
        self.lives = 0
        self.was_real_done = True

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = stepped(self.env.step(action))
        self.was_real_done = self._is_over(terminated, truncated)
        before, self.lives = self.lives, _ale.lives(self.env)
        # The last life is left to the game, which may play on for a few frames with none.
        if 0 < self.lives < before:
            terminated = True
        return observation, reward, terminated, truncated, info

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        game_is_over = self.was_real_done
        if not game_is_over:
            noop = _ale.action(self.env, _NOOP)
            observation, _, terminated, truncated, info = stepped(self.env.step(noop))
            game_is_over = self._CHECKS_NOOP and (terminated or truncated)
        if game_is_over:
            observation, info = started(self.env.reset(**kwargs))
        self.lives = _ale.lives(self.env)
        return observation, info

    def _is_over(self, terminated: bool, truncated: bool) -> bool:
        return terminated or truncated


class ClipRewardEnv(gym.RewardWrapper[Any, Any], RecordConstructorArgs):
    """Replaces each reward with its sign."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        gym.RewardWrapper.__init__(self, require_env(env, "ClipRewardEnv"))

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = stepped(self.env.step(action))
        return observation, self.reward(reward), terminated, truncated, info

    def reward(self, reward: SupportsFloat) -> np.float64:
        sign: np.float64 = np.sign(float(reward))
        return sign
