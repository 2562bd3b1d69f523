"""`get` with a pipeline and with threads, and reads beside other threads."""

import sys
import threading
import time

import numpy as np
import pytest

from framewarp import FrameArray, Pipeline
from tests.store.play import noise, panning
from tests.support.processes import posix_only, run_python

PLAIN = panning(60).reshape(30, 2, 84, 84, 3)
ROWS = np.random.default_rng(0).integers(30, size=40)


@pytest.fixture(scope="module")
def frames():
    frames = FrameArray(PLAIN.shape)
    frames[:] = PLAIN
    return frames


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("index", [ROWS, 3, (3, 1), ROWS[:0], np.s_[:5, 0, 2:80]], ids=range(5))
@pytest.mark.parametrize(
    "pipeline",
    [
        None,
        Pipeline(),
        Pipeline().random_shift(4).channels_first().to_float(),
        Pipeline().random_crop((70, 60)).grayscale().resize((32, 32)).random_shift(2),
    ],
    ids=repr,
)
def test_get_is_the_pipeline_on_what_is_read(frames, pipeline, index, threads):
    ours, theirs = np.random.default_rng(1), np.random.default_rng(1)
    expected = PLAIN[index]
    if pipeline is not None:
        expected = pipeline(expected, layout="HWC", rng=theirs)
    result = frames.get(index, pipeline=pipeline, rng=ours, threads=threads)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert np.array_equal(result, expected)
    assert ours.random() == theirs.random()
    for out in np.zeros_like(expected), np.zeros_like(expected, order="F"):
        assert frames.get(index, out=out, pipeline=pipeline, rng=1, threads=threads) is out
        assert np.array_equal(out, expected)


def test_depth_goes_through_a_pipeline():
    plain, shift = noise(9, 2, 20, 40).view(np.uint16), Pipeline().random_shift(3)
    frames = FrameArray(plain.shape, plain.dtype, layout="CHW")
    frames[:] = plain
    assert np.array_equal(frames.get(..., pipeline=shift, rng=0), shift(plain, layout="CHW", rng=0))


def test_a_read_of_several_parts_draws_once():
    frames = FrameArray((2, 1024, 1024), layout="HW")
    frames[:] = noise(2, 1024, 1024)
    rows, crop = np.arange(150) % 2, Pipeline().random_crop((2, 2))
    expected = crop(np.broadcast_to(frames[:], (75, *frames.shape)), layout="HW", rng=0)
    assert np.array_equal(frames.get(rows, pipeline=crop, rng=0), expected.reshape(150, 2, 2))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"threads": 0}, ValueError, "threads is 0"),
        ({"threads": "2"}, TypeError, "threads"),
        ({"pipeline": np.negative}, TypeError, "pipeline must be a Pipeline"),
        ({"pipeline": Pipeline().max_pool()}, (TypeError, ValueError), "max_pool"),
        (
            {"pipeline": Pipeline().random_shift(1), "out": PLAIN.copy()},
            ValueError,
            "out has shape",
        ),
    ],
)
def test_a_refused_read_draws_nothing(frames, options, error, message):
    rng = np.random.default_rng(0)
    with pytest.raises(error, match=message):
        frames.get(0, rng=rng, **options)
    assert rng.random() == np.random.default_rng(0).random()


def test_another_thread_runs_and_writes_during_a_read_and_tears_nothing():
    frames = FrameArray((1, 84, 84, 3))
    frames[0] = PLAIN[0, 0]
    rows, out = np.zeros(1000, np.intp), np.zeros((1000, 84, 84, 3), np.uint8)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # So this thread goes on only if the reader gives up the GIL.
    try:
        for _ in range(50):
            reader = threading.Thread(target=frames.get, args=[rows], kwargs={"out": out})
            out[[0, -1]], frames[0] = 0, PLAIN[0, 0]
            reader.start()
            while reader.is_alive() and not out[0].any():
                time.sleep(1e-4)
            frames[0] = PLAIN[9, 0]
            overlapped = not out[-1].any()
            reader.join()
            assert (out[::50] == PLAIN[0, 0]).all()
            if overlapped:
                break
    finally:
        sys.setswitchinterval(interval)
    assert overlapped


@posix_only
def test_a_fork_during_a_read_can_read_and_write():
    script = """
    import os, signal, threading, numpy as np, framewarp as fw
    frames, done = fw.FrameArray((500, 84, 84), layout="HW"), threading.Event()
    def read():
        while not done.is_set():
            frames.get(..., threads=2)
    reader = threading.Thread(target=read)
    reader.start()
    for value in range(20):
        if not (child := os.fork()):
            signal.alarm(200)
            frames[0] = value
            os._exit(int(frames.get(..., threads=2)[0].max() != value))
        print(os.waitpid(child, 0)[1], end="")
    done.set()
    """
    assert run_python(script) == "0" * 20
