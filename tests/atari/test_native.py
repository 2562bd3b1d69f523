"""The private native helpers refuse what the wrappers never pass, and do not crash on it."""

import numpy as np
import pytest

from framewarp._native import Screens, push_frame


def screens(indices=None, shape=(2, 2), colours=None):
    indices = np.zeros((2, 4, 4), np.uint8) if indices is None else indices
    colours = np.full((4, 4), 9, np.uint8) if colours is None else colours
    return Screens(indices, shape, lambda _: None, lambda _: colours)


def test_screens_give_nothing_until_both_are_kept():
    both = screens()
    both(0, None)
    assert both.observe() is None
    assert both.frame(1) is None
    both(1, None)
    assert both.observe().tolist() == [[9, 9], [9, 9]]


@pytest.mark.parametrize(
    ("options", "slot", "error"),
    [
        ({"indices": np.zeros((3, 4, 4), np.uint8)}, 0, ValueError),
        ({"indices": np.zeros((2, 0, 4), np.uint8)}, 0, ValueError),
        ({"indices": np.zeros((2, 4, 4), np.int16)}, 0, TypeError),
        ({"shape": (2, 2, 2)}, 0, ValueError),
        ({"shape": (2, 10**6)}, 0, ValueError),
        ({"colours": np.zeros((4, 5), np.uint8)}, 0, ValueError),
        ({"colours": np.zeros((4, 4))}, 0, TypeError),
        ({}, 2, ValueError),
    ],
)
def test_screens_refuse_bad_input(options, slot, error):
    with pytest.raises(error):
        screens(**options)(slot, None)


@pytest.mark.parametrize("size", [1, 2, 4])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (84, 84)])
def test_push_frame_turns_the_ring(size, shape):
    rng = np.random.default_rng(0)
    ring = rng.integers(0, 256, (size, *shape), np.uint8)
    for slot in range(size):
        frame = rng.integers(0, 256, (1, *shape), np.uint8)[0, ...]
        expected = ring.copy()
        expected[slot] = frame
        assert np.array_equal(push_frame(ring, slot, frame), np.roll(expected, -1 - slot, 0))
        assert np.array_equal(ring, expected)


def test_push_frame_takes_a_view_of_the_ring():
    ring = np.arange(6, dtype=np.uint8).reshape(3, 2)
    assert push_frame(ring, 0, ring.reshape(-1)[1:3]).tolist() == [[2, 3], [4, 5], [1, 2]]


@pytest.mark.parametrize(
    ("slot", "frame"),
    [
        (3, np.ones(2, np.uint8)),
        (0, np.ones(3, np.uint8)),
        (0, np.ones(2)),
        (0, np.ones(4, np.uint8)[::2]),
        (0, [1, 1]),
    ],
)
def test_push_frame_declines_what_does_not_fit(slot, frame):
    ring = np.zeros((3, 2), np.uint8)
    assert push_frame(ring, slot, frame) is None
    assert not ring.any()


def test_push_frame_refuses_a_read_only_ring():
    with pytest.raises(ValueError, match="writable"):
        push_frame(np.frombuffer(b"abc", np.uint8), 0, np.array(1, np.uint8))
