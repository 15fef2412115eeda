"""Every real XML and JSON file comes back from its tables."""

import bz2
import json
import re
from html.entities import name2codepoint
from pathlib import Path

import pytest
from rebuilding import (
    assert_equal_to_json,
    assert_equal_to_lxml,
    assert_identical,
    parsed,
    rebuilt,
)
from tamis import ArrowSource, CrystalXMLSource, JSONSource, XMLSource

SHARED = Path(__file__).resolve().parents[3] / "shared"
OPTIONS = {
    "dblp-sample.xml": {"entities": "html"},
    "dblp-all-record-kinds.xml": {"entities": "html"},
    "rss-undeclared-latin1.xml": {"encoding": "cp1252"},
}


def each_file(*extensions):
    """With the folders absent there are none, which pytest counts as skipped."""
    paths = [path for name in ("corpus", "exports") for path in sorted((SHARED / name).rglob("*"))]
    chosen = [path for path in paths if path.suffix in extensions and "suites" not in path.parts]
    return pytest.mark.parametrize("path", chosen, ids=lambda path: path.name)


@pytest.fixture
def check_fragments(tuning):
    def check(source, size=0):
        expected = source().tables().to_arrow(threads=1)
        block_size = max(509, size // 100)
        for plain, threads in ((False, 3), (True, 1)):
            tuning(block_size, run_size=8 * block_size, plain=plain)
            assert_identical(source().tables().to_arrow(threads=threads), expected)

    return check


def document_in(path):
    """As lxml reads it. It is given no external DTD, which Tamis does not open either."""
    data = bz2.decompress(path.read_bytes()) if path.suffix == ".bz2" else path.read_bytes()
    options = OPTIONS.get(path.name, {})
    declared = name2codepoint.items() if "entities" in options else ()
    entities = "".join(f'<!ENTITY {name} "&#{code};">' for name, code in declared if code > 127)
    data = re.sub(
        rb"(<!DOCTYPE \w+)\s+(SYSTEM|PUBLIC)[^>\[]*>", rf"\1 [{entities}]>".encode(), data
    )
    return parsed(data, encoding=options.get("encoding"))


@each_file(".xml", ".gpx", ".osm", ".kml", ".xsd", ".bz2")
def test_xml(path, check_fragments):
    def source():
        return XMLSource(path, **OPTIONS.get(path.name, {}))

    assert_equal_to_lxml(rebuilt(source().tables()), [document_in(path)])
    check_fragments(source, path.stat().st_size)


@each_file(".json", ".jsonl")
def test_json(path, check_fragments):
    text = path.read_bytes()
    values = json.loads(text) if path.suffix == ".json" else [*map(json.loads, text.splitlines())]
    records = rebuilt(JSONSource(path).tables())
    assert_equal_to_json(records, values if isinstance(values, list) else [values])
    check_fragments(lambda: JSONSource(path), len(text))


def test_folders(exports, check_fragments):
    statements = sorted((exports / "camt").glob("*.xml"))
    records = rebuilt(XMLSource(exports / "camt").tables())
    assert_equal_to_lxml(records, map(document_in, statements))

    pages = sorted((exports / "json/crossref").iterdir())
    records = rebuilt(JSONSource(exports / "json/crossref").tables())
    assert_equal_to_json(records, [json.loads(page.read_bytes()) for page in pages])
    check_fragments(lambda: XMLSource(exports / "camt"))


def test_the_subreports_of_crystal_reports(corpus):
    report = CrystalXMLSource(corpus / "crystal/cranach-graphics-indented.xml", row_tag="Group")
    tables = report.tables().to_arrow()
    assert len(tables) > 1
    assert_identical(tables, ArrowSource(report.to_arrow()).tables("Group").to_arrow())
