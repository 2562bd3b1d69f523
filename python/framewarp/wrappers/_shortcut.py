"""The way from a wrapper that resizes down to a frame skip, which can do that far quicker.

The skip knows which pixels have changed. It is asked only if no wrapper between reads the frame.
"""

from __future__ import annotations

from typing import Any

from framewarp import _ale
from framewarp._checks import is_unaltered
from framewarp._gymnasium import Stepped

Shape = tuple[int, ...]


class Shortcut:
    """Steps `wrapper.env` so that its frames of the shape `source` come area-resized to `target`.

    A link between takes part by `_fw_amend`, which is its `step` but for the call to its env.
    """

    def __init__(self, wrapper: Any, source: Shape, target: Shape) -> None:
        self._target = target
        self._amends: list[Any] = []
        watched = [(wrapper, name) for name in ("env", "_observation_space", *wrapper._fw_hooks)]
        self._skip: Any = None
        for layer in _ale.layers(wrapper.env) if is_unaltered(wrapper, *wrapper._fw_hooks) else ():
            is_ours = is_unaltered(layer, "step")
            if is_ours and hasattr(type(layer), "_fw_step_resized"):
                self._skip = layer if layer._fw_skipper.can_resize(source) else None
                watched.append((layer, "step"))
                break
            if is_ours and hasattr(type(layer), "_fw_amend"):
                self._amends.insert(0, layer._fw_amend)
            elif not _ale.inherits_step(layer):
                break
            watched += [(layer, "step"), (layer, "env")]
        self._owners, self._names = zip(*watched, strict=True)
        self._values = [*map(getattr, self._owners, self._names)]

    def step(self, action: Any) -> Stepped | None:
        """None, with nothing played, if there is no way, or something on it has been replaced."""
        if self._skip is None or [*map(getattr, self._owners, self._names)] != self._values:
            return None
        result: Stepped = self._skip._fw_step_resized(action, self._target)
        for amend in self._amends:
            result = amend(*result)
        return result
