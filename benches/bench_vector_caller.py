"""The caller's own time in a vector step, which no number of cores divides."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from benches import released
from benches.harness import Table
from benches.vector_contenders import GAMES
from framewarp.vector import make_atari

_ENVS = 256
_WORKERS = 16, 128
_BATCHES = 25
#: Long enough for all the workers to have answered, even on two cores.
_REST_SECONDS = 0.04

_Importer = Callable[[str], ModuleType]


class _Free(gym.Env):
    """Costs nothing, and returns what Atari does. The first rests until the workers are done."""

    action_space = gym.spaces.Discrete(4)

    def __init__(self, shape: tuple[int, ...], index: int) -> None:
        self.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)
        self._observation = np.ones(shape, np.uint8)
        self._rests = index == 0

    def reset(self, **_: Any) -> tuple[np.ndarray, dict[str, int]]:
        return self._observation, {}

    def step(self, _: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, int]]:
        if self._rests:
            time.sleep(_REST_SECONDS)
        info = {"lives": 3, "episode_frame_number": 1000, "frame_number": 100_000}
        return self._observation, 0.0, False, False, info


def _gymnasium(module: _Importer, workers: int, copy: bool) -> Any:
    env_fns = [partial(_Free, (4, 84, 84), index) for index in range(_ENVS)]
    kind = module("vector").ParallelVectorEnv
    return kind(env_fns, num_workers=workers, copy=copy, context="fork")


def _sb3(module: _Importer, workers: int) -> Any:
    vec_env = module("sb3.vec_env")  # Only now, because PyTorch slows each fork.
    env_fns = [partial(_Free, (84, 84, 1), index) for index in range(_ENVS)]
    envs = vec_env.ParallelVecEnv(env_fns, num_workers=workers, context="fork")
    return vec_env.VecFrameStack(envs, 4)


def _current(name: str) -> ModuleType:
    return import_module(f"framewarp.{name}")


def _callers_seconds(make: Callable[[], Any]) -> float:
    with closing(make()) as envs:
        envs.reset()
        actions, times = np.zeros(_ENVS, np.int64), []
        for _ in range(_BATCHES):
            start = time.thread_time()
            envs.step(actions)
            times.append(time.thread_time() - start)
    return statistics.median(times) / _ENVS


def _atari_seconds(game: str) -> float:
    with closing(make_atari(f"ALE/{game}-v5", 2, num_workers=1)) as envs:
        envs.reset(seed=0)
        batches = np.random.default_rng(0).integers(envs.single_action_space.n, size=(400, 2))
        start = time.thread_time()
        for actions in batches:
            envs.step(actions)
        return (time.thread_time() - start) / batches.size


def tables() -> Iterator[Table]:
    step = statistics.geometric_mean(map(_atari_seconds, GAMES))
    table = Table(
        "Vector envs: the caller's own time",
        f"The caller's CPU time per env-step, with {_ENVS} envs that cost nothing but return "
        "Atari's observations and infos; the median over batches. It includes waking each worker, "
        "and no waiting. The last column is an estimate: an Atari env-step, here "
        f"{step * 1e6:.0f} µs, over that time. No number of cores gives a greater speed-up, and "
        "that many give half of it.",
        ["Vector env", "Workers", "µs per env-step", f"In {released.COMMIT}", "Cores it can feed"],
    )
    for name, make in [
        ("`ParallelVectorEnv`", partial(_gymnasium, copy=True)),
        ("`ParallelVectorEnv(copy=False)`", partial(_gymnasium, copy=False)),
        ("`ParallelVecEnv` and `VecFrameStack`", _sb3),
    ]:
        for workers in _WORKERS:
            own, before = (
                _callers_seconds(partial(make, module, workers))
                for module in (_current, released.module)
            )
            times = f"{own * 1e6:.1f}", f"{before * 1e6:.1f}"
            table.rows.append([name, str(workers), *times, f"{step / own:.0f}"])
    yield table
