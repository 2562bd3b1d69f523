"""A terminal or a scheduler signals every process of a job. Workers leave that to the caller."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from multiprocessing.context import BaseContext

if sys.platform == "win32":

    @contextmanager
    def held_back(context: BaseContext) -> Iterator[None]:
        yield

    def leave_to_caller() -> None:
        for number in signal.SIGINT, signal.SIGBREAK:
            signal.signal(number, signal.SIG_IGN)

else:
    # Those that report the process's own doings, do nothing by default, or cannot be caught.
    _OWN = {
        *(signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT),
        *(signal.SIGTRAP, signal.SIGSYS, signal.SIGTTIN, signal.SIGTTOU),
        *(signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH),
        *(signal.SIGKILL, signal.SIGSTOP),
    }
    _JOB_WIDE = signal.valid_signals() - _OWN

    @contextmanager
    def held_back(context: BaseContext) -> Iterator[None]:
        """A process that starts meanwhile gets no signal before it calls `leave_to_caller`."""
        if context.get_start_method() == "spawn":
            resource_tracker.ensure_running()  # Its start unblocks SIGINT and SIGTERM.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        try:
            # A fork server would pass the mask on to the rest of the program's processes.
            if context.get_start_method() != "forkserver":
                signal.pthread_sigmask(signal.SIG_BLOCK, _JOB_WIDE)
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def leave_to_caller() -> None:
        signal.set_wakeup_fd(-1)
        for number in _OWN:
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        for number in _JOB_WIDE:
            if signal.getsignal(number) is not signal.SIG_IGN:
                # Unlike SIG_IGN, a handler is not passed on to the programs that envs start.
                signal.signal(number, _ignore)
                signal.siginterrupt(number, False)
        os.register_at_fork(after_in_child=_heed_again)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _JOB_WIDE)

    def _ignore(*_: object) -> None:
        pass

    def _heed_again() -> None:
        """For a process that an env forks, and will want to terminate."""
        for number in _JOB_WIDE:
            if signal.getsignal(number) is _ignore:
                signal.signal(number, signal.SIG_DFL)
