"""Times wrappers on one shared emulator, over the very same frames as that emulator alone.

The harness's `race` would let the games drift apart, and the emulator's own time depends on the
scene by more than all that framewarp adds to it.
"""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import ale_py
import gymnasium as gym
import numpy as np

STRETCH = 50
# Without these, ours alone would start cold: the emulator stays warm through every turn.
LEAD_IN = 5

Wrap = Callable[[Any], Any]


class Times(defaultdict[str, list[float]]):
    """Seconds of each contender, in each round."""

    def __init__(self) -> None:
        super().__init__(list)

    def ratio(self, over: str, under: str) -> float:
        return statistics.median(a / b for a, b in zip(self[over], self[under], strict=True))

    def median(self, name: str) -> float:
        return statistics.median(self[name])


class Stage:
    """A game that contenders play in turn. Those named "ours X" must agree with "theirs X"."""

    def __init__(self, name: str, stretch: int = STRETCH) -> None:
        self._stretch = stretch
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self._game: Any = gym.make(f"ALE/{name}-v5", frameskip=1, repeat_action_probability=0.0)
        self._game.reset(seed=0)
        self._ale = self._game.unwrapped.ale
        self._codes = [action.value for action in self._ale.getMinimalActionSet()]
        self._rng = np.random.default_rng(0)

    def steady(self, wraps: Mapping[str, Wrap], rounds: int) -> Times:
        """Seconds a step, in stretches that follow one another through the game."""
        envs = {name: wrap(self._game) for name, wrap in wraps.items()}
        for env in envs.values():
            env.reset()
        times = Times()
        while len(times["emulator"]) < rounds:
            if not self._round(envs, LEAD_IN, times):
                self._game.reset()
        return times

    def first_steps(self, wrap: Wrap, rounds: int) -> Times:
        """Seconds a step of "ours" just after the first reset of a new wrapper."""
        times = Times()
        while len(times["emulator"]) < rounds:
            env = wrap(self._game)
            env.reset()
            self._round({"ours": env}, 0, times)
        return times

    def resets(self, wraps: Mapping[str, Wrap], rounds: int) -> Times:
        """Seconds a reset, with the same number of no-ops for each. "emulator" plays none."""
        resets = {name: wrap(self._game).reset for name, wrap in wraps.items()}
        for reset in resets.values():
            reset()
        times = Times()
        for seed in range(rounds):
            for name, reset in {"emulator": self._ale.reset_game, **resets}.items():
                self._game.unwrapped.np_random = np.random.default_rng(seed)
                start = time.perf_counter()
                reset()
                times[name].append(time.perf_counter() - start)
        return times

    def _round(self, envs: Mapping[str, Any], lead_in: int, times: Times) -> bool:
        """Plays one stretch with each, unless the game ends in it: `act` then does nothing."""
        actions = self._rng.integers(len(self._codes), size=lead_in + self._stretch).tolist()
        state = self._ale.cloneState(include_rng=True)
        self._play(None, actions)
        if self._ale.game_over():
            return False
        last = {}
        for name in self._rng.permutation(["emulator", *envs]).tolist():
            self._ale.restoreState(state)
            self._play(envs.get(name), actions[:lead_in])
            start = time.perf_counter()
            last[name] = self._play(envs.get(name), actions[lead_in:])
            times[name].append((time.perf_counter() - start) / self._stretch)
        for name, theirs in last.items():
            ours = last.get(name.replace("theirs", "ours"))
            if name.startswith("theirs") and not np.array_equal(ours, theirs):
                raise AssertionError(f"{name} gives another observation than ours")
        return True

    def _play(self, env: Any, actions: list[int]) -> Any:
        observation = None
        if env is not None:
            for action in actions:
                observation = env.step(action)[0]
            return observation
        act, codes = self._ale.act, self._codes
        for action in actions:
            code = codes[action]
            act(code)
            act(code)
            act(code)
            act(code)
        return None
