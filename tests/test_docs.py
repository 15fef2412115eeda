"""The README, the manual and the examples do what they show."""

import doctest
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)

EXAMPLE_OUTPUT = {
    "orders.py": [
        "columns: 3 of 4",
        "Outside the scan: nothing",
        '"Alder Joinery","Café Lumière","Elm Print"',
        "Amount: double",
    ],
    "fixed_width.py": [
        "which takes the columns, metal == 'steel'",
        "{'part': 'flange', 'grams': 950}, {'part': 'bracket', 'grams': 140}]",
    ],
}


@pytest.fixture(autouse=True)
def beside_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONUTF8", "1")


def blocks(page):
    """Each fenced block's language, its code, and the number of lines above the code."""
    text = page.read_text(encoding="utf-8")
    for match in FENCE.finditer(text):
        yield match[1], match[2], text.count("\n", 0, match.start(2))


def run(command, **options):
    """The exit status, and both streams as a terminal would show them."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", **options
    )
    return done.returncode, done.stdout


def check_session(code, namespace, page, line):
    test = doctest.DocTestParser().get_doctest(code, namespace, page.name, str(page), line)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    report = []
    outcome = runner.run(test, out=report.append, clear_globs=False)
    assert outcome.attempted
    assert not outcome.failed, "".join(report)
    namespace.update(test.globs)


def check_console(code):
    commands = COMMAND.findall(code)
    assert commands
    for command, shown in commands:
        status, output = run(command, shell=True)
        assert status == 0 or shown, command
        assert output.split() == shown.split(), f"$ {command}\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs_as_shown(page):
    namespace = {"__name__": "__main__"}
    for language, code, line in blocks(page):
        if language == "python":
            exec(compile("\n" * line + code, page, "exec"), namespace)
        elif language == "pycon":
            check_session(code, namespace, page, line)
        elif language == "console":
            check_console(code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = FENCE.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_example(name):
    status, output = run([sys.executable, f"examples/{name}"])
    assert status == 0, output
    for expected in EXAMPLE_OUTPUT[name]:
        assert expected in output
