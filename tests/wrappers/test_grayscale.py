import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from framewarp.wrappers import GrayscaleObservation
from tests.support.envs import Sampler, Still, assert_same_env, image


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 3, 3), (37, 53, 3)])
@pytest.mark.parametrize("keep_dim", [False, True, 1])
def test_equals_gymnasiums(shape, keep_dim):
    ours = GrayscaleObservation(Sampler(image(*shape)), keep_dim)
    theirs = gym.wrappers.GrayscaleObservation(Sampler(image(*shape)), keep_dim)
    assert_same_env(ours, theirs)
    assert ours.keep_dim == theirs.keep_dim


def test_the_formula_is_gymnasiums_with_its_rounding_slips():
    frame = np.array([[[255, 0, 0], [43, 43, 43], [44, 44, 44]]], np.uint8)
    assert GrayscaleObservation(Still(frame)).reset()[0].tolist() == [[54, 42, 44]]


@pytest.mark.parametrize(
    ("space", "error"),
    [
        (Discrete(2), TypeError),
        (image(8, 8), ValueError),
        (image(8, 8, 4), ValueError),
        (image(3, 8, 8), ValueError),
        (image(2, 8, 8, 3), ValueError),
        (Box(0, 254, (8, 8, 3), np.uint8), ValueError),
        (Box(0, 255, (8, 8, 3), np.int32), ValueError),
    ],
    ids=str,
)
def test_refuses_what_gymnasium_refuses(space, error):
    with pytest.raises((error, AssertionError)):  # Older releases assert.
        gym.wrappers.GrayscaleObservation(Sampler(space))
    with pytest.raises(error) as refusal:
        GrayscaleObservation(Sampler(space))
    assert str(space) in str(refusal.value)
