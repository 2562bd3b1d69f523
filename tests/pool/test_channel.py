"""No message is lost, repeated or torn, whatever its length and whether its reader is awake."""

import time

import numpy as np
import pytest

from framewarp._native import Mailboxes
from framewarp._pool import channel
from tests.vector.envs import Toy
from tests.vector.oracle import QUICKEST, parallel


def test_a_round():
    memory = np.zeros(21, np.uint8)
    caller, worker = Mailboxes(memory, 2), Mailboxes(memory, 2)
    assert (caller.capacity(), caller.all_answered(), worker.tag(0)) == (5, True, 0)
    caller.post([b"fiver", b""], 3)
    assert [(worker.tag(at), worker.read(at)) for at in (0, 1)] == [(3, b"fiver"), (3, b"")]
    assert not worker.answer(1, b"one")
    with pytest.raises(ValueError, match="free slots"):
        caller.post([b"", b""], 1)
    assert worker.answer(0, b"0")
    assert (caller.read(0), caller.read(1), caller.round()) == (b"0", b"one", 1)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: Mailboxes(np.zeros(11, np.uint8), 2),
        lambda: Mailboxes(np.zeros(64, np.uint8), 0),
        lambda: Mailboxes(np.zeros(64, np.uint8)[::-1], 1),
        lambda: Mailboxes(np.zeros(64, np.float32), 1),
        lambda: Mailboxes(np.frombuffer(bytes(64), np.uint8), 1),
        lambda: Mailboxes(np.zeros(11, np.uint8), 1).post([b"sixsix"], 1),
        lambda: Mailboxes(np.zeros(11, np.uint8), 1).post([], 1),
        lambda: Mailboxes(np.zeros(11, np.uint8), 1).read(1),
        lambda: Mailboxes(np.zeros(11, np.uint8), 1).answer(1, b""),
    ],
)
def test_misuse(misuse):
    with pytest.raises((TypeError, ValueError)):
        misuse()


@pytest.mark.skipif(QUICKEST != "fork", reason="the workers must inherit the limits")
def test_messages_of_every_length_near_the_time_limit(monkeypatch):
    monkeypatch.setattr(channel, "MAILBOX_BYTES", 64)
    monkeypatch.setattr(channel, "POLL_MICROSECONDS", 200)
    rng = np.random.default_rng(0)
    with parallel([Toy] * 2) as envs:
        for size in range(130):
            messages = rng.bytes(size), rng.bytes(2 * (130 - size))
            time.sleep(rng.uniform(0, 300e-6))
            envs.set_attr("steps", messages)
            assert envs.get_attr("steps") == messages
