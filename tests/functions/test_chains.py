"""Any chain of steps, on any view, equals the oracles and the functions one by one."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import framewarp as fw
from tests.functions.arrays import Arrangement, noise
from tests.functions.chains import FUNCTIONS, STEPS, Call, calls
from tests.support import oracles
from tests.support.oracles import assert_same


def check(call):
    wanted, result = call.expected(), call.fused()
    assert_same(result, wanted)
    assert_same(call.one_by_one(), wanted)
    assert call.pipeline.output_shape(call.inputs[0].shape, layout=call.layout) == wanted.shape
    assert result.flags.c_contiguous
    assert result.flags.writeable
    assert not any(np.may_share_memory(result, array) for array in call.inputs)


@pytest.mark.parametrize("name", STEPS)
@given(data=st.data())
@settings(max_examples=settings().max_examples // 3)
def test_one_step(name, data):
    check(data.draw(calls([name], max_steps=1)))


@pytest.mark.parametrize(
    "names",
    [
        STEPS,
        [name for name in FUNCTIONS if name != "to_float"],
        ["resize", "crop", "downsample", "pad"],
        ["lookup", "grayscale", "max_pool", "resize"],
        ["lookup", "grayscale", "pad", "crop", "downsample"],
        ["noise_lines", "max_pool", "crop", "downsample", "resize"],
        ["channels_first", "to_float", "noise_lines", "pad", "crop"],
        ["random_shift", "random_crop", "resize", "downsample", "pad", "max_pool", "noise_lines"],
    ],
    ids=["any", "bytes", "geometry", "palettes", "pixels", "lines", "output", "windows"],
)
@given(data=st.data())
@settings(max_examples=settings().max_examples * 2 // 3)
def test_chain(names, data):
    check(data.draw(calls(names, min_steps=2)))


def test_every_order_of_three_steps():
    """What a planner might fuse, swap or drop, without trusting to chance."""
    choices = [
        ("grayscale", {"formula": "float32", "keep_dim": True}),
        ("max_pool", {}),
        ("resize", {"size": (14, 38)}),
        ("resize", {"size": (19, 45), "method": "linear"}),
        ("resize", {"size": (13, 41), "method": "nearest"}),
        ("crop", {"top": 1, "left": 2, "height": 5, "width": 15}),
        ("downsample", {"step": 2}),
        ("pad", {"top": 3, "bottom": 2, "left": 3, "right": 1, "value": 37}),
        ("lookup", {"table": noise(256)}),
        ("noise_lines", {"kind": "both", "width": 2}),
        ("channels_first", {}),
        ("random_shift", {"pad": 3}),
    ]
    frames = list(noise((2, 35, 70, 3)))
    for order in np.ndindex((len(choices),) * 3):
        if len(set(order)) == 3:
            steps = [choices[index] for index in order]
            call = Call(steps, frames[: 1 + (1 in order)], "HWC", seed=0)
            assert np.array_equal(call.fused(), call.expected()), call.pipeline


@given(st.lists(calls(max_steps=3), min_size=2, max_size=2), st.data())
@settings(max_examples=settings().max_examples // 2)
def test_a_kept_plan_serves_other_strides_batches_and_values(two, data):
    pipelines = [call.pipeline for call in two]
    for _ in range(2):
        for call, pipeline in zip(two, pipelines, strict=True):
            assert_same(pipeline(*call.inputs, layout=call.layout, rng=call.rng()), call.expected())
            call.inputs = [np.stack([~array, array]) for array in call.inputs]


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
@pytest.mark.parametrize("method", ["area", "linear", "nearest", *oracles.PILLOW_FILTERS])
def test_windows_in_frames_of_many_strips(method, layout):
    """A window asks the steps before it for other rows in each frame, and skips some."""
    frames = noise((6, 300, 200, 3) if layout == "HWC" else (6, 3, 300, 200))
    resize = ("resize", {"size": (170, 150), "method": method})
    for steps in (
        [resize, ("random_crop", {"size": (90, 140)})],
        [resize, ("random_shift", {"pad": 30}), ("downsample", {"step": (7, 2)})],
        [("random_crop", {"size": (280, 190)}), resize, ("random_shift", {"pad": 4})],
    ):
        call = Call(steps, [frames], layout, seed=0)
        assert_same(call.fused(threads=2), call.expected())


def test_one_pipeline_serves_many_shapes_and_layouts():
    pipeline = fw.Pipeline().resize((5, 6))
    for height in [*range(1, 80), 3, 4]:
        frames = noise((height % 4 + 1, height, 4))
        for layout in ("HW", "HWC", "CHW"):
            wanted = oracles.expected([("resize", {"size": (5, 6)})], [frames], layout)
            assert_same(pipeline(frames, layout=layout), wanted)


def test_a_pipeline_without_steps_copies():
    frames = noise((2, 5, 7, 3))[:, ::-1]
    result = fw.Pipeline()(frames)
    assert_same(result, frames)
    assert not np.shares_memory(result, frames)


def test_the_longest_chain():
    steps = [("pad", {"left": 1, "value": 9}), ("resize", {"size": (6, 20)})] * 32
    call = Call(steps, [noise((9, 30, 3))], "HWC", seed=0)
    assert_same(call.fused(), call.expected())


@pytest.mark.parametrize(
    "steps",
    [
        [("resize", {"size": (28, 84)})],
        [("resize", {"size": (23, 64)})],
        [("resize", {"size": (35, 80)})],
        [("resize", {"size": (28, 84), "method": "linear"})],
        [("resize", {"size": (90, 170)})],
        [("grayscale", {"formula": "gymnasium"})],
        [("grayscale", {}), ("resize", {"size": (28, 84)})],
        [("max_pool", {}), ("grayscale", {}), ("resize", {"size": (28, 84)})],
        [("max_pool", {}), ("resize", {"size": (28, 84)}), ("grayscale", {})],
    ],
    ids=lambda steps: " ".join(name for name, _ in steps),
)
def test_one_odd_byte_among_equal_rows_is_never_skipped(steps):
    """Equal rows may share work, so each row in turn differs in one byte, often at an end."""
    plain = np.tile(noise((160, 3)) // 4, (210, 70, 1, 1))
    odd = plain.copy()
    places = np.stack([np.zeros(70, int), np.full(70, 479), np.arange(70) * 7 % 480]).ravel()
    odd.reshape(210, 70, 480)[np.arange(210), np.arange(210) % 70, places] = 255
    for inputs in [[plain, odd], [odd, plain]] if "max_pool" in dict(steps) else [[odd]]:
        call = Call(steps, inputs, "HWC", seed=0)
        assert_same(call.fused(), call.expected())


@pytest.mark.parametrize("width", [127, 128, 161, 700])
@pytest.mark.parametrize("channels", [3, 4])
def test_wide_frames_to_planes(width, channels):
    """Long rows have paths of their own, which the drawn frames are too small to reach."""
    frames = noise((2, 40, width, channels))
    planes = frames.transpose(0, 3, 1, 2)
    to_planes = fw.Pipeline().channels_first()
    assert_same(to_planes(frames), planes)
    assert_same(to_planes.to_float()(frames), planes / np.float32(255))

    flipped_with_gaps = Arrangement((0, 2, 1, 3), (1, -1, -2, 1), (0, 1, 0, 3))
    whole, out = flipped_with_gaps.allocate(planes.shape, np.uint8)
    assert_same(to_planes(frames, out=out), planes)
    out[...] = 0xA5
    assert (whole == 0xA5).all()


@pytest.mark.parametrize("offset", range(16))
def test_long_rows_of_floats_at_every_alignment(offset):
    frame, memory = noise((1, 300)), np.full(320, -1, np.float32)
    out = memory[offset : offset + 300].reshape(1, 300)
    assert_same(fw.to_float(frame, out=out), frame / np.float32(255))
    assert (memory == -1).sum() == 20


@pytest.mark.parametrize("margin", [1, 3, 4, 5, 15, 16, 17, 63, 64, 65])
def test_side_margins_of_every_length(margin):
    frame = noise((5, 9))
    wanted = np.pad(frame, ((0, 0), (margin, margin)), constant_values=37)
    assert_same(fw.pad(frame, left=margin, right=margin, value=37), wanted)


@pytest.mark.parametrize("shape", [(), (128,), (20_000, 5), (3, 0), (4, 20, 30)])
def test_an_elementwise_pipeline_takes_what_its_functions_take(shape):
    a, b, table = noise(shape), noise(shape) // 2 + 64, noise((256, 3))
    a, b = np.asarray(a), np.asarray(b, np.uint8)
    warp = fw.Pipeline().max_pool().lookup(table).to_float()
    assert_same(warp(a, b), fw.to_float(fw.lookup(fw.max_pool(a, b), table)))
    assert warp.output_shape(shape) == (*shape, 3)
