"""The vector wrappers and the frame stack, without an env's cost, against Gymnasium's."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import ale_py
import cv2
import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from benches.harness import Table, race
from framewarp import wrappers

BATCH = 64


class StillBatch(VectorEnv):
    """A vector env that costs nothing: each step returns the same frames."""

    def __init__(self, frames: NDArray[np.uint8]):
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs = len(frames)
        self.single_observation_space = gym.spaces.Box(0, 255, frames.shape[1:], np.uint8)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        never = np.zeros(self.num_envs, bool)
        self._result = frames, np.zeros(self.num_envs), never, never

    def reset(self, **_: Any) -> tuple[Any, ...]:
        return self._result[0], {}

    def step(self, actions: Any) -> tuple[Any, ...]:
        return *self._result, {}


class Still(gym.Env):
    """The same for a single env."""

    def __init__(self, frame: NDArray[np.uint8]):
        self.observation_space = gym.spaces.Box(0, 255, frame.shape, np.uint8)
        self._frame = frame

    def reset(self, **_: Any) -> tuple[Any, ...]:
        return self._frame, {}

    def step(self, action: Any) -> tuple[Any, ...]:
        return self._frame, 0.0, False, False, {}


def pong_frames() -> NDArray[np.uint8]:
    gym.register_envs(ale_py)
    with gym.make("ALE/Pong-v5") as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        return np.array([env.step(env.action_space.sample())[0] for _ in range(2 * BATCH)][BATCH:])


def times(build: Callable[[Any], Any]) -> tuple[float, float]:
    """Seconds a step of `build(module)`, for Gymnasium's wrappers and for ours."""
    theirs, ours = build(gym.wrappers), build(wrappers)
    for env in (theirs, ours):
        env.reset()
    np.testing.assert_array_equal(ours.step(None)[0], theirs.step(None)[0], strict=True)
    result = race({"theirs": partial(theirs.step, None), "ours": partial(ours.step, None)}, 1.0)
    return result["theirs"], result["ours"]


def tables() -> Iterator[Table]:
    cv2.setNumThreads(1)
    frames = pong_frames()
    gray = np.array([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames])
    small = cv2.resize(gray[0], (84, 84), interpolation=cv2.INTER_AREA)
    headline = f"Vector gray, then resize, {BATCH} frames"
    works: dict[str, Callable[[Any], Any]] = {
        headline: lambda w: w.vector.ResizeObservation(
            w.vector.GrayscaleObservation(StillBatch(frames)), (84, 84)
        ),
        f"Vector gray, {BATCH} frames": lambda w: w.vector.GrayscaleObservation(StillBatch(frames)),
        f"Vector resize, {BATCH} gray frames": lambda w: w.vector.ResizeObservation(
            StillBatch(gray), (84, 84)
        ),
        f"Vector resize, {BATCH} RGB frames": lambda w: w.vector.ResizeObservation(
            StillBatch(frames), (84, 84)
        ),
        "Stack of 4, one 84x84 frame": lambda w: w.FrameStackObservation(Still(small), 4),
    }
    table = Table(
        "Wrappers without the env",
        "One `step` over an env that only returns stored Pong frames. Resizes are from 210x160 to "
        "84x84. One thread on each side; the outputs are equal.",
        ["Work", "Gymnasium (µs)", "framewarp (µs)", "Speed-up"],
    )
    for work, build in works.items():
        theirs, ours = times(build)
        cells = [f"{theirs * 1e6:,.1f}", f"{ours * 1e6:,.1f}", f"{theirs / ours:.1f}x"]
        table.rows.append([work, *cells])
        if work == headline:
            table.headlines[f"{work}\nPong"] = theirs / ours
    yield table
