"""Any Pipelines as an observation wrapper."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
from gymnasium.utils import RecordConstructorArgs

from framewarp._gymnasium import require_env
from framewarp._native import Pipeline
from framewarp._spaces import replace
from framewarp._steps import rebuild
from framewarp.wrappers._arguments import Key
from framewarp.wrappers._attributes import AddedAttribute
from framewarp.wrappers._bounds import Layout
from framewarp.wrappers._observation import CheckedObservation
from framewarp.wrappers._transform import Camera, Frames, Pipelines, Transform, to_steps


class PipelineObservation(CheckedObservation, RecordConstructorArgs):
    """Runs `pipeline` on each observation, or on the entries `key` of a Dict observation.

    For cameras that need different work, `pipeline` is a dict of Pipelines, nested as the space is.
    `layout` names the frames' trailing axes, as in a Pipeline call. A `max_pool` step pools each
    observation with the one before it in the episode. Random steps draw from the wrapper's own
    generator, which starts from `seed` and restarts from the seed of each `reset(seed=...)`.
    The cameras of one observation get the same draws.

    >>> from framewarp import presets
    >>> env = PipelineObservation(gym.make("ale_py:ALE/Pong-v5"), presets.CROP_80)
    >>> env.observation_space
    Box(0, 255, (80, 80, 1), uint8)
    """

    pipeline = AddedAttribute(is_fixed=True)

    def __init__(
        self,
        env: gym.Env[Any, Any],
        pipeline: Pipelines,
        *,
        key: Key = None,
        layout: Layout | None = None,
        seed: int | None = None,
    ):
        gym.ObservationWrapper.__init__(self, require_env(env, "PipelineObservation"))
        self._fw_transform = Transform(env, env.observation_space, pipeline, key, layout, seed)
        self._fw_previous: Frames = {}
        self.observation_space = self._fw_transform.space
        if split := _split_off_resize(self._fw_transform.cameras[0]):
            target, self._fw_rest = split
            self._fw_offer_resize(target, self.observation_space)
        self._fw_record(pipeline=to_steps(pipeline), key=deepcopy(key), layout=layout, seed=seed)

    def observation(self, observation: Any) -> Any:
        transform = self._fw_transform
        results = transform.run(observation, self._fw_previous)
        if transform.pools:
            self._fw_previous = transform.remember(observation)
        return replace(observation, results)

    def _fw_after_resize(self, image: Any) -> Any:
        return self._fw_rest(image, rng=self._fw_transform.rng)

    def _fw_start_episode(self, seed: int | None) -> None:
        if seed is not None:
            self._fw_transform.seed(seed)
        self._fw_previous = {}

    def _fw_fit(self, result: Any) -> Any:
        return self._fw_transform.fit(result, self.observation_space)

    def _fw_state(self) -> dict[str, Any]:
        return {"rng": self._fw_transform.rng, "previous": self._fw_previous}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        self._fw_transform.rng, self._fw_previous = state["rng"], state["previous"]


def _split_off_resize(camera: Camera) -> tuple[tuple[int, ...], Pipeline] | None:
    """If the Pipeline starts with an area resize of RGB frames: its shape, and the rest."""
    steps = camera.pipeline._steps()
    is_rgb = camera.source.shape[2:] == (3,) and camera.layout in (None, "HWC")
    if camera.path or camera.pools or not is_rgb or not steps:
        return None
    name, arguments = steps[0]
    if name != "resize" or arguments["method"] != "area":
        return None
    return (*arguments["size"], 3), rebuild(steps[1:])
