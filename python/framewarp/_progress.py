"""The commands' progress bar. It is our own because only NumPy and Gymnasium may be required."""

import sys
from collections.abc import Collection, Iterator
from typing import TypeVar

T = TypeVar("T")

_BAR_WIDTH = 30


def progress(items: Collection[T], label: str) -> Iterator[T]:
    """Yield `items`, drawing on standard error how many are done."""
    total, drawn = len(items), -1
    try:
        for done, item in enumerate(items, 1):
            yield item
            filled = _BAR_WIDTH * done // total
            if filled > drawn:  # Few redraws, so a log file stays short.
                drawn = filled
                bar = ("#" * filled).ljust(_BAR_WIDTH, ".")
                print(f"\r{label} [{bar}] {done}/{total}", end="", file=sys.stderr, flush=True)
    finally:
        if drawn >= 0:
            print(file=sys.stderr)
