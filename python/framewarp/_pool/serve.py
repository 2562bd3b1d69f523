"""The life of a worker process."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

from gymnasium.vector import AutoresetMode

from framewarp._pool import shared_memory
from framewarp._pool.block import Block, EnvFn
from framewarp._pool.buffers import Buffers, Layout
from framewarp._pool.channel import Channel, keep_from_forks
from framewarp._pool.copying import dumps, loads
from framewarp._pool.cores import name_envs
from framewarp._pool.failure import Failure

#: How long envs get to close when nobody is waiting for them any more.
GRACE_SECONDS = 3.0


def serve(
    connection: Any,
    lifeline: Any,
    env_fns: Sequence[EnvFn] | bytes,
    indices: range,
    autoreset_mode: AutoresetMode,
    spin_microseconds: int,
) -> None:
    """Answer each request with one reply, until told to close or the caller is gone."""
    # A terminal sends Ctrl-C to every process, and it is the caller's to handle.
    # Unlike SIG_IGN, a handler is not passed on to the programs that envs start.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)
    keep_from_forks(connection, lifeline)
    threading.Thread(target=_exit_after_caller, args=(lifeline,), daemon=True).start()

    block = Block(indices, autoreset_mode)
    channel = Channel(connection)

    def build() -> list[Any]:
        return block.build(loads(env_fns) if isinstance(env_fns, bytes) else env_fns)

    def attach(layout: Layout, number: int) -> list[Any]:
        buffers = Buffers(layout, shared_memory.receive(connection, layout.size))
        channel.use_mailboxes(*buffers.mailboxes[number])
        return block.attach(buffers)

    commands: dict[str, Callable[..., Any]] = {"build": build, "attach": attach}
    name = None
    try:
        while name != "close":
            channel.ready_within(spin_microseconds)
            request = channel.receive()
            try:
                name, args = loads(request)
                reply = _dumps_reply((commands.get(name) or getattr(block, name))(*args), indices)
            except Failure as failure:
                reply = dumps(failure)
            except Exception as error:
                reply = dumps(Failure(name_envs(indices), error))
            channel.send(reply)
    except (EOFError, OSError):
        pass  # The caller is gone.
    finally:
        with suppress(Failure):
            block.close()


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
    """End this process even if an env is stuck. Nothing is ever sent on the lifeline."""
    wait([lifeline])
    time.sleep(GRACE_SECONDS)
    os._exit(1)
