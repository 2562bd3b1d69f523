"""Importing the package: what comes with it, its stubs, and the choice of back end."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import cpuinfo
import pytest

import framewarp as fw
from framewarp._native import available_backends
from tests.support.processes import run_python

# Best first, each with the CPU flags that it needs.
X86_BACKENDS = {
    "avx512": {"avx512f", "avx512bw", "avx512vl", "avx512dq", "avx512vbmi", "avx512vnni"},
    "avx2": {"avx2"},
}
BACKENDS = [*X86_BACKENDS, "neon", "portable"]
PRINT_BACKEND = """
    try:
        import framewarp
        print(framewarp.backend())
    except ImportError as error:
        print("ImportError:", error)
"""


def best_backend():
    return next(name for name in BACKENDS if name in available_backends())


def test_this_run_uses_the_back_end_that_it_was_told_to():
    assert fw.backend() == (os.environ.get("FRAMEWARP_BACKEND") or best_backend())


@pytest.mark.once
def test_every_back_end_that_the_cpu_can_run_is_available():
    wanted = {"portable"}
    if platform.machine().lower() in ("aarch64", "arm64"):
        wanted.add("neon")
    else:
        flags = set(cpuinfo.get_cpu_info()["flags"])
        wanted |= {name for name, needed in X86_BACKENDS.items() if needed <= flags}
    assert sorted(available_backends()) == sorted(wanted)


@pytest.mark.once
@pytest.mark.parametrize("unset", [None, ""])
def test_the_best_back_end_is_the_default(unset):
    assert run_python(PRINT_BACKEND, FRAMEWARP_BACKEND=unset) == best_backend()


@pytest.mark.once
@pytest.mark.parametrize("name", [*BACKENDS, "sse9"])
def test_a_forced_back_end_is_used_or_refused_at_import(name):
    printed = run_python(PRINT_BACKEND, FRAMEWARP_BACKEND=name)
    if name in available_backends():
        assert printed == name
    else:
        for word in ("ImportError", "FRAMEWARP_BACKEND", name, *available_backends()):
            assert word in printed


@pytest.mark.once
def test_the_functions_need_numpy_alone():
    printed = run_python("""
        import sys
        import numpy as np

        before = set(sys.modules)
        import framewarp as fw

        frame = np.zeros((210, 160, 3), np.uint8)
        fw.noise_lines(fw.presets.SB3_84(frame, frame), "both", rng=0)
        new = {name for name in set(sys.modules) - before if hasattr(sys.modules[name], "__file__")}
        print(*sorted({name.split(".")[0] for name in new} - sys.stdlib_module_names - {"numpy"}))
    """)
    assert printed == "framewarp"


@pytest.mark.once
@pytest.mark.slow
def test_the_stubs_match_the_extension(tmp_path):
    assert (Path(fw.__file__).parent / "py.typed").exists()
    command = [sys.executable, "-m", "mypy.stubtest", "framewarp._native"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
