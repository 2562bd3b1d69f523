"""The base of the wrappers that transform each observation."""

from typing import Any

import gymnasium as gym

from framewarp._checks import is_unaltered
from framewarp._gymnasium import Stepped, started, stepped
from framewarp._spaces import fit


class FittedObservation(gym.ObservationWrapper[Any, Any, Any]):
    """Refuses a result that leaves its space, as when an env gives other frames than it declares.

    A subclass that overrides `observation`, `step` or `reset` answers for its own results.
    """

    def step(self, action: Any) -> Stepped:
        observation, reward, terminated, truncated, info = stepped(self.env.step(action))
        return self._checked(observation), reward, terminated, truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = started(self.env.reset(seed=seed, options=options))
        self._start_episode(seed)
        return self._checked(observation), info

    def _start_episode(self, seed: int | None) -> None:
        """Forget what belongs to the last episode."""

    def _fitted(self, result: Any) -> Any:
        space: Any = self.observation_space
        return fit(result, space.shape, space.dtype)

    def _checked(self, observation: Any) -> Any:
        result = self.observation(observation)
        is_final = is_unaltered(self, "observation", "step", "reset")
        return self._fitted(result) if is_final else result
