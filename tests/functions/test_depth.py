"""Depth goes through whatever only moves pixels, with every bit as it was."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import framewarp as fw
from tests.functions.arrays import arrangements
from tests.functions.chains import MOVES, calls

DTYPES = [np.uint16, np.int16, np.float16, np.float32]


def assert_same_bits(actual, wanted):
    """Unlike equality, this tells NaNs apart, and the two zeros."""
    assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
    assert actual.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("dtype", DTYPES)
@given(data=st.data())
@settings(max_examples=settings().max_examples // 2)
def test_chains_of_moves(dtype, data):
    call = data.draw(calls([*MOVES, "channels_first"], max_steps=4, dtype=dtype))
    wanted = call.expected()
    assert_same_bits(call.fused(), wanted)
    assert_same_bits(call.one_by_one(), wanted)
    _, out = data.draw(arrangements(wanted.ndim)).allocate(wanted.shape, dtype)
    assert_same_bits(call.fused(out=out), wanted)
    shape = call.pipeline.output_shape(call.inputs[0].shape, layout=call.layout, dtype=dtype)
    assert shape == wanted.shape


def test_the_widest_pixels():
    frame = np.random.default_rng(0).random((6, 10, 64), np.float32)
    grown = fw.resize(frame, (12, 30), method="nearest", layout="HWC")
    assert_same_bits(grown, frame.repeat(2, 0).repeat(3, 1))


def test_a_border_is_rounded_to_float16_as_numpy_rounds():
    halves = np.arange(0, 0x7C00, 37, dtype=np.uint16)
    below, above = (bits.view(np.float16).astype(float) for bits in (halves, halves + 1))
    ties = (below + above) / 2
    values = [*below, *-ties, *np.nextafter(ties, 0), *np.nextafter(ties, np.inf), 65504, 1e-300]
    pixel = np.zeros((1, 1), np.float16)
    borders = np.array([fw.pad(pixel, top=1, value=value)[0, 0] for value in values])
    assert_same_bits(borders, np.array(values).astype(np.float16))
