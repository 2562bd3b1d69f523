"""When two results of an env are the same, and where and how they are not."""

import dataclasses
import numbers
import reprlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

#: The keys of what `RecordEpisodeStatistics` and `Monitor` report. `t` is read from a clock.
_STATISTICS = frozenset("rlt")
_SCALARS = (numbers.Real, complex, np.number, np.bool_)

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 120


class _Absent:
    def __repr__(self) -> str:
        return "nothing"


_ABSENT = _Absent()


class Mismatch(NamedTuple):
    field: str
    reference: Any
    candidate: Any
    #: Completes "the field differs".
    how: str


def snapshot(value: Any) -> Any:
    """`value` in dicts, lists, tuples and arrays that no env can change afterwards."""
    if isinstance(value, Mapping):
        return {key: snapshot(item) for key, item in value.items()}
    if isinstance(value, Space):
        return tuple(map(snapshot, value)) if isinstance(value, Sequence) else value
    if isinstance(value, tuple):
        return tuple(map(snapshot, value))
    if isinstance(value, list | deque):
        return list(map(snapshot, value))
    if dataclasses.is_dataclass(value):
        return {f.name: snapshot(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        array = np.asarray(value)
        return snapshot(array.tolist()) if array.dtype == object else array.copy()
    return value


@dataclasses.dataclass(frozen=True)
class Rules:
    """What counts as a difference between two snapshots."""

    ignore: tuple[str, ...] = ()
    check_types: bool = True

    def mismatches(self, field: str, reference: Any, candidate: Any) -> Iterator[Mismatch]:
        """Each innermost part that differs, named from `field` on."""
        if any(fnmatchcase(field, pattern) for pattern in self.ignore):
            return
        parts = self._parts(reference, candidate)
        if parts is not None:
            for key, *pair in parts:
                yield from self.mismatches(f"{field}.{key}", *pair)
        elif how := self._how(reference, candidate):
            yield Mismatch(field, reference, candidate, how)

    def _parts(self, a: Any, b: Any) -> list[tuple[Any, Any, Any]] | None:
        """The keys and items of two containers that can be paired."""
        if isinstance(a, dict) and isinstance(b, dict):
            timed = a.keys() >= _STATISTICS and b.keys() >= _STATISTICS
            keys = [key for key in a | b if not (timed and key == "t")]
            return [(key, a.get(key, _ABSENT), b.get(key, _ABSENT)) for key in keys]
        sequences = isinstance(a, list | tuple) and isinstance(b, list | tuple)
        if sequences and len(a) == len(b) and (type(a) is type(b) or not self.check_types):
            return list(zip(range(len(a)), a, b, strict=True))
        return None

    def _how(self, a: Any, b: Any) -> str:
        if isinstance(a, (np.ndarray, *_SCALARS)) and isinstance(b, (np.ndarray, *_SCALARS)):
            return self._how_in_arrays(np.asarray(a), np.asarray(b))
        if a is _ABSENT or b is _ABSENT or (isinstance(a, Space) and isinstance(b, Space)):
            return "" if _same_space(a, b) else _both(a, b)
        if not (isinstance(a, type(b)) or isinstance(b, type(a))):
            return f" in type{_both(type(a).__name__, type(b).__name__, str)}"
        if isinstance(a, list | tuple):
            return f" in length{_both(len(a), len(b))}"
        if a is b or a == b:
            return ""
        if _lacks_equality(a):
            return f", as no two of the class {type(a).__name__} are equal; ignore this field"
        return _both(a, b)

    def _how_in_arrays(self, a: NDArray[Any], b: NDArray[Any]) -> str:
        if a.shape != b.shape:
            return f" in shape{_both(a.shape, b.shape)}"
        wrong = unequal(a, b)
        if self.check_types and a.dtype != b.dtype and (a.ndim or not wrong):
            values = "and in value" if wrong.any() else "but not in value"
            return f" in dtype, {values}{_both(a.dtype, b.dtype, str)}"
        if not wrong.any():
            return ""
        if a.ndim == 0:
            return _both(a.item(), b.item())
        first = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
        return (
            f" in {wrong.sum():,} of {wrong.size:,} values{_by_at_most(a[wrong], b[wrong])}, "
            f"first at {list(first)}{_both(a[first].item(), b[first].item())}"
        )


def unequal(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.bool_]:
    """Where two arrays of one shape differ. A NaN equals a NaN."""
    wrong = np.broadcast_to(a != b, a.shape)
    return wrong & ((a == a) | (b == b)) if wrong.any() else wrong


def _by_at_most(a: NDArray[Any], b: NDArray[Any]) -> str:
    if a.dtype.kind not in "iuf" or b.dtype.kind not in "iuf":
        return ""
    with np.errstate(all="ignore"):
        gap = np.abs(a.astype(np.float64) - b).max()
    return f", by at most {gap:g}" if 0 < gap < np.inf else ""


def _lacks_equality(value: Any) -> bool:
    kind: Any = type(value)
    return kind.__eq__ is object.__eq__


def _same_space(a: Any, b: Any) -> bool:
    if type(a) is type(b) and _lacks_equality(a):  # A user's own class of space.
        return bool((a.shape, a.dtype) == (b.shape, b.dtype))
    return isinstance(a, Space) and isinstance(b, Space) and a == b


def _both(a: Any, b: Any, show: Callable[[Any], str] = _SHORT.repr) -> str:
    texts = [" ".join(show(value).split()) for value in (a, b)]
    return f": the reference gives {texts[0]} and the candidate {texts[1]}"
