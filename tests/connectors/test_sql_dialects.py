"""The traps of each database and its client."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from tamis import (
    ArrowSource,
    FilterRows,
    IterSource,
    JSONSink,
    ParseError,
    PlanError,
    ScanPlan,
    SelectFields,
    SinkError,
    SQLSink,
    SQLSource,
    TamisError,
    _native,
    col,
)


def column(source):
    return source.to_arrow()["x"]


def write_column(uri, values, kind=None, mode="replace"):
    ArrowSource(pa.table({"x": pa.array(values, kind)})).write(SQLSink(uri, "d", mode))


@pytest.fixture
def sqlite(tmp_path):
    """``sqlite(declared, values)`` makes the table d with one column x, and gives the path."""

    def sqlite(declared, values, script=""):
        path = tmp_path / "a #b?.db"
        with closing(sqlite3.connect(path)) as client, client:
            client.execute(f"CREATE TABLE d (x {declared})")
            client.executemany("INSERT INTO d VALUES (?)", [(value,) for value in values])
            client.executescript(script)
        return path

    return sqlite


@pytest.mark.parametrize("how", [{"table": "d"}, {"query": "SELECT x FROM d"}, {"page_by": "x"}])
@pytest.mark.parametrize(
    ("declared", "first", "last", "expected"),
    [
        ("INTEGER", 1, 7.25, [1.0, 7.25]),
        ("INTEGER", 1, "n/a", ["1", "n/a"]),
        ("INTEGER", 0.5, 2**53 + 1, ["0.5", "9007199254740993"]),
        ("TEXT", None, "007", [None, "007"]),
        ("REAL", None, 1.0, [None, 1.0]),
        ("", None, 2**63 - 1, [None, 2**63 - 1]),
        ("", "a", b"\xff", [b"a", b"\xff"]),
        ("BOOLEAN", 0, 1, [False, True]),
        ("BOOLEAN", 0, 2, [0, 2]),
        ("DATE", "2025-01-31", "2025-02-01", [date(2025, 1, 31), date(2025, 2, 1)]),
        ("DATE", "2025-01-31", "2025-02-30", ["2025-01-31", "2025-02-30"]),
        ("DATETIME", None, "2025-01-31T01:02:03.5", [None, datetime(2025, 1, 31, 1, 2, 3, 500000)]),
        ("DATETIME", None, "2025-01-31 01:02:03+01:00", [None, "2025-01-31 01:02:03+01:00"]),
        ("TIME", "01:02:03", "24:00:00", ["01:02:03", "24:00:00"]),
    ],
)
def test_sqlite_types_hold_for_the_whole_column(sqlite, how, declared, first, last, expected):
    found = column(SQLSource(sqlite(declared, [first] * 9000 + [last]), **how)).to_pylist()
    assert len(found) == 9001
    assert {repr(value) for value in found} == set(map(repr, expected))


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_sqlite_reads_a_large_table_in_order(sqlite, journal):
    script = f"""
        WITH RECURSIVE n(x) AS (VALUES (1) UNION ALL SELECT x + 1 FROM n WHERE x < 70000)
        INSERT INTO d (rowid, x) SELECT x * x, x FROM n;
        INSERT INTO d (rowid, x) VALUES ({-(2**63)}, 0), ({2**63 - 1}, 0.5);
        PRAGMA journal_mode = {journal}"""
    source = SQLSource(sqlite("INTEGER", [], script))
    assert column(source).to_pylist() == [*range(70_001), 0.5]
    assert next(iter(source)) == {"x": 0}
    assert source.count() == 70_002


@pytest.mark.parametrize(("threads", "others"), [(1, 0), (3, 3), (9, 4)])
def test_sqlite_obeys_threads(sqlite, monkeypatch, threads, others):
    connect, opened = _native.SQLiteConnection, []
    monkeypatch.setattr(_native, "SQLiteConnection", lambda *a: opened.append(a) or connect(*a))
    source = SQLSource(sqlite("INTEGER", range(40_000)))
    assert source.to_arrow(threads=threads)["x"].to_pylist() == list(range(40_000))
    # Once to settle the columns, and once to read them.
    assert len(opened) == 2 * (1 + others)


def test_sqlite_floats_among_text_keep_every_digit(sqlite):
    assert float(column(SQLSource(sqlite("", [0.1 + 0.2, "a"])))[0].as_py()) == 0.1 + 0.2


def test_sqlite_text_that_is_not_utf8_is_a_bad_record(sqlite, tmp_path):
    source = SQLSource(sqlite("TEXT", ["a"], "INSERT INTO d VALUES (CAST(x'e9' AS TEXT)), ('b')"))
    with pytest.raises(ParseError, match=r"line 2, column \"x\""):
        source.collect()
    assert source.collect(rejects=JSONSink(tmp_path / "bad.jsonl")) == [{"x": "a"}, {"x": "b"}]


def test_sqlite_indexes_and_collations_change_no_result(sqlite):
    script = "ALTER TABLE d ADD y DEFAULT 'a long enough value'; CREATE INDEX i ON d (x)"
    source = SQLSource(sqlite("TEXT COLLATE NOCASE", ["b", "A", "a"], script), table="d")
    assert column(source | SelectFields("x")).to_pylist() == ["b", "A", "a"]
    assert column(source | FilterRows(col("x") == "a")).to_pylist() == ["a"]
    assert column(source | FilterRows(col("x") < "a")).to_pylist() == ["A"]


def test_sqlite_does_not_drop_rows_on_conflict(sqlite):
    with pytest.raises(SinkError, match="UNIQUE"):
        write_column(sqlite("INTEGER UNIQUE ON CONFLICT IGNORE", [1]), [1], mode="append")


@pytest.mark.parametrize(("value", "kind"), [(float("nan"), None), (2**64 - 1, pa.uint64())])
def test_sqlite_refuses_what_it_would_change(tmp_path, value, kind):
    with pytest.raises(SinkError, match=f"cannot hold '{value}'"):
        write_column(tmp_path / "a.db", [value], kind)


def test_sqlite_keeps_nanoseconds_and_nul(tmp_path):
    table = pa.table({"x": pa.array([1], pa.timestamp("ns")), "s": ["a\0b"]})
    ArrowSource(table).write(SQLSink(tmp_path / "a.db", "d"))
    assert SQLSource(tmp_path / "a.db", schema=table.schema).to_arrow() == table


def test_sqlite_uris(tmp_path, monkeypatch, write):
    monkeypatch.chdir(tmp_path)
    write_column("sqlite:///a.db", [1])
    assert SQLSource(f"sqlite:///{tmp_path}/a.db").collect() == [{"x": 1}]
    with pytest.raises(PlanError, match="local file"):
        SQLSink("sqlite:///:memory:", "d")
    with pytest.raises(TamisError, match="not a database"):
        SQLSource(write("text.db", "a,b\n" * 100), table="d").collect()


@pytest.mark.parametrize(
    ("selected", "expected"),
    [
        ("1.50::numeric(10, 2)", Decimal("1.50")),
        ("1200::numeric(2, -2)", Decimal("1200")),
        ("sum(9223372036854775807)", Decimal(2**63 - 1)),
        ("1e-20", Decimal("1e-20")),
        ("1e80", "1" + "0" * 80),
        ("'NaN'::numeric", "NaN"),
        ("12.34::money", Decimal("12.34")),
        ("'1 day 00:00:00.000001'::interval", timedelta(days=1, microseconds=1)),
        ("'1 month 2 days'::interval", "P1M2D"),
        ("'2025-01-01 00:00+02'::timestamptz", datetime(2024, 12, 31, 22, tzinfo=timezone.utc)),
        ("'01:00+02'::timetz", "01:00:00+02"),
        (f"'{UUID(int=1)}'::uuid", str(UUID(int=1))),
        ("""'{"a": [1]}'::jsonb""", '{"a": [1]}'),
        ("'127.0.0.1'::inet", "127.0.0.1"),
        ("4294967295::oid", "4294967295"),
        ("'a'::char(3)", "a  "),
        ("ARRAY[1, NULL]", [1, None]),
        ("ARRAY[[1, 2], [3, 4]]", "[[1,2],[3,4]]"),
        ("ARRAY[1.10]", "[1.10]"),
        ("ROW(1, 'a')", '{"f1":1,"f2":"a"}'),
        ("NULL::uuid", None),
    ],
)
def test_postgres_types(postgres, selected, expected):
    (value,) = column(SQLSource(postgres.uri, f"SELECT {selected} AS x")).to_pylist()
    assert (type(value), value) == (type(expected), expected)


@pytest.mark.parametrize(
    "value",
    [
        "'infinity'::timestamp",
        "'-infinity'::timestamptz",
        "'294276-01-01'::timestamp",
        "'infinity'::date",
        "'-infinity'::date",
        "'24:00'::time",
        "'NaN'::numeric(5, 2)",
        "ARRAY['infinity'::date]",
    ],
)
def test_postgres_values_that_arrow_lacks_are_bad_records(postgres, tmp_path, value):
    source = SQLSource(
        postgres.uri,
        f"SELECT n, x FROM generate_series(1, 3) AS n LEFT JOIN (SELECT {value} AS x) AS v"
        " ON n = 2 ORDER BY n",
    )
    with pytest.raises(ParseError, match=r'line 2, column "x"'):
        source.collect()
    bad = tmp_path / "bad.jsonl"
    assert [row["n"] for row in source.collect(rejects=JSONSink(bad))] == [1, 3]
    assert json.loads(json.loads(bad.read_text())["raw"])["n"] == 2


@pytest.mark.parametrize("server", ["postgres", "mysql", "mariadb"])
def test_servers_keep_uint64_and_refuse_nanoseconds(request, server):
    server = request.getfixturevalue(server)
    write_column(server.uri, [2**64 - 1], pa.uint64())
    for kind in (pa.timestamp("ns"), pa.time64("ns")):
        with pytest.raises(SinkError, match="row 2"):
            write_column(server.uri, [1000, 1001], kind)
    assert server.run("SELECT x FROM d") == [(2**64 - 1,)]


def test_postgres_refuses_what_it_would_change(postgres):
    with pytest.raises(SinkError, match="would change the column name"):
        IterSource([{"é" * 40: 1}]).write(SQLSink(postgres.uri, "d", "replace"))
    with pytest.raises(SinkError, match="63 bytes"):
        IterSource([{"x": 1}]).write(SQLSink(postgres.uri, "d" * 64))
    with pytest.raises(SinkError, match="0x00"):
        write_column(postgres.uri, ["a\0b"])
    postgres.run("DROP TABLE IF EXISTS d", "CREATE TABLE d (x timestamptz)")
    with pytest.raises(SinkError, match="time zone"):
        write_column(postgres.uri, [datetime(2025, 1, 1)], mode="append")


def test_postgres_appends_to_its_own_types_in_another_schema(postgres):
    postgres.run(
        "CREATE SCHEMA other",
        "CREATE TYPE other.mood AS ENUM ('ok')",
        "CREATE DOMAIN other.price AS numeric(5, 2)",
        "CREATE TABLE other.d (id serial, u uuid, j jsonb, m other.mood, n numeric, a text[],"
        " p other.price, c char(3))",
    )
    row = {"u": str(UUID(int=1)), "j": {"k": 1}, "m": "ok", "n": Decimal("1.50")}
    row |= {"a": ['"\\', None, "NULL"], "p": 2.5, "c": "abc"}
    sink = SQLSink(postgres.uri, "other.d", "append")
    IterSource([row]).write(sink)
    for wrong in ({"m": "bad"}, {"p": 2.555}):
        with pytest.raises(SinkError):
            IterSource([{**row, **wrong}]).write(sink)
    assert postgres.run("SELECT * FROM other.d") == [(1, UUID(int=1), *list(row.values())[1:])]
    assert SQLSource(postgres.uri, table="other.d", page_by="u", page_size=1).count() == 1
    IterSource([{"x": 1}]).write(SQLSink(postgres.uri, "other.d", "replace"))
    assert postgres.run("SELECT * FROM other.d") == [(1,)]


def test_postgres_in_another_encoding(postgres):
    postgres.run("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    uri = postgres.uri.removesuffix(postgres.database) + "latin"
    write_column(uri, ["é"])
    assert SQLSource(uri, "SELECT x, length(x) AS n FROM d").collect() == [{"x": "é", "n": 1}]
    assert (SQLSource(uri) | FilterRows(col("x") == "😀")).count() == 0


def test_postgres_reads_cannot_write(postgres):
    postgres.run("CREATE SEQUENCE counter")
    with pytest.raises(TamisError, match="read-only"):
        SQLSource(postgres.uri, "SELECT nextval('counter')").collect()
    with pytest.raises(PlanError, match="two columns named 'x'"):
        SQLSource(postgres.uri, "SELECT 1 AS x, 2 AS x").collect()


def test_sqlite_has_its_math_functions(sqlite):
    assert SQLSource(sqlite("INTEGER", [9]), "SELECT sqrt(x) AS x FROM d").collect() == [{"x": 3.0}]


def test_replacing_an_sqlite_table_deletes_no_row_of_another(sqlite):
    script = "CREATE TABLE child (x REFERENCES d ON DELETE CASCADE); INSERT INTO child VALUES (1)"
    path = sqlite("INTEGER PRIMARY KEY", [1], script)
    write_column(path, [1, 2])
    with closing(sqlite3.connect(path)) as client:
        assert client.execute("SELECT x FROM child").fetchall() == [(1,)]


def test_sqlite_reads_a_file_whose_writer_crashed(sqlite):
    path = sqlite("TEXT", ["kept"])
    crash = """if True:
        import os, sqlite3, sys
        client = sqlite3.connect(sys.argv[1])
        client.execute("PRAGMA cache_size = 1")
        client.executemany("INSERT INTO d VALUES (?)", [("a" * 999,)] * 999)
        os._exit(0)"""
    subprocess.run([sys.executable, "-c", crash, path], check=True)
    assert SQLSource(path).collect() == [{"x": "kept"}]


def test_sqlite_triggers_keep_their_own_conflict_rules(sqlite):
    script = """CREATE TABLE seen (x PRIMARY KEY);
        CREATE TRIGGER t AFTER INSERT ON D BEGIN INSERT OR IGNORE INTO seen VALUES (new.x); END"""
    path = sqlite("INTEGER", [], script)
    write_column(path, [1, 1], mode="append")
    with closing(sqlite3.connect(path)) as client:
        assert client.execute("SELECT * FROM d, seen").fetchall() == [(1, 1), (1, 1)]


def test_sqlite_reads_text_of_a_collation_that_it_lacks(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as client:
        client.create_collation("LOCALIZED", lambda a, b: 0)
        client.executescript(
            "CREATE TABLE d (x TEXT COLLATE LOCALIZED); INSERT INTO d VALUES ('a')"
        )
    assert SQLSource(tmp_path / "a.db").collect() == [{"x": "a"}]


@pytest.fixture(scope="module")
def domains(postgres):
    postgres.run(
        "CREATE DOMAIN code AS varchar(3); CREATE DOMAIN own_code AS code",
        "CREATE DOMAIN cost AS numeric(5, 2); CREATE DOMAIN own_cost AS cost",
        "CREATE TYPE public.date AS ENUM ('soon')",
    )


@pytest.mark.parametrize(
    ("declared", "good", "shown", "bad"),
    [
        ("own_code", "abc", "abc", "abcd"),
        ("own_cost", 1.5, "1.50", 1.234),
        ("own_cost[]", [1.5], "{1.50}", [1.234]),
        ("numeric(5, 2)[]", "{1.5,NULL}", "{1.50,NULL}", "{1.234}"),
        ("numeric(5, -2)", 1200, "1200", 123),
        ("numeric(100, 2)", 1.5, "1.50", 1.234),
        ("interval minute", timedelta(hours=1), "01:00:00", timedelta(seconds=61)),
        ("interval year", "2 years", "2 years", timedelta(days=3)),
        ("timetz(0)", "01:02:03+01", "01:02:03+01", "01:02:03.5+01"),
        ("timetz", "01:02:03+01", "01:02:03+01", time(1, 2)),
        ("name", "abc", "abc", "a" * 64),
        ('"char"', "a", "a", "ab"),
        ("public.date", "soon", "soon", date(2025, 1, 1)),
    ],
)
def test_postgres_rounds_and_cuts_nothing(postgres, domains, declared, good, shown, bad):
    postgres.run("DROP TABLE IF EXISTS d", f"CREATE TABLE d (x {declared})")
    write_column(postgres.uri, [good, None], mode="append")
    with pytest.raises(SinkError, match=r"cannot hold|invalid input"):
        write_column(postgres.uri, [None, bad], mode="append")
    assert postgres.run("SELECT x::text FROM d") == [(shown,), (None,)]


def test_postgres_appends_as_an_insert_would(postgres):
    postgres.run(
        "CREATE SCHEMA ruled; SET search_path = ruled",
        "CREATE TABLE d (x int, y int DEFAULT 7); CREATE VIEW shown AS SELECT x FROM d",
        "CREATE TABLE front (x int)",
        "CREATE RULE r AS ON INSERT TO front DO INSTEAD INSERT INTO d VALUES (new.x)",
        "CREATE ROLE clerk LOGIN PASSWORD 'pw'; GRANT ALL ON SCHEMA ruled TO clerk",
        "GRANT ALL ON ALL TABLES IN SCHEMA ruled TO clerk",
        "ALTER TABLE d ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON d USING (true)",
    )
    uri = postgres.uri.replace(f"{postgres.user}:{postgres.password}", "clerk:pw")
    for x, table in enumerate(["shown", "front", "d"]):
        IterSource([{"x": x}]).write(SQLSink(uri, ["ruled", table], "append"))
    assert postgres.run("SELECT * FROM ruled.d") == [(0, 7), (1, 7), (2, 7)]


def test_postgres_does_not_take_a_partition_from_its_table(postgres):
    postgres.run(
        "CREATE SCHEMA parted; CREATE TABLE parted.d (x int) PARTITION BY RANGE (x)",
        "CREATE TABLE parted.low PARTITION OF parted.d FOR VALUES FROM (0) TO (9)",
    )
    IterSource([{"x": 1}]).write(SQLSink(postgres.uri, "parted.d", "append"))
    with pytest.raises(SinkError, match=r"is a part of parted\.d"):
        IterSource([{"x": 2}]).write(SQLSink(postgres.uri, "parted.low", "replace"))
    assert postgres.run("SELECT * FROM parted.d") == [(1,)]


def test_postgres_pages_by_a_real(postgres):
    query = "SELECT (n / 10.0)::real AS x FROM generate_series(1, 9) n"
    paged = SQLSource(postgres.uri, query, page_by="x", page_size=1)
    assert column(paged) == column(SQLSource(postgres.uri, query))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("in_child", [list, lambda batches: batches.close()])
def test_postgres_read_outlives_a_forked_child(postgres, in_child):
    query = "SELECT repeat('a', 1000) AS x FROM generate_series(1, 20000)"
    batches = SQLSource(postgres.uri, query).read(ScanPlan())
    first = next(batches)
    if not (child := os.fork()):
        try:
            in_child(batches)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert sum(map(len, [first, *batches])) == 20_000


def test_postgres_keeps_rows_across_several_copies(postgres):
    rows = pa.table({"x": range(80), "s": ["é" * 500_000] * 80, "u": [str(UUID(int=7))] * 80})
    postgres.run("DROP TABLE IF EXISTS d", "CREATE TABLE d (x int, s text, u uuid)")
    for mode in ("append", "replace"):
        ArrowSource(pa.Table.from_batches(rows.to_batches(4))).write(
            SQLSink(postgres.uri, "d", mode)
        )
        found = postgres.run("SELECT x, length(s), u::text FROM d")
        assert found == [(x, 500_000, str(UUID(int=7))) for x in range(80)]


def test_postgres_does_not_round_the_fields_of_a_composite(postgres):
    postgres.run(
        "DROP TABLE IF EXISTS d",
        "CREATE TYPE priced AS (price numeric(5, 2), item text)",
        "CREATE TABLE d (x priced)",
    )
    write_column(postgres.uri, ["(1.23,a)"], mode="append")
    with pytest.raises(SinkError, match=r"cannot hold '\(1.234,b\)'"):
        write_column(postgres.uri, ["(1.234,b)"], mode="append")
    assert postgres.run("SELECT x::text FROM d") == [("(1.23,a)",)]
