"""Runs a script in an interpreter of its own, for what depends on a fresh process."""

import os
import subprocess
import sys
import textwrap

import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork or mprotect")


def run_python(script, **environment):
    """What the script prints. It must succeed. A variable given as None is removed."""
    # NumPy's BLAS would start threads of its own.
    variables = {**os.environ, "OPENBLAS_NUM_THREADS": "1", **environment}
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", textwrap.dedent(script)],
        env={name: value for name, value in variables.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()
