"""Objects whose keys are data: how they become maps, and what can be done with one."""

import csv
import io
import json
import random
import sqlite3
from contextlib import closing
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tamis import (
    ArrowSource,
    CastError,
    CastTypes,
    CSVSink,
    CSVSource,
    DropFields,
    Explode,
    FilterRows,
    Flatten,
    IterSource,
    JSONSink,
    JSONSource,
    MapRows,
    ParquetSink,
    ParquetSource,
    ParseError,
    PlanError,
    SelectFields,
    SQLSink,
    Validate,
    WithFields,
    XMLSource,
    col,
)
from tamis import frame as pd

LIMIT = 20_000
COUNTS = pa.map_(pa.string(), pa.int64())
ROWS = [
    {"id": 1, "m": {"ann": 1, "bob": None}},
    {"id": 2, "m": {}},
    {"id": 3, "m": None},
    {"id": 4, "m": {'é"\n': 2**60, "": 4, "ann": 5}},
]


def lines(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows).encode()


def counts():
    return JSONSource(lines(ROWS), maps="m")


def written(pipeline):
    out = io.BytesIO()
    pipeline.write(JSONSink(out))
    return [json.loads(line) for line in out.getvalue().splitlines()]


@pytest.mark.usefixtures("every_tuning")
@pytest.mark.parametrize(
    "data",
    [lines(ROWS), json.dumps(ROWS, indent=2, separators=(" ,", " : ")).encode()],
    ids=["lines", "pretty"],
)
def test_a_named_object_is_a_map(data):
    source = JSONSource(data, maps=["m"])
    assert source.schema().field("m").type == COUNTS
    assert source.collect() == written(source) == ROWS
    source.to_arrow().validate(full=True)


@pytest.mark.usefixtures("every_tuning")
def test_maps_at_any_depth_with_values_of_any_type():
    chance = random.Random(17)

    def keyed(value):
        return {f"k{chance.randrange(40)}": value() for _ in range(chance.randrange(12))}

    rows = [
        {
            "a": {"b": keyed(lambda: [chance.random()])},
            "items": [{"tags": keyed(lambda: {"x": chance.randrange(9)})} for _ in range(n % 3)],
            "twice": keyed(lambda: keyed(lambda: "text")),
            "mixed": keyed(lambda: chance.choice([1, "1", [True], {"a": None}])),
            "n": n,
        }
        for n in range(30)
    ]
    source = JSONSource(lines(rows), maps=["a.b", "items.tags", "twice.*", "mixed"])
    assert written(source) == rows
    assert written(source | FilterRows(col("n") % 4 == 1)) == rows[1::4]


@pytest.mark.parametrize("others", [0, 30])
def test_a_repeated_key_keeps_its_last_value(others):
    text = '{"m":{"a":1,"b":2,' + "".join(f'"k{n}":0,' for n in range(others)) + '"\\u0061":3}}'
    [row] = JSONSource(text.encode(), maps="m").to_arrow().to_pylist()
    assert row["m"] == list(json.loads(text)["m"].items())


def test_words_for_null_do_not_apply_to_keys():
    source = JSONSource(b'{"m":{"NA":"NA"}}', maps="m", null_values="NA")
    assert source.collect() == [{"m": {"NA": None}}]


@pytest.mark.parametrize("bad", ['{"a" 1}', '{"a":1,}', "{a:1}", '{"a":1 "b":2}', '{"a":}', '{"a"'])
def test_a_map_is_checked_like_any_object(bad):
    def failure(**options):
        with pytest.raises(ParseError) as caught:
            JSONSource(f'{{"m":{{}}}}\n{{"m":{bad}}}\n'.encode(), **options).collect()
        return str(caught.value)

    assert failure(maps="m") == failure()


@pytest.mark.parametrize("given", ["scores", "user.score"])
def test_a_slip_in_maps_is_refused(given):
    data = b'{"user":{"scores":{"a":1}}}'
    with pytest.raises(PlanError, match=r"user\.scores"):
        JSONSource(data, maps=given).collect()
    assert JSONSource(data, maps="user.scores").collect() == [json.loads(data)]


def test_a_declared_map():
    data = b'{"m":{"1":1234567.89,"2":2},"l":[{"a":{"x":1}}],"s":{"m":{"k":1.50}}}\n{}'
    schema = {
        "m": pa.map_(pa.int32(), pa.decimal128(38, 10)),
        "l": pa.list_(pa.map_(pa.string(), COUNTS)),
        "s": pa.struct([("m", pa.map_(pa.string(), pa.string()))]),
        "absent": COUNTS,
    }
    source = JSONSource(data, schema=schema)
    assert source.to_arrow().schema == pa.schema(schema)
    assert source.collect() == [
        {
            "m": {1: Decimal("1234567.89"), 2: Decimal(2)},
            "l": [{"a": {"x": 1}}],
            "s": {"m": {"k": "1.50"}},
            "absent": None,
        },
        dict.fromkeys(schema),
    ]


@pytest.mark.parametrize("bad", ['{"x":1}', '{"":1}', '{"1":1.5}'])
def test_a_pair_that_does_not_fit_its_declared_type_fails_its_row(bad):
    data = f'{{"m":{{"1":2}}}}\n{{"m":{bad}}}\n'.encode()
    with pytest.raises(CastError) as caught:
        JSONSource(data, schema={"m": pa.map_(pa.int64(), pa.int64())}).collect()
    assert caught.value.line == 2


def test_maps_are_declared_for_other_sources_too():
    out = io.BytesIO()
    counts().write(CSVSink(out))
    cells = [row["m"] for row in csv.DictReader(io.StringIO(out.getvalue().decode()))]
    assert [json.loads(cell or "null") for cell in cells] == [row["m"] for row in ROWS]
    assert CSVSource(out.getvalue(), schema={"id": int, "m": COUNTS}).collect() == ROWS
    assert IterSource(ROWS, schema={"id": int, "m": COUNTS}).collect() == ROWS


def test_a_struct_is_cast_to_a_map():
    table = pa.table({"m": [{"a": 1, "b": None}, None, {"a": None, "b": 2}]})
    cast = ArrowSource(table) | CastTypes({"m": COUNTS})
    assert [row["m"] for row in cast] == [{"a": 1}, None, {"b": 2}]


CROWDS = {
    "a key to a record": lambda: [{"id": n, "m": {f"u{n}": n}} for n in range(LIMIT + 5000)],
    "one object": lambda: [{"id": 0, "m": {f"u{n}": n for n in range(LIMIT + 1)}}],
    "late": lambda: [{"m": {"a": 1}}] * 40_000 + [{"m": {f"u{n}": 0.5 for n in range(LIMIT)}}],
    "members": lambda: [{"m": {f"u{n}": dict.fromkeys("abcdefghij", n)}} for n in range(3000)],
    "in a list": lambda: [{"m": [{"id": n, "by": {f"u{n}": "x"}}]} for n in range(LIMIT + 1)],
    "two": lambda: [{"m": {f"u{n}": 1}, "n": {f"v{n}": [n]}} for n in range(LIMIT * 3 // 4)],
    "in a map": lambda: [{"m": {f"u{n // 3}": {f"v{n}": 1}}} for n in range(LIMIT * 2)],
    "clashing": lambda: [{"m": {f"u{n}": [n, str(n)][n % 2]}} for n in range(LIMIT + 1)],
}


@pytest.mark.parametrize("crowd", CROWDS)
def test_keys_past_the_limit_on_columns_make_a_map(crowd, tuning):
    rows = CROWDS[crowd]()
    data = lines(rows)
    assert written(JSONSource(data)) == rows
    schema = JSONSource(data).to_arrow().schema
    assert "map<" in str(schema.field("m").type)
    tuning(block_size=30_011, run_size=100_003, plain=True)
    assert JSONSource(data).schema(threads=1) == schema


def test_only_the_object_with_the_keys_becomes_a_map():
    usual = {f"f{n}": n for n in range(30)}
    rows = [{"usual": usual, "outer": {"by": {f"u{n}": 1 for n in range(LIMIT)}, **usual}}]
    schema = JSONSource(lines(rows)).schema()
    assert pa.types.is_struct(schema.field("usual").type)
    assert schema.field("outer").type.field("by").type == COUNTS


def test_keys_are_counted_over_all_files(write):
    rows = [{"m": {f"u{part}.{n}": n for n in range(LIMIT // 3)}} for part in range(4)]
    files = [write(f"{at}.jsonl", lines([row])) for at, row in enumerate(rows)]
    assert JSONSource(files).collect() == rows


@pytest.mark.parametrize("value", [1, dict.fromkeys("abcdefghijkl", 1)])
def test_the_record_itself_is_never_a_map(value):
    data = lines({f"u{n}": value} for n in range(LIMIT + 1))
    with pytest.raises(ParseError, match="20,000") as caught:
        JSONSource(data).collect()
    assert 'records="*"' in caught.value.hint


@pytest.mark.parametrize("extra", [lambda n: {f"u{n}": 1}, lambda n: {"m": {f"u{n}": 1}}])
def test_columns_that_are_not_asked_for_do_not_count(extra):
    data = lines({"id": n, **extra(n)} for n in range(LIMIT + 5000))
    ids = [{"id": n} for n in range(LIMIT + 5000)]
    assert JSONSource(data, schema={"id": int}).collect() == ids
    assert JSONSource(data, schema={"id": int}).to_batches().read_all().to_pylist() == ids
    source = JSONSource(data)
    assert source.count() == len(ids)
    assert (source | FilterRows(col("id") > 2) | SelectFields("id")).collect() == ids[3:]


def test_a_crowded_neighbour_does_not_change_a_type():
    wide, other = ({f"u{n}": 1 for n in range(keys)} for keys in (15_000, 9_000))
    source = JSONSource(lines([{"wide": wide, "other": other}]))
    assert source.schema().field("wide").type == COUNTS
    assert pa.types.is_struct((source | SelectFields("wide")).schema().field("wide").type)


def test_one_key_is_reached_by_its_path():
    expected = [(row["m"] or {}).get("ann") for row in ROWS]
    assert [row["x"] for row in counts() | WithFields(x=col("m")["ann"])] == expected
    assert [row["m.ann"] for row in counts() | SelectFields("m.ann")] == expected
    assert (counts() | FilterRows(col("m.ann") == 5)).collect() == ROWS[3:]
    assert (counts() | FilterRows(col("m")["nobody"].is_null())).count() == len(ROWS)


def test_keys_with_dots_in_a_path():
    data = b'{"m":{"a.b":{"x":1}},"mm":{"a":{"b":2},"a.b":{"c":3}},"l":[{"k":4},{},{"k":5}]}'
    source = JSONSource(data, ".", maps=["m", "mm.*", "l"])
    found = WithFields(x=col("m.a.b.x"), b=col("mm.a.b"), c=col("mm")["a.b"]["c"])
    assert (source | found | SelectFields(["x", "b", "c"])).collect() == [{"x": 1, "b": 2, "c": 3}]
    assert (source | FilterRows(col("l.k").list.contains(5))).count() == 1
    with pytest.raises(PlanError, match="xx"):
        (source | SelectFields("m.a.xx")).collect()
    with pytest.raises(PlanError, match="is a map"):
        (source | DropFields("mm.a")).collect()


def test_explode_gives_a_row_for_each_key():
    rows = (counts() | Explode("m") | Flatten()).collect()
    assert rows == [
        {"id": row["id"], "m.key": key, "m.value": value}
        for row in ROWS
        for key, value in (row["m"] or {None: None}).items()
    ]


def test_maps_in_pandas_and_polars():
    assert counts().to_pandas().to_dict("records") == ROWS
    expected = pytest.importorskip("polars").Series(pa.array([row["m"] for row in ROWS], COUNTS))
    assert counts().to_polars()["m"].to_list() == expected.to_list()


def test_maps_in_parquet(tmp_path):
    counts().write(ParquetSink(tmp_path / "out.parquet"))
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == counts().to_arrow().to_pylist()
    assert ParquetSource(tmp_path / "out.parquet").collect() == ROWS


def test_maps_in_a_database(tmp_path):
    counts().write(SQLSink(f"sqlite:///{tmp_path / 'out.db'}", "t"))
    with closing(sqlite3.connect(tmp_path / "out.db")) as database:
        found = [json.loads(m or "null") for (m,) in database.execute("SELECT m FROM t")]
    assert found == [row["m"] for row in ROWS]


def test_a_map_stays_one_through_user_code():
    pydantic = pytest.importorskip("pydantic")

    class Row(pydantic.BaseModel):
        id: int
        m: dict[str, int | None] | None

    for stage in (MapRows(lambda row: row), Validate(Row)):
        assert (counts() | stage).schema().field("m").type == COUNTS
        assert (counts() | stage).collect() == ROWS


def test_maps_in_frames():
    frame = pd.read_json(lines(ROWS), lines=True, maps=["m"])
    assert frame.collect().to_dict("records") == ROWS
    ordered = frame[frame["id"] > 1].sort_values("id", ascending=False)
    assert ordered.collect().to_dict("records") == ROWS[:0:-1]
    assert json.loads(frame.to_json(orient="records")) == ROWS


NODES = b"""<map>
<node id="1"><tag k="name" v="A &amp; B" by="ada"/><tag k="ele" v="3"/></node>
<node id="2"/>
<node id="3"><tag k="ele" v="5"/><note/></node>
</map>"""
KEYED = {"tag": ("k", "v")}


@pytest.mark.usefixtures("every_tuning")
def test_the_pairs_of_an_xml_tag_make_a_map():
    tags = [{"name": "A & B", "name.by": "ada", "ele": "3"}, None, {"ele": "5"}]
    for options in ({"maps": "tag"}, {"schema": {"tag": pa.map_(pa.string(), pa.string())}}):
        assert [row["tag"] for row in XMLSource(NODES, "node", keyed=KEYED, **options)] == tags


@pytest.mark.usefixtures("every_tuning")
def test_a_name_that_repeats_in_xml_makes_the_values_lists():
    data = b'<r><n><s><tag k="c" v="0"/></s></n><n><s><tag k="a" v="1"/><tag k="b" v="2"/>'
    data += b'<tag k="a" v="3"/></s></n></r>'
    rows = XMLSource(data, "n", keyed=KEYED, maps="tag", infer_types=True).collect()
    assert rows == [{"s": {"tag": {"c": [0]}}}, {"s": {"tag": {"a": [1, 3], "b": [2]}}}]


@pytest.mark.usefixtures("every_tuning")
def test_an_xml_map_is_the_same_under_any_prefix():
    pair = '<{0}:s xmlns:{0}="urn:s"><tag by="{0}" k="{0}"><v><{0}:x>1</{0}:x></v></tag></{0}:s>'
    data = f"<r><n>{pair.format('a')}</n><n>{pair.format('b')}</n></r>".encode()
    rows = XMLSource(data, "n", keyed=KEYED, maps="tag").collect()
    assert [row["a:s"]["tag"] for row in rows] == [
        {key: {"a:x": "1", "#text": None}, f"{key}.by": {"a:x": None, "#text": key}} for key in "ab"
    ]


def test_too_many_names_of_pairs_ask_for_maps():
    nodes = (f'<n id="{n}"><tag k="k{n}" v="x"/></n>' for n in range(LIMIT + 1))
    data = f"<r>{''.join(nodes)}</r>".encode()
    with pytest.raises(ParseError) as caught:
        XMLSource(data, "n", keyed=KEYED).collect()
    assert "maps=" in caught.value.hint
    assert XMLSource(data, "n", keyed=KEYED, maps="tag").collect()[-1]["tag"] == {f"k{LIMIT}": "x"}
    assert len((XMLSource(data, "n", keyed=KEYED) | SelectFields("id")).collect()) == LIMIT + 1


def test_a_map_in_xml_needs_pairs():
    with pytest.raises(PlanError, match="keyed="):
        XMLSource(NODES, "node", maps="tag").collect()


def test_maps_on_the_command_line(write, printed):
    write("in.jsonl", lines(ROWS))
    script = """
        import json, tamis.cli
        tamis.cli.main(["convert", "in.jsonl", "out.jsonl", "--maps", "m"])
        print(json.dumps([json.loads(line) for line in open("out.jsonl", "rb")]))
    """
    assert json.loads(printed(script).splitlines()[-1]) == ROWS
