"""Every operation on a given frame, each paired with the way to do it in OpenCV."""

from collections.abc import Iterable, Iterator
from typing import Any

import cv2
import numpy as np

import framewarp as fw
from benches import versus
from benches.screens import noise
from benches.versus import Case, Frame, resize_case

_GRAY_CODES = {
    ("rgb", 3): cv2.COLOR_RGB2GRAY,
    ("bgr", 3): cv2.COLOR_BGR2GRAY,
    ("rgb", 4): cv2.COLOR_RGBA2GRAY,
}
_TRUNCATING = {
    "gymnasium": np.array([0.2125, 0.7154, 0.0721]),
    "float32": np.array([0.299, 0.587, 0.114], np.float32),
    "dreamer": np.array([0.299, 0.587, 1 - (0.299 + 0.587)]),
}


def _resizes(frame: Frame, shape: str, sizes: Iterable[tuple[int, int]]) -> Iterator[Case]:
    height, width = frame.shape[:2]
    for size in sizes:
        way = "shrinking" if size[0] <= height and size[1] <= width else "growing"
        for method in versus.INTERPOLATION:
            operation = f"{method}, {way}" if size != (height, width) else "resize to the same size"
            if method == "nearest" or size == (height, width):
                operation += " (moves memory)"
            yield resize_case(f"{operation}: {shape} to {size[0]}x{size[1]}", [frame], size, method)


def _gray(frame: Frame, shape: str, order: Any, formula: Any) -> Case:
    code = _GRAY_CODES[order, frame.shape[2]]

    def truncated(frame: Frame) -> Frame:
        terms = frame[..., :3] * _TRUNCATING[formula]
        return (terms[..., 0] + terms[..., 1] + terms[..., 2]).astype(np.uint8)

    return Case(
        f"grayscale, {formula} formula: {shape}, {order}",
        [frame],
        lambda frame: fw.grayscale(frame, formula=formula, order=order),
        [lambda frame: cv2.cvtColor(frame, code)],
        oracle=None if formula == "opencv" else truncated,
    )


def _per_pixel(frame: Frame, shape: str) -> Iterator[Case]:
    other, table, palette = noise(*frame.shape, seed=1), noise(256), noise(256, 3)
    floats = np.arange(256, dtype=np.float32) / np.float32(255)
    scalar = np.full(4, 255.0)
    if frame.ndim == 2:
        color_map = palette[:, None]
        yield Case(
            f"lookup, palette: {shape}",
            [frame],
            lambda frame: fw.lookup(frame, palette),
            [lambda frame: cv2.applyColorMap(frame, color_map)],
        )
    elif frame.shape[2] >= 3:
        for formula in ("opencv", *_TRUNCATING):
            yield _gray(frame, shape, "rgb", formula)
        if frame.shape[2] == 3:
            yield _gray(frame, shape, "bgr", "opencv")
    yield Case(
        f"lookup: {shape}", [frame], lambda f: fw.lookup(f, table), [lambda f: cv2.LUT(f, table)]
    )
    yield Case(
        f"max_pool (moves memory): {shape}",
        [frame],
        lambda frame: fw.max_pool(frame, other),
        [lambda frame: cv2.max(frame, other)],
    )
    yield Case(
        f"to_float: {shape}",
        [frame],
        lambda frame: fw.to_float(frame),
        [lambda f: cv2.LUT(f, floats), lambda f: cv2.divide(f, scalar, dtype=cv2.CV_32F)],
    )


def _lines_in_opencv(frame: Frame, rng: np.random.Generator) -> Frame:
    height, width = frame.shape[:2]
    column, row = int(rng.integers(0, width - 5)), int(rng.integers(0, height - 5))
    result, color = frame.copy(), 67 if frame.ndim == 2 else (128, 0, 255)
    cv2.rectangle(result, (column, 0, 5, height), color, cv2.FILLED)
    return cv2.rectangle(result, (0, row, width, 5), color, cv2.FILLED)


def _moves(frame: Frame, shape: str) -> Iterator[Case]:
    height, width = frame.shape[:2]
    half = ((width + 1) // 2, (height + 1) // 2)
    yield Case(
        f"pad (moves memory): {shape}",
        [frame],
        lambda frame: fw.pad(frame, top=4, bottom=4, left=4, right=4),
        [lambda frame: cv2.copyMakeBorder(frame, 4, 4, 4, 4, cv2.BORDER_CONSTANT)],
    )
    yield Case(
        f"downsample, as a copy: {shape}",
        [frame],
        fw.Pipeline().downsample(2),
        [lambda frame: cv2.resize(frame, half, interpolation=cv2.INTER_NEAREST)],
        oracle=lambda frame: frame[::2, ::2],
    )
    if frame.ndim == 3:
        yield Case(f"channels_first: {shape}", [frame], fw.Pipeline().channels_first(), [cv2.split])
    if min(height, width) <= 5:
        return
    yield Case(
        f"crop, as a copy (moves memory): {shape}",
        [frame],
        fw.Pipeline().crop(2, 2, height - 4, width - 4),
        [lambda frame: frame[2:-2, 2:-2].copy()],
    )
    if frame.ndim == 2 or frame.shape[2] == 3:
        # Seeded alike, so the first results, which are compared, have the same lines.
        ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
        yield Case(
            f"noise_lines (moves memory): {shape}",
            [frame],
            lambda frame: fw.noise_lines(frame, "both", rng=ours),
            [lambda frame: _lines_in_opencv(frame, theirs)],
        )


def cases(frame: Frame, sizes: Iterable[tuple[int, int]]) -> Iterator[Case]:
    """Labelled "operation: shape", with resizes to each of `sizes`."""
    shape = "x".join(map(str, frame.shape))
    yield from _resizes(frame, shape, sizes)
    yield from _per_pixel(frame, shape)
    yield from _moves(frame, shape)
