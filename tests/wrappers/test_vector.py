"""A vector wrapper must give what a vector env of singly wrapped envs gives."""

import copy
import pickle
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import ale_py
import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from packaging.version import Version

import framewarp as fw
from framewarp import wrappers
from framewarp.wrappers import vector
from tests.support.envs import (
    Counter,
    Sampler,
    Still,
    assert_same,
    assert_same_runs,
    camera_and_position,
    image,
    scribble,
)

RGB = image(12, 10, 3)
MIXED = spaces.Tuple([spaces.Discrete(9), camera_and_position(4, 4), spaces.MultiBinary(2)])
SHRINK = fw.Pipeline().resize((5, 4))
POOL = fw.Pipeline().max_pool().grayscale()
LINES = fw.Pipeline().noise_lines("vertical", width=1)

CASES = {
    "gray": (RGB, "GrayscaleObservation", {}),
    "gray with a channel": (RGB, "GrayscaleObservation", {"keep_dim": True}),
    "resize": (RGB, "ResizeObservation", {"shape": (5, 4)}),
    "resize to the same size": (RGB, "ResizeObservation", {"shape": (12, 10)}),
    "resize narrow gray": (image(12, 3), "ResizeObservation", {"shape": (6, 2)}),
    "stack": (RGB, "FrameStackObservation", {"stack_size": 3}),
    "stack of one": (RGB, "FrameStackObservation", {"stack_size": 1}),
    "stack on zeros": (RGB, "FrameStackObservation", {"stack_size": 4, "padding_type": "zero"}),
    "stack on nines": (
        image(2),
        "FrameStackObservation",
        {"stack_size": 4, "padding_type": np.full(2, 9, np.uint8)},
    ),
    "stack mixed": (MIXED, "FrameStackObservation", {"stack_size": 3}),
    "mixed on zeros": (MIXED, "FrameStackObservation", {"stack_size": 3, "padding_type": "zero"}),
    "pipeline": (RGB, "PipelineObservation", {"pipeline": SHRINK.channels_first().to_float()}),
    "pipeline on narrow gray": (image(12, 3), "PipelineObservation", {"pipeline": SHRINK}),
    "channels first": (
        image(3, 9, 8),
        "PipelineObservation",
        {"pipeline": SHRINK, "layout": "CHW"},
    ),
    "pool": (RGB, "PipelineObservation", {"pipeline": POOL}),
    "pool a key": (
        camera_and_position(),
        "PipelineObservation",
        {"pipeline": POOL, "key": "screen"},
    ),
}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
each_mode = pytest.mark.parametrize("mode", AutoresetMode, ids=lambda mode: mode.name)


def makers(space):
    return [partial(Sampler, space, length, length == 3) for length in (1, 3, 4, 6)]


def ours(case, mode, vector_env=SyncVectorEnv):
    space, name, arguments = case
    # Without copies the vector env reuses its arrays, which is the harder case.
    envs = vector_env(makers(space), autoreset_mode=mode, copy=False)
    return getattr(vector, name)(envs, **arguments)


def one_by_one(case, mode):
    space, name, arguments = case
    wrap = partial(getattr(gym.wrappers, name, None) or getattr(wrappers, name), **arguments)
    return SyncVectorEnv([lambda m=m: wrap(m()) for m in makers(space)], autoreset_mode=mode)


def go_on(envs, mode, steps=20):
    """Steps, with masked resets where they are needed and now and then where they are not."""
    rng = np.random.default_rng(0)
    for _ in range(steps):
        result = envs.step(rng.integers(2, size=envs.num_envs))
        yield result
        mask = rng.random(envs.num_envs) < 0.1
        if mode is AutoresetMode.DISABLED:
            mask |= result[2] | result[3]
        if mask.any():
            yield envs.reset(options={"reset_mask": mask})


def play(envs, mode):
    for seed in (0, None):
        yield envs.reset(seed=seed)
        yield from go_on(envs, mode)


@each_case
@each_mode
def test_equals_wrapping_each_env(case, mode):
    envs, expected = ours(case, mode), one_by_one(case, mode)
    assert envs.single_observation_space == expected.single_observation_space
    assert envs.observation_space == expected.observation_space
    assert_same_runs(play(envs, mode), play(expected, mode))


@each_mode
def test_over_worker_processes(mode):
    case = CASES["stack"]
    envs = ours(case, mode, AsyncVectorEnv)
    try:
        assert_same_runs(play(envs, mode), play(one_by_one(case, mode), mode))
    finally:
        envs.close()


@pytest.mark.slow
@each_case
@each_mode
def test_observations_belong_to_the_caller(case, mode):
    expected = list(play(one_by_one(case, mode), mode))
    assert_same(list(play(ours(case, mode), mode)), expected)
    for result, wanted in zip(play(ours(case, mode), mode), expected, strict=True):
        assert_same(result, wanted)
        scribble((result[0], *result[-1].get("final_obs", ())))


@each_mode
def test_a_chain_passes_masks_and_final_observations_along(mode):
    def chain(module, env):
        env = module.ResizeObservation(module.GrayscaleObservation(env), (5, 4))
        return module.FrameStackObservation(module.FrameStackObservation(env, 2), 3)

    envs = chain(vector, SyncVectorEnv(makers(RGB), autoreset_mode=mode))
    singles = [lambda m=m: chain(gym.wrappers, m()) for m in makers(RGB)]
    assert_same_runs(play(envs, mode), play(SyncVectorEnv(singles, autoreset_mode=mode), mode))


@each_mode
def test_only_the_stack_of_the_env_that_ended_refills(mode):
    def counter(first, length):
        return gym.wrappers.TransformObservation(Counter((), first, length), np.copy, None)

    envs = [partial(counter, 10, 2), partial(counter, 20, 99)]
    envs = vector.FrameStackObservation(SyncVectorEnv(envs, autoreset_mode=mode), 3)
    envs.reset()
    envs.step([0, 0])
    stacks, *_, infos = envs.step([0, 0])
    if mode is AutoresetMode.NEXT_STEP:
        assert stacks.tolist() == [[10, 11, 12], [20, 21, 22]]
        assert envs.step([0, 0])[0].tolist() == [[13, 13, 13], [21, 22, 23]]
    elif mode is AutoresetMode.SAME_STEP:
        assert stacks.tolist() == [[13, 13, 13], [20, 21, 22]]
        assert infos["final_obs"][0].tolist() == [10, 11, 12]
        assert infos["final_obs"][1] is None
    else:
        stacks, _ = envs.reset(options={"reset_mask": np.array([True, False])})
        assert stacks.tolist() == [[13, 13, 13], [20, 21, 22]]


@each_case
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_made_mid_episode_goes_on_alike(case, clone):
    mode = AutoresetMode.NEXT_STEP
    envs = ours(case, mode)
    envs.reset(seed=0)
    list(go_on(envs, mode, 3))
    twin = clone(envs)
    assert_same(list(go_on(twin, mode)), list(go_on(envs, mode)))


@pytest.mark.skipif(Version(ale_py.__version__) < Version("0.12"), reason="needs ALE's same step")
def test_ales_vector_env_which_batches_its_final_observations():
    def atari():
        mode = AutoresetMode.SAME_STEP
        options = {"noop_max": 1, "max_num_frames_per_episode": 24, "num_threads": 1}
        return ale_py.AtariVectorEnv("breakout", num_envs=2, autoreset_mode=mode, **options)

    envs, raw = vector.PipelineObservation(atari(), SHRINK, layout="HW"), atari()
    envs.reset(seed=1)
    raw.reset(seed=1)
    endings = 0
    for _ in range(12):
        frames, _, terminations, truncations, infos = raw.step(np.ones(2, np.int64))
        result = envs.step(np.ones(2, np.int64))
        assert_same(result[0], SHRINK(frames, layout="HW"))
        for index in np.flatnonzero(terminations | truncations):
            endings += 1
            expected = SHRINK(infos["final_obs"][index], layout="HW")
            assert_same(result[-1]["final_obs"][index], expected)
    assert endings


def noisy():
    envs = SyncVectorEnv([partial(Still, np.zeros((2, 500), np.uint8))] * 3)
    return vector.PipelineObservation(envs, LINES)


@pytest.mark.parametrize("seed", [5, [5, None, 7]])
def test_reset_seeds_the_noise_and_each_env_has_its_own(seed):
    first, again = (list(noisy().reset(seed=seed)[0][:, 0].argmax(1)) for _ in range(2))
    assert first == again != list(noisy().reset(seed=6)[0][:, 0].argmax(1))
    assert len(set(first)) == 3


def test_a_masked_reset_leaves_the_other_envs_noise_alone():
    envs = noisy()
    before, _ = envs.reset(seed=0)
    after, _ = envs.reset(options={"reset_mask": np.array([False, True, False])})
    assert (before == after).all(axis=(1, 2)).tolist() == [True, False, True]


def test_a_vector_env_that_names_no_mode_is_taken_as_next_step():
    envs = SyncVectorEnv(makers(RGB))
    envs.metadata = {}
    del envs.autoreset_mode
    with pytest.warns(UserWarning, match="autoreset_mode"):
        assert vector.GrayscaleObservation(envs).autoreset_mode is AutoresetMode.NEXT_STEP


@pytest.mark.parametrize(
    ("case", "error"),
    [
        ((image(3, 9, 8), "GrayscaleObservation", {}), ValueError),
        ((image(3, 9, 8), "ResizeObservation", {"shape": (4, 4)}), ValueError),
        ((image(3, 9, 8), "PipelineObservation", {"pipeline": SHRINK}), ValueError),
        ((image(9), "PipelineObservation", {"pipeline": SHRINK}), ValueError),
        ((spaces.Discrete(2), "ResizeObservation", {"shape": (4, 4)}), TypeError),
        ((spaces.Dict(a=spaces.Text(2)), "FrameStackObservation", {"stack_size": 2}), TypeError),
    ],
)
def test_a_space_that_cannot_be_served_is_shown_by_the_constructor(case, error):
    with pytest.raises(error) as refusal:
        ours(case, AutoresetMode.NEXT_STEP)
    assert str(case[0]) in str(refusal.value)


def test_a_single_env_is_refused():
    with pytest.raises((TypeError, AssertionError), match="VectorEnv"):  # Older releases assert.
        vector.FrameStackObservation(Sampler(RGB), 2)


def test_a_later_env_that_shares_the_metadata_does_not_change_the_mode():
    env = gym.wrappers.TransformObservation(Counter((), length=2), np.copy, None)
    envs = SyncVectorEnv([lambda: env], autoreset_mode=AutoresetMode.SAME_STEP)
    envs.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
    envs = vector.FrameStackObservation(gym.vector.VectorWrapper(envs), 2)
    envs.reset()
    envs.step([0])
    stacks, *_, infos = envs.step([0])
    assert (stacks[0].tolist(), infos["final_obs"][0].tolist()) == ([3, 3], [1, 2])


@pytest.mark.skipif(Version(ale_py.__version__) < Version("0.12"), reason="needs ALE's same step")
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("option", ["life_loss_info", "episodic_life"])
def test_the_stack_is_ales_own_through_lost_lives(mode, option):
    def play(wrap, size):
        options = {"stack_num": size, "num_threads": 1, "autoreset_mode": mode, option: True}
        envs = wrap(ale_py.AtariVectorEnv("breakout", 1, **options))
        envs.reset(seed=0)
        return [envs.step(np.ones(1, np.int64))[:3] for _ in range(130)]

    expected = play(lambda envs: envs, 4)
    stack = partial(vector.FrameStackObservation, stack_size=4, axis=0, padding_type="zero")
    assert_same(play(stack, 1), expected)
    assert sum(result[2][0] for result in expected) >= 5


@each_mode
def test_a_step_in_two_halves_goes_through_a_chain(mode):
    def chain(envs):
        envs = vector.ResizeObservation(vector.PipelineObservation(envs, POOL), (5, 4))
        return vector.FrameStackObservation(envs, 3)

    def step(actions):
        halved.step_async(actions)
        return halved.step_wait(timeout=60)

    with closing(chain(AsyncVectorEnv(makers(RGB), autoreset_mode=mode))) as halved:
        envs = SimpleNamespace(step=step, reset=halved.reset, num_envs=halved.num_envs)
        expected = chain(SyncVectorEnv(makers(RGB), autoreset_mode=mode))
        assert_same_runs(play(envs, mode), play(expected, mode))


def test_the_halves_never_pass_by_another_step():
    class Doubled(vector.GrayscaleObservation):
        def step(self, actions):
            return super().step(2 * actions)

    with closing(AsyncVectorEnv(makers(RGB)[:1])) as envs:
        envs.reset()
        with pytest.raises(NotImplementedError, match="Doubled overrides step"):
            Doubled(envs).step_async([0])
        with pytest.raises(AttributeError, match=r"ClipReward.*step_async"):
            vector.GrayscaleObservation(gym.wrappers.vector.ClipReward(envs, 0, 1)).step_async([0])
