"""Episodes that end on each frame of the skip, on each path."""

from functools import partial

import cv2
import gymnasium as gym
import numpy as np
import pytest

from framewarp.wrappers import AtariPreprocessing, MaxAndSkipObservation
from tests.support.pairs import each_pair
from tests.support.play import Counter, assert_plays_alike, assert_same, endings, game, record

# Asteroids draws the ship and the rocks on alternate frames, so every wrong frame shows.
FLICKERING = "asteroids"
BENEATH = {
    "direct": lambda env: env,
    "screenless": gym.wrappers.RecordEpisodeStatistics,
    "ordinary": lambda env: gym.wrappers.TransformObservation(env, np.copy, None),
}
each_path = pytest.mark.parametrize("path", BENEATH)


def without_noops(wrapper, **options):
    is_plain_skip = wrapper.__name__ == "MaxAndSkipObservation"
    return wrapper if is_plain_skip else partial(wrapper, noop_max=0, **options)


def last_step_length(events):
    """How many frames the step that ended the first episode played."""
    first = next(i for i, event in enumerate(events) if endings([event]))
    before, after = (event[-2]["episode_frame_number"] for event in events[first - 1 : first + 1])
    return after - before


def play_each_offset(make, ours, theirs, steps, path, action):
    """A game without chance, shifted against the skip by 0 to 3 frames."""

    def shift(env, frames):
        for _ in range(frames):
            env.unwrapped.step(action)

    runs = [
        assert_plays_alike(
            lambda: BENEATH[path](make()),
            ours,
            theirs,
            steps,
            path=path,
            action=action,
            after_reset=partial(shift, frames=offset),
        )
        for offset in range(4)
    ]
    assert sorted(map(last_step_length, runs)) == [1, 2, 3, 4]
    return [endings(events)[0] for events in runs]


@pytest.mark.once
@each_pair
@each_path
def test_termination(ours, theirs, path):
    make = partial(game, "breakout", repeat_action_probability=0.0)
    ours, theirs = (without_noops(each, terminal_on_life_loss=False) for each in (ours, theirs))
    for ending in play_each_offset(make, ours, theirs, 130, path, action=1):
        assert ending[2:4] == (True, False)


@each_pair
@each_path
def test_truncation_by_ale(ours, theirs, path):
    make = partial(game, FLICKERING, repeat_action_probability=0.0, max_num_frames_per_episode=60)
    for ending in play_each_offset(make, without_noops(ours), without_noops(theirs), 35, path, 1):
        assert ending[2:4] == (False, True)


@each_pair
@pytest.mark.parametrize("limit", [1, 2, 3, 4, 41, 42, 43, 44])
def test_truncation_by_time_limit(ours, theirs, limit):
    make = partial(game, FLICKERING, max_episode_steps=limit)
    ours, theirs = without_noops(ours), without_noops(theirs)
    assert endings(assert_plays_alike(make, ours, theirs, min(limit + 2, 25), path="screenless"))


@pytest.mark.once
@each_path
@pytest.mark.parametrize("name", ["breakout", "frogger"])
def test_life_loss(name, path):
    ours, theirs = (
        partial(wrapper, noop_max=0, terminal_on_life_loss=True)
        for wrapper in (AtariPreprocessing, gym.wrappers.AtariPreprocessing)
    )
    make = partial(game, name, repeat_action_probability=0.0)
    steps = {"breakout": 30, "frogger": 140}[name]
    for ending in play_each_offset(make, ours, theirs, steps, path, action=1):
        assert ending[2]
        assert ending[4]["lives"] > 0


@each_pair
def test_termination_and_truncation_at_once(ours, theirs):
    make = partial(game, "breakout", repeat_action_probability=0.0)
    ours, theirs = (without_noops(each, terminal_on_life_loss=False) for each in (ours, theirs))
    length = endings(record(theirs(make()), 130, action=1))[0][4]["episode_frame_number"]
    make = partial(make, max_num_frames_per_episode=length)
    events = assert_plays_alike(make, ours, theirs, 130, action=1, path="direct")
    assert endings(events)[0][2:4] == (True, True)


@pytest.mark.parametrize("frame_skip", [1, 2, 4])
def test_steps_past_the_end_without_a_reset(frame_skip):
    def play(wrapper):
        beneath = game("breakout", max_num_frames_per_episode=400)
        env = wrapper(beneath, frame_skip=frame_skip, terminal_on_life_loss=True)
        env.reset()
        return [env.step(1) for _ in range(420 // frame_skip)]

    assert_same(play(AtariPreprocessing), play(gym.wrappers.AtariPreprocessing))


@each_path
@pytest.mark.parametrize("length", [1, 2, 3, 4, 41, 42, 43, 44])
@pytest.mark.parametrize("skip", [3, 4])
def test_fresh_final_frame_pools_the_last_two_frames_played(path, length, skip):
    make = partial(game, FLICKERING, max_num_frames_per_episode=length)
    env = make()
    rgb, gray = [env.reset()[0]], [env.unwrapped.ale.getScreenGrayscale()]
    for _ in range(length):
        rgb.append(env.step(1)[0])
        gray.append(env.unwrapped.ale.getScreenGrayscale())
    times = [*range(skip, length, skip), length]

    def observations(env):
        env.reset()
        return [env.step(1)[0] for _ in times]

    env = MaxAndSkipObservation(BENEATH[path](make()), skip, fresh_final_frame=True)
    assert_same(observations(env), [np.maximum(rgb[t - 1], rgb[t]) for t in times])

    env = AtariPreprocessing(BENEATH[path](make()), 0, skip, fresh_final_frame=True)
    pooled = [np.maximum(gray[t - 1], gray[t]) for t in times]
    expected = [cv2.resize(frame, (84, 84), interpolation=cv2.INTER_AREA) for frame in pooled]
    assert_same(observations(env), expected)


@pytest.mark.parametrize("wrapper", [MaxAndSkipObservation, AtariPreprocessing])
@pytest.mark.parametrize(
    ("length", "fresh", "value"), [(2, False, 0), (6, False, 4), (2, True, 2), (6, True, 6)]
)
def test_frames_filled_with_their_step_number(wrapper, length, fresh, value):
    env = without_noops(wrapper)(Counter(length), fresh_final_frame=fresh)
    assert np.all(endings(record(env, 2))[0][0] == value)


@pytest.mark.parametrize("wrapper", [MaxAndSkipObservation, AtariPreprocessing])
@pytest.mark.parametrize(("length", "value"), [(1, 200), (2, 199), (5, 196)])
def test_fresh_final_frame_counts_the_reset_frame_and_no_earlier_one(wrapper, length, value):
    env = without_noops(wrapper)(Counter(length, first=200, slope=-1), fresh_final_frame=True)
    assert {int(ending[0].max()) for ending in endings(record(env, 6))} == {value}


def test_fresh_final_frame_with_a_skip_of_one_does_not_pool():
    env = AtariPreprocessing(Counter(3, first=200, slope=-1), 0, 1, fresh_final_frame=True)
    assert [event[0].max() for event in record(env, 3)] == [200, 199, 198, 197, 200]
