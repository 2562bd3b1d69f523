"""Files of `FrameArray`s, in the format that docs/replay.md gives."""

import json
import mmap
import os
import time
from typing import Any, Literal

import numpy as np

from framewarp._files import replacing
from framewarp._frame_array import FrameArray
from framewarp._native import FilePieces, PlaneArray, map_file, read_file
from framewarp._progress import progress

#: A save that takes longer than this shows its progress.
_QUIET_SECONDS = 2.0


def save(path: str | os.PathLike[str], **arrays: FrameArray) -> None:
    """Write `arrays` to one file, as they are at this moment, with no second copy in memory.

    The file at `path` is replaced whole or not at all. Arrays that share are saved together, so
    the file also holds the frames of any that share with these.

    Example:
        >>> import tempfile
        >>> frames = FrameArray((1000, 84, 84), layout="HW")
        >>> frames[7] = 200
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     save(f"{folder}/replay.fw", pixels=frames)
        ...     int(load(f"{folder}/replay.fw")["pixels"][7].min())
        200
    """
    for name, array in arrays.items():
        if not isinstance(array, FrameArray):
            raise TypeError(f"{name} must be a FrameArray, got {type(array).__name__}")
    pools = list(dict.fromkeys(array._planes.pool for array in arrays.values()))
    description = {
        name: {**array._description(), "store": pools.index(array._planes.pool)}
        for name, array in arrays.items()
    }
    deadline = time.monotonic() + _QUIET_SECONDS
    with replacing(path) as file:
        pieces, done = FilePieces(json.dumps(description).encode(), pools), 0
        while done < len(pieces) and time.monotonic() < deadline:
            file.write(pieces[done])
            done += 1
        for at in progress(range(done, len(pieces)), f"Saving {os.fspath(path)}"):
            file.write(pieces[at])


def load(
    path: str | os.PathLike[str], *, mmap_mode: Literal["r"] | None = None
) -> dict[str, FrameArray]:
    """The arrays that `save` wrote, by name. A damaged file is a `ValueError`.

    With `mmap_mode="r"` they are read-only, their frames stay on disk, and they pickle as the
    file's path. Damage is then found by the first read that meets it.
    """
    if mmap_mode not in (None, "r"):
        raise ValueError(f'mmap_mode is {mmap_mode!r}; it must be "r" or None')
    if mmap_mode:
        text, stores = _map(os.path.realpath(path))
    else:
        with open(path, "rb") as file:
            text, _, stores = read_file(file.read, os.fstat(file.fileno()).st_size)
    try:
        described = [(name, own, stores[own["store"]]) for name, own in json.loads(text).items()]
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"the saved FrameArray is damaged: {error!r}") from error
    arrays: dict[str, FrameArray] = {}
    seen = set()
    for name, description, store in described:
        array = FrameArray.__new__(FrameArray)
        array._restore(description, store)
        # An array that was saved under two names comes back as two.
        arrays[name] = array._twin() if array._planes in seen and not mmap_mode else array
        seen.add(array._planes)
    return arrays


class _MappedStore(dict[int, PlaneArray]):
    """The arrays of one store in a mapped file, by key. It pickles as where they are."""

    where: tuple[str, int, int]

    def __reduce__(self) -> tuple[Any, ...]:
        return reopen, self.where


def _map(path: str) -> tuple[bytes, list[Any]]:
    with open(path, "rb") as file:
        # An empty file cannot be mapped, and is refused below.
        is_empty = os.fstat(file.fileno()).st_size == 0
        data = b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    text, fingerprint, arrays = map_file(np.frombuffer(data, np.uint8))
    stores = list(map(_MappedStore, arrays))
    for number, store in enumerate(stores):
        store.where = path, fingerprint, number
    return text, stores


def reopen(path: str, fingerprint: int, number: int) -> _MappedStore:
    """Pickles name this function."""
    for store in _map(path)[1]:
        if store.where == (path, fingerprint, number):
            return store  # type: ignore[no-any-return]
    raise ValueError(f"{path} has been replaced since this FrameArray was loaded from it")
