"""The Harlow task's observation: which object is on the left, and which on the right."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike, NDArray

from framewarp._checks import whole_number
from framewarp.wrappers._arguments import require_box
from framewarp.wrappers._stored import Stored

# The weights 0.2125, 0.7154 and 0.0721 as integers, so that equal brightness compares equal.
_WEIGHTS = np.array([2125, 7154, 721], np.int64)
_SIDES = ("left", "right")


class HarlowEncoder:
    """Turns an RGB frame that shows two objects into two one-hot rows, left then right.

    `margins` are the rows cut from top and bottom, and the columns cut from each side. An object is
    known by the mean brightness of its half, and each side numbers objects as it first sees them.

    >>> encoder = HarlowEncoder()
    >>> frame = np.zeros((80, 80, 3), np.uint8)
    >>> encoder(frame).tolist()
    [[1.0, 0.0], [1.0, 0.0]]
    >>> frame[:, 40:] = 255
    >>> encoder(frame).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """

    def __init__(self, num_objects: int = 2, *, margins: tuple[int, int] = (30, 18)):
        whole_number("num_objects", num_objects, least=1)
        sizes = np.asarray(margins)
        if sizes.shape != (2,) or sizes.dtype.kind not in "iu":
            raise TypeError(f"margins must be two integers, (rows, columns), got {margins!r}")
        if sizes.min() < 0:
            raise ValueError(f"margins must not be negative, got {margins!r}")
        self.num_objects = int(num_objects)
        self.margins = (int(sizes[0]), int(sizes[1]))
        self.reset()

    def reset(self) -> None:
        """Forget the objects seen so far."""
        self._numbers: list[dict[Fraction, int]] = [{} for _ in _SIDES]

    def __call__(self, frame: ArrayLike, choosing: bool = True) -> NDArray[np.float32]:
        """The (2, num_objects) code of `frame`. Unless `choosing`, zeros, and nothing is seen."""
        halves = self._halves(np.asarray(frame))
        code = np.zeros((2, self.num_objects), np.float32)
        if not choosing:
            return code
        identities = [_brightness(half) for half in halves]
        for side, numbers, identity in zip(_SIDES, self._numbers, identities, strict=True):
            if identity not in numbers and len(numbers) == self.num_objects:
                raise ValueError(
                    f"the {side} half shows one object more than num_objects={self.num_objects}; "
                    "raise it, forget the old objects, or encode only while the agent is choosing"
                )
        for row, numbers, identity in zip(code, self._numbers, identities, strict=True):
            row[numbers.setdefault(identity, len(numbers))] = 1
        return code

    def _halves(self, frame: NDArray[Any]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        if frame.dtype != np.uint8:
            raise TypeError(f"frame must have dtype uint8, got {frame.dtype}")
        if frame.ndim != 3 or frame.shape[2] != 3:
            raise ValueError(f"frame must have the shape (height, width, 3), got {frame.shape}")
        (height, width), (rows, columns) = frame.shape[:2], self.margins
        if height - 2 * rows < 1 or width - 2 * columns < 2:
            raise ValueError(f"margins={self.margins} leave no two halves of a {frame.shape} frame")
        band = frame[rows : height - rows]
        return band[:, columns : width // 2], band[:, width // 2 : width - columns]


def _brightness(half: NDArray[np.uint8]) -> Fraction:
    return Fraction(int(half.sum(axis=(0, 1), dtype=np.int64) @ _WEIGHTS), half.size)


class HarlowObservation(Stored, gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Replaces RGB observations with their `HarlowEncoder` code.

    `choosing(action)` says whether the agent is choosing on a step; by default it always is. Other
    steps and resets give zeros. Objects keep their numbers across episodes unless `forget` is set.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        *,
        choosing: Callable[[Any], bool] | None = None,
        num_objects: int = 2,
        margins: tuple[int, int] = (30, 18),
        forget: bool = False,
    ):
        gym.Wrapper.__init__(self, env)
        if choosing is not None and not callable(choosing):
            raise TypeError(f"choosing must be a function of the action, got {choosing!r}")
        self._fw_choosing = choosing
        self._fw_forget = forget
        self._fw_encoder = HarlowEncoder(num_objects, margins=margins)
        box = require_box(env.observation_space, "HarlowObservation")
        try:
            blank = self._fw_encoder(box.low, choosing=False)
        except (TypeError, ValueError) as error:
            raise ValueError(f"HarlowObservation cannot serve {box}: {error}") from None
        self.observation_space = Box(0, 1, blank.shape, np.float32)
        arguments = {"choosing": choosing, "num_objects": num_objects, "margins": margins}
        # No copy: `choosing` may be a method of something that holds the Lab.
        RecordConstructorArgs.__init__(self, **arguments, forget=forget, _disable_deepcopy=True)
        self._fw_record(**arguments, forget=forget)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        frame, info = self.env.reset(seed=seed, options=options)
        if self._fw_forget:
            self._fw_encoder.reset()
        return self._fw_encoder(frame, choosing=False), info

    def step(
        self, action: Any
    ) -> tuple[NDArray[np.float32], SupportsFloat, bool, bool, dict[str, Any]]:
        frame, reward, terminated, truncated, info = self.env.step(action)
        choosing = self._fw_choosing is None or self._fw_choosing(action)
        return self._fw_encoder(frame, choosing), reward, terminated, truncated, info

    def _fw_state(self) -> dict[str, Any]:
        return {"encoder": self._fw_encoder}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        self._fw_encoder = state["encoder"]
