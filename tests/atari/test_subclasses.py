"""Code written against upstream's frame skips as objects: subclasses, buffers and attributes."""

import copy
import operator

import gymnasium as gym
import numpy as np
import pytest

from framewarp import Pipeline, wrappers
from tests.support.play import Counter, assert_plays_alike, assert_same, endings, game, record


def inverts(module):
    class Inverted(module.AtariPreprocessing):
        def _get_obs(self):
            return 255 - super()._get_obs()

    return Inverted


def hides_the_score(module):
    class NoScore(module.AtariPreprocessing):
        def _get_obs(self):
            for screen in self.obs_buffer:
                screen[:30] = 0
            return super()._get_obs()

    return NoScore


def keeps_the_buffer(module):
    class Keeper(module.AtariPreprocessing):
        def __init__(self, env):
            super().__init__(env)
            self.obs_buffer = [np.zeros((210, 160), np.uint8) for _ in range(2)]
            self.older = self.obs_buffer[1]

        def _get_obs(self):
            self.obs_buffer[0] = self.obs_buffer[0] // 2
            return super()._get_obs() + self.older[50:134, :84] // 4

    return Keeper


def steps_by_itself(module):
    class OneFrame(module.AtariPreprocessing):
        def step(self, action):
            _, *rest = self.env.step(action)
            self.ale.getScreenGrayscale(self.obs_buffer[0])
            return self._get_obs(), *rest

    return OneFrame


def clears_the_buffer(module):
    class Cleared(module.MaxAndSkipObservation):
        def reset(self, **kwargs):
            self._obs_buffer[...] = 9
            return super().reset(**kwargs)

        def step(self, action):
            observation, *rest = super().step(action)
            return observation // 2 + self._obs_buffer[0] // 4, *rest

    return Cleared


@pytest.mark.parametrize(
    "subclass", [inverts, hides_the_score, keeps_the_buffer, steps_by_itself, clears_the_buffer]
)
@pytest.mark.parametrize("limit", [119, 121])
def test_a_subclass_written_for_gymnasium(subclass, limit):
    def make():
        return game("ms_pacman", max_num_frames_per_episode=limit)

    ours, theirs = subclass(wrappers), subclass(gym.wrappers)
    assert endings(assert_plays_alike(make, ours, theirs, 125, path="direct"))


def test_the_two_frames_of_max_and_skip_can_be_replaced():
    def play(module):
        beneath = gym.wrappers.TransformObservation(Counter(length=5), np.copy, None)
        env = module.MaxAndSkipObservation(beneath)
        events = record(env, 1)
        env._obs_buffer = np.full((2, 12, 10, 3), 77, np.uint8)
        return events + record(copy.deepcopy(env), 3, reset=False), env._obs_buffer

    assert_same(play(wrappers), play(gym.wrappers))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("screen_size", (50, 40)),
        ("scale_obs", True),
        ("grayscale_newaxis", True),
        ("frame_skip", 1),
    ],
)
def test_an_assignment_takes_effect_as_gymnasiums_does(name, value):
    def play(module):
        env = module.AtariPreprocessing(game("breakout"))
        record(env, 20)
        setattr(env, name, value)
        return env, record(env, 20, reset=False)

    (env, ours), (_, theirs) = play(wrappers), play(gym.wrappers)
    assert_same(ours, theirs)
    assert ours[-1][0] in env.observation_space


def test_colour_can_be_switched_on_in_the_middle_of_an_episode():
    def play(grayscale_obs):
        env = wrappers.AtariPreprocessing(game("breakout"), grayscale_obs=grayscale_obs)
        record(env, 20)
        env.grayscale_obs = False
        return env.observation_space, record(env, 5, reset=False)

    assert_same(play(True), play(False))


def test_a_refused_assignment_changes_nothing_and_a_users_space_stays():
    env = wrappers.AtariPreprocessing(game("pong"))
    with pytest.raises(ValueError, match="screen_size"):
        env.screen_size = (0, 5)
    assert env.reset()[0].shape == env.screen_size == (84, 84)
    env.observation_space = space = gym.spaces.Box(0, 1, (7056,))
    env.scale_obs = True
    assert env.observation_space is space


@pytest.mark.parametrize("name", ["episode_reward", "clip_reward", "step_path", "step_path_reason"])
def test_our_own_attributes_hide_none_of_the_users(name):
    users = gym.Wrapper(game("pong"))
    setattr(users, name, "theirs")
    ours = wrappers.AtariPreprocessing(users)
    env, before = wrappers.FrameStackObservation(ours, 2), getattr(ours, name)
    assert env.get_wrapper_attr(name) == "theirs"
    env.set_wrapper_attr(name, "changed")
    assert (getattr(users, name), getattr(ours, name)) == ("changed", before)


@pytest.mark.parametrize("size", [[64, 48], tuple(np.array([64, 48]))])
def test_any_pair_of_integers_can_be_assigned_as_the_size(size):
    env = wrappers.AtariPreprocessing(game("pong"))
    env.screen_size = size
    assert env.reset()[0].shape == env.observation_space.shape == (48, 64)


@pytest.mark.parametrize("name", ["episode_reward", "clip_reward", "step_path"])
def test_a_subclasss_own_attribute_wins_over_ours(name):
    def play(module):
        class Counting(module.AtariPreprocessing):
            def reset(self, **options):
                setattr(self, name, 100.0)
                return super().reset(**options)

            def step(self, action):
                result = super().step(action)
                setattr(self, name, getattr(self, name) + result[1])
                return result

        env = Counting(gym.wrappers.TransformReward(game("pong"), lambda _: 2.0), noop_max=0)
        events = record(env, 3, watch=[name])
        env.set_wrapper_attr(name, 5.0)
        return events + record(copy.copy(env), 3, watch=[name], reset=False)

    assert_same(play(wrappers), play(gym.wrappers))


def test_our_attributes_stay_ours_in_a_subclass_that_has_none_by_their_names():
    class Plain(wrappers.AtariPreprocessing):
        def evaluate(self):
            self.clip_reward = False

    def make(**options):
        env = Plain(gym.wrappers.TransformReward(game("pong"), lambda _: 2.0), **options)
        env.reset()
        return env

    env = make()
    wrappers.FrameStackObservation(env, 2).set_wrapper_attr("clip_reward", True)
    assert (env.step(0)[1], env.episode_reward) == (1, 1)
    env = make(clip_reward=True)
    env.evaluate()
    assert env.step(0)[1] == 8


def test_an_ale_of_the_subclasss_own_gives_the_screen_and_the_lives():
    class Upended:
        def __init__(self, ale):
            self._ale = ale

        def lives(self):
            return 9 - self._ale.getEpisodeFrameNumber() // 43

        def getScreenGrayscale(self, out):
            out[...] = self._ale.getScreenGrayscale()[::-1]

    def subclass(module):
        class Mine(module.AtariPreprocessing):
            ale = property(lambda self: Upended(self.env.unwrapped.ale))

        return lambda env: Mine(env, terminal_on_life_loss=True)

    ours, theirs = subclass(wrappers), subclass(gym.wrappers)
    assert endings(assert_plays_alike(lambda: game("pong"), ours, theirs, 20, watch=["lives"]))


@pytest.mark.parametrize(
    "write",
    [
        lambda env: env.env.obs_buffer[0].fill(0),
        lambda env: operator.setitem(env.env.obs_buffer, 0, 0),
        lambda env: setattr(env.env, "obs_buffer", np.full((2, 210, 160), 999)),
        lambda env: env.stacked_obs.fill(0),
        lambda env: env.set_wrapper_attr("fresh_final_frame", True),
        lambda env: env.set_wrapper_attr("step_path", "ordinary"),
        lambda env: setattr(wrappers.MaxAndSkipObservation(env), "merge_info", True),
        lambda env: setattr(wrappers.PipelineObservation(env.env, Pipeline()), "pipeline", None),
    ],
)
def test_a_write_that_cannot_take_effect_raises(write):
    env = wrappers.FrameStackObservation(wrappers.AtariPreprocessing(game("pong")), 2)
    with pytest.raises((AttributeError, TypeError, ValueError), match=r"read-only|assign|999"):
        write(env)
