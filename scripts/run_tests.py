"""Run the Python tests on the best back end, then the pixel functions' tests on each other one.

With --quick, run only those that need no PyTorch and are not slow, on the best back end. Other
arguments go to pytest. If FRAMEWARP_EXPECT_BACKENDS is set, it must list the back ends
that run.
"""

import os
import subprocess
import sys

from framewarp._native import available_backends

_QUICK = ["--ignore=tests/sb3", "--ignore-glob=*torch*", "-m", "not torch and not slow"]


def passes(backend: str, selection: list[str]) -> bool:
    print(f"\nPython tests on the {backend} back end", flush=True)
    extra = [argument for argument in sys.argv[1:] if argument != "--quick"]
    command = [sys.executable, "-m", "pytest", "-n=auto", "--dist=worksteal", *selection, *extra]
    return subprocess.call(command, env=os.environ | {"FRAMEWARP_BACKEND": backend}) == 0


def main() -> None:
    backends = available_backends()
    expected = os.environ.get("FRAMEWARP_EXPECT_BACKENDS")
    if expected is not None and set(expected.split(",")) != set(backends):
        sys.exit(f"Expected the back ends {expected}, but framewarp offers {','.join(backends)}")

    is_quick = "--quick" in sys.argv
    best, *others = backends = backends[:1] if is_quick else backends
    failed = [] if passes(best, _QUICK if is_quick else []) else [best]
    failed += [name for name in others if not passes(name, ["tests/functions", "-m", "not once"])]
    if failed:
        sys.exit(f"Python tests failed on these back ends: {', '.join(failed)}")
    print(f"Python tests passed on these back ends: {', '.join(backends)}")


if __name__ == "__main__":
    main()
