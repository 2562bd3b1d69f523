"""Writes that an interruption, a full disk or a second writer cannot leave half done."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from framewarp._native import FileLock
from framewarp._progress import say


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Waits until no other process or thread writes `folder`. One that dies gives up its turn."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Never deleted: a run that waits for the old file would not see one that locks a new file.
    with closing(FileLock(folder.with_name(f".{folder.name}.lock"))) as lock:
        if not lock.try_lock():
            say(f"Waiting for another run to finish {folder}", sys.stderr)
            while not lock.try_lock():
                time.sleep(0.1)
        yield


def write_whole(path: Path, data: bytes) -> None:
    """Give `path` all of `data`, or leave it as it was."""
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file:
        file.write(data)
        sync(file)
    partial.replace(path)


def sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
