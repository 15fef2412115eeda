# Run these through ./just, which provides the tools.

[private]
default:
    @just --list

# Build the native module, unoptimized, and install the package into .venv
build:
    maturin develop --uv --profile dev

# Run the main job on a small sample
example: build
    python examples/orders.py

# Check formatting, lints, types and the stubs of the built module
lint:
    cargo fmt --check
    cargo clippy --workspace --all-targets -- -D warnings
    ruff format --check .
    ruff check .
    mypy
    python -m mypy.stubtest tamis._native

# Build, lint and run every test
test: build lint
    cargo test --workspace
    pytest

# Format the Rust and Python code
fmt:
    cargo fmt
    ruff check --select I --fix .
    ruff format .

# Build an optimized wheel in dist/
wheel:
    rm -f dist/tamis-*.whl
    maturin build --release --out dist

# Time an optimized build beside its peers; the arguments go to benches/run.py
[positional-arguments]
bench *args: wheel
    test -x benches/.venv/bin/python || uv venv --python 3.13 benches/.venv
    uv pip install --quiet --compile-bytecode --python benches/.venv --reinstall-package tamis -r benches/requirements.txt dist/tamis-*.whl
    benches/.venv/bin/python benches/run.py "$@"
