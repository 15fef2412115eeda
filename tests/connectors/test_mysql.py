"""The traps of MySQL and MariaDB, in reading and in writing."""

import json
import random
import signal
import subprocess
import sys
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from tamis import (
    ArrowSource,
    FilterRows,
    JSONSink,
    ParseError,
    ScanPlan,
    SelectFields,
    SinkError,
    SQLSink,
    SQLSource,
    TamisError,
    col,
)
from test_docs import ROOT, blocks


@pytest.fixture
def server(mysql_family):
    return mysql_family


def column(source):
    return source.to_arrow()["x"]


def write_column(uri, values, kind=None, mode="replace"):
    ArrowSource(pa.table({"x": pa.array(values, kind)})).write(SQLSink(uri, "d", mode))


def make_table(server, columns, *statements):
    server.run(
        "SET sql_mode = ''", "DROP TABLE IF EXISTS d", f"CREATE TABLE d ({columns})", *statements
    )


def stored(server, query="SELECT x FROM d"):
    return [value for (value,) in server.run(query)]


def staging_tables(server):
    return stored(server, r"SHOW TABLES LIKE '\_tamis\_%'")


def test_rows_of_every_length_keep_their_order(server):
    lengths = [0, 250, 251, 70_000, None, 2**24 - 5, 3, 2**24 - 4, 1, *range(300)]
    selects = (
        f"SELECT {'NULL' if length is None else f'repeat(0x61, {length})'} AS x"
        for length in lengths
    )
    found = column(SQLSource(server.uri, " UNION ALL ".join(selects))).to_pylist()
    assert [value if value is None else len(value) for value in found] == lengths


@pytest.mark.parametrize(
    ("declared", "literal", "expected"),
    [
        ("DECIMAL(40, 20)", "0.12345678901234567891", Decimal("0.12345678901234567891")),
        ("FLOAT", "16777216", 16777216.0),
        ("BOOLEAN", "2", 2),
        ("MEDIUMINT", "-8388608", -8388608),
        ("INT UNSIGNED", "4294967295", 4294967295),
        ("TIME", "'00:00:00'", time(0)),
        ("TIME(6)", "'-00:00:00.000001'", -timedelta(microseconds=1)),
        ("DATETIME", "'1000-01-02'", datetime(1000, 1, 2)),
        ("INT(5) ZEROFILL", "42", 42),
        ("BIT(9)", "b'100000001'", 257),
        ("YEAR", "2025", 2025),
        ("TIME(1)", "'01:02:03.5'", time(1, 2, 3, 500000)),
        ("TIME", "'-100:00:01'", -timedelta(hours=100, seconds=1)),
        ("TIMESTAMP", "FROM_UNIXTIME(86400)", datetime(1970, 1, 2, tzinfo=timezone.utc)),
        ("ENUM('b', 'a')", "'a'", "a"),
        ("VARCHAR(3) CHARACTER SET latin1", "'é'", "é"),
        ("VARCHAR(3) COLLATE utf8mb4_bin", "'é'", "é"),
        ("VARBINARY(3)", "x'ff'", b"\xff"),
        ("JSON", "'[1]'", "[1]"),
    ],
)
def test_types(server, declared, literal, expected):
    server.run(
        "DROP TABLE IF EXISTS d",
        f"CREATE TABLE d (x {declared} NULL)",
        f"INSERT INTO d VALUES ({literal}), (NULL)",
    )
    source = SQLSource(server.uri, table="d")
    source.write(SQLSink(server.uri, "d", "append"))
    found = column(source).to_pylist()
    assert (type(found[0]), found) == (type(expected), [expected, None] * 2)


def test_zero_dates_are_bad_records(server):
    server.run(
        "SET sql_mode = ''",
        "DROP TABLE IF EXISTS d",
        "CREATE TABLE d (x DATE, f FLOAT)",
        "INSERT INTO d VALUES ('0000-00-00', 16777216)",
    )
    with pytest.raises(ParseError, match="0000-00-00"):
        SQLSource(server.uri, table="d").collect()
    assert SQLSource(server.uri, "SELECT f FROM d ORDER BY f").collect() == [{"f": 16777216.0}]


@pytest.mark.parametrize("rows", [{"table": "d"}, {"query": "SELECT x FROM d"}], ids=str)
def test_a_table_without_transactions_must_not_change_between_pages(server, rows):
    server.run(
        "DROP TABLE IF EXISTS d",
        "CREATE TABLE d (x INT) ENGINE MyISAM",
        "INSERT INTO d VALUES (1), (2), (3)",
    )
    source = SQLSource(server.uri, **rows, page_by="x", page_size=1)
    assert [row["x"] for row in source] == [1, 2, 3]
    batches = source.read(ScanPlan())
    next(batches)
    server.run("UPDATE d SET x = 4 WHERE x = 1")
    with pytest.raises(ParseError, match="written to between its pages"):
        list(batches)


def test_refuses_what_it_could_not_undo_or_hold(server):
    server.run("DROP TABLE IF EXISTS d", "CREATE TABLE d (x INT) ENGINE MyISAM")
    with pytest.raises(SinkError, match="MyISAM may not undo"):
        write_column(server.uri, [1], mode="append")
    with pytest.raises(SinkError, match="no such number"):
        write_column(server.uri, [float("inf")])
    server.run(
        "DROP TABLE d",
        "CREATE TABLE d (x INT PRIMARY KEY)",
        "CREATE TABLE child (x INT, FOREIGN KEY (x) REFERENCES d (x))",
    )
    with pytest.raises(SinkError, match="foreign key of 'child'"):
        write_column(server.uri, [1])
    server.run("DROP TABLE child")


def test_password_with_any_characters(server):
    server.run(f"CREATE USER odd@'{server.host}' IDENTIFIED BY 'é@/:?'")
    uri = f"mysql+pymysql://odd:%C3%A9@%2F:%3F@{server.host}:{server.port}"
    assert SQLSource(uri, "SELECT 1 AS x").collect() == [{"x": 1}]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT {x} AS x FROM d",
        "SELECT {x} AS x FROM d ORDER BY n DESC",
        "SELECT {x} AS x FROM d ORDER BY n DESC LIMIT 2",
        "SELECT {x} AS x FROM d WHERE n >= (SELECT min(n) FROM d LIMIT 1) ORDER BY n DESC",
        "(SELECT {x} AS x FROM d ORDER BY n DESC LIMIT 2)",
        "WITH e AS (SELECT * FROM d) SELECT {x} AS x FROM e ORDER BY n DESC -- limit 1",
    ],
)
def test_computed_bits_keep_their_value_and_order(server, query):
    bits = {1: 1, 2: 49, 3: 200, 4: None, 5: 2**64 - 1}
    rows = ", ".join(f"({n}, {'NULL' if b is None else b})" for n, b in bits.items())
    make_table(server, "n INT, b BIT(64)", f"INSERT INTO d VALUES {rows}")
    expected = [bits[n] for n in stored(server, query.format(x="n"))]
    for selected in ("b", "coalesce(b, b)", "CASE WHEN n > 0 THEN b END"):
        assert column(SQLSource(server.uri, query.format(x=selected))).to_pylist() == expected


@pytest.mark.parametrize("page_size", [1, 2, 100])
@pytest.mark.parametrize("declared", ["DATE NOT NULL", "DATETIME NOT NULL", "DATE NULL"])
def test_pages_give_each_zero_date_once(server, tmp_path, declared, page_size):
    days = ["0000-00-00", "0000-00-00", "2024-01-01", "2024-02-00", "2024-03-01", "2024-04-01"]
    rows = ", ".join(f"({n}, '{day}')" for n, day in enumerate(days))
    make_table(server, f"x INT, day {declared}, KEY (day)", f"INSERT INTO d VALUES {rows}")
    paged = SQLSource(server.uri, table="d", page_by="day", page_size=page_size)
    assert sorted(column(paged | SelectFields("x")).to_pylist()) == list(range(6))
    bad = tmp_path / "bad.jsonl"
    assert [row["x"] for row in paged.collect(rejects=JSONSink(bad))] == [2, 4, 5]
    assert len(bad.read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("declared", "keys"),
    [
        ("DECIMAL(40, 20)", [Decimal(f"1.{n:020}") for n in range(4)]),
        ("BIGINT UNSIGNED", [2**64 - n for n in (4, 3, 2, 1)]),
        ("DOUBLE", [-1e300, 5e-324, 0.3, 0.1 + 0.2]),
        ("DATE", [date(1, 1, 1), date(24, 1, 1), date(2024, 1, 1)]),
        ("VARBINARY(4)", [b"", b"\0", b"'", b"\\", b"\xff"]),
        ("VARCHAR(9) COLLATE utf8mb4_bin", ["", "' OR 1 #", ":name", "?", "\\", "é", "😀"]),
    ],
)
def test_keys_and_filters_are_compared_exactly(server, declared, keys):
    make_table(server, f"x {declared}")
    write_column(server.uri, keys[::-1], pa.uint64() if "UNSIGNED" in declared else None, "append")
    assert stored(server) == keys[::-1]
    assert column(SQLSource(server.uri, table="d", page_by="x", page_size=1)).to_pylist() == keys
    if "UNSIGNED" not in declared and "BINARY" not in declared:
        for key in keys:
            kept = SQLSource(server.uri, table="d") | FilterRows(col("x") == key)
            assert kept.collect() == [{"x": key}]


@pytest.mark.parametrize(
    ("declared", "good", "bad"),
    [
        ("ENUM('small', 'large')", ["large"], ["2", 2, "LARGE", "large ", "lárge", ""]),
        ("ENUM('2', '1', '')", ["1", "2", ""], ["3", "0"]),
        (r"ENUM('a''b', 'c\\d', 'e,f', 'g\nh')", ["a'b", "c\\d", "e,f", "g\nh"], ["a", "1"]),
        ("ENUM('😀', '😁') COLLATE utf8mb4_bin", ["😁", "😀"], ["😂", "?"]),
        ("ENUM('a', '😀') COLLATE utf8mb4_general_ci", ["a"], ["😁"]),
        ("SET('a', 'b', 'c')", ["", "b", "a,c"], ["3", 3, "A", "c,a", "a,a", "a,"]),
        ("YEAR", [0, 1901, 2155], [24, 99, "24", 1900, 2156]),
        ("BINARY(4)", [b"ab\0\xff"], [b"ab", b"", "ab", b"abcde"]),
        ("CHAR(4)", [" a"], ["a ", "abcde"]),
        ("VARCHAR(2)", ["a "], ["ab "]),
        ("TINYTEXT", ["é" * 127], ["a" * 255 + " ", "é" * 128]),
        ("TEXT CHARACTER SET latin1", ["é"], ["😀", "ł"]),
        ("TINYINT", [-128], [128, 1.5, "1.5", "1x"]),
        ("MEDIUMINT UNSIGNED", [2**24 - 1], [2**24, -1]),
        ("DECIMAL(5, 2)", [Decimal("1.50")], [Decimal("1.505"), 1.505, "1.505", 1000]),
        ("DECIMAL(65, 30)", [Decimal("1e-30"), Decimal("9" * 35)], ["1e-31"]),
        ("FLOAT", [0.5], [0.123456789, 2**24 + 1, 1e39, 1e-50, "0.123456789"]),
        ("FLOAT(12, 2)", [0.25], [0.125, 123456789.12]),
        ("DOUBLE", [0.1], [2**53 + 1, Decimal("0.12345678901234567891")]),
        ("DOUBLE(30, 2)", [0.1], [0.125, Decimal("12345678901234567890.12")]),
        ("DATE", [date(2025, 1, 1)], [datetime(2025, 1, 1, 1), "0000-00-00"]),
        ("DATETIME(2)", [datetime(2025, 1, 1, 0, 0, 0, 10000)], ["2025-01-01 00:00:00.001"]),
        ("TIME", [-timedelta(hours=838)], [timedelta(hours=839), time(0, 0, 0, 1)]),
        ("TIMESTAMP NOT NULL", [], [None, datetime(1960, 1, 1, tzinfo=timezone.utc)]),
    ],
)
def test_an_append_changes_no_value(server, declared, good, bad):
    make_table(server, f"x {declared}")
    write_column(server.uri, good, mode="append")
    for value in bad:
        with pytest.raises(SinkError):
            write_column(server.uri, [value], mode="append")
    assert stored(server) == good


def test_an_append_changes_no_json(mysql):
    make_table(mysql, "x JSON")
    good = ['{"a": [0.1, 18446744073709551615, 1e300], "b": {"a": null}}']
    write_column(mysql.uri, good, mode="append")
    for text in ('{"a": 1, "a": 2}', "[0.12345678901234567891]", str(2**64 + 1), "{"):
        with pytest.raises(SinkError, match="json cannot hold"):
            write_column(mysql.uri, [text], mode="append")
    assert list(map(json.loads, stored(mysql))) == list(map(json.loads, good))


def test_rows_of_every_length_are_written(server):
    rng = random.Random(1)
    blobs = [rng.randbytes(rng.choice([0, 9, 300])) for _ in range(9000)]
    blobs[5000:5000] = [None, rng.randbytes(3 << 20)]
    write_column(server.uri, blobs)
    assert stored(server) == blobs


def test_a_value_longer_than_the_server_takes(mariadb):
    (longest,) = stored(mariadb, "SELECT @@max_allowed_packet")
    with pytest.raises(SinkError, match="max_allowed_packet"):
        write_column(mariadb.uri, ["a" * (longest + 1)])


def test_hundreds_of_text_columns(server):
    rows = pa.table({f"c{at}": [str(at), None] for at in range(600)})
    ArrowSource(rows).write(SQLSink(server.uri, "d", "replace"))
    expected = [tuple(row.values()) for row in rows.to_pylist()]
    assert server.run("SELECT * FROM d") == expected
    too_wide = pa.table({name: ["a" * 30] for name in rows.column_names})
    with pytest.raises(SinkError, match="rows of 'd' are too wide"):
        ArrowSource(too_wide).write(SQLSink(server.uri, "d", "replace"))
    assert server.run("SELECT * FROM d") == expected


def test_the_privilege_that_many_text_columns_need(mysql):
    account = f"wide@'{mysql.host}'"
    mysql.run(f"CREATE USER {account}", f"GRANT ALL ON {mysql.database}.* TO {account}")
    sink = SQLSink(f"mysql://wide@{mysql.host}:{mysql.port}/{mysql.database}", "d", "replace")
    rows = ArrowSource(pa.table({f"c{at}": ["a"] for at in range(197)}))
    with pytest.raises(SinkError, match="SESSION_VARIABLES_ADMIN"):
        rows.write(sink)
    mysql.run(f"GRANT SESSION_VARIABLES_ADMIN ON *.* TO {account}")
    rows.write(sink)
    assert mysql.run("SELECT * FROM d") == [("a",) * 197]


def test_a_user_needs_no_privilege_beyond_the_database(server):
    account = f"clerk@'{server.host}'"
    server.run(f"CREATE USER {account}", f"GRANT ALL ON {server.database}.* TO {account}")
    write_column(f"mysql://clerk@{server.host}:{server.port}/{server.database}", [1])
    assert stored(server) == [1]


@pytest.mark.parametrize(
    ("name", "setting"),
    [("mysql", "sql_require_primary_key"), ("mariadb", "innodb_force_primary_key")],
)
def test_a_server_that_insists_on_primary_keys(request, name, setting):
    server = request.getfixturevalue(name)
    server.run(f"SET GLOBAL {setting} = ON")
    try:
        write_column(server.uri, [2, 1, 1])
        write_column(server.uri, [0], mode="append")
    finally:
        server.run(f"SET GLOBAL {setting} = OFF")
    assert server.run("SELECT * FROM d") == [(2,), (1,), (1,), (0,)]
    assert SQLSource(server.uri, table="d").collect() == [{"x": x} for x in (2, 1, 1, 0)]


def test_a_default_limit_on_rows_cuts_no_read(server):
    write_column(server.uri, [1, 2, 3])
    server.run("SET GLOBAL sql_select_limit = 2")
    try:
        assert column(SQLSource(server.uri, table="d")).to_pylist() == [1, 2, 3]
    finally:
        server.run("SET GLOBAL sql_select_limit = DEFAULT")


def test_group_concat_is_not_cut(server):
    texts = [letter * 400_000 for letter in "abc"]
    write_column(server.uri, texts)
    (row,) = SQLSource(server.uri, "SELECT group_concat(x) AS x FROM d").collect()
    assert sorted(row["x"].split(",")) == texts


def test_a_query_is_one_statement(server):
    write_column(server.uri, [1])
    query = (
        "SELECT 1) AS q; SET SESSION TRANSACTION READ WRITE; DROP TABLE d; SELECT * FROM (SELECT 1"
    )
    with pytest.raises(TamisError, match="syntax"):
        SQLSource(server.uri, query).collect()
    assert stored(server) == [1]


def test_an_error_after_the_first_rows_fails_the_read(server):
    write_column(server.uri, range(50_000))
    query = "SELECT repeat('a', 100) AS s, IF(x < 49999, 0, x * 9223372036854775807) AS x FROM d"
    with pytest.raises(TamisError, match="out of range"):
        SQLSource(server.uri, query).collect()


def test_ctrl_c_ends_a_replace_that_waits_for_a_lock(server):
    write_column(server.uri, [1])
    script = "import sys, tamis; tamis.IterSource([{'x': 2}]).write(tamis.SQLSink(*sys.argv[1:]))"
    waiting = "SELECT id FROM information_schema.processlist WHERE info LIKE 'RENAME%'"
    with server.connect() as reader, reader.cursor() as cursor:
        cursor.execute("BEGIN")
        cursor.execute("SELECT * FROM d")
        command = [sys.executable, "-c", script, server.uri, "d", "replace"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as writer:
            while writer.poll() is None and not cursor.execute(waiting):
                cursor.execute("DO sleep(0.05)")
            writer.send_signal(signal.SIGINT)
            try:
                assert "KeyboardInterrupt" in writer.communicate(timeout=60)[1]
            finally:
                writer.kill()
    assert (stored(server), staging_tables(server)) == ([1], [])


def test_the_manual(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text("id,city\n1,Lyon\n")
    server.run("DROP TABLE IF EXISTS orders")
    [code] = (code for language, code, _ in blocks(ROOT / "docs/mysql.md") if language == "py")
    exec(code.replace("mysql://user:password@localhost:3306/shop", server.uri), {})
    assert server.run("SELECT id, city FROM orders") == [("1", "Lyon")]
    server.run("DROP TABLE orders")
