"""`framewarp compare ENV_ID`: one game through Gymnasium's Atari wrappers and ours."""

import platform
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from framewarp import _ale, backend, wrappers
from framewarp._cli._output import report, save_picture
from framewarp.testing import Comparison, Difference, _picture
from framewarp.testing._compare import play, speed_line
from framewarp.testing._match import Match
from framewarp.testing._values import Rules

_SEED = 0
_STACK_SIZE = 4
_PICTURE_STEP = 60  # Late enough for most games to have begun.


def run(env_id: str, steps: int, picture: Path) -> bool:
    """Print the verdict and both speeds, save the picture, and say whether the two agree."""
    try:
        _ale.register_games()
    except gym.error.DependencyNotInstalled as error:
        raise ImportError(error) from error
    spec, rounding = _find_game(env_id), _ArmRounding()
    seen = _Onlooker(min(steps, _PICTURE_STEP))
    makers = partial(_wrap, spec, gym.wrappers), partial(_wrap, spec, wrappers)
    result = play(*makers, steps, _SEED, Rules(), progress=True, excuse=rounding.excuse, watch=seen)
    report(f"{spec.id}: {_verdict(result, rounding.pixels)}")
    if result.steps:
        their_time, our_time = (side.seconds["step"] / result.steps for side in seen.sides)
        remark = f"  {their_time / our_time:.2f}x as fast ({backend()}, {seen.path} path)"
        report(speed_line("Gymnasium", their_time))
        report(speed_line("framewarp", our_time) + remark)
    if seen.stages:
        panels = [_picture.frame_panel(*stage) for stage in seen.stages.items()]
        save_picture("a frame at each stage", partial(_picture.save, panels), picture)
    return result.identical


class _Onlooker:
    """Notes our env's stages at `step`, or at the first difference."""

    def __init__(self, step: int) -> None:
        self._step = step
        self.stages: dict[str, _picture.Image] = {}

    def __call__(self, match: Match) -> None:
        self.sides = match.sides
        if match.call != "make" and (match.difference or match.steps == self._step):
            ours = match.sides[1].env
            self.stages, self.path = _stages(ours), ours.get_wrapper_attr("step_path")


class _ArmRounding:
    """Forgives, and counts, the pixels that OpenCV rounds otherwise on ARM."""

    def __init__(self) -> None:
        self._on_arm = platform.machine().lower().startswith(("arm", "aarch"))
        self.pixels = 0

    def excuse(self, difference: Difference) -> bool:
        theirs, ours = difference.reference, difference.candidate
        if not self._on_arm or difference.field != "observation":
            return False
        if (theirs.shape, theirs.dtype) != (ours.shape, ours.dtype):
            return False
        gaps = np.abs(theirs.astype(int) - ours)
        # Only a mean that lies exactly between two values can round either way, and few do.
        if gaps.max() > 1 or gaps.sum() > gaps.size // 20:
            return False
        self.pixels += int(gaps[-1].sum())
        return True


def _verdict(result: Comparison, rounded_pixels: int) -> str:
    if not result.identical:
        return f"DIFFERENT. {result.first_difference}"
    if rounded_pixels:
        return (
            f"identical over {result.steps:,} steps, but for {rounded_pixels:,} pixels "
            "that differ by 1.\nThat is expected on ARM, where OpenCV's resize rounds "
            "otherwise than on x86-64. framewarp gives the x86-64 bytes on every CPU."
        )
    return f"identical over {result.steps:,} steps (observations, rewards, flags and infos)."


def _find_game(env_id: str) -> EnvSpec:
    """The env with this id, or else the v5 game with this name, in any letter case."""
    env_id = env_id.removeprefix("ale_py:")
    if env_id in gym.registry:
        return gym.spec(env_id)
    games = {_bare(spec.id): spec for spec in gym.registry.values() if spec.namespace == "ALE"}
    name = _bare(env_id)
    if name in games:
        return games[name]
    hints = [f"Did you mean {games[near].id}?" for near in get_close_matches(name, games, 1)]
    hint = hints[0] if hints else "Give the id of an ALE game, such as ALE/Breakout-v5."
    raise ValueError(f"there is no game {env_id!r}. {hint}")


def _bare(env_id: str) -> str:
    return env_id.lower().removeprefix("ale/").removesuffix("-v5").replace("_", "")


def _wrap(spec: EnvSpec, module: Any) -> gym.Env[Any, Any]:
    env = module.AtariPreprocessing(_ale.make_for_preprocessing(spec))
    stacked: gym.Env[Any, Any] = module.FrameStackObservation(env, _STACK_SIZE)
    return stacked


def _stages(env: Any) -> dict[str, _picture.Image]:
    """The current images of a frame stack over `AtariPreprocessing`, by caption."""
    preprocessing, stack = env.env, np.array(env.stacked_obs)
    screen, gray = _ale.screens(env)
    return {
        "1. The emulator's screen": screen,
        "2. Gray": gray,
        "3. Max of the last two frames": np.array(preprocessing.obs_buffer[0]),
        "4. Area resize": stack[-1],
        "5. Stack of 4, oldest first": stack,
    }
