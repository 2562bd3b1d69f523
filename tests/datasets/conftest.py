import os
import shutil

import pytest

from framewarp import _native
from tests.support.recording import play, save_rollout, save_trajectory

# Numbers with gaps, whose text order is not their numeric order, and their lengths.
_TRAJECTORIES = {2: 9, 10: 12, 11: 3, 9: 8, 100: 11, 31: 10, 4: 7, 57: 12, 8: 6, 70: 9}


@pytest.fixture(scope="session")
def challenge(tmp_path_factory):
    """Pinball in version 1 of the format and Ms. Pac-Man in version 2, in every kind of PNG."""
    root = tmp_path_factory.mktemp("challenge")
    for game, rom, version in [("pinball", "video_pinball", 1), ("mspacman", "ms_pacman", 2)]:
        played = play(rom, 300)
        for index, (number, length) in enumerate(_TRAJECTORIES.items()):
            part = played[60 + 24 * index :][:length]
            mode = ["RGB", "RGBA", "P"][index % 3]
            save_trajectory(root, game, number, part, version=version, mode=mode)
    return root


@pytest.fixture
def root(challenge, tmp_path):
    """A copy of `challenge` that a test may damage."""
    return shutil.copytree(challenge, tmp_path / "root")


@pytest.fixture(scope="session")
def rollouts(tmp_path_factory):
    """Three files. The first is as short as a pair allows."""
    folder, screens = tmp_path_factory.mktemp("rollouts"), play("seaquest", 320).screens
    parts = [screens[:101], screens[101:213], screens[213:]]
    return [
        save_rollout(folder / f"{name}.npz", part) for name, part in zip("abc", parts, strict=True)
    ]


@pytest.fixture
def decoded(monkeypatch):
    """The names of the trajectories whose screens get decoded."""
    names, warp_pngs = set(), _native.warp_pngs

    def spy(pipeline, paths, *rest):
        names.update(os.path.basename(os.path.dirname(path)) for path in paths)
        return warp_pngs(pipeline, paths, *rest)

    monkeypatch.setattr(_native, "warp_pngs", spy)
    return names
