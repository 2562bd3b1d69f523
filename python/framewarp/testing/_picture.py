"""The picture that `framewarp compare` saves: one frame at each stage of the preprocessing."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from framewarp import _ale

_ZOOM = 2
_MARGIN = 16
_CAPTION_HEIGHT = 44
_PAPER, _INK = 245, (30, 30, 30)

Stages = dict[str, NDArray[np.uint8]]


def check_path(path: Path) -> None:
    """Refuse, before the game is played, a path that `save` could not write."""
    if not path.suffix.isascii() or not cv2.haveImageWriter(f"picture{path.suffix}"):
        raise ValueError(f"--picture must name an image file, such as stages.png; got {path}")
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"--picture must name a file in a folder that exists; got {path}")


def stages(env: Any) -> Stages:
    """The current images of a frame stack over `AtariPreprocessing`, by caption."""
    preprocessing, stack = env.env, env.stacked_obs
    screen, gray = _ale.screens(env)
    return {
        "1. The emulator's screen": screen,
        "2. Gray": gray,
        "3. Max of the last two frames": preprocessing.obs_buffer[0],
        "4. Area resize": stack[-1],
        "5. Stack of 4, oldest first": stack,
    }


def save(images: Stages, path: Path) -> None:
    panels = [_panel(caption, image) for caption, image in images.items()]
    height = max(len(panel) for panel in panels)
    picture = np.hstack([_pad(panel, 0, height - len(panel), 0, 0) for panel in panels])
    picture = _pad(picture, _MARGIN, _MARGIN, _MARGIN, 0)
    encoded, data = cv2.imencode(path.suffix, picture[..., ::-1])
    if not encoded:
        raise ValueError(f"OpenCV cannot write a colour picture as {path.suffix}; try .png")
    path.write_bytes(data.tobytes())


def _panel(caption: str, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    shape = " x ".join(map(str, image.shape))
    if image.ndim == 3 and image.shape[-1] != 3:
        tiles = [np.pad(frame, (0, 2), constant_values=_PAPER) for frame in image]
        image = np.block([tiles[:2], tiles[2:]])
    if image.ndim == 2:
        image = np.dstack([image] * 3)
    panel = _pad(image.repeat(_ZOOM, 0).repeat(_ZOOM, 1), _CAPTION_HEIGHT, 0, 0, _MARGIN)
    for text, baseline in (caption, 14), (shape, 34):
        cv2.putText(panel, text, (0, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _INK, 1, cv2.LINE_AA)
    return panel


def _pad(image: NDArray[np.uint8], top: int, bottom: int, left: int, right: int) -> NDArray[Any]:
    return np.pad(image, ((top, bottom), (left, right), (0, 0)), constant_values=_PAPER)
