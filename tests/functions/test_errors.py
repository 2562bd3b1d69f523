"""Bad input gets a TypeError or ValueError naming the argument, what came and what is wanted."""

import itertools
import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import framewarp as fw
from tests.functions.arrays import noise

RGB, GRAY, TABLE = noise((20, 30, 3)), noise((20, 30)), noise(256)
FLOATS = RGB.astype(np.float32)
DEPTH = GRAY.astype(np.uint16)
P = fw.Pipeline()


def zeros(*shape):
    """Takes no memory, however large."""
    return np.broadcast_to(np.uint8(0), shape)


def read_only(*shape):
    return np.frombuffer(bytes(int(np.prod(shape))), np.uint8).reshape(shape)


def refusals(error, cases):
    """Each case is an expression, and the words that its message must hold."""
    return [pytest.param(call, error, words.split(), id=call) for call, words in cases.items()]


WRONG_TYPES = {
    "fw.resize(FLOATS, (7, 9))": "frames float32 uint8",
    "fw.resize(RGB.astype('i1'), (7, 9))": "frames int8 uint8",
    "fw.resize(RGB > 0, (7, 9))": "frames bool uint8",
    "fw.resize(RGB.astype(object), (7, 9))": "frames object uint8",
    "fw.resize(RGB.tolist(), (7, 9))": "frames list",
    "fw.resize(None, (7, 9))": "frames None",
    "fw.resize((RGB, {}), (7, 9))": "frames tuple",
    "fw.grayscale(RGB / 255)": "frames float64 uint8",
    "fw.pad(RGB / 255, top=1)": "frames float64 uint8 uint16 int16 float16 float32",
    "fw.random_shift(DEPTH.astype(DEPTH.dtype.newbyteorder()), 1)": "frames uint16",
    "fw.resize(DEPTH, (7, 9))": 'frames uint16 uint8 "nearest"',
    "fw.resize(DEPTH, (20, 30), method='linear')": 'frames uint16 uint8 "nearest"',
    "fw.resize_shorter_side(DEPTH, 7)": 'resize_shorter_side uint16 "nearest"',
    "P.center_crop(9).resize_with_pad((7, 9))(FLOATS)": 'resize_with_pad float32 "nearest"',
    "P.resize((7, 9)).output_shape((20, 30), dtype='f2')": 'float16 "nearest"',
    "P.output_shape((20, 30), dtype=int)": "int64 uint8 float32",
    "fw.noise_lines(DEPTH, 'both')": "noise_lines uint16 uint8 float32",
    "fw.to_float(DEPTH)": "to_float uint16 uint8",
    "fw.pad(DEPTH, value=np.nan)": "value nan uint16",
    "fw.pad(RGB, value='black')": "value black number",
    "fw.to_float(RGB, mean='0.5')": "mean 0.5 number",
    "fw.to_float(RGB, std=[1, None, 1])": "std None number",
    "fw.center_crop(RGB, 7.0)": "size 7.0 integer",
    "fw.random_shift(RGB, (1, 1))": "pad integer",
    "fw.to_float(FLOATS)": "frames float32 uint8",
    "fw.lookup(FLOATS, TABLE)": "frames float32 uint8",
    "fw.lookup(GRAY, np.arange(256, dtype='i8'))": "table int64 uint8",
    "fw.max_pool(RGB, FLOATS)": "b float32 uint8",
    "fw.noise_lines(RGB / 255, 'both')": "frames float64 uint8 float32",
    "fw.noise_lines(FLOATS.astype(FLOATS.dtype.newbyteorder()), 'both')": "frames float32",
    "fw.crop('frame.png', 0, 0, 1, 1)": "frames str",
    "fw.resize(RGB, (7, 9), out=np.zeros((7, 9, 3)))": "out float64 uint8",
    "fw.resize(RGB, (7, 9), out=[])": "out list",
    "fw.to_float(RGB, out=RGB.copy())": "out uint8 float32",
    "fw.resize(RGB, (7.0, 9.0))": "size",
    "fw.resize(RGB, 84)": "size",
    "fw.resize(RGB, b'ab')": "size b'ab' integers",
    "fw.resize(RGB, '84x84')": "size 84x84 integers",
    "fw.resize(RGB, {0: 7, 1: 9})": "size integers",
    "P.downsample(bytearray(b'ab'))": "step bytearray integer",
    "P.output_shape(b'ab')": "shape b'ab' integers",
    "fw.noise_lines(RGB, 'both', color='red')": "color red integers",
    "fw.crop(RGB, 0.5, 0, 1, 1)": "top",
    "fw.pad(RGB, value=0.5)": "value",
    "P.resize((7, 9))(FLOATS)": "float32 uint8",
    "P.to_float().resize((7, 9))(RGB)": "resize float",
    "P.to_float().grayscale()(RGB)": "grayscale float",
    "P.to_float().to_float()(RGB)": "to_float",
    "P.max_pool()(RGB)": "max_pool two",
    "P.grayscale()(RGB, RGB)": "max_pool",
    "fw.noise_lines(RGB, 'both', rng='seven')": "rng seven RandomState",
    "P(RGB, threads=1.5)": "threads",
}
WRONG_VALUES = {
    "fw.resize(noise((4, 20, 30)), (7, 9))": "layout 30 HW CHW",
    "fw.resize(noise((20, 30, 5)), (7, 9))": "layout 5",
    "fw.crop(noise((4, 20, 30)), 0, 0, 1, 1)": "layout",
    "P.downsample(2).output_shape((4, 20, 30))": "layout",
    "fw.resize(noise(30), (7, 9))": "frames 30",
    "fw.resize(GRAY, (7, 9), layout='CHW')": "CHW 20 30",
    "fw.resize(RGB, (7, 9), layout='NHWC')": "layout NHWC HW HWC CHW",
    "fw.resize(RGB, (7, 9), method='cubic')": "method cubic area linear nearest pillow_bilinear",
    "P.resize((7, 9), method='cubic')": "method cubic area linear nearest pillow_bilinear",
    "fw.grayscale(RGB, formula='luma')": "formula luma opencv gymnasium float32 dreamer",
    "fw.grayscale(RGB, order='gbr')": "order gbr rgb bgr",
    "fw.noise_lines(RGB, 'back_flicker')": "kind back_flicker vertical horizontal both none",
    "fw.grayscale(GRAY)": "channels 3 4",
    "fw.grayscale(RGB[..., :2])": "channels 2 3 4",
    "P.grayscale().grayscale()(RGB)": "grayscale channels",
    "fw.resize(RGB, (0, 9))": "size 0",
    "fw.resize(RGB, (7, -9))": "size -9",
    "fw.resize(RGB, (7, 9, 3))": "size",
    "fw.resize(RGB[:0], (7, 9))": "0",
    "fw.resize(RGB[..., :0], (7, 9))": "0",
    "fw.crop(RGB, 15, 0, 6, 30)": "crop 20",
    "fw.crop(RGB, 0, 25, 20, 6)": "crop 30",
    "fw.crop(RGB, -1, 0, 5, 5)": "top -1",
    "fw.crop(RGB, 0, 0, 0, 5)": "height 0",
    "P.downsample(2).crop(0, 0, 11, 5)(RGB)": "crop 11 10",
    "fw.presets.CROP_80.output_shape((96, 96, 3))": "crop 96",
    "fw.downsample(RGB, 0)": "step 0",
    "fw.downsample(RGB, (1, -1))": "step -1",
    "fw.pad(RGB, left=-1)": "left -1",
    "fw.pad(RGB, value=256)": "value 256 255",
    "fw.pad(DEPTH, value=-1)": "value -1 uint16 65535",
    "fw.pad(DEPTH.view('i2'), value=40000)": "value 40000 int16 32767",
    "fw.resize_with_pad(DEPTH.view('f2'), (7, 9), method='nearest', value=1e5)": "value 65504",
    "fw.resize_with_pad(RGB[:1], (7, 9))": "size 7 9 pixel",
    "fw.resize_shorter_side(RGB, 0)": "length 0",
    "fw.center_crop(RGB, (21, 5))": "center_crop 21 20",
    "fw.random_crop(RGB, (5, 31))": "random_crop 31 30",
    "fw.random_shift(RGB, -1)": "pad -1",
    "fw.to_float(RGB, mean=(1, 2))": "mean 2 channels 3",
    "fw.to_float(RGB, mean=(1, 2, 3), std=(1, 2))": "mean 3 std 2",
    "fw.to_float(RGB, mean=())": "mean 1 64",
    "fw.to_float(RGB, mean=np.inf)": "mean inf finite",
    "fw.to_float(RGB, std=(1, 1e-50, 1))": "std 0",
    "fw.to_float(noise((3, 20, 30)), mean=(1, 2, 3))": "layout CHW",
    "fw.lookup(GRAY, TABLE[:128])": "table 128 256",
    "fw.lookup(GRAY, noise((256, 2, 2)))": "table",
    "fw.lookup(GRAY, noise((256, 0)))": "table",
    "P.lookup(noise((256, 3)))(RGB)": "lookup channel",
    "fw.max_pool(RGB, RGB[1:])": "shape 20 19",
    "fw.max_pool(RGB, RGB[:1])": "shape",
    "P.max_pool()(RGB, RGB[1:])": "shape 20 19",
    "P.max_pool().max_pool()(RGB, RGB)": "max_pool",
    "fw.noise_lines(RGB, 'vertical', width=31)": "width 31 30",
    "fw.noise_lines(RGB, 'both', width=21)": "width 21 20",
    "fw.noise_lines(RGB, 'both', width=0)": "width 0",
    "fw.noise_lines(RGB, 'both', color=(0, 0, 256))": "color 256 255",
    "fw.noise_lines(RGB, 'both', color=(0, 0))": "color",
    "fw.noise_lines(RGB[..., :2], 'both')": "channels 2",
    "fw.resize(RGB, (7, 9), out=noise((9, 7, 3)))": "out shape 7 9",
    "fw.resize(RGB, (7, 9), out=noise((1, 7, 9, 3)))": "out shape",
    "fw.resize(RGB, (7, 9), out=read_only(7, 9, 3))": "out read-only",
    "fw.max_pool(GRAY, GRAY, out=zeros(20, 30))": "out",
    "fw.to_float(GRAY, out=as_strided(FLOATS.copy(), (20, 30), (0, 4)))": "out",
    "fw.noise_lines(RGB, 'both', rng=-1)": "rng -1",
    "P(RGB, threads=0)": "threads 0",
    "P(RGB, threads=-1)": "threads -1",
    "P.output_shape((20, -30))": "shape -30",
}
PAST_THE_LIMITS = {
    "fw.resize(RGB, (16385, 9))": "size 16385 16384",
    "fw.resize(RGB, (10**9, 10**9))": "size 16384",
    "fw.resize(RGB, (7, 2**64 + 9))": "size 16384",
    "P.resize((7, 16385))": "size 16385 16384",
    "fw.resize(zeros(16385, 2), (7, 9))": "16385 16384",
    "fw.grayscale(zeros(10**6, 10**6, 3))": "16384",
    "fw.resize(zeros(2, 2, 65), (7, 9), layout='HWC')": "65 64",
    "fw.resize(zeros(65, 2, 2), (7, 9), layout='CHW')": "65 64",
    "fw.lookup(GRAY, zeros(256, 65))": "table 65 64",
    "fw.resize_shorter_side(RGB, 16000)": "resize_shorter_side 24000 16384",
    "fw.random_shift(RGB, 16385)": "pad 16385 16384",
    "fw.pad(RGB, top=16365)": "16385 16384",
    "fw.pad(RGB, left=2**63, right=2**63)": "left",
    "fw.crop(RGB, 2**63 - 1, 0, 2**63 - 1, 1)": "top",
    "P.pad(top=16000).pad(top=16000).resize((7, 9))(RGB)": "16384",
    "P(RGB, threads=1025)": "threads 1025 1024",
    "[p := P, *((p := p.downsample(1)) for _ in range(65))]": "steps 64",
    "P.output_shape((16385, 2))": "16385 16384",
}


@pytest.mark.parametrize(
    ("call", "error", "words"),
    refusals(TypeError, WRONG_TYPES) + refusals(ValueError, WRONG_VALUES | PAST_THE_LIMITS),
)
def test_refusal(call, error, words):
    with pytest.raises(error) as caught:
        eval(call, {**globals(), "as_strided": as_strided})
    message = re.sub(r"(?<=\d),(?=\d{3})", "", str(caught.value))
    missing = [w for w in words if not re.search(rf"(?<![A-Za-z]){re.escape(w)}", message)]
    assert not missing, message


def test_the_limits_themselves_are_allowed():
    assert fw.resize(zeros(16384, 1), (1, 16384)).shape == (1, 16384)
    assert fw.random_shift(RGB, 16384).shape == RGB.shape
    assert fw.pad(RGB, top=16364).shape == (16384, 30, 3)
    assert P.resize((16384, 16384)).output_shape((1, 1, 64), layout="HWC") == (16384, 16384, 64)
    assert fw.noise_lines(RGB, "vertical", width=30).shape == RGB.shape


def test_a_colour_may_be_bytes():
    wanted = P.noise_lines("both", color=(255, 128, 0))
    assert P.noise_lines("both", color=bytes.fromhex("ff8000")) == wanted


@pytest.mark.parametrize("count", [2**24, 2**40, 2**60])
def test_an_output_too_large_for_any_memory_is_an_exception(count):
    for warp in (P.resize((16384, 16384)), P.resize((16384, 16384)).noise_lines("both")):
        with pytest.raises((MemoryError, ValueError)):
            warp(zeros(count, 1, 1, 4))


JUNK = [
    *(None, True, -1, 0, 1, 3, 2**31, 2**63, -(2**70), 0.5, float("nan"), "", "HW", "\udc80"),
    *(b"ab", (), (1,), (2, 2), (0, 0), (1, 2, 3), [None, None], {}, range(10**12), object()),
    *(RGB, GRAY, FLOATS, TABLE, RGB[:0], GRAY[:, :0], np.zeros((), "u1"), np.uint8(3)),
]
GOOD_CALLS = [
    (fw.grayscale, {"frames": RGB}, "formula order keep_dim layout out"),
    (fw.max_pool, {"a": RGB, "b": RGB}, "out"),
    (fw.resize, {"frames": RGB, "size": (7, 9)}, "method layout out"),
    (fw.crop, {"frames": RGB, "top": 0, "left": 0, "height": 1, "width": 1}, "layout"),
    (fw.downsample, {"frames": RGB, "step": 2}, "layout"),
    (fw.pad, {"frames": RGB}, "top bottom left right value layout out"),
    (fw.lookup, {"frames": RGB, "table": TABLE}, "out"),
    (fw.noise_lines, {"frames": RGB, "kind": "both"}, "width color layout out"),
    (fw.to_float, {"frames": RGB}, "mean std layout out"),
    (fw.resize_shorter_side, {"frames": RGB, "length": 7}, "method pillow layout out"),
    (fw.resize_with_pad, {"frames": RGB, "size": (7, 9)}, "method pillow value layout out"),
    (fw.center_crop, {"frames": RGB, "size": 2}, "layout"),
    (fw.random_crop, {"frames": RGB, "size": 2}, "layout out"),
    (fw.random_shift, {"frames": RGB, "pad": 2}, "layout out"),
    (P.output_shape, {"shape": (2, 2)}, "layout"),
    (lambda frames, **options: P(frames, **options), {"frames": RGB}, "layout out threads"),
]


@pytest.mark.parametrize(("function", "required", "optional"), GOOD_CALLS)
def test_junk_gives_a_result_or_a_type_or_value_error(function, required, optional):
    for name, junk in itertools.product([*required, *optional.split()], JUNK):
        value = junk.copy() if isinstance(junk, np.ndarray) else junk
        try:
            result = function(**{**required, name: value})
        except (TypeError, ValueError):
            continue
        assert isinstance(result, (np.ndarray, tuple))


def test_a_plan_that_would_take_gigabytes_is_refused():
    warp = fw.Pipeline()
    for width in range(16_000, 16_040):
        warp = warp.resize((2, width))
    with pytest.raises(ValueError, match="shorter pipeline"):
        warp(np.ones((1, 1, 64), np.uint8), layout="HWC")
