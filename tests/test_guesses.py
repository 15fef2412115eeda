"""A large document's rows and `parents=` are guessed from its start. The rest may differ."""

import json
import xml.etree.ElementTree as ET

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tamis import CastTypes, JSONSink, JSONSource, Limit, MapRows, ParseError, XMLSource


def records(tag, count, first=0):
    fields = '<{0} id="{1}"><{0}-name>name {1}</{0}-name><kind>{0}</kind></{0}>\n'
    return "".join(fields.format(tag, n) for n in range(first, first + count))


def rows_in(document, tag):
    return [
        {**row.attrib, **{field.tag: field.text for field in row}}
        for row in ET.fromstring(document).iter(tag)
    ]


def through_parquet(source, folder):
    source.to_parquet(folder / "out.parquet")
    return pq.read_table(folder / "out.parquet").to_pylist()


READS = {
    "arrow": lambda source, _: source.to_arrow().to_pylist(),
    "one thread": lambda source, _: source.to_arrow(threads=1).to_pylist(),
    "batches": lambda source, _: pa.Table.from_batches(source.to_batches()).to_pylist(),
    "loop": lambda source, _: list(source),
    "parquet": through_parquet,
    "function": lambda source, _: (source | MapRows(dict)).collect(),
    "frame": lambda source, _: source.to_frame().to_pandas().to_dict("records"),
}
each_read = pytest.mark.parametrize("read", READS.values(), ids=READS)

# In each, the first 300 KB hold nothing but records of one kind.
ROWS_ONLY = f"<export><title>t</title>{records('item', 6000)}</export>"
WITH_TRAILER = f"<export>{records('item', 6000)}<trailer><count>6000</count></trailer></export>"
LONG_HEADING = f"<export><header>{records('code', 4500)}</header>{records('item', 25_000)}</export>"
TWO_HOLDERS = f"<site><a>{records('item', 5000)}</a><b>{records('item', 900, 5000)}</b></site>"
RIVALS = f"<map>{records('node', 6000)}{records('way', 3000)}</map>"
DOCUMENTS = {
    "rows only": ROWS_ONLY,
    "a trailer": WITH_TRAILER,
    "a long heading": LONG_HEADING,
    "two holders": TWO_HOLDERS,
}


@each_read
@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_rows_are_those_of_the_whole_document(name, read, write, tmp_path):
    source = XMLSource(write("in.xml", DOCUMENTS[name]))
    expected = rows_in(DOCUMENTS[name], "item")
    assert read(source, tmp_path) == expected
    assert source.count() == len(expected)


@each_read
def test_a_late_rival_is_an_error(read, write, tmp_path):
    with pytest.raises(ParseError, match=r"(?s)which element is a row.*node.*way"):
        read(XMLSource(write("in.xml", RIVALS)), tmp_path)


def test_the_first_rows_are_no_guess(write):
    path, first = write("in.xml", LONG_HEADING), rows_in(LONG_HEADING, "item")[:3]
    assert (XMLSource(path) | Limit(3)).collect() == first
    assert XMLSource(path).to_frame().head(3)["kind"].tolist() == ["item"] * 3
    assert next(iter(XMLSource(path, schema={"kind": str}))) == {"kind": "item"}
    assert XMLSource(path).schema().names == list(first[0])
    with pytest.raises(ParseError, match="which element is a row"):
        (XMLSource(write("rivals.xml", RIVALS)) | Limit(3)).collect()


def test_a_cast_that_only_fails_on_the_heading_is_no_error(write):
    document = LONG_HEADING.replace('<code id="', '<code id="code ')
    table = (XMLSource(write("in.xml", document)) | CastTypes({"id": int})).to_arrow()
    assert table["id"].to_pylist() == list(range(25_000))


def test_a_pipe_is_not_guessed_at(python):
    process = python("import sys; print(XMLSource(sys.stdin.buffer).count())")
    assert process.communicate(LONG_HEADING)[0].strip() == "25000"


def test_explain_names_what_follows_the_rows(write):
    assert "export/trailer" in XMLSource(write("in.xml", WITH_TRAILER)).explain()


def group(name, count):
    return f'<group name="{name}">{records("item", count)}</group>'


@each_read
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (group("a", 6000), ["a"] * 6000),
        (group("a", 6000) + "<end/>", ["a"] * 6000),
        (group("a", 6000) + group("b", 2), ["a"] * 6000 + ["b"] * 2),
        (group("a", 6000) + records("item", 2), ["a"] * 6000 + [None] * 2),
        (group("a", 2) + group("b", 6000), ["a"] * 2 + ["b"] * 6000),
    ],
    ids=["one", "a trailer", "a late one", "rows outside", "an early one"],
)
def test_parents_are_those_of_the_whole_document(body, expected, read, write, tmp_path):
    path = write("in.xml", f"<export>{body}</export>")
    rows = read(XMLSource(path, row_tag="item", parents={"group": "group/@name"}), tmp_path)
    assert [row["group"] if isinstance(row["group"], str) else None for row in rows] == expected


def test_a_parents_second_value_after_the_rows_is_an_error(write):
    path = write("in.xml", ROWS_ONLY.replace("</export>", "<title>other</title></export>"))
    with pytest.raises(ParseError, match="several values"):
        XMLSource(path, parents={"title": "export/title"}).to_arrow()


def test_a_heading_holds_for_the_rows_of_every_group(write):
    path = write("in.xml", f"<export><title>t</title>{group('a', 50) * 200}</export>")
    table = XMLSource(path, row_tag="item", parents={"title": "export/title"}).to_arrow()
    assert table["title"].to_pylist() == ["t"] * 10_000


ITEMS = json.dumps([{"id": n, "name": f"name {n}", "kind": "item"} for n in range(8000)])


@each_read
@pytest.mark.parametrize(
    "documents",
    [
        ['{"title": "a", "items": %s}'],
        ['{"title": "a", "items": %s, "next": null}'],
        ['{"title": "a", "items": %s}', '{"items": %s, "title": "b"}'],
        ['{"title": "a", "items": %s}', '{"items": %s}'],
    ],
    ids=["one", "a trailer", "a second document", "one without"],
)
def test_parents_in_json_are_those_of_each_document(documents, read, write, tmp_path):
    documents = [document % ITEMS for document in documents]
    path = write("in.json", "\n".join(documents))
    rows = read(JSONSource(path, records="items", parents={"title": "title"}), tmp_path)
    found = [row["title"] if isinstance(row["title"], str) else None for row in rows]
    titles = [json.loads(text).get("title") for text in documents]
    assert found == [title for title in titles for _ in range(8000)]


def test_a_json_parents_second_value_after_the_rows_is_an_error(write):
    path = write("in.json", f'{{"title": "a", "items": {ITEMS}, "title": "b"}}')
    with pytest.raises(ParseError, match="several values"):
        JSONSource(path, records="items", parents={"title": "title"}).to_arrow()


USUAL = f"<export><title>t</title><a>{records('item', 3)}</a></export>"


def folder_with(last, write):
    """Too many documents for all to be looked at first."""
    for number in range(600):
        write(f"in/{number:03}.xml", USUAL)
    return write("in/last.xml", last).parent


@each_read
@pytest.mark.parametrize(
    "last",
    [USUAL, USUAL.replace("<a>", "<note/><a>"), USUAL.replace("export", "export-of-may")],
    ids=["the same", "another heading", "another root"],
)
def test_the_rows_of_many_documents_are_those_of_all(last, read, write, tmp_path):
    assert read(XMLSource(folder_with(last, write)), tmp_path) == rows_in(USUAL, "item") * 601


@each_read
def test_a_rival_in_the_last_document_is_an_error(read, write, tmp_path):
    folder = folder_with(USUAL.replace("</a>", records("way", 9) + "</a>"), write)
    with pytest.raises(ParseError, match="which element is a row"):
        read(XMLSource(folder), tmp_path)


def test_a_last_document_of_another_kind_is_a_reject(write, tmp_path):
    source = XMLSource(folder_with(f"<map>{records('way', 9)}</map>", write))
    assert source.to_arrow(rejects=JSONSink(tmp_path / "bad.jsonl")).num_rows == 1800
    [reject] = JSONSource(tmp_path / "bad.jsonl")
    assert "<map>" in reject["error"]
