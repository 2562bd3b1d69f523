"""Refuses an old Gymnasium, and envs of the old Gym API, with words on what to do.

Each package that needs Gymnasium imports this first, before a missing name can fail less clearly.
"""

from typing import Any

import gymnasium as gym

if tuple(map(int, gym.__version__.split(".")[:2])) < (1, 1):
    raise ImportError(
        f"framewarp's wrappers need Gymnasium 1.1 or later, and {gym.__version__} is installed. "
        "Run `pip install -U gymnasium`; docs/migration.md has the edits that a script then needs"
    )

Stepped = tuple[Any, Any, Any, Any, dict[str, Any]]

_ADVICE = (
    "Port the env to Gymnasium, or wrap it in Shimmy's GymV21CompatibilityV0 "
    "(GymV26CompatibilityV0 for Gym 0.26)"
)


def require_env(env: Any, user: str) -> gym.Env[Any, Any]:
    """`env`, if it is one of Gymnasium's. `user` names who asks."""
    if isinstance(env, gym.Env):
        return env
    if any(base.__module__ == "gym.core" for base in type(env).__mro__):
        raise TypeError(f"{user} needs a Gymnasium env, got {env} of the old Gym. {_ADVICE}")
    raise TypeError(f"{user} needs env to be a gymnasium.Env, got {env!r}")


def stepped(result: Any) -> Stepped:
    """What an env's `step` returned, if that is five values."""
    if len(result) != 5:
        raise ValueError(
            f"the env's step returned {len(result)} values, but must return observation, reward, "
            f"terminated, truncated and info; the old Gym API has one `done`. {_ADVICE}"
        )
    return result  # type: ignore[no-any-return]


def started(result: Any) -> tuple[Any, dict[str, Any]]:
    """What an env's `reset` returned, if that is an observation and an info."""
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise ValueError(
            f"the env's reset returned a {type(result).__name__}, but must return an observation "
            f"and an info; the old Gym API returns the observation alone. {_ADVICE}"
        )
    return result[0], result[1]
