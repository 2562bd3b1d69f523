"""The last two frames of a skip, and the observation that they make."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from framewarp._ale.emulator import is_stock_emulator
from framewarp._native import Screens, grayscale, max_pool, resize
from framewarp._spaces import fit

_BLOCK = 64  # `Screens` serves sizes of whole blocks, as all of ALE's are.


class Rules(NamedTuple):
    """How one stack's frame skip differs from another's."""

    #: Whether the frame that ends an episode is kept too.
    keeps_ending: bool = True
    #: Whether all frames are kept, in the two slots by turns, since any may turn out to be last.
    by_turns: bool = False
    #: The slot that each maximum replaces.
    pools_into: int | None = None
    float_rewards: bool = False
    merge_info: bool = False


class Frames:
    """Two slots, which go stale if an episode ends early. This base keeps nothing.

    Slot 0 takes a step's last frame and slot 1 the one before, unless they go by turns.
    """

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        #: The slot of the latest frame, if they go by turns.
        self.newest = 0
        #: How many frames of the latest skip were not played, if they go by turns.
        self.unplayed = 0

    def show(self, left: int, has_ended: bool, observation: Any) -> None:
        """Keep the frame just played, if the rules say so. `left` more of the skip are to come."""
        if self.rules.by_turns:
            self.newest, self.unplayed = self.newest ^ 1, left
            self.keep(self.newest, observation)
        elif left < 2 and (self.rules.keeps_ending or not has_ended):
            self.keep(left, observation)

    def keep(self, slot: int, observation: Any) -> None:
        """Store the current frame."""

    def put(self, slot: int, image: Any) -> None:
        """Store another image, or one value all over."""
        raise NotImplementedError

    def image(self, slot: int) -> NDArray[Any]:
        """What a slot holds. Copy it to keep it."""
        raise NotImplementedError

    def observe(self, shape: tuple[int, ...], both: bool = True) -> NDArray[Any]:
        """The maximum of `both` slots, or else slot 0, area-resized to `shape`, in a new array.

        If `shape` is gray and the frames are not, OpenCV's gray comes between.
        """
        raise NotImplementedError


class PixelFrames(Frames):
    """Copies of the env's observations, in `images`: a list of two arrays, or one array of two."""

    def __init__(self, rules: Rules, images: Any) -> None:
        super().__init__(rules)
        self.images = images

    def keep(self, slot: int, observation: Any) -> None:
        image = self.image(slot)
        image[...] = fit(observation, image.shape, image.dtype)

    def put(self, slot: int, image: Any) -> None:
        self.image(slot)[...] = image

    def image(self, slot: int) -> NDArray[Any]:
        images = self.images
        image: NDArray[Any] = images[slot, ...] if isinstance(images, np.ndarray) else images[slot]
        return image

    def observe(self, shape: tuple[int, ...], both: bool = True) -> NDArray[Any]:
        image, other = self.image(0), self.image(int(both))
        are_pixels = image.dtype == np.uint8 and image.ndim >= 2
        image = max_pool(other, image) if are_pixels else np.maximum(other, image)
        if both and self.rules.pools_into is not None:
            self.put(self.rules.pools_into, image)
        if image.shape == shape:
            return image
        if image.ndim == 3 and shape[2:] in ((), (1,)):
            image = grayscale(image)
        return resize(image, shape[:2]).reshape(shape)


class RgbFrames(PixelFrames):
    """The RGB observations of an env that is not ALE, or its `render()`, gray if `images` are."""

    def __init__(self, rules: Rules, images: Any, rendered: Any) -> None:
        super().__init__(rules, images)
        self._rendered = rendered

    def keep(self, slot: int, observation: Any) -> None:
        frame = np.asarray(observation if self._rendered is None else self._rendered.render())
        frame = fit(frame, (*frame.shape[:2], 3), np.dtype(np.uint8))
        channels = self.images[0].shape[2:]
        if frame.shape[:2] != self.images[0].shape[:2]:
            self.images[:] = (np.zeros(frame.shape[:2] + channels, np.uint8) for _ in range(2))
        if channels:
            self.images[slot][...] = frame
        else:
            grayscale(frame, out=self.images[slot])


class ScreenFrames(PixelFrames):
    """ALE's screens, gray or RGB as `images` are, from its own getters."""

    def __init__(self, rules: Rules, images: Any, ale: Any) -> None:
        super().__init__(rules, images)
        self._ale = ale

    def keep(self, slot: int, observation: Any) -> None:
        _read_colours(self._ale, self.images[slot])


class PaletteFrames(Frames):
    """ALE's screens, from its palette indices.

    Its colour getters are slow look-ups of `getScreen` in a palette that has no getter of its own.
    So `Screens` learns each entry from them when it first shows, and does the look-ups itself.
    """

    def __init__(self, rules: Rules, images: Any, ale: Any) -> None:
        super().__init__(rules)
        self._ale, self._source = ale, _palette_source(ale)
        self._colours: NDArray[np.uint8] = np.zeros_like(images[0])
        self._indices = np.zeros(self._colours.shape[:2], np.uint8)
        # ALE takes in a memoryview faster than an array.
        self._read_indices = functools.partial(ale.getScreen, self._indices.data)
        self._screens = Screens(self._colours.shape, rules.pools_into)
        for slot in range(2):
            self.put(slot, images[slot])

    @staticmethod
    def can_serve(ale: Any, shape: tuple[int, ...]) -> bool:
        return is_stock_emulator(ale) and shape[0] * shape[1] % _BLOCK == 0

    def still_serves(self, ale: Any, shape: tuple[int, ...]) -> bool:
        """Whether what was learnt still holds."""
        is_same = ale is self._ale and shape == self._colours.shape
        return is_same and _palette_source(ale) == self._source

    def keep(self, slot: int, observation: Any) -> None:
        self._read_indices()
        if not self._screens.paint(slot, self._indices):
            self._read_colours(self._colours)
            self._screens.learn(slot, self._indices, self._colours)

    def put(self, slot: int, image: Any) -> None:
        self._colours[...] = image
        self._screens.put(slot, self._colours)

    def image(self, slot: int) -> NDArray[Any]:
        return self._screens.image(slot)

    def observe(self, shape: tuple[int, ...], both: bool = True) -> NDArray[Any]:
        return self._screens.observe(shape, both)

    def _read_colours(self, image: NDArray[np.uint8]) -> None:
        _read_colours(self._ale, image)


def _palette_source(ale: Any) -> tuple[Any, ...]:
    """What decides the colours: the ROM, and the getters, which users can patch on the class."""
    return ale.getString("rom_file"), type(ale).getScreenRGB, type(ale).getScreenGrayscale


def _read_colours(ale: Any, image: NDArray[np.uint8]) -> None:
    (ale.getScreenGrayscale if image.ndim == 2 else ale.getScreenRGB)(image)
