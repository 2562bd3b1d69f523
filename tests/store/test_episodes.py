"""What went wrong in buffers that must know where episodes end. A frame is one number."""

import pickle

import numpy as np
import pytest

from framewarp import FrameArray


class Ring:
    def __init__(self, capacity, depth):
        self.before = FrameArray((capacity, depth, 84, 84), layout="CHW")
        self.after = FrameArray(self.before.shape, layout="CHW", share=self.before)
        self.count = 0

    def add(self, before, after):
        row, self.count = self.count % len(self.before), self.count + 1
        self.before[row], self.after[row] = np.reshape([before, after], (2, -1, 1, 1))

    def transitions(self):
        pairs = np.stack([self.before[: self.count], self.after[: self.count]], axis=1)
        assert (pairs == pairs[..., :1, :1]).all()
        return [tuple(pair) for pair in pairs[..., 0, 0].tolist()]


def ring_of(transitions):
    ring = Ring(9, len(transitions[0][0]))
    for before, after in transitions:
        ring.add(before, after)
    return ring


def test_a_truncated_episode_keeps_its_last_frame_at_no_extra_cost():
    transitions = [([1], [2]), ([2], [3]), ([11], [12])]
    ring = ring_of(transitions)
    assert ring.transitions() == transitions
    assert ring.before.nbytes_stored - ring_of(transitions[:1]).before.nbytes_stored < 84 * 84


def test_the_wrap_around_joins_nothing():
    ring, expected = Ring(4, 2), {}
    for frame in range(1, 7):
        expected[(frame - 1) % 4] = ([max(frame - 1, 1), frame], [frame, frame + 1])
        ring.add(*expected[(frame - 1) % 4])
        assert ring.transitions() == list(expected.values())


@pytest.mark.parametrize(("first", "second"), [(1, 11), (0, 0)])
def test_padding_is_what_the_policy_saw(first, second):
    transitions = [([first, first, 1], [first, 1, 2]), ([second, second, 11], [second, 11, 12])]
    assert ring_of(transitions).transitions() == transitions


def test_a_resumed_run_joins_no_episodes():
    transitions = [([1, 1], [1, 2]), ([1, 2], [2, 3])]
    ring = pickle.loads(pickle.dumps(ring_of(transitions)))
    ring.add([11, 11], [11, 12])
    assert ring.transitions() == [*transitions, ([11, 11], [11, 12])]
