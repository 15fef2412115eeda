"""What holds of every database, checked through another client than the one under test."""

import json
import operator
import os
import pickle
import random
import re
import sqlite3
import sys
import traceback
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from time import sleep

import pyarrow as pa
import pytest
import tamis
from each_database import ALL, MYSQL, SERVERS, SQL, numbers, only
from tamis import (
    ArrowSource,
    CastTypes,
    CSVSource,
    FilterRows,
    IterSource,
    JSONSink,
    Limit,
    MapBatches,
    PlanError,
    SelectFields,
    SinkError,
    SQLSink,
    SQLSource,
    TamisError,
    WithFields,
    col,
)

TYPED = ALL[1:]
UTC = timezone.utc
HOSTILE = [
    "'); DROP TABLE t; --",
    'a"b`c\\',
    "%s %(x)s ? $1",
    "é😀\n\r\t",
    "",
    " x ",
    "NULL",
    "\\N",
]


EVERY_TYPE = {
    "bool": (pa.bool_(), True, False),
    "int8": (pa.int8(), -128, 127),
    "int16": (pa.int16(), -(2**15), 2**15 - 1),
    "int32": (pa.int32(), -(2**31), 2**31 - 1),
    "int64": (pa.int64(), -(2**63), 2**63 - 1),
    "uint8": (pa.uint8(), 0, 255),
    "uint32": (pa.uint32(), 0, 2**32 - 1),
    "uint64": (pa.uint64(), 0, 2**63 - 1),
    "float32": (pa.float32(), 16777216.0, 0.15625),
    "float64": (pa.float64(), 0.1 + 0.2, -1.7976931348623157e308),
    "decimal": (pa.decimal128(38, 12), Decimal("9" * 15 + "0" * 11), Decimal("-1.500000000009")),
    "text": (pa.string(), "007", "é😀"),
    "category": (pa.dictionary(pa.int32(), pa.string()), "a", "b"),
    "bytes": (pa.binary(), b"\0\xff'\\", b""),
    "date": (pa.date32(), date(1, 1, 1), date(9999, 12, 31)),
    "time": (pa.time64("us"), time(0), time(23, 59, 59, 999999)),
    "datetime": (pa.timestamp("us"), datetime(1969, 12, 31, 1, 2, 3, 4), datetime(9999, 1, 1)),
    "seconds": (pa.timestamp("s"), datetime(1900, 1, 1), datetime(2040, 1, 1, 0, 0, 1)),
    "instant": (
        pa.timestamp("us", "UTC"),
        datetime(2025, 10, 26, 0, 30, 0, 1, UTC),
        datetime(2100, 1, 1, tzinfo=UTC),
    ),
    "zoned": (
        pa.timestamp("us", "Europe/Paris"),
        datetime(2025, 10, 26, 0, 30, tzinfo=UTC),
        datetime(2025, 10, 26, 1, 30, tzinfo=UTC),
    ),
    "duration": (pa.duration("us"), timedelta(days=400, microseconds=1), timedelta(seconds=-1.5)),
    "list": (pa.list_(pa.int64()), [1, None], []),
    "struct": (
        pa.struct([("a", pa.string()), ("b", pa.list_(pa.float64()))]),
        {"a": '"\\', "b": [0.1]},
        {"a": None, "b": None},
    ),
    "nothing": (pa.null(), None, None),
}


@pytest.mark.parametrize("name", EVERY_TYPE)
def test_a_type_survives_a_round_trip(db, name):
    kind, *values = EVERY_TYPE[name]
    table = pa.table({"x": pa.array([None, *values], kind)})
    ArrowSource(table).write(db.sink())
    back = db.source(schema=table.schema).to_arrow()
    assert back.schema == table.schema
    assert back.equals(table) or back.to_pylist() == table.to_pylist()


def test_another_client_sees_what_was_written(db):
    names = ["int64", "float64", "decimal", "text", "bytes", "date", "datetime", "list"]
    table = pa.table({n: pa.array([*EVERY_TYPE[n][1:], None], EVERY_TYPE[n][0]) for n in names})
    ArrowSource(table).write(db.sink())
    parsers = {"date": date.fromisoformat, "list": json.loads}
    parsers["datetime"] = datetime.fromisoformat
    seen = [
        {
            n: parsers.get(n, str)(v) if isinstance(v, str) else v
            for n, v in zip(names, row, strict=True)
        }
        for row in db.run("SELECT * FROM t")
    ]
    for row in seen[:-1]:
        row["decimal"] = as_written(row["decimal"], table["decimal"].type)
    assert seen == table.to_pylist()
    assert db.source().to_arrow().drop_columns("list") == table.drop_columns("list")


def as_written(seen, kind):
    """What another client gives, in the form that it was written from."""
    if isinstance(seen, str) and pa.types.is_duration(kind):
        sign, days, *clock = re.fullmatch(
            r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?", seen
        ).groups()
        hours, minutes, seconds = (float(part or 0) for part in clock)
        span = timedelta(int(days or 0), seconds, minutes=minutes, hours=hours)
        return -span if sign else span
    if isinstance(seen, str) and pa.types.is_nested(kind):
        return json.loads(seen)
    if isinstance(seen, str | float) and pa.types.is_decimal(kind):
        return Decimal(str(seen))
    if isinstance(seen, str) and pa.types.is_temporal(kind):
        read = {"date": date, "time": time}.get(
            str(kind).partition("[")[0].rstrip("2346"), datetime
        )
        seen = read.fromisoformat(seen.removesuffix("Z"))
    if isinstance(seen, timedelta) and pa.types.is_time(kind):
        return (datetime.min + seen).time()
    is_in_utc = isinstance(seen, datetime) and kind.tz and not seen.tzinfo
    return seen.replace(tzinfo=UTC) if is_in_utc else seen


def test_another_client_sees_every_type(db):
    columns = {
        name: pa.array([*values, None], kind) for name, (kind, *values) in EVERY_TYPE.items()
    }
    ArrowSource(pa.table(columns)).write(db.sink())
    for name, (kind, *values) in EVERY_TYPE.items():
        # DuckDB's client needs pytz for an instant.
        zone = " AT TIME ZONE 'UTC'" if db.kind == "duckdb" and getattr(kind, "tz", None) else ""
        seen = db.run(f"SELECT {db.quote(name)}{zone} FROM t")
        assert [as_written(value, kind) for (value,) in seen] == [*values, None], name


def test_odd_names_and_hostile_text_stay_text(db):
    names = ["select", "a b", 'q"`', "%s", "é?", "$1", "x.y", "; --", "rowid", ") VALUES (%s)"]
    table = pa.table(dict.fromkeys(names, HOSTILE))
    name = 'T"`; %s ?'
    ArrowSource(table).write(db.sink(table=name))
    assert db.run(f"SELECT * FROM {db.quote(name)}") == [(text,) * len(names) for text in HOSTILE]
    source = db.source(table=name)
    assert source.to_arrow() == table
    for column, text in zip(names, HOSTILE, strict=False):
        kept = source | FilterRows(col(column) == text) | SelectFields([column])
        assert kept.collect() == [{column: text}]


@only(*TYPED)
@pytest.mark.parametrize(("precision", "scale"), [(38, 0), (38, 30), (9, 2), (18, 5), (60, 9)])
def test_decimals_are_exact(db, precision, scale):
    rng = random.Random(scale)
    digits = ["".join(rng.choices("000189", k=rng.randint(1, precision))) for _ in range(500)]
    values = [Decimal(f"{rng.choice('+-')}{each}E-{scale}") for each in digits]
    kind = (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    table = pa.table({"x": pa.array(values, kind)})
    ArrowSource(table).write(db.sink())
    assert [Decimal(value) for (value,) in db.run("SELECT x FROM t")] == values
    assert [Decimal(row["x"]) for row in db.source()] == values


def test_modes(db):
    IterSource([{"a": 1, "b": "x"}]).write(db.sink())
    with pytest.raises(SinkError, match=r'exists\nhint: pass mode="append"'):
        IterSource([{"a": 2, "b": "y"}]).write(db.sink())
    IterSource([{"B": "y", "a": 2}]).write(db.sink("append"))
    CSVSource(b"a\n3\n").write(db.sink("append"))
    with pytest.raises(SinkError, match="no column named 'c'; it has a, b"):
        IterSource([{"a": 4, "c": 1}]).write(db.sink("append"))
    assert db.run("SELECT * FROM t") == [(1, "x"), (2, "y"), (3, None)]
    IterSource([{"c": 1.5}]).write(db.sink("replace"))
    assert db.run("SELECT * FROM t") == [(1.5,)]
    assert db.tables() == ["t"]


@pytest.mark.parametrize("mode", ["fail", "append", "replace"])
def test_no_rows_make_a_table_with_their_columns(db, mode):
    numbers(0, s=pa.array([], pa.string())).write(db.sink(mode))
    assert db.source().to_arrow() == pa.schema({"n": pa.int64(), "s": pa.string()}).empty_table()


def test_append_keeps_defaults_and_constraints(db):
    db.run("CREATE TABLE t (n integer PRIMARY KEY, note varchar(9) DEFAULT 'none')")
    numbers(2).write(db.sink("append"))
    with pytest.raises(SinkError, match=r"(?i)unique|duplicate"):
        IterSource([{"n": 7}, {"n": 1}]).write(db.sink("append"))
    assert db.run("SELECT * FROM t ORDER BY n") == [(0, "none"), (1, "none")]


CHANGED = [
    ("integer", 2.0, 2.5, ALL),
    ("integer", "12", "twelve", ALL),
    ("integer", "0", "007", ALL),
    ("double precision", "0.5", "007", ALL),
    ("smallint", 1, 2**15, TYPED),
    ("decimal(5, 2)", 0.1, 0.125, TYPED),
    ("decimal(5, 2)", Decimal("999.99"), Decimal("1000.00"), TYPED),
    ("decimal(30, 2)", Decimal("0.10"), Decimal("1234567890123456789.01"), ("sqlite",)),
    ("double precision", 2**53, 2**53 + 1, ALL),
    ("float4", 0.1, 0.1234567891, TYPED),
    ("varchar(3)", "abé", "abc  ", SERVERS),
    ("date", datetime(2025, 1, 1), datetime(2025, 1, 1, 12), TYPED),
    ("timestamp(0)", datetime(2025, 1, 1), datetime(2025, 1, 1, 0, 0, 0, 5), ["postgres"]),
    ("datetime", datetime(2025, 1, 1), datetime(2025, 1, 1, 0, 0, 0, 5), MYSQL),
    ("time(3)", "01:02:03.004", "01:02:03.0045", SERVERS),
    ("char(3)", "a", "a ", MYSQL),
    ("money", 0.25, 0.255, ["postgres"]),
    ("string", "a7", "007", ("sqlite",)),
]


@pytest.mark.parametrize(
    ("db", "declared", "good", "bad"),
    [(kind, *case) for *case, kinds in CHANGED for kind in kinds],
    indirect=["db"],
)
def test_append_refuses_what_the_column_would_change(db, declared, good, bad):
    db.run(f"CREATE TABLE t (x {declared})")
    IterSource([{"x": good}]).write(db.sink("append"))
    with pytest.raises(SinkError, match=r"row 2, column 'x': .* cannot hold") as caught:
        IterSource([{"x": good}, {"x": bad}]).write(db.sink("append"))
    assert caught.value.column == "x"
    assert db.run("SELECT count(x) FROM t") == [(1,)]


def failing_after(batches, then=None):
    """Large batches, so that some reach the database before the failure."""

    class Failing(tamis.Source):
        def columns(self):
            return {"n": int, "s": str}

        def read(self, plan):
            batch = pa.table({"n": range(1000), "s": ["x" * 5000] * 1000})
            yield from [batch] * batches
            if then is None:
                raise RuntimeError("the source broke")
            then()
            yield from [batch] * batches

    return Failing()


@pytest.mark.parametrize("mode", ["append", "replace", "new"])
def test_a_failed_run_changes_nothing(db, mode):
    IterSource([{"n": 1, "s": "old"}]).write(db.sink())
    with pytest.raises(TamisError, match="the source broke"):
        failing_after(3).write(db.sink(table="u") if mode == "new" else db.sink(mode))
    assert db.run("SELECT * FROM t") == [(1, "old")]
    assert db.tables() == ["t"]


@only("sqlite", "duckdb")
def test_a_failed_run_leaves_no_new_file(db, tmp_path):
    with pytest.raises(TamisError, match="the source broke"):
        failing_after(3).write(db.sink())
    with pytest.raises(FileNotFoundError):
        db.source().collect()
    assert not list(tmp_path.iterdir())


@only(*SERVERS)
@pytest.mark.parametrize("mode", ["append", "replace"])
def test_a_server_that_stops_during_a_write(db, mode):
    IterSource([{"n": 1, "s": "old"}]).write(db.sink())
    with db.server.restarted_after(), pytest.raises(SinkError) as caught:
        failing_after(3, then=db.server.stop).write(db.sink(mode))
    assert db.server.password not in str(caught.value)
    assert db.run("SELECT * FROM t") == [(1, "old")]


@only(*SERVERS)
def test_a_server_that_stops_during_a_read(db, tmp_path):
    numbers(300).write(db.sink())
    wide = db.source(query="SELECT a.n, repeat('x', 2000) AS s FROM t AS a, t AS b")

    def stop(batch):
        db.server.stop()
        return batch

    with db.server.restarted_after(), pytest.raises(TamisError, match="cannot read"):
        (wide | MapBatches(stop)).to_csv(tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("limit", [None, 5])
def test_a_table_can_replace_itself(db, limit):
    numbers(40_000).write(db.sink())
    doubled = db.source() | WithFields(n=col("n") * 2)
    if limit:
        doubled = doubled | FilterRows(col("n") >= 0) | Limit(limit)
    doubled.write(db.sink("replace"))
    assert db.run("SELECT count(*), max(n) FROM t") == [
        (limit or 40_000, (limit or 40_000) * 2 - 2)
    ]


def test_rejects_go_to_a_table_too(db):
    rows = CSVSource(b"n\n1\nx\n") | CastTypes({"n": int})
    with pytest.raises(PlanError, match="cannot both go"):
        rows.write(db.sink(), rejects=db.sink())
    if db.kind == "sqlite":
        with pytest.raises(PlanError, match="takes one writer"):
            rows.write(db.sink(), rejects=db.sink(table="bad"))
        return
    rows.write(db.sink(), rejects=db.sink(table="bad"))
    assert db.run("SELECT n, line FROM t, bad") == [(1, 3)]


def test_rejects_do_not_replace_the_table_that_is_read(db):
    IterSource([{"n": "1"}, {"n": "x"}]).write(db.sink())
    for source in (db.source(), db.source(table=None)):
        with pytest.raises(PlanError, match="which is an input"):
            (source | CastTypes({"n": int})).count(rejects=db.sink("replace"))
    assert db.run("SELECT n FROM t") == [("1",), ("x",)]


@only("sqlite", "duckdb")
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_rejects_do_not_go_to_the_file_that_is_read(db, tmp_path, link):
    IterSource([{"n": "1"}, {"n": "x"}]).write(db.sink())
    link(db.uri, other := tmp_path / "other")
    rows, out = db.source(query="SELECT n FROM t") | CastTypes({"n": int}), tmp_path / "out.jsonl"
    for rejects in (type(db.sink())(other, "bad"), JSONSink(other)):
        with pytest.raises(PlanError, match="which is an input"):
            rows.count(rejects=rejects)
        with pytest.raises(PlanError, match="which is an input"):
            tamis.Pipe(rows, JSONSink(out), error_output=rejects).run()
    assert db.tables() == ["t"]
    with pytest.raises(PlanError, match="cannot both go"):
        numbers(1).write(db.sink(), rejects=type(db.sink())(other, "T"))


def test_no_rows_do_not_replace_their_own_table(db):
    numbers(2).write(db.sink())
    nothing = db.source() | FilterRows(col("n") < 0)
    with pytest.raises(SinkError, match="would replace its own input"):
        nothing.write(db.sink("replace"))
    nothing.write(db.sink("append"))
    nothing.write(db.sink("replace", "u"))
    assert db.run("SELECT n FROM t") == [(0,), (1,)]


@only("sqlite", "duckdb")
def test_a_relative_path_is_fixed_at_once(db, tmp_path, monkeypatch):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "link").symlink_to("a/b")
    monkeypatch.chdir(tmp_path)
    source, sink = type(db.source())("link/../data"), type(db.sink())("link/../data", "t")
    monkeypatch.chdir("a/b")
    numbers(2).write(sink)
    assert source.count() == 2
    assert sorted(path.name for path in (tmp_path / "a").rglob("*")) == ["b", "data"]


@pytest.mark.parametrize(
    "address",
    [
        "postgresql:/u:s3cret@127.0.0.1/d",
        "postgresql:/127.0.0.1/d",
        "jdbc:postgresql://127.0.0.1/d?user=u&password=s3cret",
        "host=127.0.0.1 password=s3cret",
        "host=127.0.0.1 dbname=d",
        "Server=127.0.0.1;Pwd=s3cret",
    ],
)
def test_an_address_in_another_form_is_not_taken_for_a_file(address):
    for make in (SQLSource, tamis.DuckDBSource, lambda place: SQLSink(place, "t")):
        with pytest.raises(PlanError) as caught:
            make(address)
        assert "s3cret" not in str(caught.value)


def test_arguments_in_the_order_of_pandas():
    uri = "postgresql://u:s3cret@127.0.0.1/d"
    for make in (lambda: SQLSink("t", uri), lambda: SQLSource("SELECT 1", uri)):
        with pytest.raises(PlanError, match=r"hint: give .* first") as caught:
            make()
        assert "s3cret" not in str(caught.value)


def test_a_checkpoint_is_kept_when_a_later_write_fails(db):
    batch = pa.record_batch({"n": [1]})
    writer = db.sink("replace").open(batch.schema)
    for _ in range(2):
        writer.write(batch)
        writer.checkpoint()
    writer.write(batch)
    writer.abort()
    assert db.run("SELECT n FROM t") == [(1,), (1,)]


def test_a_query_keeps_its_order_and_its_own_marks(db):
    numbers(50).write(db.sink())
    source = db.source(query="SELECT n, '%s ?' AS s FROM t -- all\nORDER BY n DESC; -- done")
    assert source.collect() == [{"n": n, "s": "%s ?"} for n in reversed(range(50))]
    some = source | FilterRows(col("n") < 3) | SelectFields(["n"])
    assert some.collect() == [{"n": 2}, {"n": 1}, {"n": 0}]
    assert (source | Limit(1, offset=1)).collect() == [{"n": 48, "s": "%s ?"}]
    assert source.count() == 50


def test_pushed_filters_keep_their_meaning(db):
    moment = datetime(2025, 1, 1, 1, 1, 1, 1)
    columns = {
        "i": [-(2**63), 0, 2**53 + 1, 2**53, 7],
        "f": [
            0.1,
            -0.0,
            1e300,
            0.1 + 0.2,
            2.0 if db.kind in ("sqlite", *MYSQL) else float("nan"),
        ],
        "s": ["a", "A", "a ", "é", "10"],
        "d": [Decimal(text) for text in ("1.10", "-1.11", "10.00", "9.99", "0.00")],
        "b": [True, False, True, False, True],
        "day": [date(2025, 1, day) for day in (1, 2, 10, 20, 31)],
        "at": [moment + timedelta(microseconds=step) for step in range(5)],
        "utc": [moment.replace(tzinfo=UTC) + timedelta(hours=step) for step in range(5)],
    }
    table = pa.table({"n": range(6), **{name: [*v, None] for name, v in columns.items()}})
    ArrowSource(table).write(db.sink())
    rng = random.Random(1)
    for name, values in columns.items():
        for op in (operator.eq, operator.eq, operator.lt, operator.ge):
            stages = FilterRows(op(col(name), rng.choice(values))) | SelectFields("n")
            assert (db.source() | stages).collect() == (ArrowSource(table) | stages).collect()
    plan = (
        db.source() | FilterRows((col("i") > 0) & (col("s") == "a") & (col("s") > "A"))
    ).explain()
    assert "takes the columns, i > 0, s == 'a'\n" in plan
    # MariaDB's collation finds "a" equal to "A", which must not use up the limit.
    assert (db.source() | FilterRows(col("s") == "A") | Limit(1)).collect()[0]["n"] == 1


def test_only_what_is_needed_is_fetched(db):
    numbers(100, s=["x"] * 100).write(db.sink())
    kept = db.source() | FilterRows(col("n") >= 97) | SelectFields("n")
    assert kept.write(db.sink(table="u")).rows_read == 3
    assert "limit 2" in (db.source() | Limit(2)).explain()


@only(*SQL)
@pytest.mark.parametrize(
    "keys",
    [
        [2**62 + n for n in range(9)],
        ["a", "A", "a ", "b", "B", "é", "", "'"],
        [Decimal(n) / 4 for n in range(-4, 12)],
        [datetime(2025, 1, 1, 0, 0, 0, n, UTC) for n in range(9)],
    ],
    ids=["integers", "text", "decimals", "instants"],
)
def test_pages_and_shards_lose_no_row(db, keys):
    rng = random.Random(2)
    table = pa.table({"n": range(60), "k": rng.choices([*keys, None], k=60)})
    ArrowSource(table).write(db.sink())
    for size in (1, 7, 1000):
        source = db.source(page_by="k", page_size=size)
        assert source.to_arrow().sort_by("n").to_pylist() == table.to_pylist()
    with source._shards(4, lasting=False) as made:
        shards = [pickle.loads(pickle.dumps(shard)) for shard in made]
        assert 2 <= len(shards) <= 4
        assert sorted(row["n"] for shard in shards for row in shard) == list(range(60))


@only(*SQL)
def test_pages_are_in_order_of_their_key(db):
    IterSource({"n": n * 7 % 100} for n in range(100)).write(db.sink())
    for source in (db.source, lambda **paging: db.source(query="SELECT n FROM t", **paging)):
        paged = source(page_by="n", page_size=30)
        assert paged.to_arrow()["n"].to_pylist() == list(range(100))
        assert (paged | Limit(3, offset=29)).to_arrow()["n"].to_pylist() == [29, 30, 31]
    with pytest.raises(PlanError, match="no column named 'm' to page by"):
        db.source(page_by="m").collect()


@only(*SQL)
@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("SELECT n, nullif(row_number() OVER (ORDER BY {random}{frame}), 7) AS k FROM t", 300),
        ("SELECT n, n AS k FROM t ORDER BY {random} LIMIT 150", 150),
    ],
    ids=["numbered", "sampled"],
)
def test_a_query_that_leaves_its_rows_to_chance_is_read_once(db, tmp_path, query, count):
    numbers(300).write(db.sink())
    # Only MySQL needs a frame for a window in random order, and MariaDB refuses one.
    frame = " ROWS UNBOUNDED PRECEDING" if db.kind == "mysql" else ""
    query = query.format(random="rand()" if db.kind in MYSQL else "random()", frame=frame)
    source, out = db.source(query=query, page_by="k", page_size=10), tmp_path / "out.jsonl"
    tamis.PipeManager.parallelize_pipe(tamis.Pipe(source, JSONSink(out)), workers=2).run()
    for rows in (source.collect(), list(map(json.loads, out.read_text().splitlines()))):
        assert len(rows) == len({row["n"] for row in rows}) == count
        keys = [row["k"] for row in rows]
        assert keys == sorted(keys, key=lambda key: (key is None, key))


@only("sqlite")
def test_a_view_whose_rows_change_between_pages_fails(db):
    numbers(2000).write(db.sink())
    db.run("CREATE VIEW v AS SELECT n FROM t WHERE random() > 0")
    with pytest.raises(tamis.ParseError, match="differ from one query to the next"):
        db.source(table="v", page_by="n", page_size=10).collect()


@only(*SQL)
def test_workers_give_the_rows_and_rejects_of_one(db, tmp_path):
    numbers(200, s=["x" if n % 45 == 0 else str(n) for n in range(200)]).write(db.sink())
    rows = db.source(page_by="n", page_size=30) | FilterRows(col("n") > 9) | CastTypes({"s": int})
    out, bad = tmp_path / "out.jsonl", tmp_path / "bad.jsonl"
    pipe = tamis.Pipe(rows, JSONSink(out), error_output=JSONSink(bad))
    pipe.run()
    alone = out.read_text(), bad.read_text()
    tamis.PipeManager.parallelize_pipe(pipe, workers=2).run()
    assert (out.read_text(), bad.read_text()) == alone
    assert [json.loads(line)["line"] for line in alone[1].splitlines()] == [46, 91, 136, 181]


@only(*SQL)
def test_parts_outlast_the_split_and_notice_a_write(db):
    numbers(100, s=["a"] * 100).write(db.sink())
    source = db.source(page_by="n")
    parts = pickle.loads(pickle.dumps(source.split(3)))
    assert len(parts) == 3
    assert [row for part in parts for row in part] == source.collect()
    db.run("UPDATE t SET s = 'b' WHERE n = 50")
    with pytest.raises(tamis.ParseError, match="since it was split"):
        parts[1].collect()


def swapping_keys_before_the_last_worker(db):
    """A manager of 100 rows. The first and the last swap keys once the first has been read."""
    numbers(100, k=range(100)).write(db.sink())

    class Engine(tamis.MultiProcessEngine):
        first = None

        def launch(self, order, threads):
            if self.first is None:
                self.first = Finished(super().launch(order, threads))
                return self.first
            db.run("UPDATE t SET k = 99 - k WHERE n IN (0, 99)")
            return super().launch(order, threads)

    class Finished:
        def __init__(self, worker):
            self.cancel, self.close = worker.cancel, worker.close
            while not ((news := worker.poll()) and pickle.loads(news).finished):
                sleep(0.01)
            self.poll = lambda: news

    return lambda sink: tamis.PipeManager.parallelize_pipe(
        tamis.Pipe(db.source(page_by="k", table=None), sink), 2, Engine()
    )


@only("postgres")
def test_workers_read_one_snapshot(db):
    swapping_keys_before_the_last_worker(db)(db.sink("replace")).run()
    assert db.run("SELECT n, k FROM t ORDER BY n") == [(n, n) for n in range(100)]


@only("sqlite", *MYSQL)
def test_workers_that_would_read_two_versions_fail(db, tmp_path):
    if db.kind == "sqlite":
        db.run("PRAGMA journal_mode = WAL")
    manager = swapping_keys_before_the_last_worker(db)(JSONSink(tmp_path / "out.jsonl"))
    with pytest.raises(tamis.ParseError, match="written to while several workers read it"):
        manager.run()
    assert not (tmp_path / "out.jsonl").exists()


@only("sqlite")
def test_sqlite_keeps_writers_out_until_the_last_worker_has_read(db, tmp_path):
    manager = swapping_keys_before_the_last_worker(db)(JSONSink(tmp_path / "out.jsonl"))
    with pytest.raises(sqlite3.OperationalError, match="locked"):
        manager.run()


def test_a_frame_reads_it(db):
    numbers(10).write(db.sink())
    frame = db.source().to_frame()
    assert frame[frame["n"] > 6]["n"].sum() == 24


def test_mistakes_are_named(db):
    numbers(1).write(db.sink())
    assert db.source(table=None).count() == 1
    numbers(1).write(db.sink(table="u"))
    for options, message in [
        ({"table": None}, "holds t, u\nhint: pass table="),
        ({"table": "absent"}, "absent"),
        ({"query": "SELECT absent FROM t"}, "absent"),
        ({"query": "DELETE FROM t"}, "cannot read"),
        ({"query": "SELECT 1", "table": "t"}, "not both"),
    ]:
        with pytest.raises(PlanError, match=message):
            db.source(**options).collect()
    assert db.run("SELECT count(*) FROM t") == [(1,)]
    with pytest.raises(PlanError, match="mode must be"):
        db.sink("overwrite")


@only(*SERVERS)
def test_no_password_is_shown(db):
    numbers(1).write(db.sink())
    source, sink = pickle.loads(pickle.dumps((db.source(), db.sink())))
    shown = [repr(source), repr(sink), source.explain(), source._repr_html_(), repr(vars(sink))]
    right = db.server.password
    for uri in [
        *(
            db.uri.replace(right, wrong)
            for wrong in ("s3cret", "a@s3cret", "s3cret/x", "s3cret%zz")
        ),
        db.uri.replace(right, "s3cret#x"),
        db.uri.replace(f":{right}", "") + "?password=s3cret",
        db.uri + "?absent=1",
        db.uri.replace("://", "x://"),
        db.uri.replace("://", ":"),
    ]:
        for run in (
            lambda uri: SQLSource(uri, table="t").collect(),
            lambda uri: numbers(1).write(SQLSink(uri, "u")),
        ):
            with pytest.raises(TamisError) as caught:
                run(uri)
            shown += traceback.format_exception(type(caught.value), caught.value, None)
    assert "s3cret" not in "".join(shown)


@pytest.mark.parametrize(
    ("db", "module", "extra"),
    [("postgres", "psycopg", "sql"), ("duckdb", "duckdb", "duckdb")],
    indirect=["db"],
)
def test_a_missing_client_says_how_to_install_it(db, monkeypatch, module, extra):
    numbers(1).write(db.sink())
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf'pip install "tamis\[{extra}\]"'):
        db.source().collect()
