"""What the commands print. Printing never changes an exit code."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from framewarp._progress import say

REFUSED = 2  # As argparse exits on bad arguments. A command's own "no" is 1.


def report(text: str) -> None:
    say(text, sys.stdout)


def tell(command: str, message: object) -> None:
    """One line on standard error."""
    say(f"framewarp {command}: {' '.join(str(message).split())}", sys.stderr)


def save_picture(what: str, save: Callable[[Path], None], path: Path) -> None:
    """The verdict is out by now, and stands with or without its picture."""
    try:
        save(path)
    except (ImportError, OSError, ValueError) as error:
        tell("compare", f"saved no picture: {error}")
    else:
        report(f"Saved {what} to {path}")


@contextmanager
def forgiving_streams() -> Iterator[None]:
    streams = [each for each in (sys.stdout, sys.stderr) if isinstance(each, io.TextIOWrapper)]
    for stream in streams:
        stream.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        for stream in streams:
            try:
                stream.flush()
            except OSError:
                # Python would try again on its way out, and then exit with 120.
                with suppress(OSError):
                    stream.close()
