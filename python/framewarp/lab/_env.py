"""An adapter from `deepmind_lab.Lab` to Gymnasium."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from framewarp._checks import whole_number

_SCREEN = "RGB_INTERLEAVED"
_SEED_LIMIT = 2**31  # Lab keeps its seed in a C int.


class LabEnv(gym.Env[NDArray[np.uint8], ArrayLike]):
    """Steps a `deepmind_lab.Lab`, made with the observation `RGB_INTERLEAVED`, frame by frame.

    An action is one integer for each entry of the level's `action_spec()`. An episode terminates
    when the level stops, and is truncated after `max_steps` steps.
    """

    def __init__(self, lab: Any, *, max_steps: int = 3600):
        whole_number("max_steps", max_steps, least=1)
        if not hasattr(lab, "observation_spec"):
            raise TypeError(f"lab must be a deepmind_lab.Lab, got {lab!r}")
        shapes = {spec["name"]: spec["shape"] for spec in lab.observation_spec()}
        if _SCREEN not in shapes:
            raise ValueError(f"lab must offer the observation {_SCREEN}, but has {list(shapes)}")
        self.lab = lab
        self.max_steps = max_steps
        self.observation_space = Box(0, 255, tuple(shapes[_SCREEN]), np.uint8)
        actions = lab.action_spec()
        self._low = np.array([action["min"] for action in actions], np.intc)
        self._high = np.array([action["max"] for action in actions], np.intc)
        self.action_space = Box(self._low, self._high, dtype=np.intc)
        self._screen: NDArray[np.uint8] | None = None
        self._steps = 0
        self._is_closed = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.uint8], dict[str, Any]]:
        """Start an episode. `options={"episode": n}` loads that episode of the level."""
        super().reset(seed=seed)
        if seed is None or seed >= _SEED_LIMIT:
            # Left alone, Lab would pick a seed that the first `reset(seed=...)` does not decide.
            seed = int(self.np_random.integers(_SEED_LIMIT))
        if options and "episode" in options:
            self.lab.reset(episode=options["episode"], seed=seed)
        else:
            self.lab.reset(seed=seed)
        self._steps = 0
        self._screen = self._read_screen()
        return self._screen.copy(), {}

    def step(
        self, action: ArrayLike
    ) -> tuple[NDArray[np.uint8], float, bool, bool, dict[str, Any]]:
        if self._screen is None or not self.lab.is_running():
            raise gym.error.ResetNeeded("the level is not running; call reset() before step()")
        reward = float(self.lab.step(self._checked(action), num_steps=1))
        self._steps += 1
        terminated = not self.lab.is_running()
        if not terminated:  # A level that has stopped shows nothing, so its last screen repeats.
            self._screen = self._read_screen()
        return self._screen.copy(), reward, terminated, bool(self._steps >= self.max_steps), {}

    def close(self) -> None:
        if not self._is_closed:  # A closed Lab may not be closed again.
            self._is_closed = True
            self.lab.close()

    def _read_screen(self) -> NDArray[np.uint8]:
        observations = self.lab.observations()
        if _SCREEN not in observations:
            raise ValueError(
                f"lab must be made with {_SCREEN!r} among its observations, "
                f"but has {list(observations)}"
            )
        return np.array(observations[_SCREEN])

    def _checked(self, action: ArrayLike) -> NDArray[np.intc]:
        """Lab's behaviour is undefined for an action outside its specification."""
        values = np.asarray(action)
        if (
            values.shape != self._low.shape
            or values.dtype.kind not in "biuf"
            or not np.all((self._low <= values) & (values <= self._high))
            or np.any(values % 1)
        ):
            raise ValueError(f"action must be whole numbers in {self.action_space}, got {action!r}")
        return values.astype(np.intc)
