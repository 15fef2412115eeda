"""Narrow, nullable and categorical dtypes give pandas' answers, in pandas' dtypes."""

import numpy as np
import pandas
from parity import MIXED, both, cases, check, each, put_where

SIZES = pandas.CategoricalDtype(["c", "a", "unused", "b"], ordered=True)
TYPED = MIXED[["id", "g", "i", "f", "b", "k", "s", "t"]].assign(
    small=MIXED.i.astype("int8"),
    half=MIXED.id.astype("int32"),
    byte=(MIXED.id * 20).astype("uint8"),
    huge=MIXED.id.astype("uint64"),
    day=MIXED.t.dropna().dt.date.reindex(MIXED.index).ffill(),
    fine=MIXED.t.dt.as_unit("ns") + pandas.to_timedelta(MIXED.id, unit="ns"),
    single=(MIXED.f / 10).astype("float32"),
    whole=MIXED.f.round().astype("Int64"),
    real=MIXED.f.astype("Float64"),
    maybe=MIXED.b.astype("boolean").mask(MIXED.f.isna()),
    words=MIXED.s.astype("string"),
    kind=MIXED.k.astype("category"),
    sized=MIXED.k.where(MIXED.k != "Z").astype(SIZES),
)


@each(
    [
        lambda d: d.assign(a=d.small + 1, m=d.small * d.half, p=d.small / 2, q=d.small + d.i),
        lambda d: d.assign(a=-d.small, m=d.small.abs(), p=d.small // 2, q=d.small + 0.5),
        lambda d: d.assign(a=d.single * 3.3, m=d.single + d.small, p=d.single + d.half),
        lambda d: d.assign(a=d.single.round(1), m=d.single.fillna(0), p=d.single == 0.15),
        lambda d: d.assign(a=d.small.where(d.b, 0), m=d.small.clip(0, 5), p=d.small.replace(3, 4)),
        lambda d: put_where(d, d.b, "half", 7),
        lambda d: d.dropna().t.dt.year * 100 + d.dropna().t.dt.month,
        lambda d: d.groupby("g")[["small", "half", "single"]].agg(["sum", "mean", "max"]),
        lambda d: d[["small", "single"]].cumsum().round(3),
        lambda d: d.groupby("g")[["small", "single"]].cumsum().round({"single": 3}),
        lambda d: d[["small", "single"]].cummax(),
        lambda d: d.assign(a=d.b + (d.i > 3), m=d.b * (d.i > 3), p=d.b + d.small),
        lambda d: d.assign(a=d.i.shift().fillna(0), m=d.i.diff().fillna(0) * 2),
        lambda d: d.assign(a=d.groupby("g").i.shift().fillna(d.i), m=d.i.shift().astype(str)),
        lambda d: d.i.diff().dropna().cumsum(),
        lambda d: d.g % d.i,
    ]
)
def test_numpy_dtypes(body):
    check(body, *both(TYPED))


@each(
    [
        lambda d: d.assign(a=d.whole + 1, m=d.whole / 2, p=d.whole * d.f, q=-d.real),
        lambda d: d.assign(a=d.whole > 1, m=d.whole != 2, p=d.i == d.real),
        lambda d: d[d.whole != 2],
        lambda d: d[~(d.whole > 1)],
        lambda d: d.assign(a=d.maybe & d.b, m=d.maybe | (d.i > 3), p=d.maybe ^ d.b, q=~d.maybe),
        lambda d: d.assign(a=d.whole.isna(), m=d.whole.isin([2]), p=d.whole.between(0, 2)),
        lambda d: d.assign(a=d.whole.where(d.b, 0), m=d.real.clip(0, 2), p=d.real.round()),
        lambda d: d.assign(a=d.whole.cumsum(), m=d.whole.diff(), p=d.whole.shift()),
        lambda d: d.assign(a=d.words.str.upper(), m=d.words.str.len(), p=d.words.str.contains("p")),
        lambda d: d.groupby("g").whole.agg(["sum", "mean", "min", "std", "nunique"]),
        lambda d: d.groupby("g").whole.count(),
        lambda d: d.groupby("whole").i.sum(),
        lambda d: d.whole.value_counts(),
        lambda d: d.whole.describe(),
        lambda pd, d: pd.concat([d.whole, d.i]),
    ]
)
def test_nullable_dtypes(body):
    check(body, *both(TYPED))


@each(
    [
        lambda d: d.k.astype("category")[d.i > 5],
        lambda d: d.g.astype("category")[d.g > 1],
        lambda d: d.k.astype("category")[d.i > 5].value_counts(),
        lambda d: d.sized.value_counts(sort=False),
        lambda d: d.k.where(d.k != "Z").astype(SIZES),
        lambda d: d.sort_values(["sized", "id"]),
        lambda d: d.groupby("sized").i.sum(),
        lambda d: d.groupby(["g", "sized"], as_index=False).size(),
        lambda d: (d.sized.cat.codes, d.kind.cat.categories, d.sized.cat.ordered),
        lambda d: d.sized.describe(),
        lambda d: d.kind.where(d.b, "a"),
        lambda pd, d: pd.concat([d.kind, d.kind[d.b]]),
        lambda pd, d: pd.cut(d.f, [-5, 0, 2.5, 10]),
        lambda pd, d: pd.cut(d.i, [-7, 0, 3, 30], labels=["low", "mid", "high"], right=False),
        lambda pd, d: pd.cut(d.i, 3, labels=False),
        lambda pd, d: d.groupby(pd.cut(d.i, 4)).f.mean(),
        lambda pd, d: pd.qcut(d.id, 4).value_counts(),
    ]
)
def test_categories(body):
    check(body, *both(TYPED))


@each(
    [
        lambda d: d.assign(a=d.i == "3", m=d.i != "3", p=d.s == 12, q=d.t == 0),
        lambda d: d[["k", "i", "f"]] == "a",
        lambda d: d.assign(a=d.i.isin(["3", 5]), m=d.s.isin([12, "Apple"])),
        lambda d: d.g.map({"1": 5.0, 2: 7.0}),
        lambda d: d.assign(a=d.s.str.contains("a$"), m=d.s.str.fullmatch("banana$")),
        lambda d: d.s.str.replace(r"^\s+|\w$", "_", regex=True),
        lambda d: d.s.str.extract(r"([$\w])$"),
        lambda d: (d.s.str.removesuffix("a"), (d.s + "ß").str.upper()),
        lambda d: (d.t + pandas.Timedelta(milliseconds=500)).astype(str),
        lambda d: d.t.dt.normalize().astype(str),
        lambda d: d.t.diff().astype(str),
        lambda d: d.t.dt.normalize().diff().astype(str),
        lambda d: (d.f / 1e7).astype(str),
    ]
)
def test_text_beside_other_types(body):
    check(body, *both(TYPED))


@each(
    [
        lambda d: (d.byte.sum(), d.byte.cumsum(), d.byte.astype("UInt8").cumsum()),
        lambda d: d.groupby("g").byte.agg(["sum", "max"]),
        lambda d: d.groupby("id").byte.sum(),
        lambda d: d.groupby("g").byte.cumsum(),
        lambda d: d.assign(a=d.huge + 1, m=d.huge * d.huge, p=d.huge + d.i, q=d.huge.abs()),
        lambda d: d.assign(a=d.huge.where(d.b, 0), m=d.huge.clip(1, 3), p=d.huge.round()),
        lambda d: d.huge.sort_values().diff(),
    ]
)
def test_unsigned_integers(body):
    check(body, *both(TYPED))


@each(
    [
        lambda d: (d.day.max(), d.day.sort_values(), d.groupby("day").i.sum()),
        lambda d: (d.fine == d.fine.max(), d.fine - d.fine.min()),
        lambda d: (d.fine + pandas.Timedelta(5, "ns")).dropna().astype("int64") % 1000,
        lambda d: d.fine < np.datetime64("2023-01-01T00:00:00.000000001"),
        lambda d: d.t.dt.to_period("M") == "2024-2",
        lambda d: d.t.dt.to_period("M") >= "2024-02-15",
        lambda d: d.t.dt.to_period("Q") < "2024-04",
        lambda pd, d: pd.to_datetime(d.f, unit="s", errors="coerce").astype("datetime64[ms]"),
        lambda pd, d: pd.to_datetime(1 / d.f, unit="s", errors="coerce").isna(),
        lambda pd, d: pd.to_datetime(d.id + 2**60, unit="ns").astype("int64") % 1000,
    ]
)
def test_times(body):
    check(body, *both(TYPED))


@each(
    [
        lambda pd: pd.DataFrame({"a": pandas.Categorical(["a", "c"], dtype=SIZES)}).sort_values(
            "a"
        ),
        lambda pd: pd.DataFrame({"a": pandas.array([1, None], dtype="Int64"), "b": [np.nan] * 2}),
        lambda pd: pd.DataFrame({"a": [1]}, columns=["a", "z"]).isna(),
        lambda pd: (pd.Series("abc"), pd.Series(5, index=["a", "b"]), len(pd.Series())),
        lambda d: d.assign(a=pandas.Categorical(["a", "c"] * 6, dtype=SIZES)).sort_values(
            ["a", "id"]
        ),
    ]
)
def test_given_values_keep_their_dtype(body):
    check(body, *both(TYPED))


test_a_map_that_finds_nothing = cases(
    [
        lambda d: (d.i.map({}), d.k.map({}), d.t.map({}), d.k.astype("category").map({})),
        lambda d: (d.i.astype("Int64").map({}), d.k.map({}).dtype, d.k.map({}).fillna(1)),
        lambda d: (d.i.map({"a": 1}), d.i.map({"a": "x"}), d.i.map({3: float("nan")})),
    ],
    tables=("mixed", "csv"),
)


def test_what_an_empty_map_gives_can_be_filled_with_text():
    table, frame = both(MIXED.dropna(subset="k"))
    assert frame.k.map({}).fillna(frame.k).tolist() == table.k.tolist()


test_nullable_integers_divided_by_zero = cases(
    [
        lambda d: (d.i.astype("Int64") // 0, d.i.astype("Int64").where(d.b) % 0),
        lambda d: (d.i.astype("Int8") // 0, d.g.astype("UInt64") % 0),
        lambda d: (d.i.astype("Int64") // 0.0, d.f.astype("Float64") // 0),
        lambda d: d.i.astype("Int64").where(d.b).floordiv(0, fill_value=1),
        lambda d: (d.g.astype("Int64") % d.i, d.g.astype("Int64") % d.f),
        lambda d: d.g.astype("Int64") % d.i.astype("Int64").where(d.i < 5),
    ],
    tables=("mixed", "csv"),
)
