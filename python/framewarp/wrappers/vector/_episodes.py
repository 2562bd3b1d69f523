"""Where episodes start and end in a batch, whatever the autoreset mode."""

from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, iterate
from numpy.typing import NDArray

from framewarp import _ale
from framewarp._checks import is_unaltered
from framewarp._gymnasium import Stepped
from framewarp._spaces import gather
from framewarp.wrappers._stored import Stored

Mask: TypeAlias = NDArray[np.bool_]


class EpisodeWrapper(Stored, VectorWrapper):
    """A vector wrapper whose subclasses see each sub-env's episodes, and no autoreset mode."""

    def __init__(self, env: VectorEnv):
        VectorWrapper.__init__(self, env)
        self.autoreset_mode = _autoreset_mode(env)
        # ALE's vector env can answer with only those of its envs that were the quickest.
        batch_size = getattr(env.unwrapped, "batch_size", self.num_envs)
        self._fw_resets_next: Mask = np.zeros(batch_size, bool)
        self._fw_game_starts: NDArray[Any] | None = None

    def _fw_require_whole_batches(self, user: str) -> None:
        if len(self._fw_resets_next) != self.num_envs:
            raise ValueError(
                f"{user} remembers each env's frames, so it needs all {self.num_envs} envs in each "
                f"batch; got batch_size={len(self._fw_resets_next)}"
            )

    def _fw_set_space(self, single_space: gym.Space[Any]) -> None:
        self.single_observation_space = single_space
        self.observation_space = batch_space(single_space, len(self._fw_resets_next))

    def _fw_on_reset(self, observations: Any, starts: Mask, seed: Any) -> Any:
        """The result for a reset of the envs in `starts`. The others have not moved."""
        raise NotImplementedError

    def _fw_on_step(self, observations: Any, starts: Mask) -> Any:
        """The result for a step. The envs in `starts` show the first observation of an episode."""
        raise NotImplementedError

    def _fw_on_final(self, observations: Any, ends: Mask) -> Any:
        """The results for the last observations of the envs in `ends` alone. Precedes the step."""
        raise NotImplementedError

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # Read first: Gymnasium's vector envs take the mask out of the options.
        mask = None if options is None else options.get("reset_mask")
        observations, infos = self.env.reset(seed=seed, options=options)
        starts = np.ones_like(self._fw_resets_next) if mask is None else np.asarray(mask, bool)
        self._fw_resets_next[starts] = False
        self._fw_game_starts = _ale.game_starts(self, infos)
        return self._fw_on_reset(observations, starts, seed), infos

    def step(self, actions: Any) -> Stepped:
        return self._fw_finish(*self.env.step(actions))

    def step_async(self, actions: Any) -> None:
        """Start a step in the vector env beneath, which must have this method too."""
        if not is_unaltered(self, "step") and is_unaltered(self, "step_wait"):
            raise NotImplementedError(
                f"{type(self).__name__} overrides step, which step_async and step_wait would pass "
                "by; override step_wait too"
            )
        if not hasattr(self.env, "step_async"):
            raise AttributeError(
                f"{type(self.env).__name__} has no step_async; put {type(self).__name__} straight "
                "on a ParallelVectorEnv or an AsyncVectorEnv, and Gymnasium's wrappers above it"
            )
        self.env.step_async(actions)

    def step_wait(self, timeout: float | None = None) -> Stepped:
        """What `step` would have returned. After a timeout, nothing has changed."""
        return self._fw_finish(*self.env.step_wait(timeout))  # type: ignore[attr-defined]

    def _fw_state(self) -> dict[str, Any]:
        return {"resets_next": self._fw_resets_next}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        self._fw_resets_next = np.array(state["resets_next"])

    def _fw_finish(
        self, observations: Any, rewards: Any, terminations: Any, truncations: Any, infos: Any
    ) -> Stepped:
        starts = self._fw_resets_next
        if self.autoreset_mode is AutoresetMode.NEXT_STEP:
            self._fw_resets_next = np.logical_or(terminations, truncations)
        elif self.autoreset_mode is AutoresetMode.SAME_STEP:
            starts = np.logical_or(terminations, truncations)
            if "final_obs" in infos:
                ends = infos.get("_final_obs", starts)
                infos = {**infos, "final_obs": self._fw_final_obs(infos["final_obs"], ends)}
        before = self._fw_game_starts
        if before is not None:
            # With `life_loss_info`, ALE's vector env reports ends after which it resets nothing.
            self._fw_game_starts = _ale.game_starts(self, infos)
            starts = starts & (self._fw_game_starts != before)
        return self._fw_on_step(observations, starts), rewards, terminations, truncations, infos

    def _fw_final_obs(self, final_obs: NDArray[Any], ends: Mask) -> NDArray[Any]:
        if final_obs.dtype != object:  # ALE's vector env gives a full batch, not a slot per env.
            finals = self._fw_on_final(final_obs[ends], ends)
            batch = np.zeros((len(final_obs), *finals.shape[1:]), finals.dtype)
            batch[ends] = finals
            return batch
        slots = np.full(len(final_obs), None, object)
        if ends.any():
            finals = gather(self.env.single_observation_space, final_obs[ends])
            results = iterate(self.observation_space, self._fw_on_final(finals, ends))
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
