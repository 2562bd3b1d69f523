"""A worker process, as its caller sees it."""

import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from gymnasium.vector.utils import clear_mpi_env_vars

from framewarp._pool.block import EnvFn
from framewarp._pool.channel import Channel
from framewarp._pool.copying import loads
from framewarp._pool.cores import name_envs
from framewarp._pool.failure import Failure
from framewarp._pool.forking import keep_from_forks
from framewarp._pool.serve import Orders, serve
from framewarp._pool.shared_memory import SharedMemory

_EXIT_SECONDS = 1.0


class Worker:
    """Takes one request at a time, and owes one reply for it."""

    def __init__(
        self,
        context: Any,
        env_fns: Sequence[EnvFn] | bytes,
        indices: range,
        orders: Orders,
        *,
        daemon: bool,
    ) -> None:
        self.indices = indices
        self.owes_reply = False
        self.reply: list[Any] | Failure = []
        #: Why no more messages can pass, if so.
        self.fault: str | None = None
        self._interrupted = f"A message for the worker of {name_envs(indices)} was interrupted"
        self.connection, far_end = context.Pipe()
        keep_from_forks(self.connection)
        self.channel = Channel(self.connection)
        self.process = context.Process(
            target=serve,
            args=(far_end, env_fns, indices, orders),
            name=f"framewarp {name_envs(indices)}",
            daemon=daemon,
        )
        with far_end, clear_mpi_env_vars():
            self.process.start()

    def send(self, request: bytes, memory: SharedMemory | None = None) -> None:
        self.check_usable()
        self.fault = self._interrupted  # Stands if Ctrl-C cuts the message in two.
        try:
            self.channel.send(request)
            if memory is not None:
                memory.send(self.connection)
        except OSError:
            self._report_death()
        self.owes_reply, self.fault = True, None

    def receive(self) -> None:
        self.fault = self._interrupted
        try:
            data = self.channel.receive()
        except (EOFError, OSError):
            self._report_death()
        self.owes_reply, self.fault = False, None
        try:
            self.reply = loads(data)
        except Exception as error:
            self.reply = Failure(f"a result of {name_envs(self.indices)}", error)

    def check_usable(self) -> None:
        if self.fault is not None:
            raise RuntimeError(f"{self.fault}. Close this vector env and make a new one.")
        if self.connection.closed:
            raise RuntimeError("A vector env with workers serves only the process that made it")

    def check_alive(self) -> None:
        """Catches a death that the pipe hides, because a child of the worker holds it open."""
        if not self.process.is_alive():
            with suppress(BrokenPipeError):  # Which is how Windows says that the pipe has ended.
                if self.connection.poll():
                    return
            self._report_death()

    def stop(self, patience: float) -> None:
        """Give the process `patience` seconds to end by itself, then see that it does."""
        process = self.process
        self.connection.close()
        process.join(patience)
        process.terminate()
        process.join(_EXIT_SECONDS)
        process.kill()
        process.join()

    def _report_death(self) -> NoReturn:
        self.process.join(_EXIT_SECONDS)
        code = self.process.exitcode
        self.fault = f"The worker of {name_envs(self.indices)} ended with exit code {code}"
        with suppress(TypeError, ValueError):
            self.fault += f" ({signal.Signals(-code).name})"
        raise RuntimeError(f"{self.fault}. Close this vector env and make a new one.") from None
