"""A step of each framework's Atari wrappers on the 26 games, against its own code and our last."""

import importlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cv2
import gymnasium as gym
from stable_baselines3.common import atari_wrappers
from stable_baselines3.common.monitor import Monitor

from benches import released
from benches.bench_steps import cost, gain, preprocessing
from benches.games import ATARI_100K, summarise
from benches.harness import Table
from benches.stretches import LEAD_IN, Stage, Times, Wrap
from tests.support import frameworks

# Many short stretches: the median of a few long ones gives way to one disturbance of the machine.
_ROUNDS, _STRETCH, _PROFILE_ROUNDS = 11, 10, 101
_PROFILED = "Asterix"

#: Gives what stands for our module of this name: today's, the last release's or upstream's.
Modules = Callable[[str], Any]


def _ours(name: str) -> Any:
    return importlib.import_module(f"framewarp.{name}".rstrip("."))


def _theirs(name: str) -> Any:
    modules = {"sb3": atari_wrappers, "wrappers": gym.wrappers}
    return modules.get(name) or getattr(frameworks, name.removeprefix("compat."))()


class _Unknown(gym.Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> Any:
        return self.env.step(action)


def _cleanrl(modules: Modules, env: Any) -> Any:
    sb3, wrappers = modules("sb3"), modules("wrappers")
    env = sb3.ClipRewardEnv(sb3.EpisodicLifeEnv(sb3.MaxAndSkipEnv(sb3.NoopResetEnv(env))))
    if modules is _theirs:
        # Gymnasium 0.29's gray wrapper was this call.
        gray = partial(cv2.cvtColor, code=cv2.COLOR_RGB2GRAY)
        env = wrappers.ResizeObservation(env, (84, 84))
        env = wrappers.TransformObservation(env, gray, gym.spaces.Box(0, 255, (84, 84), "u1"))
    else:
        env = wrappers.PipelineObservation(env, modules("").Pipeline().resize((84, 84)).grayscale())
    return wrappers.FrameStackObservation(env, 4)


def _gymnasium(modules: Modules, env: Any) -> Any:
    return preprocessing(modules("wrappers"), env)


def _sb3(modules: Modules, env: Any) -> Any:
    return modules("sb3").AtariWrapper(env)


def _rllib(modules: Modules, env: Any) -> Any:
    return modules("compat.rllib").wrap_atari_for_new_api_stack(env, framestack=4)


def _over(beneath: Wrap, chain: Callable[[Modules, Any], Any]) -> Callable[[Modules, Any], Any]:
    return lambda modules, env: chain(modules, beneath(env))


_STATISTICS = gym.wrappers.RecordEpisodeStatistics
_CHAINS: dict[str, Callable[[Modules, Any], Any]] = {
    "Stable-Baselines3's `AtariWrapper` over `Monitor`": _over(Monitor, _sb3),
    "CleanRL's chain": _over(_STATISTICS, _cleanrl),
    "RLlib's new API stack, with 4 frames": _rllib,
    "RLlib's `wrap_deepmind`, with `noframeskip`": lambda modules, env: modules(
        "compat.rllib"
    ).wrap_deepmind(env, noframeskip=True),
    "Tianshou's `wrap_deepmind`": lambda modules, env: modules("compat.tianshou").wrap_deepmind(
        env
    ),
    "Dopamine's `AtariPreprocessing`": lambda modules, env: modules(
        "compat.dopamine"
    ).AtariPreprocessing(env.env),
    "Gymnasium's step": _gymnasium,
    "Gymnasium's step over `RecordEpisodeStatistics`": _over(_STATISTICS, _gymnasium),
    "Gymnasium's step over a wrapper that is not marked blind": _over(_Unknown, _gymnasium),
}
#: Each chain alone, and over the wrapper that its users put beneath, which must see every frame.
_PROFILES = {
    "Gymnasium's": (_gymnasium, _over(_STATISTICS, _gymnasium)),
    "Stable-Baselines3's": (_sb3, _over(Monitor, _sb3)),
    "CleanRL's": (_cleanrl, _over(_STATISTICS, _cleanrl)),
    "RLlib's new API stack": (None, _rllib),
}


def tables() -> Iterator[Table]:
    cv2.setNumThreads(1)
    sources = {"ours": _ours, "theirs": _theirs, "released": released.module}
    wraps: dict[str, Wrap] = {
        f"{source} {name}": partial(chain, modules)
        for name, chain in _CHAINS.items()
        for source, modules in sources.items()
    }
    yield _chains_table({game: Stage(game, _STRETCH).steady(wraps, _ROUNDS) for game in ATARI_100K})
    yield _profile_table()


def _chains_table(games: dict[str, Times]) -> Table:
    table = Table(
        "A step of each framework",
        f"As for a whole Atari step, but each game has {_ROUNDS} stretches, of {LEAD_IN} steps to "
        f"warm up and {_STRETCH} that are timed. The frameworks' versions are in "
        "[migration](migration.md).",
        ["Chain", "Speed-up", "Time over the emulator's", f"Time over that of {released.COMMIT}"],
    )
    for name in _CHAINS:
        speed_up = gain(games, f" {name}")
        ratios = {game: t.ratio(f"ours {name}", f"released {name}") for game, t in games.items()}
        costs = cost(games, f" {name}"), summarise(ratios, higher_is_better=False)
        table.rows.append([name, f"{speed_up:.2f}", *(f"{each:.3f}" for each in costs)])
        if not name.startswith(("Gymnasium", "RLlib's `wrap")):
            table.headlines |= speed_up.headline(name.partition(" ")[0] + " Atari step")
    return table


def _profile_table() -> Table:
    wraps: dict[str, Wrap] = {
        f"{name} {column}": partial(chain, _ours)
        for name, chains in _PROFILES.items()
        for column, chain in enumerate(chains)
        if chain
    }
    times = Stage(_PROFILED, _STRETCH).steady(wraps, _PROFILE_ROUNDS)
    emulator = times.median("emulator")

    def cell(name: str) -> str:
        if name not in wraps:
            return ""
        ratio = times.ratio(name, "emulator")
        return f"{(ratio - 1) * emulator * 1e6:.0f} µs ({ratio:.2f}x)"

    return Table(
        f"What a step adds to the emulator, on {_PROFILED}",
        f"The median of {_PROFILE_ROUNDS} such stretches. This emulator is among the quickest, "
        f"at {emulator * 1e6:.0f} µs a step, so a fixed cost weighs the most there. The wrapper "
        "beneath is `Monitor` or `RecordEpisodeStatistics`, or the `TimeLimit` that RLlib adds. It "
        "must see every frame, so each goes through `gym.make`'s wrappers and ale-py's `step`.",
        ["Chain", "Straight on the game", "Over a wrapper"],
        [[name, cell(f"{name} 0"), cell(f"{name} 1")] for name in _PROFILES],
    )
