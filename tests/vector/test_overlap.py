"""`step_async` and `step_wait` through our vector wrappers."""

import multiprocessing
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

import framewarp as fw
from framewarp.wrappers import vector
from tests.vector.envs import Toy
from tests.vector.oracle import assert_same, eventually, parallel

CAMERAS = [lambda: Toy(0, spaces.Box(0, 255, (8, 8, 3), np.uint8))] * 3


def wrap(envs):
    envs = vector.PipelineObservation(envs, fw.Pipeline().max_pool())
    envs = vector.GrayscaleObservation(vector.ResizeObservation(envs, (4, 4)))
    return vector.FrameStackObservation(envs, 3)


@pytest.mark.parametrize("copy", [True, False])
def test_two_groups_take_turns(copy):
    rng = np.random.default_rng(0)
    with parallel(CAMERAS, copy=copy) as one, parallel(CAMERAS, copy=copy) as other:
        groups, expected = [(wrap(envs), wrap(SyncVectorEnv(CAMERAS))) for envs in (one, other)], {}
        for seed, (ours, theirs) in enumerate(groups):
            assert_same(ours.reset(seed=seed), theirs.reset(seed=seed))
        for ours, theirs in groups * 20:
            if ours in expected:
                assert_same(ours.step_wait(), expected[ours])
            actions = rng.integers(3, size=3)
            ours.step_async(actions)
            expected[ours] = theirs.step(actions)


def test_a_timeout_loses_nothing(tmp_path):
    actions = np.zeros(3, int)
    with parallel(CAMERAS) as envs, closing(wrap(SyncVectorEnv(CAMERAS))) as theirs:
        ours = wrap(envs)
        envs.set_attr("on_step", partial(eventually, (tmp_path / "go").exists))
        assert_same(ours.reset(seed=0), theirs.reset(seed=0))
        ours.step_async(actions)
        with pytest.raises(multiprocessing.TimeoutError):
            ours.step_wait(0.01)
        (tmp_path / "go").touch()
        assert_same(ours.step_wait(), theirs.step(actions))
