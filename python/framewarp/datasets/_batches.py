"""Shuffling, batching and prefetching of any stream of samples."""

import itertools
from collections.abc import Generator, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from framewarp._checks import whole_number
from framewarp.datasets._arguments import Rng, Seed, draw, generator
from framewarp.datasets._prefetch import prefetched

T = TypeVar("T")


def batches(
    samples: Iterable[Any],
    batch_size: int,
    *,
    shuffle_buffer: int = 1000,
    drop_remainder: bool = True,
    prefetch: int = 2,
    limit: int | None = None,
    seed: Seed = None,
) -> Generator[Any, None, None]:
    """One pass over `samples`, stacked on a new first axis. Tuples give tuples of arrays.

    Args:
        samples: Arrays of one shape, or tuples of them.
        batch_size: The number of samples in a batch.
        shuffle_buffer: Each sample is drawn from the next this many. 0 or 1 keeps the order.
        drop_remainder: Leave out a last batch that is short. If it is the only one, that is
            an error.
        prefetch: The number of batches that a thread makes ahead. 0 uses no thread.
        limit: The most batches to give.
        seed: Seeds the shuffle.
    """
    batch_size = whole_number("batch_size", batch_size, least=1)
    shuffle_buffer = whole_number("shuffle_buffer", shuffle_buffer, least=0)
    prefetch = whole_number("prefetch", prefetch, least=0)
    if limit is not None:
        limit = whole_number("limit", limit, least=0)
    rng = generator(seed)
    stream: Iterator[Any] = map(_own, samples)
    if shuffle_buffer > 1:
        stream = _shuffled(stream, shuffle_buffer, rng)
    made = _batched(stream, batch_size, drop_remainder, limit)
    return prefetched(made, prefetch) if prefetch else made


def _own(sample: Any) -> Any:
    """A copy, since the source may write its next sample into the same memory."""
    if isinstance(sample, tuple):
        return tuple(map(_own, sample))
    array = np.asanyarray(sample)
    if array.dtype == object:
        raise TypeError(
            f"samples must be arrays of numbers, or tuples of them, got {type(sample).__name__}"
        )
    return array.copy()


def _shuffled(samples: Iterator[T], size: int, rng: Rng) -> Iterator[T]:
    buffer = list(itertools.islice(samples, size - 1))
    while True:
        buffer.extend(itertools.islice(samples, 1))
        if not buffer:
            return
        place = draw(rng, 0, len(buffer))
        buffer[place], buffer[-1] = buffer[-1], buffer[place]
        yield buffer.pop()


def _batched(
    samples: Iterator[Any], size: int, drop_remainder: bool, limit: int | None
) -> Generator[Any, None, None]:
    for given in itertools.count() if limit is None else range(limit):
        group = list(itertools.islice(samples, size))
        is_dropped = drop_remainder and len(group) < size
        if is_dropped and not given:
            raise ValueError(
                f"samples has {len(group)} items, fewer than batch_size={size}, so there is no "
                "batch; give more samples, a smaller batch_size, or drop_remainder=False"
            )
        if is_dropped or not group:
            return
        yield _stack(group)


def _stack(group: Iterable[Any]) -> Any:
    samples = list(group)
    if isinstance(samples[0], tuple):
        return tuple(map(_stack, zip(*samples, strict=True)))
    return np.stack(samples)
