"""Streams of rollout frames and of pairs of them, with distractor lines."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from framewarp._checks import whole_number
from framewarp._native import Pipeline
from framewarp.datasets._arguments import (
    Rng,
    Seed,
    StrPath,
    check_choice,
    draw,
    generator,
)
from framewarp.datasets._npz import CorruptFileError
from framewarp.datasets._rollout_files import open_rollout, read_rollout

_Noise: TypeAlias = Literal["none", "vertical", "horizontal", "both"]
_Samples: TypeAlias = Iterator[NDArray[np.float32]]
_Job: TypeAlias = Callable[[Rng], _Samples]

_WINDOW = 100


class Rollouts(ABC):
    """Samples made one file at a time, so that workers can share the files."""

    def __init__(self, files: Iterable[StrPath], rgb: bool, noise: _Noise, seed: Seed) -> None:
        if isinstance(files, str | os.PathLike):
            raise TypeError(f"files must be a list of paths, as rollout_files gives, got {files!r}")
        check_choice("noise", noise, ("none", "vertical", "horizontal", "both"))
        generator(seed)  # Refuses a bad seed now rather than at the first sample.
        self._files = [Path(file).expanduser().absolute() for file in files]
        self._rgb = bool(rgb)
        self._noise = Pipeline().noise_lines(noise)
        self._seed = seed

    def __iter__(self) -> _Samples:
        return self._share(0, 1)

    def _share(self, worker: int, workers: int, worker_seed: int | None = None) -> _Samples:
        """The samples of every `workers`-th file, from the file `worker` on."""
        jobs = self._jobs()
        rng = generator(self._seed)
        stateful = np.random.Generator | np.random.RandomState | np.random.BitGenerator
        entropy = None
        if not isinstance(self._seed, stateful):
            entropy = [draw(rng, 0, 2**31 - 1) for _ in range(4)]
        elif worker_seed is not None:
            # Each worker of each epoch holds a copy of the same state.
            entropy = [draw(rng, 0, 2**31 - 1), worker_seed]
        for index in range(worker, len(jobs), workers):
            # With its own stream, a file gives the same samples whichever worker reads it.
            file_rng = rng if entropy is None else np.random.default_rng([*entropy, index])
            yield from jobs[index](file_rng)

    def _with_noise(self, frame: NDArray[np.float32], rng: Rng) -> NDArray[np.float32]:
        """A new array, so that a sample does not keep its whole file in memory."""
        return self._noise(frame, rng=rng)

    @abstractmethod
    def _jobs(self) -> list[_Job]:
        """For each file to read, what gives its samples."""


class RolloutFrames(Rollouts):
    """Every frame of `files`, in order, as float32 `(84, 84, 1)`, or `(84, 84, 3)` with `rgb`.

    Args:
        files: `.npz` rollouts, as `rollout_files` lists them. Corrupt ones are skipped with a
            warning.
        rgb: Resize the file's RGB screens as scikit-image does, instead of taking the newest
            frame of its gray observations.
        noise: The distractor lines to draw on each frame.
        seed: An integer gives the same lines on every pass; a generator goes on drawing.
    """

    def __init__(
        self,
        files: Iterable[StrPath],
        *,
        rgb: bool = False,
        noise: _Noise = "none",
        seed: Seed = None,
    ) -> None:
        super().__init__(files, rgb, noise, seed)

    def _jobs(self) -> list[_Job]:
        return [partial(self._frames, path) for path in self._files]

    def _frames(self, path: Path, rng: Rng) -> _Samples:
        try:
            frames = read_rollout(path, self._rgb)
        except CorruptFileError as error:
            _warn_skipped(error)
            return
        for frame in frames:
            yield self._with_noise(frame, rng)


class RolloutPairs(Rollouts):
    """`count` pairs of frames from within 100 steps, as float32 `(84, 84, C, 2)`.

    The readable files share the pairs equally, so the first pass begins by checking them all.
    The other arguments are those of `RolloutFrames`.
    """

    def __init__(
        self,
        files: Iterable[StrPath],
        *,
        count: int = 100_000,
        rgb: bool = False,
        noise: _Noise = "none",
        seed: Seed = None,
    ) -> None:
        super().__init__(files, rgb, noise, seed)
        self._count = whole_number("count", count, least=0)
        self._readable: list[Path] | None = None

    def _jobs(self) -> list[_Job]:
        if self._readable is None:
            self._readable = [path for path in self._files if self._is_readable(path)]
        if not self._readable:
            raise ValueError(
                f"none of the {len(self._files)} files can be read, so there are no pairs"
            )
        each, remainder = divmod(self._count, len(self._readable))
        used = self._readable[: self._count]
        return [partial(self._pairs, path, each + (n < remainder)) for n, path in enumerate(used)]

    def _is_readable(self, path: Path) -> bool:
        try:
            array = open_rollout(path, self._rgb)
            for _ in array.pieces():
                pass
        except CorruptFileError as error:
            _warn_skipped(error)
            return False
        if array.shape[0] <= _WINDOW:
            raise ValueError(
                f"{path} is too short for a pair: it has {array.shape[0]} frames, "
                f"and needs at least {_WINDOW + 1}"
            )
        return True

    def _pairs(self, path: Path, count: int, rng: Rng) -> _Samples:
        frames = read_rollout(path, self._rgb)
        for _ in range(count):
            start = draw(rng, 0, len(frames) - _WINDOW)
            offsets = draw(rng, 0, 49), draw(rng, 50, 99)
            yield np.stack([self._with_noise(frames[start + at], rng) for at in offsets], axis=-1)


def for_torch(samples: RolloutFrames | RolloutPairs) -> Any:
    """`samples` as a torch `IterableDataset` whose DataLoader workers share the files."""
    if not isinstance(samples, Rollouts):
        raise TypeError(
            f"samples must be a RolloutFrames or RolloutPairs, got {type(samples).__name__}; "
            "a DataLoader takes a GrandChallenge directly, and makes its own batches"
        )
    from framewarp.datasets._torch import SharedRollouts

    samples._jobs()  # Checks the files here, once, and not in each worker of each epoch.
    return SharedRollouts(samples._share)


def _warn_skipped(error: CorruptFileError) -> None:
    warnings.warn(f"skipped a file: {error}", stacklevel=2)
