"""`resize` against OpenCV, in each of OpenCV's branches, and against Pillow."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import framewarp as fw
from tests.functions.arrays import area_denominator, game_like, images, noise, seeds, tie_heavy
from tests.support import oracles
from tests.support.oracles import assert_same

METHODS = ["area", "linear", "nearest", *oracles.PILLOW_FILTERS]
needs_x86 = pytest.mark.skipif(not oracles.ON_X86, reason="test_golden.py has x86-64's results")
each_method = pytest.mark.parametrize(
    "method",
    [pytest.param(method, marks=needs_x86) for method in METHODS[:2]] + METHODS[2:],
)

channels = st.sampled_from([1, 3, 4, 2]) | st.integers(1, 64)
lengths = st.integers(1, 140)
# Each is one axis: (its length, its new length).
any_axis = st.tuples(lengths, lengths)
shrinking = any_axis.map(lambda pair: (max(pair), min(pair)))
growing = any_axis.map(lambda pair: (min(pair), max(pair) + 1))
whole_factor = st.builds(lambda m, k: (m * k, m), st.integers(1, 40), st.integers(1, 9))
# Small denominators allow integer sums, and make ties common.
simple_ratio = st.builds(
    lambda n, m, times: (max(n, m) * times, min(n, m) * times),
    *(st.integers(1, 24), st.integers(1, 24), st.integers(1, 8)),
)


def check(frame, size, method="area"):
    result = fw.resize(frame, size, method=method, layout="HWC")
    assert_same(result, oracles.resize(frame, size, method))


def check_drawn(data, down, across, method="area"):
    (height, new_height), (width, new_width) = data.draw(down), data.draw(across)
    shape, size = (height, width, data.draw(channels)), (new_height, new_width)
    check(data.draw(images(shape)), size, method)
    check(tie_heavy(shape, size, data.draw(seeds)), size, method)


@needs_x86
@pytest.mark.parametrize(
    ("down", "across"),
    [
        pytest.param(shrinking, shrinking, id="fractional"),
        pytest.param(simple_ratio, simple_ratio, id="simple ratios"),
        pytest.param(whole_factor, whole_factor, id="whole factors"),
        pytest.param(whole_factor, simple_ratio, id="whole down"),
        pytest.param(simple_ratio, whole_factor, id="whole across"),
    ],
)
@given(data=st.data())
@settings(max_examples=settings().max_examples // 2)
def test_area_shrinks(data, down, across):
    check_drawn(data, down, across)


@pytest.mark.parametrize(
    ("down", "across"),
    [(growing, growing), (growing, shrinking), (shrinking, growing)],
    ids=["both", "down", "across"],
)
@given(data=st.data())
@settings(max_examples=settings().max_examples // 2)
def test_area_grows(data, down, across):
    check_drawn(data, down, across)


@pytest.mark.parametrize("method", [pytest.param("linear", marks=needs_x86), *METHODS[2:]])
@pytest.mark.parametrize("axis", [any_axis, whole_factor], ids=["any", "whole factors"])
@given(data=st.data())
@settings(max_examples=settings().max_examples // 2)
def test_the_other_methods(data, axis, method):
    check_drawn(data, axis, axis, method)


@needs_x86
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5])
@pytest.mark.parametrize(
    "block",
    [(1, 2), (2, 2), (3, 1), (9, 2), (1, 16), (1, 33), (2, 130), (32, 17), (129, 3)],
    ids=str,
)
def test_whole_factors_to_a_few_columns(block, channels):
    for width in 1, 2, 4, 8, 9, 32, 33:
        shape, size = (40 * block[0], width * block[1], channels), (40, width)
        check(tie_heavy(shape, size), size)
        check(noise(shape)[:, ::-1], size)
        cropped = fw.Pipeline().resize(size).crop(3, 0, 30, width).downsample(2)
        wanted = oracles.opencv_resize(noise(shape), size, "area")[3:33:2, ::2]
        assert_same(cropped(noise(shape), layout="HWC"), wanted)


@each_method
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("height", [1, 7, 700, 1400, 2100, 4200, 4201], ids="to {} rows".format)
def test_tall_strips(height, channels, method):
    """They take several passes, and come from the caller's memory or from another step."""
    for width, new_width in (1, 1), (2, 1), (6, 3), (15, 5), (7, 3), (40, 2), (3, 70):
        frame, size = noise((4200, width, channels), width), (height, new_width)
        check(frame, size, method)
        check(frame[::-1, ::-1], size, method)
        framed = fw.Pipeline().resize(size, method=method).pad(left=1, bottom=1)
        wanted = np.pad(oracles.resize(frame, size, method), [(0, 1), (1, 0), (0, 0)])
        assert_same(framed(frame, layout="HWC"), wanted)


def test_tie_heavy_images_are_rich_in_ties():
    for seed in range(6):
        frame = tie_heavy((210, 160, 1), (84, 84), seed)[..., 0].astype(np.int64)
        rows = frame.repeat(2, 0).reshape(84, 5, 160).sum(1)
        sums = rows.repeat(21, 1).reshape(84, 84, 40).sum(2)
        assert area_denominator(210, 84) * area_denominator(160, 84) == 200
        assert np.mean(sums % 200 == 100) > 0.25


@needs_x86
@pytest.mark.parametrize("shape", [(210, 160, 1), (210, 160, 3), (250, 160, 1)], ids=str)
def test_ties_in_part_of_a_screen(shape):
    """A few are redone one by one, and a crowd with all the rows that follow it."""
    columns = [np.s_[:, x : x + 8] for x in range(0, 160, 8)]
    for seed, part in enumerate([np.s_[:90], np.s_[70:170], np.s_[-20:], *columns]):
        for frame in noise(shape, seed).copy(), game_like(shape, seed):
            frame[part] = tie_heavy(shape, (84, 84), seed)[part]
            check(frame, (84, 84))


@each_method
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        *(((height, 160), (84, 84)) for height in (210, 214, 220, 230, 250)),
        *(((210, 160), size) for size in [(64, 64), (96, 96), (110, 84), (105, 80), (42, 42)]),
        ((96, 96), (84, 84)),
        ((64, 64), (84, 84)),
        ((240, 256), (84, 84)),
        ((240, 320), (84, 84)),
        ((400, 600), (64, 64)),
    ],
    ids=str,
)
def test_sizes_in_common_use(shape, size, channels, method):
    shape = (*shape, channels)
    for seed in range(4):
        check(noise(shape, seed), size, method)
        check(tie_heavy(shape, size, seed), size, method)
        check(game_like(shape, seed), size, method)
    check(np.full(shape, 255, np.uint8), size, method)


@each_method
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((1080, 1920, 3), (84, 84)),
        ((1080, 1920, 1), (720, 1280)),
        ((1080, 1920, 4), (224, 224)),
        ((1009, 1013, 1), (997, 1000)),
        ((211, 163, 3), (1080, 1920)),
    ],
    ids=str,
)
def test_large_frames(shape, size, method):
    """Among a million means over a large denominator, float32 rounds some the wrong way."""
    check(noise(shape), size, method)


@each_method
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5])
def test_every_width_of_a_vector_tail(channels, method):
    for width in range(1, 140):
        for shape, size in [
            ((4, 2 * width), (2, width)),
            ((5, 5 * width // 3 + 1), (2, width)),
            ((3, width), (4, 141)),
        ]:
            check(noise((*shape, channels), width), size, method)


@needs_x86
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5])
def test_every_sum_of_every_small_block(channels):
    """Ties go up in a 2x2 block of 1, 3 or 4 channels; elsewhere float32 decides."""
    for rows, columns in np.ndindex(8, 8):
        block = (rows + 1, columns + 1)
        area = block[0] * block[1]
        sums = np.arange(255 * area + 1)[:, None]
        blocks = ((sums + np.arange(area)) // area).astype(np.uint8)
        blocks = np.resize(blocks, (-(-len(sums) // 200), 200, *block))
        frame = blocks.transpose(0, 2, 1, 3).reshape(-1, 200 * block[1], 1)
        check(frame.repeat(channels, 2), blocks.shape[:2])


@each_method
@pytest.mark.parametrize("factor", [14, 16, 17, 48, 49, 50, 93, 98, 103, 107, 257, 258])
@pytest.mark.parametrize("channels", [1, 3, 6])
def test_large_whole_factors(factor, channels, method):
    """OpenCV's floating-point test for a whole factor fails on 49, 93, 98 and others."""
    for down, across in [(factor, 2), (2, factor), (factor, 1), (factor, factor)]:
        shape = (3 * down, 5 * across, channels)
        for frame in (noise(shape), tie_heavy(shape, (3, 5), factor), np.full(shape, 255, "u1")):
            check(frame, (3, 5), method)
        check(noise((3, 5, channels)), shape[:2], method)


@each_method
@given(
    length=st.sampled_from([1001, 4001, 16383, 16384]) | st.integers(1000, 16384),
    data=st.data(),
    channels=st.sampled_from([1, 3]),
    transposed=st.booleans(),
    seed=seeds,
)
def test_long_axes(length, data, channels, transposed, seed, method):
    """Here OpenCV drops source pixels of which an output pixel covers under a thousandth."""
    new_length = data.draw(st.integers(1, 16384) | st.integers(length - 9, length))
    shape, size = (3, length), (data.draw(st.integers(1, 3)), new_length)
    if transposed:
        shape, size = shape[::-1], size[::-1]
    check(noise((*shape, channels), seed), size, method)


@needs_x86
@pytest.mark.parametrize("size", [(1, 1), (2, 3), (7, 1)])
def test_sums_beyond_float32_precision(size):
    check(noise((1024, 1536, 1)) | 0xF0, size)


@needs_x86
@pytest.mark.parametrize("side", [2900, 3000, 4200])
def test_a_blocks_sum_wraps_around_as_opencvs_does(side):
    check(np.full((side, side, 1), 255, np.uint8), (1, 1))


@pytest.mark.parametrize("method", METHODS)
def test_the_same_size_is_a_copy(method):
    frame = noise((9, 11, 3))
    result = fw.resize(frame, (9, 11), method=method)
    assert_same(result, frame)
    assert not np.shares_memory(result, frame)


def test_area_is_the_default_and_a_channel_axis_of_one_stays():
    frame = noise((20, 30, 1))
    assert_same(fw.resize(frame, (7, 9)), oracles.resize(frame, (7, 9), "area"))
    assert_same(fw.resize(frame[..., 0], (7, 9)), oracles.resize(frame, (7, 9), "area")[..., 0])


def test_breakouts_ball_keeps_its_shape():
    """Another resizer's version of this 4x2 ball cost an agent a fifth of its score."""
    frame = np.zeros((210, 160), np.uint8)
    frame[100:104, 80:82] = 255
    wanted = np.zeros((84, 84), np.uint8)
    wanted[40:42, 42:44] = [[255, 13], [153, 8]]
    assert_same(fw.resize(frame, (84, 84)), wanted)
