"""Workers that are not forked: they import the script, and are sent their factories."""

import multiprocessing
import subprocess
import sys
import textwrap
from functools import partial
from pathlib import Path

import pytest

from tests.support.processes import posix_only
from tests.vector.envs import toy_with
from tests.vector.oracle import START_METHODS, parallel

PREAMBLE = f"""
import os, signal, sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from framewarp.vector import ParallelVectorEnv
from tests.vector.envs import Toy, toy_with
"""


def run_script(folder, body):
    (folder / "train.py").write_text(PREAMBLE + textwrap.dedent(body))
    command = [sys.executable, folder / "train.py"]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("context", [method for method in START_METHODS if method != "fork"])
def test_a_factory_may_hold_an_event(context):
    event = multiprocessing.get_context(context).Event()
    with parallel([partial(toy_with, 0, on_reset=event.set)], context=context) as envs:
        envs.reset()
    assert event.is_set()


def test_a_large_factory_in_a_script_without_its_guard(tmp_path):
    script = """
        levels = bytes(2**20)
        ParallelVectorEnv([lambda: toy_with(0, levels=levels)], isolate=True, context="spawn")
    """
    assert "The worker of env 0 ended with exit code 1" in run_script(tmp_path, script).stderr


@posix_only
def test_signals_while_a_worker_imports_and_to_a_handler_that_it_imported(tmp_path):
    (tmp_path / "game.py").write_text(
        PREAMBLE + "signal.signal(signal.SIGUSR1, lambda *_: os._exit(1))\nclass Game(Toy): pass"
    )
    script = """
        if __name__ == "__main__":
            from game import Game

            envs = ParallelVectorEnv([Game], isolate=True, context="spawn")
            envs.call("run", lambda _: os.kill(os.getpid(), signal.SIGUSR1))
            print(envs.get_attr("index"))
        else:
            os.kill(os.getpid(), signal.SIGTERM)
    """
    done = run_script(tmp_path, script)
    assert done.stdout == "(0,)\n", done.stderr
