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
    frames.get(slice(None))[:] = 0
    frames[[1]][0] = 0
    assert frames[:].min(axis=(1, 2)).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "index", [1, np.int8(1), (1, 0), slice(2), ..., None, (0, 0, 1), (..., 0), ()], ids=repr
)
def test_where_numpy_gives_a_view_a_write_to_it_is_refused(frames, index):
    assert np.shares_memory(PLAIN[index], PLAIN)
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(frames[index], 0)
    assert frames.get(index).flags.writeable


@pytest.mark.parametrize("index", [[1], np.array(1), (1, [0]), True, (0, 0, [1])], ids=repr)
def test_where_numpy_gives_a_copy_it_is_writable(frames, index):
    assert not np.shares_memory(PLAIN[index], PLAIN)
    assert frames[index].flags.writeable


def test_the_whole_and_its_rows_are_read_only_as_views_would_be(frames):
    assert not np.asarray(frames).flags.writeable
    assert not next(iter(frames)).flags.writeable
    assert np.array(frames).flags.writeable


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
@pytest.mark.parametrize(
    ("indices", "mode"),
    [(1, "raise"), ([[1, -2]], "raise"), ([], "raise"), ([-9, 9], "wrap"), ([-9, 9], "clip")],
)
def test_take_is_numpys(frames, indices, axis, mode):
    expected = np.take(PLAIN, indices, axis, mode=mode)
    taken = np.take(frames, indices, axis, mode=mode)
    assert np.shape(taken) == np.shape(expected)
    assert np.array_equal(taken, expected)


def test_nothing_unpacks_more_than_it_needs():
    huge = FrameArray((10**8, 4, 84, 84), layout="CHW")  # 2.8 TB
    huge[7] = 9
    assert np.take(huge, [7, 8], axis=0).max(axis=(1, 2, 3)).tolist() == [9, 0]
    assert np.take(huge, 7 * huge[0].size) == 9
    assert huge[5 : 10**8 : 10**7 + 2, 0, 0, 0].tolist() == [0] * 10
    with pytest.raises(IndexError, match="out of bounds"):
        np.take(huge, [10**8], axis=0)
    with pytest.raises(ValueError, match="take cannot use"):
        np.take(huge, [0.5], axis=0)


@pytest.mark.parametrize("shares", [False, True])
@pytest.mark.parametrize(("dtype", "layout"), [(np.uint8, "CHW"), (np.float32, "HW")])
def test_one_is_written_into_another_a_piece_at_a_time(monkeypatch, frames, shares, dtype, layout):
    monkeypatch.setattr(_frame_array, "_PIECE_BYTES", PLAIN[0].size)
    monkeypatch.delattr(FrameArray, "__array__")
    larger = FrameArray((8, *SHAPE[1:]), dtype, layout=layout, share=frames if shares else None)
    larger[1:6] = frames
    frames[:] = 0
    assert np.array_equal(larger[1:6], PLAIN)
    assert not larger[[0, 6, 7]].any()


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


@pytest.mark.parametrize("index", [np.s_[::-1], np.s_[::-1, :, ::-1]])
def test_it_can_be_written_from_itself(monkeypatch, index):
    monkeypatch.setattr(_frame_array, "_PIECE_BYTES", 1)
    frames = FrameArray(SHAPE, layout="CHW")
    frames[:] = PLAIN
    frames[index] = frames
    assert np.array_equal(frames, PLAIN[index])


@pytest.mark.parametrize("step", [1, 2])
def test_get_fills_out(frames, step):
    whole = np.zeros((2, 4, 6, 7 * step), np.uint8)
    out = whole[..., ::step]
    assert frames.get(([4, 0], [1, 1]), out=out) is out
    assert np.array_equal(out, PLAIN[[4, 0], [1, 1]])
    assert whole.sum() == out.sum()
    assert np.array_equal(frames.get(np.s_[1:3, 0, :, ::-1], out=out), PLAIN[1:3, 0, :, ::-1])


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
    for index in 0, np.s_[0, :, ::-1]:
        with pytest.raises(error, match=message):
            frames.get(index, out=out)
    assert not np.any(out)


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (5, "index 5 is out of bounds for axis 0 with size 5"),
        (-6, "index -6 is out of bounds"),
        (2**70, "only integers"),
        ((np.array([0, 1]), np.array([0, 2])), "index 2 is out of bounds for axis 1"),
        ((np.array([0, 1]), np.array([0, 1, 0])), "shape mismatch"),
        (np.array([2**63], np.uint64), "out of bounds"),
        ((np.zeros(0, int), 2), "index 2 is out of bounds for axis 1"),
        (np.ones(4, bool), "boolean index did not match"),
        (1.0, "must be of integer"),
        ("a", "must be of integer"),
        (np.zeros(2), "must be of integer"),
        ((..., 7), "index 7 is out of bounds for axis 4"),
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
        ((4, 4), {"dtype": np.float64}, TypeError, "dtype is float64; it must be one of uint8"),
        ((4, 4), {"dtype": ">u2" if sys.byteorder == "little" else "<u2"}, TypeError, "dtype is"),
        ((4, 4), {"share": PLAIN}, TypeError, "share must be a FrameArray"),
        ((4, 4), {"share": FrameArray((2, 8))}, ValueError, r"share has .* \(2, 8\)"),
    ],
)
def test_bad_arguments_are_refused(shape, options, error, message):
    with pytest.raises(error, match=message):
        FrameArray(shape, **options)


@pytest.mark.slow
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


@pytest.mark.parametrize("index", [..., (..., 0)])
@pytest.mark.parametrize("fault", [KeyboardInterrupt, MemoryError])
def test_a_long_write_that_fails_changes_nothing(monkeypatch, index, fault):
    class Failing(FrameArray):
        writes_left = 99

        def _write(self, *arguments, **options):
            self.writes_left -= 1
            if self.writes_left < 0:
                raise fault
            return super()._write(*arguments, **options)

    monkeypatch.setattr(_frame_array, "_PIECE_BYTES", PLAIN[0].size)
    frames = Failing(SHAPE, layout="CHW")
    frames[:], frames.writes_left = PLAIN, 3
    with pytest.raises(fault):
        frames[index] = 1
    assert np.array_equal(frames, PLAIN)


def test_a_row_that_is_held_can_be_restored(frames):
    held = frames._hold(2)
    frames[1:3] = 0
    held.restore()
    assert np.array_equal(frames[2], PLAIN[2])
    assert not frames[1].any()


def test_a_write_inside_a_frame_loses_none_that_came_meanwhile():
    class Overtaken(FrameArray):
        overtake = True

        def _read(self, *arguments):
            frames = super()._read(*arguments)
            if self.overtake:
                self.overtake = False
                self[0, 1] = 2
            return frames

    frames = Overtaken((1, 2, 3, 3), layout="CHW")
    frames[0, 0] = 1
    assert frames[0, :, 0, 0].tolist() == [1, 2]
