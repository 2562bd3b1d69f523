"""Attributes that upstream's wrapper lacks, and that a user's wrapper beneath may well have."""

from typing import Any

import gymnasium as gym

from framewarp import _ale


class WithExtras(gym.Wrapper[Any, Any, Any, Any]):
    """In `get_wrapper_attr` and `set_wrapper_attr`, the names in `_EXTRAS` give way to a user's."""

    _EXTRAS: tuple[str, ...] = ()

    def get_wrapper_attr(self, name: str) -> Any:
        if self._hides(name):
            return self.env.get_wrapper_attr(name)
        return super().get_wrapper_attr(name)

    def set_wrapper_attr(self, name: str, value: Any, **options: Any) -> bool:
        if self._hides(name):
            return self.env.set_wrapper_attr(name, value, **options)
        return super().set_wrapper_attr(name, value, **options)

    def _hides(self, name: str) -> bool:
        others = (layer for layer in _ale.layers(self.env) if not isinstance(layer, WithExtras))
        return name in self._EXTRAS and any(hasattr(layer, name) for layer in others)
