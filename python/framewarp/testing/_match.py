"""Two envs played in lockstep, until they differ."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from framewarp.testing._side import Results, Side
from framewarp.testing._values import Rules

_Call: TypeAlias = Literal["make", "reset", "step"]


@dataclass(frozen=True, eq=False)
class Difference:
    """A place where two envs differ. `str` of it is a sentence that says how.

    Attributes:
        step: The number of steps taken by then.
        call: `"make"` for the spaces, `"reset"` or `"step"`.
        field: Such as `"reward"`, `"observation.screen"` or `"info.episode.r"`.
        reference: The reference's value of that field.
        candidate: The candidate's.
    """

    step: int
    call: _Call
    field: str
    reference: Any
    candidate: Any
    _how: str

    @property
    def _when(self) -> str:
        if self.call == "reset":
            return f"the reset after step {self.step}" if self.step else "the first reset"
        return f"step {self.step}" if self.call == "step" else "the start"

    def __str__(self) -> str:
        return f"At {self._when}, the {self.field} differs{self._how}."

    def __repr__(self) -> str:
        return f"<Difference: {self}>"

    @property
    def drawable(self) -> bool:
        """Whether both values are arrays of numbers, which `draw` needs."""
        return all(
            isinstance(value, np.ndarray)
            and value.ndim
            and value.size
            and value.dtype.kind in "biuf"
            for value in (self.reference, self.candidate)
        )

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Save a picture of both arrays and of where they differ. This needs OpenCV."""
        if not self.drawable:
            raise ValueError(f"only arrays of numbers can be drawn, and the {self.field} is none")
        from framewarp.testing import _picture

        title = f"{self.field} at {self._when}"
        panels = _picture.difference_panels(title, self.reference, self.candidate)
        _picture.save(panels, Path(path).expanduser())


class Match:
    """`excuse` may forgive a difference, so that play goes on."""

    def __init__(
        self,
        sides: tuple[Side, Side],
        seed: int,
        rules: Rules,
        excuse: Callable[[Difference], bool],
    ) -> None:
        self.sides, self._seed, self._rules, self._excuse = sides, seed, rules, excuse
        self.steps = 0
        #: The latest call, and what each side gave.
        self.call: _Call = "make"
        self.results: tuple[Results, Results] = ({}, {})
        self.difference: Difference | None = None

    def play(self, steps: Iterable[int]) -> Generator[None, None, None]:
        """Take the `steps`, which count from 1, and yield after each call on which both agree."""
        for call, results in self._calls(steps):
            self.call, self.results = call, results
            self.difference = self.first_difference(*results)
            if self.difference:
                return
            yield

    def first_difference(self, reference: Results, candidate: Results) -> Difference | None:
        for field in reference:
            for mismatch in self._rules.mismatches(field, reference[field], candidate[field]):
                if not self._excuse(difference := Difference(self.steps, self.call, *mismatch)):
                    return difference
        return None

    def _calls(self, steps: Iterable[int]) -> Iterator[tuple[_Call, tuple[Results, Results]]]:
        reference, candidate = self.sides
        yield "make", (reference.spaces(), candidate.spaces())
        actions = reference.actions(self._seed)
        yield "reset", (reference.start(self._seed), candidate.start(self._seed))
        for self.steps in steps:
            action = actions.sample()
            # Whichever goes second finds the caches warm, so they take turns.
            order = self.sides if self.steps % 2 else self.sides[::-1]
            stepped = {side: side.step(action) for side in order}
            yield "step", (stepped[reference], stepped[candidate])
            if (ended := reference.awaiting_reset(stepped[reference])).any():
                yield "reset", (reference.reset(ended), candidate.reset(ended))


@contextmanager
def open_match(
    make_reference: Callable[[], Any],
    make_candidate: Callable[[], Any],
    seed: int,
    rules: Rules,
    excuse: Callable[[Difference], bool] = lambda _: False,
) -> Iterator[Match]:
    """A match between new envs, which are closed afterwards."""
    with (
        closing(Side("reference", make_reference, seed)) as reference,
        closing(Side("candidate", make_candidate, seed)) as candidate,
    ):
        if reference.kind != candidate.kind:
            raise ValueError(
                f"the reference is {reference.kind} and the candidate {candidate.kind}; "
                "they must be of one kind and size"
            )
        if reference.env.unwrapped is candidate.env.unwrapped:
            raise ValueError("both factories gave or wrapped the same env; each must make its own")
        yield Match((reference, candidate), seed, rules, excuse)
