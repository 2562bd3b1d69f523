"""Gives each worker its own streams of the global generators, which follow from the caller's."""

import hashlib
import pickle
import random
import sys
import threading
from typing import Any, NamedTuple

import numpy as np

#: A generator that stays locked this long was locked by a thread that the fork left behind.
_LOCKED_SECONDS = 2.0


class Seeds(NamedTuple):
    python: int
    numpy: int
    torch: int | None


def callers_seeds() -> Seeds:
    """Digests of the generators' states. They are not advanced."""
    torch = sys.modules.get("torch")
    return Seeds(
        _digest(random.getstate()),
        # Unlike `get_state`, this does not wait for a thread that draws without pause.
        _digest(np.random.mtrand._rand._bit_generator.state),
        _digest(torch.get_rng_state().tolist()) if torch else None,
    )


def seed_worker(seeds: Seeds, first_env: int) -> None:
    random.seed(_digest([seeds.python, first_env]))
    # Unlike `seed`, this also makes a new lock. Another thread may have held the old at the fork.
    stream = np.random.MT19937([seeds.numpy, first_env])
    np.random.RandomState.__init__(np.random.mtrand._rand, stream)
    if seeds.torch is not None and (torch := sys.modules.get("torch")):
        seeding = threading.Thread(
            target=_seed_torch, args=(torch, _digest([seeds.torch, first_env])), daemon=True
        )
        seeding.start()
        seeding.join(_LOCKED_SECONDS)


def _seed_torch(torch: Any, seed: int) -> None:
    # PyTorch's lock cannot be replaced. A draw waits for it without the GIL, unlike the seeding.
    torch.rand(1, device="cpu")
    torch.default_generator.manual_seed(seed)


def _digest(state: object) -> int:
    return int.from_bytes(hashlib.sha256(pickle.dumps(state)).digest()[:8], "little")
