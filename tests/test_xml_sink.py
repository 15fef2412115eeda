"""What `XMLSink` writes, as lxml and `XMLSource` read it."""

import gzip
import random
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from lxml import etree
from tamis import IterSource, Limit, PlanError, SinkError, XMLSink, XMLSource

PIECES = [
    "a",
    " ",
    "<",
    ">",
    "&",
    '"',
    "'",
    "\n",
    "\r",
    "\r\n",
    "\t",
    "]]>",
    "&amp;",
    "é",
    "\ufffd",
    "🙂",
]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.xml"


def random_rows(rng, count):
    def text():
        return "x" + "".join(rng.choices(PIECES, k=rng.randrange(6))) + "y"

    def or_null(value):
        return None if rng.random() < 0.2 else value

    def line():
        return {"sku": text(), "price": or_null({"unit": text(), "#text": or_null(text())})}

    return [
        {
            "@id": text(),
            "id": or_null(text()),
            "note": or_null(rng.choice(["", " a ", text()])),
            "line": or_null([line() for _ in range(rng.randint(1, 3))]),
            "tag": or_null([or_null(text()) for _ in range(rng.randint(1, 3))]),
        }
        for _ in range(count)
    ]


def test_nested_rows_are_read_back_as_they_were(out):
    rows = random_rows(random.Random(1), 3000)
    assert IterSource(rows).write(XMLSink(out)).rows_written == len(rows)
    assert XMLSource(out, "row").collect() == rows


def test_another_parser_reads_the_same_text(out):
    rows = random_rows(random.Random(2), 300)
    IterSource(rows).write(XMLSink(out, root="orders", row_tag="order"))
    root = etree.parse(out).getroot()
    assert (root.tag, {row.tag for row in root}) == ("orders", {"order"})
    for element, row in zip(root, rows, strict=True):
        assert (element.get("id"), element.findtext("id")) == (row["@id"], row["id"])
        assert [tag.text for tag in element.findall("tag")] == (row["tag"] or [])
        prices = [line["price"] for line in row["line"] or [] if line["price"]]
        assert [{"unit": p.get("unit"), "#text": p.text} for p in element.iter("price")] == prices


def test_a_schema_reads_the_types_back(out):
    row = {"n": -7, "x": 0.1, "ok": True, "due": date(2025, 3, 4), "sum": Decimal("1.10")}
    table = pa.Table.from_pylist([{**row, "at": datetime(2025, 3, 4, 5, 6, 7, 8)}] * 2)
    IterSource(table.to_pylist()).write(XMLSink(out))
    assert XMLSource(out, schema=table.schema).to_arrow() == table


@pytest.mark.parametrize(
    ("name", "row_tag"),
    [
        ("osm-josm-waterford.osm", "way"),
        ("stackexchange-posts.xml", "row"),
        ("rss-rdf.xml", "item"),
    ],
)
def test_a_real_export_is_the_same_after_a_round_trip(exports, out, name, row_tag):
    source = XMLSource(next(exports.rglob(name)), row_tag, namespaces="strip")
    source.write(XMLSink(out, row_tag=row_tag))
    assert XMLSource(out, row_tag).collect() == source.collect() != []


def test_no_rows_make_an_empty_root_and_the_name_chooses_compression(tmp_path):
    (IterSource([{"a": 1}]) | Limit(0)).write(XMLSink(tmp_path / "out.xml.gz"))
    root = etree.fromstring(gzip.decompress((tmp_path / "out.xml.gz").read_bytes()))
    assert (root.tag, len(root)) == ("rows", 0)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"unit price": 1}, '"unit price" cannot be a name'),
        ({"a": {"1st": 1}}, '"1st" cannot be a name'),
        ({"@a><b": 1}, "cannot be a name"),
        ({"@xmlns": "urn:a"}, "cannot be a name"),
        ({"@xml:lang": "en", "xml:lang": "fr"}, "would be one attribute"),
        ({"dc:title": 1}, 'namespaces="strip"'),
        ({"a": "bell\x07"}, "control character"),
        ({"@a": "\uffff"}, "U.FFFF"),
        ({"p": {"#text": "see this", "a": ["this"]}}, "among its elements"),
    ],
)
def test_what_xml_cannot_hold_is_refused_and_the_old_file_stays(out, row, message):
    out.write_text("old")
    with pytest.raises(SinkError, match=message):
        IterSource([row]).write(XMLSink(out))
    assert out.read_text() == "old"


@pytest.mark.parametrize("names", [{"root": "a b"}, {"row_tag": ""}, {"root": "row"}])
def test_the_tags_must_be_two_names(out, names):
    with pytest.raises(PlanError, match=next(iter(names))):
        XMLSink(out, **names)


def test_the_command_line_writes_xml(write, out, printed):
    arguments = [
        "convert",
        str(write("in.csv", "a,b\n1,x\n2,y\n")),
        str(out),
        "--out-row-tag",
        "item",
    ]
    printed(f"from tamis.cli import main; raise SystemExit(main({arguments!r}))")
    assert [item.findtext("b") for item in etree.parse(out).iter("item")] == ["x", "y"]
