import os

import pytest

from framewarp._files import replacing
from tests.support.processes import posix_only


def write(path, error=None):
    with replacing(path) as file:
        file.write(b"new")
        if error:
            raise error


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    (path := tmp_path / "file").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        write(path, KeyboardInterrupt)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])
    write(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"new", [path])


@posix_only
def test_a_link_and_the_permissions_stay(tmp_path):
    (path := tmp_path / "file").touch(0o600)
    (link := tmp_path / "link").symlink_to(path)
    write(link)
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


@posix_only
def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
