"""Stable-Baselines3's off-policy algorithms, with replay buffers that keep images packed."""

import functools
import io
import warnings
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from framewarp._files import replacing
from framewarp._images import image_layout
from framewarp.sb3._require import require_sb3

require_sb3(__name__)

import stable_baselines3 as sb3  # noqa: E402
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm  # noqa: E402

from framewarp.sb3.buffers import _TWINS, _pack  # noqa: E402

__all__ = ["DDPG", "DQN", "SAC", "TD3", "with_frame_buffers"]

Algorithm = TypeVar("Algorithm", bound=OffPolicyAlgorithm)

_ORIGINALS: dict[Any, Any] = {ours: theirs for theirs, ours in _TWINS.items()}
#: Upstream makes no buffer for a model that has one.
_BUFFER_TO_COME: Any = object()


class _FrameBuffers(OffPolicyAlgorithm):
    """Stands below an algorithm, whose own `_setup_model` so finds the buffer in place."""

    def _setup_model(self) -> None:
        # This attribute is saved with the model, so it names upstream's class.
        named = _ORIGINALS.get(self.replay_buffer_class, self.replay_buffer_class)
        self.replay_buffer_class = named
        is_her = named is sb3.HerReplayBuffer
        has_twin = named is None or named in _TWINS
        # Upstream refuses HER without an env.
        if self.replay_buffer is not None or not has_twin or (is_her and self.env is None):
            return super()._setup_model()
        self.replay_buffer = _BUFFER_TO_COME
        try:
            super()._setup_model()  # It chooses the class, and the arguments for n-step returns.
        finally:
            self.replay_buffer = None
        self.replay_buffer = _TWINS[self.replay_buffer_class](
            self.buffer_size,
            self.observation_space,
            self.action_space,
            device=self.device,
            n_envs=self.n_envs,
            optimize_memory_usage=self.optimize_memory_usage,
            **(self.replay_buffer_kwargs | ({"env": self.env} if is_her else {})),
        )

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        held = getattr(self.replay_buffer, "observations", None)
        if any(map(_holds_raw_images, held.values() if isinstance(held, dict) else [held])):
            warnings.warn(
                f"the replay buffer, a {type(self.replay_buffer).__name__}, keeps its images "
                "unpacked; derive its class from one in framewarp.sb3.buffers to pack them",
                stacklevel=4,
            )
        return super()._setup_learn(*args, **kwargs)

    def save_replay_buffer(self, path: str | Path | io.BufferedIOBase) -> None:
        """As upstream's, but an older file stays until the new one is whole."""
        if not isinstance(path, str | Path):
            return super().save_replay_buffer(path)
        with replacing(_path_to_save(Path(path))) as file:
            super().save_replay_buffer(cast(io.BufferedIOBase, file))

    def load_replay_buffer(
        self, path: str | Path | io.BufferedIOBase, truncate_last_traj: bool = True
    ) -> None:
        """As upstream's, and packs a buffer that one of upstream's classes saved."""
        super().load_replay_buffer(path, truncate_last_traj)
        buffer = self.replay_buffer
        if buffer is not None and type(buffer) in _TWINS:
            # With `optimize_memory_usage`, the last next observation lies one row further.
            _pack(buffer, rows=min(buffer.size() + 1, buffer.buffer_size))
            buffer.__class__ = _TWINS[type(buffer)]


class DQN(sb3.DQN, _FrameBuffers):
    """Stable-Baselines3's `DQN`, with all of its arguments."""


class SAC(sb3.SAC, _FrameBuffers):
    """Stable-Baselines3's `SAC`, with all of its arguments."""


class TD3(sb3.TD3, _FrameBuffers):
    """Stable-Baselines3's `TD3`, with all of its arguments."""


class DDPG(sb3.DDPG, TD3):
    """Stable-Baselines3's `DDPG`, with all of its arguments."""


def with_frame_buffers(cls: type[Algorithm]) -> type[Algorithm]:
    """A subclass of the off-policy algorithm `cls` that packs its replay, as `DQN` here does."""
    if not (isinstance(cls, type) and issubclass(cls, OffPolicyAlgorithm)):
        raise TypeError(
            f"cls is {cls!r}; it must be a subclass of Stable-Baselines3's OffPolicyAlgorithm, "
            "since only those have a replay buffer"
        )
    return cls if issubclass(cls, _FrameBuffers) else _subclass(cls)


@functools.cache
def _subclass(cls: Any) -> Any:
    for ours in (DQN, SAC, TD3, DDPG):
        if cls is ours.__bases__[0]:
            return ours

    def reduce(model: Any, protocol: int) -> Any:
        # No module has this class under its name, so a pickle makes it again.
        reduced = super(made, model).__reduce_ex__(protocol)
        return (_blank, (cls,), *reduced[2:]) if type(model) is made else reduced

    members = {"__module__": __name__, "__doc__": cls.__doc__, "__reduce_ex__": reduce}
    made: Any = type(cls.__name__, (cls, _FrameBuffers), members)
    return made


def _blank(cls: Any) -> Any:
    return object.__new__(_subclass(cls))


def _holds_raw_images(column: object) -> bool:
    return isinstance(column, np.ndarray) and bool(
        image_layout(column.shape[2:], column.dtype.name)
    )


def _path_to_save(path: Path) -> Path:
    """The file that upstream would write, with its folder made."""
    if not path.suffix:
        path = Path(f"{path}.pkl")
    while path.is_dir():
        warnings.warn(f"'{path}' is a folder, so the buffer goes to '{path}_2'", stacklevel=3)
        path = Path(f"{path}_2")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
