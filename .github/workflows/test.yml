# Lints and tests with the newest dependencies, and tests again with the lowest that are declared.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  newest:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      # The tests install the servers that the machine lacks with it.
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup update stable
      - uses: Swatinem/rust-cache@v2
      - run: ./just test

  lowest:
    strategy:
      fail-fast: false
      matrix:
        include:
          # These compare with pandas 3, which needs Python 3.11.
          - python: "3.10"
            options: ""
            pytest: >-
              --ignore tests/frame --ignore tests/test_docs.py
              --deselect tests/connectors/test_excel.py::test_frames_agree_with_pandas
          # The frames' tests take their expected results from the newest pandas.
          - python: "3.11"
            options: --no-emit-package pandas
            pytest: ""
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup update stable
      - uses: Swatinem/rust-cache@v2
      - name: Install the lowest dependencies, and the newest tools that go with them
        run: |
          python -m pip install uv
          uv venv --python python
          uv pip compile pyproject.toml --all-extras --no-deps --resolution lowest-direct \
            --only-binary :all: --output-file lowest.txt ${{ matrix.options }}
          uv pip install --requirements lowest.txt --group dev
      - name: Build and test
        run: |
          source .venv/bin/activate
          maturin develop --uv --profile dev
          # Delta Lake and Iceberg have lower bounds of their own.
          pytest --ignore tests/connectors/test_lakes.py ${{ matrix.pytest }}
