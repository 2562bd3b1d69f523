"""All that it takes to open what earlier releases pickled.

Form 1 is that of 0fbcc18 and form 2 that of 050bd92. Both are a wrapper's bare `vars`, private ones
included. From form 3 on a wrapper describes itself, as `wrappers/_stored.py` says.

To change a wrapper's arguments or state, raise `VERSION` and convert in `read_wrapper`. To move or
drop a class that pickles or specs name, add it to `_MOVED`. `tests/pickles` has each release's.
"""

import functools
import math
import os
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from framewarp._native import Pipeline

VERSION = 3
#: The entry of a wrapper's pickled dict that is no attribute.
DESCRIPTION = "_fw_description"

_Dict: TypeAlias = dict[str, Any]


class Remains:
    """Stands for an object of a class that is gone, and holds its attributes and arguments."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments


_REMAINS = f"{__name__}:Remains"
#: By module and name, where each class is now.
_MOVED = {
    "framewarp.compat._stack": {"FrameStack": "framewarp.compat:FrameStack"},
    "framewarp.compat._warp_and_skip": {"WarpAndSkip": "framewarp.compat.rllib:WarpAndSkip"},
    "framewarp.compat.dopamine": {"_Foreign": _REMAINS, "_Skip": _REMAINS},
    "framewarp.compat.rllib": {
        "_EpisodicLife": "framewarp.compat.rllib:EpisodicLifeEnv",
        "_FireReset": "framewarp.compat.rllib:FireResetEnv",
        "_MaxAndSkip": "framewarp.compat.rllib:MaxAndSkipEnv",
    },
    "framewarp.compat.tianshou": {
        "_EpisodicLife": "framewarp.compat.tianshou:EpisodicLifeEnv",
        "_FireReset": "framewarp.compat.tianshou:FireResetEnv",
        "_FloatSign": "framewarp.compat.tianshou:FloatClipRewardEnv",
        "_NoopReset": "framewarp.compat.tianshou:NoopResetEnv",
        "_Scaled": "framewarp.compat.tianshou:ScaledFloatFrame",
        "_SkipAndWarp": "framewarp.compat.tianshou:SkipAndWarp",
    },
    "framewarp.vector._atari": {"_ScoreInReset": "framewarp.vector:ScoreInReset"},
    "framewarp.wrappers._record_frames": {"_Spool": _REMAINS},
    "framewarp.wrappers.vector._image": {"_SpaceOnly": "gymnasium:Env"},
}
_GONE_MODULES = ("framewarp.compat._stack", "framewarp.compat._warp_and_skip")


def old_names(module: str) -> Callable[[str], Any]:
    """The `__getattr__` for a module in `_MOVED`."""

    def find(name: str) -> Any:
        if name not in _MOVED[module]:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return pkgutil.resolve_name(_MOVED[module][name])

    return find


def serve_gone_modules() -> None:
    """Their package calls this, and an import of one then finds it loaded."""
    for name in _GONE_MODULES:
        vars(sys.modules.setdefault(name, ModuleType(name)))["__getattr__"] = old_names(name)


def read_prepared(stored: _Dict, folders_pipeline: Pipeline) -> _Dict:
    """A prepared data set's attributes. Form 1 has no pipeline."""
    return {"_pipeline": folders_pipeline, **stored}


def read_frame_array(state: tuple[Any, ...]) -> tuple[_Dict, Any, _Dict]:
    """The description, the pool and the other attributes in what 050bd92 stored."""
    shape, layout, arrays, key, others = state
    return {"shape": shape, "dtype": "uint8", "layout": layout, "key": key}, arrays, others


def read_wrapper(kind: type, stored: _Dict) -> tuple[_Dict, _Dict]:
    """The attributes and the description of a wrapper of our class `kind`, in today's form."""
    attributes = dict(stored)
    if DESCRIPTION in attributes:
        description = attributes.pop(DESCRIPTION)
        if description["version"] > VERSION:
            raise ValueError(
                f"this {kind.__name__} was pickled in form {description['version']}, and this "
                f"framewarp reads forms up to {VERSION}; upgrade it"
            )
        return attributes, description
    names = (f"{base.__module__.removeprefix('framewarp.')}.{base.__name__}" for base in kind.mro())
    arguments, state = _CONVERTERS[next(filter(_CONVERTERS.get, names))](attributes)
    env = arguments.pop("env") if "env" in arguments else attributes["env"]
    return attributes, {"version": VERSION, "env": env, "arguments": arguments, "state": state}


# Each converter takes our private attributes out of the `vars` of form 1 or 2, and returns the
# constructor's arguments and the state. A subclass's `_saved_kwargs` are not our arguments.


def _public(*names: str) -> Callable[[_Dict], tuple[_Dict, _Dict]]:
    """For a wrapper whose attributes are its arguments."""
    return lambda old: ({name: old[name] for name in names}, {})


def _take(old: _Dict, *names: str) -> _Dict:
    """These private attributes, named without their underscore. None for one that form 1 lacks."""
    return {name: old.pop(f"_{name}", None) for name in names}


def _frames(old: _Dict, *, by_turns: bool) -> _Dict:
    if "_slots" in old:
        del old["_kept"]
        old.update(_images=list(old.pop("_slots")), _newest=old.pop("_newest_slot"))
    frames = _take(old, "images", "newest", "is_exposed")
    newest, is_exposed = frames["newest"] if by_turns else 0, bool(frames["is_exposed"])
    return {"frames": {"images": frames["images"], "newest": newest, "is_exposed": is_exposed}}


def _atari_preprocessing(old: _Dict) -> tuple[_Dict, _Dict]:
    fresh, pooled = old.pop("_fresh_final_frame"), old.pop("_pooled", None)
    if pooled is not None and not fresh:
        # Form 1's older slot could hold a frame that was never pooled, and would never be.
        old["_slots"] = [pooled, np.minimum(pooled, old["_slots"][1])]
    _take(old, "shape", *(() if pooled is None else ("merge_info", "resize")))
    rewards = {name: old.pop(name) for name in ("clip_reward", "episode_reward")}
    names = ("noop_max", "frame_skip", "screen_size", "terminal_on_life_loss", "scale_obs")
    arguments = {name: old[name] for name in (*names, "grayscale_obs", "grayscale_newaxis")}
    arguments.update(fresh_final_frame=fresh, clip_reward=rewards["clip_reward"])
    return arguments, {**_frames(old, by_turns=fresh), **rewards}


def _max_and_skip(old: _Dict) -> tuple[_Dict, _Dict]:
    options = _take(old, "fresh_final_frame", "merge_info")
    _take(old, "shape", "has_pixels", "warp_to")
    return {"skip": old["_skip"], **options}, _frames(old, by_turns=options["fresh_final_frame"])


def _max_and_skip_env(old: _Dict) -> tuple[_Dict, _Dict]:
    return {"skip": old["_skip"]}, _max_and_skip(old)[1]


def _rllib_skip(old: _Dict) -> tuple[_Dict, _Dict]:
    _take(old, "warp", "warped_shape")
    return dict(old["_saved_kwargs"]), _max_and_skip(old)[1]


def _tianshou_skip(old: _Dict) -> tuple[_Dict, _Dict]:
    return _take(old, "warps"), _max_and_skip(old)[1]


def _dopamine(old: _Dict) -> tuple[_Dict, _Dict]:
    skip = dict(vars(old.pop("_skip")))
    env = vars(skip["env"])["environment"] if isinstance(skip["env"], Remains) else skip["env"]
    arguments = {name: old[name] for name in ("frame_skip", "terminal_on_life_loss", "screen_size")}
    arguments.update(env=env, use_legacy_gym=old["_use_legacy_gym"])
    return arguments, _frames(skip, by_turns=False)


def _atari_wrapper(old: _Dict) -> tuple[_Dict, _Dict]:
    # Its chain is its attribute `env`, and replaces the short one that these arguments build.
    least = {"noop_max": 0, "frame_skip": 1, "terminal_on_life_loss": False}
    return {**least, "env": old.pop("_given_env")}, {}


def _sticky(old: _Dict) -> tuple[_Dict, _Dict]:
    if "_held_action" in old:
        old["_sticky_action"] = old.pop("_held_action")
    return _public("action_repeat_probability")(old)


def _warp_frame(old: _Dict) -> tuple[_Dict, _Dict]:
    _take(old, "warp")
    return _public("width", "height")(old)


def _drop_func(old: _Dict, ours: Pipeline) -> None:
    """A `func` that is the user's stays."""
    if isinstance(old["func"], functools.partial) and old["func"].func == ours:
        del old["func"]


def _grayscale(old: _Dict) -> tuple[_Dict, _Dict]:
    _drop_func(old, Pipeline().grayscale(formula="gymnasium", keep_dim=bool(old["keep_dim"])))
    return _public("keep_dim")(old)


def _resize(old: _Dict) -> tuple[_Dict, _Dict]:
    shape = tuple(old["cv2_shape"][::-1])
    _drop_func(old, Pipeline().resize(shape))
    return {"shape": shape}, {}


def _pipeline(old: _Dict) -> tuple[_Dict, _Dict]:
    transform = _take({**vars(old.pop("_transform"))}, "pipeline", "key", "layout", "rng")
    state, path = {"rng": transform.pop("rng")}, _path(transform["key"])
    for name, frames in _take(old, "previous", "shown").items():
        state[name] = {} if frames is None else {path: frames}
    return transform, state


def _each(function: Callable[[Any], Any], nested: Any) -> Any:
    if isinstance(nested, dict):
        return {key: _each(function, part) for key, part in nested.items()}
    if isinstance(nested, tuple):
        return tuple(_each(function, part) for part in nested)
    return function(nested)


def _frame_stack(old: _Dict) -> tuple[_Dict, _Dict]:
    queue = old.pop("_queue")
    padding = old["padding_value"] if old["padding_type"] == "_custom" else old["padding_type"]
    if "_ring" in old:
        own = _take(old, "ring", "newest", "size", "slots")
        arguments, buffer = {"stack_size": own["size"], "padding_type": padding}, None
        stack = None if own["ring"] is None else np.roll(own["ring"], -1 - own["newest"], 0)
    else:
        size, buffer, stacks = queue.maxlen, old.pop("_gathered"), old.pop("_stacks")
        arguments = {"stack_size": size or old["stack_size"], "padding_type": padding}
        arguments.update(_take(old, "axis", "key"))
        stack = None if stacks is None else _each(lambda one: one.array, stacks)
    if stack is None:
        return arguments, {"obs_queue": queue, "stacked_obs": buffer}
    return arguments, {"stack": stack}


def _vector_frame_stack(old: _Dict) -> tuple[_Dict, _Dict]:
    if "_rings" in old:
        own = _take(old, "padding", "rings", "newest", "orders")
        own.update(size=old.pop("stack_size"), padding_type=old.pop("padding_type"))
        stacks, axis = _each(lambda ring: np.roll(ring, -1 - own["newest"], 1), own["rings"]), None
    else:
        own = _take(old, "size", "padding_type", "padding", "stacks")
        stacks = _each(lambda one: one.array, own["stacks"])
        leaves: list[Any] = []
        _each(leaves.append, own["stacks"])
        # Only each array knew the axis, counted from the front. If they differ, it was negative.
        axes = {None if one.array.ndim > len(one._batch_shape) else one._axis for one in leaves}
        axis = axes.pop() if len(axes) == 1 else leaves[0]._axis - len(leaves[0]._shape)
    padding = own["padding"] if own["padding_type"] == "_custom" else own["padding_type"]
    arguments = {"stack_size": own["size"], "padding_type": padding, "axis": axis}
    return {**arguments, **_take(old, "key")}, {"stacks": stacks, **_take(old, "resets_next")}


def _vector_pipeline(old: _Dict) -> tuple[_Dict, _Dict]:
    arguments, state = _pipeline(old)
    return arguments, {**state, **_take(old, "resets_next")}


def _vector_image(name: str) -> Callable[[_Dict], tuple[_Dict, _Dict]]:
    return lambda old: ({name: getattr(old["wrapper"], name)}, _take(old, "resets_next"))


def _record_frames(old: _Dict) -> tuple[_Dict, _Dict]:
    own = _take(old, "shape", "dtype", "key", "folder", "number", "spool", "has_stepped")
    _, data, count, is_whole = own["spool"].arguments if own["spool"] else (None, b"", 0, True)
    frames = np.frombuffer(data, own["dtype"], count * math.prod(own["shape"]))
    frames = frames.reshape(count, *own["shape"])
    episode, first = (frames, []) if own["has_stepped"] else ([], list(frames))
    state = {"frames": episode, "first": first, "is_cut": not is_whole}
    return {"folder": os.fspath(own["folder"]), "key": own["key"]}, state


def _harlow(old: _Dict) -> tuple[_Dict, _Dict]:
    encoder = old.pop("_encoder")
    sizes = {"num_objects": encoder.num_objects, "margins": encoder.margins}
    return {**_take(old, "choosing", "forget"), **sizes}, {"encoder": encoder}


def _path(key: Any) -> tuple[Any, ...]:
    return () if key is None else (key,)


#: By public name. A class that is not here takes the converter of its nearest base.
_CONVERTERS: dict[str, Callable[[_Dict], tuple[_Dict, _Dict]]] = {
    "compat.dopamine.AtariPreprocessing": _dopamine,
    "compat.rllib.MonitorEnv": lambda old: ({}, _take(old, "scores", "lengths", "reported")),
    "compat.rllib.WarpAndSkip": _rllib_skip,
    "compat.tianshou.ScaledFloatFrame": _public(),
    "compat.tianshou.SkipAndWarp": _tianshou_skip,
    "lab.HarlowObservation": _harlow,
    "sb3.AtariWrapper": _atari_wrapper,
    "sb3.ClipRewardEnv": _public(),
    "sb3.EpisodicLifeEnv": _public(),
    "sb3.FireResetEnv": _public(),
    "sb3.MaxAndSkipEnv": _max_and_skip_env,
    "sb3.NoopResetEnv": _public("noop_max"),
    "sb3.StickyActionEnv": _sticky,
    "sb3.WarpFrame": _warp_frame,
    "vector.ScoreInReset": _public(),
    "wrappers.AtariPreprocessing": _atari_preprocessing,
    "wrappers.FrameStackObservation": _frame_stack,
    "wrappers.GrayscaleObservation": _grayscale,
    "wrappers.MaxAndSkipObservation": _max_and_skip,
    "wrappers.PipelineObservation": _pipeline,
    "wrappers.RecordFrames": _record_frames,
    "wrappers.ResizeObservation": _resize,
    "wrappers.vector.FrameStackObservation": _vector_frame_stack,
    "wrappers.vector.GrayscaleObservation": _vector_image("keep_dim"),
    "wrappers.vector.PipelineObservation": _vector_pipeline,
    "wrappers.vector.ResizeObservation": _vector_image("shape"),
}
