"""Which frames a NumPy index picks, in time that follows the result and not the array."""

import contextlib
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.intp]


def places_of(index: Any, batch: tuple[int, ...], frame_axes: int) -> Places:
    """As `np.arange(math.prod(batch)).reshape(batch)[index]`, where a frame's axes follow."""
    parts = index if isinstance(index, tuple) else (index,)
    # A buffer's two usual indices come first: a row, and arrays of samples.
    if type(index) is int and batch and 0 <= index < batch[0]:
        row = math.prod(batch[1:])
        return np.arange(index * row, (index + 1) * row, dtype=np.intp).reshape(batch[1:])
    arrays, rest = parts[: len(batch)], parts[len(batch) :]
    if len(rest) <= frame_axes and all(map(_is_whole, rest)) and all(map(_is_integers, arrays)):
        try:
            return np.asarray(np.ravel_multi_index(arrays, batch))
        except (ValueError, TypeError):
            pass  # The indices are too few, negative or at fault.
    return _select(_before_frames(list(map(_parse, parts)), len(batch), frame_axes), batch)


def parts_of(shape: tuple[int, ...], most: int) -> Iterator[tuple[int | slice, ...]]:
    """Indices that cover `shape` in order, each with at most `most` places."""
    row = math.prod(shape[1:])
    if math.prod(shape) <= most:
        yield ()
    elif row <= most:
        yield from ((slice(at, at + most // row),) for at in range(0, shape[0], most // row))
    else:
        yield from ((at, *rest) for at in range(shape[0]) for rest in parts_of(shape[1:], most))


def _is_whole(part: Any) -> bool:
    return type(part) is slice and part.start is part.stop is part.step is None


def _is_integers(part: Any) -> bool:
    return type(part) is np.ndarray and part.dtype.kind == "i"


def _parse(part: Any) -> Any:
    """None, `...`, a slice, or an array of integers or of booleans."""
    if part is None or part is ... or isinstance(part, slice):
        return part
    if not isinstance(part, bool | np.bool_) and not hasattr(part, "__len__"):
        with contextlib.suppress(TypeError):  # It is then refused below, by its dtype.
            part = operator.index(part)
    array = np.asarray(part)
    if array.size == 0 and not isinstance(part, np.ndarray):
        return array.astype(np.intp)
    if array.dtype.kind not in "iub":
        raise IndexError(
            "an index must be made of integers, slices, `...`, None, and arrays of integers or "
            f"booleans; got {type(part).__name__} with dtype {array.dtype}"
        )
    return array


def _axes_taken(part: Any) -> int:
    if isinstance(part, np.ndarray):
        return part.ndim if part.dtype == bool else 1
    return int(isinstance(part, slice))


def _before_frames(parts: list[Any], batch_axes: int, frame_axes: int) -> list[Any]:
    """The parts that fall on the batch, with a slice for each axis that `...` stands for."""
    axes, taken = batch_axes + frame_axes, sum(map(_axes_taken, parts))
    if taken > axes:
        raise IndexError(f"too many indices: the array has {axes} axes, but {taken} were indexed")
    dots = [i for i, part in enumerate(parts) if part is ...]
    if len(dots) > 1:
        raise IndexError("an index can have only a single ellipsis ('...')")
    # The `...` stays: even where it stands for no axis, it keeps arrays apart.
    gap = dots[0] if dots else len(parts)
    kept, axis = [], 0
    for part in [*parts[:gap], *[slice(None)] * (axes - taken), *parts[gap:]]:
        axis += _axes_taken(part)
        if axis <= batch_axes:
            kept.append(part)
        elif part is not ... and not _is_whole(part):
            raise IndexError(
                f"the index reaches inside a frame, which is the last {frame_axes} axes; "
                "read whole frames first and index the result, as in frames[i][..., 0]"
            )
    return kept


def _select(parts: list[Any], batch: tuple[int, ...]) -> Places:
    # NumPy checks the index, and lays out the result, on a stand-in that has no memory.
    shape = np.shape(np.broadcast_to(False, batch)[tuple(parts)])
    places = np.zeros(shape, np.intp)
    if places.size == 0:
        return places
    fancy = [i for i, part in enumerate(parts) if isinstance(part, np.ndarray)]
    plain = sum(part is None or isinstance(part, slice) for part in parts)
    # The arrays' axes stand where the arrays do if those are side by side, and otherwise first.
    together = bool(fancy) and fancy[-1] - fancy[0] == len(fancy) - 1
    before = sum(part is not ... for part in parts[: fancy[0]]) if together else 0
    plain_axes = iter([*range(before), *range(before + len(shape) - plain, len(shape))])

    axis = 0
    for part in parts:
        if isinstance(part, np.ndarray):
            picks = [part] if part.dtype != bool else np.nonzero(part) if part.ndim else []
            after = plain - before
        elif part is not ...:
            picks = [] if part is None else [np.arange(*part.indices(batch[axis]))]
            after = len(shape) - 1 - next(plain_axes)
        else:
            continue
        for pick in picks:
            offsets = pick.astype(np.intp) % batch[axis] * math.prod(batch[axis + 1 :])
            places += np.reshape(offsets, pick.shape + (1,) * after)
            axis += 1
    return places
