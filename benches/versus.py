"""One framewarp call against what it replaces: checked, then raced, on any back end."""

import multiprocessing
import os
import platform
import re
import timeit
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

import framewarp as fw
from benches.harness import TURN_SECONDS, race

Frame = NDArray[Any]
Result = TypeVar("Result")

OPENCV_SETTINGS = "OpenCV runs on one thread, with IPP on or off, whichever is faster on the case."
INTERPOLATION = {"area": cv2.INTER_AREA, "linear": cv2.INTER_LINEAR, "nearest": cv2.INTER_NEAREST}
ON_X86 = platform.machine().lower() in ("x86_64", "amd64")


@dataclass
class Case:
    label: str
    #: Each is timed by itself, so that it is in the cache as a fresh observation is.
    frames: Sequence[Frame]
    ours: Callable[[Frame], Any]
    #: Ways to do the same without framewarp. The fastest counts.
    peers: Sequence[Callable[[Frame], Any]]
    #: What gives the right result, where the first peer does not.
    oracle: Callable[[Frame], Any] | None = None

    def check(self) -> None:
        for frame in self.frames:
            ours = np.squeeze(self.ours(frame))
            theirs = np.squeeze((self.oracle or self.peers[0])(frame))
            # Off x86-64, OpenCV's own resizes round in other ways.
            agree = np.array_equal(ours, theirs) if ON_X86 else ours.shape == theirs.shape
            if not agree:
                raise AssertionError(f"the outputs differ: {self.label}")

    def measure(self, seconds: float, turn: float = TURN_SECONDS) -> tuple[float, float]:
        """Seconds per frame: ours, and the best peer's."""
        self.check()
        return self.time(seconds, turn)

    def time(self, seconds: float, turn: float = TURN_SECONDS) -> tuple[float, float]:
        tune_opencv(partial(self.peers[0], self.frames[0]))
        calls = [self.ours, *self.peers]
        contenders = {
            f"{c} {f}": partial(call, frame)
            for f, frame in enumerate(self.frames)
            for c, call in enumerate(calls)
        }
        times = np.reshape(list(race(contenders, seconds, turn).values()), (-1, len(calls))).mean(
            axis=0
        )
        return float(times[0]), float(times[1:].min())


def resize_case(label: str, frames: Sequence[Frame], size: tuple[int, int], method: str) -> Case:
    ours, theirs, dsize, flag = fw.resize, cv2.resize, size[::-1], INTERPOLATION[method]
    return Case(
        label,
        frames,
        lambda frame: ours(frame, size, method=method),  # type: ignore[arg-type]
        [lambda frame: theirs(frame, dsize, interpolation=flag)],
    )


def tune_opencv(call: Callable[[], object]) -> None:
    def seconds_with_ipp(on: bool) -> float:
        cv2.ipp.setUseIPP(on)
        first = timeit.timeit(call, number=1)
        return min(timeit.repeat(call, number=1, repeat=5 if first < 1e-3 else 1))

    cv2.setNumThreads(1)
    cv2.ipp.setUseIPP(min([True, False], key=seconds_with_ipp))


def chosen(cases: Iterable[Case], only: str | None) -> Iterable[Case]:
    return (case for case in cases if re.search(only or "", case.label, re.IGNORECASE))


def backends() -> list[str]:
    """Those to measure, best first: all that this CPU runs, or the one that was forced."""
    if os.environ.get("FRAMEWARP_BACKEND"):
        return [fw.backend()]
    available = fw._native.available_backends()
    return [name for name in ("avx512", "avx2", "neon", "portable") if name in available]


def on_backend(name: str, function: Callable[..., Result], *arguments: object) -> Result:
    """The back end is fixed at import, so another one needs another process."""
    if name == fw.backend():
        return function(*arguments)
    os.environ["FRAMEWARP_BACKEND"] = name
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            assert process.submit(_backend).result() == name
            return process.submit(function, *arguments).result()
    finally:
        del os.environ["FRAMEWARP_BACKEND"]


def _backend() -> str:
    return fw.backend()


def microseconds(seconds: float) -> str:
    value = seconds * 1e6
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} µs"


def times(ratio: float) -> str:
    return f"{ratio:.{1 if ratio >= 3 else 2}f}x"
