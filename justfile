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

# Check formatting, lints, layers, types and the stubs of the built module
lint:
    cargo fmt --check
    cargo clippy --workspace --all-targets -- -D warnings
    ruff format --check .
    ruff check .
    lint-imports --no-logo
    mypy
    python -m mypy.stubtest tamis._native

# Build the manual as a site in target/site, or serve it with `docs serve`
docs command="build":
    mkdocs {{command}} --strict

# Build, lint and run every test
test: build lint docs
    cargo test --workspace
    pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Format the Rust and Python code
fmt:
    cargo fmt
    ruff check --select I --fix .
    ruff format .

# What cargo-fuzz passes without a sanitizer, which needs no nightly compiler
coverage := "-Cpasses=sancov-module" + \
    " -Cllvm-args=-sanitizer-coverage-level=4" + \
    " -Cllvm-args=-sanitizer-coverage-inline-8bit-counters" + \
    " -Cllvm-args=-sanitizer-coverage-pc-table" + \
    " -Cllvm-args=-sanitizer-coverage-trace-compares"

# Fuzz one parser: crystal, csv, json or xml
fuzz target seconds="600":
    mkdir -p target/corpus/{{target}} target/findings
    @# Naming the target keeps the flags away from build scripts.
    RUSTFLAGS="{{coverage}}" cargo run --profile fuzz --target "$(rustc --print host-tuple)" \
        --package tamis-fuzz --features libfuzzer --bin {{target}} -- \
        -max_total_time={{seconds}} -max_len=2048 -timeout=20 \
        -dict=fuzz/dictionaries/{{target}}.dict -artifact_prefix=target/findings/{{target}}- \
        target/corpus/{{target}} fuzz/seeds/{{target}}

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
