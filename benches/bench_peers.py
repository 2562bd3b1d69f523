"""The other fast resizers: their speed, and how many of their pixels differ from OpenCV's."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from typing import Any

import cv2
import cykooz_resizer as cykooz
import kornia_rs
import numpy as np
from PIL import Image

import framewarp as fw
from benches import screens, versus
from benches.harness import Table, race
from benches.versus import Frame, microseconds, times

_SIZE = (84, 84)
#: The call to time, and its result as an array.
_Resizer = tuple[Callable[[], object], Any]


def _cykooz(frame: Frame, algorithm: Any) -> _Resizer:
    pixel = cykooz.PixelType.U8 if frame.ndim == 2 else cykooz.PixelType.U8x3
    source = cykooz.ImageData(frame.shape[1], frame.shape[0], pixel, frame.tobytes())
    target = cykooz.ImageData(*_SIZE, pixel)
    call = partial(cykooz.Resizer().resize, source, target, cykooz.ResizeOptions(algorithm))
    call()
    return call, np.frombuffer(target.get_buffer(), np.uint8).reshape(*_SIZE, *frame.shape[2:])


def _resizers(frame: Frame, method: Any) -> dict[str, _Resizer]:
    image, flag = Image.fromarray(frame), versus.INTERPOLATION[method]
    near = "box" if method == "area" else "bilinear"
    calls: dict[str, Callable[[], object]] = {
        "OpenCV": lambda: cv2.resize(frame, _SIZE, interpolation=flag),
        "framewarp": lambda: fw.resize(frame, _SIZE, method=method),
        f"Pillow, {near}": partial(image.resize, _SIZE, Image.Resampling[near.upper()]),
    }
    if frame.ndim == 3:
        calls["kornia-rs, bilinear"] = lambda: kornia_rs.imgproc.resize(frame, _SIZE, "bilinear")
    resizers = {name: (call, np.asarray(call())) for name, call in calls.items()}
    convolution = cykooz.ResizeAlg.convolution(cykooz.FilterType[near])
    return {**resizers, f"cykooz.resizer, {near}": _cykooz(frame, convolution)}


def _rows(label: str, frames: list[Frame], method: str) -> Iterator[list[str]]:
    versus.resize_case(label, frames, _SIZE, method).check()
    by_frame = [_resizers(frame, method) for frame in frames]
    versus.tune_opencv(by_frame[0]["OpenCV"][0])
    races = [race({name: call for name, (call, _) in each.items()}, 0.2) for each in by_frame]
    seconds = {name: float(np.mean([run[name] for run in races])) for name in races[0]}
    results = {name: np.array([each[name][1] for each in by_frame], int) for name in seconds}
    for name, result in results.items():
        errors = abs(result - results["OpenCV"]).reshape(len(frames), *_SIZE, -1).max(axis=-1)
        yield [
            label if name == "OpenCV" else "",
            name,
            microseconds(seconds[name]),
            times(seconds["OpenCV"] / seconds[name]),
            f"{np.count_nonzero(errors):,} ({np.mean(errors > 0):.1%})",
            str(errors.max()),
        ]


def tables(only: str | None = None) -> Iterator[Table]:
    os.environ["RAYON_NUM_THREADS"] = "1"  # Read when kornia-rs first starts its pool.
    rgb = screens.atari(screens.ATARI_210)
    gray = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in rgb]
    libraries = ", ".join(f"{n} {version(n)}" for n in ("Pillow", "kornia-rs", "cykooz.resizer"))
    table = Table(
        "Other resizers",
        f"Screens of {', '.join(screens.ATARI_210)}, 210x160 to 84x84, on one thread; {libraries}. "
        "Each library uses its filter nearest to OpenCV's. Pillow and cykooz.resizer work on their "
        "own image types, with no conversion from or to NumPy timed. kornia-rs has no box filter, "
        "and resizes only three channels.",
        ["Work", "Library", "Time", "Speed-up", "Pixels unlike OpenCV's", "Largest difference"],
    )
    for method in ("area", "linear"):
        for colour, frames in [("gray", gray), ("RGB", rgb)]:
            label = f"{method.capitalize()}, {colour}"
            if re.search(only or "", label, re.IGNORECASE):
                table.rows += _rows(label, frames, method)
    yield table
