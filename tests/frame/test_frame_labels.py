"""Results carry pandas' labels, and labels can be read, set and named as in pandas."""

import collections
import dataclasses
import datetime

import numpy as np
import pandas
import pytest
import tamis.frame
from parity import MIXED, assert_same, both, call, cases, computed, each, put, put_where

TABLES = ["mixed", "csv"]
BACKWARDS = pandas.CategoricalDtype(["c", "b", "a", "Z"])

test_collected_rows_keep_their_labels = cases(
    [
        lambda d: d.drop(index=d.sort_values("id", ascending=False).head(1).index),
        lambda d: d.loc[d[d.b].tail(3).index],
        lambda d: (d.iloc[2:].iloc[3:].head(2), d.iloc[2:].index, d[d.b].iloc[1:].index),
        lambda d: d[d.b].to_string(),
        lambda d: list(d[d.b].i.items()),
        lambda d: d.s.str.split(" ").explode().dropna().astype(str),
        lambda d: d[["i", "g"]].melt(ignore_index=False).tail(),
        lambda pd, d: pd.concat([d[d.b], d.tail(2), d.head(2)]).tail(6),
        lambda d: d.sample(4, random_state=3).sort_values("id").head(3),
    ],
    TABLES,
)

test_one_label = cases(
    [
        lambda d: (d.loc[3], d.loc[3, "i"], d.loc[3, ["i", "f"]], d.loc[3, "g":"f"], d.i.loc[3]),
        lambda d: (d.at[3, "i"], d.i.at[3], d.iloc[2:].loc[3, "id"], d.loc[np.int64(0), "k"]),
        lambda d: (d.sort_values("id").loc[3], d.set_index("id").loc[3], d.loc[d.b,]),
        lambda d: (d.set_index("k").loc["a", "i"], d.set_index("k").at["a", "i"]),
        lambda d: (
            d.set_index(["g", "id"]).loc[(d.g[3], d.id[3])],
            d.set_index(["id", "g"]).loc[3],
        ),
        lambda d: d.groupby(["g", "b"]).i.sum().loc[1, True],
        lambda pd, d: (
            pd.concat([d, d.head(1)]).set_index(["id", "g"]).sort_index().i[d.id[3], d.g[3]]
        ),
        lambda d: d.groupby(d.t.dt.normalize()).i.sum().pipe(lambda s: s[str(s.index[1].date())]),
        lambda d: d.groupby("t").i.sum().pipe(lambda s: s[str(s.index[0].date())]),
        lambda d: d.groupby("t").i.sum().pipe(lambda s: s[s.index[0]]),
        lambda d: (
            d.groupby(d.t.dt.to_period("M")).i.sum().pipe(lambda s: (s["2024-02"], s["2024"]))
        ),
        lambda d: (d.i.get("absent", 5), d.i.get(-1, 5), d.i.get(9999, 5), d.i.iloc[1,]),
    ],
    TABLES,
)


@each(
    [
        lambda d: d.loc[99],
        lambda d: d.loc["a"],
        lambda d: d.iloc[2:].loc[1],
        lambda d: d[d.b].at[1, "i"],
        lambda d: d.set_index(["k", "g"]).loc["absent"],
    ]
)
def test_a_missing_label_fails_at_the_call(body):
    for library, table in zip((pandas, tamis.frame), both(MIXED), strict=True):
        with pytest.raises(KeyError):
            call(body, library, table)


def changed(frame, statement, **names):
    """The frame, as `d`, after a statement."""
    exec(statement, {"d": frame, "np": np, "pandas": pandas, **names})
    return frame


test_setting_labels = cases(
    [
        lambda d: changed(d, "d.index.name = 'row'").reset_index(),
        lambda d: changed(d[d.b].i, "d.index.name = 'row'").reset_index(),
        lambda d: changed(d.set_index("id"), "d.index.name = None").reset_index(),
        lambda d: (
            changed(d.set_index(["k", "g"]), "d.index.names = ['a', 'z']").groupby("z").i.sum()
        ),
        lambda d: changed(d, "d.index.rename('row', inplace=True)"),
        lambda d: changed(d, "index = d.index; d['x'] = 1; index.name = 'row'"),
        lambda d: changed(d, "old = d.index; d.index = d.id; old.name = 'row'"),
        lambda d: (changed(d.copy(), "d.index.name = 'row'; d.columns.name = 'c'"), d),
        lambda d: changed(d[["i", "g"]], "d.columns.name = 'what'; d['x'] = 1").melt(),
        lambda d: changed(d, "d.index = d.id * 2").loc[6],
        lambda d: changed(d, "d.index = d.id.sort_values()"),
        lambda d: changed(d[d.b], "d.index = range(len(d))"),
        lambda d: changed(d[d.b], "d.index += 1").reset_index(),
        lambda d: changed(d.i, "d.index = [f'r{n}' for n in range(len(d))]"),
        lambda d: changed(d, "d.index = pandas.date_range('2024', periods=len(d), name='day')"),
        lambda d: changed(d, "d.index = [d.g.tolist(), d.id.tolist()]").loc[1],
        lambda d: changed(d.set_index("k"), "d.index = d.index.str.upper()"),
        lambda d: changed(d.reset_index(), "d.index = d.id"),
        lambda d: changed(d[["i", "g"]], "d.columns = [['a', 'a'], ['x', 'y']]")["a"],
        lambda d: changed(d[["i", "g"]], "d.columns = pandas.Series(['x', 'y'], name='c')"),
        lambda d: d.set_index(d.id.sort_values()),
        lambda d: (d.set_index(pandas.Index(d.id.tolist(), name="n")), d.set_index(d.g.to_numpy())),
    ],
    TABLES,
)

test_reindex = cases(
    [
        lambda d: d.drop(columns="b").reindex([3, 999, 0, 3]),
        lambda d: (d.i.reindex([3, 999], fill_value=0), d.i.reindex([5, 1]), d.i.reindex(d.index)),
        lambda d: d[d.b].i.reindex(range(12), method="ffill"),
        lambda d: d[d.b][["i", "k"]].reindex(range(12), method="bfill", limit=1),
        lambda d: d[d.b].i.reindex(range(12), method="nearest", tolerance=1),
        lambda d: d.groupby("k").i.sum().reindex(["c", "q", "a"]),
        lambda d: d.groupby("k").i.sum().reindex(d.k.dropna()),
        lambda d: d[["f", "i"]].reindex(columns=["f", "g", "i"], method="ffill"),
        lambda d: d.reindex(index=[2, 1], columns=["i", "new"], fill_value=0),
        lambda d: d.reindex(["k", "i"], axis=1),
    ],
    TABLES,
)

test_values_line_up_by_label = cases(
    [
        lambda d: put(d, "x", computed(d.i.sort_values())),
        lambda d: put(d, "x", d[d.b].i.head(3)),
        lambda d: put(d, ["x", "y"], d[["i", "f"]].tail(4)),
        lambda d: put(d, ["x", "y"], d[["i", "f"]].to_numpy()),
        lambda d: put_where(d, d.b, ["i", "f"], computed(d[["f", "i"]].iloc[::-1] * 2)),
        lambda d: put_where(d, d.b, "f", computed(d.i.iloc[::-1])),
        lambda d: (d.i + d.g.tail(3), d[["i", "g"]] - d[["i", "g"]].head(3)),
        lambda d: (d[computed(d.b.iloc[::-1])], d.i.where(computed(d.b.iloc[::-1]), 0)),
        lambda d: d.groupby(computed(d.k.iloc[::-1])).i.sum(),
        lambda pd, d: put(c := pd.concat([d, d]), "x", computed(c.i) * 2),
        lambda d: put(d.set_index("id"), "x", d[d.b].reset_index(drop=True).set_index("id").i),
        lambda d: d.sort_values("i", ignore_index=True).set_index("id").i + d.set_index("id").g,
        lambda pd, d: pd.DataFrame({"x": d.set_index("id").i, "y": d[d.b].set_index("id").f}),
    ],
    TABLES,
)

test_grouping_by_values = cases(
    [
        lambda d: d.groupby([n % 3 for n in range(len(d))]).i.sum(),
        lambda d: d.i.groupby(d.k.fillna("none").tolist()).sum(),
        lambda d: d.groupby([d.g.tolist(), "b"]).i.sum(),
        lambda d: d.groupby(d.g.tolist(), as_index=False).i.sum(),
        lambda d: d.head(2).groupby(["k", "g"]).i.sum(),
    ],
    TABLES,
)

Point = collections.namedtuple("Point", ["x", "y"])
Place = dataclasses.make_dataclass("Place", ["name", "height"])

test_constructors = cases(
    [
        lambda pd: pd.DataFrame(pd.Series([1, 2], index=["a", "b"]), columns=["n"]),
        lambda pd: pd.DataFrame(pandas.Series([1, 2]), columns=["n"]),
        lambda pd: pd.DataFrame(np.array([(1, 2.5), (3, 4.5)], dtype=[("a", "i4"), ("b", "f8")])),
        lambda pd: pd.DataFrame(np.array([(1, "x")], "i8, U1"), columns=["f1", "f0"]),
        lambda pd: pd.DataFrame(
            np.eye(2, dtype="float32"), ["x", "y"], pandas.Index([5, 6], name="c")
        ),
        lambda pd: pd.DataFrame([Point(1, 2), Point(3, 4)]),
        lambda pd: pd.DataFrame([Place("Ben Nevis", 1345)]),
        lambda pd: pd.DataFrame(pandas.Index([1, 2], name="n")),
        lambda pd: pd.DataFrame({"a": [1], "b": [2]}, columns=["b"]),
        lambda pd: (pd.DataFrame({"a": 1}, index=[5, 6]), pd.DataFrame(0, [5, 6], ["a", "b"])),
        lambda pd: put(pd.DataFrame(index=[5, 1]), "a", pd.Series([1.5, 2.5])),
        lambda pd: pd.DataFrame({("a", "x"): [1], ("a", "y"): [2]}),
        lambda pd: pd.Series([pandas.Timestamp("2024-01-01 00:00:00.000000001"), None]),
        lambda pd: (pd.Series([datetime.date(2024, 2, 29)]), pd.Series([pandas.Period("2024-02")])),
        lambda pd: pd.Series(pandas.Index([1, 2], name="n")),
        lambda pd: pd.Series([1, 2], index=pandas.MultiIndex.from_tuples([("a", 1), ("a", 2)])),
    ],
    ["mixed"],
)


def test_rows_without_order_are_numbered_as_they_come():
    session = tamis.frame.connect()
    session.register("t", session.from_pandas(MIXED))
    found = session.sql("SELECT id FROM t WHERE b").sort_values("id")
    expected = MIXED[MIXED.b][["id"]].sort_values("id", ignore_index=True)
    assert_same((found, found.index), (expected, expected.index))


test_labels_of_combined_frames = cases(
    [
        lambda d, e: d[d.b].merge(e, left_on="g", right_index=True),
        lambda d, e: d[d.b].merge(e, left_index=True, right_on="g", how="left"),
        lambda d: d.set_index(["g", "id"]).join(d.set_index(["id", "g"]).i.rename("x")),
        lambda d: (d.set_index(["g", "id"]).i + d.set_index(["id", "g"]).f).sort_index(),
        lambda d: d.set_index("id").i + d.g,
        lambda d: (c := d.dropna().astype({"k": BACKWARDS})[["k", "id"]]).merge(
            c[:3], "outer", "k"
        ),
        lambda pd, d: pd.concat([pd.DataFrame(), d.set_index("id")]),
        lambda pd, d: pd.concat([(s := d.groupby("t").i.sum()).iloc[3:], s.iloc[:4]], axis=1),
        lambda pd, d: pd.concat([d.rename_axis(columns="c"), d]),
        lambda pd, d: put(c := pd.concat([d, d]), "x", c.iloc[:3].f),
        lambda d: (d[["k"]].value_counts(), d.value_counts("k"), d.melt("id", ["i", "i"])),
        lambda d: d.groupby(["t", "g"]).i.sum().loc["2024"],
        lambda d: d.groupby(["g", "t"]).i.sum().loc[2, "2024"],
        lambda d: d.groupby([d.t.dt.to_period("M"), "g"]).i.sum().loc["2024-02"],
        lambda d: ((n := d[["i", "f"]].rename_axis(columns="c")).describe(), n.agg(["sum"])),
        lambda d: d.pivot_table("i", "k", "b").loc[:, lambda p: p.sum() > 0],
        lambda d: dict(d.groupby("k").s.count()),
    ],
    TABLES,
)


@each(
    [
        lambda d: d.i > d[d.b].i,
        lambda d: d.f.clip(d[d.b].g),
        lambda d: d.i == d.i.iloc[::-1],
    ]
)
def test_operators_refuse_labels_that_do_not_pair_up(body):
    with pytest.raises(ValueError, match="label"):
        call(body, tamis.frame, both(MIXED)[1]).collect()
