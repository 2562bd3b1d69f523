"""A call needs its output and a fixed scratch, however large or odd its input."""

import sys

import pytest

import framewarp as fw
from tests.functions.arrays import noise
from tests.support.processes import linux_only, run_python

MEASURE = """
    import numpy as np
    import framewarp as fw

    def peak_megabytes():
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1024

    # Both are touched and kept, so the peak so far is what is in use now.
    source, target = np.ones(64 << 20, np.uint8), np.ones(64 << 20, np.uint8)
    np.random.default_rng(0)

    def array(*shape, memory=source):
        return memory[: np.prod(shape)].reshape(shape)

    def check(name, call, *shape):
        before = peak_megabytes()
        call(array(*shape, memory=target))
        grown = peak_megabytes() - before
        assert grown < 4, f"{name} took {grown:.0f} MB"
"""


@linux_only
@pytest.mark.parametrize(
    "script",
    [
        """
    batch, sb3 = array(400, 210, 160, 3), fw.presets.SB3_84
    check("a batch", lambda out: sb3(batch, batch, out=out), 400, 84, 84, 1)
    check("threads", lambda out: sb3(batch, batch, out=out, threads=2), 400, 84, 84, 1)
    check("a strided out", lambda out: fw.grayscale(batch, out=out[..., 0]), 400, 210, 160, 2)
    check("in place", lambda out: fw.max_pool(out, batch, out=out), *batch.shape)
    check("lines in place", lambda out: fw.noise_lines(out, "both", out=out), *batch.shape)
    check("shifts", lambda out: fw.random_shift(batch, 4, out=out), *batch.shape)
    table = array(256)
    check("slots", lambda out: fw.lookup(out[:, 0], table, out=out[:, 1]), 4000, 2, 84, 84)
    tiny = array(1_000_000, 2, 2, 3)[::-1]
    check("tiny frames", lambda out: fw.resize(tiny, (1, 1), out=out), 1_000_000, 1, 1, 3)
    for name, view in {
        "flipped": batch[:, ::-1, ::-1],
        "channels reversed": batch[..., ::-1],
        "transposed": batch.swapaxes(1, 2),
        "stepped": batch[:, :, ::2],
        "broadcast": np.broadcast_to(batch[0], batch.shape),
    }.items():
        check(name, lambda out: fw.presets.PINBALL_84(view, out=out), 400, 84, 84)
        check(name, lambda out: fw.max_pool(view, view, out=out), *view.shape)
    """,
        """
    frame, planes = array(4000, 4000, 3), array(3, 4000, 4000)
    check("SB3_84", lambda out: fw.presets.SB3_84(frame, frame, out=out), 84, 84, 1)
    check("CLEANRL_84", lambda out: fw.presets.CLEANRL_84(frame, frame, out=out), 84, 84)
    check("reversed", lambda out: fw.presets.PINBALL_84(frame[::-1, :, ::-1], out=out), 84, 84)
    check("CHW", lambda out: fw.resize(planes, (84, 84), layout="CHW", out=out), 3, 84, 84)
    for pillow in 12, 13:
        lanczos = fw.Pipeline().resize((84, 2100), method="pillow_lanczos", pillow=pillow)
        check("Lanczos", lambda out: lanczos(frame[:2000, :2200], out=out), 84, 2100, 3)
    check("OPENPI_224", lambda out: fw.presets.OPENPI_224(frame, out=out), 224, 224, 3)
    check("IMAGENET_224", lambda out: fw.presets.IMAGENET_224(frame), 1)
    jitter = fw.Pipeline().grayscale().random_crop(3900).random_shift(999).resize((84, 84))
    check("windows", lambda out: jitter(frame, out=out), 84, 84)
    grow_then_shrink = fw.Pipeline().resize((4000, 4000)).noise_lines("both").resize((84, 84))
    check("two resizes", lambda out: grow_then_shrink(frame[:99, :99], out=out), 84, 84, 3)
    """,
        """
    def resize_each(widths, out):
        for width in widths:
            warp(array(90, width), out=out)
            fw.resize(array(90, width), (84, 84), out=out)

    def many_calls(out):
        frame = array(30, 30, 3)
        for _ in range(50_000):
            fw.to_float(fw.grayscale(fw.crop(frame, 0, 0, 20, 20)))

    warp = fw.Pipeline().resize((84, 84))
    resize_each(range(1200, 1100, -1), None)  # As many plans as are ever kept.
    check("many shapes", lambda out: resize_each(range(1100, 100, -1), out), 84, 84)
    check("many calls", many_calls, 1)
    """,
    ],
    ids=["large batches", "one large frame", "kept plans"],
)
def test_peak_memory(script):
    run_python(MEASURE + script)


@linux_only
@pytest.mark.once
def test_the_measure_sees_a_copy():
    with pytest.raises(AssertionError, match="a copy took"):
        run_python(MEASURE + '    check("a copy", lambda out: source[: 8 << 20].copy(), 1)')


def test_calls_keep_no_reference_to_their_arrays():
    frame, out = noise((20, 30, 3)), noise((7, 9, 3))
    before = sys.getrefcount(frame), sys.getrefcount(out), sys.getrefcount(frame.dtype)
    for _ in range(10):
        fw.resize(frame, (7, 9))
        fw.resize(frame, (7, 9), out=out)
        fw.downsample(frame, 2)
        with pytest.raises(ValueError, match="out"):
            fw.resize(frame, (7, 8), out=out)
    assert (sys.getrefcount(frame), sys.getrefcount(out), sys.getrefcount(frame.dtype)) == before
