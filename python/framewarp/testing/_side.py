"""One of the two envs of a comparison, behind one interface for each kind of env."""

import copy
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from framewarp import _gymnasium
from framewarp.testing._values import snapshot

#: What a call gave, by field.
Results = dict[str, Any]

_RESET = ("observation", "info")
_STEP = ("observation", "reward", "terminated", "truncated", "info")
_SB3_STEP = ("observation", "reward", "done", "info")
SPACES = ("action_space", "observation_space")
FIELDS = (*SPACES, *_STEP, "done")


class Side:
    """The env that `make` gives, with its own copy of the global random generators.

    Envs that draw from those would otherwise take turns at one stream, and so never agree.
    """

    def __init__(self, name: str, make: Callable[[], Any], seed: int) -> None:
        self.name = name
        self.seconds = {"reset": 0.0, "step": 0.0}
        self._random_states = (
            random.Random(seed).getstate(),
            np.random.RandomState(seed).get_state(legacy=False),
        )
        with self._running("factory"):
            self.env = make()
        self.is_sb3 = hasattr(self.env, "step_async") and hasattr(self.env, "env_method")
        if self.is_sb3:
            self.kind = f"a Stable-Baselines3 VecEnv of {self.env.num_envs}"
        elif isinstance(self.env, VectorEnv):
            self.kind = f"a vector env of {self.env.num_envs}"
        elif hasattr(self.env, "step"):
            _gymnasium.require_env(self.env, f"the {name}")
            self.kind = "a single env"
        else:
            raise TypeError(
                f"the {name}'s factory gave a {type(self.env).__name__}; it must return the env "
                "itself: a Gymnasium env or vector env, or a Stable-Baselines3 VecEnv"
            )

    def spaces(self) -> Results:
        return {field: snapshot(getattr(self.env, field)) for field in SPACES}

    def actions(self, seed: int) -> gym.Space[Any]:
        """A space to draw actions from. It is a copy, since the env may draw from its own."""
        space: gym.Space[Any] = copy.deepcopy(self.env.action_space)
        if self.is_sb3:
            space = batch_space(space, self.env.num_envs)
        space.seed(seed)
        return space

    def start(self, seed: int) -> Results:
        """The first reset. It is not timed, as it may load what later ones need not."""
        with self._running("reset"):
            self.env.action_space.seed(seed)
            if self.is_sb3:
                self.env.seed(seed)
                return {"observation": snapshot(self.env.reset())}
            return self._named("reset", self.env.reset(seed=seed))

    def step(self, action: Any) -> Results:
        return self._timed("step", copy.deepcopy(action))

    def reset(self, ended: Any) -> Results:
        if isinstance(self.env, VectorEnv):
            return self._timed("reset", options={"reset_mask": ended.copy()})
        return self._timed("reset")

    def awaiting_reset(self, stepped: Results) -> Any:
        """Whether the env, or each env of a vector, has ended and will not reset itself."""
        if self.is_sb3 or (
            isinstance(self.env, VectorEnv)
            and self.env.metadata.get("autoreset_mode") not in (AutoresetMode.DISABLED, "Disabled")
        ):
            return np.False_
        return np.logical_or(stepped["terminated"], stepped["truncated"])

    def close(self) -> None:
        with self._running("close"):
            self.env.close()

    def _timed(self, call: str, *args: Any, **options: Any) -> Results:
        method = getattr(self.env, call)
        with self._running(call):
            start = time.perf_counter()
            values = method(*args, **options)
            self.seconds[call] += time.perf_counter() - start
            return self._named(call, values)

    def _named(self, call: str, values: Any) -> Results:
        if call == "reset":
            pairs = zip(_RESET, _gymnasium.started(values), strict=True)
        elif self.is_sb3:
            pairs = zip(_SB3_STEP, values, strict=True)
        else:
            pairs = zip(_STEP, _gymnasium.stepped(values), strict=True)
        return {field: snapshot(value) for field, value in pairs}

    @contextmanager
    def _running(self, call: str) -> Iterator[None]:
        callers = _swap_random_states(self._random_states)
        try:
            yield
        except Exception as error:
            note = f"This came from the {self.name}'s {call}."
            error.__notes__ = [*getattr(error, "__notes__", []), note]  # 3.10 has no add_note.
            raise
        finally:
            self._random_states = _swap_random_states(callers)


def _swap_random_states(states: tuple[Any, Any]) -> tuple[Any, Any]:
    before = random.getstate(), np.random.get_state(legacy=False)  # noqa: NPY002
    random.setstate(states[0])
    np.random.set_state(states[1])  # noqa: NPY002
    return before
