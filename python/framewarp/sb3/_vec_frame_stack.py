"""Stable-Baselines3's frame stack for vector envs."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common import vec_env as upstream

from framewarp._checks import whole_number
from framewarp.wrappers._stacks import Stacks


class VecFrameStack(upstream.VecFrameStack):
    """Joins each env's last `n_stack` observations. An episode's first are padded with zeros.

    Args:
        venv: A vector env whose observations are a `Box`, or a `Dict` of those.
        n_stack: How many observations a stack holds.
        channels_order: "first" or "last": the axis to join them on, or a dict of those by key.
            By default the last, except for an image whose channels come first.

    Example:
        >>> import gymnasium as gym
        >>> envs = upstream.DummyVecEnv([lambda: gym.make("CartPole-v1")] * 2)
        >>> VecFrameStack(envs, 3).reset().shape
        (2, 12)
    """

    def __init__(
        self,
        venv: upstream.VecEnv,
        n_stack: int,
        channels_order: str | Mapping[str, str] | None = None,
    ) -> None:
        n_stack = whole_number("n_stack", n_stack, least=1, allow_bool=True)
        super().__init__(venv, n_stack, channels_order)
        self.stacked_obs = _Stacked(venv.num_envs, n_stack, venv.observation_space, channels_order)


class _Stacked(upstream.StackedObservations[Any]):
    """Upstream works out the spaces and takes dicts apart; each array is a `Stacks`."""

    def __init__(self, num_envs: int, n_stack: int, space: Any, channels_order: Any) -> None:
        by_key = isinstance(channels_order, Mapping)
        if isinstance(space, spaces.Box):
            axis = self.compute_stacking(n_stack, space, channels_order)[-1]
            self._stacks = Stacks(space, n_stack, axis, num_envs)
        super().__init__(num_envs, n_stack, space, channels_order)
        if isinstance(space, spaces.Dict):
            for key, part in space.spaces.items():
                order = channels_order[key] if by_key else channels_order
                self.sub_stacked_observations[key] = _Stacked(num_envs, n_stack, part, order)

    @property
    def stacked_obs(self) -> NDArray[Any]:
        return self._stacks.array

    @stacked_obs.setter
    def stacked_obs(self, stacks: NDArray[Any]) -> None:
        self._stacks.array[...] = stacks

    def reset(self, observation: Any) -> Any:
        if isinstance(observation, dict):
            return super().reset(observation)
        self.stacked_obs[...] = 0
        return self._stacks.push(observation)

    def update(self, observations: Any, dones: NDArray[Any], infos: Any) -> tuple[Any, Any]:
        if isinstance(observations, dict):
            return super().update(observations, dones, infos)
        for env in np.flatnonzero(dones):
            stack, info = self.stacked_obs[env], infos[env]
            if "terminal_observation" in info:
                axis = self.repeat_axis
                _, kept = np.split(stack, [stack.shape[axis] // self.n_stack], axis)
                last = info["terminal_observation"]
                info["terminal_observation"] = np.concatenate([kept, last], axis)
            else:
                warnings.warn(
                    "VecFrameStack wrapping a VecEnv without terminal_observation info",
                    stacklevel=2,
                )
            stack[...] = 0
        return self._stacks.push(observations), infos
