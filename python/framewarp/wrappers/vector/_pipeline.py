"""Any Pipeline on a batch."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from framewarp._checks import is_unaltered
from framewarp._native import Pipeline
from framewarp._spaces import fit
from framewarp.wrappers._transform import Layout, Transform
from framewarp.wrappers.vector._episodes import EpisodeWrapper, Mask


class PipelineObservation(EpisodeWrapper):
    """Runs `pipeline` on each batch of observations, or on the entry `key` of a Dict.

    The arguments are those of `framewarp.wrappers.PipelineObservation`; `layout` describes one
    env's frames. One generator draws the noise of the whole batch, each frame's lines its own.
    """

    def __init__(
        self,
        env: VectorEnv,
        pipeline: Pipeline,
        *,
        key: Hashable | None = None,
        layout: Layout | None = None,
        seed: int | None = None,
    ):
        super().__init__(env)
        self._transform = Transform(env, env.single_observation_space, pipeline, key, layout, seed)
        if self._transform.pools:
            self._require_whole_batches("a vector PipelineObservation with max_pool")
        self._set_space(self._transform.space)
        self._previous: NDArray[Any] | None = None
        # Pooled and noisy frames cannot be made again for the envs that a masked reset spares.
        self._shown: NDArray[Any] | None = None

    def _on_reset(self, observations: Any, starts: Mask, seed: Any) -> Any:
        seeds = [int(s) for s in np.atleast_1d(seed) if s is not None]
        if seeds and self._transform.is_noisy:
            self._transform.seed(seeds)
        frames = self._transform.frames(observations)
        result = self._transform.run(frames)
        if self._shown is not None and not starts.all():
            result[~starts] = self._shown[~starts]
        return self._show(observations, frames, result)

    def _on_step(self, observations: Any, starts: Mask) -> Any:
        frames = self._transform.frames(observations)
        if self._previous is not None:
            self._previous[starts] = fit(frames, self._previous.shape, self._previous.dtype)[starts]
        return self._show(observations, frames, self._transform.run(frames, self._previous))

    def _on_final(self, observations: Any, ends: Mask) -> Any:
        previous = None if self._previous is None else self._previous[ends]
        result = self._transform.run(self._transform.frames(observations), previous)
        return self._transform.with_frames(observations, result)

    def _show(self, observations: Any, frames: NDArray[Any], result: NDArray[Any]) -> Any:
        shown = self._transform.with_frames(observations, result)
        if is_unaltered(self, "step", "reset"):
            shown = self._transform.fitted(shown, self.observation_space)
        if self._transform.pools:
            self._previous = np.array(frames)
        if self._transform.pools or self._transform.is_noisy:
            self._shown = result.copy()
        return shown
