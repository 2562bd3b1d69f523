"""What surrounds the pixels: the cost of a call, batches, threads and the import."""

import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np

import framewarp as fw
from benches import screens, versus
from benches.harness import Table, race
from benches.versus import Frame, microseconds, times

_RESIZE = fw.Pipeline().resize((84, 84))


def _tiny_calls() -> Table:
    gray, rgb, table = screens.noise(4, 4), screens.noise(4, 4, 3), screens.noise(256)
    shrink, chain = (
        fw.Pipeline().resize((2, 2)),
        fw.Pipeline().max_pool().grayscale().resize((2, 2)),
    )
    calls: dict[str, Callable[[], object]] = {
        "`cv2.resize`": lambda: cv2.resize(gray, (2, 2), interpolation=cv2.INTER_AREA),
        "`resize`": lambda: fw.resize(gray, (2, 2)),
        "`grayscale`": lambda: fw.grayscale(rgb),
        "`max_pool`": lambda: fw.max_pool(gray, gray),
        "`lookup`": lambda: fw.lookup(gray, table),
        "`pad`": lambda: fw.pad(gray, top=1),
        "`to_float`": lambda: fw.to_float(gray),
        "`crop`": lambda: fw.crop(gray, 1, 1, 2, 2),
        "`downsample`": lambda: fw.downsample(gray, 2),
        "A Pipeline of one resize": lambda: shrink(gray),
        "A Pipeline of max, gray and resize": lambda: chain(rgb, rgb),
    }
    versus.resize_case("4x4", [gray], (2, 2), "area").check()
    versus.tune_opencv(calls["`cv2.resize`"])
    seconds = race(calls, 1)
    return Table(
        "A call on a 4x4 frame",
        "Nearly all of this is the cost of the call. Resizes go to 2x2.",
        ["Call", "Time", "Speed-up over `cv2.resize`"],
        [
            [name, microseconds(t), times(seconds["`cv2.resize`"] / t)]
            for name, t in seconds.items()
        ],
    )


def _batch(frames: list[Frame], count: int) -> Frame:
    return np.resize(frames, (count, *frames[0].shape))


def _batch_scaling(rgb: list[Frame]) -> Table:
    warp, frames = fw.Pipeline().grayscale().resize((84, 84)), _batch(rgb, 10_000)
    out = warp(frames)
    assert np.array_equal(out[-len(rgb) :], [warp(frame) for frame in rgb])
    calls = {str(n): partial(warp, frames[:n], out=out[:n]) for n in (1, 10, 100, 1000, 10_000)}
    return Table(
        "Batches",
        "Gray and area resize of 210x160 RGB screens into `out`, on one thread. A frame is 100 KB, "
        "so the larger batches come from main memory.",
        ["Frames", "Time", "Time per frame"],
        [[n, microseconds(t), microseconds(t / int(n))] for n, t in race(calls).items()],
    )


def _threads(rgb: list[Frame]) -> Table:
    table = Table(
        "Threads",
        "A batch of 4,096 screens of 210x160, into `out`.",
        ["Work", "`threads=1`", "`threads=2`", "Speed-up"],
    )
    frames = _batch(rgb, 4096)
    for label, warp, inputs in [
        ("Area, gray to 84x84", _RESIZE, [fw.grayscale(frames, keep_dim=True)]),
        ("Area, RGB to 84x84", _RESIZE, [frames]),
        ("`presets.SB3_84`", fw.presets.SB3_84, [frames, frames[::-1].copy()]),
    ]:
        out = warp(*inputs)
        assert np.array_equal(warp(*inputs, threads=2), out)
        calls = {str(n): partial(warp, *inputs, out=out, threads=n) for n in (1, 2)}
        one, two = race(calls, 1).values()
        table.rows.append([label, f"{one * 1e3:.1f} ms", f"{two * 1e3:.1f} ms", times(one / two)])
    return table


def _import_time() -> Table:
    def milliseconds(module: str) -> float:
        script = (
            "import time, numpy; start = time.perf_counter(); "
            f"import {module}; print(time.perf_counter() - start)"
        )
        return 1e3 * float(subprocess.check_output([sys.executable, "-c", script]))

    modules = ("framewarp", "cv2")
    runs = [[milliseconds(module) for module in modules] for _ in range(7)]
    medians = map(statistics.median, zip(*runs, strict=True))
    return Table(
        "Import",
        "In a fresh process that has imported NumPy; the median of 7.",
        ["Statement", "Time"],
        [[f"`import {name}`", f"{ms:.1f} ms"] for name, ms in zip(modules, medians, strict=True)],
    )


def tables() -> Iterator[Table]:
    yield _tiny_calls()
    rgb = screens.atari(screens.ATARI_210)
    yield _batch_scaling(rgb)
    yield _threads(rgb)
    yield _import_time()
