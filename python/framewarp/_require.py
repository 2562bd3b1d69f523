"""The check that opens each module built on a framework."""

import re
from importlib import import_module
from importlib.util import find_spec


def require(module: str, framework: str, oldest: str) -> None:
    """Say why `module` cannot be imported, if `framework` is missing or older than `oldest`.

    `framework` is its name as it is written, from which its package's name follows.
    """
    on_pypi = framework.lower()
    package = on_pypi.replace("-", "_")
    wanted = f"{module} needs {framework} {oldest} or later"
    cure = f'pip install "{on_pypi}>={oldest}"'
    if find_spec(package) is None:
        raise ModuleNotFoundError(f"{wanted}, which is missing: {cure}", name=package)
    found = import_module(package).__version__
    if _numbers(found) < _numbers(oldest):
        raise ImportError(f"{wanted}, but {found} is installed: {cure}", name=package)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
