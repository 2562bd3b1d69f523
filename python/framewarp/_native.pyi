from collections.abc import Callable, Sequence
from os import PathLike
from typing import IO, Any, Literal, Protocol, SupportsFloat, SupportsIndex, TypeAlias, final

import numpy as np
from numpy.typing import DTypeLike, NDArray

__all__ = [
    "FileLock",
    "FilePieces",
    "HeldFrames",
    "Inflater",
    "Mailboxes",
    "Pipeline",
    "PlaneArray",
    "PlanePool",
    "Screens",
    "__version__",
    "available_backends",
    "backend",
    "blur_sample",
    "center_crop",
    "copy_into",
    "crop",
    "downsample",
    "grayscale",
    "load_planes",
    "load_pool",
    "lookup",
    "map_file",
    "max_pool",
    "noise_lines",
    "pad",
    "png_size",
    "push_frames",
    "random_crop",
    "random_shift",
    "read_file",
    "resize",
    "resize_shorter_side",
    "resize_with_pad",
    "to_float",
    "usable_cores",
    "warp_pngs",
]

class _Tensor(Protocol):
    def __dlpack__(self) -> Any: ...

_Array: TypeAlias = NDArray[Any] | _Tensor
_Layout: TypeAlias = Literal["HW", "HWC", "CHW"]
_Formula: TypeAlias = Literal["opencv", "gymnasium", "float32", "dreamer"]
_Order: TypeAlias = Literal["rgb", "bgr"]
_Method: TypeAlias = Literal[
    "area", "linear", "nearest", "pillow_bilinear", "pillow_bicubic", "pillow_lanczos"
]
_Pillow: TypeAlias = Literal[12, 13]
_Lines: TypeAlias = Literal["vertical", "horizontal", "both", "none"]
_Ints: TypeAlias = Sequence[SupportsIndex]
_PerChannel: TypeAlias = SupportsFloat | Sequence[SupportsFloat] | _Array | None
_Seed: TypeAlias = (
    int
    | Sequence[int]
    | np.random.SeedSequence
    | np.random.BitGenerator
    | np.random.Generator
    | np.random.RandomState
    | None
)

__version__: str

def backend() -> Literal["avx512", "avx2", "neon", "portable"]: ...
def available_backends() -> list[str]: ...
def push_frames(stacks: NDArray[np.uint8], frames: NDArray[np.uint8], run: int, /) -> None: ...
def png_size(path: str) -> tuple[int, int]: ...
def warp_pngs(
    pipeline: Pipeline, paths: list[str], previous: list[str] | None, size: tuple[int, int]
) -> NDArray[Any]: ...
def blur_sample(frames: NDArray[np.uint8], out: NDArray[np.float32]) -> None: ...
def grayscale(
    frames: _Array,
    *,
    formula: _Formula = "opencv",
    order: _Order = "rgb",
    keep_dim: bool = False,
    layout: _Layout | None = None,
    out: _Array | None = None,
) -> NDArray[np.uint8]: ...
def max_pool(a: _Array, b: _Array, *, out: _Array | None = None) -> NDArray[np.uint8]: ...
def resize(
    frames: _Array,
    size: _Ints,
    *,
    method: _Method = "area",
    pillow: _Pillow = 13,
    layout: _Layout | None = None,
    out: _Array | None = None,
) -> NDArray[Any]: ...
def resize_shorter_side(
    frames: _Array,
    length: SupportsIndex,
    *,
    method: _Method = "pillow_bilinear",
    pillow: _Pillow = 13,
    layout: _Layout | None = None,
    out: _Array | None = None,
) -> NDArray[Any]: ...
def resize_with_pad(
    frames: _Array,
    size: _Ints,
    *,
    method: _Method = "pillow_bilinear",
    pillow: _Pillow = 13,
    value: SupportsFloat = 0,
    layout: _Layout | None = None,
    out: _Array | None = None,
) -> NDArray[Any]: ...
def center_crop(
    frames: _Array, size: SupportsIndex | _Ints, *, layout: _Layout | None = None
) -> NDArray[Any]: ...
def random_crop(
    frames: _Array,
    size: SupportsIndex | _Ints,
    *,
    rng: _Seed = None,
    layout: _Layout | None = None,
    out: _Array | None = None,
) -> NDArray[Any]: ...
def random_shift(
    frames: _Array,
    pad: SupportsIndex,
    *,
    rng: _Seed = None,
    layout: _Layout | None = None,
    out: _Array | None = None,
) -> NDArray[Any]: ...
def crop(
    frames: _Array,
    top: SupportsIndex,
    left: SupportsIndex,
    height: SupportsIndex,
    width: SupportsIndex,
    *,
    layout: _Layout | None = None,
) -> NDArray[Any]: ...
def downsample(
    frames: _Array, step: SupportsIndex | _Ints, *, layout: _Layout | None = None
) -> NDArray[Any]: ...
def pad(
    frames: _Array,
    *,
    top: SupportsIndex = 0,
    bottom: SupportsIndex = 0,
    left: SupportsIndex = 0,
    right: SupportsIndex = 0,
    value: SupportsFloat = 0,
    layout: _Layout | None = None,
    out: _Array | None = None,
) -> NDArray[Any]: ...
def lookup(frames: _Array, table: _Array, *, out: _Array | None = None) -> NDArray[np.uint8]: ...
def noise_lines(
    frames: _Array,
    kind: _Lines,
    *,
    rng: _Seed = None,
    width: SupportsIndex = 5,
    color: _Ints = ...,
    layout: _Layout | None = None,
    out: _Array | None = None,
) -> NDArray[Any]: ...
def to_float(
    frames: _Array,
    *,
    mean: _PerChannel = None,
    std: _PerChannel = None,
    layout: _Layout | None = None,
    out: _Array | None = None,
) -> NDArray[np.float32]: ...

@final
class FileLock:
    def __new__(cls, path: PathLike[str]) -> FileLock: ...
    def try_lock(self) -> bool: ...
    def close(self) -> None: ...

@final
class Inflater:
    def __new__(cls, deflated: IO[bytes], size: int, crc: int) -> Inflater: ...
    def read(self, count: int, /) -> bytes: ...

def usable_cores() -> int: ...

@final
class Mailboxes:
    def __new__(cls, memory: NDArray[np.uint8], count: int) -> Mailboxes: ...
    def capacity(self) -> int: ...
    def round(self) -> int: ...
    def post(self, requests: list[bytes], tag: int) -> None: ...
    def answer(self, worker: int, message: bytes) -> bool: ...
    def tag(self, worker: int) -> int: ...
    def all_answered(self) -> bool: ...
    def read(self, worker: int) -> bytes: ...
    def watch(self, worker: int, microseconds: int) -> float: ...

@final
class Pipeline:
    def __new__(cls) -> Pipeline: ...
    def grayscale(
        self, *, formula: _Formula = "opencv", order: _Order = "rgb", keep_dim: bool = False
    ) -> Pipeline: ...
    def max_pool(self) -> Pipeline: ...
    def resize(
        self, size: _Ints, *, method: _Method = "area", pillow: _Pillow = 13
    ) -> Pipeline: ...
    def resize_shorter_side(
        self, length: SupportsIndex, *, method: _Method = "pillow_bilinear", pillow: _Pillow = 13
    ) -> Pipeline: ...
    def resize_with_pad(
        self,
        size: _Ints,
        *,
        method: _Method = "pillow_bilinear",
        pillow: _Pillow = 13,
        value: SupportsFloat = 0,
    ) -> Pipeline: ...
    def center_crop(self, size: SupportsIndex | _Ints) -> Pipeline: ...
    def random_crop(self, size: SupportsIndex | _Ints) -> Pipeline: ...
    def random_shift(self, pad: SupportsIndex) -> Pipeline: ...
    def crop(
        self, top: SupportsIndex, left: SupportsIndex, height: SupportsIndex, width: SupportsIndex
    ) -> Pipeline: ...
    def downsample(self, step: SupportsIndex | _Ints) -> Pipeline: ...
    def pad(
        self,
        *,
        top: SupportsIndex = 0,
        bottom: SupportsIndex = 0,
        left: SupportsIndex = 0,
        right: SupportsIndex = 0,
        value: SupportsFloat = 0,
    ) -> Pipeline: ...
    def lookup(self, table: _Array) -> Pipeline: ...
    def noise_lines(
        self, kind: _Lines, *, width: SupportsIndex = 5, color: _Ints = ...
    ) -> Pipeline: ...
    def channels_first(self) -> Pipeline: ...
    def to_float(self, *, mean: _PerChannel = None, std: _PerChannel = None) -> Pipeline: ...
    def output_shape(
        self, shape: _Ints, *, layout: _Layout | None = None, dtype: DTypeLike | None = None
    ) -> tuple[int, ...]: ...
    def __call__(
        self,
        frames: _Array,
        other: _Array | None = None,
        /,
        *,
        layout: _Layout | None = None,
        out: _Array | None = None,
        rng: _Seed = None,
        threads: SupportsIndex = 1,
    ) -> NDArray[Any]: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    @property
    def _pools(self) -> bool: ...
    @property
    def _has_random_step(self) -> bool: ...
    @property
    def _depends_on_rng(self) -> bool: ...
    @property
    def _only_moves_values(self) -> bool: ...
    def _steps(self) -> list[tuple[str, dict[str, Any]]]: ...

@final
class Screens:
    def __new__(cls, shape: Sequence[int], pools_into: int | None) -> Screens: ...
    def paint(self, slot: int, indices: NDArray[np.uint8], /) -> bool: ...
    def learn(
        self, slot: int, indices: NDArray[np.uint8], colours: NDArray[np.uint8], /
    ) -> None: ...
    def put(self, slot: int, colours: NDArray[np.uint8], /) -> None: ...
    def image(self, slot: int, /) -> NDArray[np.uint8]: ...
    def observe(self, shape: Sequence[int], both: bool, /) -> NDArray[np.uint8]: ...

@final
class PlanePool:
    def __new__(cls, plane_size: int) -> PlanePool: ...
    @property
    def plane_size(self) -> int: ...
    @property
    def is_mapped(self) -> bool: ...
    @property
    def nbytes(self) -> int: ...
    def add_array(self, planes: int) -> PlaneArray: ...

@final
class PlaneArray:
    @property
    def pool(self) -> PlanePool: ...
    @property
    def key(self) -> int: ...
    @property
    def planes(self) -> int: ...
    def read(
        self,
        places: bytes,
        format: _Format,
        shape: Sequence[int],
        out: object,
        then: tuple[Pipeline, str, object] | None,
        threads: int,
    ) -> Any: ...
    def write(
        self,
        places: bytes,
        sources: bytes,
        row: int,
        format: _Format,
        pixels: NDArray[Any],
        unless_changed: HeldFrames | None,
    ) -> bool: ...
    def write_row(self, row: int, len: int, format: _Format, pixels: NDArray[Any]) -> None: ...
    def hold(self, places: bytes, format: _Format) -> HeldFrames: ...
    def hold_row(self, row: int, len: int, format: _Format) -> HeldFrames: ...
    def put(self, places: bytes, held: HeldFrames) -> None: ...

_Format: TypeAlias = tuple[int, bool, np.dtype[Any]]
_Opened: TypeAlias = tuple[bytes, int, list[dict[int, PlaneArray]]]

@final
class HeldFrames:
    def restore(self) -> None: ...

@final
class FilePieces:
    def __new__(cls, description: bytes, pools: Sequence[PlanePool]) -> FilePieces: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: int, /) -> bytes: ...

def copy_into(out: object, result: NDArray[Any]) -> Any: ...
def load_planes(saved: bytes) -> dict[int, PlaneArray]: ...
def load_pool(index: bytes, blocks: list[bytes]) -> dict[int, PlaneArray]: ...
def read_file(read: Callable[[int], bytes], size: int) -> _Opened: ...
def map_file(bytes: NDArray[np.uint8]) -> _Opened: ...
