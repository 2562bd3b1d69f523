"""RLlib's new API stack takes the maximum after gray and resize, and not before."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import NDArray

from framewarp import _ale
from framewarp._ale.frames import Frames, PaletteFrames, RgbFrames, Rules
from framewarp._checks import whole_number
from framewarp._native import Pipeline, grayscale, max_pool, resize
from framewarp.wrappers._max_and_skip import MaxAndSkip
from framewarp.wrappers._spaces import require_bytes
from framewarp.wrappers._transform import output_box

_USER = "wrap_atari_for_new_api_stack"


class WarpAndSkip(MaxAndSkip, RecordConstructorArgs):
    """Gives floats from -1 to 1. Only the two frames that the maximum takes are resized."""

    def __init__(self, env: gym.Env[Any, Any], dim: int, frameskip: int, grayscale: bool) -> None:
        RecordConstructorArgs.__init__(self, dim=dim, frameskip=frameskip, grayscale=grayscale)
        MaxAndSkip.__init__(self, env, max(frameskip, 1), least_skip=1)
        gray = Pipeline().grayscale(keep_dim=True) if grayscale else Pipeline()
        self._warp = gray.resize((whole_number("dim", dim, least=1),) * 2)
        box = require_bytes(env.observation_space, _USER)
        self._warped_shape = output_box(self._warp, box, "HWC", _USER).shape
        self.observation_space = Box(-1.0, 1.0, self._warped_shape, np.float32)
        # RLlib's two frames start at 0.0, which is this gray.
        shape = box.shape[:2] if grayscale else box.shape
        self._disconnect([np.full(shape, 128, np.uint8) for _ in range(2)])

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        frame, info = super().reset(**kwargs)
        return _normalized(self._warp(frame)), info

    def _observe(self) -> NDArray[Any]:
        frames, shape, slots = self._frame_pair, self._warped_shape, range(min(self._skip, 2))
        if isinstance(frames, _Apart):
            images = [frames.halves[slot].observe(shape, False) for slot in slots]
        else:
            images = [resize(frames.image(slot), shape[:2]).reshape(shape) for slot in slots]
        return _normalized(max_pool(images[0], images[-1]))

    def _rules(self) -> Rules:
        return Rules()

    def _choose_frames(self, path: _ale.PathName) -> Frames:
        ale, frames, images = _ale.emulator(self.env), self._frame_pair, self._images()
        if path == "ordinary":
            return RgbFrames(self._rules(), images, None)
        if isinstance(frames, _Apart) and frames.halves[0].still_serves(ale, images[0].shape):
            return frames
        kind = _OpenCvGrayFrames if images[0].ndim == 2 else PaletteFrames
        return _Apart([kind(self._rules(), [image] * 2, ale) for image in images])


class _Apart(Frames):
    """Each slot is the first of a pair of its own, which keeps its resized image."""

    def __init__(self, halves: list[PaletteFrames]) -> None:
        super().__init__(halves[0].rules)
        self.halves = halves

    def keep(self, slot: int, observation: Any) -> None:
        self.halves[slot].keep(0, observation)

    def image(self, slot: int) -> NDArray[Any]:
        return self.halves[slot].image(0)


class _OpenCvGrayFrames(PaletteFrames):
    def _read_colours(self, image: NDArray[np.uint8]) -> None:
        grayscale(self._ale.getScreenRGB(), out=image)


def _normalized(image: NDArray[np.uint8]) -> NDArray[Any]:
    floats = image.astype(np.float32)
    floats *= 1 / 128
    floats -= 1
    return floats
