"""The README, the manual and the examples do what they show."""

import ast
import doctest
import importlib
import inspect
import operator
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from datetime import date
from pathlib import Path

import pytest
import tamis

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [ROOT / name for name in ("CHANGELOG.md", "CONTRIBUTING.md", "benches/README.md")]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)

EXAMPLE_OUTPUT = {
    "fan_out.py": ["Broadcast(3)", "3 in active.parquet"],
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


def is_error(line):
    return line.startswith("tamis: ")


def check_console(code):
    commands = COMMAND.findall(code)
    assert commands
    for command, shown in commands:
        status, output = run(command, shell=True)
        assert (status != 0) == any(map(is_error, shown.splitlines())), command
        assert output.split() == shown.split(), f"$ {command}\n{output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs_as_shown(page):
    """A `py` block needs a server, and is left to its connector's tests."""
    namespace = {"__name__": "__main__"}
    for language, code, line in blocks(page):
        if language == "python":
            exec(compile("\n" * line + code, page, "exec"), namespace)
        elif language == "pycon":
            check_session(code, namespace, page, line)
        elif language == "console":
            check_console(code)


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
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


def test_rules_that_the_manual_states_without_an_example():
    days = tamis.CSVSource(b"day\n31/12/49\n01/02/69\n") | tamis.CastTypes({"day": date})
    assert [row["day"] for row in days] == [date(2049, 12, 31), date(1969, 2, 1)]
    assert tamis.JSONSource(b'{"a": 1, "a": 2}').collect() == [{"a": 2}]
    assert tamis.CSVSource(b"a\n\x805\n", encoding="latin-1").collect() == [{"a": "€5"}]

    debt = tamis.CSVSource("a\n-£5\n".encode(), schema={"a": int}, strip="£")
    assert debt.collect() == [{"a": -5}]
    spelt = tamis.CSVSource(b'a,b, c\n"1,200.5",23.02.2025, "x"\n', infer_types=True)
    assert spelt.collect() == [{"a": "1,200.5", "b": "23.02.2025", " c": ' "x"'}]


def test_readme_links_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("name", ["tamis", "tamis.frame", "tamis.stream"])
def test_api_reference_has_every_public_name(name):
    """The site finds a module's names in its source, so one that is only made lazily is missed."""
    assert f"::: {name}" in (ROOT / "docs/api.md").read_text(encoding="utf-8").splitlines()
    module = importlib.import_module(name)
    nodes = list(ast.walk(ast.parse(inspect.getsource(module))))
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    assigned = {node.id for node in nodes if isinstance(node, ast.Name)}
    assert set(module.__all__) <= imported | assigned


def keywords_of(function):
    """Its parameters, and the names behind `**options: Unpack[Options]`."""
    parameters = inspect.signature(function).parameters
    unpacked = re.search(r"Unpack\[(\w+)\]", str(parameters.get("options")))
    options = inspect.unwrap(function).__globals__[unpacked[1]].__annotations__ if unpacked else ()
    return {*parameters, *options}


def test_names_offered_to_users_of_other_libraries_exist():
    text = (ROOT / "docs/migrating.md").read_text(encoding="utf-8")
    cells = [line.split(" | ")[1] for line in text.splitlines() if line.startswith("| ")]
    offered = re.findall(r"`([^`(]+)(?:\((.*?)\))?`", " ".join(cells))
    assert len(offered) > 100
    for name, keywords in offered:
        thing = operator.attrgetter(name)(tamis)
        if keywords:
            function = thing.__init__ if inspect.isclass(thing) else thing
            assert set(re.findall(r"\w+", keywords)) <= keywords_of(function), name
