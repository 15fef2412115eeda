"""Whatever pandas can hold, a frame can."""

import datetime
import decimal
import enum
import gc
import weakref

import numpy as np
import pandas
import pytest
import tamis.frame as pd
from parity import assert_same, call, each


class Colour(enum.Enum):
    RED = "red"


def objects(*items):
    return pandas.Series(items, dtype=object)


LISTS = [
    [1, "a", 2.5, None],
    [True, 1, "x"],
    [(1, 2), (1.0, 2), None],
    [{"a": 1}, {"b": 2}],
    [{"a": 1}, {"a": 2}],
    [[1, 2], [], None],
    [[1, "a"], 3],
    [[1, 2.5], [3]],
    [{1}, frozenset()],
    [decimal.Decimal("1.5"), 2],
    [decimal.Decimal("1.5"), decimal.Decimal("2.5")],
    [datetime.date(2024, 1, 2), None],
    [datetime.time(1, 2), datetime.time(3, 4)],
    [datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2, 3)],
    [pandas.Timestamp("2024-01-01", tz="UTC"), pandas.Timestamp("2024-01-01", tz="Asia/Tokyo")],
    [pandas.Timestamp("2024-01-01"), pandas.NaT],
    [pandas.Period("2024-01"), pandas.Period("2024-03")],
    [pandas.Period("2024-01"), pandas.Period("2024")],
    [pandas.Interval(0, 1), pandas.Interval(1, 2)],
    [1 + 2j, 3j],
    [np.dtype("int64"), np.dtype("float64")],
    [Colour.RED, Colour.RED],
    ["\ufdd0i5", 5],
    ["a", float("nan")],
    ["a", None],
    [1, 2],
    [1, 2.5],
    [1.0, 2],
    [True, None],
    [True, False],
    [b"a", b"b"],
]


@pytest.mark.parametrize("items", LISTS, ids=repr)
def test_values_come_back_as_they_were(items):
    for given in (items, objects(*items)):
        expected, actual = pandas.Series(given), pd.Series(given).collect()
        assert actual.dtype == expected.dtype
        assert repr(actual.dropna().tolist()) == repr(expected.dropna().tolist())
        assert actual.isna().tolist() == expected.isna().tolist()


INDEXES = [
    pandas.date_range("2024-01-01", periods=3, freq="ME", name="t"),
    pandas.timedelta_range("1h", periods=3, freq="2h"),
    pandas.period_range("2024-01-01", periods=3, freq="W"),
    pandas.interval_range(0, 3),
    pandas.CategoricalIndex(["b", "a", "b"], ["b", "z", "a"], ordered=True),
    pandas.CategoricalIndex(pandas.cut([1, 5, 9], 2)),
    pandas.CategoricalIndex(["b", 1, "b"]),
    pandas.Index([(1, 2), (3, 4), (5,)], tupleize_cols=False),
    pandas.Index([1, "All", 2.5]),
    pandas.Index(["a", "b", "c"], dtype=object),
    pandas.Index([3, 1, 2], dtype="int32"),
    pandas.MultiIndex.from_arrays([["a", "b", "c"]]),
    pandas.MultiIndex.from_arrays(
        [[1, "All", 1], pandas.period_range("2024", periods=3, freq="Y")]
    ),
]


@pytest.mark.parametrize("index", INDEXES, ids=lambda index: str(index.dtype))
def test_labels_come_back_as_they_were(index):
    table = pandas.DataFrame({"n": range(3), "same": index.to_flat_index()}, index)
    for change in (lambda d: d, lambda d: d[d.n > 0]):
        pandas.testing.assert_frame_equal(change(pd.from_pandas(table)).collect(), change(table))


@pytest.mark.parametrize("index", INDEXES[2:-2], ids=lambda index: str(index.dtype))
def test_column_labels_come_back_as_they_were(index):
    table = pandas.DataFrame([[1, 2, 3]], columns=index)
    assert pd.from_pandas(table).columns.tolist() == index.tolist()
    if index.dtype == "category":
        assert pd.from_pandas(table).columns.dtype == index.dtype


def test_a_frequency_goes_when_the_labels_no_longer_fit_it():
    series = pd.Series(pandas.Series([1, 0, 1, 1], pandas.date_range("2024-01-01", periods=4)))
    assert series.index.freq == "D"
    assert series[series > 0].index.freq is None


TABLE = pandas.DataFrame(
    {
        "n": [3, 1, 2, 5, 4, 0],
        "o": [2, "a", (1, 2), None, 2, 2.5],
        "k": [2, "b", "a", 10, "b", 2],
    }
)


@each(
    [
        lambda d: d[d.n > 1],
        lambda d: d.sort_values("n"),
        lambda d: d.o.shift(),
        lambda d: d.o.ffill(),
        lambda d: d.o.isna(),
        lambda d: d.dropna(),
        lambda d: d.o.count(),
        lambda d: d.o.nunique(),
        lambda d: d.o != "a",
        lambda d: d.o == d.k,
        lambda d: d.drop_duplicates("o"),
        lambda d: d.groupby("k").n.sum(),
        lambda d: d.groupby("k").o.first(),
        lambda d: d.merge(d[["n", "k"]], on="n"),
        lambda d: d.set_index("k").sort_values("n"),
        lambda d: d[d.n.isin([3, 4, 0])].o.sum(),
        lambda d: d.to_csv(),
        lambda d: d.dtypes,
        lambda pd, d: pd.concat([d, d]),
        lambda pd, d: pd.concat([pd.Series([[1, 2], []]), d.n]),
        lambda pd: pd.Series([pandas.Interval(0, 1)]).reindex([0, 1]),
    ]
)
def test_objects_are_carried_along(body):
    assert_same(call(body, pd, pd.from_pandas(TABLE)), call(body, pandas, TABLE))


@each(
    [
        lambda d: d.o == 2.0,
        lambda d: d.o.isin([2, "a"]),
        lambda d: d.o.fillna(0),
        lambda d: d.o.where(d.n > 2, "low"),
        lambda d: d.o.where(d.n > 2, d.n),
    ]
)
def test_objects_are_compared_and_replaced(body):
    assert_same(call(body, pd, pd.from_pandas(TABLE)), call(body, pandas, TABLE))


@each(
    [
        lambda d: d.o.sum(),
        lambda d: d.o.max(),
        lambda d: (d.o + 1).collect(),
        lambda d: d.o.cumsum(),
        lambda d: d.to_arrow(),
        lambda d: d.to_parquet(),
    ]
)
def test_no_code_is_computed_with_or_written(body):
    with pytest.raises(pd.UnsupportedTypeError, match="'o'"):
        body(pd.from_pandas(TABLE))


def test_equal_objects_of_two_types_are_not_made_two_groups():
    with pytest.raises(pd.UnsupportedOperationError, match="equal objects"):
        pd.Series(objects(1, 1.0, "a")).value_counts()


def test_objects_live_as_long_as_a_frame_needs_them():
    class Thing:
        pass

    thing = Thing()
    alive = weakref.ref(thing)
    kept = pd.Series([thing, 1]).shift().persist()
    del thing
    gc.collect()
    assert kept.collect()[1] is alive()
    del kept
    gc.collect()
    assert alive() is None


def test_levels_keep_the_order_that_pandas_lists_them_in():
    wide = pandas.DataFrame([[1, 2], [3, 4]], ["z", "a"], ["y", "b"])
    assert_same(pd.Series(wide.stack()).unstack(), wide)
