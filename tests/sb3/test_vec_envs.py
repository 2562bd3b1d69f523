"""ParallelVecEnv against DummyVecEnv, and SubprocVecEnv against its namesake."""

import copy
import os
import pickle
from contextlib import closing, contextmanager
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common import vec_env as upstream
from stable_baselines3.common.monitor import Monitor

from framewarp.sb3.vec_env import ParallelVecEnv, SubprocVecEnv, VecFrameStack
from tests.vector.envs import Reuser, Toy, throw, toy_with
from tests.vector.oracle import QUICKEST, assert_same, eventually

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


def misfit(change=lambda seen: seen.astype(np.int64)):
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
        partial(misfit, lambda seen: seen[None]),
    ],
)
def test_results(kind, env_fn):
    with pair(kind, [env_fn] * 3) as (ours, theirs):
        assert assert_same_run(ours, theirs, 15) > 0


@every_kind
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda seen: seen + 0.5, TypeError, "dtype float64, but its space declares uint8"),
        (lambda seen: np.full_like(seen, 999, np.uint16), ValueError, "999, which the uint8"),
        (lambda seen: seen[0], ValueError, r"shape \(3,\), but its space declares \(2, 3\)"),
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
    with closing(ParallelVecEnv([old], num_workers=1)) as envs:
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
        if kind != "one process":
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


def test_in_one_process_all_is_live_and_can_be_stored():
    def use(envs):
        value = []
        envs.set_attr("on_close", value)
        envs.seed(0)
        envs.reset()
        envs.step(ACTIONS)
        twins = envs, copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))
        buffers = [[one.buf_obs, one.buf_rews, one.buf_dones, one.buf_infos] for one in twins]
        return [
            copy.deepcopy(buffers),
            envs.get_attr("on_close", 1)[0] is value,
            envs.get_attr("unwrapped") == envs.envs,
            [one.step(ACTIONS) for _ in range(9) for one in twins],
        ]

    with pair("one process", TOYS) as (ours, theirs):
        assert_same(use(ours), use(theirs))


def test_envs_in_workers_cannot_be_had():
    with closing(KINDS["two processes"][0](TOYS)) as envs:
        assert os.getpid() not in envs.env_method("pid")
        with pytest.raises(AttributeError, match="num_workers=1"):
            envs.envs[0]


@pytest.mark.parametrize("kind", ["two processes", "subproc"])
def test_workers_step_before_the_wait_and_take_calls_meanwhile(kind, tmp_path):
    with pair(kind, TOYS) as (ours, theirs):
        assert_same_run(ours, theirs, 1)
        ours.set_attr("on_step", (tmp_path / "stepped").touch, indices=0)
        ours.step_async(ACTIONS)
        eventually((tmp_path / "stepped").exists)
        assert ours.get_attr("steps") == [2, 2, 2]
        with pytest.raises(gym.error.AlreadyPendingCallError):
            ours.step_async(ACTIONS)
        assert_same(ours.step_wait(), theirs.step(ACTIONS))


def test_the_frame_stack_passes_both_halves_on(tmp_path):
    with pair("two processes", TOYS) as (ours, theirs):
        ours, theirs = VecFrameStack(ours, 2), upstream.VecFrameStack(theirs, 2)
        for envs in ours, theirs:
            envs.seed(0)
            envs.reset()
        ours.set_attr("on_step", (tmp_path / "stepped").touch)
        ours.step_async(ACTIONS)
        eventually((tmp_path / "stepped").exists)
        assert_same(ours.step_wait(), theirs.step(ACTIONS))


@every_kind
def test_the_last_frame_of_an_env_that_reuses_its_array(kind):
    with closing(KINDS[kind][0]([Reuser] * 2)) as envs:
        envs.reset()
        steps = [envs.step(np.ones((2, 1), int)) for _ in range(3)]
    observations, _, _, infos = steps[1]
    assert observations.tolist() == [[0], [0]]
    assert [(info["terminal_observation"].item(), info["age"]) for info in infos] == [(2, 2)] * 2
    assert "terminal_observation" not in steps[2][3][0]


@every_kind
def test_a_wrapper_that_cannot_be_imported_is_found(kind):
    class Local(gym.Wrapper):
        pass

    with closing(KINDS[kind][0]([Toy, lambda: Local(Toy())])) as envs:
        assert envs.env_is_wrapped(Local) == [False, True]


def test_one_env_given_twice():
    env = Toy()
    with pytest.raises(ValueError, match="same instance"):
        ParallelVecEnv([lambda: env] * 2, num_workers=1)


def test_by_default_subproc_starts_fresh_processes_that_need_no_pytorch():
    with closing(SubprocVecEnv([lambda: Toy()])) as envs:
        assert envs.env_method("pid") == [envs.processes[0].pid] != [os.getpid()]
        assert envs.env_method("run", lambda _: "torch" in __import__("sys").modules) == [False]
        envs.processes[0].terminate()
        eventually(lambda: not envs.processes[0].is_alive())
