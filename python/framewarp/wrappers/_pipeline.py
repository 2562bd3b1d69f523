"""Any Pipeline as an observation wrapper."""

from collections.abc import Hashable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import NDArray

from framewarp._native import Pipeline
from framewarp.wrappers._transform import Layout, Transform


class PipelineObservation(gym.ObservationWrapper[Any, Any, Any], RecordConstructorArgs):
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
        RecordConstructorArgs.__init__(self, pipeline=pipeline, key=key, layout=layout, seed=seed)
        gym.ObservationWrapper.__init__(self, env)
        self._transform = Transform(env, env.observation_space, pipeline, key, layout, seed)
        self._previous: NDArray[Any] | None = None
        self.observation_space = self._transform.space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None:
            self._transform.seed(seed)
        self._previous = None
        return self.observation(observation), info

    def observation(self, observation: Any) -> Any:
        transform = self._transform
        frames = transform.frames(observation)
        result = transform.run(frames, self._previous)
        if transform.pools:
            self._previous = np.array(frames)
        return transform.with_frames(observation, result)
