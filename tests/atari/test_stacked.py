"""A stack straight over `AtariPreprocessing`, the usual pair, whatever is done to it."""

import copy
import gc
import pickle
import weakref

import gymnasium as gym
import numpy as np
import pytest

from framewarp import wrappers
from tests.support.play import assert_plays_alike, assert_same, endings, game, record


def stacked(module, size=4, **options):
    return lambda env: module.FrameStackObservation(module.AtariPreprocessing(env, **options), size)


@pytest.mark.parametrize("size", [1, 3, 4])
@pytest.mark.parametrize(
    "options",
    [{}, {"grayscale_obs": False}, {"grayscale_newaxis": True, "frame_skip": 3, "screen_size": 42}],
    ids=str,
)
def test_rewards_and_endings(size, options):
    events = assert_plays_alike(
        lambda: game("ms_pacman", max_num_frames_per_episode=603),
        stacked(wrappers, size, **options),
        stacked(gym.wrappers, size, **options),
        300,
        watch=["game_over"],
    )
    assert endings(events)
    assert any(len(event) == 6 and event[1] for event in events)


def test_rewards_are_clipped_and_counted():
    env = stacked(wrappers, clip_reward=True)(game("ms_pacman"))
    rewards = [event[1] for event in record(env, 200)[1:]]
    assert set(rewards) == {0.0, 1.0}
    assert env.env.episode_reward == sum(rewards)


def darkened(step):
    def step_in_the_dark(*arguments):
        observation, *rest = step(*arguments)
        return observation // 2, *rest

    return step_in_the_dark


CHANGES = {
    "frame_skip": lambda env, _: setattr(env.env, "frame_skip", 2),
    "life loss": lambda env, _: setattr(env.env, "terminal_on_life_loss", True),
    "game_over": lambda env, _: setattr(env.env, "game_over", True),
    "its step": lambda env, _: setattr(env.env, "step", darkened(env.env.step)),
    "its class's step": lambda env, patch: patch.setattr(
        type(env.env), "step", darkened(type(env.env).step)
    ),
    "a wrapper between": lambda env, _: setattr(
        env, "env", gym.wrappers.TransformReward(env.env, lambda reward: reward + 1)
    ),
    "the actions": lambda env, patch: patch.setattr(
        env.unwrapped, "_action_set", env.unwrapped._action_set[::-1]
    ),
    "the history": lambda env, _: env.obs_queue.reverse(),
    "a look at the buffer": lambda env, _: env.env.obs_buffer,
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_in_the_middle_of_an_episode(change):
    def play(module):
        with pytest.MonkeyPatch.context() as patch:
            env = stacked(module)(game("breakout"))
            events = record(env, 30)
            change(env, patch)
            events += record(env, 60, reset=False, watch=["game_over"])
            return events, env.get_wrapper_attr("obs_buffer")[0]

    assert_same(play(wrappers), play(gym.wrappers))


def test_scaling_that_is_switched_on_later():
    env = wrappers.AtariPreprocessing(game("pong"))
    record(env, 20)
    env.scale_obs = True
    assert env.step(0)[0].dtype == np.float32


def test_it_pickles_in_the_middle_of_an_episode():
    env = stacked(wrappers)(gym.make("ALE/Pong-v5", frameskip=1))
    record(env, 20, seed=0)
    twin = pickle.loads(pickle.dumps(env))
    assert_same(twin.stacked_obs, env.stacked_obs)
    assert_same(record(twin, 20, seed=1), record(env, 20, seed=1))


def test_a_subclass_with_its_own_setattr_can_be_copied():
    class Plain(wrappers.AtariPreprocessing):
        def __setattr__(self, name, value):
            vars(self)[name] = value

    assert copy.copy(Plain(game("pong"))).reset()[0].shape == (84, 84)


def test_a_dropped_env_is_freed():
    env = stacked(wrappers)(game("pong"))
    record(env, 20)
    inner = weakref.ref(env.env)
    del env
    gc.collect()
    assert inner() is None
