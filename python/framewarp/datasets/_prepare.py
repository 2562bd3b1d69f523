"""Writing a prepared folder, so that a run may stop at any point and go on later."""

import hashlib
import io
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from framewarp._native import Pipeline
from framewarp._progress import progress
from framewarp.datasets import _prepared
from framewarp.datasets._arguments import StrPath, pipeline_or_default
from framewarp.datasets._prepared import ACTIONS, FRAMES, JOURNAL, MANIFEST, REWARDS, Prepared
from framewarp.datasets._recordings import SCREENS, TRAJECTORIES, Recordings
from framewarp.datasets._source import locate_all
from framewarp.datasets._trajectory import Trajectory

_BYTES_PER_WRITE = 1 << 20


def prepare(root: StrPath, game: str, out: StrPath, *, pipeline: Pipeline | None = None) -> Path:
    """Preprocess a game of the Atari Grand Challenge once, into `out`, and return that path.

    `GrandChallenge(out, game, pipeline=pipeline)` then gives the samples that `root` gives.
    A run that was interrupted goes on from its last finished trajectory.
    """
    pipeline = pipeline_or_default(pipeline)
    if pipeline._draws_lines:
        raise ValueError(
            "pipeline must not have noise_lines, as the lines would be the same in every epoch; "
            "prepare without them and apply framewarp.noise_lines to each batch"
        )
    source = Recordings(Path(root).expanduser(), game, pipeline)
    out = Path(out).expanduser()
    folder = out / source.trajectory_folder.name
    _check_apart(source, out, folder)
    journal = _Journal(folder, pipeline)

    trajectories = source.trajectories()
    located = locate_all(source, trajectories, None)
    if not any(located):
        raise ValueError(f"{source.screen_folder} has no screens, such as 1/1.png")
    frame = source.frames(np.zeros(1, np.int64))[0]
    header = _npy_header(frame, located[-1].stop)
    marks = _marks(source, header, trajectories, located)

    if (folder / MANIFEST).exists():
        if journal.mark != marks[-1]:
            raise _occupied(folder, "data prepared from other or since changed files")
        Prepared(folder, pipeline).trajectories()  # Reports any damage.
        return out

    offsets = [len(header)] + [len(header) + numbers.stop * frame.nbytes for numbers in located]
    done = marks.index(journal.mark) if journal.mark in marks else 0
    if not (folder / FRAMES).exists() or (folder / FRAMES).stat().st_size < offsets[done]:
        done = 0

    folder.mkdir(parents=True, exist_ok=True)
    journal.record(marks[done])
    # Never emptied: a run that is started twice would leave the first one with zeros for frames.
    (folder / FRAMES).touch()
    # Plain writes: on a full disk they raise, where a memory map would kill the process.
    with (folder / FRAMES).open("r+b") as file:
        file.write(header)
        file.seek(offsets[done])
        for index in progress(range(done, len(located)), f"Preparing {folder.name}"):
            _write_frames(file, source, located[index], frame.nbytes)
            journal.record(marks[index + 1])
        file.truncate()
    _finish(folder, pipeline, trajectories, located)
    return out


class _Journal:
    """The pipeline that a folder is being prepared with, and the mark of the work on disk."""

    def __init__(self, folder: Path, pipeline: Pipeline) -> None:
        self._path = folder / JOURNAL
        self._job = hashlib.sha256(
            json.dumps(pipeline._steps(), sort_keys=True).encode()
        ).hexdigest()
        self.mark = ""
        if self._path.exists():
            job, _, self.mark = self._path.read_text("ascii", "replace").partition(" ")
            if job != self._job:
                raise _occupied(folder, "data prepared with another pipeline")
        elif any((folder / name).exists() for name in (MANIFEST, FRAMES, ACTIONS, REWARDS)):
            raise _occupied(folder, "files that would be overwritten")

    def record(self, mark: str) -> None:
        _write_whole(self._path, f"{self._job} {mark}".encode())


def _occupied(folder: Path, content: str) -> ValueError:
    return ValueError(f"{folder} already holds {content}; remove it or choose another out")


def _check_apart(source: Recordings, out: Path, folder: Path) -> None:
    game_folders = [source.trajectory_folder, source.screen_folder]
    root = source.trajectory_folder.parent.parent
    places = [place.resolve() for game in game_folders for place in (game, game.parent)]
    target = folder.resolve()
    if any(target.is_relative_to(place) for place in places) or (out / TRAJECTORIES).exists():
        raise ValueError(
            f"out must be a folder of its own, outside {TRAJECTORIES}/ and {SCREENS}/ "
            f"and not the one that holds them, got {out}"
        )
    # Users are told to remove this folder when they want to prepare a game anew.
    if any(place.is_relative_to(target) for place in [root.resolve(), *places]):
        raise ValueError(f"out must not be {out}: the result, {folder}, would contain the source")


def _npy_header(frame: NDArray[Any], count: int) -> bytes:
    header = io.BytesIO()
    fields = {"descr": frame.dtype.str, "fortran_order": False, "shape": (count, *frame.shape)}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def _marks(
    source: Recordings, header: bytes, trajectories: Sequence[Trajectory], located: Sequence[range]
) -> list[str]:
    """Mark `n` is a digest of the first `n` trajectories, so stale work is never resumed."""
    digest = hashlib.sha256(header)
    marks = [digest.hexdigest()]
    for index in progress(range(len(located)), f"Checking {source.screen_folder.name}"):
        trajectory = trajectories[index]
        stats = (os.stat(source.path(number)) for number in located[index])
        stamps = [(stat.st_size, stat.st_mtime_ns) for stat in stats]
        digest.update(repr((trajectory.name, stamps)).encode())
        digest.update(trajectory.actions.tobytes() + trajectory.rewards.tobytes())
        marks.append(digest.hexdigest())
    return marks


def _write_frames(file: IO[bytes], source: Recordings, numbers: range, frame_bytes: int) -> None:
    step = max(1, _BYTES_PER_WRITE // frame_bytes)
    for start in numbers[::step]:
        piece = np.arange(start, min(start + step, numbers.stop), dtype=np.int64)
        file.write(source.frames(piece).data)
    _sync(file)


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
    _write_whole(folder / MANIFEST, json.dumps(manifest).encode() + b"\n")


def _save(path: Path, array: NDArray[Any]) -> None:
    data = io.BytesIO()
    np.save(data, array)
    _write_whole(path, data.getvalue())


def _write_whole(path: Path, data: bytes) -> None:
    """Give `path` all of `data`, or leave it as it was."""
    partial = path.with_name(f"{path.name}.partial")
    with partial.open("wb") as file:
        file.write(data)
        _sync(file)
    partial.replace(path)


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
