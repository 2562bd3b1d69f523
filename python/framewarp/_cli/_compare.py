"""The `framewarp compare` command: a user's two envs, or a game through both Atari chains."""

import argparse
import importlib
import os
import sys
import traceback
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any

from framewarp._cli._output import REFUSED, report, save_picture, tell
from framewarp._progress import say

_GAME_STEPS, _FACTORY_STEPS = 5000, 1000
_PICTURE = Path("framewarp-compare.png")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Play two envs with one seed and the same random actions, and name the first difference "
        "and both speeds. Give ENV_ID, or else --reference and --candidate."
    )
    parser.add_argument(
        "env_id",
        nargs="?",
        metavar="ENV_ID",
        help="an ALE game for Gymnasium's wrappers and ours: ALE/Breakout-v5, or breakout",
    )
    parser.add_argument(
        "--steps",
        type=int,
        metavar="N",
        help=f"steps to play (default: {_GAME_STEPS} of a game, {_FACTORY_STEPS} of your own envs)",
    )
    parser.add_argument(
        "--picture",
        type=Path,
        metavar="FILE",
        help=f"where to save a game's stages, or your envs' difference (default: {_PICTURE})",
    )
    own = parser.add_argument_group("your own envs")
    own.add_argument("--reference", metavar="MODULE:FUNCTION", help="makes the env that you trust")
    own.add_argument("--candidate", metavar="MODULE:FUNCTION", help="makes the env to check")
    own.add_argument("--seed", type=int, metavar="N", help="for resets and actions (default: 0)")
    own.add_argument(
        "--ignore",
        action="append",
        metavar="FIELD",
        help="a field to leave out, such as info or info.fps; may be repeated",
    )
    own.add_argument(
        "--ignore-types",
        action="store_const",
        const=True,
        help="let equal numbers of two dtypes pass",
    )


def run(args: argparse.Namespace) -> int:
    """1 means a difference."""
    if args.steps is not None and args.steps < 1:
        raise ValueError(f"--steps must be at least 1, got {args.steps}")
    if args.picture:
        _check_picture(args.picture)
    if args.env_id is None:
        return _compare_factories(args)
    for option in "reference", "candidate", "seed", "ignore", "ignore_types":
        if getattr(args, option) is not None:
            raise ValueError(f"--{option.replace('_', '-')} is for your own envs; leave out ENV_ID")
    from framewarp._cli import _compare_game  # It imports OpenCV.

    agree = _compare_game.run(args.env_id, args.steps or _GAME_STEPS, args.picture or _PICTURE)
    return 0 if agree else 1


def _check_picture(path: Path) -> None:
    """Refuse, before any play, a picture that could not be saved."""
    from framewarp.testing._picture import can_write

    if not can_write(path.suffix):
        raise ValueError(f"--picture must name an image file, such as stages.png; got {path}")
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"--picture must name a file in a folder that exists; got {path}")


def _compare_factories(args: argparse.Namespace) -> int:
    from framewarp.testing import compare  # Here, since `prepare` needs no Gymnasium.

    if args.reference is None or args.candidate is None:
        raise ValueError("give an ENV_ID, such as ALE/Pong-v5, or both --reference and --candidate")
    picture = (args.picture or _PICTURE).absolute()  # A factory may change the current folder.
    sys.path.insert(0, os.getcwd())  # As `python -m` does, and a console script does not.
    try:
        result = compare(
            _factory("--reference", args.reference),
            _factory("--candidate", args.candidate),
            steps=args.steps or _FACTORY_STEPS,
            seed=args.seed or 0,
            ignore=args.ignore or (),
            check_types=not args.ignore_types,
            progress=True,
        )
    except SystemExit as stop:  # Its code would pass for our verdict.
        raise ValueError(
            f"your code called sys.exit({stop.code!r}); keep a script's own work, such as parsing "
            "its arguments, under if __name__ == '__main__'"
        ) from stop
    except Exception as error:
        # A note says which side failed. Such an error is the user's, and needs its traceback.
        if notes := getattr(error, "__notes__", None):
            say(traceback.format_exc(), sys.stderr, end="")
            tell("compare", f"{type(error).__name__}: {error} ({notes[-1]})")
        elif isinstance(error, TypeError):  # A factory gave no env.
            tell("compare", error)
        else:
            raise
        return REFUSED
    report(str(result))
    difference = result.first_difference
    if difference and difference.drawable:
        save_picture("the difference", difference.draw, picture)
    return 0 if result.identical else 1


def _factory(option: str, name: str) -> Callable[[], Any]:
    module, _, function = name.partition(":")
    names = [*module.split("."), *function.split(".")]
    if module.endswith(".py") or not all(part.replace("-", "_").isidentifier() for part in names):
        raise ValueError(
            f"{option} must be MODULE:FUNCTION, such as envs:make for the function make in "
            f"./envs.py, or my_package.envs:make; got {name!r}"
        )
    try:
        imported = importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{option} {name}: {error}") from error
    except Exception as error:
        error.__notes__ = [f"This came from importing {module}."]
        raise
    try:
        make: Callable[[], Any] = attrgetter(function)(imported)
    except AttributeError:
        raise ValueError(f"{option} {name}: {imported!r} has no {function!r}") from None
    if not callable(make):
        raise ValueError(f"{option} {name} must be a function that makes an env, got {make!r}")
    return make
