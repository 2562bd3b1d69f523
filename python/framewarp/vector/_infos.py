"""One info per env, batched as Gymnasium batches them."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium.vector import VectorEnv

from framewarp._pool.copying import detached
from framewarp._pool.failure import Failure

#: A key, its mask's key, its dtype, and where it lies among the values of all infos in a row.
_Column: TypeAlias = tuple[str, str, np.dtype[Any], slice]

_NUMBERS = frozenset(
    {int, float, bool, *(np.dtype(code).type for code in np.typecodes["AllInteger"] + "efd")}
)


class InfoBatcher:
    """Most envs report the same few numbers on every step. Those are batched a column at a time."""

    def __init__(self, num_envs: int, num_local: int) -> None:
        self._num_local = num_local
        self._everyone = np.ones(num_envs, np.bool_)
        # Gymnasium's own batching needs nothing of a vector env but its size.
        self._gymnasium: VectorEnv[Any, Any, Any] = VectorEnv()
        self._gymnasium.num_envs = num_envs
        self._form: tuple[list[Any], list[type]] = [], []
        self._columns: list[_Column] | None = []

    def __call__(self, infos: Sequence[dict[str, Any]]) -> dict[str, Any]:
        keys: list[Any] = []
        values: list[Any] = []
        for info in infos:
            keys += info
            values += info.values()
        form = keys, [*map(type, values)]
        if form != self._form:
            self._form, self._columns = form, _columns(*form, len(infos))
        if self._columns is None:
            return self._one_by_one(infos)
        batch = {}
        try:
            for key, mask_key, dtype, column in self._columns:
                batch[key], batch[mask_key] = np.array(values[column], dtype), self._everyone.copy()
        except OverflowError:
            return self._one_by_one(infos)  # Which names the env.
        return batch

    def _one_by_one(self, infos: Sequence[dict[str, Any]]) -> dict[str, Any]:
        batch: dict[str, Any] = {}
        for index, info in enumerate(infos):
            try:
                # An info that never crossed a pipe may yet be changed by its env.
                own = detached(info) if index < self._num_local else info
                batch = self._gymnasium._add_info(batch, own, index)
            except Exception as error:
                Failure(f"the info of env {index}", error).reraise()
        return batch


def _columns(keys: list[Any], kinds: list[type], num_envs: int) -> list[_Column] | None:
    """The columns, if all infos have the same keys, each with one type of number."""
    width = len(keys) // num_envs
    heads = dict(zip(keys[:width], kinds[:width], strict=True))
    if keys != [*heads] * num_envs or kinds != [*heads.values()] * num_envs:
        return None
    for key, kind in heads.items():
        # A leading underscore may clash with a mask, and `final_obs` is never stacked.
        if kind not in _NUMBERS or type(key) is not str or key[:1] == "_" or key == "final_obs":
            return None
    return [
        (key, f"_{key}", np.dtype(kind), slice(position, None, width))
        for position, (key, kind) in enumerate(heads.items())
    ]
