"""A step of each stack's Atari wrappers on the 26 games, against that stack's own code."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cv2
import gymnasium as gym
from stable_baselines3.common import atari_wrappers
from stable_baselines3.common.monitor import Monitor

from benches.bench_steps import METHOD, cost, gain, preprocessing
from benches.games import ATARI_100K
from benches.harness import Table
from benches.stretches import Stage, Wrap
from framewarp import Pipeline, sb3, wrappers
from framewarp.compat import dopamine, rllib, tianshou
from tests.support import stacks

_ROUNDS = 5


class _Unknown(gym.Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> Any:
        return self.env.step(action)


def _cleanrl(module: Any, env: Any) -> Any:
    env = module.NoopResetEnv(gym.wrappers.RecordEpisodeStatistics(env))
    env = module.ClipRewardEnv(module.EpisodicLifeEnv(module.MaxAndSkipEnv(env)))
    if module is sb3:
        env = wrappers.PipelineObservation(env, Pipeline().resize((84, 84)).grayscale())
        return wrappers.FrameStackObservation(env, 4)
    # Gymnasium 0.29's gray wrapper was this call.
    gray, space = (
        partial(cv2.cvtColor, code=cv2.COLOR_RGB2GRAY),
        gym.spaces.Box(0, 255, (84, 84), "u1"),
    )
    env = gym.wrappers.TransformObservation(
        gym.wrappers.ResizeObservation(env, (84, 84)), gray, space
    )
    return gym.wrappers.FrameStackObservation(env, 4)


def _stacks() -> dict[str, tuple[Callable[[Any, Any], Any], Any, Any]]:
    """How to wrap an env with a module, then our module and upstream's."""
    return {
        "Stable-Baselines3's `AtariWrapper` over `Monitor`": (
            lambda module, env: module.AtariWrapper(Monitor(env)),
            *(sb3, atari_wrappers),
        ),
        "CleanRL's chain": (_cleanrl, sb3, atari_wrappers),
        "RLlib's new API stack, stack of 4": (
            lambda module, env: module.wrap_atari_for_new_api_stack(env, framestack=4),
            *(rllib, stacks.rllib()),
        ),
        "Tianshou's `wrap_deepmind`": (
            lambda module, env: module.wrap_deepmind(env),
            *(tianshou, stacks.tianshou()),
        ),
        "Dopamine's `AtariPreprocessing`": (
            lambda module, env: module.AtariPreprocessing(env.env),
            *(dopamine, stacks.dopamine()),
        ),
        "Gymnasium's step over `RecordEpisodeStatistics`": (
            lambda module, env: preprocessing(module, gym.wrappers.RecordEpisodeStatistics(env)),
            *(wrappers, gym.wrappers),
        ),
        "Gymnasium's step over a wrapper that is not marked blind": (
            lambda module, env: preprocessing(module, _Unknown(env)),
            *(wrappers, gym.wrappers),
        ),
    }


def tables() -> Iterator[Table]:
    cv2.setNumThreads(1)
    wraps: dict[str, Wrap] = {}
    for name, (wrap, ours, theirs) in _stacks().items():
        wraps |= {f"ours {name}": partial(wrap, ours), f"theirs {name}": partial(wrap, theirs)}
    games = {game: Stage(game).steady(wraps, _ROUNDS) for game in ATARI_100K}
    table = Table(
        "A step of each stack",
        f"{METHOD} Each game has {_ROUNDS} stretches. The other stacks' versions are in "
        "[migration](migration.md).",
        ["Stack", "Speed-up", "Time over the emulator's"],
    )
    for name in _stacks():
        speed_up = gain(games, f" {name}")
        table.rows.append([name, f"{speed_up:.2f}", f"{cost(games, f' {name}'):.3f}"])
        if not name.startswith("Gymnasium"):
            table.headlines |= speed_up.headline(name.partition(" ")[0] + " Atari step")
    yield table
