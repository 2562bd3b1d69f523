name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The Makefile gives the reasons for these options.
          - os: ubuntu-24.04
            options: --zig --compatibility manylinux2014 -- -C link-arg="$(cc -print-file-name=libgcc_s.so.1)"
          - os: ubuntu-24.04-arm
            options: --zig --compatibility manylinux2014 -- -C link-arg="$(cc -print-file-name=libgcc_s.so.1)"
          - os: macos-15
          - os: windows-2025
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install "pip>=25.1"
      - run: python -m pip install --prefer-binary --group release --group test
      - run: cargo test --locked
      - run: maturin build --release --locked --out dist ${{ matrix.options }}
      - run: python scripts/check_install.py dist/*.whl
      - run: python -m pip install dist/*.whl
      - run: python -m pip install --no-deps --group unpinned
      - if: runner.os == 'Linux'
        run: sudo scripts/install_egl.sh
      - run: python tests/support/frameworks.py
      - run: python scripts/run_tests.py
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pipx run maturin sdist --out dist
      - run: python scripts/check_install.py dist/*.tar.gz "git+file://localhost$PWD"
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
