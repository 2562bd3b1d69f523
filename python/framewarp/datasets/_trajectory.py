"""A Grand Challenge trajectory, and the reader of its text file."""

import csv
import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ACTION_COUNT = 18

_COLUMNS = ("frame", "reward", "score", "terminal", "action")
_REQUIRED = ("reward", "action")
_DELIMITERS = ",;\t| "
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Every row of one recorded game, with or without a screen."""

    name: str
    #: Where it was read from, for messages.
    origin: str
    rewards: NDArray[np.float64]
    actions: NDArray[np.int64]
    #: Each row's line in `origin`, where that is a text file.
    lines: NDArray[np.int64] | None = None
    #: Whether `terminal` is a digit, as in version 2 of the data set.
    version_2: bool = False
    #: The first row's `frame`.
    first_frame: float = 0

    def place(self, row: int) -> str:
        where = f"row {row}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.origin}, {where}"


def read_trajectory(path: Path) -> Trajectory:
    # Only the title can hold more than ASCII, and nothing reads the title.
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    header_line, delimiter, header = _find_header(path, lines)
    reward_at, action_at = map(header.index, _REQUIRED)
    frame_at = header.index("frame") if "frame" in header else None

    frames, rewards, actions, numbers = [], [], [], []
    last_row: list[str] = []
    dialect = csv.reader([], delimiter=delimiter, skipinitialspace=True).dialect
    for number, line in enumerate(lines[header_line:], header_line + 1):
        try:
            # Line by line, so that a stray quote cannot swallow the rows after it.
            cells = next(csv.reader([line], dialect))
            if not "".join(cells).strip():
                continue
            _check_width(cells, len(header))
            if frame_at is not None:
                frames.append(_number("frame", cells[frame_at]))
            rewards.append(_number("reward", cells[reward_at]))
            actions.append(_action(cells[action_at]))
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
        numbers.append(number)
        last_row = cells

    terminal = dict(zip(header, last_row, strict=False)).get("terminal", "")
    trajectory = Trajectory(
        name=path.stem,
        origin=str(path),
        rewards=np.array(rewards, np.float64),
        actions=np.array(actions, np.int64),
        lines=np.array(numbers, np.int64),
        version_2=terminal.strip()[:1].isdecimal(),
        first_frame=frames[0] if frames else 0,
    )
    _check_order(trajectory, frames)
    return trajectory


def _find_header(path: Path, lines: Sequence[str]) -> tuple[int, str, list[str]]:
    """The line number, delimiter and column names of the line that is most like the header."""
    known, found = 1, None
    for number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            cells = re.split(" +", line.strip()) if delimiter == " " else line.split(delimiter)
            names = [cell.strip().strip("\"'").strip().lower() for cell in cells]
            count = len(set(names).intersection(_COLUMNS))
            if count > known:
                known, found = count, (number, delimiter, names)
        if found and "action" in found[2] and line.lstrip('" \t')[:1].isdecimal():
            break  # The rows have begun.
    if found is None:
        raise ValueError(
            f"{path}: no line names the columns; wanted a header such as "
            f"{','.join(_COLUMNS)!r}, in UTF-8 (not UTF-16) text"
        )
    number, _, names = found
    while not names[-1]:
        names.pop()
    for column in _REQUIRED:
        if names.count(column) != 1:
            problem = "is there twice" if column in names else "is missing"
            raise ValueError(f"{path}, line {number}: the column {column!r} {problem} in {names}")
    return found


def _check_width(cells: list[str], width: int) -> None:
    if len(cells) < width or "".join(cells[width:]).strip():
        raise ValueError(f"the row has {len(cells)} cells, but the header has {width} columns")


def _number(column: str, cell: str) -> float:
    if cell.isdecimal() and len(cell) < 16:
        return float(cell)
    text = cell.strip()
    if _MAYBE_THOUSANDS.fullmatch(text):
        raise ValueError(
            f"{column} {text!r} could be thousands or a fraction; write it without a "
            "thousands separator, or with more or fewer than three decimals"
        )
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{column} must be a number, got {text!r}")
    return number


@lru_cache(maxsize=256)
def _action(cell: str) -> int:
    action = _number("action", cell)
    if action not in range(ACTION_COUNT):
        raise ValueError(f"unknown action {cell.strip()}; ALE's are 0 to {ACTION_COUNT - 1}")
    return int(action)


def _check_order(trajectory: Trajectory, frames: Sequence[float]) -> None:
    """Rows meet their screens by position, so a moved or lost row would mislabel all the rest."""
    steps = np.diff(frames)
    if (steps == 1).all():
        return
    backward = steps <= 0
    row = 1 + int(np.argmax(backward if backward.any() else steps != 1))
    jump = f"{trajectory.place(row)}: frame {frames[row]:.0f} follows frame {frames[row - 1]:.0f}"
    if backward.any():
        raise ValueError(f"{jump}; the rows must be in the order of their frames")
    warnings.warn(f"{jump}; rows are matched to screens by position", stacklevel=1)
