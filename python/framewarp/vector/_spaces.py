"""A vector env's spaces, from those of its envs."""

from typing import Any

from gymnasium import Space
from gymnasium.spaces.utils import is_space_dtype_shape_equiv
from gymnasium.vector.utils import batch_differing_spaces, batch_space

from framewarp._pool.copying import detached
from framewarp._pool.spaces import Path, leaves

Spaces = tuple[Space[Any], Space[Any]]


def action_spaces(of_each_env: list[Space[Any]]) -> Spaces:
    """The batch's space, and one env's."""
    return _common("action_space", of_each_env, advice="")


def observation_spaces(of_each_env: list[Space[Any]], mode: str | Spaces) -> Spaces:
    """The batch's space, and one env's."""
    if mode == "same":
        advice = ". If only their bounds differ, pass observation_mode='different'"
        return _common("observation_space", of_each_env, advice)
    single = mode[1] if isinstance(mode, tuple) else detached(of_each_env[0])
    for index, space in enumerate(of_each_env):
        if not is_space_dtype_shape_equiv(space, single):
            raise RuntimeError(
                f"All envs' observations must have the shape and dtype of {single}, "
                f"but env {index} has {space}"
            )
    return mode if isinstance(mode, tuple) else (batch_differing_spaces(of_each_env), single)


def _common(name: str, of_each_env: list[Space[Any]], advice: str) -> Spaces:
    wanted = _comparable(of_each_env[0])
    for index, space in enumerate(of_each_env):
        if _comparable(space) != wanted:
            raise RuntimeError(
                f"All envs must have the same {name}, but env {index} has {space} "
                f"and env 0 has {of_each_env[0]}{advice}"
            )
    single = detached(of_each_env[0])
    return batch_space(single, len(of_each_env)), single


def _comparable(space: Space[Any]) -> dict[Path, object]:
    # A custom space without `__eq__` differs even from its own copy.
    return {
        path: type(leaf) if type(leaf).__eq__ is object.__eq__ else leaf
        for path, leaf in leaves(space)
    }
