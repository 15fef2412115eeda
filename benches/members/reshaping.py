"""Reshaping, combining, bins and categories."""

import numpy as np

from members import Case

ORDER = ["west", "north", "centre", "south", "east"]
NUMBERS = ["g", "i", "x", "f"]


def _ranked(d, pd):
    return d.c.astype(pd.CategoricalDtype(ORDER, ordered=True))


def _updated(d):
    frame = d[["f", "x"]]
    frame.update(d[["f"]] * 2)
    return frame


def _years(d):
    return d[["id", "x", "f"]].rename(columns={"x": "v1", "f": "v2"})


CASES = {
    "stack": lambda d: d[NUMBERS].stack(),
    "unstack": lambda d: d.set_index(["id", "c"]).x.unstack(),
    "unstack wide": lambda d: d.groupby(["g", "k"]).x.sum().unstack(),
    "T": lambda d: d.groupby("k")[NUMBERS].mean().T,
    "melt": Case(
        lambda d: d.melt("id", ["x", "f"]), polars=lambda d: d.unpivot(["x", "f"], index="id")
    ),
    "wide_to_long": lambda d, pd: pd.wide_to_long(_years(d), "v", "id", "n"),
    "explode several": lambda d: (
        d[["id"]].assign(a=d.s.str.split(), b=d.s.str.upper().str.split()).explode(["a", "b"])
    ),
    "pivot": lambda d: d.pivot(index="id", columns="c", values="x"),
    "pivot_table margins": lambda d: d.pivot_table("x", "k", "c", margins=True),
    "crosstab normalize": lambda d, pd: pd.crosstab(d.k, d.c, normalize="index", margins=True),
    "get_dummies": lambda d, pd: pd.get_dummies(d[["c", "g", "x"]], columns=["c", "g"]),
    "from_dummies": lambda d, pd: pd.from_dummies(pd.get_dummies(d.c)),
    "concat keys": lambda d, pd: pd.concat({"a": d, "b": d}),
    "merge anti": Case(
        lambda d, e: d.drop(columns="b").merge(e[e.n < 500], "left_anti", "k"),
        polars=lambda d, e, pl: d.join(e.filter(pl.col("n") < 500), "k", how="anti"),
    ),
    "join level": lambda d, e: d.set_index(["k", "id"]).join(e.set_index("k")),
    "merge_ordered": lambda d, pd: pd.merge_ordered(
        d[d.b][["t", "x"]], d[~d.b][["t", "f"]], fill_method="ffill"
    ),
    "combine_first": lambda d: d[["f"]].combine_first(d[["f", "x"]].shift()),
    "combine": lambda d: d[["x", "f"]].combine(d[["x", "f"]] * 2, np.minimum),
    "update": _updated,
    "compare": lambda d: d[NUMBERS].compare(d[NUMBERS].assign(i=d.i.clip(0))),
    "equals": lambda d: d.equals(d.assign(i=d.i + 0)),
    "cut": lambda d, pd: pd.cut(d.x, 10),
    "qcut": lambda d, pd: pd.qcut(d.x, 10, labels=False),
    "factorize": lambda d: d.k.factorize()[0],
    "to_numeric downcast": lambda d, pd: pd.to_numeric(d.i, downcast="integer"),
    "rename_categories": lambda d, pd: _ranked(d, pd).cat.rename_categories(str.upper),
    "ordered comparison": lambda d, pd: _ranked(d, pd) > "centre",
}
