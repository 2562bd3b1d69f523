"""Gray and resize for a batch."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import create_empty_array
from gymnasium.wrappers import TransformObservation

from framewarp._checks import fit
from framewarp.wrappers import _grayscale, _resize
from framewarp.wrappers.vector._episodes import EpisodeWrapper, Mask


class _SpaceOnly(gym.Env[Any, Any]):
    def __init__(self, observation_space: gym.Space[Any]):
        self.observation_space = observation_space


class _Batched(EpisodeWrapper):
    """Applies the function of a single env's wrapper, which takes a batch as it takes a frame."""

    def __init__(
        self,
        env: VectorEnv,
        wrapper: Callable[..., TransformObservation[Any, Any, Any]],
        **arguments: Any,
    ):
        EpisodeWrapper.__init__(self, env)
        self.wrapper = wrapper(_SpaceOnly(env.single_observation_space), **arguments)
        self._set_space(self.wrapper.observation_space)

    @cached_property
    def out(self) -> Any:
        """Gymnasium's buffer for a batch, for subclasses that use it."""
        return create_empty_array(self.single_observation_space, self.num_envs)

    @cached_property
    def same_out(self) -> bool:
        """Whether the space is the env's."""
        return self.observation_space == self.env.observation_space

    def observations(self, observations: Any) -> Any:
        return self.wrapper.func(observations)

    def _on_reset(self, observations: Any, starts: Mask, seed: Any) -> Any:
        return self._on_step(observations, starts)

    def _on_step(self, observations: Any, starts: Mask) -> Any:
        result, space = self.observations(observations), self.observation_space
        if type(self).observations is not _Batched.observations:
            return result  # A subclass answers for its own results.
        return fit(result, space.shape, space.dtype)

    def _on_final(self, observations: Any, ends: Mask) -> Any:
        return self.observations(observations)


class GrayscaleObservation(_Batched, gym.wrappers.vector.GrayscaleObservation):
    """Gymnasium's vector `GrayscaleObservation`. `keep_dim` leaves a channel axis of length 1."""

    def __init__(self, env: VectorEnv, keep_dim: bool = False):
        super().__init__(env, _grayscale.GrayscaleObservation, keep_dim=keep_dim)


class ResizeObservation(_Batched, gym.wrappers.vector.ResizeObservation):
    """Gymnasium's vector `ResizeObservation`: an area resize to `shape`, (height, width)."""

    def __init__(self, env: VectorEnv, shape: tuple[int, int]):
        super().__init__(env, _resize.ResizeObservation, shape=shape)
