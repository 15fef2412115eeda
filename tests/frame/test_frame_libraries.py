"""Plots, and other libraries, give for a frame what they give for pandas' own."""

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas
import pytest
import seaborn as sns
import tamis.frame as pd
from parity import MIXED, assert_same, both, call, cases, each, generated, put
from scipy import stats
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from test_frame_display import Counted

TABLE = generated(40).query("id > 5")
NUMBERS = ["i", "g", "id"]


@pytest.fixture(autouse=True)
def _no_window():
    matplotlib.use("Agg")
    yield
    plt.close("all")


def drawn():
    """The numbers and the words of the open figures, which it closes."""
    found = []
    for axes in [axes for number in plt.get_fignums() for axes in plt.figure(number).axes]:
        legend = axes.get_legend()
        words = [*axes.get_xticklabels(), *(legend.texts if legend else ()), axes.title]
        found += [axes.get_xlabel(), axes.get_ylabel(), *(word.get_text() for word in words)]
        found += [line.get_xydata().ravel() for line in axes.lines]
        found += [patch.get_verts().ravel() for patch in axes.patches]
        found += [np.ma.filled(dots.get_offsets(), np.nan).ravel() for dots in axes.collections]
    plt.close("all")
    return found


@each(
    [
        lambda d: d.plot(x="id", y=["f", "i"]),
        lambda d: d.plot(x=0, y=3),
        lambda d: d.set_index("t").f.dropna().plot.line(),
        lambda d: (d.k.value_counts().plot(kind="bar"), d.plot.barh("k", "i", xerr="g")),
        lambda d: d.k.value_counts().plot.pie(),
        lambda d: (d.plot.scatter("i", "f", s=d.id, c="g"), d.plot.hexbin("i", "g", "id", None, 3)),
        lambda d: (d.plot.hist(column="i", by="b"), d.plot.box(column=["i", "f"])),
        lambda d: (d[["i", "f"]].plot.kde(ind=9), d[["g", "id"]].plot.area(stacked=False)),
        lambda d: (d.hist("i", by="b"), d.i.hist(by=d.b, bins=3)),
        lambda d: d.boxplot(["i"], by="k"),
        lambda d: d.groupby("k").i.plot(legend=True),
        lambda d: d[["g", "i"]].groupby("g").plot.line(),
        lambda d: d.groupby(d.i > 9).plot.scatter("i", "f"),
        lambda d: (d.groupby(["b", "g"]).f.hist(), d.groupby("b").hist("i")),
        lambda d: d.groupby("b").boxplot(column="i"),
        lambda d: d.groupby("b")[["i", "f"]].boxplot(subplots=False),
        lambda d, pd: d[["t", "i"]].groupby(pd.Grouper(key="t", freq="YE")).plot(),
        lambda d: d.dropna().groupby(lambda label: label % 2).i.plot(legend=True),
        lambda d, pd: pd.plotting.scatter_matrix(d[["i", "f"]]),
        lambda d, pd: pd.plotting.parallel_coordinates(d[NUMBERS], "g"),
        lambda d: (plt.plot(d.i), plt.scatter(d.i, d.f, c=d.g), plt.plot("i", "f", data=d)),
        lambda d: sns.scatterplot(d, x="i", y="f", hue="k"),
        lambda d: sns.regplot(x=d.i, y=d.f, ci=None),
        lambda d: sns.histplot(d.f),
        lambda d: sns.barplot(d, x="k", y="i", errorbar=None),
        lambda d: sns.lmplot(d, x="i", y="f", hue="b", ci=None),
        lambda d: sns.catplot(d, x="k", col="b", kind="count"),
        lambda d: sns.pairplot(d[["i", "f"]]),
        lambda d: sns.FacetGrid(d, col="b").map(plt.hist, "i"),
    ]
)
def test_the_same_is_drawn(body):
    figures = []
    for library, table in zip((pandas, pd), both(TABLE), strict=True):
        call(body, library, table)
        figures.append(drawn())
    assert figures[0]
    assert_same(figures[1], figures[0])


@each(
    [
        lambda d: d.plot(x="n", y="gap"),
        lambda d: d.plot.scatter("n", "gap", s=4, c="red"),
        lambda d: d.hist(["n", "gap"]),
        lambda d: d.boxplot(["n", "gap"]),
        lambda d: d.groupby(d.n > 9).plot(y="gap"),
        lambda d: d.to_html(columns=["n", "gap"]),
        lambda d: sns.scatterplot(d, x="n", y="gap"),
    ]
)
def test_only_the_columns_that_are_used_are_read(body):
    source = Counted()
    body(source.to_frame())
    assert {name for names in source.reads for name in names} == {"n", "gap"}


def test_a_grid_of_plots_does_not_run_for_each_cell():
    def runs(cells):
        frame = (source := Counted()).to_frame()
        sns.FacetGrid(frame.assign(part=frame.n % cells), col="part").map(plt.plot, "n", "gap")
        return len(source.reads)

    assert runs(3) == runs(1)


def fitted(model, d):
    model.fit(d[["i", "g"]], d.id)
    return list(model.feature_names_in_), model.predict(d[["i", "g"]])


def encoded(d):
    steps = [("k", OneHotEncoder(sparse_output=False), ["k"]), ("n", StandardScaler(), ["f"])]
    return ColumnTransformer(steps).set_output(transform="pandas").fit_transform(d)


@each(
    [
        lambda d: fitted(LinearRegression(), d),
        lambda d: train_test_split(d, d.i, random_state=0, stratify=d.b),
        lambda d: cross_val_score(LinearRegression(), d[["i", "g"]], d.id, cv=2),
        lambda d: encoded(d),
        lambda d: (tuple(stats.ttest_ind(d.i, d.g)), stats.zscore(d.i)),
        lambda d: (np.mean(d.f), np.std(d.f), np.median(d.i), np.percentile(d.i, [10, 90])),
        lambda d: (np.unique(d.f), np.cumsum(d.f), np.round(d.f, 1), np.clip(d.f, 0, 1)),
        lambda d: (np.concatenate([d.i, d.g]), np.where(d.b), np.polyfit(d.i, d.g, 1)),
        lambda d: np.random.RandomState(0).permutation(d.i),
    ]
)
def test_the_answer_is_the_same(body):
    theirs, ours = both(TABLE)
    assert_same(body(ours), body(theirs))


def test_statsmodels_has_the_labels():
    models = pytest.importorskip("statsmodels.api")

    def body(d):
        by_formula = models.formula.ols("i ~ f + C(k)", data=d).fit()
        return by_formula.params, models.OLS(d.i, models.add_constant(d[["g"]])).fit().resid

    theirs, ours = both(TABLE)
    assert_same(body(ours), body(theirs))


test_choosing_with_numpy = cases(
    [
        lambda d: put(d, "x", np.where(d.i > 2, "high", "low")),
        lambda d: d.assign(x=np.where(d.b, 1, 0), y=np.where(d.b, d.i, np.nan)),
        lambda d: d.assign(x=np.where(d.f.isna(), 0, d.f), y=np.where(d.b, d.i, 0)),
        lambda d: d.assign(x=np.where(d.b, "a", np.where(d.i > 2, "b", "c"))),
        lambda d: d.assign(x=np.select([d.b, d.i > 2] * 25, [d.f, 1] * 25, default=-1)),
        lambda d: d.assign(x=np.select([d.b, d.i > 2], [1, 2]), y=np.where(d.b, True, False)),
        lambda d: put(d.sort_values("id"), "x", np.where(d.b, d.f, 0)),
        lambda d: (np.asarray(np.where(d.b, "a", "bc")), np.where(d.b, 1, 0).sum()),
        lambda d: (np.where(d.b, 1, -1) * d.i, d.i * np.where(d.b, 1, -1), np.where(d.b, 1, 0) + 1),
        lambda d: (repr(np.where(d.b, d.f, 0)), np.where(d.b, 1, 0)[:3], len(np.where(d.b, 1, 0))),
    ]
)
test_choosing_text = cases(
    [
        lambda d: d.assign(x=np.where(d.b, d.k, "-")),
        lambda d, pd: pd.Series(np.where(d.b, d.k, "-")),
        lambda d, pd: pd.Series(np.where(d.b, "a", "b"), d.index),
        lambda d: d.groupby(np.where(d.b, "a", "b")).i.sum(),
    ],
    ["mixed", "csv"],
)


def test_an_assigned_choice_runs_nothing():
    source = Counted()
    frame = source.to_frame()
    frame["size"] = np.where(frame.n > 9, "big", np.where(frame.n > 0, "small", "none"))
    frame = frame.assign(half=np.select([frame.n > 1], [frame.n / 2], np.nan))
    assert not source.reads
    assert frame["size"].head(2).tolist() == ["none", "small"]


def test_a_choice_is_an_array_of_its_own():
    def body(d):
        mask = d.b.copy()
        chosen = np.where(mask, 1, 0)
        mask[mask] = False
        chosen[1] = 7
        chosen += 1
        return put(d, "x", chosen)

    theirs, ours = both(MIXED.copy())
    assert_same(body(ours), body(theirs))


def test_testing_compares_either_kind():
    theirs, ours = both(MIXED)
    pd.testing.assert_frame_equal(ours, theirs)
    pd.testing.assert_series_equal(theirs.i, ours.i)
    with pytest.raises(AssertionError, match="values are different"):
        pd.testing.assert_series_equal(ours.i + 1, ours.i)
