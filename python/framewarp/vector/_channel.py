"""The pipes between the caller and a worker."""

import os
import select
import sys
import time
import weakref
from typing import Any

# Waking a sleeping core takes tens of microseconds, so a reader stays awake about this long.
_SPIN_SECONDS = 0.001

_private_ends: "weakref.WeakSet[Any]" = weakref.WeakSet()


def keep_from_forks(*connections: Any) -> None:
    """Have forked children close these: a pipe reports a death only if nobody else holds it."""
    _private_ends.update(connections)


def _close_private_ends() -> None:
    for connection in list(_private_ends):
        connection.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_private_ends)


class Spinner:
    """Watches a connection without sleeping."""

    def __init__(self, connection: Any) -> None:
        if sys.platform == "linux":
            # Ten times quicker than `Connection.poll`, which builds a selector for each call.
            poller = select.poll()
            poller.register(connection, select.POLLIN)
            self._poll = poller.poll
        else:
            self._poll = connection.poll

    def ready_soon(self) -> bool:
        """Whether there is something to read now or in a moment."""
        deadline = time.perf_counter() + _SPIN_SECONDS
        while not self._poll(0):
            if time.perf_counter() > deadline:
                return False
            if sys.platform != "win32":
                os.sched_yield()  # The writer may be waiting for this very core.
        return True
