# Builds the packages, then installs and tries each. They are kept as artifacts, not published.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  # Lets the TLS library build on Windows without an assembler.
  AWS_LC_SYS_PREBUILT_NASM: "1"
  PYTHONUTF8: "1"

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      # One abi3 wheel serves Python 3.10 and later.
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2_28"
          rust-toolchain: stable
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*-abi3-*.whl
          if-no-files-found: error

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
          rust-toolchain: stable
      - uses: actions/upload-artifact@v4
        with:
          name: sdist-ubuntu-24.04
          path: dist/*.tar.gz
          if-no-files-found: error

  try:
    needs: [wheel, sdist]
    strategy:
      fail-fast: false
      matrix:
        package: [wheel]
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
        python: ["3.10", "3.13"]
        include:
          - { package: sdist, runner: ubuntu-24.04, python: "3.13" }
    runs-on: ${{ matrix.runner }}
    steps:
      # Without the sources, only the installed package can be imported.
      - uses: actions/checkout@v4
        with:
          sparse-checkout: /examples/
          sparse-checkout-cone-mode: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.package }}-${{ matrix.runner }}
          path: dist
      - if: matrix.package == 'sdist'
        run: rustup update stable
      - run: python -m pip install dist/*
      - name: Run the main job, a stream and the command line
        run: |
          python examples/orders.py
          python examples/fan_out.py
          tamis peek examples/report.xml
          tamis convert examples/report.xml active.parquet --where "Status = Active"
          tamis sql "SELECT count(*) AS n FROM 'active.parquet'" > count.csv
          test "$(tr -d '\r\n' < count.csv)" = n3
