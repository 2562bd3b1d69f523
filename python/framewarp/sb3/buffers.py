"""Stable-Baselines3's replay buffers, with the same samples, keeping images in `FrameArray`s."""

from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from framewarp import FrameArray, Pipeline
from framewarp.sb3._require import require_sb3

require_sb3(__name__)

import torch  # noqa: E402
from stable_baselines3.common import buffers  # noqa: E402
from stable_baselines3.common.preprocessing import get_obs_shape  # noqa: E402

__all__ = ["DictReplayBuffer", "NStepReplayBuffer", "ReplayBuffer"]

# The parents allocate for this in place of an image, so they neither ask for memory nor warn.
_NOTHING = spaces.Box(0, 255, (0,), np.uint8)


class ReplayBuffer(buffers.ReplayBuffer):
    """Stable-Baselines3's `ReplayBuffer`, with all of its arguments."""

    _sampling = False

    def __init__(
        self, buffer_size: int, observation_space: spaces.Space[Any], *args: Any, **kwargs: Any
    ) -> None:
        layout = _image_layout(observation_space)
        super().__init__(buffer_size, _NOTHING if layout else observation_space, *args, **kwargs)
        if layout:
            self.observation_space = observation_space
            self.obs_shape = get_obs_shape(observation_space)  # type: ignore[assignment]
            shape = (self.buffer_size, self.n_envs, *self.obs_shape)
            frames: Any = FrameArray(shape, layout=layout)
            self.observations = frames
            if not self.optimize_memory_usage:
                frames = FrameArray(shape, layout=layout, share=frames)
                self.next_observations = frames

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> Any:
        self._sampling = True
        try:
            return super()._get_samples(batch_inds, env)
        finally:
            self._sampling = False

    def to_torch(self, array: np.ndarray, copy: bool = True) -> torch.Tensor:
        # All that the parents sample is already a new array, so a second copy is spared.
        return super().to_torch(array, copy and not self._sampling)


class NStepReplayBuffer(ReplayBuffer, buffers.NStepReplayBuffer):
    """Stable-Baselines3's `NStepReplayBuffer`, with all of its arguments."""


class DictReplayBuffer(ReplayBuffer, buffers.DictReplayBuffer):
    """Stable-Baselines3's `DictReplayBuffer`, with all of its arguments."""

    def __init__(
        self, buffer_size: int, observation_space: spaces.Dict, *args: Any, **kwargs: Any
    ) -> None:
        entries = observation_space.spaces if isinstance(observation_space, spaces.Dict) else {}
        images = {key: layout for key in entries if (layout := _image_layout(entries[key]))}
        rest = [(key, _NOTHING if key in images else space) for key, space in entries.items()]
        stand_in = spaces.Dict(rest) if images else observation_space
        super().__init__(buffer_size, stand_in, *args, **kwargs)
        self.observation_space = observation_space
        self.obs_shape = get_obs_shape(observation_space)  # type: ignore[assignment]
        for key, layout in images.items():
            shape = (self.buffer_size, self.n_envs, *self.obs_shape[key])
            frames: Any = FrameArray(shape, layout=layout)
            next_frames: Any = FrameArray(shape, layout=layout, share=frames)
            self.observations[key], self.next_observations[key] = frames, next_frames


def _image_layout(space: spaces.Space[Any]) -> Literal["HW", "HWC", "CHW"] | None:
    """How a space's uint8 images lie, if it has them. A wrong guess would only cost memory."""
    if not isinstance(space, spaces.Box) or space.dtype != np.uint8 or len(space.shape) < 2:
        return None
    layout: Literal["HW", "HWC", "CHW"] = "HW"
    if len(space.shape) > 2:
        layout = "HWC" if space.shape[-1] < space.shape[-3] else "CHW"
    try:
        Pipeline().channels_first().output_shape(space.shape, layout=layout)
    except ValueError:  # It is beyond the limits of a frame.
        return None
    return layout
