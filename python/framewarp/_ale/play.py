"""The two ways to repeat an action: on the emulator itself, or through the env's `step`."""

from __future__ import annotations

import operator
from typing import Any

import gymnasium as gym

from framewarp._ale.emulator import lives as count_lives
from framewarp._ale.frames import Frames
from framewarp._gymnasium import stepped

#: What the env's `step` gave last, with the rewards summed, and whether a life was lost.
Played = tuple[Any, Any, Any, Any, dict[str, Any], bool]


class Player:
    """Plays on `env` while each `watched` attribute stays the same object. None is for one step."""

    def __init__(self, env: gym.Env[Any, Any], watched: list[tuple[Any, str]] | None) -> None:
        self._env = env
        self._base: Any = env.unwrapped
        self._is_lasting = watched is not None
        self._namespaces = [vars(owner) for owner, _ in watched or ()]
        self._names = [name for _, name in watched or ()]
        self._values = list(map(dict.get, self._namespaces, self._names))

    def is_current(self) -> bool:
        found = map(dict.get, self._namespaces, self._names)
        return self._is_lasting and all(map(operator.is_, found, self._values))

    def play(self, action: Any, count: int, frames: Frames, lives: int | None) -> Played:
        """Repeat `action` for `count` frames, and show each to `frames`.

        It stops early when the episode ends, or, if `lives` is given, when the game loses one.
        """
        raise NotImplementedError


class Direct(Player):
    """Does what `AtariEnv.step` does, but for the screen. The observation is None."""

    def play(self, action: Any, count: int, frames: Frames, lives: int | None) -> Played:
        ale = self._base.ale
        move = self._base._action_set[action]
        move = getattr(move, "_value_", move)  # ALE takes an int the fastest.
        reward, is_over, lost_life = 0.0, False, False
        left = count
        while left and not (is_over or lost_life):
            left -= 1
            reward += ale.act(move)
            is_over = ale.game_over()
            if lives is not None:
                before, lives = lives, ale.lives()
                lost_life = lives < before
            if left < 2 or frames.rules.by_turns:
                frames.show(left, is_over or lost_life, None)
        terminated = is_over and ale.game_over(with_truncation=False)
        truncated = is_over and ale.game_truncated()
        return None, reward, terminated, truncated, self._base._get_info(), lost_life


class Ordinary(Player):
    """Calls the env's `step`. If `screenless`, that builds no observation, and gives None."""

    def __init__(
        self,
        env: gym.Env[Any, Any],
        watched: list[tuple[Any, str]] | None,
        *,
        screenless: bool = False,
    ) -> None:
        super().__init__(env, watched)
        self._screenless = screenless

    def play(self, action: Any, count: int, frames: Frames, lives: int | None) -> Played:
        if not self._screenless:
            return self._repeat(action, count, frames, lives)
        self._base._get_obs = _no_observation
        try:
            return self._repeat(action, count, frames, lives)
        finally:
            del self._base._get_obs

    def _repeat(self, action: Any, count: int, frames: Frames, lives: int | None) -> Played:
        step, rules = self._env.step, frames.rules
        total, lost_life = 0.0, False
        observation = terminated = truncated = None
        info: dict[str, Any] = {}
        for left in reversed(range(count)):
            observation, reward, terminated, truncated, latest = stepped(step(action))
            total = total + (float(reward) if rules.float_rewards else reward)
            info = {**info, **latest} if rules.merge_info else latest
            if lives is not None:
                before, lives = lives, count_lives(self._env)
                lost_life = lives < before
            has_ended = terminated or truncated or lost_life
            frames.show(left, has_ended, observation)
            if has_ended:
                break
        return observation, total, terminated, truncated, info, lost_life


def _no_observation() -> None:
    return None
