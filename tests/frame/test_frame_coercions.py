"""Where two types meet, values match and dtypes combine as they do in pandas."""

import datetime
import io

import numpy as np
import pandas
import pytest
import tamis.frame
from parity import assert_same, both, cases, check, each, put_where
from test_frame_dtypes import TYPED

pytestmark = pytest.mark.filterwarnings(
    "ignore::pandas.errors.PandasChangeWarning", "ignore:You are merging on int and float"
)

test_booleans_and_numbers = cases(
    [
        lambda d: (d.b.isin([1]), d.b.isin([0.0, 2]), d.i.isin([True, 3]), d.f.isin([False])),
        lambda d: (d.b.isin(d.g), d.i.isin(d.b)),
        lambda d: (d[["b", "i", "f", "k"]].isin([1]), d[["b", "i", "f", "k"]].isin([False, "a"])),
        lambda d: (d[["k", "s", "f"]].any(axis=1), d[["k", "s", "f"]].all(axis=1)),
        lambda d: d[["f", "s"]].any(axis=1, skipna=False),
        lambda d: d.b.shift().astype(bool),
    ]
)

test_crossing_bounds = cases(
    [
        lambda d: (d.i.clip(d.g + 2, d.g), d.i.clip(5, d.g), d.i.clip(d.g, 2)),
        lambda d: d[["i", "id"]].clip(d.g + 2, d.g, axis=0),
        lambda d: (d.i.clip(np.int64(5), np.int64(2)), d.k.clip("c", "a")),
        lambda d: d.t.clip(pandas.Timestamp("2024"), pandas.Timestamp("2021")),
    ],
    tables=("mixed", "csv"),
)

test_other_spellings = cases(
    [
        lambda d: (*divmod(d.i, 3), *divmod(30, d.g)),
        lambda d: (d.groupby("g").nth[0], d.groupby("k").i.nth[-1]),
        lambda d: d.groupby("k")[["i", "f"]].shift(fill_value=0),
    ]
)


@each(
    [
        lambda d: d.t.replace("2023-01-01", pandas.NaT),
        lambda d: d.t.replace({"2023-01-01": "2000-01-01", pandas.NaT: "2001-01-01"}),
        lambda d: (d[["t", "k"]].replace("2023-01-01", np.nan), d[["t", "k"]].replace("", "x")),
        lambda d: (d.t - d.t).replace("0 days", "1h"),
        lambda d: d.t.dt.to_period("M").replace("2024-2", "2020-01"),
        lambda d: (d[["t", "k"]].fillna("2020-01-01"), d[["t", "k"]].fillna("")),
        lambda d: (d.t.where(d.b, "2020-01-01"), d.t.shift(fill_value="2020-01-01")),
        lambda d: (d.t.clip("2020-01-01", "2024-01-01"), put_where(d, d.b, "t", "2020-01-01").t),
        lambda d: (d.t > "2024", d.t.between("2021-01", "March 2024"), d.t.diff() > "1 days"),
        lambda pd, d: pd.to_datetime(d.t, utc=True).fillna("2020-01-01") > "2024-02-29 13:00",
        lambda pd, d: d.assign(a=pd.NaT, m=datetime.date(2024, 1, 1)),
        lambda pd, d: pd.to_datetime(d.f.round() * 0 + 20240131, format="%Y%m%d"),
        lambda pd, d: pd.to_datetime(d.k, errors="coerce", format="%Y-%m").isna(),
    ]
)
def test_times_given_as_something_else(body):
    check(body, *both(TYPED))


@each(
    [
        lambda d: (d.whole.rank(), d.real.rank(method="min"), d.words.rank(method="min")),
        lambda d: (d[["whole", "i"]].rank(), d.groupby("g").whole.rank(method="min")),
        lambda d: (d.small.diff(), d.groupby("g").small.diff(), d.small.astype("Int8").diff()),
        lambda d: (d.small.pct_change(), d.byte.pct_change(), d.groupby("g").byte.diff()),
        lambda d: (d[["byte", "huge"]].sum(axis=1), d[["byte"]].prod(axis=1)),
        lambda d: (d[["byte", "small"]].sum(axis=1), d[["byte", "small"]].max(axis=1)),
        lambda d: (d[["huge", "i"]].sum(axis=1), d[["single", "small"]].mean(axis=1)),
        lambda d: (d[["whole", "i"]].sum(axis=1), d[["maybe", "b"]].any(axis=1)),
        lambda d: (d[["whole", "i"]].sum(), d[["whole", "i"]].mean(), d[["whole", "i"]].count()),
        lambda d: (d[["whole", "maybe", "b"]].isin([1, 2]), d.real.map({2.5: 1.5})),
        lambda d: d.words.replace("a", "x", regex=True),
        lambda d: d.pivot_table(index="g", columns="k", values="whole", aggfunc="sum"),
        lambda pd, d: pd.to_numeric(d.words, errors="coerce"),
        lambda pd, d: (pd.concat([d.small, d.half]), d[["single", "small"]].melt()),
        lambda d, e: d[["half"]].rename(columns={"half": "g"}).merge(e, on="g"),
        lambda d, e: d[["i"]].rename(columns={"i": "f"}).merge(e, on="f", how="left").f,
        lambda pd: (pd.Series([1, None]).fillna(0), pd.DataFrame([{"a": 1}, {"b": 2}]).fillna(0)),
        lambda pd: pd.Series([1e-5, -1.5e-5, 1.25e-7, 1e-4, 1e-10, 10.00001]).astype(str),
    ]
)
def test_dtypes_of_results(body):
    check(body, *both(TYPED))


@each(
    [
        lambda d: d.kind.map({"a": "x", "b": "y", "c": "z", "Z": "w"}),
        lambda d: d.sized.map({"a": 1, "b": 2, "c": 3, "unused": 0}).sort_values(kind="stable"),
        lambda d: (d.kind.map({"a": "x", "b": "x", "c": "z", "Z": "w"}), d.kind.map({"a": 1})),
        lambda d: (d.kind.map(d.groupby("k").id.sum()), d.k.map(d.kind.value_counts())),
        lambda d: d.kind.map({**dict.fromkeys(map(str, range(30)), "q"), "a": "q"}),
        lambda d: d.kind.replace("a", "b", regex=True),
        lambda d, e: (d.kind.isin(e.k), d.k.isin(d.kind)),
        lambda d, e: d[["kind", "i"]].merge(e.rename(columns={"k": "kind"}), how="outer"),
        lambda d, e: d[["kind", "i"]].merge(e, left_on="kind", right_on="k", how="left"),
        lambda pd, d: (pd.concat([d.kind, d.sized]), pd.concat([d.kind, d.k])),
    ]
)
def test_categories_beside_other_values(body):
    check(body, *both(TYPED))


@each(
    [
        lambda d: (d.t > "2024", d.t > "2024-01-01 10:00", d.t.fillna("2024-05-01")),
        lambda d: (d.describe(), d.t.astype(str), d.to_csv()),
    ]
)
def test_a_zone_that_only_the_values_show(body):
    def read(pd):
        table = pd.read_csv(io.StringIO("t,n\n2024-01-01T00:00:00Z,1\n2024-01-02T10:00:00Z,2\n,3"))
        return table.assign(t=pd.to_datetime(table.t))

    check(body, read(pandas), read(tamis.frame))


@pytest.mark.parametrize("errors", ["raise", "coerce"])
@pytest.mark.parametrize(
    "dates",
    [
        ["1/2/2024", "3/13/2024"],
        ["13/3/2024", "1/2/2024"],
        ["5 March 2024", "6 April 2024"],
        ["Mon, 05 Feb 2024 10:00:00 +0000", "Tue, 06 Feb 2024 11:00:00 +0000"],
        ["1/13/2024 3:04 PM", "1/2/2024 9:00 AM"],
        ["2024/01/02", "2024/03/04"],
        ["2024-01-01T00:00:00Z", "2024-01-02T10:00:00Z"],
    ],
)
@pytest.mark.filterwarnings("ignore:Parsing dates in", "ignore:Could not infer format")
def test_dates_are_read_alike_within_and_after_a_scan(dates, errors):
    def body(pd):
        table = pd.read_csv(io.StringIO("\n".join(["t,n", *(f'"{day}",1' for day in dates), ",2"])))
        early = table.assign(t=pd.to_datetime(table.t, errors=errors))
        return early, early.reset_index(), pd.to_datetime(table.drop_duplicates().t, errors=errors)

    assert_same(body(tamis.frame), body(pandas))


def test_a_time_without_an_offset_is_not_taken_for_utc():
    times = tamis.frame.Series(["2024-01-01T00:00Z", "2024-01-01T00:00"])
    with pytest.raises(tamis.CastError, match="utc=True"):
        tamis.frame.to_datetime(times).collect()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b\n", {}),
        ("a,b\r\n", {"dtype": {"a": int}}),
        ("a,b", {"parse_dates": ["a"]}),
        ("a,b\n", {"index_col": 0}),
        ("title\na,b\n", {"skiprows": 1}),
        ("a,b\n1,2\n", {"nrows": 0}),
        ("1,2\n", {"header": None}),
    ],
)
def test_a_header_alone_gives_no_types(text, options):
    ours, theirs = (pd.read_csv(io.StringIO(text), **options) for pd in (tamis.frame, pandas))
    assert_same(ours, theirs)
