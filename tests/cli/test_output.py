"""Printing never changes an exit code."""

import os
import subprocess
import sys

import pytest

from framewarp.datasets import GrandChallenge
from tests.support.processes import posix_only
from tests.support.recording import play, save_trajectory

pytestmark = pytest.mark.once


def command(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "framewarp", *arguments], **options)


@pytest.fixture
def prepare(tmp_path):
    save_trajectory(tmp_path / "source", "g", 1, play("ms_pacman", 300)[:2])
    return "prepare", tmp_path / "source", "--game", "g", "--out", tmp_path / "数据"


def test_what_the_encoding_lacks_is_escaped(prepare):
    done = command(*prepare, env={**os.environ, "PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.rstrip().endswith(rb"\u6570\u636e")


@posix_only
def test_a_pipe_that_nobody_reads(prepare, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    toys = "--reference", "tests.support.envs:Counter", "--candidate", "tests.support.envs:Counter"
    with open(writer, "wb") as pipe:
        assert command(*prepare, stdout=pipe, stderr=pipe).returncode == 0
        assert command("compare", *toys, "--steps", "2", stdout=pipe, stderr=pipe).returncode == 0
    assert len(GrandChallenge(tmp_path / "数据", "g")) == 2
