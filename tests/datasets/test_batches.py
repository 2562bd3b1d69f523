import itertools
import subprocess
import sys
import threading

import numpy as np
import pytest

from framewarp.datasets import GrandChallenge, batches
from tests.datasets import reference
from tests.support.oracles import assert_same


def listed(*arguments, **options):
    return [batch.tolist() for batch in batches(*arguments, **options)]


@pytest.mark.parametrize("prefetch", [0, 1, 5])
def test_order_remainder_and_limit(prefetch):
    options = {"shuffle_buffer": 0, "prefetch": prefetch}
    assert listed(range(5), 2, **options) == [[0, 1], [2, 3]]
    assert listed(range(5), 2, drop_remainder=False, **options) == [[0, 1], [2, 3], [4]]
    assert listed(range(4), 2, drop_remainder=False, **options) == [[0, 1], [2, 3]]
    assert listed(itertools.count(), 2, limit=1, **options) == [[0, 1]]
    assert listed(range(5), 2, limit=0, **options) == []


@pytest.mark.parametrize("prefetch", [0, 2])
@pytest.mark.parametrize("count", [0, 1, 31])
def test_fewer_samples_than_one_batch_are_an_error(count, prefetch):
    with pytest.raises(ValueError, match=f"{count} items.*batch_size=32.*drop_remainder=False"):
        listed(range(count), 32, prefetch=prefetch)
    assert sum(map(len, listed(range(count), 32, drop_remainder=False))) == count


@pytest.mark.parametrize("size", [2, 30, 1000])
def test_the_shuffle_is_seeded_and_loses_nothing(size):
    (order,) = listed(range(500), 500, shuffle_buffer=size, seed=1)
    assert sorted(order) == list(range(500)) != order
    assert max(sample - place for place, sample in enumerate(order)) < size
    assert [order] == listed(range(500), 500, shuffle_buffer=size, seed=1, prefetch=0)
    assert [order] != listed(range(500), 500, shuffle_buffer=size, seed=2)


def test_a_buffer_that_holds_everything_gives_every_order():
    orders = {tuple(listed(range(3), 3, seed=seed, prefetch=0)[0]) for seed in range(60)}
    assert len(orders) == 6


def test_tuples_are_stacked_field_by_field(challenge):
    frames, actions = next(batches(GrandChallenge(challenge, "pinball"), 6, shuffle_buffer=1))
    wanted = reference.grand_challenge(challenge, "pinball")
    assert_same(frames, wanted[0][:6])
    assert np.array_equal(actions, wanted[1][:6])


def test_a_source_may_reuse_its_array():
    def count():
        sample = np.zeros(1, int)
        for sample[0] in range(6):
            yield sample, sample[0]

    samples, labels = next(batches(count(), 6, seed=0))
    assert samples[:, 0].tolist() == labels.tolist()
    assert sorted(labels) == [0, 1, 2, 3, 4, 5]


def test_samples_that_are_no_arrays_are_refused():
    with pytest.raises(TypeError, match=r"samples must be arrays .* got dict"):
        listed([{"frame": np.zeros(2)}] * 2, 2)


@pytest.mark.parametrize("error", [OSError("the disk is gone"), SystemExit(3)])
def test_an_error_in_the_thread_reaches_the_caller_in_its_turn(error):
    def samples():
        yield from range(3)
        raise error

    stream = batches(samples(), 2, shuffle_buffer=0)
    assert next(stream).tolist() == [0, 1]
    with pytest.raises(type(error)) as caught:
        next(stream)
    assert caught.value is error


def test_the_thread_works_a_bounded_way_ahead_and_ends_when_abandoned():
    made, threads, is_ahead = [], set(), threading.Event()

    def samples():
        for number in itertools.count():
            made.append(number)
            threads.add(threading.current_thread())
            if number == 3:
                is_ahead.set()
            yield number

    stream = batches(samples(), 1, shuffle_buffer=0, prefetch=3)
    next(stream)
    assert is_ahead.wait(60)
    del stream
    (thread,) = threads
    thread.join(60)
    assert not thread.is_alive()
    assert made == [0, 1, 2, 3]


def test_a_program_may_end_in_the_middle(rollouts):
    script = (
        "import sys; from framewarp.datasets import *;"
        "stream = batches(RolloutFrames(sys.argv[1:] * 9, rgb=True), 101, shuffle_buffer=0);"
        "next(stream); assert not {'torch', 'cv2', 'gymnasium'} & set(sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script, *rollouts], capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")


@pytest.mark.parametrize("name", ["batch_size", "shuffle_buffer", "prefetch", "limit", "seed"])
def test_bad_arguments_are_refused_at_the_call(name):
    with pytest.raises(ValueError, match=f"{name} must be"):
        batches([], **{"batch_size": 1, name: -1})
