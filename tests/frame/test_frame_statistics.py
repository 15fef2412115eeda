"""Statistics of columns, of rows and of pairs."""

import numpy as np
import pytest
import tamis.frame as pd
from parity import MIXED, both, cases, check, computed, each, generated

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore:Starting with pandas version 4"),
]

NUMBERS = ["id", "g", "i", "f"]
WAYS = ["lower", "higher", "nearest", "midpoint"]

test_of_columns = cases(
    [
        lambda d: [d[NUMBERS].skew(), d[NUMBERS].kurt(), d[NUMBERS].sem(), d.f.sem(ddof=0)],
        lambda d: [d.f.skew(skipna=False), d.i.kurtosis(), d.g.iloc[:9].product()],
        lambda d: [(d.f * 0 + 1.1).skew(), d.i.iloc[:3].kurt(), (d.i + 10**6).skew()],
        lambda d: [d.k.sum(), d.k.sum(skipna=False), d.k.sum(min_count=99), d[["k", "i"]].sum()],
        lambda d: d.groupby("g")[["k", "s", "i"]].sum(),
        lambda d: [d.f.any(skipna=False), d.f.all(skipna=False), (d.f * 0).any(skipna=False)],
        lambda d: [d.any(bool_only=True), d.all(axis=1, bool_only=True)],
        lambda d: [d.t.std(), (d.t - d.t.min()).std()],
        lambda d: [getattr(d[NUMBERS], f)(axis=None) for f in ("sum", "mean", "std", "median")],
        lambda d: [d[["i", "b"]].any(axis=None), d[["i", "b"]].sum(axis=None)],
        lambda d: d[["k", "g", "f", "t"]].mode(),
        lambda d: d.f.mode(dropna=False),
    ]
)

test_of_rows = cases(
    [
        lambda d: [d[NUMBERS].sum(1), d[NUMBERS].mean("columns"), d[["i", "b"]].max(axis=1)],
        lambda d: [getattr(d[NUMBERS], f)(axis=1) for f in ("std", "var", "sem")],
        lambda d: d[NUMBERS].var(axis=1, ddof=0, skipna=False),
        lambda d: [getattr(d[NUMBERS], f)(axis=1) for f in ("median", "skew", "kurt", "nunique")],
        lambda d: d[d.b].sort_values("id")[NUMBERS].quantile(0.3, axis=1),
        lambda d: [d[NUMBERS].idxmax(axis=1), d[NUMBERS].idxmin(axis=1)],
        lambda d: d[["k", "s"]].sum(axis=1),
        lambda d: d[["k", "i", "g"]].nunique(axis=1),
        lambda d: d[["f", "b"]].all(axis=1, skipna=False),
        lambda d: d[NUMBERS].mode(axis=1),
    ],
    ["mixed", "csv"],
)

test_with_values = cases(
    [
        lambda d: [d.f.argmax(), d[d.b].i.argmin(), d.set_index("k").f.argmin()],
        lambda d: d.assign(n=d.k.isna() | d.b.shift(3, fill_value=False)).set_index("k").n.idxmax(),
        lambda d: d.i.describe(percentiles=[0.33333, 0.5]),
        lambda d: d[["t"]].assign(later=d.t + d.t.diff()).mean(axis=1),
        lambda d: d.set_index(["g", "id"]).f.idxmax(),
        lambda d: [d.i.quantile(0.3, interpolation=way) for way in WAYS],
        lambda d: [d[NUMBERS].quantile([0, 0.5, 0.95], interpolation=way) for way in WAYS],
        lambda d: d[["g", "f"]].quantile([0.2, 0.7], interpolation="nearest", method="table"),
        lambda d: d[["g", "f"]].quantile(interpolation="lower", method="table"),
        lambda d: d.t.quantile(0.4, interpolation="lower"),
        lambda d: d.i.astype("Int64").quantile([0, 1]),
        lambda d: [(d.f.astype("Float64") > n).any(skipna=False) for n in (0, 99)],
        lambda d: d.i.value_counts(bins=3),
        lambda d: d.f.value_counts(bins=[-5, 0, 2, 4], normalize=True, sort=False),
        lambda d: (d.t - d.t.min()).describe(),
        lambda d: d.astype({"g": object}).describe(include="object"),
        lambda d: [d.t.dt.year.sum(), d.i.where(d.b).max()],
        lambda pd, d: d.k.astype(pd.CategoricalDtype(["c", "a", "Z", "b"], ordered=True)).min(),
    ],
    ["mixed", "csv"],
)

test_of_pairs = cases(
    [
        lambda d: [d[NUMBERS].cov(), d[["i", "g"]].cov(ddof=0), d[NUMBERS].cov(min_periods=10)],
        lambda d: d[[*NUMBERS, "b"]].assign(same=0.1).corr(),
        lambda d: d[NUMBERS].corr(min_periods=10),
        lambda d: d[NUMBERS].corr("spearman"),
        lambda d: d[["i", "f", "g"]].corr("kendall"),
        lambda d: d[["i", "f"]].corr(lambda a, b: np.minimum(a, b).sum()),
        lambda d: [d.i.cov(d.f), d.i.corr(d.f[d.b], "spearman"), d.f.autocorr(), d.i.autocorr(2)],
        lambda d: d[NUMBERS].corrwith(d.f),
        lambda d: d[["i", "f", "id"]].corrwith(d[["f", "i", "g"]] ** 2),
        lambda d: d[["i", "f", "id"]].corrwith(d[["f", "i", "g"]] ** 2, drop=True),
    ]
)


@each(
    [
        lambda d: [d.f.skew(), d.i.kurt(), d.i.corr(d.f, "kendall")],
        lambda d: d.groupby("g").k.sum(),
    ]
)
def test_many_batches(body):
    check(body, *both(generated(50_000)))


@each(
    [
        lambda d: d.f.idxmax(skipna=False),
        lambda d: d.f.argmin(skipna=False),
        lambda d: d[["f"]].idxmax(axis=1),
        lambda d: d.f.quantile(0.5, interpolation="closest"),
        lambda d: d.f.corr(d.i, "none"),
    ]
)
def test_calls_without_an_answer(body):
    for table in (MIXED, pd.from_pandas(MIXED)):
        with pytest.raises(ValueError):
            computed(body(table))
