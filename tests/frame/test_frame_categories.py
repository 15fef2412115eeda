"""Categories, bins, and the top-level functions of values, against pandas."""

import numpy as np
import pandas
import pytest
import tamis.frame
from parity import MIXED, both, call, cases, each, put

RANKS = pandas.CategoricalDtype(["c", "unused", "b", "a", "Z"], ordered=True)
GAPS = pandas.IntervalIndex.from_tuples([(5, 20), (-7, 0), (0, 1)])


def ranks(d):
    return d.k.astype(RANKS)


test_methods = cases(
    [
        lambda d: ranks(d).cat.as_unordered(),
        lambda d: d.g.astype("category").cat.as_ordered(),
        lambda d: ranks(d).cat.add_categories(["new"]),
        lambda d: ranks(d).cat.remove_categories("a"),
        lambda d: ranks(d)[d.i > 3].cat.remove_unused_categories(),
        lambda d: ranks(d).cat.rename_categories({"a": "A"}),
        lambda d: ranks(d).cat.rename_categories(str.upper).sort_values(kind="stable"),
        lambda d: ranks(d).cat.rename_categories([5, 4, 3, 2, 1]),
        lambda d: ranks(d).cat.reorder_categories(["a", "b", "c", "Z", "unused"]).cat.codes,
        lambda d: ranks(d).cat.set_categories(["b", "q", "a"], ordered=False),
        lambda d: ranks(d).cat.set_categories(["x", "y", "z"], rename=True),
        lambda pd, d: pd.cut(d.i, [-9, 0, 30]).cat.rename_categories(["low", "high"]),
        lambda pd, d: pd.cut(d.i, [-9, 0, 30]).cat.add_categories("none").fillna("none"),
    ]
)

test_order = cases(
    [
        lambda d: ranks(d) > "b",
        lambda d: ranks(d) <= ranks(d).shift(),
        lambda d: (ranks(d).min(), ranks(d).max()),
        lambda d: ranks(d).groupby(d.g).max(),
        lambda pd, d: pd.cut(d.i, [-9, 2, 10, 30]).max(),
    ]
)

test_categorical_as_data = cases(
    [
        lambda pd, d: put(d, "c", pd.Categorical(d.k, RANKS.categories, ordered=True)),
        lambda pd, d: put(d, "c", pd.Categorical(d.g)).sort_values(["c", "id"]),
        lambda pd, d: pd.Categorical(ranks(d)),
        lambda d: d.g.where(d.b).astype("category"),
        lambda pd, d, e: pd.merge(
            d[["i"]].assign(k=ranks(d)), e.assign(k=ranks(e.replace("q", "a"))), "outer"
        ),
        lambda pd: pd.Series(pd.Categorical.from_codes([1, 0, -1], ["x", "y"])),
        lambda pd: pd.Series(pd.cut([1, 5, 9], 2)).value_counts(),
        lambda pd, d: d.i.groupby(pd.qcut(d.id.to_numpy(), 2)).sum(),
    ],
    tables=("mixed",),
)

test_bins = cases(
    [
        lambda pd, d: pd.cut(d.i, GAPS),
        lambda pd, d: pd.cut(d.f, pandas.interval_range(-4, 4, freq=2, closed="left")),
        lambda pd, d: pd.cut(d.i, [-9, 0, 5, 30], labels=["b", "a", "b"], ordered=False),
        lambda pd, d: pd.cut(d.i, [-np.inf, 0, np.inf], labels=[1, 0]),
        lambda pd, d: pd.cut(d.f, 3, labels=False, retbins=True),
        lambda pd, d: pd.cut(d.t, pandas.to_datetime(["2000-01-01", "2024-01-01", "2030-01-01"])),
        lambda pd, d: pd.cut(d.t, 2, labels=["early", "late"]),
        lambda pd, d: pd.qcut(d.t, 2, labels=False),
        lambda pd, d: pd.qcut(d.id, 3, retbins=True),
        lambda pd, d: pd.cut(d.i.tolist(), 3, retbins=True),
        lambda pd, d: pd.qcut(d.id.to_numpy(), [0, 0.5, 1], labels=["low", "high"]),
    ],
    tables=("mixed", "csv"),
)

test_functions = cases(
    [
        lambda d: d.k.factorize(),
        lambda d: d.f.factorize(sort=True, use_na_sentinel=False),
        lambda pd, d: pd.factorize(ranks(d), sort=True),
        lambda pd, d: pd.factorize(d.t),
        lambda pd, d: pd.factorize(d.g.to_numpy()),
        lambda pd, d: pd.unique(d.k),
        lambda pd, d: pd.unique(np.where(d.b, 1, 2)),
        lambda pd, d: pd.unique(d.g.to_numpy()),
        lambda pd, d: pd.isna(d.f.to_numpy()),
        lambda pd, d: pd.notna(d.k.tolist()),
        lambda pd: (pd.notna(pd.NaT), pd.isna(np.float64("nan")), pd.notna("")),
        lambda pd: pd.to_numeric(["1", 2, 3.5]),
        lambda pd: pd.to_numeric(pd.Series(["1", 2, "x", None]), errors="coerce"),
        lambda pd: pd.to_numeric(pd.Series(["$5", "1,000", " 2e3", ".5", "-inf"]), errors="coerce"),
        lambda pd, d: pd.to_numeric(d.i, downcast="integer"),
        lambda pd, d: pd.to_numeric(d.g.astype(str), downcast="unsigned"),
        lambda pd, d: pd.to_numeric(d.i, downcast="unsigned"),
        lambda pd, d: pd.to_numeric(d.f, downcast="float"),
        lambda pd, d: pd.to_numeric(d.f, downcast="integer"),
        lambda pd, d: pd.to_numeric(d.i * 1000.0, downcast="signed"),
    ],
    tables=("mixed", "empty"),
)


@each(
    [
        lambda d: ranks(d) < "absent",
        lambda d: ranks(d).cat.as_unordered().max(),
        lambda d: ranks(d) < d.k,
    ]
)
def test_type_errors(body):
    for library, table in zip((pandas, tamis.frame), both(MIXED), strict=True):
        with pytest.raises(TypeError):
            call(body, library, table)
