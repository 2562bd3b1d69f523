"""Messages between the caller and a worker."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from framewarp._native import Mailbox

#: Longer messages take the pipe.
MAILBOX_BYTES = 16384
#: Waking a sleeping core is slow, so a reader with a core of its own stays awake this long.
SPIN_MICROSECONDS = 3000


class Channel:
    """One end of a pipe, with a short cut through shared memory while the reader is awake.

    The two ends must take turns, and call `ready_within` before each `receive`.
    """

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.use_mailboxes(*np.zeros((2, MAILBOX_BYTES), np.uint8))  # Unshared, so never used.

    def use_mailboxes(self, inbox: NDArray[np.uint8], outbox: NDArray[np.uint8]) -> None:
        self._inbox, self._outbox = Mailbox(inbox), Mailbox(outbox)
        #: Takes microseconds. If False, the message will come through `connection`.
        self.ready_within = self._inbox.wait

    def send(self, message: bytes) -> None:
        if not self._outbox.post(message):
            self.connection.send_bytes(message)

    def receive(self) -> bytes:
        message: bytes = self._inbox.read() or self.connection.recv_bytes()
        self._inbox.reopen()
        return message
