"""The last few observations as one."""

from collections import deque
from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers.utils import create_zero_array
from numpy.typing import NDArray

from framewarp._native import push_frame
from framewarp.wrappers._atari import AtariPreprocessing
from framewarp.wrappers._spaces import gather


def check_stack_size(stack_size: int) -> None:
    if not np.issubdtype(type(stack_size), np.integer):
        raise TypeError(f"stack_size must be an integer, got {stack_size!r}")
    if stack_size < 1:
        raise ValueError(f"stack_size must be at least 1, got {stack_size}")


def read_padding(padding_type: Any, space: gym.Space[Any]) -> tuple[str, Any]:
    """Gymnasium's `padding_type` and `padding_value` attributes for this argument."""
    if isinstance(padding_type, str) and padding_type in ("reset", "zero"):
        return padding_type, create_zero_array(space)
    if padding_type in space:
        return "_custom", deepcopy(padding_type)
    raise ValueError(
        f'padding_type must be "reset", "zero" or an observation in {space}, got {padding_type!r}'
    )


class FrameStackObservation(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Gymnasium's `FrameStackObservation`: the last `stack_size` observations, oldest first.

    `padding_type` fills the stack when an episode starts: `"reset"` repeats the first observation,
    `"zero"` is the value of the space nearest to zero, and an observation stands for itself.
    Observations are copied in and out, so neither the env nor the caller can alter the history.

    >>> env = FrameStackObservation(gym.make("CartPole-v1"), 3)
    >>> env.reset(seed=0)[0].shape
    (3, 4)
    """

    def __init__(self, env: gym.Env[Any, Any], stack_size: int, *, padding_type: Any = "reset"):
        RecordConstructorArgs.__init__(self, stack_size=stack_size, padding_type=padding_type)
        gym.Wrapper.__init__(self, env)
        check_stack_size(stack_size)
        space = env.observation_space
        self.stack_size = stack_size
        self.padding_type, self.padding_value = read_padding(padding_type, space)
        self.observation_space = batch_space(space, stack_size)

        self._size = int(stack_size)
        # A Box is kept in a ring, so that a step is one write and one copy. Other spaces are kept
        # in a queue.
        self._ring: NDArray[Any] | None = None
        if isinstance(space, Box):
            self._ring = np.empty((self._size, *space.shape), space.dtype)
        self._slots = np.arange(2 * self._size) % self._size
        self._newest = 0
        self._queue: deque[Any] = deque(maxlen=self._size)
        self._refill(self.padding_value)

    @property
    def stacked_obs(self) -> Any:
        """A copy of the current stack."""
        if self._ring is not None:
            oldest = self._newest + 1
            return self._ring.take(self._slots[oldest : oldest + self._size], 0)
        return deepcopy(gather(self.env.observation_space, self._queue))

    @property
    def obs_queue(self) -> deque[Any]:
        """The history itself, which users alter to rewind. From now on it replaces the ring."""
        if self._ring is not None:
            self._queue.extend(self.stacked_obs)
            self._ring = None
        return self._queue

    @obs_queue.setter
    def obs_queue(self, queue: deque[Any]) -> None:
        self._queue, self._ring = queue, None

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        env = self.env
        if type(env) is AtariPreprocessing and env._shortcut is not None and self._ring is not None:
            newest = (self._newest + 1) % self._size
            stepped = env._shortcut.step(action, self._ring, newest)
            if stepped is not None:
                self._newest = newest
                return stepped
        observation, reward, terminated, truncated, info = env.step(action)
        ring = self._ring
        if ring is None:
            self._queue.append(deepcopy(observation))
            return self.stacked_obs, reward, terminated, truncated, info
        newest = self._newest = (self._newest + 1) % self._size
        stack = push_frame(ring, newest, observation)
        if stack is None:
            frame = np.asarray(observation)
            if (frame.shape, frame.dtype) != (ring.shape[1:], ring.dtype):
                # This refuses what an assignment would silently broadcast or truncate.
                frame = gather(self.env.observation_space, [observation])[0]
            ring[newest] = frame
            stack = self.stacked_obs
        return stack, reward, terminated, truncated, info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        observation = deepcopy(observation)
        if self.padding_type == "reset":
            self.padding_value = observation
        self._refill(observation)
        return self.stacked_obs, info

    def _refill(self, newest: Any) -> None:
        observations = [self.padding_value] * (self._size - 1) + [newest]
        if self._ring is None:
            self._queue.extend(observations)
        else:
            self._ring[...] = gather(self.env.observation_space, observations)
            self._newest = self._size - 1
