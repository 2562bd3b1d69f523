"""Rollout files of the Atari Model Zoo: where they are, and the frames in one."""

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from framewarp import _native
from framewarp.datasets._arguments import StrPath, check_choice
from framewarp.datasets._folders import exists, game_folder, is_folder
from framewarp.datasets._npz import StoredArray

_SIZE = (84, 84)
_MAX_SIDE = 16_384
#: Resized, this many RGB frames of any size stay under the limit on an array.
_MAX_FRAMES = 150_000


def rollout_files(root: StrPath, game: str, split: Literal["train", "valid", "test"]) -> list[Path]:
    """The sorted `.npz` files of a game. `"valid"` and `"test"` halve the test folder."""
    check_choice("split", split, ("train", "valid", "test"))
    folder = game_folder(Path(root).expanduser() / ("train" if split == "train" else "test"), game)
    files = list(_find_rollouts(folder, set()))
    if not files:
        raise FileNotFoundError(f"{folder} has no .npz files")
    half = round(len(files) / 2)
    return {"train": files, "valid": files[:half], "test": files[half:]}[split]


def _find_rollouts(folder: Path, seen: set[object]) -> Iterator[Path]:
    """Unlike `rglob`, this follows links, each folder once, and fails on an unreadable one."""
    stat = folder.stat()
    # What `os.path.samefile` compares. Some network drives number every folder 0.
    if (identity := (stat.st_dev, stat.st_ino or folder.resolve())) in seen:
        return
    seen.add(identity)
    for name in sorted(name for name in os.listdir(folder) if not name.startswith(".")):
        if is_folder(path := folder / name):
            yield from _find_rollouts(path, seen)
        elif path.suffix.lower() == ".npz":
            yield path
        elif not exists(path):
            warnings.warn(f"skipped {path}: it is a link that leads nowhere", stacklevel=1)


def open_rollout(path: Path, rgb: bool) -> StoredArray:
    """The array that a file's samples come from, checked but not yet read."""
    array = StoredArray(path, "frames" if rgb else "observations")
    channels, right_type = (3, array.dtype == np.uint8) if rgb else (4, array.dtype.kind == "f")
    if len(array.shape) != 4 or array.shape[3] != channels or not right_type:
        raise array.refusal(f"{'uint8' if rgb else 'floats'} of shape (T, H, W, {channels})")
    length, height, width, _ = array.shape
    if length > _MAX_FRAMES or not (0 < height <= _MAX_SIDE and 0 < width <= _MAX_SIDE):
        raise array.refusal(f"the limits: {_MAX_FRAMES} frames, and 1 to {_MAX_SIDE} pixels a side")
    return array


def read_rollout(path: Path, rgb: bool) -> NDArray[np.float32]:
    """All of a file's frames, `(T, 84, 84, C)`: only its end shows that it is sound."""
    array = open_rollout(path, rgb)
    shape = (*_SIZE, 3) if rgb else (*array.shape[1:3], 1)
    frames = np.empty((array.shape[0], *shape), np.float32)
    for place, piece in array.pieces():
        if rgb:
            _native.blur_sample(np.ascontiguousarray(piece), frames[place])
        else:
            frames[place] = piece[..., 3:]
    return frames
