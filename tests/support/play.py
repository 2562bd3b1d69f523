"""Real games, a scripted env, and the recording and comparing of trajectories."""

import atexit
import dataclasses
import functools
import platform

import ale_py
import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)

# On ARM, OpenCV's area resize is off by 1 in a few pixels. tests/functions pins our bytes there.
OPENCV_IS_EXACT = not platform.machine().lower().startswith(("arm", "aarch"))


@functools.lru_cache(8)
def _loaded(name, **options):
    base = ale_py.AtariEnv(name, **{"frameskip": 1, **options})
    base.reset(seed=0)
    return base, base.clone_state(include_rng=True)


atexit.register(_loaded.cache_clear)  # Or ale-py reports its emulators as leaked.


def game(name, *, max_episode_steps=None, **options):
    """What `gym.make` and a seeded reset give, without the tenth of a second of loading a ROM.

    Calls share the emulator, so finish with one env before you ask for the next.
    """
    base, start = _loaded(name, **options)
    base.restore_state(start)
    base.np_random = np.random.default_rng(0)
    spec = dataclasses.replace(gym.spec("ALE/Pong-v5"), entry_point=lambda: base, kwargs={})
    return gym.make(spec, max_episode_steps=max_episode_steps)


def record(env, steps, *, seed=None, action=None, watch=(), reset=True, after_reset=None):
    """Everything that `env` returns, uncopied, with the attributes named in `watch`."""
    events = []

    def note(result):
        events.append((*result, {name: env.get_wrapper_attr(name) for name in watch}))
        return result

    def start(seed=None):
        note(env.reset(seed=seed))
        if after_reset:
            after_reset(env)

    env.action_space.seed(0)
    if reset:
        start(seed)
    for _ in range(steps):
        result = note(env.step(env.action_space.sample() if action is None else action))
        if result[2] or result[3]:
            start()
    return events


def endings(events):
    return [event for event in events if len(event) == 6 and (event[2] or event[3])]


def assert_same(ours, theirs, where="event"):
    """Equal values of equal types, all the way down."""
    assert type(ours) is type(theirs), where
    if isinstance(ours, dict):
        assert list(ours) == list(theirs), where
        for key in ours.keys() - {"t"}:  # Episode statistics hold the time of day.
            assert_same(ours[key], theirs[key], f"{where}[{key!r}]")
    elif isinstance(ours, list | tuple):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{where}[{index}]")
    elif isinstance(ours, np.ndarray):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), where
        if OPENCV_IS_EXACT or ours.ndim < 2:
            assert np.array_equal(ours, theirs), where
        else:
            one_level = 1 if ours.dtype == np.uint8 else 1.001 / 255
            assert np.abs(ours.astype(float) - theirs).max() <= one_level, where
            assert np.mean(ours != theirs) < 0.05, where
    else:
        assert ours == theirs, where


def assert_plays_alike(make, ours, theirs, steps, *, path=None, **options):
    """Play `ours(make())` and `theirs(make())`, and return the one trajectory."""
    reference = theirs(make())
    expected = record(reference, steps, **options)
    env = ours(make())
    events = record(env, steps, **options)
    assert_same(events, expected)
    assert env.observation_space == reference.observation_space
    if path:
        assert env.get_wrapper_attr("step_path") == path, env.get_wrapper_attr("step_path_reason")
    return events


class Counter(gym.Env):
    """Its frames are filled with the step's number. It reuses its array, as some envs do."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, length=100, *, shape=(12, 10, 3), dtype=np.uint8, first=0, slope=1):
        self.observation_space = Box(0, 255, shape, dtype)
        self.action_space = Discrete(3)
        self._frame = np.zeros(shape, dtype)
        self._length, self._first, self._slope = length, first, slope
        self._time = 0

    def get_action_meanings(self):
        return ["NOOP", "FIRE", "UP"]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._time = 0
        return self._draw(), {"reset": True}

    def step(self, action):
        self._time += 1
        info = {"time": self._time, f"action {self._time}": int(action)}
        return self._draw(), np.float32(0.1) * self._time, self._time == self._length, False, info

    def _draw(self):
        self._frame[...] = self._first + self._slope * self._time
        return self._frame
