"""Computing columns gives pandas' values and dtypes."""

import datetime as dt
import itertools
import math
import random
import re

import pandas
import pyarrow as pa
import pytest
import tamis.frame
from parity import MIXED, both, cases, check, each, put, put_where

test_arithmetic = cases(
    [
        lambda d: d.assign(a=d.i + d.g, m=d.i - d.f, p=d.i * 2.5, q=d.i / d.g, n=-d.f),
        lambda d: d.assign(a=1 + d.i, m=1 - d.f, p=3 * d.i, q=1 / d.f, r=7 // d.g, u=7 % d.g),
        lambda d: d.assign(a=d.i // d.g, m=d.i % d.g, p=d.i // -2, q=d.i % -3),
        lambda d: d.assign(a=d.f // 2, m=d.f % 2, p=d.f % -0.75, q=d.f // 0.0, r=d.f % 0.0),
        lambda d: d.assign(a=d.i / 0, m=d.f / d.f, p=(d.f / d.f).isna()),
        lambda d: d.assign(a=d.i**2, m=d.f**2, p=d.f**0.5, q=2**d.g, r=d.i**d.g),
        lambda d: d.assign(a=d.f**0, m=1**d.f),
        lambda d: d.assign(a=d.b + 1, m=d.b * d.f, p=d.i - d.b),
        lambda d: d.assign(a=d.i.abs(), m=abs(d.f), p=d.f.round(), q=d.f.round(1)),
        lambda d: d.assign(a=d.i.round(-1), m=d.i.round(2), p=round(d.f, 2)),
        lambda d: d.assign(a=d.k + d.s, m=d.k + "!", p="<" + d.k),
        lambda d: d.i + d.f,
        lambda d: d.i * d.i,
        lambda d: d.f + math.nan,
        lambda d: d[["i", "f"]] * 2,
        lambda d: d[["i", "f"]].abs(),
        lambda d: d.drop(columns="t").round(1),
        lambda d: d.round({"f": 0, "i": -1}),
    ]
)

test_comparisons = cases(
    [
        lambda d: d.assign(a=d.f == 2.5, m=d.f != 2.5, p=d.f < 0, q=d.f >= d.i, r=d.f != d.f),
        lambda d: d.assign(a=d.k == "a", m=d.k != "a", p=d.k > "Z", q=d.k == d.k),
        lambda d: d.assign(a=d.i > 2.5, m=d.i == 3.0, p=d.b == 1, q=d.t > dt.datetime(2024, 1, 1)),
        lambda d: d.assign(a=d.b & (d.f > 0), m=d.b | (d.f > 0), p=d.b ^ (d.f > 0), q=~d.b),
        lambda d: d.assign(a=d.k.isin(["a", "q"]), m=d.i.isin({3, 2.5, 5.0}), p=d.i.isin([])),
        lambda d: d.assign(a=d.f.isin([2.5, math.nan]), m=d.k.isin(["a", None])),
        lambda d, e: d[d.g.isin(e.g[e.n > 30])],
        lambda d: d.assign(a=d.f.between(0, 2.5), m=d.i.between(d.g, 8, inclusive="neither")),
        lambda d: d.assign(a=d.k.between("a", "b", inclusive="left")),
        lambda d: d.t.between("2023-01-01", "2024-03-01"),
        lambda d: d[["i", "f"]] > 1,
        lambda d: d[["i", "g"]].isin([1, 3]),
    ]
)

test_assignment = cases(
    [
        lambda d: d.assign(a=1, m=2.5, p="x", q=True, r=math.nan),
        lambda d: d.assign(a=pandas.Timestamp("2024-01-02 03:04:05")),
        lambda d: d.assign(i=d.f, f=d.i),
        lambda d: d.assign(a=lambda x: x.i + 1, m=lambda x: x.a * 2, i=lambda x: x.m - x.i),
        lambda d: put(d, "new", d.i * d.f),
        lambda d: put(d, "i", "text"),
        lambda d: (d.i, d[["i"]], put(d, "i", 0)),
        lambda d: put(d, "new", d[d.b].f),
        lambda d: put(d, "new", d.sort_values("id").i.cumsum()),
        lambda d: d[d.b].assign(new=d.i.cumsum()),
        lambda d: put_where(d, d.f > 1, "i", 0),
        lambda d: put_where(d, d.b, "f", d.i * 2),
        lambda d: put_where(d, d.k.isna(), "k", "none"),
        lambda d: put_where(d, d.b, "f", None),
        lambda d: put_where(d, d.b, ["i", "g"], -1),
    ]
)

test_assignment_that_brings_nulls = cases(
    [
        lambda d: put(d, "new", d[d.b].i),
        lambda d: put_where(d, d.b, "new", 1.5),
        lambda d: put_where(d, d.b, "new", "yes"),
        lambda d: d.i.where(d.b),
        lambda d: d.i.mask(d.f > 1),
        lambda d: d.i.where(d.b, 0.5),
        lambda d: d[["i", "f"]].where(d[["i", "f"]] > 0),
        lambda d: d.i.replace(3, math.nan),
        lambda d: d.i.replace(3, 0.5),
        lambda d: d.i.clip(0.5, 5.5),
        lambda d: d.k.map({"a": 1, "b": 2}),
        lambda d: d.g.map({1: 10, 2: 20, 3: 30}),
        lambda d: d.g.map({1: "one", 2: "two"}),
        lambda d: d.k.map({"a": "x", "c": "y"}),
    ],
    ["mixed", "csv"],
)

test_nulls_and_replacement = cases(
    [
        lambda d: d.isna(),
        lambda d: d.notna(),
        lambda d: d.assign(a=d.f.isna(), m=d.t.notna(), p=d.k.isnull(), q=d.i.notnull()),
        lambda d: d.assign(a=d.f.fillna(0), m=d.f.fillna(d.i), p=d.k.fillna(d.s), q=d.i.fillna(1)),
        lambda d: d.fillna({"k": "?", "f": -1, "t": pandas.Timestamp("2000-01-01")}),
        lambda d: d[["i", "f"]].fillna(0),
        lambda d: d.assign(a=d.f.where(d.b), m=d.i.where(d.f > 0, -1), p=d.k.where(d.b, d.s)),
        lambda d: d.assign(a=d.f.mask(d.f > 1, d.i), m=d.k.mask(d.b), p=d.i.where(d.i < 99)),
        lambda d: d.f.where(lambda x: x > 0, 0),
        lambda d: d.assign(a=d.i.clip(0, 5), m=d.f.clip(lower=0), p=d.f.clip(upper=1.5)),
        lambda d: d.i.clip(lower=d.g),
        lambda d: d[["i", "f"]].clip(-1, 2),
        lambda d: d.assign(a=d.i.replace(3, 30), m=d.i.replace([3, 5], 0), p=d.k.replace("a", "x")),
        lambda d: d.assign(a=d.g.replace({1: 2, 2: 1}), m=d.g.replace([1, 2], [2, 3])),
        lambda d: d.assign(a=d.f.replace(math.nan, 9), m=d.f.replace(2.5, math.nan)),
        lambda d: d.replace("a", "x"),
        lambda d: d.replace(3, 33),
        lambda d: d.replace({"k": {"a": "x"}, "g": {1: 0}}),
    ]
)

test_conversions = cases(
    [
        lambda d: d.astype({"i": float, "b": int, "g": str, "id": "int32"}),
        lambda d: d.assign(a=d.f.fillna(0).astype(int), m=d.i.astype(bool), p=d.f.astype(bool)),
        lambda d: d.assign(a=d.f.astype(str), m=d.b.astype(str), p=d.f.astype("float32")),
        lambda d: d[["i", "g"]].astype("float64"),
        lambda d: d.i.astype(str).astype(int),
        lambda d: d.i.astype("Int64"),
        lambda d: d.f.round().astype("Int64"),
    ]
)

test_conversions_that_depend_on_the_values = cases(
    [
        lambda d: d.k.astype("category"),
        lambda pd, d: pd.to_numeric(d.i.astype(str)),
        lambda pd, d: pd.to_numeric(d.f.astype(str)),
        lambda pd, d: pd.to_numeric(d.s, errors="coerce"),
        lambda pd, d: pd.to_numeric(d.f),
        lambda pd, d: pd.to_datetime(d.t),
        lambda pd, d: pd.to_datetime(d.t.dt.strftime("%Y-%m-%d")),
        lambda pd, d: pd.to_datetime(d.t.dt.strftime("%d/%m/%Y %H:%M"), format="%d/%m/%Y %H:%M"),
        lambda pd, d: pd.to_datetime(d.k, format="%Y-%m-%d", errors="coerce").isna(),
    ],
    ["mixed", "csv"],
)

test_text = cases(
    [
        lambda d: d.assign(a=d.s.str.upper(), m=d.s.str.lower(), p=d.s.str.len()),
        lambda d: d.assign(a=d.s.str.strip(), m=d.s.str.lstrip(), p=d.s.str.rstrip()),
        lambda d: d.s.str.strip("Aae"),
        lambda d: d.assign(a=d.s.str.startswith("a"), m=d.s.str.endswith("e", na=True)),
        lambda d: d.s.str.startswith(("a.", "Z")),
        lambda d: d.assign(a=d.s.str.contains("a.b"), m=d.s.str.contains("a.b", regex=False)),
        lambda d: d.assign(a=d.s.str.contains("^a", case=False), m=d.s.str.contains("p", na=True)),
        lambda d: d.s.str.contains("A.B", case=False, regex=False),
        lambda d: d[~d.s.str.contains(r"\d", na=False)],
        lambda d: d.assign(a=d.s.str.match("p"), m=d.s.str.fullmatch("a.b|A")),
        lambda d: d.assign(a=d.s.str.replace(".", "$1"), m=d.s.str.replace("[ae]", "", regex=True)),
        lambda d: d.s.str.replace(r"(\w)-(\w)", r"\2$\1", regex=True),
        lambda d: d.assign(a=d.s.str.slice(1, 3), m=d.s.str[:2], p=d.s.str[-2:], q=d.s.str[1:-1]),
        lambda d: d.s.str[0],
        lambda d: d.s.str.extract(r"([a-z])-", expand=False),
        lambda d: d.s.fillna("").str.len(),
    ],
    ["mixed", "csv"],
)

test_dates = cases(
    [
        lambda d: d.assign(y=d.t.dt.year, m=d.t.dt.month, a=d.t.dt.day, q=d.t.dt.quarter),
        lambda d: d.assign(h=d.t.dt.hour, m=d.t.dt.minute, a=d.t.dt.second),
        lambda d: d.assign(w=d.t.dt.day_of_week, a=d.t.dt.day_of_year),
        lambda d: d.dropna().t.dt.year,
        lambda d: d.t.dt.strftime("%Y/%m/%d %H:%M:%S %b %%"),
        lambda d: d.assign(a=d.t.dt.day_name(), m=d.t.dt.month_name()),
        lambda d: d.t.dt.normalize(),
        lambda d: d.dropna().t.dt.date,
        lambda d: d.dropna().t.dt.to_period("M").astype(str),
        lambda d: d.t + pandas.Timedelta(days=1, hours=2),
        lambda d: d.t - pandas.Timestamp("2024-01-01"),
        lambda d: (d.t - d.t.min()).dt.days,
        lambda d: (d.t - d.t.shift()).dt.total_seconds(),
    ],
    ["mixed", "csv"],
)

test_more_text_and_dates = cases(
    [
        lambda d: d.assign(a=d.s.str.title(), m=d.s.str.capitalize()),
        lambda d: d.assign(a=d.s.str.isdigit(), m=d.s.str.isdecimal(), p=d.s.str.isnumeric()),
        lambda d: d.assign(a=d.s.str.isalpha(), m=d.s.str.isalnum(), p=d.s.str.isspace()),
        lambda d: d.assign(a=d.s.str.islower(), m=d.s.str.isupper()),
        lambda d: d.assign(a=d.s.str.removeprefix("a."), m=d.s.str.removesuffix("e")),
        lambda d: d.assign(a=d.s.str.count("[pe]"), m=d.s.str.find("e"), p=d.s.str.get(-1)),
        lambda d: d.assign(a=d.s.str.pad(4), m=d.s.str.ljust(4, "."), p=d.s.str.rjust(4, "é")),
        lambda d: d.i.astype(str).str.zfill(3),
        lambda d: d.assign(a=d.k.str.cat(d.s, sep="/"), m=d.k.str.cat(d.s, na_rep="?")),
        lambda d: d.s.str.extract(r"(?P<first>\w)\W(\w)"),
        lambda d: d.s.str.split("-", expand=True),
        lambda d: d.s.str.split("-", n=1, expand=True),
        lambda d: d.s.str.split().str.len(),
        lambda d: d.s.str.split("-", n=1).explode().tolist(),
        lambda d: d.assign(a=d.t.dt.microsecond, m=d.t.dt.days_in_month, p=d.t.dt.is_leap_year),
        lambda d: d.assign(a=d.t.dt.is_month_start, m=d.t.dt.is_month_end),
        lambda d: d.assign(a=d.t.dt.is_year_start, m=d.t.dt.is_year_end),
        lambda d: d.assign(a=d.t.dt.floor("15min"), m=(d.t - d.t.shift()).dt.seconds),
        lambda d: d.assign(a=d.t.dt.to_period("Y"), m=d.t.dt.to_period("Q")),
        lambda d: d.groupby(d.t.dt.to_period("M")).i.sum(),
        lambda d: d.t.astype(str),
        lambda d: d.t.diff() / pandas.Timedelta(days=1),
        lambda d: d.assign(a=d.t.diff() * 2, m=d.t.diff().abs()),
        lambda d: d.s.str.contains(r"e\Z"),
        lambda pd, d: pd.to_datetime(d.i, unit="s"),
        lambda pd, d: d.assign(a=pd.isna(d.f), m=pd.notna(d.k), p=d.f.ffill(), q=d.k.bfill()),
        lambda d: d.i.map({n: n * n for n in range(-40, 40)}),
        lambda d: d.k.map(d.groupby("k").f.max()),
        lambda d: d.s.replace("[ae]", "_", regex=True),
        lambda d: d.assign(n=range(12)),
    ],
    ["mixed"],
)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow"])
def test_arithmetic_by_name(name):
    def body(d):
        forward, reflected = getattr(d.f, name), getattr(d.f, f"r{name}")
        return d.assign(a=forward(d.g), m=reflected(2), p=forward(d.g, fill_value=1))

    check(body, *both(MIXED))


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_comparisons_by_name(name):
    check(lambda d: getattr(d[["i", "f"]], name)(d.g, axis=0), *both(MIXED))


TYPED = MIXED[["id", "g"]].assign(
    small=MIXED.i.astype("int8"),
    single=MIXED.f.astype("float32"),
    whole=MIXED.f.round().astype("Int64"),
    maybe=MIXED.b.astype("boolean").mask(MIXED.f.isna()),
    kind=MIXED.k.astype("category"),
    zoned=MIXED.t.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
    nanos=MIXED.t.astype("datetime64[ns]"),
    span=MIXED.t - MIXED.t.min(),
)


@each(
    [
        lambda d: d,
        lambda d: d[d.g > 1].sort_values("id"),
        lambda d: d[d.kind == "a"].id,
        lambda d: d.sort_values(["kind", "id"]).id,
        lambda d: d[d.whole > 1].id,
        lambda d: d.whole.fillna(0),
        lambda d: d.zoned.dt.hour,
        lambda d: d[d.zoned > "2024-02-29 14:00"].id,
        lambda d: d[d.nanos > "2024-01-01"].id,
        lambda d: d.groupby("g").whole.sum(),
        lambda d: d.groupby("kind").id.sum(),
        lambda d: d.kind.fillna("a"),
        lambda d: (d.small.sum(), d.single.max(), d.whole.sum(), d.maybe.sum(), d.span.max()),
    ]
)
def test_other_dtypes(body):
    check(body, *both(TYPED))


@each(
    [
        lambda d: d.isna(),
        lambda d: d.fillna(0),
        lambda d: d[d.x > 0],
        lambda d: d.sort_values("x", ascending=False, kind="stable"),
        lambda d: d.drop_duplicates("x"),
        lambda d: d.groupby("x", dropna=False).n.sum(),
        lambda d: d.merge(d, on="x"),
        lambda d: d.x.rank(),
        lambda d: d.x.cummax(),
        lambda d: (d.x.count(), d.x.max(), d.x.min(), d.x.nunique(), d.x.sum()),
    ]
)
def test_nan_is_null_and_zeros_are_equal(body):
    table = pa.table({"x": [1.0, math.nan, None, 0.0, math.inf, -0.0, math.nan], "n": range(7)})
    check(body, table.to_pandas(), tamis.frame.from_arrow(table))


def test_200_chained_assigns():
    def body(d):
        for n in range(200):
            d = d.assign(i=d.i + d.g, **{f"c{n % 7}": d.i - n})
        return d

    check(body, *both(MIXED))


def test_a_value_used_twice_at_each_step_is_computed_once():
    def body(d):
        for _ in range(60):
            d = d.assign(f=(d.f + d.f) / 2)
        return d

    check(body, *both(MIXED))


def test_text_kernels_agree_with_python():
    draws = random.Random(7)
    texts = ["".join(draws.choices("ab, \t-+é0", k=draws.randrange(9))) for _ in range(400)]
    methods = tamis.frame.Series(texts).str
    for at, most in itertools.product([None, ",", "a,", "é"], [-1, 1, 2]):
        pieces = [text.split(at, most) for text in texts]
        lists = methods.split(at, n=most)
        assert lists.to_arrow()[0].to_pylist() == pieces
        assert lists.str.len().tolist() == list(map(len, pieces))
        assert lists.str[-1].to_arrow()[0].to_pylist() == [(p or [None])[-1] for p in pieces]
    for name, *given in [
        ("zfill", 5),
        ("zfill", -1),
        ("rjust", 6, "é"),
        ("ljust", 4),
        ("find", "b"),
    ]:
        assert getattr(methods, name)(*given).tolist() == [getattr(t, name)(*given) for t in texts]
    for pattern in ["a", "[ab]+", "^a", "a$", r"\s"]:
        assert methods.count(pattern).tolist() == [len(re.findall(pattern, t)) for t in texts]


def test_floats_become_the_text_that_python_prints():
    draws = random.Random(7)
    floats = [draws.uniform(-10, 10) * 10.0 ** draws.randrange(-25, 25) for _ in range(2000)]
    floats += [0.0, -0.0, 1e-4, 1e-5, 1e15, 1e16, 1e100, 5e-324, float("inf"), -float("inf")]
    assert tamis.frame.Series(floats).astype(str).tolist() == list(map(repr, floats))
    narrow = tamis.frame.Series([0.1, 1e-5, 123456.7]).astype("float32")
    assert narrow.astype(str).tolist() == ["0.1", "1e-05", "123456.7"]
