"""What the benchmarks of replay buffers share: filling them, their memory and their `add`."""

import ctypes
import gc
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
import torch
from gymnasium import spaces

#: Stacks before and after a step, each in a batch of one, and whether a reset came first.
Transition = tuple[np.ndarray, np.ndarray, bool]

_ZERO = np.zeros(1)


@dataclass
class Contender:
    add: Callable[..., object]
    sample: Callable[[int], Any]
    #: Turns a transition into the arguments of `add`. That is not timed.
    prepare: Callable[..., tuple[Any, ...]] = lambda *transition: transition


#: Makes a contender for so many transitions, with stacks of this shape.
Maker = Callable[[int, tuple[int, ...]], Contender]


def like_sb3(kind: Callable[..., Any], size: int, shape: tuple[int, ...]) -> Contender:
    buffer = kind(size, spaces.Box(0, 255, shape, np.uint8), spaces.Discrete(18), device="cpu")

    def add(before: np.ndarray, after: np.ndarray, _: bool) -> None:
        buffer.add(before, after, _ZERO, _ZERO, _ZERO, [{}])

    return Contender(add, buffer.sample)


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """The process is forked from one that has done nothing but import."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([function.__module__])
    with ProcessPoolExecutor(1, context, torch.set_num_threads, (1,)) as pool:
        return pool.submit(function, *arguments).result()


def fill(
    makers: Mapping[str, Maker], played: Sequence[Transition]
) -> tuple[dict[str, Contender], dict[str, float]]:
    """Full buffers, and by how much each made the resident set grow for a transition."""
    contenders, memory = {}, {}
    for name, make in makers.items():
        _filled(make, played[:8])  # This brings its code into the resident set.
        start = _resident()
        contenders[name] = _filled(make, played)
        memory[name] = (_resident() - start) / len(played)
    return contenders, memory


def assert_same_samples(ours: Contender, theirs: Contender) -> None:
    batches = []
    for contender in (ours, theirs):
        np.random.seed(0)  # noqa: NPY002
        torch.manual_seed(0)
        batches.append(contender.sample(512))
    torch.testing.assert_close(*batches, rtol=0, atol=0)


def race_adds(
    contenders: Mapping[str, Contender], unseen: Sequence[Transition], turn: int = 50
) -> dict[str, float]:
    """All add the same transitions once each, in turns. A repeated one would cost us less."""
    turns: dict[str, list[float]] = {name: [] for name in contenders}
    for first in range(0, len(unseen), turn):
        part = unseen[first : first + turn]
        for name, contender in contenders.items():
            calls = [contender.prepare(*transition) for transition in part]
            # A step's frames are in the cache when it is added.
            sum(int(before.max()) + int(after.max()) for before, after, _ in part)
            start = time.perf_counter()
            for arguments in calls:
                contender.add(*arguments)
            turns[name].append((time.perf_counter() - start) / len(part))
    return {name: statistics.median(times) for name, times in turns.items()}


def _filled(make: Maker, played: Sequence[Transition]) -> Contender:
    contender = make(len(played), played[0][0].shape[1:])
    for transition in played:
        contender.add(*contender.prepare(*transition))
    return contender


def _resident() -> int:
    """The resident set without its freed pages, which would hide growth by being used again."""
    gc.collect()
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
    return psutil.Process().memory_info().rss
