"""`AtariPreprocessing` over envs that are not ALE, against the recipe done with OpenCV."""

import cv2
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from vizdoom import gymnasium_wrapper  # noqa: F401

from framewarp import sb3
from framewarp.wrappers import AtariPreprocessing
from tests.support.pairs import PAIRS
from tests.support.play import Counter, assert_plays_alike, assert_same, endings, record


class Recipe(gym.Wrapper):
    """Skip four frames; gray the last two; max; resize; the sign of the reward."""

    def __init__(self, env, picture, gray):
        super().__init__(env)
        self.observation_space = Box(0, 255, (48, 64) if gray else (48, 64, 3), np.uint8)
        self._picture, self._gray = picture, gray

    def reset(self, **kwargs):
        observation, info = self.env.reset(**kwargs)
        self._frames = [self._frame(observation)]
        return self._pool(), info

    def step(self, action):
        total = 0.0
        for _ in range(4):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += reward
            self._frames = [self._frames[-1], self._frame(observation)]
            if terminated or truncated:
                break
        return self._pool(), float(np.sign(total)), terminated, truncated, info

    def _frame(self, observation):
        frame = np.array(self._picture(self.env, observation))
        return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if self._gray else frame

    def _pool(self):
        return cv2.resize(np.max(self._frames, axis=0), (64, 48), interpolation=cv2.INTER_AREA)


def assert_follows_recipe(make, picture, gray, steps):
    options = {"grayscale_obs": gray, "clip_reward": True, "fresh_final_frame": True}
    return assert_plays_alike(
        make,
        lambda env: AtariPreprocessing(env, 0, screen_size=(64, 48), **options),
        lambda env: Recipe(env, picture, gray),
        steps,
        seed=0,
        path="ordinary",
    )


@pytest.fixture
def doom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # ViZDoom writes its settings there.
    opened = []

    def make():
        opened.append(gym.make("VizdoomBasic-v1", max_episode_steps=30))
        space = opened[-1].observation_space["screen"]
        return gym.wrappers.TransformObservation(opened[-1], lambda o: o["screen"], space)

    yield make
    for env in opened:
        env.close()


def cart_pole():
    return gym.make("CartPole-v1", render_mode="rgb_array")


@pytest.mark.parametrize("gray", [True, False])
def test_an_env_without_an_image_is_rendered(gray):
    assert endings(assert_follows_recipe(cart_pole, lambda env, _: env.render(), gray, 10))


def test_vizdoom(doom):
    assert endings(assert_follows_recipe(doom, lambda _, observation: observation, True, 20))


def test_the_plain_skip_on_vizdoom(doom):
    assert endings(assert_plays_alike(doom, *PAIRS["MaxAndSkipObservation"], 20, seed=0))


@pytest.mark.torch
def test_stable_baselines_skip_and_warp_on_vizdoom_and_cart_pole(doom):
    from stable_baselines3.common import atari_wrappers

    for make in doom, lambda: gym.wrappers.AddRenderObservation(cart_pole()):
        assert_plays_alike(
            make,
            lambda env: sb3.WarpFrame(sb3.MaxAndSkipEnv(env)),
            lambda env: atari_wrappers.WarpFrame(atari_wrappers.MaxAndSkipEnv(env)),
            12,
            seed=0,
        )


def test_only_the_last_two_frames_are_rendered():
    class Renders(gym.Wrapper):
        count = 0

        def render(self):
            self.count += 1
            return self.env.render()

    beneath = Renders(gym.make("MountainCar-v0", render_mode="rgb_array"))
    record(AtariPreprocessing(beneath, noop_max=0), 3, seed=0)
    assert beneath.count == 1 + 3 * 2


def test_flipped_and_read_only_frames():
    frame = np.random.default_rng(0).integers(0, 256, (12, 10, 3), np.uint8)[::-1, :, ::-1]
    frame.flags.writeable = False

    def play(frame):
        beneath = gym.wrappers.TransformObservation(Counter(), lambda _: frame, None)
        return record(AtariPreprocessing(beneath, screen_size=7), 2, seed=0)

    assert_same(play(frame), play(frame.copy()))


@pytest.mark.parametrize(("scale", "white"), [(False, 255), (True, 1)])
@pytest.mark.parametrize("gray", [False, True])
def test_white_stays_white_and_inside_the_space(scale, white, gray):
    beneath = Counter(shape=(210, 160, 3), first=255, slope=0)
    env = AtariPreprocessing(beneath, scale_obs=scale, grayscale_obs=gray)
    for event in record(env, 2, seed=0):
        assert event[0] in env.observation_space
        assert np.all(event[0] == white)


@pytest.mark.parametrize(
    ("beneath", "options", "words"),
    [
        (lambda: gym.make("CartPole-v1"), {"noop_max": 0}, r"Box\(.*render_mode=None"),
        (cart_pole, {}, "pass noop_max=0"),
        (Counter, {"terminal_on_life_loss": True}, "terminal_on_life_loss needs an ALE env"),
        (lambda: Counter(shape=(3, 12, 10)), {}, r"\(3, 12, 10\)"),
        (lambda: Counter(dtype=np.float32), {}, "float32"),
    ],
)
def test_what_it_cannot_serve_is_refused_at_once(beneath, options, words):
    with pytest.raises(ValueError, match=words):
        AtariPreprocessing(beneath(), **options)
