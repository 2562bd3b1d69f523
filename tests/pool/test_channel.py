"""No message is lost, repeated or torn, whether it takes the mailbox or the pipe."""

import time

import numpy as np
import pytest

from framewarp._native import Mailbox
from framewarp._pool.channel import MAILBOX_BYTES, SPIN_MICROSECONDS
from tests.vector.envs import Toy
from tests.vector.oracle import parallel


@pytest.fixture
def ends():
    memory = np.zeros(16, np.uint8)
    return Mailbox(memory), Mailbox(memory)


def test_an_open_mailbox_carries_what_fits(ends):
    writer, reader = ends
    assert not writer.post(b"too early")
    for message in b"thirteen long", b"a":
        reader.reopen()
        assert writer.post(message)
        assert reader.wait(0)
        assert reader.read() == message


def test_a_long_message_sends_the_reader_to_the_pipe(ends):
    writer, reader = ends
    reader.reopen()
    assert not writer.post(b"fourteen long!")
    assert not reader.wait(10**9)
    assert reader.read() is None


def test_a_reader_that_gave_up_sends_the_writer_to_the_pipe(ends):
    writer, reader = ends
    reader.reopen()
    assert not reader.wait(10)
    assert not writer.post(b"late")
    assert reader.read() is None


@pytest.mark.parametrize(
    "memory",
    [
        np.zeros(2, np.uint8),
        np.zeros(2**16, np.uint8),
        np.zeros(16, np.uint8)[::-1],
        np.zeros(16, np.float32),
        np.frombuffer(bytes(16), np.uint8),
    ],
)
def test_unfit_memory(memory):
    with pytest.raises((TypeError, ValueError)):
        Mailbox(memory)


def echo(env, message, delay):
    time.sleep(delay * env.index)
    return message


@pytest.mark.timeout(300)
def test_messages_near_the_size_limit_and_the_time_limit():
    rng = np.random.default_rng(0)
    with parallel([lambda: Toy(0), lambda: Toy(1)]) as envs:
        for size in range(MAILBOX_BYTES - 400, MAILBOX_BYTES + 10):
            message = rng.bytes(size)
            ours, theirs = rng.uniform(0.5, 1.1, 2).tolist()
            time.sleep(ours * SPIN_MICROSECONDS / 1e6)
            assert envs.call("run", echo, message, theirs * SPIN_MICROSECONDS / 1e6)[1] == message
