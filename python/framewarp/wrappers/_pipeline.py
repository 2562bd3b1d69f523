"""Any Pipeline as an observation wrapper."""

from collections.abc import Hashable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import NDArray

from framewarp._gymnasium import require_env
from framewarp._native import Pipeline
from framewarp._steps import rebuild
from framewarp.wrappers._fitted import FittedObservation
from framewarp.wrappers._transform import Layout, Transform


class PipelineObservation(FittedObservation, RecordConstructorArgs):
    """Runs `pipeline` on each observation, or on the entry `key` of a Dict observation.

    `layout` names the frames' trailing axes, as in a Pipeline call. A `max_pool` step pools each
    observation with the one before it in the episode. `noise_lines` steps draw from the wrapper's
    own generator, which starts from `seed` and restarts from the seed of each `reset(seed=...)`.

    >>> from framewarp import presets
    >>> env = PipelineObservation(gym.make("ale_py:ALE/Pong-v5"), presets.CROP_80)
    >>> env.observation_space
    Box(0, 255, (80, 80, 1), uint8)
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        pipeline: Pipeline,
        *,
        key: Hashable | None = None,
        layout: Layout | None = None,
        seed: int | None = None,
    ):
        # The spec holds the Pipeline's steps as plain lists, which JSON can carry.
        pipeline = rebuild(pipeline) if isinstance(pipeline, list) else pipeline
        gym.ObservationWrapper.__init__(self, require_env(env, "PipelineObservation"))
        self._transform = Transform(env, env.observation_space, pipeline, key, layout, seed)
        steps = [list(step) for step in pipeline._steps()]
        RecordConstructorArgs.__init__(self, pipeline=steps, key=key, layout=layout, seed=seed)
        self._previous: NDArray[Any] | None = None
        self.observation_space = self._transform.space

    def _start_episode(self, seed: int | None) -> None:
        if seed is not None:
            self._transform.seed(seed)
        self._previous = None

    def _fitted(self, result: Any) -> Any:
        return self._transform.fitted(result, self.observation_space)

    def observation(self, observation: Any) -> Any:
        transform = self._transform
        frames = transform.frames(observation)
        result = transform.run(frames, self._previous)
        if transform.pools:
            self._previous = np.array(frames)
        return transform.with_frames(observation, result)
