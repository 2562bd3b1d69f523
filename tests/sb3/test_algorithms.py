"""The algorithms against those of Stable-Baselines3 and sb3-contrib."""

import copy
import inspect
import io
import pickle
import re
import warnings
from pathlib import Path

import pytest
import sb3_contrib
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from framewarp import FrameArray
from framewarp.sb3 import algorithms, buffers
from framewarp.sb3.algorithms import DQN, with_frame_buffers
from tests.sb3.replay import ACTIONS, GOALS, MIXED, Drifting, assert_same_samples, image, theirs
from tests.support.processes import posix_only, run_python

FORCES = spaces.Box(-1, 1, (2,))
PIXELS = image(36, 36, 3)
HER = {"replay_buffer_class": sb3.HerReplayBuffer}
LEAN = {
    "optimize_memory_usage": True,
    "replay_buffer_kwargs": {"handle_timeout_termination": False},
}


@pytest.fixture(autouse=True)
def _one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def pong():
    return VecFrameStack(make_atari_env("ale_py:PongNoFrameskip-v4", 2, seed=0), 4)


def normalised():
    return VecNormalize(DummyVecEnv([lambda: Drifting(image(1, 36, 36))]))


def make(algorithm, env, **options):
    """`env` may be a function that makes it, or its observation space."""
    is_dqn = issubclass(algorithm, sb3.DQN | sb3_contrib.QRDQN)
    env = env() if callable(env) else Drifting(env, ACTIONS if is_dqn else FORCES)
    is_dict = isinstance(env.observation_space, spaces.Dict)
    small = {"net_arch": [8], "normalize_images": not isinstance(env, VecNormalize)}
    sizes = {"buffer_size": 40, "learning_starts": 24, "batch_size": 8, "train_freq": 4}
    options = sizes | {"seed": 3, "device": "cpu", "policy_kwargs": small} | copy.deepcopy(options)
    return algorithm("MultiInputPolicy" if is_dict else "CnnPolicy", env, **options)


def frames_of(model):
    column = model.replay_buffer.next_observations
    return next(c for c in column.values() if c.ndim == 5) if isinstance(column, dict) else column


@pytest.mark.parametrize(
    ("upstream", "env", "options", "name"),
    [
        pytest.param(sb3.DQN, pong, {}, "ReplayBuffer", id="DQN on Pong"),
        pytest.param(sb3.DQN, PIXELS, {"n_steps": 5, "gamma": 0.9}, "NStepReplayBuffer", id="n"),
        pytest.param(sb3.DQN, MIXED, {}, "DictReplayBuffer", id="Dict"),
        pytest.param(sb3.DQN, normalised, {}, "ReplayBuffer", id="VecNormalize"),
        pytest.param(sb3.DQN, GOALS, HER, "HerReplayBuffer", id="HER"),
        pytest.param(sb3.SAC, PIXELS, {}, "ReplayBuffer", id="SAC"),
        pytest.param(sb3.TD3, PIXELS, {"n_steps": 2}, "NStepReplayBuffer", id="TD3"),
        pytest.param(sb3.DDPG, PIXELS, {}, "ReplayBuffer", id="DDPG"),
        pytest.param(sb3_contrib.QRDQN, PIXELS, {"n_steps": 3}, "NStepReplayBuffer", id="QRDQN"),
        pytest.param(sb3_contrib.TQC, PIXELS, {}, "ReplayBuffer", id="TQC"),
        pytest.param(
            sb3.DQN,
            PIXELS,
            {
                "replay_buffer_class": theirs.NStepReplayBuffer,
                "replay_buffer_kwargs": {"gamma": 0.5},
            },
            "NStepReplayBuffer",
            id="named",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The last trajectory", "ignore:`n_steps")
@pytest.mark.filterwarnings("error:the replay buffer")
def test_training_and_resuming_end_with_the_same_weights(upstream, env, options, name, tmp_path):
    weights = []
    for algorithm, module in [(with_frame_buffers(upstream), buffers), (upstream, theirs)]:
        model = make(algorithm, env, **options)
        untrained = copy.deepcopy(model.policy.state_dict())
        assert type(model.replay_buffer) is getattr(module, name)
        model.learn(32).save(saved := io.BytesIO())
        model.save_replay_buffer(tmp_path / "buffer")

        model = algorithm.load(saved, model.env, device="cpu")
        assert type(model.replay_buffer) is getattr(module, name)
        model.load_replay_buffer(tmp_path / "buffer")
        model.learn(16, reset_num_timesteps=False)
        assert isinstance(frames_of(model), FrameArray) == (module is buffers)
        weights.append(model.policy.state_dict())
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert not all(map(torch.equal, untrained.values(), weights[0].values()))


@pytest.mark.parametrize("name", ["DQN", "SAC", "TD3", "DDPG"])
def test_the_classes_are_upstreams_with_its_arguments(name):
    ours, upstream = getattr(algorithms, name), getattr(sb3, name)
    assert with_frame_buffers(upstream) is with_frame_buffers(ours) is ours
    assert issubclass(ours, upstream)
    assert inspect.signature(ours) == inspect.signature(upstream)


def test_a_subclass_finds_the_buffer_as_it_sets_up():
    class Mine(sb3.DQN):
        def _setup_model(self):
            super()._setup_model()
            self.found = self.replay_buffer

    assert with_frame_buffers(Mine).__name__ == "Mine"
    assert type(make(with_frame_buffers(Mine), PIXELS).found) is buffers.ReplayBuffer


def test_a_model_of_a_made_class_pickles():
    model = make(with_frame_buffers(sb3_contrib.QRDQN), PIXELS).learn(8)
    model.env = None  # This one does not pickle.
    loaded = pickle.loads(pickle.dumps(model))
    assert type(loaded) is type(model)
    assert (frames_of(loaded)[:] == frames_of(model)[:]).all()


@pytest.mark.parametrize("wrong", [sb3.PPO, "DQN"])
def test_only_off_policy_classes_are_taken(wrong):
    with pytest.raises(TypeError, match=r"cls is .*OffPolicyAlgorithm"):
        with_frame_buffers(wrong)


def test_a_buffer_class_of_ones_own_is_kept_and_warned_of_unless_it_packs():
    raw, packing = (type("Mine", (module.ReplayBuffer,), {}) for module in (theirs, buffers))
    with pytest.warns(UserWarning, match="a Mine, keeps its images unpacked") as caught:
        assert type(make(DQN, PIXELS, replay_buffer_class=raw).learn(1).replay_buffer) is raw
    assert caught[0].filename == __file__
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = make(DQN, PIXELS, replay_buffer_class=packing).learn(1)
    assert type(model.replay_buffer) is packing


def test_saved_models_load_without_framewarp(tmp_path):
    named = {"replay_buffer_class": buffers.ReplayBuffer}
    for number, options in enumerate([{}, {"n_steps": 3}, named]):
        make(DQN, PIXELS, **options).learn(4).save(tmp_path / str(number))
    assert run_python(f"""
        import sys
        sys.modules["framewarp"] = None
        from stable_baselines3 import DQN
        for number in range(3):
            model = DQN.load({str(tmp_path)!r} + f"/{{number}}")
            print(type(model.replay_buffer).__name__)
    """).split() == ["ReplayBuffer", "NStepReplayBuffer", "ReplayBuffer"]


@pytest.mark.parametrize("steps", [28, 52])
@pytest.mark.parametrize(
    ("space", "options"),
    [(PIXELS, {}), (PIXELS, LEAN), (PIXELS, {"n_steps": 3}), (MIXED, {}), (GOALS, HER)],
    ids=["plain", "lean", "n-step", "Dict", "HER"],
)
def test_a_buffer_that_upstream_saved_is_packed(space, options, steps):
    options = options | {"learning_starts": 99}
    saver, loader = make(sb3.DQN, space, **options).learn(steps), make(DQN, space, **options)
    kind = type(loader.replay_buffer)
    saver.save_replay_buffer(file := io.BytesIO())
    loader.load_replay_buffer(io.BytesIO(file.getvalue()), truncate_last_traj=False)
    columns = loader.replay_buffer.observations
    assert type(loader.replay_buffer) is kind
    assert FrameArray in map(type, columns.values() if isinstance(columns, dict) else [columns])
    for _ in range(2):
        assert_same_samples(loader.replay_buffer, saver.replay_buffer, size=200)
        saver._last_obs = loader._last_obs = None
        for model in (saver, loader):
            model.set_random_seed(1)
            model.learn(4, reset_num_timesteps=False)


@pytest.mark.parametrize("path", ["buffer", "new/folder/buffer.bin", "taken.d"])
@pytest.mark.filterwarnings("ignore:.*(folder|does not exist)")
def test_the_buffer_goes_where_upstream_puts_it(path, tmp_path):
    files = []
    for algorithm in (DQN, sb3.DQN):
        folder = tmp_path / algorithm.__module__
        (folder / "taken.d").mkdir(parents=True)
        make(algorithm, PIXELS).save_replay_buffer(str(folder / path))
        files.append({file.relative_to(folder) for file in folder.rglob("*")})
    assert files[0] == files[1]


@posix_only
def test_a_failed_save_leaves_the_old_file(tmp_path):
    import resource

    model, path = make(DQN, PIXELS).learn(4), tmp_path / "buffer.pkl"
    model.save_replay_buffer(path)
    old, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    model.learn(16)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old), limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            model.save_replay_buffer(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == old
    assert list(tmp_path.iterdir()) == [path]


def test_the_default_million_transitions_start_and_learn():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "This system does not have")
        model = DQN("CnnPolicy", pong(), device="cpu")
    frames = model.learn(120).replay_buffer.observations
    assert frames.shape == (500_000, 2, 4, 84, 84)
    assert model._n_updates > 0
    assert frames.nbytes_stored < 34e6
    assert len(pickle.dumps(frames)) < 1e5


@pytest.mark.parametrize(
    ("module", "package"), [("sb3.algorithms", "stable-baselines3"), ("torchrl", "torchrl")]
)
def test_a_release_older_than_the_declared_one_is_refused_by_name(module, package, tmp_path):
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8")
    major, minor = re.search(rf'"{package}>=(\d+)\.(\d+)', project).groups()
    older = f"{major}.{int(minor) - 1}.9"
    (tmp_path / f"{package.replace('-', '_')}.py").write_text(f"__version__ = {older!r}")
    message = run_python(f"""
        import sys
        sys.path.insert(0, {str(tmp_path)!r})
        try:
            import framewarp.{module}
        except ImportError as error:
            print(error)
    """)
    assert f"needs {package} {major}.{minor} or later, but {older} is installed" in message.lower()
