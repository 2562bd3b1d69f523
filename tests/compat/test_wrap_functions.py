"""RLlib's and Tianshou's functions, against their own code."""

import copy
import inspect
import pickle
import sys
from functools import partial

import gymnasium as gym
import pytest

from framewarp.compat import rllib, tianshou
from tests.compat.games import GAMES, Cut
from tests.support import frameworks
from tests.support.play import assert_plays_alike, assert_same, endings, game, record

NEW, OLD, TIANSHOU = "RLlib's new stack", "RLlib's old stack", "Tianshou"
FUNCTIONS = {
    NEW: (rllib, frameworks.rllib, "wrap_atari_for_new_api_stack", {"framestack": 4}),
    OLD: (rllib, frameworks.rllib, "wrap_deepmind", {"noframeskip": True}),
    TIANSHOU: (tianshou, frameworks.tianshou, "wrap_deepmind", {}),
}
each_stack = pytest.mark.parametrize("stack", FUNCTIONS)


def pair(stack, **options):
    ours, load, name, usual = FUNCTIONS[stack]
    return [partial(getattr(module, name), **{**usual, **options}) for module in (ours, load())]


@each_stack
def test_the_signature_is_upstreams(stack):
    ours, theirs = (inspect.signature(wrap.func).parameters.values() for wrap in pair(stack))
    assert [(p.name, p.default) for p in ours] == [(p.name, p.default) for p in theirs]


@pytest.mark.slow
@each_stack
@pytest.mark.parametrize("name", GAMES)
def test_ten_games(stack, name):
    path = "direct" if stack == TIANSHOU else "screenless"
    assert_plays_alike(lambda: game(name), *pair(stack), 70, path=path)


@each_stack
def test_lost_lives_and_a_games_end(stack):
    events = assert_plays_alike(lambda: game("breakout"), *pair(stack), 260)
    assert {event[4]["lives"] for event in endings(events)} == {0, 1, 2, 3, 4}


@pytest.mark.slow
@each_stack
@pytest.mark.parametrize("first", [2, 129])
def test_endings_on_every_frame_of_the_skip_and_during_the_resets(stack, first):
    events = assert_plays_alike(lambda: Cut(game("breakout"), first), *pair(stack), 200)
    assert {event[2:4] for event in endings(events)} == {(True, False), (False, True)}


@each_stack
@pytest.mark.parametrize("limit", range(141, 145))
def test_the_emulators_own_truncation(stack, limit):
    make = partial(game, "pong", max_num_frames_per_episode=limit)
    assert endings(assert_plays_alike(make, *pair(stack), 40))


@each_stack
def test_a_seed_through_a_reset_that_ends_the_game(stack):
    assert_plays_alike(lambda: Cut(game("pong"), 22), *pair(stack), 5, seed=0)


@pytest.mark.parametrize(
    ("stack", "options"),
    [
        (NEW, {"framestack": None}),
        (NEW, {"dim": 42, "grayscale": False, "framestack": 2}),
        (NEW, {"frameskip": 1}),
        (NEW, {"frameskip": 2}),
        (OLD, {"noframeskip": False}),
        (OLD, {"noframeskip": 1, "framestack": 4, "dim": 42}),
        (TIANSHOU, {"episode_life": False, "clip_rewards": False}),
        (TIANSHOU, {"frame_stack": 0, "scale": True}),
        (TIANSHOU, {"frame_stack": 2, "warp_frame": False, "scale": True}),
    ],
    ids=str,
)
def test_options(stack, options):
    assert_plays_alike(lambda: Cut(game("asterix"), 201), *pair(stack, **options), 90)


def test_tianshou_on_the_ram():
    wraps = pair(TIANSHOU, warp_frame=False, scale=True)
    assert_plays_alike(lambda: game("pong", obs_type="ram"), *wraps, 20)


@each_stack
def test_a_wrapper_beneath_that_changes_the_pixels(stack):
    def make():
        return gym.wrappers.TransformObservation(game("pong"), lambda frame: 255 - frame, None)

    assert_plays_alike(make, *pair(stack), 20, path="ordinary")


def test_rllibs_monitor_reports_whole_games():
    def reports(wrap):
        env = wrap(Cut(game("ms_pacman"), 400))
        ask = env.get_wrapper_attr
        found = [ask("get_total_steps")()]
        for _ in range(2):
            record(env, 110)
            found += [list(ask("next_episode_results")()), ask("get_total_steps")()]
        return [*found, ask("get_episode_rewards")(), ask("get_episode_lengths")()]

    ours, theirs = map(reports, pair(OLD))
    assert_same(ours, theirs)
    assert any(ours[-2])


@each_stack
def test_it_is_copied_pickled_and_rebuilt_from_its_spec(stack):
    env = pair(stack)[0](gym.make("ALE/Pong-v5", frameskip=1))
    twins = [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), gym.make(env.spec)]
    expected = record(env, 5, seed=0)
    for twin in twins:
        assert_same(record(twin, 5, seed=0), expected)
    assert frameworks.rllib().is_atari(env)


@pytest.mark.parametrize("wrap", [rllib.wrap_deepmind, tianshou.wrap_deepmind])
def test_the_stack_hides_none_of_the_users_attributes(wrap):
    users = gym.Wrapper(game("pong"))
    users.stack_size = 7
    env = wrap(users)
    assert env.get_wrapper_attr("stack_size") == 7
    env.set_wrapper_attr("stack_size", 8)
    assert (users.stack_size, env.stack_size) == (8, 4)


@pytest.mark.parametrize("when", ["before", "after"])
def test_rllib_finds_our_monitor_whenever_it_is_imported(when, monkeypatch, request):
    ray, made_before = frameworks.rllib(), None
    request.addfinalizer(
        partial(setattr, rllib.MonitorEnv, "__bases__", rllib.MonitorEnv.__bases__)
    )
    if when == "after":
        made_before = rllib.wrap_deepmind(gym.make("ALE/Pong-v5"))
        assert ray.get_wrapper_by_cls(made_before, ray.MonitorEnv) is None
    monkeypatch.setitem(sys.modules, ray.__name__, ray)
    env = made_before or rllib.wrap_deepmind(gym.make("ALE/Pong-v5"))
    record(env, 3)
    for each in env, pickle.loads(pickle.dumps(env)):
        monitor = ray.get_wrapper_by_cls(each, ray.MonitorEnv)
        assert type(monitor) is rllib.MonitorEnv
        assert monitor.get_total_steps() > 3
