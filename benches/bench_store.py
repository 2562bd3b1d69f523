"""`FrameArray` on frames of every kind, beside the last release, NumPy and codecs of single frames.

The first run records the scenes and the games. Peak memory is read from Linux's /proc.
"""

import ctypes
import itertools
import multiprocessing
import os
import pickle
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import lz4.block
import numpy as np
import zstandard

import framewarp as fw
from benches import released, scenes
from benches.harness import Table, race
from benches.recordings import transitions
from framewarp._native import available_backends

_OURS, _OLD, _NUMPY, _SB3 = "framewarp", released.COMMIT, "NumPy", "Stable-Baselines3"
_GAMES = "Alien", "BattleZone", "Breakout", "Krull", "MsPacman", "Pong", "Seaquest", "UpNDown"
_LAPS, _BATCH, _DEPTH, _ENVS = 10, 256, 3, 8
_MILLION = 1_000_000

#: For each codec of single frames, what packs one and what unpacks it.
_CODECS: dict[str, tuple[Callable[[np.ndarray], Any], Callable[[Any], Any]]] = {
    "PNG": (
        lambda frame: cv2.imencode(".png", frame, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1],
        partial(cv2.imdecode, flags=cv2.IMREAD_UNCHANGED),
    ),
    "zstd": (zstandard.ZstdCompressor(3).compress, zstandard.ZstdDecompressor().decompress),
    "LZ4": (lz4.block.compress, lz4.block.decompress),
}


def tables() -> Iterator[Table]:
    names = [*scenes.MOVING, "cartpole"]
    backends = [name for name in available_backends() if name != "portable"] or ["portable"]
    results = {on: {name: _apart(on, _measure_scene, name) for name in names} for on in backends}
    yield _bytes(results[backends[0]])
    yield _times(results)
    yield _orders(names)
    yield _dtypes()
    yield _atari()
    yield _apart(backends[0], _on_disk)


def _apart(backend: str, function: Callable[..., Any], *arguments: Any) -> Any:
    with (
        mock.patch.dict(os.environ, FRAMEWARP_BACKEND=backend),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(function, *arguments).result()


def _stacks(frames: np.ndarray, depth: int) -> np.ndarray:
    """A view of each run of `depth` frames of shape (C, H, W), as one frame with more channels."""
    channels = frames.shape[1]
    planes = frames.reshape(-1, *frames.shape[2:])
    windows = np.lib.stride_tricks.sliding_window_view(planes, depth * channels, axis=0)
    return np.moveaxis(windows, -1, 1)[::channels]


def _fill_scene(name: str) -> tuple[dict[str, Any], dict[str, float]]:
    """Buffers of a scene's stacks, and the seconds that writing one took."""
    frames = np.moveaxis(scenes.frames(name), -1, 1)
    # Each lap is moved down by one more row, so that no plane comes twice.
    laps = np.concatenate([np.roll(frames, lap, axis=2) for lap in range(_LAPS)])
    stacks = _stacks(np.ascontiguousarray(laps), _DEPTH)
    buffers = {
        _OURS: fw.FrameArray(stacks.shape, layout="CHW"),
        _OLD: released.module().FrameArray(stacks.shape, layout="CHW"),
        _NUMPY: np.zeros(stacks.shape, np.uint8),
    }
    writes = dict.fromkeys(buffers, 0.0)
    for first, (label, buffer) in itertools.product(range(0, len(stacks), 500), buffers.items()):
        start = time.perf_counter()
        for row, stack in enumerate(stacks[first : first + 500], first):
            buffer[row] = stack
        writes[label] += (time.perf_counter() - start) / len(stacks)
    return buffers, writes


def _batches(count: int, size: int) -> Iterator[np.ndarray]:
    return itertools.cycle(np.random.default_rng(0).integers(count, size=(5000, size)))


def _measure_scene(name: str) -> dict[str, dict[str, float]]:
    cv2.setNumThreads(1)
    buffers, writes = _fill_scene(name)
    count = len(buffers[_NUMPY])
    batches = _batches(count, _BATCH)
    rows = next(batches)
    assert np.array_equal(buffers[_OURS][rows], buffers[_NUMPY][rows])
    sizes = {label: buffers[label].nbytes_stored / count for label in (_OURS, _OLD)}
    sizes["Raw"] = buffers[_NUMPY][0].nbytes / _DEPTH
    reads = {label: lambda b=buffer: b[next(batches)] for label, buffer in buffers.items()}
    times = race(reads, 1.0)

    some = scenes.frames(name)[:: scenes.FRAMES // _BATCH][:_BATCH]
    for label, (pack, unpack) in _CODECS.items():
        packed = [pack(frame) for frame in some]
        sizes[label] = statistics.mean(map(len, packed))
        once = race({label: lambda p=packed, u=unpack: list(map(u, p))}, 0)
        times[label] = _DEPTH * once[label]
    return {"bytes": sizes, "batch": times, "write": writes}


def _bytes(results: dict[str, Any]) -> Table:
    labels = ["Raw", "LZ4", "zstd", "PNG", _OLD, _OURS]
    sizes = {name: result["bytes"] for name, result in results.items()}
    gains = {name: own[_OLD] / own[_OURS] for name, own in sizes.items()}
    mean = statistics.geometric_mean(gains[name] for name in scenes.MOVING)
    return Table(
        "Bytes a frame, beyond Atari",
        f"Stacks of {_DEPTH} RGB frames under random actions, {_LAPS * scenes.FRAMES:,} in a "
        f"buffer: {_LAPS} laps of a recording, each moved down a row. A `FrameArray` counts all "
        "of `nbytes_stored`; PNG (level 6), zstd (level 3) and LZ4 count only each frame's packed "
        f"bytes. Only cartpole's camera is fixed. On the others, {_OLD} takes {mean:.2f}x our "
        "bytes in the geometric mean.",
        ["Scene", *labels, f"Gain over {_OLD}"],
        [
            [name, *(f"{own[label]:,.0f}" for label in labels), f"{gains[name]:.2f}x"]
            for name, own in sizes.items()
        ],
    )


def _times(results: dict[str, dict[str, Any]]) -> Table:
    labels = ["LZ4", "zstd", "PNG", _OLD, _OURS]
    return Table(
        f"A batch of {_BATCH} stacks, beyond Atari",
        "Random rows of those buffers on one thread, in multiples of NumPy's time in the same run. "
        "The codecs only unpack as many frames from the cache, and make no batch of them.",
        ["Scene", "Back end", _NUMPY, *labels, f"Writing a stack, {_OLD}", "Writing a stack"],
        [
            [
                *(name, backend, f"{own['batch'][_NUMPY] * 1e3:.2f} ms"),
                *(f"{own['batch'][label] / own['batch'][_NUMPY]:.2f}x" for label in labels),
                *(f"{own['write'][label] * 1e6:.0f} µs" for label in (_OLD, _OURS)),
            ]
            for backend, by_scene in results.items()
            for name, own in by_scene.items()
        ],
    )


def _cost(frames: np.ndarray, layout: Any, kind: Any = fw.FrameArray) -> float:
    dtype = () if frames.dtype == np.uint8 else (frames.dtype,)
    array = kind(frames.shape, *dtype, layout=layout)
    for row, frame in enumerate(frames):
        array[row] = frame
    return array.nbytes_stored / len(frames)


def _orders(names: list[str]) -> Table:
    table = Table(
        "Bytes a frame, by the order of writes",
        f"{scenes.FRAMES:,} single frames along one axis: in order, and as {_ENVS} envs that take "
        "turns, each with its own stretch of the recording. Working memory counts too.",
        ["Scene", "In order", "Interleaved", "Ratio", f"Ratio in {_OLD}"],
    )
    for name in names:
        frames = scenes.frames(name)
        mixed = frames[np.arange(len(frames)).reshape(_ENVS, -1).T.ravel()]
        ours, old = (
            [_cost(order, "HWC", kind) for order in (frames, mixed)]
            for kind in (fw.FrameArray, released.module().FrameArray)
        )
        ratios = [f"{mixed / plain:.2f}x" for plain, mixed in (ours, old)]
        table.rows.append([name, *(f"{cost:,.0f}" for cost in ours), *ratios])
    return table


def _dtypes() -> Table:
    walker, depth = scenes.frames("walker"), scenes.frames("walker_depth")
    cases = {
        "walker, uint8": lambda: walker,
        "walker, float32 `x`": lambda: walker.astype(np.float32),
        "walker, float32 `x / 255`": lambda: walker.astype(np.float32) / 255,
        "walker, float16 `x / 255`": lambda: walker.astype(np.float16) / 255,
        "Depth, float32 metres": lambda: depth[..., None],
        "Depth, float16 metres": lambda: depth[..., None].astype(np.float16),
        "Depth, uint16 millimetres": lambda: (depth[..., None] * 1000).clip(0, 65535).astype("u2"),
    }
    table = Table(
        "Bytes a frame, by dtype",
        f"{scenes.FRAMES:,} single frames of the moving walker. Working memory counts too.",
        ["Frames", "Raw", "zstd", _OURS],
    )
    for label, make in cases.items():
        frames = make()
        zstd = statistics.mean(len(_CODECS["zstd"][0](frame.tobytes())) for frame in frames[::20])
        costs = frames[0].nbytes, zstd, _cost(frames, "HWC")
        table.rows.append([label, *(f"{cost:,.0f}" for cost in costs)])
    return table


def _fill_game(game: str) -> tuple[dict[str, Any], dict[str, float]]:
    """Replay buffers of a game, and the seconds that an `add` took."""
    import torch
    from gymnasium import spaces
    from stable_baselines3.common import buffers as upstream

    from framewarp.sb3 import buffers

    torch.set_num_threads(1)
    played, zero = transitions(game), np.zeros(1)
    arguments = len(played), spaces.Box(0, 255, (4, 84, 84), np.uint8), spaces.Discrete(18), "cpu"
    modules = {_OURS: buffers, _OLD: released.module("sb3.buffers"), _SB3: upstream}
    filled = {label: module.ReplayBuffer(*arguments) for label, module in modules.items()}
    adds: dict[str, list[float]] = {label: [] for label in filled}
    for first, (label, buffer) in itertools.product(range(0, len(played), 500), filled.items()):
        start = time.perf_counter()
        for before, after, _ in played[first : first + 500]:
            buffer.add(before, after, zero, zero, zero, [{}])
        adds[label].append((time.perf_counter() - start) / 500)
    return filled, {label: statistics.median(turns) for label, turns in adds.items()}


def _atari() -> Table:
    table = Table(
        "Atari, beside the last release",
        "`ReplayBuffer`s of 20,000 transitions of random play. Bytes are `nbytes_stored` for each "
        "transition. Speeds are ours over theirs in the same run, so more is better.",
        [
            *("Game", f"Bytes, {_OLD}", "Bytes", f"`add`, over {_OLD}"),
            *(f"`sample({size})`, over {peer}" for size in (32, 256) for peer in (_OLD, _SB3)),
        ],
    )
    for game in _GAMES:
        filled, adds = _fill_game(game)
        sizes = [filled[k].observations.nbytes_stored / filled[k].size() for k in (_OLD, _OURS)]
        speeds = [adds[_OLD] / adds[_OURS]]
        for size in 32, 256:
            times = race({label: partial(own.sample, size) for label, own in filled.items()}, 0.4)
            speeds += [times[peer] / times[_OURS] for peer in (_OLD, _SB3)]
        table.rows.append([game, *(f"{n:,.0f}" for n in sizes), *(f"{x:.2f}x" for x in speeds)])
        del filled
    return table


def _status(field: str) -> int:
    """A size from /proc/self/status, in bytes."""
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def _watch(work: Callable[[], Any]) -> tuple[Any, str]:
    """What `work` returns, and its time and the peak growth of the resident set."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = _status("VmRSS"), time.perf_counter()
    result = work()
    seconds, peak = time.perf_counter() - start, _status("VmHWM") - before
    return result, f"{seconds * 1e3:,.0f} ms, {max(peak, 0) / 1e6:,.0f} MB"


def _saving_and_loading(arrays: list[Any], count: int, path: Path) -> dict[str, str]:
    before, after, old = arrays
    row = {"`nbytes_stored`": f"{before.nbytes_stored / 1e6:,.0f} MB"}
    with path.open("w+b") as file:
        _, row["`pickle.dump`"] = _watch(partial(pickle.dump, (before, after), file, 5))
        file.seek(0)
        row["`pickle.load`"] = _watch(partial(pickle.load, file))[1]
    _, row["`fw.save`"] = _watch(partial(fw.save, path, before=before, after=after))
    row["File"] = f"{path.stat().st_size / 1e6:,.0f} MB"
    row["`fw.load`"] = _watch(partial(fw.load, path))[1]
    mapped, row['`fw.load(mmap_mode="r")`'] = _watch(partial(fw.load, path, mmap_mode="r"))

    batches, owned = _batches(count, _BATCH), _status("RssAnon")
    rows = next(batches)
    first, row["Mapped: the first batch"] = _watch(partial(mapped["before"].get, rows))
    assert np.array_equal(first, before[rows])
    reads = {"Mapped: a later batch": mapped["before"], "In memory: a batch": before}
    reads[f"In memory: a batch, {_OLD}"] = old
    times = race({label: lambda a=array: a[next(batches)] for label, array in reads.items()}, 1)
    row.update({label: f"{seconds * 1e3:.2f} ms" for label, seconds in times.items()})
    grown = _status("RssAnon") - owned
    row["Mapped: growth beyond the page cache"] = f"{max(grown, 0) / 1e6:,.0f} MB"
    return row


def _tinted_play() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    plays = [np.stack([after[0, -1:] for _, after, _ in transitions(g)[:12_504]]) for g in _GAMES]
    for lap, play in itertools.product(range(256), plays):
        yield from itertools.pairwise(_stacks(play + np.uint8(lap), 4))


def _on_disk(counts: tuple[int, ...] = (_MILLION // 10, _MILLION)) -> Table:
    shape, columns = (counts[-1], 4, 84, 84), []
    before = fw.FrameArray(shape, layout="CHW")
    after = fw.FrameArray(shape, layout="CHW", share=before)
    old = released.module().FrameArray(shape, layout="CHW")
    with tempfile.TemporaryDirectory() as folder:
        for row, (stack, next_stack) in enumerate(itertools.islice(_tinted_play(), counts[-1])):
            before[row], after[row], old[row] = stack, next_stack, stack
            if row + 1 in counts:
                arrays = [before, after, old]
                columns.append(_saving_and_loading(arrays, row + 1, Path(folder, "frames")))
    return Table(
        "Saving and loading transitions",
        f"Two arrays of stacks of four from {len(_GAMES)} Atari games, with a new tint on each "
        "lap. Each step has its time, and the peak growth of the resident set, in which a mapped "
        "file's pages count. The file is in the page cache, but `fw.save` waits for the disk. A "
        f"batch is {_BATCH} stacks.",
        ["Measure", *(f"{count:,}" for count in counts)],
        [[label, *(own[label] for own in columns)] for label in columns[0]],
    )
