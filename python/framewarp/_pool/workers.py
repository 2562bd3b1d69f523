"""Worker processes that each serve one `EnvRunner`. The caller holds no env."""

import math
import multiprocessing
import pickle
import time
import warnings
from collections.abc import Generator, Sequence
from functools import lru_cache
from multiprocessing.context import BaseContext
from multiprocessing.util import Finalize
from typing import Any

from gymnasium.error import ClosedEnvironmentError

from framewarp._pool.batch import Batch, Layout
from framewarp._pool.failure import Failure, PackedFailure, name_envs
from framewarp._pool.pickling import ToWorker
from framewarp._pool.processes import TICK_SECONDS, Processes, warn_of_killed
from framewarp._pool.runner import Description, EnvFn, EnvRunner, Job, Overdue
from framewarp._pool.serve import CLOSING_SECONDS, GRACE_SECONDS

#: A first build, reset or step that takes longer than this may well be a hang.
SUSPICIOUS_SECONDS = 30.0
#: How long `terminate` waits for a worker to come out of its envs.
_MOMENT_SECONDS = 0.5
_FORK_SERVER_TRIES = 4
_START_OVER = "Close this vector env and make a new one."


class WorkerDied(RuntimeError):
    """Only `close` works after this."""


class WorkerPool:
    """A `start_` method never blocks. It takes the place of a call that was not waited out."""

    def __init__(
        self,
        runner_type: type[EnvRunner],
        env_fns: Sequence[EnvFn],
        shares: list[range],
        context: str | BaseContext | None,
        *,
        daemon: bool,
    ) -> None:
        if not isinstance(context, BaseContext):
            context = multiprocessing.get_context(context)
        self.num_workers = len(shares)
        self._runner_type, self._shares = runner_type, shares
        self._worker_of = [number for number, share in enumerate(shares) for _ in share]
        self._batch: Batch | None = None
        self._exchange: Generator[None, None, list[bytes]]
        #: For `start_each`, the worker of each job.
        self._order: list[int] | None = None
        #: Whether the caller has stopped waiting for the call under way, which may never end.
        self._given_up = False
        self._untried = {"build", "reset", "step"}
        self._doing = ""
        self._obituary: str | None = None
        # Signals cannot be held back from a fork server's children while they import the script.
        # No env exists by then, so if one to the job ends them, they are simply started again.
        tries_left = _FORK_SERVER_TRIES if context.get_start_method() == "forkserver" else 1
        while not self._launch(env_fns, context, daemon, may_fail=tries_left > 1):
            tries_left -= 1
            time.sleep(TICK_SECONDS)  # A server that is still dying is not replaced.

    def _launch(
        self, env_fns: Sequence[EnvFn], context: BaseContext, daemon: bool, may_fail: bool
    ) -> bool:
        self._processes, self._obituary = Processes(self.num_workers, context), None
        # Unlike `atexit` and `weakref.finalize`, this runs before `multiprocessing` joins its
        # children, also when the caller is itself such a child, and never in a forked copy.
        self.discard = Finalize(self, self._processes.stop_unattended, exitpriority=10)
        try:
            self._unsent = self._processes.start(self._runner_type, env_fns, self._shares, daemon)
            if may_fail:
                self._start_all("build", "greet")
                self.wait()
        except BaseException as error:
            died = isinstance(error, WorkerDied | EOFError | ConnectionError)
            script_raised = any(process.exitcode == 1 for process in self.processes)
            self.discard()
            if script_raised or not (may_fail and died):
                raise
            return False
        return True

    @property
    def processes(self) -> list[Any]:
        return [worker.process for worker in self._processes.workers]

    @property
    def batch(self) -> Batch:
        if self._batch is None:
            raise ClosedEnvironmentError("This vector env has been closed")
        return self._batch

    def build(self) -> list[Description]:
        # In two parts, to tell an env that ends its process from one that does so beside another.
        self._start("build", [pickle.dumps(("build_first", (own,))) for own in self._unsent])
        self._unsent.clear()
        firsts = iter(self.wait())
        self._start_all("build", "build_others")
        try:
            others = iter(self.wait())
        except WorkerDied:
            advice = self._runner_type.advice_on_crowding()
            raise WorkerDied(f"{self._obituary} as it built an env; {advice}") from None
        self._untried.discard("build")
        return [next(others if at else firsts) for own in self._shares for at in range(len(own))]

    def attach(self, layout: Layout) -> None:
        self._batch = Batch(layout, self._processes.batch_memory)
        self._start_all("attach", "attach", layout)
        self.wait()

    def start_each(self, method: str, jobs: Sequence[Job]) -> None:
        """Start `EnvRunner.each`. A value that cannot be pickled leaves every env as it was."""
        pickled: dict[tuple[int, ...], bytes] = {}
        own_jobs: list[list[tuple[int, bytes]]] = [[] for _ in self._shares]
        for index, arguments in jobs:
            if (key := tuple(map(id, arguments))) not in pickled:
                pickled[key] = ToWorker.dumps(arguments, self._processes.inherited)
            own_jobs[self._worker_of[index]].append((index, pickled[key]))
        self._start(method, [pickle.dumps(("each", (method, own))) for own in own_jobs])
        self._order = [self._worker_of[index] for index, _ in jobs]

    def start_step(self, actions: Any, *args: Any) -> None:
        """Start `EnvRunner.step`. `actions` is a list with one for each env, or an array."""
        batch = self.batch
        # A worker that is behind may have yet to read the actions before these.
        if batch.holds(actions) and self._processes.channel.is_idle():
            self._check_usable()
            batch.actions[actions.dtype.char][...] = actions
            self._start("step", _step_requests(self.num_workers, actions.dtype.char, *args))
        else:
            requests = (("step", (actions[own.start : own.stop], *args)) for own in self._shares)
            self._start("step", [ToWorker.dumps(r, self._processes.inherited) for r in requests])

    def wait(self, timeout: float | None = None) -> list[Any]:
        """The results of what was started. After a timeout it may be called again."""
        self._check_usable()
        self._given_up = True  # Unless the wait runs to its end.
        start, exchange = time.monotonic(), self._exchange
        while True:
            self._await_workers(start, timeout)
            if self._exchange is not exchange:
                raise RuntimeError(
                    "A signal handler or another thread called this vector env while it waited "
                    "for its workers, whose results are lost. Reset it, and make one call at a time"
                )
            try:
                next(exchange)
            except StopIteration as end:
                replies = end.value
                break
        self._given_up = False
        if self._doing != "build":
            self._untried.discard(self._doing)
        return self._results(replies)

    def close(self, timeout: float | None = None, *, terminate: bool = False) -> None:
        """Close the envs. Workers are ended by force after `timeout`, or soon with `terminate`."""
        if not (self.discard.still_active() and self._processes.are_ours):
            return
        self._batch = None
        try:
            if terminate:
                limit = GRACE_SECONDS if timeout is None else min(timeout, GRACE_SECONDS)
                self._processes.stop(min(limit, _MOMENT_SECONDS), limit)
            elif timeout is not None:
                self._processes.stop(timeout, timeout)
            else:
                patience = CLOSING_SECONDS if self._given_up else math.inf
                warn_of_killed(self._processes.stop(patience, math.inf))
        finally:
            self.discard()

    def _start_all(self, doing: str, name: str, *args: Any) -> None:
        self._start(doing, [pickle.dumps((name, args))] * self.num_workers)

    def _start(self, doing: str, requests: list[bytes]) -> None:
        self._check_usable()
        self._doing, self._order = doing, None
        self._exchange = self._processes.channel.exchange(requests)
        next(self._exchange)

    def _check_usable(self) -> None:
        if not self._processes.are_ours:
            raise RuntimeError("A vector env with workers serves only the process that made it")
        if not self.discard.still_active():
            raise ClosedEnvironmentError("This vector env has been closed")
        if self._obituary:
            raise WorkerDied(f"{self._obituary}. {_START_OVER}")

    def _await_workers(self, start: float, timeout: float | None) -> None:
        channel = self._processes.channel
        while not channel.is_idle():
            left = math.inf if timeout is None else start + timeout - time.monotonic()
            if channel.sleep(max(min(left, TICK_SECONDS), 0)):
                continue
            for worker in self._processes.workers:
                if worker.has_ended():
                    self._obituary = worker.obituary()
                    self._check_usable()
            if left <= 0 and not channel.is_idle():
                raise Overdue
            if self._doing in self._untried and time.monotonic() > start + SUSPICIOUS_SECONDS:
                self._warn_of_hang()

    def _results(self, replies: list[bytes]) -> list[Any]:
        lists = [_loads(*reply) for reply in zip(replies, self._shares, strict=True)]
        if self._order is None:
            return [result for results in lists for result in results]
        unread = [*map(iter, lists)]
        return [_loads(next(unread[number]), self._shares[number]) for number in self._order]

    def _warn_of_hang(self) -> None:
        """Once, and only if there is a cure to name."""
        self._untried = set()
        cures = []
        if self._processes.are_forked:
            cures.append("if the caller runs threads or graphics, spawn the workers instead")
        if len(self._worker_of) > self.num_workers:
            cures.append(self._runner_type.advice_on_crowding())
        if cures:
            warnings.warn(
                f"An env's first {self._doing} has taken over {SUSPICIOUS_SECONDS:g} seconds. "
                f"Should it never end: {'; '.join(cures)}",
                RuntimeWarning,
                stacklevel=1,
            )


@lru_cache(16)
def _step_requests(num_workers: int, *args: Any) -> list[bytes]:
    return [pickle.dumps(("step_shared", args))] * num_workers


def _loads(reply: bytes, indices: range) -> Any:
    try:
        result = pickle.loads(reply)
    except Exception as error:
        Failure(f"a result of {name_envs(indices)}", error).reraise()
    if type(result) is PackedFailure:
        result.reraise()
    return result
