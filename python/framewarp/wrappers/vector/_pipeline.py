"""Any Pipelines on a batch."""

from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from framewarp._checks import is_unaltered
from framewarp._spaces import fit, is_exact, pick, replace
from framewarp.wrappers._arguments import Key
from framewarp.wrappers._attributes import AddedAttribute
from framewarp.wrappers._bounds import Layout
from framewarp.wrappers._transform import Frames, Pipelines, Transform, to_steps
from framewarp.wrappers.vector._episodes import EpisodeWrapper, Mask


class PipelineObservation(EpisodeWrapper):
    """Runs `pipeline` on each batch of observations, in one call for each camera.

    The arguments are those of `framewarp.wrappers.PipelineObservation`; `layout` describes one
    env's frames. One generator draws for the whole batch, and each env gets draws of its own.
    """

    pipeline = AddedAttribute(is_fixed=True)

    def __init__(
        self,
        env: VectorEnv,
        pipeline: Pipelines,
        *,
        key: Key = None,
        layout: Layout | None = None,
        seed: int | None = None,
    ):
        super().__init__(env)
        space = env.single_observation_space
        self._fw_transform = Transform(env, space, pipeline, key, layout, seed)
        if self._fw_transform.pools:
            self._fw_require_whole_batches("a vector PipelineObservation with max_pool")
        self._fw_set_space(self._fw_transform.space)
        self._fw_previous: Frames = {}
        # Pooled and random frames cannot be made again for the envs that a masked reset spares.
        self._fw_shown: Frames = {}
        self._fw_record(pipeline=to_steps(pipeline), key=deepcopy(key), layout=layout, seed=seed)

    def _fw_on_reset(self, observations: Any, starts: Mask, seed: Any) -> Any:
        seeds = [int(s) for s in np.atleast_1d(seed) if s is not None]
        if seeds and self._fw_transform.is_random:
            self._fw_transform.seed(seeds)
        results = self._fw_transform.run(observations, {})
        for path, shown in self._fw_shown.items():
            fit(results[path], shown.shape, shown.dtype, path)[~starts] = shown[~starts]
        return self._fw_show(observations, results)

    def _fw_on_step(self, observations: Any, starts: Mask) -> Any:
        for path, previous in self._fw_previous.items():
            frames = fit(pick(observations, path), previous.shape, previous.dtype, path)
            previous[starts] = frames[starts]
        return self._fw_show(observations, self._fw_transform.run(observations, self._fw_previous))

    def _fw_on_final(self, observations: Any, ends: Mask) -> Any:
        previous = {path: frames[ends] for path, frames in self._fw_previous.items()}
        return replace(observations, self._fw_transform.run(observations, previous))

    def _fw_show(self, observations: Any, results: Frames) -> Any:
        transform, shown = self._fw_transform, replace(observations, results)
        if not is_exact(shown, self.observation_space) and is_unaltered(self, "step", "reset"):
            shown = transform.fit(shown, self.observation_space)
        if transform.pools or transform.is_random:
            self._fw_previous = transform.remember(observations)
            self._fw_shown = {path: result.copy() for path, result in results.items()}
        return shown

    def _fw_state(self) -> dict[str, Any]:
        frames = {"previous": self._fw_previous, "shown": self._fw_shown}
        return {**super()._fw_state(), **frames, "rng": self._fw_transform.rng}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        super()._fw_resume(state)
        self._fw_previous, self._fw_shown = state["previous"], state["shown"]
        self._fw_transform.rng = state["rng"]
