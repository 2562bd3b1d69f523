"""What the wrappers that repeat an action share: a player and two frames, kept up to date."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

from framewarp import _ale
from framewarp._ale.frames import Frames, PaletteFrames, PixelFrames, Rules, ScreenFrames
from framewarp._ale.play import Played, Player
from framewarp._gymnasium import require_env
from framewarp.wrappers._extras import WithExtras


class FrameSkip(WithExtras):
    """Plays frames by the fastest path that changes no result, and keeps the last two.

    `_player` and `_frame_pair` are tied to the live env. `_connect` chooses them at each reset, and
    whenever something that they rely on has been replaced.
    """

    #: The wrapper's own attributes on which `_connect` depends.
    _SETTINGS: tuple[str, ...] = ()
    _EXTRAS: tuple[str, ...] = ("step_path", "step_path_reason")

    _player: Player | None
    _frame_pair: Frames

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        gym.Wrapper.__init__(self, require_env(env, type(self).__name__))
        # Whether user code holds the two images, which must then be plain arrays.
        self._is_exposed = False

    @property
    def step_path(self) -> _ale.PathName:
        """How the frames are played: "direct", "screenless" or "ordinary", fastest first."""
        return self._choose_path().name

    @property
    def step_path_reason(self) -> str:
        """Why `step_path` is what it is, in words."""
        return self._choose_path().reason

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_images": self._images(), "_newest": self._frame_pair.newest}
        del state["_player"], state["_frame_pair"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if "_slots" in state:
            self._convert_0fbcc18(state)
        images, newest = state.pop("_images"), state.pop("_newest")
        vars(self).update(state)
        self._disconnect(images if self._is_exposed else self._copies(images), newest)

    def _convert_0fbcc18(self, state: dict[str, Any]) -> None:
        del state["_kept"]
        images, newest = list(state.pop("_slots")), state.pop("_newest_slot")
        state.update(_images=images, _newest=newest, _is_exposed=False)

    def _rules(self) -> Rules:
        raise NotImplementedError

    def _choose_path(self) -> _ale.Path:
        return _ale.choose_path(self.env)

    def _choose_frames(self, path: _ale.PathName) -> Frames:
        """Frames for this path, which go on from the present ones."""
        raise NotImplementedError

    def _play(
        self, action: Any, count: int, lives: int | None = None, frames: Frames | None = None
    ) -> Played:
        player = self._player
        if player is None or not player.is_current():
            player = self._connect()
        return player.play(action, count, frames or self._frame_pair, lives)

    def _connect(self) -> Player:
        path = self._choose_path().name
        frames = self._choose_frames(path)
        frames.rules = self._rules()
        frames.newest = self._frame_pair.newest if frames.rules.by_turns else 0
        self._frame_pair = frames
        self._player = _ale.choose_player(self, path, self._SETTINGS)
        return self._player

    def _disconnect(self, images: Any, newest: int = 0) -> None:
        """Make `images` the only record of the frames, until the next step or reset."""
        self._player, self._frame_pair = None, PixelFrames(self._rules(), images)
        self._frame_pair.newest = newest

    def _screen_frames(self, shape: tuple[int, ...]) -> Frames:
        """Frames that read ALE's screen themselves, gray or RGB as `shape` is."""
        ale, frames = _ale.emulator(self.env), self._frame_pair
        if isinstance(frames, PaletteFrames) and frames.still_serves(ale, shape):
            return frames
        images = self._images()
        if images[0].shape != shape:
            images = [np.zeros(shape, np.uint8) for _ in range(2)]
        if self._is_exposed or not PaletteFrames.can_serve(ale, shape):
            return ScreenFrames(self._rules(), images, ale)
        return PaletteFrames(self._rules(), images, ale)

    def _images(self) -> Any:
        """The two images as arrays, which are the frames' own if they have any."""
        frames = self._frame_pair
        if isinstance(frames, PixelFrames):
            return frames.images
        return [frames.image(slot) for slot in range(2)]

    @staticmethod
    def _copies(images: Any) -> list[Any]:
        return [np.array(image) for image in images]

    def _expose(self, images: Any) -> None:
        """From now on, keep the frames in `images`, where user code can read and write them."""
        self._is_exposed = True
        self._disconnect(images, self._frame_pair.newest)
