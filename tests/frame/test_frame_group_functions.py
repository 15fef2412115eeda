"""Functions of groups, every kind of key, and the rarer methods of groups."""

import numpy as np
import pytest
import tamis.frame as tf
from parity import MIXED, assert_same, both, cases, generated, put

SIZES = ["small", "unused", "large"]


def spread(x):
    return x.max() - x.min()


def sorted_middle(x):
    return x.sort_values().iloc[len(x) // 2]


def top(group, n=2):
    return group.sort_values("id").head(n)


def share(group):
    group["share"] = group.i / group.i.abs().sum()
    return group


def sized(d, pd):
    sizes = d.i.gt(2).map({False: "small", True: "large"}).where(d.i != 0)
    return d.assign(z=sizes.astype(pd.CategoricalDtype(SIZES)))


test_aggregates_by_function = cases(
    [
        lambda d: d.groupby("k").f.agg(spread),
        lambda d: d.groupby("k")[["i", "f"]].agg(np.mean),
        lambda d: d.groupby("k").f.agg([np.std, np.median, sum, min, max, len, np.size]),
        lambda d: d.groupby("k").b.agg(lambda x: x.sum() / len(x)),
        lambda d: d.groupby("k").f.agg([lambda x: x.iloc[0], lambda x: x.quantile(0.3)]),
        lambda d: d.groupby("k", sort=False, dropna=False).i.agg(lambda x: sorted(x)[0]),
        lambda d: d.groupby("g").i.agg(list),
        lambda d: d.groupby("g").i.agg(set),
        lambda d: d.groupby("g").k.agg(lambda x: len(x.unique())),
        lambda d: d.groupby("g").i.agg(lambda x: round(len(x) * 0 + 2.675, 2)),
        lambda d: d.groupby("g").agg({"i": [spread, list, tuple], "k": lambda x: x.name}),
        lambda d: d.dropna().groupby("g").s.agg(", ".join),
        lambda d: d.dropna().groupby("g").agg({"s": min, "i": [max, ("range", spread)]}),
        lambda d: d.groupby(["k", "g"], as_index=False).agg(a=("i", spread), b=("s", "count")),
        lambda d: d.groupby("g").i.agg(lambda x, n: x.nlargest(n).sum(), 2),
        lambda d: d.groupby("g").i.agg("quantile", 0.25),
        lambda d: d.groupby("g").t.agg(spread),
        lambda d: d.groupby("k").i.transform(lambda x: x - x.mean()),
        lambda d: d.groupby("g").f.transform(lambda x: x.fillna(x.mean())),
        lambda d: d.groupby("g").f.transform(lambda x: x.shift().rolling(2).mean()),
        lambda d: d.groupby("k").i.transform(len),
        lambda d: d.groupby("k").i.transform(lambda x: sorted(x)),
        lambda d: d.groupby("g").i.transform(lambda x: x.name),
        lambda d: d.groupby("k").i.apply(spread),
        lambda d: d.groupby("k").i.apply(list),
        lambda d: d.groupby("k").filter(lambda g: len(g) > 2),
        lambda d: d.groupby("g").filter(lambda g: g.name != 2 and g.f.mean() > 1),
        lambda d: d.groupby("k").i.filter(lambda x: x.sum() > 0),
    ]
)

test_apply = cases(
    [
        lambda d: d.groupby("k")[["i", "f"]].transform(lambda x: (x - x.mean()) / x.std()),
        lambda d: d.groupby("g")[["i", "f"]].transform(lambda x: x.sort_values().cumsum()),
        lambda d: d.groupby("k")[["i", "f"]].filter(lambda g: g.i.max() > 8, dropna=False),
        lambda d: d.groupby("k").apply(lambda g: (g.i * g["f"]).sum() / g.i.count()),
        lambda d: d.groupby("k", as_index=False).i.apply(len),
        lambda d: d.groupby("k").apply(lambda g: f"{g.name}: {list(g.columns)}"),
        lambda d: d.groupby("k").apply(top),
        lambda d: d.groupby(["k", "b"], sort=False).apply(top, n=1),
        lambda d: d.groupby("k", group_keys=False).apply(top),
        lambda d: d.groupby("k", group_keys=False).apply(share),
        lambda d: d.groupby("k", as_index=False).apply(share),
        lambda d: d.groupby("k").apply(lambda g: g if len(g) > 1 else None),
        lambda d: d.groupby("k").apply(lambda g: None),
        lambda d: d.set_index("g").groupby("k", group_keys=False).i.apply(lambda x: x * 2),
        lambda d: d.astype({"i": "int32"}).groupby("g").i.agg([np.sum, np.mean, len]),
        lambda d: d.groupby("g").f.transform(lambda x: x.clip(0, x.mean())),
        lambda d: d.groupby("k").apply(lambda g: g.i * 2),
        lambda d: d.groupby("k").apply(lambda g: g.loc[g.id.idxmax()]),
        lambda d, pd: d.groupby("k").apply(lambda g: pd.Series({"n": len(g), "m": g.f.max()})),
        lambda d, pd: d.groupby("k", as_index=False).apply(lambda g: pd.Series({"n": len(g)})),
        lambda d: d.groupby("k").i.apply(lambda x: x / x.max()),
        lambda d: d.groupby("k", group_keys=False).i.apply(lambda x: x.cumsum()),
        lambda d: d.groupby("k", as_index=False).i.apply(lambda x: x.cumsum()),
        lambda d: put(d, "r", d.groupby("k", group_keys=False).i.apply(lambda x: x[x > 0])),
        lambda d: d.groupby("k").i.apply(lambda x: x.describe()),
        lambda d: d.groupby("k").i.apply(lambda x: {"lo": x.min(), "hi": x.max()}),
        lambda d, pd: d.groupby(pd.cut(d.i, [-10, 0, 40])).apply(top),
        lambda d: d.groupby("k").pipe((lambda n, groups: groups.i.sum() + n, "groups"), 1),
    ],
    tables=("mixed", "csv"),
)

test_keys = cases(
    [
        lambda d: d.groupby(lambda label: label % 3).i.sum(),
        lambda d: d.dropna().set_index("s").groupby(len).i.sum(),
        lambda d: d.groupby([lambda label: label > 4, "g"]).i.sum(),
        lambda d: d.set_index("k").groupby({"a": "x", "b": "x", "c": "y"}).i.sum(),
        lambda d: d.set_index(["g", "id"]).groupby(lambda pair: pair[1] % 2).i.sum(),
        lambda d: d.set_index(["g", "id"]).groupby(lambda n: n % 2, level="id").i.sum(),
        lambda d: d.groupby([np.arange(len(d)) // 5, d.b]).i.sum(),
        lambda d, pd: d.set_index("g").groupby([pd.Grouper(level="g"), pd.Grouper(key="b")]).size(),
        lambda d, pd: d.groupby(pd.Grouper(key="k")).i.sum(),
        lambda d, pd: d.groupby(pd.Grouper(key="t", freq="2QE")).i.agg(["sum", "first", list]),
        lambda d, pd: d.groupby([pd.Grouper(key="t", freq="YE"), "g"]).f.count(),
        lambda d: d.groupby(d.s.str.split("-").str[0]).i.sum(),
        lambda d: d.astype({"k": object, "g": object}).groupby(["k", "g"]).count(),
        lambda d: d.groupby([d.g, d.g > 1], as_index=False).i.sum(),
        lambda d, pd: sized(d, pd).groupby("z", observed=False).i.agg(["sum", "mean", "size"]),
        lambda d, pd: sized(d, pd).groupby(["g", "z"], observed=False).f.count(),
        lambda d, pd: sized(d, pd).groupby(["z", "b"], observed=False, sort=False).i.max(),
        lambda d, pd: sized(d, pd).groupby("z", observed=False, dropna=False).b.all(),
        lambda d, pd: sized(d, pd).groupby("z", observed=False, as_index=False).size(),
        lambda d, pd: sized(d, pd).groupby("z", observed=False).i.agg(lambda x: len(set(x))),
        lambda d, pd: sized(d, pd).groupby("z", observed=False).i.transform("sum"),
        lambda d, pd: sized(d, pd).groupby("g").z.value_counts().sort_index(),
        lambda d, pd: sized(d, pd).groupby("z").g.value_counts(normalize=True).sort_index(),
    ],
    tables=("mixed", "csv"),
)

test_methods = cases(
    [
        lambda d: d.groupby("k").f.quantile([0.1, 0.5]),
        lambda d: d.groupby(["k", "b"], as_index=False)[["i", "f"]].quantile([0.9, 0.2]),
        lambda d: d.groupby("k").f.quantile([0.3], interpolation="lower"),
        lambda d: d.groupby("k")[["i", "f"]].sem(),
        lambda d: d.groupby("k")[["i", "f"]].skew(),
        lambda d: d.groupby("k")[["i", "f"]].kurt(),
        lambda d: d.groupby("g").k.sum(),
        lambda d: d.groupby("k").f.ohlc(),
        lambda d: d.groupby("k")[["i", "f"]].ohlc(),
        lambda d: d.groupby("g")[["i", "f", "id"]].corr(),
        lambda d: d.groupby("g")[["i", "f"]].corr("spearman"),
        lambda d: d.groupby("g")[["i", "f"]].cov(),
        lambda d: d.groupby("g").i.corr(d.f),
        lambda d: d.groupby("g").i.cov(d.f),
        lambda d: d.groupby("g").i.unique(),
        lambda d: d.groupby("g").i.value_counts(bins=[-10, 0, 40, 50]).sort_index(),
        lambda d: d.groupby("g").k.describe(),
        lambda d: d.groupby("g").describe(),
        lambda d: d.groupby("g")[["k", "f"]].describe(include="all"),
        lambda d: d.groupby("g").agg({"f": "ohlc", "i": "sum"}),
        lambda d: d.groupby("g")[["i", "f"]].corrwith(d.id),
        lambda d: d.groupby("g").f.ffill(limit=1),
        lambda d, pd: d.groupby("g").k.agg(pd.Series.nunique),
        lambda d, pd: d.groupby("g").apply(pd.DataFrame.sort_values, "id"),
        lambda d: d.groupby("g").f.first(skipna=False),
        lambda d: d.groupby("k").f.max(min_count=3),
        lambda d: d.groupby("k").id.is_monotonic_decreasing,
        lambda d: d.groupby("k").ngroup(ascending=False),
        lambda d: d.groupby("k").nth([0, -1]),
        lambda d: d.groupby("k").nth(slice(1, None, 2)),
        lambda d: d.groupby("k").i.nth(slice(-2, None)),
        lambda d: d.groupby("g").f.nth(0, dropna="any"),
        lambda d: d.groupby("g").take([1, -1]),
        lambda d: d.groupby("k").sample(random_state=1),
        lambda d: d.groupby("g").i.sample(frac=1.5, replace=True, random_state=2),
        lambda d: d.groupby("g").sample(2, weights="id", replace=True, random_state=3),
        lambda d: d.groupby("k", group_keys=False).id.nlargest(2),
        lambda d: list(d.groupby(["g", "k", "b"], dropna=False)),
        lambda d, pd: list(d.groupby(pd.Grouper(key="t", freq="2YE")).i),
        lambda d: list(d.groupby("k").groups.items()),
        lambda d: sorted(d.groupby(["g", "b"]).indices.items()),
        lambda d: d.groupby(["k"]).get_group(("a",)),
    ],
    tables=("mixed", "csv"),
)


def test_a_function_is_called_once_for_each_group():
    seen = []
    result = both(MIXED)[1].groupby("g").apply(lambda g: seen.append(g.name) or len(g))
    assert seen == [1, 2, 3]
    assert_same(result, MIXED.groupby("g").size())
    assert seen == [1, 2, 3]


def test_formulas_of_groups_are_compiled():
    groups = both(MIXED)[1].groupby("g").f
    assert "compiled: transform(<lambda>)" in groups.transform(lambda x: x - x.mean()).explain()
    assert "\ncompiled: agg(mean)" in groups.agg(np.mean).explain()
    assert "not compiled: it calls sorted" in groups.agg(lambda x: sorted(x)[0]).explain()


def test_a_filter_must_give_a_bool():
    with pytest.raises(TypeError, match="bool"):
        both(MIXED)[1].groupby("g").filter(lambda g: g.i > 0)


def test_columns_are_completed():
    assert {"i", "apply"} <= set(dir(both(MIXED)[1].groupby("g")))


def test_functions_of_groups_run_under_a_memory_limit():
    table = generated(3000)[["g", "i", "f"]]
    with tf.connect(memory_limit="64MB") as session:
        frame = tf.from_pandas(table, session=session)
        assert_same(frame.groupby("g").agg(sorted_middle), table.groupby("g").agg(sorted_middle))
