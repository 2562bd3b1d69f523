"""Whole environment steps on real games: ours, upstream's, and the emulator alone."""

import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

import ale_py
import cv2
import gymnasium as gym
import numpy as np
from stable_baselines3.common import atari_wrappers
from stable_baselines3.common.monitor import Monitor

from benches.harness import Table
from framewarp import sb3, wrappers

_GAMES = {"Pong": "ALE/Pong-v5", "Breakout": "ALE/Breakout-v5", "Ms. Pac-Man": "ALE/MsPacman-v5"}
_STRETCH = 50
_STRETCHES = 400
# Without these, ours alone would start cold: the emulator stays warm through every turn.
_LEAD_IN = 5
_METHOD = (
    f"One thread. All contenders share one emulator. From the same saved state, each plays the "
    f"same random actions (not sticky): {_LEAD_IN} to warm its caches, then {_STRETCH} that are "
    f"timed. The game goes on from there, {_STRETCHES} times. Times and ratios are medians over "
    f"those stretches. Resets are not timed."
)

Wrap = Callable[[gym.Env[Any, Any]], gym.Env[Any, Any]]


def tables() -> Iterator[Table]:
    cv2.setNumThreads(1)
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    yield _preprocessing_table()
    yield _other_stacks_table()


def _preprocessing_table() -> Table:
    table = Table(
        "A whole Atari step",
        "`AtariPreprocessing` under a stack of 4, against Gymnasium's and against four bare "
        f"`ale.act` calls (a bound method and an int). {_METHOD}",
        ["Game", "Emulator", "Gymnasium", "framewarp", "Speed-up", "Time over the emulator's"],
    )
    for game, env_id in _GAMES.items():
        times = play(env_id, _preprocessing(wrappers), _preprocessing(gym.wrappers))
        table.rows.append([game, *_cells(times)])
        table.headlines[f"Whole Atari step, {game}"] = _ratio(times, "theirs", "ours")
    return table


def _other_stacks_table() -> Table:
    stacks = {
        "`sb3.AtariWrapper` over `Monitor`": (_sb3(sb3), _sb3(atari_wrappers)),
        "Skip, resize, gray, stack of 4": (_chain(wrappers), _chain(gym.wrappers)),
        "`AtariPreprocessing` over `RecordEpisodeStatistics`, stack of 4": (
            _preprocessing(wrappers, gym.wrappers.RecordEpisodeStatistics),
            _preprocessing(gym.wrappers, gym.wrappers.RecordEpisodeStatistics),
        ),
        "`AtariPreprocessing` over an unknown wrapper, stack of 4": (
            _preprocessing(wrappers, _Unknown),
            _preprocessing(gym.wrappers, _Unknown),
        ),
    }
    table = Table(
        "Other stacks of wrappers, on Pong",
        f"Upstream is Stable-Baselines3 in the first row and Gymnasium in the others. {_METHOD}",
        ["Stack", "Emulator", "Upstream", "framewarp", "Speed-up", "Time over the emulator's"],
    )
    for name, (ours, theirs) in stacks.items():
        table.rows.append([name, *_cells(play(_GAMES["Pong"], ours, theirs))])
    return table


def _preprocessing(module: ModuleType, beneath: Wrap = lambda env: env) -> Wrap:
    return lambda env: module.FrameStackObservation(module.AtariPreprocessing(beneath(env)), 4)


def _sb3(module: ModuleType) -> Wrap:
    return lambda env: module.AtariWrapper(Monitor(env))


def _chain(module: ModuleType) -> Wrap:
    def wrap(env: gym.Env[Any, Any]) -> Any:
        env = module.ResizeObservation(module.MaxAndSkipObservation(env), (84, 84))
        return module.FrameStackObservation(module.GrayscaleObservation(env), 4)

    return wrap


class _Unknown(gym.Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> Any:
        return self.env.step(action)


def play(env_id: str, ours: Wrap, theirs: Wrap) -> dict[str, list[float]]:
    """Seconds a step in each stretch, for "emulator", "theirs" and "ours".

    The harness's `race` would let the games drift apart, and the emulator's own time depends on
    the scene by more than all that framewarp adds to it.
    """
    game = gym.make(env_id, frameskip=1, repeat_action_probability=0.0)
    ale = game.unwrapped.ale
    codes = [action.value for action in ale.getMinimalActionSet()]
    envs = {"theirs": theirs(game), "ours": ours(game)}
    _check_agreement(envs)

    def emulate(actions: list[int]) -> None:
        act = ale.act
        for action in actions:
            code = codes[action]
            act(code)
            act(code)
            act(code)
            act(code)

    players = {"emulator": emulate, **{name: _player(env) for name, env in envs.items()}}
    times: dict[str, list[float]] = {name: [] for name in players}
    rng = np.random.default_rng(0)
    while len(times["ours"]) < _STRETCHES:
        actions = rng.integers(len(codes), size=_LEAD_IN + _STRETCH).tolist()
        state = ale.cloneState(include_rng=True)
        emulate(actions)
        if ale.game_over():
            _start_again(envs)
            continue
        for name in rng.permutation(list(players)).tolist():
            ale.restoreState(state)
            players[name](actions[:_LEAD_IN])
            start = time.perf_counter()
            players[name](actions[_LEAD_IN:])
            times[name].append((time.perf_counter() - start) / _STRETCH)
    return times


def _player(env: gym.Env[Any, Any]) -> Callable[[list[int]], None]:
    def play_actions(actions: list[int]) -> None:
        for action in actions:
            env.step(action)

    return play_actions


def _start_again(envs: Mapping[str, gym.Env[Any, Any]]) -> None:
    for env in envs.values():
        env.reset()


def _check_agreement(envs: Mapping[str, gym.Env[Any, Any]]) -> None:
    runs = []
    for env in envs.values():
        env.reset(seed=0)
        runs.append([env.step(step % 4)[0] for step in range(60)])
    if not np.array_equal(*runs):
        raise AssertionError(f"{envs['ours']} does not give upstream's observations")


def _ratio(times: Mapping[str, list[float]], over: str, under: str) -> float:
    return statistics.median(a / b for a, b in zip(times[over], times[under], strict=True))


def _cells(times: Mapping[str, list[float]]) -> list[str]:
    return [
        *(f"{statistics.median(seconds) * 1e6:.0f} µs" for seconds in times.values()),
        f"{_ratio(times, 'theirs', 'ours'):.2f}x",
        f"{_ratio(times, 'ours', 'emulator'):.3f}x",
    ]
