"""Reductions, groups and windows give pandas' answers."""

import math

import pyarrow as pa
import pytest
import tamis.frame
from parity import MIXED, both, cases, check

test_reductions = cases(
    [
        lambda d: (d.i.sum(), d.f.sum(), d.b.sum(), d.k.count(), d.f.count()),
        lambda d: (d.i.mean(), d.f.mean(), d.b.mean(), d.i.median(), d.f.median()),
        lambda d: (d.i.min(), d.f.max(), d.k.min(), d.s.max(), d.t.min(), d.b.max()),
        lambda d: (d.i.std(), d.f.var(), d.f.std(ddof=0), d.i.var(ddof=2)),
        lambda d: (d.i.quantile(), d.f.quantile(0.3), d.f.quantile(1)),
        lambda d: (d.b.any(), d.b.all(), d.i.all(), d.f.any(), (d.g > 0).all()),
        lambda d: (d.k.nunique(), d.f.nunique(dropna=False), d.t.nunique()),
        lambda d: (d.f.sum(skipna=False), d.f.max(skipna=False), d.i.mean(skipna=False)),
        lambda d: (d.f.sum(min_count=1), d.f.sum(min_count=10), d.i.sum(min_count=1000)),
        lambda d: d[d.f.isna()].f.pipe(lambda f: (f.sum(), f.mean(), f.min(), f.std(), f.all())),
        lambda d: (d.iloc[:1].i.std(), d.iloc[:1].i.var(ddof=0)),
        lambda d: d.count(),
        lambda d: d.nunique(),
        lambda d: d.isna().sum(),
        lambda d: d[["i", "g"]].sum(),
        lambda d: d[["i", "f"]].sum(skipna=False),
        lambda d: d.sum(numeric_only=True),
        lambda d: d.mean(numeric_only=True),
        lambda d: d[["i", "f"]].min(),
        lambda d: d[["i", "f"]].max(),
        lambda d: d[["i", "f"]].std(),
        lambda d: d[["i", "f"]].var(ddof=0),
        lambda d: d[["i", "f"]].median(),
        lambda d: d[["i", "f"]].quantile(0.25),
        lambda d: d[["i", "b"]].any(),
        lambda d: d[["g", "b"]].all(),
        lambda d: d[["k", "i", "f"]].describe(),
        lambda d: d.f.describe(),
    ]
)

test_groupby = cases(
    [
        lambda d: d.groupby("k")[["i", "f", "b"]].sum(),
        lambda d: d.groupby("k").f.mean(),
        lambda d: d.groupby("k", dropna=False).i.sum(),
        lambda d: d.groupby("k", sort=False).i.min(),
        lambda d: d.groupby("k", sort=False, dropna=False).i.max(),
        lambda d: d.groupby("k", as_index=False).f.sum(),
        lambda d: d.groupby(["g", "k"]).f.sum(min_count=1),
        lambda d: d.groupby(["k", "b"], as_index=False, dropna=False, sort=False).f.count(),
        lambda d: d.groupby("f").size(),
        lambda d: d.groupby("t", as_index=False).size(),
        lambda d: d.groupby("b").f.size(),
        lambda d: d.groupby("g").count(),
        lambda d: d.groupby("g").min(),
        lambda d: d.groupby("g").max(),
        lambda d: d.groupby("g").first(),
        lambda d: d.groupby("g").last(),
        lambda d: d.groupby("g").nunique(),
        lambda d: d.groupby("k").mean(numeric_only=True),
        lambda d: d.groupby("k")[["i", "f"]].median(),
        lambda d: d.groupby("k")[["i", "f"]].std(),
        lambda d: d.groupby("k").f.var(ddof=0),
        lambda d: d.groupby("k").f.quantile(0.75),
        lambda d: d.groupby("k").b.any(),
        lambda d: d.groupby("k").b.all(),
        lambda d: d.groupby("k").f.sum(skipna=False),
        lambda d: d.sort_values("id").groupby("g", sort=False).s.first(),
        lambda d: d.groupby(d.i % 2).f.sum(),
        lambda d: d.groupby([d.i > 0, "g"]).f.max(),
        lambda d: d.f.groupby(d.k).sum(),
        lambda d: d.set_index("k").groupby("k").i.sum(),
        lambda d: d.groupby("k").agg(total=("i", "sum"), n=("f", "size"), top=("s", "max")),
        lambda d: d.groupby("k").agg({"f": "mean", "i": "nunique"}),
        lambda d: d.groupby("k").agg({"f": ["min", "max"], "i": "sum"}),
        lambda d: d.groupby("k")[["i", "f"]].agg(["sum", "count"]),
        lambda d: d.groupby("k").f.agg(["first", "last", "median"]),
        lambda d: d.groupby("k").f.agg(low="min", high="max"),
        lambda d: d.groupby("k").f.agg("sum"),
        lambda d: d.groupby(["k", "g"]).i.sum().reset_index().groupby("g").i.max(),
        lambda d: d.groupby("k").i.sum().sort_values(ascending=False, kind="stable").head(2),
        lambda d: d.groupby("k").i.sum()[lambda total: total > 0],
        lambda d: d.groupby("k").f.sum() / d.groupby("k").size(),
    ]
)

test_within_groups = cases(
    [
        lambda d: d.groupby("g").f.transform("sum"),
        lambda d: d.groupby("k").i.transform("max"),
        lambda d: d.groupby("k", dropna=False).i.transform("size"),
        lambda d: d.groupby(["g", "b"])[["i", "f"]].transform("mean"),
        lambda d: d[d.f > d.groupby("g").f.transform("mean")],
        lambda d: d.groupby("g").f.cumsum(),
        lambda d: d.groupby("k").i.cumsum(),
        lambda d: d.groupby("g")[["i", "f"]].cummax(),
        lambda d: d.groupby("g").f.cummin(),
        lambda d: d.groupby("g").cumcount(),
        lambda d: d.groupby("k").f.rank(),
        lambda d: d.groupby("g").i.rank(method="first", ascending=False),
        lambda d: d.groupby("g").f.rank(method="dense", pct=True),
        lambda d: d.groupby("k").f.shift(),
        lambda d: d.groupby("g")[["s", "t"]].shift(-1),
        lambda d: d.groupby("g").f.diff(),
        lambda d: d.groupby("k").head(2),
        lambda d: d.sort_values("id").groupby("g").f.head(1),
    ]
)

test_windows = cases(
    [
        lambda d: d[["i", "f"]].cumsum(),
        lambda d: d[["i", "f"]].cummin(),
        lambda d: d[["i", "f"]].cummax(),
        lambda d: d[["i", "f"]].iloc[:10].cumprod(),
        lambda d: d.assign(a=d.b.cumsum(), m=d.f.cumsum(skipna=False)),
        lambda d: d.assign(total=d.i.cumsum())[d.b],
        lambda d: d[d.b].i.cumsum(),
        lambda d: d.sort_values("id").i.cumsum(),
        lambda d: d.assign(a=d.f.shift(), m=d.k.shift(-2), p=d.i.shift(0), q=d.t.shift(1000)),
        lambda d: d.i.shift(1, fill_value=0),
        lambda d: d.assign(a=d.f.diff(), m=d.f.diff(-2), p=d.t.diff()),
        lambda d: d.assign(a=d.f.pct_change(), m=d.i.pct_change(2)),
        lambda d: d[["i", "f"]].rank(),
        lambda d: d.assign(**{m: d.f.rank(method=m) for m in ["min", "max", "first", "dense"]}),
        lambda d: d.assign(a=d.f.rank(ascending=False), m=d.f.rank(pct=True), p=d.k.rank()),
        lambda d: d.assign(a=d.f.rank(na_option="top"), m=d.f.rank(na_option="bottom", pct=True)),
        lambda d: d.f.rank(method="first", ascending=False, na_option="top"),
        lambda d: d[["i", "f"]].rolling(3).sum(),
        lambda d: d.assign(a=d.f.rolling(3).count(), m=d.f.rolling(3, min_periods=1).mean()),
        lambda d: d.assign(a=d.i.rolling(2).min(), m=d.f.rolling(4, min_periods=2).max()),
        lambda d: d.assign(a=d.i.rolling(3).std(), m=d.f.rolling(4, min_periods=1).var(ddof=0)),
        lambda d: d.assign(a=d.f.rolling(1, min_periods=0).sum(), m=d.i.rolling(4).median()),
        lambda d: d.assign(
            a=d.i.rolling(3, center=True).sum(), m=d.i.rolling(4, center=True).max()
        ),
        lambda d: d[["i", "f"]].expanding().mean(),
        lambda d: d.assign(a=d.f.expanding().sum(), m=d.f.expanding(3).min()),
        lambda d: d.assign(a=d.f.expanding().count(), m=d.i.expanding().max()),
        lambda d: d.assign(a=d.f.expanding().std(), m=d.i.expanding(2).var()),
    ]
)

test_other_aggregates = cases(
    [
        lambda d: d.assign(a=d[["i", "f"]].sum(axis=1), m=d[["i", "f"]].mean(axis=1)),
        lambda d: d.assign(a=d[["i", "f"]].max(axis=1), m=d.count(axis=1), p=d.isna().any(axis=1)),
        lambda d: (d.f.agg(["min", "max"]), d[["i", "f"]].agg(["sum", "mean"])),
        lambda d: d.agg({"i": "sum", "f": "max"}),
        lambda d: d.k.describe(),
        lambda d: d.describe(),
        lambda d: (d.groupby("k").ngroups, d.groupby("k").ngroup()),
        lambda d: d.groupby("k").tail(1),
        lambda d: d.groupby("g").f.ffill(),
        lambda d: d.groupby("g").f.pct_change(),
        lambda d: d.groupby("g").i.cumprod(),
        lambda d: d.groupby("g").i.idxmin(),
        lambda d: d.groupby("k").f.rolling(2, min_periods=1).sum(),
        lambda d: d.groupby("g").f.expanding().agg("mean"),
        lambda d: d.groupby("g").pipe(lambda groups: groups.i.max() - groups.i.min()),
        lambda d: d.set_index(["k", "g"]).groupby(level=1).i.sum(),
        lambda pd, d: d.groupby("k").agg(total=pd.NamedAgg("i", "sum")),
    ],
    ["mixed"],
)


def settled(counts):
    """pandas leaves ties in any order: the counts as they come, and then with their labels."""
    return counts.tolist(), counts.sort_index()


test_counts_tops_and_products = cases(
    [
        lambda d: settled(d.groupby("g").k.value_counts()),
        lambda d: settled(d.groupby("k").g.value_counts(normalize=True, ascending=True)),
        lambda d: d.groupby("k", dropna=False).f.value_counts(dropna=False).tolist(),
        lambda d: d.groupby("g", sort=False).k.value_counts(sort=False),
        lambda d: d.groupby("g", sort=False).k.value_counts(),
        lambda d: settled(d[["g", "k", "b"]].groupby("g").value_counts()),
        lambda d: d.groupby("g", as_index=False, sort=False).value_counts(["b"]),
        lambda d: (d.groupby("k").nth(1), d.groupby("g").f.nth(-1)),
        lambda d: d.groupby("k").i.nlargest(2),
        lambda d: d.groupby("g", sort=False).f.nsmallest(2),
        lambda d: d.groupby("g").i.nlargest(1, keep="all"),
        lambda d: d.set_index("id").groupby("g").i.nsmallest(1, keep="last"),
        lambda d: d.groupby("k").f.describe(),
        lambda d: d.groupby("g")[["k", "i", "f"]].describe(percentiles=[0.1, 0.5]),
        lambda d: d.iloc[:12].groupby("k")[["i", "f", "b"]].prod(),
        lambda d: d.iloc[:12].groupby("k").f.prod(min_count=3),
        lambda d: d.iloc[:12].pipe(lambda x: (x.g.prod(), x.f.prod(skipna=False), x.g[:0].prod())),
        lambda d: d[["i", "f"]].prod(axis=1),
        lambda d: d[["i", "f"]].quantile([0.25, 0.5]),
        lambda d: d[["i", "f", "b"]].corr(),
        lambda d: d.groupby(["k", "g"], dropna=False)[["i", "f"]].sum().unstack(0),
        lambda d: [key for key, _ in d.groupby(["g", "b"])],
    ],
    ["mixed", "csv"],
)

test_shifted_integers_are_floats = cases(
    [lambda d: d[["i", "f"]].shift(), lambda d: d[["i", "f"]].diff()], ["mixed", "csv"]
)

test_groups_and_windows_span_many_batches = cases(
    [
        lambda d: d.groupby(["k", "i"], sort=False).id.agg(["first", "last", "size", "median"]),
        lambda d: d.groupby("id").f.sum(),
        lambda d: d.assign(a=d.f.cumsum(), m=d.i.shift(9000), p=d.f.rolling(5).mean()),
        lambda d: d.groupby("k").f.rank(method="first"),
        lambda d: d.groupby("i").f.transform("mean"),
    ],
    ["large"],
)


@pytest.mark.parametrize("function", ["var", "std"])
def test_spread_is_exact_far_from_zero(function):
    def body(d):
        far = d.i + 1e9
        return [round(getattr(far, function)(), 4), getattr(far.rolling(3), function)().round(4)]

    check(body, *both(MIXED))


def test_a_median_beside_an_infinity_is_that_infinity():
    assert tamis.frame.Series([1.0, -math.inf]).median() == -math.inf


def test_a_cumulative_sum_past_64_bits_raises():
    large = tamis.frame.from_arrow(pa.table({"a": pa.array([2**63, 1], pa.uint64())}))
    with pytest.raises(tamis.CastError):
        large.a.cumsum().collect()
