"""A cast to text gives a value's own JSON, and values that clash are written back as JSON."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from decimal import Decimal

import pyarrow as pa
import pytest
from tamis import (
    CastTypes,
    CSVSink,
    ExcelSink,
    Explode,
    FilterRows,
    JSONSink,
    JSONSource,
    SelectFields,
    SQLSink,
    WithFields,
    col,
)
from tamis import frame as pd

ROWS = [
    {"n": 0, "x": {"a": [1], "v": "one"}, "l": [{"p": 1}, {"q": [2]}], "c": "7"},
    {"n": 1, "x": {"b": None, "a": [1.5], "v": 1}, "l": [{"p": 0.5, "r": None}], "c": 7},
    {"n": 2, "x": {}, "l": [], "c": [7]},
    {"n": 3, "x": None, "l": None, "c": None},
]
SHAPES = [
    {"n": 0, "geometry": {"type": "Point", "at": [1.5, 2]}, "id": "1"},
    {"n": 1, "geometry": {"type": "Line", "at": [[0, 0], [1, 0.5]]}, "id": 1},
]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def own(value):
    return None if value is None else json.dumps(value)


def column(pipeline, name):
    return [row[name] for row in pipeline]


def written(pipeline):
    out = io.BytesIO()
    pipeline.write(JSONSink(out))
    return [json.loads(line) for line in out.getvalue().splitlines()]


@pytest.mark.usefixtures("every_tuning")
@pytest.mark.parametrize("name", ["x", "l"])
@pytest.mark.parametrize("maps", [(), ("x", "l")])
def test_a_cast_to_text_gives_a_values_own_json(name, maps):
    expected = [own(row[name]) for row in ROWS]
    cast = JSONSource(lines(ROWS), maps=maps) | CastTypes({name: str})
    assert column(cast, name) == cast.to_arrow(optimize=False)[name].to_pylist() == expected
    declared = JSONSource(lines(ROWS), maps=maps, schema={name: str})
    assert declared.to_arrow().to_pydict() == {name: expected}


def test_the_value_keeps_its_type_beside_its_json():
    source = JSONSource(lines(ROWS), row_number_column="row")
    both = source | FilterRows(col("row") > 0) | WithFields(text=col("x.a").cast(str))
    assert column(both, "text") == ["[1]", "[1.5]", None, None]
    assert both.to_arrow().drop_columns("text") == source.to_arrow()


@pytest.mark.parametrize("index", [None, "at"])
def test_the_json_of_an_exploded_item(index):
    items = [item for row in ROWS for item in row["l"] or [None]]
    exploded = JSONSource(lines(ROWS)) | Explode("l", index=index)
    both = exploded | WithFields(q=col("l.q").cast(str), whole=col("l").cast(str))
    assert column(both, "whole") == list(map(own, items))
    assert column(both, "q") == [own((item or {}).get("q")) for item in items]
    assert column(both, "l") == column(exploded, "l")


def test_the_json_of_one_item_and_of_a_maps_values():
    first = JSONSource(lines(ROWS)) | WithFields(first=col("l").list.get(0).cast(str))
    assert column(first, "first") == ['{"p": 1}', '{"p": 0.5, "r": null}', None, None]
    source = JSONSource(b'{"m":{"a":[1],"b":[1.5]}}', maps="m")
    assert column(source | WithFields(a=col("m.a").cast(str)), "a") == ["[1]"]
    exploded = source | Explode("m") | WithFields(value=col("m.value").cast(str))
    assert column(exploded, "value") == ["[1]", "[1.5]"]


def test_text_within_a_declared_type():
    data = b'{"s":{"o":{"a":1},"d":0.10,"v":"x"},"l":[[1],[1.5]],"m":{"a":"1","b":2,"c":[3]}}\n'
    data += b'{"s":{"o":{"b":2},"v":1}}'
    schema = {
        "s": pa.struct([("o", pa.string()), ("d", pa.decimal128(9, 2)), ("v", pa.string())]),
        "l": pa.list_(pa.string()),
        "m": pa.map_(pa.string(), pa.string()),
    }
    assert JSONSource(data, schema=schema).collect()[0] == {
        "s": {"o": '{"a":1}', "d": Decimal("0.10"), "v": "x"},
        "l": ["[1]", "[1.5]"],
        "m": {"a": "1", "b": "2", "c": "[3]"},
    }


def test_a_cast_to_a_map_has_only_the_objects_own_keys():
    rows = [{"m": {"a": 1, "b": None}}, {"m": {"c": 2}}]
    cast = JSONSource(lines(rows)) | CastTypes({"m": pa.map_(pa.string(), pa.int64())})
    assert cast.collect() == rows


def test_a_late_key_does_not_change_the_json_before_it():
    rows = [{"x": {"a": 1}}] * 40_000 + [{"x": {"a": 0.5, "b": 1}}]
    texts = (JSONSource(lines(rows)) | CastTypes({"x": str})).to_arrow()["x"].to_pylist()
    assert texts == [own(row["x"]) for row in rows]


def test_a_frame_gives_a_values_own_json():
    texts = pd.read_json(lines(ROWS[:3]), lines=True)["x"].astype(str).to_list()
    assert texts == [own(row["x"]) for row in ROWS[:3]]


def test_countries_are_written_back(exports):
    path = exports / "json" / "countries.geo.json"
    features = json.loads(path.read_bytes())["features"]
    assert written(JSONSource(path, records="features")) == features
    frame = pd.read_json(path, records="features")
    assert json.loads(frame.to_json(orient="records")) == features
    assert json.loads(frame.sort_values("id", kind="stable").to_json(orient="records")) == sorted(
        features, key=lambda feature: feature["id"]
    )


def test_a_copy_of_values_that_clash_is_written_back():
    copies = JSONSource(lines(SHAPES)) | WithFields(copy=col("id"), at=col("geometry.at"))
    assert written(copies | SelectFields(["copy", "at"])) == [
        {"copy": row["id"], "at": row["geometry"]["at"]} for row in SHAPES
    ]


@pytest.mark.parametrize("before", [0, 30_000])
def test_frames_write_them_back(before):
    rows = [SHAPES[0]] * before + SHAPES
    # By default, ids that all look like numbers become numbers, as in pandas.
    frame = pd.read_json(lines(rows), lines=True, dtype=False)
    assert json.loads(frame.to_json(orient="records")) == rows
    assert json.loads(frame[frame["id"] == "1"].to_json(orient="records")) == rows
    assert json.loads(frame.sort_values("n", kind="stable").to_json(orient="records")) == rows
    both = pd.concat([frame, frame])[["geometry"]].to_json(orient="records")
    assert json.loads(both) == [{"geometry": row["geometry"]} for row in rows * 2]
    merged = frame.merge(pd.DataFrame({"n": [1], "name": ["line"]}), on="n")
    assert json.loads(merged.to_json(orient="records")) == [{**SHAPES[1], "name": "line"}]


def test_they_are_json_within_a_cell(tmp_path):
    source, expected = JSONSource(lines(SHAPES)), [row["geometry"] for row in SHAPES]
    source.write(CSVSink(tmp_path / "out.csv"))
    pd.read_json(lines(SHAPES), lines=True).write_csv(tmp_path / "frame.csv")
    for text in ((tmp_path / name).read_text() for name in ("out.csv", "frame.csv")):
        assert [
            json.loads(row["geometry"]) for row in csv.DictReader(io.StringIO(text))
        ] == expected

    source.write(SQLSink(f"sqlite:///{tmp_path / 'out.db'}", "t"))
    with closing(sqlite3.connect(tmp_path / "out.db")) as database:
        assert [
            json.loads(cell) for (cell,) in database.execute("SELECT geometry FROM t")
        ] == expected

    source.write(ExcelSink(tmp_path / "out.xlsx"))
    sheet = pytest.importorskip("openpyxl").load_workbook(tmp_path / "out.xlsx").active
    assert [json.loads(cell.value) for cell in sheet["B"][1:]] == expected
