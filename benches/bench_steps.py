"""Whole environment steps on the 26 games: ours, upstream's, and the emulator alone."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from types import ModuleType
from typing import Any

import cv2
import gymnasium as gym

import framewarp as fw
from benches.games import ATARI_100K, Summary, summarise
from benches.harness import Table
from benches.stretches import LEAD_IN, STRETCH, Stage, Times, Wrap
from framewarp import wrappers

_ROUNDS, _FIRST_ROUNDS = 21, 9
_METHOD = (
    "One thread. All contenders share one emulator. From the same saved state, each plays the same "
    f"random actions (not sticky): {LEAD_IN} to warm its caches, then {STRETCH} that are timed. "
    "The game goes on from there. A stretch in which it ends is left out, since the emulator then "
    "idles. A game's figure is the median over its stretches, and a mean is the geometric mean "
    "over the 26 Atari-100k games."
)


def preprocessing(module: ModuleType, env: gym.Env[Any, Any]) -> Any:
    return module.FrameStackObservation(module.AtariPreprocessing(env), 4)


_OURS: Wrap = partial(preprocessing, wrappers)
_BOTH: dict[str, Wrap] = {"theirs": partial(preprocessing, gym.wrappers), "ours": _OURS}


def tables() -> Iterator[Table]:
    cv2.setNumThreads(1)
    steady, first, resets = {}, {}, {}
    for game in ATARI_100K:
        stage = Stage(game)
        steady[game] = stage.steady(_BOTH, _ROUNDS)
        first[game] = stage.first_steps(_OURS, _FIRST_ROUNDS)
        resets[game] = stage.resets(_BOTH, _FIRST_ROUNDS)
    yield _summary_table(steady, first)
    yield _games_table(steady, first)
    yield _resets_table(resets)


def gain(games: dict[str, Times], chain: str = "") -> Summary:
    return summarise({g: t.ratio(f"theirs{chain}", f"ours{chain}") for g, t in games.items()})


def cost(games: dict[str, Times], chain: str = "") -> Summary:
    ratios = {game: times.ratio(f"ours{chain}", "emulator") for game, times in games.items()}
    return summarise(ratios, higher_is_better=False)


def _summary_table(steady: dict[str, Times], first: dict[str, Times]) -> Table:
    rows = [[f"`{fw.backend()}`", f"{gain(steady):.2f}", *_costs(steady, first)]]
    if fw.backend() == "avx512":
        command, avx2 = [sys.executable, "-m", __name__], {"FRAMEWARP_BACKEND": "avx2"}
        rows += [json.loads(subprocess.check_output(command, env=os.environ | avx2))]
    return Table(
        "A whole Atari step",
        "`AtariPreprocessing` under a stack of 4, against Gymnasium's and against four bare "
        f"`ale.act` calls (a bound method and an int). {_METHOD} Each game has {_ROUNDS} "
        f"stretches. The first {STRETCH} steps are timed {_FIRST_ROUNDS} times, with no lead-in "
        "and each time in a new wrapper, which has yet to learn the game's colours.",
        ["Back end", "Speed-up", "Time over the emulator's", f"The same, first {STRETCH} steps"],
        rows,
        gain(steady).headline("Gymnasium's Atari step"),
    )


def _costs(steady: dict[str, Times], first: dict[str, Times]) -> list[str]:
    return [f"{cost(steady):.3f}", f"{cost(first):.3f}"]


def _games_table(steady: dict[str, Times], first: dict[str, Times]) -> Table:
    rows = [
        [
            game,
            *(f"{times.median(name) * 1e6:.0f} µs" for name in ("emulator", "theirs", "ours")),
            f"{times.ratio('ours', 'emulator'):.3f}x",
            f"{first[game].ratio('ours', 'emulator'):.3f}x",
        ]
        for game, times in steady.items()
    ]
    columns = ["Game", "Emulator", "Gymnasium", "framewarp", "Over the emulator", "First steps"]
    return Table("Game by game", "The stretches above, on the best back end.", columns, rows)


def _resets_table(resets: dict[str, Times]) -> Table:
    means = (
        statistics.geometric_mean(times.median(name) for times in resets.values())
        for name in ("emulator", "theirs", "ours")
    )
    return Table(
        "A reset",
        f"The same wrappers, with no seed and the same 1 to 30 no-ops, {_FIRST_ROUNDS} times a "
        "game. The emulator's figure is `reset_game` alone, without the no-ops.",
        ["Emulator", "Gymnasium", "framewarp", "Speed-up"],
        [[*(f"{seconds * 1e3:.1f} ms" for seconds in means), f"{gain(resets):.2f}"]],
    )


if __name__ == "__main__":  # The row of another back end, which needs a process of its own.
    cv2.setNumThreads(1)
    stages = {game: Stage(game) for game in ATARI_100K}
    later = {game: stage.steady(_BOTH, _ROUNDS) for game, stage in stages.items()}
    early = {game: stage.first_steps(_OURS, _FIRST_ROUNDS) for game, stage in stages.items()}
    print(json.dumps([f"`{fw.backend()}`", f"{gain(later):.2f}", *_costs(later, early)]))
