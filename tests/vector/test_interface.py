"""What code written for AsyncVectorEnv relies on."""

import copy
import gc
import multiprocessing
import os
import pickle
import socket
import threading
import time
from functools import partial

import numpy as np
import pytest
from gymnasium import error, spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from framewarp.vector import ParallelVectorEnv
from tests.vector.envs import Toy, hang, run_a_child, toy_with
from tests.vector.oracle import (
    QUICKEST,
    START_METHODS,
    assert_same,
    assert_same_run,
    eventually,
    parallel,
)

TOYS = [partial(Toy, index) for index in range(4)]
ACTIONS = np.zeros(4, int)


@pytest.fixture(params=[1, 2])
def envs(request):
    with parallel(TOYS, num_workers=request.param) as made:
        yield made


def test_attributes(envs):
    theirs = SyncVectorEnv(TOYS)
    assert isinstance(envs, VectorEnv)
    assert repr(envs) == "ParallelVectorEnv(num_envs=4)"
    for name in (
        *("observation_space", "single_observation_space", "action_space", "single_action_space"),
        *("num_envs", "metadata", "render_mode", "autoreset_mode", "copy", "env_fns", "closed"),
    ):
        assert getattr(envs, name) == getattr(theirs, name)
    assert envs.metadata is not Toy.metadata
    assert_same(envs.render(), theirs.render())


def test_an_assignment_takes_effect_or_is_refused(envs):
    envs.autoreset_mode = "SameStep"
    assert assert_same_run(envs, SyncVectorEnv(TOYS, autoreset_mode="SameStep"), 20) > 0
    envs.copy = False
    assert np.shares_memory(envs.reset()[0], envs.reset()[0])
    with pytest.raises(AttributeError):
        envs.num_workers = 3


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_with_workers_a_copy_is_refused_and_the_original_goes_on(duplicate):
    with parallel(TOYS) as envs:
        with pytest.raises(TypeError, match="ParallelVectorEnv cannot be copied"):
            duplicate(envs)
        gc.collect(0)
        assert envs.get_attr("index") == (0, 1, 2, 3)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_without_workers_a_copy_plays_on_as_syncs_does(duplicate):
    def play_on(envs):
        envs.reset(seed=0)
        while not np.any(envs.step(ACTIONS)[2:4]):
            pass
        twin = duplicate(envs)
        mask = {"reset_mask": np.array([True, False, False, False])}
        results = [duplicate(envs).reset(options=mask)]
        return results + [one.step(ACTIONS) for _ in range(5) for one in (twin, envs)]

    assert_same(play_on(ParallelVectorEnv(TOYS, num_workers=1)), play_on(SyncVectorEnv(TOYS)))


def test_without_workers_all_is_live_as_in_sync():
    def use(envs):
        value, options = {"seen": []}, {"level": []}
        envs.envs[1] = Toy(9)
        envs.envs[0].index = 8
        envs.set_attr("steps", value)
        envs.call("run", lambda env, seen: seen.append(env.index), value["seen"])
        envs.close()
        return [
            value,
            envs.get_attr("steps")[3] is value,
            envs.np_random[2] is envs.envs[2].np_random,
            envs.single_action_space is envs.envs[0].action_space,
            envs.reset(seed=0, options=options),
            envs.call("reset", seed=1),
            envs.closed,
        ]

    assert_same(use(ParallelVectorEnv(TOYS, num_workers=1)), use(SyncVectorEnv(TOYS)))


def test_with_workers_there_are_no_envs_to_have():
    with parallel(TOYS) as envs:
        assert not hasattr(envs, "envs")
        with pytest.raises(AttributeError, match="num_workers=1"):
            envs.envs = []
        with pytest.raises(ValueError, match="cannot run 'step'"):
            envs.call("step", 0)


def test_observation_modes():
    def within(reach, shape=(2,)):
        return lambda: Toy(0, spaces.Box(-reach, reach, shape))

    env_fns = [within(1), within(2), within(3)]
    for mode in "different", (spaces.Box(-9, 9, (3, 2)), spaces.Box(-9, 9, (2,))):
        theirs = SyncVectorEnv(env_fns, observation_mode=mode)
        with parallel(env_fns, observation_mode=mode) as ours:
            assert ours.observation_space == theirs.observation_space
            assert ours.single_observation_space == theirs.single_observation_space
            assert_same_run(ours, theirs, 5)
        with pytest.raises(RuntimeError, match=r"shape and dtype .* env 1 has"):
            parallel([within(1), within(1, (3,))], observation_mode=mode)
    with pytest.raises(RuntimeError, match="observation_mode='different'"):
        parallel(env_fns)
    with pytest.raises(RuntimeError, match=r"same observation_space.*float32\)$"):
        parallel([within(1), within(1, (3,))])


@pytest.mark.parametrize("daemon", [True, False])
def test_daemon(daemon):
    with parallel(TOYS[:2], daemon=daemon) as envs:
        assert envs.call("run", lambda _: multiprocessing.current_process().daemon)[1] is daemon


def test_a_reset_mask_stays_in_the_options_and_reaches_no_env(envs):
    envs.reset()
    options = {"reset_mask": np.array([True, False, False, True]), "level": 2}
    for _ in range(2):
        seen = envs.reset(options=options)[1]["options"]
        assert seen.tolist() == ["{'level': 2}", None, None, "{'level': 2}"]


def test_generators(envs):
    envs.reset(seed=np.int64(7))
    assert envs.np_random_seed == (7, 8, 9, 10)
    expected = [np.random.default_rng(seed).random() for seed in range(7, 11)]
    assert [generator.random() for generator in envs.np_random] == expected


@pytest.mark.parametrize("context", START_METHODS)
def test_call_takes_lambdas(context):
    with parallel(TOYS, context=multiprocessing.get_context(context)) as envs:
        assert envs.call("run", lambda env, a, b: env.index * a + b, 10, b=1) == (1, 11, 21, 31)


def test_get_and_set_attr(envs):
    envs.set_attr("index", 9)
    assert envs.get_attr("index") == (9, 9, 9, 9)
    envs.set_attr("index", [4, 3, 2, 1])
    assert envs.call("index") == (4, 3, 2, 1)


@pytest.mark.parametrize("envs", [2], indirect=True)
def test_no_env_in_a_worker_shares_a_value_with_another(envs):
    value = {"seen": []}
    envs.set_attr("steps", value)
    envs.call("run", lambda env: env.steps["seen"].append(env.index))
    envs.get_attr("steps")[0]["seen"].clear()
    assert envs.get_attr("steps") == tuple({"seen": [index]} for index in range(4))
    assert value == {"seen": []}


def test_one_worker_needs_nothing_pickled():
    lock = threading.Lock()
    with parallel([lambda: toy_with(0, lock=lock)], num_workers=1, context="spawn") as envs:
        assert envs.get_attr("lock") == (lock,)


@pytest.mark.parametrize(
    ("num_workers", "shares"), [(2, [2, 2]), (3, [1, 1, 2]), (9, [1, 1, 1, 1])]
)
def test_there_are_that_many_workers_and_the_caller_holds_no_env(num_workers, shares):
    before = len(multiprocessing.active_children())
    with parallel(TOYS, num_workers=num_workers) as envs:
        pids = envs.call("pid")
        assert os.getpid() not in pids
        assert [pids.count(pid) for pid in dict.fromkeys(pids)] == shares
        assert envs.num_workers == len(shares)
        assert len(multiprocessing.active_children()) - before == len(shares)
    assert len(multiprocessing.active_children()) == before


def count_processes(num_workers):
    with parallel(TOYS, num_workers=num_workers) as envs:
        return len(set(envs.call("pid")))


def test_in_a_daemonic_process():
    with multiprocessing.get_context(QUICKEST).Pool(1) as pool:
        assert pool.apply(count_processes, [None]) == 1
        with pytest.raises(ValueError, match=r"num_workers must be 1 in a daemonic .* got 2"):
            pool.apply(count_processes, [2])


def test_envs_may_start_processes():
    with parallel(TOYS[:2]) as envs:
        assert envs.call("run", run_a_child) == (0, 0)


def test_a_default_socket_timeout_does_not_reach_the_pipes():
    socket.setdefaulttimeout(5)
    try:
        with parallel(TOYS) as envs:
            time.sleep(0.05)
            assert envs.call("run", lambda _: bytes(2**21)) == (bytes(2**21),) * 4
    finally:
        socket.setdefaulttimeout(None)


@pytest.mark.parametrize("convert", [np.array, list])
def test_async_halves(envs, convert):
    theirs = SyncVectorEnv(TOYS)
    envs.reset_async(seed=3)
    assert_same(envs.reset_wait(timeout=60), theirs.reset(seed=3))
    actions = convert([0, 1, 2, 1])
    expected = theirs.step(actions)
    envs.step_async(actions)
    actions[:] = [2, 2, 2, 2]
    assert_same(envs.step_wait(timeout=60), expected)
    envs.call_async("steps")
    assert envs.call_wait() == (1, 1, 1, 1)


def test_calls_out_of_turn(envs):
    for wait in envs.reset_wait, envs.step_wait, envs.call_wait:
        with pytest.raises(error.NoAsyncCallError):
            wait()
    envs.reset_async()
    for start in envs.reset_async, envs.render, partial(envs.step, ACTIONS):
        with pytest.raises(error.AlreadyPendingCallError):
            start()
    with pytest.raises(error.NoAsyncCallError):
        envs.step_wait()
    envs.reset_wait()
    envs.close()
    envs.close()


def test_workers_cannot_be_used_after_close():
    with parallel(TOYS) as envs:
        pass
    for use in envs.reset, envs.step_wait, envs.render, partial(envs.step, ACTIONS):
        with pytest.raises(error.ClosedEnvironmentError):
            use()


@pytest.mark.parametrize(("num_workers", "slow"), [(1, 0), (2, 0), (2, 3)])
@pytest.mark.parametrize("wait_again", [True, False])
def test_after_a_timeout_wait_again_or_move_on(num_workers, slow, wait_again, tmp_path):
    def stall():
        time.sleep(0.02)
        while num_workers > 1 and not (tmp_path / "go").exists():
            time.sleep(0.01)

    theirs = SyncVectorEnv(TOYS)
    with parallel(TOYS, num_workers=num_workers) as envs:
        envs.set_attr("on_step", [stall if index == slow else None for index in range(4)])
        assert_same(envs.reset(seed=0), theirs.reset(seed=0))
        envs.step_async(ACTIONS)
        with pytest.raises(multiprocessing.TimeoutError, match="step_wait"):
            envs.step_wait(timeout=0.01)
        (tmp_path / "go").touch()
        if wait_again:
            assert_same(envs.step_wait(), theirs.step(ACTIONS))
        assert_same(envs.reset(seed=1), theirs.reset(seed=1))


def test_the_calls_after_a_timeout_keep_theirs():
    with parallel(TOYS) as envs:
        envs.set_attr("on_step", [hang, None, None, None])
        envs.reset()
        large = {"options": {"map": bytes(2**22)}}
        for name, arguments in [("step", {"actions": ACTIONS}), ("reset", large)] * 2:
            getattr(envs, f"{name}_async")(**arguments)
            for timeout in 0.01, 0:
                with pytest.raises(multiprocessing.TimeoutError, match=f"{name}_wait"):
                    getattr(envs, f"{name}_wait")(timeout)
        envs.close(timeout=0)


def test_every_env_steps_before_the_wait(tmp_path):
    marks = [tmp_path / str(index) for index in range(4)]
    with parallel(TOYS) as envs:
        envs.set_attr("on_step", [mark.touch for mark in marks])
        envs.reset()
        envs.step_async(ACTIONS)
        eventually(lambda: all(mark.exists() for mark in marks))
        envs.step_wait()


@pytest.mark.parametrize(
    ("env_fns", "options", "kind", "message"),
    [
        ([], {}, ValueError, "env_fns must hold at least one"),
        (Toy, {}, TypeError, "env_fns must be a list"),
        ([Toy, Toy()], {}, TypeError, r"env_fns\[1\] must be a function"),
        (TOYS, {"num_workers": 0}, ValueError, "num_workers must be at least 1, got 0"),
        (TOYS, {"num_workers": 2.0}, TypeError, "num_workers must be an integer, got 2.0"),
        (TOYS, {"autoreset_mode": "never"}, ValueError, "'never' is not a valid AutoresetMode"),
        (TOYS, {"isolate": True, "num_workers": 2}, ValueError, "leave out num_workers; got 2"),
        (TOYS, {"observation_mode": "any"}, ValueError, "observation_mode must be .* 'any'"),
        (TOYS, {"observation_mode": (1, 2)}, TypeError, "must be spaces"),
        (TOYS, {"context": 1}, ValueError, "context must be a start method"),
        (TOYS, {"context": "thread"}, ValueError, "context for 'thread'"),
    ],
)
def test_bad_constructor_arguments(env_fns, options, kind, message):
    with pytest.raises(kind, match=message):
        ParallelVectorEnv(env_fns, **{"context": QUICKEST, **options})


def masked(mask):
    return lambda envs: envs.reset(options={"reset_mask": mask})


@pytest.mark.parametrize(
    ("misuse", "kind", "message"),
    [
        (lambda envs: envs.reset(seed=[1, 2]), ValueError, "seed .* 4 envs, got 2"),
        (lambda envs: envs.reset(seed=1.5), TypeError, "seed must be"),
        (lambda envs: envs.step(np.zeros(3, int)), ValueError, "actions .* 4 envs, got 3"),
        (lambda envs: envs.step([0] * 5), ValueError, "actions .* 4 envs, got 5"),
        (lambda envs: envs.step(1), TypeError, "Unable to iterate"),
        (lambda envs: envs.set_attr("index", [1]), ValueError, "values .* 4 envs, got 1"),
        (lambda envs: envs.get_attr("missing"), AttributeError, "missing"),
        (masked([True] * 4), TypeError, "NumPy array, got list"),
        (masked(np.ones(3, bool)), ValueError, r"shape \(4,\), got \(3,\)"),
        (masked(np.ones(4)), TypeError, "dtype bool, got float64"),
        (masked(np.zeros(4, bool)), ValueError, "at least one env"),
    ],
)
def test_bad_calls_change_nothing(envs, misuse, kind, message):
    theirs = SyncVectorEnv(TOYS)
    assert_same(envs.reset(seed=0), theirs.reset(seed=0))
    with pytest.raises(kind, match=message):
        misuse(envs)
    assert_same(envs.step(ACTIONS), theirs.step(ACTIONS))


def test_the_first_reset_cannot_leave_envs_out(envs):
    with pytest.raises(error.ResetNeeded, match="env 3"):
        masked(np.array([True, True, True, False]))(envs)


def test_stepping_an_ended_env_with_autoreset_disabled():
    with parallel(TOYS, autoreset_mode=AutoresetMode.DISABLED) as envs:
        envs.reset(seed=0)
        while not np.any(envs.step(ACTIONS)[2:4]):
            pass
        with pytest.raises(AssertionError, match=r"envs \[.*\] have ended"):
            envs.step(ACTIONS)
