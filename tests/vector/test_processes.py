"""However things end, they end cleanly. The deadlines here tell an ending from a hang."""

import errno
import gc
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from framewarp._pool import channel, processes, workers
from framewarp.vector import ParallelVectorEnv
from tests.support.processes import run_python
from tests.vector.caller import JOB_SIGNALS
from tests.vector.envs import Toy, hang, throw, toy_with
from tests.vector.oracle import QUICKEST, START_METHODS, assert_same, eventually, parallel

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]
posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's /dev")
every_start_method = pytest.mark.parametrize("context", START_METHODS)

TOYS = [partial(Toy, index) for index in range(6)]
ACTIONS = np.zeros(6, int)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def shared_files(pid):
    """The shared memory that a process has mapped."""
    if sys.platform != "linux":
        return []
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return [line.split(maxsplit=5)[-1] for line in lines if "/memfd:" in line or "/shm/" in line]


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
@pytest.mark.parametrize(
    ("when", "context"), [("before", QUICKEST), *(("after", method) for method in START_METHODS)]
)
def test_a_signal_to_the_job_reaches_only_the_callers_handler(start, when, context):
    caller = start(f"handles {when}", context)
    caller.await_ready()
    for name in JOB_SIGNALS:
        os.killpg(caller.process.pid, getattr(signal, name))
    assert caller.finish()[0] == "saved " * len(JOB_SIGNALS) + "(0, 1, 2)\n"
    assert (caller.process.returncode, caller.closed_envs()) == (0, [0, 1, 2])


SIGNALLED_WHILE_IMPORTING = """
import os, pathlib, signal, sys
import gymnasium as gym
from framewarp.vector import ParallelVectorEnv

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: print("saved"))
    envs = ParallelVectorEnv([lambda: gym.make("CartPole-v1")], num_workers=2, context=sys.argv[1])
    print(envs.reset()[0].shape)
    envs.close()
elif not (sent := pathlib.Path(__file__).with_name("sent")).exists():
    sent.touch()
    os.killpg(0, signal.SIGTERM)
"""


@posix_only
@pytest.mark.parametrize("context", ["forkserver", "spawn"])
def test_a_signal_to_the_job_while_workers_import_the_script(tmp_path, context):
    (tmp_path / "job.py").write_text(SIGNALLED_WHILE_IMPORTING)
    command = [sys.executable, tmp_path / "job.py", context]
    job = subprocess.run(command, start_new_session=True, capture_output=True, text=True)
    assert job.stdout == "saved\n(1, 4)\n", job.stderr


@posix_only
def test_workers_end_with_a_caller_that_a_signal_to_the_job_ends(start):
    caller = start("steps")
    caller.await_ready()
    os.killpg(caller.process.pid, signal.SIGTERM)
    assert caller.finish() == ("", "")
    assert caller.closed_envs() == [0, 1, 2]


@posix_only
def test_an_env_can_terminate_its_own_children():
    def terminate_children(_):
        program = subprocess.Popen(["sleep", "600"])
        ours, theirs = multiprocessing.Pipe()
        fork = multiprocessing.get_context("fork").Process(target=lambda: hang(theirs.send(0)))
        fork.start()
        ours.recv()
        program.terminate(), fork.terminate(), fork.join()
        return program.wait(), fork.exitcode

    with parallel(TOYS[:1]) as envs:
        assert envs.call("run", terminate_children) == ((-signal.SIGTERM,) * 2,)


@pytest.mark.parametrize("num_workers", [1, 2])
@pytest.mark.parametrize("call", ["step", "reset", "call", "halves"])
def test_a_reset_works_after_ctrl_c_at_any_line(call, num_workers, monkeypatch):
    def interrupt_at(line):
        def trace(frame, event, _):
            nonlocal line
            if "framewarp" not in frame.f_globals["__name__"]:
                return None
            line -= event == "line"
            if line < 0:
                raise KeyboardInterrupt
            return trace

        return trace

    monkeypatch.setattr(workers, "TICK_SECONDS", 0.005)
    large = bytes(channel.MAILBOX_BYTES)  # It takes two rounds each way.
    with parallel(TOYS[:2], num_workers=num_workers) as envs:
        work = {
            "step": lambda: envs.step(ACTIONS[:2]),
            "reset": envs.reset,
            "call": lambda: envs.call("run", lambda _, sent: sent, large),
            "halves": lambda: (envs.step_async(ACTIONS[:2]), envs.step_wait()),
        }[call]
        expected, tracer = (envs.reset(seed=0), envs.step(ACTIONS[:2])), sys.gettrace()
        for line in itertools.count():
            try:
                sys.settrace(interrupt_at(line))
                work()
                break
            except KeyboardInterrupt:
                pass
            finally:
                sys.settrace(tracer)
            assert_same((envs.reset(seed=0), envs.step(ACTIONS[:2])), expected)
    assert line > 30


def test_after_ctrl_c_a_plain_close_lets_a_recorder_finish(monkeypatch, tmp_path):
    def close_slowly():
        time.sleep(0.3)
        (tmp_path / "closed").touch()

    for module in workers, processes:
        monkeypatch.setattr(module, "GRACE_SECONDS", 0.01)
    with parallel([partial(toy_with, 0, on_close=close_slowly)]) as envs:
        envs.reset()
        envs.set_attr("on_step", partial(time.sleep, 0.2))
        monkeypatch.setattr(channel.Channel, "sleep", lambda *_: throw(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            envs.step(ACTIONS[:1])
    assert (tmp_path / "closed").exists()


@every_start_method
@pytest.mark.parametrize(("scenario", "closed"), [("steps", [0, 1, 2]), ("stuck", [0, 2])])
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
    assert not any(map(psutil.pid_exists, pids))


def test_a_worker_that_dies_while_another_is_stuck(monkeypatch):
    monkeypatch.setattr(workers, "CLOSING_SECONDS", 0.1)
    with parallel(TOYS, num_workers=3) as envs:
        envs.reset()
        envs.set_attr("on_step", [None, None, hang, None, None, partial(os._exit, 7)])
        with pytest.raises(RuntimeError, match=r"envs 4 to 5 .* exit code 7\."):
            envs.step(ACTIONS)
        with pytest.warns(RuntimeWarning, match="killed before they had closed .*envs 2 to 3"):
            envs.close()


@posix_only
def test_a_dead_worker_whose_child_holds_its_pipe():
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


def test_terminate_ends_all_stuck_workers_at_once(monkeypatch):
    def kill(worker):
        seen.append(clock[0])
        kill_for_real(worker)

    def wait_in_vain(_, seconds):
        clock[0] += seconds
        return False

    clock, seen, kill_for_real = [0.0], [], processes.Worker.kill
    with parallel([partial(toy_with, 0, on_close=hang)] * 6, num_workers=6) as envs:
        pids = envs.call("pid")
        monkeypatch.setattr(processes, "time", SimpleNamespace(monotonic=lambda: clock[0]))
        monkeypatch.setattr(processes.Worker, "has_left", wait_in_vain)
        monkeypatch.setattr(processes.Worker, "kill", kill)
        envs.close(terminate=True)
    assert seen == pytest.approx([3] * len(seen))
    assert not any(map(psutil.pid_exists, pids))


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
@pytest.mark.parametrize("options", ["size=1m", "ro"])
def test_a_small_or_read_only_dev_shm(start, options):
    script = f'mount -t tmpfs -o {options} tmpfs /dev/shm && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("this system allows no private mounts")
    assert start("large", prefix=prefix).finish() == ("(3, 1024, 1024)\n", "")


def test_a_worker_stops_polling_for_a_while_after_a_long_yield(monkeypatch):
    clock, polled = [0.0], []
    mailboxes = SimpleNamespace(tag=lambda _: 1, watch=lambda *_: polled.append(clock[0]) or 0.004)
    monkeypatch.setattr(channel, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    with closing(channel.Channel(1)) as made:
        for _ in itertools.islice(made.far_end._rounds(mailboxes, 0), 5):
            clock[0] += 0.125
    assert polled == [0, 0.25, 0.5]


@linux_only
def test_too_few_file_descriptors():
    import resource

    limits, outcomes = resource.getrlimit(resource.RLIMIT_NOFILE), set()
    for spare in range(0, 32, 2):
        # Counted each time, because `multiprocessing` leaks some when it fails.
        in_use = set(map(int, os.listdir("/dev/fd")))
        limit = [number for number in range(len(in_use) + 32) if number not in in_use][spare]
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limits[1]))
        try:
            with parallel(TOYS):
                outcomes.add("works")
        except OSError as error:
            outcomes.add(error.errno)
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


@posix_only
def test_a_dead_worker_of_a_caller_that_ignores_its_children():
    script = """
        import os, signal
        from tests.vector.envs import Toy
        from tests.vector.oracle import parallel

        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        with parallel([Toy]) as envs:
            try:
                envs.call("run", lambda _: os._exit(3))
            except RuntimeError as error:
                print(error)
    """
    assert run_python(script).startswith("The worker of env 0 ended")


def test_a_call_from_a_signal_handler_is_named_as_the_cause(monkeypatch):
    def sleep_and_handle(*_):
        monkeypatch.undo()
        assert envs.get_attr("index") == (0, 1)

    with parallel(TOYS[:2]) as envs:
        envs.reset()
        monkeypatch.setattr(workers.WorkerPool, "_await_workers", sleep_and_handle)
        with pytest.raises(RuntimeError, match="A signal handler or another thread"):
            envs.step(ACTIONS[:2])
        envs.reset()


def test_a_plain_close_waits_for_a_recorders_thread(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "GRACE_SECONDS", 0.01)

    def write_later():
        threading.Timer(0.3, (tmp_path / "written").touch).start()

    with parallel([partial(toy_with, 0, on_close=write_later)]):
        pass
    assert (tmp_path / "written").exists()


def test_a_thread_that_never_ends_does_not_hang_close(monkeypatch):
    monkeypatch.setattr(processes, "CLOSING_SECONDS", 0.1)
    env_fn = partial(toy_with, 0, on_close=lambda: threading.Thread(target=hang).start())
    with parallel([env_fn]) as envs, pytest.warns(RuntimeWarning, match="killed .* env 0"):
        envs.close()
