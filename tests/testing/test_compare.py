import math
import random
import time
from collections import OrderedDict
from functools import partial
from types import SimpleNamespace

import cv2
import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from framewarp import wrappers
from framewarp.testing import compare
from tests.support.envs import Counter, Sampler, camera_and_position, image

FIELDS = ("observation", "reward", "terminated", "truncated", "info")
RED = (0, 0, 255)  # As OpenCV reads it.


def camera():
    return Sampler(camera_and_position())


def cart_pole():
    return gym.make("CartPole-v1")


class Changed(gym.Wrapper):
    """Passes one field of its `at`-th step through `change`."""

    def __init__(self, make, field, change, at=7):
        super().__init__(make())
        self._place, self._change, self._left = FIELDS.index(field), change, at

    def step(self, action):
        results = list(self.env.step(action))
        self._left -= 1
        if self._left == 0:
            results[self._place] = self._change(results[self._place])
        return tuple(results)


def changed(field, change, make=camera):
    return partial(Changed, make, field, change)


def with_info(value):
    return changed("info", lambda info: {**info, "x": value})


def flip_a_bit(observation):
    observation["screen"][2, 3, 1] ^= 1
    return observation


def test_our_wrappers_equal_gymnasiums():
    def stack(module):
        env = module.ResizeObservation(Sampler(image(24, 32, 3)), (12, 16))
        env = module.FrameStackObservation(module.GrayscaleObservation(env), 4)
        return gym.wrappers.RecordEpisodeStatistics(env)

    result = compare(partial(stack, gym.wrappers), partial(stack, wrappers), steps=30)
    assert result
    assert (result.identical, result.first_difference, result.steps) == (True, None, 30)
    assert str(result).startswith("Identical over 30 steps.")


@pytest.mark.parametrize(
    ("field", "change", "name", "words"),
    [
        (
            "observation",
            flip_a_bit,
            "observation.screen",
            "1 of 2,304 values, by at most 1, first at [2, 3, 1]",
        ),
        ("observation", lambda o: {**o, "pos": o["pos"][:2]}, "observation.pos", "in shape"),
        (
            "observation",
            lambda o: {**o, "pos": o["pos"].astype(float)},
            "observation.pos",
            "in dtype, but not in value",
        ),
        ("reward", lambda _: 9.0, "reward", "the candidate 9.0"),
        ("reward", int, "reward", "float64 and the candidate int64"),
        ("terminated", lambda _: True, "terminated", "gives False and the candidate True"),
        ("truncated", lambda _: True, "truncated", "gives False and the candidate True"),
        ("info", lambda _: {}, "info.steps", "gives 2 and the candidate nothing"),
        ("info", lambda info: {**info, "x": None}, "info.x", "nothing and the candidate None"),
    ],
)
def test_the_first_step_and_field_are_named(field, change, name, words):
    result = compare(camera, changed(field, change))
    difference = result.first_difference
    assert not result
    assert (result.identical, result.steps, result.reference_difference) == (False, 7, None)
    assert (difference.step, difference.call, difference.field) == (7, "step", name)
    assert str(result).startswith(f"DIFFERENT. At step 7, the {name} differs")
    assert words in str(difference)


def test_spaces_and_resets_are_compared():
    result = compare(camera, lambda: Sampler(camera_and_position(24, 31)))
    assert "At the start, the observation_space.screen differs" in str(result)
    assert math.isnan(result.speedup)
    assert "At the first reset, the observation" in str(compare(Counter, partial(Counter, first=1)))

    class Reseeded(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            return self.env.reset(seed=0)

    assert "At the reset after step 5," in str(compare(camera, lambda: Reseeded(camera())))


@pytest.mark.parametrize(
    ("reference", "candidate", "strictly", "loosely"),
    [
        (math.nan, math.nan, True, True),
        (np.array([math.nan, 1]), np.array([math.nan, 1]), True, True),
        (np.array([math.nan, 1]), np.array([0.0, 1]), False, False),
        (1.0, np.float64(1), True, True),
        (1.0, np.float32(1), False, True),
        (1.0, 1 + 2**-52, False, False),
        (2**53 + 1, 2**53, False, False),
        (np.zeros(3), np.zeros((1, 3)), False, False),
        ([1, 2], (1, 2), False, True),
        ([1, 2], [1, 2, 3], False, False),
        ({"a": 1, "b": 2}, OrderedDict(b=2, a=1), True, True),
        (np.array([None, {"a": np.ones(2)}]), np.array([None, {"a": np.ones(2)}]), True, True),
        (np.array([None, {"a": np.ones(2)}]), np.array([None, {"a": np.zeros(2)}]), False, False),
        ("a", "b", False, False),
        (None, np.zeros(2), False, False),
        (object(), object(), False, False),
        ({"r": 1, "l": 2, "t": 0.1}, {"r": 1, "l": 2, "t": 0.2}, True, True),
        ({"t": 0.1}, {"t": 0.2}, False, False),
    ],
)
def test_what_counts_as_the_same(reference, candidate, strictly, loosely):
    makers = with_info(reference), with_info(candidate)
    assert compare(*makers, steps=7).identical == strictly
    assert compare(*makers, steps=7, check_types=False).identical == loosely


@pytest.mark.parametrize(
    ("ignore", "identical"),
    [("info", True), (["reward", "info.x.fps"], True), ("info.*.fps", True), ("info.fps", False)],
)
def test_fields_can_be_ignored(ignore, identical):
    makers = with_info({"fps": 1}), with_info({"fps": 2})
    assert compare(*makers, steps=9, ignore=ignore).identical == identical


def test_an_array_that_the_env_reuses_keeps_its_value():
    difference = compare(Counter, changed("observation", lambda o: o + 1, Counter)).first_difference
    assert (difference.reference.max(), difference.candidate.min()) == (7, 8)

    shared = np.zeros(1)
    fill = [changed("info", lambda _, n=n: {"x": shared.fill(n) or shared}) for n in (1, 2)]
    assert compare(*fill).first_difference.field == "info.x"


def test_the_seed_chooses_the_actions_and_each_env_is_closed():
    def played(seed):
        calls = []

        class Watched(gym.Wrapper):
            def step(self, action):
                calls.append(action)
                return self.env.step(action)

            def close(self):
                calls.append("closed")

        compare(camera, lambda: Watched(camera()), steps=20, seed=seed)
        return calls

    assert played(1) == played(1) != played(2)
    assert set(played(1)[:20]) == {0, 1}
    assert played(1)[20:] == ["closed"]


def test_each_env_has_its_own_global_generators_and_the_callers_are_kept():
    make = changed("reward", lambda _: random.random() + np.random.rand())  # noqa: NPY002
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    assert compare(make, make, steps=9)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002


def test_a_reference_that_does_not_repeat_itself_is_blamed():
    make = changed("reward", lambda _: np.random.default_rng().random())
    result = compare(make, make)
    assert not result.identical
    assert result.reference_difference.field == "reward"
    assert str(result).startswith("INCONCLUSIVE")


def test_the_speedup_is_of_steps_and_later_resets(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(time, "perf_counter", lambda: clock.now)

    class Slow(gym.Wrapper):
        def __init__(self, seconds):
            super().__init__(camera())
            self._seconds = seconds

        def reset(self, **options):
            clock.now += 4
            return self.env.reset(**options)

        def step(self, action):
            clock.now += self._seconds
            return self.env.step(action)

    result = compare(partial(Slow, 5), partial(Slow, 1), steps=6)
    assert (result.reference_seconds, result.candidate_seconds, result.speedup) == (34, 10, 3.4)
    assert "3.40x as fast" in str(result)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_vector_envs(mode):
    def vector(second):
        return lambda: SyncVectorEnv([cart_pole, second], autoreset_mode=mode)

    assert compare(vector(cart_pole), vector(cart_pole), steps=60)
    late = partial(Changed, cart_pole, "reward", lambda _: 5.0, at=50)
    assert "reward differs in 1 of 2 values" in str(compare(vector(cart_pole), vector(late)))


def test_the_difference_is_drawn_in_red(tmp_path):
    compare(camera, changed("observation", flip_a_bit)).first_difference.draw(tmp_path / "a.png")
    red = np.argwhere((cv2.imread(str(tmp_path / "a.png")) == RED).all(axis=-1))
    height, width = np.ptp(red, axis=0) + 1
    assert len(red) == height * width == height**2, "one magnified pixel"
    with pytest.raises(ValueError, match="only arrays"):
        compare(camera, changed("reward", int)).first_difference.draw(tmp_path / "b.png")


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape", [(5,), (6, 7), (4, 6, 7), (6, 7, 1), (6, 7, 4), (4, 6, 7, 3), (2, 20, 6, 7)]
)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, bool])
def test_any_array_is_drawn(tmp_path, shape, dtype):
    reference, candidate = np.zeros(shape, dtype), np.zeros(shape, dtype)
    candidate.flat[-1] = math.nan if dtype is np.float32 else 1
    for other, marked in (candidate, True), (candidate[np.newaxis], False):
        compare(with_info(reference), with_info(other)).first_difference.draw(tmp_path / "a.bmp")
        assert (cv2.imread(str(tmp_path / "a.bmp")) == RED).all(axis=-1).any() == marked


def test_an_envs_error_names_its_side():
    with pytest.raises(ZeroDivisionError) as caught:
        compare(camera, changed("reward", lambda _: 1 / 0))
    assert caught.value.__notes__ == ["This came from the candidate's step."]


class OldStep(gym.Wrapper):
    def step(self, action):
        return self.env.step(action)[:4]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"make_candidate": camera()}, TypeError, "make_candidate must be a function"),
        ({"make_candidate": lambda: camera}, TypeError, "must return the env itself"),
        ({"make_candidate": lambda: SimpleNamespace(step=0)}, TypeError, "candidate needs env to"),
        ({"make_candidate": lambda: OldStep(camera())}, ValueError, "step returned 4 values"),
        ({"make_candidate": lambda: SyncVectorEnv([camera])}, ValueError, "of one kind and size"),
        ({"steps": 0}, ValueError, "steps must be at least 1"),
        ({"seed": None}, TypeError, "seed must be an integer"),
        ({"seed": 2**32}, ValueError, "seed must be below"),
        ({"ignore": "lives"}, ValueError, "must begin with one of"),
        ({"ignore": None}, TypeError, "ignore must hold names"),
    ],
)
def test_bad_arguments(options, error, words):
    with pytest.raises(error, match=words):
        compare(**{"make_reference": camera, "make_candidate": camera, **options})


def test_one_env_cannot_play_both_sides():
    env = camera()
    with pytest.raises(ValueError, match="the same env"):
        compare(lambda: env, lambda: gym.Wrapper(env))
