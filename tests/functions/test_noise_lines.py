"""Where `noise_lines` draws, in which colour, and what it takes from the generator."""

import numpy as np
import pytest
from hypothesis import given

import framewarp as fw
from tests.functions.arrays import noise
from tests.functions.chains import calls
from tests.support import oracles
from tests.support.oracles import assert_same

BOTH = [("noise_lines", {"kind": "both"})]


def test_a_random_state_gives_the_draws_of_hand_written_code():
    frames = np.zeros((3, 84, 60, 3), np.uint8)
    result = fw.noise_lines(frames, "both", rng=np.random.RandomState(7))
    rng = np.random.RandomState(7)
    for frame in frames:
        column, row = rng.randint(0, 60 - 5), rng.randint(0, 84 - 5)
        frame[:, column : column + 5] = frame[row : row + 5] = (128, 0, 255)
    assert_same(result, frames)


@pytest.mark.parametrize(
    "seed",
    [
        lambda: 0,
        lambda: 2**100,
        lambda: np.int64(3),
        lambda: [1, 2],
        lambda: np.random.SeedSequence(4),
        lambda: np.random.Philox(5),
        lambda: np.random.Generator(np.random.MT19937(6)),
    ],
)
def test_any_seed_that_default_rng_takes(seed):
    frames = noise((4, 20, 30, 3))
    wanted = oracles.expected(BOTH, [frames], "HWC", np.random.default_rng(seed()))
    assert_same(fw.noise_lines(frames, "both", rng=seed()), wanted)


@pytest.mark.parametrize("generator", [np.random.default_rng, np.random.RandomState])
@pytest.mark.parametrize("kind", ["vertical", "horizontal", "both", "none"])
@pytest.mark.parametrize("width", [1, 8, 9])
@pytest.mark.parametrize("count", [1, 5])
def test_the_generator_advances_by_exactly_the_draws(generator, kind, width, count):
    frames, ours, theirs = noise((count, 9, 10, 3)), generator(1), generator(1)
    steps = [("noise_lines", {"kind": kind, "width": width})]
    for _ in range(2):
        result = fw.noise_lines(frames, kind, width=width, rng=ours)
        assert_same(result, oracles.expected(steps, [frames], "HWC", theirs))
    assert ours.bytes(16) == theirs.bytes(16)


def test_without_a_seed_each_call_and_each_frame_has_its_own_lines():
    frames = np.zeros((20, 84, 84, 1), np.uint8)
    first, second = fw.noise_lines(frames, "both"), fw.noise_lines(frames, "both")
    assert not np.array_equal(first, second)
    assert len({frame.tobytes() for frame in first}) > 10


def test_a_line_starts_anywhere_but_at_the_last_place():
    lines = fw.noise_lines(np.zeros((500, 2, 9, 1), np.uint8), "vertical", rng=0)
    assert set(lines[:, 0, :, 0].argmax(axis=1)) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("channels", "pixel"), [(1, [67]), (3, [128, 0, 255]), (4, [128, 0, 255, 9])]
)
def test_colour_by_channel_count(channels, pixel):
    frame, wanted = np.full((5, 5, channels), 9, np.uint8), np.full((5, 5, channels), pixel, "u1")
    assert_same(fw.noise_lines(frame, "vertical"), wanted)
    assert_same(fw.noise_lines(fw.to_float(frame), "vertical"), oracles.to_float(wanted))


@given(calls(["noise_lines", "crop", "downsample"], max_steps=3))
def test_float_frames_keep_their_values_off_the_lines(call):
    call.inputs = [call.inputs[0][..., ::-1].astype(np.float32)[..., ::-1]]
    call.inputs[0] /= np.float32(-97.3)
    assert_same(call.fused(), call.expected())
    assert_same(call.one_by_one(), call.expected())


def test_no_lines_gives_a_copy():
    frame = noise((9, 9, 3))
    result = fw.noise_lines(frame, "none")
    assert_same(result, frame)
    assert not np.shares_memory(result, frame)


def test_a_long_batch_draws_as_single_frames_would():
    rng = np.random.RandomState(0)
    wanted = [[rng.randint(0, 4), rng.randint(0, 3)] for _ in range(10_000)]
    frames = np.zeros((10_000, 4, 5), np.uint8)
    lines = fw.noise_lines(frames, "both", width=1, layout="HW", rng=np.random.RandomState(0)) > 0
    assert np.stack([lines.all(1).argmax(1), lines.all(2).argmax(1)], 1).tolist() == wanted
