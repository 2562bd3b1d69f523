"""A wrapper pickles as its public description, whatever a user has made of it."""

import copy
import io
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv

import framewarp as fw
from framewarp import sb3, wrappers
from framewarp.compat import dopamine
from tests.pickles import cases
from tests.pickles.toys import Game
from tests.support.envs import assert_same, go_on

TOYS = {name: make for name, make in cases.ENVS.items() if "Pong" not in name}
TOYS |= {
    name: make for name, make in cases.OTHERS.items() if "Dopamine" in name or "an env" in name
}
each_copier = pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"]
)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", TOYS)
def test_a_pickle_holds_public_names_alone_and_goes_on_alike(name):
    class Public(pickle.Unpickler):
        def find_class(self, module, name):
            is_private = "._" in f"{module}.{name}"
            assert not (module.startswith("framewarp") and is_private) or name == "rebuild"
            return super().find_class(module, name)

    env = TOYS[name]()
    twin = Public(io.BytesIO(pickle.dumps(env))).load()
    name = "" if name == "RecordFrames" else name  # The two would share a folder.
    assert cases.digest(cases.go_on(name, twin)) == cases.digest(cases.go_on(name, env))


def test_a_later_form_is_refused():
    env = sb3.WarpFrame(Game())
    stored = env.__getstate__()
    stored["_fw_description"]["version"] += 1
    with pytest.raises(ValueError, match=r"WarpFrame was pickled in form 4.*upgrade"):
        object.__new__(sb3.WarpFrame).__setstate__(stored)


class WithoutItsFile(wrappers.FrameStackObservation):
    def __init__(self, env):
        super().__init__(env, 3)
        self.file = (line for line in "")

    def __getstate__(self):
        stored = super().__getstate__()
        del stored["file"]
        return stored


class AllItsVars(wrappers.FrameStackObservation):
    def __init__(self, env):
        super().__init__(env, 3)

    def __getstate__(self):
        return dict(vars(self))


class OwnConstructor(sb3.ClipRewardEnv):
    def __init__(self, env):
        gym.Wrapper.__init__(self, env)


@each_copier
@pytest.mark.parametrize("subclass", [WithoutItsFile, AllItsVars, OwnConstructor])
def test_a_subclass_with_ways_of_its_own(subclass, clone):
    env = cases.started(subclass(Game()))
    twin = clone(env)
    assert type(twin) is subclass
    assert_same(list(go_on(twin, 5)), list(go_on(env, 5)))


@each_copier
@pytest.mark.parametrize("starts_beneath", [False, True])
def test_an_env_that_refers_to_the_wrappers_above_it(starts_beneath, clone):
    game = Game()
    env = wrappers.PipelineObservation(wrappers.MaxAndSkipObservation(game), cases.NOISY)
    game.top = env = cases.started(wrappers.FrameStackObservation(env, 3))
    twin = clone(game).top if starts_beneath else clone(env)
    assert isinstance(twin, wrappers.FrameStackObservation)
    assert twin.unwrapped.top is twin
    assert_same(list(go_on(twin, 5)), list(go_on(env, 5)))


@each_copier
def test_a_buffer_that_the_user_holds_stays_the_wrappers(clone):
    skip, other = sb3.MaxAndSkipEnv(Game()), dopamine.AtariPreprocessing(Game(is_ale=True))
    skip.held, other.held = skip._obs_buffer, other.screen_buffer
    skip, other = clone((skip, other))
    assert skip.held is skip._obs_buffer
    assert other.held is other.screen_buffer


def test_a_vector_stack_keeps_an_assigned_padding():
    envs = wrappers.vector.FrameStackObservation(SyncVectorEnv([Game]), 2)
    envs.padding_type = np.full((20, 16, 3), 7, np.uint8)
    envs = wrappers.vector.PipelineObservation(envs, fw.Pipeline().downsample(2))
    assert (copy.deepcopy(envs).reset()[0][:, 0] == 7).all()
