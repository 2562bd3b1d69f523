"""Hypothesis strategies for images, and for the ways an array can lie in memory."""

import math
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

seeds = st.integers(0, 2**32 - 1)


def noise(shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def area_denominator(length, new_length):
    """An area mean along this axis is an integer over this number."""
    return length // math.gcd(length, new_length)


def tie_heavy(shape, size, seed=0):
    """An (H, W, C) frame whose area means at `size` often lie halfway between two integers.

    Two values half a denominator apart give whole or half means. Stripes cancel one axis's share
    of the denominator, which otherwise is mostly too large for a byte.
    """
    rng = np.random.default_rng(seed)
    down, across = map(area_denominator, shape[:2], size)
    ways = [(shape, down * across), ((1, *shape[1:]), across), ((shape[0], 1, shape[2]), down)]
    usable = [(grain, d // 2) for grain, d in ways if d % 2 == 0 and d // 2 < 256]
    grain, contrast = usable[rng.integers(len(usable))] if usable else (shape, 1)
    frame = rng.integers(256 - contrast) + contrast * rng.integers(0, 2, grain)
    return np.broadcast_to(frame, shape).astype(np.uint8, order="C")


def game_like(shape, seed):
    """Like a game's screen: flat patches, and rows equal or all but equal to the row above."""
    rng = np.random.default_rng(seed)
    image = noise(shape, seed)
    for axis, length in enumerate(shape):
        if length > 4:
            image = image.take(np.cumsum(rng.random(length) < 0.2) % length, axis)
    if image.size:
        image.flat[rng.integers(image.size, size=3)] ^= 0x80
    return image


def _extremes(shape, seed):
    return np.where(noise(shape, seed) < 200, 255, 0).astype(np.uint8)


def _neutral(shape, seed):
    """Equal along the last axis: as colours, the grays on which the truncating formulas dip."""
    return np.broadcast_to(noise((*shape[:-1], 1), seed), shape).copy()


def images(shape):
    painters = st.sampled_from([noise, game_like, _extremes, _neutral])
    return st.builds(lambda paint, seed: paint(shape, seed), painters, seeds)


@dataclass(frozen=True)
class Arrangement:
    """How an array lies in a larger one: axes from outermost to innermost, steps and margins."""

    order: tuple[int, ...]
    steps: tuple[int, ...]
    margins: tuple[int, ...]

    def allocate(self, shape, dtype):
        """The larger array, filled with a recognisable value, and the view of `shape` into it."""
        spans = [length * abs(step) for length, step in zip(shape, self.steps, strict=True)]
        outer = [span + margin for span, margin in zip(spans, self.margins, strict=True)]
        whole = np.full([outer[axis] for axis in self.order], 0xA5, dtype)
        view = whole.transpose(np.argsort(self.order))[tuple(map(slice, spans))]
        return whole, view[tuple(slice(None, None, step) for step in self.steps)]

    def holding(self, array):
        _, view = self.allocate(array.shape, array.dtype)
        view[...] = array
        return view


@st.composite
def arrangements(draw, ndim):
    """Each oddity often comes alone, since nearly plain views have paths of their own."""

    def per_axis(usual, *others):
        if not draw(st.booleans()):
            return (usual,) * ndim
        return tuple(draw(st.sampled_from([usual, usual, *others])) for _ in range(ndim))

    order = draw(st.permutations(range(ndim))) if draw(st.integers(0, 3)) == 3 else range(ndim)
    return Arrangement(tuple(order), per_axis(1, -1, -1, 2, -2, 3), per_axis(0, 1, 3))


@st.composite
def views(draw, shape, dtype=np.uint8):
    """A read-only image that may be flipped, stepped, transposed or broadcast."""
    stored = list(shape)
    if draw(st.integers(0, 7)) == 7:
        stored[draw(st.integers(0, len(shape) - 1))] = 1
    stored[-1] *= np.dtype(dtype).itemsize
    image = np.ascontiguousarray(draw(images(tuple(stored)))).view(dtype)
    return np.broadcast_to(draw(arrangements(len(shape))).holding(image), shape)
