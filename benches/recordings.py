"""Random play for the replay benchmarks, recorded once and kept in build/recordings/."""

import contextlib
import gzip
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import gymnasium as gym
import numpy as np

from framewarp.sb3 import AtariWrapper, WarpFrame

DOOM = "ViZDoom"
STEPS = 20_000
_FOLDER = Path(__file__).parent.parent / "build" / "recordings"
_SIDE = 84
_SEED = 0


def record(game: str) -> Path:
    """The file of a game's frames. Each is a byte, 1 after a reset, and its XOR with the last."""
    path = _FOLDER / f"{game}-{STEPS}-{_SEED}.gz"
    if not path.exists():
        _FOLDER.mkdir(parents=True, exist_ok=True)
        partial, last = path.with_suffix(".partial"), np.uint8(0)
        with gzip.open(partial, "wb", compresslevel=1) as file:
            for first, frame in _play(game):
                file.write(bytes([first]) + (frame ^ last).tobytes())
                last = frame
        partial.replace(path)
    return path


def transitions(game: str) -> list[tuple[np.ndarray, np.ndarray, bool]]:
    """Stacks of shape (1, 4, 84, 84) before and after each step, and whether a reset came first.

    They are what Stable-Baselines3's DQN stores: an episode's first stacks are padded with zeros.
    """
    data = gzip.decompress(record(game).read_bytes())
    entries = np.frombuffer(data, np.uint8).reshape(-1, 1 + _SIDE * _SIDE)
    firsts, changes = entries[:, 0].astype(bool), entries[:, 1:].reshape(-1, _SIDE, _SIDE)
    places = np.arange(len(entries)) + 3 * np.cumsum(firsts)
    planes = np.zeros((1, places[-1] + 1, _SIDE, _SIDE), np.uint8)
    frame = np.uint8(0)
    for place, change in zip(places, changes, strict=True):
        frame = np.bitwise_xor(frame, change, out=planes[0, place])
    stacks = [planes[:, place - 3 : place + 1] for place in places]
    afters = np.flatnonzero(~firsts)
    return [(stacks[after - 1], stacks[after], bool(firsts[after - 1])) for after in afters]


def _play(game: str) -> Iterator[tuple[bool, np.ndarray]]:
    with _doom() if game == DOOM else _atari(game) as env:
        env.action_space.seed(_SEED)
        yield True, env.reset(seed=_SEED)[0]
        for _ in range(STEPS):
            frame, _, terminated, truncated, _ = env.step(env.action_space.sample())
            yield False, frame
            if terminated or truncated:
                yield True, env.reset()[0]


def _atari(game: str) -> gym.Env:
    import ale_py

    gym.register_envs(ale_py)
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    return AtariWrapper(gym.make(f"ALE/{game}-v5", frameskip=1, repeat_action_probability=0.0))


@contextlib.contextmanager
def _doom() -> Iterator[gym.Env]:
    import vizdoom.gymnasium_wrapper  # noqa: F401

    home = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # The engine leaves its settings in the current folder.
        try:
            with gym.make("VizdoomDefendCenter-v1", frame_skip=4) as env:
                screens = env.observation_space["screen"]
                yield WarpFrame(
                    gym.wrappers.TransformObservation(env, lambda o: o["screen"], screens)
                )
        finally:
            os.chdir(home)
