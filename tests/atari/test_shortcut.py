"""A wrapper that resizes above a frame skip leaves that to the skip, unless anyone could tell."""

import cv2
import gymnasium as gym
import numpy as np
import pytest

import framewarp as fw
from framewarp import sb3, wrappers
from framewarp._ale import Skipper
from tests.support.play import assert_same, endings, game, record


def area(frame, size=(84, 84)):
    return cv2.resize(frame, size, interpolation=cv2.INTER_AREA)


def gray(frame):
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


RESIZE = fw.Pipeline().resize((84, 84))
#: Our wrapper, what it computes, and the shape that it asks of the skip.
WARPS = {
    "WarpFrame": (sb3.WarpFrame, lambda frame: area(gray(frame))[..., None], (84, 84, 1)),
    "ResizeObservation": (
        lambda env: wrappers.ResizeObservation(env, (50, 300)),
        lambda frame: area(frame, (300, 50)),
        (50, 300, 3),
    ),
    "CleanRL's": (
        lambda env: wrappers.PipelineObservation(env, RESIZE.grayscale()),
        lambda frame: gray(area(frame)),
        (84, 84, 3),
    ),
    "another filter": (
        lambda env: wrappers.PipelineObservation(
            env, fw.Pipeline().resize((84, 84), method="linear")
        ),
        lambda frame: cv2.resize(frame, (84, 84)),
        None,
    ),
}


def chain(skip=sb3.MaxAndSkipEnv):
    env = skip(game("ms_pacman", max_num_frames_per_episode=131))
    return sb3.ClipRewardEnv(sb3.EpisodicLifeEnv(env))


def oracle(function):
    return gym.wrappers.TransformObservation(
        chain(gym.wrappers.MaxAndSkipObservation), function, None
    )


@pytest.mark.parametrize(("wrap", "function", "shape"), WARPS.values(), ids=WARPS)
def test_the_skip_is_asked_and_gives_opencvs_bytes(wrap, function, shape, monkeypatch):
    expected = record(oracle(function), 45)
    observe, asked = Skipper.observe, []
    monkeypatch.setattr(
        Skipper, "observe", lambda self, shape=None: asked.append(shape) or observe(self, shape)
    )
    assert_same(record(wrap(chain()), 45), expected)
    assert endings(expected)
    assert set(asked) == {shape}


def invert_between(env):
    env.env.env = gym.wrappers.TransformObservation(env.env.env, np.invert, None)


@pytest.mark.parametrize(
    ("change", "function"),
    [
        (lambda env: setattr(env, "func", gray), gray),
        (lambda env: setattr(env, "observation", np.invert), np.invert),
        (lambda env: setattr(env, "cv2_shape", (30, 20)), lambda frame: area(frame, (30, 20))),
        (invert_between, lambda frame: area(~frame)),
    ],
    ids=["func", "observation", "cv2_shape", "a wrapper between"],
)
def test_a_change_in_the_middle_of_an_episode(change, function):
    expected = record(oracle(function), 45)[6:]
    env = wrappers.ResizeObservation(chain(), (84, 84))
    record(env, 5)
    change(env)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(12)][5:]
    assert_same([env.step(action)[0] for action in actions], [each[0] for each in expected[:7]])


def test_random_steps_after_the_resize_draw_as_without_the_shortcut():
    pipeline = RESIZE.noise_lines("both").channels_first()
    results = [
        record(wrappers.PipelineObservation(chain(skip), pipeline, seed=1), 9)
        for skip in (sb3.MaxAndSkipEnv, gym.wrappers.MaxAndSkipObservation)
    ]
    assert_same(*results)


def test_a_link_that_forwards_unknown_names_is_not_taken_for_the_skip():
    class Forwarding(sb3.ClipRewardEnv):
        def __getattr__(self, name):
            return getattr(vars(self).get("env"), name)

        def reward(self, reward):
            return 7

    env = sb3.WarpFrame(Forwarding(sb3.MaxAndSkipEnv(game("pong"))))
    assert record(env, 1)[1][1] == 7
