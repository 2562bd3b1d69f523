"""Demonstrations of states rather than pixels: the best episodes of a padded `.npz` file."""

import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from framewarp._checks import whole_number
from framewarp.datasets._arguments import StrPath, best, check_choice, check_quantile
from framewarp.datasets._npz import StoredArray


def _hopper(observations: NDArray[Any]) -> float:
    values = observations[:, 4]
    return float(values[values != 0].mean()) if values.any() else -math.inf


def _mountain_car(observations: NDArray[Any]) -> float:
    return float(observations[:, 0].sum())


#: Each named score, with the number of components that it needs.
_SCORES = {"hopper": (_hopper, 5), "mountain_car": (_mountain_car, 1)}


def load_demonstrations(
    path: StrPath,
    *,
    quantile: float = 1.0,
    score: Literal["hopper", "mountain_car"] | Callable[[NDArray[Any]], SupportsFloat],
    seed: int | np.random.RandomState | None = 0,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The steps of the best episodes, shuffled: observations `(N, D)` and actions `(N, A)`.

    Args:
        path: An `.npz` file with `obs`, `(E, L, D)`, and `acs`, `(E, L)` or `(E, L, A)`.
            An episode's trailing all-zero observations are padding.
        quantile: The share of the episodes to keep: those with the highest score.
        score: `"hopper"`, `"mountain_car"`, or a function of an episode's observations
            without their padding.
        seed: Gives the order of `sklearn.utils.shuffle(random_state=seed)`.
    """
    check_quantile(quantile)
    if not callable(score):
        check_choice("score", score, _SCORES)
    rate, components = (score, 1) if callable(score) else _SCORES[score]
    if not isinstance(seed, np.random.RandomState):
        seed = np.random.RandomState(None if seed is None else whole_number("seed", seed, least=0))
    path = Path(path).expanduser()
    observations, actions = _read(path, components)

    real = np.asarray(observations.any(axis=2))
    lengths = np.where(real.any(axis=1), real.shape[1] - real[:, ::-1].argmax(axis=1), 0)
    acted = actions.any(axis=2) & (np.arange(real.shape[1]) >= lengths[:, np.newaxis])
    if acted.any():
        episode, step = np.argwhere(acted)[0]
        warnings.warn(
            f"{path}: dropped {acted.sum()} steps as padding, as their observations are all zero, "
            f"though their actions are not; the first is step {step} of episode {episode}",
            stacklevel=2,
        )
    episodes = [episode[:length] for episode, length in zip(observations, lengths, strict=True)]
    # An episode of padding alone ranks last, even where real scores are negative.
    scores = [float(rate(episode)) if len(episode) else -math.inf for episode in episodes]
    if np.isnan(scores).any():
        raise ValueError(f"{path}: the score of episode {np.isnan(scores).argmax()} is NaN")

    kept = best(scores, quantile, "episodes")
    order = seed.permutation(int(lengths[kept].sum()))
    return (
        np.concatenate([episodes[index] for index in kept])[order],
        np.concatenate([actions[index, : lengths[index]] for index in kept])[order],
    )


def _read(path: Path, components: int) -> tuple[NDArray[Any], NDArray[Any]]:
    obs, acs = StoredArray(path, "obs"), StoredArray(path, "acs")
    if len(obs.shape) != 3 or 0 in obs.shape or obs.shape[2] < components:
        raise obs.refusal(f"(episodes, steps, components), with {components} or more components")
    if len(acs.shape) > 3 or acs.shape[:2] != obs.shape[:2]:
        raise acs.refusal(f"an action for each of the {obs.shape[:2]} steps of 'obs'")
    return obs.read(), np.atleast_3d(acs.read())
