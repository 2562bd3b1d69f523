"""Which way to play the frames of a skip.

`AtariEnv.step` builds an RGB screen for every frame, and a frame skip throws most of them away.
Here is how to tell when leaving them out changes nothing.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeVar

import gymnasium as gym
import numpy as np

from framewarp._ale.emulator import emulator, is_stock_emulator, skips_frames
from framewarp._ale.probe import steps_as_known
from framewarp._checks import origin

PathName = Literal["direct", "screenless", "ordinary"]

_WrapperClass = TypeVar("_WrapperClass", bound=type)

# Once the first checks are over, these only hand the call on.
_IDLE_STEPS = {
    "gymnasium.wrappers.common.OrderEnforcing.step",
    "gymnasium.wrappers.common.PassiveEnvChecker.step",
}
# These must see every frame, but hand its observation on unread.
_BLIND_STEPS = {
    "gymnasium.wrappers.common.RecordEpisodeStatistics.step",
    "gymnasium.wrappers.common.TimeLimit.step",
    "gymnasium.wrappers.rendering.RecordVideo.step",
    "ray.rllib.env.wrappers.atari_wrappers.MonitorEnv.step",
    "rl_zoo3.gym_patches.PatchedTimeLimit.step",
    "stable_baselines3.common.atari_wrappers.StickyActionEnv.step",
    "stable_baselines3.common.monitor.Monitor.step",
}
_ENV_METHODS = ("step", "_get_obs", "_get_info")
_WATCHED_ENV_ATTRIBUTES = (*_ENV_METHODS, "ale", "_frameskip", "continuous")


class Path(NamedTuple):
    """The way from a frame skip down to the emulator, and why no faster one will do."""

    name: PathName
    reason: str


def blind(wrapper_class: _WrapperClass) -> _WrapperClass:
    """Marks a wrapper class whose `step` hands on the observation that it gets, unread.

    Beneath a frame skip, such a wrapper still sees every action, reward, flag and info. But its
    `step` gets None for the observation, and ALE is spared building a screen for each frame. The
    mark covers this class alone, not its subclasses. `reset` always gets a real observation.

    >>> import ale_py
    >>> from framewarp.wrappers import AtariPreprocessing
    >>> @blind
    ... class Doubled(gym.RewardWrapper):
    ...     def reward(self, reward):
    ...         return 2 * reward
    >>> AtariPreprocessing(Doubled(gym.make("ALE/Pong-v5", frameskip=1))).step_path
    'screenless'
    """
    if not (isinstance(wrapper_class, type) and issubclass(wrapper_class, gym.Wrapper)):
        raise TypeError(f"blind marks a subclass of gymnasium.Wrapper, got {wrapper_class!r}")
    if issubclass(wrapper_class, gym.ObservationWrapper):
        raise TypeError(
            f"blind cannot mark {wrapper_class.__name__}: an ObservationWrapper reads observations"
        )
    wrapper_class._framewarp_blind = True  # type: ignore[attr-defined]
    return wrapper_class


def choose_path(env: gym.Env[Any, Any]) -> Path:
    """The fastest path that gives the results of `env.step` and shows each wrapper its frames."""
    *wrappers, base = layers(env)
    if emulator(env) is None:
        return Path("ordinary", f"{type(base).__name__} is not an ALE env")
    if not _is_stock_env(base):
        return Path("ordinary", f"this {type(base).__name__} does not step as ale-py's is known to")
    busy = [wrapper for wrapper in wrappers if not _is_idle(wrapper)]
    for wrapper in busy:
        if not _is_blind(wrapper):
            return Path("ordinary", f"{type(wrapper).__name__} may read the observations")
    if busy:
        return Path("screenless", f"{type(busy[0]).__name__} must see every frame")
    if base.continuous:
        return Path("screenless", "the env translates continuous actions")
    if skips_frames(base):
        return Path("screenless", "the env skips frames itself")
    return Path("direct", "no wrapper beneath needs to see the frames")


def attributes_to_watch(env: gym.Env[Any, Any], path: PathName) -> list[tuple[Any, str]] | None:
    """The attributes on which `path` rests, with their owners. None if it cannot be taken yet."""
    *wrappers, base = layers(env)
    if path != "ordinary" and not _checks_are_over(wrappers):
        return None
    # What users replace in the middle of an episode. Each step pays for checking these.
    return [
        *((wrapper, name) for wrapper in wrappers for name in ("step", "env")),
        *((base, name) for name in _WATCHED_ENV_ATTRIBUTES),
    ]


def observes_screen(env: gym.Env[Any, Any]) -> bool:
    """Whether `env`, which is on a path other than the ordinary, observes ALE's screen as it is."""
    base: Any = env.unwrapped
    return bool(base._obs_type != "ram" and env.observation_space == base.observation_space)


def layers(env: gym.Env[Any, Any]) -> Iterator[Any]:
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def inherits_step(wrapper: Any) -> bool:
    """Whether the wrapper's `step` is the one that only hands the call on."""
    return origin(wrapper, "step") == ("gymnasium.core", "Wrapper.step")


def _checks_are_over(wrappers: list[Any]) -> bool:
    """Whether the wrappers that `gym.make` adds have seen the real steps that they check."""
    for layer in wrappers:
        if isinstance(layer, gym.wrappers.OrderEnforcing) and not layer.has_reset:
            return False
        if isinstance(layer, gym.wrappers.PassiveEnvChecker) and not (
            layer.checked_step and getattr(layer, "checked_data_reuse", True)
        ):
            return False
    return True


def _is_blind(wrapper: Any) -> bool:
    is_marked = "_framewarp_blind" in vars(type(wrapper)) and "step" not in vars(wrapper)
    return is_marked or _is_stock_wrapper(wrapper, _BLIND_STEPS)


def _is_idle(wrapper: Any) -> bool:
    return inherits_step(wrapper) or _is_stock_wrapper(wrapper, _IDLE_STEPS)


def _is_stock_wrapper(wrapper: Any, steps: set[str]) -> bool:
    # A subclass may read observations in a method that the inherited `step` calls.
    return "step" in vars(type(wrapper)) and ".".join(origin(wrapper, "step")) in steps


def _is_stock_env(base: Any) -> bool:
    return (
        type(base) is getattr(sys.modules.get("ale_py.env"), "AtariEnv", None)
        and is_stock_emulator(base.ale)
        and isinstance(getattr(base, "_action_set", None), list | tuple | np.ndarray)
        and all(origin(base, name) == ("ale_py.env", f"AtariEnv.{name}") for name in _ENV_METHODS)
        and steps_as_known(base)
    )
