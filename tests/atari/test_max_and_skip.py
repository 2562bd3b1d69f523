from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from framewarp import sb3
from framewarp.wrappers import MaxAndSkipObservation
from tests.support.pairs import PAIRS
from tests.support.play import Counter, assert_plays_alike, assert_same, endings, game, record

PAIR = PAIRS["MaxAndSkipObservation"]


@pytest.mark.parametrize("skip", [2, 3, np.int64(5)])
@pytest.mark.parametrize(
    ("options", "path"),
    [
        ({}, "direct"),
        ({"obs_type": "grayscale"}, "direct"),
        ({"obs_type": "ram"}, "ordinary"),
        ({"frameskip": 2}, "screenless"),
    ],
)
def test_on_ale(skip, options, path):
    make = partial(game, "asteroids", max_num_frames_per_episode=53, **options)
    assert_plays_alike(make, *(partial(each, skip=skip) for each in PAIR), 40, path=path)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(), (5,), (4, 6), (3, 4, 6), (2, 3, 4, 6)])
@pytest.mark.parametrize("length", [5, 6, 7, 8])
def test_any_dtype_and_shape(dtype, shape, length):
    def make():
        counter = Counter(length, shape=shape, dtype=dtype, first=99, slope=-1)
        return gym.wrappers.TransformObservation(counter, np.copy, None)

    assert_plays_alike(make, *PAIR, 5)


@pytest.mark.parametrize("env_id", ["CartPole-v1", "FrozenLake-v1", "Pendulum-v1"])
def test_on_classic_envs(env_id):
    assert endings(assert_plays_alike(partial(gym.make, env_id), *PAIR, 60, seed=0))


def test_merge_info_keeps_all_keys_and_later_ones_win():
    env = MaxAndSkipObservation(Counter(6), merge_info=True)
    env.reset()
    assert env.step(1)[4] == {"time": 4, **{f"action {time}": 1 for time in (1, 2, 3, 4)}}
    assert env.step(2)[4] == {"time": 6, "action 5": 2, "action 6": 2}


@pytest.mark.parametrize("beneath", [lambda env: env, gym.wrappers.RecordEpisodeStatistics])
def test_merge_info_on_ale(beneath):
    def make():
        return beneath(game("asteroids", max_num_frames_per_episode=53))

    assert_plays_alike(make, partial(MaxAndSkipObservation, merge_info=True), PAIR[1], 20)


def test_the_caller_may_write_to_observations():
    def play(scribble):
        env = MaxAndSkipObservation(game("pong"), fresh_final_frame=True)
        kept = []
        for step in range(20):
            observation = (env.step(0) if step else env.reset())[0]
            kept.append(observation.copy())
            if scribble:
                observation[...] = 255
        return kept

    assert_same(play(scribble=True), play(scribble=False))


def test_white_stays_white_and_inside_the_space():
    env = MaxAndSkipObservation(Counter(first=255, slope=0))
    observation = record(env, 1)[1][0]
    assert observation in env.observation_space
    assert np.all(observation == 255)


@pytest.mark.parametrize("wrapper", PAIR)
@pytest.mark.parametrize(("skip", "error"), [(1, ValueError), (2.0, TypeError), (True, TypeError)])
def test_a_bad_skip_fails_as_upstream(wrapper, skip, error):
    with pytest.raises(error, match="skip"):
        wrapper(Counter(), skip)


def test_a_space_without_a_shape_is_refused():
    with pytest.raises(ValueError, match=r"Tuple\(Discrete"):
        MaxAndSkipObservation(gym.make("Blackjack-v1"))


@pytest.mark.parametrize("shape", [(), (12, 10, 3)])
@pytest.mark.parametrize("wrapper", [MaxAndSkipObservation, sb3.MaxAndSkipEnv])
def test_no_observation_is_the_envs_own_array(wrapper, shape):
    events = record(wrapper(Counter(shape=shape)), 2)
    assert [event[0].max() for event in events] == [0, 4, 8]
