"""`concat`, `merge` and the methods that line two frames up, against pandas."""

import numpy as np
import pandas
import pytest
import tamis.frame
from parity import MIXED, both, call, cases, each


def by_levels(d):
    return d.dropna(subset="k").set_index(["k", "g"])[["i"]]


def totals(e):
    return e.groupby("k", sort=False)[["n"]].sum()


def changed(frame, *args, **kwargs):
    assert frame.update(*args, **kwargs) is None
    return frame


def edited(d):
    return d.assign(i=d.i.where(d.g != 2, 0), k=d.k.fillna("?"))


test_concat = cases(
    [
        lambda pd, d, e: pd.concat([d[["k", "g"]], e], keys=["x", "y"]),
        lambda pd, d, e: pd.concat(
            {"x": d, "y": None, "z": e}, names=["from", "row"], join="inner"
        ),
        lambda pd, d: pd.concat([d.i, d.g], keys=[("a", 1), ("b", 2)], names=["p", "q"]),
        lambda pd, d: pd.concat([d.i, d.g], keys=pandas.date_range("2024", periods=2, name="day")),
        lambda pd, d: pd.concat([by_levels(d), by_levels(d)], keys=range(2)),
        lambda pd, d: pd.concat([d.i, d.k], axis=1, keys=["x", "y"], names=["n"]),
        lambda pd, d: pd.concat({"x": d[["i", "f"]], "y": d.k}, axis=1),
        lambda pd, d: pd.concat([d[["i"]], d[["i"]]], axis=1, keys=[1, 2], names=["a", "b"]),
        lambda pd, d: pd.concat([d[["i", "i"]], d[["i", "i"]]]),
        lambda pd, d: pd.concat([d.set_index("g").i, d.copy().set_index("g").f * 2], axis=1),
    ]
)

test_concat_with_rows = cases(
    [
        lambda pd, d: pd.concat([d.k, d.i, d.t.dropna(), d.b]),
        lambda pd, d: pd.concat([d.b, d.i], ignore_index=True),
        lambda pd, d: pd.concat([d.set_index("k").i.iloc[:2], d.i], axis=1),
        lambda pd, d: pd.concat([pd.cut(d.i, 2), pd.cut(d.i, 3)]).tolist(),
        lambda pd, d: pd.concat([d.k.astype("category"), d.i]),
        lambda pd, d: pd.concat([d.set_index("k").i, d.i]),
        lambda pd, d: pd.concat([d[["i"]], d[["g"]]]).fillna(0),
        lambda pd, d: pd.concat([d.head(2), d.i, d.tail(1)]),
        lambda pd, d: pd.concat([d.iloc[:3], d.iloc[3:]], verify_integrity=True),
        lambda pd, d: pd.concat([pd.DataFrame(), d.set_index("id").i], axis=1),
        lambda pd, d: pd.concat([d.i, d.groupby("g")[["i"]].agg(["min", "max"])], axis=1),
        lambda pd, d: pd.concat(
            [d.k.astype("category"), d.s.astype("category")], union_categories=True
        ),
    ],
    tables=("mixed",),
)

test_merge = cases(
    [
        lambda d, e: d.merge(e, "left_anti", "k"),
        lambda d, e: d[["k", "g", "i"]].merge(e, "right_anti", ["k", "g"], indicator=True),
        lambda d, e: d.merge(totals(e), "left_anti", left_on="k", right_index=True),
        lambda d, e: d[["i"]].merge(e, "outer", None, d.g.to_numpy() + 1, e.g.to_numpy()),
        lambda d, e: d.merge(e[["n"]], left_on="g", right_on=e.g, how="left"),
        lambda d, e: d[["i"]].merge(e, left_on=[d.g, d.k], right_on=["g", "k"], how="left"),
        lambda d, e: d.merge(totals(e), left_on=d.k.str.lower(), right_index=True),
        lambda d, e: by_levels(d).join(totals(e)),
        lambda d, e: by_levels(d).join(totals(e), how="inner"),
        lambda d, e: by_levels(d).join(totals(e), how="outer"),
        lambda d, e: totals(e).join(by_levels(d)),
        lambda d, e: by_levels(d).join(e.dropna().set_index(["k", "f"])[["n"]], how="left"),
        lambda d, e: by_levels(d).join(e.dropna().set_index(["k", "f"])[["n"]], how="inner"),
        lambda d, e: (
            d[["k", "g"]]
            .dropna()
            .merge(by_levels(e.assign(i=1)), "outer", None, ["k", "g"], None, False, True)
        ),
        lambda d: (
            d.groupby("k")[["i"]].agg(["min", "max"]).pipe(lambda w: w.join(w, suffixes=("_l", "")))
        ),
        lambda d, e: d[["i"]].join([d[["k"]], e.n]),
        lambda d, e: d[["i"]].join([d[["k"]], e[["n"]]], how="inner"),
        lambda d, e: d.set_index("id")[["i"]].join([e[["n"]], e[["f"]]], how="outer"),
        lambda pd, d, e: pd.merge_ordered(
            d[["id", "f"]], e[["n", "k"]], left_on="id", right_on="n"
        ),
        lambda pd, d, e: pd.merge_ordered(
            d[["id", "f"]], e[["n", "f"]].rename(columns={"n": "id"}), "id", fill_method="ffill"
        ),
        lambda pd, d, e: pd.merge_ordered(
            d[["g", "id", "f"]],
            e[["n", "k"]].rename(columns={"n": "id"}),
            left_by="g",
            fill_method="ffill",
        ),
        lambda pd, d, e: pd.merge_ordered(
            e[["n", "k"]].rename(columns={"n": "id"}), d[["g", "id", "f"]], right_by="g"
        ),
    ],
    tables=("mixed",),
)

test_patching = cases(
    [
        lambda d: d.f.combine_first(d.i),
        lambda d, e: d.k.combine_first(e.k),
        lambda d: d.iloc[::2].combine_first(d.iloc[1::2]),
        lambda d: d[["i", "f"]].combine(d[["i", "f"]] * 2, np.minimum),
        lambda d: d[["f"]].combine(d[["f"]].shift(), lambda a, b: a + b, fill_value=1),
        lambda d, e: changed(d, e[["k", "g", "f"]]),
        lambda d, e: changed(d, e[["f", "k"]], overwrite=False),
        lambda d: changed(d, d[["i"]] * 2, filter_func=lambda x: x > 2),
        lambda d: changed(d.i, d.g.where(d.b)),
        lambda d: d.equals(d.copy()),
        lambda d: d.equals(edited(d)),
        lambda d: d.i.equals(d.i.astype(float)),
        lambda d: d.f.equals(d.f.rename("other") * 1),
        lambda d: d.equals(d.sort_values("id")),
        lambda d: d.equals(d.sort_values("id").sort_index()),
        lambda d: d.head(3).equals(d) or d.iloc[:3].equals(d.head(3)),
        lambda d: d.equals(d.i) or d.equals(1),
    ]
)

test_patching_with_rows = cases(
    [
        lambda d: d.k.combine_first(d.i),
        lambda d: [d.s.str.split().equals(d.s.str.split(by)) for by in (None, "-")],
        lambda d, e: d[["k", "f", "i"]].combine_first(e),
        lambda d, e: d.i.combine(e.n, max, fill_value=0),
        lambda d: d.i.combine(2, lambda a, b: a * b),
        lambda d, e: d[["g", "i"]].combine(e[["g", "n"]], lambda a, b: a + b, overwrite=False),
        lambda d: changed(d.f, {0: 1.0, 2: 9.0}),
        lambda d: d.compare(edited(d)),
        lambda d: d.compare(edited(d), keep_shape=True, keep_equal=True),
        lambda d: d.compare(edited(d), align_axis=0, result_names=("old", "new")),
        lambda d: d.i.compare(d.g),
        lambda d: d.i.compare(edited(d).i, align_axis=0),
    ],
    tables=("mixed",),
)


@each(
    [
        lambda pd, d: pd.concat([d, d], verify_integrity=True),
        lambda pd, d: pd.concat([d, d], axis=1, verify_integrity=True),
        lambda pd, d: pd.concat([d, d], keys=["a"]),
        lambda pd, d: pd.concat([d, d], keys=["a", "b"], levels=[["a"]]),
        lambda d: d.join([d]),
        lambda d, e: by_levels(d).join(e.set_index("n")),
        lambda d: d.update(d, errors="raise"),
        lambda d: d.compare(d.iloc[1:]),
    ]
)
def test_value_errors(body):
    for library, table in zip((pandas, tamis.frame), both(MIXED), strict=True):
        with pytest.raises(ValueError):
            call(body, library, table)
