"""Hypothesis runs seeded and quick. `pytest --hypothesis-profile=long` searches far longer."""

import os
import signal
import sys

from hypothesis import HealthCheck, settings

from tests.support import pillow_12

# Or pygame swallows SIGTERM, also in each process that a later test forks and must end.
os.environ["SDL_NO_SIGNAL_HANDLERS"] = "1"
# A shell starts its background jobs with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
if sys.platform == "linux":
    os.environ.setdefault("MUJOCO_GL", "egl")  # It needs no display.

_COMMON = {
    "deadline": None,
    "suppress_health_check": [HealthCheck.too_slow],
    "print_blob": True,
    "report_multiple_bugs": False,
}

settings.register_profile("quick", max_examples=100, derandomize=True, database=None, **_COMMON)
# Not seeded, so that each run tries new inputs. --hypothesis-seed=N repeats one.
settings.register_profile("long", max_examples=5000, derandomize=False, **_COMMON)


def pytest_configure(config):
    pillow_12.go_down_first_as_13_does()
    settings.load_profile(config.getoption("--hypothesis-profile") or "quick")
    config.addinivalue_line("markers", "once: slow, and the same on every back end")
    config.addinivalue_line("markers", "torch: needs PyTorch, as does all of tests/sb3")
    config.addinivalue_line("markers", "slow: left out of `make test-quick`")
