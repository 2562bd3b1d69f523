"""Each framework's own replay storage against ours, on Atari and on DeepMind Control."""

import itertools
import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import torchrl.data as rl
import zstandard
from stable_baselines3.common import buffers
from tensordict import TensorDict

from benches import recordings, scenes
from benches.harness import Table, race
from benches.replays import (
    Contender,
    Maker,
    Transition,
    assert_same_samples,
    fill,
    in_fresh_process,
    like_sb3,
    race_adds,
)
from framewarp import FrameArray
from framewarp.sb3.buffers import ReplayBuffer
from framewarp.torchrl import LazyTensorStorage

_OURS = "framewarp"
_STEPS, _EPISODE = 6000, 500
_GAMES, _SCENES = ("Alien", "Krull"), ("walker", "cartpole")

logging.getLogger("torchrl").setLevel(logging.WARNING)


def _like_torchrl(kind: Callable[[int], Any], size: int, _: tuple[int, ...]) -> Contender:
    buffer = rl.ReplayBuffer(storage=kind(size))

    def prepare(before: np.ndarray, after: np.ndarray, _: bool) -> tuple[TensorDict]:
        # The keys are flat, since CompressedListStorage leaves nested tensors as they are.
        step = {"pixels": before[0], "next_pixels": after[0], "action": 0, "reward": 0.0}
        return (TensorDict(step, []),)

    def sample(count: int) -> dict[str, torch.Tensor]:
        return dict(buffer.sample(count).items())

    return Contender(buffer.add, sample, prepare)


def _zstd_list(size: int) -> rl.CompressedListStorage:
    """With zstd at level 3, its default from Python 3.14. Before that it has the slower zlib."""
    packer, unpacker = zstandard.ZstdCompressor(3), zstandard.ZstdDecompressor()

    def compress(tensor: torch.Tensor) -> torch.Tensor:
        packed = packer.compress(tensor.numpy().tobytes())
        return torch.frombuffer(bytearray(packed), dtype=torch.uint8)

    def decompress(packed: torch.Tensor, metadata: dict[str, Any]) -> torch.Tensor:
        values = bytearray(unpacker.decompress(packed.numpy()))
        return torch.frombuffer(values, dtype=metadata["dtype"]).view(metadata["shape"])

    return rl.CompressedListStorage(size, compression_fn=compress, decompression_fn=decompress)


def _two_arrays(is_packed: bool, size: int, shape: tuple[int, ...]) -> Contender:
    stacks: Any
    if is_packed:
        stacks = FrameArray((size, *shape), layout="CHW")
        next_stacks = FrameArray(stacks.shape, layout="CHW", share=stacks)
    else:
        stacks, next_stacks = np.zeros((2, size, *shape), np.uint8)
    ring = itertools.cycle(range(size))

    def add(before: np.ndarray, after: np.ndarray, _: bool) -> None:
        row = next(ring)
        stacks[row], next_stacks[row] = before[0], after[0]

    def sample(count: int) -> tuple[np.ndarray, np.ndarray]:
        rows = np.random.randint(size, size=count)  # noqa: NPY002
        return stacks[rows], next_stacks[rows]

    return Contender(add, sample)


def _episodes(is_packed: bool, size: int, shape: tuple[int, ...]) -> Contender:
    episodes: list[Any] = []
    current: list[np.ndarray] = []

    def add(before: np.ndarray, after: np.ndarray, _: bool) -> None:
        current.append(after[0])
        if len(current) == min(size, _EPISODE):
            episode = np.array(current)
            episodes.append(FrameArray(episode.shape, layout="CHW") if is_packed else episode)
            if is_packed:
                episodes[-1][:] = episode
            current.clear()

    def sample(count: int) -> list[np.ndarray]:
        picks = np.random.randint([len(episodes), _EPISODE - 3], size=(count, 2))  # noqa: NPY002
        return [np.stack([episodes[e][t + ahead] for e, t in picks.tolist()]) for ahead in (0, 3)]

    return Contender(add, sample)


#: Each framework's own storage comes first, and ours last.
_FRAMEWORKS: dict[str, dict[str, Maker]] = {
    "Stable-Baselines3": {
        "`ReplayBuffer`": partial(like_sb3, buffers.ReplayBuffer),
        _OURS: partial(like_sb3, ReplayBuffer),
    },
    "TorchRL": {
        "`LazyTensorStorage`": partial(_like_torchrl, rl.LazyTensorStorage),
        "`CompressedListStorage`": partial(_like_torchrl, _zstd_list),
        _OURS: partial(_like_torchrl, LazyTensorStorage),
    },
    "DrQ, RAD, CURL, Rainbow": {
        "Two arrays": partial(_two_arrays, False),
        _OURS: partial(_two_arrays, True),
    },
    "DrQ-v2": {"Episodes": partial(_episodes, False), _OURS: partial(_episodes, True)},
}


def tables() -> Iterator[Table]:
    table = Table(
        "Each framework's replay storage",
        f"{_STEPS:,} transitions, on one thread. The games have stacks of four gray 84x84 frames "
        "and batches of 32; Krull is our worst game. Walker and cartpole have stacks of three RGB "
        "84x84 frames and batches of 256; their recordings are repeated, mirrored anew each "
        "time, so that no frame is. Memory is the growth of a fresh process's resident set. `add` "
        "is timed with new frames. `CompressedListStorage` has zstd at level 3. The last two "
        "frameworks' storage is rebuilt here: the arrays, and the indices that reach them. In "
        "brackets is how many times our cost that is.",
        ["Play", "Framework", "Storage", "Bytes a transition", "`add`", "A batch"],
    )
    for play, framework in itertools.product(_GAMES + _SCENES, _FRAMEWORKS):
        costs = in_fresh_process(_measure, play, framework)
        for name in _FRAMEWORKS[framework]:
            memory, add, batch = (cost[name] for cost in costs)
            cells = [f"{memory:,.0f}", f"{add * 1e6:,.0f} µs", f"{batch * 1e6:,.0f} µs"]
            if name != _OURS:
                ratios = (cost[name] / cost[_OURS] for cost in costs)
                cells = [f"{c} ({ratio:.3g}x)" for c, ratio in zip(cells, ratios, strict=True)]
            table.rows.append([play, framework, name, *cells])
    yield table


def _transitions(play: str, count: int) -> list[Transition]:
    if play in _GAMES:
        return recordings.transitions(play)[:count]
    frames = scenes.frames(play).transpose(0, 3, 1, 2)
    laps = [frames, *(np.flip(frames, axes) for axes in (2, 3, (2, 3)))]
    planes = np.concatenate(laps).reshape(1, -1, *frames.shape[2:])
    stacks = [planes[:, 3 * step : 3 * step + 9] for step in range(count + 1)]
    return [(before, after, False) for before, after in itertools.pairwise(stacks)]


def _measure(play: str, framework: str) -> list[dict[str, float]]:
    """Each storage's bytes for a transition, and seconds for an `add` and for a batch."""
    played = _transitions(play, _STEPS + 3 * _EPISODE)
    contenders, memory = fill(_FRAMEWORKS[framework], played[:_STEPS])
    assert_same_samples(contenders[_OURS], next(iter(contenders.values())))
    size = 32 if play in _GAMES else 256
    batch = race({name: partial(each.sample, size) for name, each in contenders.items()}, 0.6)
    # DrQ-v2 stores nothing until an episode ends.
    add = race_adds(contenders, played[_STEPS:], _EPISODE if framework == "DrQ-v2" else 50)
    return [memory, add, batch]
