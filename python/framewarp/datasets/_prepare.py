"""Writing a prepared folder, so that a run may stop at any point and go on later."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framewarp._native import Pipeline
from framewarp._npy_header import npy_header
from framewarp._progress import progress
from framewarp.datasets import _prepared
from framewarp.datasets._arguments import StrPath, pipeline_or_default
from framewarp.datasets._folders import exists, is_within
from framewarp.datasets._journal import Journal, Marks
from framewarp.datasets._prepared import ACTIONS, FRAMES, MANIFEST, REWARDS, Prepared
from framewarp.datasets._recordings import SCREENS, TRAJECTORIES, Recordings
from framewarp.datasets._source import locate_all
from framewarp.datasets._trajectory import Trajectory
from framewarp.datasets._writing import sole_writer, sync, write_whole

_PIECE_BYTES = 1 << 20


def prepare(root: StrPath, game: str, out: StrPath, *, pipeline: Pipeline | None = None) -> Path:
    """Preprocess a game of the Atari Grand Challenge once, into `out`, and return that path.

    `GrandChallenge(out, game, pipeline=pipeline)` then gives the samples that `root` gives.
    A run that was interrupted goes on from its last finished trajectory. Runs for one game and
    `out` take turns, so each rank of a job may call this.
    """
    pipeline = pipeline_or_default(pipeline)
    if pipeline._depends_on_rng:
        raise ValueError(
            "pipeline must not have noise_lines, random_crop or random_shift, as their draws would "
            "be the same in every epoch; prepare without them and apply them to each batch"
        )
    source = Recordings(Path(root).expanduser(), game, pipeline)
    out = Path(out).expanduser()
    folder = out / source.trajectory_folder.name
    _check_apart(source, out, folder)
    # A finished game is only read, so it needs no turn, and may lie on a read-only disk.
    with nullcontext() if exists(folder / MANIFEST) else sole_writer(folder):
        _complete(folder, source, pipeline)
    return out


def _complete(folder: Path, source: Recordings, pipeline: Pipeline) -> None:
    journal = Journal(folder, pipeline)
    _check_free(folder, journal)

    trajectories = source.trajectories()
    located = locate_all(source, trajectories, None)
    if not any(len(trajectory.actions) for trajectory in trajectories):
        raise ValueError(f"the files in {source.trajectory_folder} have no rows below the header")
    if not any(located):
        wanted = next(trajectory for trajectory in trajectories if len(trajectory.actions))
        raise ValueError(
            f"{source.screen_folder} has no screens for any row; "
            f"those of {wanted.origin} belong in {source.screen_folder / wanted.name}"
        )
    frame = source.frames(np.zeros(1, np.int64))[0]
    header = npy_header((located[-1].stop, *frame.shape), frame.dtype)
    marks = Marks(source, trajectories, located, header)
    done = marks.count_of(journal)

    if exists(folder / MANIFEST):
        prepared = Prepared(folder, pipeline)
        prepared.trajectories()  # Reports any damage.
        # Other files may still hold the same pixels.
        if done < len(located) and not _holds(
            prepared, source, trajectories, located, frame.nbytes
        ):
            raise _occupied(folder, "data prepared from other or since changed files")
        return

    offsets = [len(header)] + [len(header) + numbers.stop * frame.nbytes for numbers in located]
    if not exists(folder / FRAMES) or (folder / FRAMES).stat().st_size < offsets[done]:
        done = 0

    folder.mkdir(exist_ok=True)
    journal.record(marks.after(done))
    (folder / FRAMES).touch()
    # Plain writes: on a full disk they raise, where a memory map would kill the process.
    with (folder / FRAMES).open("r+b") as file:
        file.write(header)
        file.seek(offsets[done])
        for index in progress(range(done, len(located)), f"Preparing {folder.name}"):
            mark = marks.after(index + 1)  # First, so that a screen that changes meanwhile shows.
            for piece in _pieces(located[index], frame.nbytes):
                file.write(source.frames(piece).data)
            sync(file)
            journal.record(mark)
        file.truncate()
    _finish(folder, pipeline, trajectories, located)


def _check_free(folder: Path, journal: Journal) -> None:
    if journal.exists:
        if not journal.has_this_pipeline:
            raise _occupied(folder, "data prepared with another pipeline")
    elif any(exists(folder / name) for name in (MANIFEST, FRAMES, ACTIONS, REWARDS)):
        raise _occupied(folder, "files that would be overwritten")


def _occupied(folder: Path, content: str) -> ValueError:
    return ValueError(f"{folder} already holds {content}; remove it or choose another out")


def _check_apart(source: Recordings, out: Path, folder: Path) -> None:
    game_folders = [source.trajectory_folder, source.screen_folder]
    root = source.trajectory_folder.parent.parent
    places = [place for game in game_folders for place in (game, game.parent)]
    if any(is_within(folder, place) for place in places) or exists(out / TRAJECTORIES):
        raise ValueError(
            f"out must be a folder of its own, outside {TRAJECTORIES}/ and {SCREENS}/ "
            f"and not the one that holds them, got {out}"
        )
    # Users are told to remove this folder when they want to prepare a game anew.
    if any(is_within(place, folder) for place in [root, *places]):
        raise ValueError(f"out must not be {out}: the result, {folder}, would contain the source")


def _pieces(numbers: range, frame_bytes: int) -> Iterator[NDArray[np.int64]]:
    step = max(1, _PIECE_BYTES // frame_bytes)
    for start in numbers[::step]:
        yield np.arange(start, min(start + step, numbers.stop), dtype=np.int64)


def _holds(
    prepared: Prepared,
    source: Recordings,
    trajectories: Sequence[Trajectory],
    located: Sequence[range],
    frame_bytes: int,
) -> bool:
    """Whether preparing `source` would give what is there."""
    stored = prepared.trajectories()
    for old, new, numbers in zip(stored, trajectories, located, strict=False):
        if not (
            (old.name, prepared.locate(old, len(old.actions))) == (new.name, numbers)
            and np.array_equal(old.actions, new.actions)
            and np.array_equal(old.rewards, new.rewards)
        ):
            return False
    return len(stored) == len(trajectories) and all(
        np.array_equal(prepared.frames(piece), source.frames(piece))
        for numbers in progress(located, f"Comparing {source.screen_folder.name}")
        for piece in _pieces(numbers, frame_bytes)
    )


def _finish(
    folder: Path, pipeline: Pipeline, trajectories: Sequence[Trajectory], located: Sequence[range]
) -> None:
    _save(folder / ACTIONS, np.concatenate([trajectory.actions for trajectory in trajectories]))
    _save(folder / REWARDS, np.concatenate([trajectory.rewards for trajectory in trajectories]))
    manifest = {
        "format": _prepared.FORMAT,
        "version": _prepared.VERSION,
        "pipeline": pipeline._steps(),
        "trajectories": [
            {"name": trajectory.name, "rows": len(trajectory.actions), "screens": len(numbers)}
            for trajectory, numbers in zip(trajectories, located, strict=True)
        ],
    }
    # Last of all: this is what makes the folder complete.
    write_whole(folder / MANIFEST, json.dumps(manifest).encode() + b"\n")


def _save(path: Path, array: NDArray[Any]) -> None:
    data = io.BytesIO()
    np.save(data, array)
    write_whole(path, data.getvalue())
