"""Dates, and integers and booleans with nulls, have the dtypes that pandas reads them in."""

import datetime
import io

import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tamis.frame as pd
from parity import MIXED, assert_same, both, call, check, each
from pyarrow import feather
from tamis.frame.errors import UnsupportedOperationError

LEAP, EARLY = datetime.date(2024, 2, 29), datetime.date(2023, 1, 5)
TABLE = pa.table(
    {
        "day": [LEAP, EARLY, None, LEAP],
        "due": [EARLY, EARLY, LEAP, LEAP],
        "k": [1, 2, 2, 1],
        "n": [5, 6, 7, None],
        "b": [True, False, True, None],
    }
)


@pytest.fixture(params=["parquet", "feather", "arrow", "saved by pandas"])
def tables(request, tmp_path):
    path = tmp_path / "table"
    if request.param == "arrow":
        return TABLE.to_pandas(), pd.from_arrow(TABLE)
    if request.param == "feather":
        feather.write_feather(TABLE, path)
        return pandas.read_feather(path), pd.read_feather(path)
    if request.param == "parquet":
        pq.write_table(TABLE, path)
    else:
        TABLE.to_pandas().to_parquet(path)
    return pandas.read_parquet(path), pd.read_parquet(path)


@each(
    [
        lambda d: d,
        lambda d: d.head(2),
        lambda d: d[d.n.notna()],
        lambda d: d.iloc[:0].dtypes,
        lambda d: d.groupby("n").k.sum(),
        lambda d: d[d.k == 2].groupby("due").n.sum(),
        lambda d: d.set_index("due").loc[LEAP],
        lambda d: (d.due.min(), d.due == LEAP, d.due.isin([EARLY])),
        lambda d: d.due + pandas.Timedelta(hours=36),
        lambda d: d.due - pandas.Timedelta(hours=36),
        lambda d: d.due + pandas.Timedelta(hours=-36),
        lambda d: d.due + pandas.DateOffset(months=1),
        lambda d: d.due - LEAP,
        lambda d: (d.due - LEAP) / pandas.Timedelta(days=1),
        lambda pd, d: pd.to_timedelta(d.due - LEAP),
        lambda pd, d: pd.to_datetime(d.day),
        lambda pd, d: pd.concat([d.day, d.day]),
    ]
)
def test_columns_of_arrow(body, tables):
    check(body, *tables)


@pytest.mark.parametrize("filters", [None, [("k", "<", 10)]])
def test_the_footers_tell_of_a_late_null(tmp_path, filters):
    count = 3000
    for name, last in (("a", 1), ("b", None)):
        table = pa.table({"k": range(count), "n": [1] * (count - 1) + [last]})
        pq.write_table(table, tmp_path / f"{name}.parquet", row_group_size=500)
    ours, theirs = (one.read_parquet(tmp_path, filters=filters) for one in (pd, pandas))
    assert_same(ours.head(), theirs.head())


@pytest.mark.parametrize("n", [[1, 2], [1, None]])
def test_parquet_without_statistics(tmp_path, n):
    pq.write_table(pa.table({"n": n}), path := tmp_path / "a.parquet", write_statistics=False)
    assert_same(pd.read_parquet(path).head(1), pandas.read_parquet(path).head(1))


def test_a_column_that_one_file_lacks_has_nulls(tmp_path):
    pq.write_table(pa.table({"k": range(2000), "n": range(2000)}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"k": [1]}), tmp_path / "b.parquet")
    assert_same(pd.read_parquet(tmp_path).head(), pandas.read_parquet(tmp_path).head())


def test_a_table_tells_of_a_late_null():
    table = pa.table({"n": [1] * 2000 + [None]})
    assert_same(pd.from_arrow(table).head(), table.to_pandas().head())


def test_booleans_with_gaps_in_json_are_floats():
    text = '{"a": true, "b": true}\n{"a": null, "b": false}\n{"a": false, "b": true}\n'
    assert_same(*(one.read_json(io.StringIO(text), lines=True) for one in (pd, pandas)))


@each(
    [
        lambda d: d.groupby(d.t.dt.year).i.sum(),
        lambda d: d.assign(month=d.t.dt.month).groupby(["g", "month"]).size(),
        lambda d: d.assign(year=d.t.ffill().dt.year).groupby("year").size(),
    ]
)
def test_a_nat_makes_floats_of_a_key(body):
    check(body, *both(MIXED))
    text = MIXED[["t", "i", "g"]].to_csv(index=False)
    check(body, *(one.read_csv(io.StringIO(text), parse_dates=["t"]) for one in (pandas, pd)))


def test_dayfirst_is_refused_where_pandas_would_swap_an_iso_date():
    def read(library, day, **options):
        text = io.StringIO(f"a,b\n{day},03/04/2024\n")
        return library.read_csv(text, parse_dates=["a", "b"], dayfirst=True, **options)

    with pytest.raises(ValueError, match="ISO8601"):
        read(pd, "2024-03-04")
    assert read(pd, "2024-03-04", date_format={"a": "ISO8601"}).a.dt.month.tolist() == [3]


@each([lambda d: d.t.corr(d.i), lambda d: d.i.cov(d.t)])
def test_a_correlation_with_a_nat_is_refused(body):
    with pytest.raises(UnsupportedOperationError, match="dropna"):
        call(body, pd, pd.from_pandas(MIXED))


@pytest.mark.parametrize("dtype", ["str", object])
@pytest.mark.parametrize("method", ["upper", "lower", "title", "capitalize", "swapcase"])
def test_case_of_unusual_letters(method, dtype):
    words = pandas.DataFrame({"s": ["ﬁn ßa", "ßİİ", "ΟΔΟΣ ΟΔΟΣ", "aᾳᾀ", "a中b", None]}, dtype=dtype)
    check(lambda d: getattr(d.s.str, method)(), *both(words))
