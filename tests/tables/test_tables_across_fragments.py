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
