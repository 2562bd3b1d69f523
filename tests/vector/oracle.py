"""Runs a vector env beside Gymnasium's and demands the same results."""

import multiprocessing
import time
from contextlib import closing

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from framewarp.vector import ParallelVectorEnv

# scikit-learn's joblib registers start methods of its own when it is imported.
START_METHODS = [m for m in multiprocessing.get_all_start_methods() if not m.startswith("loky")]
QUICKEST = "fork" if "fork" in START_METHODS else "spawn"


def parallel(env_fns, **options):
    return closing(ParallelVectorEnv(env_fns, **{"num_workers": 2, "context": QUICKEST, **options}))


def eventually(condition):
    # Counts naps rather than seconds, so that a stalled machine does not fail it.
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("still waiting after 30 seconds")


def assert_same(ours, theirs):
    """Equal in value, type, dtype, shape and order of keys, all the way down."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(theirs, list | tuple):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other)
    elif isinstance(theirs, np.ndarray):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if theirs.dtype == object:
            assert_same(ours.tolist(), theirs.tolist())
        else:
            assert ours.tobytes() == theirs.tobytes()
    else:
        assert ours == theirs


def assert_same_run(ours, theirs, steps, convert=lambda actions: actions):
    """Returns how many episodes ended."""
    assert ours.metadata == theirs.metadata
    assert_same(ours.reset(seed=5), theirs.reset(seed=5))
    theirs.action_space.seed(0)
    episodes = 0
    for _ in range(steps):
        actions = convert(theirs.action_space.sample())
        expected = theirs.step(actions)
        assert_same(ours.step(actions), expected)
        ended = expected[2] | expected[3]
        episodes += ended.sum()
        if ended.any() and theirs.metadata["autoreset_mode"] is AutoresetMode.DISABLED:
            assert_same(
                ours.reset(options={"reset_mask": ended}),
                theirs.reset(options={"reset_mask": ended}),
            )
    return episodes


def assert_equals_sync(env_fns, autoreset_mode=AutoresetMode.NEXT_STEP, **options):
    theirs = SyncVectorEnv(env_fns, autoreset_mode=autoreset_mode)
    with parallel(env_fns, autoreset_mode=autoreset_mode, **options) as ours:
        assert assert_same_run(ours, theirs, 30) > 0
