"""Replay buffers, filled with recorded play. The first run records it, for 15 to 30 minutes."""

import ctypes
import itertools
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cpprb
import numpy as np
import psutil
import torch
from gymnasium import spaces
from sb3_extra_buffers.compressed import CompressedReplayBuffer
from stable_baselines3.common import buffers
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl

from benches.games import ATARI_100K, summarise
from benches.harness import Table, race
from benches.recordings import DOOM, STEPS, record, transitions
from framewarp.sb3.buffers import ReplayBuffer

_SB3, _OURS, _CPPRB, _EXTRA = "Stable-Baselines3", "framewarp", "cpprb", "sb3-extra-buffers"
_SPACES = spaces.Box(0, 255, (4, 84, 84), np.uint8), spaces.Discrete(18)
_MILLION = 1_000_000
_SEEDS = 0, 1  # The million takes two recordings of each game.
_ZERO = np.zeros(1)
# The other savers are slow to fill, so they get less play.
_PEER_GAMES, _PEER_STEPS = ("Alien", "Krull", "Pong"), 3000
_MEASURES = ["Memory", "`sample(32)`", "`sample(512)`", "`add`", "`add`, transposed"]

Transition = tuple[np.ndarray, np.ndarray, bool]
#: For each of `_MEASURES`, each contender's cost in bytes or seconds.
Costs = dict[str, dict[str, float]]


@dataclass
class _Contender:
    add: Callable[[np.ndarray, np.ndarray, bool], object]
    sample: Callable[[int], Any]
    buffer: Any


def _like_sb3(kind: Callable[..., Any], size: int) -> _Contender:
    buffer = kind(size, *_SPACES, device="cpu")

    def add(before: np.ndarray, after: np.ndarray, _: bool) -> None:
        buffer.add(before, after, _ZERO, _ZERO, _ZERO, [{}])

    return _Contender(add, buffer.sample, buffer)


def _trimmed_zstd(*arguments: Any, **options: Any) -> CompressedReplayBuffer:
    buffer = CompressedReplayBuffer(*arguments, compression_method="zstd3", **options)
    compress = buffer._compress
    buffer._compress = lambda values: bytes(memoryview(compress(values)))
    return buffer


def _cpprb(size: int) -> _Contender:
    columns = {"obs": {"shape": (84, 84, 4), "dtype": np.uint8}, "act": {}, "rew": {}, "done": {}}
    buffer = cpprb.ReplayBuffer(size, columns, next_of="obs", stack_compress="obs")

    def add(before: np.ndarray, after: np.ndarray, fresh: bool) -> None:
        if fresh and buffer.get_stored_size():
            buffer.on_episode_end()
        before, after = before.transpose(0, 2, 3, 1), after.transpose(0, 2, 3, 1)
        buffer.add(obs=before, next_obs=after, act=0, rew=0, done=0)

    return _Contender(add, buffer.sample, buffer)


_MAKERS = {
    _OURS: partial(_like_sb3, ReplayBuffer),
    _EXTRA: partial(_like_sb3, _trimmed_zstd),
    _CPPRB: _cpprb,
    _SB3: partial(_like_sb3, buffers.ReplayBuffer),
}


def tables() -> Iterator[Table]:
    for game, seed in [*itertools.product(ATARI_100K, _SEEDS), (DOOM, 0)]:
        record(game, seed)
    measure = partial(_in_fresh_process, _measure, [_OURS, _SB3], STEPS)
    costs = {game: measure(game) for game in [*ATARI_100K, DOOM]}
    yield _summary(costs)
    yield _by_game(costs)
    short = partial(_in_fresh_process, _measure, list(_MAKERS), _PEER_STEPS)
    yield _peers({game: short(game) for game in [*_PEER_GAMES, DOOM]})
    yield _in_fresh_process(_million)


def _in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """The process is forked from one that has done nothing but import."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    with ProcessPoolExecutor(1, context, torch.set_num_threads, (1,)) as pool:
        return pool.submit(function, *arguments).result()


def _resident() -> int:
    return psutil.Process().memory_info().rss


def _baseline() -> int:
    """The resident set without its freed pages, which would hide growth by being used again."""
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
    return _resident()


def _filled(name: str, played: list[Transition]) -> _Contender:
    contender = _MAKERS[name](len(played))
    for transition in played:
        contender.add(*transition)
    return contender


def _check(ours: _Contender, theirs: _Contender) -> None:
    batches = []
    for contender in (ours, theirs):
        np.random.seed(0)  # noqa: NPY002
        batches.append(contender.sample(512))
    torch.testing.assert_close(*batches, rtol=0, atol=0)


def _transposed(stack: np.ndarray) -> np.ndarray:
    """The same values with the channels last in memory, as `VecTransposeImage` gives them."""
    return np.stack(list(stack[0]), axis=-1)[None].transpose(0, 3, 1, 2)


def _race_adds(contenders: dict[str, _Contender], unseen: list[Transition]) -> dict[str, float]:
    """All add the same transitions once each, in turns. A repeated one would cost us less."""
    turns: dict[str, list[float]] = {name: [] for name in contenders}
    for first in range(0, len(unseen), 50):
        turn = unseen[first : first + 50]
        for name, contender in contenders.items():
            # A step's frames are in the cache when it is added.
            sum(int(before.max()) + int(after.max()) for before, after, _ in turn)
            start = time.perf_counter()
            for transition in turn:
                contender.add(*transition)
            turns[name].append((time.perf_counter() - start) / len(turn))
    return {name: statistics.median(times) for name, times in turns.items()}


def _measure(names: list[str], steps: int, game: str) -> Costs:
    played, contenders, memory = transitions(game)[:steps], {}, {}
    for name in names:
        _filled(name, played[:8])  # This brings its code into the resident set.
        start = _baseline()
        contenders[name] = _filled(name, played)
        memory[name] = (_resident() - start) / len(played)
    _check(contenders[_OURS], contenders[_SB3])
    samples = [
        race({name: partial(contender.sample, size) for name, contender in contenders.items()}, 0.2)
        for size in (32, 512)
    ]
    # With one bit flipped in each pixel, every frame is new, and changes in the same places.
    unseen = [(before ^ 1, after ^ 1, fresh) for before, after, fresh in played[2000:3000]]
    transposed = [(_transposed(a), _transposed(b), fresh) for a, b, fresh in unseen[700:]]
    adds = [_race_adds(contenders, part) for part in (unseen[:700], transposed)]
    return dict(zip(_MEASURES, [memory, *samples, *adds], strict=True))


def _gain(costs: Costs, measure: str) -> float:
    return costs[measure][_SB3] / costs[measure][_OURS]


def _amount(measure: str, cost: float) -> str:
    return f"{cost:,.0f} B" if measure == "Memory" else f"{cost * 1e6:,.0f} µs"


def _mean(costs: dict[str, Costs], games: tuple[str, ...], measure: str, name: str) -> str:
    return _amount(measure, statistics.geometric_mean(costs[g][measure][name] for g in games))


def _summary(costs: dict[str, Costs]) -> Table:
    table = Table(
        "Replay memory on the 26 Atari-100k games",
        f"`ReplayBuffer`s that hold {STEPS:,} transitions of random play, each with two stacks of "
        "four 84x84 frames; geometric means. Memory is the growth of a fresh process's resident "
        "set for each transition. `add` is timed on the second lap, with new frames, when "
        "Stable-Baselines3 no longer waits for pages. Its DQN adds transposed views.",
        ["Measure", _SB3, _OURS, "Gain"],
    )
    for measure in _MEASURES:
        gain = summarise({game: _gain(costs[game], measure) for game in ATARI_100K})
        means = [_mean(costs, ATARI_100K, measure, name) for name in (_SB3, _OURS)]
        table.rows.append([measure, *means, format(gain, ".0f" if measure == "Memory" else ".2f")])
        if measure == "`sample(32)`":
            table.headlines = gain.headline("Stable-Baselines3's replay buffer, sample(32)")
    return table


def _by_game(costs: dict[str, Costs]) -> Table:
    return Table(
        "Replay memory by game",
        "Gains over Stable-Baselines3 in the same run. ViZDoom is `VizdoomDefendCenter-v1`.",
        ["Game", "Bytes a transition", *_MEASURES],
        [
            [game, f"{own['Memory'][_OURS]:,.0f}", *(f"{_gain(own, m):.1f}x" for m in _MEASURES)]
            for game, own in costs.items()
        ],
    )


def _peers(costs: dict[str, Costs]) -> Table:
    return Table(
        "Replay memory beside other savers",
        f"As above, with {_PEER_STEPS:,} transitions. Atari is the geometric mean of "
        f"{', '.join(_PEER_GAMES)}. cpprb has `next_of` and `stack_compress`, is told where "
        "episodes end, and returns NumPy arrays. It wants channels last, so the transposed `add` "
        "is its own. sb3-extra-buffers has zstd at level 3, and we trim each compressed block "
        "for it: the `zstd` package leaves them at their raw size.",
        ["Play", "Buffer", *_MEASURES],
        [
            [play, name, *(_mean(costs, games, measure, name) for measure in _MEASURES)]
            for play, games in [("Atari", _PEER_GAMES), (DOOM, (DOOM,))]
            for name in (_SB3, _CPPRB, _EXTRA, _OURS)
        ],
    )


def _all_play() -> Iterator[Transition]:
    for seed, game in itertools.product(_SEEDS, ATARI_100K):
        yield from transitions(game, seed)


def _million() -> Table:
    _filled(_OURS, transitions(ATARI_100K[0])[:8])
    start = _baseline()
    ours = _MAKERS[_OURS](_MILLION)
    for before, after, fresh in itertools.islice(_all_play(), _MILLION):
        ours.add(before, after, fresh)
    del before, after
    memory = _baseline() - start

    with tempfile.TemporaryDirectory() as folder:
        path, times = Path(folder, "buffer.pkl"), [time.perf_counter()]
        save_to_pkl(path, ours.buffer)
        times.append(time.perf_counter())
        loaded = load_from_pkl(path)
        times.append(time.perf_counter())
        size = path.stat().st_size
    _check(_Contender(ours.add, loaded.sample, loaded), ours)

    # The same work with and without misses: batches that are all new, or each drawn many times.
    random = np.random.default_rng(0)
    new = itertools.cycle(random.integers(_MILLION, size=(20_000, 32)))
    again = itertools.cycle(np.repeat(random.integers(_MILLION, size=(200, 32)), 100, axis=0))
    draws = {"new": new, "again": again}
    sample = race({k: lambda d=d: ours.buffer._get_samples(next(d)) for k, d in draws.items()}, 2)
    return Table(
        "A million transitions",
        "One `ReplayBuffer`, filled with the 26 recordings and then with as many from another "
        "seed. Saving and loading are what `save_replay_buffer` and "
        "`load_replay_buffer` do, with the file in the page cache. A batch that is drawn again "
        "takes the same work, but finds its data in the CPU's cache.",
        ["Measure", "Result"],
        [
            ["Growth of the resident set", f"{memory / 1e6:.0f} MB"],
            ["`nbytes_stored`", f"{ours.buffer.observations.nbytes_stored / 1e6:.0f} MB"],
            ["File", f"{size / 1e6:.0f} MB"],
            ["Saving", f"{times[1] - times[0]:.1f} s"],
            ["Loading", f"{times[2] - times[1]:.1f} s"],
            ["A new batch of 32", _amount("", sample["new"])],
            ["A batch of 32 that is drawn again", _amount("", sample["again"])],
        ],
    )
