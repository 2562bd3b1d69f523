"""How many cores there are to use, and which envs each one gets."""

import math
import os
from itertools import pairwise
from pathlib import Path

_CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """The cores in this process's affinity mask, or its container's CPU quota if that is less."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    try:
        quota, period = map(int, _CONTAINER_QUOTA.read_text().split())
    except (OSError, ValueError):  # No such file, or a quota of "max".
        return cores
    return min(cores, math.ceil(quota / period))


def share_out(num_envs: int, num_blocks: int) -> list[range]:
    """Consecutive runs of nearly equal length. The first, the caller's, is never the longer."""
    edges = (block * num_envs // num_blocks for block in range(num_blocks + 1))
    return [range(start, stop) for start, stop in pairwise(edges)]


def name_envs(indices: range) -> str:
    return f"env {indices[0]}" if len(indices) == 1 else f"envs {indices[0]} to {indices[-1]}"
