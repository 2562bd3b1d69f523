"""make_atari_env and VecFrameStack in Stable-Baselines3's own workflows, against its own."""

import inspect
import json
import multiprocessing
import subprocess
import sys
from contextlib import closing

import ale_py
import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO
from stable_baselines3.common import env_util as upstream_util
from stable_baselines3.common import vec_env as upstream
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy

from framewarp._pool import arguments
from framewarp.sb3.env_util import make_atari_env
from framewarp.sb3.vec_env import ParallelVecEnv, SubprocVecEnv, VecFrameStack
from tests.vector.oracle import QUICKEST, assert_same

gym.register_envs(ale_py)
GAME = "BreakoutNoFrameskip-v4"
TWO = {"num_workers": 2, "context": QUICKEST}


def monitor_files(folder):
    """Without the times."""
    files = {path.name: path.read_text().splitlines() for path in sorted(folder.iterdir())}
    return {
        name: [json.loads(header[1:])["env_id"], *(row.rpartition(",")[0] for row in rows)]
        for name, (header, *rows) in files.items()
    }


def test_the_signature_is_upstreams():
    def defaults(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    assert defaults(make_atari_env) == defaults(upstream_util.make_atari_env)


@pytest.mark.parametrize("in_subprocesses", [False, True])
def test_results_and_monitor_files(tmp_path, in_subprocesses):
    def play(make, stack, subproc, folder):
        short = {"max_num_frames_per_episode": 200}
        options = {"vec_env_cls": subproc, "vec_env_kwargs": {"start_method": QUICKEST}}
        envs = make(GAME, 2, 3, 5, str(folder), None, short, **(options if in_subprocesses else {}))
        with closing(stack(envs, 4)) as envs:
            results = [envs.reset().copy()]
            for actions in np.random.default_rng(0).integers(4, size=(60, 2)):
                results += envs.step(actions), envs.venv.reset_infos[:]
                for info in results[-2][3]:
                    info.get("episode", {}).pop("t", None)
        return results, monitor_files(folder)

    ours = play(make_atari_env, VecFrameStack, SubprocVecEnv, tmp_path / "ours")
    theirs = play(
        upstream_util.make_atari_env,
        upstream.VecFrameStack,
        upstream.SubprocVecEnv,
        tmp_path / "theirs",
    )
    assert_same(ours, theirs)
    assert len(ours[1]["5.monitor.csv"]) > 2  # A game has ended.


def test_a_seeded_ppo_ends_with_the_same_weights_and_scores():
    def train(make, stack, **options):
        short = {"max_num_frames_per_episode": 160}
        training, evaluation = (
            stack(make(GAME, count, seed=1, env_kwargs=short, **options), 4) for count in (2, 1)
        )
        with closing(training), closing(evaluation):
            small = {"features_extractor_kwargs": {"features_dim": 16}}
            sizes = {"n_steps": 24, "batch_size": 48, "n_epochs": 1}
            model = PPO("CnnPolicy", training, policy_kwargs=small, seed=1, device="cpu", **sizes)
            callback = EvalCallback(
                upstream.VecTransposeImage(evaluation), n_eval_episodes=1, eval_freq=40, verbose=0
            )
            model.learn(96, callback)
            scores = evaluate_policy(model, training, 2, return_episode_rewards=True)
        weights = {name: value.numpy() for name, value in model.policy.state_dict().items()}
        return weights, scores, callback.last_mean_reward

    theirs = train(upstream_util.make_atari_env, upstream.VecFrameStack)
    for options in None, TWO:
        assert_same(train(make_atari_env, VecFrameStack, vec_env_kwargs=options), theirs)
    assert np.isfinite(theirs[2])


@pytest.mark.parametrize(
    ("options", "workers"),
    [
        ({}, 0),
        ({"vec_env_kwargs": {}}, 0),
        ({"vec_env_kwargs": {"num_workers": 3}}, 3),
        ({"vec_env_kwargs": {"context": QUICKEST}}, 2),
        ({"vec_env_cls": ParallelVecEnv}, 2),
    ],
)
def test_workers_start_only_when_asked_for(monkeypatch, options, workers):
    get_context = multiprocessing.get_context  # TorchRL makes the slow "spawn" the default.
    monkeypatch.setattr(multiprocessing, "get_context", lambda name: get_context(name or QUICKEST))
    monkeypatch.setattr(arguments, "usable_cores", lambda: 2)
    before = len(multiprocessing.active_children())
    with closing(make_atari_env(GAME, 3, **options)) as envs:
        assert len(multiprocessing.active_children()) - before == workers
        if workers:
            with pytest.raises(TypeError, match="AtariEnv would be a new one"):
                envs.get_attr("unwrapped")
        else:
            assert envs.get_attr("ale") == [env.unwrapped.ale for env in envs.envs]


@pytest.mark.parametrize(
    ("kind", "options"), [(ParallelVecEnv, TWO), (SubprocVecEnv, {"start_method": QUICKEST})]
)
def test_upstreams_wrappers_on_top(tmp_path, kind, options):
    def play(stack, kind, options, folder):
        envs = kind([lambda: gym.make("CartPole-v1", render_mode="rgb_array")] * 2, **options)
        envs = upstream.VecNormalize(stack(upstream.VecMonitor(envs), 2))
        envs = upstream.VecVideoRecorder(envs, str(folder), lambda step: step == 0, video_length=2)
        with closing(envs):
            envs.seed(0)
            results = [envs.reset(), *(envs.step(np.ones(2, int))[:3] for _ in range(12))]
            results.append(envs.episode_count)
        return results, [path.read_bytes() for path in folder.iterdir()]

    ours = play(VecFrameStack, kind, options, tmp_path / "ours")
    like = (upstream.DummyVecEnv, {}) if kind is ParallelVecEnv else (kind.__bases__[1], options)
    assert_same(ours, play(upstream.VecFrameStack, *like, tmp_path / "theirs"))
    assert (ours[0][-1], len(ours[1])) == (2, 1)


def test_a_spawned_worker_finds_the_game():
    with closing(make_atari_env(GAME, vec_env_kwargs={**TWO, "context": "spawn"})) as envs:
        assert envs.get_attr("spec")[0].id == GAME


def test_a_script_without_a_main_guard(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        "import multiprocessing, sys, ale_py, framewarp.sb3\n"
        "assert not {'torch', 'stable_baselines3'} & set(sys.modules)\n"
        "from framewarp.sb3.env_util import make_atari_env\n"
        "multiprocessing.set_start_method('spawn')\n"
        f"print(make_atari_env({GAME!r}, 2).reset().shape)\n"
    )
    output = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert output.stdout == "(2, 84, 84, 1)\n", output.stderr
