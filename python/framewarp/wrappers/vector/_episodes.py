"""Where episodes start and end in a batch, whatever the autoreset mode."""

from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import NDArray

from framewarp.wrappers._spaces import gather

Mask: TypeAlias = NDArray[np.bool_]


class EpisodeWrapper(VectorWrapper):
    """A vector wrapper whose subclasses see each sub-env's episodes, and no autoreset mode."""

    def __init__(self, env: VectorEnv):
        VectorWrapper.__init__(self, env)
        self.autoreset_mode = _autoreset_mode(env)
        # ALE's vector env can answer with only those of its envs that were the quickest.
        batch_size = getattr(env.unwrapped, "batch_size", self.num_envs)
        self._resets_next: Mask = np.zeros(batch_size, bool)

    def _require_whole_batches(self, user: str) -> None:
        if len(self._resets_next) != self.num_envs:
            raise ValueError(
                f"{user} remembers each env's frames, so it needs all {self.num_envs} envs in each "
                f"batch; got batch_size={len(self._resets_next)}"
            )

    def _set_space(self, single_space: gym.Space[Any]) -> None:
        self.single_observation_space = single_space
        self.observation_space = batch_space(single_space, len(self._resets_next))

    def _on_reset(self, observations: Any, starts: Mask, seed: Any) -> Any:
        """The result for a reset of the envs in `starts`. The others have not moved."""
        raise NotImplementedError

    def _on_step(self, observations: Any, starts: Mask) -> Any:
        """The result for a step. The envs in `starts` show the first observation of an episode."""
        raise NotImplementedError

    def _on_final(self, observations: Any, ends: Mask) -> Any:
        """The results for the last observations of the envs in `ends` alone. Precedes the step."""
        raise NotImplementedError

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # Read first: Gymnasium's vector envs take the mask out of the options.
        mask = None if options is None else options.get("reset_mask")
        observations, infos = self.env.reset(seed=seed, options=options)
        starts = np.ones_like(self._resets_next) if mask is None else np.asarray(mask, bool)
        self._resets_next[starts] = False
        return self._on_reset(observations, starts, seed), infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminations, truncations, infos = self.env.step(actions)
        starts = self._resets_next
        if self.autoreset_mode is AutoresetMode.NEXT_STEP:
            self._resets_next = np.logical_or(terminations, truncations)
        elif self.autoreset_mode is AutoresetMode.SAME_STEP:
            starts = np.logical_or(terminations, truncations)
            if "final_obs" in infos:
                ends = infos.get("_final_obs", starts)
                infos = {**infos, "final_obs": self._final_obs(infos["final_obs"], ends)}
        return self._on_step(observations, starts), rewards, terminations, truncations, infos

    def _final_obs(self, final_obs: NDArray[Any], ends: Mask) -> NDArray[Any]:
        if final_obs.dtype != object:  # ALE's vector env gives a full batch, not a slot per env.
            finals = self._on_final(final_obs[ends], ends)
            batch = np.zeros((len(final_obs), *finals.shape[1:]), finals.dtype)
            batch[ends] = finals
            return batch
        slots = np.full(len(final_obs), None, object)
        if ends.any():
            finals = gather(self.env.single_observation_space, final_obs[ends])
            results = iterate(self.observation_space, self._on_final(finals, ends))
            for index, result in zip(np.flatnonzero(ends), results, strict=True):
                slots[index] = result
        return slots


def _autoreset_mode(env: VectorEnv) -> AutoresetMode:
    mode = env.metadata.get("autoreset_mode")
    if env.metadata is env.unwrapped.metadata:
        # ALE's vector env and Gymnasium 1.1's write their mode into a dict that a whole class
        # shares, so it holds the mode of whichever env was made last.
        mode = getattr(env.unwrapped, "autoreset_mode", mode)
    if mode is None:
        gym.logger.warn(f"{env} has no `autoreset_mode` in its metadata; assuming next-step")
        return AutoresetMode.NEXT_STEP
    return AutoresetMode(mode)
