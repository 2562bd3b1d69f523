"""Episodes as `.npy` files."""

import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import NDArray

from framewarp import _migrations
from framewarp._gymnasium import require_env, started, stepped
from framewarp._spaces import fit, pick
from framewarp.wrappers._arguments import select
from framewarp.wrappers._episode_files import Episode, EpisodeFolder
from framewarp.wrappers._stored import Stored

__getattr__ = _migrations.old_names(__name__)


class RecordFrames(Stored, gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Saves each episode's observations, the reset's first, as `folder/episode-000000.npy` and on.

    `key` chooses one entry of a Dict observation. An episode ends when it terminates or is
    truncated, or when `reset`, `close` or the program's end follows a step. Its file appears whole
    or not at all, and never replaces another, so many envs and processes may share a folder.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        folder: str | os.PathLike[str],
        *,
        key: Hashable | None = None,
    ):
        RecordConstructorArgs.__init__(self, folder=os.fspath(folder), key=key)
        gym.Wrapper.__init__(self, require_env(env, "RecordFrames"))
        space = select(env.observation_space, key, "RecordFrames")
        if space.shape is None or space.dtype is None:
            raise TypeError(f"RecordFrames needs observations that are arrays, got {space}")
        self._fw_shape, self._fw_dtype = tuple(map(int, space.shape)), space.dtype
        self._fw_path = () if key is None else (key,)
        self._fw_folder = EpisodeFolder(Path(folder).absolute())
        self._fw_episode: Episode | None = None
        #: A reset's frame, until a step makes it an episode.
        self._fw_first: list[NDArray[Any]] = []
        #: True from the start of a call until its frame is in, so still true after Ctrl-C.
        self._fw_is_cut = False
        self._fw_record(folder=os.fspath(self._fw_folder.path), key=key)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._fw_end_episode()
        observation, info = started(self.env.reset(seed=seed, options=options))
        self._fw_first = [self._fw_frame(observation).copy()]
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._fw_is_cut or (self._fw_episode and self._fw_episode.is_inherited):
            self._fw_end_episode()  # No file has a gap, or two writers.
        self._fw_is_cut = True
        try:
            result = self.env.step(action)
        except Exception:
            self._fw_is_cut = False  # The env refused, and may be asked again.
            raise
        observation, reward, terminated, truncated, info = stepped(result)
        self._fw_append(np.array([*self._fw_first, self._fw_frame(observation)], self._fw_dtype))
        self._fw_first = []
        if terminated or truncated:
            self._fw_end_episode()
        self._fw_is_cut = False
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        try:
            self._fw_end_episode()
        finally:
            super().close()

    def _fw_frame(self, observation: Any) -> NDArray[Any]:
        return fit(pick(observation, self._fw_path), self._fw_shape, self._fw_dtype, self._fw_path)

    def _fw_append(self, frames: NDArray[Any]) -> Episode:
        if self._fw_episode is None:
            self._fw_episode = Episode(self, self._fw_folder, self._fw_shape, self._fw_dtype)
        self._fw_episode.append(frames)
        return self._fw_episode

    def _fw_end_episode(self) -> None:
        # If saving fails the episode stays, and the next call tries again.
        self._fw_is_cut = True
        if self._fw_episode is not None:
            self._fw_episode.finish()
        self._fw_episode, self._fw_first, self._fw_is_cut = None, [], False

    def _fw_state(self) -> dict[str, Any]:
        """The episode so far, for a pickle."""
        frames: Any = self._fw_episode.frames() if self._fw_episode else []
        return {"frames": frames, "first": self._fw_first, "is_cut": self._fw_is_cut}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        if len(state["frames"]):
            self._fw_append(state["frames"]).is_mere_copy = True
        self._fw_first, self._fw_is_cut = state["first"], state["is_cut"]
