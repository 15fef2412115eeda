"""Resampling, frequencies, periods, zones, offsets, and merges on the nearest key."""

import datetime

import numpy as np
import pandas
import pytest
from pandas import offsets
from parity import both, cases, check, each, generated
from tamis.errors import CastError

pytestmark = pytest.mark.filterwarnings("ignore:.*(BDay|PeriodDtype.B.|vectorized|PeriodIndex)")

#: Uneven steps, through a leap day and a change of the clocks, and not in order.
_HOURS = [0, 7.5, 24, 31, 100.25, 700, 701, 1416, 1440, 1700.5, 2184, 2190, 2200, 5000, 50]
UNEVEN = pandas.DataFrame(
    {
        "t": pandas.Timestamp("2023-12-31") + pandas.to_timedelta(_HOURS, unit="h").as_unit("us"),
        "k": list("abababbbaababab"),
        "i": range(3, 18),
        "f": [1.5, None, 2, 8, -1, None, 3, 4.25, 0, 7, None, 2, 9, 1, 5],
    }
)


def uneven(bodies):
    @each(bodies)
    def test(body):
        check(body, *both(UNEVEN))

    return test


def by_time(d):
    return d.set_index("t")[["i", "f"]]


def in_order(d):
    return by_time(d).sort_index()


@pytest.mark.parametrize(
    "rule",
    [
        *("90min", "7h", "D", "10D", "B", "3B", "W", "2W-WED", "ME", "2ME", "MS", "BME", "BMS"),
        *("QE", "QS-FEB", "BQE", "YE-JAN", "10YS", "SMS", "WOM-3FRI"),
    ],
)
@pytest.mark.parametrize("sides", [{}, {"closed": "left", "label": "right"}, {"closed": "right"}])
def test_bins(rule, sides):
    check(lambda d: by_time(d).i.resample(rule, **sides).sum(), *both(UNEVEN))


test_resampling = uneven(
    [
        *(
            lambda d, name=name: getattr(by_time(d).resample("W"), name)()
            for name in [
                "mean",
                "median",
                "min",
                "max",
                "prod",
                "std",
                "sem",
                "count",
                "size",
                "nunique",
                "first",
                "last",
                "ohlc",
            ]
        ),
        *(
            lambda d, origin=origin: by_time(d).resample("17h", origin=origin).sum()
            for origin in ("epoch", "start", "end", "end_day", "2020-01-01 03:00")
        ),
        lambda d: by_time(d).resample("D", offset="6h").sum(min_count=1),
        lambda d: by_time(d).resample("ME").quantile(0.25),
        lambda d: d.resample("ME", on="t").k.count(),
        lambda d: d.resample("ME", on="t").mean(numeric_only=True),
        lambda d: d.set_index(["k", "t"]).resample("QE", level="t").sum(),
        lambda d: by_time(d).resample("ME").agg(["sum", "max"]),
        lambda d: by_time(d).resample("ME").agg({"i": "sum", "f": ["mean", "count"]}),
        lambda d: by_time(d).resample("ME").agg(total=("i", "sum")),
        lambda d: by_time(d).f.resample("ME").agg(lambda x: x.quantile(0.75)),
        lambda d: by_time(d).resample("ME").apply(len),
        lambda d: by_time(d).resample("QE").apply(lambda x: (x.i * x.f).sum()),
        lambda d: by_time(d).resample("ME").transform("mean"),
        lambda d: by_time(d).f.resample("QE").apply(lambda x: x.head(2)),
        lambda d: by_time(d).i.resample("QE").apply(list),
        lambda d: d.resample("QE", on="t").agg({"t": "max", "i": "sum"}),
        lambda d: by_time(d).i.resample("QE").agg({"total": "sum"}),
        lambda d: by_time(d).resample("YE").get_group(pandas.Timestamp("2023-12-31")),
        lambda d: by_time(d).resample("QE").groups,
        lambda d: by_time(d).tz_localize("Europe/Paris").resample("D").sum(),
        lambda d: by_time(d).tz_localize("Asia/Kolkata").resample("5h").sum(),
        lambda d: by_time(d).tz_localize("America/New_York").resample("ME").max(),
        lambda d: d.set_index(d.t - d.t.min()).i.resample("10D").sum(),
        lambda d: by_time(d).to_period("D").resample("M").sum(),
        lambda d: by_time(d).to_period("M").resample("Q-JAN").mean(),
        lambda d: d.set_index("t").groupby("k").resample("ME").sum(),
        lambda d: d.groupby("k").resample("10D", on="t").i.sum(),
        lambda d: d.set_index("t").groupby("k", sort=False).i.resample("ME").mean(),
        lambda d, pd: d.groupby(pd.Grouper(key="t", freq="ME")).i.sum(),
        lambda d, pd: d.groupby(["k", pd.Grouper(key="t", freq="2W")]).i.sum(),
    ]
)

test_resampling_nulls_and_no_rows = cases(
    [
        lambda d: d.resample("YE", on="t")[["i", "f"]].sum(),
        lambda d: d.set_index("t").f.resample("500D").count(),
    ]
)


def yearly(d):
    return by_time(d).groupby(level=0).sum().to_period("Y").groupby(level=0).sum()


test_more_rows = uneven(
    [
        lambda d: by_time(d).resample("D").asfreq(),
        lambda d: by_time(d).resample("D").asfreq(fill_value=0),
        lambda d: by_time(d).resample("B").ffill(),
        lambda d: by_time(d).resample("W-THU").ffill(),
        lambda d: by_time(d).resample("D").ffill(limit=2),
        lambda d: by_time(d).f.resample("12h").bfill(limit=3),
        lambda d: by_time(d).resample("12h").nearest(),
        lambda d: by_time(d).resample("D").interpolate(),
        lambda d: by_time(d).f.resample("D").interpolate("time"),
        lambda d: d.set_index("t").groupby("k").resample("D").ffill(),
        lambda d: yearly(d).resample("Q-MAR").ffill(),
        lambda d: yearly(d).resample("Q", convention="end").asfreq(),
        lambda d: yearly(d).resample("M").interpolate(),
        lambda d: yearly(d).asfreq("M", how="start"),
        lambda d: yearly(d).asfreq("B"),
        lambda d: in_order(d).asfreq("6h"),
        lambda d: in_order(d).asfreq("6h").ffill(),
        lambda d: in_order(d).iloc[1:].asfreq("B", method="ffill"),
        lambda d: in_order(d).iloc[1:].asfreq("ME", method="bfill", normalize=True),
        lambda d: in_order(d).asfreq("D", fill_value=0),
        lambda d: in_order(d).iloc[:0].asfreq("D"),
    ]
)

test_an_index_of_times = uneven(
    [
        lambda d: by_time(d).shift(2, freq="ME"),
        lambda d: by_time(d).shift(-1, freq="90min"),
        lambda d: in_order(d).asfreq("D").shift(3, freq="infer"),
        lambda d: by_time(d).to_period("M").shift(2, freq="M"),
        lambda d: by_time(d).pct_change(freq="D"),
        lambda d: in_order(d).asfreq("ME").to_period(),
        lambda d: by_time(d).to_period("W").to_timestamp(how="end"),
        lambda d: by_time(d).to_period("Q").to_timestamp("M"),
        lambda d: by_time(d).to_period("Q").to_timestamp("D"),
        lambda d: by_time(d).at_time("7:30"),
        lambda d: by_time(d).at_time(datetime.time(0)),
        lambda d: by_time(d).between_time("04:00", "8:00 PM"),
        lambda d: by_time(d).between_time("16:00", "0400", inclusive="right"),
        lambda d: in_order(d).f.asof("2024-01-29 04:30"),
        lambda d: in_order(d).f.asof(datetime.datetime(2020, 1, 1)),
        lambda d: in_order(d).asof(pandas.Timestamp("2024-03-31")),
        lambda d: in_order(d).asof(pandas.date_range("2023-12-30", periods=5, freq="9D"), ["i"]),
        lambda d: d.f.asof([5, 1, 20]),
        lambda d: by_time(d).tz_localize("utc").tz_convert("America/New_York").tz_localize(None),
        lambda d: d.set_index(["k", "t"]).tz_localize("+05:30", level="t"),
        lambda d: by_time(d).tz_localize("Asia/Tokyo").tz_convert(None),
    ]
)

_CHANGES = pandas.DataFrame(
    {
        "back": pandas.to_datetime(
            [f"2024-10-27 0{time}" for time in ("1:30", "2:00", "2:30", "2:00", "2:30", "3:00")]
        ),
        "on": pandas.to_datetime(
            [None, *(f"2024-03-31 0{time}" for time in ("1:30", "2:00", "2:30", "3:00", "4:00"))]
        ),
    }
)


@each(
    [
        *(
            lambda d, how=how: d.back.dt.tz_localize("CET", ambiguous=how)
            for how in ("infer", "NaT", True, np.array([1, 1, 0, 1, 0, 0], bool))
        ),
        *(
            lambda d, how=how: d.on.dt.tz_localize("Europe/Paris", nonexistent=how)
            for how in ("NaT", "shift_forward", "shift_backward", pandas.Timedelta("1h"))
        ),
        lambda d: d.on.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris").dt.normalize(),
        lambda d: d.on.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris") + offsets.Day(),
        lambda d: d.on.dt.tz_localize("Asia/Tokyo").dt.tz,
    ]
)
def test_changes_of_the_clocks(body):
    check(body, *both(_CHANGES))


@each(
    [
        lambda d: d.back.dt.tz_localize("CET"),
        lambda d: d.on.dt.tz_localize("CET"),
        lambda d: d.back.iloc[:3].dt.tz_localize("CET", ambiguous="infer"),
    ]
)
def test_a_time_that_is_not_one_instant_is_an_error(body):
    with pytest.raises((ValueError, CastError), match="clock"):
        body(both(_CHANGES)[1]).collect()


def lengths(d):
    return d.t - pandas.Timestamp("2023-06-01 00:00:00.001234")


test_dt = cases(
    [
        lambda d: d.t.dt.isocalendar(),
        lambda d: d.t.dropna().dt.time,
        lambda d: d.t.dt.is_quarter_end | d.t.dt.is_quarter_start,
        lambda d: d.t.dt.as_unit("ns").dt.nanosecond,
        lambda d: d.t.dt.round("h"),
        lambda d: d.t.dt.ceil("15min"),
        lambda d: d.t.dt.tz_localize("Asia/Kolkata").dt.floor("D"),
        lambda d: d.t.dt.unit,
        lambda d: d.t.dt.tz_localize("UTC").dt.strftime("%H %Z"),
        lambda d: lengths(d).dt.as_unit("s"),
        lambda d: lengths(d).dt.round("D"),
        lambda d: lengths(d).dt.microseconds,
        lambda d: lengths(d).dt.components,
    ],
    ("mixed",),
)


@pytest.mark.parametrize(
    "freq", ["Y", "Y-JUN", "Q-JAN", "M", "2M", "W", "W-TUE", "B", "D", "h", "min", "s", "ms"]
)
def test_periods(freq):
    def body(d):
        dt = d.t.dt.to_period(freq).dt
        parts = [
            dt.year,
            dt.quarter,
            dt.month,
            dt.day,
            dt.hour,
            dt.qyear,
            dt.week,
            dt.strftime("%Y %b %F-%q"),
        ]
        return [d.t.dt.to_period(freq), dt.start_time, dt.end_time, dt.asfreq("M"), *parts]

    check(body, *both(generated(40)))


@pytest.mark.parametrize(
    "offset",
    [
        *(offsets.MonthEnd(n) for n in (0, 1, -2)),
        *(offsets.MonthBegin(n) for n in (0, 1, -1)),
        *(offsets.BDay(n) for n in (0, 7, -1)),
        *(
            offsets.QuarterEnd(),
            offsets.BQuarterBegin(2),
            offsets.YearBegin(-1),
            offsets.BYearEnd(),
        ),
        *(offsets.Week(2), offsets.Week(weekday=4), offsets.Hour(5), offsets.Day(-3)),
        *(offsets.MonthEnd(normalize=True), offsets.SemiMonthEnd(3)),
        offsets.CustomBusinessDay(2, holidays=["2024-03-01"]),
        pandas.DateOffset(months=1),
        pandas.DateOffset(2, years=1, days=3, hours=1),
        pandas.DateOffset(day=31, months=-1),
        pandas.DateOffset(3),
        pandas.DateOffset(weeks=1, weekday=2, hour=9, second=0),
    ],
    ids=repr,
)
def test_offsets(offset):
    check(lambda d: [d.t + offset, d.t - offset], *both(generated(100)))


def sides(d):
    d = d.dropna(subset="t").sort_values("t", kind="stable")
    return d[d.g == 1][["t", "k", "i"]], d[d.g == 2][["t", "k", "i", "f"]]


test_merge_asof = cases(
    [
        *(
            lambda d, pd, way=way, exact=exact: pd.merge_asof(
                *sides(d), on="t", direction=way, allow_exact_matches=exact
            )
            for way in ("backward", "forward", "nearest")
            for exact in (True, False)
        ),
        lambda d, pd: pd.merge_asof(*sides(d), on="t", by="k", tolerance=pd.Timedelta("9D")),
        lambda d, pd: pd.merge_asof(
            *(one.set_index("t") for one in sides(d)), left_index=True, right_index=True
        ),
        lambda d, pd: pd.merge_asof(
            sides(d)[0], sides(d)[1].set_index("t"), left_on="t", right_index=True
        ),
        lambda d, pd: pd.merge_asof(
            sides(d)[0].set_index("t"), sides(d)[1], left_index=True, right_on="t"
        ),
        lambda d, pd: pd.merge_asof(
            d[["id"]].sort_values("id"),
            d[["i", "s"]].sort_values("i", kind="stable"),
            left_on="id",
            right_on="i",
            tolerance=2,
        ),
    ],
    ("csv",),
)

test_merge_asof_of_no_rows = cases(
    [
        lambda d, pd: pd.merge_asof(sides(d)[0], sides(d)[1].iloc[:0], on="t"),
        lambda d, pd: pd.merge_asof(sides(d)[0].iloc[:0], sides(d)[1], on="t", by="k"),
    ],
    ("mixed",),
)
