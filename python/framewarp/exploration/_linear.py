"""A value that ramps with the step count, and random actions with that probability."""

import math
from copy import deepcopy
from numbers import Real
from typing import Any

import gymnasium as gym
import numpy as np


class LinearSchedule:
    """`epsilon` goes in a line from `eps_begin` at step 0 to `eps_end` at `nsteps`, and stays.

    >>> schedule = LinearSchedule(1.0, 0.0, 8)
    >>> schedule.update(2)
    >>> schedule.epsilon
    0.75
    """

    def __init__(self, eps_begin: float, eps_end: float, nsteps: float):
        self.eps_begin = _finite("eps_begin", eps_begin)
        self.eps_end = _finite("eps_end", eps_end)
        if _finite("nsteps", nsteps) <= 0:
            raise ValueError(f"nsteps must be above 0, got {nsteps}")
        self.nsteps = nsteps
        self.epsilon = self.eps_begin

    def update(self, t: float) -> None:
        """Set `epsilon` to its value at step `t`."""
        t = _finite("t", t)
        if t < 0:
            raise ValueError(f"t must not be negative, got {t:g}")
        # In `np.linspace`'s order of operations, to equal a ramp that was built with it.
        slope = (self.eps_end - self.eps_begin) / float(self.nsteps)
        self.epsilon = t * slope + self.eps_begin if t < self.nsteps else self.eps_end


class LinearExploration(LinearSchedule):
    """A `LinearSchedule` whose `epsilon` is the probability of a random action.

    Every draw comes from `seed`. The generators of `env` and its action space are not touched.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        eps_begin: float,
        eps_end: float,
        nsteps: float,
        *,
        seed: int | None = None,
    ):
        super().__init__(eps_begin, eps_end, nsteps)
        for name, value in (("eps_begin", eps_begin), ("eps_end", eps_end)):
            if not 0 <= value <= 1:
                raise ValueError(f"{name} must be a probability, from 0 to 1, got {value}")
        self._rng = np.random.default_rng(seed)
        self._actions = deepcopy(env.action_space)
        self._actions.seed(int(self._rng.integers(2**63)))

    def get_action(self, best_action: Any) -> Any:
        """A sample of the action space with probability `epsilon`, and otherwise `best_action`."""
        return self._actions.sample() if self._rng.random() < self.epsilon else best_action


def _finite(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, got {value}")
    return float(value)
