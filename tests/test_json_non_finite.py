"""NaN and Infinity in JSON, as Python's json writes and reads them."""

import json
import math

import pyarrow as pa
import pytest
from tamis import CastError, CastTypes, CSVSource, JSONSource, ParseError, SinkError

FLOATS = [1.5, math.nan, math.inf, -math.inf, None, -2.0]


def same(one, other):
    return json.dumps(one) == json.dumps(other)


@pytest.mark.parametrize("lines", [True, False])
def test_they_are_floats_at_any_depth(lines, every_tuning):
    rows = [{"x": x, "at": {"x": x}, "all": [x, 0.5]} for x in FLOATS * 3]
    text = "\n".join(map(json.dumps, rows)) if lines else json.dumps(rows)
    assert same(JSONSource(text.encode()).to_arrow(threads=2).to_pylist(), rows)


def test_they_make_floats_of_integers_and_may_be_records(every_tuning):
    values = JSONSource(b"1\nNaN\n-Infinity").to_arrow()["value"].to_pylist()
    assert same(values, [1.0, math.nan, -math.inf])


def test_they_may_be_parents():
    rows = JSONSource(b'{"d":[1],"top":-Infinity}', records="d", parents={"top": "top"}).collect()
    assert rows == [{"top": -math.inf, "value": 1}]


@pytest.mark.parametrize("word", ["nan", "NAN", "-NaN", "+Infinity", "Inf", "Infinity0", "NaNa"])
def test_other_spellings_are_refused(word, every_tuning):
    with pytest.raises(json.JSONDecodeError):
        json.loads(word)
    with pytest.raises(ParseError):
        JSONSource(f'[{{"x":1}},{{"x":{word}}}]'.encode()).collect()
    with pytest.raises(CastError):
        CSVSource(f"x\n[{word}]\n".encode(), schema={"x": pa.list_(pa.float64())}).collect()


def test_they_are_read_in_a_cell():
    cell = json.dumps({"all": FLOATS, "note": 'say "NaN" or Infinity'})
    text = 'x\n"' + cell.replace('"', '""') + '"\n'
    to = pa.struct({"all": pa.list_(pa.float64()), "note": pa.string()})
    assert same(CSVSource(text.encode(), schema={"x": to}).collect(), [{"x": json.loads(cell)}])


def test_a_cast_to_an_integer_fails():
    with pytest.raises(CastError):
        JSONSource(b'{"x":1}\n{"x":NaN}', schema={"x": int}).collect()


@pytest.mark.parametrize("record", [b'{"x":NaN}', b'{"x":[{"y":Infinity}]}'])
def test_the_writer_refuses_them_as_floats(record, tmp_path):
    source = JSONSource(record, records=".")
    with pytest.raises(SinkError, match=r"(?s)NaN or infinity.*CastTypes"):
        source.to_json(tmp_path / "out.jsonl")
    (source | CastTypes({"x": str})).to_json(tmp_path / "out.jsonl")
    text = json.loads((tmp_path / "out.jsonl").read_text())["x"]
    assert same(json.loads(text), json.loads(record)["x"])


def test_nested_ones_survive_a_csv(tmp_path):
    rows = [{"x": {"all": FLOATS}}]
    source = JSONSource(json.dumps(rows).encode())
    source.to_csv(tmp_path / "out.csv")
    assert same(CSVSource(tmp_path / "out.csv", schema=source.to_arrow().schema).collect(), rows)


def test_among_values_that_clash_they_are_written_back(tmp_path):
    rows = [{"x": "a"}, {"x": math.nan}, {"x": [-math.inf]}]
    JSONSource(json.dumps(rows).encode()).to_json(tmp_path / "out.json")
    assert same(json.loads((tmp_path / "out.json").read_text()), rows)
