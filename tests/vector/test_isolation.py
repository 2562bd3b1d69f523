"""Envs that keep something for their whole process: an emulator, a generator, a lock."""

import multiprocessing
import os
import time
from functools import partial

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from framewarp._pool import crew
from tests.vector.envs import Toy, throw, toy_with
from tests.vector.oracle import START_METHODS, assert_equals_sync, parallel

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


def test_the_error_of_an_env_beside_another_names_the_cure():
    with pytest.raises(RuntimeError, match=r"loaded already.*env 1.*isolate=True"):
        parallel([Emulator] * 2, num_workers=1)
    with parallel([Emulator]), pytest.raises(RuntimeError, match=r"env 0.*isolate=True"):
        parallel([Emulator])


def test_so_does_the_error_of_one_that_ends_its_worker():
    crashing = partial(Emulator, partial(os._exit, 3))
    with pytest.raises(RuntimeError, match=r"envs 1 to 2 .* exit code 3.*isolate=True"):
        parallel([Toy, crashing, crashing])


@pytest.mark.parametrize("slow", ["build", "reset", "step"])
def test_a_slow_first_call_draws_one_warning(monkeypatch, slow):
    def make():
        nap = partial(time.sleep, 0.3)
        if slow == "build":
            nap()
        return toy_with(1, on_step=nap, on_reset=None if slow == "step" else nap)

    def play():
        with parallel([Toy, make]) as envs:
            for kind, call in ("reset", envs.reset), ("step", partial(envs.step, [0, 0])):
                if kind == slow:
                    monkeypatch.setattr(crew, "SUSPICIOUS_SECONDS", 0.05)
                call()

    monkeypatch.setattr(crew, "_LIVENESS_SECONDS", 0.02)
    if slow == "build":
        monkeypatch.setattr(crew, "SUSPICIOUS_SECONDS", 0.05)
    with pytest.warns(RuntimeWarning, match=f"first {slow} of env 1 .* isolate=True") as caught:
        play()
    assert [warning.category for warning in caught].count(RuntimeWarning) == 1


@needs_fork
def test_forked_workers_draw_apart_repeatably_and_leave_the_callers_generator():
    def draws():
        np.random.seed(7)  # noqa: NPY002
        with parallel([Toy] * 3, num_workers=3, context="fork") as envs:
            return envs.call("run", lambda _: np.random.random())  # noqa: NPY002

    first = draws()
    assert len(set(first)) == 3
    assert first[0] == np.random.RandomState(7).random()
    assert draws() == first


def test_one_worker_leaves_the_start_method_open(start_method):
    start_method(None)
    with parallel([Toy], num_workers=1, context=None):
        assert multiprocessing.get_start_method(allow_none=True) is None
