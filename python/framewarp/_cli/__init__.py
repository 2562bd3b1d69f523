"""The `framewarp` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import sys
from collections.abc import Sequence

from framewarp import __version__
from framewarp._cli import _compare, _prepare

_COMMANDS = {
    "compare": (_compare, "play an Atari game through Gymnasium's wrappers and ours, and compare"),
    "prepare": (_prepare, "preprocess a data set once, into files that load fast"),
}
_REFUSED = 2  # As argparse exits on bad arguments. A command's own "no" is 1.
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv` and return its exit code."""
    parser = argparse.ArgumentParser(
        prog="framewarp", description="Frame preprocessing for reinforcement learning."
    )
    parser.add_argument("--version", action="version", version=f"framewarp {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, (module, summary) in _COMMANDS.items():
        module.add_arguments(subparsers.add_parser(name, help=summary, description=summary))
    args = parser.parse_args(argv)
    try:
        return int(_COMMANDS[args.command][0].run(args))
    except (ImportError, OSError, ValueError) as error:
        print(f"framewarp {args.command}: {' '.join(str(error).split())}", file=sys.stderr)
        return _REFUSED
    except KeyboardInterrupt:
        return _INTERRUPTED
