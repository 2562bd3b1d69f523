"""Stable-Baselines3's replay buffers on the 26 games. The first run records their play."""

import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

import cpprb
import numpy as np
from sb3_extra_buffers.compressed import CompressedReplayBuffer
from stable_baselines3.common import buffers

from benches import released
from benches.games import ATARI_100K, summarise
from benches.harness import Table, race
from benches.recordings import DOOM, STEPS, record, transitions
from benches.replays import (
    Contender,
    Transition,
    assert_same_samples,
    fill,
    in_fresh_process,
    like_sb3,
    race_adds,
)
from framewarp.sb3.buffers import ReplayBuffer

_SB3, _OURS, _CPPRB, _EXTRA = "Stable-Baselines3", "framewarp", "cpprb", "sb3-extra-buffers"
_RELEASED = released.COMMIT
# The other savers are slow to fill, so they get less play.
_PEER_GAMES, _PEER_STEPS = ("Alien", "Krull", "Pong"), 3000
_MEASURES = ["Memory", "`sample(32)`", "`sample(512)`", "`add`", "`add`, transposed"]

#: For each of `_MEASURES`, each contender's cost in bytes or seconds.
Costs = dict[str, dict[str, float]]


def _trimmed_zstd(*arguments: Any, **options: Any) -> CompressedReplayBuffer:
    buffer = CompressedReplayBuffer(*arguments, compression_method="zstd3", **options)
    compress = buffer._compress
    buffer._compress = lambda values: bytes(memoryview(compress(values)))
    return buffer


def _cpprb(size: int, _: tuple[int, ...]) -> Contender:
    columns = {"obs": {"shape": (84, 84, 4), "dtype": np.uint8}, "act": {}, "rew": {}, "done": {}}
    buffer = cpprb.ReplayBuffer(size, columns, next_of="obs", stack_compress="obs")

    def add(before: np.ndarray, after: np.ndarray, fresh: bool) -> None:
        if fresh and buffer.get_stored_size():
            buffer.on_episode_end()
        before, after = before.transpose(0, 2, 3, 1), after.transpose(0, 2, 3, 1)
        buffer.add(obs=before, next_obs=after, act=0, rew=0, done=0)

    return Contender(add, buffer.sample)


_MAKERS = {
    _OURS: partial(like_sb3, ReplayBuffer),
    _RELEASED: partial(like_sb3, released.module("sb3.buffers").ReplayBuffer),
    _EXTRA: partial(like_sb3, _trimmed_zstd),
    _CPPRB: _cpprb,
    _SB3: partial(like_sb3, buffers.ReplayBuffer),
}


def tables() -> Iterator[Table]:
    for game in [*ATARI_100K, DOOM]:
        record(game)
    measure = partial(in_fresh_process, _measure, [_OURS, _RELEASED, _SB3], STEPS)
    costs = {game: measure(game) for game in [*ATARI_100K, DOOM]}
    yield _summary(costs)
    yield _by_game(costs)
    short = partial(in_fresh_process, _measure, [_OURS, _EXTRA, _CPPRB, _SB3], _PEER_STEPS)
    yield _peers({game: short(game) for game in [*_PEER_GAMES, DOOM]})


def _transposed(stack: np.ndarray) -> np.ndarray:
    """The same values with the channels last in memory, as `VecTransposeImage` gives them."""
    return np.stack(list(stack[0]), axis=-1)[None].transpose(0, 3, 1, 2)


def _measure(names: list[str], steps: int, game: str) -> Costs:
    played: list[Transition] = transitions(game)[:steps]
    contenders, memory = fill({name: _MAKERS[name] for name in names}, played)
    assert_same_samples(contenders[_OURS], contenders[_SB3])
    samples = [
        race({name: partial(contender.sample, size) for name, contender in contenders.items()}, 0.2)
        for size in (32, 512)
    ]
    # With one bit flipped in each pixel, every frame is new, and changes in the same places.
    unseen = [(before ^ 1, after ^ 1, fresh) for before, after, fresh in played[2000:3000]]
    transposed = [(_transposed(a), _transposed(b), fresh) for a, b, fresh in unseen[700:]]
    adds = [race_adds(contenders, part) for part in (unseen[:700], transposed)]
    return dict(zip(_MEASURES, [memory, *samples, *adds], strict=True))


def _gain(costs: Costs, measure: str, over: str = _SB3) -> float:
    return costs[measure][over] / costs[measure][_OURS]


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
        ["Measure", _SB3, _RELEASED, _OURS, f"Gain over {_SB3}", f"Gain over {_RELEASED}"],
    )
    for measure in _MEASURES:
        gain, since = (
            summarise({game: _gain(costs[game], measure, over) for game in ATARI_100K})
            for over in (_SB3, _RELEASED)
        )
        means = [_mean(costs, ATARI_100K, measure, name) for name in (_SB3, _RELEASED, _OURS)]
        digits = ".0f" if measure == "Memory" else ".2f"
        table.rows.append([measure, *means, format(gain, digits), f"{since:.2f}"])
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
