"""An error of the system is raised. It is never taken for damage, or for a missing file."""

import errno
import io
import itertools
import os
import pickle
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from framewarp.datasets import (
    GrandChallenge,
    RolloutFrames,
    RolloutPairs,
    load_demonstrations,
    prepare,
    rollout_files,
)
from tests.datasets.test_npz import METHODS, save
from tests.support.processes import posix_only, run_python

pytestmark = pytest.mark.filterwarnings("error")

READERS = {
    "frames": lambda path: list(RolloutFrames([path])),
    "pairs": lambda path: list(RolloutPairs([path], count=1, seed=0)),
    "demonstrations": partial(load_demonstrations, score="mountain_car"),
}


def save_everything(path, method=zipfile.ZIP_DEFLATED):
    values = np.random.default_rng(0).random((101, 2, 2, 4), np.float32)
    return save(path, method, "plain", observations=values, obs=values[0], acs=values[1])


def fail_at_each_call(job, install, error):
    """Runs `job` with its first, second, ... call of `tick` failing: it raises, or is right."""
    wanted = pickle.dumps(job())
    for number in itertools.count():
        calls = itertools.count()

        def tick(calls=calls, number=number):
            if next(calls) == number:
                raise error

        install(tick)
        try:
            result = job()
        except type(error) as raised:
            if raised is not error:
                raise
        else:
            assert pickle.dumps(result) == wanted
            if next(calls) <= number:
                return number


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("error", [OSError(errno.EIO, "I/O error"), MemoryError()], ids=repr)
def test_a_read_that_fails(tmp_path, monkeypatch, method, reader, error):
    path = save_everything(tmp_path / "a.npz", method)

    def install(tick):
        class Failing(io.FileIO):
            def read(self, size=-1):
                tick()
                return super().read(size)

        monkeypatch.setattr(Path, "open", lambda path, mode: Failing(path))

    assert fail_at_each_call(lambda: READERS[reader](path), install, error) > 5


@pytest.mark.parametrize("job", ["rollouts", "screens", "prepared"])
def test_a_question_about_a_path_that_fails(challenge, tmp_path, monkeypatch, job):
    (tmp_path / "train/pong/deeper").mkdir(parents=True)
    save_everything(tmp_path / "train/pong/deeper/a.npz")
    out, stat = prepare(challenge, "pinball", tmp_path / "out"), os.stat
    jobs = {
        "rollouts": lambda: rollout_files(tmp_path, "pong", "train"),
        "screens": lambda: len(GrandChallenge(challenge, "pinball")),
        "prepared": lambda: len(GrandChallenge(out, "pinball")),
    }

    def install(tick):
        monkeypatch.setattr(os, "stat", lambda *given, **named: tick() or stat(*given, **named))

    assert fail_at_each_call(jobs[job], install, OSError(errno.EIO, "I/O error")) > 2


@posix_only
def test_a_lack_of_descriptors(challenge, tmp_path):
    path = save_everything(tmp_path / "a.npz")
    printed = run_python(f"""
        import contextlib, errno, os, resource, warnings
        from framewarp.datasets import GrandChallenge, RolloutFrames

        warnings.simplefilter("error")
        screens = GrandChallenge({str(challenge)!r}, "pinball")
        jobs = lambda: len(screens[0]), lambda: len(list(RolloutFrames([{str(path)!r}])))
        print(*(job() for job in jobs))
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        held = []
        with contextlib.suppress(OSError):
            while True:
                held.append(os.dup(0))
        for job in jobs:
            try:
                result = job()
            except OSError as error:
                print(errno.errorcode[error.errno])
        os.close(held.pop())
        print(*(job() for job in jobs))
    """)
    assert printed.split() == ["2", "101", "EMFILE", "EMFILE", "2", "101"]


def test_a_method_that_python_lacks_is_no_damage(tmp_path):
    path = tmp_path / "a.npz"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("observations.npy", b"")
        archive.filelist[0].compress_type = 9  # Deflate64, which Windows picks for large files.
    with pytest.raises(ValueError, match=r"a\.npz cannot be unpacked"):
        list(RolloutFrames([path]))


def test_damage_is_still_damage_while_the_caller_handles_an_error(tmp_path):
    (tmp_path / "a.npz").write_bytes(bytes(100))
    try:
        (tmp_path / "cache").read_bytes()
    except OSError:
        with pytest.warns(UserWarning, match="is corrupt"):
            assert list(RolloutFrames([tmp_path / "a.npz"])) == []
