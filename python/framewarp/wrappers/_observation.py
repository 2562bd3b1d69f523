"""The base of the wrappers that transform each observation."""

from typing import Any

import gymnasium as gym
import numpy as np

from framewarp import _ale
from framewarp._checks import is_unaltered
from framewarp._gymnasium import Stepped, started, stepped
from framewarp._spaces import fit
from framewarp.wrappers._stored import Stored

_Shape = tuple[int, ...]


def step_resized(env: Any, action: Any, source: _Shape, target: _Shape) -> Stepped | None:
    """`env.step(action)`, with its frame of the shape `source` area-resized to `target`.

    A frame skip knows which pixels have changed, so it does that in a fraction of anyone else's
    time. If there is none, or a wrapper above it may read the frame, nothing is played: None.
    """
    while not hasattr(env, "_fw_step_resized"):
        if not _ale.inherits_step(env):
            return None
        env = env.env
    return env._fw_step_resized(action, source, target) if is_unaltered(env, "step") else None


class CheckedObservation(Stored, gym.ObservationWrapper[Any, Any, Any]):
    """Refuses a result that leaves its space, as when an env gives other frames than it declares.

    A subclass that overrides `step`, `reset` or one of `_fw_hooks` answers for its own results.
    """

    _fw_hooks: tuple[str, ...] = ("observation",)
    #: The shapes for `step_resized`, if the work starts with that.
    _fw_resize: tuple[_Shape, _Shape] | None = None

    def step(self, action: Any) -> Stepped:
        if self._fw_resize is not None and is_unaltered(self, *self._fw_hooks):
            result = step_resized(self.env, action, *self._fw_resize)
            if result is not None:
                return self._fw_checked(self._fw_after_resize(result[0])), *result[1:]
        observation, reward, terminated, truncated, info = stepped(self.env.step(action))
        return self._fw_checked(self.observation(observation)), reward, terminated, truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = started(self.env.reset(seed=seed, options=options))
        self._fw_start_episode(seed)
        return self._fw_checked(self.observation(observation)), info

    def _fw_offer_resize(self, target: _Shape) -> None:
        """Say that the work starts with an area resize to `target`, after gray if that is gray."""
        source = self.env.observation_space.shape or ()
        self._fw_resize = None if _ale.emulator(self.env) is None else (source, target)

    def _fw_after_resize(self, image: Any) -> Any:
        return image

    def _fw_start_episode(self, seed: int | None) -> None:
        """Forget what belongs to the last episode."""

    def _fw_fit(self, result: Any) -> Any:
        return fit(result, self.observation_space.shape, self.observation_space.dtype)

    def _fw_checked(self, result: Any) -> Any:
        space = self.observation_space
        if (
            type(result) is np.ndarray
            and result.shape == space.shape
            and result.dtype == space.dtype
        ):
            return result
        is_final = is_unaltered(self, "step", "reset", *self._fw_hooks)
        return self._fw_fit(result) if is_final else result
