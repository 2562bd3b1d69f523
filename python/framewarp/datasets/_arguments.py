"""Checks of the arguments that several loaders share."""

import numbers
import os
from collections.abc import Collection, Sequence
from typing import TypeAlias

import numpy as np

from framewarp._native import Pipeline

StrPath: TypeAlias = str | os.PathLike[str]
Rng: TypeAlias = np.random.Generator | np.random.RandomState
Seed: TypeAlias = int | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator | Rng | None

DEFAULT_PIPELINE = Pipeline().grayscale().resize((84, 84))


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_quantile(quantile: object) -> None:
    if not isinstance(quantile, numbers.Real):
        raise TypeError(f"quantile must be a number, got {quantile!r}")
    if not 0 < float(quantile) <= 1:
        raise ValueError(f"quantile must be above 0 and at most 1, got {quantile}")


def best(scores: Sequence[float], quantile: float, what: str) -> list[int]:
    """The places of the top `quantile` of `scores`, lowest score first. Ties keep their order."""
    kept = int(quantile * len(scores))
    if kept == 0:
        raise ValueError(f"quantile={quantile} keeps none of the {len(scores)} {what}")
    return sorted(range(len(scores)), key=scores.__getitem__)[-kept:]


def pipeline_or_default(pipeline: object) -> Pipeline:
    if pipeline is None:
        return DEFAULT_PIPELINE
    if not isinstance(pipeline, Pipeline):
        raise TypeError(f"pipeline must be a framewarp.Pipeline or None, got {pipeline!r}")
    return pipeline


def generator(seed: Seed) -> Rng:
    if isinstance(seed, np.random.RandomState):
        return seed
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"seed must be a RandomState or what numpy.random.default_rng takes, got {seed!r}"
        ) from error


def draw(rng: Rng, low: int, high: int) -> int:
    """An integer from `low` to `high - 1`."""
    if isinstance(rng, np.random.RandomState):
        return rng.randint(low, high)
    return int(rng.integers(low, high))
