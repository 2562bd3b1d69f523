"""A stand-in for `deepmind_lab.Lab`, written from docs/users/python_api.md of google-deepmind/lab.

Where that page says a call is undefined or not allowed, the double raises. So does `observations`
once the level has stopped, as it does in the real module's source.
"""

import numpy as np

ACTIONS = [
    ("LOOK_LEFT_RIGHT_PIXELS_PER_FRAME", -512, 512),
    ("LOOK_DOWN_UP_PIXELS_PER_FRAME", -512, 512),
    ("STRAFE_LEFT_RIGHT", -1, 1),
    ("MOVE_BACK_FORWARD", -1, 1),
    ("FIRE", 0, 1),
    ("JUMP", 0, 1),
    ("CROUCH", 0, 1),
]


class Lab:
    """A level of `frames` frames. Red shows the frame's number, green the seed; a shot scores."""

    def __init__(self, level="", observations=("RGB_INTERLEAVED",), config=None, *, frames=1000):
        config = {"width": "320", "height": "240", **(config or {})}
        self._size = int(config["height"]), int(config["width"])
        self._names, self._frames = observations, frames
        self._running = self.closed = False
        self.episode = -1

    def _require(self, running=False):
        if self.closed or (running and not self._running):
            raise RuntimeError("the environment is in the wrong status for this call")

    def reset(self, episode=-1, seed=None):
        self._require()
        if seed is not None and not (type(seed) is int and seed < 2**31):
            raise ValueError("the seed must be None or fit a C int")
        self.seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
        self.episode = episode if episode >= 0 else self.episode + 1
        self._steps, self._running = 0, True

    def num_steps(self):
        return self._steps

    def is_running(self):
        return self._running and not self.closed

    def step(self, action, num_steps=1):
        self._require(running=True)
        assert action.dtype == np.intc
        assert all(low <= x <= high for x, (_, low, high) in zip(action, ACTIONS, strict=True))
        self._steps += num_steps
        self._running = self._steps < self._frames
        return float(action[4] * num_steps)

    def observation_spec(self):
        self._require()
        return [
            {"dtype": np.uint8, "name": "RGB", "shape": (3, *self._size)},
            {"dtype": np.uint8, "name": "RGB_INTERLEAVED", "shape": (*self._size, 3)},
            {"dtype": str, "name": "INSTR", "shape": ()},
        ]

    def action_spec(self):
        self._require()
        return [{"max": high, "min": low, "name": name} for name, low, high in ACTIONS]

    def observations(self):
        self._require(running=True)
        screen = np.full((*self._size, 3), (self._steps % 256, self.seed % 256, 0), np.uint8)
        offered = {"RGB": screen.transpose(2, 0, 1), "RGB_INTERLEAVED": screen, "INSTR": ""}
        return {name: offered[name] for name in self._names}

    def close(self):
        self._require()
        self.closed = True
