"""`resize_with_pad` against openpi's own client."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpi_client import image_tools

import framewarp as fw
from tests.functions.arrays import noise, views
from tests.support.oracles import PILLOW_FILTERS, assert_same

_sizes = st.tuples(st.integers(1, 130), st.integers(1, 130))


@given(_sizes, _sizes, st.sampled_from([*PILLOW_FILTERS]), st.data())
def test_resize_with_pad(shape, size, method, data):
    frames = data.draw(views((2, *shape, 3)))
    try:
        wanted = image_tools.resize_with_pad(frames, *size, PILLOW_FILTERS[method])
    except ValueError:
        with pytest.raises(ValueError, match="less than a pixel"):
            fw.resize_with_pad(frames, size, method=method)
    else:
        assert_same(fw.resize_with_pad(frames, size, method=method), wanted)


@pytest.mark.parametrize(
    "shape", [(480, 640), (720, 1280), (256, 256), (224, 224), (180, 320), (640, 201), (96, 128)]
)
def test_the_preset(shape):
    frame = noise((*shape, 3))
    assert_same(fw.presets.OPENPI_224(frame), image_tools.resize_with_pad(frame, 224, 224))


def test_a_side_that_the_division_leaves_a_pixel_short():
    sides = [side for side in range(1, 600) if int(side / (side / 224)) == 223]
    assert sides
    for side in sides[:3]:
        frame = np.full((side, side, 3), 255, np.uint8)
        assert_same(fw.presets.OPENPI_224(frame), image_tools.resize_with_pad(frame, 224, 224))
