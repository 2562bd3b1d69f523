"""What a forked worker must not keep of its caller."""

import ctypes
import os
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_OMP_PAUSE_SOFT = 1

_private_ends: "weakref.WeakSet[Any]" = weakref.WeakSet()


def keep_from_forks(*connections: Any) -> None:
    """Have forked children close these: a pipe reports a death only if nobody else holds it."""
    _private_ends.update(connections)


def _close_private_ends() -> None:
    for connection in list(_private_ends):
        connection.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_private_ends)


def before_forks() -> None:
    """End GNU OpenMP's idle threads, which it starts again when it needs them.

    A fork would lack them, and wait for them for ever in its first parallel loop, such as one of
    PyTorch's. Other OpenMP runtimes see to this themselves.
    """
    for runtime in _gnu_openmp_runtimes():
        if hasattr(runtime, "omp_pause_resource_all"):
            runtime.omp_pause_resource_all(_OMP_PAUSE_SOFT)


def after_fork() -> None:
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
