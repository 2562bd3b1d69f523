"""The `framewarp` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import sys
import traceback
from collections.abc import Sequence

from framewarp import __version__
from framewarp._cli import _compare, _prepare
from framewarp._cli._output import REFUSED, forgiving_streams, tell
from framewarp._progress import say

_COMMANDS = {
    "compare": (_compare, "play two envs side by side, and name the first difference"),
    "prepare": (_prepare, "preprocess a data set once, into files that load fast"),
}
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
    with forgiving_streams():
        return _run(parser.parse_args(argv))


def _run(args: argparse.Namespace) -> int:
    try:
        return int(_COMMANDS[args.command][0].run(args))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (ImportError, MemoryError, OSError, ValueError) as error:
        tell(args.command, str(error) or type(error).__name__)
    except Exception:  # Python would exit with 1, which says that two envs differ.
        say(traceback.format_exc(), sys.stderr, end="")
    return REFUSED
