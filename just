#!/bin/sh
# Runs a task of the justfile, after setting up .venv with the tools that tasks need.
set -eu
cd "$(dirname "$0")"

VIRTUAL_ENV=$PWD/.venv
PATH=$VIRTUAL_ENV/bin:$PATH
export VIRTUAL_ENV PATH
stamp=$VIRTUAL_ENV/.dev-installed

[ -x .venv/bin/python ] || python3 -m venv .venv
if [ ! -e "$stamp" ] || [ -n "$(find pyproject.toml -newer "$stamp")" ]; then
    [ -x .venv/bin/uv ] || python -m pip install --quiet --disable-pip-version-check uv
    uv pip install --quiet --group dev
    touch "$stamp"
fi

exec .venv/bin/just "$@"
