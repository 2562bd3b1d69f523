"""Pillow's filters: both orders of passes, sums near a rounding boundary, and stored steps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import framewarp as fw
from framewarp._steps import rebuild
from tests.functions.arrays import game_like, images, noise, views
from tests.support.oracles import PILLOW_FILTERS, assert_same, pillow_resize

each_filter = pytest.mark.parametrize("method", PILLOW_FILTERS)
filters, releases = st.sampled_from(list(PILLOW_FILTERS)), st.sampled_from([13, 12])
channels = st.sampled_from([3, 1, 2, 4, 5, 9, 12, 16, 21])


@st.composite
def axes(draw):
    """A length and a new length: the same, or from a few taps to hundreds."""
    length = draw(st.integers(1, 300))
    return length, draw(st.just(length) | st.integers(1, 90) | st.integers(1, length // 3 + 1))


def check(frame, size, method, pillow=13):
    result = fw.resize(frame, size, method=method, pillow=pillow, layout="HWC")
    assert_same(result, pillow_resize(frame, size, method, pillow))


@given(axes(), axes(), channels, filters, releases, st.data())
def test_any_view(down, across, channels, method, pillow, data):
    shape, size = zip(down, across, strict=True)
    check(data.draw(views((*shape, channels))), size, method, pillow)


@given(axes(), axes(), channels, filters, releases, st.data())
def test_a_region_in_strips_for_a_batch(down, across, channels, method, pillow, data):
    """Rows that are kept from one strip to the next must not outlive their frame."""
    shape, size = zip(down, across, strict=True)
    frames = np.stack([data.draw(images((*shape, channels))) for _ in range(2)])
    top, left = (data.draw(st.integers(0, length // 2)) for length in size)
    step, table = data.draw(st.sampled_from([1, 2, 7])), noise(256)
    pipeline = fw.Pipeline().lookup(table).resize(size, method=method, pillow=pillow)
    pipeline = pipeline.crop(top, left, size[0] - top, size[1] - left).downsample(step)
    whole = np.stack([pillow_resize(table[frame], size, method, pillow) for frame in frames])
    wanted = whole[:, top::step, left::step].transpose(0, 3, 1, 2)
    assert_same(pipeline.channels_first()(frames, layout="HWC"), wanted)


@each_filter
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((256, 256), (224, 224)),
        ((480, 640), (168, 224)),
        ((640, 480), (224, 400)),
        ((512, 512), (96, 96)),
        ((720, 1280), (126, 224)),
    ],
    ids=str,
)
def test_cameras(shape, size, method):
    """Of so many sums, thousands are near a boundary. Black and white take the most from one."""
    shape = (*shape, 3)
    for frame in noise(shape), game_like(shape, 0), (noise(shape, 1) & 1) * np.uint8(255):
        check(frame, size, method)


@each_filter
@pytest.mark.parametrize("new_width", [29, 30, 31, 50, 55])
def test_where_the_order_of_passes_changes(new_width, method):
    frame = noise((70, 50, 3))
    for new_height in 29, 30, 31, 69, 70, 71:
        size = new_height, new_width
        check(frame, size, method)
        check(frame, size, method, pillow=12)
        new, old = (fw.resize(frame, size, method=method, pillow=pillow) for pillow in (13, 12))
        goes_down_first = 70 - new_height > max(0, 2 * (50 - new_width))
        assert np.array_equal(new, old) == (not goes_down_first or new_width == 50)


def test_a_step_that_was_stored_without_its_release_keeps_its_bytes_and_its_form():
    stored = [("resize", {"size": (84, 84), "method": "pillow_bilinear"})]
    pipeline, frame = rebuild(stored), noise((250, 160, 3))
    assert_same(pipeline(frame), pillow_resize(frame, (84, 84), pillow=12))
    assert pipeline._steps() == stored
    assert repr(pipeline) == "Pipeline().resize((84, 84), method='pillow_bilinear', pillow=12)"
    assert pipeline != fw.Pipeline().resize((84, 84), method="pillow_bilinear")


def test_the_dreamer_presets_go_across_first_on_tall_screens_too():
    frame = noise((250, 160, 3))
    old = pillow_resize(frame, (96, 96), pillow=12)
    assert_same(fw.presets.DREAMER_96(frame, frame)[..., 0], fw.grayscale(old, formula="dreamer"))
    frame = noise((300, 160, 3))
    assert_same(fw.presets.DREAMER_64(frame, frame), pillow_resize(frame, (64, 64), pillow=12))


def test_the_release_is_12_or_13_and_leaves_opencvs_methods_alone():
    assert fw.Pipeline().resize((7, 9), pillow=12) == fw.Pipeline().resize((7, 9))
    with pytest.raises(ValueError, match=r"pillow is 11.*12.*13"):
        fw.resize(noise((8, 8)), (7, 9), method="pillow_bicubic", pillow=11)
