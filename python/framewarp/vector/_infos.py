"""One info per env, batched as Gymnasium batches them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from framewarp._pool.copying import detached
from framewarp._pool.failure import Failure

_NUMBERS = frozenset(
    {int, float, bool, *(np.dtype(code).type for code in np.typecodes["AllInteger"] + "efd")}
)


class InfoBatcher:
    """Batches a key at a time: in one go where its values are numbers of one type, as most are."""

    def __init__(self, num_envs: int, num_local: int) -> None:
        self._num_envs, self._num_local = num_envs, num_local
        # Gymnasium's own batching needs nothing of a vector env but its size.
        self._gymnasium: VectorEnv[Any, Any, Any] = VectorEnv()
        self._gymnasium.num_envs = num_envs

    def __call__(self, infos: Sequence[dict[str, Any]]) -> dict[str, Any]:
        columns: dict[Any, dict[int, Any]] = defaultdict(dict)
        for index, info in enumerate(infos):
            for key, value in info.items():
                columns[key][index] = value
        batch: dict[str, Any] = {}
        # A key that is also another's mask makes the result depend on the order of the work.
        if any(f"_{key}" in columns or type(key) is not str for key in columns):
            self._add_one_by_one(batch, enumerate(infos))
            return batch
        for key, column in columns.items():
            if not self._add_numbers(batch, key, column):
                self._add_one_by_one(batch, ((at, {key: value}) for at, value in column.items()))
        return batch

    def _add_numbers(self, batch: dict[str, Any], key: str, column: dict[int, Any]) -> bool:
        kind, *others = set(map(type, column.values()))
        if others or kind not in _NUMBERS or key == "final_obs":  # Which is never stacked.
            return False
        with suppress(OverflowError):  # The slow way names the env.
            rows = slice(None) if len(column) == self._num_envs else np.fromiter(column, np.intp)
            values: Any = np.zeros(self._num_envs, kind)
            mask = np.zeros(self._num_envs, np.bool_)
            values[rows], mask[rows] = list(column.values()), True
            batch[key], batch[f"_{key}"] = values, mask
            return True
        return False

    def _add_one_by_one(
        self, batch: dict[str, Any], infos: Iterable[tuple[int, dict[str, Any]]]
    ) -> None:
        for index, info in infos:
            try:
                # An info that never crossed a pipe may yet be changed by its env.
                own = detached(info) if index < self._num_local else info
                self._gymnasium._add_info(batch, own, index)
            except Exception as error:
                Failure(f"the info of env {index}", error).reraise()
