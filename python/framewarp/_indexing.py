"""Which frames a NumPy index touches, in time that follows the result and not the array.

NumPy does the indexing. It checks an index on a stand-in that has no memory, and applies it to just
the frames that are touched. A frame's place is its number in C order.
"""

import contextlib
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.intp]
Shape = tuple[int, ...]

_ALL = slice(None)
_NO_BYTES = np.empty((), np.dtype([]))


def usual_places(index: Any, batch: Shape, frame_axes: int) -> Places | None:
    """The places for a buffer's usual indices, rows or samples; `None` for any other."""
    if batch and (is_integer(index) or type(index) is slice):
        try:
            rows = range(batch[0])[index]
        except (IndexError, TypeError, ValueError):
            return None
        row = math.prod(batch[1:])
        if isinstance(rows, int):
            return np.arange(rows * row, (rows + 1) * row, dtype=np.intp).reshape(batch[1:])
        if rows.step == 1:
            places = np.arange(rows.start * row, rows.stop * row, dtype=np.intp)
            return places.reshape(len(rows), *batch[1:])
    parts = index if isinstance(index, tuple) else (index,)
    arrays, rest = parts[: len(batch)], parts[len(batch) :]
    if len(rest) <= frame_axes and all(map(_is_whole, rest)) and all(map(_is_integers, arrays)):
        try:
            places = np.asarray(np.ravel_multi_index(arrays, batch))
            return places if places.size else None  # Beside an empty array, nothing was checked.
        except (OverflowError, TypeError, ValueError):
            pass  # The indices are too few, negative or at fault.
    return None


def is_integer(part: Any) -> bool:
    """Not a bool, which NumPy takes for a mask."""
    return type(part) is int or isinstance(part, np.integer)


def gives_a_view(index: Any) -> bool:
    for part in index if isinstance(index, tuple) else (index,):
        if type(part) is np.ndarray or isinstance(_parse(part), np.ndarray):
            return False
    return True


class Selection:
    """What an index picks from an array of `shape`, whose first `batch_axes` count its frames."""

    def __init__(self, index: Any, shape: Shape, batch_axes: int) -> None:
        given = [_parse(part) for part in (index if isinstance(index, tuple) else (index,))]
        self._array, self._batch, frame = shape, shape[:batch_axes], shape[batch_axes:]
        # The `...` stays: even where it stands for no axis, it keeps arrays apart.
        gap = next((i for i, part in enumerate(given) if part is ...), len(given))
        spelled = given[:gap] + [_ALL] * (len(shape) - sum(map(_axes_taken, given))) + given[gap:]
        last = [part for part in spelled if part is not ...][-len(frame) :]
        self.is_whole_frames = all(map(_is_whole, last))
        if self.is_whole_frames:
            picked = _shape_of(self._batch + (1,) * len(frame), given)
            self.shape: Shape = picked[: -len(frame)] + frame
        else:
            self.shape = _shape_of(shape, given)
        self.is_scalar = not self.shape and gap == len(given)
        self._parts = [each for part in spelled for each in _without_mask(part)]

    def _on_batch(self) -> Iterator[tuple[int, int]]:
        """For each of the batch's axes, the number of its part and its length."""
        numbers = (i for i, part in enumerate(self._parts) if _axes_taken(part))
        return zip(numbers, self._batch, strict=False)

    def touched(self) -> tuple[Places, tuple[Any, ...]]:
        """The places that are touched, each once, and the index that picks the same from those."""
        index, sides, joint = list(self._parts), [], []
        offsets: Any = 0
        for axis, (i, length) in enumerate(self._on_batch()):
            stride = math.prod(self._batch[axis + 1 :])
            if isinstance(index[i], slice):
                sides.append(np.arange(*index[i].indices(length), dtype=np.intp) * stride)
                index[i] = _ALL
            else:
                offsets = offsets + np.asarray(index[i]).astype(np.intp) % length * stride
                sides.append(np.zeros(1, np.intp))
                index[i] = 0
                joint.append((axis, i))
        if joint:  # Arrays pick together, so the first one's axis stands for all.
            axis, i = joint[0]
            sides[axis], inverse = np.unique(offsets, return_inverse=True)
            index[i] = inverse.reshape(np.shape(offsets))
        return np.asarray(sum(np.ix_(*sides)), np.intp), tuple(index)

    def places(self) -> Places:
        """The place of each frame of the result, if that is whole frames."""
        frame_axes = len(self._array) - len(self._batch)
        if 0 in self.shape:
            return np.zeros(self.shape[:-frame_axes], np.intp)
        places, index = self.touched()
        picked: Places = places.reshape(places.shape + (1,) * frame_axes)[index]
        return picked.reshape(self.shape[:-frame_axes])

    def pieces(self, most: int) -> Iterator[tuple["Selection", tuple[slice, ...]]]:
        """Selections that touch at most `most` frames, in order, and where each lies in this."""
        if 0 not in self.shape:
            yield from self._pieces(most, (0,) * len(self.shape))

    def _pieces(self, most: int, corner: Shape) -> Iterator[tuple["Selection", tuple[slice, ...]]]:
        parts, ranges, shapes = self._parts, {}, []
        for i, length in self._on_batch():
            if isinstance(parts[i], slice):
                ranges[i] = range(length)[parts[i]]
            else:
                shapes.append(np.shape(parts[i]))
        joint = np.broadcast_shapes(*shapes)
        if math.prod([*map(len, ranges.values()), *joint]) <= most:
            yield self, tuple(slice(at, at + n) for at, n in zip(corner, self.shape, strict=True))
            return

        sliced = next((i for i, picks in ranges.items() if len(picks) > 1), None)
        from_end = next((len(joint) - axis for axis, n in enumerate(joint) if n > 1), 0)

        def cut(kept: slice) -> "Selection":
            if sliced is None:
                index = [_cut(part, from_end, kept) for part in parts]
            else:
                index = [*parts[:sliced], _as_slice(ranges[sliced][kept]), *parts[sliced + 1 :]]
            return Selection(tuple(index), self._array, len(self._batch))

        axis = cut(slice(0)).shape.index(0)
        half = self.shape[axis] // 2
        yield from cut(slice(half))._pieces(most, corner)
        corner = (*corner[:axis], corner[axis] + half, *corner[axis + 1 :])
        yield from cut(slice(half, None))._pieces(most, corner)


def _shape_of(shape: Shape, index: list[Any]) -> Shape:
    return tuple(np.broadcast_to(_NO_BYTES, shape)[tuple(index)].shape)


def _is_whole(part: Any) -> bool:
    return type(part) is slice and part.start is part.stop is part.step is None


def _is_integers(part: Any) -> bool:
    return part.dtype.kind == "i" if type(part) is np.ndarray else is_integer(part)


def _is_mask(part: Any) -> bool:
    return isinstance(part, np.ndarray) and part.dtype == bool


def _parse(part: Any) -> Any:
    """None, `...`, a slice, an int or an array."""
    if part is None or part is ... or type(part) in (int, slice):
        return part
    if not isinstance(part, bool | np.bool_) and not hasattr(part, "__len__"):
        with contextlib.suppress(TypeError):  # NumPy then refuses it, by its dtype.
            return operator.index(part)
    array = np.asarray(part)
    return array.astype(np.intp) if array.size == 0 and array is not part else array


def _axes_taken(part: Any) -> int:
    return part.ndim if _is_mask(part) else int(part is not None and part is not ...)


def _without_mask(part: Any) -> tuple[Any, ...]:
    return np.nonzero(part) if _is_mask(part) and part.ndim else (part,)


def _cut(part: Any, from_end: int, kept: slice) -> Any:
    """An array with only `kept` on the axis that is `from_end`, unless it is broadcast there."""
    if isinstance(part, np.ndarray) and part.ndim >= from_end and part.shape[-from_end] > 1:
        index: Any = (..., kept, *[_ALL] * (from_end - 1))
        return part[index]
    return part


def _as_slice(picks: range) -> slice:
    return slice(picks.start, None if picks.stop < 0 else picks.stop, picks.step)
