"""make_atari's options for training, against the wrappers of Gymnasium and Stable-Baselines3."""

from contextlib import closing

import ale_py
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv
from stable_baselines3.common import atari_wrappers

from framewarp.vector import make_atari
from tests.vector.oracle import assert_same

gym.register_envs(ale_py)
USUAL = dict.fromkeys(["episode_statistics", "episodic_life", "fire_reset", "clip_reward"], True)


def upstream(env_id, env_kwargs, has_fire):
    env = gym.wrappers.AtariPreprocessing(gym.make(env_id, frameskip=1, **env_kwargs))
    env = atari_wrappers.EpisodicLifeEnv(gym.wrappers.RecordEpisodeStatistics(env))
    env = atari_wrappers.FireResetEnv(env) if has_fire else env
    return gym.wrappers.FrameStackObservation(atari_wrappers.ClipRewardEnv(env), 4)


@pytest.mark.parametrize(
    ("game", "has_fire", "mode", "options"),
    [
        ("Qbert", True, "SameStep", {"num_workers": 1}),
        ("Asterix", False, "NextStep", {"isolate": True}),
    ],
)
def test_the_usual_setting(game, has_fire, mode, options):
    env_id, short = f"ALE/{game}-v5", {"max_num_frames_per_episode": 900}
    theirs = SyncVectorEnv([lambda: upstream(env_id, short, has_fire)], autoreset_mode=mode)
    ours = make_atari(env_id, 1, autoreset_mode=mode, env_kwargs=short, **USUAL, **options)
    scores, clipped, ends = [], 0, 0
    with closing(ours):
        assert_same(ours.reset(seed=1), theirs.reset(seed=1))
        for actions in np.random.default_rng(0).integers(6, size=(240, 1)):
            result, expected = ours.step(actions), theirs.step(actions)
            for infos in result[4], expected[4]:
                episode = infos.get("final_info", infos).get("episode", {})
                episode.pop("t", None)
            assert_same(result, expected)
            scores += [*episode.get("r", [])]
            clipped += result[1].sum()
            ends += (result[2] | result[3]).sum()
    assert ends > len(scores) > 0
    assert scores[0] > clipped > 0


def test_clip_reward_alone_is_that_of_the_preprocessing():
    with closing(make_atari("ALE/Pong-v5", 1, clip_reward=True)) as envs:
        assert envs.get_attr("clip_reward") == (True,)
