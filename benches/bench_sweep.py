"""Every operation against OpenCV, over sizes and channel counts. `-k .` lists every case."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

import framewarp as fw
from benches import versus
from benches.harness import Table
from benches.screens import noise
from benches.versus import Case, Frame, microseconds, resize_case, times

# Each input size, with the sizes that it is resized to: whole factors, fractions, one axis growing.
_SIZES = {
    (12, 16): [(6, 8), (7, 9), (21, 21)],
    (96, 96): [(48, 48), (32, 32), (84, 84), (192, 192), (224, 224), (1080, 1920)],
    (210, 160): [(105, 80), (84, 84), (11, 8), (210, 2), (96, 200), (420, 320)],
    (480, 640): [(240, 320), (120, 160), (84, 84), (3, 3), (431, 577), (720, 1280)],
    (1080, 1920): [(540, 960), (720, 1280), (135, 240), (84, 84), (13, 17), (7, 9)],
}
_GRAY_CODES = {
    ("rgb", 3): cv2.COLOR_RGB2GRAY,
    ("bgr", 3): cv2.COLOR_BGR2GRAY,
    ("rgb", 4): cv2.COLOR_RGBA2GRAY,
}
_TRUNCATING = {
    "gymnasium": np.array([0.2125, 0.7154, 0.0721]),
    "float32": np.array([0.299, 0.587, 0.114], np.float32),
}


def _resizes(frame: Frame, shape: str) -> Iterator[Case]:
    height, width = frame.shape[:2]
    for size in _SIZES[height, width]:
        way = "shrinking" if size[0] <= height and size[1] <= width else "growing"
        for method in versus.INTERPOLATION:
            label = f"{method}, {way}: {shape} to {size[0]}x{size[1]}"
            yield resize_case(label, [frame], size, method)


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
    half = (width // 2, height // 2)
    yield Case(
        f"pad (moves memory): {shape}",
        [frame],
        lambda frame: fw.pad(frame, top=4, bottom=4, left=4, right=4),
        [lambda frame: cv2.copyMakeBorder(frame, 4, 4, 4, 4, cv2.BORDER_CONSTANT)],
    )
    yield Case(
        f"crop, as a copy (moves memory): {shape}",
        [frame],
        fw.Pipeline().crop(2, 2, height - 4, width - 4),
        [lambda frame: frame[2:-2, 2:-2].copy()],
    )
    yield Case(
        f"downsample, as a copy: {shape}",
        [frame],
        fw.Pipeline().downsample(2),
        [lambda frame: cv2.resize(frame, half, interpolation=cv2.INTER_NEAREST)],
    )
    if frame.ndim == 3:
        yield Case(f"channels_first: {shape}", [frame], fw.Pipeline().channels_first(), [cv2.split])
    if frame.ndim == 2 or frame.shape[2] == 3:
        # Seeded alike, so the first results, which are compared, have the same lines.
        ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
        yield Case(
            f"noise_lines (moves memory): {shape}",
            [frame],
            lambda frame: fw.noise_lines(frame, "both", rng=ours),
            [lambda frame: _lines_in_opencv(frame, theirs)],
        )


def _cases() -> Iterator[Case]:
    for size in _SIZES:
        for channels in [(), (2,), (3,), (4,)]:
            frame = noise(*size, *channels)
            for kind in (_resizes, _per_pixel, _moves):
                yield from kind(frame, "x".join(map(str, frame.shape)))


def tables(only: str | None = None) -> Iterator[Table]:
    groups: dict[str, list[tuple[Case, float, float]]] = defaultdict(list)
    for case in versus.chosen(_cases(), only):
        groups[case.label.split(": ")[0]].append((case, *case.measure(0)))

    if only is not None:
        listing = Table("Cases", "Against OpenCV.", ["Case", "OpenCV", "framewarp", "Speed-up"])
        listing.rows = [
            [case.label, microseconds(theirs), microseconds(ours), times(theirs / ours)]
            for group in groups.values()
            for case, ours, theirs in group
        ]
        yield listing

    summary = Table(
        "Every operation, from 12x16 to 1080x1920",
        f"Speed-ups over OpenCV on noise of 1 to 4 channels, on the `{fw.backend()}` back end and "
        f"one thread, call included. {versus.OPENCV_SETTINGS} OpenCV has no truncating gray, so "
        "those two run against its ordinary one; a crop runs against NumPy. "
        "`python -m benches sweep -k .` lists every case.",
        ["Operation", "Cases", "Best", "Median", "Worst", "The worst case"],
    )
    for operation, group in sorted(groups.items()):
        ratios = [theirs / ours for _, ours, theirs in group]
        figures = [times(pick(ratios)) for pick in (max, statistics.median, min)]
        worst = group[ratios.index(min(ratios))][0].label.split(": ")[1]
        summary.rows.append([operation, str(len(group)), *figures, worst])
    yield summary
