"""The wrappers that repeat an action and pool the last two frames. Each has a `Skipper`."""

from __future__ import annotations

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import NDArray

from framewarp import _ale
from framewarp._ale import Recipe, Skipper
from framewarp._checks import whole_number
from framewarp._gymnasium import Stepped, require_env, started
from framewarp.wrappers._attributes import AddedAttribute, WithAddedAttributes
from framewarp.wrappers._stored import Stored


class FrameSkip(Stored, WithAddedAttributes):
    """What a `Skipper` shows of itself in a wrapper."""

    _fw_skipper: Skipper

    #: How the frames are played: "direct", "screenless" or "ordinary", fastest first.
    step_path = AddedAttribute(is_fixed=True)
    #: Why `step_path` is what it is, in words.
    step_path_reason = AddedAttribute(is_fixed=True)

    @property
    def _fw_step_path(self) -> _ale.PathName:
        return self._fw_skipper.path(self.env).name

    @property
    def _fw_step_path_reason(self) -> str:
        return self._fw_skipper.path(self.env).reason

    def _fw_state(self) -> dict[str, Any]:
        return {"frames": self._fw_skipper.state()}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        self._fw_skipper.resume(**state["frames"])


class MaxAndSkip(FrameSkip):
    """Repeats an action `skip` times, and makes one of the last two observations by a recipe."""

    def __init__(self, env: gym.Env[Any, Any], skip: int, recipe: Recipe, least: int = 1) -> None:
        name = type(self).__name__
        gym.Wrapper.__init__(self, require_env(env, name))
        self._skip = whole_number("skip", skip, least=least)  # Upstream's name.
        if env.observation_space.shape is None:
            raise ValueError(f"{name} needs a space that has a shape, got {env.observation_space}")
        _ale.warn_of_second_skip(env, name, self._skip)
        self._fw_skipper = Skipper(env, recipe)

    @property
    def _obs_buffer(self) -> NDArray[Any]:
        """Upstream's array of the two frames, the older first. Subclasses write to it."""
        if not self._fw_skipper.is_exposed:
            self._fw_skipper.expose(np.stack(self._fw_skipper.images))
        buffer: NDArray[Any] = self._fw_skipper.images
        return buffer

    @_obs_buffer.setter
    def _obs_buffer(self, buffer: NDArray[Any]) -> None:
        self._fw_skipper.expose(buffer)

    def step(self, action: Any) -> Stepped:
        """Play `skip` frames, or fewer if the episode ends."""
        skipper = self._fw_skipper
        _, reward, terminated, truncated, info, _ = skipper.play(self.env, action, self._skip)
        return skipper.observe(), reward, terminated, truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the env. Its first observation is not pooled."""
        observation, info = started(self.env.reset(seed=seed, options=options))
        image = self._fw_skipper.start_from_observation(self.env, observation)
        return image if image.ndim else copy.copy(observation), info  # A number keeps its type.

    def _fw_step_resized(self, action: Any, target: tuple[int, ...]) -> Stepped:
        """For a `Shortcut`."""
        skipper = self._fw_skipper
        _, reward, terminated, truncated, info, _ = skipper.play(self.env, action, self._skip)
        return skipper.observe(target), reward, terminated, truncated, info


class MaxAndSkipEnv(MaxAndSkip, RecordConstructorArgs):
    """Repeats each action, sums the rewards, and gives the maximum of the last two observations.

    When an episode ends inside the skip, those are older frames or black, as upstream.
    """

    __module__ = "framewarp.sb3"
    _fw_recipe = Recipe(last_slot=1, float_rewards=True)

    def __init__(self, env: gym.Env[Any, Any], skip: int = 4) -> None:
        space = require_env(env, "MaxAndSkipEnv").observation_space
        if space.shape is None or space.dtype is None:
            # Stable-Baselines3 asserts this, so it is the error that its users catch.
            raise AssertionError(f"MaxAndSkipEnv needs a space with a shape and dtype, got {space}")
        MaxAndSkip.__init__(self, env, skip, self._fw_recipe)
        self._fw_record(skip=skip)


class MaxAndSkipObservation(MaxAndSkip, gym.wrappers.MaxAndSkipObservation):
    """Repeats each action, sums the rewards, and gives the maximum of the last two observations.

    It gives what `gymnasium.wrappers.MaxAndSkipObservation` gives, for a space of any dtype.

    Args:
        env: The env.
        skip: How many frames one step plays, at least 2.
        fresh_final_frame: When an episode ends inside the skip, pool the last two frames seen; the
            reset frame counts as one. By default they are then older frames or black, as upstream.
        merge_info: Merge the infos of all the frames, later keys winning. By default the info is
            the last frame's.

    Example:
        >>> import ale_py
        >>> env = MaxAndSkipObservation(gym.make("ALE/Pong-v5", frameskip=1), skip=4)
        >>> _ = env.reset(seed=0)
        >>> env.step(0)[4]["episode_frame_number"]
        4
    """

    fresh_final_frame = AddedAttribute(is_fixed=True)
    merge_info = AddedAttribute(is_fixed=True)

    def __init__(
        self,
        env: gym.Env[Any, Any],
        skip: int = 4,
        *,
        fresh_final_frame: bool = False,
        merge_info: bool = False,
    ) -> None:
        recipe = Recipe(
            keeps="fresh" if fresh_final_frame else "last two",
            last_slot=1,
            float_rewards=True,
            merge_info=merge_info,
        )
        MaxAndSkip.__init__(self, env, skip, recipe, least=2)
        self._fw_fresh_final_frame, self._fw_merge_info = fresh_final_frame, merge_info
        self._fw_record(skip=skip, fresh_final_frame=fresh_final_frame, merge_info=merge_info)
