"""The replay buffers against Stable-Baselines3's own."""

import tracemalloc
import warnings

import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from framewarp import FrameArray
from framewarp.sb3 import buffers as ours
from tests.sb3.replay import (
    ACTIONS,
    GOALS,
    LEAN,
    MIXED,
    Drifting,
    assert_same_samples,
    fill,
    image,
    theirs,
)
from tests.store.play import noise
from tests.support.processes import linux_only, run_python

DEPTH = spaces.Box(0, 9, (16, 16), np.float32)
ZERO = np.zeros(1)


@pytest.mark.parametrize("n_envs", [1, 3])
@pytest.mark.parametrize(
    ("name", "space", "options"),
    [
        ("ReplayBuffer", image(4, 19, 18), {}),
        ("ReplayBuffer", image(19, 18, 3), {"handle_timeout_termination": False}),
        ("ReplayBuffer", image(4, 19, 18), LEAN),
        ("ReplayBuffer", image(19, 18), {}),
        ("ReplayBuffer", image(2, 19, 18, 3), {}),
        ("ReplayBuffer", image(7, 7, 3), {}),
        ("ReplayBuffer", spaces.Box(0, 1, (2, 16, 16)), {}),
        ("ReplayBuffer", spaces.Box(0, 9000, (16, 16, 1), np.uint16), {}),
        ("ReplayBuffer", spaces.Discrete(5), {}),
        ("NStepReplayBuffer", image(4, 19, 18), {"n_steps": 4, "gamma": 0.9}),
        ("DictReplayBuffer", MIXED, {}),
        ("DictReplayBuffer", spaces.Dict(a=image(16, 16, 1), b=image(3, 16, 16), c=DEPTH), {}),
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


@pytest.mark.parametrize("strategy", ["future", "final", "episode"])
def test_her_gives_the_same_samples(strategy):
    envs = DummyVecEnv([lambda: Drifting(GOALS)] * 2)
    options = {"n_envs": 2, "goal_selection_strategy": strategy}
    pair = [m.HerReplayBuffer(60, GOALS, ACTIONS, envs, "cpu", **options) for m in (ours, theirs)]
    assert all(isinstance(frames, FrameArray) for frames in pair[0].observations.values())
    list(fill(pair, envs, 45))
    assert_same_samples(*pair)


def test_a_goal_that_is_the_observation_is_kept_once():
    buffer, frames = ours.HerReplayBuffer(50, GOALS, ACTIONS, None, "cpu"), noise(51, 1, 2, 36, 36)
    empty = buffer.observations["observation"].nbytes_stored
    for step in range(50):
        pair = (dict.fromkeys(GOALS, frame) for frame in frames[step : step + 2])
        buffer.add(*pair, ZERO, ZERO, ZERO, [{}])
    one, *others = (frames.nbytes_stored for frames in buffer.observations.values())
    assert others == [one, one]
    assert one - empty < 2 * frames.nbytes


@pytest.mark.parametrize(
    ("space", "is_packed"),
    [
        (image(16, 16), True),
        *((spaces.Box(0, 9, (1, 16, 16), kind), True) for kind in ("u2", "i2", "f2", "f4")),
        (image(7, 7, 3), False),
        (image(128), False),
        (spaces.Box(0, 1, (4, 376)), False),
        (spaces.Box(0, 1, (16, 16), np.float64), False),
        (spaces.MultiBinary((16, 16)), False),
    ],
    ids=str,
)
def test_what_is_packed(space, is_packed):
    buffer = ours.ReplayBuffer(5, space, ACTIONS, "cpu")
    for column in (buffer.observations, buffer.next_observations):
        assert type(column) is (FrameArray if is_packed else np.ndarray)
        assert (column.shape, column.dtype) == ((5, 1, *space.shape), space.dtype)


def test_frames_under_vec_normalize_are_packed_and_normalised_alike():
    envs = DummyVecEnv([lambda: Drifting(image(3, 64, 64))])
    normaliser = VecNormalize(envs)
    normaliser.reset()
    space = normaliser.observation_space
    pair = [module.ReplayBuffer(100, space, ACTIONS, "cpu") for module in (ours, theirs)]
    list(fill(pair, envs, 100))
    assert_same_samples(*pair, normaliser)
    assert pair[0].observations.nbytes_stored < pair[1].observations.nbytes / 2


@pytest.mark.parametrize("parent", [theirs.ReplayBuffer, theirs.BaseBuffer])
@pytest.mark.parametrize("order", [1, -1])
def test_a_class_mixed_in_sees_the_true_space(parent, order):
    class Mixin(parent):
        def __init__(self, size, space, *args, **kwargs):
            super().__init__(size, space, *args, **kwargs)
            self.seen = space, self.observation_space, self.obs_shape
            self.column = getattr(self, "observations", None)

    space = image(4, 84, 84)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        buffer = type("Mixed", (ours.ReplayBuffer, Mixin)[::order], {})(10**6, space, ACTIONS)
    assert buffer.seen == (space, space, space.shape)
    assert buffer.observations.shape == (10**6, 1, 4, 84, 84)
    if parent is theirs.ReplayBuffer:
        assert buffer.column is buffer.observations


def contents(buffer):
    columns = [buffer.actions, buffer.rewards, buffer.dones, buffer.timeouts]
    for part in (buffer.observations, getattr(buffer, "next_observations", {})):
        columns += part.values() if isinstance(part, dict) else [part]
    return [buffer.pos, buffer.full, *map(np.array, columns)]


@pytest.mark.parametrize(
    ("name", "space", "options"),
    [
        ("ReplayBuffer", image(2, 36, 36), {}),
        ("ReplayBuffer", image(2, 36, 36), LEAN),
        ("ReplayBuffer", image(2, 6, 6), {}),
        ("DictReplayBuffer", MIXED, {}),
    ],
    ids=["plain", "lean", "tiny", "Dict"],
)
@pytest.mark.parametrize(
    ("argument", "spoil", "error"),
    [
        (1, lambda view: view[..., 1:], ValueError),
        (1, lambda view: view / 2, TypeError),
        (1, lambda view: np.full(view.shape, 999), ValueError),
        (3, lambda reward: np.zeros(5), ValueError),
        (4, lambda done: np.array(["no"]), ValueError),
    ],
    ids=["shape", "floats", "999", "reward", "done"],
)
def test_a_refused_add_changes_nothing(name, space, options, argument, spoil, error):
    buffer = getattr(ours, name)(6, space, ACTIONS, "cpu", **options)
    envs = DummyVecEnv([lambda: Drifting(space)])
    list(fill([buffer], envs, 11))
    before = contents(buffer)
    transition = [envs.reset(), envs.reset(), ZERO + 2, ZERO + 7, ZERO + 1, [{}]]
    if isinstance(transition[argument], dict):
        transition[argument]["view"] = spoil(transition[argument]["view"])
    else:
        transition[argument] = spoil(transition[argument])
    with pytest.raises(error):
        buffer.add(*transition)
    np.testing.assert_equal(contents(buffer), before)


@pytest.mark.parametrize(
    ("action", "done", "error"),
    [(np.zeros(3), ZERO, ValueError), (np.zeros(2), ZERO + 1, IndexError)],
)
def test_a_refused_add_changes_no_episode_of_her(action, done, error):
    envs = DummyVecEnv([lambda: Drifting(GOALS)] * 2)
    buffer = ours.HerReplayBuffer(40, GOALS, ACTIONS, envs, "cpu", 2, copy_info_dict=True)
    episodes, at_risk = (
        (buffer.ep_length, buffer.ep_start, buffer._current_ep_start, buffer.infos),
        0,
    )
    for _ in fill([buffer], envs, 45):
        before = [column.copy() for column in episodes]
        at_risk += buffer.ep_length[buffer.pos].max() > 1
        goals = {key: np.zeros((2, *space.shape), np.uint8) for key, space in GOALS.items()}
        with pytest.raises(error):
            buffer.add(goals, goals, action, ZERO, done, [{"new": 1}] * 2)
        assert all(map(np.array_equal, episodes, before))
    assert at_risk


@linux_only
def test_an_add_without_memory_changes_nothing():
    assert (
        run_python("""
        import resource
        import numpy as np
        from gymnasium import spaces
        from framewarp.sb3.buffers import ReplayBuffer

        space, zero = spaces.Box(0, 255, (4, 84, 84), np.uint8), np.zeros(1)
        buffer, rng = ReplayBuffer(3000, space, spaces.Discrete(4), "cpu"), np.random.default_rng(0)
        old = np.ones((1, *space.shape), np.uint8)
        for _ in range(buffer.buffer_size):
            buffer.add(old, old, zero, zero, zero, [{}])
        limits = resource.getrlimit(resource.RLIMIT_AS)
        new, whole = rng.integers(0, 256, (2, *old.shape), np.uint8), 0
        for room in range(10):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + room * 300_000, limits[1]))
            try:
                while buffer.pos < 2900:
                    new[:] = rng.integers(0, 256, new.shape, np.uint8)
                    buffer.add(*new, zero, zero + 1, zero, [{}])
            except MemoryError:
                resource.setrlimit(resource.RLIMIT_AS, limits)
                pair = buffer.observations[buffer.pos], buffer.next_observations[buffer.pos]
                whole += np.array_equal(pair, [old, old]) and not buffer.rewards[buffer.pos]
        print(whole)
    """)
        == "10"
    )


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
