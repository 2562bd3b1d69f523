"""In place of `ray.rllib.env.wrappers.atari_wrappers`. Neither function clips rewards."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import NDArray

from framewarp import _ale, _migrations
from framewarp._ale import Recipe
from framewarp._checks import whole_number
from framewarp._gymnasium import Stepped, require_env, stepped
from framewarp._native import Pipeline
from framewarp.compat import FrameStack
from framewarp.wrappers import _episodes, _max_and_skip
from framewarp.wrappers._arguments import require_bytes
from framewarp.wrappers._bounds import output_box
from framewarp.wrappers._episodes import NoopResetEnv
from framewarp.wrappers._stored import Stored
from framewarp.wrappers._warp import WarpFrame

__all__ = ["MonitorEnv", "wrap_atari_for_new_api_stack", "wrap_deepmind"]
__getattr__ = _migrations.old_names(__name__)

_NORMALIZED = np.arange(256, dtype=np.float32) / 128 - 1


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
    env = _lives_and_fire(NoopResetEnv(WarpAndSkip(env, dim, frameskip, grayscale)))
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
    env = NoopResetEnv(MonitorEnv(env))
    if env.spec is not None and noframeskip is True:
        env = MaxAndSkipEnv(env)
    env = WarpFrame(_lives_and_fire(env), dim, dim)
    return FrameStack(env, 4, axis=-1) if framestack is True else env


def _lives_and_fire(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    env = EpisodicLifeEnv(env)
    return FireResetEnv(env) if "FIRE" in _ale.action_meanings(env) else env


class MaxAndSkipEnv(_max_and_skip.MaxAndSkipEnv):
    """The old API stack's frame skip, in which rewards keep their type."""

    _fw_recipe = Recipe(last_slot=1)


class WarpAndSkip(_max_and_skip.MaxAndSkip, RecordConstructorArgs):
    """The new API stack's gray, resize, floats from -1 to 1, and only then the maximum."""

    def __init__(self, env: gym.Env[Any, Any], dim: int, frameskip: int, grayscale: bool) -> None:
        size, user = (whole_number("dim", dim, least=1), dim), "wrap_atari_for_new_api_stack"
        warp = (Pipeline().grayscale(keep_dim=True) if grayscale else Pipeline()).resize(size)
        shape = output_box(warp, require_bytes(env.observation_space, user), "HWC", user).shape
        recipe = Recipe(
            pools=frameskip > 1,
            blank=128,  # RLlib's two frames start at 0.0.
            gray="opencv" if grayscale else None,
            keep_dim=True,
            size=size,
            max_last=True,
            to_float=_normalized,
        )
        super().__init__(env, max(frameskip, 1), recipe)
        self.observation_space = Box(-1.0, 1.0, shape, np.float32)
        self._fw_record(dim=dim, frameskip=frameskip, grayscale=grayscale)


def _normalized(image: NDArray[np.uint8]) -> NDArray[Any]:
    return _NORMALIZED.take(image)


class EpisodicLifeEnv(_episodes.EpisodicLifeEnv):
    """Only a terminated game restarts. A truncated one never does."""

    _fw_checks_end = False
    _fw_ends_truncated = False

    @property
    def was_real_terminated(self) -> bool:
        return self.was_real_done

    @was_real_terminated.setter
    def was_real_terminated(self, value: bool) -> None:
        self.was_real_done = value


class FireResetEnv(_episodes.FireResetEnv):
    _fw_keeps_info = True


@_ale.blind
class MonitorEnv(Stored, gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Notes each whole game's score and length, at the reset that follows it."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.Wrapper.__init__(self, require_env(env, "MonitorEnv"))
        # The last of each is for the game in progress.
        self._fw_scores: list[Any] = []
        self._fw_lengths: list[int] = []
        self._fw_reported = 0
        _become_rllibs_monitor()
        self._fw_record()

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        _become_rllibs_monitor()
        result = self.env.reset(**kwargs)
        self._fw_scores.append(0)
        self._fw_lengths.append(0)
        return result

    def step(self, action: Any) -> Stepped:
        result = stepped(self.env.step(action))
        self._fw_scores[-1] += result[1]
        self._fw_lengths[-1] += 1
        return result

    def get_episode_rewards(self) -> list[Any]:
        return self._fw_scores[:-1]

    def get_episode_lengths(self) -> list[int]:
        return self._fw_lengths[:-1]

    def get_total_steps(self) -> int | None:
        return sum(self._fw_lengths) if self._fw_lengths else None

    def next_episode_results(self) -> Iterator[tuple[Any, int]]:
        """The score and length of each game that has ended since the last call."""
        while (game := self._fw_reported) < len(self._fw_scores) - 1:
            self._fw_reported += 1
            yield self._fw_scores[game], self._fw_lengths[game]

    def _fw_state(self) -> dict[str, Any]:
        games = {"scores": self._fw_scores, "lengths": self._fw_lengths}
        return {**games, "reported": self._fw_reported}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        self._fw_scores, self._fw_lengths = list(state["scores"]), list(state["lengths"])
        self._fw_reported = state["reported"]


def _become_rllibs_monitor() -> None:
    """RLlib looks for an instance of its own class, or else reports each life's score as a game's.

    We never import Ray. So our class becomes a subclass of that one once someone else has.
    """
    theirs = getattr(sys.modules.get("ray.rllib.env.wrappers.atari_wrappers"), "MonitorEnv", None)
    if isinstance(theirs, type) and not issubclass(MonitorEnv, theirs):
        MonitorEnv.__bases__ = (Stored, theirs, *MonitorEnv.__bases__[1:])
