import gc
import itertools
import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit, TransformObservation

from framewarp.wrappers import RecordFrames
from tests.support.envs import (
    Counter,
    Sampler,
    Still,
    assert_same,
    assert_same_env,
    camera_and_position,
    go_on,
    image,
    observations,
    play,
)
from tests.support.processes import posix_only


def saved(folder):
    """Every file in the folder, hidden ones too."""
    return {path.name: np.load(path).tolist() for path in sorted(folder.iterdir())}


@pytest.mark.parametrize(
    "space", [image(6, 5, 3), spaces.Box(0, 1, (2,)), spaces.Discrete(9)], ids=str
)
@pytest.mark.parametrize("truncates", [False, True])
def test_each_episode_gets_a_file_as_it_ends(tmp_path, space, truncates):
    folder = tmp_path / "new" / "folder"
    with RecordFrames(Sampler(space, 3, truncates), folder) as env:
        assert_same_env(env, Sampler(space, 3, truncates), steps=6)
        expected = np.array(observations(Sampler(space, 3), 6))
        assert_same(np.load(folder / "episode-000000.npy"), expected[:4])
        assert_same(np.load(folder / "episode-000001.npy"), expected[4:8])
    assert len(saved(folder)) == 2  # The last reset had no step.


def test_one_key_of_a_dict(tmp_path):
    seen = observations(RecordFrames(Sampler(camera_and_position(), 2), tmp_path, key="screen"), 2)
    assert_same(np.load(tmp_path / "episode-000000.npy"), np.array([x["screen"] for x in seen[:3]]))


def test_reset_and_close_end_an_episode(tmp_path):
    env = TimeLimit(RecordFrames(Counter(()), tmp_path), 2)
    list(play(env, 3))
    env.close()
    env.close()
    assert saved(tmp_path) == {"episode-000000.npy": [0, 1, 2], "episode-000001.npy": [3, 4]}


def test_a_flipped_view_is_saved_as_it_is_seen(tmp_path):
    with RecordFrames(Still(np.arange(6, dtype=np.uint8).reshape(2, 3).T[::-1]), tmp_path) as env:
        list(play(env, 1))
    assert saved(tmp_path) == {"episode-000000.npy": [[[2, 5], [1, 4], [0, 3]]] * 2}


def test_big_endian_frames_keep_their_values(tmp_path):
    inner = Still(np.zeros(2, np.uint8))
    space = spaces.Box(0, 9, (2,), np.dtype(">u2"))
    env = TransformObservation(inner, lambda _: np.array([1, 2], ">u2"), space)
    with RecordFrames(env, tmp_path) as env:
        list(play(env, 2))
    assert saved(tmp_path) == {"episode-000000.npy": [[1, 2]] * 3}


def test_existing_files_are_never_replaced(tmp_path):
    np.save(tmp_path / "episode-000004.npy", "before")
    env = RecordFrames(Counter((), length=1), tmp_path)
    np.save(tmp_path / "episode-000005.npy", "meanwhile")
    list(play(env, 1))
    assert saved(tmp_path) == {
        "episode-000004.npy": "before",
        "episode-000005.npy": "meanwhile",
        "episode-000006.npy": [0, 1],
    }


def test_envs_that_share_a_folder_lose_nothing(tmp_path):
    envs = [RecordFrames(Counter((), first, length=1), tmp_path) for first in (0, 50, 100, 150)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda env: list(play(env, 20)), envs))
    expected = [[first + n, first + n + 1] for first in (0, 50, 100, 150) for n in range(0, 40, 2)]
    assert sorted(saved(tmp_path).values()) == expected


def test_a_failed_save_leaves_no_file_and_is_tried_again(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError("disk full")

    env = RecordFrames(Counter((), length=1), tmp_path)
    env.reset()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", disk_full)
        with pytest.raises(OSError, match="disk full"):
            env.step(0)
    assert not list(tmp_path.glob("*episode*"))
    env.close()
    assert saved(tmp_path) == {"episode-000000.npy": [0, 1]}


def test_a_missed_frame_ends_the_file(tmp_path):
    inner = Counter((2,))
    with RecordFrames(inner, tmp_path) as env:
        list(play(env, 1))
        good, inner._buffer = inner._buffer, np.zeros(3, np.uint8)
        with pytest.raises(ValueError, match=r"shape \(3,\).*\(2,\)"):
            env.step(0)
        inner._buffer = good
        env.step(0)
        list(play(env, 1))
    assert saved(tmp_path) == {
        "episode-000000.npy": [[0, 0], [1, 1]],
        "episode-000001.npy": [[3, 3]],
        "episode-000002.npy": [[4, 4], [5, 5]],
    }


def test_a_step_that_the_env_refuses_may_be_tried_again(tmp_path, monkeypatch):
    with RecordFrames(Counter(()), tmp_path) as env:
        list(play(env, 1))
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
            patch.setattr(env.env, "step", lambda action: 1 / 0)
            env.step(0)
        env.step(0)
    assert saved(tmp_path) == {"episode-000000.npy": [0, 1, 2]}


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("goes_on", [False, True])
def test_ctrl_c_at_any_line_keeps_each_frame_once(tmp_path, goes_on):
    def interrupt(frame, event, _):
        if "framewarp" not in frame.f_globals["__name__"]:
            return None
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return interrupt

    for line in itertools.count():
        lines, seen = itertools.count(), []
        with RecordFrames(Counter((), length=3), tmp_path / str(line)) as env:
            seen += [env.reset()[0].item(), env.step(0)[0].item()]
            sys.settrace(interrupt)
            try:
                for _ in range(2):
                    seen.append(env.step(0)[0].item())
                break
            except KeyboardInterrupt:
                if goes_on:
                    seen.append(env.step(0)[0].item())
            finally:
                sys.settrace(None)
        episodes = [np.load(path).tolist() for path in sorted(tmp_path.glob(f"{line}/*.npy"))]
        assert all(frames == list(range(frames[0], frames[-1] + 1)) for frames in episodes)
        kept = list(itertools.chain(*episodes))
        assert kept == sorted({*kept, *seen})
        assert not list(tmp_path.glob(f"{line}/unfinished*"))
    assert line > 40


ENDS_WITHOUT_CLOSE = """
import multiprocessing, os, signal, sys
from framewarp.wrappers import RecordFrames
from tests.support.envs import Counter, play

def record():
    global env
    env = RecordFrames(Counter(()), sys.argv[1])
    list(play(env, 2))

def in_worker():
    worker = multiprocessing.get_context("fork").Process(target=record)
    worker.start()
    worker.join()
"""


def end(ending, folder):
    command = [sys.executable, "-c", ENDS_WITHOUT_CLOSE + ending, str(folder)]
    subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)


@pytest.mark.parametrize(
    "ending",
    [
        "record()",
        "record(); raise KeyboardInterrupt",
        "record(); del env; os._exit(0)",
        pytest.param("in_worker(); os._exit(0)", marks=posix_only),
    ],
)
def test_a_program_that_ends_without_close_keeps_the_episode(tmp_path, ending):
    end(ending, tmp_path)
    assert saved(tmp_path) == {"episode-000000.npy": [0, 1, 2]}


@posix_only
def test_a_forked_child_that_ends_leaves_the_episode_running(tmp_path):
    end("record(); os.fork() or sys.exit(); os.wait(); env.step(0)", tmp_path)
    assert saved(tmp_path) == {"episode-000000.npy": [0, 1, 2, 3]}


CHILD_USES_THE_ENV = """
record()
wait, go = os.pipe()
if not os.fork():
    os.read(wait, 1)
    {}
    sys.exit()
env.step(0)
os.write(go, b".")
os.wait()
env.step(0)
"""


@posix_only
@pytest.mark.parametrize(
    ("use", "its_own"),
    [("env.close()", []), ("env.step(0)", [[3]]), ("list(play(env, 1))", [[3, 4]])],
)
def test_a_forked_child_that_uses_the_env_keeps_out_of_the_parents_file(tmp_path, use, its_own):
    end(CHILD_USES_THE_ENV.format(use), tmp_path)
    assert list(saved(tmp_path).values()) == [*its_own, [0, 1, 2, 3, 4]]


def test_a_killed_program_leaves_the_episode_readable(tmp_path):
    end("record(); os.kill(os.getpid(), signal.SIGTERM)", tmp_path)
    (path,) = tmp_path.glob("unfinished-*.part")
    assert np.load(path).tolist() == [0, 1, 2]


def test_a_copy_that_is_dropped_unplayed_saves_nothing(tmp_path):
    with RecordFrames(Counter(()), tmp_path) as env:
        list(play(env, 1))
        pickle.loads(pickle.dumps(env))
        gc.collect()
    assert saved(tmp_path) == {"episode-000000.npy": [0, 1]}


DIES_WHILE_SAVING = """
import os, sys
from framewarp.wrappers import RecordFrames
from tests.support.envs import Counter, play

os.fsync = lambda _: os._exit(7)
list(play(RecordFrames(Counter(length=2), sys.argv[1])))
"""


def test_a_process_that_dies_leaves_no_episode_and_blocks_no_later_run(tmp_path):
    command = [sys.executable, "-c", DIES_WHILE_SAVING, str(tmp_path)]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == 7
    assert not list(tmp_path.glob("*.npy"))
    list(play(RecordFrames(Counter((), length=1), tmp_path), 1))
    assert [np.load(path).tolist() for path in tmp_path.glob("*.npy")] == [[0, 1]]


def test_a_pickle_carries_the_episode_so_far(tmp_path):
    with RecordFrames(Counter((), length=3), tmp_path) as env:
        list(play(env, 1))
        with pickle.loads(pickle.dumps(env)) as twin:
            list(go_on(twin, 2))
        list(go_on(env, 2))
    assert list(saved(tmp_path).values()) == [[0, 1, 2, 3]] * 2


def test_an_episode_is_not_held_in_memory(tmp_path):
    env = RecordFrames(Counter((250, 400), length=200), tmp_path)
    tracemalloc.start()
    for _ in play(env, 200):
        pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "episode-000000.npy").stat().st_size / 4


def test_a_relative_folder_does_not_follow_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with RecordFrames(Counter(()), "frames") as env:
        monkeypatch.chdir(tmp_path / "frames")
        list(play(env, 1))
    assert saved(tmp_path / "frames") == {"episode-000000.npy": [0, 1]}


@pytest.mark.parametrize(
    "space", [camera_and_position(), spaces.Text(3), spaces.Tuple([image(2)])], ids=str
)
def test_a_space_without_one_shape_is_refused(tmp_path, space):
    with pytest.raises(TypeError) as refusal:
        RecordFrames(Sampler(space), tmp_path / "frames")
    assert str(space) in str(refusal.value)
    assert not (tmp_path / "frames").exists()
