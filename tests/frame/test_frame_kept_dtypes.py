"""Dtypes that pandas keeps, where the values alone would suggest another."""

import pytest
from parity import MIXED, both, cases, each, put, put_where

test_objects_stay_objects = cases(
    [
        lambda d: d.astype(object).groupby("k").i.agg(["sum", "mean", "median", "std", "var"]),
        lambda d: d.astype(object).pivot_table(index="k", columns="g", values="i"),
        lambda d: d.astype(object).i.cumsum(),
        lambda d, pd: pd.concat([pd.DataFrame(columns=["i", "k", "z"]), d[["i", "k", "f", "b"]]]),
        lambda d: put_where(d[["b", "f"]], "all", slice(None), d[["b", "f"]].mean()),
        lambda d: put(d.b, 99, 3),
        lambda d: (repr(d.k.nunique()), repr(d.i.idxmax()), repr(d[d.i > 0].i.idxmax())),
    ],
    tables=("mixed",),
)

test_combine_first = cases(
    [
        lambda d, e: e.n.combine_first(d.i),
        lambda d, e: e[["n", "g"]].combine_first(d[["g", "i"]]),
        lambda d, e: d[["f"]].assign(a=0.5).iloc[:0].combine_first(e[["f"]]),
        lambda d, e: d[["k", "f"]].iloc[:0].combine_first(e[["k", "f"]]),
    ],
    tables=("mixed",),
)


@each(
    [
        lambda d: put_where(d, d.i > 0, "i", 0.5),
        lambda d: put_where(d, d.i > 0, "i", d.i / 2),
        lambda d: put_where(d, d.i > 0, "b", float("nan")),
        lambda d: put_where(d, 0, "b", None),
    ]
)
def test_a_value_that_the_dtype_cannot_hold_is_not_assigned(body):
    for frame in both(MIXED.copy()):
        with pytest.raises(TypeError, match="Invalid value"):
            body(frame)
        assert frame.dtypes.equals(MIXED.dtypes)
