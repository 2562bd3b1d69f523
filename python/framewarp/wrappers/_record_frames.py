"""Episodes as `.npy` files."""

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Hashable
from pathlib import Path
from typing import IO, Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs

from framewarp._gymnasium import require_env, started, stepped
from framewarp.wrappers._spaces import select

_FILE_NAME = re.compile(r"episode-([0-9]+)\.npy")


class RecordFrames(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Saves each episode's observations, the reset's first, as `folder/episode-000000.npy` and on.

    `key` chooses one entry of a Dict observation. An episode ends when it terminates or is
    truncated, or when `reset` or `close` follows a step. Its file appears whole or not at all, and
    never replaces another, so many envs and processes may share a folder.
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
        self._key = key
        self._folder = Path(folder).absolute()
        self._folder.mkdir(parents=True, exist_ok=True)
        names = filter(None, map(_FILE_NAME.fullmatch, os.listdir(self._folder)))
        self._number = max((int(name[1]) + 1 for name in names), default=0)
        self._spool: _Spool | None = None
        self._has_stepped = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._end_episode()
        observation, info = started(self.env.reset(seed=seed, options=options))
        self._record(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = stepped(self.env.step(action))
        self._record(observation)
        self._has_stepped = True
        if terminated or truncated:
            self._end_episode()
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        try:
            self._end_episode()
        finally:
            super().close()

    def _record(self, observation: Any) -> None:
        if self._spool is None:
            self._spool = _Spool(self._folder)
        try:
            self._spool.append(self._bytes(observation))
        except BaseException:
            self._spool.is_whole = False
            raise

    def _bytes(self, observation: Any) -> bytes:
        frame = np.asarray(observation if self._key is None else observation[self._key])
        if frame.shape != self._shape or not np.can_cast(frame.dtype, self._dtype, "same_kind"):
            raise ValueError(
                f"RecordFrames got an observation of shape {frame.shape} and dtype {frame.dtype}, "
                f"but its space has {self._shape} and {self._dtype}"
            )
        return frame.astype(self._dtype, copy=False).tobytes()

    def _end_episode(self) -> None:
        # If saving fails the episode stays, and the next `reset` or `close` tries again.
        if self._spool is not None and self._has_stepped and self._spool.is_whole:
            self._save(self._spool)
        self._spool, self._has_stepped = None, False

    def _save(self, spool: "_Spool") -> None:
        header = {
            "descr": self._dtype.str,
            "fortran_order": False,
            "shape": (spool.count, *self._shape),
        }
        draft, path = self._claim_name()
        try:
            with draft.open("wb") as file:
                np.lib.format.write_array_header_1_0(file, header)
                spool.copy_to(file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise

    def _claim_name(self) -> tuple[Path, Path]:
        """A free file name and its draft. Whoever creates the draft owns the name."""
        while True:
            path = self._folder / f"episode-{self._number:06d}.npy"
            draft = path.with_name(f".{path.name}.part")
            try:
                draft.touch(exist_ok=False)
            except FileExistsError:
                pass
            else:
                if not os.path.lexists(path):
                    return draft, path
                draft.unlink()
            self._number += 1


class _Spool:
    """An episode so far. It may be gigabytes, so it waits in a file that dies with the process."""

    def __init__(self, folder: Path, data: bytes = b"", count: int = 0, is_whole: bool = True):
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)  # A pickle may be opened on another machine.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.write(data)
        self.count = count
        self.is_whole = is_whole

    def append(self, frame: bytes) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(frame)
        self.count += 1

    def copy_to(self, file: IO[bytes]) -> None:
        self._file.seek(0)
        shutil.copyfileobj(self._file, file)

    def __reduce__(self) -> tuple[Any, ...]:
        self._file.seek(0)
        return _Spool, (self._folder, self._file.read(), self.count, self.is_whole)
