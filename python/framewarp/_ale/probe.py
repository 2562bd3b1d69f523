"""How the installed ale-py steps, found by running its code on symbols."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, NoReturn

import numpy as np

_OBSERVATION_GETTERS = {"rgb": "getScreenRGB", "grayscale": "getScreenGrayscale", "ram": "getRAM"}


def steps_as_known(base: Any) -> bool:
    """Whether this ale-py's `AtariEnv.step` does what `Direct` does, and nothing more.

    We run it on symbols in place of an emulator and an action. It fails if it branches on one, or
    reads an attribute that we do not know. So a later ale-py keeps the fast paths if it can.
    """
    calls: list[str] = []
    try:
        attributes = {
            "ale": _Symbol("ale", calls),
            "_action_set": _Symbol("actions", calls),
            "_frameskip": 1,
            "_obs_type": base._obs_type,
            "continuous": False,
            "render_mode": base.render_mode,
            "sound_obs": base.sound_obs,
        }
        probe = object.__new__(type(base))
        vars(probe).update(attributes)
        result = probe.step(_Symbol("action", calls))
        get_observation = f"ale.{_OBSERVATION_GETTERS[base._obs_type]}()"
    except Exception:  # Whatever the unknown code raised, it is not the code that we know.
        return False
    act, over, truncated, _, lives, episode_frame, frame = expected_calls = [
        "ale.act(actions[action], 1.0)",
        "ale.game_over(with_truncation=False)",
        "ale.game_truncated()",
        get_observation,
        "ale.lives()",
        "ale.getEpisodeFrameNumber()",
        "ale.getFrameNumber()",
    ]
    info = f"{{'lives': {lives}, 'episode_frame_number': {episode_frame}, 'frame_number': {frame}}}"
    return (
        calls == expected_calls
        and repr(result) == f"({get_observation}, 0.0 + {act}, {over}, {truncated}, {info})"
        and repr(vars(probe)) == repr(attributes)
    )


def misreads_centre(base: Any) -> bool:
    """Whether this continuous `AtariEnv` takes a centred joystick for one that is pushed."""
    pushes: list[Any] = []
    probe = object.__new__(type(base))
    vars(probe).update(
        vars(base),
        ale=_Symbol("ale", []),
        _frameskip=1,
        map_action_idx=lambda *unnamed, **named: pushes.extend([*unnamed, *named.values()]),
    )
    with contextlib.suppress(Exception):  # Whatever it does with the symbols afterwards.
        sys.modules["ale_py.env"].AtariEnv.step(probe, np.zeros(3, np.float32))
    return any(pushes)


class _Symbol:
    """A value that is only the expression that made it. Calls are noted in `calls`."""

    def __init__(self, text: str, calls: list[str]) -> None:
        self._text, self._calls = text, calls

    def __repr__(self) -> str:
        return self._text

    def __getattr__(self, name: str) -> _Symbol:
        return _Symbol(f"{self}.{name}", self._calls)

    def __getitem__(self, key: object) -> _Symbol:
        return _Symbol(f"{self}[{key}]", self._calls)

    def __radd__(self, other: object) -> _Symbol:
        return _Symbol(f"{other} + {self}", self._calls)

    def __call__(self, *args: object, **kwargs: object) -> _Symbol:
        arguments = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
        self._calls.append(f"{self}({', '.join(arguments)})")
        return _Symbol(self._calls[-1], self._calls)

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(f"{self} has no value")

    __bool__ = __eq__ = __iter__ = _refuse
