import gymnasium as gym
import numpy as np
import pytest

from framewarp.wrappers import ResizeObservation
from tests.support.envs import Sampler, Still, assert_same_env, image


@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (4,)])
@pytest.mark.parametrize("shape", [(1, 1), (15, 10), (13, 17), (30, 40), (45, 21), (64, 64)])
def test_equals_gymnasiums(channels, shape):
    ours = ResizeObservation(Sampler(image(30, 40, *channels)), shape)
    theirs = gym.wrappers.ResizeObservation(Sampler(image(30, 40, *channels)), shape)
    assert (ours.shape, ours.cv2_shape) == (theirs.shape, theirs.cv2_shape)
    # Gymnasium 1.1 loses a channel axis of 1, against its own space.
    theirs = gym.wrappers.ReshapeObservation(theirs, (*shape, *channels))
    assert_same_env(ours, theirs, steps=3)


def test_many_channels_last_are_served():
    ours = ResizeObservation(Sampler(image(30, 40, 12)), (10, 10))
    assert_same_env(ours, gym.wrappers.ResizeObservation(Sampler(image(30, 40, 12)), (10, 10)))


def test_the_shape_is_height_then_width():
    env = ResizeObservation(Sampler(image(210, 160, 3)), (64, 48))
    assert env.reset()[0].shape == env.observation_space.shape == (64, 48, 3)


def test_breakouts_ball_keeps_its_brightness():
    frame = np.zeros((210, 160), np.uint8)
    frame[100:104, 80:82] = 255
    small = ResizeObservation(Still(frame), (84, 84)).reset()[0]
    assert small[40:42, 42:44].tolist() == [[255, 13], [153, 8]]
    assert np.count_nonzero(small) == 4


@pytest.mark.parametrize(
    "shape", [(3, 64, 64), (1, 64, 48), (4, 84, 84), (12, 64, 64), (4, 8, 8, 3)]
)
def test_channels_first_and_stacks_are_refused_with_the_way_out(shape):
    with pytest.raises(ValueError, match="PipelineObservation with layout") as refusal:
        ResizeObservation(Sampler(image(*shape)), (32, 32))
    assert str(shape) in str(refusal.value)


@pytest.mark.parametrize(
    ("shape", "error"),
    [
        (8, TypeError),
        ([8, 8], TypeError),
        ((8.0, 8), TypeError),
        ((8, 8, 3), ValueError),
        ((8, 0), ValueError),
    ],
)
def test_refuses_what_gymnasium_refuses(shape, error):
    with pytest.raises((error, AssertionError)):  # Older releases assert.
        gym.wrappers.ResizeObservation(Sampler(image(9, 9)), shape)
    with pytest.raises(error, match="shape must be"):
        ResizeObservation(Sampler(image(9, 9)), shape)


def test_a_size_past_the_limit_is_refused():
    with pytest.raises(ValueError, match=r"16,?384"):
        ResizeObservation(Sampler(image(9, 9)), (10**6, 10**6))
