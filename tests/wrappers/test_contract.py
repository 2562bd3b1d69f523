"""What every wrapper promises, and what went wrong for the users of other libraries."""

import copy
import doctest
import importlib
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete, Text
from gymnasium.utils.env_checker import check_env

import framewarp as fw
from framewarp import lab, wrappers
from tests.support.envs import (
    Counter,
    Sampler,
    Still,
    assert_same,
    assert_same_env,
    assert_same_runs,
    camera_and_position,
    go_on,
    image,
    observations,
    play,
    scribble,
)

SHRINK = fw.Pipeline().grayscale().resize((6, 7))
IMAGE_WRAPPERS = {
    "gray": wrappers.GrayscaleObservation,
    "gray with a channel": lambda env: wrappers.GrayscaleObservation(env, keep_dim=True),
    "resize": lambda env: wrappers.ResizeObservation(env, (6, 7)),
    "resize to the same size": lambda env: wrappers.ResizeObservation(env, (12, 10)),
    "stack": lambda env: wrappers.FrameStackObservation(env, 3),
    "stack of one": lambda env: wrappers.FrameStackObservation(env, 1),
    "pipeline": lambda env: wrappers.PipelineObservation(env, SHRINK),
    "crop": lambda env: wrappers.PipelineObservation(env, fw.Pipeline().crop(2, 0, 8, 10)),
    "no steps": lambda env: wrappers.PipelineObservation(env, fw.Pipeline()),
    "pool": lambda env: wrappers.PipelineObservation(env, fw.Pipeline().max_pool()),
}
NOISE = fw.Pipeline().noise_lines("both", width=2).channels_first().to_float()
NEW_ARRAY_WRAPPERS = {
    **IMAGE_WRAPPERS,
    "noise": lambda env: wrappers.PipelineObservation(env, NOISE, seed=3),
    "harlow": lambda env: lab.HarlowObservation(env, num_objects=20, margins=(1, 1), forget=True),
}
WRAPPERS = {**NEW_ARRAY_WRAPPERS, "record": lambda env: wrappers.RecordFrames(env, "episodes")}


def each(table):
    return pytest.mark.parametrize("wrap", table.values(), ids=table)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def toy():
    return gym.make(EnvSpec("Toy-v0", lambda: Sampler(image(12, 10, 3))))


@each(WRAPPERS)
@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_check_env_passes(wrap):
    check_env(wrap(toy()))


@each(WRAPPERS)
def test_the_spec_rebuilds_the_wrapper_from_its_public_name(wrap):
    env = wrap(toy())
    assert "._" not in env.spec.additional_wrappers[-1].entry_point
    rebuilt = gym.make(env.spec)
    assert type(rebuilt) is type(env)
    assert_same_env(rebuilt, env)


@each(WRAPPERS)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_mid_episode_goes_on_alike(wrap, clone):
    env = wrap(Sampler(image(12, 10, 3)))
    list(play(env, 2))
    twin = clone(env)
    assert_same_runs(list(go_on(twin, 9)), list(go_on(env, 9)))


@each(NEW_ARRAY_WRAPPERS)
def test_kept_observations_do_not_change(wrap):
    env = wrap(Counter())
    kept = [(result[0], result[0].copy()) for result in play(env, 9)]
    env.step(0)
    env.reset()
    for observation, snapshot in kept:
        assert_same(observation, snapshot)


@each(NEW_ARRAY_WRAPPERS)
def test_writing_into_an_observation_changes_no_later_one(wrap):
    expected = observations(wrap(Counter(first=9, length=4)))
    for result, wanted in zip(play(wrap(Counter(first=9, length=4))), expected, strict=True):
        assert_same(result[0], wanted)
        scribble(result[0])


@each(IMAGE_WRAPPERS)
def test_white_stays_255_inside_the_space(wrap):
    env = wrap(Still(np.full((12, 10, 3), 255, np.uint8)))
    for observation in observations(env, 2):
        assert observation.dtype == np.uint8
        assert observation in env.observation_space
        assert (observation == 255).all()


@each(NEW_ARRAY_WRAPPERS)
@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1, 2)])
def test_flipped_read_only_views_give_what_their_copies_give(wrap, axes):
    view = np.flip(np.random.default_rng(0).integers(256, size=(12, 10, 3), dtype=np.uint8), axes)
    view.flags.writeable = False
    results = observations(wrap(Still(view)), 2)
    assert_same(results, observations(wrap(Still(view.copy())), 2))
    assert all(result.flags.c_contiguous and result.flags.writeable for result in results)


def test_camera_and_vector_in_one_dict():
    env = Sampler(camera_and_position(240, 320))
    env = wrappers.PipelineObservation(env, fw.Pipeline().resize((84, 84)), key="screen")
    env = wrappers.FrameStackObservation(env, 4)
    for observation in observations(env, 2):
        assert observation["screen"].shape == (4, 84, 84, 3)
        assert observation["pos"].shape == (4, 3)
        assert observation in env.observation_space


@pytest.mark.parametrize(
    "wrap",
    [WRAPPERS[name] for name in ("gray", "resize", "pipeline", "harlow")],
    ids=["gray", "resize", "pipeline", "harlow"],
)
@pytest.mark.parametrize(
    ("space", "error"),
    [
        (Discrete(3), TypeError),
        (Text(3), TypeError),
        (camera_and_position(), TypeError),
        (image(128), ValueError),
        (image(3, 24, 32), ValueError),
        (Box(0, 1, (24, 32, 3), np.float32), (TypeError, ValueError)),
    ],
    ids=str,
)
def test_a_space_that_cannot_be_served_is_shown_by_the_constructor(wrap, space, error):
    with pytest.raises(error) as refusal:
        wrap(Sampler(space))
    assert str(space) in str(refusal.value)


WITHOUT_OPENCV = """
import sys
sys.modules["cv2"] = None
import gymnasium as gym
import framewarp as fw
from framewarp import exploration, lab, wrappers
from tests.support.envs import Sampler, image, play

def toy():
    return Sampler(image(90, 90, 3))

def stack(module, env):
    env = module.ResizeObservation(module.GrayscaleObservation(env), (9, 9))
    env = module.PipelineObservation(env, fw.Pipeline().to_float())
    return module.FrameStackObservation(env, 2)

for env in [
    stack(wrappers, wrappers.MaxAndSkipObservation(wrappers.RecordFrames(toy(), sys.argv[1]))),
    wrappers.AtariPreprocessing(gym.make("ale_py:ALE/Pong-v5", frameskip=1)),
    lab.HarlowObservation(toy(), num_objects=20),
]:
    print(list(play(env))[-1][0].shape)
envs = stack(wrappers.vector, gym.vector.SyncVectorEnv([toy] * 3))
envs.reset()
print(envs.step([0, 0, 0])[0].shape, "torch" in sys.modules)
"""


def test_every_wrapper_works_without_opencv(tmp_path):
    command = [sys.executable, "-c", WITHOUT_OPENCV, str(tmp_path)]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert output.splitlines() == ["(2, 9, 9)", "(84, 84)", "(2, 20)", "(3, 2, 9, 9) False"]


@pytest.mark.parametrize("package", ["wrappers", "lab", "exploration"])
def test_docstring_examples(package):
    module = importlib.import_module(f"framewarp.{package}")
    examples = {name: getattr(module, name).__doc__ for name in module.__all__}
    runner = doctest.DocTestRunner()
    for name, text in examples.items():
        names = {"gym": gym, "np": np, **vars(module)}
        runner.run(doctest.DocTestParser().get_doctest(text, names, name, None, None))
    assert runner.tries > 0
    assert runner.failures == 0


class Adapter(Sampler):
    """Not a Wrapper, yet with another env beneath it."""

    unwrapped = Counter()


@each(WRAPPERS)
def test_an_adapter_that_unwraps_to_another_env(wrap):
    adapted, plain = (wrap(env(image(12, 10, 3))) for env in (Adapter, Sampler))
    assert_same(observations(adapted, 3), observations(plain, 3))
