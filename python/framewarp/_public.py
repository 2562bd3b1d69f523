"""Gives classes from private modules their public address."""

import sys


def publish(module_name: str) -> None:
    """Make the module's `__all__` its own, so that pickles and `env.spec` hold lasting names."""
    module = sys.modules[module_name]
    for name in module.__all__:
        getattr(module, name).__module__ = module_name
