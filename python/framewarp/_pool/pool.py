"""Blocks of envs that take commands together: the first in this process, the rest in workers."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import wait
from typing import Any

from gymnasium.vector import AutoresetMode

from framewarp._pool.block import Block, EnvFn
from framewarp._pool.buffers import Buffers, Layout
from framewarp._pool.channel import SPIN_MICROSECONDS
from framewarp._pool.copying import dumps
from framewarp._pool.cores import share_out, usable_cores
from framewarp._pool.failure import Failure
from framewarp._pool.serve import GRACE_SECONDS
from framewarp._pool.shared_memory import SharedMemory
from framewarp._pool.worker import Worker

_LIVENESS_SECONDS = 0.5
_TURN_SECONDS = 0.05
_MOST_WATCHED = 60  # Windows waits on no more than 63 handles at once.


class Overdue(Exception):
    """The envs have not finished in the time given."""


class Pool:
    """`start` sets the workers going; `finish` does this process's share and gathers all."""

    def __init__(self, num_envs: int, num_blocks: int, autoreset_mode: AutoresetMode) -> None:
        self._shares = share_out(num_envs, num_blocks)
        self._autoreset_mode = autoreset_mode
        self._spin = SPIN_MICROSECONDS if num_blocks <= usable_cores() else 0
        self._by_value = False
        self._workers: list[Worker] = []
        self.local = Block(self._shares[0], autoreset_mode)
        self._local_command: tuple[str, tuple[Any, ...]] | None = None
        self._local_reply: list[Any] | Failure = []

    @property
    def busy(self) -> bool:
        return any(worker.owes_reply for worker in self._workers)

    def build(self, env_fns: Sequence[EnvFn], context: Any) -> list[Any]:
        """Make the envs and return their spaces."""
        # Workers start before any env exists here, so that none inherits a window or an emulator.
        for share in self._shares[1:]:
            # A worker that was not forked lacks whatever a notebook or script has defined.
            self._by_value = context.get_start_method() != "fork"
            own = env_fns[share.start : share.stop]
            sent = dumps(own, by_value=True) if self._by_value else own
            self._workers.append(Worker(context, sent, share, self._autoreset_mode, self._spin))
        self.start("build")
        self._local_command = "build", (env_fns[: len(self.local.indices)],)
        return self.finish()

    def attach(self, layout: Layout) -> Buffers:
        """Give every block its views of one memory, and return this process's."""
        if self._workers:
            memory = SharedMemory(layout.size)
            try:
                for number, worker in enumerate(self._workers):
                    worker.send(dumps(("attach", (layout, number))), memory)
            finally:
                memory.stop_sharing()
        buffers = Buffers(layout, memory.buffer if self._workers else bytearray(layout.size))
        for worker, (requests, replies) in zip(self._workers, buffers.mailboxes, strict=True):
            worker.channel.use_mailboxes(replies, requests)
        self._local_command = "attach", (buffers,)
        self.finish()
        return buffers

    def start(self, name: str, *args: Any) -> None:
        """Start a `Block` method, with the same plain arguments for every block."""
        if self._workers:
            request = dumps((name, args))
            for worker in self._workers:
                worker.send(request)
        self._local_command = name, args

    def start_each(self, name: str, args_for: Callable[[slice], tuple[Any, ...]]) -> None:
        """Start a `Block` method, with the caller's values for each block's slice of the envs."""
        local, *others = (args_for(slice(share.start, share.stop)) for share in self._shares)
        # Pickle all before sending any, so that a bad value leaves every env as it was.
        requests = [dumps((name, args), by_value=self._by_value) for args in others]
        for worker, request in zip(self._workers, requests, strict=True):
            worker.send(request)
        self._local_command = name, local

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
        self._await_replies(self._workers, deadline)
        return self._take_replies()

    def abandon(self) -> None:
        """Drop the command that nobody waited out, so that the next starts afresh."""
        self._local_command = None
        self._await_replies(self._workers, math.inf)

    def close(self, timeout: float | None) -> None:
        """Close the envs and end the workers, by force once `timeout` is over."""
        deadline = _deadline(timeout)
        with ExitStack() as last:
            for worker in self._workers:
                worker.reply = []
                last.callback(self._stop, worker, deadline)
            closing = [] if timeout == 0 else self._ask_to_close(deadline)
            self._local_reply = []
            try:
                self.local.close()
            except Failure as failure:
                self._local_reply = failure
            for worker in closing:
                with suppress(RuntimeError, Overdue):
                    self._await_replies([worker], deadline)
        self._take_replies()

    def close_unattended(self) -> None:
        with suppress(Exception):
            self.close(GRACE_SECONDS)

    def _ask_to_close(self, deadline: float) -> list[Worker]:
        """Ask each worker once it is free, in turns, so that a stuck one delays no other."""
        waiting, asked = deque(self._workers), []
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
                if time.monotonic() >= deadline:
                    raise Overdue

    def _take_replies(self) -> list[Any]:
        replies, self._local_reply = [self._local_reply], []
        for worker in self._workers:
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
