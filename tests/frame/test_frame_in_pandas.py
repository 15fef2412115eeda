"""pandas' own functions, and seaborn's, see a frame with its labels."""

import pandas
import pytest
import tamis.frame
from parity import MIXED, both, cases, put

test_pandas_sees_the_labels = cases(
    [
        lambda d: pandas.DataFrame(d[d.b]),
        lambda d: pandas.DataFrame(d.groupby(["k", "g"]).i.sum()),
        lambda d: pandas.DataFrame({"x": d[d.b].i, "y": d.f.iloc[::-1]}),
        lambda d: (pandas.Series(d[d.b].i), pandas.Series(d.i, index=[3, 1])),
        lambda d: put(d.head(), "x", d.id.sort_values()),
        lambda d: put(d.head(len(d)), "x", d.id.sort_values()),
        lambda d: d.head().assign(x=d.id.iloc[::-1]),
        lambda d: d.head(len(d)).loc[d.b.iloc[::-1]],
        lambda d: (d.head().i.where(d.b.iloc[::-1]), d.head().f.fillna(d.i.iloc[::-1])),
        lambda d: d.head(len(d)).groupby(d.k.iloc[::-1]).i.sum(),
        lambda d: d.head().k.map(d.groupby("k").i.sum()),
        lambda d, e: (pandas.concat([d.head(2), d[d.b]]), d.head().merge(e, on="k")),
        lambda d: (pandas.crosstab(d.k, d.g.iloc[::-1]), pandas.get_dummies(d[d.b].k)),
        lambda d: (pandas.isna(d[d.b].f), pandas.cut(d[d.b].i, 2), pandas.Index(d.k)),
    ],
    ["mixed"],
)


def test_pandas_sees_a_later_assignment():
    frame = both(MIXED[["i"]])[1]
    assert list(pandas.DataFrame(frame)) == ["i"]
    frame["x"] = 1
    assert list(pandas.DataFrame(frame)) == ["i", "x"]


def test_to_any_other_code_a_frame_is_not_pandas():
    frame = both(MIXED)[1]
    assert not isinstance(frame, pandas.DataFrame)
    assert isinstance(MIXED.i + frame.i, tamis.frame.Series)


def test_a_heatmap_has_the_labels():
    seaborn = pytest.importorskip("seaborn")
    from matplotlib.figure import Figure

    table, frame = (d.pivot_table(index="k", columns="g", values="i") for d in both(MIXED))
    axes = seaborn.heatmap(frame, ax=Figure().subplots())
    assert [tick.get_text() for tick in axes.get_yticklabels()] == list(table.index)
    assert [tick.get_text() for tick in axes.get_xticklabels()] == list(map(str, table.columns))
