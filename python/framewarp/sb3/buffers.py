"""Stable-Baselines3's replay buffers, with the same samples, keeping images in `FrameArray`s."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from framewarp import FrameArray
from framewarp._images import image_layout, sharing_array
from framewarp._spaces import Path, fit, leaves, pick
from framewarp.sb3._require import require_sb3

require_sb3(__name__)

import stable_baselines3  # noqa: E402
import torch  # noqa: E402
from stable_baselines3.common import buffers  # noqa: E402
from stable_baselines3.common.preprocessing import get_obs_shape  # noqa: E402

__all__ = ["DictReplayBuffer", "HerReplayBuffer", "NStepReplayBuffer", "ReplayBuffer"]

_NO_PIXELS = (0,)


class _HidesImages(buffers.BaseBuffer):
    """Stands below upstream's buffers, so that the arrays they make for images are empty.

    Handing them a stand-in space would do the same, but a class mixed in would get it too.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        hidden = {path: _NO_PIXELS for path, _, _ in _images(self.observation_space)}
        if isinstance(self.obs_shape, dict):
            self.obs_shape.update({key: shape for (key,), shape in hidden.items()})
        elif hidden:
            self.obs_shape = _NO_PIXELS


class _PacksWhenSet:
    """Upstream makes `actions` right after the observations' arrays: the time to replace those."""

    def __set__(self, buffer: "ReplayBuffer", actions: np.ndarray) -> None:
        # There is no `__get__`, so reading `actions` costs nothing more.
        if "actions" not in vars(buffer):
            _pack(buffer, rows=0)
        vars(buffer)["actions"] = actions


class ReplayBuffer(buffers.ReplayBuffer, _HidesImages):
    """Stable-Baselines3's `ReplayBuffer`, with all of its arguments."""

    actions: Any = _PacksWhenSet()
    _sampling = False

    def __init__(self, buffer_size: int, observation_space: Any, *args: Any, **kwargs: Any) -> None:
        with warnings.catch_warnings():
            if any(_images(observation_space)):  # Upstream would count their unpacked bytes.
                warnings.filterwarnings("ignore", "This system does not have apparently enough")
            super().__init__(buffer_size, observation_space, *args, **kwargs)

    def add(self, obs: Any, next_obs: Any, *args: Any, **kwargs: Any) -> None:
        """As upstream's, but if it fails, every transition is as it was."""
        pos, full = self.pos, self.full
        undo = self._undoing_all_but_observations()
        for path, column in _columns(self.observations):
            _check(obs, path, column.dtype)
            _check(next_obs, path, column.dtype)
            undo.append(_undoing(column, pos))
            if self.optimize_memory_usage:
                undo.append(_undoing(column, (pos + 1) % self.buffer_size))
            else:
                undo.append(_undoing(pick(self.next_observations, path), pos))
        try:
            super().add(obs, next_obs, *args, **kwargs)
        except BaseException:
            self.pos, self.full = pos, full
            for restore in undo:
                restore()
            raise

    def _undoing_all_but_observations(self) -> list[Callable[[], None]]:
        written = [self.actions, self.rewards, self.dones, self.timeouts]
        return [_undoing(column, self.pos) for column in written]

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> Any:
        return self._without_copies(super()._get_samples, batch_inds, env)

    def _without_copies(self, sample: Callable[..., Any], *args: Any) -> Any:
        # All that upstream samples is already a new array, so a second copy is spared.
        self._sampling = True
        try:
            return sample(*args)
        finally:
            self._sampling = False

    def to_torch(self, array: np.ndarray, copy: bool = True) -> torch.Tensor:
        return super().to_torch(array, copy and not self._sampling)


class NStepReplayBuffer(ReplayBuffer, buffers.NStepReplayBuffer):
    """Stable-Baselines3's `NStepReplayBuffer`, with all of its arguments."""


class DictReplayBuffer(ReplayBuffer, buffers.DictReplayBuffer):
    """Stable-Baselines3's `DictReplayBuffer`, with all of its arguments."""


class HerReplayBuffer(DictReplayBuffer, stable_baselines3.HerReplayBuffer):
    """Stable-Baselines3's `HerReplayBuffer`, with all of its arguments."""

    def _undoing_all_but_observations(self) -> list[Callable[[], None]]:
        # Upstream first gives up the rest of each episode that it is about to overwrite.
        given_up = (self.pos + np.arange(self.ep_length[self.pos].max())) % self.buffer_size
        return [
            *super()._undoing_all_but_observations(),
            _undoing(self.ep_length, given_up),
            _undoing(self.ep_start, self.pos),
            _undoing(self.infos, self.pos),
        ]

    def sample(self, batch_size: int, env: Any = None) -> Any:
        return self._without_copies(super().sample, batch_size, env)


#: Our class for each of upstream's.
_TWINS: dict[Any, type[ReplayBuffer]] = {
    buffers.ReplayBuffer: ReplayBuffer,
    buffers.NStepReplayBuffer: NStepReplayBuffer,
    buffers.DictReplayBuffer: DictReplayBuffer,
    stable_baselines3.HerReplayBuffer: HerReplayBuffer,
}


def _pack(buffer: buffers.ReplayBuffer, rows: int) -> None:
    """Put `FrameArray`s in place of a buffer's arrays of images, with their first `rows`."""
    names = ["observations"] + ["next_observations"] * (not buffer.optimize_memory_usage)
    packed: dict[tuple[str, Path], FrameArray] = {}
    for path, space, layout in _images(buffer.observation_space):
        shape = (buffer.buffer_size, buffer.n_envs, *space.shape)
        for name in names:
            packed[name, path] = sharing_array(shape, space.dtype.name, layout, packed.values())
    for row in range(rows):  # In the order of `add`, which gives the same size.
        for (name, path), frames in packed.items():
            frames[row] = pick(getattr(buffer, name), path)[row]
    for (name, path), frames in packed.items():
        if path:
            getattr(buffer, name)[path[0]] = frames
        else:
            setattr(buffer, name, frames)
    buffer.obs_shape = get_obs_shape(buffer.observation_space)  # type: ignore[assignment]


def _images(observation_space: Any) -> Iterator[tuple[Path, Any, Any]]:
    """The path, space and layout of each image. Upstream's buffers nest only one level."""
    for path, space in leaves(observation_space):
        if len(path) > 1 or not isinstance(space, Box):
            continue
        if layout := image_layout(space.shape, np.dtype(space.dtype).name):
            yield path, space, layout


def _columns(observations: Any) -> list[tuple[Path, Any]]:
    if isinstance(observations, dict):
        return [((key,), column) for key, column in observations.items()]
    return [((), observations)]


def _check(observation: Any, path: Path, dtype: np.dtype[Any]) -> None:
    """Refuse values that do not fit. Shapes are left to the write, which broadcasts."""
    value = np.asarray(pick(observation, path))
    if value.dtype != dtype and not np.can_cast(value.dtype, dtype):
        fit(value, value.shape, dtype, path)


def _undoing(column: Any, row: Any) -> Callable[[], None]:
    """What puts a row back as it is now, and needs no memory to do so."""
    if isinstance(column, FrameArray):
        return column._hold(row).restore
    return partial(column.__setitem__, row, column[row].copy())
