"""A training script for test_processes.py to interrupt, kill and starve.

python -m tests.vector.caller SCENARIO START_METHOD FOLDER
"""

import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from gymnasium import spaces

from framewarp.vector import ParallelVectorEnv
from tests.vector.envs import Toy, hang, toy_with

JOB_SIGNALS = "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGHUP", "SIGXCPU", "SIGWINCH"
handled = []


def handle_job_signals():
    def handle(number, _):
        handled.append(number)
        os.write(1, b"saved ")

    for name in JOB_SIGNALS:
        signal.signal(getattr(signal, name), handle)


class ScriptError(Exception):
    """Lives in `__main__`, as a script's own classes do."""


def fail_in_worker(env):
    if env.index == 2:
        raise ScriptError


def main(scenario, context, folder):
    # A shell starts background jobs with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    folder = Path(folder)
    if scenario == "handles before":
        handle_job_signals()
    if scenario == "large":
        env_fns = [lambda: Toy(0, spaces.Box(0, 255, (1024, 1024), np.uint8))] * 3
    else:
        env_fns = [partial(toy_with, i, on_close=(folder / f"closed{i}").touch) for i in range(3)]
    envs = ParallelVectorEnv(env_fns, num_workers=3, context=context)
    envs.reset()
    actions = np.zeros(3, int)
    if scenario == "handles after":
        handle_job_signals()
    if scenario == "stuck":
        envs.set_attr("on_step", [None, partial(hang, folder / "ready"), None])
        envs.step(actions)
    if scenario == "own class":
        try:
            envs.call("run", fail_in_worker)
        except ScriptError:
            print("caught")
    if scenario == "forks":
        if os.fork() == 0:
            try:
                envs.step(actions)
            except RuntimeError as error:
                print(error)
            sys.exit()
        os.wait()
        print(envs.get_attr("steps"))
    if scenario == "large":
        print(envs.reset()[0].shape)
    (folder / "ready").touch()
    while scenario == "steps":
        envs.step(actions)
    if scenario.startswith("handles"):
        while len(handled) < len(JOB_SIGNALS):
            envs.step(actions)
        envs.call("run", lambda _: time.sleep(0.3))  # Long enough for a look at their health.
        print(envs.get_attr("index"))
        envs.close()
    if scenario == "waits":
        sys.stdin.readline()
    if scenario == "recovers":
        try:
            (folder / "trying").touch()
            time.sleep(600)
        except KeyboardInterrupt:
            print(envs.get_attr("index"))
    return envs


if __name__ == "__main__":
    unclosed = main(*sys.argv[1:])
