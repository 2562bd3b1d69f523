"""An env's exception on its way to the caller. Any method of that exception may itself raise."""

import pickle
import traceback
from contextlib import suppress
from typing import NamedTuple, NoReturn

from framewarp._pool.pickling import Inherited, ToCaller


class EnvTraceback(Exception):
    """The cause of every exception from an env: says which env, and shows where."""


class Failure(Exception):
    """Carries `error` out of the env or envs called `origin`."""

    def __init__(self, origin: str, error: BaseException, trace: str | None = None) -> None:
        self.origin = origin
        self.error = error
        self.trace = trace or _trace(error)

    def reraise(self) -> NoReturn:
        """Raise the env's own exception, so that the caller's `except` clauses go on working."""
        error = self.error
        # Other classes give their arguments a meaning, such as a key or an errno.
        if type(error).__str__ is BaseException.__str__:
            match error.args:
                case ():
                    _set_args(error, (f"in {self.origin}",))
                case (str(message),):
                    _set_args(error, (f"{message} (in {self.origin})",))
        raise error from EnvTraceback(f"in {self.origin}\n{self.trace.rstrip()}")

    def packed(self, inherited: Inherited) -> "PackedFailure":
        error, text = self.error, _text(self.error)
        kind, forms = type(error), []
        # Whole; in parts, for one with its own `__init__`; or as its text alone.
        for form in error, (kind, error.args, vars(error)), (kind, (text,), {}):
            with suppress(Exception):
                forms.append(ToCaller.dumps(form, inherited))
        return PackedFailure(self.origin, self.trace, kind.__name__, text, forms)


class PackedFailure(NamedTuple):
    """A `Failure` as plain data, which can always be sent."""

    origin: str
    trace: str
    kind: str
    text: str
    forms: list[bytes]

    def reraise(self) -> NoReturn:
        Failure(self.origin, self._error(), self.trace).reraise()

    def _error(self) -> BaseException:
        for form in self.forms:
            with suppress(Exception):
                if _text(error := _unpickled(form)) == self.text:
                    return error
        return RuntimeError(f"{self.kind}: {self.text}")


def name_envs(indices: range) -> str:
    return f"env {indices[0]}" if len(indices) == 1 else f"envs {indices[0]} to {indices[-1]}"


def _set_args(error: BaseException, args: tuple[object, ...]) -> None:
    object.__setattr__(error, "args", args)  # It may be a frozen dataclass.


def _text(error: BaseException) -> str:
    with suppress(Exception):
        return str(error)
    return "<its message cannot be printed>"


def _trace(error: BaseException) -> str:
    with suppress(Exception):
        return "".join(traceback.format_exception(error))
    return "".join([*traceback.format_tb(error.__traceback__), type(error).__name__])


def _unpickled(data: bytes) -> BaseException:
    form = pickle.loads(data)
    if isinstance(form, BaseException):
        return form
    kind, args, attributes = form
    error: BaseException = kind.__new__(kind)
    _set_args(error, args)
    vars(error).update(attributes)
    return error
