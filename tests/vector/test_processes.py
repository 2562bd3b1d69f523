"""However things end, they end cleanly. The deadlines here tell an ending from a hang."""

import errno
import gc
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import psutil
import pytest

from framewarp._pool.channel import Channel
from framewarp.vector import ParallelVectorEnv
from tests.vector.envs import Toy, hang, throw, toy_with
from tests.vector.oracle import QUICKEST, START_METHODS, assert_same, parallel

pytestmark = pytest.mark.timeout(300)
posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/shm")
every_start_method = pytest.mark.parametrize("context", START_METHODS)

TOYS = [partial(Toy, index) for index in range(6)]
ACTIONS = np.zeros(6, int)


def eventually(condition):
    # Counts naps rather than seconds, so that a stalled machine does not fail it.
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("still waiting after 30 seconds")


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def shared_files(pid):
    """The files in /dev/shm that a process has mapped."""
    if sys.platform != "linux":
        return set()
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {line[line.index("/dev/shm/") :] for line in lines if "/dev/shm/" in line}


class Caller:
    def __init__(self, scenario, context, folder, prefix=(), **options):
        self.folder = folder
        self.family = []
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-m", "tests.vector.caller", scenario, context, folder],
            cwd=Path(__file__).parents[2],
            text=True,
            start_new_session=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
            **options,
        )

    def await_ready(self, marker="ready"):
        eventually((self.folder / marker).exists)
        self.family = psutil.Process(self.process.pid).children(recursive=True)
        assert len(self.family) >= 2
        # Memory without a name cannot outlast the processes that map it.
        assert all(file.endswith("(deleted)") for file in shared_files(self.process.pid))

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def finish(self):
        output = self.process.communicate(timeout=120)
        eventually(lambda: all(map(has_ended, self.family)))
        return output

    def closed_envs(self):
        return sorted(int(path.name[-1]) for path in self.folder.glob("closed*"))


@pytest.fixture
def start(tmp_path):
    callers = []

    def start_caller(scenario, context=QUICKEST, **options):
        callers.append(Caller(scenario, context, tmp_path, **options))
        return callers[-1]

    yield start_caller
    for caller in callers:
        caller.process.kill()
        for process in caller.family:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@every_start_method
def test_an_unclosed_env_at_exit(start, context):
    caller = start("waits", context)
    caller.await_ready()
    assert caller.finish() == ("", "")
    assert caller.process.returncode == 0
    assert caller.closed_envs() == [0, 1, 2]


@posix_only
@every_start_method
def test_ctrl_c(start, context):
    caller = start("steps", context)
    caller.await_ready()
    caller.press_ctrl_c()
    assert caller.finish()[1].count("KeyboardInterrupt") == 1
    assert caller.closed_envs() == [0, 1, 2]


@pytest.mark.slow
@posix_only
def test_ctrl_c_while_an_env_is_stuck(start):
    caller = start("stuck")
    caller.await_ready()
    caller.press_ctrl_c()
    assert "KeyboardInterrupt" in caller.finish()[1]
    assert caller.closed_envs() == [0, 2]


@posix_only
def test_workers_outlive_a_ctrl_c_that_the_caller_handles(start):
    caller = start("recovers")
    caller.await_ready("trying")
    caller.press_ctrl_c()
    assert caller.finish() == ("(0, 1, 2)\n", "")


@posix_only
def test_workers_outlive_a_sigterm_that_the_caller_handles(start):
    caller = start("saves")
    caller.await_ready()
    os.killpg(caller.process.pid, signal.SIGTERM)
    assert caller.finish() == ("(0, 1, 2)\n", "")
    assert caller.closed_envs() == [0, 1, 2]


def test_a_worker_whose_wait_is_interrupted_as_on_windows():
    def interrupt_next_wait(env):
        def once(channel):
            Channel.receive = receive
            raise InterruptedError

        if env.index == 1:
            receive, Channel.receive = Channel.receive, once

    with parallel(TOYS[:2]) as envs:
        envs.call("run", interrupt_next_wait)
        assert envs.get_attr("index") == (0, 1)


@pytest.mark.parametrize("call", ["step", "reset", "call"])
def test_a_reset_works_after_ctrl_c_at_any_line(call):
    def interrupt_at(line):
        def trace(frame, event, _):
            nonlocal line
            line -= event == "line"
            if line < 0:
                raise KeyboardInterrupt
            return trace

        return trace

    arguments = {"step": [ACTIONS[:1]], "reset": [], "call": ["index"]}[call]
    with parallel(TOYS[:1]) as envs:
        expected, tracer = envs.reset(seed=0), sys.gettrace()
        for line in itertools.count():
            try:
                sys.settrace(interrupt_at(line))
                getattr(envs, call)(*arguments)
                break
            except KeyboardInterrupt:
                pass
            finally:
                sys.settrace(tracer)
            assert_same(envs.reset(seed=0), expected)
    assert line > 50


@pytest.mark.parametrize("cut", ["send", "receive"])
def test_envs_are_closed_after_ctrl_c_in_the_middle_of_a_message(cut, monkeypatch, tmp_path):
    def close_slowly():
        time.sleep(0.2)
        (tmp_path / "closed").touch()

    env_fns = [partial(toy_with, 0), partial(toy_with, 1, on_close=close_slowly)]
    with parallel(env_fns) as envs:
        envs.reset()
        monkeypatch.setattr(Channel, cut, lambda *_: throw(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            envs.step(ACTIONS[:2])
    assert (tmp_path / "closed").exists()


def test_an_interrupted_step_can_be_followed_by_a_reset():
    with parallel(TOYS) as envs:
        expected = envs.reset(seed=0)
        envs.set_attr("on_step", [partial(throw, KeyboardInterrupt), *[None] * 5])
        with pytest.raises(KeyboardInterrupt):
            envs.step(ACTIONS)
        assert_same(envs.reset(seed=0), expected)


@pytest.mark.slow
@every_start_method
@pytest.mark.parametrize(("scenario", "closed"), [("steps", [1, 2]), ("stuck", [2])])
def test_a_killed_parent(start, context, scenario, closed):
    caller = start(scenario, context)
    caller.await_ready()
    caller.process.kill()
    assert caller.finish() == ("", "")
    assert caller.closed_envs() == closed


@every_start_method
def test_an_exception_class_of_the_script_can_be_caught(start, context):
    assert start("own class", context).finish() == ("caught\n", "")


@posix_only
def test_a_fork_of_the_caller_leaves_the_workers_alone(start):
    output = start("forks").finish()[0]
    assert output == "A vector env with workers serves only the process that made it\n(0, 0, 0)\n"


@posix_only
@every_start_method
def test_a_killed_worker(context):
    with parallel(TOYS, num_workers=3, context=context) as envs:
        envs.reset()
        pids = envs.call("pid")
        os.kill(pids[2], signal.SIGKILL)
        for _ in range(2):
            with pytest.raises(RuntimeError, match=r"envs 2 to 3 .* exit code -9 \(SIGKILL\)"):
                envs.step(ACTIONS)
    assert not any(map(psutil.pid_exists, pids[2:]))


def test_a_worker_that_dies_while_another_is_stuck():
    with parallel(TOYS, num_workers=3) as envs:
        envs.reset()
        envs.set_attr("on_step", [None, None, hang, None, None, partial(os._exit, 7)])
        with pytest.raises(RuntimeError, match=r"envs 4 to 5 .* exit code 7\."):
            envs.step(ACTIONS)


@posix_only
@pytest.mark.parametrize("as_on_windows", [False, True])
def test_a_dead_worker_whose_child_holds_its_pipe(monkeypatch, as_on_windows):
    if as_on_windows:
        monkeypatch.setattr(Connection, "poll", lambda _: throw(BrokenPipeError))

    def start_child(env):
        if env.index == 5:
            for descriptor in range(3, 256):
                with suppress(OSError):
                    os.set_inheritable(descriptor, True)
            return os.getpid(), subprocess.Popen(["sleep", "600"], close_fds=False).pid

    with parallel(TOYS) as envs:
        worker, child = envs.call("run", start_child)[5]
        try:
            os.kill(worker, signal.SIGKILL)
            with pytest.raises(RuntimeError, match=r"envs 3 to 5 .* exit code -9"):
                envs.reset()
        finally:
            os.kill(child, signal.SIGKILL)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"terminate": True}, {"timeout": 0.1}])
@pytest.mark.parametrize("hook", ["on_step", "on_close"])
def test_close_ends_a_stuck_worker(options, hook):
    with parallel(TOYS) as envs:
        envs.reset()
        worker = envs.call("pid")[5]
        envs.set_attr(hook, [*[None] * 5, hang])
        envs.step_async(ACTIONS)
        envs.close(**options)
        assert not psutil.pid_exists(worker)


def test_terminate_lets_idle_workers_close_their_envs(tmp_path):
    def close_slowly():
        time.sleep(0.05)
        (tmp_path / "closed").touch()

    with parallel([Toy, partial(toy_with, 1, on_close=close_slowly)]) as envs:
        envs.close(terminate=True)
    assert (tmp_path / "closed").exists()


@pytest.mark.parametrize("close", [True, False])
def test_closing_or_dropping_an_env_frees_everything(close):
    def holdings():
        me = psutil.Process()
        handles = me.num_fds() if os.name == "posix" else None
        return handles, shared_files(me.pid), multiprocessing.active_children()

    with parallel(TOYS):  # The first may start helpers of `multiprocessing`.
        pass
    gc.collect()
    before = holdings()
    envs = ParallelVectorEnv(TOYS, num_workers=3, context=QUICKEST)
    envs.reset()
    assert holdings() != before
    if close:
        envs.close()
    else:
        del envs
    assert holdings() == before


def test_large_messages_in_both_directions():
    blob = np.arange(2**20)
    env_fns = [partial(Toy, make_info=lambda env: {"blob": blob + env.steps})] * 3
    with parallel(env_fns, num_workers=3) as envs:
        envs.reset(options={"blob": blob})
        assert (envs.step([0, 0, 0])[4]["blob"] == blob + 1).all()
        envs.step_async([0, 0, 0])  # Closed with large replies unread.


def test_idle_workers_use_no_cpu():
    with parallel(TOYS) as envs:
        envs.reset()
        worker = psutil.Process(envs.call("pid")[5])
        time.sleep(0.2)
        before = sum(worker.cpu_times()[:2])
        time.sleep(1)
        assert sum(worker.cpu_times()[:2]) - before < 0.015  # One tick of the clock at most.


@linux_only
@pytest.mark.parametrize("cause", ["small /dev/shm", "file size limit"])
def test_too_little_shared_memory(start, cause):
    prefix = ["sh", "-c", 'ulimit -f 1024 && exec "$@"', "sh"]
    if cause == "small /dev/shm":
        script = 'mount -t tmpfs -o size=1m tmpfs /dev/shm && exec "$@"'
        prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
        if subprocess.run([*prefix, "true"], capture_output=True).returncode:
            pytest.skip("this system allows no private mounts")
    caller = start("large", prefix=prefix)
    error = caller.finish()[1].splitlines()[-1]
    assert caller.process.returncode == 1
    assert error.startswith("OSError")
    assert "need 3.1 MiB of shared memory" in error
    assert "--shm-size" in error


@linux_only
def test_without_shared_memory_nothing_lies_in_dev_shm():
    before = shared_files(os.getpid())
    with parallel(TOYS, shared_memory=False) as envs, parallel(TOYS, num_workers=1) as alone:
        assert_same(envs.reset(seed=0), alone.reset(seed=0))
        assert shared_files(os.getpid()) <= before


@linux_only
def test_too_few_file_descriptors_are_not_blamed_on_memory():
    import resource

    limits, outcomes = resource.getrlimit(resource.RLIMIT_NOFILE), set()
    for spare in range(14):
        # Counted each time, because `multiprocessing` leaks some when it fails.
        in_use = set(map(int, os.listdir("/dev/fd")))
        limit = [number for number in range(len(in_use) + 14) if number not in in_use][spare]
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limits[1]))
        try:
            with parallel(TOYS):
                outcomes.add("works")
        except OSError as error:
            outcomes.add("blames memory" if "shm-size" in str(error) else error.errno)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert outcomes == {errno.EMFILE, "works"}


def test_a_stuck_worker_does_not_keep_a_busy_one_from_closing(tmp_path):
    env_fns = [partial(toy_with, i, on_close=(tmp_path / f"closed{i}").touch) for i in range(3)]
    envs = ParallelVectorEnv(env_fns, num_workers=3)
    envs.reset()
    envs.set_attr("on_step", [None, partial(hang, tmp_path / "ready"), None])
    envs.step_async(np.zeros(3, int))
    envs.close(timeout=3)
    assert sorted(path.name for path in tmp_path.glob("closed*")) == ["closed0", "closed2"]
