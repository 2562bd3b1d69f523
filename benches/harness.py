"""What every benchmark shares: interleaved timing, and results as tables."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

TURN_SECONDS = 0.005


@dataclass
class Table:
    """One table of results. A benchmark module's `tables()` yields these."""

    title: str
    method: str
    columns: list[str]
    rows: list[list[str]] = field(default_factory=list)
    #: Speed-ups for the chart, by label.
    headlines: dict[str, float] = field(default_factory=dict)

    def markdown(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        body = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        return f"### {self.title}\n\n{self.method}\n\n{body}\n"


def race(
    contenders: Mapping[str, Callable[[], object]], seconds: float = 0.5, turn: float = TURN_SECONDS
) -> dict[str, float]:
    """Median seconds per call of each contender. They take short turns, so noise hits all alike."""
    calls = {name: _calls_per_turn(call, turn) for name, call in contenders.items()}
    turns: dict[str, list[float]] = {name: [] for name in contenders}
    deadline, rounds = time.perf_counter() + seconds, 0
    while rounds < 5 or time.perf_counter() < deadline:
        for name, call in contenders.items():
            turns[name].append(_time(call, calls[name]))
        rounds += 1
    return {name: statistics.median(times) for name, times in turns.items()}


def _calls_per_turn(call: Callable[[], object], turn: float) -> int:
    call()  # The first call may plan or allocate.
    return max(1, int(turn / _time(call, 2)))


def _time(call: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count
