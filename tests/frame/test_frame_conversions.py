"""Times with offsets and nanoseconds, the truth of nulls, and bins, against pandas."""

import io
import random

import numpy as np
import pandas
import pyarrow as pa
import pytest
import tamis
import tamis.frame as pd
from parity import MIXED, assert_same, both, call, check, each

TIMES = [
    ["2025-03-31T23:30-05:00", None, "2025-12-31T19:00-05:00"],
    [None, "2025-04-01 00:15:00+05:45"],
    ["2025-03-31T23:30:00Z", "2025-04-01T00:00:00Z"],
    ["2025-03-31 23:30:00.123456789", "2025-03-31 23:30:00.000000001"],
    ["2025-03-31 23:30:00.5", "2025-03-31 23:30:00.1234567"],
    ["2025-03-31T23:30:00.123456789+01:00"],
]


@pytest.mark.parametrize("times", TIMES, ids=str)
@each(
    [
        lambda t: (t, t.dt.day, t.dt.hour, t.dt.date.dropna(), t.max()),
        lambda t: (t.dt.normalize(), t.dt.floor("h"), t.dt.strftime("%d %H:%M")),
        lambda t: (t >= "2025-04-01", t.sort_values().dt.month, t.dropna().dt.day.mode()),
        lambda t: t.dt.floor("s").astype(str),
    ]
)
def test_times_keep_their_offset_and_nanoseconds(times, body):
    ours, theirs = (library.to_datetime(library.Series(times)) for library in (pd, pandas))
    assert_same(body(ours), body(theirs))


@pytest.mark.parametrize("times", TIMES, ids=str)
def test_other_ways_to_convert_them(times, every_tuning):
    text = "t,n\n" + "".join(f"{time or ''},1\n" for time in times)

    def body(pd):
        table = pd.read_csv(io.StringIO(text))
        return (
            pd.read_csv(io.StringIO(text), parse_dates=["t"]),
            pd.to_datetime(table.drop_duplicates().t, errors="coerce"),
            pd.to_datetime(table.t, utc=True),
            pd.to_datetime(table.groupby("t").n.sum().reset_index().t),
            str(pd.to_datetime(times[-1])),
        )

    assert_same(body(pd), body(pandas))


def test_an_offset_that_a_format_reads():
    def body(pd):
        return pd.to_datetime(pd.Series(["31/03/2025 23:30 -0500"]), format="%d/%m/%Y %H:%M %z")

    assert_same(body(pd), body(pandas))


@pytest.mark.parametrize("errors", ["raise", "coerce"])
def test_several_offsets_need_utc(errors):
    times = ["2025-01-31T23:30-05:00", "2025-07-31T23:30-04:00"]
    with pytest.raises(ValueError, match="utc=True"):
        pandas.to_datetime(pandas.Series(times), errors=errors)
    with pytest.raises(tamis.CastError, match="utc=True"):
        pd.to_datetime(pd.Series(times), errors=errors).collect()
    assert_same(*(one.to_datetime(one.Series(times), utc=True) for one in (pd, pandas)))


def test_late_nanoseconds_are_neither_rounded_nor_null():
    times = pd.Series(["2025-01-31 10:00:00.5"] * 100 + ["2025-01-31 10:00:00.123456789"])
    with pytest.raises(tamis.CastError, match="123456789"):
        pd.to_datetime(times, errors="coerce").collect()
    assert times.astype("datetime64[ns]").iloc[-1].nanosecond == 789


@pytest.mark.parametrize("unit", ["s", "ms", "us"])
@pytest.mark.parametrize("convert", ["to_datetime", "to_timedelta"])
def test_fractions_of_a_unit(convert, unit):
    numbers = [1 / 3, -1 / 3, None, 2.0, 1700000000.123]
    assert_same(*(getattr(one, convert)(one.Series(numbers), unit=unit) for one in (pd, pandas)))


FLAGS = pa.table({"b": [True, None, False], "n": [1, None, 0], "s": ["x", None, ""]})


@each(
    [
        lambda pd: pd.Series([True, None, False]),
        lambda pd: pd.Series([True, np.nan, False]),
        lambda pd: pd.Series([None, None]),
        lambda pd: pd.Series(["x", None, ""]),
        lambda pd: pd.DataFrame({"b": [True, None], "n": [0, 1]}).assign(none=None),
        lambda pd: pd.DataFrame({"b": [True, None], "n": [2, 1]}).sort_values("n"),
        lambda pd: pd.read_csv(io.StringIO("b,n\nTrue,1\n,\n")),
        lambda pd: pd.read_parquet(io.BytesIO(FLAGS.to_pandas().to_parquet())),
    ]
)
def test_none_is_false_and_nan_is_true(body):
    assert_same(body(pd).astype(bool), body(pandas).astype(bool))


def test_nones_of_pandas_and_arrow():
    table = FLAGS.to_pandas().assign(o=pandas.Series(["x", None, ""], dtype=object))
    assert_same(pd.from_pandas(table).astype(bool), table.astype(bool))
    assert_same(pd.from_arrow(FLAGS).persist().astype(bool), FLAGS.to_pandas().astype(bool))
    with pytest.raises(pd.UnsupportedOperationError, match="fillna"):
        pd.from_arrow(FLAGS).b.shift().astype(bool)


@each(
    [
        lambda d: d.k.astype("category").fillna("typo"),
        lambda d: d.k.astype("category").where(d.b, "typo"),
        lambda d: d.k.astype("category").shift(fill_value="typo"),
    ]
)
def test_a_misspelt_category_is_an_error(body):
    for table in both(MIXED):
        with pytest.raises(TypeError, match="categor"):
            body(table).to_csv()


@each(
    [
        lambda pd: (pd.qcut(np.arange(10), 4), pd.qcut([5, 1, 9, 3], 2, labels=False)),
        lambda pd: (pd.cut(np.array([1.5, 7, np.nan]), 3), pd.cut([1, 5, 9], [0, 5, 8])),
        lambda pd: pd.cut(pandas.Series([1, 9], ["a", "b"], name="n"), 2, labels=["low", "high"]),
        lambda pd, d: (pd.qcut(d.g, 10, duplicates="drop"), pd.qcut(d.f, (0, 0.5, 1))),
        lambda pd, d: (pd.qcut(d.id, 3, retbins=True), pd.cut(d.f, 3, False, None, True)),
        lambda pd, d: pd.cut(d.i, [-7, 0, 3], include_lowest=True),
        lambda pd, d: pd.cut(d.f, [-np.inf, 0, np.inf], labels=False),
        lambda pd, d: pd.cut(d.id, np.arange(-1, 1500) / 8, labels=False),
    ]
)
def test_bins(body):
    check(body, *both(MIXED))


@pytest.mark.parametrize("seed", range(12))
def test_values_on_the_edge_of_a_quantile(seed):
    draws = random.Random(seed)
    count = draws.randint(2, 13)
    values = draws.sample(range(100), count * draws.randint(1, 5) + 1)
    assert_same(*(one.qcut(np.array(values), count, labels=False) for one in (pd, pandas)))


@each([lambda pd, d: pd.qcut(d.g, 10), lambda pd, d: pd.cut(d, 2), lambda pd: pd.qcut(3, 2)])
def test_bad_bins(body):
    for library, table in zip((pandas, pd), both(MIXED[["g", "i"]]), strict=True):
        with pytest.raises((ValueError, TypeError)):
            call(body, library, table)
