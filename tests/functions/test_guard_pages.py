"""Arrays beside unreadable pages: touching one byte too many kills the test run."""

import ctypes
import mmap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import framewarp as fw
from tests.functions.arrays import arrangements, noise
from tests.functions.chains import Call, calls
from tests.support.oracles import assert_same
from tests.support.processes import posix_only

pytestmark = posix_only
PAGE = mmap.PAGESIZE


def pages(count):
    return np.frombuffer(mmap.mmap(-1, count * PAGE), np.uint8).reshape(count, PAGE)


def forbid(page):
    mprotect = ctypes.CDLL(None).mprotect
    assert mprotect(ctypes.c_void_p(page.ctypes.data), ctypes.c_size_t(PAGE), 0) == 0


def guarded(array, at_end):
    """A copy with the same strides, whose last or first byte touches a forbidden page."""
    reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    extent = sum(map(abs, reaches)) + array.itemsize
    memory = pages(-(-extent // PAGE) + 2)
    forbid(memory[0])
    forbid(memory[-1])
    lowest = memory.size - PAGE - extent if at_end else PAGE
    first = lowest - sum(reach for reach in reaches if reach < 0)
    copy = np.ndarray(array.shape, array.dtype, memory, first, array.strides)
    copy[...] = array
    return copy


@given(calls(max_steps=3), st.data())
def test_any_chain_on_any_view(call, data):
    wanted = call.expected()
    _, out = data.draw(arrangements(wanted.ndim)).allocate(wanted.shape, wanted.dtype)
    for at_end in (True, False):
        call.inputs = [guarded(array, at_end) for array in call.inputs]
        assert_same(call.fused(out=guarded(out, at_end)), wanted)
        assert_same(call.one_by_one(), wanted)


def steps_for(width, channels):
    for method in ("area", "linear", "nearest", "pillow_bilinear", "pillow_lanczos"):
        for new_width in {width // 2, width // 4, width * 21 // 40, width // 9, width + 3} - {0}:
            yield "resize", {"size": (2, new_width), "method": method}
    if channels >= 3:
        for formula in ("opencv", "gymnasium", "float32", "dreamer"):
            yield "grayscale", {"formula": formula}
    for colours in [(), (3,), (4,)] if channels == 1 else [()]:
        yield "lookup", {"table": noise((256, *colours))}
    yield "downsample", {"step": (1, 2)}
    yield "pad", {"left": 1}
    for name in ("max_pool", "to_float", "channels_first"):
        yield name, {}


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("at_end", [True, False])
def test_every_kernel_at_every_width(channels, at_end):
    source, target = (guarded(noise(20_000), at_end) for _ in range(2))

    def at_the_guard(memory, shape, dtype):
        size = np.prod(shape) * np.dtype(dtype).itemsize
        return (memory[-size:] if at_end else memory[:size]).view(dtype).reshape(shape)

    for width in [*range(1, 70), 96, 127, 128, 129, 160]:
        for height in (4, 5):
            frame = at_the_guard(source, (height, width, channels), np.uint8)
            for name, arguments in steps_for(width, channels):
                step, count = getattr(fw.Pipeline(), name)(**arguments), 1 + (name == "max_pool")
                wanted = step(*[frame.copy()] * count)
                out = at_the_guard(target, wanted.shape, wanted.dtype)
                assert np.array_equal(step(*[frame] * count, out=out), wanted), (step, frame.shape)


@pytest.mark.parametrize("at_end", [True, False])
def test_tables(at_end):
    for length in range(1, 140):
        indices = guarded(noise(length) | np.uint8(255 * (length % 2)), at_end)
        for shape in [(256,), (256, 3)]:
            assert_same(fw.lookup(indices, guarded(noise(shape), at_end)), noise(shape)[indices])


@pytest.mark.parametrize(
    ("first", "rows_read"),
    [
        (("grayscale", {}), [2, 4]),
        (("lookup", {"table": noise(256)}), [2, 4]),
        (("max_pool", {}), [2, 4]),
        (("to_float", {}), [2, 4]),
        (("noise_lines", {"kind": "both"}), [2, 4]),
        (("pad", {"top": 1}), [1, 3]),
        (("resize", {"size": (8, 20)}), [4, 5, 8, 9]),
        (("resize", {"size": (8, 20), "method": "nearest"}), [4, 8]),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_rows_that_a_later_step_drops_are_never_read(first, rows_read):
    crop = ("crop", {"top": 2, "left": 1, "height": 4, "width": 18})
    memory = pages(16)
    frame = memory[:, :120].reshape(16, 40, 3)
    frame[...] = noise(frame.shape)
    inputs = [frame] * (1 + (first[0] == "max_pool"))
    call = Call([first, crop, ("downsample", {"step": 2})], inputs, "HWC", seed=0)
    wanted = call.expected()
    for row in set(range(16)).difference(rows_read):
        forbid(memory[row])
    assert_same(call.fused(), wanted)
