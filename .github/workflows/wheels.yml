name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [.github/workflows/wheels.yml, pyproject.toml, Cargo.toml, Cargo.lock, build.rs]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  # These need only pytest and psutil, and import the installed package, not python/ecsreact.
  SMOKE_TESTS: >-
    tests/declaring/test_public_names.py tests/entities/test_entities.py tests/data/test_columns.py
    tests/watching/test_subscriptions.py tests/observers/test_callbacks.py
    tests/persistence/test_saving.py

jobs:
  wheel:
    name: CPython ${{ matrix.python }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # Each wheel is built on its own architecture, so that it can be run there.
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
        # The extension uses more than the stable ABI and needs the GIL: one wheel a version,
        # and none for free-threaded builds.
        python: ["3.11", "3.12", "3.13", "3.14", "3.15"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          # Linux builds in a container that has every version; elsewhere `python` is the one above.
          args: >-
            --release --locked --out dist
            --interpreter ${{ runner.os == 'Linux' && format('python{0}', matrix.python) || 'python' }}
          manylinux: "2_28"
      - name: Install and test the wheel
        run: |
          python -m pip install dist/*.whl pytest psutil
          xargs python -m pytest -q <<< "$SMOKE_TESTS"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}-${{ matrix.python }}
          path: dist/*.whl
          if-no-files-found: error

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Build the source distribution
        uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Compile, install and test it
        run: |
          python -m pip install dist/*.tar.gz pytest psutil
          xargs python -m pytest -q <<< "$SMOKE_TESTS"
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
          if-no-files-found: error
