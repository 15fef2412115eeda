"""`Session.sql` against DuckDB, and `tamis sql`."""

import json
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis
import tamis.frame as pd
from tamis.cli import main

ORDERS = """\
Id,City,Amount,Day
1,Oslo,10.5,2025-01-31
2,Lyon,,2025-02-01
3,Oslo,4.25,2024-12-31
4,,8.0,2025-02-01
"""
CITIES = pa.table({"City": ["Oslo", "Lyon", "Leeds"], "People": [700, 520, 810]})


@pytest.fixture(autouse=True)
def _files(monkeypatch, tmp_path, write):
    monkeypatch.chdir(tmp_path)
    write("orders.csv", ORDERS)
    write("logs/1.jsonl", '{"Id":1,"level":"error"}\n')
    write("logs/2.jsonl", '{"Id":3,"level":"info"}\n')
    pq.write_table(CITIES, "cities.parquet")


@pytest.fixture
def session():
    with pd.connect() as session:
        session.register("cities", session.from_arrow(CITIES))
        yield session


@pytest.mark.parametrize(
    "query",
    [
        "SELECT 1 AS one",
        "SELECT * FROM 'orders.csv' ORDER BY Id DESC",
        'SELECT Id FROM "orders.csv" ORDER BY Amount, Id',
        "SELECT Id FROM 'orders.csv' ORDER BY Id LIMIT 2 OFFSET 1",
        "SELECT Id FROM 'orders.csv' WHERE City <> 'Oslo' ORDER BY Id",
        "SELECT Id FROM 'orders.csv' WHERE NOT (Amount > 5) ORDER BY Id",
        "SELECT Id FROM 'orders.csv' WHERE Day >= DATE '2025-01-01' ORDER BY Id",
        "SELECT Id FROM 'orders.csv' WHERE Id > 9 ORDER BY Id",
        "SELECT count(*) AS n, count(Amount) AS known FROM 'orders.csv'",
        "SELECT City, sum(Amount) AS total FROM 'orders.csv' GROUP BY City ORDER BY City",
        "SELECT Id, People FROM 'orders.csv' LEFT JOIN cities USING (City) ORDER BY Id",
        "SELECT o.Id, l.level FROM 'orders.csv' o JOIN 'logs/*.jsonl' l ON o.Id = l.Id ORDER BY 1",
        "SELECT a.Id, b.Id AS other FROM 'orders.csv' a, 'orders.csv' b WHERE a.Id = b.Id + 1"
        " ORDER BY 1",
        "WITH big AS (SELECT * FROM 'cities.parquet' WHERE People > 600)"
        " SELECT upper(City) AS name FROM big ORDER BY 1",
        "SELECT City FROM cities WHERE City IN (SELECT City FROM 'orders.csv') ORDER BY City",
        "SELECT Id, rank() OVER (ORDER BY Day) AS place FROM 'orders.csv' ORDER BY Id",
        "SELECT City FROM cities UNION SELECT City FROM 'orders.csv' ORDER BY City",
    ],
)
def test_equals_duckdb(session, query):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as peer:
        expected = peer.register("cities", CITIES).sql(query).to_arrow_table()
    found = session.sql(query).to_arrow()
    assert found.column_names == expected.column_names
    assert found.to_pylist() == expected.to_pylist()


def test_frames_and_queries_build_on_each_other(session):
    orders = session.read_csv("orders.csv")
    session.register("totals", orders.groupby("City").agg(total=("Amount", "sum")))
    large = session.sql("SELECT * FROM totals WHERE total > 0", index="City")
    for _ in range(2):
        assert (large["total"] * 2).to_pandas().to_dict() == {"Oslo": 29.5}


def test_registering_takes_the_frame_as_it_is(session):
    frame = session.from_arrow(CITIES)
    session.register("cities", frame)
    frame["People"] = 0
    assert session.table("cities")["People"].sum() == 2030
    assert session.table("orders.csv", order_by="Day", index="Id").to_pandas().index[0] == 3


def test_rows_have_an_order_only_when_asked(session):
    with pytest.raises(pd.UnorderedOperationError):
        session.sql("SELECT People FROM cities")["People"].cumsum()
    for frame in (
        session.sql("SELECT People FROM cities ORDER BY People"),
        session.sql("SELECT People FROM cities", order_by="People"),
    ):
        assert list(frame["People"].cumsum().to_pandas()) == [520, 1220, 2030]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * FROM Cities", "the tables are cities"),
        ("SELECT people FROM cities", "people"),
        ("SELEC 1", "SELEC"),
        ("SELECT 1; SELECT 2", "single|one"),
        ("DROP TABLE cities", "SELECT"),
        ("COPY cities TO 'out.csv'", "SELECT"),
    ],
)
def test_bad_queries(session, query, message):
    with pytest.raises(tamis.PlanError, match=message):
        session.sql(query).collect()
    assert not Path("out.csv").exists()


def test_errors_of_the_input_keep_their_class(session, write):
    with pytest.raises(FileNotFoundError):
        session.sql("SELECT * FROM 'absent.csv'")
    write("bad.csv", "a,b\n" + "1,2\n" * 500_000 + "1,2,3\n")
    with pytest.raises(tamis.ParseError, match="line 500002"):
        session.sql("SELECT sum(a) FROM 'bad.csv'").collect()


def test_only_the_sessions_own_frames_are_registered(session):
    with pytest.raises(pd.AlignmentError):
        session.register("other", pd.from_arrow(CITIES))
    with pytest.raises(TypeError):
        session.register("table", CITIES)


TOP = "SELECT Id, City FROM 'orders.csv' WHERE Amount > 5 ORDER BY Id"


def test_command_writes_csv_to_a_pipe(capsys):
    assert main(["sql", TOP]) == 0
    assert capsys.readouterr().out == "Id,City\n1,Oslo\n4,\n"
    assert main(["sql", TOP, "--to", "json"]) == 0
    assert json.loads(capsys.readouterr().out)[1] == {"Id": 4, "City": None}


def test_command_shows_a_table(capsys):
    assert main(["sql", TOP, "-n", "5"]) == 0
    assert capsys.readouterr().out == "  Id  City\n  1   Oslo\n  4   null\n(2 rows)\n"
    assert main(["sql", TOP, "-n", "1"]) == 0
    assert "(the first 1 row;" in capsys.readouterr().out


def test_command_writes_a_file(capsys):
    assert main(["sql", TOP, "-o", "top.parquet", "--memory-limit", "100MB", "--threads", "1"]) == 0
    assert pq.read_table("top.parquet")["Id"].to_pylist() == [1, 4]
    assert capsys.readouterr().err == "2 rows written to top.parquet\n"


def test_command_explains(capsys):
    assert main(["sql", TOP, "--explain", "-o", "top.csv"]) == 0
    assert "orders.csv" in capsys.readouterr().out
    assert not Path("top.csv").exists()


@pytest.mark.parametrize(
    "line",
    [["SELECT * FROM 'absent.csv'"], ["SELECT"], [TOP, "-o", "x.doc"], [TOP, "-n", "1", "-o", "-"]],
)
def test_command_errors(capsys, line):
    assert main(["sql", *line]) == 1
    assert capsys.readouterr().err.startswith("tamis: ")


@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("SELECT Name FROM t", 'did you mean "name"'),
        ("SELECT other.name FROM t", "name of its table"),
        ("SELECT avg(name) FROM t", "cast the arguments"),
        ("SELECT * FROM t WHERE name > 5", "TRY_CAST"),
    ],
)
def test_errors_say_what_to_do(query, advice):
    with tamis.frame.connect() as session, pytest.raises(tamis.TamisError) as refused:
        session.register("t", session.read_csv(b"name\nx\n"))
        session.sql(query).collect()
    assert advice in refused.value.hint


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d,
        lambda d: d[d.k > 5].reset_index(drop=True),
        lambda d: d.merge(d[["k"]], on="k"),
        lambda d: d.groupby("k", sort=False, as_index=False).twice.max(),
    ],
)
def test_columns_of_rows_without_an_order_pair_up(change):
    session = pd.connect(threads=4)
    numbers = [n * 7919 % 50_000 for n in range(300_000)]
    session.register("t", session.from_arrow(pa.table({"k": numbers})))
    query = "SELECT k, max(2 * k) AS twice, array_agg(k) AS all FROM t GROUP BY k"
    result = change(session.sql(query))
    assert (2 * result.k.to_numpy() == result[["twice"]].values[:, 0]).all()
    assert [2 * k for k in result.k] == result.collect().twice.tolist() == result.twice.tolist()
