"""Tensors whose pixels lie in a `FrameArray`, and are decoded only when something reads them.

TorchRL reaches into a storage from many places: it takes `storage[:]` to read one column, and
writes through such views. With these tensors as the image leaves, all of that stays its own code.
"""

import contextlib
import math
import weakref
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from framewarp import FrameArray

_aten = torch.ops.aten
_CPU = torch.device("cpu")
#: A long copy goes in parts of about this many values, so that it never unpacks the whole.
_PART = 2**24
_is_deferring = ContextVar("is_deferring", default=False)


@contextlib.contextmanager
def deferring() -> Iterator[None]:
    """Within this, indexing a `PackedTensor` with tensors decodes nothing yet."""
    token = _is_deferring.set(True)
    try:
        yield
    finally:
        _is_deferring.reset(token)


class Frames:
    """A `FrameArray` whose frames are numbered in order. It is the memory of `PackedTensor`s."""

    def __init__(self, array: FrameArray) -> None:
        self.array, axes = array, len(array.layout)
        self.batch, self.frame = array.shape[:-axes], array.shape[-axes:]
        self.frame_size = math.prod(self.frame)
        self.numbers = torch.arange(math.prod(self.batch), dtype=torch.int32, device=_CPU)
        self.deferred: weakref.WeakSet[_Read] = weakref.WeakSet()

    def read(self, numbers: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(self.array.get(self._index(numbers)))

    def write(self, numbers: torch.Tensor, pixels: torch.Tensor) -> None:
        for read in list(self.deferred):
            read.result()
        self.array[self._index(numbers)] = pixels.numpy(force=True)

    def _index(self, numbers: torch.Tensor) -> Any:
        if numbers.ndim == 0 and len(self.batch) == 1:
            return int(numbers)  # The array's quickest index.
        return np.unravel_index(numbers.numpy(), self.batch)


class _Unread(torch.Tensor):
    """A tensor without memory. What goes past PyTorch's dispatcher gets the unpacked values."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def unpacked(self) -> torch.Tensor:
        raise NotImplementedError

    def numpy(self, *, force: bool = False) -> np.ndarray:
        pixels = self.unpacked().numpy().view()
        pixels.flags.writeable = False  # A write to this copy would be lost.
        return pixels

    def tolist(self) -> Any:
        return self.unpacked().tolist()

    def __dlpack__(self, **options: Any) -> Any:
        return self.unpacked().__dlpack__(**options)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.unpacked().__reduce_ex__(protocol)  # type: ignore[no-untyped-call]

    def __deepcopy__(self, memo: Any) -> torch.Tensor:
        return self.unpacked().clone()

    def data_ptr(self) -> int:
        raise RuntimeError("these frames are packed, so they have no address; clone() them first")

    def share_memory_(self) -> Any:
        raise RuntimeError("these frames are packed, so they cannot be shared; clone() them first")

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if self.ndim == 0 else object.__format__(self, spec)

    def __repr__(self) -> str:  # type: ignore[override]
        return f"{type(self).__name__}(shape={tuple(self.shape)}, dtype={self.dtype})"


class PackedTensor(_Unread):
    """A view of `Frames`, with the strides that it would have if they lay unpacked in order.

    Its first `_outer` axes go from frame to frame, and the others stay inside one.
    """

    frames: Frames
    _outer: int

    @staticmethod
    def of(array: FrameArray) -> "PackedTensor":
        whole = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name), device="meta")
        return _view(Frames(array), whole, array.ndim - len(array.layout))

    def unpacked(self) -> torch.Tensor:
        return self._within(self.frames.read(self._numbers()))

    def __setitem__(self, index: Any, value: Any) -> None:
        if type(index) is int and self._outer and isinstance(value, torch.Tensor):
            self._assign(self._numbers()[index], value)  # An `add`, without two dispatches.
        else:
            super().__setitem__(index, value)

    def _numbers(self) -> torch.Tensor:
        """The frame at each place of the outer axes."""
        size, outer = self.frames.frame_size, self._outer
        strides = [stride // size for stride in self.stride()[:outer]]
        first = int(self.storage_offset()) // size
        return self.frames.numbers.as_strided(self.shape[:outer], strides, first)

    def _within(self, frames: torch.Tensor) -> torch.Tensor:
        """This view's part of whole, unpacked `frames`."""
        batch = frames.ndim - len(self.frames.frame)
        shape = frames.shape[:batch] + self.shape[self._outer :]
        strides = frames.stride()[:batch] + self.stride()[self._outer :]
        return frames.as_strided(shape, strides, self.storage_offset() % self.frames.frame_size)

    def _assign(self, numbers: torch.Tensor, values: torch.Tensor) -> None:
        """Write `values` to this view's part of the frames that have these `numbers`."""
        inner, values = self.shape[self._outer :], _plain(values)
        if self.is_floating_point():  # The array itself refuses what an integer cannot hold.
            values = values.to(self.dtype)
        if inner == self.frames.frame and self.stride()[self._outer :] == _strides(inner):
            self.frames.write(numbers, values)
        else:
            frames = self.frames.read(numbers)
            self._within(frames).copy_(values)
            self.frames.write(numbers, frames)

    def _picks_frames(self, indices: list[torch.Tensor | None]) -> bool:
        masks = [index for index in indices if index is not None and _is_mask(index)]
        return len(indices) + sum(mask.ndim - 1 for mask in masks) <= self._outer

    def _viewed(self, operation: Any, args: Any, kwargs: Any) -> Any:
        """The packed views that `operation` gives, or None if one would straddle frames."""
        size = self.frames.frame_size
        stand_in = torch.empty(self.frames.array.size, dtype=self.dtype, device="meta")
        stand_in = stand_in.as_strided(self.shape, self.stride(), self.storage_offset())
        result = operation(stand_in, *args, **kwargs)
        views = result if isinstance(result, list) else [result]
        outers = [_outer_axes(view, size) if view.dtype == self.dtype else None for view in views]
        if None in outers:
            return None
        packed = [_view(self.frames, *pair) for pair in zip(views, outers, strict=True)]
        return packed if isinstance(result, list) else packed[0]

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if (result := operation.decompose(*args, **kwargs)) is not NotImplemented:
            return result
        first, *rest = args
        if operation is _aten.copy_.default:
            return _copy(first, rest[0])
        if operation is _aten._foreach_copy_.default:
            for target, source in zip(first, rest[0], strict=True):
                _copy(target, source)
            return None
        if not isinstance(first, PackedTensor):
            return _on_unpacked(operation, args, kwargs)
        if operation is _aten.index.Tensor and first._picks_frames(rest[0]):
            read = _Read(first, _aten.index(first._numbers(), rest[0]))
            return _Deferred.of(read) if _is_deferring.get() else read.result()
        is_put = operation is _aten.index_put_.default and not any(rest[2:])  # It may accumulate.
        if is_put and first._picks_frames(rest[0]):
            first._assign(_aten.index(first._numbers(), rest[0]), rest[1])
            return first
        if not operation.is_view:
            return _on_unpacked(operation, args, kwargs)
        with torch.inference_mode(first.is_inference()):  # A view must be of its base's kind.
            views = first._viewed(operation, rest, kwargs)
            return _Snapshot.viewing(operation, args, kwargs) if views is None else views


class _Read:
    """Frames of `source`, as they are now. A write to them first has this decode them."""

    def __init__(self, source: PackedTensor, numbers: torch.Tensor) -> None:
        self.source, self.numbers = source, numbers
        self._pixels: torch.Tensor | None = None

    def result(self) -> torch.Tensor:
        if self._pixels is None:
            self._pixels = self.source._within(self.source.frames.read(self.numbers)).contiguous()
        return self._pixels


class _Deferred(_Unread):
    """A copy of some frames, made when it is first used."""

    _read: _Read

    @staticmethod
    def of(read: _Read) -> "_Deferred":
        source = read.source
        shape = read.numbers.shape + source.shape[source._outer :]
        tensor = _Deferred._make_wrapper_subclass(_Deferred, shape, dtype=source.dtype, device=_CPU)
        tensor._read = read
        source.frames.deferred.add(read)
        return tensor

    def unpacked(self) -> torch.Tensor:
        return self._read.result()

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = tree_map_only(_Deferred, _plain, (args, kwargs or {}))
        return operation(*args, **kwargs)


class _Snapshot(_Unread):
    """Stands for a view that straddles frames. It is a copy, so it refuses writes."""

    _pixels: torch.Tensor

    @staticmethod
    def viewing(operation: Any, args: Any, kwargs: Any) -> Any:
        return tree_map_only(torch.Tensor, _Snapshot.of, _on_unpacked(operation, args, kwargs))

    @staticmethod
    def of(pixels: torch.Tensor) -> "_Snapshot":
        layout = pixels.shape, pixels.stride(), pixels.storage_offset()
        tensor = _Snapshot._make_wrapper_subclass(
            _Snapshot, *layout, dtype=pixels.dtype, device=_CPU
        )
        tensor._pixels = pixels
        return tensor

    def unpacked(self) -> torch.Tensor:
        return self._pixels

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if (result := operation.decompose(*args, **kwargs)) is not NotImplemented:
            return result
        if not operation.is_view:
            return _on_unpacked(operation, args, kwargs)
        with torch.inference_mode(args[0].is_inference()):
            return _Snapshot.viewing(operation, args, kwargs)


def _view(frames: Frames, like: torch.Tensor, outer: Any) -> PackedTensor:
    view = PackedTensor._make_wrapper_subclass(
        PackedTensor,
        like.shape,
        like.stride(),
        like.storage_offset(),
        dtype=like.dtype,
        device=_CPU,
    )
    view.frames, view._outer = frames, outer
    return view


def _outer_axes(view: torch.Tensor, frame_size: int) -> int | None:
    """How many first axes go from frame to frame, if the others stay inside one."""
    axes = list(zip(view.shape, view.stride(), strict=True))
    outer = 0
    while outer < len(axes) and (axes[outer][0] <= 1 or axes[outer][1] % frame_size == 0):
        outer += 1
    reach = sum((length - 1) * stride for length, stride in axes[outer:])
    return outer if view.storage_offset() % frame_size + reach < frame_size else None


def _copy(target: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    if target.numel() > _PART and target.ndim > 1 and len(target) > 1:
        rows = max(1, _PART * len(target) // target.numel())
        sources = torch.split(source.expand_as(target), rows)
        for parts in zip(torch.split(target, rows), sources, strict=True):
            _copy(*parts)
    elif isinstance(target, PackedTensor):
        target._assign(target._numbers(), source)
    else:
        target.copy_(_plain(source))
    return target


def _on_unpacked(operation: Any, args: Any, kwargs: Any) -> Any:
    """Run `operation` on unpacked copies, and write back those that it changes."""
    given = dict(zip((each.name for each in operation._schema.arguments), args, strict=False))
    given |= kwargs
    plain = tree_map(_plain, given)
    names = [a.name for a in operation._schema.arguments if a.alias_info and a.alias_info.is_write]
    written, changed = (tree_leaves([each.get(name) for name in names]) for each in (given, plain))
    if any(isinstance(tensor, _Snapshot) for tensor in written):
        raise RuntimeError(
            "this view of packed frames is read-only, as it mixes the axes of the batch and of a "
            "frame, or has another dtype; write through a view that does not, or clone() it"
        )
    result = operation(**plain)
    for tensor, values in zip(written, changed, strict=True):
        if isinstance(tensor, PackedTensor):
            tensor._assign(tensor._numbers(), values)
    return result


def _plain(value: Any) -> Any:
    return value.unpacked() if isinstance(value, _Unread) else value


def _is_mask(index: torch.Tensor) -> bool:
    return index.dtype in (torch.bool, torch.uint8)


def _strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
