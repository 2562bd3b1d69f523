"""Pipelines laid over an observation space, for the single and the vector wrappers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import Wrapper
from gymnasium.spaces import Box, Dict, Space
from gymnasium.vector import VectorWrapper
from numpy.typing import NDArray

from framewarp._native import Pipeline
from framewarp._spaces import Path, cast, fit, name_leaf, pick, replace, replace_spaces
from framewarp._steps import rebuild
from framewarp.wrappers._arguments import Key, paths_of, require_box, require_keys, select
from framewarp.wrappers._bounds import Layout, output_box

#: One Pipeline, or several in dicts that nest as the Dict space does.
Pipelines: TypeAlias = Pipeline | Mapping[Any, "Pipelines"]
#: The frames of each camera, by its path.
Frames: TypeAlias = dict[Path, NDArray[Any]]

_USER = "PipelineObservation"
_SPAWN_KEY = 0x6C696E65  # Any number far from those that `SeedSequence.spawn` hands out.


def generator(seed: int | Sequence[int] | None, stream: int) -> np.random.Generator:
    """A wrapper's own generator. Wrappers above one another take different streams."""
    try:
        # The spawn key sets these draws apart from the env's, which start from the same seed.
        sequence = np.random.SeedSequence(seed, spawn_key=(_SPAWN_KEY, stream))
    except (TypeError, ValueError) as error:
        raise type(error)(f"seed must be None or an integer from 0 up, got {seed!r}") from None
    return np.random.default_rng(sequence)


class Camera:
    """A Pipeline and the image at `path` that it serves. `space` is that of its results."""

    def __init__(self, space: Space[Any], path: Path, pipeline: Pipeline, layout: Layout | None):
        self.path, self.pipeline = path, pipeline
        self.source = require_box(pick(space, path), _USER)
        self.space = output_box(pipeline, self.source, layout, _USER)
        # A batch of 2-D frames has three axes, so the layout cannot stay implicit.
        self.layout = "HW" if layout is None and len(self.source.shape) == 2 else layout
        self.pools = pipeline._pools

    def frames(self, observation: Any) -> NDArray[Any]:
        """Its part of an observation or of a batch, in the dtype that the space declares."""
        return cast(pick(observation, self.path), self.source.dtype, self.path)

    def run(self, frames: Any, previous: Any, rng: Any) -> NDArray[Any]:
        """The Pipeline's result. Without `previous`, a max_pool step sees `frames` twice."""
        if self.pools:
            first = frames if previous is None else previous
            return self.pipeline(first, frames, layout=self.layout, rng=rng)
        return self.pipeline(frames, layout=self.layout, rng=rng)


class Transform:
    """Runs Pipelines on the cameras of an observation, or of a batch of observations."""

    def __init__(
        self,
        env: Any,
        space: Space[Any],
        pipeline: Pipelines,
        key: Key,
        layout: Layout | None,
        seed: int | None,
    ):
        chosen = dict(_by_path(space, pipeline, key))
        self.cameras = [
            _camera(space, path, each, layout, is_alone=len(chosen) == 1)
            for path, each in chosen.items()
        ]
        self.space = replace_spaces(space, {camera.path: camera.space for camera in self.cameras})
        self.pools = any(camera.pools for camera in self.cameras)
        # The kind "none" counts too: the seeded lines of the wrappers above depend on this count.
        random_cameras = sum(each._has_random_step for each in chosen.values())
        self.is_random, self._shares_draws = random_cameras > 0, random_cameras > 1
        self._stream = _count_random_wrappers(env)
        self.seed(seed)

    def seed(self, seed: int | Sequence[int] | None) -> None:
        rng = generator(seed, self._stream)
        self.rng = rng if self.is_random else None

    def run(self, observation: Any, previous: Frames) -> Frames:
        """Each camera's result. `previous` has what `remember` gave, or nothing."""
        results, rng = {}, self.same_for_all(self.rng)
        for camera in self.cameras:
            frames = camera.frames(observation)
            results[camera.path] = camera.run(frames, previous.get(camera.path), rng)
        return results

    def same_for_all(self, rng: Any) -> Any:
        """An `rng` that gives each camera the same draws, so that colour and depth stay aligned."""
        if self._shares_draws and isinstance(rng, np.random.Generator):
            return rng.bit_generator.random_raw()
        return rng

    def remember(self, observation: Any) -> Frames:
        """Copies of the frames that the next observation is to be pooled with."""
        return {each.path: each.frames(observation).copy() for each in self.cameras if each.pools}

    def fit(self, result: Any, space: Space[Any]) -> Any:
        """`result`, if each camera's frames fit `space`."""
        changed = {}
        for camera in self.cameras:
            box, frames = pick(space, camera.path), pick(result, camera.path)
            if (fitting := fit(frames, box.shape, box.dtype, camera.path)) is not frames:
                changed[camera.path] = fitting
        return replace(result, changed) if changed else result


def to_steps(pipeline: Any) -> Any:
    """Pipelines as plain lists, which JSON can carry."""
    if isinstance(pipeline, Mapping):
        return {key: to_steps(each) for key, each in pipeline.items()}
    return (
        [list(step) for step in pipeline._steps()] if isinstance(pipeline, Pipeline) else pipeline
    )


def _by_path(
    space: Space[Any], pipeline: Any, key: Key, path: Path = ()
) -> Iterator[tuple[Path, Pipeline]]:
    if isinstance(pipeline, Mapping):
        if key is not None:
            raise TypeError(f"a dict of Pipelines names its own keys, but key is {key!r}")
        for name in require_keys(space, path, list(pipeline), _USER):
            yield from _by_path(space, pipeline[name], None, (*path, name))
        return
    pipeline = rebuild(pipeline) if isinstance(pipeline, list) else pipeline  # From `to_steps`.
    if not isinstance(pipeline, Pipeline):
        name = name_leaf(path).replace("observation", "pipeline", 1)
        raise TypeError(f"{name} must be a framewarp.Pipeline or a dict of them, got {pipeline!r}")
    if not path and key is None:
        select(space, None, _USER)
    for each in [path] if path else paths_of(space, key, _USER):
        yield each, pipeline


def _camera(
    space: Space[Any], path: Path, pipeline: Pipeline, layout: Layout | None, *, is_alone: bool
) -> Camera:
    if not path:
        return Camera(space, path, pipeline, layout)
    part, keys = pick(space, path), list(pick(space, path[:-1]))
    where = f"{name_leaf(path)}, one of the keys {keys}"
    if not isinstance(part, Box) or len(part.shape) < 2:
        hint = "; nest the Pipelines as the space is nested" if isinstance(part, Dict) else ""
        kind = ValueError if isinstance(part, Box) else TypeError
        raise kind(f"{_USER} needs an image at {where}, but its space is {part}{hint}")
    try:
        # One layout is for the cameras that leave a choice, which 2-D depth beside them does not.
        return Camera(space, path, pipeline, layout if is_alone or len(part.shape) > 2 else None)
    except (TypeError, ValueError) as error:
        raise type(error)(f"at {where}: {error}") from None


def _count_random_wrappers(env: Any) -> int:
    """Tells the wrappers of a chain apart, so that one seed gives each its own draws."""
    count = 0
    while isinstance(env, Wrapper | VectorWrapper):
        transform = vars(env).get("_fw_transform")
        count += transform is not None and transform.is_random
        env = env.env
    return count
