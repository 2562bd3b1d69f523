import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from framewarp.lab import HarlowObservation, LabEnv
from framewarp.wrappers import RecordFrames
from tests.support.envs import assert_same_runs, go_on, image, play
from tests.wrappers.lab_double import Lab

FIRE = [0, 0, 0, 0, 1, 0, 0]


def test_spaces_come_from_the_levels_specifications():
    env = LabEnv(Lab(config={"width": "96", "height": "72"}))
    assert env.observation_space == image(72, 96, 3)
    assert env.action_space.dtype == np.intc
    assert env.action_space.low.tolist() == [-512, -512, -1, -1, 0, 0, 0]
    assert env.action_space.high.tolist() == [512, 512, 1, 1, 1, 1, 1]


@pytest.mark.filterwarnings("ignore:.*(symmetric|not having a spec)")
def test_check_env_passes():
    check_env(LabEnv(Lab()))


@pytest.mark.parametrize("action", [FIRE, np.array(FIRE, np.int64), np.array(FIRE, np.float32)])
def test_a_step_is_one_frame_and_shows_the_screen_after_it(action):
    env = LabEnv(Lab())
    assert env.reset()[0][0, 0, 0] == 0
    screen, *rest = env.step(action)
    assert (screen[0, 0, 0], env.lab.num_steps()) == (1, 1)
    assert rest == [1.0, False, False, {}]


def test_a_level_that_stops_terminates_and_repeats_its_last_screen():
    env = LabEnv(Lab(frames=2))
    env.reset()
    env.step(FIRE)[0][...] = 99
    screen, *rest = env.step(FIRE)
    assert screen[0, 0, 0] == 1
    assert rest == [1.0, True, False, {}]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(FIRE)


def test_each_episode_is_truncated_at_max_steps():
    env = LabEnv(Lab(), max_steps=2)
    for _ in range(2):
        env.reset()
        assert [env.step(FIRE)[2:4] for _ in range(2)] == [(False, False), (False, True)]


@pytest.mark.parametrize("seed", [7, 2**40])
def test_one_seed_decides_every_later_episode(seed):
    def seeds():
        env = LabEnv(Lab())
        for given in (seed, None, None):
            env.reset(seed=given)
            yield env.lab.seed

    assert list(seeds()) == list(seeds())
    assert len(set(seeds())) == 3


def test_the_seed_and_the_episode_reach_the_level():
    env = LabEnv(Lab())
    env.reset(seed=7, options={"episode": 12})
    assert (env.lab.seed, env.lab.episode) == (7, 12)


@pytest.mark.parametrize(
    "action", [3, FIRE[1:], [513, *FIRE[1:]], [0.5, *FIRE[1:]], [np.nan] * 7, ["a"] * 7, None]
)
def test_an_action_outside_the_specification_is_refused(action):
    env = LabEnv(Lab())
    env.reset()
    with pytest.raises(ValueError, match="action must be whole numbers in Box"):
        env.step(action)


def test_misuse_is_explained():
    with pytest.raises(gym.error.ResetNeeded):
        LabEnv(Lab()).step(FIRE)
    with pytest.raises(ValueError, match=r"made with 'RGB_INTERLEAVED'.*\['RGB'\]"):
        LabEnv(Lab(observations=["RGB"])).reset()
    with pytest.raises(TypeError, match=r"deepmind_lab\.Lab"):
        LabEnv("contributed/psychlab/harlow")
    with pytest.raises(ValueError, match="max_steps"):
        LabEnv(Lab(), max_steps=0)
    with pytest.raises(TypeError, match="max_steps"):
        LabEnv(Lab(), max_steps=1.5)


def test_closing_twice_closes_the_lab_once():
    env = LabEnv(Lab())
    env.close()
    env.close()
    assert env.lab.closed


def test_a_pickle_goes_on_alike_where_the_lab_pickles():
    env = LabEnv(Lab(), max_steps=4)
    list(play(env, 2))
    assert_same_runs(go_on(pickle.loads(pickle.dumps(env)), 6), go_on(env, 6))


def test_the_whole_harlow_recipe(tmp_path):
    env = HarlowObservation(RecordFrames(LabEnv(Lab(), max_steps=2), tmp_path))
    codes = [result[0].tolist() for result in play(env, 2)][:3]
    assert codes == [[[0, 0], [0, 0]], [[1, 0], [1, 0]], [[0, 1], [0, 1]]]
    assert np.load(tmp_path / "episode-000000.npy")[:, 0, 0, 0].tolist() == [0, 1, 2]
