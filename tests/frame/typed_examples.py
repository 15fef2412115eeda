"""The class that a type checker gives each result. A run compares the real classes."""

import tamis.frame as pd
from tamis import Limit, Pipeline
from tamis.frame import DataFrame, DataFrameGroupBy, Series, SeriesGroupBy
from typing_extensions import assert_type

df = pd.DataFrame({"k": ["a b", "c"], "n": [1, 2]})
groups, flat = df.groupby("k"), df.groupby("k", as_index=False)
assert_type(groups, DataFrameGroupBy[Series])
assert_type(groups["n"], SeriesGroupBy[Series])
assert_type(df | Limit(1), Pipeline)

SERIES = [
    assert_type(df["n"], Series),
    assert_type(df.n, Series),
    assert_type(1 - df["n"] * 2, Series),
    assert_type((df.n > 1) | ~(df.n == 2), Series),
    assert_type(df.n.add(1, fill_value=0), Series),
    assert_type(df.n[df.n > 1], Series),
    assert_type(df.n.rolling(2).mean(), Series),
    assert_type(df.n.reset_index(drop=True), Series),
    assert_type(df.k.str.split().str[0], Series),
    assert_type(groups["n"].sum(), Series),
    assert_type(groups.n.agg("max"), Series),
    assert_type(groups.size(), Series),
    assert_type(flat["n"].cumsum(), Series),
    assert_type(flat["n"].transform("mean"), Series),
]
FRAMES = [
    assert_type(df[["n"]], DataFrame),
    assert_type(df[df["n"] > 1], DataFrame),
    assert_type(df[:1], DataFrame),
    assert_type(df[["n"]] / 2, DataFrame),
    assert_type(df[["n"]].div(2), DataFrame),
    assert_type(df.query("n > 1"), DataFrame),
    assert_type(df.n.reset_index(), DataFrame),
    assert_type(df.k.str.split(expand=True), DataFrame),
    assert_type(groups.sum(), DataFrame),
    assert_type(groups[["n"]].head(), DataFrame),
    assert_type(groups["n"].agg(["min", "max"]), DataFrame),
    assert_type(groups.agg(total=("n", "sum")), DataFrame),
    assert_type(flat["n"].sum(), DataFrame),
    assert_type(flat.size(), DataFrame),
]
