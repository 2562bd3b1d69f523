"""Frames of scenes that are not Atari, under random actions: recorded once, kept in build/scenes/.

Recording all of them takes some minutes, most of it MuJoCo's rendering through EGL.
"""

import contextlib
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import framewarp as fw

FRAMES = 2000
#: The RGB scenes whose camera moves. That of "cartpole" is fixed, and "walker_depth" is float32.
MOVING = ("walker", "doom", "car_racing", "crafter")
_FOLDER = Path(__file__).parent.parent / "build" / "scenes"
_SIZE = 84, 84


def frames(name: str) -> np.ndarray:
    """A scene's consecutive frames: uint8 (FRAMES, H, W, 3), or float32 (FRAMES, H, W) of depth."""
    path = _FOLDER / f"{name}.npy"
    if not path.exists():
        with contextlib.closing(_SCENES[name]()) as scene:
            recorded = np.stack([np.array(frame) for frame in itertools.islice(scene, FRAMES)])
        _FOLDER.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".partial.npy")
        np.save(unfinished, recorded)
        unfinished.replace(path)
    return np.load(path)


def _mujoco(domain: str, task: str, speed: float = 0, depth: bool = False) -> Iterator[np.ndarray]:
    """Random actions go nowhere, so the body is also carried `speed` metres a step."""
    os.environ.setdefault("MUJOCO_GL", "egl")
    from dm_control import suite

    env = suite.load(domain, task, task_kwargs={"random": 0})
    limits, random = env.action_spec(), np.random.default_rng(0)
    while True:
        env.reset()
        ended = False
        while not ended:
            yield env.physics.render(*_SIZE, camera_id=0, depth=depth)
            if speed:
                env.physics.named.data.qpos["rootx"] += speed
            action = random.uniform(limits.minimum, limits.maximum)
            ended = any(env.step(action).last() for _ in range(2))


def _episodes(env: gym.Env, act: Callable[[], Any]) -> Iterator[Any]:
    with env:
        for seed in itertools.chain([0], itertools.repeat(None)):
            yield env.reset(seed=seed)[0]
            terminated = truncated = False
            while not (terminated or truncated):
                observation, _, terminated, truncated, _ = env.step(act())
                yield observation


def _doom() -> Iterator[np.ndarray]:
    import vizdoom.gymnasium_wrapper  # noqa: F401

    with tempfile.TemporaryDirectory() as folder:
        home = os.getcwd()
        os.chdir(folder)  # The engine leaves its settings in the current folder.
        try:
            env = gym.make("VizdoomDefendCenter-v1", frame_skip=4)
            env.action_space.seed(0)
            with contextlib.closing(_episodes(env, env.action_space.sample)) as observations:
                yield from (fw.resize(seen["screen"], _SIZE) for seen in observations)
        finally:
            os.chdir(home)


def _car_racing() -> Iterator[np.ndarray]:
    """It steers gently and never brakes, so that the car gets going."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    random = np.random.default_rng(0)
    env = gym.make("CarRacing-v3", max_episode_steps=400)
    return _episodes(env, lambda: np.float32([*random.uniform([-0.3, 0], [0.3, 0.2]), 0]))


def _crafter() -> Iterator[np.ndarray]:
    import crafter

    env, random = crafter.Env(seed=0), np.random.default_rng(0)
    while True:
        yield env.reset()
        ended = False
        while not ended:
            frame, _, ended, _ = env.step(int(random.integers(env.action_space.n)))
            yield frame


_SCENES: dict[str, Callable[[], Any]] = {
    "walker": partial(_mujoco, "walker", "walk", speed=0.05),
    "cartpole": partial(_mujoco, "cartpole", "swingup"),
    "doom": _doom,
    "car_racing": _car_racing,
    "crafter": _crafter,
    "walker_depth": partial(_mujoco, "walker", "walk", speed=0.05, depth=True),
}
NAMES = tuple(_SCENES)
