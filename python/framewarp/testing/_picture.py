"""Arrays of any shape, drawn side by side under captions."""

import math
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from framewarp.testing._values import unequal

try:
    import cv2
except ImportError as error:
    raise ImportError(f"cannot import cv2 ({error}); pip install opencv-python-headless") from error

_MARGIN, _GAP = 16, 2
_CAPTION_HEIGHT = 44
_FONT = cv2.FONT_HERSHEY_SIMPLEX, 0.5
_PAPER, _INK, _MARK = 245, (30, 30, 30), (255, 0, 0)
#: A difference is magnified to about this many pixels a side.
_PANEL_SIDE = 420
_MAX_TILES = 16

Image: TypeAlias = NDArray[np.uint8]


def can_write(suffix: str) -> bool:
    """Whether `save` can write files of this kind. OpenCV knows some that hold no colour."""
    try:
        return suffix.isascii() and bool(cv2.imencode(suffix, np.zeros((64, 64, 3), np.uint8))[0])
    except cv2.error:
        return False


def save(panels: list[Image], path: Path) -> None:
    if not can_write(path.suffix):
        raise ValueError(f"path must name an image file, such as difference.png; got {path}")
    height = max(len(panel) for panel in panels)
    picture = np.hstack([_pad(panel, 0, height - len(panel), 0, 0) for panel in panels])
    picture = _pad(picture, _MARGIN, _MARGIN, _MARGIN, 0)
    encoded, data = cv2.imencode(path.suffix, picture[..., ::-1])
    if not encoded:
        raise ValueError(f"OpenCV cannot write this picture as {path.suffix}; try .png")
    path.write_bytes(data.tobytes())


def frame_panel(caption: str, frames: Image) -> Image:
    return _panel(caption, _shape(frames), _grid(_rgb(_tiles(frames))), zoom=2)


def difference_panels(title: str, reference: NDArray[Any], candidate: NDArray[Any]) -> list[Image]:
    """Both arrays and, if they have one shape, the places where they differ in red."""
    arrays = {"Reference": reference, "Candidate": candidate}
    tiles = [_tiles(array) for array in arrays.values()]
    captions = [(f"{name}: {title}", f"{_shape(a)}, {a.dtype}") for name, a in arrays.items()]
    if reference.shape == candidate.shape:
        wrong: Any = unequal(*tiles).any(axis=-1)
        # If there is no room for all, those that differ go first.
        shown = np.sort(np.argsort(~wrong.any(axis=(1, 2)), kind="stable")[:_MAX_TILES])
        images = _as_bytes([each[shown] for each in tiles])
        faint = 160 + images[0].min(axis=-1, keepdims=True) // 4
        images.append(np.where(wrong[shown, ..., None], np.array(_MARK, np.uint8), faint))
        share = f", in {len(shown)} of {len(wrong)} frames" if len(shown) < len(wrong) else ""
        captions.append(("Where they differ", f"in red{share}"))
    else:
        images = _as_bytes([each[:_MAX_TILES] for each in tiles])
    grids = [_grid(_rgb(image)) for image in images]
    zoom = min(max(1, _PANEL_SIDE // max(max(grid.shape[:2]) for grid in grids)), 32)
    return [_panel(*lines, grid, zoom) for lines, grid in zip(captions, grids, strict=True)]


def _tiles(array: NDArray[Any]) -> NDArray[Any]:
    """As `(count, height, width, 1 or 3)`. A vector is one row, and 3 on the last axis is RGB."""
    if array.ndim >= 3 and array.shape[-1] == 3:
        return array.reshape(-1, *array.shape[-3:])
    if array.ndim >= 3 and array.shape[-1] < min(array.shape[-3:-1]):
        array = np.moveaxis(array, -1, -3)
    return array.reshape(-1, *np.atleast_2d(array).shape[-2:], 1)


def _as_bytes(arrays: list[NDArray[Any]]) -> list[Image]:
    """Bytes as they are. Others are spread over 0 to 255, by one scale if they have one dtype."""
    if len({array.dtype for array in arrays}) > 1:
        return [_as_bytes([array])[0] for array in arrays]
    if arrays[0].dtype == np.uint8:
        return arrays
    floats = [array.astype(np.float64) for array in arrays]
    finite = np.concatenate([array[np.isfinite(array)] for array in floats])
    ends = (finite.min(), finite.max()) if finite.size else (0, 1)
    return [np.nan_to_num(np.interp(array, ends, (0, 255))).astype(np.uint8) for array in floats]


def _rgb(tiles: Image) -> Image:
    return np.broadcast_to(tiles, (*tiles.shape[:3], 3))


def _grid(tiles: Image) -> Image:
    count = len(tiles)
    columns = math.ceil(math.sqrt(count))
    gap = _GAP if count > 1 else 0
    room = (0, -count % columns), (0, gap), (0, gap), (0, 0)
    padded = np.pad(tiles, room, constant_values=_PAPER)
    return np.vstack([np.hstack([*padded[at : at + columns]]) for at in range(0, count, columns)])


def _shape(array: NDArray[Any]) -> str:
    return " x ".join(map(str, array.shape))


def _panel(caption: str, subtitle: str, image: Image, zoom: int) -> Image:
    # OpenCV's font has ASCII alone.
    lines = [line.encode("ascii", "backslashreplace").decode() for line in (caption, subtitle)]
    image = image.repeat(zoom, 0).repeat(zoom, 1)
    overhang = max(cv2.getTextSize(line, *_FONT, 1)[0][0] for line in lines) - image.shape[1]
    panel = np.ascontiguousarray(_pad(image, _CAPTION_HEIGHT, 0, 0, max(overhang, 0) + _MARGIN))
    for line, baseline in zip(lines, (14, 34), strict=True):
        cv2.putText(panel, line, (0, baseline), *_FONT, _INK, 1, cv2.LINE_AA)
    return panel


def _pad(image: Image, top: int, bottom: int, left: int, right: int) -> Image:
    return np.pad(image, ((top, bottom), (left, right), (0, 0)), constant_values=_PAPER)
