"""How far `prepare` has come in a folder, and from which source.

The journal holds a digest of the pipeline and a mark. Mark `n` is a digest of the first `n`
trajectories, so work on a source that has changed since is never resumed.
"""

import hashlib
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from framewarp._native import Pipeline
from framewarp._progress import progress
from framewarp.datasets._prepared import JOURNAL
from framewarp.datasets._recordings import Recordings
from framewarp.datasets._trajectory import Trajectory
from framewarp.datasets._writing import write_whole

#: Begins a mark of the screens' bytes. Older journals mark their sizes and times.
_OF_BYTES = "bytes:"


class Journal:
    def __init__(self, folder: Path, pipeline: Pipeline) -> None:
        self._path = folder / JOURNAL
        steps = json.dumps(pipeline._steps(), sort_keys=True)
        self._job = hashlib.sha256(steps.encode()).hexdigest()
        self.exists = self._path.exists()
        text = self._path.read_text("ascii", "replace") if self.exists else ""
        job, _, self.mark = text.partition(" ")
        self.has_this_pipeline = job == self._job

    @property
    def marks_bytes(self) -> bool:
        return self.mark.startswith(_OF_BYTES)

    def record(self, mark: str) -> None:
        write_whole(self._path, f"{self._job} {mark}".encode())


class Marks:
    """A source's marks. Each is made on demand, so that screens come from the disk only once."""

    def __init__(
        self,
        source: Recordings,
        trajectories: Sequence[Trajectory],
        located: Sequence[range],
        header: bytes,
    ) -> None:
        self._source, self._trajectories, self._located = source, trajectories, located
        self._header = header
        # Frames stay in their places when their count changes, unless the header grows.
        self._digests = [hashlib.sha256(b"%d" % len(header)).digest()]

    def after(self, count: int) -> str:
        """The mark of the first `count` trajectories."""
        for index in range(len(self._digests) - 1, count):
            digest = hashlib.sha256(self._digests[index])
            for number in self._located[index]:
                with open(self._source.path(number), "rb", buffering=0) as screen:
                    digest.update(hashlib.sha256(screen.read()).digest())
            digest.update(_rows(self._trajectories[index], len(self._located[index])))
            self._digests.append(digest.digest())
        return _OF_BYTES + self._digests[count].hex()

    def count_of(self, journal: Journal) -> int:
        """The number of trajectories that `journal` shows to be done: 0 for another source."""
        marks = map(self.after, itertools.count()) if journal.marks_bytes else self._of_times()
        label = f"Checking {self._source.screen_folder.name}"
        if journal.exists and next(marks) != journal.mark:
            for index in progress(range(len(self._located)), label):
                if next(marks) == journal.mark:
                    return index + 1
        return 0

    def _of_times(self) -> Iterator[str]:
        """The marks of sizes and times. Users' older journals hold these: never change them."""
        digest = hashlib.sha256(self._header)
        yield digest.hexdigest()
        for trajectory, numbers in zip(self._trajectories, self._located, strict=True):
            stats = (os.stat(self._source.path(number)) for number in numbers)
            digest.update(_rows(trajectory, [(stat.st_size, stat.st_mtime_ns) for stat in stats]))
            yield digest.hexdigest()


def _rows(trajectory: Trajectory, screens: object) -> bytes:
    title = repr((trajectory.name, screens)).encode()
    return title + trajectory.actions.tobytes() + trajectory.rewards.tobytes()
