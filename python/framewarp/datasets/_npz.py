"""One array of an `.npz` file, read in pieces. Nothing is unpickled or allocated unchecked."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from framewarp._native import Inflater
from framewarp.datasets._npy import read_header

MAX_ARRAY_BYTES = 16 << 30

#: Small enough to be still in the cache when it is used.
_PIECE_BYTES = 1 << 19
#: The most that the deflate format can expand.
_MAX_EXPANSION = 1032
#: A zip entry's fixed header. It ends with the lengths of the two fields that precede the data.
_ENTRY_HEADER = struct.Struct("<26xHH")


class CorruptFileError(ValueError):
    """The file's bytes are damaged, as opposed to sound but of the wrong kind."""


class StoredArray:
    """The array `key` of the file `path`. Its shape and dtype are known before it is read."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self.key = path, key
        with self._archive() as archive:
            keys = [name.removesuffix(".npy") for name in archive.namelist()]
            if key in keys:
                self._member = archive.infolist()[keys.index(key)]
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
            return np.lib.format.read_array(file, allow_pickle=False)

    def pieces(self) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Runs of the first axis with their data. Damage may show only after the last one."""
        length = self.shape[0]
        if self._header.fortran_order or length == 0:
            yield slice(0, length), self.read()
            return
        item_size = self._header.data_size // length
        step = max(1, _PIECE_BYTES // item_size)
        with self._stream() as file:
            file.read(self._header.size)
            for start in range(0, length, step):
                count = min(step, length - start)
                data = np.frombuffer(file.read(count * item_size), self.dtype)
                yield slice(start, start + count), data.reshape(count, *self.shape[1:])

    def _check_claims(self) -> None:
        if self.dtype.kind not in "biuf":
            raise self.refusal("numbers (objects are never unpickled)")
        if self._header.data_size > MAX_ARRAY_BYTES:
            raise self.refusal(f"an array within the limit of {MAX_ARRAY_BYTES >> 30} GiB")
        size = self._header.size + self._header.data_size
        if size != self._member.file_size or size > _MAX_EXPANSION * self.path.stat().st_size:
            raise CorruptFileError(
                f"{self.path} is corrupt: the shape {self.shape} of {self.key!r} "
                "does not fit the size of its data"
            )

    @contextmanager
    def _stream(self) -> Iterator[IO[bytes] | Inflater]:
        member = self._member
        with self._archive() as archive, archive.open(member) as file:
            if member.compress_type != zipfile.ZIP_DEFLATED:
                yield file
                return
            with self.path.open("rb") as raw:
                raw.seek(member.header_offset)
                name_and_extra = sum(_ENTRY_HEADER.unpack(raw.read(_ENTRY_HEADER.size)))
            start = member.header_offset + _ENTRY_HEADER.size + name_and_extra
            yield Inflater(str(self.path), start, member.file_size, member.CRC)

    @contextmanager
    def _archive(self) -> Iterator[zipfile.ZipFile]:
        # A file that is absent or forbidden is not corrupt, so it is opened outside the `try`.
        with self.path.open("rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    yield archive
            except (
                zipfile.BadZipFile,
                zlib.error,
                EOFError,
                OSError,
                RuntimeError,
                ValueError,
            ) as error:
                raise CorruptFileError(f"{self.path} is corrupt: {error}") from error
