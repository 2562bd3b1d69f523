import inspect
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common import atari_wrappers
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecFrameStack

from framewarp import sb3
from tests.support.play import (
    OPENCV_IS_EXACT,
    Counter,
    assert_plays_alike,
    assert_same,
    endings,
    game,
    record,
)


def pair(name, *args, **options):
    return [
        lambda env, module=module: getattr(module, name)(env, *args, **options)
        for module in (sb3, atari_wrappers)
    ]


def breakout():
    return Monitor(game("breakout"))


def copying_counter(*args, **options):
    return gym.wrappers.TransformObservation(Counter(*args, **options), np.copy, None)


def test_every_wrapper_is_there_with_its_signature():
    def signatures(module):
        return {
            name: [(p.name, p.default, p.kind) for p in inspect.signature(cls).parameters.values()]
            for name, cls in vars(module).items()
            if inspect.isclass(cls) and cls.__module__ == module.__name__
        }

    assert signatures(sb3) == signatures(atari_wrappers)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"noop_max": 0},
        {"frame_skip": 1},
        {"frame_skip": 3},
        {"screen_size": 64},
        {"terminal_on_life_loss": False},
        {"clip_reward": False},
        {"action_repeat_probability": 0.25},
    ],
    ids=str,
)
def test_atari_wrapper(options):
    assert endings(assert_plays_alike(breakout, *pair("AtariWrapper", **options), 230))


@pytest.mark.parametrize("name", ["ms_pacman", "qbert"])
def test_large_rewards_lives_and_a_game_without_fire(name):
    watch = ["lives", "was_real_done", "noop_max", "width", "height"]
    events = assert_plays_alike(
        lambda: Monitor(game(name)), *pair("AtariWrapper"), 500, watch=watch, path="screenless"
    )
    assert {event[-1]["was_real_done"] for event in endings(events)} == {False, True}


def test_the_chain_has_the_same_links():
    ours, theirs = pair("AtariWrapper", action_repeat_probability=0.1)
    assert str(ours(breakout())) == str(theirs(breakout()))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("WarpFrame", (64, 48)),
        ("MaxAndSkipEnv", ()),
        ("MaxAndSkipEnv", (1,)),
        ("NoopResetEnv", (5,)),
        ("EpisodicLifeEnv", ()),
        ("FireResetEnv", ()),
        ("ClipRewardEnv", ()),
        ("StickyActionEnv", (0.5,)),
    ],
)
def test_each_wrapper_alone(name, arguments):
    make = partial(game, "breakout", max_num_frames_per_episode=150)
    assert endings(assert_plays_alike(make, *pair(name, *arguments), 170))


@pytest.mark.parametrize("name", ["NoopResetEnv", "FireResetEnv"])
@pytest.mark.parametrize("length", [1, 2, 3, 7])
def test_an_episode_that_ends_during_the_reset(name, length):
    assert_plays_alike(partial(copying_counter, length), *pair(name), 8, seed=3)


def test_a_game_that_ends_on_the_step_after_a_lost_life():
    make = partial(game, "breakout", repeat_action_probability=0.0)
    ours, theirs = pair("EpisodicLifeEnv")
    lost_at = endings(record(theirs(make()), 150, action=1))[0][4]["episode_frame_number"]
    make = partial(make, max_episode_steps=lost_at + 1)
    assert_plays_alike(make, ours, theirs, 150, action=1, watch=["lives", "was_real_done"])


def test_override_num_noops():
    env = sb3.NoopResetEnv(Counter())
    env.override_num_noops = 3
    assert env.reset(seed=0)[1] == {"time": 3, "action 3": 0}
    env.override_num_noops = 0
    with pytest.raises(AssertionError, match="override_num_noops"):
        env.reset()


def test_warp_frame_takes_the_width_first_and_keeps_white():
    env = sb3.WarpFrame(Counter(shape=(210, 160, 3), first=255), 64, 48)
    observation = env.reset()[0]
    assert observation in env.observation_space
    assert_same(observation, np.full((48, 64, 1), 255, np.uint8))


def test_warp_frame_ignores_alpha():
    frame = np.random.default_rng(0).integers(0, 256, (100, 90, 4), np.uint8)
    assert_same(*(w(Counter(shape=frame.shape)).observation(frame) for w in pair("WarpFrame")))


@pytest.mark.parametrize(
    "options", [{"shape": (12, 10)}, {"shape": (3, 12, 10)}, {"dtype": np.float32}], ids=str
)
def test_warp_frame_shows_a_space_that_it_cannot_serve(options):
    with pytest.raises(ValueError, match=r"got Box\("):
        sb3.WarpFrame(Counter(**options))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("WarpFrame", lambda: gym.make("FrozenLake-v1")),
        ("MaxAndSkipEnv", lambda: gym.make("Blackjack-v1")),
        ("FireResetEnv", lambda: game("ms_pacman")),
    ],
)
def test_refusals_are_assertion_errors_as_upstream(name, make):
    for wrapper in pair(name):
        with pytest.raises(AssertionError):
            wrapper(make())


def test_envs_that_are_not_atari_are_refused_where_they_must_be():
    with pytest.raises(AssertionError, match="NOOP as action 0"):
        sb3.NoopResetEnv(gym.make("CartPole-v1"))
    with pytest.raises(ValueError, match="needs an ALE env"):
        sb3.EpisodicLifeEnv(Counter())


@pytest.mark.once
def test_ppo_ends_with_identical_weights():
    def train(wrapper):
        envs = make_vec_env("BreakoutNoFrameskip-v4", n_envs=2, seed=0, wrapper_class=wrapper)
        options = {"n_steps": 128, "batch_size": 64, "n_epochs": 1, "seed": 0, "device": "cpu"}
        model = PPO("CnnPolicy", VecFrameStack(envs, 4), **options)
        start = torch.nn.utils.parameters_to_vector(model.policy.parameters())
        model.learn(512)
        assert model.ep_info_buffer, "no whole game was played"
        return envs, start, torch.nn.utils.parameters_to_vector(model.policy.parameters())

    envs, start, ours = train(sb3.AtariWrapper)
    assert envs.get_attr("step_path") == ["screenless"] * 2
    assert not torch.equal(ours, start)
    if not OPENCV_IS_EXACT:
        pytest.skip("on ARM, Stable-Baselines3's own pixels are not those of x86-64")
    assert torch.equal(ours, train(atari_wrappers.AtariWrapper)[2])


@pytest.mark.parametrize(("width", "error"), [(0, ValueError), ((84, 84), TypeError)])
def test_a_bad_size_is_named(width, error):
    with pytest.raises(error, match=r"width=.* and height=48"):
        sb3.WarpFrame(game("pong"), width, 48)


def _reads_the_frame(step):
    def read(*arguments):
        observation, _, *rest = step(*arguments)
        return observation, float(observation.sum()), *rest

    return read


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("owner", [lambda env: env, type], ids=["instance", "class"])
def test_a_step_patched_between_the_skip_and_the_warp_sees_the_whole_frame(depth, owner):
    def play(module):
        env = layer = module.AtariWrapper(game("breakout"), clip_reward=False).env
        events = record(env, 5)
        for _ in range(depth):
            layer = layer.env
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(owner(layer), "step", _reads_the_frame(owner(layer).step))
            return events + record(env, 5, reset=False)

    assert_same(play(sb3), play(atari_wrappers))
