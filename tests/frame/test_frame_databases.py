"""`read_sql` and `to_sql`, through each kind of connection to SQLite."""

import contextlib
import sqlite3

import pandas
import pytest
import tamis
import tamis.frame as pd
from parity import MIXED, assert_same, both

sqlalchemy = pytest.importorskip("sqlalchemy")


@pytest.fixture(params=["sqlite3", "engine", "url"])
def connect(request, tmp_path):
    with contextlib.ExitStack() as stack:

        def connect(name="a"):
            path = tmp_path / f"{name}.db"
            if request.param == "sqlite3":
                return stack.enter_context(contextlib.closing(sqlite3.connect(path)))
            if request.param == "url":
                return f"sqlite:///{path}"
            engine = sqlalchemy.create_engine(f"sqlite:///{path}")
            stack.callback(engine.dispose)
            return engine

        yield connect


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("SELECT * FROM t", {}),
        ("SELECT * FROM t WHERE 0", {}),
        ("SELECT k, i, i FROM t WHERE g = ? AND k <> ?", {"params": (1, "'; --")}),
        ("SELECT * FROM t WHERE g > :g", {"params": {"g": 1}, "index_col": "id"}),
        ("SELECT t, i, nullif(g, 1) AS g FROM t", {"parse_dates": ["t"], "dtype": {"i": "int8"}}),
        ("SELECT id, s FROM t", {"chunksize": 5}),
    ],
)
def test_a_query(query, options, connect):
    MIXED.to_sql("t", con := connect(), index=False)
    found = [library.read_sql(query, con, **options) for library in (pd, pandas)]
    assert_same(*(map(list, found) if "chunksize" in options else found))


def test_a_table(connect):
    if isinstance(con := connect(), sqlite3.Connection):
        pytest.skip("pandas reads no table by its name here")
    MIXED.to_sql("t", con, index=False)
    assert_same(pd.read_sql("t", con), pandas.read_sql("t", con))
    options = {"index_col": "id", "columns": ["f", "b"]}
    assert_same(pd.read_sql_table("t", con, **options), pandas.read_sql_table("t", con, **options))


def test_a_frame_keeps_the_rows_that_it_read(connect):
    pd.DataFrame({"n": [1]}).to_sql("t", con := connect(), index=False)
    frame = pd.read_sql("SELECT n FROM t", con) + 1
    frame.to_sql("t", con, index=False, if_exists="replace")
    assert frame.n.tolist() == pd.read_sql("SELECT n FROM t", con).n.tolist() == [2]


@pytest.mark.parametrize("rows", [0, 12])
def test_what_is_written(rows, connect):
    odd, found = 'a "b"; c', []
    for name, one in zip(("theirs", "ours"), both(MIXED[:rows]), strict=True):
        con, one = connect(name), one.rename(columns={"f": 'f") --'})
        assert one.to_sql(odd, con) == rows
        one.to_sql(odd, con, if_exists="append")
        with pytest.raises((ValueError, tamis.SinkError), match="exists"):
            one.to_sql(odd, con)
        dates = {"t": {"format": "ISO8601"}} if isinstance(con, str) else None
        found.append(pandas.read_sql('SELECT * FROM "a ""b""; c"', con, parse_dates=dates))
    assert_same(*found)


def test_declared_types_and_the_index():
    found = []
    for one in both(MIXED):
        with contextlib.closing(sqlite3.connect(":memory:")) as con:
            one.to_sql("t", con, index_label="n", dtype={"i": "SMALLINT"})
            found.append(con.execute("SELECT sql FROM sqlite_master").fetchall())
    assert [[sql.replace(" ", "") for (sql,) in one] for one in found[:1]] == [
        [sql.replace(" ", "") for (sql,) in found[1]]
    ]


def test_a_failed_write_leaves_the_table_as_it_was(connect):
    pd.DataFrame({"n": [1]}).to_sql("t", con := connect(), index=False)
    failing = pd.DataFrame({"n": ["1", "x"]}).astype(float)
    with pytest.raises(tamis.CastError):
        failing.to_sql("t", con, index=False, if_exists="replace")
    assert pd.read_sql("SELECT n FROM t", con).n.tolist() == [1]
