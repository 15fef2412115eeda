"""Rows to columns and back, against pandas."""

import numpy as np
import pandas
import pytest
import tamis.frame
from parity import MIXED, assert_same, both, call, cases, check, each, generated

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
KINDS = pandas.CategoricalDtype(["c", "unused", "b", "a", "Z"])


def wide(d):
    return d.groupby("k")[["i", "f"]].agg(["sum", "max"])


def small(pd):
    return pd.DataFrame({"z": [1, 2], "a": [3, 4]}, index=["o", "c"])


def years(d):
    return d[["id", "g", "i", "f", "k"]].rename(columns={"g": "a_2", "i": "a_1", "f": "b_3"})


def kinds(d):
    return d.assign(k=d.k.astype(KINDS))


test_stack = cases(
    [
        lambda d: d[["i", "g"]].stack(),
        lambda d: d.set_index("k")[["f", "i"]].stack(),
        lambda d: d.set_index(["k", "g"])[["f", "i"]].rename_axis(columns="what").stack(),
        lambda d: d[["f", "i"]].stack(future_stack=False),
        lambda d: d[["i", "f"]].unstack(),
        lambda d: d[["i", "f"]].melt(ignore_index=False),
        lambda d: d.melt(["k", "t"], ["f", "g"], "what", "amount"),
    ]
)

test_stack_with_rows = cases(
    [
        lambda d: d.dropna(subset="t")[["k", "i", "b", "t", "f"]].stack(),
        lambda d: d[["k", "i"]].melt(),
        lambda d: d[["k", "i"]].melt(["k", "i"]),
        lambda d: wide(d).stack(),
        lambda d: wide(d).stack(0),
        lambda d: wide(d).stack([1, 0]),
        lambda d: wide(d).stack(sort=False, future_stack=False),
        lambda d: wide(d).iloc[:, :3].stack(0),
        lambda d: wide(d).unstack(),
        lambda d: wide(d).melt(),
        lambda d: d.pivot_table("i", "k", "g").reset_index().melt("k"),
        lambda d: wide(d).melt(id_vars=[("i", "sum")], var_name=["a", "b"]),
        lambda d: wide(d).iloc[:, 1:].melt(id_vars="i", col_level=0),
        lambda d: d.groupby(["k", "g"]).i.sum().unstack().stack(),
        lambda d: kinds(d).groupby(["g", "k"]).i.sum().unstack().stack(),
        lambda d: d.groupby(["g", "t"]).i.sum().unstack().stack(),
        lambda pd, d: pd.wide_to_long(years(d), ["a", "b"], "id", "n", sep="_"),
        lambda pd, d: pd.wide_to_long(years(d).fillna({"k": "-"}), "a", ["id", "k"], "n", "_"),
        lambda pd, d: pd.lreshape(d[["k", "i", "f", "g"]], {"v": ["i", "f"]}),
    ],
    tables=("mixed",),
)

test_unstack = cases(
    [
        lambda d: d.groupby(["k", "g"], sort=False).i.sum().unstack(),
        lambda d: d.groupby(["k", "g"], dropna=False).i.sum().unstack(0),
        lambda d: d.groupby(["k", "g"]).i.sum().unstack(sort=False),
        lambda d: d.groupby(["k", "g", "b"]).i.sum().unstack(["b", "g"]),
        lambda d: d.groupby(["k", "g"])[["i", "f"]].agg(["min", "max"]).unstack(),
        lambda d: d.groupby(["g", "f"]).s.first().unstack(fill_value="-"),
        lambda d: d.groupby(["g", "f"]).i.sum().unstack(fill_value="-"),
        lambda d: d.value_counts(["k", "g"]).unstack(),
        lambda d: d.value_counts(["k", "g"]).sort_index().unstack(),
        lambda d: d.groupby("k").g.value_counts().unstack(),
        lambda d: d.set_index(["id", "k"]).i.unstack(),
        lambda d: d.set_index(["k", "id", "g"]).i.unstack(),
        lambda d: kinds(d).groupby(["g", "k"])[["i"]].sum().unstack(),
        lambda d: d.set_index("id")[["i", "g"]].stack().unstack(),
        lambda pd, d: d.groupby(["g", pd.cut(d.i, [-9, 0, 10, 30])]).size().unstack(),
        lambda d: d.groupby(["g", d.t.dt.to_period("Y")]).size().unstack(fill_value=0),
        lambda d: d.pivot(index="id", columns="g", values=["i", "f"]),
        lambda d: d.pivot(index="id", columns="g", values=["f", "s"]),
        lambda d: d.pivot(index=["b", "id"], columns=["g", "k"], values="i"),
        lambda d: d[["g", "i", "s"]].pivot(columns="g"),
    ],
    tables=("mixed", "csv"),
)

test_levels_keep_their_order = cases(
    [
        lambda pd: small(pd).stack().unstack(),
        lambda pd: small(pd).stack().sort_values().unstack(0),
        lambda pd: small(pd).stack().sort_index().unstack(),
        lambda pd: small(pd).unstack().unstack(),
        lambda pd: pd.concat([small(pd), small(pd)], keys=["y", "x"]).unstack(),
        lambda pd: pd.concat([small(pd).z, small(pd).a.iloc[:1]], keys=["y", "x"]).unstack(),
    ],
    tables=("mixed",),
)

test_transpose = cases(
    [
        lambda d: d[["i", "g"]].T,
        lambda d: d[["i", "f"]].transpose(),
        lambda d: d.set_index("id")[["k", "s"]].T,
        lambda d: d.set_index(["k", "g"])[["i"]].T,
        lambda d: d[["i", "f"]].T.T,
        lambda d: d.i.T,
        lambda d: d[[]].T,
    ],
    tables=("mixed", "empty"),
)

test_transpose_with_rows = cases(
    [
        lambda d: d.dropna(subset="t").T,
        lambda d: d.set_index("t")[["i", "b"]].T,
        lambda d: wide(d).T,
        lambda d: kinds(d).groupby("k")[["i"]].sum().T,
        lambda d: kinds(d)[["k"]].T,
    ],
    tables=("mixed",),
)

test_pivot_table = cases(
    [
        lambda d: d.pivot_table("f", "k", "g", margins=True),
        lambda d: d.pivot_table("i", "g", "k", "sum", margins=True, margins_name="Total"),
        lambda d: d.pivot_table(["i", "f"], "k", "g", "sum", margins=True),
        lambda d: d.pivot_table("i", ["k", "b"], "g", "count", fill_value=0, margins=True),
        lambda d: d.pivot_table("i", "k", ["g", "b"], "max", margins=True),
        lambda d: d.pivot_table("i", "k", "g", ["sum", "mean"], margins=True),
        lambda d: d.pivot_table(["i", "f"], "g", margins=True),
        lambda d: d.pivot_table(index="k", aggfunc={"i": "sum", "f": "mean"}),
        lambda d: d.pivot_table(["i", "f"], "k", "g", {"i": "sum", "f": "mean"}, margins=True),
        lambda d: d.pivot_table(["i", "f"], "k", "g", {"i": ["sum", "max"], "f": "mean"}),
        lambda d: d.pivot_table("i", ["k", "b"], "g", dropna=False),
        lambda d: d.pivot_table("f", "b", ["g", "k"], "sum", dropna=False, fill_value=0),
        lambda d: d.pivot_table("i", columns="g"),
        lambda d: d.pivot_table(["i", "f"], columns=["g", "b"], aggfunc="sum"),
        lambda d: d.pivot_table(["i", "f"], "k", "g", sort=False),
        lambda d: d.pivot_table("i", d.id % 2, d.i.to_numpy() > 0),
        lambda d: d.set_index("k").pivot_table("i", "k", "g"),
        lambda d: d.pivot_table("i", "k", "g", "quantile", q=0.25),
        lambda d: d.pivot_table(index="k", columns="g", aggfunc="size"),
        lambda d: d.pivot_table(index="k", aggfunc="size"),
        lambda d: d.pivot_table("i", ["b", "g"], "k", sort=False),
        lambda d: d[["k", "g"]].pivot_table(index="k", columns="g", aggfunc=len, margins=True),
        lambda d: kinds(d).pivot_table("i", "g", "k"),
        lambda d: kinds(d).pivot_table("i", "k", "g", margins=True),
        lambda pd, d: d.assign(i=pd.cut(d.i, [-9, 0, 30])).pivot_table("f", "i", "g", margins=True),
        lambda d: kinds(d).pivot_table("i", "g", "k", "sum", observed=False),
        lambda d: d.pivot_table("i", "k", "g", lambda x: x.max() - x.min(), margins=True),
        lambda d: d.pivot_table("i", "k", "g", [np.mean, len]),
        lambda pd, d: d.pivot_table("i", pd.Grouper(key="t", freq="YE"), "g", "mean"),
    ],
    tables=("mixed", "csv"),
)

test_crosstab = cases(
    [
        lambda pd, d: pd.crosstab(d.k, d.g, margins=True),
        lambda pd, d: pd.crosstab([d.k, d.b], [d.g, d.i > 0], margins=True),
        lambda pd, d: pd.crosstab(d.g.to_numpy(), d.b.tolist(), rownames=["r"]),
        lambda pd, d: pd.crosstab(d.k, d.g[d.i > 0]),
        lambda pd, d: pd.crosstab(d.g, d.g),
        lambda pd, d: pd.crosstab(d.k, d.g, d.f, aggfunc="mean", margins=True),
        lambda pd, d: pd.crosstab(d.k, d.g, d.f, aggfunc=["min", "max"]),
        lambda pd, d: pd.crosstab(d.k, d.g, d.id, aggfunc="sum", normalize=True),
        lambda pd, d: pd.crosstab(d.k, d.g, normalize="index"),
        lambda pd, d: pd.crosstab(d.k, d.g, normalize=1),
        lambda pd, d: pd.crosstab(d.k, d.g, normalize="index", margins=True),
        lambda pd, d: pd.crosstab(d.g, d.k, normalize="columns", margins=True),
        lambda pd, d: pd.crosstab(d.k, d.g, normalize="all", margins=True),
        lambda pd, d: pd.crosstab(d.k, [d.g, d.b], dropna=False),
        lambda pd, d: pd.crosstab(d.g, d.k.astype(KINDS)),
        lambda pd, d: pd.crosstab(d.g, d.k.fillna("a").astype(KINDS), dropna=False),
    ],
    tables=("mixed", "csv"),
)

test_pivots_of_no_rows = cases(
    [
        lambda d: d.pivot_table("i", "k", "g").shape,
        lambda pd, d: pd.crosstab(d.k, d.g).shape,
        lambda d: d.set_index(["id", "g"]).i.unstack(),
    ],
    tables=("empty",),
)

test_dummies = cases(
    [
        lambda pd, d: pd.get_dummies(d.k),
        lambda pd, d: pd.get_dummies(d.g, prefix="g", drop_first=True, dtype=int),
        lambda pd, d: pd.get_dummies(d.f, dummy_na=True, dtype="float32"),
        lambda pd, d: pd.get_dummies(d.t),
        lambda pd, d: pd.get_dummies(d.k.astype(KINDS), dummy_na=True),
        lambda pd, d: pd.get_dummies(d.k.astype("string")),
        lambda pd, d: pd.get_dummies(pd.cut(d.i, [-9, 0, 30])),
        lambda pd, d: pd.get_dummies(d),
        lambda pd, d: pd.get_dummies(d, columns=["g", "k"], prefix={"g": "G", "k": "K"}),
        lambda pd, d: pd.get_dummies(d, ["x", "y"], "=", True, ["g", "b"], dtype=np.uint8),
        lambda pd: pd.get_dummies(list("abca")),
        lambda pd: pd.Series(["a-b", "", None, "b"]).str.get_dummies("-"),
    ],
    tables=("mixed", "empty"),
)

test_from_dummies = cases(
    [
        lambda pd, d: pd.from_dummies(pd.get_dummies(d.g)),
        lambda pd, d: pd.from_dummies(pd.get_dummies(d[["k", "s"]]), "_", "none"),
        lambda pd, d: pd.from_dummies(pd.get_dummies(d[["k"]], dtype=int), "_", {"k": "?"}),
    ],
    tables=("mixed",),
)


def lists(pd):
    return pd.DataFrame({"a": [[1, 2], [], [3]], "b": [["x", "y"], [], ["z"]], "c": [7, 8, 9]})


test_explode = cases(
    [
        lambda pd: lists(pd).explode(["a", "b"]),
        lambda pd: lists(pd).explode(["b", "a"], ignore_index=True),
        lambda pd: lists(pd).explode("a").a.astype(float).sum(),
        lambda pd: lists(pd).c.explode(),
        lambda pd: pd.Series([[1, "a"], (2.5, 3), "lone", [], {4}]).explode(),
    ],
    tables=("mixed",),
)


@each(
    [
        lambda d: d.pivot(index="k", columns="g", values="i"),
        lambda d: d.i.unstack(),
        lambda d: d[["i"]].stack(dropna=False),
        lambda d: d.pivot_table("i", "k", "g", margins=True, margins_name=1),
        lambda d: d.pivot_table("i", "g", "k", margins=True, margins_name="a"),
        lambda pd, d: pd.crosstab(d.k, d.g, d.i),
        lambda pd, d: pd.crosstab(d.k, d.g, normalize="rows"),
        lambda pd, d: pd.from_dummies(pd.get_dummies(d.k)),
        lambda pd, d: pd.from_dummies(d[["b"]].assign(c=True)),
        lambda pd, d: pd.wide_to_long(years(d), "a", "k", "n", sep="_"),
        lambda pd: lists(pd).explode(["a", "c"]).to_numpy(),
    ]
)
def test_value_errors(body):
    for library, table in zip((pandas, tamis.frame), both(MIXED), strict=True):
        with pytest.raises(ValueError):
            call(body, library, table)


def test_a_large_unstack_stays_lazy(monkeypatch):
    monkeypatch.setattr("tamis.frame._unstacking._MOST_CELLS_HELD", 3)
    check(lambda d: d.set_index(["id", "k"]).i.unstack(), *both(MIXED))
    check(lambda d: d.pivot_table("i", "k", "g", margins=True), *both(MIXED))
    check(lambda d: d.set_index("id")[["i", "g"]].stack().unstack(), *both(MIXED))


def test_many_labels_under_a_memory_limit():
    table = generated(50_000).assign(row=lambda d: d.id // 40, label=lambda d: d.id % 50)

    def there_and_back(frame):
        spread = frame.pivot(index="row", columns="label", values="f")
        return spread, spread.stack()

    with tamis.frame.connect(memory_limit="64MB") as session:
        frame = tamis.frame.from_pandas(table, session=session)
        assert_same(there_and_back(frame), there_and_back(table))
