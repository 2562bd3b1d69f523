"""Results equal SyncVectorEnv's."""

from copy import deepcopy
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given
from hypothesis import strategies as st

from tests.vector.envs import Reuser, Toy, Words
from tests.vector.oracle import (
    START_METHODS,
    assert_equals_sync,
    assert_same,
    assert_same_run,
    parallel,
)

TOYS = [partial(Toy, index) for index in range(5)]
SPACES = {
    "box": spaces.Box(-1, 1, (3, 2)),
    "scalar box": spaces.Box(-1, 1, (), np.float64),
    "empty box": spaces.Box(-1, 1, (0,)),
    "bool box": spaces.Box(0, 1, (3,), np.bool_),
    "discrete": spaces.Discrete(5, start=-2),
    "multi-discrete": spaces.MultiDiscrete([[2, 3], [4, 5]]),
    "multi-binary": spaces.MultiBinary(3),
    "text": spaces.Text(6),
    "sequence": spaces.Sequence(spaces.Discrete(3)),
    "stacked sequence": spaces.Sequence(spaces.Box(0, 1, (2,)), stack=True),
    "graph": spaces.Graph(spaces.Box(0, 1, (2,)), spaces.Discrete(3)),
    "one of": spaces.OneOf([spaces.Discrete(2), spaces.Box(0, 1, (2,))]),
    "nested": spaces.Dict(
        z=spaces.Tuple([spaces.Discrete(2), spaces.Text(3), spaces.Dict(x=spaces.MultiBinary(1))]),
        a=spaces.Box(0, 255, (5, 3), np.uint8),
    ),
}
INFOS = {
    "none": lambda env: {},
    "numbers": lambda env: {"i": env.steps, "f": 0.5, "b": env.index > 1, "n": np.float32(0.1)},
    "padded": lambda env: {
        "b": True,
        "h": np.float16(env.index),
        "u": np.uint64(2**63),
        "c": False,
    },
    "runs differ": lambda env: {"x": [np.int8(1), np.int8(2), 3.5, 4.5, "5"][env.index]},
    "numpy bool": lambda env: {"b": np.bool_(env.index % 2)},
    "types differ": lambda env: {"x": [1, 2.5, True, np.int8(3), 0.25][env.index]},
    "orders differ": lambda env: {"a": 1, "b": 2} if env.index % 2 else {"b": 3, "a": 4},
    "keys differ": lambda env: {f"k{(env.index + env.steps) % 3}": env.steps},
    "nested": lambda env: {"a": {"b": {"c": env.steps}, "e": {}} if env.index % 2 else {"d": 1.0}},
    "form changes": lambda env: [{"a": 1}, {"a": 1.5}, {"b": 1.5}, {}][env.steps % 4],
    "arrays": lambda env: {"a": np.full((2, 2), env.steps, np.int16)},
    "objects": lambda env: {"s": "text", "l": [env.index], "t": (1, 2), "n": None},
    "odd keys": lambda env: {"a": 1, "_a": env.index, 7: 2},
    "own final_obs": lambda env: {"final_obs": env.steps},
}


@pytest.mark.slow
@pytest.mark.parametrize("context", START_METHODS)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_lambdas_under_every_start_method(mode, context):
    space = SPACES["nested"]
    env_fns = [lambda i=i: Toy(i, deepcopy(space), deepcopy(space)) for i in range(5)]
    assert_equals_sync(env_fns, mode, context=context, num_workers=3)


@pytest.mark.slow
@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("num_workers", [1, 2, 3, 4, 5, 9, None])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_any_number_of_workers(mode, num_workers, copy):
    assert_equals_sync(TOYS, mode, num_workers=num_workers, copy=copy)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("name", SPACES)
def test_every_space(name, mode):
    space = SPACES[name]
    assert_equals_sync([lambda: Toy(0, deepcopy(space), deepcopy(space))] * 3, mode)


def test_a_custom_space():
    with parallel([lambda: Toy(0, Words(), Words())] * 3) as envs:
        expected = tuple(Toy(0, Words()).reset(seed=seed)[0] for seed in range(3))
        assert envs.reset(seed=0)[0] == expected
        assert list(envs.step(("a", "b", "c"))[4]["action"]) == ["'a'", "'b'", "'c'"]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("name", INFOS)
def test_every_kind_of_info(name, mode):
    assert_equals_sync([partial(Toy, i, make_info=INFOS[name]) for i in range(5)], mode)


_NUMBERS = st.integers(-99, 99) | st.floats(-99, 99) | st.booleans()
_VALUES = _NUMBERS | _NUMBERS.map(np.float32) | _NUMBERS.map(np.int16)


@given(st.lists(st.dictionaries(st.sampled_from("ab"), _VALUES), min_size=1, max_size=3))
def test_arbitrary_tables_of_numbers(infos):
    env_fns = [partial(Toy, make_info=lambda _, info=info: info) for info in infos]
    with parallel(env_fns, num_workers=1) as ours:
        assert_same(ours.reset(seed=0), SyncVectorEnv(env_fns).reset(seed=0))


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        list,
        np.asfortranarray,
        lambda actions: actions[::-1],
        lambda actions: actions[:, :1],
        *(
            lambda actions, dtype=dtype: actions.astype(dtype)
            for dtype in ("f8", "f2", ">f4", "i1", "?", "O", np.longdouble)
        ),
    ],
)
def test_actions_arrive_as_they_were_given(convert):
    env_fns = [lambda: Toy(action_space=spaces.Box(-9, 9, (2,)))] * 3
    with parallel(env_fns) as ours:
        assert_same_run(ours, SyncVectorEnv(env_fns), 5, convert)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1", "Blackjack-v1", "FrozenLake-v1"])
def test_gymnasium_envs(env_id, mode):
    assert_equals_sync([partial(gym.make, env_id, max_episode_steps=12)] * 3, mode)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_reset_masks_seed_lists_and_options(mode):
    theirs = SyncVectorEnv(TOYS, autoreset_mode=mode)
    rng = np.random.default_rng(0)
    with parallel(TOYS, autoreset_mode=mode, num_workers=3) as ours:
        assert_same(ours.reset(seed=1), theirs.reset(seed=1))
        for _ in range(30):
            actions = rng.integers(3, size=5)
            result, expected = ours.step(actions), theirs.step(actions)
            assert_same(result, expected)
            result[0][...] = 0  # The caller's to change.
            mask = rng.permutation([True, True, False, False, False])
            if mode is AutoresetMode.DISABLED:
                mask |= expected[2] | expected[3]
            seeds = [3, None, 4, None, 5]
            assert_same(
                ours.reset(seed=seeds, options={"reset_mask": mask, "level": 2}),
                theirs.reset(seed=seeds, options={"reset_mask": mask, "level": 2}),
            )


def test_under_gymnasium_vector_wrappers():
    def wrap(envs):
        return gym.wrappers.vector.NormalizeReward(gym.wrappers.vector.NormalizeObservation(envs))

    env_fns = [partial(gym.make, "CartPole-v1")] * 3
    with parallel(env_fns) as ours:
        assert assert_same_run(wrap(ours), wrap(SyncVectorEnv(env_fns)), 50) > 0


def test_results_never_change_afterwards():
    with parallel(TOYS) as envs:
        results = [envs.reset(seed=0), envs.step(np.zeros(5, int))]
        kept = deepcopy(results)
        envs.step(np.ones(5, int))
        envs.reset(seed=1)
    assert_same(results, kept)


def test_without_copy_observations_are_one_buffer_that_outlives_close():
    with parallel(TOYS, copy=False) as envs:
        first = envs.reset(seed=0)[0]
        second = envs.step(np.zeros(5, int))[0]
        kept = second.copy()
    del envs
    assert np.shares_memory(first, second)
    assert_same(first, kept)


@pytest.mark.parametrize("num_workers", [1, 2])
def test_an_env_that_reuses_its_objects(num_workers):
    with parallel([Reuser] * 2, autoreset_mode="SameStep", num_workers=num_workers) as envs:
        envs.reset()
        first = envs.step(np.array([[3], [4]]))[4]
        observations, *_, last = envs.step(np.array([[5], [6]]))
    if num_workers > 1:  # Without any, it is the env's own list, as in `SyncVectorEnv`.
        assert np.array(list(first["actions"])).tolist() == [[[3]], [[4]]]
    assert np.array(list(last["final_info"]["actions"])).tolist() == [[[3], [5]], [[4], [6]]]
    assert last["final_info"]["age"].tolist() == [2, 2]
    assert np.stack(last["final_obs"]).tolist() == [[2], [2]]
    assert observations.tolist() == [[0], [0]]
