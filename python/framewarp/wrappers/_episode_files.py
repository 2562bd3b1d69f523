"""Writing episodes to a folder, so that an interruption between any two lines loses no frame."""

import io
import os
import re
import uuid
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framewarp._npy_header import npy_header

_FILE_NAME = re.compile(r"episode-([0-9]+)\.npy")
#: Holds the place of the number of frames in a header.
_ANY_COUNT = 10**18


class EpisodeFolder:
    """Hands out `episode-000000.npy` and on. Many processes may share one folder."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        names = filter(None, map(_FILE_NAME.fullmatch, os.listdir(path)))
        self.path = path
        self._number = max((int(name[1]) + 1 for name in names), default=0)

    def add(self, file: Path) -> None:
        """Moves `file` to the next free name. Whoever creates a name's claim owns the name."""
        while True:
            path = self.path / f"episode-{self._number:06d}.npy"
            claim = path.with_name(f".{path.name}.part")
            try:
                claim.touch(exist_ok=False)
            except FileExistsError:
                pass
            else:
                try:
                    if not os.path.lexists(path):
                        file.replace(path)
                        return
                finally:
                    claim.unlink()
            self._number += 1


class Episode:
    """The running episode. Its file is a whole `.npy` after each frame, in case we are killed.

    It is finished at the latest when `owner` is collected or the process ends.
    """

    def __init__(
        self, owner: object, folder: EpisodeFolder, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        self._folder, self._shape, self._dtype = folder, shape, dtype
        self._path = folder.path / f"unfinished-{uuid.uuid4().hex}.part"
        self._header = npy_header((_ANY_COUNT, *shape), dtype)
        self._count_at = self._header.index(b"%d" % _ANY_COUNT)
        self._frame_bytes = np.empty(shape, dtype).nbytes
        self._count, self._process = 0, os.getpid()
        self._file: io.FileIO | None = None
        #: A copy that goes no further than its original is not saved unasked.
        self.is_mere_copy = False
        # Unlike `weakref.finalize`, this also runs as a worker ends, and never in a fork's child.
        self._at_end = Finalize(owner, self._abandon, exitpriority=0)

    @property
    def is_inherited(self) -> bool:
        """True in a fork's child, which must leave the file to the parent."""
        return self._process != os.getpid()

    def append(self, frames: NDArray[Any]) -> None:
        if self._file is None:
            self._file = io.FileIO(self._path, "w")
            _write(self._file, 0, self._header)
        count = self._count + len(frames)
        _write(self._file, self._end(), frames.tobytes())
        _write(self._file, self._count_at, b"%-19d" % count)
        self._count, self.is_mere_copy = count, False

    def frames(self) -> NDArray[Any]:
        if not (self._count and self._path.exists()):
            return np.empty((0, *self._shape), self._dtype)
        frames: NDArray[Any] = np.load(self._path)[: self._count]
        return frames

    def finish(self) -> None:
        """Saves the episode if it has a frame. After an error or Ctrl-C it can be called again."""
        if self._file is not None:
            self._file.close()
        if self.is_inherited:
            return
        if not self._count:
            self._path.unlink(missing_ok=True)
        elif self._path.exists():
            with io.FileIO(self._path, "r+") as file:
                _write(file, self._count_at, b"%-19d" % self._count)
                file.truncate(self._end())
                os.fsync(file.fileno())
            self._folder.add(self._path)
        self._at_end.cancel()

    def _abandon(self) -> None:
        if self.is_mere_copy:
            self._count = 0
        self.finish()

    def _end(self) -> int:
        return len(self._header) + self._count * self._frame_bytes


def _write(file: io.FileIO, at: int, data: bytes) -> None:
    """Unbuffered, so that neither a fork nor a full disk finds bytes left over."""
    file.seek(at)
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
