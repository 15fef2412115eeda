"""Seeded documents come back from their tables, however they are cut into fragments."""

import io
import random
import zipfile

import pytest
from documents import DOCTYPE, json_document, json_outline, json_text, xml_document, xml_outline
from rebuilding import (
    assert_equal_to_json,
    assert_equal_to_lxml,
    assert_identical,
    parsed,
    rebuilt,
)
from tamis import ArrowSource, JSONSink, JSONSource, ParseError, XMLSource

SEEDS = range(24)


@pytest.fixture
def check_every_cut(tuning):
    """A new source for each run, since one would remember the shape that it had found."""

    def check(rng, source, **options):
        tuning()
        expected = source().tables().to_arrow(threads=1, **options)
        for block_size in (1, rng.randrange(2, 16), rng.randrange(16, 200)):
            tuning(block_size, rng.choice([1, 61, 997]), plain=rng.random() < 0.3)
            found = source().tables().to_arrow(threads=rng.choice([1, 2, 4]), **options)
            assert_identical(found, expected)
        return expected

    return check


@pytest.fixture
def stored(write, tmp_path):
    """Puts documents in a folder or a zip."""

    def stored(rng, documents, extension):
        names = [f"{number:02}.{extension}" for number in range(len(documents))]
        if rng.random() < 0.5:
            for name, document in zip(names, documents, strict=True):
                write(f"in/{name}", document)
            return tmp_path / "in"
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, document in zip(names, documents, strict=True):
                archive.writestr(name, document)
        return write("in.zip", data.getvalue())

    return stored


def xml_documents(rng, count):
    members, prolog = xml_outline(rng), rng.choice(["", DOCTYPE])
    return [xml_document(rng, members, prolog) for _ in range(count)]


def json_values(rng, count):
    members = json_outline(rng)
    return [json_document(rng, members) for _ in range(count)]


def map_options(rng):
    """The options of the source and those of `rebuilt`."""
    return ({"maps": "by"}, {"maps": ["records_by"]}) if rng.random() < 0.7 else ({}, {})


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", ["one", "in one file", "in files"])
def test_xml(seed, form, stored, check_every_cut, tuning):
    rng = random.Random(f"{form} {seed}")
    documents = xml_documents(rng, 1 if form == "one" else rng.randint(2, 5))
    data = stored(rng, documents, "xml") if form == "in files" else b"".join(documents)
    assert_equal_to_lxml(rebuilt(XMLSource(data).tables()), map(parsed, documents))
    tables = check_every_cut(rng, lambda: XMLSource(data))

    tuning()
    records = XMLSource(data, row_tag="doc")
    assert_identical(records.tables().to_arrow(), tables)
    assert_identical(ArrowSource(records.to_arrow()).tables("doc").to_arrow(), tables)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", ["one", "array", "lines", "in files"])
def test_json(seed, form, stored, check_every_cut):
    rng = random.Random(f"{form} {seed}")
    values = json_values(rng, 1 if form == "one" else rng.randint(2, 5))
    if form == "in files":
        data = stored(rng, [json_text(rng, value) for value in values], "json")
    elif form == "lines":
        data = b"\n".join(json_text(rng, value, [None]) for value in values)
    else:
        data = json_text(rng, values if form == "array" else values[0])
    options, maps = map_options(rng)
    assert_equal_to_json(rebuilt(JSONSource(data, **options).tables(), **maps), values)
    check_every_cut(rng, lambda: JSONSource(data, **options))


@pytest.mark.parametrize("seed", SEEDS[:10])
@pytest.mark.parametrize("format", ["xml", "json"])
def test_a_damaged_file_gives_no_row_to_any_table(seed, format, stored, check_every_cut, tmp_path):
    rng = random.Random(f"damaged {format} {seed}")
    if format == "xml":
        kind, documents = XMLSource, xml_documents(rng, 5)
        expected, assert_equal = list(map(parsed, documents)), assert_equal_to_lxml
    else:
        kind, expected, assert_equal = JSONSource, json_values(rng, 5), assert_equal_to_json
        documents = [json_text(rng, value, [1]) for value in expected]
    at = rng.randrange(5)
    documents[at] = documents[at][: -rng.randrange(2, 30)]
    del expected[at]
    path, rejects = stored(rng, documents, format), JSONSink(tmp_path / "bad.jsonl")

    with pytest.raises(ParseError, match=f"0{at}.{format}"):
        kind(path).tables().to_arrow()
    assert_equal(rebuilt(kind(path).tables(), rejects=rejects), expected)
    check_every_cut(rng, lambda: kind(path), rejects=rejects)
    [reject] = JSONSource(tmp_path / "bad.jsonl")
    assert reject["source"].endswith(f"0{at}.{format}")
