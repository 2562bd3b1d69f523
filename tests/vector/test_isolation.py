"""Envs that keep something for their whole process: an emulator, a generator, a lock."""

import io
import multiprocessing
import os
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode

from framewarp._pool import workers
from tests.support.processes import run_python
from tests.vector.envs import Toy, throw, toy_with
from tests.vector.oracle import QUICKEST, START_METHODS, assert_equals_sync, eventually, parallel

needs_fork = pytest.mark.skipif("fork" not in START_METHODS, reason="is about forks")
isolated = partial(parallel, isolate=True, num_workers=None)


class Emulator(Toy):
    """A process can hold only one."""

    loaded = False

    def __init__(self, second_one=lambda: throw(RuntimeError("loaded already"))):
        if Emulator.loaded:
            second_one()
        super().__init__()
        Emulator.loaded = True

    def close(self):
        Emulator.loaded = False


@pytest.mark.parametrize("mode", AutoresetMode)
def test_isolated_envs_give_the_same_results(mode):
    assert_equals_sync([partial(Toy, i) for i in range(3)], mode, isolate=True, num_workers=None)


def test_each_isolated_env_has_a_process_and_the_caller_builds_none():
    with isolated([Emulator] * 3) as training, isolated([Emulator]) as evaluation:
        assert len({os.getpid(), *training.call("pid"), *evaluation.call("pid")}) == 5
        assert (training.num_workers, training.render_mode) == (3, "rgb_array")
        assert not Emulator.loaded


@pytest.mark.parametrize("num_workers", [1, 2])
def test_the_error_of_an_env_beside_another_names_the_cure(num_workers):
    with pytest.raises(RuntimeError, match=r"loaded already.*env 1.*isolate=True"):
        parallel([Emulator] * 4, num_workers=num_workers)


def test_so_does_the_error_of_one_that_ends_its_worker():
    crashing = partial(Emulator, partial(os._exit, 3))
    with pytest.raises(RuntimeError, match=r"envs 1 to 2 .* exit code 3.*isolate=True"):
        parallel([Toy, crashing, crashing])


@pytest.mark.parametrize(
    ("env_fns", "num_workers"),
    [
        ([partial(throw, RuntimeError("first")), Toy], 1),
        ([Toy, partial(Toy, unknown=1)], 1),
        ([Toy, partial(throw, RuntimeError("alone"))], 2),
        ([partial(os._exit, 3), Toy, Toy, Toy], 2),
    ],
)
def test_no_advice_where_it_cannot_help(env_fns, num_workers):
    with parallel([Toy], num_workers=1), pytest.raises((RuntimeError, TypeError)) as caught:
        parallel(env_fns, num_workers=num_workers)
    assert "isolate" not in str(caught.value)


@pytest.mark.parametrize("slow", ["build", "reset", "step"])
def test_a_slow_first_call_draws_one_warning(monkeypatch, tmp_path, slow):
    def nap():
        time.sleep(0.3)
        eventually((tmp_path / "warned").exists)  # However late the caller gets to look.

    def warn_and_tell(pool):
        warn(pool)
        (tmp_path / "warned").touch()

    warn = workers.WorkerPool._warn_of_hang
    monkeypatch.setattr(workers.WorkerPool, "_warn_of_hang", warn_and_tell)

    def make():
        if slow == "build":
            nap()
        return toy_with(1, on_step=nap, on_reset=None if slow == "step" else nap)

    def play():
        with parallel([Toy, Toy, make]) as envs:
            for kind, call in ("reset", envs.reset), ("step", partial(envs.step, [0, 0, 0])):
                if kind == slow:
                    monkeypatch.setattr(workers, "SUSPICIOUS_SECONDS", 0.05)
                call()

    if slow == "build":
        monkeypatch.setattr(workers, "SUSPICIOUS_SECONDS", 0.05)
    with pytest.warns(RuntimeWarning, match=f"first {slow} .* isolate=True") as caught:
        play()
    assert [warning.category for warning in caught].count(RuntimeWarning) == 1


@needs_fork
def test_envs_with_threads_do_not_hang_the_next_vector_env():
    def make():
        return toy_with(0, on_reset=lambda: loader.submit(int).result())

    with ThreadPoolExecutor(1) as loader:
        for count in 2, 1, 2:
            with parallel([make] * count, context="fork") as envs:
                envs.reset_async()
                assert len(envs.reset_wait(timeout=60)[0]) == count


@pytest.mark.parametrize("context", sorted({QUICKEST, "spawn"}))
def test_workers_draw_apart_repeatably_and_leave_the_callers_generators(context):
    def draw(_):
        return random.random(), np.random.random()  # noqa: NPY002

    def draws(seed):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        with parallel([Toy] * 2, context=context) as envs:
            return np.array([*envs.call("run", draw), draw(None)])

    first = draws(7)
    assert len(np.unique(first)) == 6
    assert first[2].tolist() == [random.Random(7).random(), np.random.RandomState(7).random()]
    assert (draws(7) == first).all()
    if context == QUICKEST:
        assert (draws(8) != first).all()


@needs_fork
def test_a_generator_that_another_thread_has_locked_at_the_fork(monkeypatch):
    def fork_while_locked():
        # What a thread does while it draws. Only the thread that forks lives on in the child.
        holder = ThreadPoolExecutor(1)
        holder.submit(lock.acquire).result()
        if pid := fork():
            holder.submit(lock.release).result()
        return pid

    fork, lock = os.fork, np.random.mtrand._rand._bit_generator.lock
    monkeypatch.setattr(os, "fork", fork_while_locked)
    with parallel([Toy] * 2, context="fork") as envs:
        assert len({*envs.call("run", lambda _: np.random.random())}) == 2  # noqa: NPY002


@needs_fork
def test_a_thread_that_is_printing_at_the_fork(monkeypatch):
    class Terminal(io.RawIOBase):
        def writable(self):
            return True

        def write(self, data):
            if threading.current_thread().name == "printer":
                printing.set()
                forked.wait()
            return len(data)

    def fork_while_printing():
        threading.Thread(target=partial(print, flush=True), name="printer").start()
        printing.wait()
        if pid := fork():
            forked.set()
        return pid

    fork, printing, forked = os.fork, threading.Event(), threading.Event()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BufferedWriter(Terminal())))
    monkeypatch.setattr(os, "fork", fork_while_printing)
    with parallel([Toy], context="fork") as envs:
        envs.call_async("run", lambda _: print(flush=True))
        assert envs.call_wait(timeout=60) == (None,)


@pytest.mark.parametrize("context", START_METHODS)
def test_workers_get_what_a_notebook_has_now_and_keep_its_classes(context):
    script = f"""
        import enum
        from framewarp.vector import ParallelVectorEnv
        from tests.vector.envs import Toy

        class Mode(enum.Enum):
            HARD = 1
        class Game(Toy):
            def is_hard(self, mode):
                return mode is Mode.HARD
            def bonus(self):
                return BONUS
        def hook(env):
            return "old"

        BONUS = 1
        envs = ParallelVectorEnv([Game] * 2, num_workers=2, context={context!r})
        def hook(env):
            return BONUS
        class Later:
            pass
        BONUS = 2
        assert envs.call("run", hook) == (2, 2)
        assert envs.call("is_hard", Mode.HARD) == (True, True)
        assert envs.call("run", lambda env: Mode.HARD) == (Mode.HARD, Mode.HARD)
        assert {{*envs.call("run", lambda env, one: type(one), Later())}} == {{Later}}
        assert envs.call("run", type) == (Game, Game) and Game().bonus() == 2
        envs.close()
    """
    run_python(script)


def test_a_copy_that_would_be_a_fresh_env_is_refused():
    class Native(Toy, EzPickle):
        def __init__(self):
            Toy.__init__(self)
            EzPickle.__init__(self)

    with parallel([Native] * 2) as envs:
        for wanted in lambda env: env, lambda env: [gym.Wrapper(env)], lambda env: env.render:
            with pytest.raises(TypeError, match=r"Native would be a new one.*env 0"):
                envs.call("run", wanted)


def test_one_worker_leaves_the_start_method_open(start_method):
    start_method(None)
    with parallel([Toy], num_workers=1, context=None):
        assert multiprocessing.get_start_method(allow_none=True) is None
