"""PyTorch's tensors, as frames and as `out`."""

import numpy as np
import pytest
import torch

import framewarp as fw
from tests.functions.arrays import noise
from tests.functions.test_inputs import WARP, warped
from tests.support.oracles import assert_same

pytestmark = pytest.mark.once


def test_torch_tensors():
    frames = noise((4, 20, 30, 3))
    tensor = torch.from_numpy(frames.copy())
    assert type(WARP(tensor)) is np.ndarray
    assert_same(WARP(tensor), warped(frames))
    assert_same(WARP(tensor.permute(0, 3, 1, 2)[::2], layout="CHW"), warped(frames[::2]))
    assert_same(fw.max_pool(tensor[0], frames[1]), np.maximum(frames[0], frames[1]))
    assert_same(fw.lookup(tensor, tensor.flatten()[:256]), frames.flatten()[:256][frames])
    assert np.shares_memory(fw.crop(tensor, 1, 1, 5, 5), tensor.numpy())

    replay = torch.zeros((6, 9, 11), dtype=torch.uint8)
    slot = replay[1:5]
    assert WARP(tensor, out=slot) is slot
    assert_same(replay.numpy(), np.pad(warped(frames), [(1, 1), (0, 0), (0, 0)]))

    fw.max_pool(tensor.numpy()[:-1], frames[1:], out=tensor[1:])
    assert_same(tensor.numpy()[1:], np.maximum(frames[:-1], frames[1:]))

    with pytest.raises(TypeError, match=r"frames.*float32"):
        WARP(tensor.float())
    for unusable in (tensor.to("meta"), tensor.float().requires_grad_()):
        with pytest.raises((TypeError, ValueError), match="frames"):
            WARP(unusable)


@pytest.mark.parametrize(
    "write",
    [
        lambda out: fw.to_float(np.zeros((2, 5), np.uint8), out=out),
        lambda out: fw.to_float(np.zeros(5, np.uint8), out=out[1]),
        lambda out: fw.Pipeline().random_shift(1)(out, out=out),
    ],
    ids=["a function", "a view", "in place"],
)
def test_autograd_sees_a_write_to_out(write):
    weights, inputs = torch.ones(2, 5, requires_grad=True), torch.ones(2, 5)
    loss = (weights * inputs).sum()
    write(inputs)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_autograd_sees_a_write_by_a_frame_array():
    weights, inputs = torch.ones(2, 5, requires_grad=True), torch.ones(2, 5, dtype=torch.uint8)
    loss = (weights * inputs).sum()
    fw.FrameArray((3, 2, 5), layout="HW").get(1, out=inputs)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_autograd_does_not_take_a_read_for_a_write():
    weights, inputs = torch.ones(2, 5, requires_grad=True), torch.ones(2, 5)
    loss = (weights * inputs).sum()
    fw.random_shift(inputs, 1)
    loss.backward()
    assert weights.grad.eq(1).all()


def test_a_tensor_of_inference_mode_takes_a_result():
    with torch.inference_mode():
        assert fw.to_float(np.full(5, 255, np.uint8), out=torch.zeros(5)).eq(1).all()
