"""A survey looks only at the columns that a pipeline reads, and `schema=` can spare it."""

import json

import pyarrow as pa
import pytest
from tamis import CastError, JSONSource, ParseError, SelectFields, XMLSource


@pytest.fixture(autouse=True)
def small_morsels(tuning):
    tuning(block_size=500, run_size=2000)


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def test_the_keys_of_a_column_that_is_not_read_are_not_counted():
    records = [{"n": n, "by_id": {f"id{n}": 1}} for n in range(70_000)]
    data = json_lines(records)
    with pytest.raises(ParseError, match="columns"):
        JSONSource(data).schema()
    table = (JSONSource(data) | SelectFields("n")).to_batches().read_all()
    assert table["n"].to_pylist() == list(range(70_000))


def test_a_survey_of_some_columns_does_not_stand_for_the_others(tmp_path):
    records = [{"a": 1, "b": 1, "c": {"x": 1}}] * 1000 + [{"a": 1.5, "b": 2.5, "c": {"y": 1}}]
    path = tmp_path / "late.jsonl"
    path.write_bytes(json_lines(records))
    expected = pa.Table.from_pylist(records)
    source = JSONSource(path)
    for names in (["a"], ["b"], ["a", "c"], ["a", "b", "c"]):
        assert (source | SelectFields(names)).to_batches().read_all() == expected.select(names)


DECLARED = {
    "json": lambda late, **options: JSONSource(
        json_lines([{"n": n} for n in range(1000)] + [{"n": late, "other": 1}]), **options
    ),
    "xml": lambda late, **options: XMLSource(
        "<d>{}<r><n>{}</n><other/></r></d>".format(
            "".join(f"<r><n>{n}</n></r>" for n in range(1000)), late
        ).encode(),
        "r",
        **options,
    ),
}


@pytest.mark.parametrize("source", DECLARED.values(), ids=DECLARED)
def test_a_declared_schema_holds_whatever_comes_late(source):
    table = source("1000", schema={"n": int}).to_batches().read_all()
    assert table == pa.table({"n": range(1001)})
    with pytest.raises(CastError, match="many"):
        source("many", schema={"n": int}).to_batches().read_all()
