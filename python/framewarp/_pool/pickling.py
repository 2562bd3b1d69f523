"""Values on their way between the caller and a worker."""

import copy
import io
import pickle
import pkgutil
from collections.abc import Mapping
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import cloudpickle  # type: ignore[import-untyped]  # Gymnasium requires it.
from gymnasium.utils import EzPickle

#: By `id`, the classes that cannot be imported and that a forked worker has all the same.
Inherited: TypeAlias = Mapping[int, type]

_IMMUTABLE = frozenset({int, float, bool, str, bytes, type(None)})
_ever_inherited: "WeakValueDictionary[int, type]" = WeakValueDictionary()


def classes_to_inherit() -> Inherited:
    """Call it just before a fork. Sent by value, these would fail `is` and `isinstance` there."""
    seen: dict[int, type] = {}
    bases: list[type] = [object]
    while bases:
        below: list[type] = type.__subclasses__(bases.pop())
        new = {id(kind): kind for kind in below if id(kind) not in seen}
        seen |= new
        bases += new.values()
    found = {
        key: kind
        for key, kind in seen.items()
        if getattr(kind, "__module__", None) == "__main__" or "<locals>" in kind.__qualname__
    }
    _ever_inherited.update(found)
    return found


def _inherited_class(key: int) -> type:
    return _ever_inherited[key]


class ToWorker(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends lambdas and what `__main__` defines by value, so that they arrive as they are now."""

    _inherited: Inherited

    @classmethod
    def dumps(cls, value: Any, inherited: Inherited) -> bytes:
        file = io.BytesIO()
        pickler = cls(file, pickle.HIGHEST_PROTOCOL)
        pickler._inherited = inherited
        pickler.dump(value)
        return file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._inherited:
            return _inherited_class, (id(value),)
        return super().reducer_override(value)


class ToCaller(ToWorker):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and id(value) not in self._inherited:
            # By value, it would overwrite the methods of the caller's class with copies.
            if value.__module__ == "__main__" and "<locals>" not in value.__qualname__:
                return pkgutil.resolve_name, (f"__main__:{value.__qualname__}",)
        elif isinstance(value, EzPickle) and _is_copied_afresh(type(value)):
            raise TypeError(
                f"A copy of this {type(value).__name__} would be a new one, without the state of "
                "the running one. Ask for the value that you need, or pass num_workers=1"
            )
        return super().reducer_override(value)


class Parcel:
    """An argument of a new process. A fork finds it whole; any other is sent `pickled` later.

    `multiprocessing` lets its locks and events be pickled only while it starts a process. But it
    would block for ever in writing a large argument to one that has died.
    """

    def __init__(self, value: Any = None) -> None:
        self.value = value
        self.pickled: bytes | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        self.pickled = ToWorker.dumps(self.value, {})
        return Parcel, ()


def _is_copied_afresh(kind: type) -> bool:
    methods = "__getstate__", "__reduce__", "__reduce_ex__"
    return all(getattr(kind, name) is getattr(EzPickle, name) for name in methods)


def detached(value: Any) -> Any:
    """A copy that its env cannot change."""
    if type(value) is dict:
        if _IMMUTABLE.issuperset(map(type, value.values())):
            return value.copy()
        return {key: detached(item) for key, item in value.items()}
    if type(value) in _IMMUTABLE:
        return value
    try:
        return copy.deepcopy(value)
    except Exception:  # A lock or an emulator has no copy.
        return value
