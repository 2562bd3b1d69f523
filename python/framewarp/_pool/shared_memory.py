"""Shared memory that has no name, so that the system frees it however its users end."""

import mmap
import os
import sys
import tempfile
import uuid
from collections.abc import Callable
from io import FileIO
from multiprocessing import reduction
from typing import Any

import numpy as np
from numpy.typing import NDArray

if sys.platform == "win32":

    class SharedMemory:
        """Made before the workers and handed to them as they start. The caller maps it first."""

        def __init__(self) -> None:
            self._tag = f"framewarp-{uuid.uuid4()}"

        def map(self, size: int) -> NDArray[np.uint8]:
            return np.frombuffer(mmap.mmap(-1, size, tagname=self._tag), np.uint8)

        def close(self) -> None:
            """The tag lives as long as a mapping does."""

else:

    class SharedMemory:
        """Made before the workers and handed to them as they start. The caller maps it first."""

        def __init__(self, inherited: Any = None) -> None:
            if inherited is not None:
                self._file = FileIO(inherited.detach(), "r+")
            elif hasattr(os, "memfd_create"):  # It takes no room in /dev/shm.
                self._file = FileIO(os.memfd_create("framewarp"), "r+")
            else:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

        def __reduce__(self) -> tuple[Callable[..., "SharedMemory"], tuple[Any, ...]]:
            return SharedMemory, (reduction.DupFd(self._file.fileno()),)

        def map(self, size: int) -> NDArray[np.uint8]:
            """The bytes stay readable after `close`, for as long as a view of them lives."""
            if os.fstat(self._file.fileno()).st_size < size:
                self._file.truncate(size)
            return np.frombuffer(mmap.mmap(self._file.fileno(), size), np.uint8)

        def close(self) -> None:
            self._file.close()
