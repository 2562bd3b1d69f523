"""framewarp.datasets against the same loaders written with OpenCV and scikit-image."""

import itertools
import os
import shutil
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import skimage.transform

import framewarp as fw
from benches.harness import Table, race
from benches.versus import ON_X86, OPENCV_SETTINGS, tune_opencv
from framewarp.datasets import GrandChallenge, RolloutFrames, RolloutPairs, prepare, video_pinball
from tests.datasets.reference import with_lines
from tests.support.recording import Play, play, save_trajectory

_BATCH, _STACK, _STEPS = 32, 4, 2500


def tables() -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield _stacks(folder)
        yield _rollouts(folder)
        yield _scaling(folder)


def _opencv_batch(screens: Path, firsts: Iterable[int]) -> np.ndarray:
    batch = np.empty((_BATCH, _STACK, 84, 84), np.uint8)
    for stack, first in zip(batch, firsts, strict=True):
        for number, frame in enumerate(stack, first):
            padded = cv2.copyMakeBorder(
                cv2.imread(f"{screens}/{number}.png"), 20, 20, 0, 0, cv2.BORDER_CONSTANT
            )
            gray = cv2.cvtColor(padded, cv2.COLOR_BGR2GRAY)
            cv2.resize(gray, (84, 84), frame, interpolation=cv2.INTER_AREA)
    return batch


def _in_turn(load: Callable, batches: np.ndarray) -> Callable[[], object]:
    indices = itertools.cycle(batches)
    return lambda: load(next(indices))


def _stacks(folder: Path) -> Table:
    table = Table(
        "Shuffled stacks of recorded screens",
        f"Batches of {_BATCH} stacks of {_STACK} from {_STEPS:,} Video Pinball screens saved by "
        "Pillow, on one thread, with the files in the page cache. OpenCV runs `imread`, "
        "`copyMakeBorder`, `cvtColor` and `resize`; framewarp runs `video_pinball(...).get_batch`. "
        + OPENCV_SETTINGS,
        ["PNG kind", "OpenCV, ms", "From PNGs, ms", "Speed-up", "Prepared, ms", "Speed-up"],
    )
    played = play("video_pinball", _STEPS, skip=1)
    order = np.random.default_rng(0).permutation(_STEPS - _STACK + 1)
    batches = order[: len(order) // _BATCH * _BATCH].reshape(-1, _BATCH)
    for mode, kind in [("RGB", "RGB"), ("RGBA", "RGBA"), ("P", "Palette")]:
        root = folder / mode
        save_trajectory(root, "pinball", 1, played, mode=mode)
        prepared = prepare(root, "pinball", root / "prepared", pipeline=fw.presets.PINBALL_84)
        opencv = partial(_opencv_batch, root / "screens/pinball/1")
        ours = {
            "png": video_pinball(root, split="all").get_batch,
            "prepared": video_pinball(prepared, split="all").get_batch,
        }
        for load in ours.values():
            difference = np.abs(load(batches[0])[0] - opencv(batches[0]).astype(int)).max()
            if difference > (0 if ON_X86 else 1):  # Elsewhere OpenCV rounds in another way.
                raise AssertionError(f"the {kind} stacks differ from OpenCV's")
        tune_opencv(partial(opencv, batches[0]))
        loaders = {"opencv": opencv, **ours}
        times = race({name: _in_turn(load, batches) for name, load in loaders.items()}, 1.5)
        png, ready = (times["opencv"] / times[name] for name in ours)
        opencv_ms, png_ms, ready_ms = (f"{seconds * 1e3:.3g}" for seconds in times.values())
        table.rows.append([kind, opencv_ms, png_ms, f"{png:.1f}x", ready_ms, f"{ready:.0f}x"])
        if mode == "RGB":
            table.headlines = {"Stacks from PNGs\nVideo Pinball": png}
    return table


def _scikit_image_frames(path: Path) -> Iterator[np.ndarray]:
    state = np.random.RandomState(0)
    with np.load(path) as data:
        frames = data["frames"] / 255.0
    for frame in frames:
        small = skimage.transform.resize(frame, (84, 84), order=0)
        yield with_lines(small, "both", state).astype(np.float32)


def _our_frames(path: Path) -> Iterable[np.ndarray]:
    return RolloutFrames([path], rgb=True, noise="both", seed=np.random.RandomState(0))


def _seconds(samples: Iterable[np.ndarray]) -> float:
    start = time.perf_counter()
    for _ in samples:
        pass
    return time.perf_counter() - start


def _peak_megabytes(samples: Iterable[np.ndarray]) -> float:
    tracemalloc.start()
    _seconds(samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _rollouts(folder: Path) -> Table:
    path = folder / "rollout.npz"
    np.savez_compressed(path, frames=play("seaquest", _STEPS).screens)
    pairs = zip(_our_frames(path), _scikit_image_frames(path), strict=True)
    if any(np.abs(ours - theirs).max() > 1e-6 for ours, theirs in itertools.islice(pairs, 100)):
        raise AssertionError("the rollout frames differ from scikit-image's")
    del pairs

    turns = [(_seconds(_scikit_image_frames(path)), _seconds(_our_frames(path))) for _ in range(3)]
    theirs, ours = map(statistics.median, zip(*turns, strict=True))
    # The recipe's peak comes before its first frame, and tracing the rest would be slow.
    their_peak = _peak_megabytes(itertools.islice(_scikit_image_frames(path), 10))
    our_peak = _peak_megabytes(_our_frames(path))
    return Table(
        "RGB rollout frames with noise",
        f"One pass over a compressed file of {_STEPS:,} Seaquest screens, with both lines; the "
        "median of three turns. The recipe is `skimage.transform.resize(order=0)` on each of "
        '`data["frames"] / 255`. Peak memory is that of Python and NumPy, from `tracemalloc`.',
        ["Measure", "scikit-image recipe", "RolloutFrames", "Ratio"],
        [
            ["Time, s", f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}x faster"],
            ["Peak, MB", f"{their_peak:.0f}", f"{our_peak:.0f}", f"{our_peak / their_peak:.0%}"],
        ],
        {"RGB rollout frames\nSeaquest": theirs / ours},
    )


def _many_trajectories(root: Path, count: int, played: Play) -> Path:
    save_trajectory(root, "pinball", 0, played)
    texts, screens = root / "trajectories/pinball", root / "screens/pinball"
    for number in range(1, count):
        shutil.copy(texts / "0.txt", texts / f"{number}.txt")
        shutil.copytree(screens / "0", screens / str(number), copy_function=os.link)
    return root


def _scaling(folder: Path) -> Table:
    table = Table(
        "Ten times the data",
        "Opening is `GrandChallenge(...)` on 20 and on 200 trajectories of 100 rows. Peak memory "
        "is that of one RGB pass over 1 and over 10 rollout files of 500 frames.",
        ["Measure", "1x", "10x", "Ratio"],
    )

    def add(measure: str, few: float, many: float) -> None:
        table.rows.append([measure, f"{few:.3g}", f"{many:.3g}", f"{many / few:.2f}"])

    played = play("video_pinball", _STEPS, skip=1)[:100]
    roots = [_many_trajectories(folder / str(count), count, played) for count in (20, 200)]
    prepared = [prepare(root, "pinball", root / "prepared") for root in roots]
    for kind, places in [("PNG", roots), ("prepared", prepared)]:
        times = race({str(place): partial(GrandChallenge, place, "pinball") for place in places}, 1)
        add(f"Opening {kind} trajectories, ms", *(seconds * 1e3 for seconds in times.values()))

    path = folder / "short.npz"
    np.savez_compressed(path, frames=play("seaquest", _STEPS).screens[:500])
    for name, make in [("Frames", RolloutFrames), ("Pairs", partial(RolloutPairs, count=500))]:
        peaks = (_peak_megabytes(make([path] * count, rgb=True)) for count in (1, 10))
        add(f"Peak of Rollout{name}, MB", *peaks)
    return table
