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

# Each input size, with the sizes that it is resized to: whole factors, fractions, one axis growing.
_SIZES = {
    (12, 16): [(6, 8), (7, 9), (21, 21)],
    (96, 96): [(48, 48), (32, 32), (84, 84), (192, 192), (224, 224), (1080, 1920)],
    (210, 160): [(105, 80), (84, 84), (11, 8), (210, 2), (96, 200), (420, 320)],
    (480, 640): [(240, 320), (120, 160), (84, 84), (3, 3), (431, 577), (720, 1280)],
    (1080, 1920): [(540, 960), (720, 1280), (135, 240), (84, 84), (13, 17), (7, 9)],
}
_LARGEST = (1080, 1920)
_RANDOM_FRAMES = 1000
_GLANCE_SECONDS = 0.0001
_DOUBTFUL = 1.2

#: A case's label, and seconds for framewarp and for its peer.
Timing = tuple[str, float, float]


def _grid_cases() -> Iterator[Case]:
    for size, sizes in _SIZES.items():
        for channels in [(), (2,), (3,), (4,)]:
            yield from operations.cases(noise(*size, *channels), sizes)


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


def _at_a_glance(case: Case) -> Timing:
    ours, theirs = case.measure(0, _GLANCE_SECONDS)
    return case.label, *(case.time(0.2) if theirs < _DOUBTFUL * ours else (ours, theirs))


def tables(only: str | None = None) -> Iterator[Table]:
    grid = [(case.label, *case.measure(0)) for case in versus.chosen(_grid_cases(), only)]
    drawn = [_at_a_glance(case) for case in versus.chosen(_random_cases(), only)]
    if only is not None:
        listing = Table("Cases", "Against OpenCV.", ["Case", "OpenCV", "framewarp", "Speed-up"])
        listing.rows = [
            [label, microseconds(theirs), microseconds(ours), times(theirs / ours)]
            for label, ours, theirs in grid + drawn
        ]
        yield listing
    yield _summary(
        "Every operation, from 12x16 to 1080x1920",
        f"Speed-ups over OpenCV on noise of 1 to 4 channels, on the `{fw.backend()}` back end and "
        f"one thread, call included. {versus.OPENCV_SETTINGS} OpenCV has no truncating gray, so "
        "those two run against its ordinary one; a crop runs against NumPy. "
        "`python -m benches sweep -k .` lists every case.",
        grid,
    )
    yield _summary(
        "Every operation, on frames of random sizes",
        f"The same on {_RANDOM_FRAMES:,} frames with log-uniform sides from 1x1 to 1080x1920, so "
        "that many are narrow strips. Each is resized to two such sizes, and by random whole "
        f"factors. Cases are timed briefly, and those under {_DOUBTFUL}x again at length.",
        drawn,
    )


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
