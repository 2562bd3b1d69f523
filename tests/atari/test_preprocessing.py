"""`AtariPreprocessing` over ALE: Gymnasium's arguments, and our own options."""

import copy
import inspect
import itertools
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from framewarp import wrappers
from framewarp.wrappers import AtariPreprocessing, FrameStackObservation
from tests.support.play import assert_plays_alike, assert_same, endings, game, record

ATTRIBUTES = (
    "lives",
    "game_over",
    "screen_size",
    "frame_skip",
    "noop_max",
    "terminal_on_life_loss",
    "grayscale_obs",
    "grayscale_newaxis",
    "scale_obs",
)


def assert_options_alike(make, steps, **options):
    ours = partial(AtariPreprocessing, **options)
    theirs = partial(gym.wrappers.AtariPreprocessing, **options)
    return assert_plays_alike(make, ours, theirs, steps, watch=ATTRIBUTES)


def test_signature_is_gymnasiums_plus_keywords():
    ours, theirs = (
        [(p.name, p.default, p.kind) for p in inspect.signature(wrapper).parameters.values()]
        for wrapper in (AtariPreprocessing, gym.wrappers.AtariPreprocessing)
    )
    keyword = inspect.Parameter.KEYWORD_ONLY
    assert ours == [*theirs, ("fresh_final_frame", False, keyword), ("clip_reward", False, keyword)]


def test_the_readme_example_with_a_real_make_and_seed():
    events = assert_plays_alike(
        lambda: gym.make("ALE/Breakout-v5", frameskip=1),
        lambda env: FrameStackObservation(AtariPreprocessing(env), 4),
        lambda env: gym.wrappers.FrameStackObservation(gym.wrappers.AtariPreprocessing(env), 4),
        400,
        seed=7,
        path="direct",
    )
    assert endings(events)


@pytest.mark.parametrize("frame_skip", [1, 2, 3, 4, 7])
@pytest.mark.parametrize("life", [False, True])
@pytest.mark.parametrize("noop_max", [0, 1, 30])
def test_options_of_time(frame_skip, life, noop_max):
    options = {"frame_skip": frame_skip, "terminal_on_life_loss": life, "noop_max": noop_max}
    make = partial(game, "breakout", max_num_frames_per_episode=251)
    assert endings(assert_options_alike(make, 300 // frame_skip, **options))


@pytest.mark.parametrize(
    ("gray", "newaxis", "scale"), list(itertools.product([False, True], repeat=3))
)
@pytest.mark.parametrize("size", [84, 1, (64, 48), (80, 105), (160, 210), (100, 256)])
def test_options_of_the_image(size, gray, newaxis, scale):
    options = {"grayscale_obs": gray, "grayscale_newaxis": newaxis, "scale_obs": scale}
    make = partial(game, "ms_pacman", max_num_frames_per_episode=30)
    assert_options_alike(make, 9, screen_size=size, noop_max=3, **options)


def test_screen_size_is_width_then_height():
    env = AtariPreprocessing(game("pong"), screen_size=(64, 48))
    assert env.reset()[0].shape == env.observation_space.shape == (48, 64)


def test_noops_that_end_the_episode():
    assert_options_alike(partial(game, "pong", max_num_frames_per_episode=9), 12)


def test_frame_skip_of_one_over_an_env_that_skips():
    assert_options_alike(partial(game, "pong", frameskip=(2, 5)), 30, frame_skip=1)


def test_attributes_changed_while_playing():
    def play(wrapper):
        env = wrapper(game("breakout"))
        events = record(env, 5)
        env.frame_skip, env.terminal_on_life_loss, env.noop_max = 3, True, 2
        events += record(env, 80, reset=False)
        env.frame_skip = 1
        return events + record(env, 40, reset=False)

    events = play(AtariPreprocessing)
    assert_same(events, play(gym.wrappers.AtariPreprocessing))
    assert endings(events)


@pytest.mark.parametrize("frames", [49, 52])
def test_rewinding_the_emulator_and_the_wrappers_as_a_tree_search_does(frames):
    def play(module):
        beneath = game("asteroids", max_num_frames_per_episode=frames)
        env = module.FrameStackObservation(module.AtariPreprocessing(beneath, noop_max=0), 4)
        events = record(env, 12)
        state = env.unwrapped.clone_state(include_rng=True)
        saved = copy.deepcopy((env.obs_queue, env.env.obs_buffer))
        events += record(env, 5, reset=False)
        env.unwrapped.restore_state(state)
        env.obs_queue, env.env.obs_buffer = saved
        events.append(env.step(0))
        assert events[-1][3], "the step that shows the restored buffer is a last one"
        return events

    assert_same(play(wrappers), play(gym.wrappers))


def test_ale_and_obs_buffer():
    def buffers(wrapper):
        env = wrapper(game("ms_pacman"))
        assert env.ale is env.unwrapped.ale
        assert env.obs_buffer[0].shape == (210, 160)
        record(env, 90)
        return list(env.obs_buffer)

    assert_same(buffers(AtariPreprocessing), buffers(gym.wrappers.AtariPreprocessing))


@pytest.mark.parametrize(
    "beneath",
    [
        lambda: game("pong", obs_type="ram"),
        lambda: game("pong", obs_type="grayscale"),
        lambda: gym.wrappers.ResizeObservation(game("pong"), (20, 20)),
    ],
    ids=["ram", "grayscale", "resized"],
)
def test_it_reads_the_screen_whatever_the_observation(beneath):
    """Gymnasium sizes its buffers by the observation, and fails on these."""
    theirs = record(gym.wrappers.AtariPreprocessing(game("pong"), grayscale_obs=False), 20)
    assert_same(record(AtariPreprocessing(beneath(), grayscale_obs=False), 20), theirs)


@pytest.mark.parametrize("options", [{}, {"screen_size": (160, 210)}, {"grayscale_newaxis": True}])
def test_observations_belong_to_the_caller(options):
    expected = record(AtariPreprocessing(game("pong", max_episode_steps=45), **options), 30)
    env = AtariPreprocessing(game("pong", max_episode_steps=45), **options)

    class Scribbler(gym.ObservationWrapper):
        def observation(self, observation):
            assert observation.flags.c_contiguous
            kept = observation.copy()
            observation[...] = 99
            return kept

    assert_same(record(Scribbler(env), 30), expected)


def test_clip_reward_and_episode_reward():
    make = partial(game, "ms_pacman", max_num_frames_per_episode=500)
    raw = record(AtariPreprocessing(make()), 250, watch=["episode_reward"])
    clipped = record(AtariPreprocessing(make(), clip_reward=True), 250, watch=["episode_reward"])
    assert endings(raw)
    for events in raw, clipped:
        total = 0.0
        for event in events:
            total = total + event[1] if len(event) == 6 else 0.0
            assert event[-1]["episode_reward"] == total
    raw_rewards, signs = ([e[1] for e in events if len(e) == 6] for events in (raw, clipped))
    assert max(raw_rewards) >= 10
    assert signs == list(np.sign(raw_rewards))


def test_clip_reward_is_the_sign_and_not_a_clip():
    beneath = gym.wrappers.TransformReward(game("pong"), lambda _: -0.01)
    env = AtariPreprocessing(beneath, clip_reward=True)
    env.reset()
    assert env.step(0)[1] == -1.0


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"frame_skip": 0}, ValueError, "frame_skip must be at least 1, got 0"),
        ({"frame_skip": 2.5}, TypeError, "frame_skip must be an integer"),
        ({"noop_max": -1}, ValueError, "noop_max must not be negative"),
        ({"noop_max": None}, TypeError, "noop_max must be an integer"),
        ({"screen_size": 0}, ValueError, "screen_size"),
        ({"screen_size": 84.0}, ValueError, "screen_size"),
        ({"screen_size": [84, 84]}, ValueError, r"screen_size.*\[84, 84\]"),
        ({"screen_size": (84, 84, 1)}, ValueError, "screen_size"),
        ({"screen_size": (84, -1)}, ValueError, "screen_size"),
        ({"screen_size": 10**6}, ValueError, "1000000|1,000,000"),
    ],
)
def test_bad_arguments(options, error, words):
    with pytest.raises(error, match=words):
        AtariPreprocessing(game("pong"), **options)


def test_an_env_that_skips_frames_itself_is_refused():
    with pytest.raises(ValueError, match="frameskip=1"):
        AtariPreprocessing(game("pong", frameskip=4))


def test_a_dict_space_is_refused():
    space = gym.spaces.Dict(image=game("pong").observation_space)
    env = gym.wrappers.TransformObservation(game("pong"), lambda o: {"image": o}, space)
    with pytest.raises(TypeError, match=r"Dict\('image'"):
        AtariPreprocessing(env)
