"""The two holders of a skip's last two frames. Each has two slots, which `keep` and `put` fill.

`observe(shape)` gives their maximum in a new array, area-resized to `shape`. If that is gray and
the frames are not, OpenCV's gray comes before the resize.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from framewarp._ale.emulator import is_stock_emulator
from framewarp._ale.recipe import Recipe
from framewarp._native import Screens, grayscale, max_pool, resize
from framewarp._spaces import fit

_BLOCK = 64  # `Screens` serves sizes of whole blocks, as all of ALE's are.

#: Writes the current screen into a gray or an RGB array.
Read: TypeAlias = Callable[[NDArray[np.uint8]], object]


def warp(image: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """`image` in `shape`, or itself if it has that shape."""
    if image.shape == shape:
        return image
    if image.ndim == 3 and shape[2:] in ((), (1,)):
        image = grayscale(image)
    return resize(image, shape[:2]).reshape(shape)


class ArrayFrames:
    """Frames in `images`, a list of two arrays or one array of two, which user code may hold too.

    They come from `read` if there is one, and else from the observations. A recipe that asks for
    the screen then takes those for it, or `render()` if that is given.
    """

    def __init__(
        self,
        recipe: Recipe,
        images: Any,
        read: Read | None = None,
        render: Callable[[], Any] | None = None,
    ) -> None:
        self._recipe, self.images = recipe, images
        self._read, self._render = read, render

    def keep(self, slot: int, observation: Any) -> None:
        image = self.image(slot)
        if self._read is not None:
            self._read(image)
        elif self._recipe.source == "screen" or self._recipe.keeps_gray:
            self._keep_rgb(slot, observation if self._render is None else self._render())
        else:
            image[...] = fit(observation, image.shape, image.dtype)

    def put(self, slot: int, image: Any) -> None:
        self.image(slot)[...] = image

    def image(self, slot: int) -> NDArray[Any]:
        images = self.images
        image: NDArray[Any] = images[slot, ...] if isinstance(images, np.ndarray) else images[slot]
        return image

    def observe(self, shape: tuple[int, ...]) -> NDArray[Any]:
        recipe = self._recipe
        image, other = self.image(0), self.image(int(recipe.pools))
        if recipe.max_last:
            return max_pool(warp(image, shape), warp(other, shape))
        are_pixels = image.dtype == np.uint8 and image.ndim >= 2
        image = max_pool(image, other) if are_pixels else np.maximum(image, other)
        if recipe.pools and recipe.pools_into is not None:
            self.put(recipe.pools_into, image)
        return warp(image, shape)

    def _keep_rgb(self, slot: int, frame: Any) -> None:
        size, channels = np.shape(frame)[:2], self.images[0].shape[2:]
        frame = fit(frame, (*size, 3), np.dtype(np.uint8))
        if size != self.images[0].shape[:2]:  # Only the first rendering tells the size.
            self.images[:] = (np.zeros(size + channels, np.uint8) for _ in range(2))
        if channels:
            self.images[slot][...] = frame
        else:
            grayscale(frame, out=self.images[slot])


class PaletteFrames:
    """ALE's screens, from its palette indices.

    Its colour getters are slow look-ups of `getScreen` in a palette that has no getter of its own.
    So `Screens` learns each entry from `read` when it first shows, and does the look-ups itself.
    """

    def __init__(self, recipe: Recipe, images: Any, read: Read, ale: Any) -> None:
        self._recipe = recipe
        self._read, self._ale, self._source = read, ale, _palette_source(ale)
        self._colours: NDArray[np.uint8] = np.zeros_like(images[0])
        self._indices = np.zeros(self._colours.shape[:2], np.uint8)
        # ALE takes in a memoryview faster than an array.
        self._read_indices = functools.partial(ale.getScreen, self._indices.data)
        self._screens = Screens(self._colours.shape, recipe.pools_into)
        # To be resized before the maximum, the second frame is the first of a pair of its own.
        second = (Screens(self._colours.shape, None), 0) if recipe.max_last else (self._screens, 1)
        self._slots = (self._screens, 0), second
        for slot in range(2):
            self.put(slot, images[slot])

    @staticmethod
    def can_serve(ale: Any, shape: tuple[int, ...]) -> bool:
        return is_stock_emulator(ale) and shape[0] * shape[1] % _BLOCK == 0

    def still_serves(self, ale: Any, shape: tuple[int, ...]) -> bool:
        """Whether what was learnt still holds."""
        is_same = ale is self._ale and shape == self._colours.shape
        return is_same and _palette_source(ale) == self._source

    @property
    def images(self) -> list[NDArray[Any]]:
        return [self.image(0), self.image(1)]

    def keep(self, slot: int, observation: Any) -> None:
        screens, slot = self._slots[slot]
        self._read_indices()
        if not screens.paint(slot, self._indices):
            self._read(self._colours)
            screens.learn(slot, self._indices, self._colours)

    def put(self, slot: int, image: Any) -> None:
        screens, slot = self._slots[slot]
        self._colours[...] = image
        screens.put(slot, self._colours)

    def image(self, slot: int) -> NDArray[Any]:
        screens, slot = self._slots[slot]
        return screens.image(slot)

    def observe(self, shape: tuple[int, ...]) -> NDArray[Any]:
        recipe = self._recipe
        if recipe.max_last and recipe.pools:
            other = self._slots[1][0]
            return max_pool(self._screens.observe(shape, False), other.observe(shape, False))
        return self._screens.observe(shape, recipe.pools)


def _palette_source(ale: Any) -> tuple[Any, ...]:
    """What decides the colours: the ROM, and the getters, which users can patch on the class."""
    return ale.getString("rom_file"), type(ale).getScreenRGB, type(ale).getScreenGrayscale
