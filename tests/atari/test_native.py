"""The private native helpers refuse what the wrappers never pass, and do not crash on it."""

import numpy as np
import pytest

from framewarp._native import Screens, push_frames

SCREEN = np.zeros((8, 8), np.uint8)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda _: Screens((8, 7), None), ValueError),
        (lambda _: Screens((8, 0), None), ValueError),
        (lambda _: Screens((8, 8, 2), None), ValueError),
        (lambda _: Screens((8, 8), 2), ValueError),
        (lambda screens: screens.paint(2, SCREEN), ValueError),
        (lambda screens: screens.paint(0, SCREEN[1:]), ValueError),
        (lambda screens: screens.paint(0, SCREEN.astype(np.int16)), TypeError),
        (lambda screens: screens.learn(0, SCREEN, SCREEN[1:]), ValueError),
        (lambda screens: screens.put(0, SCREEN.astype(float)), TypeError),
        (lambda screens: screens.image(2), ValueError),
        (lambda screens: screens.observe((2, 10**6), True), ValueError),
        (lambda screens: screens.observe((2, 2, 3), True), ValueError),
    ],
)
def test_screens_refuse_bad_input(call, error):
    with pytest.raises(error):
        call(Screens((8, 8), None))


@pytest.mark.parametrize("size", [1, 2, 4])
@pytest.mark.parametrize("run", [1, 2, 3, 4, 100])
@pytest.mark.parametrize("count", [0, 1, 37])
def test_push_frames_shifts_each_stack(size, run, count):
    rng = np.random.default_rng(0)
    stacks = rng.integers(0, 256, (count, size, run), np.uint8)
    frames = rng.integers(0, 256, (count, 1, run), np.uint8)
    expected = np.concatenate([stacks[:, 1:], frames], 1)
    push_frames(stacks, frames, run)
    assert np.array_equal(stacks, expected)


@pytest.mark.parametrize(("new", "run"), [(4, 2), (12, 2), (0, 2), (3, 2), (3, 0)])
def test_push_frames_refuses_what_does_not_fit(new, run):
    stacks = np.zeros(6, np.uint8)
    with pytest.raises(ValueError, match="cannot take"):
        push_frames(stacks, np.ones(new, np.uint8), run)
    assert not stacks.any()


def test_push_frames_refuses_read_only_and_overlapping_arrays():
    with pytest.raises(ValueError, match="writable"):
        push_frames(np.frombuffer(b"abc", np.uint8), np.ones(1, np.uint8), 1)
    with pytest.raises(ValueError, match="overlaps"):
        push_frames(SCREEN, SCREEN[0], 8)
