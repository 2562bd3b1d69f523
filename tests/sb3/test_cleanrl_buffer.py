"""The manual's edit to CleanRL's buffer. That began as a copy of Stable-Baselines3's, and the
lines to change are the same in both, so the edit is made to the installed source."""

import inspect
import warnings

from stable_baselines3.common import buffers
from stable_baselines3.common.vec_env import DummyVecEnv

from tests.sb3.replay import ACTIONS, LEAN, Drifting, assert_same_samples, fill, image
from tests.support.recipes import blocks


def edited_class():
    [diff] = blocks("CleanRL's DQN", "diff", page="buffers")
    new_import, *changes = [line[1:] for line in diff.splitlines()]
    source = inspect.getsource(buffers.ReplayBuffer)
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert source.count(old) == 1
        source = source.replace(old, new)
    names = dict(vars(buffers))
    exec(f"{new_import}\n{source}", names)
    return names["ReplayBuffer"]


def test_the_edited_buffer_gives_the_same_samples():
    space, kinds = image(4, 84, 84), (edited_class(), buffers.ReplayBuffer)
    pair = [kind(12, space, ACTIONS, "cpu", **LEAN) for kind in kinds]
    for _ in fill(pair, DummyVecEnv([lambda: Drifting(space)]), 30):
        assert_same_samples(*pair)


def test_a_million_transitions_need_no_memory_up_front():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        buffer = edited_class()(1_000_000, image(4, 84, 84), ACTIONS, "cpu", **LEAN)
    assert buffer.observations.nbytes_stored < 17e6
