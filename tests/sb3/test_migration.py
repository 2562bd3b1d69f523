"""The recipes for CleanRL, Stable-Baselines3 and the RL Zoo lead to upstream's results."""

import subprocess
import sys
from pathlib import Path

import cv2
import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common import atari_wrappers as sb3

from tests.support.play import assert_same
from tests.support.recipes import blocks, replaced


def cleanrl_env(limit):
    """CleanRL's chain, with the OpenCV calls of Gymnasium 0.29's resize and gray wrappers."""

    def warp(frame):
        small = cv2.resize(frame, (84, 84), interpolation=cv2.INTER_AREA)
        return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)

    env = gym.make("BreakoutNoFrameskip-v4", max_episode_steps=limit)
    env = sb3.NoopResetEnv(gym.wrappers.RecordEpisodeStatistics(env))
    env = sb3.ClipRewardEnv(sb3.FireResetEnv(sb3.EpisodicLifeEnv(sb3.MaxAndSkipEnv(env))))
    env = gym.wrappers.TransformObservation(env, warp, gym.spaces.Box(0, 255, (84, 84), np.uint8))
    return gym.wrappers.FrameStackObservation(env, 4)


def as_on_gymnasium_0_29(all_actions, limit, is_dqn):
    """There a vector env resets an env within the step that ends its episode."""
    envs = [cleanrl_env(limit) for _ in all_actions[0]]
    shown = [env.reset(seed=seed)[0] for seed, env in enumerate(envs)]
    games, transitions = [], []
    for actions in all_actions:
        rows = []
        for index, (env, action) in enumerate(zip(envs, actions, strict=True)):
            last, reward, end, cut, info = env.step(action)
            if "episode" in info:
                games.append((info["episode"]["r"], info["episode"]["l"]))
            before, shown[index] = shown[index], env.reset()[0] if end or cut else last
            rows.append((before, last if cut and is_dqn else shown[index], reward, end))
        transitions.append(tuple(map(np.array, zip(*rows, strict=True))))
    return games, transitions


@pytest.mark.parametrize(("is_dqn", "envs", "limit"), [(False, 2, None), (True, 1, 301)])
def test_cleanrls_ppo_and_dqn(is_dqn, envs, limit):
    script = Path(__file__).with_name("cleanrl_style.txt").read_text(encoding="utf-8")
    script = replaced(script, *blocks("CleanRL", "diff"))
    script = script.replace("# END OF IMPORTS", *blocks("CleanRL", "python"))
    actions = np.random.default_rng(0).integers(4, size=(230, envs))
    names = {"ACTIONS": actions, "LIMIT": limit, "IS_DQN": is_dqn}
    exec(script, names)

    games, transitions = as_on_gymnasium_0_29(actions, limit, is_dqn)
    assert_same(names["transitions"], transitions)
    assert names["games"] == games != []
    assert names["envs"].get_attr("step_path")[0] == "screenless"


SB3_SCRIPT = """
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack

envs = VecFrameStack(make_atari_env("BreakoutNoFrameskip-v4", n_envs=2, seed=0), 4)
results = [envs.reset().copy(), *(envs.step([1, 2])[:3] for _ in range(40))]
"""


def test_stable_baselines3():
    theirs, ours = {}, {}
    exec(SB3_SCRIPT, theirs)
    exec(replaced(SB3_SCRIPT, blocks("Stable-Baselines3", "diff")[0]), ours)
    assert_same(ours["results"], theirs["results"])
    assert ours["envs"].get_attr("step_path") == ["screenless"] * 2


# The Zoo patches Gymnasium as it is imported, so this has a process to itself.
ZOO_SCRIPT = """
import argparse, shlex, sys
import gymnasium as gym
from tests.support import frameworks
from tests.support.play import assert_plays_alike, endings

zoo = frameworks.zoo()
parser = argparse.ArgumentParser()
parser.add_argument("--env")
parser.add_argument("-params", nargs="+", action=zoo.StoreDict)
options = parser.parse_known_args(shlex.split(sys.argv[1]))[0]
theirs = {"env_wrapper": ["stable_baselines3.common.atari_wrappers.AtariWrapper"]}
wraps = [zoo.get_wrapper_class(settings) for settings in ({**theirs, **options.params}, theirs)]
make = lambda: gym.make(options.env, max_episode_steps=150)
assert type(make()).__name__ == "PatchedTimeLimit"
assert endings(assert_plays_alike(make, *wraps, 60, seed=0, path="screenless"))
"""


def test_the_rl_zoos_one_line():
    command = [sys.executable, "-c", ZOO_SCRIPT, *blocks("RL Zoo", "sh")]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
