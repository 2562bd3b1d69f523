"""The replay buffers against Stable-Baselines3's own."""

import copy
import pickle
import tracemalloc
import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import DQN, SAC
from stable_baselines3.common import buffers as theirs
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from framewarp import FrameArray
from framewarp.sb3 import buffers as ours
from tests.store.play import noise

ACTIONS = spaces.Discrete(3)
LEAN = {"optimize_memory_usage": True, "handle_timeout_termination": False}


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


MIXED = spaces.Dict(
    [("view", image(2, 36, 36)), ("speed", spaces.Box(-1, 1, (3,))), ("gear", spaces.Discrete(4))]
)


class Drifting(gym.Env):
    """Random observations, in episodes that end both ways."""

    def __init__(self, observation_space, action_space=ACTIONS):
        self.observation_space = copy.deepcopy(observation_space)
        self.action_space = copy.deepcopy(action_space)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        luck = self.np_random.random()
        return self.observation_space.sample(), luck, luck < 0.1, luck > 0.9, {}


def fill(buffers, envs, steps):
    envs.seed(0)
    before = envs.reset()
    for step in range(steps):
        actions = np.full(envs.num_envs, step % 3)
        after, rewards, dones, infos = envs.step(actions)
        for buffer in buffers:
            buffer.add(before, after, actions, rewards, dones, infos)
        before = after
        yield


def assert_same_samples(one, other, env=None):
    samples = []
    for buffer in (one, other):
        np.random.seed(5)  # noqa: NPY002
        samples.append(buffer.sample(16, env))
    assert type(samples[0]) is type(samples[1])
    torch.testing.assert_close(*samples, rtol=0, atol=0)


@pytest.mark.parametrize("n_envs", [1, 3])
@pytest.mark.parametrize(
    ("name", "space", "options"),
    [
        ("ReplayBuffer", image(4, 9, 8), {}),
        ("ReplayBuffer", image(9, 8, 3), {"handle_timeout_termination": False}),
        ("ReplayBuffer", image(4, 9, 8), LEAN),
        ("ReplayBuffer", image(9, 8), {}),
        ("ReplayBuffer", image(2, 9, 8, 3), {}),
        ("ReplayBuffer", image(70, 2, 70), {}),
        ("ReplayBuffer", image(128), {}),
        ("ReplayBuffer", spaces.Box(0, 1, (2, 5, 5)), {}),
        ("ReplayBuffer", spaces.Discrete(5), {}),
        ("NStepReplayBuffer", image(4, 9, 8), {"n_steps": 4, "gamma": 0.9}),
        ("DictReplayBuffer", MIXED, {}),
        ("DictReplayBuffer", spaces.Dict(a=image(5, 5, 1), b=image(3, 6, 6)), {}),
        ("DictReplayBuffer", spaces.Dict(a=spaces.Discrete(2)), {}),
    ],
    ids=str,
)
def test_the_same_seed_gives_the_same_samples(name, space, options, n_envs):
    pair = [getattr(m, name)(20, space, ACTIONS, "cpu", n_envs, **options) for m in (ours, theirs)]
    for attribute in ["observation_space", "obs_shape", "buffer_size"]:
        assert getattr(pair[0], attribute) == getattr(pair[1], attribute)
    assert vars(pair[0]).keys() == vars(pair[1]).keys()
    for _ in fill(pair, DummyVecEnv([lambda: Drifting(space)] * n_envs), 30):
        assert_same_samples(*pair)


def test_samples_are_normalised_alike():
    space = image(2, 5, 5)
    envs = DummyVecEnv([lambda: Drifting(space)])
    pair = [module.ReplayBuffer(20, space, ACTIONS, "cpu") for module in (ours, theirs)]
    list(fill(pair, envs, 10))
    normaliser = VecNormalize(envs)
    normaliser.reset()
    assert_same_samples(*pair, normaliser)


def test_samples_share_no_memory_with_the_buffer():
    pair = [module.DictReplayBuffer(9, MIXED, ACTIONS, "cpu") for module in (ours, theirs)]
    list(fill(pair, DummyVecEnv([lambda: Drifting(MIXED)]), 9))
    batch = pair[0].sample(50)
    for tensor in [*batch.observations.values(), batch.actions, batch.rewards, batch.dones]:
        tensor.zero_()
    pair[0].to_torch(pair[0].rewards).zero_()
    assert_same_samples(*pair)


def test_the_classes_are_related_as_theirs_are():
    for name in ours.__all__:
        assert issubclass(getattr(ours, name), getattr(theirs, name))
        assert issubclass(getattr(ours, name), ours.ReplayBuffer)
    with pytest.raises(ValueError, match="does not support optimize_memory_usage"):
        ours.ReplayBuffer(9, image(4, 9, 8), ACTIONS, optimize_memory_usage=True)
    with pytest.raises(AssertionError, match="Dict obs space only"):
        ours.DictReplayBuffer(9, image(4, 9, 8), ACTIONS)


def test_an_image_beside_a_vector_costs_one_plane_a_step():
    space = spaces.Dict(view=image(4, 84, 84), speed=spaces.Box(-1, 1, (3,)))
    buffer, planes = ours.DictReplayBuffer(100, space, ACTIONS, "cpu"), noise(1, 104, 84, 84)
    empty, zero = buffer.observations["view"].nbytes_stored, np.zeros(1)
    steps = [{"view": planes[:, i : i + 4], "speed": np.full((1, 3), 0.5)} for i in range(101)]
    for step in range(100):
        buffer.add(steps[step], steps[step + 1], zero, zero, zero, [{}])
    assert buffer.next_observations["view"].nbytes_stored - empty < 1.5 * planes.nbytes
    sample = buffer.sample(1).observations
    assert (sample["view"].dtype, sample["speed"].dtype) == (torch.uint8, torch.float32)


@pytest.mark.parametrize(("size", "steps"), [(200, 250), (5000, 50)])
def test_saving_never_unpacks_the_frames(size, steps, tmp_path):
    space = spaces.Box(0, 255, (4, 84, 84), np.uint8)
    buffer, zero = ours.ReplayBuffer(size, space, ACTIONS, "cpu"), np.zeros(1)
    for step in range(steps):
        stack = np.zeros((1, *space.shape), np.uint8)
        stack[..., step % 84, :9] = step
        buffer.add(stack, stack[:, ::-1], zero, zero + step, zero, [{}])
    tracemalloc.start()
    save_to_pkl(tmp_path / "buffer", buffer)
    loaded = load_from_pkl(tmp_path / "buffer")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < buffer.observations.nbytes / 4
    assert_same_samples(loaded, buffer)


def test_a_tensor_can_take_what_is_read():
    frames, out = FrameArray((3, 5, 5), layout="HW"), torch.zeros(2, 5, 5, dtype=torch.uint8)
    frames[:] = torch.from_numpy(noise(3, 5, 5))
    assert frames.get(torch.tensor([2, 0]), out=out) is out
    assert np.array_equal(out, noise(3, 5, 5)[[2, 0]])


def pong():
    return VecFrameStack(make_atari_env("ale_py:PongNoFrameskip-v4", 2, seed=0), 4)


def arm():
    return Drifting(image(36, 36, 3), spaces.Box(-1, 1, (2,)))


@pytest.fixture(autouse=True)
def _one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize(
    ("algorithm", "policy", "make_env", "name"),
    [
        (DQN, "CnnPolicy", pong, "ReplayBuffer"),
        (DQN, "CnnPolicy", lambda: Drifting(image(36, 36, 1)), "NStepReplayBuffer"),
        (DQN, "MultiInputPolicy", lambda: Drifting(MIXED), "DictReplayBuffer"),
        (SAC, "CnnPolicy", arm, "ReplayBuffer"),
    ],
    ids=["DQN on Pong", "n-step DQN", "DQN on a Dict", "SAC on pixels"],
)
def test_training_and_resuming_end_with_the_same_weights(
    algorithm, policy, make_env, name, tmp_path
):
    weights = []
    for module in (ours, theirs):
        model = algorithm(
            policy,
            make_env(),
            replay_buffer_class=getattr(module, name),
            buffer_size=40,
            learning_starts=16,
            batch_size=8,
            train_freq=4,
            seed=3,
            device="cpu",
        )
        untrained = copy.deepcopy(model.policy.state_dict())
        model.learn(32)
        model.save_replay_buffer(tmp_path / "buffer")
        model.replay_buffer = None
        model.load_replay_buffer(tmp_path / "buffer")
        assert type(model.replay_buffer) is getattr(module, name)
        model.learn(32, reset_num_timesteps=False)
        weights.append(model.policy.state_dict())
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert not all(map(torch.equal, untrained.values(), weights[0].values()))


def test_the_default_million_transitions_start_and_learn():
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "This system does not have")
        model = DQN("CnnPolicy", pong(), replay_buffer_class=ours.ReplayBuffer, device="cpu")
    model.learn(120)
    frames = model.replay_buffer.observations
    assert frames.shape == (500_000, 2, 4, 84, 84)
    assert model._n_updates > 0
    assert frames.nbytes_stored < 33e6
    assert len(pickle.dumps(frames)) < 1e5
