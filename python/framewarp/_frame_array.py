"""An array of frames that takes a small part of their size."""

import copy
import json
import math
import operator
import sys
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from framewarp._indexing import Places, Selection, Shape, gives_a_view, is_integer, usual_places
from framewarp._migrations import read_frame_array
from framewarp._native import HeldFrames, Pipeline, PlaneArray, PlanePool, copy_into

Out = TypeVar("Out")
Layout = Literal["HW", "HWC", "CHW"]

DTYPES = tuple(map(np.dtype, ["uint8", "uint16", "int16", "float16", "float32"]))

_TO_PLANES = Pipeline().channels_first()
#: What touches more bytes of frames goes in pieces, between which Python answers Ctrl-C.
_PIECE_BYTES = 2**26


class FrameArray:
    """Like `np.zeros(shape, dtype)`, but it keeps each distinct plane once, compressed.

    It returns exactly what was written, and takes any NumPy index. What is read is a new array,
    which is read-only where NumPy would give a view. Threads may read and write it at once.

    Args:
        shape: The whole shape, frames included.
        dtype: uint8, uint16, int16, float16 or float32.
        layout: The last axes: "HW", "HWC" or "CHW". A stack of gray frames counts as channels.
        share: An array with the same height and width. Planes in both are then kept once.

    Example:
        >>> frames = FrameArray((1_000_000, 4, 84, 84), layout="CHW")
        >>> frames[7] = np.full((4, 84, 84), 200, np.uint8)
        >>> frames[[7, 8]].max(axis=(1, 2, 3)).tolist()
        [200, 0]
        >>> frames.nbytes // 10**6, frames.nbytes_stored // 10**6
        (28224, 0)
    """

    __module__ = "framewarp"
    # A pickle describes these. Whatever else an instance has lies in its `__dict__`.
    __slots__ = (
        *("__dict__", "__weakref__", "_batch", "_channels", "_dtype", "_file", "_format"),
        *("_frame", "_layout", "_piece", "_planes", "_row", "_row_shape", "_size"),
    )
    _planes: PlaneArray

    def __init__(
        self,
        shape: Sequence[int],
        dtype: DTypeLike = np.uint8,
        *,
        layout: Layout | None = None,
        share: "FrameArray | None" = None,
    ) -> None:
        self._set_up(shape, dtype, layout)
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
        if self.nbytes > sys.maxsize:
            raise ValueError(f"shape is {self.shape}, which is too big for an array")
        self._planes = pool.add_array(self.nbytes // pool.plane_size)

    def _set_up(self, shape: Sequence[int], dtype: DTypeLike, layout: Any) -> None:
        # This checks both arguments by the rule that every function follows.
        *batch, channels, height, width = _TO_PLANES.output_shape(shape, layout=layout)
        if np.dtype(dtype) not in DTYPES:
            wanted = ", ".join(map(str, DTYPES))
            raise TypeError(f"dtype is {np.dtype(dtype)}; it must be one of {wanted}")
        self._dtype = DTYPES[DTYPES.index(np.dtype(dtype))]
        self._batch, self._channels, self._size = tuple(batch), channels, (height, width)
        self._frame = tuple(map(int, shape))[len(batch) :]
        self._layout: Layout = layout or ("HW" if len(self._frame) == 2 else "HWC")
        self._format = channels, self._layout == "HWC", self._dtype
        self._piece = max(1, _PIECE_BYTES // (math.prod(self._frame) * self._dtype.itemsize))
        self._row = math.prod(batch[1:])
        self._row_shape = self.shape[1:] if batch and self._row <= self._piece else None
        #: If the frames are in a mapped file, what is pickled in place of their pool.
        self._file: object = None

    @property
    def shape(self) -> Shape:
        return self._batch + self._frame

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes that a NumPy array of this shape and dtype would take."""
        return self.size * self._dtype.itemsize

    @property
    def nbytes_stored(self) -> int:
        """The bytes held for this array and all that share with it: planes, indices and tables."""
        return self._planes.pool.nbytes

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        dtype = "" if self._dtype == np.uint8 else f", '{self._dtype}'"
        return f"FrameArray({self.shape}{dtype}, layout={self._layout!r})"

    def __eq__(self, other: object) -> bool:
        # Python's default would answer `frames == 0` with False.
        raise TypeError("a FrameArray has no comparisons; compare what is read: frames[i] == 0")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a FrameArray is compressed, so it cannot be an array without a copy")
        return np.asarray(self.get(...) if copy else self[...], dtype)

    def __getitem__(self, index: Any) -> NDArray[Any]:
        result = self.get(index)
        if gives_a_view(index) and isinstance(result, np.ndarray):
            result.flags.writeable = False  # A write to it would be lost.
        return result

    @overload
    def get(
        self,
        index: Any,
        *,
        out: None = None,
        pipeline: Pipeline | None = None,
        rng: Any = None,
        threads: int = 1,
    ) -> NDArray[Any]: ...
    @overload
    def get(
        self,
        index: Any,
        *,
        out: Out,
        pipeline: Pipeline | None = None,
        rng: Any = None,
        threads: int = 1,
    ) -> Out: ...
    def get(
        self,
        index: Any,
        *,
        out: Any = None,
        pipeline: Pipeline | None = None,
        rng: Any = None,
        threads: int = 1,
    ) -> Any:
        """A writable copy of `self[index]`.

        Args:
            out: An array or CPU tensor to put the result in.
            pipeline: Gives `pipeline(self[index], layout=self.layout, rng=rng)`, a frame at a time.
            rng: For the pipeline's random steps.
            threads: How many threads share the frames.
        """
        if pipeline is not None and not isinstance(pipeline, Pipeline):
            raise TypeError(f"pipeline must be a Pipeline or None, got {type(pipeline).__name__}")
        places = usual_places(index, self._batch, len(self._frame))
        if places is None:
            selection = Selection(index, self.shape, len(self._batch))
            if not selection.is_whole_frames:
                result = self._read_inside(selection, threads)
                if pipeline is None:
                    if out is not None:
                        return copy_into(out, result)
                    return result[()] if selection.is_scalar else result
                return pipeline(result, layout=self._layout, out=out, rng=rng, threads=threads)
            places = selection.places()
        then = None if pipeline is None else (pipeline, self._layout, rng)
        shape = places.shape + self._frame
        return self._planes.read(places.tobytes(), self._format, shape, out, then, threads)

    def _read(self, places: Places, threads: int = 1) -> NDArray[Any]:
        shape = places.shape + self._frame
        return np.asarray(
            self._planes.read(places.tobytes(), self._format, shape, None, None, threads)
        )

    def _read_inside(self, selection: Selection, threads: int) -> NDArray[Any]:
        result = np.empty(selection.shape, self._dtype)
        for piece, where in selection.pieces(self._piece):
            places, index = piece.touched()
            result[where] = self._read(places, threads)[index]
        return result

    def take(
        self, indices: ArrayLike, axis: int | None = None, out: Any = None, mode: Any = "raise"
    ) -> Any:
        """As `np.take`, which calls this. It unpacks only the frames that it needs."""
        try:
            length = self.size if axis is None else self.shape[operator.index(axis)]
            picks = np.asarray(indices)
            picks = picks.astype(np.intp, casting="same_kind" if picks.size else "unsafe")
            if mode in (None, "raise"):
                if picks.size and not -length <= picks.min() <= picks.max() < length:
                    raise IndexError(f"an index is out of bounds for the size {length}")
                mode = "wrap"
            if picks.size:
                picks = np.asarray(np.ravel_multi_index((picks,), (length,), mode))
            if axis is None:
                index = np.unravel_index(picks, self.shape) if picks.size else (picks,) * self.ndim
                return self.get(index, out=out)
            return self.get((*[slice(None)] * (axis % self.ndim), picks), out=out)
        except TypeError as error:
            # After a TypeError, `np.take` would unpack the whole array and try again.
            raise ValueError(f"take cannot use these arguments: {error}") from error

    def __setitem__(self, index: Any, value: "ArrayLike | FrameArray") -> None:
        if self._file is not None:
            raise ValueError("the FrameArray is read-only; load it without mmap_mode to write")
        if type(value) is np.ndarray and value.dtype is self._dtype:
            pixels = value
        elif isinstance(value, FrameArray):
            self._assign(index, value)
            return
        else:
            pixels = _cast(value, self._dtype)
        if is_integer(index) and pixels.shape == self._row_shape and 0 <= index < self._batch[0]:
            form, pixels = self._as_it_lies(pixels)
            self._planes.write_row(index, self._row, form, pixels)
            return
        places = usual_places(index, self._batch, len(self._frame))
        if places is None or places.size > self._piece:
            self._assign(index, pixels)
        else:
            _check_broadcast(pixels.shape, places.shape + self._frame)
            self._write(places, pixels)

    def _assign(self, index: Any, value: "NDArray[Any] | FrameArray") -> None:
        selection = Selection(index, self.shape, len(self._batch))
        _check_broadcast(value.shape, selection.shape)
        if isinstance(value, FrameArray) and value._planes.pool is self._planes.pool:
            alike = (value._format, value._frame) == (self._format, self._frame)
            if alike and selection.is_whole_frames:
                places = selection.places()
                held = value._held(_sources(value._batch, places.shape))
                self._planes.put(places.tobytes(), held)
                return
            value = value._twin() if value is self else value
        before: list[HeldFrames] = []
        try:
            for piece, where in selection.pieces(self._piece):
                self._write_piece(piece, _cast(_piece_of(value, where), self._dtype), before)
        except BaseException:
            for held in reversed(before):
                held.restore()
            raise

    def _write_piece(
        self, piece: Selection, pixels: NDArray[Any], before: list[HeldFrames]
    ) -> None:
        if piece.is_whole_frames:
            places = piece.places()
            before.append(self._held(places))
            self._write(places, pixels)
            return
        places, index = piece.touched()
        while True:
            before.append(self._held(places))
            frames = self._read(places)
            frames[index] = pixels.reshape(pixels.shape[max(0, pixels.ndim - len(piece.shape)) :])
            if self._write(places, frames, unless_changed=before[-1]):
                return
            before.pop()  # Another thread has written these frames meanwhile.

    def _write(
        self, places: Places, pixels: NDArray[Any], unless_changed: HeldFrames | None = None
    ) -> bool:
        """A frame that is broadcast to several places is packed once."""
        own = pixels.shape[: -len(self._frame)]
        if pixels.shape != own + self._frame:
            pixels = np.broadcast_to(pixels, own + self._frame)
        moves = places.tobytes(), _sources(own, places.shape).tobytes()
        return self._planes.write(*moves, self._row, *self._as_it_lies(pixels), unless_changed)

    def _as_it_lies(self, pixels: NDArray[Any]) -> tuple[tuple[int, bool, Any], NDArray[Any]]:
        """A format and a C-contiguous array for `pixels`, without a copy if it can be.

        `VecTransposeImage` moves the channels' axis, and leaves the bytes where they were.
        """
        if pixels.flags.c_contiguous:
            return self._format, pixels
        if self._layout != "HW":
            interleaved = self._layout == "HWC"
            if interleaved:
                moved = pixels.swapaxes(-1, -2).swapaxes(-2, -3)
            else:
                moved = pixels.swapaxes(-3, -2).swapaxes(-2, -1)
            if moved.flags.c_contiguous:
                return (self._channels, not interleaved, self._dtype), moved
        return self._format, np.ascontiguousarray(pixels)

    def _held(self, places: Places) -> HeldFrames:
        return self._planes.hold(places.tobytes(), self._format)

    def _hold(self, row: int) -> HeldFrames:
        """A row as it is now, for a buffer to `restore` if the rest of its step cannot be added."""
        return self._planes.hold_row(row, self._row, self._format)

    def _twin(self) -> "FrameArray":
        """A copy that shares all planes."""
        twin = FrameArray(self.shape, self._dtype, layout=self._layout, share=self)
        twin[...] = self
        return twin

    def __copy__(self) -> "FrameArray":
        return copy.deepcopy(self)

    def _description(self) -> dict[str, Any]:
        shape, dtype, key = self.shape, self._dtype.name, self._planes.key
        return {"shape": shape, "dtype": dtype, "layout": self._layout, "key": key}

    def _restore(self, description: Any, arrays: dict[int, PlaneArray]) -> None:
        """Becomes the array of a loaded pool that `description` names, which may be anything."""
        try:
            self._set_up(description["shape"], str(description["dtype"]), description["layout"])
            self._planes = planes = arrays[description["key"]]
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"the saved FrameArray is damaged: {error!r}") from error
        self._file = arrays if planes.pool.is_mapped else None
        size = math.prod(self._size)
        if (planes.planes * size, planes.pool.plane_size) != (self.nbytes, size):
            raise ValueError(f"the saved FrameArray is damaged: its planes are not {self.shape}")

    def __getstate__(self) -> tuple[Any, ...]:
        text = json.dumps(self._description()).encode()
        return text, zlib.crc32(text), self._file or self._planes.pool, vars(self)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if not isinstance(state[0], bytes):
            description, arrays, others = read_frame_array(state)
        else:
            text, checksum, arrays, others = state
            if zlib.crc32(text) != checksum:
                raise ValueError("the saved FrameArray is damaged: a checksum is wrong")
            description = json.loads(text)
        self._restore(description, arrays)
        vars(self).update(others)


def _cast(value: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """As NumPy would cast it, but no integer is changed, and no float becomes one."""
    array = np.asarray(value)
    if array.dtype == dtype:
        return array
    if dtype.kind == "f":
        if array.dtype.kind not in "iubf":
            raise TypeError(f"value has dtype {array.dtype}; it must be {dtype}, or real numbers")
    elif array.dtype.kind not in "iub" and not isinstance(value, int):
        raise TypeError(f"value has dtype {array.dtype}; it must be {dtype}, or integers that fit")
    elif array.size:
        low, high, limits = int(array.min()), int(array.max()), np.iinfo(dtype)
        if low < limits.min or high > limits.max:
            raise OverflowError(
                f"value runs from {low} to {high}; it must be from {limits.min} to {limits.max}"
            )
    return array.astype(dtype)


def _check_broadcast(given: Shape, shape: Shape) -> None:
    wanted = ((1,) * len(given) + shape)[len(shape) :]
    if given != shape and any(n not in (1, m) for n, m in zip(given, wanted, strict=True)):
        raise ValueError(f"could not broadcast value from shape {given} into {shape}")


def _sources(own: Shape, batch: Shape) -> Places:
    """Which frame of a value whose batch is `own` goes to each place of `batch`."""
    sources = np.arange(math.prod(own), dtype=np.intp).reshape(own[max(0, len(own) - len(batch)) :])
    return sources if sources.shape == batch else np.broadcast_to(sources, batch)


def _piece_of(value: "NDArray[Any] | FrameArray", where: tuple[slice, ...]) -> NDArray[Any]:
    """What of `value` is broadcast to `where`."""
    own = ((slice(None),) * value.ndim + where)[len(where) :]
    # A whole axis is `:`, so that a FrameArray sees whole frames.
    is_whole = [n == 1 or part == slice(0, n) for n, part in zip(value.shape, own, strict=True)]
    return value[tuple(slice(None) if whole else p for whole, p in zip(is_whole, own, strict=True))]
