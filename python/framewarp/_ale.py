"""All that framewarp knows of the Arcade Learning Environment and of the wrappers around it.

`AtariEnv.step` builds an RGB screen for every frame, and a frame skip throws most of them away.
Here is how to leave them out, and how to tell when that changes nothing.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from types import MethodType
from typing import Any, Literal, NamedTuple, NoReturn, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from framewarp._native import Repeater, Screens

PathName = Literal["direct", "screenless", "ordinary"]

#: `keep(slot, observation)` stores the current frame in one of two arrays.
Keep = Callable[[int, Any], None]

#: The summed reward, the two flags, the info, and the number of frames left unplayed.
Played = tuple[Any, Any, Any, dict[str, Any], int]

Stepped = tuple[NDArray[Any], SupportsFloat, bool, bool, dict[str, Any]]

#: `play(action, frames, kept, lives)` repeats an action for `frames` frames, or until the episode
#: ends or the game has fewer than `lives` lives. It keeps each of the last `kept` frames, with the
#: number still to come as the slot.
Play = Callable[[Any, int, int, int | None], Played]

#: A namespace, a name, and the object (or None) that a fast path relies on finding there.
Assumption = tuple[dict[str, Any], str, object]

# Once the first checks are over, these only hand the call on.
_IDLE_STEPS = {
    "gymnasium.wrappers.common.OrderEnforcing.step",
    "gymnasium.wrappers.common.PassiveEnvChecker.step",
}
# These must see every frame, but hand its observation on unread.
_BLIND_STEPS = {
    "framewarp.sb3._episodes.StickyActionEnv.step",
    "gymnasium.wrappers.common.RecordEpisodeStatistics.step",
    "gymnasium.wrappers.common.TimeLimit.step",
    "gymnasium.wrappers.rendering.RecordVideo.step",
    "stable_baselines3.common.atari_wrappers.StickyActionEnv.step",
    "stable_baselines3.common.monitor.Monitor.step",
}
_ENV_METHODS = ("step", "_get_obs", "_get_info")
_WATCHED_ENV_ATTRIBUTES = ("step", "ale", "_action_set", "_frameskip")
_OBSERVATION_GETTERS = {"rgb": "getScreenRGB", "grayscale": "getScreenGrayscale", "ram": "getRAM"}


class Path(NamedTuple):
    """The way from a frame skip down to the emulator, and why no faster one will do."""

    name: PathName
    reason: str


def register_games() -> None:
    """Make ALE's ids known to Gymnasium."""
    try:
        import ale_py
    except ImportError as error:
        raise gym.error.DependencyNotInstalled("Atari games need `pip install ale-py`") from error
    gym.register_envs(ale_py)


def make_for_preprocessing(spec: EnvSpec) -> gym.Env[Any, Any]:
    """The registered ALE game, one frame a step, with NOOP as its first action."""
    if not str(spec.entry_point).startswith("ale_py"):
        raise ValueError(f"{spec.id} is not an ALE game, such as ALE/Breakout-v5")
    ale_py = sys.modules["ale_py"]
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # No banner.
    make = functools.partial(gym.make, spec, frameskip=1, obs_type="rgb")
    env = make()
    # The minimal actions of Backgammon and Video Checkers lack it.
    return env if action_meanings(env)[0] == "NOOP" else make(full_action_space=True)


def emulator(env: gym.Env[Any, Any]) -> Any:
    """The `ALEInterface` at the bottom of `env`, or None."""
    return getattr(env.unwrapped, "ale", None)


def lives(env: gym.Env[Any, Any]) -> int:
    """How many lives are left. An env that is not ALE has none."""
    ale = emulator(env)
    return 0 if ale is None else int(ale.lives())


def skips_frames(env: gym.Env[Any, Any]) -> bool:
    """Whether one step of the ALE env at the bottom may be more than one frame."""
    return getattr(env.unwrapped, "_frameskip", None) != 1


def action_meanings(env: gym.Env[Any, Any]) -> list[str]:
    """The names of the actions, or none if the env does not name them."""
    return list(getattr(env.unwrapped, "get_action_meanings", list)())


def screens(env: gym.Env[Any, Any]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The current screen, in RGB and in gray."""
    return emulator(env).getScreenRGB(), emulator(env).getScreenGrayscale()


def screen_size(env: gym.Env[Any, Any]) -> tuple[int, ...]:
    """Height and width. A stand-in for the emulator needs no more than Gymnasium asks of it."""
    ale = emulator(env)
    shape = ale.getScreenDims() if hasattr(ale, "getScreenDims") else env.observation_space.shape
    return tuple(shape or ())[:2]


def observes_screen(env: gym.Env[Any, Any]) -> bool:
    """Whether `env`, which is on a path other than the ordinary, observes ALE's screen as it is."""
    base: Any = env.unwrapped
    return bool(base._obs_type != "ram" and env.observation_space == base.observation_space)


def choose_path(env: gym.Env[Any, Any]) -> Path:
    """The fastest path that gives the results of `env.step` and shows each wrapper its frames."""
    *wrappers, base = _layers(env)
    if emulator(env) is None:
        return Path("ordinary", f"{type(base).__name__} is not an ALE env")
    if not _is_stock_env(base):
        return Path("ordinary", f"this {type(base).__name__} does not step as ale-py's is known to")
    busy = [wrapper for wrapper in wrappers if not _is_idle(wrapper)]
    for wrapper in busy:
        if not _is_stock_wrapper(wrapper, _BLIND_STEPS):
            return Path("ordinary", f"{type(wrapper).__name__} may read the observations")
    if busy:
        return Path("screenless", f"{type(busy[0]).__name__} must see every frame")
    if base.continuous:
        return Path("screenless", "the env translates continuous actions")
    if skips_frames(base):
        return Path("screenless", "the env skips frames itself")
    return Path("direct", "no wrapper beneath needs to see the frames")


def checks_are_over(env: gym.Env[Any, Any]) -> bool:
    """Whether the wrappers that `gym.make` adds have seen the real steps that they check."""
    for layer in _layers(env):
        if isinstance(layer, gym.wrappers.OrderEnforcing) and not layer.has_reset:
            return False
        if isinstance(layer, gym.wrappers.PassiveEnvChecker) and not (
            layer.checked_step and getattr(layer, "checked_data_reuse", True)
        ):
            return False
    return True


def direct_play(skipper: gym.Wrapper[Any, Any, Any, Any], keep: Keep, if_changed: Play) -> Play:
    """Play on the emulator itself, until something beneath `skipper` is patched or replaced."""
    return _repeater(skipper.unwrapped, keep, _assumptions(skipper), if_changed).play


def screenless_play(
    skipper: gym.Wrapper[Any, Any, Any, Any], ordinary_play: Play, if_changed: Play
) -> Play:
    """`ordinary_play`, during which the wrappers that must see each frame get no observations."""
    assumptions = _assumptions(skipper)
    layers = list(_layers(skipper.env))
    entry = base = layers.pop()
    while layers and _is_idle(layers[-1]):
        entry = layers.pop()
    step = _step_without_screen(base)

    def play(action: Any, frames: int, kept: int, lives: int | None) -> Played:
        for namespace, name, assumed in assumptions:
            if namespace.get(name) is not assumed:
                return if_changed(action, frames, kept, lives)
        entry.step = step
        try:
            return ordinary_play(action, frames, kept, lives)
        finally:
            del entry.step

    return play


def _assumptions(skipper: gym.Wrapper[Any, Any, Any, Any]) -> list[Assumption]:
    """What users replace in the middle of an episode. Each step pays for checking these."""
    *wrappers, base = _layers(skipper.env)
    watched = [
        (skipper, "env"),
        *((wrapper, name) for wrapper in wrappers for name in ("step", "env")),
        *((base, name) for name in _WATCHED_ENV_ATTRIBUTES),
    ]
    return [(vars(owner), name, vars(owner).get(name)) for owner, name in watched]


def _repeater(
    base: Any, keep: Keep | None, assumptions: list[Assumption], if_changed: Play | None
) -> Repeater:
    ale = base.ale
    return Repeater(
        act=ale.act,
        # ALE takes ints the fastest. Users who narrow the set often write ints themselves.
        actions=[(getattr(action, "value", action),) for action in base._action_set],
        ended=ale.game_over,
        flags=lambda: (ale.game_over(with_truncation=False), ale.game_truncated()),
        lives=ale.lives,
        info=[
            ("lives", ale.lives),
            ("episode_frame_number", ale.getEpisodeFrameNumber),
            ("frame_number", ale.getFrameNumber),
        ],
        keep=keep,
        assumptions=assumptions,
        if_changed=if_changed,
    )


def _step_without_screen(base: Any) -> Any:
    """`base.step`, with None for the observation."""
    if base.continuous or skips_frames(base):
        twin: Any = object.__new__(_screenless_class(base.__class__))
        twin.__dict__ = base.__dict__  # Shared, so that each sees what is set on the other.
        return twin.step
    return _repeater(base, None, [], None).step


@functools.cache
def _screenless_class(env_class: type) -> type:
    return type("ScreenlessAtariEnv", (env_class,), {"_get_obs": lambda _: None})


def watch_screen(
    ale: Any, slots: Sequence[NDArray[np.uint8]], shape: Sequence[int]
) -> tuple[Keep, Screens | None]:
    """How to keep ALE's screen, gray or RGB as `slots` are, for observations of `shape`.

    A frame goes into the `Screens` as palette indices if it can, and otherwise into `slots`.
    ALE's colour getters are slow look-ups of `getScreen` in a palette that has no getter of its
    own, so we learn each entry from them when it first shows. Call this again for a new ROM.
    """
    get_colours = ale.getScreenGrayscale if slots[0].ndim == 2 else ale.getScreenRGB
    if not _is_stock_emulator(ale):
        return lambda slot, _: get_colours(slots[slot]), None

    def read_colours(slot: int) -> NDArray[np.uint8]:
        get_colours(slots[slot])
        return slots[slot]

    # The screens are read and written faster from the start of a cache line.
    height, width = slots[0].shape[:2]
    memory = np.zeros(2 * height * width + 64, np.uint8)
    indices = np.ndarray((2, height, width), np.uint8, memory, -memory.ctypes.data % 64)
    screens = Screens(indices, shape, ale.getScreen, read_colours)
    return screens, screens


def _layers(env: gym.Env[Any, Any]) -> Iterator[Any]:
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def _is_idle(wrapper: Any) -> bool:
    inherits_step = _origin(wrapper, "step") == "gymnasium.core.Wrapper.step"
    return inherits_step or _is_stock_wrapper(wrapper, _IDLE_STEPS)


def _is_stock_wrapper(wrapper: Any, steps: set[str]) -> bool:
    # A subclass may read observations in a method that the inherited `step` calls.
    return "step" in vars(type(wrapper)) and _origin(wrapper, "step") in steps


def _origin(owner: Any, method_name: str) -> str:
    """Where the code of this method is from. Names, so that nothing has to be imported."""
    method = getattr(owner, method_name, None)
    if method_name in vars(owner) or not isinstance(method, MethodType):
        return "a patch"
    # Unlike `__module__`, a function's globals cannot be borrowed through `functools.wraps`.
    module = getattr(method, "__globals__", {}).get("__name__")
    return f"{module}.{getattr(method, '__qualname__', None)}"


def _is_stock_emulator(ale: Any) -> bool:
    return type(ale) is getattr(sys.modules.get("ale_py"), "ALEInterface", None)


def _is_stock_env(base: Any) -> bool:
    return (
        type(base) is getattr(sys.modules.get("ale_py.env"), "AtariEnv", None)
        and _is_stock_emulator(base.ale)
        and isinstance(getattr(base, "_action_set", None), list | tuple | np.ndarray)
        and all(_origin(base, name) == f"ale_py.env.AtariEnv.{name}" for name in _ENV_METHODS)
        and _steps_as_known(base)
    )


def _steps_as_known(base: Any) -> bool:
    """Whether this ale-py's `AtariEnv.step` does what `direct_play` does, and nothing more.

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
