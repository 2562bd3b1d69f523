"""How many cores there are to use, and which envs each one gets."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePosixPath

_THIS_PROCESS = Path("/proc/self")


def usable_cores() -> int:
    """The cores in this process's affinity mask, or its tightest CPU quota if that is less."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with suppress(OSError):  # Only Linux has cgroups.
        for folder in _cgroup_folders():
            # Version 2 has both numbers in one file; version 1 has a file for each.
            for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
                with suppress(OSError, ValueError):  # No such file, or a quota of "max".
                    text = " ".join((folder / name).read_text() for name in names)
                    quota, period = map(int, text.split())
                    if quota > 0:
                        cores = min(cores, math.ceil(quota / period))
    return cores


def _cgroup_folders() -> Iterator[Path]:
    """The folders of this process's CPU cgroups and of their ancestors, as far as they show."""
    own = {}
    for line in _lines("cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _lines("mountinfo"):
        mount, _, file_system = line.partition(" - ")
        kind, *_, options = file_system.split(" ")
        if kind in own and (kind == "cgroup2" or "cpu" in options.split(",")):
            # A container's mount may begin at its own cgroup rather than at the root.
            root, mount_point = mount.split(" ")[3:5]
            inside = own[kind].relative_to(root) if own[kind].is_relative_to(root) else Path()
            yield from (Path(mount_point, part) for part in (inside, *inside.parents))


def _lines(name: str) -> list[str]:
    return [os.fsdecode(line) for line in (_THIS_PROCESS / name).read_bytes().splitlines()]


def share_out(num_envs: int, num_blocks: int) -> list[range]:
    """Consecutive runs of nearly equal length. The first, the caller's, is never the longer."""
    edges = (block * num_envs // num_blocks for block in range(num_blocks + 1))
    return [range(start, stop) for start, stop in pairwise(edges)]


def name_envs(indices: range) -> str:
    return f"env {indices[0]}" if len(indices) == 1 else f"envs {indices[0]} to {indices[-1]}"
