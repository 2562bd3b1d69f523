"""The replay buffers and models that a released framewarp saved load, and go on as upstream's."""

import io
import pickle
import zipfile

import numpy as np
import pytest
import stable_baselines3 as sb3

from framewarp.sb3 import algorithms, buffers
from tests.sb3.released_cases import ARCHIVE, CASES, Still, add, filled
from tests.sb3.replay import assert_same_samples, theirs

pytestmark = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.0.0", reason="the pickles hold arrays of NumPy 2"
)


def stored(name):
    with zipfile.ZipFile(ARCHIVE) as archive:
        return io.BytesIO(archive.read(name))


@pytest.mark.parametrize("case", CASES)
def test_a_buffer_loads_and_goes_on(case):
    pair = pickle.load(stored(f"{case}.pkl")), filled(theirs, case)
    assert type(pair[0]) is getattr(buffers, CASES[case][0])
    assert_same_samples(*pair)
    for buffer in pair:
        add(buffer, range(15, 20))
    assert_same_samples(*pair)


@pytest.mark.parametrize("algorithm", [sb3.DQN, algorithms.DQN])
def test_a_model_that_names_our_buffer_loads_and_learns(algorithm):
    model = algorithm.load(stored("model.zip"), Still()).learn(8)
    assert type(model.replay_buffer) is buffers.ReplayBuffer
    assert model.replay_buffer.size() == 8
