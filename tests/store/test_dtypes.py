"""Frames that are not bytes."""

import numpy as np
import pytest

from framewarp import FrameArray
from tests.store.play import bits, noise

WIDE = [np.uint16, np.int16, np.float16, np.float32]


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("layout", ["HW", "HWC", "CHW"])
def test_every_bit_comes_back(dtype, layout):
    # Each pattern of the upper 16 bits: all NaNs and infinities, and both zeros.
    upper = np.arange(2**16, dtype=np.uint16)
    plain = np.stack([upper[::-1], upper] if dtype == np.float32 else [upper], axis=-1)
    plain = plain.view(dtype).reshape(4, 16, 32, 32)
    frames = FrameArray(plain.shape, dtype, layout=layout)
    frames[:] = plain
    assert (frames.dtype, frames.nbytes, frames[0].dtype) == (dtype, plain.nbytes, dtype)
    assert np.array_equal(bits(frames), bits(plain))
    assert repr(frames) == f"FrameArray((4, 16, 32, 32), '{plain.dtype}', layout='{layout}')"


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("odd", [-0.0, np.nan, 256, -1, 0.5, np.inf, 1e-7])
@pytest.mark.parametrize("divisor", [1, 255])
def test_one_float_that_was_no_byte_is_kept(dtype, odd, divisor):
    plain = noise(2, 16, 16, 3).astype(dtype) / dtype(divisor)
    plain[1, -1, -1, 1] = odd
    frames = FrameArray(plain.shape, dtype)
    frames[:] = plain
    assert np.array_equal(bits(frames), bits(plain))


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("given", ["u1", "i8", "?", ">u2", "<u2"])
def test_integers_are_cast_as_in_numpy(dtype, given):
    frames, value = FrameArray((3, 5), dtype), noise(3, 5).astype(given)
    frames[:] = value
    assert np.array_equal(frames, value.astype(dtype))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_floats_are_rounded_as_in_numpy(dtype):
    frames, value = FrameArray((3, 5), dtype), noise(3, 5) / 7
    frames[:] = value
    assert np.array_equal(frames, value.astype(dtype))


@pytest.mark.parametrize(
    ("dtype", "value", "error", "message"),
    [
        (np.uint16, -1, OverflowError, "from 0 to 65535"),
        (np.int16, np.uint16(40_000), OverflowError, "from -32768 to 32767"),
        (np.uint16, np.float16(1), TypeError, "value has dtype float16"),
        (np.float32, 1j, TypeError, "value has dtype complex128"),
        (np.float32, None, TypeError, "value has dtype object"),
    ],
)
def test_a_cast_that_would_change_a_value_is_refused(dtype, value, error, message):
    with pytest.raises(error, match=message):
        FrameArray((3, 5), dtype)[:] = value
