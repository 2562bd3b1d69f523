"""Each way to step many Atari envs, in a process of its own that takes timed turns (Linux)."""

import multiprocessing
import os
import random
import sys
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, NamedTuple

import ale_py
import cv2
import gymnasium as gym
import numpy as np

#: Games under a random policy, with an end within MOST_BATCHES steps.
GAMES = ["Breakout", "Qbert", "Seaquest", "Frostbite"]
FRAME_SKIP = 4
STICKY = 0.25
HEAT_BATCHES, MOST_BATCHES = 60, 1000
BATCHES_PER_TURN = 20
_WARM_UP_BATCHES = 3

ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
cv2.setNumThreads(1)  # Its own threads only slow frames this small.


class Player(NamedTuple):
    #: Steps one batch. Returns its observations, and the indices of the envs whose game ended.
    step: Callable[[np.ndarray], tuple[np.ndarray, Any]]
    num_envs: int
    num_actions: int
    batch_size: int


def load_games(env_id: str, count: int, **settings: Any) -> list[gym.Env]:
    """Loading a ROM is slow, so it is done once and each contender's process inherits the envs."""
    games = [gym.make(env_id, **settings) for _ in range(count)]
    for seed, game in enumerate(games):
        game.unwrapped.np_random = np.random.default_rng(seed)
    return games


def gymnasium_atari(kind: type, wrappers: Any, games: list[gym.Env]) -> Player:
    """What `make_atari` builds, of any library's classes."""

    def stack(game: gym.Env) -> gym.Env:
        return wrappers.FrameStackObservation(wrappers.AtariPreprocessing(game), 4)

    envs = kind([partial(stack, game) for game in games], context="fork")
    envs.reset()

    def step(actions: np.ndarray) -> tuple[np.ndarray, Any]:
        observations, _, ended, _, _ = envs.step(actions)
        return observations, ended.nonzero()[0]

    return Player(step, len(games), envs.single_action_space.n, len(games))


def ale_pool(game: str, size: int, **settings: int) -> Player:
    envs = ale_py.AtariVectorEnv(
        gym.spec(f"ALE/{game}-v5").kwargs["game"],
        size,
        frameskip=FRAME_SKIP,
        repeat_action_probability=STICKY,
        use_fire_reset=False,
        reward_clipping=False,
        **settings,
    )
    envs.reset()

    def step(actions: np.ndarray) -> tuple[np.ndarray, Any]:
        observations, _, ended, _, info = envs.step(actions)
        return observations, info["env_id"][ended]

    return Player(step, size, envs.single_action_space.n, settings["batch_size"])


def envpool_pool(game: str, size: int, **settings: int) -> Player:
    import envpool

    pool = envpool.make_gymnasium(
        f"{game}-v5",
        num_envs=size,
        frame_skip=FRAME_SKIP,
        repeat_action_probability=STICKY,
        use_fire_reset=False,
        **settings,
    )
    pool.async_reset()
    ready = pool.recv()[-1]["env_id"]

    def step(actions: np.ndarray) -> tuple[np.ndarray, Any]:
        nonlocal ready
        observations, _, ended, _, info = pool.step(actions, ready)
        ready = info["env_id"]
        return observations, ready[ended]

    return Player(step, size, pool.action_space.n, settings["batch_size"])


def sb3_atari(kind: Any, wrapper: type, stack: type, games: list[gym.Env]) -> Player:
    """What `make_atari_env` builds, as an algorithm steps it, and a contiguous batch."""
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import VecTransposeImage

    envs = kind([lambda game=game: wrapper(Monitor(game)) for game in games])
    envs = VecTransposeImage(stack(envs, 4))
    envs.reset()

    def step(actions: np.ndarray) -> tuple[np.ndarray, Any]:
        observations, _, _, infos = envs.step(actions)
        ended = [index for index, info in enumerate(infos) if "episode" in info]
        return np.ascontiguousarray(observations), ended

    return Player(step, len(games), envs.action_space.n, len(games))


def first_cores(count: int) -> list[int]:
    available = sorted(os.sched_getaffinity(0))
    if len(available) < count:
        sys.exit(f"this benchmark needs {count} cores")
    return available[:count]


#: A contender's name and how many cores it has.
Entry = tuple[str, int]


#: Env-steps a second.
Rates = dict[Entry, float]


class Race(NamedTuple):
    #: Of all contenders, in their first HEAT_BATCHES steps.
    heat: Rates
    #: Of those that played on, over all their steps.
    final: Rates
    steps: int


def race(
    field: Iterable[tuple[Entry, Callable[[], Player]]],
    alike: list[str],
    finalists: Callable[[Rates], list[Entry]] = list,
) -> Race:
    """Short turns in a changing order, until every env of every finalist has ended a game.

    The contenders named in `alike` must give the same observations.
    """
    with ExitStack() as stack:
        contenders = {
            entry: stack.enter_context(closing(_Contender(build, first_cores(entry[1]))))
            for entry, build in field
        }
        checksums = {entry: contender.pipe.recv() for entry, contender in contenders.items()}
        distinct = {checksum for (name, _), checksum in checksums.items() if name in alike}
        assert len(distinct) <= 1, f"{alike} gave different observations"
        order, playing = random.Random(0), [*contenders]
        for steps in range(BATCHES_PER_TURN, MOST_BATCHES + 1, BATCHES_PER_TURN):
            for entry in order.sample(playing, len(playing)):
                contenders[entry].take_turn()
            rates = {entry: contenders[entry].rate for entry in playing}
            if steps == HEAT_BATCHES:
                heat, playing = rates, finalists(rates)
            elif steps > HEAT_BATCHES and all(contenders[entry].all_ended for entry in playing):
                break
    return Race(heat, rates, steps)


class _Contender:
    """Builds its envs in the background, confined to `cores`, and then waits for its turns."""

    def __init__(self, build: Callable[[], Player], cores: list[int]) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, far_end = context.Pipe()
        self._process = context.Process(target=_take_turns, args=(far_end, build, cores))
        with far_end:
            self._process.start()
        self._seconds = self._env_steps = 0.0

    def take_turn(self) -> None:
        self.pipe.send(True)
        seconds, env_steps, self.all_ended = self.pipe.recv()
        self._seconds += seconds
        self._env_steps += env_steps

    @property
    def rate(self) -> float:
        return self._env_steps / self._seconds  # Totals, because a median would leave out resets.

    def close(self) -> None:
        if self._process.is_alive():
            self.pipe.send(False)
        self._process.join()


def _take_turns(pipe: Any, build: Callable[[], Player], cores: list[int]) -> None:
    os.sched_setaffinity(0, cores)
    step, num_envs, num_actions, batch_size = build()
    rng = np.random.default_rng(0)

    def draw(steps_per_env: int) -> list[np.ndarray]:
        return [
            *rng.integers(num_actions, size=(steps_per_env * num_envs // batch_size, batch_size))
        ]

    for actions in draw(_WARM_UP_BATCHES):
        observations, _ = step(actions)
    assert observations.shape == (batch_size, 4, 84, 84)
    pipe.send(zlib.crc32(observations))

    finished: set[int] = set()
    while pipe.recv():
        # An untimed lead-in wakes the cores and takes what an asynchronous pool did off the clock.
        ends = [step(actions)[1] for actions in draw(1)]
        batches = draw(BATCHES_PER_TURN - 1)
        start = time.perf_counter()
        ends += [step(actions)[1] for actions in batches]
        seconds = time.perf_counter() - start
        finished.update(*ends)
        # Envs still in flight, and workers that poll, must come to rest before the next turn.
        time.sleep(max(0.004, seconds / BATCHES_PER_TURN if batch_size < num_envs else 0))
        pipe.send((seconds, len(batches) * batch_size, len(finished) == num_envs))
