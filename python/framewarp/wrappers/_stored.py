"""The one way in which a wrapper is pickled and copied."""

from typing import Any

from gymnasium.utils import RecordConstructorArgs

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
            return
        ours = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("framewarp."))
        attributes, description = _migrations.read_wrapper(ours, stored)
        vars(self).update(attributes)  # For the hooks that the constructor calls.
        if "arguments" in description:
            ours.__init__(self, description["env"], **description["arguments"])  # type: ignore[misc]
            vars(self).update(attributes)
            self._fw_resume(description["state"])
