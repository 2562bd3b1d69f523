"""An env's exception on its way to the caller."""

import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from framewarp._pool.copying import dumps, loads


class EnvTraceback(Exception):
    """The cause of every exception from an env: says which env, and shows where."""


class Failure(Exception):
    """Carries `error` out of the env or envs called `origin`, through a pipe if need be."""

    def __init__(self, origin: str, error: BaseException, trace: str | None = None) -> None:
        self.origin = origin
        self.error = error
        self.trace = trace or "".join(traceback.format_exception(error))

    def __reduce__(self) -> tuple[Callable[..., "Failure"], tuple[Any, ...]]:
        summary = traceback.format_exception_only(self.error)[0].strip()
        return _arrive, (self.origin, _pickled(self.error), summary, self.trace)

    def reraise(self) -> NoReturn:
        """Raise the env's own exception, so that the caller's `except` clauses go on working."""
        error = self.error
        # Other classes give their arguments a meaning, such as a key or an errno.
        if type(error).__str__ is BaseException.__str__:
            match error.args:
                case ():
                    error.args = (f"in {self.origin}",)
                case (str(message),):
                    error.args = (f"{message} (in {self.origin})",)
        raise error from EnvTraceback(f"in {self.origin}\n{self.trace.rstrip()}")


def _pickled(error: BaseException) -> bytes:
    """The exception whole if it survives that; else in parts, for one with its own `__init__`."""
    kind = type(error)
    for form in error, (kind, error.args, vars(error)), (kind, (str(error),), {}):
        with suppress(Exception):
            data = dumps(form)
            if str(_unpickled(data)) == str(error):
                return data
    return b""


def _unpickled(data: bytes) -> BaseException:
    form = loads(data)
    if isinstance(form, BaseException):
        return form
    kind, args, attributes = form
    error: BaseException = kind.__new__(kind)
    error.args = args
    vars(error).update(attributes)
    return error


def _arrive(origin: str, data: bytes, summary: str, trace: str) -> Failure:
    try:
        error = _unpickled(data)
    except Exception:  # It could not be pickled, or its class is unknown here.
        error = RuntimeError(summary)
    return Failure(origin, error, trace)
