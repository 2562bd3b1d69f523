"""RGB observations in gray."""

from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs
from gymnasium.wrappers import TransformObservation

from framewarp._gymnasium import require_env
from framewarp._native import Pipeline
from framewarp.wrappers._fitted import FittedObservation
from framewarp.wrappers._spaces import require_bytes
from framewarp.wrappers._transform import output_box


class GrayscaleObservation(FittedObservation, gym.wrappers.GrayscaleObservation):
    """Gymnasium's `GrayscaleObservation`, with its formula, which is not OpenCV's.

    `keep_dim` leaves a channel axis of length 1.

    >>> GrayscaleObservation(gym.make("ale_py:ALE/Pong-v5")).observation_space
    Box(0, 255, (210, 160), uint8)
    """

    def __init__(self, env: gym.Env[Any, Any], keep_dim: bool = False):
        RecordConstructorArgs.__init__(self, keep_dim=keep_dim)
        require_env(env, "GrayscaleObservation")
        box = require_bytes(env.observation_space, "GrayscaleObservation")
        if len(box.shape) != 3 or box.shape[2] != 3:
            raise ValueError(
                f"GrayscaleObservation needs the shape (height, width, 3), got {box}; "
                "PipelineObservation with layout= serves other shapes"
            )
        self.keep_dim = keep_dim  # type: ignore[misc]
        pipeline = Pipeline().grayscale(formula="gymnasium", keep_dim=bool(keep_dim))
        space = output_box(pipeline, box, "HWC", "GrayscaleObservation")
        TransformObservation.__init__(self, env, partial(pipeline, layout="HWC"), space)

    def observation(self, observation: Any) -> Any:
        return self.func(observation)
