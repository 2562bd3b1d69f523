"""How one framework's frame skip differs from another's, as data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True, slots=True)
class Recipe:
    """By default: the maximum of the env's last two observations, and the sum of its rewards."""

    #: Where a frame comes from. The "screen" is ALE's, whatever the env observes.
    source: Literal["observation", "screen"] = "observation"
    #: Which two frames are kept. "last two" are those of a whole skip, so an early end leaves older
    #: ones, and "before the end" also ignores the frame that ends the episode. "fresh" are the last
    #: two that were played, and "this step" likewise but with none from an earlier step.
    keeps: Literal["last two", "before the end", "fresh", "this step"] = "last two"
    #: Whether the observation is the maximum of the two, and not the last frame alone.
    pools: bool = True
    #: Where upstream's buffer, which subclasses see, has the last frame.
    last_slot: int = 0
    #: The slot that each maximum replaces, if any.
    pools_into: int | None = None
    #: What both slots hold at first.
    blank: int = 0

    #: ALE's own gray of each frame, or OpenCV's gray of the RGB.
    gray: Literal["ale", "opencv"] | None = None
    #: Whether a gray observation has a last axis of 1.
    keep_dim: bool = False
    #: The height and width of an area resize.
    size: tuple[int, int] | None = None
    #: Whether the maximum comes after gray and resize, and not before them.
    max_last: bool = False
    #: What turns the observation's bytes into floats.
    to_float: Callable[[NDArray[Any]], NDArray[Any]] | None = None

    #: Whether each reward becomes a Python float before it is added.
    float_rewards: bool = False
    #: Whether the info holds the keys of all the frames, and not those of the last alone.
    merge_info: bool = False

    @property
    def by_turns(self) -> bool:
        """Whether every frame is kept, in the two slots by turns, since any may be the last."""
        return self.pools and self.keeps in ("fresh", "this step")

    @property
    def keeps_gray(self) -> bool:
        """Whether the frames are gray already in their slots."""
        return self.gray == "ale" or (self.gray == "opencv" and self.max_last)

    def output_shape(self, frame: tuple[int, ...]) -> tuple[int, ...]:
        colour = (3,) if self.source == "screen" else frame[2:]
        channels = (1,) * self.keep_dim if self.gray else colour
        return (*(self.size or frame[:2]), *channels)
