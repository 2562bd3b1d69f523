"""In place of `ray.rllib.env.wrappers.atari_wrappers`. Neither function clips rewards."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from framewarp import _ale, sb3
from framewarp._ale.frames import Rules
from framewarp._checks import whole_number
from framewarp._gymnasium import Stepped, require_env, stepped
from framewarp.compat._stack import FrameStack
from framewarp.compat._warp_and_skip import WarpAndSkip

__all__ = ["MonitorEnv", "wrap_atari_for_new_api_stack", "wrap_deepmind"]


def wrap_atari_for_new_api_stack(
    env: gym.Env[Any, Any],
    dim: int = 64,
    frameskip: int = 4,
    framestack: int | None = None,
    grayscale: bool = True,
) -> gym.Env[Any, Any]:
    """Time limit, warp, floats from -1 to 1, max and skip, no-ops, episodic life, fire, stack.

    >>> game = gym.make("ale_py:ALE/Pong-v5", frameskip=1)
    >>> wrap_atari_for_new_api_stack(game, framestack=4).observation_space
    Box(-1.0, 1.0, (64, 64, 4), float32)
    """
    env = gym.wrappers.TimeLimit(require_env(env, "wrap_atari_for_new_api_stack"), 108_000)
    env = _lives_and_fire(sb3.NoopResetEnv(WarpAndSkip(env, dim, frameskip, grayscale)))
    if not framestack:
        return env
    size = whole_number("framestack", framestack, least=1, allow_bool=True)
    return FrameStack(env, size, axis=-1)


def wrap_deepmind(
    env: gym.Env[Any, Any], dim: int = 84, framestack: bool = True, noframeskip: bool = False
) -> gym.Env[Any, Any]:
    """Monitor, no-ops, max and skip, episodic life, fire, warp, and a stack of 4.

    It skips frames only if `noframeskip` is True, which says that the env does not.
    """
    env = sb3.NoopResetEnv(MonitorEnv(env))
    if env.spec is not None and noframeskip is True:
        env = _MaxAndSkip(env)
    env = sb3.WarpFrame(_lives_and_fire(env), dim, dim)
    return FrameStack(env, 4, axis=-1) if framestack is True else env


@_ale.blind
class MonitorEnv(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Notes each whole game's score and length, at the reset that follows it."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, require_env(env, "MonitorEnv"))
        # The last of each is for the game in progress.
        self._scores: list[Any] = []
        self._lengths: list[int] = []
        self._reported = 0

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(**kwargs)
        self._scores.append(0)
        self._lengths.append(0)
        return result

    def step(self, action: Any) -> Stepped:
        result = stepped(self.env.step(action))
        self._scores[-1] += result[1]
        self._lengths[-1] += 1
        return result

    def get_episode_rewards(self) -> list[Any]:
        return self._scores[:-1]

    def get_episode_lengths(self) -> list[int]:
        return self._lengths[:-1]

    def get_total_steps(self) -> int | None:
        return sum(self._lengths) if self._lengths else None

    def next_episode_results(self) -> Iterator[tuple[Any, int]]:
        """The score and length of each game that has ended since the last call."""
        while self._reported < len(self._scores) - 1:
            self._reported += 1
            yield self._scores[self._reported - 1], self._lengths[self._reported - 1]


def _lives_and_fire(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    env = _EpisodicLife(env)
    return _FireReset(env) if "FIRE" in _ale.action_meanings(env) else env


class _MaxAndSkip(sb3.MaxAndSkipEnv):
    def _rules(self) -> Rules:
        return Rules()  # Rewards keep their type.


class _EpisodicLife(sb3.EpisodicLifeEnv):
    """Only a terminated game restarts. A truncated one never does."""

    _CHECKS_NOOP = False

    @property
    def was_real_terminated(self) -> bool:
        return self.was_real_done

    @was_real_terminated.setter
    def was_real_terminated(self, value: bool) -> None:
        self.was_real_done = value

    def _is_over(self, terminated: bool, truncated: bool) -> bool:
        return terminated


class _FireReset(sb3.FireResetEnv):
    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        return self._reset_and_fire(kwargs)  # With the last action's info.
