"""A call in its process: short of memory, interrupted, or with the caller's code run inside it."""

import numpy as np
import pytest

import framewarp as fw
from tests.functions.arrays import noise
from tests.support.oracles import assert_same
from tests.support.processes import linux_only, posix_only, run_python

SHORT_OF_MEMORY = """
    import itertools, os, resource
    import numpy as np
    import framewarp as fw

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _, most = resource.getrlimit(resource.RLIMIT_AS)
    source = np.random.default_rng(0).integers(0, 2, 6 << 20, dtype=np.uint8)

    def array(*shape):
        return source[: np.prod(shape)].reshape(shape)

    def succeeds(call, spare):
        with open("/proc/self/statm") as sizes:
            used = int(sizes.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + spare, most))
        try:
            call()
            return True
        except MemoryError:
            return False
        finally:
            resource.setrlimit(resource.RLIMIT_AS, (most, most))

    def check(name, call):
        \"""Raises the limit until the call succeeds, in a child whose heap no plan has grown.\"""
        if (child := os.fork()) == 0:
            limits = (int(1.2**n * (256 << 10)) for n in itertools.count())
            refusals = next(n for n, spare in enumerate(limits) if succeeds(call, spare))
            os._exit(refusals == 0)
        assert os.waitpid(child, 0)[1] == 0, name
"""


@linux_only
def test_a_plan_for_which_there_is_no_room_is_a_memory_error():
    script = """
    for method, (shape, size) in itertools.product(
        ["area", "linear", "nearest"],
        [
            ((90, 16383, 2), (60, 1)),
            ((40, 15360, 1), (26, 11520)),
            ((16, 16384, 3), (8, 8192)),
            ((13, 84, 3), (20, 12000)),
            ((15360, 20, 4), (11520, 13)),
        ],
    ):
        out = np.empty((*size, shape[2]), np.uint8)
        for frame in array(*shape), array(*shape[::-1]).T:
            call = lambda: fw.resize(frame, size, method=method, out=out)
            check(f"{method} {shape} {size}", call)

    frames, out = array(2, 9, 16384, 4)[..., ::-1], np.empty((3, 9, 16384), np.float32)
    chain = fw.Pipeline().grayscale().max_pool().lookup(array(256, 3)).channels_first().to_float()
    check("a chain", lambda: chain(*frames, out=out))
    """
    run_python(SHORT_OF_MEMORY + script)


@linux_only
def test_whatever_else_grows_with_the_input_is_a_memory_error():
    script = """
    check("the result", lambda: fw.to_float(source))
    check("a copy for an overlap", lambda: fw.lookup(source, array(256), out=source[::-1]))
    tiny = array(3 << 19, 2, 2)  # Fewer could fit in what the heap has free.
    check("the lines", lambda: fw.noise_lines(tiny, "both", width=1, layout="HW", out=tiny))

    wide, out = array(8, 16, 16000, 3), np.empty((8, 15, 15999, 3), np.uint8)
    shrink = lambda: fw.Pipeline().resize((15, 15999))(wide, out=out, threads=8)
    check("threads", shrink)
    assert all(succeeds(shrink, megabytes << 20) for megabytes in (40, 70, 140, 200, 400))
    """
    run_python(SHORT_OF_MEMORY + script)


ENDLESS = """
    import signal
    import numpy as np
    import framewarp as fw

    def endless(*frame, count=10**8):
        \"""Hours of work, in no memory.\"""
        return np.broadcast_to(np.ones(frame, np.uint8), (count, *frame))

    def message(call, handler, wanted):
        signal.signal(signal.SIGVTALRM, handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        try:
            call()
        except wanted as error:
            return str(error)
        raise AssertionError("the call came to its end")

    shrink = fw.Pipeline().grayscale().resize((1, 1))
"""


@posix_only
@pytest.mark.once
def test_ctrl_c_ends_a_long_call():
    script = """
    grow = fw.Pipeline().resize((4000, 4000)).noise_lines("none").resize((1, 1))
    rng = np.random.default_rng(0)
    for call in [
        lambda: shrink(endless(480, 640, 3)),
        lambda: shrink(endless(480, 640, 3), threads=2),
        lambda: grow(endless(2, 2, 1, count=10**5)),  # So few bytes that it keeps the GIL.
        lambda: shrink.noise_lines("both", width=1)(endless(480, 640, 3), rng=rng),
    ]:
        message(call, signal.default_int_handler, KeyboardInterrupt)
    """
    run_python(ENDLESS + script)


@posix_only
@pytest.mark.once
def test_a_signals_handler_may_change_the_arrays_of_a_call():
    script = """
    out = np.empty((10**8, 1, 1), np.uint8)
    call = lambda: shrink(endless(480, 640, 3), out=out)
    print(message(call, lambda *_: out.resize(1, refcheck=False), ValueError))
    """
    assert "out has shape (1,)" in run_python(ENDLESS + script)


def rng_that(act):
    class Meddler(np.random.RandomState):
        def randint(self, *arguments):
            act()
            return super().randint(*arguments)

    return Meddler(0)


def test_an_rng_that_frees_the_frames_or_out_is_noticed():
    frames, out = noise((40, 50, 3)).copy(), noise((40, 50, 3)).copy()
    with pytest.raises(ValueError, match="out has shape"):
        fw.noise_lines(frames, "both", out=out, rng=rng_that(lambda: out.resize(1, refcheck=False)))
    with pytest.raises(ValueError, match="frames changed its shape"):
        fw.noise_lines(frames, "both", rng=rng_that(lambda: frames.resize(1, refcheck=False)))


def test_a_tensor_that_frees_the_frames_is_noticed():
    frames, out = noise((40, 50, 3)).copy(), np.zeros((40, 50), np.uint8)

    class Meddler:
        __array__, __dlpack_device__ = out.__array__, out.__dlpack_device__

        def __dlpack__(self, **options):
            frames.resize(1, refcheck=False)
            return out.__dlpack__(**options)

    with pytest.raises(ValueError, match="frames changed its shape"):
        fw.grayscale(frames, out=Meddler())


def test_an_rng_that_gives_too_few_numbers_is_refused():
    class Short(np.random.RandomState):
        def randint(self, *arguments):
            return super().randint(*arguments)[1:]

    with pytest.raises(ValueError, match="rng gave 4 numbers"):
        fw.noise_lines(noise((3, 20, 20, 3)), "both", rng=Short(0))


@pytest.mark.parametrize("batch", [(), (3,)])
def test_an_rng_that_leaves_its_range_is_refused(batch):
    class Wild(np.random.RandomState):
        def randint(self, *arguments):
            return super().randint(*arguments) + 20

    with pytest.raises(ValueError, match="a number below 15"):
        fw.noise_lines(noise((*batch, 20, 20, 3)), "both", rng=Wild(0))


def test_a_new_result_owes_nothing_to_the_memory_it_is_given():
    """NumPy hands out a small block again at once, with its old bytes."""
    warp, frame = fw.Pipeline().resize((9, 11)).pad(top=1, right=2), noise((20, 30, 3))
    wanted = warp(frame, out=np.zeros((10, 13, 3), np.uint8))
    np.full_like(wanted, 255)
    assert_same(warp(frame), wanted)
