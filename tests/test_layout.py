"""The shape of the source: imports run one way, and `unsafe` and ale-py stay where they belong."""

import ast
import re
from pathlib import Path
from textwrap import dedent

import pytest

from tests.support.processes import run_python

pytestmark = pytest.mark.once

ROOT = Path(__file__).parents[1]
CRATE = ROOT / "src"
PACKAGE = ROOT / "python" / "framewarp"

# Each part may import those listed for it, and whatever they may. They come before it.
RUST = {
    "error": [],
    "frame": ["error"],
    "simd": ["error"],
    "mailbox": ["error"],
    "kernel": ["frame", "simd"],
    "resize": ["kernel"],
    "store": ["kernel"],
    "pipeline": ["resize"],
    "atari": ["pipeline"],
    "datasets": ["pipeline"],
    "python": ["atari", "datasets", "mailbox", "store"],
    "lib": ["python"],
}
PYTHON = {
    "top": [],
    "datasets": ["top"],
    "torchrl": ["top"],
    "_gymnasium": ["top"],
    "_spaces": ["_gymnasium"],
    "_ale": ["_spaces"],
    "_pool": ["_spaces"],
    "wrappers": ["_ale"],
    "lab": ["wrappers"],
    "pettingzoo": ["wrappers"],
    "exploration": ["wrappers"],
    "testing": ["wrappers"],
    "sb3": ["_pool", "wrappers"],
    "vector": ["_pool", "wrappers"],
    "sb3 itself": ["sb3"],
    "compat": ["wrappers"],
    "_cli": ["compat", "datasets", "exploration", "lab", "sb3 itself", "testing", "vector"],
}
# The rest of `sb3` is wrappers and helpers, which run without Stable-Baselines3.
SB3_ITSELF = {"algorithms", "buffers", "env_util", "vec_env", "zoo"}
FRAMEWORKS = {
    "dopamine",
    "jax",
    "pettingzoo",
    "ray",
    "stable_baselines3",
    "tensorflow",
    "tianshou",
    "torch",
}


def reach(layers):
    """For each part, all that it may import. A circle in `layers` is a KeyError."""
    reached = {}
    for part, below in layers.items():
        reached[part] = {part}.union(*(reached[other] for other in below))
    return reached


def rust_files():
    """Each file's path in the crate, and its code without comments."""
    for file in sorted(CRATE.rglob("*.rs")):
        yield file.relative_to(CRATE), re.sub("//.*", "", file.read_text(encoding="utf-8"))


def rust_imports(path, code):
    """The names that `code` takes from the crate's root."""
    depth = len(path.parts) - (path.name == "mod.rs")
    # Inside a module that the file itself holds, the root is one more `super` away.
    inline = re.compile(r"^(?:pub\S* )?mod \w+ \{$.*?^\}", re.MULTILINE | re.DOTALL)
    for text, supers in (inline.sub("", code), depth), ("".join(inline.findall(code)), depth + 1):
        root = rf"(?:\bcrate::|(?<!::)\b(?:super::){{{supers}}})"
        for name, group in re.findall(root + r"(?:(\w+)|\{([^;]*))", text):
            ungrouped = re.sub(r"\{[^{}]*\}", "", group)
            yield from [name] if name else re.findall(r"(?:^|,)\s*(\w+)", ungrouped)


def python_imports(source, package):
    """The full names that `source` imports anywhere, in functions and for typing too."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                start = package[: len(package) + 1 - level] if level else ()
                yield from (".".join(filter(None, [*start, module, each.name])) for each in names)
            case ast.Call(function, [ast.Constant(str(name)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    yield name


def python_part(name):
    match name.split(".")[1:]:
        case ["__main__"]:
            return "_cli"
        case ["sb3", module, *_] if module in SB3_ITSELF:
            return "sb3 itself"
        case [first, *_] if first in PYTHON or any((PACKAGE / first).glob("*.py")):
            return first
    return "top"


@pytest.fixture(scope="module")
def imports():
    """Every import in the package, as (the module, its part, what it imports)."""
    found = set()
    for file in PACKAGE.rglob("*.py"):
        path = file.relative_to(PACKAGE.parent).with_suffix("").parts
        module = ".".join(path)
        names = python_imports(file.read_bytes(), path[:-1])
        found.update((module, python_part(module), name) for name in names)
    return sorted(found)


def importers(imports, library):
    return {(part, module) for module, part, name in imports if name.split(".")[0] == library}


def test_every_spelling_of_an_import_is_seen():
    code = """
        use crate::a::A; use crate::{b::{B, C}, c}; use super::super::d; use super::own;
        fn f() { crate::e::g() }
        mod tests {
            use super::super::own; use super::super::super::f;
        }
    """
    assert list(rust_imports(Path("part/file.rs"), dedent(code))) == list("abcdef")
    source = "import a.b\ndef f():\n from .. import c\n from .d import e\n x.import_module('g')"
    assert set(python_imports(source, ("p", "q"))) == {"a.b", "p.c", "p.q.d.e", "g"}


def test_every_part_has_its_place(imports):
    assert {Path(path.parts[0]).stem for path, _ in rust_files()} == set(RUST)
    assert {part for _, part, _ in imports} == set(PYTHON)


def test_rust_imports_run_one_way():
    allowed = reach(RUST)
    wrong = {
        f"{path} imports {name}"
        for path, code in rust_files()
        for name in rust_imports(path, code)
        if name not in allowed.get(Path(path.parts[0]).stem, ())
    }
    assert not wrong


def test_python_imports_run_one_way(imports):
    allowed = reach(PYTHON)
    wrong = [
        f"{module} imports {name}"
        for module, part, name in imports
        if name.split(".")[0] == "framewarp" and python_part(name) not in allowed.get(part, ())
    ]
    assert not wrong


@pytest.mark.parametrize(
    ("pattern", "homes"),
    [
        (r"\bunsafe(_code)?\b", ("frame/", "simd/", "python/array.rs")),
        (r"\b(pyo3|numpy)::", ("python/",)),
        (r"\b(Py(Readonly|Readwrite)?Array(\d|Dyn|Methods)?|npyffi)\b", ("python/array.rs",)),
    ],
    ids=["unsafe", "Python", "NumPy's memory"],
)
def test_only_some_rust_files_touch(pattern, homes):
    users = [path.as_posix() for path, code in rust_files() if re.search(pattern, code)]
    assert users
    assert not [path for path in users if not path.startswith(homes)]


def test_gymnasium_is_imported_only_by_what_stands_on_its_module(imports):
    allowed, users = reach(PYTHON), importers(imports, "gymnasium")
    assert users
    assert not [module for part, module in users if "_gymnasium" not in allowed.get(part, ())]


def test_ale_py_is_imported_in_one_folder(imports):
    assert {part for part, _ in importers(imports, "ale_py")} == {"_ale"}


@pytest.mark.parametrize("module", ["framewarp", "framewarp.sb3", "framewarp.compat"])
def test_importing_loads_no_framework(module):
    # The hook also sees an attempt at a framework that is not installed.
    names = run_python(f"""
        import sys
        tried = []
        sys.addaudithook(lambda event, details: event == "import" and tried.append(details[0]))
        import {module}
        print(*tried, *sys.modules)
    """).split()
    assert module in names
    assert not FRAMEWORKS & {name.split(".")[0] for name in names}
