"""make_atari against SyncVectorEnv over Gymnasium's own wrappers."""

import subprocess
import sys
from contextlib import closing
from itertools import cycle

import ale_py
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from framewarp.vector import make_atari
from tests.vector.oracle import START_METHODS, assert_same_run

gym.register_envs(ale_py)
SHORT = {"max_num_frames_per_episode": 150}


def assert_equals_gymnasium(
    env_id, num_envs, steps, *, num_workers, mode, env_kwargs, stack_size=4, **preprocessing
):
    def make():
        env = gym.make(env_id, **{"frameskip": 1, **env_kwargs})
        env = gym.wrappers.AtariPreprocessing(env, **preprocessing)
        return gym.wrappers.FrameStackObservation(env, stack_size)

    theirs = SyncVectorEnv([make] * num_envs, autoreset_mode=mode)
    ours = make_atari(
        env_id,
        num_envs,
        stack_size=stack_size,
        num_workers=num_workers,
        autoreset_mode=mode,
        env_kwargs=env_kwargs,
        **preprocessing,
    )
    with closing(ours):
        assert ours.observation_space == theirs.observation_space
        assert ours.action_space == theirs.action_space
        assert assert_same_run(ours, theirs, steps) > 0


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "method"), list(zip(AutoresetMode, cycle(START_METHODS))))
def test_every_mode_and_start_method(start_method, mode, method):
    start_method(method)
    assert_equals_gymnasium(
        "ALE/Breakout-v5",
        2,
        80,
        num_workers=2,
        mode=mode,
        env_kwargs={},
        terminal_on_life_loss=True,
    )


@pytest.mark.parametrize(
    "options",
    [
        {"num_workers": 1, "env_kwargs": SHORT},
        {
            "num_workers": 2,
            "env_kwargs": {"max_episode_steps": 99},
            "stack_size": 1,
            "scale_obs": True,
        },
        {
            "num_workers": 3,
            "env_kwargs": {**SHORT, "frameskip": 4},
            "frame_skip": 1,
            "grayscale_obs": False,
            "screen_size": (64, 48),
        },
    ],
)
@pytest.mark.slow
def test_options(options):
    assert_equals_gymnasium("ALE/Pong-v5", 3, 45, mode=AutoresetMode.NEXT_STEP, **options)


def test_a_spawned_worker_gets_an_env_that_the_caller_registered(start_method, monkeypatch):
    start_method("spawn")
    spec = gym.envs.registration.EnvSpec("Mine-v0", "ale_py.env:AtariEnv", kwargs={"game": "pong"})
    monkeypatch.setitem(gym.registry, spec.id, spec)
    with closing(make_atari(spec.id, 2, num_workers=2)) as envs:
        assert envs.reset()[0].shape == (2, 4, 84, 84)


def test_it_registers_the_games_and_takes_the_direct_path():
    code = (
        "from framewarp.vector import make_atari;"
        "print(make_atari('ALE/Pong-v5', 2, num_workers=2).get_attr('step_path'))"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert output.stdout == "('direct', 'direct')\n", output.stderr


@pytest.mark.parametrize(
    ("env_id", "options", "kind", "message"),
    [
        ("ALE/Pong-v5", {"num_envs": 0}, ValueError, "num_envs must be at least 1"),
        ("ALE/Pong-v5", {"stack_size": "4"}, TypeError, "stack_size must be an integer"),
        ("ALE/Pong-v5", {"noops": 3}, TypeError, "noops"),
        ("ALE/Pong-v5", {"episodic_life": 1, "terminal_on_life_loss": 1}, ValueError, "only one"),
        ("ALE/Pnog-v5", {}, gym.error.NameNotFound, "Pnog"),
    ],
)
def test_bad_arguments(env_id, options, kind, message):
    with pytest.raises(kind, match=message):
        make_atari(env_id, **{"num_envs": 2, **options})


def test_without_the_emulator(monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    with pytest.raises(gym.error.DependencyNotInstalled, match="pip install ale-py"):
        make_atari("ALE/Pong-v5", 2)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_game_that_ends_inside_a_reset_is_reported(mode):
    usual = dict.fromkeys(["episode_statistics", "episodic_life", "fire_reset"], True)
    short = {"max_num_frames_per_episode": 230}
    reported, in_resets = [], 0
    with closing(
        make_atari("ALE/Breakout-v5", 1, autoreset_mode=mode, env_kwargs=short, **usual)
    ) as envs:
        envs.reset(seed=0)
        for actions in np.random.default_rng(0).integers(4, size=(400, 1)):
            *_, terminated, truncated, infos = envs.step(actions)
            for part in infos.get("final_info", {}), infos:
                if "episode" in part:
                    reported.append((part["episode"]["r"][0], part["episode"]["l"][0]))
            in_resets += "episode" in infos and (mode == "SameStep" or not terminated | truncated)
        (scores,), (lengths,) = envs.get_attr("return_queue"), envs.get_attr("length_queue")
    assert in_resets
    assert reported == list(zip(scores, lengths, strict=True))
