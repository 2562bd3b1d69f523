#!/bin/bash
# Usage: scripts/test_versions.sh oldest|newest WHEEL [PYTEST ARGUMENT...]
# Tests a wheel with the oldest or the newest versions that pyproject.toml declares.
# Needs micromamba for the interpreter, and uv.
set -euo pipefail

pythons=$(sed -n 's/.*"Programming Language :: Python :: \(3\.[0-9]*\)".*/\1/p' pyproject.toml)
floors=$(grep -oE '(numpy|gymnasium|ale-py|opencv-python-headless|stable-baselines3|torchrl)>=[0-9.]+' pyproject.toml | sort -u)

case ${1:-} in
oldest)
    python=$(head -n 1 <<<"$pythons")
    requirements=${floors//>=/==}
    ;;
newest)
    python=$(tail -n 1 <<<"$pythons")
    requirements=$floors
    ;;
*)
    echo "usage: $0 oldest|newest WHEEL [PYTEST ARGUMENT...]" >&2
    exit 2
    ;;
esac

prefix=$PWD/build/python-$python
if [[ ! -x $prefix/bin/python ]]; then
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "python=$python"
fi
export UV_PYTHON=$prefix/bin/python PATH=$prefix/bin:$PATH

# ViZDoom's newest release has no wheel for the oldest Python, and its source needs Boost.
uv pip install --quiet --upgrade --compile-bytecode --reinstall-package framewarp \
    --only-binary vizdoom "$2" --group test --requirements - <<<"$requirements"
uv pip install --quiet --upgrade --no-deps --group unpinned
python tests/support/frameworks.py
python --version
uv pip freeze --quiet | grep -E '^(numpy|gymnasium|ale-py|opencv-python-headless|stable-baselines3|torchrl)=='
python scripts/run_tests.py "${@:3}"
