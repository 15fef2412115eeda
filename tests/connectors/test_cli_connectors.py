"""The command line and `scan`, with databases, workbooks, stores and topics."""

import shlex
import sqlite3
import traceback
from contextlib import closing

import openpyxl
import pytest
import tamis
import tamis.frame
from tamis.cli import main
from tamis.frame.sql import QuerySource

ORDERS = "id,city\n1,Oslo\n2,Lyon\n"


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path, write):
    """Runs a command line beside orders.csv, and gives all that it printed."""
    monkeypatch.chdir(tmp_path)
    write("orders.csv", ORDERS)

    def cli(line, status=0):
        try:
            got = main(shlex.split(line))
        except SystemExit as stop:
            got = stop.code
        printed = "".join(capsys.readouterr())
        assert got == status, printed
        return printed

    return cli


@pytest.mark.parametrize("name", ["shop.db", "shop.duckdb", "sqlite:///shop"])
def test_database_files(cli, name):
    assert "--out-table" in cli(f"convert orders.csv {name}", status=1)
    load = f"convert orders.csv {name} --out-table orders --infer-types"
    assert f"2 written to {name}" in cli(load)
    assert "--mode append" in cli(load, status=1)
    assert cli(f"convert {name} - -q") == ORDERS
    cli(f"{load} --mode append")
    cli(f"sql \"SELECT city FROM '{name}#orders' WHERE id = 2\" -o {name} --out-table cities")
    assert "holds cities, orders\nhint: pass --table or --query" in cli(f"peek {name}", status=1)
    assert cli(f"convert {name} - -q --table cities") == "city\nLyon\nLyon\n"
    assert cli(f"convert {name} - -q --query 'SELECT count(*) AS n FROM orders'") == "n\n4\n"
    for how in (f"{name} --table orders", f"'{name}#orders'"):
        peeked = cli(f"peek {how}")
        assert "2 columns, 4 rows" in peeked
        assert eval(peeked.splitlines()[-1], {"tamis": tamis}).num_rows == 4


def test_rejects_in_a_database(cli):
    cli("convert orders.csv o.csv --cast city=int --where 'id = 1' --rejects bad.db", status=1)
    with closing(sqlite3.connect("bad.db")) as client:
        assert client.execute("SELECT line FROM rejects").fetchall() == [(2,), (3,)]


def test_a_server_whose_password_is_never_printed(cli, postgres):
    uri, query = postgres.uri, f"SELECT count(*) AS n FROM '{postgres.uri}#cli'"
    printed = [
        cli(f"convert orders.csv {uri} --out-table cli --mode replace"),
        cli(f"peek {uri} --table cli --page-by id"),
        cli(f"convert {uri} - --table cli --explain"),
        cli(f'sql "{query}" --explain'),
        cli(f'sql "{query}" -o {uri} --out-table cli_count'),
        cli(f'sql "{query} WHERE absent = 1"', status=1),
        cli(f'sql "{query} {query}"', status=1),
        cli(f"convert orders.csv o.csv {uri}", status=1),
        cli(f"convert orders.csv {uri.replace('postgresql', 'other')}", status=1),
        cli(f"convert orders.csv {uri} --to csv", status=1),
        cli(f"peek {uri} --delimiter ';'", status=1),
    ]
    assert postgres.password not in "".join(printed)
    assert postgres.run("SELECT n FROM cli_count") == [(2,)]


def test_a_query_never_shows_the_password_of_a_table(postgres):
    postgres.run("DROP TABLE IF EXISTS hidden", "CREATE TABLE hidden AS SELECT 1 AS id")
    name, session = f"{postgres.uri}#hidden", tamis.frame.connect()
    query = f"SELECT sum(\"{name}\".id) FROM '{name}'"
    total = session.sql(query)
    assert total.collect().to_numpy().tolist() == [[1]]
    shown = [total.explain(), repr(total), repr(QuerySource(query, {}, session._settings))]
    linked = tamis.SQLSource(postgres.uri, query=f"SELECT absent('{name}')")
    shown.append(repr(linked))
    for attempt in (
        lambda: session.sql(f"SELECT absent FROM '{name}'").collect(),
        lambda: session.sql(f"SELECT 1 FROM a b '{name}'"),
        lambda: tamis.scan(name.replace("postgresql", "oracle")),
        lambda: tamis.scan([name, name]),
        linked.count,
    ):
        with pytest.raises(tamis.PlanError) as caught:
            attempt()
        shown += traceback.format_exception(caught.value)
    assert postgres.password not in "".join(shown)
    twin = name.replace(postgres.password, postgres.password.replace("-", "%2D"))
    same = session.sql(f"SELECT '{name}' AS uri FROM '{name}' JOIN '{twin}' USING (id)")
    assert list(same.collect()["uri"]) == [name]


def test_workbooks(cli):
    cli("convert orders.csv book.xlsx --out-sheet May --infer-types")
    book = openpyxl.load_workbook("book.xlsx")
    assert list(book["May"].values) == [("id", "city"), (1, "Oslo"), (2, "Lyon")]
    for row in (["id"], [2]):
        (book["June"] if "June" in book else book.create_sheet("June")).append(row)
    book.save("book.xlsx")
    assert cli("convert book.xlsx - -q") == ORDERS
    assert "1 column, 1 row" in cli("peek book.xlsx --sheet June")
    joined = "SELECT city FROM 'book.xlsx' JOIN 'book.xlsx#June' USING (id)"
    assert cli(f'sql "{joined}"') == "city\nLyon\n"
    assert "--out-sheet does not apply" in cli("convert orders.csv o.csv --out-sheet a", status=1)


def test_a_file_with_a_hash_in_its_name(write):
    write("a", "x\n1\n")
    assert tamis.scan(write("a#b.csv", "y\n2\n")).collect() == [{"y": "2"}]


def test_a_store(cli, s3, monkeypatch):
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    url = f"s3://{s3.bucket}/cli/orders.csv"
    cli(f"convert orders.csv {url}")
    stored = s3.client().get_object(Bucket=s3.bucket, Key="cli/orders.csv")
    assert stored["Body"].read().decode() == ORDERS
    assert "2 columns, 2 rows" in cli(f"peek {url}")
    assert cli(f"sql \"SELECT max(id) AS n FROM '{url}'\"") == "n\n2\n"


def test_a_topic(cli):
    from confluent_kafka import Producer

    cluster = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = cluster.list_topics(timeout=10).brokers.values()
    uri = f"kafka://{broker.host}:{broker.port}/orders"
    cli(f"convert orders.csv {uri} --infer-types")
    assert "2 columns, 2 rows" in cli(f"peek {uri}")
    assert cli(f"sql \"SELECT id, city FROM '{uri}' ORDER BY id\"") == ORDERS


@pytest.mark.parametrize("name", ["shop.db", "shop.duckdb"])
def test_upserts(cli, write, name):
    write("more.csv", "id,size\n2,L\n3,S\n")
    cli(f"convert orders.csv {name} --out-table orders --key id")
    load = f"convert more.csv {name} --out-table orders --mode upsert"
    assert "--mode upsert needs --key" in cli(load, status=1)
    load += " --key id"
    for flag in ("--new-columns add", "--missing-columns keep"):
        assert flag in cli(load, status=1)
        load += f" {flag}"
    cli(load)
    assert cli(f"convert {name} - -q") == "id,city,size\n1,Oslo,\n2,Lyon,L\n3,,S\n"
    assert "--key does not apply to csv" in cli("convert more.csv - --key id", status=1)
