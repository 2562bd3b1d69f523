"""Equal trajectories against Gymnasium's wrappers, on real envs."""

import ale_py
import cv2
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from vizdoom import gymnasium_wrapper

import framewarp as fw
from framewarp import wrappers
from tests.support.envs import assert_same, assert_same_env, assert_same_runs, play

gym.register_envs(ale_py)
gym.register_envs(gymnasium_wrapper)


@pytest.fixture(autouse=True)
def _headless_in_a_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    monkeypatch.chdir(tmp_path)  # ViZDoom leaves files where it runs.


def atari():
    return gym.make("ALE/MsPacman-v5", max_episode_steps=25)


def doom_with_variables():
    return gym.make("VizdoomBasic-v1", frame_skip=4, max_episode_steps=25)


def doom():
    env = doom_with_variables()
    return gym.wrappers.TransformObservation(
        env, lambda observation: observation["screen"], env.observation_space["screen"]
    )


def cart_pole():
    env = gym.make("CartPole-v1", render_mode="rgb_array", max_episode_steps=12)
    return gym.wrappers.AddRenderObservation(env)


CHAINS = {
    "gray": lambda w, env: w.GrayscaleObservation(env, keep_dim=True),
    "resize": lambda w, env: w.ResizeObservation(env, (64, 48)),
    "gray, resize, stack": lambda w, env: w.FrameStackObservation(
        w.ResizeObservation(w.GrayscaleObservation(env), (84, 84)),
        3,
        padding_type="zero",
    ),
    "skip, resize, gray, stack": lambda w, env: w.FrameStackObservation(
        w.GrayscaleObservation(w.ResizeObservation(w.MaxAndSkipObservation(env), (84, 84))), 4
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("make", [atari, doom, cart_pole])
def test_trajectories_equal_gymnasiums(make, chain):
    with CHAINS[chain](wrappers, make()) as ours, CHAINS[chain](gym.wrappers, make()) as theirs:
        assert_same_env(ours, theirs, steps=30)


def test_a_pipeline_on_one_key_of_vizdooms_dict_then_a_stack():
    def shrink(observation):
        gray = cv2.cvtColor(observation["screen"], cv2.COLOR_RGB2GRAY)
        return {**observation, "screen": cv2.resize(gray, (80, 60), interpolation=cv2.INTER_AREA)}

    pipeline = fw.Pipeline().grayscale().resize((60, 80))
    ours = wrappers.PipelineObservation(doom_with_variables(), pipeline, key="screen")
    theirs = gym.wrappers.TransformObservation(
        doom_with_variables(), shrink, ours.observation_space
    )
    with ours, theirs:
        assert_same_env(
            wrappers.FrameStackObservation(ours, 4),
            gym.wrappers.FrameStackObservation(theirs, 4),
            steps=30,
        )


@pytest.mark.parametrize("make", [atari, cart_pole])
@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_check_env_passes_as_it_does_for_gymnasiums(make):
    for module in (gym.wrappers, wrappers):
        with CHAINS["gray, resize, stack"](module, make()) as env:
            # The close check rebuilds the env, which fails for AddRenderObservation in release 1.1.
            check_env(env, skip_render_check=True, skip_close_check=make is cart_pole)


def test_the_spec_of_a_chain_on_atari_rebuilds_it():
    with CHAINS["skip, resize, gray, stack"](wrappers, atari()) as env, gym.make(env.spec) as copy:
        assert_same_runs(play(copy), play(env))


def test_vector_wrappers_equal_gymnasiums_on_atari():
    def build(module):
        envs = gym.vector.SyncVectorEnv([atari] * 2)
        return module.ResizeObservation(module.GrayscaleObservation(envs), (84, 84))

    ours, theirs = build(wrappers.vector), build(gym.wrappers.vector)
    assert ours.observation_space == theirs.observation_space
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    for actions in np.random.default_rng(0).integers(9, size=(30, 2)):
        assert_same(ours.step(actions), theirs.step(actions))
