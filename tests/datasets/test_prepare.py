import errno
import itertools
import json
import os
import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import framewarp as fw
from framewarp._cli import main
from framewarp.datasets import GrandChallenge, _writing, prepare, video_pinball
from tests.datasets import reference
from tests.datasets.reference import assert_samples, snapshot
from tests.support.recording import npy_header, save_png

NOT_READY = "is incomplete|is neither"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def everything(data):
    return data.get_batch(range(len(data)))


def fail_at_sync(monkeypatch, number, error):
    """Make the `number`-th flush to disk fail, counting from 0."""
    calls = itertools.count()

    def fsync(_):
        if next(calls) == number:
            raise error

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize(
    "pipeline", [None, fw.presets.CLEANRL_84, fw.presets.CROP_80.channels_first().to_float()]
)
def test_prepared_games_give_the_same_samples(challenge, out, pipeline):
    before = snapshot(challenge)
    for game in ["pinball", "mspacman"]:
        assert prepare(challenge, game, out, pipeline=pipeline) == out
    for game, options in [
        ("pinball", {}),
        ("mspacman", {"quantile": 0.6, "split": "train", "stack_size": 3, "max_steps": 7}),
    ]:
        wanted = everything(GrandChallenge(challenge, game, pipeline=pipeline, **options))
        assert_samples(GrandChallenge(out, game, pipeline=pipeline, **options), wanted)
    assert snapshot(challenge) == before


def test_it_stands_alone_and_keeps_rows_without_screens(root, out):
    for number in range(2, 13):
        (root / f"screens/pinball/57/{number}.png").unlink()
    wanted = reference.grand_challenge(root, "pinball")
    with pytest.warns(UserWarning, match="12 rows, 1 screens"):
        prepare(root, "pinball", out)
    shutil.rmtree(root)
    with pytest.warns(UserWarning, match=r"trajectory 57 \(12 rows, 1 screens\)"):
        assert_samples(GrandChallenge(out.rename(out.with_name("moved")), "pinball"), wanted)


def test_samples_are_copies_and_a_pickle_holds_no_frames(challenge, out):
    data = GrandChallenge(prepare(challenge, "pinball", out), "pinball")
    data[0][0][...] = 1
    data.get_batch([0])[1][...] = -1
    stored = pickle.dumps(data)
    assert len(stored) < 84 * 84
    assert_samples(pickle.loads(stored), reference.grand_challenge(challenge, "pinball"))


def test_another_pipeline_or_game_is_refused(challenge, out):
    prepare(challenge, "pinball", out)
    with pytest.raises(
        ValueError, match=r"with the default pipeline, not with presets\.PINBALL_84"
    ):
        video_pinball(out)
    with pytest.raises(ValueError, match=r"unknown game 'qbert'.*pinball"):
        GrandChallenge(out, "qbert")


def test_noise_is_not_frozen(challenge, out):
    with pytest.raises(ValueError, match="must not have noise_lines"):
        prepare(challenge, "pinball", out, pipeline=fw.Pipeline().noise_lines("both"))


def test_a_run_stopped_at_any_write_is_incomplete_and_resumes(challenge, tmp_path, monkeypatch):
    wanted = reference.grand_challenge(challenge, "pinball")
    for number in itertools.count():
        out = tmp_path / str(number)
        fail_at_sync(monkeypatch, number, KeyboardInterrupt())
        try:
            prepare(challenge, "pinball", out)
        except KeyboardInterrupt:
            with pytest.raises((ValueError, FileNotFoundError), match=NOT_READY):
                GrandChallenge(out, "pinball")
            assert_samples(GrandChallenge(prepare(challenge, "pinball", out), "pinball"), wanted)
        else:
            break
    assert number > 20


def test_resuming_skips_finished_work(root, out, decoded):
    broken = root / "screens/pinball/70/5.png"
    sound = broken.read_bytes()
    broken.write_bytes(sound[:100])
    with pytest.raises(ValueError, match=r"70.5\.png is a corrupt PNG"):
        prepare(root, "pinball", out)
    broken.write_bytes(sound)
    decoded.clear()
    prepare(root, "pinball", out)
    assert decoded == {"10", "70", "8", "9"}  # One screen of the first gives the frame's shape.
    assert_samples(GrandChallenge(out, "pinball"), reference.grand_challenge(root, "pinball"))


@pytest.mark.parametrize("pipeline", [None, fw.presets.PINBALL_84], ids=["same", "another"])
def test_a_second_run_waits_and_finds_the_work_done(challenge, out, monkeypatch, pipeline):
    """The second run starts once the first has written frames."""
    syncs, runs, waits = [], [], threading.Event()

    def fsync(_):
        syncs.append(threading.current_thread())
        if len(syncs) == 2:
            runs.append(pool.submit(prepare, challenge, "pinball", out, pipeline=pipeline))
            assert waits.wait(60)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(_writing, "say", lambda *_: waits.set())
    with ThreadPoolExecutor(1) as pool:
        prepare(challenge, "pinball", out)
    if pipeline:
        assert "another pipeline" in str(runs[0].exception())
    else:
        assert runs[0].result() == out
    assert set(syncs) == {threading.current_thread()}
    assert_samples(GrandChallenge(out, "pinball"), reference.grand_challenge(challenge, "pinball"))


def test_a_run_that_is_killed_gives_up_its_turn(challenge, out):
    script = (
        "import os, sys; from framewarp.datasets import prepare;"
        "os.fsync = lambda _: os._exit(7); prepare(sys.argv[1], 'pinball', sys.argv[2])"
    )
    assert subprocess.run([sys.executable, "-c", script, challenge, out]).returncode == 7
    prepare(challenge, "pinball", out)
    assert_samples(GrandChallenge(out, "pinball"), reference.grand_challenge(challenge, "pinball"))


@pytest.mark.parametrize("change", ["screen", "trajectory", "frames"])
@pytest.mark.filterwarnings("ignore:found no trajectory file")
def test_stale_work_is_not_resumed(root, out, monkeypatch, change):
    fail_at_sync(monkeypatch, 15, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        prepare(root, "pinball", out)
    if change == "screen":
        save_png(root / "screens/pinball/100/2.png", np.zeros((210, 160, 3), np.uint8))
    elif change == "trajectory":
        (root / "trajectories/pinball/100.txt").unlink()
    else:
        os.truncate(out / "pinball/frames.npy", 10_000)
    prepare(root, "pinball", out)
    assert_samples(GrandChallenge(out, "pinball"), reference.grand_challenge(root, "pinball"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
def test_a_write_that_the_system_cuts_short_resumes(challenge, out):
    script = (
        "import resource, sys; from framewarp.datasets import prepare;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (300_001, 300_001));"
        "prepare(sys.argv[1], 'pinball', sys.argv[2])"
    )
    run = subprocess.run([sys.executable, "-B", "-c", script, challenge, out], capture_output=True)
    assert b"File too large" in run.stderr
    with pytest.raises(ValueError, match="is incomplete"):
        GrandChallenge(out, "pinball")
    prepare(challenge, "pinball", out)
    assert_samples(GrandChallenge(out, "pinball"), reference.grand_challenge(challenge, "pinball"))


@pytest.mark.filterwarnings("ignore:found no trajectory file")
def test_finished_data_is_never_rewritten(root, out):
    before = snapshot(prepare(root, "pinball", out))
    prepare(root, "pinball", out)
    with pytest.raises(ValueError, match="already holds data prepared with another pipeline"):
        prepare(root, "pinball", out, pipeline=fw.presets.PINBALL_84)
    (root / "trajectories/pinball/9.txt").unlink()
    with pytest.raises(ValueError, match="since changed files"):
        prepare(root, "pinball", out)
    assert snapshot(out) == before


def test_a_copy_of_the_source_is_the_same_source(root, out, tmp_path, monkeypatch, decoded):
    fail_at_sync(monkeypatch, 15, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        prepare(root, "pinball", out)
    decoded.clear()
    prepare(shutil.copytree(root, tmp_path / "copy", copy_function=shutil.copyfile), "pinball", out)
    assert decoded == {"10", "70", "8", "9"}
    before = snapshot(out)
    prepare(root, "pinball", out)
    assert snapshot(out) == before


def test_other_bytes_of_the_same_size_and_time_are_another_source(root, out):
    screen = root / "screens/pinball/9/3.png"

    def paint(value):
        Image.new("L", (160, 210), value).save(screen, compress_level=0)
        os.utime(screen, (10**9, 10**9))
        return screen.stat().st_size

    size = paint(1)
    prepare(root, "pinball", out)
    assert paint(2) == size
    with pytest.raises(ValueError, match="since changed files"):
        prepare(root, "pinball", out)


def test_removing_an_unfinished_trajectory_loses_no_work(root, out, decoded):
    (root / "screens/pinball/70/5.png").write_bytes(b"")
    with pytest.raises(ValueError, match="corrupt PNG"):
        prepare(root, "pinball", out)
    (root / "trajectories/pinball/70.txt").unlink()
    shutil.rmtree(root / "screens/pinball/70")
    decoded.clear()
    prepare(root, "pinball", out)
    assert decoded == {"10", "8", "9"}
    assert_samples(GrandChallenge(out, "pinball"), reference.grand_challenge(root, "pinball"))


@pytest.mark.filterwarnings("ignore:dropped the")
def test_it_says_whether_rows_or_screens_are_missing(root, out):
    for path in (root / "trajectories/pinball").iterdir():
        path.write_text("frame,reward,action\n")
    with pytest.raises(ValueError, match=r"trajectories.pinball have no rows"):
        prepare(root, "pinball", out)
    for folder in (root / "screens/mspacman").iterdir():
        shutil.rmtree(folder)
    with pytest.raises(ValueError, match=r"has no screens.*10\.txt belong in .*mspacman.10$"):
        prepare(root, "mspacman", out)


def test_a_pickle_does_not_take_a_new_folder_for_its_own(challenge, out):
    stored = pickle.dumps(GrandChallenge(prepare(challenge, "pinball", out), "pinball"))
    shutil.rmtree(out)
    prepare(challenge, "pinball", out, pipeline=fw.presets.PINBALL_84)
    with pytest.raises(ValueError, match="was prepared anew"):
        pickle.loads(stored)


@pytest.mark.skipif(sys.platform != "linux", reason="stands in for a disk that ignores case")
@pytest.mark.parametrize(
    ("out", "message"),
    [(".", "would contain the source"), ("pinball/screens", "a folder of its own")],
)
def test_the_source_is_known_under_another_spelling(challenge, tmp_path, monkeypatch, out, message):
    root = shutil.copytree(challenge, tmp_path / "Pinball")
    (tmp_path / "pinball").symlink_to(root)
    monkeypatch.setattr(Path, "resolve", Path.absolute)  # There it cannot see through the name.
    with pytest.raises(ValueError, match=message):
        prepare(root, "pinball", tmp_path / out)


def test_a_users_own_files_are_never_overwritten(challenge, out):
    (out / "pinball").mkdir(parents=True)
    (out / "pinball/actions.npy").write_text("mine")
    with pytest.raises(ValueError, match="would be overwritten"):
        prepare(challenge, "pinball", out)
    assert os.listdir(out / "pinball") == ["actions.npy"]


@pytest.mark.parametrize("place", [".", "screens", "trajectories/qbert", "x/../screens/pinball/2"])
def test_out_may_not_be_in_the_source(root, place):
    with pytest.raises(ValueError, match="out must be a folder of its own"):
        prepare(root, "pinball", root / place)


@pytest.mark.parametrize("place", ["pinball", "pinball/raw"])
def test_the_source_may_not_be_in_the_result(challenge, tmp_path, place):
    root = shutil.copytree(challenge, tmp_path / place)
    with pytest.raises(ValueError, match="would contain the source"):
        prepare(root, "pinball", tmp_path)
    assert sorted(os.listdir(root)) == ["screens", "trajectories"]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("frames.npy", lambda data: data[:-1], "too short"),
        ("frames.npy", lambda data: npy_header((87, 2**40, 2**40), "|u1"), "too short"),
        ("frames.npy", lambda data: data.replace(b"(87,", b"(86,"), "has 86 entries"),
        ("rewards.npy", lambda data: npy_header((87,), "|O") + bytes(999), "holds object"),
        ("rewards.npy", lambda data: pickle.dumps([0.0] * 87), "magic"),
        ("actions.npy", lambda data: data[:-1] + b"\1", "unknown action"),
        ("manifest.json", lambda data: data[:50], ""),
        ("manifest.json", lambda data: b"[]", ""),
        ("manifest.json", lambda data: data.replace(b'"rows"', b'"r"'), "key 'rows' is missing"),
        ("manifest.json", lambda data: data.replace(b'on": 1', b'on": 2'), "2.*upgrade framewarp"),
    ],
)
def test_a_damaged_folder_is_named(challenge, out, name, damage, message):
    path = prepare(challenge, "pinball", out) / "pinball" / name
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        GrandChallenge(out, "pinball")


def test_the_files_are_as_documented(challenge, out):
    folder = prepare(challenge, "pinball", out) / "pinball"
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (manifest["format"], manifest["version"]) == ("framewarp-prepared", 1)
    assert [name for name, _ in manifest["pipeline"]] == ["grayscale", "resize"]
    assert manifest["trajectories"][1] == {"name": "100", "rows": 11, "screens": 11}
    frames = np.load(folder / "frames.npy", mmap_mode="r")
    wanted = reference.gray_84(reference.read_rgb(challenge / "screens/pinball/100/1.png"))
    assert frames.shape == (87, 84, 84)
    assert np.array_equal(frames[manifest["trajectories"][0]["screens"]], wanted)


def test_the_command(challenge, out, capsys):
    command = ["prepare", str(challenge), "--game", "pinball", "--out", str(out)]
    assert main([*command, "--pipeline", "pinball_84"]) == 0
    assert "#] 10/10" in capsys.readouterr().err.rpartition("Preparing pinball")[2]
    assert_samples(video_pinball(out), everything(video_pinball(challenge)))


def test_the_command_says_how_to_go_on_from_a_full_disk(challenge, out, capsys, monkeypatch):
    command = ["prepare", str(challenge), "--game", "pinball", "--out", str(out)]
    fail_at_sync(monkeypatch, 5, OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
    assert main(command) != 0
    assert f"make room in {out}" in capsys.readouterr().err
    assert main(command) == 0
