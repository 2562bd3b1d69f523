"""Blocks of envs that take commands together: the first in this process, the rest in workers."""

import math
import signal
import time
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import wait
from typing import Any

from framewarp._pool import forking
from framewarp._pool.block import Block, Description, EnvFn
from framewarp._pool.buffers import Buffers, Layout
from framewarp._pool.channel import SPIN_MICROSECONDS
from framewarp._pool.copying import dumps
from framewarp._pool.cores import name_envs, usable_cores
from framewarp._pool.failure import Failure
from framewarp._pool.serve import GRACE_SECONDS, Orders
from framewarp._pool.shared_memory import SharedMemory
from framewarp._pool.worker import Worker

#: A worker's first build, reset or step that takes longer than this may well be a hang.
SUSPICIOUS_SECONDS = 30.0
#: How long `terminate` waits for a worker to come out of its envs.
_MOMENT_SECONDS = 0.5
_LIVENESS_SECONDS = 0.5
_TURN_SECONDS = 0.05
_MOST_WATCHED = 60  # Windows waits on no more than 63 handles at once.


class Overdue(Exception):
    """The envs have not finished in the time given."""


class Crew:
    """`start` sets the workers going; `finish` does this process's share and gathers all."""

    def __init__(self, make_block: Callable[[range], Block], shares: list[range]) -> None:
        self._make_block = make_block
        self._shares = shares
        self._spin = SPIN_MICROSECONDS if len(shares) <= usable_cores() else 0
        self._by_value = False
        self._lifeline = ExitStack()
        self.workers: list[Worker] = []
        self.local = make_block(shares[0])
        self._local_command: tuple[str, tuple[Any, ...]] | None = None
        self._local_reply: list[Any] | Failure = []
        #: The commands that would draw a warning, and the one under way, with its time to do so.
        self._untried = {"build", "reset", "step"}
        self._on_trial: tuple[str, float] | None = None

    @property
    def busy(self) -> bool:
        return any(worker.owes_reply for worker in self.workers)

    def build(self, env_fns: Sequence[EnvFn], context: Any, *, daemon: bool) -> list[Description]:
        # Workers start before any env exists here, so that none inherits a window or an emulator.
        if len(self._shares) > 1:
            self._start_workers(env_fns, context, daemon)
        self.start("build")
        self._local_command = "build", (env_fns[: len(self.local.indices)],)
        try:
            return self.finish()
        except RuntimeError as error:
            if any(worker.fault and len(worker.indices) > 1 for worker in self.workers):
                advice = self.local.advice_on_crowding()
                error.args = (f"{error} An env was being built; {advice}.",)
            raise

    def _start_workers(self, env_fns: Sequence[EnvFn], context: Any, daemon: bool) -> None:
        forks = context.get_start_method() == "fork"
        # A worker that was not forked lacks whatever a notebook or script has defined.
        self._by_value = not forks
        if forks:
            forking.before_forks()
        far_lifeline, lifeline = context.Pipe(duplex=False)
        forking.keep_from_forks(self._lifeline.enter_context(lifeline))
        survives = signal.getsignal(signal.SIGTERM) not in (signal.SIG_DFL, None)
        orders = Orders(self._make_block, far_lifeline, self._spin, forks, survives)
        with far_lifeline:
            for share in self._shares[1:]:
                own = env_fns[share.start : share.stop]
                sent = own if forks else dumps(own, by_value=True)
                self.workers.append(Worker(context, sent, share, orders, daemon=daemon))

    def attach(self, layout: Layout, in_memory: bool) -> None:
        """Give every block its views of one memory."""
        if self.workers:
            memory = SharedMemory(layout.size, in_memory)
            try:
                for number, worker in enumerate(self.workers):
                    worker.send(dumps(("attach", (layout, number))), memory)
            finally:
                memory.stop_sharing()
        buffers = Buffers(layout, memory.buffer if self.workers else bytearray(layout.size))
        for worker, (requests, replies) in zip(self.workers, buffers.mailboxes, strict=True):
            worker.channel.use_mailboxes(replies, requests)
        self._started("attach", (buffers,))
        self.finish()

    def start(self, name: str, *args: Any) -> None:
        """Start a `Block` method, with the same plain arguments for every block."""
        if self.workers:
            request = dumps((name, args))
            for worker in self.workers:
                worker.send(request)
        self._started(name, args)

    def start_each(self, name: str, args_for: Callable[[slice], tuple[Any, ...]]) -> None:
        """Start a `Block` method, with the caller's values for each block's slice of the envs."""
        local, *others = (args_for(slice(share.start, share.stop)) for share in self._shares)
        # Pickle all before sending any, so that a bad value leaves every env as it was.
        requests = [dumps((name, args), by_value=self._by_value) for args in others]
        for worker, request in zip(self.workers, requests, strict=True):
            worker.send(request)
        self._started(name, local)

    def _started(self, name: str, local_args: tuple[Any, ...]) -> None:
        self._local_command, self._on_trial = (name, local_args), None
        if self._untried and (kind := name.removesuffix("_shared")) in self._untried:
            self._untried.remove(kind)
            self._on_trial = kind, _deadline(SUSPICIOUS_SECONDS)

    def finish(self, timeout: float | None = None) -> list[Any]:
        """An item per env. After a timeout it may be called again."""
        deadline = _deadline(timeout)
        if self._local_command is not None:
            (name, args), self._local_command = self._local_command, None
            try:
                self._local_reply = getattr(self.local, name)(*args)
            except Failure as failure:
                self._local_reply = failure
            if timeout is not None and time.monotonic() > deadline:
                raise Overdue
        self._await_replies(self.workers, deadline)
        return self._take_replies()

    def abandon(self) -> None:
        """Drop the command that nobody waited out, so that the next starts afresh."""
        self._local_command = None
        self._await_replies(self.workers, math.inf)

    def close(self, timeout: float | None) -> None:
        """Close the envs and end the workers, by force once `timeout` is over."""
        deadline = _deadline(timeout)
        self._close(deadline, deadline)
        self._take_replies()

    def terminate(self) -> None:
        """Wait for no call, but let envs close: they may have processes of their own to end."""
        self._close(_deadline(_MOMENT_SECONDS), _deadline(GRACE_SECONDS))
        if isinstance(self._local_reply, Failure):
            self._local_reply.reraise()

    def close_unattended(self) -> None:
        with suppress(Exception):
            self.close(GRACE_SECONDS)

    def _close(self, free_by: float, closed_by: float) -> None:
        self._on_trial = None
        with self._lifeline, ExitStack() as last:
            for worker in self.workers:
                worker.reply = []
                last.callback(self._stop, worker, closed_by)
            closing = self._ask_to_close(free_by)
            self._local_reply = []
            try:
                self.local.close()
            except Failure as failure:
                self._local_reply = failure
            for worker in closing:
                with suppress(RuntimeError, Overdue):
                    self._await_replies([worker], closed_by)

    def _ask_to_close(self, deadline: float) -> list[Worker]:
        """Ask each worker once it is free, in turns, so that a stuck one delays no other."""
        waiting, asked = deque(self.workers), []
        while waiting:
            worker = waiting.popleft()
            try:
                self._await_replies([worker], min(deadline, _deadline(_TURN_SECONDS)))
                worker.send(dumps(("close", ())))
                asked.append(worker)
            except Overdue:
                if time.monotonic() < deadline:
                    waiting.append(worker)
            except RuntimeError:
                pass  # It is dead.
            worker.reply = []
        return asked

    @staticmethod
    def _stop(worker: Worker, deadline: float) -> None:
        # One whose message was cut short is not stuck: it closes its envs when the pipe ends.
        stuck = worker.owes_reply and not worker.fault
        worker.stop(0 if stuck else _time_left(deadline, GRACE_SECONDS))

    def _await_replies(self, workers: list[Worker], deadline: float) -> None:
        late: dict[Any, Worker] = {}
        for worker in workers:
            worker.check_usable()
            if not worker.owes_reply:
                continue
            if worker.channel.ready_within(0 if late else self._spin):
                worker.receive()
            else:
                late[worker.connection] = worker
        while late:
            watched = list(late)[:_MOST_WATCHED]
            ready = wait(watched, _time_left(deadline, _LIVENESS_SECONDS))
            for connection in ready:
                late.pop(connection).receive()
            if not ready:
                for worker in late.values():
                    worker.check_alive()
                if self._on_trial is not None and time.monotonic() > self._on_trial[1]:
                    self._warn_of_hang(self._on_trial[0], next(iter(late.values())))
                if time.monotonic() >= deadline:
                    raise Overdue

    def _warn_of_hang(self, command: str, worker: Worker) -> None:
        self._untried, self._on_trial = set(), None
        warnings.warn(
            f"The first {command} of {name_envs(worker.indices)} has taken over "
            f"{SUSPICIOUS_SECONDS:g} seconds. An env can hang beside another, or in a worker "
            "forked from a process that runs threads or graphics, as envs in the caller may. "
            f"If it never ends, {self.local.how_to_isolate}, or spawn the workers.",
            RuntimeWarning,
            stacklevel=1,
        )

    def _take_replies(self) -> list[Any]:
        replies, self._local_reply = [self._local_reply], []
        for worker in self.workers:
            replies.append(worker.reply)
            worker.reply = []
        results = []
        for reply in replies:
            if isinstance(reply, Failure):
                reply.reraise()
            results += reply
        return results


def _deadline(timeout: float | None) -> float:
    return math.inf if timeout is None else time.monotonic() + timeout


def _time_left(deadline: float, at_most: float) -> float:
    return min(max(deadline - time.monotonic(), 0), at_most)
