"""`framewarp compare`: one seeded game through Gymnasium's wrappers and ours, side by side."""

from __future__ import annotations

import argparse
import importlib
import platform
import time
from collections.abc import Generator
from contextlib import closing
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import data_equivalence

from framewarp import _ale, backend, wrappers
from framewarp._progress import progress

_SEED = 0
_STACK_SIZE = 4
_PICTURE_STEP = 60  # Late enough for most games to have begun.
_PACKAGES = {"ale_py": "ale-py", "cv2": "opencv-python-headless"}
_RESET_FIELDS = ("observation", "info")
_STEP_FIELDS = ("observation", "reward", "terminated flag", "truncated flag", "info")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "env_id", metavar="ENV_ID", help="an ALE game: ALE/Breakout-v5, or breakout"
    )
    parser.add_argument(
        "--steps", type=int, default=5000, metavar="N", help="steps to play (default: %(default)s)"
    )
    parser.add_argument(
        "--picture",
        type=Path,
        default=Path("framewarp-compare.png"),
        metavar="FILE",
        help="where to save a frame at each stage (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    """Compare, print the verdict and both speeds, and save the picture. 1 means a difference."""
    if args.steps < 1:
        raise ValueError(f"--steps must be at least 1, got {args.steps}")
    _import_extras()
    from framewarp.testing import _picture  # It imports OpenCV.

    _picture.check_path(args.picture)
    spec = _find_game(args.env_id)
    with _wrap(spec, gym.wrappers) as theirs, _wrap(spec, wrappers) as ours:
        match = _Match(theirs, ours)
        with closing(match.play(args.steps)) as steps:
            for step in steps:
                if step <= _PICTURE_STEP:
                    stages = _picture.stages(ours)
        if match.difference:
            stages = _picture.stages(ours)
        print(f"{spec.id}: {match.verdict()}")
        if match.steps:
            _print_speeds(match, ours)
    _picture.save(stages, args.picture)
    print(f"Saved a frame at each stage to {args.picture}")
    return 1 if match.difference else 0


class _Match:
    """Two envs played in lockstep, until they differ."""

    def __init__(self, theirs: gym.Env[Any, Any], ours: gym.Env[Any, Any]) -> None:
        self._envs = theirs, ours
        self._on_arm = platform.machine().lower().startswith(("arm", "aarch"))
        self._rounded_pixels = 0
        self.seconds = [0.0, 0.0]
        self.steps = 0
        self.difference = ""

    def play(self, steps: int) -> Generator[int, None, None]:
        """Yield the number of each step on which the envs agree."""
        actions = self._envs[0].action_space
        actions.seed(_SEED)
        if not self._reset_alike(_SEED):
            return
        for self.steps in progress(range(1, steps + 1), "Playing"):
            action = actions.sample()
            theirs, ours = self._timed_step(0, action), self._timed_step(1, action)
            if not self._alike(f"step {self.steps}", _STEP_FIELDS, theirs, ours):
                return
            yield self.steps
            if (theirs[2] or theirs[3]) and not self._reset_alike(None):
                return

    def verdict(self) -> str:
        if self.difference:
            return f"DIFFERENT. {self.difference}"
        if self._rounded_pixels:
            return (
                f"identical over {self.steps:,} steps, but for {self._rounded_pixels:,} pixels "
                "that differ by 1.\nThat is expected on ARM, where OpenCV's resize rounds "
                "otherwise than on x86-64. framewarp gives the x86-64 bytes on every CPU."
            )
        return f"identical over {self.steps:,} steps (observations, rewards, flags and infos)."

    def _timed_step(self, side: int, action: Any) -> tuple[Any, ...]:
        start = time.perf_counter()
        result = self._envs[side].step(action)
        self.seconds[side] += time.perf_counter() - start
        return result

    def _reset_alike(self, seed: int | None) -> bool:
        theirs, ours = (env.reset(seed=seed) for env in self._envs)
        when = f"the reset after step {self.steps}" if self.steps else "the first reset"
        return self._alike(when, _RESET_FIELDS, theirs, ours)

    def _alike(
        self, when: str, fields: tuple[str, ...], theirs: tuple[Any, ...], ours: tuple[Any, ...]
    ) -> bool:
        for field, their_value, our_value in zip(fields, theirs, ours, strict=True):
            if field == "observation":
                how = self._compare_pixels(their_value, our_value)
            elif data_equivalence(their_value, our_value, exact=True):
                how = ""
            else:
                how = f": Gymnasium gives {their_value!r} and framewarp {our_value!r}"
            if how:
                self.difference = f"At {when}, the {field} differs{how}."
                return False
        return True

    def _compare_pixels(self, theirs: Any, ours: Any) -> str:
        if np.array_equal(theirs, ours):
            return ""
        gaps = np.abs(theirs.astype(int) - ours)
        count = np.count_nonzero(gaps)
        # Only a mean that lies exactly between two values can round either way, and few do.
        if self._on_arm and gaps.max() == 1 and count <= gaps.size // 20:
            self._rounded_pixels += int(np.count_nonzero(gaps[-1]))
            return ""
        return f" in {count:,} of {gaps.size:,} pixels, by at most {gaps.max()}"


def _import_extras() -> None:
    for module, package in _PACKAGES.items():
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise ImportError(f"cannot import {module} ({error}); pip install {package}") from error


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


def _print_speeds(match: _Match, ours: gym.Env[Any, Any]) -> None:
    their_seconds, our_seconds = match.seconds
    path = ours.get_wrapper_attr("step_path")
    remark = f"  {their_seconds / our_seconds:.2f}x as fast ({backend()}, {path} path)"
    for name, seconds, tail in ("Gymnasium", their_seconds, ""), ("framewarp", our_seconds, remark):
        each = seconds / match.steps
        print(f"  {name}  {1 / each:7,.0f} steps/s  {each * 1e6:5,.0f} us a step{tail}")
