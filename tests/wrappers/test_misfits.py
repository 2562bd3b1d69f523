"""An observation that does not fit its declared space never passes in silence."""

import ale_py
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.vector import SyncVectorEnv
from packaging.version import Version

import framewarp as fw
from framewarp import sb3, wrappers
from framewarp.wrappers import vector
from tests.support.envs import Sampler, assert_same, image

SHARED = {
    "stack": lambda module, env: module.FrameStackObservation(env, 3),
    "joined stack": lambda module, env: module.FrameStackObservation(env, 3, axis=-1),
    "gray": lambda module, env: module.GrayscaleObservation(env),
    "resize": lambda module, env: module.ResizeObservation(env, (6, 7)),
    "crop": lambda module, env: module.PipelineObservation(env, fw.Pipeline().downsample(2)),
    "pool": lambda module, env: module.PipelineObservation(env, fw.Pipeline().max_pool()),
}
SINGLE = {
    **SHARED,
    "max and skip": lambda module, env: module.MaxAndSkipObservation(env),
    "preprocessing": lambda module, env: module.AtariPreprocessing(env, noop_max=0),
    "warp": lambda _, env: sb3.WarpFrame(env),
}
each_misfit = pytest.mark.parametrize(
    "misfit",
    [lambda frames: frames.astype(np.float32) / 256, lambda frames: frames[None]],
    ids=["floats", "an axis more"],
)
each_call = pytest.mark.parametrize("call", ["reset", "step"])


class Switch:
    is_on = False

    def __init__(self, misfit):
        self._misfit = misfit

    def __call__(self, frames):
        return self._misfit(frames) if self.is_on else frames


def assert_refuses(env, switch, call):
    env.reset(seed=0)
    switch.is_on = True
    with pytest.raises((TypeError, ValueError), match=r"float32|shape"):
        env.reset() if call == "reset" else env.step(env.action_space.sample())


@pytest.mark.parametrize("wrap", SINGLE.values(), ids=SINGLE)
@each_misfit
@each_call
def test_one_env(wrap, misfit, call):
    switch = Switch(misfit)
    env = gym.wrappers.TransformObservation(Sampler(image(12, 10, 3)), switch, None)
    assert_refuses(wrap(wrappers, env), switch, call)


@pytest.mark.parametrize("wrap", SHARED.values(), ids=SHARED)
@each_misfit
@each_call
def test_a_batch(wrap, misfit, call):
    switch, envs = Switch(misfit), SyncVectorEnv([lambda: Sampler(image(12, 10, 3))] * 2)
    assert_refuses(
        wrap(vector, gym.wrappers.vector.TransformObservation(envs, switch)), switch, call
    )


@pytest.mark.parametrize("name", ["stack", "joined stack", "max and skip"])
def test_a_cast_within_a_kind_stays(name):
    env = Sampler(Box(0, 1, (4, 3), np.float32))
    doubles = gym.wrappers.TransformObservation(env, lambda x: x.astype(np.float64), None)
    env = SINGLE[name](wrappers, doubles)
    assert env.reset(seed=0)[0] in env.observation_space
    assert env.step(0)[0] in env.observation_space


@pytest.mark.skipif(Version(ale_py.__version__) < Version("0.12"), reason="needs ALE's vector env")
def test_ales_batches_of_the_quickest_envs():
    envs = ale_py.AtariVectorEnv("pong", 3, batch_size=2, stack_num=1, num_threads=1)
    with pytest.raises(ValueError, match="batch_size=2"):
        vector.FrameStackObservation(envs, 2)
    with pytest.raises(ValueError, match="batch_size=2"):
        vector.PipelineObservation(envs, fw.Pipeline().max_pool(), layout="HW")
    envs = vector.PipelineObservation(envs, fw.Pipeline().resize((9, 9)), layout="HW")
    assert envs.reset(seed=0)[0] in envs.observation_space
    assert envs.step(envs.action_space.sample())[0] in envs.observation_space


@pytest.mark.parametrize("axis", [None, 0])
@each_misfit
@each_call
def test_a_stack_whose_queue_is_in_the_users_hands(axis, misfit, call):
    switch = Switch(misfit)
    env = gym.wrappers.TransformObservation(Sampler(image(12, 10, 3)), switch, None)
    env = wrappers.FrameStackObservation(env, 2, axis=axis)
    assert len(env.obs_queue) == 2
    assert_refuses(env, switch, call)


@pytest.mark.parametrize("key", [None, "screen"])
@pytest.mark.parametrize("came", [{"other": 0}, np.zeros(3)], ids=["another key", "an array"])
def test_a_missing_entry_is_named(key, came):
    env = Sampler(gym.spaces.Dict(screen=image(2, 2)))
    env = gym.wrappers.TransformObservation(env, lambda _: came, None)
    with pytest.raises(ValueError, match="its space declares 'screen'"):
        wrappers.FrameStackObservation(env, 2, key=key).reset()


@pytest.mark.parametrize(
    ("table", "name"), [*(("one", name) for name in SINGLE), *(("batch", name) for name in SHARED)]
)
@each_call
def test_an_integer_passes_only_if_its_space_can_hold_it(table, name, call):
    def make(misfit):
        switch = Switch(misfit)
        if table == "one":
            env = gym.wrappers.TransformObservation(Sampler(image(12, 10, 3)), switch, None)
            env = SINGLE[name](wrappers, env)
        else:
            envs = SyncVectorEnv([lambda: Sampler(image(12, 10, 3))] * 2)
            env = SHARED[name](vector, gym.wrappers.vector.TransformObservation(envs, switch))
        env.reset(seed=0)
        switch.is_on = True
        action = np.zeros(env.action_space.shape, int)
        return (env.reset() if call == "reset" else env.step(action))[0]

    assert_same(make(lambda frames: frames.astype(np.int64)), make(np.copy))
    with pytest.raises(ValueError, match="value 999"):
        make(lambda frames: np.full(frames.shape, 999, np.uint16))


def test_what_a_user_puts_into_the_queue_is_held_to_the_rule():
    env = wrappers.FrameStackObservation(Sampler(image(2)), 2)
    env.reset()
    env.obs_queue.append(np.full(2, 999, np.uint16))
    with pytest.raises(ValueError, match="value 999"):
        env.step(0)
