"""The arrays that people have: layouts, batches, views, memory maps and tensors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

import framewarp as fw
from tests.functions.arrays import noise
from tests.functions.chains import calls
from tests.support import oracles
from tests.support.oracles import assert_same

WARP = fw.Pipeline().grayscale().resize((9, 11))


def warped(frames):
    return oracles.expected([("grayscale", {}), ("resize", {"size": (9, 11)})], [frames], "HWC")


@pytest.mark.parametrize(
    ("shape", "layout", "result"),
    [
        ((20, 30), None, (7, 9)),
        ((20, 3), None, (7, 9)),
        ((20, 30, 1), None, (7, 9, 1)),
        ((20, 30, 4), None, (7, 9, 4)),
        ((5, 2, 20, 30, 3), None, (5, 2, 7, 9, 3)),
        ((20, 30, 3), "HW", (20, 7, 9)),
        ((3, 30, 3), "CHW", (3, 7, 9)),
        ((20, 30, 64), "HWC", (7, 9, 64)),
        ((5, 64, 20, 30), "CHW", (5, 64, 7, 9)),
    ],
)
def test_layout_names_the_trailing_axes(shape, layout, result):
    assert fw.resize(noise(shape), (7, 9), layout=layout).shape == result


def test_a_pipeline_of_element_wise_steps_needs_no_layout():
    a, b = noise((2, 4, 20, 30))
    assert_same(fw.Pipeline().max_pool().to_float()(a, b), oracles.to_float(np.maximum(a, b)))


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("method", ["area", "linear"])
def test_chw_is_the_transposed_hwc_result_where_rounding_depends_on_channels(channels, method):
    frame = noise((20, 80, channels))
    result = fw.resize(frame.transpose(2, 0, 1).copy(), (10, 40), method=method, layout="CHW")
    assert_same(result, oracles.resize(frame, (10, 40), method).transpose(2, 0, 1))


@given(calls(batches=[(1,)]), st.sampled_from([(0,), (0, 2), (2, 0)]))
@settings(max_examples=settings().max_examples // 2)
def test_an_empty_batch_gives_an_empty_batch(call, batch):
    one = call.expected()
    call.inputs = [np.empty(batch + array.shape[1:], np.uint8) for array in call.inputs]
    wanted = np.empty(batch + one.shape[1:], one.dtype)
    assert_same(call.fused(threads=2), wanted)
    assert_same(call.one_by_one(), wanted)


@pytest.mark.parametrize(
    "view",
    [
        pytest.param(lambda x: x[:, ::-1], id="upside down"),
        pytest.param(lambda x: x[:, :, ::-1], id="mirrored"),
        pytest.param(lambda x: x[..., ::-1], id="channels reversed"),
        pytest.param(lambda x: x[::-1, ::-1, ::-1, ::-1], id="all reversed"),
        pytest.param(lambda x: x[::2, 1::3, ::2], id="stepped"),
        pytest.param(lambda x: x.swapaxes(1, 2), id="transposed"),
        pytest.param(np.asfortranarray, id="Fortran order"),
        pytest.param(lambda x: np.concatenate([x, x[..., :1]], -1)[..., :3], id="RGB of RGBA"),
        pytest.param(lambda x: np.concatenate([x, x[..., :1]], -1)[..., 2::-1], id="RGB of BGRA"),
        pytest.param(lambda x: np.broadcast_to(x[..., :1], x.shape), id="gray as RGB"),
        pytest.param(lambda x: np.broadcast_to(x[0, 0, 0, 0], x.shape), id="one byte"),
        pytest.param(lambda x: as_strided(x, strides=(7, 5, 2, 1)), id="overlapping itself"),
        pytest.param(lambda x: x.reshape(3, *[1] * 20, *x.shape[1:]), id="many axes"),
    ],
)
def test_a_view_equals_its_contiguous_copy(view):
    """MuJoCo's frames are upside-down views, and pygame's are transposed."""
    frames = view(noise((3, 210, 160, 3)))
    frames.flags.writeable = False
    for result, wanted in [
        (WARP(frames), warped(frames)),
        (fw.resize(frames, (84, 84)), fw.resize(frames.copy(), (84, 84))),
    ]:
        assert_same(result, wanted)
        assert result.flags.c_contiguous


@given(calls())
@settings(max_examples=settings().max_examples // 2)
def test_writable_inputs_are_left_alone(call):
    originals = call.inputs
    call.inputs = [array.copy() for array in originals]
    call.fused()
    call.one_by_one()
    for array, original in zip(call.inputs, originals, strict=True):
        assert_same(array, original)


def test_each_result_belongs_to_the_caller():
    frames = noise((10, 20, 30, 3))
    assert_same(np.stack([WARP(frame) for frame in frames]), warped(frames))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64, np.int16, bool, ">u2"])
def test_crop_and_downsample_are_views_of_any_dtype(dtype):
    frames = noise((2, 20, 30, 3)).astype(dtype)
    for result, wanted in [
        (fw.crop(frames, 2, 3, 10, 27), frames[:, 2:12, 3:]),
        (fw.downsample(frames, 3), frames[:, ::3, ::3]),
        (fw.downsample(frames, (2, 100)), frames[:, ::2, ::100]),
    ]:
        assert_same(result, wanted)
        assert np.shares_memory(result, frames)
        assert result.flags.writeable


def test_a_view_of_a_read_only_array_is_read_only():
    frame = np.frombuffer(bytes(600), np.uint8).reshape(20, 30)
    assert not fw.crop(frame, 0, 0, 5, 5).flags.writeable
    assert not fw.downsample(frame, 2).flags.writeable


def test_memory_maps(tmp_path):
    frames = noise((6, 20, 30, 3))
    np.save(tmp_path / "frames.npy", frames)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.uint8, (3, 9, 11))
    assert WARP(np.load(tmp_path / "frames.npy", mmap_mode="r")[::2], out=out) is out
    out.flush()
    assert_same(np.load(tmp_path / "out.npy"), warped(frames[::2]))


def test_float_frames_at_an_odd_address():
    frames = oracles.to_float(noise((20, 30, 3)))
    shifted, out = np.zeros((2, frames.nbytes + 1), np.uint8)[:, 1:]
    shifted, out = (array.view(np.float32).reshape(frames.shape) for array in (shifted, out))
    shifted[...] = frames
    wanted = oracles.noise_lines(frames, np.random.default_rng(1), "both")
    assert not shifted.flags.aligned
    assert_same(fw.noise_lines(shifted, "both", rng=1, out=out), wanted)
    assert_same(fw.to_float(noise((20, 30, 3)), out=shifted), frames)


@pytest.mark.parametrize("size", [[7, 9], np.array([7, 9]), (np.int32(7), np.uint8(9))], ids=repr)
def test_sizes_may_be_any_sequence_of_integers(size):
    frame = noise((20, 30))
    assert_same(fw.resize(frame, size), fw.resize(frame, (7, 9)))
    assert_same(fw.downsample(frame, size), frame[::7, ::9])
    assert_same(fw.downsample(frame, size[0]), frame[::7, ::7])
