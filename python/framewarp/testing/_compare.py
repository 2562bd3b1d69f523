"""`compare`, and its verdict."""

import math
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from fnmatch import filter as matching
from typing import Any

from framewarp import _progress
from framewarp._checks import whole_number
from framewarp.testing._match import Difference, Match, open_match
from framewarp.testing._side import FIELDS
from framewarp.testing._values import Rules

#: How far past a difference the reference plays itself, in case it agreed there by chance.
_MORE_STEPS = 200


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` found. It is true if the envs were identical, and `str` of it is a report.

    Attributes:
        steps: The number of steps that each env took.
        first_difference: Where they first differed, or None.
        reference_difference: Where the reference differed from itself, or None. It is looked
            for only after a difference, of which it may be the cause.
        reference_seconds: The time spent in `step`, and in each `reset` but the first.
        candidate_seconds: The same for the candidate.
    """

    steps: int
    first_difference: Difference | None
    reference_difference: Difference | None
    reference_seconds: float
    candidate_seconds: float

    @property
    def identical(self) -> bool:
        return self.first_difference is None

    @property
    def speedup(self) -> float:
        """The reference's time over the candidate's. NaN if they differed before a step."""
        return self.reference_seconds / self.candidate_seconds if self.steps else math.nan

    def __bool__(self) -> bool:
        return self.identical

    def __str__(self) -> str:
        if self.first_difference is None:
            lines = [f"Identical over {self.steps:,} steps."]
        elif self.reference_difference is None:
            lines = [f"DIFFERENT. {self.first_difference}"]
        else:
            itself = self.reference_difference
            lines = [
                f"INCONCLUSIVE. The reference does not repeat itself: at {itself._when}, its "
                f"{itself.field} differs between two runs with one seed and the same actions.",
                "Seed all of its randomness in reset, or ignore that field. Until then, this need "
                "not be the candidate's fault:",
                str(self.first_difference),
            ]
        if self.steps:
            lines += [
                speed_line("reference", self.reference_seconds / self.steps),
                speed_line("candidate", self.candidate_seconds / self.steps)
                + f"  {self.speedup:.2f}x as fast",
            ]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Comparison: {' '.join(str(self).split())}>"


def speed_line(name: str, seconds_a_step: float) -> str:
    return f"  {name}  {1 / seconds_a_step:7,.0f} steps/s  {seconds_a_step * 1e6:5,.0f} us a step"


def compare(
    make_reference: Callable[[], Any],
    make_candidate: Callable[[], Any],
    *,
    steps: int = 1000,
    seed: int = 0,
    ignore: str | Iterable[str] = (),
    check_types: bool = True,
    progress: bool = False,
) -> Comparison:
    """Play two envs with one seed and the same random actions, until they differ.

    Args:
        make_reference: Gives a new Gymnasium env, vector env or Stable-Baselines3 `VecEnv`.
            After a difference it is called twice more, to see whether it repeats itself.
        make_candidate: Gives a new env of the same kind.
        steps: The most steps to take. An env is reset when its episode ends.
        seed: For the first reset, the actions, `random` and `numpy.random`.
        ignore: Fields to leave out, such as `"info"` or `"info.*.fps"`.
        check_types: Whether equal numbers of two dtypes, or a list and a tuple, differ.
        progress: Draw a progress bar on standard error.
    """
    for name, make in ("make_reference", make_reference), ("make_candidate", make_candidate):
        if not callable(make):
            raise TypeError(
                f"{name} must be a function that makes an env, such as "
                f"lambda: gym.make('CartPole-v1'); got {make!r}"
            )
    steps = whole_number("steps", steps, least=1)
    if (seed := whole_number("seed", seed, least=0)) >= 2**32:
        raise ValueError(f"seed must be below 2**32, got {seed}")
    rules = Rules(_patterns(ignore), bool(check_types))
    return play(make_reference, make_candidate, steps, seed, rules, progress=progress)


def play(
    make_reference: Callable[[], Any],
    make_candidate: Callable[[], Any],
    steps: int,
    seed: int,
    rules: Rules,
    *,
    progress: bool,
    excuse: Callable[[Difference], bool] = lambda _: False,
    watch: Callable[[Match], None] = lambda _: None,
) -> Comparison:
    """`compare`, with checked arguments. `watch` sees the match after each call to the envs."""
    numbers = range(1, steps + 1)
    with (
        open_match(make_reference, make_candidate, seed, rules, excuse) as match,
        closing(_progress.progress(numbers, "Playing")) as shown,
    ):
        for _ in match.play(shown if progress else numbers):
            watch(match)
        if match.difference:
            watch(match)
    itself = None
    if match.difference:
        # A factory that works only once must not cost the user the verdict.
        with suppress(Exception), open_match(make_reference, make_reference, seed, rules) as again:
            itself = _replay(again, match, numbers[: match.steps + _MORE_STEPS])
    seconds = (sum(side.seconds.values()) for side in match.sides)
    return Comparison(match.steps, match.difference, itself, *seconds)


def _patterns(ignore: str | Iterable[str]) -> tuple[str, ...]:
    single = isinstance(ignore, str) or not isinstance(ignore, Iterable)
    patterns: tuple[Any, ...] = tuple([ignore] if single else ignore)
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise TypeError(f"ignore must hold names of fields, got {pattern!r}")
        if not matching(FIELDS, pattern.partition(".")[0]):
            raise ValueError(
                f"a field to ignore must begin with one of {', '.join(FIELDS)}, "
                f"as info.lives does; got {pattern!r}"
            )
    return patterns


def _replay(again: Match, first: Match, steps: range) -> Difference | None:
    """Where two new references differ from each other, or from the one of the `first` match."""
    for _ in again.play(steps):
        if (again.steps, again.call) == (first.steps, first.call) and (
            difference := again.first_difference(first.results[0], again.results[0])
        ):
            return difference
    return again.difference
