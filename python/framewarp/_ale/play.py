"""The two ways to repeat an action: on the emulator itself, or through the env's `step`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium as gym

from framewarp._ale.recipe import Recipe
from framewarp._gymnasium import stepped

#: What the env's `step` gave last, with the rewards summed, and whether a life was lost.
Played: TypeAlias = tuple[Any, Any, Any, Any, dict[str, Any], bool]
#: Takes how many frames of the skip are to come, whether the episode has ended, and an observation.
Show: TypeAlias = Callable[[int, bool, Any], None]


class Player:
    """Plays on `env` while each `watched` attribute stays the same object. None is for one step."""

    def __init__(
        self,
        env: gym.Env[Any, Any],
        recipe: Recipe,
        count_lives: Callable[[], int],
        watched: list[tuple[Any, str]] | None,
    ) -> None:
        self._env, self._recipe, self._count_lives = env, recipe, count_lives
        self._base: Any = env.unwrapped
        self._shows_all = recipe.by_turns
        self._lasts_on = None if watched is None else env
        self._namespaces = [vars(owner) for owner, _ in watched or ()]
        self._names = [name for _, name in watched or ()]
        self._values = list(map(dict.get, self._namespaces, self._names))

    def serves(self, env: gym.Env[Any, Any]) -> bool:
        found = map(dict.get, self._namespaces, self._names)
        return env is self._lasts_on and all(map(operator.is_, found, self._values))

    def play(self, action: Any, count: int, show: Show, lives: int | None) -> Played:
        """Repeat `action` for `count` frames, and `show` those that the recipe may keep.

        It stops early when the episode ends, or, if `lives` is given, when the game loses one.
        """
        raise NotImplementedError


class Direct(Player):
    """Does what `AtariEnv.step` does, but for the screen. The observation is None."""

    def play(self, action: Any, count: int, show: Show, lives: int | None) -> Played:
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
                before, lives = lives, self._count_lives()
                lost_life = lives < before
            if left < 2 or self._shows_all:
                show(left, is_over or lost_life, None)
        terminated = is_over and ale.game_over(with_truncation=False)
        truncated = is_over and ale.game_truncated()
        return None, reward, terminated, truncated, self._base._get_info(), lost_life


class Ordinary(Player):
    """Calls the env's `step`."""

    def play(self, action: Any, count: int, show: Show, lives: int | None) -> Played:
        step, recipe = self._env.step, self._recipe
        total, lost_life, has_ended = 0.0, False, False
        observation = terminated = truncated = None
        info: dict[str, Any] = {}
        left = count
        while left > 0 and not has_ended:
            left -= 1
            observation, reward, terminated, truncated, latest = stepped(step(action))
            total = total + (float(reward) if recipe.float_rewards else reward)
            info = {**info, **latest} if recipe.merge_info else latest
            if lives is not None:
                before, lives = lives, self._count_lives()
                lost_life = lives < before
            has_ended = terminated or truncated or lost_life
            if left < 2 or self._shows_all:
                show(left, has_ended, observation)
        return observation, total, terminated, truncated, info, lost_life


class Screenless(Ordinary):
    """Calls the env's `step`, while the ALE env at the bottom gives None for each observation."""

    def play(self, action: Any, count: int, show: Show, lives: int | None) -> Played:
        self._base._get_obs = type(None)  # Gives None, without a call into Python.
        try:
            return Ordinary.play(self, action, count, show, lives)
        finally:
            del self._base._get_obs
