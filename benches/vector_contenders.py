"""Each way to step many Atari envs, in a process of its own that takes timed turns (Linux)."""

import multiprocessing
import os
import time
import zlib
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import ale_py
import gymnasium as gym
import numpy as np

from framewarp import wrappers
from framewarp.vector import ParallelVectorEnv

FRAME_SKIP = 4
STICKY = 0.25
_WARM_UP_BATCHES = 3

#: Steps one batch with these actions and returns its observations, if it has any.
Step = Callable[[np.ndarray], Any]
Games = Sequence[gym.Env]


def load_games(name: str, count: int) -> list[gym.Env]:
    """Loading a ROM is slow, so it is done once and each contender's process inherits the envs."""
    return [_load_game(name, seed) for seed in range(count)]


@lru_cache(maxsize=64)
def _load_game(name: str, seed: int) -> gym.Env:
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    game = gym.make(f"ALE/{name}-v5", frameskip=1, repeat_action_probability=STICKY)
    game.unwrapped.np_random = np.random.default_rng(seed)
    return game


def bare_emulator(games: Games) -> Step:
    ales = [game.unwrapped.ale for game in games]
    moves = ales[0].getMinimalActionSet()

    def step(actions: np.ndarray) -> None:
        for ale, action in zip(ales, actions.tolist(), strict=True):
            for _ in range(FRAME_SKIP):
                ale.act(moves[action], 1.0)
            if ale.game_over():
                ale.reset_game()

    return step


def framewarp_env(games: Games, cores: int) -> Step:
    """What `make_atari` builds, over games that are loaded already."""
    return _stepper(ParallelVectorEnv(_stacks(wrappers, games), num_workers=cores, context="fork"))


def gymnasium_sync(games: Games) -> Step:
    return _stepper(gym.vector.SyncVectorEnv(_stacks(gym.wrappers, games)))


def gymnasium_async(games: Games) -> Step:
    return _stepper(gym.vector.AsyncVectorEnv(_stacks(gym.wrappers, games), context="fork"))


def ale_pool(games: Games, **settings: int) -> Step:
    return _stepper(
        ale_py.AtariVectorEnv(
            games[0].spec.kwargs["game"],
            len(games),
            frameskip=FRAME_SKIP,
            repeat_action_probability=STICKY,
            use_fire_reset=False,
            reward_clipping=False,
            **settings,
        )
    )


def envpool_pool(games: Games, **settings: int) -> Step:
    import envpool

    pool = envpool.make_gymnasium(
        f"{games[0].spec.name}-v5",
        num_envs=len(games),
        frame_skip=FRAME_SKIP,
        repeat_action_probability=STICKY,
        use_fire_reset=False,
        **settings,
    )
    pool.async_reset()
    ready = pool.recv()[-1]["env_id"]

    def step(actions: np.ndarray) -> Any:
        nonlocal ready
        observations, *_, info = pool.step(actions, ready)
        ready = info["env_id"]
        return observations

    return step


def _stacks(library: Any, games: Games) -> list[Callable[[], gym.Env]]:
    def stack(game: gym.Env) -> gym.Env:
        if library is gym.wrappers:
            import cv2

            cv2.setNumThreads(1)  # Its own threads only slow frames this small.
        return library.FrameStackObservation(
            library.AtariPreprocessing(game, frame_skip=FRAME_SKIP), 4
        )

    return [partial(stack, game) for game in games]


def _stepper(envs: Any) -> Step:
    envs.reset()
    return lambda actions: envs.step(actions)[0]


class Contender:
    """Builds its envs in the background, confined to `cores`, and then waits for its turns."""

    def __init__(
        self, build: Callable[[Games], Step], games: Games, cores: set[int], batch_size: int = 0
    ) -> None:
        context = multiprocessing.get_context("fork")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(
            target=_take_turns, args=(far_end, build, games, cores, batch_size or len(games))
        )
        with far_end:
            self._process.start()

    def start_turn(self, env_steps: int) -> None:
        self._pipe.send(env_steps)

    def answer(self) -> Any:
        """First a checksum of its warm-up observations; then the seconds that each turn took."""
        return self._pipe.recv()

    def close(self) -> None:
        if self._process.is_alive():
            self._pipe.send(0)
        self._process.join()


def _take_turns(
    pipe: Any, build: Callable[[Games], Step], games: Games, cores: set[int], batch_size: int
) -> None:
    os.sched_setaffinity(0, cores)
    step = build(games)
    draw = partial(np.random.default_rng(0).integers, games[0].action_space.n)
    for actions in draw(size=(_WARM_UP_BATCHES * len(games) // batch_size, batch_size)):
        observations = step(actions)
    assert observations is None or observations.shape == (batch_size, 4, 84, 84)
    pipe.send(None if observations is None else zlib.crc32(observations))

    while env_steps := pipe.recv():
        # An untimed lead-in wakes the cores and takes what an asynchronous pool did off the clock.
        for actions in draw(size=(len(games) // batch_size, batch_size)):
            step(actions)
        batches = list(draw(size=(env_steps // batch_size, batch_size)))
        start = time.perf_counter()
        for actions in batches:
            step(actions)
        seconds = time.perf_counter() - start
        if batch_size < len(games):  # Let the envs still in flight finish before the next turn.
            time.sleep(seconds / env_steps * len(games))
        pipe.send(seconds)
