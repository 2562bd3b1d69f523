"""The commands' progress bar. It is our own because only NumPy and Gymnasium may be required."""

import sys
from collections.abc import Collection, Generator
from contextlib import suppress
from typing import TextIO, TypeVar

T = TypeVar("T")

_BAR_WIDTH = 30


def say(text: str, stream: TextIO, end: str = "\n") -> None:
    """Print, if the stream takes it. A closed pipe or a full disk must not stop the work."""
    with suppress(OSError):
        print(text, end=end, file=stream, flush=True)


def progress(items: Collection[T], label: str) -> Generator[T, None, None]:
    """Yield `items`, drawing on standard error how many are done."""
    total, drawn = len(items), -1
    try:
        for done, item in enumerate(items, 1):
            yield item
            filled = _BAR_WIDTH * done // total
            if filled > drawn:  # Few redraws, so a log file stays short.
                drawn = filled
                bar = ("#" * filled).ljust(_BAR_WIDTH, ".")
                say(f"\r{label} [{bar}] {done}/{total}", sys.stderr, end="")
    finally:
        if drawn >= 0:
            say("", sys.stderr)
