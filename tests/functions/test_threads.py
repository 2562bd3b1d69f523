"""`threads=`, the GIL, fork, and one Pipeline in many threads."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import framewarp as fw
from tests.functions.arrays import noise
from tests.functions.chains import calls
from tests.support.oracles import assert_same
from tests.support.processes import linux_only, posix_only, run_python

needs_gil = pytest.mark.skipif(
    not getattr(sys, "_is_gil_enabled", lambda: True)(), reason="this Python has no GIL"
)


@given(calls(batches=[(), (2,), (7,), (3, 5)]), st.sampled_from([2, 3, 16]))
@settings(max_examples=settings().max_examples // 2)
def test_threads_change_no_byte(call, threads):
    assert_same(call.fused(threads=threads), call.expected())


@pytest.mark.parametrize("threads", [2, 3, 64])
def test_threads_change_no_byte_of_a_large_batch(threads):
    warp = fw.Pipeline().noise_lines("both").max_pool().resize((84, 84)).noise_lines("vertical")
    frames = noise((11, 7, 210, 160, 3))
    a, b = frames[:, :-1], frames[::-1, 1:]
    out = np.zeros((6, 11, 84, 84, 3), np.uint8).swapaxes(0, 1)
    assert_same(warp(a, b, rng=1, threads=threads, out=out), warp(a, b, rng=1))


def test_one_pipeline_in_many_threads():
    def build():
        return fw.Pipeline().max_pool().grayscale().resize((21, 21)).noise_lines("both")

    # Batches and single frames, in more shapes than a Pipeline keeps plans for.
    inputs = [noise((2, *[24] * (n % 2), 40 + n, 50, 3), n) for n in range(40)]
    wanted = [build()(*pair, rng=n) for n, pair in enumerate(inputs)]
    shared, start = build(), threading.Barrier(8)

    def work(seed):
        start.wait()
        for n in np.random.default_rng(seed).integers(len(inputs), size=150):
            assert_same(shared(*inputs[n], rng=int(n), threads=1 + seed % 2), wanted[n])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_a_generator_may_call_the_same_pipeline():
    """No lock or scratch may be held while Python code runs."""
    warp, frame = fw.Pipeline().resize((20, 20)).noise_lines("both"), noise((30, 40, 3))

    class Reentrant(np.random.RandomState):
        def randint(self, *arguments, **options):
            warp(noise((50, 60, 3)), rng=0)
            return super().randint(*arguments, **options)

    assert_same(warp(frame, rng=Reentrant(1)), warp(frame, rng=np.random.RandomState(1)))


def lets_another_thread_run(call, attempts):
    """With switching all but off, the other thread runs only if `call` gives up the GIL."""
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        other.start()
        go.set()
        for _ in range(attempts):
            call()
            if ran:
                return True
        return False
    finally:
        sys.setswitchinterval(interval)
        other.join()


@needs_gil
@pytest.mark.parametrize(
    "function",
    [
        fw.presets.CROP_80,
        fw.grayscale,
        fw.to_float,
        lambda frames, out=None: fw.resize(frames, (84, 84), out=out),
        lambda frames, out=None: fw.max_pool(frames, frames, out=out),
    ],
    ids=["Pipeline", "grayscale", "to_float", "resize", "max_pool"],
)
def test_a_batch_releases_the_gil_and_one_frame_keeps_it(function):
    batch = noise((64, 210, 160, 3))
    out = function(batch)
    assert lets_another_thread_run(lambda: function(batch, out=out), attempts=2000)
    assert not lets_another_thread_run(lambda: function(batch[0], out=out[0]), attempts=300)


@linux_only
def test_no_thread_is_started_unless_asked_for():
    """Other threads' CPU time also shows the threads that have ended again."""
    run_python("""
        import os, time
        import numpy as np
        import framewarp as fw

        def share_of_other_threads(work):
            process, thread = time.process_time(), time.thread_time()
            work()
            return 1 - (time.thread_time() - thread) / (time.process_time() - process)

        def with_defaults():
            for _ in range(1000):
                fw.presets.SB3_84(batch[0], batch[1])
            fw.presets.SB3_84(batch, batch)
            fw.resize(batch, (84, 84))
            fw.grayscale(batch.reshape(-1, 1600, 3))

        batch = np.ones((256, 210, 160, 3), np.uint8)
        assert share_of_other_threads(with_defaults) < 0.01
        assert len(os.listdir("/proc/self/task")) == 1
        with_two = lambda: fw.presets.SB3_84(batch, batch, threads=2)
        assert any(share_of_other_threads(with_two) > 0.2 for _ in range(200))

        # In place, frames that lie among each other's pixels must stay with one thread.
        paint = fw.Pipeline().noise_lines("both")
        in_place = lambda frames: lambda: paint(frames, out=frames, threads=2)
        assert any(share_of_other_threads(in_place(batch)) > 0.2 for _ in range(200))
        woven = batch.reshape(210, 160, 256, 3).transpose(2, 0, 1, 3)
        assert share_of_other_threads(in_place(woven)) < 0.01
    """)


def test_python_may_exit_while_daemon_threads_are_inside_a_call():
    """Python ends such a thread by unwinding it through our frames, so the linking matters."""
    run_python("""
        import threading, time
        import numpy as np
        import framewarp as fw

        def keep_busy():
            while True:
                fw.resize(batch, (84, 84))

        batch = np.zeros((64, 210, 160, 3), np.uint8)
        for _ in range(2):
            threading.Thread(target=keep_busy, daemon=True).start()
        time.sleep(0.05)
    """)


@pytest.mark.parametrize(
    "call",
    [
        "shift(batch, rng=Slow())",
        "frames.get(..., pipeline=shift, rng=Slow())",
        "fw.to_float(SlowTensor())",
        "frames.get(np.s_[:, :4], out=batch[:, :4].view(SlowArray))",
        "frames.get(..., out=batch[::-1].view(SlowArray))",
        "fw._native.read_file(wait_for_the_end, 99)",
    ],
)
def test_python_may_exit_while_a_daemon_threads_call_is_back_in_python(call):
    run_python(f"""
        import sys, threading, time, types
        import numpy as np
        import framewarp as fw

        def wait_for_the_end(*_, **__):
            inside.set()
            while True:
                time.sleep(0.001)

        class Slow(np.random.RandomState):
            randint = wait_for_the_end

        class SlowTensor:
            __dlpack__ = __dlpack_device__ = wait_for_the_end

        class SlowArray(np.ndarray):
            __setitem__ = wait_for_the_end

        class SlowEnd:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)

        sys.modules["slow_end"] = types.SimpleNamespace(end=SlowEnd())
        inside, shift = threading.Event(), fw.Pipeline().random_shift(4)
        batch, frames = np.zeros((2, 9, 9, 3), np.uint8), fw.FrameArray((2, 9, 9, 3))
        threading.Thread(target=lambda: {call}, daemon=True).start()
        assert inside.wait(60)
    """)


FORK = """
    import os, signal, threading
    import numpy as np
    import framewarp as fw

    warp = fw.Pipeline().grayscale().resize((84, 84))
    batch = np.random.default_rng(0).integers(0, 256, (32, 210, 160, 3), dtype=np.uint8)
    wanted = warp(batch, threads=2).tobytes()

    def check_in_a_child():
        child = os.fork()
        if child == 0:
            signal.alarm(120)
            os._exit(warp(batch, threads=2).tobytes() != wanted)
        assert os.waitpid(child, 0)[1] == 0
"""


@posix_only
def test_threads_work_in_a_child_after_fork():
    script = """
    check_in_a_child()
    assert warp(batch, threads=2).tobytes() == wanted
    """
    run_python(FORK + script)


@posix_only
def test_fork_while_another_thread_is_inside_the_pipeline():
    script = """
    def keep_busy():
        while not done:
            for height in range(100, 140):
                warp(batch[:, :height], threads=2)

    done = False
    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        for _ in range(20):
            check_in_a_child()
    finally:
        done = True
    """
    run_python(FORK + script)
