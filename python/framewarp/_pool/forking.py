"""What a forked worker must not keep of its caller."""

import ctypes
import io
import os
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_OMP_PAUSE_SOFT = 1
_SETTLE_SECONDS = 0.002

_private_ends: "weakref.WeakSet[Any]" = weakref.WeakSet()
_forking_threads: set[int] = set()


def keep_from_forks(*connections: Any) -> None:
    """Have forked children close these: a pipe reports a death only if nobody else holds it."""
    _private_ends.update(connections)


def _close_private_ends() -> None:
    for connection in list(_private_ends):
        connection.close()


def _await_torch_generator() -> None:
    """Wait, with the GIL, for another thread's draw to end. It cannot begin one before the fork."""
    if threading.get_ident() in _forking_threads and (torch := sys.modules.get("torch")):
        time.sleep(
            _SETTLE_SECONDS
        )  # One that has just let go of the GIL may not have the lock yet.
        torch.default_generator.get_state()


if sys.platform != "win32":
    os.register_at_fork(before=_await_torch_generator, after_in_child=_close_private_ends)


@contextmanager
def forks() -> Iterator[None]:
    """Fork workers in here, and have each call `after_fork`."""
    # A fork would lack GNU OpenMP's idle threads, and wait for them for ever in its first parallel
    # loop, such as one of PyTorch's. So they are ended; it starts them again when it needs them.
    for runtime in _gnu_openmp_runtimes():
        if hasattr(runtime, "omp_pause_resource_all"):
            runtime.omp_pause_resource_all(_OMP_PAUSE_SOFT)
    try:
        _forking_threads.add(threading.get_ident())
        yield
    finally:
        _forking_threads.discard(threading.get_ident())


def after_fork() -> None:
    _forking_threads.clear()
    for stream in sys.stdout, sys.stderr:
        buffer = getattr(stream, "buffer", None)
        if type(buffer) is io.BufferedWriter and not buffer.closed:
            # This makes a new lock. Another thread may have been printing.
            io.BufferedWriter.__init__(buffer, buffer.raw)
    for runtime in _gnu_openmp_runtimes():
        if not hasattr(runtime, "omp_pause_resource_all"):
            runtime.omp_set_num_threads(1)  # Too old to end its threads, so it must do without.


def _gnu_openmp_runtimes() -> Iterator[ctypes.CDLL]:
    """Those that are loaded. Each wheel may bring its own copy, under a name of its own."""
    with suppress(OSError):  # Not Linux.
        mappings = Path("/proc/self/maps").read_bytes().splitlines()
        for path in {line.split(maxsplit=5)[-1] for line in mappings if b"/libgomp" in line}:
            with suppress(OSError):  # The file has been deleted.
                yield ctypes.CDLL(os.fsdecode(path), os.RTLD_NOLOAD)
