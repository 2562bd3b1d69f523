"""The one way in which a wrapper is pickled and copied."""

from typing import Any

from gymnasium import Env
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv

from framewarp import _migrations


class Stored:
    """Pickles as its class, its public attributes, our constructor's arguments and a small state.

    Each private name that we give a wrapper starts with `_fw_`, so that none is a subclass's too.
    Those attributes are never stored: loading calls the constructor, and then `_fw_resume`.
    """

    def _fw_record(self, **arguments: Any) -> None:
        """Ends each constructor, with its arguments but for the env."""
        self._fw_arguments = arguments
        if isinstance(self, RecordConstructorArgs):
            RecordConstructorArgs.__init__(self, **arguments)

    def _fw_given_env(self) -> Any:
        return vars(self)["env"]

    def _fw_configure(self) -> None:
        """Derive the private attributes from the public ones, which an assignment or a load set."""

    def _fw_state(self) -> dict[str, Any]:
        """What the private attributes have learnt since the constructor, as plain data."""
        return {}

    def _fw_resume(self, state: dict[str, Any]) -> None:
        """Go on from a `_fw_state`. The public attributes are back already."""

    def __getstate__(self) -> dict[str, Any]:
        # One flat dict, so that a subclass can take its own entries out of it.
        stored = {name: value for name, value in vars(self).items() if not name.startswith("_fw_")}
        description: dict[str, Any] = {"version": _migrations.VERSION}
        if "_fw_arguments" in vars(self):  # A subclass may never have called our constructor.
            description.update(
                env=self._fw_given_env(), arguments=self._fw_arguments, state=self._fw_state()
            )
        return {**stored, _migrations.DESCRIPTION: description}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if "_fw_arguments" in stored:  # From a subclass that stores all its `vars`.
            vars(self).update(stored)
        elif _is_half_loaded(stored.get("env")):
            kind = type(self)
            vars(self)["pending"] = kind, stored
            self.__class__ = type(kind.__name__, (_Pending, kind), {})
        else:
            _load(self, stored)


def _load(wrapper: Any, stored: dict[str, Any]) -> None:
    ours: Any = next(
        kind for kind in type(wrapper).mro() if kind.__module__.startswith("framewarp.")
    )
    attributes, description = _migrations.read_wrapper(ours, stored)
    vars(wrapper).update(attributes)  # For the hooks that the constructor calls.
    if "arguments" in description:
        ours.__init__(wrapper, description["env"], **description["arguments"])
        vars(wrapper).update(attributes)
        wrapper._fw_configure()
        wrapper._fw_resume(description["state"])


class _Pending:
    """A wrapper that finishes loading at its first use, since its constructor needs the env.

    It comes of a pickle that starts at an env which refers to a wrapper above it.
    """

    def __getattribute__(self, name: str) -> Any:
        kind, stored = object.__getattribute__(self, "__dict__").pop("pending")
        self.__class__ = kind
        _load(self, stored)
        return getattr(self, name)


def _is_half_loaded(env: Any) -> bool:
    while isinstance(env, Env | VectorEnv):
        if issubclass(type(env), _Pending) or not vars(env):
            return True
        env = vars(env).get("env")
    return False
