"""Envs that use PyTorch, in workers forked after the caller has used it."""

import threading

import pytest
import torch

from tests.vector.envs import Toy
from tests.vector.oracle import START_METHODS, parallel

pytestmark = pytest.mark.skipif("fork" not in START_METHODS, reason="is about forks")


def test_a_training_set_and_then_an_evaluation_set():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        for _ in range(2):
            with parallel([Toy] * 2, context="fork") as envs:
                envs.call_async("run", lambda _: torch.ones(10**6).sum().item())
                assert envs.call_wait(timeout=60) == (10**6, 10**6)
    finally:
        torch.set_num_threads(threads)


def test_workers_draw_apart_repeatably_and_leave_the_callers_generator():
    def draws():
        torch.manual_seed(7)
        with parallel([Toy] * 3, num_workers=3, context="fork") as envs:
            return torch.rand(1).item(), *envs.call("run", lambda _: torch.rand(1).item())

    first = draws()
    assert len(set(first)) == 4
    assert first[0] == torch.rand(1, generator=torch.Generator().manual_seed(7)).item()
    assert draws() == first


def test_workers_start_while_another_thread_draws():
    def draw():
        while not done.is_set():
            torch.randn(10**6)

    done = threading.Event()
    drawing = threading.Thread(target=draw)
    drawing.start()
    try:
        with parallel([Toy] * 2, context="fork") as envs:
            assert envs.get_attr("index") == (0, 0)
    finally:
        done.set()
        drawing.join()
