"""The one frame skip."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from framewarp._ale.choose import Path, attributes_to_watch, choose_path, observes_screen
from framewarp._ale.emulator import emulator, screen_size
from framewarp._ale.frames import ArrayFrames, PaletteFrames, Read, warp
from framewarp._ale.play import Direct, Ordinary, Played, Player, Screenless, Show
from framewarp._ale.recipe import Recipe
from framewarp._native import grayscale
from framewarp._spaces import fit

_PLAYERS = {"direct": Direct, "screenless": Screenless, "ordinary": Ordinary}


class Hooks(NamedTuple):
    """What a user's subclass does in the emulator's stead."""

    read_screen: Read | None = None
    count_lives: Callable[[], int] | None = None


class Skipper:
    """Repeats actions by the fastest path that changes no result, and pools the last two frames.

    Its player and its frames are tied to the live env. `connect` chooses them at each reset, and
    whenever something that they rely on has been replaced.
    """

    def __init__(self, env: gym.Env[Any, Any], recipe: Recipe, hooks: Hooks | None = None) -> None:
        self.hooks = hooks or Hooks()
        #: Whether user code holds the two images, which must then be plain arrays.
        self.is_exposed = False
        #: The slot of the latest frame.
        self.newest = 0
        self.recipe = recipe
        space: Any = env.observation_space
        if recipe.source == "screen":
            blank = np.zeros(self._screen_shape(env) or self._with_channels((1, 1)), np.uint8)
        else:
            blank = np.zeros(space.shape[:2] if recipe.keeps_gray else space.shape, space.dtype)
        images = [np.full_like(blank, recipe.blank) for _ in range(2)]
        self._frames: ArrayFrames | PaletteFrames = ArrayFrames(recipe, images)
        self.follow(recipe)

    def follow(self, recipe: Recipe) -> None:
        """Go on from the present frames by this recipe."""
        self.recipe = recipe
        self._by_turns = recipe.by_turns
        self._last_slot = recipe.last_slot if recipe.pools else 0
        if not recipe.by_turns:
            self.newest = self._last_slot
        self._hold(self.images)

    def path(self, env: gym.Env[Any, Any]) -> Path:
        path = choose_path(env)
        if path.name == "ordinary" or self.recipe.source == "screen" or observes_screen(env):
            return path
        return Path("ordinary", "the observation is not the screen")

    def connect(self, env: gym.Env[Any, Any]) -> Player:
        path = self.path(env).name
        self._frames = self._choose_frames(env, is_ordinary=path == "ordinary")
        watched = attributes_to_watch(env, path)
        self.count_lives = self.hooks.count_lives or getattr(emulator(env), "lives", lambda: 0)
        player = Ordinary if watched is None else _PLAYERS[path]
        self._player: Player | None = player(env, self.recipe, self.count_lives, watched)
        return self._player

    def play(
        self,
        env: gym.Env[Any, Any],
        action: Any,
        count: int,
        lives: int | None = None,
        show: Show | None = None,
    ) -> Played:
        """As `Player.play`. The frames are kept, unless they go to another `show`."""
        player = self._player
        if player is None or not player.serves(env):
            player = self.connect(env)
        self._count = count
        return player.play(action, count, show or self._show, lives)

    def observe(self, shape: tuple[int, ...] | None = None) -> NDArray[Any]:
        """What the two frames make, in a new array. `shape` replaces the recipe's."""
        image = self._frames.observe(shape or self.shape)
        to_float = self.recipe.to_float
        return image if to_float is None else to_float(image)

    def can_resize(self, shape: tuple[int, ...]) -> bool:
        """Whether it observes bare screens of `shape`, which `observe` can give in another."""
        is_bare = self.recipe.size is None and self.shape == shape
        return is_bare and isinstance(self._frames, PaletteFrames)

    def start_from_screen(self, observation: Any) -> None:
        """After a reset, make the current screen the only frame."""
        self._frames.keep(0, observation)
        self._frames.put(1, 0)
        if self._by_turns:
            self.newest = 0

    def start_from_observation(self, env: gym.Env[Any, Any], observation: Any) -> NDArray[Any]:
        """What a reset's observation makes by itself, in a new array."""
        space, to_float = env.observation_space, self.recipe.to_float
        frame = fit(observation, space.shape, space.dtype)
        self.connect(env)
        if self.recipe.keeps == "fresh":
            self._frames.put(self.newest, frame)
        image = np.array(warp(frame, self.recipe.output_shape(frame.shape)), order="C")
        return image if to_float is None else to_float(image)

    @property
    def images(self) -> Any:
        """The two frames as arrays, which may be the frames' own."""
        return self._frames.images

    def put(self, slot: int, image: Any) -> None:
        held = self._frames.image(slot)
        self._frames.put(slot, fit(image, held.shape, held.dtype))

    def expose(self, images: Any) -> None:
        """From now on, keep the frames in `images`, where user code can read and write them."""
        self.is_exposed = True
        self._hold(images)

    def state(self) -> dict[str, Any]:
        return {"images": self.images, "newest": self.newest, "is_exposed": self.is_exposed}

    def resume(self, images: Any, newest: int, is_exposed: bool) -> None:
        """Go on from a `state`."""
        if self._by_turns:
            self.newest = newest
        elif newest != self.newest:
            images = images[::-1]
        self.is_exposed = is_exposed
        self._hold(images if is_exposed else [np.array(image) for image in images])

    def _hold(self, images: Any) -> None:
        """Make `images` the only record of the frames, until the next step or reset."""
        self._player = None
        self._frames = ArrayFrames(self.recipe, images)
        #: The shape of an observation.
        self.shape = self.recipe.output_shape(np.shape(images[0]))

    def _show(self, left: int, has_ended: bool, observation: Any) -> None:
        keeps = self.recipe.keeps
        if self._by_turns:
            self.newest ^= 1
            self._frames.keep(self.newest, observation)
            if keeps == "this step" and has_ended and left == self._count - 1:
                self._frames.keep(self.newest ^ 1, observation)
        elif not (has_ended and keeps == "before the end"):
            self._frames.keep(left ^ self._last_slot, observation)

    def _choose_frames(
        self, env: gym.Env[Any, Any], *, is_ordinary: bool
    ) -> ArrayFrames | PaletteFrames:
        recipe, frames, ale = self.recipe, self._frames, emulator(env)
        if recipe.source == "observation":
            if is_ordinary:
                return ArrayFrames(recipe, self.images)
            shape = np.shape(frames.image(0))
        else:
            shape = self._screen_shape(env) or self._with_channels(frames.image(0).shape[:2])
        hook = self.hooks.read_screen
        if not hook and isinstance(frames, PaletteFrames) and frames.still_serves(ale, shape):
            return frames
        images = self.images
        if images[0].shape != shape:
            images = [np.zeros(shape, np.uint8) for _ in range(2)]
        if hook:
            return ArrayFrames(recipe, images, hook)
        if ale is None:
            return ArrayFrames(recipe, images, render=None if observes_rgb(env) else env.render)
        read = partial(_read_screen, ale, recipe)
        if self.is_exposed or not PaletteFrames.can_serve(ale, shape):
            return ArrayFrames(recipe, images, read)
        return PaletteFrames(recipe, images, read, ale)

    def _screen_shape(self, env: gym.Env[Any, Any]) -> tuple[int, ...] | None:
        """None if only a rendering can tell."""
        is_known = self.hooks.read_screen or emulator(env) is not None or observes_rgb(env)
        return self._with_channels(screen_size(env)) if is_known else None

    def _with_channels(self, size: tuple[int, ...]) -> tuple[int, ...]:
        return size if self.recipe.keeps_gray else (*size, 3)


def observes_rgb(env: gym.Env[Any, Any]) -> bool:
    space = env.observation_space
    return isinstance(space, gym.spaces.Box) and space.dtype == np.uint8 and space.shape[2:] == (3,)


def _read_screen(ale: Any, recipe: Recipe, out: NDArray[np.uint8]) -> None:
    if out.ndim == 3:
        ale.getScreenRGB(out)
    elif recipe.gray == "opencv":
        grayscale(ale.getScreenRGB(), out=out)
    else:
        ale.getScreenGrayscale(out)
