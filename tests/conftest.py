"""Hypothesis runs seeded and quick. `pytest --hypothesis-profile=long` searches far longer."""

from hypothesis import HealthCheck, settings

_ANY_PACE = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}

settings.register_profile(
    "quick", max_examples=100, derandomize=True, database=None, print_blob=True, **_ANY_PACE
)
# Not seeded, so that each run tries new inputs. --hypothesis-seed=N repeats one.
settings.register_profile(
    "long", max_examples=5000, derandomize=False, print_blob=True, **_ANY_PACE
)


def pytest_configure(config):
    settings.load_profile(config.getoption("--hypothesis-profile") or "quick")
