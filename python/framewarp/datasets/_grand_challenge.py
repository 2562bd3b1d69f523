"""Samples of the Atari Grand Challenge: selection, stacks and labels."""

import numbers
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from framewarp import presets
from framewarp._checks import whole_number
from framewarp._native import Pipeline
from framewarp.datasets._arguments import (
    StrPath,
    best,
    check_choice,
    check_quantile,
    pipeline_or_default,
)
from framewarp.datasets._folders import game_folder, is_folder
from framewarp.datasets._prepared import Prepared, holds_prepared
from framewarp.datasets._recordings import SCREENS, TRAJECTORIES, Recordings
from framewarp.datasets._source import Source, locate_all
from framewarp.datasets._trajectory import ACTION_COUNT, Trajectory

_Split: TypeAlias = Literal["all", "train", "test"]
_ActionMap: TypeAlias = Sequence[int] | Mapping[int, int] | NDArray[np.integer[Any]]

_TRAIN_SHARE = 0.8
_PINBALL_ACTIONS = (0, 1, 2, 3, 4, 5, 3, 4, 3, 4, 6, 7, 8, 6, 7, 8, 7, 8)


class GrandChallenge:
    """Human play from the Atari Grand Challenge, as stacks of frames labelled with an action.

    Args:
        root: The folder with `trajectories/` and `screens/`, or one that `prepare` wrote.
        game: The game's folder, such as `"pinball"`.
        quantile: The share of the trajectories to keep: those with the highest summed reward.
        split: `"train"` is the lower 80% of those kept, `"test"` the rest.
        stack_size: The number of consecutive frames in a sample. The last one gives the label.
        max_steps: Cuts each trajectory to this many rows, before they are ranked.
        pipeline: Runs on each RGB screen; by default OpenCV's gray, then area to 84x84.
            A `max_pool` step pools the screen with the one before it.
        action_map: The label of each of ALE's actions, as a sequence or a mapping.
    """

    def __init__(
        self,
        root: StrPath,
        game: str,
        *,
        quantile: float = 1.0,
        split: _Split = "all",
        stack_size: int = 1,
        max_steps: int | None = None,
        pipeline: Pipeline | None = None,
        action_map: _ActionMap | None = None,
    ) -> None:
        check_quantile(quantile)
        check_choice("split", split, ("all", "train", "test"))
        stack_size = whole_number("stack_size", stack_size, least=1)
        if max_steps is not None:
            max_steps = whole_number("max_steps", max_steps, least=1)
        labels = _labels_by_action(action_map)

        self._source = _open(
            Path(root).expanduser().absolute(), game, pipeline_or_default(pipeline)
        )
        chosen = _select(self._source.trajectories(), quantile, split, max_steps)
        located = locate_all(self._source, chosen, max_steps)

        # For each sample, the number of its first frame and its label.
        firsts, actions = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for trajectory, frames in zip(chosen, located, strict=True):
            if len(frames) >= stack_size:
                firsts.append(np.arange(frames.start, frames.stop - stack_size + 1, dtype=np.int64))
                actions.append(_label(trajectory, len(frames), labels)[stack_size - 1 :])
        self._firsts, self._actions = np.concatenate(firsts), np.concatenate(actions)
        self._stack_size = stack_size

    def __len__(self) -> int:
        return len(self._actions)

    def __getitem__(self, index: SupportsIndex) -> tuple[NDArray[Any], int]:
        """One sample: its frames, oldest first, and its label."""
        if not isinstance(index, SupportsIndex):
            raise TypeError(f"index must be an integer, got {index!r}; get_batch takes several")
        frames, actions = self.get_batch([operator.index(index)])
        return frames[0], int(actions[0])

    def __iter__(self) -> Iterator[tuple[NDArray[Any], int]]:
        return map(self.__getitem__, range(len(self)))

    def __getitems__(self, indices: Sequence[int]) -> list[tuple[NDArray[Any], int]]:
        """What torch's DataLoader calls for a batch, so that it too decodes each screen once."""
        if type(self).__getitem__ is not GrandChallenge.__getitem__:
            return [self[index] for index in indices]  # A subclass transforms its samples there.
        frames, actions = self.get_batch(indices)
        return list(zip(frames, actions.tolist(), strict=True))

    def get_batch(self, indices: ArrayLike) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """These samples' frames, `(B, stack_size, ...)`, and labels, `(B,)`."""
        samples = np.asarray(indices)
        if samples.ndim != 1 or (samples.size and samples.dtype.kind not in "iu"):
            raise TypeError(
                f"indices must be a sequence of integers, got {samples.dtype} "
                f"of shape {samples.shape}"
            )
        outside = samples[(samples < -len(self)) | (samples >= len(self))]
        if outside.size:
            raise IndexError(f"index {outside[0]} is out of range for {len(self)} samples")
        samples = samples.astype(np.int64)
        stacks = self._firsts[samples, np.newaxis] + np.arange(self._stack_size)
        return self._source.frames(stacks), self._actions[samples]


def video_pinball(
    root: StrPath, *, quantile: float = 1.0, split: _Split = "train"
) -> GrandChallenge:
    """Video Pinball as the quantilizer experiments load it: stacks of 4, and 9 actions."""
    return GrandChallenge(
        root,
        "pinball",
        quantile=quantile,
        split=split,
        stack_size=4,
        max_steps=4000,
        pipeline=presets.PINBALL_84,
        action_map=_PINBALL_ACTIONS,
    )


def _open(root: Path, game: str, pipeline: Pipeline) -> Source:
    if is_folder(root / TRAJECTORIES):
        return Recordings(root, game, pipeline)
    if holds_prepared(root):
        return Prepared(game_folder(root, game), pipeline)
    raise FileNotFoundError(
        f"root must hold {TRAJECTORIES}/ and {SCREENS}/, or be the `out` of prepare; "
        f"{root} {'is neither' if root.exists() else 'does not exist'}"
    )


def _select(
    trajectories: Sequence[Trajectory], quantile: float, split: _Split, max_steps: int | None
) -> list[Trajectory]:
    rewards = [float(trajectory.rewards[:max_steps].sum()) for trajectory in trajectories]
    kept = [trajectories[place] for place in best(rewards, quantile, "trajectories")]
    cut = int(_TRAIN_SHARE * len(kept))
    return {"all": kept, "train": kept[:cut], "test": kept[cut:]}[split]


def _labels_by_action(action_map: _ActionMap | None) -> dict[int, int]:
    if action_map is None:
        action_map = range(ACTION_COUNT)
    if isinstance(action_map, Iterable):
        pairs = action_map.items() if isinstance(action_map, Mapping) else enumerate(action_map)
        labels = dict(pairs)
        if all(isinstance(number, numbers.Integral) for number in (*labels, *labels.values())):
            return {int(action): int(label) for action, label in labels.items()}
    raise TypeError(f"action_map must be a sequence or mapping of integers, got {action_map!r}")


def _label(trajectory: Trajectory, rows: int, labels: Mapping[int, int]) -> NDArray[np.int64]:
    actions = trajectory.actions[:rows]
    unknown = ~np.array([action in labels for action in range(ACTION_COUNT)])[actions]
    if unknown.any():
        row = int(unknown.argmax())
        raise ValueError(f"{trajectory.place(row)}: action {actions[row]} is not in action_map")
    return np.array([labels.get(action, 0) for action in range(ACTION_COUNT)], np.int64)[actions]
