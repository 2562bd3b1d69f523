"""One info per env, batched as Gymnasium batches them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from framewarp.vector._copying import detached
from framewarp.vector._failure import Failure

_NUMBERS = frozenset(
    {int, float, bool, *(np.dtype(code).type for code in np.typecodes["AllInteger"] + "efd")}
)


def batch_infos(
    vector_env: VectorEnv[Any, Any, Any], infos: Sequence[dict[str, Any]], num_local: int
) -> dict[str, Any]:
    """The first `num_local` infos never crossed a pipe, so their envs may still change them."""
    batch = _batch_table(infos)
    if batch is None:
        batch = {}
        for index, info in enumerate(infos):
            try:
                own = detached(info) if index < num_local else info
                batch = vector_env._add_info(batch, own, index)
            except Exception as error:
                Failure(f"the info of env {index}", error).reraise()
    return batch


def _batch_table(infos: Sequence[dict[str, Any]]) -> dict[str, Any] | None:
    """Batch by column if all infos have the same keys, each with one type of number."""
    keys = tuple(infos[0])
    if any(map(keys.__ne__, map(tuple, infos))):
        return None
    batch: dict[str, Any] = {}
    everyone = np.frombuffer(b"\1" * len(infos), np.bool_)
    for key, column in zip(keys, zip(*map(dict.values, infos), strict=True), strict=True):
        kind, *others = set(map(type, column))
        # A leading underscore may clash with a mask, and `final_obs` is never stacked.
        if others or kind not in _NUMBERS or type(key) is not str:
            return None
        if key[:1] == "_" or key == "final_obs":
            return None
        try:
            batch[key] = np.array(column, kind)
        except OverflowError:
            return None
        batch["_" + key] = everyone.copy()
    return batch
