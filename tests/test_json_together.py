"""JSON's options in combination, against Python's json."""

import io
import json
import random
from decimal import Decimal

import pyarrow as pa
import pytest
from tamis import CastTypes, Flatten, JSONSink, JSONSource, SelectFields, Validate
from tamis.errors import ParseError, PlanError

COUNTS = pa.map_(pa.string(), pa.int64())
TUNINGS = [{}, {"block_size": 64, "run_size": 200}]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def written(source):
    out = io.BytesIO()
    source.write(JSONSink(out))
    return [json.loads(line) for line in out.getvalue().splitlines()]


@pytest.mark.parametrize(
    "rows",
    [
        [{"a": {"b": 1}, "a.b": "x y"}, {"a": {"b": "s"}, "a.b": "12"}],
        [{"a": {"b": "x y"}, "a.b": 1}, {"a": {"b": "12"}, "a.b": "s"}],
        [{"a": [1, "s"], "a[]": "x y"}, {"a": [], "a[]": "12"}],
        [{"a\\": {"b": 1}, "a.b": "x y"}, {"a\\": {"b": "s"}, "a.b": "12"}],
        [{"in": {"a": {"b": 1}, "a.b": "x y"}}, {"in": {"a": {"b": "s"}, "a.b": "12"}}],
    ],
)
def test_a_name_that_looks_like_the_path_of_values_that_clash(rows, tmp_path):
    assert written(JSONSource(lines(rows))) == rows
    JSONSource(lines(rows)).to_frame().to_json(tmp_path / "out", orient="records")
    assert json.loads((tmp_path / "out").read_text()) == rows


def test_values_that_clash_are_written_back_under_a_flattened_name():
    source = JSONSource(lines([{"a": {"b": 1}}, {"a": {"b": "s"}}])) | Flatten()
    assert written(source) == [{"a.b": 1}, {"a.b": "s"}]


def test_casts_of_a_name_that_looks_like_a_path():
    data = b'{"a": {"b": {"x": 1}}, "a.b": {"y": 1.50}, "c.d": {"e.f": 1234567.89}}\n'
    schema = {"a.b": str, "c.d": pa.struct([("e.f", pa.decimal128(38, 10))])}
    assert JSONSource(data, schema=schema).collect() == [
        {"a.b": '{"y": 1.50}', "c.d": {"e.f": Decimal("1234567.89")}}
    ]


def test_a_record_of_many_alike_objects_is_one_row(tmp_path):
    form = {f"question_{n}": {"answer": n, "score": 0.5} for n in range(150)}
    assert JSONSource(lines([form])).collect() == [form]
    for name in "abc":
        (tmp_path / f"{name}.json").write_text(json.dumps(form, indent=1))
    assert JSONSource(tmp_path).collect() == [form] * 3
    with pytest.raises(ParseError, match=r'records="\*"'):
        JSONSource(lines([{f"u{n}": {"age": n} for n in range(1000)}])).collect()


@pytest.mark.parametrize("settings", TUNINGS)
@pytest.mark.parametrize("filler", [0, 70_000])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_parent_s_own_json_keeps_its_spacing(indent, filler, settings, tuning):
    tuning(**settings)
    meta = json.dumps({"ids": list(range(99)), "s": "x\ny", "é": None, "o": {}}, indent=indent)
    data = f'{{"rows": [{{"i": 1}}, {{"i": 2}}], "meta": {meta} , "z": "{"z" * filler}"}}'
    source = JSONSource(data.encode(), "rows", parents={"m": "meta"}, schema={"m": str})
    assert source.collect() == [{"m": meta}] * 2


@pytest.mark.parametrize("settings", TUNINGS)
def test_a_parent_s_members_are_in_the_order_that_they_first_come(settings, tuning, tmp_path):
    tuning(**settings)
    metas = [{"z": {"c": 1, "b": None}, "y": [1], "x": None}, {"w": 1, "z": {"a": 1}}, {"v": None}]
    for number, meta in enumerate(metas):
        (tmp_path / f"{number}.json").write_text(json.dumps({"rows": [{}] * 30, "meta": meta}))
    first = JSONSource(tmp_path, "rows", parents={"m": "meta"}).collect()[0]["m"]
    assert (list(first), list(first["z"])) == (list("zyxwv"), list("cba"))


@pytest.mark.parametrize("settings", TUNINGS)
def test_maps_in_and_around_keyed_records_of_many_files(settings, tuning, tmp_path):
    tuning(**settings)
    rng, expected = random.Random(5), []

    def pairs():
        keys = rng.sample(["a", "é", 'x"y', "", "*", "#", "a.b"], rng.randrange(4))
        return {key: rng.choice([1, 'a"b', [0.5], {"q": None}, None]) for key in keys}

    for number in range(40):
        around, rows = pairs(), {f"r{n}": {"m": pairs()} for n in range(rng.randrange(4))}
        (tmp_path / f"{number:02}.json").write_text(json.dumps({"rows": rows, "around": around}))
        expected += [{"k": key, "p": around, **row} for key, row in rows.items()]
    source = JSONSource(
        tmp_path, "rows.*", key_column="k", parents={"p": "around"}, maps=["p", "m"]
    )
    assert written(source) == expected
    assert (source | SelectFields(["p", "m"]) | CastTypes({"p": str, "m": str})).collect() == [
        {name: json.dumps(row[name]) for name in "pm"} for row in expected
    ]


@pytest.mark.parametrize("settings", TUNINGS)
@pytest.mark.parametrize("options", [{"maps": "m"}, {"schema": {"m": COUNTS}}])
@pytest.mark.parametrize("step", [1, -1])
def test_an_empty_array_is_an_empty_map(step, options, settings, tuning):
    tuning(**settings)
    values = ([[]] * 50 + [None] + [{"a": 1}] * 50)[::step]
    table = JSONSource(lines({"m": value} for value in values), **options).to_arrow()
    assert table.schema.field("m").type == COUNTS
    assert table["m"].to_pylist(maps_as_pydicts="strict") == [
        {} if value == [] else value for value in values
    ]


@pytest.mark.parametrize("settings", TUNINGS)
def test_an_array_with_items_still_clashes_with_a_map(settings, tuning):
    tuning(**settings)
    rows = [{"m": {"a": 1}}, {"m": []}] * 50 + [{"m": [2]}]
    assert written(JSONSource(lines(rows), maps="m")) == rows


def test_a_declared_map_takes_a_list_of_entries():
    data = lines([{"m": [{"key": "a", "value": 1}], "e": []}, {"m": []}])
    assert JSONSource(data, schema={"m": COUNTS, "e": COUNTS}).collect() == [
        {"m": {"a": 1}, "e": {}},
        {"m": {}, "e": None},
    ]


@pytest.mark.parametrize(
    ("given", "advice"), [("data.rows.m", 'did you mean "m"'), ("*", r'records="\*"')]
)
def test_maps_starts_within_the_record(given, advice):
    with pytest.raises(PlanError, match=advice):
        JSONSource(b'{"data": {"rows": [{"m": {"a": 1}}]}}', "data.rows", maps=given).collect()


@pytest.mark.parametrize("settings", TUNINGS)
def test_a_model_sees_records_as_json_beside_the_added_columns(settings, tuning):
    pydantic = pytest.importorskip("pydantic")
    tuning(**settings)

    class Row(pydantic.BaseModel):
        id: str
        code: int
        note: str | None
        sizes: list[int]
        text: str = "none"
        n: int = 5

    pages = [
        {"code": 1, "note": None, "sizes": [1, "2"], "rows": {"a": {"n": "7", "text": "x"}}},
        {"code": "2", "note": "hi", "sizes": [], "rows": {"b": {}, "c": {"n": 8}}},
    ] * 10
    parents = {name: name for name in ("code", "note", "sizes")}
    source = JSONSource(lines(pages), "rows.*", key_column="id", parents=parents)
    assert (source | Validate(Row)).collect() == [
        Row(id=key, **page, **row).model_dump()
        for page in pages
        for key, row in page["rows"].items()
    ]


def test_a_model_sees_plain_values_with_their_own_types():
    pydantic = pytest.importorskip("pydantic")

    class Setting(pydantic.BaseModel):
        name: str
        value: int | None = 5

    values = {"a": 1, "b": "2", "c": None}
    source = JSONSource(lines([values]), "*", key_column="name")
    assert (source | Validate(Setting)).collect() == [
        Setting(name=name, value=value).model_dump() for name, value in values.items()
    ]
