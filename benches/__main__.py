"""Runs the benchmark modules, benches/bench_NAME.py.

python -m benches                  run all; write docs/benchmarks.md and its chart
python -m benches NAME...          print these modules' tables
python -m benches NAME -k REGEX    print only the matching cases (kernels, sweep, peers)
python -m benches NAME... --write  run these; replace only their sections
"""

import argparse
import importlib
import inspect
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benches import report
from benches.harness import Table

_HERE = Path(__file__).parent
# Page and chart go from whole environment steps down to single kernels.
_FIRST = ["steps", "frameworks", "training", "vector_env", "vector_caller", "vector_wrappers"]
_LAST = ["replay", "buffers", "store", "cameras", "datasets", "kernels", "calls", "sweep", "peers"]


def _module_names() -> list[str]:
    found = {path.stem.removeprefix("bench_") for path in _HERE.glob("bench_*.py")}
    order = [*_FIRST, *sorted(found.difference(_FIRST, _LAST)), *_LAST]
    return [name for name in order if name in found]


def _tables(name: str, only: str | None) -> Iterator[Table]:
    module = importlib.import_module(f"benches.bench_{name}")
    tables: Callable[..., Iterator[Table]] = module.tables
    if only is None:
        return tables()
    if "only" not in inspect.signature(tables).parameters:
        sys.exit(f"the {name} benchmark has no cases to choose from; drop -k")
    return tables(only=only)


def _print_tables(name: str, only: str | None) -> list[Table]:
    tables = []
    for table in _tables(name, only):
        print(table.markdown(), flush=True)
        tables.append(table)
    return tables


def _run_in_fresh_process(name: str) -> list[Table]:
    """One module's imports, threads and heap must not colour the next one's figures."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "tables.pickle")
        command = [sys.executable, "-m", "benches", name, "--dump", str(result)]
        if subprocess.run(command, cwd=_HERE.parent).returncode:
            sys.exit(f"the {name} benchmark failed; mend it, then: python -m benches --write NAME")
        tables: list[Table] = pickle.loads(result.read_bytes())
    return tables


def main() -> None:
    known = _module_names()
    parser = argparse.ArgumentParser(
        "python -m benches", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("-k", dest="only", metavar="REGEX", help="the cases to run")
    parser.add_argument("--write", action="store_true", help="update the page and the chart")
    parser.add_argument("--dump", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in options.names:
        if name not in known:
            parser.error(f"there is no benchmark {name!r}; choose from {', '.join(known)}")
    write = options.write or not options.names
    if write and options.only is not None:
        parser.error("-k needs a NAME, and cannot go with --write")

    for name in options.names or known:
        if write:
            # Written at once, so that a later module's failure loses nothing.
            report.update(name, _run_in_fresh_process(name), order=known)
        else:
            tables = _print_tables(name, options.only)
            if options.dump:
                options.dump.write_bytes(pickle.dumps(tables))


if __name__ == "__main__":
    main()
