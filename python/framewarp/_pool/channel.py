"""Messages between the caller and all its workers, in rounds through shared memory.

A round begins in one native call and reading changes nothing, so an exception at any moment, such
as Ctrl-C's, cuts no message in two. Nor does the caller ever block in sending.

Sockets serve only as bells. The workers listen without taking the byte, so one wakes them all;
even and odd rounds have a bell each, so that one can be silenced while the other rings. The worker
that answers last rings for the caller.
"""

import socket
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import NamedTuple

from framewarp._native import Mailboxes, usable_cores
from framewarp._pool.forking import keep_from_forks
from framewarp._pool.shared_memory import SharedMemory

#: A longer message takes several rounds. Only the pages in use take up memory.
MAILBOX_BYTES = 2**18
#: Waking a sleeping core is slow, so a worker with a core of its own stays awake this long.
POLL_MICROSECONDS = 3000
#: A yield this long gave a time slice to a neighbour, which a sleeper would have displaced.
_LONG_YIELD_SECONDS = 0.001
#: The worker then goes without polling for this many times as long.
_REST_PER_LOSS = 50

# A round's tag: any round has the first bit, and the others mark the ends of a request.
_ROUND, _FIRST, _LAST = 1, 2, 4


class Channel:
    """The caller's end."""

    def __init__(self, num_workers: int) -> None:
        self._workers = range(num_workers)
        memory = SharedMemory()
        self._mailboxes = _open(memory, num_workers)
        even, odd, own = socket.socketpair(), socket.socketpair(), socket.socketpair()
        for end in (*even, *odd, *own):
            end.setblocking(False)
        self._ropes, self._bell = (even[0], odd[0]), own[0]
        keep_from_forks(*self._ropes)
        polls = num_workers <= usable_cores()
        self.far_end = WorkersEnd(memory, num_workers, (even[1], odd[1]), own[1], polls)
        #: Whether the workers have answered all that was sent.
        self.is_idle = self._mailboxes.all_answered
        #: Whether this worker has not.
        self.is_busy = self._mailboxes.tag

    def exchange(self, requests: list[bytes]) -> Generator[None, None, list[bytes]]:
        """Returns each worker's reply. It yields where it must wait until `is_idle`."""
        if not self.is_idle():  # With an exchange that was given up.
            yield
        size, longest = self._mailboxes.capacity(), max(map(len, requests))
        for at in range(0, longest, size):
            tag = _ROUND | _FIRST * (at == 0) | _LAST * (at + size >= longest)
            self._post([request[at : at + size] for request in requests], tag)
            yield
        rounds = [[*map(self._mailboxes.read, self._workers)]]
        while max(map(len, rounds[-1])) == size:
            self._post([b""] * len(requests), _ROUND)
            yield
            rounds.append([*map(self._mailboxes.read, self._workers)])
        return [*map(b"".join, zip(*rounds, strict=True))] if rounds[1:] else rounds[0]

    def sleep(self, seconds: float) -> bool:
        """Until a worker rings, which says no more than that `is_idle` is worth asking."""
        if seconds != self._bell.gettimeout():
            self._bell.settimeout(seconds)
        try:
            self._bell.recv(4096)
        except (TimeoutError, BlockingIOError):
            # An exception may have come between the round's beginning and its bell.
            _ring(self._ropes[self._mailboxes.round() % 2])
            return False
        return True

    def hang_up(self) -> None:
        """Each worker leaves once it has answered."""
        for rope in self._ropes:
            rope.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        far = self.far_end
        for resource in (*self._ropes, self._bell, *far.bells, far.rope, far.memory):
            resource.close()
        del self._mailboxes, self.is_idle, self.is_busy  # They hold the mapping.

    def _post(self, pieces: list[bytes], tag: int) -> None:
        last = self._mailboxes.round() % 2
        try:  # noqa: SIM105  `suppress` is slow.
            self.far_end.bells[last].recv(4096)
        except BlockingIOError:
            pass
        self._mailboxes.post(pieces, tag)
        _ring(self._ropes[1 - last])


class WorkersEnd(NamedTuple):
    """What each worker is handed as it starts."""

    memory: SharedMemory
    num_workers: int
    bells: tuple[socket.socket, socket.socket]
    rope: socket.socket
    polls: bool

    def serve(self, worker: int, answer: Callable[[bytes], bytes]) -> None:
        """Answer each request, until the caller hangs up or is gone."""
        mailboxes = _open(self.memory, self.num_workers)
        size = mailboxes.capacity()
        pieces: list[bytes] = []
        reply = b""
        sent = 0
        self.rope.setblocking(False)
        for tag in self._rounds(mailboxes, worker):
            if tag & _FIRST:
                pieces, reply = [], b""
            pieces.append(mailboxes.read(worker))
            if tag & _LAST:
                reply, sent, pieces = answer(b"".join(pieces)), 0, []
            if mailboxes.answer(worker, reply[sent : sent + size]):
                _ring(self.rope)
            sent += size

    def _rounds(self, mailboxes: Mailboxes, worker: int) -> Iterator[int]:
        for bell in self.bells:
            bell.settimeout(3600)  # Without one it would block, for the caller too.
        bell, next_bell = reversed(self.bells)
        polls_from = 0.0
        while True:
            if self.polls and time.monotonic() >= polls_from:
                away = mailboxes.watch(worker, POLL_MICROSECONDS)
                if away > _LONG_YIELD_SECONDS:
                    polls_from = time.monotonic() + min(away * _REST_PER_LOSS, 1)
            while not (tag := mailboxes.tag(worker)):
                with suppress(TimeoutError, InterruptedError):
                    if not bell.recv(1, socket.MSG_PEEK):
                        return
            yield tag
            bell, next_bell = next_bell, bell


def _open(memory: SharedMemory, num_workers: int) -> Mailboxes:
    return Mailboxes(memory.map(num_workers * MAILBOX_BYTES), num_workers)


def _ring(rope: socket.socket) -> None:
    try:  # noqa: SIM105
        rope.send(b"!")
    except (BlockingIOError, ConnectionError):
        pass  # It is ringing already, or the caller is gone.
