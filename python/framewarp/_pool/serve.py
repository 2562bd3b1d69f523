"""The life of a worker process."""

import os
import pickle
import threading
import time
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, NamedTuple

from framewarp._pool import forking, signals
from framewarp._pool.batch import Layout
from framewarp._pool.channel import WorkersEnd
from framewarp._pool.failure import Failure, name_envs
from framewarp._pool.generators import Seeds, seed_worker
from framewarp._pool.pickling import Inherited, Parcel, ToCaller
from framewarp._pool.runner import EnvRunner
from framewarp._pool.shared_memory import SharedMemory

#: How long a worker gets to come out of its envs when nobody waits for the results any more.
GRACE_SECONDS = 3.0
#: How long envs get to close when the caller has set no limit and cannot be asked.
CLOSING_SECONDS = 30.0


class Setup(NamedTuple):
    """What all the workers of a vector env are told at their start."""

    runner_type: type[EnvRunner]
    channel: WorkersEnd
    batch_memory: SharedMemory
    #: A pipe on which nothing is sent, and which ends when the caller does.
    lifeline: Any
    seeds: Seeds
    inherited: Inherited


def serve(setup: Setup, number: int, env_fns: Parcel, indices: range, farewell: Any) -> None:
    """How closing went is sent on `farewell`."""
    signals.leave_to_caller()
    forking.keep_from_forks(farewell)
    closing = threading.Event()
    threading.Thread(target=_exit_after, args=(setup.lifeline, closing), daemon=True).start()
    server = _Server(setup, env_fns, indices)
    try:
        setup.channel.serve(number, server.answer)
    finally:
        closing.set()
        failure = server.runner.close_envs()
        with suppress(OSError):  # The caller is gone.
            farewell.send(failure and failure.packed(setup.inherited))


class _Server:
    """A request names one of its methods, and the reply is that method's list or a failure."""

    def __init__(self, setup: Setup, env_fns: Parcel, indices: range) -> None:
        self._setup, self._env_fns, self._indices = setup, env_fns, indices
        self.runner = setup.runner_type([], indices)

    def answer(self, request: bytes) -> bytes:
        inherited = self._setup.inherited
        try:
            name, args = pickle.loads(request)
            results = getattr(self, name)(*args)
            try:  # The quick way, which does for nearly every step.
                return pickle.dumps(results, pickle.HIGHEST_PROTOCOL)
            except Exception:
                return self._dumps(results)
        except Failure as failure:
            return pickle.dumps(failure.packed(inherited))
        except BaseException as error:  # Such as an env's `sys.exit`, which is the caller's to do.
            return pickle.dumps(Failure(name_envs(self._indices), error).packed(inherited))

    def greet(self) -> list[Any]:
        return []

    def build_first(self, pickled_env_fns: bytes | None) -> list[Any]:
        if pickled_env_fns is not None:
            env_fns = pickle.loads(pickled_env_fns)
            signals.leave_to_caller()  # That imported the caller's modules, which may set handlers.
        else:
            env_fns = self._env_fns.value
            forking.after_fork()
        seed_worker(self._setup.seeds, self._indices.start)
        self.runner = self._setup.runner_type(env_fns, self._indices)
        return self.runner.build_envs(1)

    def build_others(self) -> list[Any]:
        return self.runner.build_envs()

    def attach(self, layout: Layout) -> list[Any]:
        self.runner.attach(layout, self._setup.batch_memory)
        return []

    def step(self, actions: Any, *args: Any) -> list[Any]:
        return self.runner.step(actions, *args)

    def step_shared(self, dtype: str, *args: Any) -> list[Any]:
        own = self.runner.batch.actions[dtype][self._indices.start : self._indices.stop]
        return self.runner.step(own.copy(), *args)  # An env may keep its action.

    def each(self, method: str, jobs: list[tuple[int, bytes]]) -> list[Any]:
        # Each env gets a copy of its own, whichever envs share its process.
        results = self.runner.each(method, [(index, pickle.loads(data)) for index, data in jobs])
        return [
            self._dumps(result, f"env {index}")
            for (index, _), result in zip(jobs, results, strict=True)
        ]

    def _dumps(self, result: Any, origin: str | None = None) -> bytes:
        try:
            return ToCaller.dumps(result, self._setup.inherited)
        except Exception as error:
            origin = origin or name_envs(self._indices)
            raise Failure(f"a result of {origin}, which must be pickled", error) from None


def _exit_after(lifeline: Any, closing: threading.Event) -> None:
    """End this process even if an env is stuck."""
    wait([lifeline])
    if closing.wait(GRACE_SECONDS):
        time.sleep(CLOSING_SECONDS)
    os._exit(1)
