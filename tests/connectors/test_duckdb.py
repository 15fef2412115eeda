"""What is peculiar to DuckDB. test_sql.py has what it shares with the other databases."""

from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from tamis import ArrowSource, DuckDBSink, DuckDBSource, IterSource, ParseError, SinkError


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "data.duckdb"
    duckdb.connect(path).close()
    return path


@pytest.mark.parametrize(
    ("selected", "expected"),
    [
        ("sum(9223372036854775807)", Decimal(2**63 - 1)),
        (f"{2**128 - 1}::UHUGEINT", str(2**128 - 1)),
        ("[7::UHUGEINT]", "[7]"),
        ("'101'::BIT", "101"),
        ("'01:00:00+02'::TIMETZ", "01:00:00+02"),
        ("INTERVAL 36 HOUR", timedelta(hours=36)),
        ("INTERVAL 1 MONTH", "1 month"),
        ("'b'::ENUM('a', 'b')", "b"),
        ("[1, 2]::INTEGER[2]", [1, 2]),
        ("MAP {'a': 1}", [("a", 1)]),
        ("current_setting('autoinstall_known_extensions')", False),
    ],
)
def test_types(path, selected, expected):
    assert DuckDBSource(path, f"SELECT {selected} AS x").to_arrow()["x"].to_pylist() == [expected]


@pytest.mark.parametrize(
    "selected",
    ["'infinity'::DATE", "{'a': '-infinity'::TIMESTAMP}", f"{2**127 - 1}::HUGEINT"],
)
def test_values_that_arrow_lacks_are_bad_records(path, selected):
    with pytest.raises(ParseError, match='column "x"'):
        DuckDBSource(path, f"SELECT {selected} AS x").collect()


def test_nested_values_stay_nested(path):
    row = {"x": {"a": [1.5, None], "b": "c"}}
    for _ in range(2):
        IterSource([row]).write(DuckDBSink(path, "t", "append"))
    with pytest.raises(SinkError, match="cannot hold"):
        IterSource([{"x": {"a": [1.5], "other": 1}}]).write(DuckDBSink(path, "t", "append"))
    with closing(duckdb.connect(path)) as client:
        assert client.execute("SELECT x FROM t").fetchall() == [(row["x"],)] * 2


@pytest.mark.skipif(duckdb.__version__.startswith("1."), reason="it has no instant in nanoseconds")
def test_nanoseconds_are_kept_or_refused(path):
    table = pa.table({"x": pa.array([1001], pa.timestamp("ns", "UTC"))})
    ArrowSource(table).write(DuckDBSink(path, "t"))
    assert DuckDBSource(path).to_arrow() == table
    with pytest.raises(SinkError, match="cannot hold"):
        ArrowSource(pa.table({"x": pa.array([1001], pa.duration("ns"))})).write(
            DuckDBSink(path, "u")
        )


def test_a_file_that_the_program_has_open(path):
    with closing(duckdb.connect(path)) as client:
        client.execute("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS n")
        DuckDBSource(path, table="s.t").write(DuckDBSink(path, "s.t", "append"))
        assert client.execute("SELECT n FROM s.t").fetchall() == [(1,), (1,)]


def test_two_open_readers_do_not_block_each_other(path):
    source = DuckDBSource(path, "FROM range(100000)")
    assert all(a == b for a, b in zip(source, source, strict=True))
