"""Numbers and dates that were left as text give the result of their values, or an error."""

import io

import duckdb
import numpy as np
import pandas
import pyarrow as pa
import pytest
import tamis.frame as pd
from tamis import CastError

SIGNED = b"k,a,b\n1,+8,+10\n2,+10,+2\n3,+0,+9\n4,+9,+30\n"
PADDED = b"k,a,b\n1,8,010\n2,10,2\n3,00,9\n4,9,30\n"

OPERATIONS = {
    ">": lambda df: df.a > df.b,
    "le": lambda df: df.a.le(df.b),
    "with a fill value": lambda df: df.a.gt(df.b, fill_value=df.b.iloc[0]),
    "query": lambda df: df.query("a > b").k,
    "a mask": lambda df: df[df.a < df.b].k,
    "the first rows of a mask": lambda df: df[df.a < df.b].k.head(3),
    "a value of its own": lambda df: df.a < df.a.iloc[1],
    "between": lambda df: df.a.between(df.b.iloc[1], df.b.iloc[3]),
    "the row before": lambda df: df.a > df.a.shift(),
    "after a merge": lambda df: df[["k", "a"]].merge(df[["k", "b"]]).query("a > b").k,
    "max of rows": lambda df: df[["a", "b"]].max(axis=1),
    "min of rows": lambda df: df[["a", "b"]].min(axis=1),
    "maximum": lambda df: np.maximum(df.a, df.b),
    "clip": lambda df: df.a.clip(upper=df.b),
    "+": lambda df: df.a + df.b,
    "+ after fillna": lambda df: df.a.fillna(df.b) + df.b,
    "a sort after where": lambda df: df.a.where(df.k < 4, df.b).sort_values(),
    "groups": lambda df: df.groupby("a").k.sum(),
    "the first group": lambda df: df.groupby("a").size().head(2),
    "mode": lambda df: df.a.mode(),
    "pivot_table": lambda df: df.pivot_table(index="a", values="k", aggfunc="sum").k,
    "a sorted merge": lambda df: df.merge(df[["a"]], on="a", sort=True).k,
    "an outer merge": lambda df: df.merge(df[["a"]], how="outer").k,
    "an outer join": lambda df: (
        df.set_index("a").join(df.set_index("a").k.rename("j"), how="outer").j
    ),
    "categories": lambda df: df.a.astype("category").cat.codes,
    "a sort of categories": lambda df: df.astype({"a": "category"}).sort_values("a").k,
    "astype(bool)": lambda df: df.a.astype(bool),
    "all": lambda df: df.groupby("k").a.all(),
    "a sort after ffill": lambda df: df.a.ffill().sort_values(),
    "all of rows": lambda df: df[["a", "b"]].all(axis=1),
}
WITH_NUMBERS = {
    "replace": lambda df: df.a.replace({0: 5}),
    "isin": lambda df: df[["a"]].isin([0]).a,
    "numeric_only across": lambda df: df.sum(axis=1, numeric_only=True),
}


def as_pandas(data, **options):
    return pandas.read_csv(io.BytesIO(data), **options)


@pytest.mark.parametrize("data", [SIGNED, PADDED], ids=["signed", "padded"])
@pytest.mark.parametrize("name", [*OPERATIONS, *WITH_NUMBERS])
def test_a_frame_refuses_what_pandas_does_with_numbers(name, data):
    operation = {**OPERATIONS, **WITH_NUMBERS}[name]
    with pytest.raises(CastError, match="another as numbers"):
        operation(pd.read_csv(data)).tolist()


@pytest.mark.parametrize("name", OPERATIONS)
def test_both_hints_give_pandas_result(name):
    operation, frame = OPERATIONS[name], pd.read_csv(SIGNED)
    numbers = frame.assign(a=pd.to_numeric(frame.a), b=pd.to_numeric(frame.b))
    assert operation(numbers).tolist() == operation(as_pandas(SIGNED)).tolist()
    if name not in ("maximum", "all of rows"):
        as_text = operation(as_pandas(SIGNED, dtype={"a": str, "b": str})).tolist()
        assert operation(pd.read_csv(SIGNED, dtype={"a": str, "b": str})).tolist() == as_text


@pytest.mark.parametrize(
    "name", [">", "a mask", "max of rows", "+", "groups", "a sorted merge", "astype(bool)"]
)
def test_one_word_makes_a_column_text(name):
    data = SIGNED + b"".join(b"%d,+1,+1\n" % k for k in range(5, 200)) + b"200,x,y\n"
    operation = OPERATIONS[name]
    assert operation(pd.read_csv(data)).tolist() == operation(as_pandas(data)).tolist()


@pytest.mark.parametrize("name", [">", "a mask", "the first rows of a mask", "+", "groups"])
def test_a_late_leading_zero_is_noticed(name):
    data = b"k,a,b\n" + b"1,9,10\n" * 70_000 + b"2,010,09\n"
    with pytest.raises(CastError, match="another as numbers"):
        OPERATIONS[name](pd.read_csv(data)).tolist()


@pytest.mark.parametrize(
    "operation",
    [
        lambda df: df.a > df.b,
        lambda df: df.a < df.b.iloc[1],
        lambda df: df.a.astype(bool),
        lambda df: df.groupby("a", sort=False).k.sum(),
        lambda df: df.k.groupby(df.a).transform("sum"),
        lambda df: df.a.value_counts(),
        lambda df: df.merge(df, on="a").k_x,
        lambda df: df.merge(df, on="b", how="outer").k_x,
        lambda df: df.b.astype("category").cat.codes,
    ],
)
def test_what_is_the_same_for_text_is_allowed(operation):
    data = b"k,a,b\n1,+10,+11\n2,+9,+99\n3,+30,+20\n"
    assert operation(pd.read_csv(data)).tolist() == operation(as_pandas(data)).tolist()


def test_codes_are_joined_by_what_is_meant_for_text():
    frame, expected = pd.read_csv(PADDED), as_pandas(PADDED, dtype=str)
    assert frame.a.str.cat(frame.b).tolist() == expected.a.str.cat(expected.b).tolist()
    assert (frame.a + "-" + frame.b).tolist() == (expected.a + "-" + expected.b).tolist()
    assert (frame.a.astype(str) + frame.b).tolist() == (expected.a + expected.b).tolist()


def test_numeric_only_leaves_out_codes_but_not_signed_numbers():
    assert pd.read_csv(PADDED).sum(numeric_only=True).to_dict() == {"k": 10}
    with pytest.raises(CastError, match="numeric_only"):
        pd.read_csv(SIGNED).sum(numeric_only=True)
    with pytest.raises(CastError, match="numeric_only"):
        pd.read_csv(b"k,a\n1,0.12345678901234567890\n").groupby("k").sum(numeric_only=True)


@pytest.mark.parametrize("ascending", [None, "False", [None]])
def test_a_direction_is_true_or_false(ascending):
    for frame in (as_pandas(SIGNED), pd.read_csv(SIGNED)):
        with pytest.raises(ValueError, match="ascending"):
            frame.sort_values("k", ascending=ascending)


AMOUNTS = b'k,a,b\n1,"1,200.50",950.00\n2,30.00,"4,000.00"\n'
DAYS = b"k,a,b\n1,03/01/2024,25/12/2023\n2,25/12/2023,14/02/2024\n"
BETWEEN_COLUMNS = [
    "SELECT k FROM t WHERE a > b",
    "SELECT a <= b FROM t",
    "SELECT k FROM t WHERE k > 0 AND a NOT BETWEEN b AND b",
    "SELECT greatest(a, b) FROM t",
    "SELECT least(a, a, b) FROM t",
    "SELECT k FROM t WHERE coalesce(a, b) > b",
    "SELECT k FROM t WHERE CASE WHEN k > 0 THEN a END > b",
    "SELECT k FROM (SELECT k, a AS x, b AS y FROM t) WHERE x > y",
    "SELECT x.k FROM t AS x JOIN t AS y ON x.a > y.b",
    "SELECT k FROM t WHERE a > (SELECT b FROM t WHERE k = 1)",
    "SELECT k FROM t AS x WHERE EXISTS (SELECT 1 FROM t AS y WHERE y.k = x.k AND y.b < x.a)",
    "SELECT k FROM t GROUP BY k HAVING first_value(a) > first_value(b)",
    "SELECT k FROM t WHERE a > ALL (SELECT b FROM t)",
    "SELECT max(trim(a)) FROM t",
    "SELECT a > lag(a) OVER (ORDER BY k) FROM t",
]


def query(text, data, **options):
    session = pd.connect()
    session.register("t", session.read_csv(data, **options))
    return session.sql(text).to_arrow().column(0).to_pylist()


def in_duckdb(text, table):
    with duckdb.connect(config={"enable_external_access": False}) as connection:
        connection.register("t", table)
        return [row[0] for row in connection.execute(text).fetchall()]


@pytest.mark.parametrize("data", [AMOUNTS, DAYS], ids=["amounts", "days"])
@pytest.mark.parametrize("text", BETWEEN_COLUMNS)
def test_sql_does_not_compare_columns_of_values_as_text(text, data):
    with pytest.raises(CastError, match="one result as text"):
        query(text, data)


@pytest.mark.parametrize(
    ("condition", "data"),
    [
        ("a > '500'", AMOUNTS),
        ("'500' < a", AMOUNTS),
        ("a BETWEEN '100' AND '2000'", AMOUNTS),
        ("a > '2024-01-01'", DAYS),
        ("a < '20/01/2024'", DAYS),
        ("a > '2024-01-01 10:00'", b"k,a\n1,2024-01-01T09:00\n"),
        ("a <= '2024-01-01'", b"k,a\n1,2024-01-01 00:00:00\n"),
    ],
)
def test_sql_does_not_compare_values_with_a_constant_as_text(condition, data):
    with pytest.raises(CastError, match="one result as text"):
        query(f"SELECT k FROM t WHERE {condition}", data)


@pytest.mark.parametrize(
    ("condition", "data"),
    [
        ("CAST(a AS TEXT) > b", AMOUNTS),
        ("CAST(a AS TEXT) > '500'", AMOUNTS),
        ("a > '0'", AMOUNTS),
        ("a < 'A'", AMOUNTS),
        ("a > b", AMOUNTS + b"3,none,none\n"),
        ("a > b", b"k,a,b\n1,+10,+11\n2,+9,+8\n"),
        ("a BETWEEN '02000' AND '09999'", b"k,a\n1,02035\n2,10001\n"),
        ("a >= '2024-01-01' AND a < b", b"k,a,b\n1,2024-03-01,2024-04-01\n2,2023-12-31,\n"),
    ],
)
def test_sql_compares_as_text_where_that_is_meant_or_the_same(condition, data):
    text = f"SELECT k FROM t WHERE {condition} ORDER BY k"
    table = pa.Table.from_pandas(as_pandas(data, dtype={"a": str, "b": str}))
    assert query(text, data) == in_duckdb(text, table)


@pytest.mark.parametrize("values", ["$950.00 $1200.50", "9% 10%", "+950 +1200 N/A", "(5) (7)"])
def test_sql_knows_numbers_as_people_write_them(values):
    data = "\n".join(["a", *values.split()]).encode()
    with pytest.raises(CastError, match="another as numbers"):
        query("SELECT max(a) FROM t", data, keep_default_na=False)


@pytest.mark.parametrize("word", ["N/A", "NULL", "-", "?"])
@pytest.mark.parametrize("values", [("1", "2"), ("2024-01-01", "2024-02-01")])
@pytest.mark.parametrize(
    "text",
    [
        "SELECT max(a) FROM t",
        "SELECT a FROM t ORDER BY a DESC",
        "SELECT a FROM t WHERE a >= '{0}' OR a < '{0}'",
    ],
)
def test_sql_does_not_order_a_placeholder_among_values(text, values, word):
    data = f"k,a\n1,{values[0]}\n2,{word}\n3,{values[1]}\n".encode()
    with pytest.raises(CastError, match="means no value among"):
        query(text.format(values[0]), data, keep_default_na=False, dtype={"k": int})


def test_sql_orders_a_placeholder_among_words():
    data = b"k,a\n1,1\n2,N/A\n3,B\n"
    assert query("SELECT max(a) FROM t", data, keep_default_na=False) == ["N/A"]


@pytest.mark.parametrize(
    ("usual", "late", "constant"),
    [
        ("2024-01-01", "2024-1-5", "2024-06-01"),
        ("2024-01-01", "25/12/2024", "2030-06-01"),
        ("2024-01-01 08:00", "2024-01-01T09:00", "2024-01-01 10:00"),
        ("2024-01-01T08:00+00:00", "2024-01-01T09:00-05:00", "2024-01-01T10:00+00:00"),
    ],
)
def test_sql_looks_at_every_date_that_it_compares(usual, late, constant):
    text = f"SELECT count(*) FROM t WHERE a < '{constant}'"
    data = "k,a\n" + f"1,{usual}\n" * 100
    assert query(text, data.encode()) == [100]
    with pytest.raises(CastError, match="another as dates"):
        query(text, f"{data}2,{late}\n".encode())


@pytest.mark.parametrize("shift", ["a << 2", "a << 1", "1 << 64", "a << -1", "-a << 2"])
def test_a_shift_to_the_left_does_not_wrap(shift):
    with pytest.raises(duckdb.OutOfRangeException):
        in_duckdb(f"SELECT {shift} FROM t", pa.table({"a": [2**62]}))
    with pytest.raises(CastError):
        query(f"SELECT {shift} FROM t", b"a\n%d\n" % 2**62)


@pytest.mark.parametrize("shift", ["a << 3", "a << b", "a >> 1", "a >> 64", "a >> (b * 40)"])
def test_shifts_that_fit_are_those_of_duckdb(shift):
    text, table = f"SELECT {shift} FROM t", pa.table({"a": [5, 2**40, None], "b": [0, 2, 1]})
    assert query(text, b"a,b\n5,0\n%d,2\n,1\n" % 2**40) == in_duckdb(text, table)
