"""Which of a replay buffer's arrays are images that gain from a `FrameArray`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from framewarp._frame_array import DTYPES, FrameArray, Layout
from framewarp._native import Pipeline

_DTYPE_NAMES = {dtype.name for dtype in DTYPES}
#: Below this are grids such as MiniGrid's, whose planes cost more than they save, and stacks of
#: vectors, which do not compress.
_SHORTEST_SIDE = 16


def image_layout(shape: tuple[int, ...], dtype: str) -> Layout | None:
    """How one observation's frames lie, if it has any. A wrong guess would only cost memory."""
    if dtype not in _DTYPE_NAMES or len(shape) < 2:
        return None
    layout: Layout = "HW" if len(shape) == 2 else "HWC" if shape[-1] < shape[-3] else "CHW"
    try:
        size = _plane_size(shape, layout)
    except ValueError:  # It is beyond the limits of a frame.
        return None
    return layout if min(size) >= _SHORTEST_SIDE else None


def sharing_array(
    shape: tuple[int, ...], dtype: str, layout: Layout, others: Iterable[FrameArray]
) -> FrameArray:
    """A new array that shares with one of `others`, if any has planes of its kind."""
    kind = np.dtype(dtype), _plane_size(shape, layout)
    share = next((other for other in others if _kind(other) == kind), None)
    return FrameArray(shape, dtype, layout=layout, share=share)


def nbytes_stored(arrays: Iterable[FrameArray]) -> int:
    """The bytes held by arrays that `sharing_array` made for one another."""
    return sum({_kind(array): array.nbytes_stored for array in arrays}.values())


def _kind(array: FrameArray) -> tuple[np.dtype[Any], tuple[int, ...]]:
    return array.dtype, _plane_size(array.shape, array.layout)


def _plane_size(shape: tuple[int, ...], layout: Layout) -> tuple[int, ...]:
    return Pipeline().channels_first().output_shape(shape, layout=layout)[-2:]
