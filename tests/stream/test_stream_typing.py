"""mypy and pyright, on examples that must pass and examples that must fail."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(__file__).with_name("typing_examples")
FILES = [FOLDER / "accepted.py", FOLDER / "refused.py", ROOT / "examples" / "fan_out.py"]


def output_of(*arguments):
    command = [sys.executable, "-m", *arguments, *FILES]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.stdout, done.stderr
    return done.stdout


def mypy():
    output = output_of("mypy", "--output=json", "--follow-imports=silent")
    errors = [json.loads(line) for line in output.splitlines()]
    return [(e["file"], e["line"], e["message"]) for e in errors if e["severity"] == "error"]


def pyright():
    # With --outputjson, its launcher does not look online for a newer version.
    report = json.loads(output_of("pyright", "--outputjson", "--pythonpath", sys.executable))
    errors = [e for e in report["generalDiagnostics"] if e["severity"] == "error"]
    return [(e["file"], e["range"]["start"]["line"] + 1, e["message"]) for e in errors]


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_exactly_the_marked_lines_are_refused(checker):
    lines = (FOLDER / "refused.py").read_text().splitlines()
    marked = {("refused.py", n) for n, line in enumerate(lines, 1) if line.endswith("# refused")}
    found = {(Path(file).name, line): message for file, line, message in checker()}
    assert {place: found[place] for place in found.keys() - marked} == {}
    assert marked - found.keys() == set()


def test_what_is_accepted_runs():
    assert runpy.run_path(str(FOLDER / "accepted.py"))["rows"].count_rows() == 1
