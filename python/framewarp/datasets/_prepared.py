"""The prepared format, and its reader. docs/datasets.md specifies it.

Users keep these folders, so every version that was ever written must stay readable.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framewarp import _migrations, presets
from framewarp._checks import whole_number
from framewarp._native import Pipeline
from framewarp._steps import rebuild
from framewarp.datasets._arguments import DEFAULT_PIPELINE
from framewarp.datasets._folders import exists, is_folder
from framewarp.datasets._npy import read_header
from framewarp.datasets._trajectory import ACTION_COUNT, Trajectory

FORMAT, VERSION = "framewarp-prepared", 1
MANIFEST, FRAMES, ACTIONS, REWARDS = "manifest.json", "frames.npy", "actions.npy", "rewards.npy"
#: How far `prepare` has come. Readers need only the files above.
JOURNAL = "journal"


def holds_prepared(root: Path) -> bool:
    """Whether `prepare` has at least begun to write a game into `root`."""
    games = root.iterdir() if is_folder(root) else ()
    return any(exists(game / name) for game in games for name in (MANIFEST, JOURNAL))


class Prepared:
    """A `Source` that copies finished frames from a memory map."""

    def __init__(self, folder: Path, pipeline: Pipeline) -> None:
        self._folder = folder
        stored, self._table = _read_manifest(folder)
        if stored != pipeline:
            raise ValueError(
                f"{folder} was prepared with {_describe(stored)}, not with {_describe(pipeline)}; "
                "open it with the first, or prepare another folder with the second"
            )
        self._pipeline = pipeline
        self._located: dict[str, range] = {}
        self._frame_count = 0
        for name, _, screens in self._table:
            self._located[name] = range(self._frame_count, self._frame_count + screens)
            self._frame_count += screens
        self._frames = self._map_frames()

    def trajectories(self) -> list[Trajectory]:
        total = sum(rows for _, rows, _ in self._table)
        rewards = _map(self._folder / REWARDS, total, ("float64",), (1,))
        actions = _map(self._folder / ACTIONS, total, ("int64",), (1,))
        if total and not 0 <= actions.min() <= actions.max() < ACTION_COUNT:
            raise ValueError(f"{self._folder / ACTIONS} is damaged: it has an unknown action")
        found, start = [], 0
        for name, rows, _ in self._table:
            part, origin = slice(start, start + rows), f"{self._folder}, trajectory {name}"
            found.append(Trajectory(name, origin, rewards[part], actions[part]))
            start += rows
        return found

    def locate(self, trajectory: Trajectory, rows: int) -> range:
        return self._located[trajectory.name][:rows]

    def frames(self, numbers: NDArray[np.int64]) -> NDArray[Any]:
        return self._frames.take(numbers, axis=0)

    def _map_frames(self) -> NDArray[Any]:
        return _map(self._folder / FRAMES, self._frame_count, ("uint8", "float32"), (3, 4))

    # A worker process maps the file again instead of being sent every frame.
    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_frames"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        pipeline, table = _read_manifest(state["_folder"])
        vars(self).update(_migrations.read_prepared(state, pipeline))
        if table != self._table or pipeline != self._pipeline:
            raise ValueError(
                f"{self._folder} was prepared anew, with other trajectories or another pipeline, "
                "after this data set was pickled; open it again"
            )
        self._frames = self._map_frames()


def _read_manifest(folder: Path) -> tuple[Pipeline, list[tuple[str, int, int]]]:
    """The pipeline, and each trajectory's name and numbers of rows and screens."""
    path = folder / MANIFEST
    if not exists(path):
        raise ValueError(f"{folder} is incomplete, as it has no {MANIFEST}; run prepare again")
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError(f"its format is {manifest['format']!r}, not {FORMAT!r}")
        if manifest["version"] != VERSION:
            raise ValueError(
                f"it has format version {manifest['version']!r}, and this framewarp reads "
                f"version {VERSION}; upgrade framewarp"
            )
        table = [_table_row(entry) for entry in manifest["trajectories"]]
        return rebuild(manifest["pipeline"]), table
    except KeyError as error:
        raise ValueError(f"cannot read {path}: the key {error} is missing") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def _table_row(entry: dict[str, Any]) -> tuple[str, int, int]:
    screens = whole_number("screens", entry["screens"], least=0)
    return str(entry["name"]), whole_number("rows", entry["rows"], least=screens), screens


def _map(path: Path, length: int, dtypes: tuple[str, ...], ndims: tuple[int, ...]) -> NDArray[Any]:
    try:
        with path.open("rb") as file:
            header = read_header(file)
            if header.data_size > path.stat().st_size - header.size:
                raise ValueError(f"it is too short for its shape {header.shape}")
        if header.dtype.name not in dtypes or len(header.shape) not in ndims:
            raise ValueError(f"it holds {header.dtype} of shape {header.shape}")
        if header.shape[0] != length:
            raise ValueError(f"it has {header.shape[0]} entries, but {MANIFEST} lists {length}")
        return np.asarray(np.load(path, mmap_mode="r"))
    except ValueError as error:
        raise ValueError(
            f"{path} is damaged: {error}; remove its folder and prepare it again"
        ) from error


def _describe(pipeline: Pipeline) -> str:
    if pipeline == DEFAULT_PIPELINE:
        return "the default pipeline"
    named = (f"presets.{name}" for name in presets.__all__ if getattr(presets, name) == pipeline)
    return next(named, repr(pipeline))
