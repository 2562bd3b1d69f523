"""The drop-in wrappers are Gymnasium's as objects too."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import SyncVectorEnv
from gymnasium.vector.utils import concatenate

import framewarp as fw
from framewarp import sb3, wrappers
from tests.support.envs import Sampler, assert_same, assert_same_env, image, observations
from tests.support.play import game

SKIPS_NAMES = ("fresh_final_frame", "step_path", "step_path_reason")


def toy():
    return Sampler(image(12, 10, 3))


def test_each_is_a_subclass_of_the_one_that_it_replaces():
    pairs = [
        (getattr(ours, name), getattr(theirs, name))
        for ours, theirs in ((wrappers, gym.wrappers), (wrappers.vector, gym.wrappers.vector))
        for name in ours.__all__
        if hasattr(theirs, name)
    ]
    assert len(pairs) >= 7
    assert all(issubclass(*pair) for pair in pairs)


def scales_gray(module):
    class Scaled(module.GrayscaleObservation):
        def observation(self, observation):
            return super().observation(observation) / 255

    return Scaled(toy())


def halves_the_resized(module):
    class Halved(module.ResizeObservation):
        def __init__(self, env):
            super().__init__(env, (6, 7))
            resize = self.func
            self.func = lambda frame: resize(frame) // 2

    return Halved(toy())


def masks_the_oldest(module):
    class Masked(module.FrameStackObservation):
        def step(self, action):
            _, *rest = super().step(action)
            self.stacked_obs[0] = 0
            return self.stacked_obs.copy(), *rest

    return Masked(toy(), 3)


def stacks_by_itself(module):
    class Twice(module.FrameStackObservation):
        def __init__(self, env):
            super().__init__(env, 3)
            self.stacked_obs = np.zeros((3, 12, 10, 3), np.float32)

        def step(self, action):
            observation, *rest = self.env.step(action)
            self.obs_queue.extend([observation] * 2)
            stack = concatenate(self.env.observation_space, self.obs_queue, self.stacked_obs)
            return stack.copy(), *rest

    return Twice(toy())


def has_a_shape_of_its_own(module):
    class Noting(module.ResizeObservation):
        def __init__(self, env):
            super().__init__(env, (6, 7))
            self.shape = self.observation_space.shape

    return Noting(toy())


def changes_the_padding(module):
    env = module.FrameStackObservation(toy(), 4)
    env.padding_type, env.padding_value = "_custom", np.full((12, 10, 3), 7, np.uint8)
    return env


def changes_the_size(module):
    env = module.FrameStackObservation(toy(), 4)
    env.stack_size = 2
    return env


@pytest.mark.parametrize(
    "make",
    [
        *(scales_gray, halves_the_resized, masks_the_oldest, stacks_by_itself),
        *(has_a_shape_of_its_own, changes_the_padding, changes_the_size),
    ],
)
def test_code_written_for_gymnasiums(make):
    assert_same_env(make(wrappers), make(gym.wrappers))


def test_a_subclass_of_a_vector_wrapper():
    def first_batch(module):
        class Inverted(module.GrayscaleObservation):
            def observations(self, observations):
                assert not self.same_out
                self.out[...] = super().observations(observations)
                return 1 - self.out / 255

        return Inverted(SyncVectorEnv([toy] * 2)).reset(seed=0)[0]

    assert_same(first_batch(wrappers.vector), first_batch(gym.wrappers.vector))


def test_a_new_size_takes_effect():
    resize, warp = wrappers.ResizeObservation(toy(), (6, 7)), sb3.WarpFrame(toy())
    resize.cv2_shape = (4, 5)
    warp.width, warp.height = 4, 5
    assert_same_env(resize, wrappers.ResizeObservation(toy(), (5, 4)))
    assert_same_env(warp, sb3.WarpFrame(toy(), 4, 5))


@pytest.mark.parametrize(
    ("kind", "name", "first", "second"),
    [
        (wrappers.GrayscaleObservation, "keep_dim", False, True),
        (wrappers.ResizeObservation, "shape", (6, 7), (5, 4)),
    ],
)
def test_a_write_that_gymnasium_ignores_takes_effect(kind, name, first, second):
    env = kind(toy(), first)
    setattr(env, name, second)
    for each in pickle.loads(pickle.dumps(env)), env:
        assert getattr(each, name) == second
        assert_same_env(each, kind(toy(), second))
        each.set_wrapper_attr(name, first)
        assert_same_env(each, kind(toy(), first))


def test_a_refused_shape_changes_nothing():
    env = wrappers.ResizeObservation(toy(), (6, 7))
    with pytest.raises(ValueError, match="shape"):
        env.shape = (6, 7, 3)
    assert env.shape == (6, 7)
    assert_same_env(env, wrappers.ResizeObservation(toy(), (6, 7)))


def test_a_stack_refuses_to_grow():
    env = wrappers.FrameStackObservation(toy(), 3)
    env.stack_size = 4
    with pytest.raises(ValueError, match="set to 4, but the stack holds 3"):
        env.reset()


def test_the_vector_stack_takes_a_new_padding_but_no_new_size():
    envs = wrappers.vector.FrameStackObservation(SyncVectorEnv([toy] * 2), 3)
    envs.padding_type = np.full((12, 10, 3), 7, np.uint8)
    assert (envs.reset(seed=0)[0][:, :2] == 7).all()
    with pytest.raises(AttributeError):
        envs.stack_size = 2


def test_a_spec_with_a_pipeline_goes_through_json():
    table = np.arange(256, dtype=np.uint8)[::-1]
    pipeline = fw.Pipeline().max_pool().lookup(table).resize((6, 7)).noise_lines("both").to_float()
    env = wrappers.PipelineObservation(gym.make("ale_py:ALE/Pong-v5"), pipeline, seed=1)
    rebuilt = gym.make(EnvSpec.from_json(env.spec.to_json()))
    assert_same(observations(rebuilt, 3), observations(env, 3))


@pytest.mark.parametrize(
    ("name", "arguments"), [("GrayscaleObservation", ()), ("ResizeObservation", ((5, 6),))]
)
@pytest.mark.parametrize("batched", [False, True])
def test_a_subclass_may_finish_its_observations_in_reset(name, arguments, batched):
    def play(module):
        class Halves(getattr(module.vector if batched else module, name)):
            def reset(self, **options):
                observation, info = super().reset(**options)
                return np.arange(256.0)[observation][None] / 2, info

        env = Halves(SyncVectorEnv([toy] * 2) if batched else toy(), *arguments)
        env.observation_space = gym.spaces.Box(0, 128, (1, *env.observation_space.shape), float)
        return env.reset(seed=0)[0]

    assert_same(play(wrappers), play(gym.wrappers))


def test_a_subclass_gets_a_whole_batch_of_final_observations():
    class Buffered(wrappers.vector.GrayscaleObservation):
        def observations(self, observations):
            self.out[:] = super().observations(observations).reshape(self.num_envs, 12, 10)
            return self.out.copy()

    def finals(wrapper):
        makers = [lambda length=length: Sampler(image(12, 10, 3), length) for length in (2, 1, 2)]
        envs = wrapper(SyncVectorEnv(makers, autoreset_mode="SameStep"))
        envs.reset(seed=0)
        return envs.step([0] * 3)[4]["final_obs"][1]

    assert_same(finals(Buffered), finals(wrappers.vector.GrayscaleObservation))


def test_a_new_size_leaves_a_users_func_in_place():
    def make(module):
        env = module.ResizeObservation(toy(), (6, 7))
        env.func = lambda frame: frame[:6, :7] / 2
        env.cv2_shape = (7, 6)
        return env

    assert_same_env(make(wrappers), make(gym.wrappers))


@pytest.mark.parametrize(
    ("name", "arguments", "added"),
    [
        ("AtariPreprocessing", (), {"clip_reward", "episode_reward", *SKIPS_NAMES}),
        ("MaxAndSkipObservation", (), {"merge_info", *SKIPS_NAMES}),
        ("FrameStackObservation", (2,), set()),
        ("GrayscaleObservation", (), set()),
        ("ResizeObservation", ((5, 6),), set()),
    ],
)
def test_no_private_name_of_ours_can_be_a_subclasss(name, arguments, added):
    def names(module):
        env = getattr(module, name)(game("pong"), *arguments)
        env.reset()
        return {each for each in dir(env) if not each.startswith(("_fw_", "__"))}

    assert names(wrappers) - names(gym.wrappers) == added
