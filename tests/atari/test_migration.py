"""The recipe in docs/migration.md gives CleanRL's bytes."""

import re
from pathlib import Path

import cv2
import gymnasium as gym
import numpy as np
from stable_baselines3.common import atari_wrappers as sb3

from tests.support.play import assert_plays_alike


def cleanrl_env(env_id):
    """CleanRL's chain, with the OpenCV calls of Gymnasium 0.29's resize and gray wrappers."""

    def warp(frame):
        small = cv2.resize(frame, (84, 84), interpolation=cv2.INTER_AREA)
        return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)

    env = sb3.NoopResetEnv(gym.wrappers.RecordEpisodeStatistics(gym.make(env_id)))
    env = sb3.ClipRewardEnv(sb3.FireResetEnv(sb3.EpisodicLifeEnv(sb3.MaxAndSkipEnv(env))))
    env = gym.wrappers.TransformObservation(env, warp, gym.spaces.Box(0, 255, (84, 84), np.uint8))
    return gym.wrappers.FrameStackObservation(env, 4)


def test_cleanrl():
    page = (Path(__file__).parents[2] / "docs" / "migration.md").read_text(encoding="utf-8")
    example = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], example)
    assert_plays_alike(
        lambda: "BreakoutNoFrameskip-v4",
        example["make_env"],
        cleanrl_env,
        200,
        seed=0,
        path="screenless",
    )
