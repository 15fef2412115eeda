"""The manual's table of what is missing is complete, and each difference is as it says."""

import datetime
import inspect
import re
from pathlib import Path

import pandas
import pyarrow as pa
import pytest
import tamis.frame as pd
from parity import MIXED, assert_same, call, each
from tamis import CastError, PlanError

PAGE = Path(__file__).resolve().parents[2] / "docs" / "frames.md"


def lacking(*makers):
    """The members of pandas' classes that ours do not have."""
    pairs = [(make(MIXED), make(pd.from_pandas(MIXED))) for make in makers]
    found = [set(dir(type(theirs))) - set(dir(type(ours))) for theirs, ours in pairs]
    return {name for names in found for name in names if not name.startswith("_")}


@pytest.mark.skipif(not pandas.__version__.startswith("3.1."), reason="the manual names 3.1")
def test_the_table_lists_every_missing_member():
    section = PAGE.read_text(encoding="utf-8").split("## What is supported")[1].split("\n##")[0]
    rows = re.findall(r"^\| ([^|]+?) \| (`.*) \|$", section, re.MULTILINE)
    functions = {name for name in pandas.__all__ if inspect.isfunction(getattr(pandas, name))}
    assert {owner: set(re.findall(r"`(\w+)`", names)) for owner, names in rows} == {
        "Functions": functions - set(dir(pd)),
        "DataFrame": lacking(lambda d: d),
        "Series": lacking(lambda d: d.i),
        "Groups and resamplers": lacking(
            lambda d: d.groupby("k"), lambda d: d.groupby("k").i, lambda d: d.resample("YE", on="t")
        ),
        "Windows": lacking(
            lambda d: d.i.rolling(2), lambda d: d.i.expanding(), lambda d: d.i.ewm(2)
        ),
        "Accessors": lacking(
            lambda d: d.s.str, lambda d: d.t.dt, lambda d: d.k.astype("category").cat
        ),
    }


def test_reading_keeps_what_was_written():
    frame = pd.read_csv(b"code,country,n\n007,NA,1\n12,FR,NA\n").collect()
    assert frame.code.tolist() == ["007", "12"]
    assert frame.country.tolist() == ["NA", "FR"]
    assert frame.n.isna().tolist() == [False, True]
    quoted = b'a,b\n"",+7\nx,8\n'
    assert pd.read_csv(quoted).fillna("-").to_dict("list") == {"a": ["-", "x"], "b": ["+7", "8"]}
    assert pd.read_csv(quoted, keep_default_na=False).a.tolist() == ["", "x"]


@pytest.mark.parametrize(("number", "dtype"), [(2**53, "float64"), (2**53 + 1, "Int64")])
def test_integers_with_nulls_are_never_rounded(number, dtype):
    shifted = pd.from_arrow(pa.table({"n": [number, 1]})).n.shift().collect()
    assert shifted.dtype == dtype
    assert int(shifted[1]) == number


@pytest.mark.parametrize(
    "compute",
    [
        lambda n: (n + n).collect(),
        lambda n: (n * 2).collect(),
        lambda n: (n**2).collect(),
        lambda n: n.sum(),
        lambda n: n.groupby(n).sum().collect(),
        lambda n: n.cumsum().collect(),
        lambda n: n.astype("int8").collect(),
        lambda n: ((n // 2**56).astype("int8") * 2).collect(),
        lambda n: (2 - n.rank(method="first")).astype("uint8").diff().collect(),
        lambda n: pd.to_numeric(n.astype(str) + "00", errors="coerce").collect(),
    ],
)
def test_overflow_raises(compute):
    with pytest.raises(CastError):
        compute(pd.Series([2**62, 2**62], name="n"))


@each(
    [
        lambda d: d.sum(),
        lambda d: (-d).sum(),
        lambda d: d.to_frame().sum(),
        lambda d: d.groupby(d).sum().collect(),
    ]
)
def test_a_sum_of_durations_that_overflows_raises(body):
    spans = pd.Series([2**62] * 4).astype("timedelta64[ns]")
    assert spans.limit(1).sum() == spans.mean() == pandas.Timedelta(2**62)
    with pytest.raises(CastError, match="overflow"):
        body(spans)


def test_the_differences_fit_on_one_screen():
    section = PAGE.read_text(encoding="utf-8").split("## Differences from pandas")[1]
    lines = section.split("\n##")[0].strip().splitlines()
    assert len(lines) <= 25
    assert max(map(len, lines)) <= 115


@each(
    [
        lambda d: d.day == "2024-02-29",
        lambda d: d.day > "2024",
        lambda d: d.day == pandas.Timestamp("2024-02-29"),
        lambda d: d.day.isin(["2024-02-29"]),
        lambda d: d.day.dt.month == 2,
        lambda d: d.n.isin(d.set_index("day").loc["2024"].n),
        lambda d: d.n == d.resample("YS", on="day").n.sum().iloc[-1],
    ]
)
def test_dates_of_arrow_also_stand_for_text_and_datetimes(body):
    days = [datetime.date(2023, 1, 5), datetime.date(2024, 2, 29)]
    assert body(pd.from_arrow(pa.table({"day": days, "n": [1, 2]}))).tolist() == [False, True]


def test_a_datetime_among_dates_keeps_its_time():
    noon = pandas.Timestamp("2024-03-01 12:00")
    days = pd.from_arrow(pa.table({"day": [datetime.date(2024, 2, 29), None]})).day
    assert days.fillna(noon).tolist() == [pandas.Timestamp("2024-02-29"), noon]


def test_every_sort_is_stable():
    table = pandas.DataFrame({"key": [1, 0] * 50, "n": range(100)})
    assert_same(pd.from_pandas(table).sort_values("key"), table.sort_values("key", kind="stable"))


SMALL = pandas.DataFrame(
    {
        "i": [3, 1, 3],
        "b": [True, False, True],
        "s": ["1,000", "7", "7"],
    }
)


@each(
    [
        lambda d: (d.nlargest(3, ["i", "b"], keep="last").s, ["7", "1,000", "7"], "str"),
        lambda pd, d: (pd.to_numeric(d.s), [1000, 7, 7], "float64"),
        lambda pd: (pd.to_numeric(pd.Series(["(5)"])), [-5], "float64"),
        lambda pd: (pd.concat([pd.read_csv(b"a\n"), pd.read_csv(b"a\n1\n")]).a, [1], "int64"),
    ]
)
def test_listed_differences(body):
    series, values, dtype = call(body, pd, pd.from_pandas(SMALL))
    found = series.collect()
    assert (found.tolist(), found.dtype) == (values, dtype)


def test_a_clash_that_only_a_late_value_shows_is_raised_by_the_run():
    less = pd.read_csv(b"n\n" + b"1\n" * 500_000 + b"many\n").n - 1
    with pytest.raises(PlanError, match='"n"'):
        less.collect()


def test_dates_are_never_guessed():
    with pytest.raises(CastError, match="dayfirst"):
        pd.to_datetime("03/04/2024")


def test_sql_divides_integers_as_integers():
    assert pd.connect().sql("SELECT 7 / 2 AS n").collect().n.tolist() == [3]
