"""The Atari Grand Challenge as it is published: text trajectories and a PNG for each screen."""

import bisect
import os
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framewarp import _native
from framewarp._native import Pipeline
from framewarp.datasets._folders import (
    exists,
    game_folder,
    is_folder,
    numbered_files,
    numbered_names,
)
from framewarp.datasets._source import warn_of
from framewarp.datasets._trajectory import Trajectory, read_trajectory

TRAJECTORIES, SCREENS = "trajectories", "screens"
#: Native code copies a call's paths, and could only abort if they did not fit in memory.
_SCREENS_A_CALL = 4096


@dataclass(frozen=True)
class _Screens:
    """One trajectory's PNG files. A game has millions, so only unusual names are kept."""

    folder: str
    first: int
    count: int
    unusual_names: dict[int, str]

    def path(self, row: int) -> str:
        number = self.first + row
        return f"{self.folder}{os.sep}{self.unusual_names.get(number) or f'{number}.png'}"


class Recordings:
    """A `Source` that decodes PNG files on demand."""

    def __init__(self, root: Path, game: str, pipeline: Pipeline) -> None:
        self.trajectory_folder = game_folder(root / TRAJECTORIES, game)
        self.screen_folder = game_folder(root / SCREENS, self.trajectory_folder.name)
        self._pipeline = pipeline
        self._pools = pipeline._pools
        self._screens: list[_Screens] = []
        self._starts = [0]
        self._screen_size: tuple[int, int] | None = None

    def trajectories(self) -> list[Trajectory]:
        names = sorted(numbered_files(self.trajectory_folder, ".txt").values())
        if not names:
            raise ValueError(f"{self.trajectory_folder} has no trajectory files, such as 1.txt")
        found = [read_trajectory(self.trajectory_folder / name) for name in names]
        # Of all trajectories, chosen or not: one that has lost rows has lost its rank too.
        warn_of("dropped the screens past the last row of", self._short_of_rows(found))
        warn_of("found no trajectory file for the screens in", self._without_rows(found))
        return found

    def locate(self, trajectory: Trajectory, rows: int) -> range:
        screens = _list_screens(self.screen_folder / trajectory.name, trajectory, rows)
        start = self._starts[-1]
        self._screens.append(screens)
        self._starts.append(start + screens.count)
        return range(start, start + screens.count)

    def path(self, number: int, back: int = 0) -> str:
        """The file of a frame, or of the one `back` before it if the trajectory has one."""
        index = bisect.bisect_right(self._starts, number) - 1
        return self._screens[index].path(max(number - self._starts[index] - back, 0))

    def frames(self, numbers: NDArray[np.int64]) -> NDArray[Any]:
        distinct, places = np.unique(numbers, return_inverse=True)
        frames = self._decode(distinct[:_SCREENS_A_CALL])
        if len(distinct) > len(frames):
            first, frames = frames, np.empty((len(distinct), *frames.shape[1:]), frames.dtype)
            frames[: len(first)] = first
            for start in range(len(first), len(distinct), _SCREENS_A_CALL):
                part = slice(start, start + _SCREENS_A_CALL)
                frames[part] = self._decode(distinct[part])
        return frames.take(places.reshape(numbers.shape), axis=0)

    def _decode(self, numbers: NDArray[np.int64]) -> NDArray[Any]:
        wanted = numbers.tolist()
        paths = [self.path(number) for number in wanted]
        previous = [self.path(number, back=1) for number in wanted] if self._pools else None
        return _native.warp_pngs(self._pipeline, paths, previous, self._size())

    def _short_of_rows(self, trajectories: list[Trajectory]) -> list[str]:
        short = []
        for trajectory in trajectories:
            numbers = _screen_numbers(self.screen_folder / trajectory.name)
            rows = len(trajectory.actions)
            if numbers and max(numbers) >= _first_screen(numbers, trajectory) + rows:
                short.append(f"{trajectory.origin} ({rows} rows, {len(numbers)} screens)")
        return short

    def _without_rows(self, trajectories: list[Trajectory]) -> list[str]:
        others = set(os.listdir(self.screen_folder)) - {each.name for each in trajectories}
        folders = [self.screen_folder / name for name in sorted(others) if name.isdecimal()]
        return [str(folder) for folder in folders if _screen_numbers(folder)]

    def _size(self) -> tuple[int, int]:
        if self._screen_size is None:
            self._screen_size = _native.png_size(self.path(0)) if self._starts[-1] else (210, 160)
        return self._screen_size


def _screen_numbers(folder: Path) -> set[int]:
    return {number for number, _ in numbered_names(folder, ".png")} if is_folder(folder) else set()


def _first_screen(numbers: Collection[int], trajectory: Trajectory) -> int:
    """Version 1 counts from 1. A version 2 folder that has lost 0.png must not pass for one."""
    lost_0 = trajectory.version_2 and len(trajectory.actions) > max(numbers)
    return 0 if 0 in numbers or lost_0 else 1


def _list_screens(folder: Path, trajectory: Trajectory, rows: int) -> _Screens:
    names = numbered_files(folder, ".png") if exists(folder) else {}
    if not names:
        return _Screens(str(folder), 0, 0, {})
    first, last = _first_screen(names, trajectory), max(names)
    if trajectory.first_frame not in (0, first):
        warnings.warn(
            f"{trajectory.place(0)}: the rows begin at frame {trajectory.first_frame:.0f} and the "
            f"screens at {first}.png; rows are matched to screens by position",
            stacklevel=1,
        )
    elif trajectory.version_2 and trajectory.first_frame < first:
        warnings.warn(
            f"{trajectory.origin} is of version 2, but there is no {folder / '0.png'}; its first "
            "row is matched to 1.png, so if 0.png was lost, every label is off by one",
            stacklevel=1,
        )
    used = range(first, min(first + rows, last + 1))
    for row, number in enumerate(used):
        if number not in names:
            raise FileNotFoundError(
                f"{folder / f'{number}.png'} is missing; it is the screen of "
                f"{trajectory.place(row)}"
            )
    unusual = {number: names[number] for number in used if names[number] != f"{number}.png"}
    return _Screens(str(folder), first, len(used), unusual)
