"""An exception in an env reaches the caller alike from its own process and from a worker."""

import dataclasses
import multiprocessing
import threading
import traceback
from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

from tests.vector import oracle
from tests.vector.envs import Toy, TwoPartError, Unprintable, throw, toy_with
from tests.vector.oracle import START_METHODS, assert_same_run

TOYS = [partial(Toy, index) for index in range(4)]
ACTIONS = np.zeros(4, int)
FAULTY = 3


@pytest.fixture(params=[1, 2], ids=["here", "in a worker"])
def parallel(request):
    return partial(oracle.parallel, num_workers=request.param)


def toys_but(env_fn):
    return [*TOYS[:FAULTY], env_fn]


def printed(caught):
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("context", START_METHODS)
def test_type_index_and_traceback_and_the_env_goes_on(parallel, context):
    faulty = partial(toy_with, FAULTY, on_step=lambda: throw(ValueError("bad move")))
    with parallel(toys_but(faulty), context=context) as envs:
        envs.reset()
        with pytest.raises(ValueError, match=rf"^bad move \(in env {FAULTY}\)$") as caught:
            envs.step(ACTIONS)
        assert "self.on_step()" in printed(caught)
        envs.set_attr("on_step", None)
        assert_same_run(envs, SyncVectorEnv(TOYS), 5)


@pytest.mark.parametrize(
    ("make", "attribute", "value"),
    [
        (lambda: KeyError("key"), "args", ("key",)),
        (lambda: FileNotFoundError(2, "gone", "rom.bin"), "filename", "rom.bin"),
        (lambda: TwoPartError("this", "that"), "left", "this"),
        (lambda: EOFError(1, 2), "args", (1, 2)),
        (lambda: multiprocessing.TimeoutError(1), "args", (1,)),
        (lambda: StopIteration(5), "value", 5),
    ],
)
def test_exceptions_keep_their_type_and_data(parallel, make, attribute, value):
    with parallel(toys_but(partial(toy_with, FAULTY, on_reset=lambda: throw(make())))) as envs:
        with pytest.raises(type(make())) as caught:
            envs.reset()
        assert getattr(caught.value, attribute) == value
        assert f"in env {FAULTY}" in printed(caught)


def test_an_exception_that_cannot_be_pickled(parallel):
    faulty = partial(toy_with, FAULTY, on_reset=lambda: throw(ValueError(threading.Lock())))
    with parallel(toys_but(faulty)) as envs:
        with pytest.raises(ValueError, match="lock object") as caught:
            envs.reset()
        assert f"in env {FAULTY}" in printed(caught)


def test_an_exception_that_cannot_be_printed(parallel):
    with parallel(TOYS) as envs:
        with pytest.raises(Unprintable):
            envs.call("run", lambda _: throw(Unprintable()))
        assert envs.get_attr("index") == (0, 1, 2, 3)


def test_an_env_that_exits_leaves_that_to_the_caller(parallel):
    with parallel(TOYS) as envs:
        with pytest.raises(SystemExit) as caught:
            envs.call("run", lambda _: throw(SystemExit(4)))
        assert (caught.value.code, envs.get_attr("index")) == (4, (0, 1, 2, 3))


def test_an_info_that_is_too_large_for_its_array(parallel):
    env_fns = toys_but(partial(Toy, make_info=lambda _: {"n": 2**70}))
    with parallel(env_fns) as envs, pytest.raises(OverflowError, match="info of env 3"):
        envs.reset()


def test_of_several_exceptions_the_first_envs_is_raised():
    with (
        oracle.parallel(TOYS, num_workers=4) as envs,
        pytest.raises(ZeroDivisionError, match="env 2"),
    ):
        envs.call("run", lambda env: 1 / (env.index < 2))


@pytest.mark.parametrize(
    ("env_fn", "kind", "message"),
    [
        (lambda: throw(ValueError("no ROM")), ValueError, "no ROM .in env {}"),
        (lambda: Toy(0, spaces.Discrete(2)), RuntimeError, "observation_space, but env {} has"),
        (lambda: Toy(0, None, spaces.Discrete(2)), RuntimeError, "action_space, but env {} has"),
    ],
)
def test_a_failed_construction_leaves_no_process(parallel, env_fn, kind, message):
    before = multiprocessing.active_children()
    with pytest.raises(kind, match=message.format(FAULTY)):
        parallel(toys_but(env_fn))
    assert multiprocessing.active_children() == before


@pytest.mark.parametrize(
    ("actual", "kind", "message"),
    [
        (
            spaces.Box(0, 1, (3,), np.uint8),
            ValueError,
            r"shape \(3,\), but its space declares \(2, 3\)",
        ),
        (spaces.Box(0, 1, (2, 3)), TypeError, "float32.*uint8"),
        (spaces.Box(999, 999, (2, 3), np.uint16), ValueError, "value 999.*uint8"),
    ],
)
def test_an_observation_is_neither_broadcast_nor_truncated(parallel, actual, kind, message):
    with parallel(TOYS) as envs:
        envs.reset()
        envs.set_attr(
            "observation_space",
            [actual if i == FAULTY else Toy().observation_space for i in range(4)],
        )
        with pytest.raises(kind, match=f"{message}.*env {FAULTY}"):
            envs.reset()
        with pytest.raises(kind, match=f"{message}.*env {FAULTY}"):
            envs.step(ACTIONS)


def test_infos_that_cannot_be_batched(parallel):
    env_fns = [
        partial(Toy, i, make_info=lambda env: {"x": np.ones(2 + (env.index == FAULTY))})
        for i in range(4)
    ]
    with parallel(env_fns) as envs, pytest.raises(ValueError, match=f"info of env {FAULTY}"):
        envs.reset()


def test_values_that_cannot_be_pickled():
    with oracle.parallel(TOYS) as envs:
        with pytest.raises(TypeError, match=r"lock.*env 3"):
            envs.call("run", lambda env: env.index == 3 and threading.Lock())
        with pytest.raises(TypeError, match="lock"):
            envs.set_attr("index", threading.Lock())
        with pytest.raises(TypeError, match="envs 0 to 1"):
            envs.call("run", lambda env: TwoPartError(1, 2))
        assert envs.get_attr("index") == (0, 1, 2, 3)


@pytest.mark.parametrize("index", [0, 2])
def test_an_exception_in_close_spares_no_other_env(parallel, index, tmp_path):
    hooks = [(tmp_path / str(i)).touch for i in range(4)]
    hooks[index] = lambda: throw(ValueError("stuck"))
    with parallel(TOYS) as envs:
        envs.set_attr("on_close", hooks)
        with pytest.raises(ValueError, match=f"stuck .in env {index}"):
            envs.close()
        assert envs.closed
    assert len(list(tmp_path.iterdir())) == 3


def test_what_is_no_env_or_one_of_the_old_gym_api(parallel):
    with pytest.raises(TypeError, match=r"needs env to be a gymnasium\.Env, got None"):
        parallel([lambda: None])
    old = partial(toy_with, 0, reset=lambda **_: 0, step=lambda _: (0, 0.0, False, {}))
    with parallel([old]) as envs:
        for call in envs.reset, partial(envs.step, [0]):
            with pytest.raises(ValueError, match="old Gym API"):
                call()


@dataclasses.dataclass(frozen=True)
class FrozenError(Exception):
    reason: str


def test_an_error_that_is_a_frozen_dataclass(parallel):
    with parallel(TOYS) as envs, pytest.raises(FrozenError) as caught:
        envs.call("run", lambda _: throw(FrozenError("fell")))
    assert caught.value.reason == "fell"
