"""What repeats in a document that is too large to hold is seen to, wherever the cuts fall."""

import json

import pytest
from tamis import JSONSource, ParseError, XMLSource

SIZES = [(None, None), (16, 16), (64, 256), (256, 100_000)]


def rows(tables):
    return {name: table.to_pylist() for name, table in tables.to_arrow().items()}


@pytest.mark.parametrize("first", ['<z:a xmlns:z="urn:x">{}</z:a>', '<a xmlns="urn:x">{}</a>'])
@pytest.mark.parametrize("value", ["{}", "<b>{}</b>"])
@pytest.mark.parametrize(("block_size", "run_size"), SIZES[1:])
def test_an_element_repeats_under_another_prefix(first, value, block_size, run_size, tuning):
    between = "<p>x</p>" * 2000
    first, last = first.format(value.format("FIRST")), value.format("LAST")
    document = f'<doc xmlns:x="urn:x">{first}{between}<x:a>{last}</x:a></doc>'.encode()
    whole = rows(XMLSource(document).tables())
    assert "FIRST" in str(whole) and "LAST" in str(whole)
    tuning(block_size, run_size)
    assert rows(XMLSource(document).tables()) == whole


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ("<a>1</a><a>2</a>", '<a xmlns="urn:y">3</a>'),
        ("<a>1</a>", '<a xmlns="urn:y">2</a><a xmlns="urn:y">3</a>'),
        ('<a xmlns="urn:x">1</a><a xmlns="urn:x">2</a>', '<a xmlns="urn:y">3</a>' * 2),
        ("<a><b>1</b></a><a><b>2</b></a>", '<a xmlns="urn:y"><b>3</b></a>'),
    ],
    ids=["first", "last", "both", "structs"],
)
@pytest.mark.parametrize("lists", [[], ["a"]])
@pytest.mark.parametrize("around", ["<doc>{}</doc>", "<doc><in>{}</in><in/></doc>"])
def test_a_list_and_its_namesake_in_another_namespace_stay_apart(
    first, last, lists, around, tuning
):
    document = around.format(first + "<p>x</p>" * 2000 + last).encode()
    whole = rows(XMLSource(document, lists=lists).tables())
    assert "a.1" in str(whole)
    for sizes in SIZES[1:]:
        tuning(*sizes)
        assert rows(XMLSource(document, lists=lists).tables()) == whole


@pytest.mark.parametrize(("block_size", "run_size"), SIZES)
def test_namesakes_in_different_elements_still_line_up(block_size, run_size, tuning):
    items = ["<a>1</a><a>2</a>", '<a xmlns="urn:y">3</a>']
    document = "".join(f"<in>{'<p>x</p>' * 500}{item}{'<p>x</p>' * 500}</in>" for item in items)
    tuning(block_size, run_size)
    found = rows(XMLSource(f"<doc>{document}</doc>".encode()).tables())
    assert [row["value"] for row in found["doc_in_a"]] == ["1", "2", "3"]


@pytest.mark.parametrize(("block_size", "run_size"), SIZES)
def test_defaults_follow_the_attributes_that_are_written(block_size, run_size, tuning):
    dtd = '<!DOCTYPE d [<!ATTLIST d v CDATA "1" u CDATA "2"><!ATTLIST e w CDATA "3">]>'
    document = f'{dtd}<d k=""><n>1</n><e j="2"><m>1</m>{"<p>x</p>" * 500}<y>1</y></e><z>1</z></d>'
    tuning(block_size, run_size)
    root = XMLSource(document.encode()).tables().to_arrow()["d"]
    assert " ".join(root.column_names) == "_id k v u n e.j e.w e.m e.y z"


@pytest.mark.parametrize(("block_size", "run_size"), SIZES)
def test_every_pair_of_a_map_is_a_row_though_its_key_repeats(block_size, run_size, tuning):
    pairs = [("a", 1), ("a", 2), *((f"k{n}", n) for n in range(500)), ("a", 3)]
    text = ", ".join(f'"{key}": {value}' for key, value in pairs)
    tuning(block_size, run_size)
    found = rows(JSONSource(f'{{"m": {{{text}}}}}'.encode(), maps="m").tables())
    assert [(row["key"], row["value"]) for row in found["records_m"]] == pairs


LONG = json.dumps([1] * 5000)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (f'{{"a": {LONG}, "a": [6]}}', "a"),
        (f'{{"o": {{"x": 1}}, "a": {LONG}, "o": {{"y": 2}}}}', "o"),
        (f'{{"in": {{"n": 1, "a": {LONG}, "b": {LONG}, "n": null}}}}', "n"),
        (f'[{{"n": 1}}, {{"": 1, "a": {LONG}, "": 2}}]', ""),
    ],
    ids=["list", "object", "nested", "item"],
)
@pytest.mark.parametrize(("block_size", "run_size"), SIZES[1:])
def test_a_key_that_repeats_after_rows_have_gone_out_is_an_error(
    text, key, block_size, run_size, tuning
):
    tuning(block_size, run_size)
    with pytest.raises(ParseError, match=f'the key "{key}" is repeated'):
        JSONSource(text.encode()).tables().to_arrow()


@pytest.mark.parametrize(("block_size", "run_size"), SIZES)
def test_large_objects_may_have_the_same_keys(block_size, run_size, tuning):
    item = {"n": 1, "a": [1] * 500, "in": {"n": 2, "a": [2] * 500}, "z": 3}
    tuning(block_size, run_size)
    found = rows(JSONSource(json.dumps({"n": 0, "a": [item] * 3}).encode()).tables())
    assert [(row["n"], row["in.n"], row["z"]) for row in found["records_a"]] == [(1, 2, 3)] * 3
    assert len(found["records_a_a"]) == len(found["records_a_in_a"]) == 1500
