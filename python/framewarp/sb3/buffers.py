"""Stable-Baselines3's replay buffers, with the same samples, keeping images in `FrameArray`s."""

import warnings
from collections.abc import Callable, Iterator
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
#: A column, the index of a row, and what that holds.
_Row = tuple[Any, Any, Any]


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
        pos, full, now = self.pos, self.full, self.observations
        columns = [self.actions, self.rewards, self.dones, self.timeouts]
        if isinstance(now, dict):
            for key, column in now.items():
                _check(pick(obs, (key,)), pick(next_obs, (key,)), column.dtype, (key,))
                columns += column, self.next_observations[key]
            before = _rows(columns, pos)
        else:
            _check(obs, next_obs, now.dtype, ())
            if self.optimize_memory_usage:
                before = _rows([*columns, now], pos) + _rows([now], (pos + 1) % self.buffer_size)
            else:
                before = _rows([*columns, now, self.next_observations], pos)
        try:
            super().add(obs, next_obs, *args, **kwargs)
        except BaseException:
            self.pos, self.full = pos, full
            _restore(before)
            raise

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

    def add(self, *args: Any, **kwargs: Any) -> None:
        # Upstream first gives up the rest of each episode that it is about to overwrite.
        given_up = (self.pos + np.arange(self.ep_length[self.pos].max())) % self.buffer_size
        before = _rows([self.ep_length], given_up) + _rows([self.ep_start, self.infos], self.pos)
        starts = self._current_ep_start.copy()
        try:
            super().add(*args, **kwargs)
        except BaseException:
            for env, start in enumerate(starts):  # It may have ended the running episodes too.
                running = start + np.arange((self.pos - start) % self.buffer_size + 1)
                self.ep_length[running % self.buffer_size, env] = 0
            self._current_ep_start[:] = starts
            _restore(before)
            raise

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


def _check(obs: Any, next_obs: Any, dtype: np.dtype[Any], path: Path) -> None:
    """Refuse values that do not fit. Shapes are left to the write, which broadcasts."""
    for value in np.asarray(obs), np.asarray(next_obs):
        if value.dtype != dtype and not np.can_cast(value.dtype, dtype):
            fit(value, value.shape, dtype, path)


def _rows(columns: list[Any], row: Any) -> list[_Row]:
    """A row of each column as it is now. Putting them back needs no memory."""
    return [
        (column, row, column._hold(row) if isinstance(column, FrameArray) else column[row].copy())
        for column in columns
    ]


def _restore(rows: list[_Row]) -> None:
    for column, row, held in rows:
        if isinstance(column, FrameArray):
            held.restore()
        else:
            column[row] = held
