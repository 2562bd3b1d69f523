"""One info per env, batched as Gymnasium batches them.

Most infos are a few numbers under the same keys. The process that holds their envs packs those as
the rows of a table, which the caller only has to join.
"""

import pickle
import struct
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from gymnasium.vector import VectorEnv

from framewarp._pool.failure import Failure

_Info: TypeAlias = dict[str, Any]
#: A table's header and the bytes of its rows; or None and one info as it came.
Packed: TypeAlias = tuple[bytes | None, Any]

# NumPy and `struct` have the same letters for these.
_CODES: dict[type, str] = {kind: np.dtype(kind).char for kind in (int, float, bool)}
_CODES |= {np.dtype(code).type: code for code in "bBhHiIlLqQefd"}


class _Table:
    """The form of infos that have these keys, with values of these types."""

    def __init__(self, header: bytes) -> None:
        self.header = header
        self.keys, self.kinds = pickle.loads(header)
        codes = "".join(_CODES[kind] for kind in self.kinds)
        self.row = struct.Struct(codes)
        ends = (struct.calcsize(codes[: at + 1]) for at in range(len(codes)))
        dtypes = [*map(np.dtype, codes)]
        offsets = (end - dtype.itemsize for end, dtype in zip(ends, dtypes, strict=True))
        masks = (f"_{key}" for key in self.keys)
        self._columns = [*zip(self.keys, masks, dtypes, offsets, strict=True)]

    def add(self, batch: _Info, rows: bytes, first: int, num_envs: int) -> bool:
        """False, and nothing is done, if an earlier env gave one of the keys another type."""
        size = self.row.size
        count = len(rows) // size
        if count == num_envs:
            everyone = bytearray(b"\1") * count
            for key, mask, dtype, offset in self._columns:
                batch[key] = np.ndarray(count, dtype, rows, offset, (size,)).copy()
                batch[mask] = np.ndarray(count, np.bool_, everyone).copy()
            return True
        for key, _, dtype, _ in self._columns:
            there = batch.get(key)
            if there is not None and (
                type(there) is dict or there.ndim > 1 or there.dtype != dtype
            ):
                return False
        own = slice(first, first + count)
        for key, mask, dtype, offset in self._columns:
            column = np.ndarray(count, dtype, rows, offset, (size,))
            batch.setdefault(key, np.zeros(num_envs, dtype))[own] = column
            batch.setdefault(mask, np.zeros(num_envs, np.bool_))[own] = True
        return True

    def infos(self, rows: bytes) -> Iterable[_Info]:
        for row in self.row.iter_unpack(rows):
            cells = zip(self.keys, self.kinds, row, strict=True)
            yield {key: kind(value) for key, kind, value in cells}


_table_under = lru_cache(256)(_Table)


@lru_cache(256)
def _table_for(form: tuple[Any, ...]) -> _Table | None:
    """`form` is an info's keys, then the types of its values."""
    keys, kinds = form[: len(form) // 2], form[len(form) // 2 :]
    # A key that begins with an underscore may be another's mask, and "final_obs" is never stacked.
    are_plain = all(type(key) is str and key[:1] != "_" and key != "final_obs" for key in keys)
    if keys and are_plain and all(kind in _CODES for kind in kinds):
        return _table_under(pickle.dumps((keys, kinds)))
    return None


def pack(infos: list[_Info]) -> list[Packed]:
    packed: list[Packed] = []
    for form, alike in groupby(infos, lambda info: (*info, *map(type, info.values()))):
        run = [*alike]
        if table := _table_for(form):
            try:
                rows = b"".join([table.row.pack(*info.values()) for info in run])
                packed.append((table.header, rows))
                continue
            except struct.error:
                pass  # A number is too large, and the slow way names its env.
        packed += [(None, info) for info in run]
    return packed


def batch_infos(packed: Iterable[Packed], envs: VectorEnv[Any, Any, Any]) -> _Info:
    batch: _Info = {}
    done = 0
    for header, run in groupby(packed, itemgetter(0)):
        parts: Iterable[Any] = map(itemgetter(1), run)
        if header is not None:
            table, rows = _table_under(header), b"".join(parts)
            if table.add(batch, rows, done, envs.num_envs):
                done += len(rows) // table.row.size
                continue
            parts = table.infos(rows)
        for info in parts:
            try:
                envs._add_info(batch, info, done)
            except Exception as error:
                Failure(f"the info of env {done}", error).reraise()
            done += 1
    return batch
