"""The `framewarp prepare` command."""

import argparse
import errno
import warnings

from framewarp import presets
from framewarp._cli._output import report, tell
from framewarp.datasets import prepare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Preprocess a game of the Atari Grand Challenge once, into memory-mappable .npy files. "
        "Run it again to go on after an interruption."
    )
    parser.add_argument("root", metavar="ROOT", help="the folder with trajectories/ and screens/")
    parser.add_argument("--game", required=True, metavar="NAME", help="the game, such as pinball")
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder to write into")
    parser.add_argument(
        "--pipeline",
        type=str.upper,
        choices=presets.__all__,
        metavar="PRESET",
        help="one of %(choices)s; video_pinball needs PINBALL_84 (default: gray, area to 84x84)",
    )


def run(args: argparse.Namespace) -> int:
    pipeline = getattr(presets, args.pipeline) if args.pipeline else None
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell("prepare", f"warning: {message}")
            out = prepare(args.root, args.game, args.out, pipeline=pipeline)
    except KeyboardInterrupt:
        tell("prepare", "interrupted; run the same command to go on")
        raise
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise OSError(
                f"{error}; make room in {args.out} and run this again to go on"
            ) from error
        raise
    report(f"Prepared {args.game} in {out}")
    return 0
