"""Gray and resize for a batch."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import create_empty_array
from gymnasium.wrappers import TransformObservation

from framewarp import _migrations
from framewarp._checks import is_unaltered
from framewarp._spaces import fit, is_exact
from framewarp.wrappers import _grayscale, _resize
from framewarp.wrappers.vector._episodes import EpisodeWrapper, Mask

__getattr__ = _migrations.old_names(__name__)


class _Batched(EpisodeWrapper):
    """Applies the function of a single env's wrapper, which takes a batch as it takes a frame."""

    def __init__(
        self,
        env: VectorEnv,
        wrapper: Callable[..., TransformObservation[Any, Any, Any]],
        **arguments: Any,
    ):
        EpisodeWrapper.__init__(self, env)
        single: gym.Env[Any, Any] = gym.Env()
        single.observation_space = env.single_observation_space
        self.wrapper = wrapper(single, **arguments)
        self._fw_set_space(self.wrapper.observation_space)
        # Gymnasium's attributes, for the subclasses that use them.
        self.out: Any = create_empty_array(self.single_observation_space, self.num_envs)
        self.same_out = self.observation_space == self.env.observation_space
        self._fw_record(**arguments)

    def observations(self, observations: Any) -> Any:
        return self.wrapper.func(observations)

    def _fw_on_reset(self, observations: Any, starts: Mask, seed: Any) -> Any:
        return self._fw_on_step(observations, starts)

    def _fw_on_step(self, observations: Any, starts: Mask) -> Any:
        space: Any = self.observation_space
        result = self.observations(observations)
        if is_exact(result, space):
            return result
        is_final = self._fw_is_stock() and is_unaltered(self, "step", "reset")
        return fit(result, space.shape, space.dtype) if is_final else result

    def _fw_is_stock(self) -> bool:
        return is_unaltered(self, "observations") and is_unaltered(self.wrapper, "func")

    def _fw_on_final(self, observations: Any, ends: Mask) -> Any:
        if self._fw_is_stock():
            return self.observations(observations)
        # A user's hook counts on a whole batch.
        batch = np.zeros((self.num_envs, *observations.shape[1:]), observations.dtype)
        batch[ends] = observations
        return self.observations(batch)[ends]


class GrayscaleObservation(_Batched, gym.wrappers.vector.GrayscaleObservation):
    """Gymnasium's vector `GrayscaleObservation`. `keep_dim` leaves a channel axis of length 1."""

    def __init__(self, env: VectorEnv, keep_dim: bool = False):
        super().__init__(env, _grayscale.GrayscaleObservation, keep_dim=keep_dim)


class ResizeObservation(_Batched, gym.wrappers.vector.ResizeObservation):
    """Gymnasium's vector `ResizeObservation`: an area resize to `shape`, (height, width)."""

    def __init__(self, env: VectorEnv, shape: tuple[int, int]):
        super().__init__(env, _resize.ResizeObservation, shape=shape)
