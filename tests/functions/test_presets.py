"""Each preset against its recipe as people write it, on real screens and on noise."""

import ale_py
import cv2
import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

from framewarp import presets
from tests.functions.arrays import noise
from tests.support.oracles import assert_same, grayscale, resize


def sb3(a, b):
    return resize(cv2.cvtColor(np.maximum(a, b), cv2.COLOR_RGB2GRAY)[..., None], (84, 84))


def cleanrl(a, b):
    return cv2.cvtColor(resize(np.maximum(a, b), (84, 84)), cv2.COLOR_RGB2GRAY)


def dreamer_64(a, b, size=(64, 64)):
    return np.array(Image.fromarray(np.maximum(a, b)).resize(size, Image.Resampling.BILINEAR))


def dreamer_96(a, b):
    return grayscale(dreamer_64(a, b, (96, 96)), "dreamer")


def crop_80(frame):
    frame = frame.astype(np.float32)
    gray = frame[:, :, 0] * 0.299 + frame[:, :, 1] * 0.587 + frame[:, :, 2] * 0.114
    return gray[35:195][::2, ::2, None].astype(np.uint8)


def pinball(frame):
    padded = cv2.copyMakeBorder(frame, 20, 20, 0, 0, cv2.BORDER_CONSTANT, value=0)
    return resize(cv2.cvtColor(padded, cv2.COLOR_RGB2GRAY)[..., None], (84, 84))[..., 0]


@pytest.fixture(scope="module")
def screens():
    gym.register_envs(ale_py)
    found = list(noise((8, 210, 160, 3)))
    for game in ("SpaceInvaders", "MsPacman"):
        with gym.make(f"ALE/{game}-v5") as env:
            env.reset(seed=0)
            found += [env.step(step % 5)[0] for step in range(80)][40:]
    return np.stack(found)


@pytest.mark.parametrize(
    ("preset", "recipe", "shape"),
    [
        (presets.SB3_84, sb3, (84, 84, 1)),
        (presets.CLEANRL_84, cleanrl, (84, 84)),
        (presets.DREAMER_64, dreamer_64, (64, 64, 3)),
        (presets.DREAMER_96, dreamer_96, (96, 96, 1)),
        (presets.CROP_80, crop_80, (80, 80, 1)),
        (presets.PINBALL_84, pinball, (84, 84)),
    ],
    ids=["SB3_84", "CLEANRL_84", "DREAMER_64", "DREAMER_96", "CROP_80", "PINBALL_84"],
)
def test_preset(screens, preset, recipe, shape):
    inputs = [screens] if recipe in (crop_80, pinball) else [screens[:-1], screens[1:]]
    wanted = np.stack(list(map(recipe, *inputs)))
    assert wanted.shape[1:] == preset.output_shape((210, 160, 3)) == shape
    assert_same(np.stack(list(map(preset, *inputs))), wanted)
    assert_same(preset(*inputs), wanted)
