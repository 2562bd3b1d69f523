import gymnasium as gym
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack

from framewarp.testing import compare


def stacked(limit):
    envs = make_vec_env(lambda: gym.make("CartPole-v1", max_episode_steps=limit), n_envs=2)
    return VecFrameStack(envs, 2)


def test_vec_envs_are_compared():
    assert compare(lambda: stacked(5), lambda: stacked(5), steps=20)
    assert compare(lambda: stacked(5), lambda: stacked(6)).first_difference.step == 5
