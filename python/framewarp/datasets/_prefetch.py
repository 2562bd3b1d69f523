"""Running an iterator ahead of its consumer, in a thread."""

import queue
import threading
from collections.abc import Generator, Iterator
from typing import TypeVar

T = TypeVar("T")


def prefetched(items: Iterator[T], ahead: int) -> Generator[T, None, None]:
    """`items`, made up to `ahead` early. Their error is raised here, in its turn."""
    # An item in a tuple, then the error or None.
    ready: queue.SimpleQueue[tuple[T] | BaseException | None] = queue.SimpleQueue()
    room = threading.Semaphore(ahead)
    abandoned = threading.Event()

    def produce() -> None:
        try:
            while room.acquire() and not abandoned.is_set():
                ready.put((next(items),))
        except StopIteration:
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    # A daemon, and never joined, so that neither exit nor Ctrl-C waits for a slow source.
    threading.Thread(target=produce, name="framewarp-prefetch", daemon=True).start()
    try:
        while (result := ready.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            room.release()
            yield result[0]
    finally:
        abandoned.set()
        room.release()
