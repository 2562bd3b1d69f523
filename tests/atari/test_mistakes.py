"""What users often get wrong either works, or is named."""

import subprocess
import sys
import warnings

import ale_py
import gymnasium as gym
import numpy as np
import pytest
from packaging.version import Version

import framewarp as fw
from framewarp import sb3, wrappers
from framewarp.compat import dopamine, rllib, tianshou
from tests.support.play import Counter, assert_same, game

SKIPS = {
    "AtariWrapper": sb3.AtariWrapper,
    "MaxAndSkipObservation": wrappers.MaxAndSkipObservation,
    "RLlib's new stack": rllib.wrap_atari_for_new_api_stack,
    "RLlib's old stack": lambda env: rllib.wrap_deepmind(env, noframeskip=True),
    "Tianshou": tianshou.wrap_deepmind,
}
ANY_ENV = {
    "AtariPreprocessing": wrappers.AtariPreprocessing,
    "MaxAndSkipObservation": wrappers.MaxAndSkipObservation,
    "FrameStackObservation": lambda env: wrappers.FrameStackObservation(env, 2),
    "GrayscaleObservation": wrappers.GrayscaleObservation,
    "ResizeObservation": lambda env: wrappers.ResizeObservation(env, (4, 4)),
    "PipelineObservation": lambda env: wrappers.PipelineObservation(env, fw.Pipeline()),
    "RecordFrames": lambda env: wrappers.RecordFrames(env, "episodes"),
    "AtariWrapper": lambda env: sb3.AtariWrapper(env, terminal_on_life_loss=False),
    "WarpFrame": sb3.WarpFrame,
    "Tianshou": lambda env: tianshou.wrap_deepmind(env, episode_life=False),
}


def each(table):
    return pytest.mark.parametrize("wrap", table.values(), ids=table)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.skipif(Version(ale_py.__version__) < Version("0.12"), reason="ALE's stick is askew")
@each(
    {
        **SKIPS,
        "AtariPreprocessing": wrappers.AtariPreprocessing,
        "sticky": lambda env: sb3.AtariWrapper(env, action_repeat_probability=0.9),
    }
)
def test_a_continuous_game_plays_as_the_discrete_one(wrap):
    def play(fire, **options):
        env = wrap(game("breakout", **options))
        return [env.reset(), *(env.step(fire) for _ in range(30)), env.reset()]

    ours = play(np.array([0, 0, 1], np.float32), continuous=True)
    assert_same(ours, play(1, full_action_space=True))


@each({**SKIPS, "Dopamine": dopamine.AtariPreprocessing})
def test_a_second_frame_skip_is_warned_of(wrap):
    with pytest.warns(UserWarning, match="frameskip=4"):
        wrap(game("pong", frameskip=4))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        wrap(game("pong"))
        sb3.AtariWrapper(game("pong", frameskip=4), frame_skip=1)


class OneFlag(Counter):
    def step(self, action):
        return self._draw(), 0.0, False, {}


class NoInfo(Counter):
    def reset(self, **_):
        return self._draw()


@each(ANY_ENV)
@pytest.mark.parametrize(("old", "words"), [(OneFlag, "truncated"), (NoInfo, "and an info")])
def test_the_old_gym_api_is_named(wrap, old, words):
    def play(env):
        env.reset()
        env.step(0)

    with pytest.raises(ValueError, match=f"{words}.*old Gym API"):
        play(wrap(old()))


@each({**ANY_ENV, **SKIPS})
def test_an_env_of_the_old_gym_is_named(wrap):
    old_gym_env = type("Env", (), {"__module__": "gym.core"})
    with pytest.raises(TypeError, match=r"old Gym.*Shimmy"):
        wrap(type("Mario", (old_gym_env,), {})())


@pytest.mark.parametrize("package", ["wrappers", "sb3", "vector", "compat.rllib", "lab"])
def test_an_old_gymnasium_is_named(package):
    script = (
        "import sys, types; sys.modules['gymnasium'] = types.SimpleNamespace(__version__='0.29.1');"
        f"import framewarp.{package}"
    )
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "ImportError: framewarp's wrappers need Gymnasium 1.1 or later, and 0.29.1" in error


@wrappers.blind
class Spy(gym.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.seen = observation
        return observation, reward + 1, *rest


def test_a_blind_wrapper_sees_every_frame_but_no_screen():
    def play(module):
        spy = Spy(game("breakout"))
        env = module.AtariPreprocessing(spy)
        return [env.reset(), *(env.step(1) for _ in range(20))], spy.seen

    (ours, seen), (theirs, _) = play(wrappers), play(gym.wrappers)
    assert_same(ours, theirs)
    assert seen is None


def test_the_blind_mark_covers_no_subclass_and_no_observation_wrapper():
    class Reader(Spy):
        pass

    assert wrappers.AtariPreprocessing(Reader(game("pong"))).step_path == "ordinary"
    for wrong in (wrappers.GrayscaleObservation, Spy(game("pong")), dict):
        with pytest.raises(TypeError, match="blind"):
            wrappers.blind(wrong)


def test_clipping_names_the_old_gym_api():
    with pytest.raises(ValueError, match="old Gym API"):
        sb3.ClipRewardEnv(OneFlag()).step(0)
