from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from framewarp import wrappers
from framewarp.wrappers import FrameStackObservation
from tests.support.envs import (
    Counter,
    Sampler,
    Still,
    assert_same,
    assert_same_env,
    camera_and_position,
    image,
    observations,
    play,
    scribble,
)

SPACES = [
    image(5, 4),
    image(5, 4, 3),
    spaces.Box(2, 3, (3,), np.float64),
    spaces.Box(-3, -2, (), np.float32),
    spaces.Box(0, 1, (2,), bool),
    spaces.Discrete(5, start=2),
    spaces.MultiDiscrete([3, 4]),
    spaces.MultiBinary(3),
    camera_and_position(),
    spaces.Tuple([image(2, 2), spaces.Dict(a=spaces.Discrete(3))]),
    spaces.Text(4),
    spaces.Sequence(image(2)),
]


@pytest.mark.parametrize("space", SPACES, ids=str)
@pytest.mark.parametrize("size", [1, 2, np.int64(4), 7])
@pytest.mark.parametrize("padding", ["reset", "zero", "custom"])
def test_equals_gymnasiums(space, size, padding):
    if padding == "custom":
        space.seed(1)
        padding = space.sample()
    ours = FrameStackObservation(Sampler(space), size, padding_type=padding)
    theirs = gym.wrappers.FrameStackObservation(Sampler(space), int(size), padding_type=padding)
    assert_same_env(ours, theirs)
    assert (ours.stack_size, ours.padding_type) == (theirs.stack_size, theirs.padding_type)
    assert_same(ours.padding_value, theirs.padding_value)


def test_the_stack_shows_under_gymnasiums_attribute_names():
    ours = FrameStackObservation(Sampler(image(2, 2)), 3)
    theirs = gym.wrappers.FrameStackObservation(Sampler(image(2, 2)), 3)
    for _ in zip(play(ours), play(theirs), strict=True):
        assert_same(ours.stacked_obs, theirs.stacked_obs)
        assert_same(list(ours.obs_queue), list(theirs.obs_queue))


@pytest.mark.parametrize(("padding", "expected"), [("reset", [7, 7, 8]), ("zero", [0, 7, 8])])
def test_padding(padding, expected):
    env = FrameStackObservation(Counter((), first=7), 3, padding_type=padding)
    env.reset()
    assert env.step(0)[0].tolist() == expected


def test_altering_obs_queue_alters_the_history():
    env = FrameStackObservation(Counter(()), 3)
    env.reset()
    env.step(0)
    queue = env.obs_queue
    queue.append(np.uint8(9))
    assert env.step(0)[0].tolist() == list(queue) == [1, 9, 2]


def test_an_env_that_reuses_its_array():
    assert observations(FrameStackObservation(Counter(()), 3), 2)[-1].tolist() == [0, 1, 2]


def test_an_env_that_reuses_an_array_inside_a_dict():
    env = gym.wrappers.TransformObservation(Counter(()), lambda x: {"x": x}, spaces.Dict(x=image()))
    assert observations(FrameStackObservation(env, 3), 2)[-1]["x"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_observations_belong_to_the_caller(space):
    expected = deepcopy(observations(FrameStackObservation(Sampler(space), 3)))
    env = FrameStackObservation(Sampler(space), 3)
    for result, wanted in zip(play(env), expected, strict=True):
        assert_same(result[0], wanted)
        scribble(result[0])


def test_a_padding_array_is_copied():
    padding = np.array([9], np.uint8)
    env = FrameStackObservation(Counter((1,)), 2, padding_type=padding)
    padding[:] = 1
    assert env.reset()[0].tolist() == [[9], [0]]


@pytest.mark.parametrize(
    ("size", "padding", "error", "message"),
    [
        (2.0, "reset", TypeError, "stack_size"),
        (True, "reset", TypeError, "stack_size"),
        (0, "reset", ValueError, "stack_size"),
        (2, "same", ValueError, "padding_type"),
        (2, np.zeros(3, np.uint8), ValueError, r"Box\(0, 255, \(2, 2\)"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*Casting input")
def test_refuses_what_gymnasium_refuses(size, padding, error, message):
    with pytest.raises(error):
        gym.wrappers.FrameStackObservation(Sampler(image(2, 2)), size, padding_type=padding)
    with pytest.raises(error, match=message):
        FrameStackObservation(Sampler(image(2, 2)), size, padding_type=padding)


@pytest.mark.parametrize(
    ("frame", "error"), [(np.full((2, 2), 0.5), TypeError), (np.ones(2, np.uint8), ValueError)]
)
def test_an_env_that_strays_from_its_space_is_not_cast_or_broadcast(frame, error):
    env = Still(frame)
    env.observation_space = image(2, 2)
    for wrapper in (gym.wrappers.FrameStackObservation, FrameStackObservation):
        with pytest.raises(error):
            wrapper(env, 2).reset()


@pytest.mark.parametrize("module", [wrappers, gym.wrappers])
@pytest.mark.parametrize(
    ("stray", "error"), [(np.full((2, 3), 0.5), TypeError), (np.zeros(3, np.uint8), ValueError)]
)
def test_a_step_that_strays_from_the_space_is_refused(module, stray, error):
    counter = Counter((2, 3))
    env = module.FrameStackObservation(counter, 2)
    env.reset()
    counter._buffer = stray
    with pytest.raises(error):
        env.step(0)
