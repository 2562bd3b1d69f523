"""The worker processes as the caller sees them: their start, their health and their end."""

import os
import signal
import time
import warnings
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from multiprocessing.connection import wait
from typing import Any

from gymnasium.vector.utils import clear_mpi_env_vars

from framewarp._pool import forking, signals
from framewarp._pool.channel import Channel
from framewarp._pool.failure import PackedFailure, name_envs
from framewarp._pool.generators import callers_seeds
from framewarp._pool.pickling import Parcel, classes_to_inherit
from framewarp._pool.runner import EnvFn, EnvRunner
from framewarp._pool.serve import CLOSING_SECONDS, GRACE_SECONDS, Setup, serve
from framewarp._pool.shared_memory import SharedMemory

#: How often a waiting caller looks after its workers.
TICK_SECONDS = 0.1
# What `multiprocessing` reports of every child of a fork server that a signal has ended.
_EXIT_CODE_UNKNOWN = 255


class Worker:
    def __init__(self, process: Any, indices: range, farewell: Any) -> None:
        self.process, self.indices, self.farewell = process, indices, farewell

    def has_ended(self) -> bool:
        # A caller that ignores SIGCHLD, or reaps its children itself, never gets an exit code.
        is_gone = bool(wait([self.process.sentinel], 0))
        code = self.process.exitcode
        return is_gone if code is None else code != _EXIT_CODE_UNKNOWN or self.has_left(0)

    def has_left(self, seconds: float) -> bool:
        """Whether it has said farewell, or its pipe has ended."""
        with suppress(BrokenPipeError):  # Which is how Windows says that.
            return bool(self.farewell.poll(seconds))
        return True

    def kill(self) -> None:
        if self.process.exitcode is None:
            self.process.kill()
        elif not self.has_ended():
            with suppress(ProcessLookupError):
                os.kill(self.process.pid, signal.SIGKILL)

    def obituary(self) -> str:
        self.process.join(TICK_SECONDS)
        code, text = self.process.exitcode, f"The worker of {name_envs(self.indices)} ended"
        if code is None:
            return text
        text += f" with exit code {code}"
        with suppress(ValueError):
            text += f" ({signal.Signals(-code).name})"
        return text


class Processes:
    """Owns the workers and all that they share with the caller."""

    def __init__(self, num_workers: int, context: Any) -> None:
        self._context, self._callers_pid = context, os.getpid()
        self.are_forked = context.get_start_method() == "fork"
        self.inherited = classes_to_inherit() if self.are_forked else {}
        self.channel = Channel(num_workers)
        self.batch_memory = SharedMemory()
        self.workers: list[Worker] = []
        self._far_lifeline, self._lifeline = context.Pipe(duplex=False)
        forking.keep_from_forks(self._lifeline)

    @property
    def are_ours(self) -> bool:
        """False in a fork of the caller."""
        return os.getpid() == self._callers_pid

    def start(
        self,
        runner_type: type[EnvRunner],
        env_fns: Sequence[EnvFn],
        shares: list[range],
        daemon: bool,
    ) -> list[bytes | None]:
        """Returns what each worker must still be sent: its factories, unless it was forked."""
        unsent: list[bytes | None] = []
        shared = self.channel.far_end, self.batch_memory, self._far_lifeline
        setup = Setup(runner_type, *shared, callers_seeds(), self.inherited)
        with forking.forks() if self.are_forked else nullcontext():
            for number, share in enumerate(shares):
                parcel = Parcel(env_fns[share.start : share.stop])
                farewell, far_end = self._context.Pipe(duplex=False)
                forking.keep_from_forks(farewell)
                process = self._context.Process(
                    target=serve,
                    args=(setup, number, parcel, share, far_end),
                    name=f"framewarp {name_envs(share)}",
                    daemon=daemon,
                )
                with far_end, clear_mpi_env_vars(), signals.held_back(self._context):
                    process.start()
                    self.workers.append(Worker(process, share, farewell))
                process.terminate = process.kill  # It ignores SIGTERM.
                unsent.append(parcel.pickled)
        return unsent

    def stop(self, call_seconds: float, closing_seconds: float) -> list[Worker]:
        """Have each worker close its envs and exit. Returns those that had to be killed.

        Counted from now, they have `call_seconds` to answer what they were last asked, and
        `closing_seconds` for all. An env's exception is raised once all have ended.
        """
        start, late, failures = time.monotonic(), [], []
        try:
            self.channel.hang_up()
            for number, worker in enumerate(self.workers):
                while not worker.has_ended() and not worker.has_left(0):
                    limit = call_seconds if self.channel.is_busy(number) else closing_seconds
                    if (left := start + limit - time.monotonic()) <= 0:
                        late.append(worker)
                        worker.kill()
                        break
                    worker.has_left(min(left, TICK_SECONDS))
                else:
                    with suppress(EOFError, OSError):
                        failures.append(worker.has_left(0) and worker.farewell.recv())
            # A recorder's thread or process may still be writing.
            exit_by = min(time.monotonic() + CLOSING_SECONDS, start + closing_seconds)
            for worker in self.workers:
                while worker not in late and not worker.has_ended():
                    if (left := exit_by - time.monotonic()) <= 0:
                        late.append(worker)
                    else:
                        worker.process.join(min(left, TICK_SECONDS))
        finally:
            self._release()
        for failure in failures:
            if isinstance(failure, PackedFailure):
                failure.reraise()
        return late

    def stop_unattended(self) -> None:
        """For a vector env that is dropped, or is still open when the program ends."""
        if not self._lifeline.closed:
            with suppress(Exception):
                warn_of_killed(self.stop(GRACE_SECONDS, CLOSING_SECONDS))

    def _release(self) -> None:
        for worker in self.workers:
            worker.kill()
        for worker in self.workers:
            worker.process.join()
            worker.farewell.close()
            vars(worker.process).pop("terminate", None)
        self.workers = []
        for resource in self.channel, self.batch_memory, self._lifeline, self._far_lifeline:
            resource.close()


def warn_of_killed(workers: list[Worker]) -> None:
    if workers:
        names = ", ".join(name_envs(worker.indices) for worker in workers)
        message = f"Stuck workers were killed before they had closed {names}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
