"""make_atari and Stable-Baselines3's path in steady play, against their rivals.

python -m benches vector_env -k "Qbert sb3"   one game and path, "sb3" or "make_atari"
python -m benches.bench_vector_env Qbert 16   the C++ pools under each of their settings
"""

import re
import sys
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from importlib.metadata import version
from itertools import product
from typing import Any

import gymnasium as gym

from benches import released
from benches import vector_contenders as contenders
from benches.games import summarise
from benches.harness import Table
from benches.vector_contenders import GAMES, Entry, Race, Rates, race
from framewarp import wrappers
from framewarp.sb3 import AtariWrapper
from framewarp.vector import ParallelVectorEnv

_CORES = 1, 2
_ATARI_ENVS, _SB3_ENVS = 16, 8
_OURS, _ASYNC, _DUMMY, _SUBPROC = "framewarp", "AsyncVectorEnv", "DummyVecEnv", "SubprocVecEnv"
_RELEASED = f"framewarp {released.COMMIT}"
_POOLS = {"EnvPool": contenders.envpool_pool, "ALE": contenders.ale_pool}

#: The path, the cores, the rivals, and the label in the chart.
_LEADS = [
    ("make_atari", 1, [*_POOLS], None),
    ("make_atari", 2, [*_POOLS], "Vector env, two cores, against EnvPool or ALE"),
    ("make_atari", 2, [_ASYNC], "Vector env, two cores, against Gymnasium"),
    *(("make_atari", cores, [_RELEASED], None) for cores in _CORES),
    ("sb3", 1, [_DUMMY], None),
    ("sb3", 2, [_DUMMY, _SUBPROC], "Stable-Baselines3's vector env, two cores"),
    *(("sb3", cores, [_RELEASED], None) for cores in _CORES),
]
_NAMES = {"make_atari": "`make_atari`", "sb3": "`make_atari_env` and `VecFrameStack`"}


def _pool(name: str, game: str, size: int, batch: int, threads: int, pin: bool) -> Any:
    offset = contenders.first_cores(1)[0] if pin else -1
    settings = {"batch_size": batch, "num_threads": threads, "thread_affinity_offset": offset}
    return partial(_POOLS[name], game, size, **settings)


def _race_make_atari(game: str) -> Race:
    def field() -> Iterator[Any]:
        # The pools start first, and load their games while this process loads the others'.
        for name, cores in product(_POOLS, _CORES):
            yield (name, cores), _pool(name, game, _ATARI_ENVS, _ATARI_ENVS, cores, True)
        games = contenders.load_games(f"ALE/{game}-v5", _ATARI_ENVS, frameskip=1)
        player = partial(contenders.gymnasium_atari, games=games)
        before = released.module("vector").ParallelVectorEnv, released.module("wrappers")
        for cores in _CORES:
            yield (_OURS, cores), partial(player, ParallelVectorEnv, wrappers)
            yield (_RELEASED, cores), partial(player, *before)
        yield (_ASYNC, 2), partial(player, gym.vector.AsyncVectorEnv, gym.wrappers)

    def finalists(heat: Rates) -> list[Entry]:
        faster = [max(((name, cores) for name in _POOLS), key=heat.get) for cores in _CORES]
        return [*product([_OURS, _RELEASED], _CORES), *faster]

    import_module("envpool")  # Slow, so once here and not in each pool's process.
    return race(field(), [_OURS, _RELEASED, _ASYNC], finalists)


def _race_sb3(game: str) -> Race:
    from stable_baselines3.common import atari_wrappers, vec_env

    from framewarp.sb3.vec_env import ParallelVecEnv, VecFrameStack

    games = contenders.load_games(f"{game}NoFrameskip-v4", _SB3_ENVS, render_mode="rgb_array")
    player = partial(contenders.sb3_atari, games=games)
    ours = partial(player, partial(ParallelVecEnv, context="fork"), AtariWrapper, VecFrameStack)
    old = released.module("sb3.vec_env")
    old_wrappers = released.module("sb3").AtariWrapper, old.VecFrameStack
    before = partial(player, partial(old.ParallelVecEnv, context="fork"), *old_wrappers)
    theirs = partial(player, wrapper=atari_wrappers.AtariWrapper, stack=vec_env.VecFrameStack)
    field = {
        **{(_OURS, cores): ours for cores in _CORES},
        **{(_RELEASED, cores): before for cores in _CORES},
        (_DUMMY, 1): partial(theirs, vec_env.DummyVecEnv),
        (_SUBPROC, 2): partial(theirs, partial(vec_env.SubprocVecEnv, start_method="fork")),
    }
    return race(field.items(), [_OURS, _RELEASED, _DUMMY, _SUBPROC])


def _lead(run: Race, rivals: list[str], cores: int) -> float:
    """Over the fastest rival that needs no more cores; in the heat, if none played on."""
    entries = [entry for entry in run.heat if entry[0] in rivals and entry[1] <= cores]
    rates = run.final if run.final.keys() & entries else run.heat
    return rates[_OURS, cores] / max(rates.get(entry, 0) for entry in entries)


def _summary(results: dict[str, dict[str, Race]]) -> Table:
    table = Table(
        "Vector envs: speed-up in steady play",
        "Env-steps a second over those of the faster rival in each game: the geometric mean over "
        "the games below. Each contender is a process confined to the same cores. They take turns "
        f"of {contenders.BATCHES_PER_TURN} batches of random actions in a shuffled order, until "
        f"every env has ended a game (at most "
        f"{contenders.MOST_BATCHES:,} steps). Times are totals, so resets count. More than two "
        "cores is unmeasured. To save loading, the wrappers and vector envs that the two functions "
        "would build are put over games that are loaded already.",
        ["framewarp's", "Against", "Cores", "Speed-up"],
    )
    for path, cores, rivals, label in _LEADS:
        if results[path]:
            lead = summarise({g: _lead(run, rivals, cores) for g, run in results[path].items()})
            table.rows.append([_NAMES[path], " or ".join(rivals), str(cores), f"{lead:.2f}"])
            if label:
                table.headlines |= lead.headline(label, ", ".join(results[path]))
    return table


def _rates(races: dict[str, Race], title: str, method: str) -> Table:
    names = [*dict.fromkeys(name for name, _ in next(iter(races.values())).heat)]
    names.sort(key=lambda name: name != _OURS)
    table = Table(title, method, ["Game", "Steps", "Cores", *names])
    for (game, run), cores in product(races.items(), _CORES):
        texts = {entry: f"({rate:,.0f})" for entry, rate in run.heat.items()}
        texts |= {entry: f"{rate:,.0f}" for entry, rate in run.final.items()}
        cells = (texts.get((name, cores), "") for name in names)
        table.rows.append([game, str(run.steps), str(cores), *cells])
    return table


def tables(only: str = "") -> Iterator[Table]:
    results = {
        path: {game: run(game) for game in GAMES if re.search(only, f"{game} {path}")}
        for path, run in [("make_atari", _race_make_atari), ("sb3", _race_sb3)]
    }
    if not any(results.values()):
        sys.exit(f"no case matches {only!r}; they are named like 'Qbert sb3', 'Qbert make_atari'")
    yield _summary(results)
    if results["make_atari"]:
        yield _rates(
            results["make_atari"],
            "make_atari: env-steps a second",
            f"{_ATARI_ENVS} envs, 84x84 gray stacks of 4, frame skip {contenders.FRAME_SKIP}, "
            f"sticky actions {contenders.STICKY}, up to 30 no-ops. EnvPool {version('envpool')} "
            f"and ALE {version('ale-py')} (`AtariVectorEnv`) have a pinned thread per core. All "
            "step whole batches, as Gymnasium's interface demands; `python -m "
            "benches.bench_vector_env Qbert 16` also times the pools when they return whichever "
            "half finishes first. `AsyncVectorEnv` runs Gymnasium's own wrappers. It and the "
            f"slower pool stop after {contenders.HEAT_BATCHES} steps, before any reset: their "
            "figures are in brackets, and the speed-up over Gymnasium is that of those steps.",
        )
    if results["sb3"]:
        yield _rates(
            results["sb3"],
            "Stable-Baselines3's path: env-steps a second",
            f"`make_atari_env` with {_SB3_ENVS} envs, `VecFrameStack` of 4, `VecTransposeImage`, "
            "and a contiguous copy of each batch. On one core it has its defaults, and on two it "
            "is asked for two workers. The rivals are Stable-Baselines3's own classes throughout, "
            "with OpenCV on one thread.",
        )


def _compare_pool_settings(game: str, size: int) -> Table:
    field = {
        (f"{name} | {batch} | {per_core * cores} | {pin}", cores): _pool(
            name, game, size, batch, per_core * cores, pin
        )
        for cores, name, batch in product(_CORES, _POOLS, [size, size // 2])
        for per_core, pin in [(1, True), (1, False), (2, False)]
    }
    rates = race(field.items(), [], lambda _: []).heat
    rows = [[str(cores), name, f"{rate:,.0f}"] for (name, cores), rate in rates.items()]
    columns = ["Cores", "Pool", "Batch", "Threads", "Pinned", "Env-steps a second"]
    return Table("Settings of the C++ pools", f"{game}, {size} envs.", columns, rows)


if __name__ == "__main__":
    print(_compare_pool_settings(sys.argv[1], int(sys.argv[2])).markdown())
