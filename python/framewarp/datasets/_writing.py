"""Writes that an interruption or a full disk cannot leave half done."""

import os
from pathlib import Path
from typing import IO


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
