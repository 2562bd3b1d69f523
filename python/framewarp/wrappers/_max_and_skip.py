"""Gymnasium's `MaxAndSkipObservation`, and what it shares with Stable-Baselines3's twin."""

from __future__ import annotations

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from framewarp import _ale
from framewarp._native import Screens, max_pool
from framewarp.wrappers._frame_skip import FrameSkip


class MaxAndSkip(FrameSkip):
    """Repeats an action `skip` times and gives the maximum of the last two observations."""

    def __init__(
        self,
        env: gym.Env[Any, Any],
        skip: int,
        *,
        least_skip: int,
        fresh_final_frame: bool = False,
        merge_info: bool = False,
    ) -> None:
        FrameSkip.__init__(self, env, fresh_final_frame=fresh_final_frame, merge_info=merge_info)
        if not np.issubdtype(type(skip), np.integer):
            raise TypeError(f"skip must be an integer, got {skip!r}")
        if skip < least_skip:
            raise ValueError(f"skip must be at least {least_skip}, got {skip}")
        space = env.observation_space
        if space.shape is None:
            raise ValueError(f"{type(self).__name__} needs a space that has a shape, got {space}")
        self._skip = int(skip)
        self._slots = np.zeros(space.shape, space.dtype), np.zeros(space.shape, space.dtype)
        self._has_pixels = space.dtype == np.uint8 and len(space.shape) >= 2

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Play `skip` frames, or fewer if the episode ends."""
        reward, terminated, truncated, info, _ = self._play(action, self._skip, self._kept, None)
        if self._screens is None or (pooled := self._screens.observe()) is None:
            self._save_screens()
            newest, older = self._slots
            pooled = max_pool(older, newest) if self._has_pixels else np.maximum(older, newest)
        return pooled, reward, terminated, truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env. Its first observation is not pooled."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._connect()
        if self._fresh_final_frame:
            self._copy(self._newest_slot, observation)
        return observation, info

    def _choose_path(self) -> _ale.Path:
        path = super()._choose_path()
        if path.name != "ordinary" and not _ale.observes_screen(self.env):
            return _ale.Path("ordinary", "the observation is not the screen")
        return path

    def _keeper(self, path: _ale.PathName) -> tuple[_ale.Keep, Screens | None]:
        if path == "ordinary":
            return self._copy, None
        return _ale.watch_screen(_ale.emulator(self.env), self._slots, self._slots[0].shape)

    def _copy(self, slot: int, observation: Any) -> None:
        self._slots[slot][...] = observation

    def _add_reward(self, total: Any, reward: Any) -> Any:
        return total + float(reward)


class MaxAndSkipObservation(MaxAndSkip, gym.utils.RecordConstructorArgs):
    """Repeats each action, sums the rewards, and gives the maximum of the last two observations.

    It gives what `gymnasium.wrappers.MaxAndSkipObservation` gives, for a space of any dtype.

    Args:
        env: The env.
        skip: How many frames one step plays, at least 2.
        fresh_final_frame: When an episode ends inside the skip, pool the last two frames seen; the
            reset frame counts as one. By default they are then older frames or black, as upstream.
        merge_info: Merge the infos of all the frames, later keys winning. By default the info is
            the last frame's.

    Example:
        >>> import ale_py
        >>> env = MaxAndSkipObservation(gym.make("ALE/Pong-v5", frameskip=1), skip=4)
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[4]["episode_frame_number"]
        4
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        skip: int = 4,
        *,
        fresh_final_frame: bool = False,
        merge_info: bool = False,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, skip=skip, fresh_final_frame=fresh_final_frame, merge_info=merge_info
        )
        MaxAndSkip.__init__(
            self,
            env,
            skip,
            least_skip=2,
            fresh_final_frame=fresh_final_frame,
            merge_info=merge_info,
        )
