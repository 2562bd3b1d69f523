"""ParallelVectorEnv against the C++ pools, Gymnasium's vector envs and the bare emulator.

python -m benches vector_env -k "Pong 8"    one game and size
python -m benches.bench_vector_env Pong 8   the C++ pools under each of their settings
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from importlib.metadata import version
from itertools import product
from statistics import geometric_mean

from benches import vector_contenders as contenders
from benches.harness import Table
from benches.vector_contenders import Contender, Games

GAMES = ["Pong", "Breakout", "MsPacman", "SpaceInvaders"]
SIZES = [8, 16, 64]
_ROUNDS = 8
_STEPS_PER_TURN = 128

_OURS, _BARE, _SYNC, _ASYNC = "framewarp", "Bare emulator", "Gymnasium sync", "Gymnasium async"
_POOLS = {"EnvPool": contenders.envpool_pool, "ALE": contenders.ale_pool}
_HALVES = [f"{name}, half batches" for name in _POOLS]

#: A contender's name and how many cores it has.
Entry = tuple[str, int]
Rates = dict[Entry, float]
#: The processes of each entry, which run their turns together.
Field = dict[Entry, list[Callable[[], Contender]]]


def _cores(count: int) -> list[int]:
    available = sorted(os.sched_getaffinity(0))
    if len(available) < 2:
        sys.exit("the vector env benchmark needs two cores")
    return available[:count]


def _pool(name: str, games: Games, cores: int, batch: int, threads: int, pin: bool) -> Contender:
    build = partial(
        _POOLS[name],
        batch_size=batch,
        num_threads=threads,
        thread_affinity_offset=_cores(cores)[0] if pin else -1,
    )
    return Contender(build, games, set(_cores(cores)), batch)


def _field(games: Games) -> Field:
    size = len(games)
    field: Field = {}
    for cores in 1, 2:
        ours = partial(contenders.framewarp_env, cores=cores)
        field[_OURS, cores] = [partial(Contender, ours, games, set(_cores(cores)))]
        for name in _POOLS:
            field[name, cores] = [partial(_pool, name, games, cores, size, cores, True)]
        field[_BARE, cores] = [
            partial(Contender, contenders.bare_emulator, games[part::cores], {core})
            for part, core in enumerate(_cores(cores))
        ]
    for name, label in zip(_POOLS, _HALVES, strict=True):
        field[label, 2] = [partial(_pool, name, games, 2, size // 2, 2, True)]
    field[_SYNC, 2] = [partial(Contender, contenders.gymnasium_sync, games, set(_cores(2)))]
    field[_ASYNC, 2] = [partial(Contender, contenders.gymnasium_async, games, set(_cores(2)))]
    return field


def _race(field: Field, rounds: int = _ROUNDS) -> Rates:
    """Env-steps a second of each entry. They take turns, so noise hits all alike."""
    with ExitStack() as stack:
        teams = {
            entry: [stack.enter_context(closing(start())) for start in starts]
            for entry, starts in field.items()
        }
        checksums = {entry: [one.answer() for one in team] for entry, team in teams.items()}
        exact = {sums[0] for (name, _), sums in checksums.items() if name in (_OURS, _SYNC, _ASYNC)}
        assert len(exact) <= 1, "framewarp and Gymnasium gave different observations"
        seconds = dict.fromkeys(teams, 0.0)
        for _, (entry, team) in product(range(rounds), teams.items()):
            for one in team:
                one.start_turn(_STEPS_PER_TURN // len(team))
            seconds[entry] += sum(one.answer() for one in team) / len(team)
    return {entry: rounds * _STEPS_PER_TURN / total for entry, total in seconds.items()}


def _lead(rates: Rates, cores: int, rivals: list[str]) -> float:
    return rates[_OURS, cores] / max(rates[name, cores] for name in rivals)


def _summary(results: dict[tuple[str, int], Rates]) -> Table:
    sizes = sorted({size for _, size in results})
    table = Table(
        "Vector env: speed-up",
        "`ParallelVectorEnv`'s env-steps a second over the faster rival's in each game; the "
        "geometric mean over the games in the tables below.",
        ["Against", "Cores", *(f"{size} envs" for size in sizes)],
    )
    for label, cores, rivals in [
        ("EnvPool or ALE", 1, [*_POOLS]),
        ("EnvPool or ALE", 2, [*_POOLS]),
        ("EnvPool or ALE, half batches allowed", 2, [*_POOLS, *_HALVES]),
        ("Gymnasium sync or async", 2, [_SYNC, _ASYNC]),
        ("Bare emulator", 1, [_BARE]),
        ("Bare emulator", 2, [_BARE]),
    ]:
        leads = {case: _lead(rates, cores, rivals) for case, rates in results.items()}
        means = [geometric_mean(v for (_, n), v in leads.items() if n == size) for size in sizes]
        table.rows.append([label, str(cores), *(f"{mean:.2f}x" for mean in means)])
        if cores == 2 and rivals in ([*_POOLS, *_HALVES], [_SYNC, _ASYNC]):
            rival = "Gymnasium" if _SYNC in rivals else "EnvPool or ALE"
            table.headlines[f"Vector env, two cores, against {rival}"] = geometric_mean(means)
    return table


def _details(results: dict[tuple[str, int], Rates], cores: int, title: str, method: str) -> Table:
    names = [name for name, count in next(iter(results.values())) if count == cores]
    names.sort(key=_BARE.__eq__)
    rows = [
        [game, str(size), *(f"{rates[name, cores]:,.0f}" for name in names)]
        for (game, size), rates in results.items()
    ]
    return Table(title, method, ["Game", "Envs", *names], rows)


def tables(only: str = "") -> Iterator[Table]:
    results = {}
    for game in GAMES:
        sizes = [size for size in SIZES if re.search(only, f"{game} {size}")]
        games = contenders.load_games(game, max(sizes, default=0))
        for size in sizes:
            results[game, size] = _race(_field(games[:size]))
    if not results:
        sys.exit(f"no case matches {only!r}; they are named like 'Pong 8'")
    yield _summary(results)
    yield _details(
        results,
        1,
        "Vector env: env-steps a second on one core",
        f"84x84 gray stacks of 4, frame skip {contenders.FRAME_SKIP}, sticky actions "
        f"{contenders.STICKY}, up to 30 no-ops, random actions. Each contender is a process "
        f"confined to the same cores; they take {_ROUNDS} turns of {_STEPS_PER_TURN} env-steps, "
        f"from the start of the game, and resets count. EnvPool {version('envpool')} and ALE "
        f"{version('ale-py')} (`AtariVectorEnv`) have a pinned thread per core. The bare emulator "
        "only calls `act`, from Python, and reads no screen.",
    )
    yield _details(
        results,
        2,
        "Vector env: env-steps a second on two cores",
        "As above. With half batches a pool returns whichever half of its envs finishes first, "
        "which Gymnasium's interface does not allow. The bare emulator is two processes that "
        "never wait for each other. More than two cores is unmeasured.",
    )


def _compare_pool_settings(game: str, size: int) -> Table:
    games = contenders.load_games(game, size)
    field: Field = {
        (f"{name} | {batch} | {per_core * cores} | {pin}", cores): [
            partial(_pool, name, games, cores, batch, per_core * cores, pin)
        ]
        for cores, name, batch in product([1, 2], _POOLS, [size, size // 2])
        for per_core, pin in [(1, True), (1, False), (2, False)]
    }
    rows = [[str(cores), name, f"{rate:,.0f}"] for (name, cores), rate in _race(field).items()]
    columns = ["Cores", "Pool", "Batch", "Threads", "Pinned", "Env-steps a second"]
    return Table("Settings of the C++ pools", f"{game}, {size} envs.", columns, rows)


if __name__ == "__main__":
    print(_compare_pool_settings(sys.argv[1], int(sys.argv[2])).markdown())
