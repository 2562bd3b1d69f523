"""A Pipeline fitted to an observation space, for the single and the vector wrappers."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from gymnasium import Wrapper
from gymnasium.spaces import Box, Space
from gymnasium.vector import VectorWrapper
from numpy.typing import NDArray

from framewarp._native import Pipeline
from framewarp._spaces import fit
from framewarp.wrappers._spaces import entry, require_box, select, with_entry, with_entry_space

Layout: TypeAlias = Literal["HW", "HWC", "CHW"]

_NOISE_STREAM = 0x6C696E65  # Any number far from those that `SeedSequence.spawn` hands out.


def output_box(pipeline: Pipeline, box: Box, layout: Layout | None, wrapper: str) -> Box:
    """The space of what `pipeline` makes of `box`. A trial run finds any mismatch now."""
    blank = np.zeros(box.shape, box.dtype)
    try:
        trial = pipeline(blank, blank if pipeline._pools else None, layout=layout, rng=0)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{wrapper} cannot serve {box}: {error}") from None

    low: Any
    high: Any
    if pipeline._only_moves_values:
        low, high = pipeline(box.low, layout=layout), pipeline(box.high, layout=layout)
    elif trial.dtype == np.uint8:
        low, high = 0, 255
    elif box.dtype == np.uint8:
        low, high = 0.0, 1.0
    else:  # Lines on float frames have colours from 0 to 1.
        low, high = min(float(box.low.min()), 0.0), max(float(box.high.max()), 1.0)
    return Box(low, high, trial.shape, trial.dtype.type)


class Transform:
    """Runs a Pipeline on the frames in an observation, or in a batch of observations."""

    def __init__(
        self,
        env: Any,
        space: Space[Any],
        pipeline: Pipeline,
        key: Hashable | None,
        layout: Layout | None,
        seed: int | None,
    ):
        if not isinstance(pipeline, Pipeline):
            raise TypeError(f"pipeline must be a framewarp.Pipeline, got {pipeline!r}")
        box = require_box(select(space, key, "PipelineObservation"), "PipelineObservation")
        output = output_box(pipeline, box, layout, "PipelineObservation")
        self.space = with_entry_space(space, key, output)
        self.pools = pipeline._pools
        # The kind "none" counts too: the seeded lines of the wrappers above depend on this count.
        self.is_noisy = pipeline._has_noise_step
        self._pipeline = pipeline
        self._key = key
        # A batch of 2-D frames has three axes, so the layout cannot stay implicit.
        self._layout = "HW" if layout is None and len(box.shape) == 2 else layout
        self._stream = _count_noisy_wrappers(env)
        self.seed(seed)

    def seed(self, seed: int | Sequence[int] | None) -> None:
        try:
            # The spawn key sets these draws apart from the env's, which start from the same seed.
            sequence = np.random.SeedSequence(seed, spawn_key=(_NOISE_STREAM, self._stream))
        except (TypeError, ValueError) as error:
            raise type(error)(f"seed must be None or an integer from 0 up, got {seed!r}") from None
        self._rng = np.random.default_rng(sequence) if self.is_noisy else None

    def frames(self, observation: Any) -> Any:
        return entry(observation, self._key)

    def run(self, frames: Any, previous: Any = None) -> NDArray[Any]:
        """The Pipeline's result. Without `previous`, a max_pool step sees `frames` twice."""
        if self.pools:
            first = frames if previous is None else previous
            return self._pipeline(first, frames, layout=self._layout, rng=self._rng)
        return self._pipeline(frames, layout=self._layout, rng=self._rng)

    def with_frames(self, observation: Any, frames: NDArray[Any]) -> Any:
        return with_entry(observation, self._key, frames)

    def fitted(self, result: Any, space: Space[Any]) -> Any:
        """`result`, if its frames fit `space`."""
        box = entry(space, self._key)
        frames = fit(self.frames(result), box.shape, box.dtype)
        return frames if self._key is None else {**result, self._key: frames}


def _count_noisy_wrappers(env: Any) -> int:
    """Tells stacked wrappers apart, so that one seed does not give them all the same lines."""
    count = 0
    while isinstance(env, Wrapper | VectorWrapper):
        transform = vars(env).get("_transform")
        count += isinstance(transform, Transform) and transform.is_noisy
        env = env.env
    return count
