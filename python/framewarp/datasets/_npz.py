"""One array of an `.npz` file, read in pieces. Nothing is unpickled or allocated unchecked."""

import copy
import errno
import math
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from framewarp._native import Inflater
from framewarp.datasets._npy import read_header

MAX_ARRAY_BYTES = 16 << 30

#: Small enough to be still in the cache when it is used.
_PIECE_BYTES = 1 << 19
#: The most that an entry can expand. The other formats have no useful bound.
_MAX_EXPANSION = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}


class CorruptFileError(ValueError):
    """The file's bytes are damaged, as opposed to sound but of the wrong kind."""


class StoredArray:
    """The array `key` of the file `path`. Its shape and dtype are known before it is read."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self.key = path, key
        with self._archive() as archive:
            names = archive.namelist()
            keys = [name.removesuffix(".npy") for name in names]
            if key in keys:
                # As `np.load` chooses: the exact name first, and of two entries the later.
                self._member = archive.getinfo(key if key in names else f"{key}.npy")
                with archive.open(self._member) as file:
                    self._header = read_header(file)
        if key not in keys:
            raise ValueError(f"{path} has no key {key!r}; it has: {', '.join(keys) or 'none'}")
        self.shape, self.dtype = self._header.shape, self._header.dtype
        self._check_claims()

    def refusal(self, wanted: str) -> ValueError:
        return ValueError(
            f"{self.path}: {self.key!r} is {self.dtype} of shape {self.shape}; wanted {wanted}"
        )

    def read(self) -> NDArray[Any]:
        with self._archive() as archive, archive.open(self._member) as file:
            array = np.lib.format.read_array(file, allow_pickle=False)
            _read_to_checksum(file)
            return array

    def pieces(self) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Runs of the first axis with their data. Damage may show only after the last one."""
        length = self.shape[0]
        item_size = math.prod(self.shape[1:]) * self.dtype.itemsize
        step = max(1, _PIECE_BYTES // item_size)
        runs = [slice(start, min(start + step, length)) for start in range(0, length, step)]
        if self._header.fortran_order:
            whole = self.read()
            yield from ((run, whole[run]) for run in runs)
            return
        with self._stream() as file:
            file.read(self._header.size)
            for run in runs:
                count = run.stop - run.start
                data = np.frombuffer(file.read(count * item_size), self.dtype)
                yield run, data.reshape(count, *self.shape[1:])
            _read_to_checksum(file)

    def _check_claims(self) -> None:
        if self.dtype.kind not in "biuf":
            raise self.refusal("numbers (objects are never unpickled)")
        if self._header.data_size > MAX_ARRAY_BYTES:
            raise self.refusal(f"an array within the limit of {MAX_ARRAY_BYTES >> 30} GiB")
        size = self._header.size + self._header.data_size
        expansion = _MAX_EXPANSION.get(self._member.compress_type, math.inf)
        if not size <= self._member.file_size <= expansion * self.path.stat().st_size:
            raise CorruptFileError(
                f"{self.path} is corrupt: the shape {self.shape} of {self.key!r} "
                "does not fit the size of its data"
            )

    @contextmanager
    def _stream(self) -> Iterator[IO[bytes] | Inflater]:
        member = self._member
        is_deflated = member.compress_type == zipfile.ZIP_DEFLATED
        opened = _as_it_lies(member) if is_deflated else member
        with self._archive() as archive, archive.open(opened) as file:
            yield Inflater(file, member.file_size, member.CRC) if is_deflated else file

    @contextmanager
    def _archive(self) -> Iterator[zipfile.ZipFile]:
        handled = sys.exc_info()[1]  # The caller's own, which is the context of every new error.
        with self.path.open("rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    yield archive
            except RuntimeError as error:  # It is encrypted, or this Python lacks its decompressor.
                raise ValueError(f"{self.path} cannot be unpacked: {error}") from error
            except Exception as error:  # Each of zipfile's decompressors has errors of its own.
                # zipfile answers a failed read with "File is not a zip file".
                cause = error.__context__ if isinstance(error, zipfile.BadZipFile) else error
                if cause is not handled and _is_of_the_system(cause):
                    raise cause from None
                raise CorruptFileError(f"{self.path} is corrupt: {error}") from error


def _as_it_lies(member: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """An entry whose packed bytes `zipfile` hands over, for a faster inflater than its own."""
    packed = copy.copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    del packed.CRC
    return packed


def _is_of_the_system(error: BaseException | None) -> TypeGuard[BaseException]:
    # bzip2 reports damage as an OSError without a number, and a damaged offset gives EINVAL.
    has_number = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
    return has_number or isinstance(error, MemoryError)


def _read_to_checksum(file: IO[bytes] | Inflater) -> None:
    """`np.load` allows bytes after an array, and the checksum is tested only at their end."""
    while file.read(_PIECE_BYTES):
        pass
