"""What Gymnasium's users do to any wrapper: check it, rebuild it, pickle it, copy it."""

import copy
import pickle
import subprocess
import sys
from functools import partial

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env

from framewarp import sb3
from framewarp.wrappers import AtariPreprocessing, MaxAndSkipObservation
from tests.support.pairs import each_pair
from tests.support.play import Counter, assert_same, game, record

WRAPPERS = {
    "AtariPreprocessing": partial(AtariPreprocessing, noop_max=3, grayscale_newaxis=True),
    "AtariPreprocessing with our options": partial(
        AtariPreprocessing, noop_max=3, frame_skip=3, fresh_final_frame=True, clip_reward=True
    ),
    "MaxAndSkipObservation": MaxAndSkipObservation,
    "MaxAndSkipObservation with our options": partial(
        MaxAndSkipObservation, skip=3, fresh_final_frame=True, merge_info=True
    ),
    "AtariWrapper": partial(
        sb3.AtariWrapper, noop_max=3, terminal_on_life_loss=False, action_repeat_probability=0.5
    ),
    "WarpFrame": partial(sb3.WarpFrame, width=64, height=48),
    "MaxAndSkipEnv": partial(sb3.MaxAndSkipEnv, skip=2),
    "NoopResetEnv": partial(sb3.NoopResetEnv, noop_max=4),
    "FireResetEnv": sb3.FireResetEnv,
    "ClipRewardEnv": sb3.ClipRewardEnv,
    "StickyActionEnv": partial(sb3.StickyActionEnv, action_repeat_probability=0.5),
}
ON_ALE = {**WRAPPERS, "EpisodicLifeEnv": sb3.EpisodicLifeEnv}
each_copier = pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))],
    ids=["copy", "pickle"],
)


def checked(env):
    try:
        check_env(env, skip_render_check=True, skip_close_check=True)
    except AssertionError:
        return False
    return True


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
@each_pair
def test_check_env_on_ale_passes_where_upstream_does(ours, theirs):
    make = partial(gym.make, "BreakoutNoFrameskip-v4")
    assert checked(ours(make())) or not checked(theirs(make()))


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
@pytest.mark.parametrize("wrapper", WRAPPERS.values(), ids=WRAPPERS)
def test_check_env(wrapper):
    beneath = gym.wrappers.TransformObservation(Counter(), lambda frame: frame.copy(), None)
    check_env(wrapper(beneath), skip_render_check=True)


@pytest.mark.parametrize("wrapper", ON_ALE.values(), ids=ON_ALE)
def test_the_spec_rebuilds_the_wrapper(wrapper):
    env = wrapper(gym.wrappers.RecordEpisodeStatistics(game("breakout")))
    expected = record(env, 10)
    assert "._" not in env.spec.additional_wrappers[-1].entry_point
    spec = env.spec
    game("breakout")  # Rewinds the emulator that the spec's entry point returns.
    rebuilt = gym.make(spec)
    assert str(rebuilt) == str(env)
    assert_same(record(rebuilt, 10), expected)


def test_the_spec_survives_json():
    env = sb3.AtariWrapper(gym.make("BreakoutNoFrameskip-v4"), screen_size=64)
    assert gym.make(EnvSpec.from_json(env.spec.to_json())).observation_space.shape == (64, 64, 1)


@each_copier
@pytest.mark.parametrize("wrapper", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("length", [21, 22, 23, 24])
def test_a_copy_made_mid_episode_goes_on_alike(wrapper, duplicate, length):
    counter = Counter(length, first=200, slope=-1)
    env = wrapper(gym.wrappers.TransformObservation(counter, copy.copy, None))
    record(env, 5, seed=0)
    twin = duplicate(env)
    assert_same(record(twin, 10, reset=False), record(env, 10, reset=False))


@each_copier
@each_pair
def test_a_copy_on_ale_has_its_own_emulator_and_the_fast_path(ours, theirs, duplicate):
    """ale-py's envs copy as new games, so a copy begins with a reset."""
    env = ours(gym.make("BreakoutNoFrameskip-v4"))
    expected = record(env, 10, seed=0)
    frame_number = env.unwrapped.ale.getFrameNumber()
    twin = duplicate(env)
    twin.step(0)
    assert twin.get_wrapper_attr("step_path") == "direct"
    if ours is not sb3.AtariWrapper:  # Its reset would go on with the game, as upstream's.
        assert_same(record(twin, 10, seed=0), expected)
    assert env.unwrapped.ale.getFrameNumber() == frame_number


def test_they_work_without_opencv_torch_or_stable_baselines():
    script = """
import sys
sys.modules.update(dict.fromkeys(["cv2", "torch", "stable_baselines3"]))
import ale_py, gymnasium as gym
from framewarp import sb3, wrappers
game = gym.make("BreakoutNoFrameskip-v4")
for wrapper in wrappers.AtariPreprocessing, wrappers.MaxAndSkipObservation, sb3.AtariWrapper:
    env = wrapper(game)
    env.reset()
    print(env.step(1)[0].shape)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.splitlines() == ["(84, 84)", "(210, 160, 3)", "(84, 84, 1)"], result.stderr
