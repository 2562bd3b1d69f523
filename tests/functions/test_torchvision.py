"""The steps of an encoder's preprocessing against torchvision's own, on Pillow images."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms

import framewarp as fw
from tests.functions.arrays import images, noise
from tests.support.oracles import PILLOW_FILTERS, assert_same

_sides = st.integers(4, 130)
_frames = st.tuples(_sides, _sides, st.just(3)).flatmap(images)


@given(_frames, st.integers(1, 60), st.sampled_from([*PILLOW_FILTERS]))
def test_resize_shorter_side(frame, length, method):
    wanted = transforms.Resize(length, PILLOW_FILTERS[method])(Image.fromarray(frame))
    assert_same(fw.resize_shorter_side(frame, length, method=method), np.array(wanted))


@given(_frames, st.data())
def test_center_crop(frame, data):
    height, width = (st.integers(1, side) for side in frame.shape[:2])
    size = data.draw(st.tuples(height, width) | st.integers(1, min(frame.shape[:2])))
    wanted = np.array(transforms.CenterCrop(size)(Image.fromarray(frame)))
    assert_same(fw.center_crop(frame, size), wanted)
    assert_same(fw.Pipeline().center_crop(size)(frame), wanted)


def _per_channel(numbers):
    return numbers | st.tuples(numbers) | st.tuples(numbers, numbers, numbers)


@given(_per_channel(st.floats(-2, 2)), _per_channel(st.floats(1e-3, 9) | st.floats(-9, -1e-3)))
def test_to_float_on_every_byte(mean, std):
    frame = np.arange(256, dtype=np.uint8).repeat(3).reshape(4, 64, 3)
    wanted = transforms.Normalize(mean, std)(transforms.ToTensor()(Image.fromarray(frame))).numpy()
    assert_same(fw.to_float(frame, mean=mean, std=std), wanted.transpose(1, 2, 0))
    planes = frame.transpose(2, 0, 1).copy()
    assert_same(fw.to_float(planes, mean=mean, std=std, layout="CHW"), wanted)
    assert_same(fw.Pipeline().to_float(mean=mean, std=std).channels_first()(frame), wanted)


def test_mean_and_std_may_be_arrays_and_tensors():
    step = fw.Pipeline().to_float(mean=torch.tensor([0.1, 0.2, 0.3]), std=np.array(0.5))
    assert step == fw.Pipeline().to_float(mean=np.array([0.1, 0.2, 0.3]), std=[0.5] * 3)


@pytest.mark.parametrize(
    "shape", [(480, 640), (720, 1280), (256, 256), (224, 224), (375, 500), (900, 301), (96, 128)]
)
def test_the_preset(shape):
    chain = transforms.Compose(
        [
            transforms.Resize(256),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    frame = noise((*shape, 3))
    assert_same(fw.presets.IMAGENET_224(frame), chain(Image.fromarray(frame)).numpy())


@pytest.mark.once
def test_random_shift_is_the_rounding_of_a_grid_sample():
    """DrQ-v2 pads, and then samples a moved grid in float32."""
    stacks, pad, side = noise((8, 9, 84, 84)), 4, 92
    corners = np.random.default_rng(0).integers(0, 2 * pad + 1, (8, 2))
    padded = torch.nn.functional.pad(torch.from_numpy(stacks).float(), [pad] * 4, "replicate")
    places = torch.linspace(1 / side - 1, 1 - 1 / side, side)[:84]
    grid = torch.stack(torch.meshgrid(places, places, indexing="xy"), -1)
    moves = torch.from_numpy(corners).flip(1).float()[:, None, None] * (2 / side)
    sampled = torch.nn.functional.grid_sample(padded, grid + moves, align_corners=False).numpy()
    ours = fw.random_shift(stacks, pad, rng=0, layout="CHW")
    assert np.array_equal(sampled.round(), ours)
    assert 0 < np.abs(sampled - ours).max() < 0.01
