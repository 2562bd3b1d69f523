"""Pipelines on the observations of PettingZoo's envs, Parallel and AEC."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from copy import deepcopy
from operator import itemgetter
from typing import Any

import numpy as np
from gymnasium.spaces import Space

from framewarp._require import require
from framewarp._spaces import fit, pick, replace
from framewarp.wrappers._arguments import Key
from framewarp.wrappers._bounds import Layout
from framewarp.wrappers._stored import Stored
from framewarp.wrappers._transform import Camera, Frames, Pipelines, Transform, generator, to_steps

require(__name__, "PettingZoo", "1.25")

from pettingzoo import AECEnv, ParallelEnv  # noqa: E402
from pettingzoo.utils.wrappers import BaseParallelWrapper, BaseWrapper  # noqa: E402

__all__ = ["AECPipelineObservation", "ParallelPipelineObservation", "PipelineObservation"]

_ByAgent = dict[Any, Any]


class PipelineObservation(Stored):
    """Runs `pipeline` on each agent's observation, in a Parallel or an AEC env.

    The arguments are those of `framewarp.wrappers.PipelineObservation`. The result is a
    `ParallelPipelineObservation` or an `AECPipelineObservation`, whichever fits `env`; to subclass
    the wrapper, take one of those. Agents may differ in their spaces, and may come and go.
    """

    _fw_serves: type = object

    def __new__(cls, env: Any = None, *arguments: Any, **options: Any) -> "PipelineObservation":
        if cls is not PipelineObservation:
            return super().__new__(cls)
        for kind in ParallelPipelineObservation, AECPipelineObservation:
            if isinstance(env, kind._fw_serves):
                return super().__new__(kind)
        raise TypeError(f"env must be a PettingZoo ParallelEnv or AECEnv, got {env!r}")

    def __init__(
        self,
        env: Any,
        pipeline: Pipelines,
        *,
        key: Key = None,
        layout: Layout | None = None,
        seed: int | None = None,
    ):
        if not isinstance(self, BaseParallelWrapper | BaseWrapper):
            raise TypeError("subclass ParallelPipelineObservation or AECPipelineObservation")
        if not isinstance(env, self._fw_serves):
            raise TypeError(f"env must be a PettingZoo {self._fw_serves.__name__}, got {env!r}")
        self.env: Any
        super().__init__(env)  # type: ignore[call-arg]
        self._fw_record(pipeline=to_steps(pipeline), key=deepcopy(key), layout=layout, seed=seed)
        self._fw_stream = _count_wrappers(env)
        self._fw_rng = generator(seed, self._fw_stream)
        #: Each agent's space beneath, and what was made for it.
        self._fw_transforms: dict[Hashable, tuple[Space[Any], Transform]] = {}
        self._fw_previous: dict[Hashable, Frames] = {}
        self._fw_possible = set(getattr(env, "possible_agents", ()))
        for agent in getattr(env, "possible_agents", ()):
            self._fw_transform(agent)

    def observation_space(self, agent: Any) -> Space[Any]:
        return self._fw_transform(agent).space

    @property
    def observation_spaces(self) -> dict[Any, Space[Any]]:
        """PettingZoo's older form, which would otherwise show the spaces beneath."""
        return {agent: self.observation_space(agent) for agent in self.env.possible_agents}

    def _fw_transform(self, agent: Hashable) -> Transform:
        space = self.env.observation_space(agent)
        known, transform = self._fw_transforms.get(agent, (None, None))
        if transform is None or not (known is space or known == space):
            pipeline, key, layout = itemgetter("pipeline", "key", "layout")(self._fw_arguments)
            try:
                # Its own generator is not used: ours serves all agents.
                transform = Transform(None, space, pipeline, key, layout, seed=0)
            except (TypeError, ValueError) as error:
                raise type(error)(f"for the agent {agent!r}: {error}") from None
        self._fw_transforms[agent] = space, transform
        return transform

    def _fw_run(self, observations: _ByAgent, rng: Any) -> _ByAgent:
        """New observations. Agents whose cameras are alike make one batch for each camera."""
        teams: dict[Hashable, tuple[Transform, list[Hashable]]] = {}
        for agent in observations:
            transform = self._fw_transform(agent)
            kind = tuple((c.path, c.source.shape, c.source.dtype) for c in transform.cameras)
            teams.setdefault(kind, (transform, []))[1].append(agent)
        results: dict[Hashable, Frames] = defaultdict(dict)
        for transform, agents in teams.values():
            team_rng = transform.same_for_all(rng)
            for camera in transform.cameras:
                frames = {agent: _frames(agent, camera, observations[agent]) for agent in agents}
                previous = self._fw_batch_before(camera, frames) if camera.pools else None
                batch = camera.run(_batch([*frames.values()]), previous, team_rng)
                for agent, result in zip(agents, batch, strict=True):
                    results[agent][camera.path] = result
        return {agent: replace(each, results[agent]) for agent, each in observations.items()}

    def _fw_batch_before(self, camera: Camera, frames: _ByAgent) -> Any:
        """What to pool `frames` with. An agent's first frame is pooled with itself."""
        seen = self._fw_previous
        return _batch([seen.get(agent, {}).get(camera.path, now) for agent, now in frames.items()])

    def _fw_start_episode(self, seed: int | None) -> None:
        if seed is not None:
            self._fw_rng = generator(seed, self._fw_stream)
        self._fw_previous = {}

    def _fw_forget_those_who_left(self) -> None:
        """An env may go on making agents for ever."""
        present = set(self.env.agents)
        for agent in self._fw_previous.keys() - present:
            del self._fw_previous[agent]
        for agent in self._fw_transforms.keys() - present - self._fw_possible:
            del self._fw_transforms[agent]

    def _fw_state(self) -> dict[str, Any]:
        return {"rng": self._fw_rng, "previous": self._fw_previous}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        self._fw_rng, self._fw_previous = state["rng"], state["previous"]


class ParallelPipelineObservation(PipelineObservation, BaseParallelWrapper):  # type: ignore[misc]
    """`PipelineObservation` for a Parallel env. Agents with one shape of frame share a call."""

    _fw_serves = ParallelEnv

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[_ByAgent, _ByAgent]:
        observations, infos = self.env.reset(seed=seed, options=options)
        self._fw_start_episode(seed)
        return self._fw_show(observations, ()), infos

    def step(self, actions: _ByAgent) -> tuple[_ByAgent, _ByAgent, _ByAgent, _ByAgent, _ByAgent]:
        observations, rewards, terminations, truncations, infos = self.env.step(actions)
        return self._fw_show(observations, terminations), rewards, terminations, truncations, infos

    def _fw_show(self, observations: _ByAgent, played: Collection[Hashable]) -> _ByAgent:
        # The API allows other entries beside the agents', such as "common".
        agents = self._fw_possible.union(self.env.agents, played)
        seen = {a: each for a, each in observations.items() if a in agents and each is not None}
        results = self._fw_run(seen, self._fw_rng)
        for agent, observation in seen.items():
            self._fw_previous[agent] = self._fw_transforms[agent][1].remember(observation)
        self._fw_forget_those_who_left()
        return {a: results[a] if a in seen else deepcopy(each) for a, each in observations.items()}


class AECPipelineObservation(PipelineObservation, BaseWrapper):  # type: ignore[misc]
    """`PipelineObservation` for an AEC env.

    `observe` changes nothing, so it does not matter who looks, or how often. A `max_pool` step
    pools with what the agent saw when it last acted.
    """

    _fw_serves = AECEnv
    #: With an agent's place, it seeds what that agent sees until the next step.
    _fw_turn_seed = 0

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.env.reset(seed=seed, options=options)
        self._fw_start_episode(seed)
        self._fw_start_turn()

    def step(self, action: Any) -> None:
        # Before the first reset there is no agent, and the env says so when it is stepped.
        agent, seen = getattr(self.env, "agent_selection", None), None
        if agent in getattr(self.env, "agents", ()) and (ours := self._fw_transform(agent)).pools:
            observation = self.env.observe(agent)
            seen = None if observation is None else ours.remember(observation)
        self.env.step(action)
        if seen is not None:
            self._fw_previous[agent] = seen
        self._fw_start_turn()

    def observe(self, agent: Any) -> Any:
        observation, agents = self.env.observe(agent), self.env.agents
        if observation is None:
            return None
        place = agents.index(agent) if agent in agents else len(agents)
        return self._fw_run({agent: observation}, (self._fw_turn_seed, place))[agent]

    def _fw_start_turn(self) -> None:
        self._fw_turn_seed = self._fw_rng.bit_generator.random_raw()
        self._fw_forget_those_who_left()

    def _fw_state(self) -> dict[str, Any]:
        return {**super()._fw_state(), "turn_seed": self._fw_turn_seed}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        super()._fw_resume(state)
        self._fw_turn_seed = state["turn_seed"]


def _frames(agent: Hashable, camera: Camera, observation: Any) -> Any:
    box = camera.source
    try:
        return fit(pick(observation, camera.path), box.shape, box.dtype, camera.path)
    except (TypeError, ValueError) as error:
        raise type(error)(f"for the agent {agent!r}: {error}") from None


def _batch(frames: list[Any]) -> Any:
    return frames[0][None] if len(frames) == 1 else np.stack(frames)


def _count_wrappers(env: Any) -> int:
    """Tells stacked wrappers apart, so that one seed does not give them all the same draws."""
    count = 0
    while isinstance(env, ParallelEnv | AECEnv):
        count += isinstance(env, PipelineObservation)
        env = vars(env).get("env", vars(env).get("aec_env"))
    return count
