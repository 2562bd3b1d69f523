"""Every operation against OpenCV, over sizes and channel counts. `-k .` lists every case."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

import framewarp as fw
from benches import operations, versus
from benches.harness import Table
from benches.screens import noise
from benches.versus import Case, microseconds, times

# Procgen, ViZDoom, Atari, MuJoCo and cameras, and the sizes that networks take.
_FRAMES = [(64, 64), (120, 160), (240, 320), (210, 160), (480, 480), (480, 640), (1080, 1920)]
_SIZES = [(side, side) for side in (64, 84, 96, 128, 224)]
_LARGEST = (1080, 1920)
_RANDOM_FRAMES = 100
_TURN_SECONDS = 0.0005

#: A case's label, and seconds for framewarp and for its peer.
Timing = tuple[str, float, float]


def _grid_cases() -> Iterator[Case]:
    for shape in _FRAMES:
        for channels in [(), (3,), (4,)]:
            yield from operations.cases(noise(*shape, *channels), _SIZES)


def _random_cases(seed: int = 0) -> Iterator[Case]:
    rng = np.random.default_rng(seed)

    def side(longest: int) -> int:
        return int(math.exp(rng.uniform(0, math.log(longest + 1))))

    def size() -> tuple[int, int]:
        return side(_LARGEST[0]), side(_LARGEST[1])

    def divisor(length: int) -> int:
        return int(rng.choice([n for n in range(1, length + 1) if length % n == 0]))

    for _ in range(_RANDOM_FRAMES):
        (height, width), channels = size(), int(rng.integers(1, 5))
        frame = noise(height, width) if channels == 1 else noise(height, width, channels)
        yield from operations.cases(frame, [size(), size(), (divisor(height), divisor(width))])


def _time(cases: Iterable[Case], only: str | None) -> list[Timing]:
    return [(case.label, *case.measure(0, _TURN_SECONDS)) for case in versus.chosen(cases, only)]


def tables(only: str | None = None) -> Iterator[Table]:
    grid, drawn = _time(_grid_cases(), only), _time(_random_cases(), only)
    if only is not None:
        listing = Table("Cases", "Against OpenCV.", ["Case", "OpenCV", "framewarp", "Speed-up"])
        listing.rows = [
            [label, microseconds(theirs), microseconds(ours), times(theirs / ours)]
            for label, ours, theirs in grid + drawn
        ]
        yield listing
    yield _summary(
        "Every operation, on frame shapes in use",
        f"Speed-ups over OpenCV on noise of 1, 3 and 4 channels, on the `{fw.backend()}` back end "
        f"and one thread, call included. The frames are {_listed(_FRAMES)}, and are resized to "
        f"{_listed(_SIZES)}. {versus.OPENCV_SETTINGS} OpenCV has no truncating gray, so those run "
        "against its ordinary one; a crop runs against NumPy. "
        "`python -m benches sweep -k .` lists every case.",
        grid,
    )
    yield _summary(
        "Every operation, on frames of random sizes",
        f"The same on {_RANDOM_FRAMES} frames of 1 to 4 channels, with log-uniform sides from 1x1 "
        "to 1080x1920. Many are narrow strips, for which framewarp is not tuned. Each is resized "
        "to two such sizes, and by random whole factors.",
        drawn,
    )


def _listed(sizes: Iterable[tuple[int, int]]) -> str:
    return ", ".join(f"{height}x{width}" for height, width in sizes)


def _summary(title: str, method: str, timings: Iterable[Timing]) -> Table:
    groups: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for label, ours, theirs in timings:
        operation, shapes = label.split(": ")
        groups[operation].append((theirs / ours, shapes))
    table = Table(
        title, method, ["Operation", "Cases", "Best", "Median", "Worst", "The worst case"]
    )
    for operation, group in sorted(groups.items()):
        ratios = [ratio for ratio, _ in group]
        figures = [times(pick(ratios)) for pick in (max, statistics.median, min)]
        table.rows.append([operation, f"{len(group):,}", *figures, min(group)[1]])
    return table
