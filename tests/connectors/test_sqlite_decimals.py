"""Decimals in SQLite, which has no such type."""

import random
import sqlite3
from contextlib import closing
from decimal import Decimal

import pyarrow as pa
import pytest
from tamis import ArrowSource, CastTypes, FilterRows, SinkError, SQLSink, SQLSource, col


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.db"


def run(path, statement):
    with closing(sqlite3.connect(path)) as client, client:
        return client.execute(statement).fetchall()


def amounts(texts, precision=38, scale=2):
    kind = (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale)
    return pa.table({"x": pa.array([text and Decimal(text) for text in texts], kind)})


def write(path, table, mode="append"):
    ArrowSource(table).write(SQLSink(path, "d", mode))


@pytest.mark.parametrize("declared", [None, "", "DECIMAL(10, 2)"])
def test_plain_sql_compares_sorts_and_sums_numbers(path, declared):
    if declared is not None:
        run(path, f"CREATE TABLE d (x {declared})")
    write(path, amounts(["950.00", "1200.50", None, "-3.25", "10000.00"]))
    assert run(path, "SELECT x FROM d WHERE x > 1000 ORDER BY x") == [(1200.5,), (10_000,)]
    assert run(path, "SELECT min(x), max(x), sum(x) FROM d") == [(-3.25, 10_000, 12_147.25)]


def test_a_whole_amount_is_not_divided_as_an_integer(path):
    write(path, amounts(["5.00"]))
    assert run(path, "SELECT x / 2 FROM d") == [(2.5,)]


@pytest.mark.parametrize(
    ("precision", "scale"),
    [(9, 2), (15, 15), (18, 5), (38, 0), (38, 2), (38, 22), (38, 30), (60, 9), (76, 70)],
)
@pytest.mark.parametrize("longest", [15, 76])
def test_fifteen_digits_read_back_exactly_with_their_type(path, precision, scale, longest):
    rng, texts = random.Random(scale), [None, "0"]
    for _ in range(2000):
        length = rng.randint(1, min(precision, longest))
        digits = "".join(rng.choices("0123456789999", k=min(length, 15))).ljust(length, "0")
        texts.append(f"{rng.choice('+-')}{digits}E-{scale}")
    table = amounts(texts, precision, scale)
    write(path, table)
    assert run(path, "SELECT x FROM d") == [(text and float(text),) for text in texts]
    assert SQLSource(path).to_arrow() == table
    assert SQLSource(path, "SELECT x FROM d").to_arrow() == table
    assert SQLSource(path, page_by="x", page_size=300).to_arrow() == table.sort_by("x")


@pytest.mark.parametrize(
    ("text", "scale"),
    [("12345678901234.56", 2), ("-1000000000000001", 0), ("0.000000001234567890123456", 30)],
)
def test_more_digits_are_refused_and_text_keeps_them(path, text, scale):
    table = amounts(["1", text], scale=scale)
    with pytest.raises(SinkError, match=r"(?s)row 2, .*15 significant digits.*hint: .*text"):
        write(path, table)
    assert not path.exists()
    (ArrowSource(table) | CastTypes({"x": str})).write(SQLSink(path, "d"))
    assert SQLSource(path, schema=table.schema).to_arrow() == table


def test_a_numeric_column_does_not_change_the_last_digits(path):
    run(path, "CREATE TABLE d (x NUMERIC)")
    write(path, amounts(["0.50", "123456789012345000"]))
    assert run(path, "SELECT x FROM d") == [(0.5,), (123456789012345000,)]


@pytest.mark.parametrize("value", ["0.1 + 0.2", "0.125", "1e9", "'none'"])
def test_what_another_program_put_there_is_not_rounded(path, value):
    write(path, amounts(["1.10"], precision=9))
    run(path, f"INSERT INTO d VALUES ({value})")
    expected = [each for (each,) in run(path, "SELECT x FROM d")]
    if value == "'none'":
        expected = list(map(str, expected))
    assert [row["x"] for row in SQLSource(path)] == expected


def test_a_filter_is_exact(path):
    write(path, amounts(["0.10", "0.09"]))
    just_under = Decimal("0.0" + "9" * 20)
    assert (SQLSource(path) | FilterRows(col("x") > just_under)).collect() == [
        {"x": Decimal("0.10")}
    ]


def test_a_column_of_decimal_text_takes_any_number_of_digits(path):
    run(path, "CREATE TABLE d (x DECIMAL_TEXT(38, 2))")
    table = amounts(["123456789012345678.25", "1.10"])
    write(path, table)
    assert run(path, "SELECT x FROM d") == [("123456789012345678.25",), ("1.10",)]
    assert SQLSource(path).to_arrow() == table
