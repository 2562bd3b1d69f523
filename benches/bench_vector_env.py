"""ParallelVectorEnv against the C++ pools, Gymnasium's vector envs and the bare emulator.

python -m benches vector_env -k "Pong 8"    one game and size
python -m benches.bench_vector_env Pong 8   the C++ pools under each of their settings
"""

import os
import random
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from importlib import import_module
from importlib.metadata import version
from itertools import product
from statistics import geometric_mean, harmonic_mean

from benches import vector_contenders as contenders
from benches.harness import Table
from benches.vector_contenders import Contender, Games, Step

GAMES = ["Pong", "Breakout", "MsPacman", "SpaceInvaders"]
SIZES = [8, 16, 64]
#: By cores. Two need more, because the speed of each wanders by itself.
_ROUNDS = {1: 12, 2: 40}
_STEPS_PER_TURN = 128
_ALL = slice(None)

_OURS, _BARE, _SYNC, _ASYNC = "framewarp", "Bare emulator", "Gymnasium sync", "Gymnasium async"
_POOLS = {"EnvPool": contenders.envpool_pool, "ALE": contenders.ale_pool}
_BARE_SLOWER = "Bare emulator, slower core"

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


def _pool(
    name: str, game: str, size: int, cores: int, batch: int, threads: int, pin: bool
) -> Contender:
    build = partial(
        _POOLS[name],
        batch_size=batch,
        num_threads=threads,
        thread_affinity_offset=_cores(cores)[0] if pin else -1,
    )
    # A pool loads its own games, and needs only their name and number.
    return Contender(build, contenders.load_games(game, 1) * size, set(_cores(cores)), batch)


def _field(game: str, size: int) -> Field:
    def start(build: Callable[[Games], Step], cores: list[int], part: slice = _ALL) -> Contender:
        return Contender(build, contenders.load_games(game, size)[part], set(cores))

    # The pools start first, so that they load their games while this process loads the others'.
    field: Field = {
        (name, cores): [partial(_pool, name, game, size, cores, size, cores, True)]
        for name, cores in product(_POOLS, _ROUNDS)
    }
    for cores in _ROUNDS:
        ours = partial(contenders.framewarp_env, cores=cores)
        field[_OURS, cores] = [partial(start, ours, _cores(cores))]
        field[_BARE, cores] = [
            partial(start, contenders.bare_emulator, [core], slice(part, None, cores))
            for part, core in enumerate(_cores(cores))
        ]
    field[_SYNC, 2] = [partial(start, contenders.gymnasium_sync, _cores(2))]
    field[_ASYNC, 2] = [partial(start, contenders.gymnasium_async, _cores(2))]
    return field


def _race(field: Field) -> Rates:
    """Env-steps a second of each entry."""
    with ExitStack() as stack:
        teams = {
            entry: [stack.enter_context(closing(start())) for start in starts]
            for entry, starts in field.items()
        }
        checksums = {entry: [one.answer() for one in team] for entry, team in teams.items()}
        exact = {sums[0] for (name, _), sums in checksums.items() if name in (_OURS, _SYNC, _ASYNC)}
        assert len(exact) <= 1, "framewarp and Gymnasium gave different observations"
        rates: Rates = {}
        for cores, rounds in _ROUNDS.items():
            rates |= _take_turns({e: team for e, team in teams.items() if e[1] == cores}, rounds)
    return rates


def _take_turns(teams: dict[Entry, list[Contender]], rounds: int) -> Rates:
    """Short turns in a changing order, so that noise hits all alike."""
    seconds: dict[Entry, float] = defaultdict(float, dict.fromkeys(teams, 0.0))
    order = random.Random(0)
    for _ in range(rounds):
        for entry, team in order.sample([*teams.items()], len(teams)):
            for one in team:
                one.start_turn(_STEPS_PER_TURN // len(team))
            turns = [one.answer() for one in team]
            seconds[entry] += harmonic_mean(turns)  # So that the rates of a team add up.
            if len(team) > 1:
                seconds[_BARE_SLOWER, len(team)] += max(turns)
    # Totals, because a median would leave out the resets.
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
        ("Gymnasium sync or async", 2, [_SYNC, _ASYNC]),
        (_BARE, 1, [_BARE]),
        (_BARE, 2, [_BARE]),
        (_BARE_SLOWER, 2, [_BARE_SLOWER]),
    ]:
        leads = {case: _lead(rates, cores, rivals) for case, rates in results.items()}
        means = [geometric_mean(v for (_, n), v in leads.items() if n == size) for size in sizes]
        table.rows.append([label, str(cores), *(f"{mean:.2f}x" for mean in means)])
        if cores == 2 and rivals in ([*_POOLS], [_SYNC, _ASYNC]):
            rival = "Gymnasium" if _SYNC in rivals else "EnvPool or ALE"
            table.headlines[f"Vector env, two cores, against {rival}"] = geometric_mean(means)
    return table


def _details(results: dict[tuple[str, int], Rates], cores: int, title: str, method: str) -> Table:
    names = [name for name, count in next(iter(results.values())) if count == cores]
    names.sort(key=lambda name: (name != _OURS, name.startswith(_BARE)))
    rows = [
        [game, str(size), *(f"{rates[name, cores]:,.0f}" for name in names)]
        for (game, size), rates in results.items()
    ]
    return Table(title, method, ["Game", "Envs", *names], rows)


def tables(only: str = "") -> Iterator[Table]:
    import_module("envpool")  # Slow, so once here and not in each pool's process.
    results = {
        (game, size): _race(_field(game, size))
        for game, size in product(GAMES, SIZES)
        if re.search(only, f"{game} {size}")
    }
    if not results:
        sys.exit(f"no case matches {only!r}; they are named like 'Pong 8'")
    yield _summary(results)
    yield _details(
        results,
        1,
        "Vector env: env-steps a second on one core",
        f"84x84 gray stacks of 4, frame skip {contenders.FRAME_SKIP}, sticky actions "
        f"{contenders.STICKY}, up to 30 no-ops, random actions. Each contender is a process "
        f"confined to the same cores; they take {_ROUNDS[1]} turns of {_STEPS_PER_TURN} "
        "env-steps in a shuffled order, and all the time counts. Play is from the start of the "
        f"game, so few episodes end. EnvPool {version('envpool')} and ALE "
        f"{version('ale-py')} (`AtariVectorEnv`) have a pinned thread per core. The bare emulator "
        "only calls `act`, from Python, and reads no screen.",
    )
    yield _details(
        results,
        2,
        "Vector env: env-steps a second on two cores",
        f"As above, with {_ROUNDS[2]} turns. The bare emulator is two processes that never wait "
        'for each other. "Slower core" counts the slower of the two in each turn, which is about '
        "what a fixed split of the envs, such as framewarp's, could reach. The pools give each "
        "env to whichever thread is free, so uneven cores and resets cost them less. All step "
        "whole batches, as Gymnasium's interface demands; the pools gain a few percent by "
        "returning whichever half finishes first (`python -m benches.bench_vector_env Pong 8`). "
        "More than two cores is unmeasured.",
    )


def _compare_pool_settings(game: str, size: int) -> Table:
    field: Field = {
        (f"{name} | {batch} | {per_core * cores} | {pin}", cores): [
            partial(_pool, name, game, size, cores, batch, per_core * cores, pin)
        ]
        for cores, name, batch in product([1, 2], _POOLS, [size, size // 2])
        for per_core, pin in [(1, True), (1, False), (2, False)]
    }
    rows = [[str(cores), name, f"{rate:,.0f}"] for (name, cores), rate in _race(field).items()]
    columns = ["Cores", "Pool", "Batch", "Threads", "Pinned", "Env-steps a second"]
    return Table("Settings of the C++ pools", f"{game}, {size} envs.", columns, rows)


if __name__ == "__main__":
    print(_compare_pool_settings(sys.argv[1], int(sys.argv[2])).markdown())
