"""An array of frames that takes a small part of their size."""

import copy
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from framewarp._native import Pipeline, PlaneArray, PlanePool
from framewarp._places import Places, parts_of, places_of

Out = TypeVar("Out")

_UINT8 = np.dtype(np.uint8)
_TO_PLANES = Pipeline().channels_first()
_OURS = {
    "_batch",
    "_channels",
    "_size",
    "_frame",
    "_layout",
    "_part",
    "_row",
    "_row_shape",
    "_planes",
}
#: Longer reads and writes go in parts, between which Python answers Ctrl-C.
_PART_BYTES = 2**27


class FrameArray:
    """Like `np.zeros(shape, np.uint8)`, but it keeps each distinct plane once, compressed.

    It returns exactly what was written. Index it as NumPy would on the axes before `layout`; what
    is read is a new array. Threads may read and write it at once.

    Args:
        shape: The whole shape, frames included.
        layout: The last axes: "HW", "HWC" or "CHW". A stack of gray frames counts as channels.
        share: An array with the same height and width. Planes in both are then kept once.

    Example:
        >>> frames = FrameArray((1_000_000, 4, 84, 84), layout="CHW")
        >>> frames[7] = np.full((4, 84, 84), 200, np.uint8)
        >>> frames[[7, 8]].max(axis=(1, 2, 3)).tolist()
        [200, 0]
        >>> frames.nbytes // 10**6, frames.nbytes_stored // 10**6
        (28224, 16)
    """

    __module__ = "framewarp"
    _planes: PlaneArray

    def __init__(
        self,
        shape: Sequence[int],
        *,
        layout: Literal["HW", "HWC", "CHW"] | None = None,
        share: "FrameArray | None" = None,
    ) -> None:
        self._describe(shape, layout)
        if share is None:
            pool = PlanePool(math.prod(self._size))
        elif not isinstance(share, FrameArray):
            raise TypeError(f"share must be a FrameArray or None, got {type(share).__name__}")
        elif share._size != self._size:
            raise ValueError(
                f"share has frames of height and width {share._size}; they must be {self._size}"
            )
        else:
            pool = share._planes.pool
        planes = math.prod(self._batch) * self._channels
        if planes > sys.maxsize:
            raise ValueError(f"shape is {self.shape}, which is too big for an array")
        self._planes = pool.add_array(planes)

    def _describe(self, shape: Sequence[int], layout: Any) -> None:
        # This checks both arguments by the rule that every function follows.
        *batch, channels, height, width = _TO_PLANES.output_shape(shape, layout=layout)
        self._batch, self._channels, self._size = tuple(batch), channels, (height, width)
        self._frame = tuple(map(int, shape))[len(batch) :]
        self._layout = layout or ("HW" if len(self._frame) == 2 else "HWC")
        self._part = max(1, _PART_BYTES // math.prod(self._frame))
        self._row = math.prod(batch[1:])
        self._row_shape = self.shape[1:] if batch and self._row <= self._part else None

    @property
    def shape(self) -> tuple[int, ...]:
        return self._batch + self._frame

    @property
    def dtype(self) -> np.dtype[np.uint8]:
        return _UINT8

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes that a NumPy array of this shape would take."""
        return self.size

    @property
    def nbytes_stored(self) -> int:
        """The bytes held for this array and all that share with it: planes, indices and tables."""
        return self._planes.pool.nbytes

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[NDArray[np.uint8]]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"FrameArray({self.shape}, layout={self._layout!r})"

    def __eq__(self, other: object) -> bool:
        # Python's default would answer `frames == 0` with False.
        raise TypeError("a FrameArray has no comparisons; compare what is read: frames[i] == 0")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a FrameArray is compressed, so it cannot be an array without a copy")
        return np.asarray(self.get(...), dtype)

    def __getitem__(self, index: Any) -> NDArray[np.uint8]:
        return self.get(index)

    @overload
    def get(self, index: Any, *, out: None = None) -> NDArray[np.uint8]: ...
    @overload
    def get(self, index: Any, *, out: Out) -> Out: ...
    def get(self, index: Any, *, out: Any = None) -> Any:
        """`self[index]`, written into `out` if that is given: a uint8 array or CPU tensor."""
        places = places_of(index, self._batch, len(self._frame))
        shape = places.shape + self._frame
        if out is None:
            out = np.empty(shape, np.uint8)
        if places.size <= self._part or getattr(out, "shape", None) != shape:
            self._read(places, out)  # It refuses an `out` of another shape.
        else:
            for part in parts_of(places.shape, self._part):
                self._read(places[part], out[part])
        return out

    def _read(self, places: Places, out: Any) -> None:
        shape = places.shape + self._frame
        self._planes.read(places.tobytes(), self._channels, self._layout == "HWC", shape, out)

    def __setitem__(self, index: Any, value: ArrayLike) -> None:
        pixels, row = _as_bytes(value), self._row
        if type(index) is int and pixels.shape == self._row_shape and 0 <= index < self._batch[0]:
            self._planes.write_row(index, row, self._channels, *self._as_it_lies(pixels))
            return
        places = places_of(index, self._batch, len(self._frame))
        pixels, sources = _broadcast(pixels, places.shape, self._frame)
        if places.size <= self._part:
            self._write(places, sources, pixels)
            return
        pixels = pixels[None]  # So that a lone frame has an index too.
        for part in parts_of(places.shape, self._part):
            used, among = np.unique(sources[part], return_inverse=True)
            frames = pixels[np.unravel_index(used, pixels.shape[: -len(self._frame)])]
            self._write(places[part], among, frames)

    def _write(self, places: Places, sources: Places, pixels: NDArray[np.uint8]) -> None:
        moves = places.tobytes(), sources.tobytes()
        self._planes.write(*moves, self._row, self._channels, *self._as_it_lies(pixels))

    def _as_it_lies(self, pixels: NDArray[np.uint8]) -> tuple[bool, NDArray[np.uint8]]:
        """Whether the channels come last in a view of `pixels` that needs no copy, and that view.

        `VecTransposeImage` moves the channels' axis, and leaves the bytes where they were.
        """
        interleaved = self._layout == "HWC"
        if pixels.flags.c_contiguous or self._layout == "HW":
            return interleaved, pixels
        if interleaved:
            moved = pixels.swapaxes(-1, -2).swapaxes(-2, -3)
        else:
            moved = pixels.swapaxes(-3, -2).swapaxes(-2, -1)
        return (not interleaved, moved) if moved.flags.c_contiguous else (interleaved, pixels)

    def __copy__(self) -> "FrameArray":
        return copy.deepcopy(self)

    def __getstate__(self) -> tuple[Any, ...]:
        others = {name: value for name, value in vars(self).items() if name not in _OURS}
        return self.shape, self._layout, self._planes.pool, self._planes.key, others

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, layout, arrays, key, others = state
        self._describe(shape, layout)
        planes = arrays.get(key)
        wanted = math.prod(self._batch) * self._channels, math.prod(self._size)
        if planes is None or (planes.planes, planes.pool.plane_size) != wanted:
            raise ValueError(f"the saved FrameArray is damaged: its planes do not make {shape}")
        self._planes = planes
        vars(self).update(others)


def _as_bytes(value: ArrayLike) -> NDArray[np.uint8]:
    array = np.asarray(value)
    if array.dtype == _UINT8:
        return array
    if array.dtype.kind not in "iub" and not isinstance(value, int):
        raise TypeError(f"value has dtype {array.dtype}; it must be uint8, or integers that fit")
    if array.size and not 0 <= array.min() <= array.max() <= 255:
        raise OverflowError(
            f"value runs from {array.min()} to {array.max()}; it must be from 0 to 255"
        )
    return array.astype(np.uint8)


def _broadcast(
    pixels: NDArray[np.uint8], batch: tuple[int, ...], frame: tuple[int, ...]
) -> tuple[NDArray[np.uint8], NDArray[np.intp]]:
    """Whole frames, and which goes to each place. One that is repeated is not copied."""
    given, shape = pixels.shape, batch + frame
    while pixels.ndim > len(shape) and len(pixels) == 1:
        pixels = pixels[0]
    try:
        np.broadcast_to(pixels, shape)
    except ValueError:
        raise ValueError(f"could not broadcast value from shape {given} into {shape}") from None
    own = pixels.shape[: -len(frame)]
    sources = np.arange(math.prod(own), dtype=np.intp).reshape(own)
    return np.broadcast_to(pixels, own + frame), np.broadcast_to(sources, batch)
