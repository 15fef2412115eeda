"""Rolling, expanding and exponential windows, filling, and functions across the columns."""

import numpy as np
import pandas
import pytest
import tamis.frame
from parity import both, cases, check, each, generated
from tamis.frame.errors import UnsupportedOperationError

TABLES = ("mixed", "empty")


def timed(d):
    return d.dropna(subset="t").sort_values("t", kind="stable").set_index("t")


def in_order(d):
    return d.dropna(subset="t").sort_values("t", kind="stable")


test_windows_of_rows = cases(
    [
        *(
            lambda d, closed=closed, center=center: (
                d[["i", "f"]].rolling(4, 1, center, closed=closed).sum()
            )
            for closed in ("left", "both", "neither")
            for center in (False, True)
        ),
        lambda d: d.f.rolling(3, 1, step=2).mean(),
        lambda d: d[["i", "f"]].rolling(6, 3).skew(),
        lambda d: d[["i", "f"]].rolling(6, 3).kurt(),
        lambda d: d.f.rolling(5, 1).sem(),
        lambda d: d.rolling(2).mean(numeric_only=True),
        lambda d: d[["i", "f"]].rolling(4, 2, center=True, win_type="triang").mean(),
        lambda d: d.f.rolling(3, 1, win_type="gaussian").sum(std=2),
        lambda d: d.f.rolling(3, 0).nunique(),
        lambda d: d.f.rolling(3, 1).agg(["first", "last", "count"]),
        *(
            lambda d, how=how: d[["i", "f"]].rolling(7, 1).quantile(0.25, how)
            for how in ("linear", "lower", "higher", "midpoint", "nearest")
        ),
        lambda d: d[["i", "f"]].rolling(5, 1).rank(),
        lambda d: d.f.rolling(5, 2).rank("max", ascending=False, pct=True),
        lambda d: d.f.expanding().agg(["median", "skew", "rank", "nunique"]),
        lambda d: d.f.expanding(2).quantile(0.9),
        lambda d: d.rolling(2)["i"].max(),
        lambda d: d.rolling(2).f.min(),
        lambda d: d.rolling(2)[["f", "i"]].mean(),
        lambda d: d[["i", "f"]].rolling(3).agg(["sum", "std"]),
        lambda d: d.rolling(3).agg({"i": "sum", "f": "max"}),
        lambda d: d.rolling(3).agg({"i": ["sum", "min"], "f": "max"}),
        lambda d: d.i.rolling(3).agg([np.sum, np.mean]),
        lambda d: d.rolling(3).agg(total=("i", "sum")),
        lambda d: d[["i", "t", "f"]].rolling(2, on="t").sum(),
        lambda d: d.i.rolling(5, 3).cov(d.f),
        lambda d: d.i.rolling(5, 3).corr(d.id),
        lambda d: d.i.rolling(5, 3).cov(d.id[d.g > 1], ddof=0),
        lambda d: d[["i", "f"]].expanding(3).corr(d.id),
        lambda d: d[["i", "f"]].rolling(4, 2).cov(d[["i", "id"]]),
    ],
    TABLES,
)

test_windows_of_time = cases(
    [
        *(
            lambda d, closed=closed, center=center: (
                timed(d)[["i", "f"]].rolling("808h", center=center, closed=closed).sum()
            )
            for closed in (None, "left", "both", "neither")
            for center in (False, True)
        ),
        lambda d: timed(d).f.rolling("400D", min_periods=2).agg(["median", "std", "count", "max"]),
        lambda d: timed(d).k.rolling(pandas.Timedelta(days=40)).count(),
        lambda d: timed(d).iloc[::-1].i.rolling("40D").mean(),
        lambda d: in_order(d)[["i", "t", "f"]].rolling("40D", on="t").mean(),
        lambda d: in_order(d).rolling("40D", on="t").i.sum(),
        lambda d: timed(d).tz_localize("Asia/Tokyo").i.rolling("40D").sum(),
        lambda d: timed(d).to_period("D").i.rolling("40D").sum(),
        lambda d: d[["id", "i"]].rolling(4).cov(),
        lambda d: d[["id", "i", "f"]].expanding(4).corr(),
    ],
    ("mixed", "csv"),
)

test_windows_of_groups = cases(
    [
        lambda d: timed(d).groupby("k")[["i", "f"]].rolling("40D").sum(),
        lambda d: in_order(d).groupby("k").rolling("40D", on="t").i.sum(),
        lambda d: in_order(d)[["k", "t", "i"]].groupby("k").rolling("40D", on="t").sum(),
        lambda d: in_order(d).groupby("k")[["t", "i"]].rolling("40D", on="t").sum(),
        lambda d: d.groupby("g").f.rolling(3, 1, closed="left").quantile(0.3),
        lambda d: d.groupby("g").i.rolling(2).agg(["sum", "max"]),
        lambda d: d.groupby("g", as_index=False)[["i"]].rolling(2).sum(),
        lambda d: d.groupby("g", as_index=False).i.rolling(2).sum(),
        lambda d: d.groupby("g")[["i", "id"]].rolling(3).cov(),
        lambda d: d.groupby("k").f.expanding().sem(),
        lambda d: d.groupby("k")[["i", "f"]].ewm(span=3).mean(),
        lambda d: d.groupby("g").f.ffill(limit=1),
        lambda d: d.groupby("g").i.rolling(2).apply(lambda w: w.iloc[0] * 2),
    ],
    ("mixed", "csv"),
)

test_functions_of_windows = cases(
    [
        lambda d: d.f.rolling(3, 2).apply(lambda w: w.max() - w.index[0]),
        lambda d: d[["i", "f"]].rolling(4, center=True).apply(np.ptp, raw=True),
        lambda d: timed(d).i.rolling("40D").apply(lambda w, n: len(w) + n, args=(2,)),
        lambda d: in_order(d)[["t", "i"]].rolling("40D", on="t").apply(lambda w: w.index[0].day),
        lambda d: d.i.expanding(2).apply(lambda w: w[-2], raw=True),
        lambda d: d.i.rolling(2).agg(["sum", lambda w: w.iloc[0]]),
    ],
    ("mixed", "csv"),
)

test_exponential_windows = cases(
    [
        *(
            lambda d, adjust=adjust, ignore=ignore: (
                d[["i", "f"]].ewm(span=4, adjust=adjust, ignore_na=ignore).agg(["mean", "var"])
            )
            for adjust in (True, False)
            for ignore in (True, False)
        ),
        lambda d: d.f.ewm(com=2, min_periods=3).sum(),
        lambda d: d.f.ewm(halflife=1.5).std(bias=True),
        lambda d: d.i.ewm(alpha=0.3).cov(d.f),
        lambda d: d[["i", "f"]].ewm(alpha=0.3, min_periods=4).corr(d.id),
        lambda d: (e := in_order(d)).f.ewm(halflife="300D", times=e.t).mean(),
        lambda d: (e := in_order(d)).i.ewm(halflife="300D", times=e.t, adjust=False).mean(),
    ],
    TABLES,
)


def sparse(d):
    return d.assign(f=d.f.where(d.i > 2))


def changed(frame, method, **options):
    return getattr(frame, method)(inplace=True, **options) is frame, frame


test_filling = cases(
    [
        lambda d: sparse(d)[["f", "k", "t"]].ffill(limit=1),
        lambda d: sparse(d).f.bfill(limit=2),
        lambda d: sparse(d).f.ffill(limit_area="inside"),
        lambda d: sparse(d).f.bfill(limit=1, limit_area="outside"),
        lambda d: changed(d[["f", "i"]].copy(), "ffill")[1],
        lambda d: changed(d[["f", "i"]].copy(), "interpolate")[1],
        *(
            lambda d, way=way, area=area, limit=limit: sparse(d).f.interpolate(
                limit=limit, limit_direction=way, limit_area=area
            )
            for way, area, limit in [
                ("forward", None, 1),
                ("backward", None, None),
                ("both", "inside", 1),
                ("both", "outside", None),
            ]
        ),
        lambda d: sparse(d).set_index("id").f.interpolate("index"),
        lambda d: timed(sparse(d).drop_duplicates("t")).f.interpolate("time"),
        lambda d: sparse(d).f.interpolate("nearest"),
        lambda d: d.f.astype("Float64").interpolate(),
        lambda d: d.t.interpolate(),
        lambda d: sparse(d).f.interpolate("polynomial", order=1),
    ],
    TABLES,
)


def numbers(d):
    return d[["f", "i", "g"]].assign(h=d.f.shift(), j=d.g)


test_across_the_columns = cases(
    [
        lambda d: numbers(d).cumsum(axis=1),
        lambda d: d[["i", "g", "id"]].cumprod(axis=1),
        lambda d: numbers(d).cummax(axis=1),
        lambda d: numbers(d).iloc[:, 1:].cummin(axis=1, skipna=False),
        lambda d: numbers(d).diff(axis=1),
        lambda d: d[["i", "g", "id"]].diff(-1, axis=1),
        lambda d: numbers(d).shift(2, axis=1),
        lambda d: d[["i", "g"]].shift(-1, axis=1, fill_value=0),
        lambda d: numbers(d).pct_change(axis=1),
        lambda d: numbers(d).ffill(axis=1),
        lambda d: d[["k", "s"]].bfill(axis=1),
        lambda d: numbers(d)[["i", "f", "h"]].ffill(axis=1, limit=1),
        lambda d: numbers(d).interpolate(axis=1),
        lambda d: numbers(d).rank(axis=1),
        lambda d: numbers(d).rank(axis=1, method="dense", pct=True),
        lambda d: numbers(d).rank(axis=1, method="first", ascending=False, na_option="top"),
        lambda d: numbers(d).rank(axis=1, method="max", na_option="bottom"),
        lambda d: d.b.diff().fillna("first"),
        lambda d: d[["i", "f"]].shift([0, 2], suffix="_lag"),
    ],
    ("mixed",),
)


@each(
    [
        lambda d: timed(d).f.rolling("30D").agg(["mean", "median"]),
        lambda d: d.groupby("g").f.ewm(span=50).var(),
        lambda d: timed(d).groupby("k").f.rolling("30D").sum(),
        lambda d: timed(d).groupby("k").f.resample("10D").median(),
        lambda d, pd: pd.merge_asof(in_order(d)[["t", "g"]], in_order(d), on="t", by="g"),
        lambda d: d.f.interpolate(limit=1),
        lambda d: d.f.rolling(3000).rank(),
        lambda d: d.i.rolling(41, center=True).cov(d.id),
        lambda d: d.f.expanding().quantile(0.3),
    ]
)
def test_windows_go_on_from_batch_to_batch_under_a_limit(body):
    with tamis.frame.connect(memory_limit="64MB") as session:
        check(body, generated(50_000), tamis.frame.from_pandas(generated(50_000), session=session))


def test_a_window_of_time_needs_times_in_order():
    _, frame = both(generated(300))
    with pytest.raises(ValueError, match="monotonic"):
        frame.dropna(subset="t").rolling("2D", on="t").i.sum().collect()
    with pytest.raises(ValueError, match="null"):
        frame.sort_values("t").rolling("2D", on="t").i.sum().collect()
    with pytest.raises(ValueError, match="index of times"):
        frame.i.rolling("2D")


def test_what_is_not_built_is_refused():
    _, frame = both(generated(300))
    with pytest.raises(UnsupportedOperationError, match="cubic"):
        frame.f.interpolate("cubic")
    with pytest.raises(UnsupportedOperationError, match="different types"):
        frame[["k", "i"]].ffill(axis=1)
