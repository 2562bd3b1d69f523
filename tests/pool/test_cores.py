"""The default number of workers follows the cores that the process may use."""

import os

import pytest

from framewarp._pool import arguments
from tests.support.processes import linux_only
from tests.vector.envs import Toy
from tests.vector.oracle import parallel


@linux_only
def test_on_one_core_there_is_no_worker():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        with parallel([Toy] * 3, num_workers=None) as envs:
            assert envs.call("pid") == (os.getpid(),) * 3
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.parametrize(("num_envs", "expected"), [(5, 3), (2, 2), (1, 1)])
def test_on_more_even_a_single_env_has_a_worker(monkeypatch, num_envs, expected):
    monkeypatch.setattr(arguments, "usable_cores", lambda: 3)
    with parallel([Toy] * num_envs, num_workers=None) as envs:
        assert envs.num_workers == len({*envs.call("pid")} - {os.getpid()}) == expected
