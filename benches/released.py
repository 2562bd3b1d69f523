"""The last release, under another name, so that one process can race it against today's code.

The first call builds it from this clone's history into the current environment.
"""

import importlib
import io
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from types import ModuleType

COMMIT = "050bd92"
_PACKAGE = f"framewarp_{COMMIT}"
_FOLDER = Path(sys.prefix, "released")


def module(name: str = "") -> ModuleType:
    """What that release called `framewarp`, or `framewarp.NAME`."""
    if not (_FOLDER / _PACKAGE).exists():
        _build()
    if str(_FOLDER) not in sys.path:
        sys.path.append(str(_FOLDER))
    return importlib.import_module(f"{_PACKAGE}.{name}".rstrip("."))


def _build() -> None:
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=Path(__file__).parents[1])
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="data")
        source = Path(folder)
        (source / "python/framewarp").rename(source / "python" / _PACKAGE)
        for pattern in ("pyproject.toml", "python/**/*.py", "src/python/**/*.rs"):
            for file in source.glob(pattern):
                file.write_bytes(re.sub(rb"\bframewarp\b", _PACKAGE.encode(), file.read_bytes()))
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, f"--target={_FOLDER}", os.fspath(source)], check=True)
