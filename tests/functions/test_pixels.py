"""The operations that map each pixel by itself: grayscale, max_pool, lookup and to_float."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import framewarp as fw
from tests.functions.arrays import noise, views
from tests.support import oracles
from tests.support.oracles import assert_same

FORMULAS = ["opencv", "gymnasium", "float32", "dreamer"]
any_shape = st.lists(st.integers(1, 5), max_size=3).flatmap(
    lambda leading: st.integers(1, 200).map(lambda last: (*leading, last))
)


@pytest.mark.parametrize("formula", FORMULAS)
def test_gray_of_every_colour(formula):
    rgba = np.empty((256, 256, 4), np.uint8)
    rgba[..., 1], rgba[..., 2] = np.indices((256, 256))
    rgba[..., 3] = noise((256, 256))
    for red in range(256):
        rgba[..., 0] = red
        rgb, bgra = rgba[..., :3].copy(), rgba.take([2, 1, 0, 3], axis=2)
        wanted = oracles.grayscale(rgb, formula)[..., 0]
        assert_same(fw.grayscale(rgb, formula=formula), wanted)
        assert_same(fw.grayscale(bgra, formula=formula, order="bgr"), wanted)
        planes = rgb.transpose(2, 0, 1).copy()
        assert_same(fw.grayscale(planes, formula=formula, layout="CHW"), wanted)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("order", ["rgb", "bgr"])
@pytest.mark.parametrize("channels", [3, 4])
def test_gray_at_every_width(formula, order, channels):
    """Neutral grays are where the truncating formulas dip, in a vector's body or in its tail."""
    colours = noise((4, 256, channels))
    colours[:2, :, :3] = np.arange(256)[:, None]
    for width in range(1, 200):
        frame = np.roll(colours, 3 * width, axis=1)[:, :width]
        result = fw.grayscale(frame, formula=formula, order=order, keep_dim=True)
        assert_same(result, oracles.grayscale(frame.copy(), formula, order))


def test_gray_defaults_to_opencv_on_rgb_without_a_channel_axis():
    red = np.array([[[255, 0, 0]]], np.uint8)
    assert fw.grayscale(red).tolist() == [[76]]
    assert fw.grayscale(red, formula="gymnasium").tolist() == [[54]]


def test_max_pool_of_every_pair():
    a, b = np.indices((256, 256), np.uint8)
    assert_same(fw.max_pool(a, b), np.maximum(a, b))


@given(st.data(), any_shape)
def test_max_pool_on_any_shape(data, shape):
    a, b = data.draw(views(shape)), data.draw(views(shape))
    assert_same(fw.max_pool(a, b), np.maximum(a, b))


@given(st.data(), any_shape, st.sampled_from([(), (1,), (2,), (3,), (4,), (5,), (64,)]))
def test_lookup_on_any_shape(data, shape, colours):
    frames, table = data.draw(views(shape)), data.draw(views((256, *colours)))
    assert_same(fw.lookup(frames, table), table[frames])


@pytest.mark.parametrize("colours", [(), (3,), (4,)])
def test_lookup_of_every_index_in_every_lane(colours):
    frames = np.add.outer(np.arange(256), np.arange(256)).astype(np.uint8)
    table = noise((256, *colours))
    assert_same(fw.lookup(frames, table), table[frames])


@pytest.mark.parametrize("colours", [(), (3,)])
@given(few=st.lists(st.integers(0, 255), min_size=1, max_size=20))
def test_lookup_of_a_screen_with_few_colours(few, colours):
    frames = np.array(few, np.uint8)[noise((40, 20)) % len(few)].repeat(8, axis=1)
    frames[17, 93] ^= 1
    table = noise((256, *colours))
    assert_same(fw.lookup(frames, table), table[frames])


def test_lookup_sees_a_table_that_changed_since_the_last_call():
    frames, table = noise((8, 40)), noise(256)
    fw.lookup(frames, table)
    table[:] = table[::-1].copy()
    assert_same(fw.lookup(frames, table), table[frames])


def test_to_float_divides_every_value():
    values = np.arange(256, dtype=np.uint8).repeat(67)
    assert_same(fw.to_float(values), oracles.to_float(values))
    assert not np.array_equal(fw.to_float(values), values * np.float32(1 / 255))


@pytest.mark.parametrize("offset", [0, 4, 60, 1])
@pytest.mark.parametrize("shape", [(10, 1921, 2), (3, 1600, 1, 3)], ids=str)
def test_to_float_of_long_rows_at_any_address(shape, offset):
    """A long row's first floats are written apart, up to a cache line."""
    frames = noise(shape)
    memory = np.full(4 * frames.size + 128, 7, np.uint8)
    start = -memory.ctypes.data % 64 + offset
    out = memory[start : start + 4 * frames.size].view(np.float32).reshape(shape)
    for source in frames, frames[::-1]:
        assert_same(
            fw.Pipeline().to_float()(source, layout="HWC", out=out), oracles.to_float(source)
        )
    assert_same(fw.to_float(frames, out=out), oracles.to_float(frames))
    assert (memory[:start] == 7).all()
    assert (memory[start + out.nbytes :] == 7).all()


@given(any_shape.flatmap(views))
def test_to_float_on_any_shape(frames):
    assert_same(fw.to_float(frames), oracles.to_float(frames))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 5), (100_003,), (2, 20_000, 3), (3, 2, 70)])
def test_element_wise_functions_have_no_frame_limits(shape):
    a, b, table = noise(shape, 1), noise(shape, 2), noise((256, 3))
    assert_same(fw.max_pool(a, b), np.maximum(a, b))
    assert_same(fw.lookup(a, table), table[a])
    assert_same(fw.to_float(a), oracles.to_float(a))
