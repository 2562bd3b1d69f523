"""How far `prepare` has come in a folder, and from which source.

The journal holds a digest of the pipeline and a mark. Mark `n` is a digest of the first `n`
trajectories, so work on a source that has changed since is never resumed.
"""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from framewarp._native import Pipeline
from framewarp._progress import progress
from framewarp.datasets._folders import exists
from framewarp.datasets._prepared import JOURNAL
from framewarp.datasets._recordings import Recordings
from framewarp.datasets._trajectory import Trajectory
from framewarp.datasets._writing import write_whole


class Journal:
    def __init__(self, folder: Path, pipeline: Pipeline) -> None:
        self._path = folder / JOURNAL
        steps = json.dumps(pipeline._steps(), sort_keys=True)
        self._job = hashlib.sha256(steps.encode()).hexdigest()
        self.exists = exists(self._path)
        text = self._path.read_text("ascii", "replace") if self.exists else ""
        job, _, self.mark = text.partition(" ")
        self.has_this_pipeline = job == self._job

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
        return f"bytes:{self._digests[count].hex()}"

    def count_of(self, journal: Journal) -> int:
        """The number of trajectories that `journal` shows to be done: 0 for another source."""
        if journal.exists and self.after(0) != journal.mark:
            label = f"Checking {self._source.screen_folder.name}"
            for count in progress(range(1, len(self._located) + 1), label):
                if self.after(count) == journal.mark:
                    return count
        return 0


def _rows(trajectory: Trajectory, screens: int) -> bytes:
    title = repr((trajectory.name, screens)).encode()
    return title + trajectory.actions.tobytes() + trajectory.rewards.tobytes()
