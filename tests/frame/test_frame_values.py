"""Conversions, and putting values in the places of others."""

import re

import numpy as np
import pandas
import pytest
import tamis.frame as pd
from parity import MIXED, assert_same, cases, each

NUMBERS = ["i", "f"]

test_conversions = cases(
    [
        lambda d: d.astype(object),
        lambda d: d[["i", "f", "k", "b"]].astype("O").infer_objects().dtypes.iloc[: len(d)],
        lambda d: d.i.astype(object) + 1,
        lambda d: d.i.astype("i4"),
        lambda d: d.convert_dtypes(),
        lambda d: (d[["f"]] * 8).convert_dtypes(),
        lambda d: d[["i", "f", "k"]].convert_dtypes(convert_string=False),
        lambda d: d[["i", "f", "b"]].convert_dtypes(dtype_backend="pyarrow"),
        lambda d: [d.i.astype("int64[pyarrow]") * 2, d.f.astype("float64[pyarrow]") > 1],
        lambda d: d.i.where(d.b).astype(str),
    ]
)

test_changes = cases(
    [
        lambda d: d[["k", "i"]].astype(float, errors="ignore"),
        lambda d: d.f.astype(int, errors="ignore"),
        lambda d: d.k.str.split("a").astype(str),
        lambda d: d.fillna(""),
        lambda d: d[["k", "f", "i"]].fillna(0),
        lambda d: d.f.fillna("none").astype(str),
        lambda d: d.f.fillna("7").astype(float),
        lambda d: d[["k", "f"]].fillna({"k": "?", "f": 0}, limit=1),
        lambda d: d.f.fillna({0: 7.5, 1: 9}),
        lambda d: d[NUMBERS].fillna(d[NUMBERS].mean()),
        lambda pd, d: d[NUMBERS].fillna(pd.Series({"f": 2})),
        lambda d: d.i.where(d.b).fillna(0),
        lambda d: d.k.map({"a": 1, "b": 2}).fillna(0),
        lambda d: d.t.dt.year.fillna(0).astype(str),
        lambda d: [d.b.shift().fillna(False), ~d.b.shift().fillna(False)],
        lambda d: d.g.astype("Int64").map({1: 5}),
        lambda d: [
            d.t.astype(bool),
            d.g.astype("datetime64[s]"),
            d.f.astype("Float64").astype("O"),
        ],
        lambda pd, d: d.i.replace(3, pd.NA),
        lambda d: d.t.dt.year.fillna(0),
        lambda d: d[["f", "k"]].astype(object).where(d[["f", "k"]].notna(), None),
        lambda d: d.i.where(d.b)[d.b],
        lambda d: [d.i.where(d.b, "no"), d.k.mask(d.b, 0), d.i.where(d.i < 99, "no")],
        lambda d: [d.i.where(d.i < 99, d.f), d.i.where(d.b, d.g * 2.0), d.i.where(d.b, d.f)],
        lambda d: d[NUMBERS].where(d[NUMBERS] > 0, d[NUMBERS].max(), axis=1),
        lambda d: d[NUMBERS].mask(d[NUMBERS] > 0, d.g, axis=0),
        lambda d: d[NUMBERS].where(d[NUMBERS].to_numpy() > 1, -1),
        lambda d: d[NUMBERS].clip([0, 1], [5, 2.25]),
        lambda d: d[NUMBERS].clip(d[NUMBERS].quantile(0.1), d[NUMBERS].quantile(0.9), axis=1),
        lambda d: d[NUMBERS].clip(d.g, axis=0),
        lambda d: d.g.clip(upper=d.f.abs() + 50),
        lambda d: d.i.case_when([(d.i > 5, 0.5), (lambda s: s > 0, d.g)]),
        lambda d: d.i.case_when([(d.b, "yes"), (d.f > 0, 0)]),
        lambda d: d.k.replace({"a": 1, "b": 2, "c": 3, "Z": 4}),
        lambda d: d.k.dropna().replace({"a": 1, "b": 2, "c": 3, "Z": 4}).astype(int),
        lambda d: [d.i.replace(3, "three"), d.i.replace(99, "none")],
        lambda d: d.b.replace({True: "yes", False: "no"}),
        lambda d: d.b.replace({True: 1, False: 0}),
        lambda d: d[["f", "k", "i"]].replace({np.nan: None}),
        lambda d: d.f.replace(np.nan, "none"),
        lambda d: d.i.replace(3, np.nan).dropna(),
        lambda d: d.s.replace(regex={r"^A": "a", r"\s": "_"}),
        lambda d: d.s.replace(regex=[r"^A", r"(?<=a)\."], value="-"),
        lambda d: d.s.replace(re.compile("apple", re.IGNORECASE), "x"),
        lambda d: d[["s", "i"]].replace(r"^\d+$", 0, regex=True),
        lambda d: d.k.map({"a": 1, "b": "two", "c": (3,)}),
        lambda d: d[NUMBERS].isin(d[["i", "g"]].abs()),
        lambda d: d[["i", "id"]].isin(d.g),
        lambda pd, d: d.round(pd.Series({"f": 0})),
        lambda d: [d.b.round(), d.k.round()],
    ],
    ["mixed", "csv"],
)


@each(
    [
        lambda d: d.fillna({"f": 0}, inplace=True),
        lambda d: d.replace(3, 4, inplace=True),
        lambda d: d.clip(0, 2, inplace=True),
        lambda d: d.where(d > 0, 0, inplace=True),
        lambda d: d.mask(d > 0, 0, inplace=True),
    ]
)
def test_in_place(body):
    theirs = MIXED[NUMBERS].copy()
    ours = pd.from_pandas(theirs)
    assert (body(ours) is ours) == (body(theirs) is theirs)
    assert_same(ours, theirs)
    assert not theirs.equals(MIXED[NUMBERS])


def test_a_fill_after_a_merge_leaves_floats():
    def body(library):
        left, right = library.DataFrame({"k": [1, 2]}), library.DataFrame({"k": [1], "n": [5]})
        return left.merge(right, how="left").fillna(0)

    assert_same(body(pd), body(pandas))


@each(
    [
        lambda d: d.f.fillna(0, limit=0),
        lambda d: d.f.astype(int, errors="skip"),
        lambda d: d.f.case_when([]),
        lambda d: d.k.replace("a", "b", regex="c"),
    ]
)
def test_bad_arguments(body):
    for table in (MIXED, pd.from_pandas(MIXED)):
        with pytest.raises(ValueError):
            body(table)
