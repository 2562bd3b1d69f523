"""Dopamine's `AtariPreprocessing`, against its own code."""

import inspect
import pickle

import cv2
import gymnasium as gym
import numpy as np
import pytest

from framewarp.compat import dopamine
from tests.compat.games import GAMES, Cut
from tests.support import frameworks
from tests.support.play import assert_same, game


def play(env, steps):
    rng, events = np.random.default_rng(0), [env.reset()]
    for _ in range(steps):
        result = env.step(rng.integers(env.action_space.n))
        events.append((*result, env.game_over, env.lives))
        if env.game_over:
            events.append(env.reset())
    return events


def assert_plays_alike(make, steps, subclass=lambda base: base, **options):
    ours, theirs = (
        play(subclass(module.AtariPreprocessing)(make(), **options), steps)
        for module in (dopamine, frameworks.dopamine())
    )
    assert_same(ours, theirs)
    return [event for event in ours if isinstance(event, tuple) and event[2]]


def test_the_signature_and_attributes_are_upstreams():
    ours, theirs = (
        m.AtariPreprocessing(game("pong").env) for m in (dopamine, frameworks.dopamine())
    )
    signatures = (inspect.signature(type(env)).parameters.values() for env in (ours, theirs))
    assert_same(*([(p.name, p.default) for p in signature] for signature in signatures))
    assert set(dir(theirs)) <= set(dir(ours))
    for name in ("observation_space", "action_space", "metadata", "frame_skip", "screen_size"):
        assert getattr(ours, name) == getattr(theirs, name)


@pytest.mark.slow
@pytest.mark.parametrize("name", GAMES)
def test_ten_games(name):
    assert_plays_alike(lambda: game(name).env, 70)


@pytest.mark.parametrize("terminal_on_life_loss", [False, True])
def test_lost_lives_and_a_games_end(terminal_on_life_loss):
    options = {"terminal_on_life_loss": terminal_on_life_loss}
    ends = assert_plays_alike(lambda: game("breakout").env, 260, **options)
    assert {end[4] for end in ends} == {True, not terminal_on_life_loss}


@pytest.mark.parametrize("options", [{}, {"frame_skip": 2}, {"frame_skip": 3, "screen_size": 42}])
def test_endings_on_every_frame_of_the_skip(options):
    assert len(assert_plays_alike(lambda: Cut(game("ms_pacman").unwrapped, 17), 90, **options)) >= 8


@pytest.mark.parametrize("limit", range(81, 85))
def test_the_emulators_own_truncation(limit):
    assert assert_plays_alike(lambda: game("pong", max_num_frames_per_episode=limit).env, 30)


class OldGym:
    def __init__(self, env):
        self.env, self.reset = env, lambda: env.reset()[0]
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated or truncated, info


def test_legacy_gym():
    def make():
        return OldGym(game("pong", max_num_frames_per_episode=83).unwrapped)

    assert assert_plays_alike(make, 30, use_legacy_gym=True)
    with pytest.raises(ValueError, match="truncated"):
        play(dopamine.AtariPreprocessing(make()), 1)


def test_a_subclass_has_its_hooks_called():
    def subclass(base):
        class Mine(base):
            def _fetch_grayscale_observation(self, output):
                super()._fetch_grayscale_observation(output)[100:] //= 2
                return output

            def _pool_and_resize(self):
                self.screen_buffer[1][:30] = 200
                return 255 - super()._pool_and_resize()

        return Mine

    assert_plays_alike(lambda: Cut(game("ms_pacman").unwrapped, 17), 30, subclass)


def test_without_a_skip_it_shows_each_frame_and_takes_what_gym_make_gives():
    env = dopamine.AtariPreprocessing(game("pong"), frame_skip=1)
    events = play(env, 80)
    screen = env.environment.unwrapped.ale.getScreenGrayscale()
    assert_same(events[-1][0][..., 0], cv2.resize(screen, (84, 84), interpolation=cv2.INTER_AREA))
    assert env.reward_range == (-np.inf, np.inf)


def test_it_renders_and_pickles():
    game = gym.make("ALE/Pong-v5", frameskip=1, render_mode="rgb_array")
    env = dopamine.AtariPreprocessing(game)
    play(env, 20)
    assert env.render("rgb_array").shape == (210, 160, 3)
    twin = pickle.loads(pickle.dumps(env))
    assert_same(twin.screen_buffer, env.screen_buffer)
    assert twin.reset().shape == (84, 84, 1)


@pytest.mark.parametrize("name", ["frame_skip", "screen_size"])
def test_a_size_of_zero_is_refused(name):
    with pytest.raises(ValueError, match=name):
        dopamine.AtariPreprocessing(game("pong"), **{name: 0})


def test_assignments_take_effect_as_upstream():
    def changed(module):
        env = module.AtariPreprocessing(Cut(game("ms_pacman").unwrapped, 17))
        events = play(env, 4)
        env.screen_buffer[0] = np.full((210, 160), 99, np.uint8)
        env.screen_size, env.frame_skip = 30, 3
        return events, env.step(0), env.observation_space, play(env, 9)

    assert_same(changed(dopamine), changed(frameworks.dopamine()))
