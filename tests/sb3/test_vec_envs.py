"""ParallelVecEnv against DummyVecEnv, and SubprocVecEnv against its namesake."""

import copy
import os
from contextlib import closing, contextmanager
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common import vec_env as upstream
from stable_baselines3.common.monitor import Monitor

from framewarp.sb3.vec_env import ParallelVecEnv, SubprocVecEnv
from tests.vector.envs import Toy, throw, toy_with
from tests.vector.oracle import QUICKEST, assert_same

TOYS = [partial(Toy, index) for index in range(3)]
ACTIONS = np.zeros(3, int)
KINDS = {
    "one process": (partial(ParallelVecEnv, num_workers=1), upstream.DummyVecEnv),
    "two processes": (
        partial(ParallelVecEnv, num_workers=2, context=QUICKEST),
        upstream.DummyVecEnv,
    ),
    "subproc": (
        partial(SubprocVecEnv, start_method=QUICKEST),
        partial(upstream.SubprocVecEnv, start_method=QUICKEST),
    ),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


@contextmanager
def pair(kind, env_fns):
    ours, theirs = KINDS[kind]
    with closing(ours(env_fns)) as one, closing(theirs(env_fns)) as other:
        yield one, other


def assert_same_run(ours, theirs, steps):
    """Returns how many episodes ended."""
    for envs in ours, theirs:
        envs.seed(5)
        envs.set_options([{"level": 1}, *[{}] * (envs.num_envs - 1)])
    for _ in range(2):  # The second has neither seeds nor options.
        assert_same(ours.reset(), theirs.reset())
        assert_same(ours.reset_infos, theirs.reset_infos)
    theirs.action_space.seed(0)
    results, expected = [], []
    for _ in range(steps):
        actions = np.array([theirs.action_space.sample() for _ in range(theirs.num_envs)])
        results.append(ours.step(actions))
        expected.append(copy.deepcopy(theirs.step(actions)))
        assert_same(ours.reset_infos, theirs.reset_infos)
    assert_same(results, expected)  # Only now, since no later step may change them.
    return sum(dones.sum() for _, _, dones, _ in expected)


def misfit(change=lambda seen: seen // 2.0):
    """Its space says uint8, whatever `change` returns."""
    return gym.wrappers.TransformObservation(Toy(), change, None)


@every_kind
@pytest.mark.parametrize(
    "env_fn",
    [
        lambda: Toy(0, None, spaces.Box(-1, 1, (2,))),
        lambda: Toy(0, spaces.Discrete(5)),
        lambda: Toy(0, spaces.Dict(z=spaces.MultiBinary(2), a=spaces.Box(0, 1, (2,)))),
        lambda: Toy(0, spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (2,))])),
        misfit,
    ],
)
def test_results(kind, env_fn):
    with pair(kind, [env_fn] * 3) as (ours, theirs):
        assert assert_same_run(ours, theirs, 15) > 0


@every_kind
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda seen: seen + 0.5, TypeError, "dtype float64, .* uint8 of its space"),
        (lambda seen: seen[0], ValueError, r"shape \(3,\), but its space has \(2, 3\)"),
    ],
)
def test_an_observation_that_its_space_cannot_hold(kind, change, error, message):
    with closing(KINDS[kind][0]([Toy, partial(misfit, change)])) as envs:
        with pytest.raises(error, match=f"{message}.*env 1"):
            envs.reset()
        with pytest.raises(error, match=f"{message}.*env 1"):
            envs.step(ACTIONS[:2])


def test_an_env_of_the_old_gym_api():
    old = partial(toy_with, 0, reset=lambda **_: 0, step=lambda _: (0, 0.0, False, {}))
    with closing(ParallelVecEnv([old])) as envs:
        for call in envs.reset, partial(envs.step, [0]):
            with pytest.raises(ValueError, match="old Gym API"):
                call()


@every_kind
def test_attributes_and_methods(kind):
    def use(envs):
        envs.set_attr("steps", 7, indices=[0, 2])
        return [
            *(getattr(envs, name) for name in ["num_envs", "metadata", "render_mode"]),
            *(envs.get_attr("index", indices) for indices in [None, 1, -1, [2, 0, 2], []]),
            envs.get_attr("steps"),
            envs.env_method("get_wrapper_attr", name="index", indices=range(1, 3)),
            [envs.has_attr("index"), envs.has_attr("missing"), envs.has_attr("rewards")],
            envs.env_is_wrapped(Monitor),
            envs.get_images(),
            envs.render(),
        ]

    with pair(kind, [*TOYS[:2], lambda: Monitor(Toy(2))]) as (ours, theirs):
        assert isinstance(ours, type(theirs))
        assert_same(use(ours), use(theirs))
        with pytest.raises(IndexError, match="below 3, got 3"):
            ours.get_attr("index", 3)
        with pytest.raises(AttributeError, match="missing"):
            ours.get_attr("missing")
        with pytest.raises(TypeError, match="cannot be copied"):
            copy.deepcopy(ours)
        ours.step_async(ACTIONS)
        ours.close()


@every_kind
def test_an_envs_error_names_it_and_a_reset_may_follow(kind):
    faulty = partial(toy_with, 2, on_step=lambda: throw(ValueError("bad move")))
    with closing(KINDS[kind][0]([*TOYS[:2], faulty])) as envs:
        envs.reset()
        with pytest.raises(ValueError, match=r"bad move \(in env 2\)"):
            envs.step(ACTIONS)
        envs.step_async(ACTIONS)  # As if Ctrl-C had come before the wait.
        assert envs.reset().shape == (3, 2, 3)


def test_envs_in_one_process_can_be_replaced_and_used_after_close():
    with pair("one process", TOYS) as (ours, theirs):
        for envs in ours, theirs:
            envs.envs = envs.envs[::-1]
            envs.envs[0] = gym.wrappers.TransformReward(envs.envs[0], float.__neg__)
            envs.close()
        assert_same_run(ours, theirs, 3)
        assert ours.get_attr("index") == [2, 1, 0]


def test_only_the_callers_envs_can_be_had():
    with closing(KINDS["two processes"][0](TOYS)) as envs:
        envs.envs[0] = Toy(9)
        assert (len(envs.envs), envs.envs[0].index, envs.get_attr("index")) == (3, 9, [9, 1, 2])
        with pytest.raises(RuntimeError, match=r"envs\[1\] lives in a worker"):
            envs.envs[1]
        with pytest.raises(AttributeError, match="num_workers=1"):
            envs.envs = []


def test_one_env_given_twice():
    env = Toy()
    with pytest.raises(ValueError, match="same instance"):
        ParallelVecEnv([lambda: env] * 2, num_workers=1)


def test_by_default_subproc_starts_fresh_processes_that_need_no_pytorch():
    with closing(SubprocVecEnv([lambda: Toy()])) as envs:
        assert envs.env_method("pid") == [envs.processes[0].pid] != [os.getpid()]
        assert envs.env_method("run", lambda _: "torch" in __import__("sys").modules) == [False]
