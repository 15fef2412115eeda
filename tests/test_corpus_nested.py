"""Real XML, Crystal and JSON files, against ElementTree and json."""

import csv
import json
import xml.etree.ElementTree as ET
from collections import Counter
from html.entities import name2codepoint

import pyarrow.parquet as pq
import pytest
from tamis import ParseError, scan

DBLP = ["article", "book", "incollection", "inproceedings", "mastersthesis", "phdthesis"]
#: The row tags of each file, and the options that an error may ask for.
XML = {
    "stackexchange-votes.xml": (["row"], {}),
    "mediawiki-one-page.xml": (["page"], {}),
    "dblp-sample.xml": (["incollection", "book"], {"entities": "html"}),
    "dblp-all-record-kinds.xml": ([*DBLP, "proceedings"], {"entities": "html"}),
    "pubmed-one-article.xml": (["PubmedArticle"], {}),
    "rss-undeclared-latin1.xml": (["item"], {"encoding": "cp1252"}),
    "rss-cdata-medium.xml": (["item"], {}),
    "sitemap-yoast.xml": (["url"], {}),
    "gpx-route.gpx": (["trkpt"], {}),
    "camt053-v2-multi-statement.xml": (["Ntry"], {}),
    "spreadsheetml-excel.xml": (["Row"], {}),
    "pandas-books.xml": (["book"], {}),
    "pandas-baby-names.xml": (["row"], {}),
    "thesaurus-recursive-term.xml": (["term"], {}),
}
CRYSTAL = {
    "cranach-restoration-raw.xml": "Details",
    "cranach-archival-raw.xml": "Group",
    "cranach-graphics-indented.xml": "Group",
    "cranach-fragment-no-root.xml": "Group",
    "logbook-nested-groups.xml": "Details",
    "legacy-election-boulder-2008.xml": "Details",
    "legacy-election-small.xml": "Details",
}
JSON = {
    "amazon-phones-array-rows.jsonl": {},
    "jenkins-jobs-wrapped.json": {"records": "jobs"},
    "countries-mongoexport.jsonl": {},
}


@pytest.fixture(scope="module")
def counts(corpus):
    with open(corpus / "SOURCES.tsv", encoding="utf-8", newline="") as listing:
        rows = csv.DictReader(listing, delimiter="\t", quoting=csv.QUOTE_NONE)
        return {row["path"]: row["number of records"] for row in rows}


def count_records(name, table):
    """The thesaurus is listed with the terms inside terms, which are values here and not rows."""

    def terms(items):
        if isinstance(items, list):
            return sum(map(terms, items))
        return 1 + terms(items.get("term")) if isinstance(items, dict) else 0

    return terms(table.to_pylist()) if "recursive-term" in name else table.num_rows


@pytest.fixture
def load(corpus, counts, tuning, tmp_path):
    """Reads a file, adding only options that an error names, and checks what holds for all."""

    def load(name, remedies):
        path, options = corpus / name, {}
        while True:
            try:
                table = scan(path, **options).to_arrow(threads=2)
                break
            except ParseError as error:
                named = [key for key in remedies if key not in options and f"{key}=" in str(error)]
                assert named, error
                options[named[0]] = remedies[named[0]]
        table.validate(full=True)
        assert count_records(name, table) == int(counts[name])
        scan(path, **options).to_parquet(tmp_path / "out.parquet")
        assert pq.read_table(tmp_path / "out.parquet").equals(table)
        for plain in (False, True):
            tuning(block_size=509, run_size=4001, plain=plain)
            assert scan(path, **options).to_arrow(threads=2).equals(table)
        return table.to_pylist()

    return load


def local(element):
    return element.tag.rpartition("}")[2]


def outermost(element, is_row):
    if is_row(element):
        yield element
    elif local(element) != "Subreport":
        for child in element:
            yield from outermost(child, is_row)


def leaves(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    elif value is not None:
        yield value


def texts_of(element):
    for inner in element.iter():
        yield from inner.attrib.values()
        yield inner.text or ""
        yield from (child.tail or "" for child in inner)


def test_every_file_is_covered(counts):
    listed = {name for name in counts if name.startswith(("xml/", "crystal/", "json/"))}
    assert {name.partition("/")[2] for name in listed} == {*XML, *CRYSTAL, *JSON, "dblp.dtd"}


@pytest.mark.parametrize("name", XML)
def test_xml(name, corpus, load):
    tags, remedies = XML[name]
    rows = load(f"xml/{name}", {"row_tag": tags, **remedies})
    parser = ET.XMLParser(encoding=remedies.get("encoding"))
    parser.entity.update({entity: chr(code) for entity, code in name2codepoint.items()})
    root = ET.parse(corpus / "xml" / name, parser).getroot()
    for row, element in zip(rows, outermost(root, lambda e: local(e) in tags), strict=True):
        got = Counter(leaves(row))
        unmatched = Counter(filter(str.strip, texts_of(element))) - got
        # The pieces of mixed content are parts of one value.
        assert [text for text in unmatched if not any(text in v and text != v for v in got)] == []


def test_a_bank_statement_asks_for_its_rows(corpus):
    path = corpus.parent / "exports/xml/camt053-v8.xml"
    with pytest.raises(ParseError, match="row_tag=") as caught:
        scan(path).count()
    for tag in ("Bal", "Ntry"):
        count = len(ET.parse(path).findall(f".//{{*}}{tag}"))
        assert f'"{tag}" ({count})' in caught.value.hint
        assert scan(path, row_tag=tag).count() == count


@pytest.mark.parametrize("name", CRYSTAL)
def test_crystal(name, corpus, load):
    tag = CRYSTAL[name]
    rows = load(f"crystal/{name}", {"row_tag": tag})
    root = ET.parse(corpus / "crystal" / name).getroot()
    elements = outermost(root, lambda e: tag in (local(e), e.get("Type")))
    for row, element in zip(rows, elements, strict=True):
        values = Counter(e.text or "" for e in element.iter() if local(e) in ("Value", "TextValue"))
        assert values - Counter(leaves(row)) == Counter()


def holds(got, expected):
    """Equal, but that absent keys are null and clashing types are JSON text."""
    if isinstance(got, dict) and isinstance(expected, dict):
        return all(holds(got.get(key), expected.get(key)) for key in {*got, *expected})
    if isinstance(got, list) and isinstance(expected, list):
        return len(got) == len(expected) and all(map(holds, got, expected))
    if got == expected or (got is None and expected == {}):
        return True
    return isinstance(got, str) and json.loads(got) == expected


@pytest.mark.parametrize("name", JSON)
def test_json(name, corpus, load):
    rows, text = load(f"json/{name}", JSON[name]), (corpus / "json" / name).read_bytes()
    records = json.loads(text)["jobs"] if JSON[name] else map(json.loads, text.splitlines())
    for row, record in zip(rows, records, strict=True):
        assert holds(row, record if isinstance(record, dict) else {"value": record})


@pytest.mark.parametrize("size", [None, 1, 19])
def test_recorded_cases(size, cases, tuning):
    tuning(block_size=size, run_size=size)
    listed = [c for c in json.loads((cases / "cases.json").read_bytes()) if c["format"] != "csv"]
    assert listed
    for case in listed:
        options = {"row_tag": case["row_tag"]} if "row_tag" in case else {}
        rows = scan(cases / case["file"], **options).collect(threads=2)
        # The listed results spell numbers as text.
        spelled = [{k: str(v) if type(v) is int else v for k, v in row.items()} for row in rows]
        assert spelled == case["rows"], case["file"]
