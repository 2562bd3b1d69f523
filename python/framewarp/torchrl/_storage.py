"""The storage: upstream's, with `PackedTensor`s for its image leaves."""

import functools
import math
import os
import tempfile
from collections.abc import Callable, Mapping
from multiprocessing.context import get_spawning_popen
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch
import torchrl.data
from tensordict import is_tensor_collection
from torch.utils._pytree import keystr, tree_map_with_path

import framewarp as fw
from framewarp._images import image_layout, nbytes_stored, sharing_array
from framewarp.torchrl._tensors import PackedTensor, deferring

_FRAMES_FILE = "frames.fw"
_FRAMES_KEY = "_frames"
#: The other leaves are saved apart, so that upstream's storage raises and does not load them alone.
_OTHERS = "without_frames"
_UPSTREAMS_FILE = "storage_metadata.json"
_SHARED_BUFFER = "sharing between processes, as with shared=True or a collector with workers"


class _Checkpointer(torchrl.data.TensorStorageCheckpointer):  # type: ignore[misc]
    """A file of `fw.save` for the images, and a folder of upstream's for the other leaves."""

    def dumps(self, storage: "LazyTensorStorage", path: str | Path) -> None:
        file, frames = Path(path, _FRAMES_FILE), storage._frames()
        if self._save_hooks or not frames:  # A hook must see the pixels.
            super().dumps(storage, path)
            file.unlink(missing_ok=True)
        else:
            file.parent.mkdir(exist_ok=True)
            fw.save(file, **frames)  # If the disk is too full for it, an older dump stays whole.
            super().dumps(storage._without_frames(), Path(path, _OTHERS))
            Path(path, _UPSTREAMS_FILE).unlink(missing_ok=True)

    def loads(self, storage: "LazyTensorStorage", path: str | Path) -> None:
        # The frames' presence proves nothing: upstream's `dumps` leaves older ones in place.
        if Path(path, _UPSTREAMS_FILE).exists() or not Path(path, _OTHERS).exists():
            super().loads(storage, Path(path))
        else:
            load = functools.partial(super().loads, path=Path(path, _OTHERS))
            storage._load_with(fw.load(Path(path, _FRAMES_FILE)), load)


class LazyTensorStorage(torchrl.data.LazyTensorStorage):  # type: ignore[misc]
    """TorchRL's `LazyTensorStorage`, with its arguments, for one process and the CPU."""

    _default_checkpointer = _Checkpointer
    _storage: Any
    device: Any

    def __init__(
        self,
        max_size: int,
        *,
        device: torch.device | str = "cpu",
        ndim: int = 1,
        compilable: bool = False,
        consolidated: bool = False,
        shared_init: bool = False,
        cleanup_memmap: bool = True,
    ) -> None:
        _check_device(device)
        asked = {"compilable": compilable, "consolidated": consolidated, "shared_init": shared_init}
        for name, value in asked.items():
            if value:
                _refuse(f"{name}=True")
        super().__init__(max_size, device=device, ndim=ndim, cleanup_memmap=cleanup_memmap)
        self._process = os.getpid()

    @property
    def nbytes_stored(self) -> int:
        """The bytes held for all leaves, packed or not."""
        others = self._without_frames()._content_leaves()
        return nbytes_stored(self._frames().values()) + sum(leaf.nbytes for leaf in others)

    def _init(self, data: Any) -> None:
        device = data.device if self.device == "auto" else self.device
        _check_device(device)
        self.device = torch.device("meta")  # There upstream lays out the leaves without memory.
        try:
            super()._init(data)
        finally:
            self.device, self.initialized = device, False
        laid_out, self._storage = self._storage, None
        self._storage, self.initialized = self._packed(laid_out, device=device), True

    def _packed(self, leaves: Any, **options: Any) -> Any:
        """`leaves` with their images packed, and with memory for the others if they have none."""
        batch_axes = leaves.ndim if is_tensor_collection(leaves) else self.ndim
        arrays: list[fw.FrameArray] = []

        def pack(_: str, leaf: torch.Tensor) -> torch.Tensor:
            dtype = str(leaf.dtype).removeprefix("torch.")
            layout = image_layout(leaf.shape[batch_axes:], dtype)
            if layout is None or isinstance(leaf, PackedTensor):
                return torch.empty_like(leaf, device="cpu") if leaf.is_meta else leaf
            arrays.append(sharing_array(tuple(leaf.shape), dtype, layout, arrays))
            packed = PackedTensor.of(arrays[-1])
            if not leaf.is_meta:
                rows = math.ceil(len(self) / leaf.shape[1 : self.ndim].numel())
                packed[:rows] = leaf[:rows]
            return packed

        return _map(pack, leaves, **options)

    def __getitem__(self, index: Any) -> Any:
        if not (isinstance(index, tuple) and all(isinstance(each, torch.Tensor) for each in index)):
            return self.get(index)
        with deferring():  # `SliceSampler` reads the flags of its batch in this way.
            return self.get(index)

    def get(self, indices: Any) -> Any:
        self._check_process()
        return super().get(indices)

    def set(self, cursor: Any, data: Any, *, set_cursor: bool = True) -> None:
        self._check_process()
        super().set(cursor, data, set_cursor=set_cursor)

    def state_dict(self) -> dict[str, Any]:
        """Upstream's for the other leaves, and the images as the bytes that `fw.save` writes."""
        state: dict[str, Any] = self._without_frames().state_dict()
        if not (frames := self._frames()):
            return state
        with tempfile.TemporaryDirectory() as folder:
            fw.save(file := Path(folder, _FRAMES_FILE), **frames)
            return {_OTHERS: state, _FRAMES_KEY: torch.from_numpy(np.fromfile(file, np.uint8))}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load what this class or upstream's gave."""
        if _FRAMES_KEY not in state_dict:
            super().load_state_dict(state_dict)
            if self.initialized:
                self._storage = self._packed(self._storage)
            return
        with tempfile.TemporaryDirectory() as folder:
            state_dict[_FRAMES_KEY].numpy(force=True).tofile(file := Path(folder, _FRAMES_FILE))
            frames = fw.load(file)
        self._load_with(frames, lambda bare: bare.load_state_dict(state_dict[_OTHERS]))

    def __getstate__(self) -> dict[str, Any]:
        if get_spawning_popen() is not None:
            _refuse("sharing between processes")
        state: dict[str, Any] = self._without_frames().__getstate__()
        return state | {_FRAMES_KEY: self._frames()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        frames = state.pop(_FRAMES_KEY)
        super().__setstate__(state)
        self._process = os.getpid()
        if frames:
            self._storage = _with_frames(self._storage, frames)

    def _frames(self) -> dict[str, fw.FrameArray]:
        frames = {}

        def note(name: str, leaf: torch.Tensor) -> torch.Tensor:
            if isinstance(leaf, PackedTensor):
                frames[name] = leaf.frames.array
            return leaf

        _map(note, self._storage)
        return frames

    def _without_frames(self) -> Any:
        """Upstream's storage over the same length and leaves, with each image of width 0."""

        def strip(_: str, leaf: torch.Tensor) -> torch.Tensor:
            if not isinstance(leaf, PackedTensor):
                return leaf
            return torch.empty(*leaf.shape[:-1], 0, dtype=leaf.dtype, device="cpu")

        bare: Any = object.__new__(torchrl.data.LazyTensorStorage)
        bare.__dict__.update(vars(self), _storage=_map(strip, self._storage))
        return bare

    def _load_with(self, frames: Mapping[str, fw.FrameArray], load: Callable[[Any], None]) -> None:
        """Take `frames`, and the other leaves that `load` gives to a storage without frames."""
        for name, own in self._frames().items():
            saved = frames.get(name)
            if saved is None or (saved.shape, saved.dtype) != (own.shape, own.dtype):
                raise ValueError(f"the storage has {own!r} for {name!r}, but {saved!r} was saved")
        load(bare := self._without_frames())
        self.__dict__.update(vars(bare), _storage=_with_frames(bare._storage, frames))

    def attach(self, buffer: Any) -> None:
        if isinstance(buffer, torchrl.data.ReplayBuffer):
            if buffer.shared:
                _refuse(_SHARED_BUFFER)
            # `share` tells the storage nothing, and collectors call it before they start workers.
            buffer.share = functools.partial(_share, buffer)
        super().attach(buffer)

    def _share_memory_(self) -> None:
        _refuse("sharing between processes, as a data set for a DataLoader")

    def _make_init_directory(self) -> None:
        _refuse("sharing between processes")

    def _check_process(self) -> None:
        # A fork shares the length with its parent, but not the frames.
        if os.getpid() != self._process:
            _refuse("sharing between processes")


def _map(function: Callable[[str, torch.Tensor], torch.Tensor], leaves: Any, **options: Any) -> Any:
    """`leaves`, with `function(name, tensor)` for each tensor."""

    def apply(name: str, leaf: Any) -> Any:
        return function(name, leaf) if isinstance(leaf, torch.Tensor) else leaf

    if not is_tensor_collection(leaves):
        return tree_map_with_path(lambda path, leaf: apply(f"data{keystr(path)}", leaf), leaves)
    return leaves.named_apply(
        lambda key, leaf: apply(_name(key), leaf), nested_keys=True, filter_empty=False, **options
    )


def _name(key: str | tuple[str, ...]) -> str:
    return "data" + "".join(f"[{part!r}]" for part in ((key,) if isinstance(key, str) else key))


def _with_frames(leaves: Any, frames: Mapping[str, fw.FrameArray]) -> Any:
    return _map(
        lambda name, leaf: PackedTensor.of(frames[name]) if name in frames else leaf, leaves
    )


def _share(buffer: Any, shared: bool = True) -> Any:
    if shared and isinstance(buffer.storage, LazyTensorStorage):  # `set_storage` may replace it.
        _refuse(_SHARED_BUFFER)
    return type(buffer).share(buffer, shared)


def _check_device(device: torch.device | str | None) -> None:
    if device not in ("auto", None) and torch.device(device).type != "cpu":
        _refuse(f"device={str(device)!r}: its frames lie in the CPU's memory")


def _refuse(what: str) -> NoReturn:
    raise ValueError(
        f"framewarp's LazyTensorStorage cannot serve {what}; use TorchRL's own storage for that"
    )
