"""The choice of path: fast where nothing can tell, and right everywhere."""

import functools
import gc
import inspect
import sys
import textwrap
import weakref
from functools import partial
from types import SimpleNamespace

import ale_py
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics, RecordVideo, TimeLimit
from packaging.version import Version

from framewarp import sb3
from framewarp.wrappers import AtariPreprocessing
from tests.support.pairs import PAIRS, each_pair, pair
from tests.support.play import Counter, assert_plays_alike, assert_same, endings, game, record

short_game = partial(game, "asteroids", max_num_frames_per_episode=90)


def own_game(env_class=ale_py.AtariEnv):
    """An emulator that no other test shares, so that it may be altered."""
    return env_class("asteroids", frameskip=1, max_num_frames_per_episode=90)


def screen_reads(env, steps):
    """How often ale-py builds an observation while `env` takes these steps."""
    code, reads = ale_py.AtariEnv._get_obs.__code__, []
    earlier = sys.getprofile()
    sys.setprofile(lambda frame, event, _: reads.append(event == "call" and frame.f_code is code))
    try:
        record(env, steps, reset=False)
    finally:
        sys.setprofile(earlier)
    return sum(reads)


class Brightness(gym.Wrapper):
    """Reads every raw frame."""

    def step(self, action):
        observation, _, terminated, truncated, info = self.env.step(action)
        return observation // 2, float(observation.sum()), terminated, truncated, info


class CuriousStatistics(RecordEpisodeStatistics):
    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        return observation, reward, terminated, truncated, {**info, "sum": int(observation.sum())}


class ResetOnly(gym.Wrapper):
    def reset(self, **kwargs):
        observation, info = self.env.reset(**kwargs)
        return observation // 2, {**info, "marked": True}


def patch_step(env):
    step = env.step

    @functools.wraps(step)
    def patched(action):
        observation, _, *rest = step(action)
        return observation, float(observation.sum()), *rest

    env.step = patched
    return env


KNOWN = {
    "gym.make": (lambda env: env, "direct"),
    "nothing": (lambda env: env.unwrapped, "direct"),
    "a wrapper without a step": (ResetOnly, "direct"),
    "TimeLimit": (lambda env: TimeLimit(env, 70), "screenless"),
    "RecordEpisodeStatistics": (RecordEpisodeStatistics, "screenless"),
    "our StickyActionEnv": (lambda env: sb3.StickyActionEnv(env, 0.5), "screenless"),
    "several": (lambda env: RecordEpisodeStatistics(ResetOnly(TimeLimit(env, 70))), "screenless"),
}
UNKNOWN = {
    "a reader": Brightness,
    "a reader beneath a known one": lambda env: RecordEpisodeStatistics(Brightness(env)),
    "a subclass of a known one": CuriousStatistics,
    "a patched known one": lambda env: patch_step(RecordEpisodeStatistics(env)),
    "a patched idle one": patch_step,
    "Autoreset": gym.wrappers.Autoreset,
    "an observation wrapper": lambda env: gym.wrappers.TransformObservation(env, np.invert, None),
    "an action wrapper": lambda env: gym.wrappers.TransformAction(env, lambda a: a // 2, None),
    "float32 rewards": lambda env: gym.wrappers.TransformReward(env, lambda _: np.float32(0.1)),
}


@each_pair
@pytest.mark.parametrize(("beneath", "path"), KNOWN.values(), ids=KNOWN)
def test_known_wrappers(ours, theirs, beneath, path):
    assert endings(assert_plays_alike(lambda: beneath(short_game()), ours, theirs, 40, path=path))

    env = ours(beneath(short_game()))
    record(env, 2)
    assert screen_reads(env, 4) == 0


@each_pair
@pytest.mark.parametrize("beneath", UNKNOWN.values(), ids=UNKNOWN)
def test_unknown_wrappers(ours, theirs, beneath):
    assert_plays_alike(lambda: beneath(short_game()), ours, theirs, 40, path="ordinary")

    env = ours(beneath(short_game()))
    record(env, 2)
    assert screen_reads(env, 4) == 16


def test_the_reason_names_the_wrapper():
    assert (
        "Brightness" in AtariPreprocessing(TimeLimit(Brightness(game("pong")), 9)).step_path_reason
    )
    assert "TimeLimit" in AtariPreprocessing(TimeLimit(game("pong"), 9)).step_path_reason


@pytest.mark.torch
@each_pair
def test_stable_baselines_monitor_keeps_the_same_books_over_its_sticky_actions(ours, theirs):
    from stable_baselines3.common.atari_wrappers import StickyActionEnv
    from stable_baselines3.common.monitor import Monitor

    def books(wrapper):
        monitor = Monitor(StickyActionEnv(game("ms_pacman", max_num_frames_per_episode=400), 0.5))
        env = wrapper(monitor)
        events = record(env, 130)
        return env, (events, monitor.total_steps, [*monitor.rewards], [*monitor.episode_returns])

    expected = books(theirs)[1]
    env, found = books(ours)
    assert_same(found, expected)
    assert screen_reads(env, 1) == 0


@each_pair
def test_record_video_films_every_raw_frame(ours, theirs, tmp_path):
    def film(wrapper, name):
        beneath = game("asteroids", render_mode="rgb_array")
        camera = RecordVideo(beneath, str(tmp_path / name), step_trigger=lambda step: step == 3)
        env = wrapper(camera)
        results = record(env, 12), camera.recorded_frames
        camera.recording, camera.recorded_frames = False, []  # Encoding it would only be slow.
        return env, results

    env, results = film(ours, "ours")
    assert_same(results, film(theirs, "theirs")[1])
    assert len(results[1]) > 40
    assert env.get_wrapper_attr("step_path") == "screenless"


@each_pair
@pytest.mark.slow
def test_render_modes(ours, theirs):
    def renders(wrapper, mode):
        env = wrapper(gym.make("ALE/Pong-v5", frameskip=1, render_mode=mode))
        return record(env, 5, seed=0), env.render()

    for mode in "rgb_array", "rgb_array_list":
        assert_same(renders(ours, mode), renders(theirs, mode))


def test_human_render_mode(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    expected = record(gym.wrappers.AtariPreprocessing(game("pong"), 0), 4, action=0)
    env = AtariPreprocessing(gym.make("ALE/Pong-v5", frameskip=1, render_mode="human"), 0)
    assert_same(record(env, 4, action=0), expected)


@pytest.mark.parametrize("name", ["AtariPreprocessing", "MaxAndSkipObservation"])
def test_continuous_actions(name):
    options = {"noop_max": 0} if name == "AtariPreprocessing" else {}
    ours, theirs = (partial(wrapper, **options) for wrapper in PAIRS[name])
    make = partial(game, "breakout", continuous=True)
    assert_plays_alike(make, ours, theirs, 60, path="screenless")


@each_pair
def test_the_full_action_space(ours, theirs):
    make = partial(game, "pong", full_action_space=True)
    assert_plays_alike(make, ours, theirs, 60, path="direct")


@each_pair
@pytest.mark.parametrize("action", [np.int32(2), np.array(2), -1, True])
def test_forms_of_an_action(ours, theirs, action):
    assert_plays_alike(partial(game, "pong"), ours, theirs, 25, action=action)


@each_pair
@pytest.mark.parametrize("beneath", [lambda env: env, RecordEpisodeStatistics])
@pytest.mark.parametrize(("action", "error"), [(99, IndexError), (1.0, TypeError)])
def test_a_bad_action_fails_as_upstream_and_harms_nothing(ours, theirs, beneath, action, error):
    def play(wrapper):
        env = wrapper(beneath(game("pong")))
        record(env, 2)
        with pytest.raises(error):
            env.step(action)
        return env.unwrapped.step(0), record(env, 5, reset=False)

    assert_same(play(ours), play(theirs))


@each_pair
def test_a_step_before_a_reset_is_refused(ours, theirs):
    env = ours(game("pong"))
    for _ in range(3):
        with pytest.raises(gym.error.ResetNeeded):
            env.step(0)


def test_an_env_that_was_reset_before_it_was_wrapped():
    def started():
        env = game("asteroids")
        env.reset()
        return env

    assert_plays_alike(started, *PAIRS["MaxAndSkipObservation"], 10, reset=False)
    assert_plays_alike(started, *PAIRS["AtariPreprocessing"], 10, reset=False)


@each_pair
def test_reseeding_reloads_the_rom(ours, theirs):
    def play(wrapper):
        env = wrapper(own_game())
        return [record(env, 10, seed=seed) for seed in (1, 2)]

    assert_same(play(ours), play(theirs))


@pytest.mark.parametrize(("ours", "theirs"), [pair("AtariPreprocessing"), pair("AtariWrapper")])
def test_another_game_with_another_palette_loaded_between_episodes(ours, theirs):
    def play(wrapper):
        env = wrapper(ale_py.AtariEnv("pong", frameskip=1, full_action_space=True))
        events = record(env, 30, seed=0)
        env.unwrapped._game = "breakout"
        env.unwrapped.load_game()
        return events + record(env, 30)

    assert_same(play(ours), play(theirs))


def test_colours_are_learnt_once_for_all_episodes(monkeypatch):
    getter, calls = ale_py.ALEInterface.getScreenGrayscale, []
    monkeypatch.setattr(
        ale_py.ALEInterface, "getScreenGrayscale", lambda *args: calls.append(getter(*args))
    )
    env = AtariPreprocessing(game("qbert"), noop_max=0)
    record(env, 70, action=0)
    assert calls
    calls.clear()
    record(env, 70, action=0)
    assert calls == []


def test_a_getter_patched_between_episodes(monkeypatch):
    ours, theirs = (wrap(own_game(), noop_max=0) for wrap in PAIRS["AtariPreprocessing"])
    record(ours, 10)
    getter = ale_py.ALEInterface.getScreenGrayscale
    monkeypatch.setattr(
        ale_py.ALEInterface, "getScreenGrayscale", lambda ale, out: np.invert(getter(ale), out)
    )
    assert_same(record(ours, 10, seed=0), record(theirs, 10, seed=0))


@each_pair
def test_colour_averaging_and_restored_states(ours, theirs):
    def play(wrapper):
        base = own_game()
        base.ale.setBool("color_averaging", True)
        env = wrapper(base)
        events = record(env, 4, seed=0)
        state = base.clone_state()
        events += record(env, 4, reset=False)
        base.restore_state(state)
        return events + record(env, 4, reset=False)

    assert_same(play(ours), play(theirs))


class DoubledRewards(ale_py.AtariEnv):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, 2 * reward + int(observation.max()), *rest


class Proxy:
    """An emulator whose screens are not a look-up of its indices."""

    def __init__(self, ale):
        self._ale = ale

    def __getattr__(self, name):
        return getattr(self._ale, name)

    def getScreenGrayscale(self, out):
        out[...] = self._ale.getScreenGrayscale()[::-1]


def with_attribute(name, make_value):
    def make():
        base = own_game()
        setattr(base, name, make_value(base))
        return base

    return make


ALTERED = {
    "subclass": lambda: own_game(DoubledRewards),
    "step": lambda: patch_step(own_game()),
    "_get_obs": with_attribute("_get_obs", lambda base: lambda: ~base.ale.getScreenRGB()),
    "_get_info": with_attribute("_get_info", lambda base: lambda: {"ram": base.ale.getRAM()}),
    "ale": with_attribute("ale", lambda base: Proxy(base.ale)),
}


@pytest.mark.slow
@each_pair
@pytest.mark.parametrize("make", ALTERED.values(), ids=ALTERED)
def test_altered_envs(ours, theirs, make):
    base = make()
    assert_plays_alike(lambda: base, ours, theirs, 10, seed=0, path="ordinary")


@each_pair
@pytest.mark.parametrize("beneath", [lambda env: env, RecordEpisodeStatistics])
@pytest.mark.parametrize("target", [lambda env: env, lambda env: env.unwrapped])
def test_a_step_patched_in_the_middle_of_an_episode(ours, theirs, beneath, target):
    def play(wrapper):
        inner = beneath(short_game())
        env = wrapper(inner)
        events = record(env, 3)
        patch_step(target(inner))
        try:
            return events + record(env, 25, reset=False)
        finally:
            del target(inner).step

    assert_same(play(ours), play(theirs))


def above(env, inner):
    while env.env is not inner:
        env = env.env
    return env


CHANGES = {
    "a wrapper put in on top": lambda env, inner: vars(above(env, inner)).update(
        env=Brightness(inner)
    ),
    "a wrapper put in further down": lambda _, inner: vars(inner).update(env=Brightness(inner.env)),
    "another game": lambda _, inner: vars(inner.unwrapped).update(ale=own_game().ale),
    "other actions": lambda _, inner: vars(inner.unwrapped).update(_action_set=[3] * 14),
    "a frame skip": lambda _, inner: vars(inner.unwrapped).update(_frameskip=2),
}


@pytest.mark.slow
@each_pair
@pytest.mark.parametrize("beneath", [gym.Wrapper, RecordEpisodeStatistics])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_beneath_in_the_middle_of_an_episode(ours, theirs, beneath, change):
    def play(wrapper):
        inner = beneath(own_game())
        env = wrapper(inner)
        events = record(env, 2, seed=0)
        change(env, inner)
        return events + record(env, 5, reset=False, action=0)

    assert_same(play(ours), play(theirs))


@pytest.mark.parametrize("actions", [[0, 3, 4], np.array([0, 3, 4]), {0: 0, 1: 3, 2: 4}], ids=repr)
def test_an_action_set_narrowed_by_hand(actions):
    base = own_game()
    base._action_set, base.action_space = actions, gym.spaces.Discrete(3)
    assert_plays_alike(lambda: base, *PAIRS["MaxAndSkipObservation"], 15, seed=0)


def rewrite(monkeypatch, method, old, new):
    """Make this ale-py another release, with one change in the source of a method."""
    source = textwrap.dedent(inspect.getsource(getattr(ale_py.AtariEnv, method)))
    assert old in source
    source = "class AtariEnv:\n" + textwrap.indent(source.replace(old, new), "    ")
    namespace = dict(vars(ale_py.env))
    exec(source, namespace)
    monkeypatch.setattr(ale_py.AtariEnv, method, getattr(namespace["AtariEnv"], method))


RELEASES = {
    "another info": ("_get_info", '"lives":', '"ram": self.ale.getRAM(), "lives":'),
    "another strength": ("step", "strength = 1.0", "strength = 0.5"),
    "other actions": ("step", "self._action_set[action]", "self._action_set[action - 1]"),
    "integer rewards": ("step", "reward = 0.0", "reward = 0"),
    "a rule for rare states": (
        "step",
        "self.ale.game_truncated()",
        "self.ale.game_truncated() or self.ale.getEpisodeFrameNumber() == 50",
    ),
    "a random draw": ("step", "reward = 0.0", "reward = 0.0; self.np_random.random()"),
    "new state": ("step", "reward = 0.0", "reward = 0.0; self.last_action = action"),
    "a step that reads the screen": ("step", "self._get_obs(),", "self._get_obs()[::-1],"),
    "another observation": ("_get_obs", "getScreenRGB()", "getScreenRGB()[:, ::-1]"),
}


@each_pair
@pytest.mark.parametrize("change", RELEASES.values(), ids=RELEASES)
def test_an_ale_py_whose_internals_differ(ours, theirs, change, monkeypatch):
    rewrite(monkeypatch, *change)
    assert_plays_alike(short_game, ours, theirs, 25, path="ordinary")


def test_an_ale_py_that_differs_in_words_alone_keeps_the_fast_path(monkeypatch):
    rewrite(monkeypatch, "step", "is_terminal", "has_ended")
    assert_plays_alike(short_game, *PAIRS["AtariPreprocessing"], 25, path="direct")


def test_a_patched_class_is_not_probed(monkeypatch):
    step, actions = ale_py.AtariEnv.step, []

    @functools.wraps(step)
    def spy(self, action):
        actions.append(action)
        return step(self, action)

    monkeypatch.setattr(ale_py.AtariEnv, "step", spy)
    record(AtariPreprocessing(game("pong"), noop_max=0), 3, action=2)
    assert actions == [2] * 12


@each_pair
def test_an_ale_whose_colours_are_not_a_look_up(ours, theirs, monkeypatch):
    def mirrored(getter):
        def get(ale, out=None):
            screen = getter(ale)[:, ::-1]
            if out is None:
                return screen
            out[...] = screen

        return get

    for name in "getScreenRGB", "getScreenGrayscale":
        monkeypatch.setattr(ale_py.ALEInterface, name, mirrored(getattr(ale_py.ALEInterface, name)))
    assert_plays_alike(partial(game, "ms_pacman", max_episode_steps=43), ours, theirs, 25)


@each_pair
def test_a_dropped_env_is_freed(ours, theirs):
    env = ours(own_game())
    record(env, 3)
    base = weakref.ref(env.unwrapped)
    del env
    gc.collect()
    assert base() is None


def test_a_stand_in_for_the_emulator_with_only_what_gymnasium_calls():
    def make():
        env = Counter()
        env._frameskip = 1
        env.ale = SimpleNamespace(
            lives=lambda: 3, getScreenGrayscale=lambda out: out.fill(env._time)
        )
        return env

    assert_plays_alike(make, *PAIRS["AtariPreprocessing"], 5, seed=0, path="ordinary")


@pytest.mark.skipif(Version(ale_py.__version__) < Version("0.12"), reason="ALE's stick is askew")
@pytest.mark.parametrize(
    "wrap", [AtariPreprocessing, sb3.AtariWrapper, sb3.FireResetEnv, sb3.EpisodicLifeEnv]
)
def test_an_ale_py_that_misreads_a_centred_joystick(wrap, monkeypatch):
    wrap(game("breakout", continuous=True))
    rewrite(monkeypatch, "step", "x < -self.continuous", "x < self.continuous")
    with pytest.raises(ValueError, match=r"centred joystick.*0\.12"):
        wrap(game("breakout", continuous=True))
    wrap(game("breakout"))
