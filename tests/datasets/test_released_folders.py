"""Folders that `prepare` wrote at commit 0fbcc18 still open and finish. Never remake the archive.

It holds `source`, of three trajectories, and two results: `finished`, and `interrupted`, which was
stopped as it wrote the third. Their journals know the screens by size and time.
"""

import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

from framewarp.datasets import GrandChallenge, prepare
from tests.datasets import reference
from tests.datasets.reference import assert_samples, snapshot
from tests.support.recording import save_png

TIME_OF_THE_SCREENS = 1_500_000_000


@pytest.fixture
def source(tmp_path):
    """With new times, as a copy has."""
    with zipfile.ZipFile(Path(__file__).with_name("prepared-0fbcc18.zip")) as archive:
        archive.extractall(tmp_path)
    return tmp_path / "source"


def restore_times(source):
    for path in source.rglob("*.png"):
        os.utime(path, (TIME_OF_THE_SCREENS, TIME_OF_THE_SCREENS))


@pytest.mark.parametrize("copied", [False, True])
def test_a_finished_folder_knows_its_source_and_stays_as_it_is(source, copied, decoded):
    out = source.with_name("finished")
    before = snapshot(out)
    if not copied:
        restore_times(source)
    prepare(source, "pinball", out)
    assert decoded == {"1", "2", "3"}
    assert snapshot(out) == before
    assert_samples(GrandChallenge(out, "pinball"), reference.grand_challenge(source, "pinball"))


@pytest.mark.parametrize("change", ["screen", "last screen", "action", "trajectory"])
@pytest.mark.filterwarnings("ignore:.*screen")
def test_a_finished_folder_refuses_another_source(source, change):
    text, screen = source / "trajectories/pinball/3.txt", source / "screens/pinball/3/2.png"
    if change == "screen":
        save_png(screen, np.zeros((2, 2, 3), np.uint8))
    elif change == "action":
        text.write_text(text.read_text().rpartition(",")[0] + ",17\n")
    else:
        (text if change == "trajectory" else screen).unlink()
    with pytest.raises(ValueError, match="other or since changed files"):
        prepare(source, "pinball", source.with_name("finished"))


@pytest.mark.parametrize("copied", [False, True])
def test_an_interrupted_folder_begins_again(source, copied, decoded):
    if not copied:
        restore_times(source)
    out = prepare(source, "pinball", source.with_name("interrupted"))
    assert decoded == {"1", "2", "3"}
    for name in "manifest.json", "frames.npy", "actions.npy", "rewards.npy":
        wanted = source.with_name("finished") / "pinball" / name
        assert (out / "pinball" / name).read_bytes() == wanted.read_bytes()
