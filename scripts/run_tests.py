"""Run the Python tests on the best back end, then the pixel functions' tests on each other one.

Arguments go to pytest. If FRAMEWARP_EXPECT_BACKENDS is set, it must list the back ends that run.
"""

import os
import subprocess
import sys

from framewarp._native import available_backends


def passes(backend: str, selection: list[str]) -> bool:
    print(f"\nPython tests on the {backend} back end", flush=True)
    command = [sys.executable, "-m", "pytest", *selection, *sys.argv[1:]]
    return subprocess.call(command, env=os.environ | {"FRAMEWARP_BACKEND": backend}) == 0


def main() -> None:
    backends = available_backends()
    expected = os.environ.get("FRAMEWARP_EXPECT_BACKENDS")
    if expected is not None and set(expected.split(",")) != set(backends):
        sys.exit(f"Expected the back ends {expected}, but framewarp offers {','.join(backends)}")

    best, *others = backends
    failed = [] if passes(best, []) else [best]
    failed += [name for name in others if not passes(name, ["tests/functions", "-m", "not once"])]
    if failed:
        sys.exit(f"Python tests failed on these back ends: {', '.join(failed)}")
    print(f"Python tests passed on these back ends: {', '.join(backends)}")


if __name__ == "__main__":
    main()
