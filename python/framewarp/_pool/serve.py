"""The life of a worker process."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, NamedTuple

from framewarp._pool import forking, shared_memory
from framewarp._pool.block import Block, EnvFn
from framewarp._pool.buffers import Buffers, Layout
from framewarp._pool.channel import Channel
from framewarp._pool.copying import dumps, loads
from framewarp._pool.cores import name_envs
from framewarp._pool.failure import Failure

#: How long envs get to close when nobody is waiting for them any more.
GRACE_SECONDS = 3.0


class Orders(NamedTuple):
    """What all the workers of a vector env are told at their start."""

    make_block: Callable[[range], Block]
    #: A pipe on which nothing is sent, and which ends when the caller does.
    lifeline: Any
    spin_microseconds: int
    is_forked: bool
    caller_survives_sigterm: bool


def serve(
    connection: Any, env_fns: Sequence[EnvFn] | bytes, indices: range, orders: Orders
) -> None:
    """Answer each request with one reply, until told to close or the caller is gone."""
    _leave_signals_to_caller(orders.caller_survives_sigterm)
    forking.keep_from_forks(connection, orders.lifeline)
    threading.Thread(target=_exit_after_caller, args=(orders.lifeline,), daemon=True).start()

    block = orders.make_block(indices)
    channel = Channel(connection)

    def build() -> list[Any]:
        if orders.is_forked:
            forking.after_fork(indices.start)
        return block.build(loads(env_fns) if isinstance(env_fns, bytes) else env_fns)

    def attach(layout: Layout, number: int) -> list[Any]:
        buffers = Buffers(layout, shared_memory.receive(connection, layout.size))
        channel.use_mailboxes(*buffers.mailboxes[number])
        return block.attach(buffers)

    commands: dict[str, Callable[..., Any]] = {"build": build, "attach": attach}
    name = None
    try:
        while name != "close":
            channel.ready_within(orders.spin_microseconds)
            try:
                request = channel.receive()
            except InterruptedError:  # On Windows, Ctrl-C ends the wait if any handler is set.
                continue
            try:
                name, args = loads(request)
                reply = _dumps_reply((commands.get(name) or getattr(block, name))(*args), indices)
            except Failure as failure:
                reply = dumps(failure)
            except Exception as error:
                reply = dumps(Failure(name_envs(indices), error))
            channel.send(reply)
            if name == "attach" and not hasattr(block, "buffers"):
                break  # The pipe may still hold the memory's handle, which is no message.
    except (EOFError, OSError):
        pass  # The caller is gone.
    finally:
        with suppress(Failure):
            block.close()


def _leave_signals_to_caller(caller_survives_sigterm: bool) -> None:
    """A terminal's Ctrl-C and a scheduler's SIGTERM reach every process of the job."""
    # Unlike SIG_IGN, a handler is not passed on to the programs that envs start. But on Windows
    # it would break off a write to the pipe.
    ignore = signal.SIG_IGN if sys.platform == "win32" else lambda *_: None
    signal.signal(signal.SIGINT, ignore)
    signal.signal(signal.SIGTERM, ignore if caller_survives_sigterm else signal.SIG_DFL)
    signal.set_wakeup_fd(-1)


def _dumps_reply(results: list[Any], indices: range) -> bytes:
    try:
        return dumps(results)
    except Exception:
        for index, result in zip(indices, results, strict=True):
            try:
                dumps(result)
            except Exception as error:
                raise Failure(f"a result of env {index}, which must be pickled", error) from None
        raise


def _exit_after_caller(lifeline: Any) -> None:
    """End this process even if an env is stuck."""
    wait([lifeline])
    time.sleep(GRACE_SECONDS)
    os._exit(1)
