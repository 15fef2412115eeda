"""Selections, operators and groups have the types that they declare."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import tamis.frame as pd

EXAMPLES = Path(__file__).resolve().with_name("typed_examples.py")


@pytest.mark.parametrize(
    "checker",
    [
        ["mypy", "--follow-imports=silent"],
        # With --outputjson, its launcher does not look online for a newer version.
        ["pyright", "--outputjson", "--pythonpath", sys.executable],
    ],
    ids=["mypy", "pyright"],
)
def test_a_checker_finds_the_declared_types(checker):
    command = [sys.executable, "-m", *checker, EXAMPLES]
    done = subprocess.run(command, cwd=EXAMPLES.parents[2], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_run_gives_them():
    examples = runpy.run_path(str(EXAMPLES))
    assert {type(one) for one in examples["SERIES"]} == {pd.Series}
    assert {type(one) for one in examples["FRAMES"]} == {pd.DataFrame}
