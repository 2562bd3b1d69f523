"""The base of the wrappers that transform each observation."""

from typing import Any

import gymnasium as gym
import numpy as np

from framewarp import _ale
from framewarp._checks import is_unaltered
from framewarp._gymnasium import Stepped, started, stepped
from framewarp._spaces import fit, is_exact
from framewarp.wrappers._shortcut import Shape, Shortcut
from framewarp.wrappers._stored import Stored


class CheckedObservation(Stored, gym.ObservationWrapper[Any, Any, Any]):
    """Refuses a result that leaves its space, as when an env gives other frames than it declares.

    A subclass that overrides `step`, `reset` or one of `_fw_hooks` answers for its own results.
    """

    _fw_hooks: tuple[str, ...] = ("observation",)
    #: If the work starts with an area resize, after gray if that is gray: its shape, and our space.
    _fw_resize: tuple[Shape, gym.Space[Any]] | None = None
    _fw_shortcut: Shortcut | None = None

    def step(self, action: Any) -> Stepped:
        if self._fw_shortcut and (result := self._fw_shortcut.step(action)):
            return self._fw_after_resize(result[0]), *result[1:]
        observation, reward, terminated, truncated, info = stepped(self.env.step(action))
        return self._fw_checked(observation), reward, terminated, truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = started(self.env.reset(seed=seed, options=options))
        self._fw_start_episode(seed)
        if self._fw_resize and self._fw_resize[1] == self.observation_space:
            self._fw_shortcut = Shortcut(self, np.shape(observation), self._fw_resize[0])
        return self._fw_checked(observation), info

    def _fw_offer_resize(self, shape: Shape, space: gym.Space[Any]) -> None:
        if _ale.emulator(self.env) is not None:
            self._fw_resize, self._fw_shortcut = (shape, space), None

    def _fw_after_resize(self, image: Any) -> Any:
        return image

    def _fw_start_episode(self, seed: int | None) -> None:
        """Forget what belongs to the last episode."""

    def _fw_fit(self, result: Any) -> Any:
        return fit(result, self.observation_space.shape, self.observation_space.dtype)

    def _fw_checked(self, observation: Any) -> Any:
        result = self.observation(observation)
        if is_exact(result, self.observation_space):
            return result
        is_final = is_unaltered(self, "step", "reset", *self._fw_hooks)
        return self._fw_fit(result) if is_final else result
