"""FrameArray as an object: attributes, `out`, refusals and threads."""

import copy
import operator
import sys
import threading

import numpy as np
import pytest

from framewarp import FrameArray, _frame_array
from tests.store.play import noise

SHAPE = (5, 2, 4, 6, 7)
PLAIN = noise(*SHAPE)


@pytest.fixture
def frames():
    frames = FrameArray(SHAPE, layout="CHW")
    frames[:] = PLAIN
    return frames


def test_attributes_are_numpys(frames):
    for name in ["shape", "dtype", "ndim", "size", "nbytes"]:
        assert getattr(frames, name) == getattr(PLAIN, name)
    assert len(frames) == len(PLAIN)
    assert np.array_equal(list(frames), PLAIN)
    assert np.asarray(frames, np.float32).dtype == np.float32
    assert repr(frames) == "FrameArray((5, 2, 4, 6, 7), layout='CHW')"


@pytest.mark.parametrize("shape", [(6, 7), (6, 7, 3), (9, 6, 7, 4), (0, 6, 7, 1)])
def test_without_a_layout_the_packages_rule_holds(shape):
    frames = FrameArray(shape)
    frames[...] = noise(*shape)
    assert np.array_equal(frames, noise(*shape))
    assert ("'HW'" if len(shape) == 2 else "'HWC'") in repr(frames)


def test_a_reused_array_is_copied_in_and_what_is_read_is_a_copy():
    frames, reused = FrameArray((3, 4, 4), layout="HW"), np.empty((4, 4), np.uint8)
    for row in range(3):
        reused[:] = row + 1
        frames[row] = reused
        assert (reused == row + 1).all()
    frames[:][:] = 0
    frames[1][0] = 0
    assert frames[:].min(axis=(1, 2)).tolist() == [1, 2, 3]


def test_a_shallow_copy_is_its_own_as_in_numpy(frames):
    copy.copy(frames)[0] = 0
    assert np.array_equal(frames, PLAIN)


@pytest.mark.parametrize(
    "value",
    [7, True, [1, 2, 3, 4, 5, 6, 7], PLAIN[0].astype(np.int64), PLAIN[:1, :, :, :1], PLAIN[0] > 9],
)
def test_values_broadcast_and_cast_as_in_numpy(frames, value):
    expected = PLAIN.copy()
    frames[2] = expected[2] = value
    assert np.array_equal(frames, expected)


def test_it_can_be_written_from_itself(frames):
    frames[::-1] = frames
    assert np.array_equal(frames, PLAIN[::-1])


@pytest.mark.parametrize("step", [1, 2])
def test_get_fills_out(frames, step):
    whole = np.zeros((2, 4, 6, 7 * step), np.uint8)
    out = whole[..., ::step]
    assert frames.get(([4, 0], [1, 1]), out=out) is out
    assert np.array_equal(out, PLAIN[[4, 0], [1, 1]])
    assert whole.sum() == out.sum()


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.zeros(SHAPE[1:], np.float32), TypeError, "out has dtype float32"),
        (np.zeros(SHAPE, np.uint8), ValueError, r"out has shape \(5, 2, 4, 6, 7\)"),
        (np.broadcast_to(np.uint8(0), SHAPE[1:]), ValueError, "read-only"),
        (np.frombuffer(bytes(336), np.uint8).reshape(SHAPE[1:]), ValueError, "read-only"),
        ([], TypeError, "out must be a NumPy array"),
    ],
)
def test_a_bad_out_is_refused(frames, out, error, message):
    with pytest.raises(error, match=message):
        frames.get(0, out=out)
    assert not np.any(out)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (5, "index 5 is out of bounds for axis 0 with size 5"),
        (-6, "index -6 is out of bounds"),
        (2**70, "an index must be made of integers"),
        ((np.array([0, 1]), np.array([0, 2])), "index 2 is out of bounds for axis 1"),
        ((np.array([0, 1]), np.array([0, 1, 0])), "shape mismatch"),
        (np.array([2**63], np.uint64), "out of bounds"),
        (np.ones(4, bool), "boolean index did not match"),
        (1.0, "got float"),
        ("a", "got str"),
        (np.zeros(2), "dtype float64"),
        ((..., 0), "read whole frames first"),
        ((0, 0, 0), "read whole frames first"),
        ((0, 0, slice(1, 3)), "read whole frames first"),
        (np.ones(SHAPE, bool), "read whole frames first"),
        ((0,) * 6, "too many indices"),
        ((..., ...), "single ellipsis"),
    ],
)
def test_a_bad_index_is_refused(frames, index, message):
    with pytest.raises(IndexError, match=message):
        frames[index]
    with pytest.raises(IndexError, match=message):
        frames[index] = 0
    assert np.array_equal(frames, PLAIN)


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (np.zeros(SHAPE[1:], np.float32), TypeError, "value has dtype float32"),
        (0.5, TypeError, "value has dtype float64"),
        (None, TypeError, "value has dtype object"),
        (256, OverflowError, "from 0 to 255"),
        (2**70, OverflowError, "from 0 to 255"),
        (np.full(SHAPE[1:], -1), OverflowError, "from 0 to 255"),
        (np.zeros((2, 6, 7, 4), np.uint8), ValueError, r"from shape \(2, 6, 7, 4\) into"),
        (PLAIN, ValueError, "could not broadcast"),
    ],
)
def test_a_bad_value_is_refused(frames, value, error, message):
    with pytest.raises(error, match=message):
        frames[1] = value
    assert np.array_equal(frames, PLAIN)


@pytest.mark.parametrize(
    ("shape", "options", "error", "message"),
    [
        ((5,), {}, ValueError, "shape"),
        (5, {}, TypeError, "shape"),
        ((-1, 4, 4), {"layout": "HW"}, ValueError, "shape"),
        ((1.5, 4, 4), {"layout": "HW"}, TypeError, "shape"),
        ((9, 0, 4), {"layout": "HW"}, ValueError, "0"),
        ((9, 4, 84, 84), {}, ValueError, "layout"),
        ((9, 4, 4), {"layout": "WH"}, ValueError, "layout"),
        ((2**40, 2**40, 4, 4), {"layout": "HW"}, ValueError, "shape"),
        ((2**55, 4, 4), {"layout": "HW"}, MemoryError, "not enough memory"),
        ((4, 4), {"share": PLAIN}, TypeError, "share must be a FrameArray"),
        ((4, 4), {"share": FrameArray((2, 8))}, ValueError, r"share has .* \(2, 8\)"),
    ],
)
def test_bad_arguments_are_refused(shape, options, error, message):
    with pytest.raises(error, match=message):
        FrameArray(shape, **options)


def test_a_reader_never_sees_half_of_a_write():
    versions = np.repeat(noise(1, 4, 84, 84), 64, axis=0)
    versions[:, :, ::9, 5] = np.arange(64).reshape(-1, 1, 1)
    frames, done = FrameArray((3, 4, 84, 84), layout="CHW"), threading.Event()
    frames[:] = versions[0]

    def write():
        step = 0
        while not done.is_set():
            frames[step % 3] = versions[step % 64]
            step += 1

    writer, interval, seen = threading.Thread(target=write), sys.getswitchinterval(), set()
    sys.setswitchinterval(1e-5)
    writer.start()
    try:
        while len(seen) < 64 and writer.is_alive():
            for frame in frames[[0, 1, 2]]:
                assert np.array_equal(frame, versions[frame[0, 0, 5]])
                seen.add(frame[0, 0, 5])
    finally:
        done.set()
        writer.join()
        sys.setswitchinterval(interval)
    assert len(seen) == 64


def test_a_comparison_is_refused():
    frames = FrameArray((2, 3, 3), layout="HW")
    for compare in operator.eq, operator.ne, operator.lt:
        with pytest.raises(TypeError):
            compare(frames, 0)


@pytest.mark.parametrize("frames_a_part", [1, 3, 4])
@pytest.mark.parametrize("index", [..., 2, ([4, 0, 4], [1, 0, 1]), (slice(None, None, -2), 1)])
def test_long_calls_go_in_parts_to_the_same_effect(monkeypatch, frames_a_part, index):
    monkeypatch.setattr(_frame_array, "_PART_BYTES", frames_a_part * PLAIN[0, 0].size)
    frames, plain = FrameArray(SHAPE, layout="CHW"), np.zeros(SHAPE, np.uint8)
    for value in 9, PLAIN[0, 1], noise(*plain[index].shape)[..., ::-1]:
        frames[index] = plain[index] = value
        assert np.array_equal(frames, plain)
        assert np.array_equal(frames[index], plain[index])
    with pytest.raises(ValueError, match="out has shape"):
        frames.get(..., out=np.zeros((6, *SHAPE[1:]), np.uint8))


def test_an_interrupt_between_parts_leaves_whole_frames(monkeypatch):
    class Interrupted(FrameArray):
        def _write(self, *arguments):
            super()._write(*arguments)
            raise KeyboardInterrupt

    monkeypatch.setattr(_frame_array, "_PART_BYTES", PLAIN[0].size)
    frames = Interrupted(SHAPE, layout="CHW")
    with pytest.raises(KeyboardInterrupt):
        frames[:] = PLAIN
    assert np.array_equal(frames[0], PLAIN[0])
    assert not frames[1:].any()
