"""The default number of workers follows the affinity mask and the CPU quota."""

import os

import pytest

from framewarp._pool import cores
from tests.vector.envs import Toy
from tests.vector.oracle import parallel

V2 = "0::/jobs/mine", "/ {} rw - cgroup2 cgroup2 rw"
V1 = (
    "5:cpuset:/other\n4:cpu,cpuacct:/jobs/mine\n0::/",
    "/ {} rw shared:9 - cgroup none rw,cpu,cpuacct",
)
V1_IN_A_CONTAINER = "4:cpu:/docker/abc", "/docker/abc {} ro - cgroup cgroup rw,cpu"


def quota_v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("system", "files", "expected"),
    [
        (None, {}, 4),
        (V2, {"jobs/mine/cpu.max": "max 100000", "jobs/other/cpu.max": "100000 100000"}, 4),
        (V2, {"cpu.max": "150000 100000"}, 2),
        (V2, {"jobs/mine/cpu.max": "900000 100000"}, 4),
        (V2, {"jobs/mine/cpu.max": "200000 100000", "jobs/cpu.max": "300000 100000"}, 2),
        (V2, {"jobs/mine/cpu.max": "max 100000", "jobs/cpu.max": "300000 100000"}, 3),
        (V1, quota_v1("jobs/mine", -1) | quota_v1("other", 100000), 4),
        (V1, quota_v1("jobs/mine", 300000) | quota_v1("jobs", 50000), 1),
        (V1_IN_A_CONTAINER, quota_v1(".", 200000), 2),
    ],
)
def test_default_workers(monkeypatch, tmp_path, system, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 4, 5, 7}, raising=False)
    monkeypatch.setattr(cores, "_THIS_PROCESS", tmp_path)
    if system:
        (tmp_path / "cgroup").write_text(system[0])
        (tmp_path / "mountinfo").write_text("31 24 0:27 " + system[1].format(tmp_path / "mount"))
    for name, text in files.items():
        (tmp_path / "mount" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mount" / name).write_text(text)
    with parallel([Toy] * 5, num_workers=None) as envs:
        assert envs.num_workers == expected
