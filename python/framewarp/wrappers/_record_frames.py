"""Episodes as `.npy` files."""

import math
import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import NDArray

from framewarp._gymnasium import require_env, started, stepped
from framewarp._spaces import fit, pick
from framewarp.wrappers._episode_files import Episode, EpisodeFolder
from framewarp.wrappers._spaces import select


class RecordFrames(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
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
        self._shape, self._dtype = tuple(map(int, space.shape)), space.dtype
        self._path = () if key is None else (key,)
        self._folder = EpisodeFolder(Path(folder).absolute())
        self._episode: Episode | None = None
        #: A reset's frame, until a step makes it an episode.
        self._first: list[NDArray[Any]] = []
        #: True from the start of a call until its frame is in, so still true after Ctrl-C.
        self._is_cut = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._end_episode()
        observation, info = started(self.env.reset(seed=seed, options=options))
        self._first = [self._frame(observation).copy()]
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._is_cut:
            self._end_episode()  # No file has a gap.
        self._is_cut = True
        try:
            result = self.env.step(action)
        except Exception:
            self._is_cut = False  # The env refused, and may be asked again.
            raise
        observation, reward, terminated, truncated, info = stepped(result)
        self._append(np.array([*self._first, self._frame(observation)]))
        self._first = []
        if terminated or truncated:
            self._end_episode()
        self._is_cut = False
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        try:
            self._end_episode()
        finally:
            super().close()

    def _frame(self, observation: Any) -> NDArray[Any]:
        return fit(pick(observation, self._path), self._shape, self._dtype, self._path)

    def _append(self, frames: NDArray[Any]) -> Episode:
        if self._episode is None:
            self._episode = Episode(self, self._folder, self._shape, self._dtype)
        self._episode.append(frames)
        return self._episode

    def _end_episode(self) -> None:
        # If saving fails the episode stays, and the next call tries again.
        self._is_cut = True
        if self._episode is not None:
            self._episode.finish()
        self._episode, self._first, self._is_cut = None, [], False

    def _state(self) -> dict[str, Any]:
        """The episode so far, for a pickle."""
        frames = self._episode.frames() if self._episode else []
        return {"frames": frames, "first": self._first, "is_cut": self._is_cut}

    def _restore(self, state: dict[str, Any]) -> None:
        if len(state["frames"]):
            self._append(state["frames"]).is_mere_copy = True
        self._first, self._is_cut = state["first"], state["is_cut"]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_folder": self._folder.path, "_episode": self._state()}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if "_spool" in stored:
            _, data, count, is_whole = stored.pop("_spool") or (None, b"", 0, True)
            frames = np.frombuffer(data, stored["_dtype"], count * math.prod(stored["_shape"]))
            stored["_path"] = () if stored["_key"] is None else (stored["_key"],)
            frames, has_stepped = (
                frames.reshape(count, *stored["_shape"]),
                stored.pop("_has_stepped"),
            )
            stored["_episode"] = {
                "frames": frames if has_stepped else [],
                "first": [] if has_stepped else list(frames),
                "is_cut": not is_whole,
            }
        vars(self).update(stored, _folder=EpisodeFolder(stored["_folder"]), _episode=None)
        self._restore(stored["_episode"])


def _Spool(*stored: Any) -> tuple[Any, ...]:
    return stored
