"""A `PackedTensor` against a plain one."""

import copy
import pickle

import numpy as np
import pytest
import torch

import framewarp as fw
from framewarp.torchrl import _tensors
from framewarp.torchrl._tensors import PackedTensor, deferring
from tests.store.play import noise

SHAPE = (6, 2, 3, 16, 16)
ROWS, ENVS = torch.tensor([4, 0, -1]), torch.tensor([1, 1, 0])
MASK = torch.arange(12).view(6, 2) % 5 == 0

VIEWS = [
    "x",
    "x[2]",
    "x[2, 1]",
    "x[1:5:2]",
    "x[:0]",
    "x[:, 1, 2]",
    "x[..., 3:9, ::2]",
    "x[3, 0, 1, 2, 5]",
    "x[None, :, None]",
    "x.transpose(0, 1)",
    "x.flatten(0, 1)[3:]",
    "x.flatten(2)",
    "x.permute(0, 1, 3, 4, 2)",
    "x.transpose(-1, -2)",
    "x.unbind(1)[1]",
    "x.split(4)[1]",
    "x.detach()",
]
STRADDLING = [
    "x.permute(4, 1, 2, 3, 0)",
    "x.view(-1)",
    "x.reshape(6, -1).split(2)[1]",
    "x.flatten(1, 2)[:, 0]",
    "x.view(torch.int8)",
]
READS = [
    "x[ROWS]",
    "x[ROWS, ENVS]",
    "x[ROWS[:, None], ENVS]",
    "x[ROWS[:0]]",
    "x[:, ENVS]",
    "x[MASK]",
    "x[[1, 2]]",
    "x[ROWS.numpy()]",
    "x[ROWS, 0, 1]",
    "x[ROWS, :, ENVS]",
    "x.transpose(-1, -2)[ROWS]",
    "x.view(-1).view(SHAPE)[ROWS].add_(1)",
    "x.permute(4, 1, 2, 3, 0).contiguous().add_(1)",
    "x.view(-1).float().div_(255)",
    "x[0].expand(3, *x.shape[1:])",
    "x.float() / 255",
    "x + x[0]",
    "torch.cat([x, x[ROWS]])",
    "torch.empty(SHAPE).copy_(x)",
    "torch.tensor(x[0].tolist())",
    "torch.tensor(np.asarray(x))",
    "torch.tensor(fw.crop(x, 1, 2, 3, 4, layout='CHW'))",
    "copy.deepcopy(x)",
    "pickle.loads(pickle.dumps(x[1]))",
]
WRITES = [
    "x[ROWS] = x[:3] // 2",
    "x[ROWS, ENVS] = 7",
    "x[MASK] = x[0, 0].clone()",
    "x[ROWS, 0, 1] = x[0, 0, 0].clone()",
    "x[ROWS, :, ENVS] = 0",
    "x[1] = x[2]",
    "x[:] = x.flip(0)",
    "x.index_put_([ROWS], torch.tensor(1, dtype=torch.uint8), accumulate=True)",
    "torch.stack([x[0] // 2, x[1] // 3], out=x[2:4])",
    "torch._foreach_copy_([x[0]], [x[5]])",
]


@pytest.fixture(params=[False, True], ids=["", "inference"])
def pair(request, monkeypatch):
    monkeypatch.setattr(_tensors, "_PART", 2000)
    array = fw.FrameArray(SHAPE, layout="CHW")
    array[:] = noise(*SHAPE)
    pair = PackedTensor.of(array), torch.from_numpy(noise(*SHAPE))
    with torch.inference_mode(request.param):
        yield pair


def assert_equal(packed, plain):
    torch.testing.assert_close(packed.clone(), plain, rtol=0, atol=0)


@pytest.mark.parametrize("code", VIEWS + STRADDLING + READS)
def test_reads(pair, code):
    names = {"copy": copy, "pickle": pickle}
    assert_equal(*(eval(code, globals(), names | {"x": x}) for x in pair))


@pytest.mark.parametrize("code", WRITES + [f"{view}.add_(3)" for view in VIEWS])
def test_writes(pair, code):
    for x in pair:
        exec(code, globals(), {"x": x})
    assert_equal(*pair)
    assert not torch.equal(pair[1], torch.from_numpy(noise(*SHAPE))) or ":0" in code


@pytest.mark.parametrize("view", STRADDLING)
@pytest.mark.parametrize(
    "write",
    ["v.zero_()", "v[0] = 1", "v[ROWS[1:]] = 1", "v.copy_(v + 1)", "torch.add(v, 1, out=v)"],
)
def test_a_view_that_is_a_copy_refuses_writes(pair, view, write):
    straddling = eval(view, {"x": pair[0], "torch": torch})
    with pytest.raises(RuntimeError, match="read-only"):
        exec(write, globals(), {"v": straddling})
    assert_equal(*pair)


def test_a_deferred_read_is_a_copy(pair):
    with deferring():
        copies = [x[ROWS, ENVS] for x in pair]
    for x, taken in zip(pair, copies, strict=True):
        x[ROWS] = 0
        taken[0] += 1
    assert_equal(*copies)
    assert_equal(*pair)


def test_what_would_be_lost_or_crash_raises(pair):
    packed = pair[0]
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(packed[0].numpy(), 0)
    with pytest.raises(RuntimeError, match="clone"):
        packed.data_ptr()
    with pytest.raises((ValueError, OverflowError), match="999"):
        packed[0] = torch.full(SHAPE[1:], 999)
    assert_equal(*pair)
