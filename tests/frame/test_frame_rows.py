"""Choosing, ordering and labelling rows gives pandas' answers."""

import pandas
import pytest
from parity import MIXED, assert_same, both, cases, check, each

test_selection = cases(
    [
        lambda d: d,
        lambda d: d["f"],
        lambda d: d.k,
        lambda d: d[["s", "id", "t"]],
        lambda d: (d.columns, d.shape, len(d), d.size, d.empty, "f" in d, list(d)),
        lambda d: (d.f.name, d.f.shape, len(d.f), d.f.size, d.f.dtype, d.k.dtype),
        lambda d: d.dtypes,
        lambda d: d.rename(columns={"i": "f", "f": "i", "absent": "x"}),
        lambda d: d.rename(columns=str.upper),
        lambda d: d.f.rename("other").to_frame(),
        lambda d: d.drop(columns=["s", "k"]),
        lambda d: d.drop("s", axis=1),
        lambda d: d.drop(columns=["s", "absent"], errors="ignore"),
        lambda d: d.pipe(lambda frame, name: frame[[name]], "i"),
    ]
)

test_filters = cases(
    [
        lambda d: d[d.f > 1],
        lambda d: d[d.f != 2.5],
        lambda d: d[~(d.f > 1)],
        lambda d: d[~(d.k == "a")],
        lambda d: d[d.b & (d.i >= 3) | (d.k < "b")],
        lambda d: d[d.i > d.f],
        lambda d: d[d.i > 1000],
        lambda d: d[d.t >= "2024-01-01"],
        lambda d: d[d.t < pandas.Timestamp("2024-02-29 13:45:10")],
        lambda d: d[lambda x: x.g == 1][lambda x: x.i > 0],
        lambda d: d.f[d.b],
        lambda d: d[d.f > d.f.mean()],
        lambda d: d.loc[d.b],
        lambda d: d.loc[d.b, "f"],
        lambda d: d.loc[d.i > 0, ["k", "i"]],
        lambda d: d.loc[:, ["k", "i"]],
        lambda d: d.query("i > 0 and k == 'a' or not b"),
        lambda d: d.query("0 < f <= 2.5"),
        lambda d: d.query("k in ['a', 'c'] & g != 1"),
        lambda d: d.query("k not in ['a'] and i * 2 > g + 1"),
        lambda d, floor=2: d.query("i > @floor"),
        lambda d: d.dropna(),
        lambda d: d.dropna(subset=["k", "f"], how="all"),
        lambda d: d.dropna(subset="f"),
        lambda d: d.dropna(thresh=7),
        lambda d: d.k.dropna(),
    ]
)

test_sorting = cases(
    [
        lambda d: d.sort_values("id"),
        lambda d: d.sort_values("f", kind="stable"),
        lambda d: d.sort_values("f", ascending=False, kind="stable"),
        lambda d: d.sort_values("s", na_position="first", kind="stable"),
        lambda d: d.sort_values(["k", "t"], ascending=[False, True]),
        lambda d: d.sort_values(["b", "f"], ascending=False, na_position="first"),
        lambda d: d.sort_values("i", kind="stable").sort_values("g", kind="stable"),
        lambda d: d.sort_values("id", ignore_index=True)[["k"]],
        lambda d: d.sort_values("g", kind="stable").head(4),
        lambda d: d.f.sort_values(ascending=False, kind="stable"),
        lambda d: d.nlargest(5, "i"),
        lambda d: d.nlargest(3, "f", keep="last"),
        lambda d: d.nsmallest(4, ["g", "i"]),
        lambda d: d.f.nlargest(3),
        lambda d: d.i.nsmallest(3),
    ]
)

test_slices = cases(
    [
        lambda d: d.head(),
        lambda d: d.head(0),
        lambda d: d.head(1000),
        lambda d: d.f.head(3),
        lambda d: d.tail(),
        lambda d: d.tail(0),
        lambda d: d[d.b].k.tail(2),
        lambda d: d.iloc[2:7],
        lambda d: d.iloc[9:],
        lambda d: d.iloc[5:2],
        lambda d: d.iloc[1:9].iloc[2:20],
        lambda d: d.iloc[:4, 1:3],
        lambda d: d.iloc[:4, [4, 0]],
        lambda d: d.iloc[:, 1],
        lambda d: d.iloc[:8][lambda x: x.b],
        lambda d: d[d.b].iloc[1:4],
        lambda d: d.f.iloc[3:6],
    ]
)

test_duplicates = cases(
    [
        lambda d: d[["k", "g"]].drop_duplicates(),
        lambda d: d.drop_duplicates("f"),
        lambda d: d.drop_duplicates(["k", "b"], keep="last"),
        lambda d: d.drop_duplicates("i", keep=False),
        lambda d: d.sort_values("id").drop_duplicates("g"),
        lambda d: d.k.drop_duplicates(),
        lambda d: d.duplicated("k"),
        lambda d: d.duplicated(["f", "g"], keep=False),
        lambda d: d.f.duplicated(keep="last"),
        lambda d: (d.i.unique(), d.f.unique(), d.k.unique()),
        lambda d: d.k.value_counts(),
        lambda d: d.f.value_counts(dropna=False),
        lambda d: d.g.value_counts(normalize=True, ascending=True),
        lambda d: d.i.value_counts(sort=False),
    ]
)

test_indexes = cases(
    [
        lambda d: d.set_index("id"),
        lambda d: d.set_index("k", drop=False),
        lambda d: d.set_index(["k", "g"]),
        lambda d: d.set_index("t").f,
        lambda d: d.set_index("id").set_index("g"),
        lambda d: d.set_index(["k", "g"]).reset_index(),
        lambda d: d.set_index("k").reset_index(drop=True),
        lambda d: d[d.b].reset_index(drop=True),
        lambda d: d.reset_index(),
        lambda d: d.set_index("k").f.reset_index(),
        lambda d: d.set_index("k").i.reset_index(name="value"),
        lambda d: d.set_index("id").sort_index(),
        lambda d: d.set_index("id").f.sort_index(ascending=False),
        lambda d: d.set_index("k")[lambda x: x.f > 0].sort_values("id"),
        lambda d: d.set_index("id").pipe(lambda x: x.i + x.f),
    ]
)

test_labels = cases(
    [
        lambda d: d.set_index("k").loc["a"],
        lambda d: d.set_index("k").loc["a", "f"],
        lambda d: d.set_index("k").loc[["b", "a", "b"]],
        lambda d: d.set_index("id").loc[[5, 0, 5], ["f", "k"]],
        lambda d: d.set_index("g").f.loc[[3, 1]],
        lambda d: d.set_index(["g", "b"]).loc[1],
        lambda d: d.set_index(["g", "b", "id"]).sort_index().loc[(1, False)],
        lambda d: d.set_index(["g", "id"]).f.loc[2],
        lambda d: d.set_index("t").loc["2024-02"].id,
        lambda d: (d.groupby("k").i.sum()["a"], d.set_index("k").i["a"], d.i[3]),
    ],
    ["mixed", "csv"],
)

test_row_numbers_are_labels = cases(
    [
        lambda d: d.drop(d[d.b].index[:5]),
        lambda d: d.loc[d[d.b].index],
        lambda d: d.drop(index=[1, 3]),
        lambda d: d[d.b].reset_index(),
        lambda d: d.sort_values("id").sort_index(),
        lambda d: (d.f.idxmax(), d[d.b].i.idxmin(), d.set_index("id").i.idxmax()),
        lambda d: d.loc[d.groupby("g").f.idxmax().tolist()],
        lambda d: d.loc[d.groupby("g").f.idxmax()],
        lambda d: d[d.b].f + d.f,
        lambda d: d[d.b].i + d[~d.b].i,
        lambda d: d.sort_values("id").reset_index(drop=True).assign(x=d.i),
        lambda d: d.groupby(d[d.b].k).i.sum(),
        lambda d: d.sort_values("id").i - d.g,
    ],
    ["mixed", "csv"],
)

test_other_ways_to_select = cases(
    [
        lambda d: d.iloc[-3:],
        lambda d: d.iloc[2:-2:3],
        lambda d: d[::-1].head(-2),
        lambda d: d.iloc[[4, -1, 4]],
        lambda d: (d.i.iloc[3], d.i.iloc[-1], d.iloc[1, 4], d.i[d.id == 3].item()),
        lambda d: d.loc[:, "g":"f"],
        lambda d: d.nlargest(2, "i", keep="all"),
        lambda d: (d.filter(like="i"), d.filter(regex="^[fg]"), d.filter(["t", "k"])),
        lambda d: (d.select_dtypes("number"), d.select_dtypes(exclude=["str", "datetime"])),
        lambda d: d.add_prefix("<").add_suffix(">"),
        lambda d: (d.keys(), d.get("i"), d.get("absent", 1), [one for _, one in d.items()][1]),
        lambda d: (d.pop("i"), d.insert(1, "new", d.f * 2), d),
        lambda d: d.set_index("k").rename_axis("key").set_index("g", append=True),
        lambda d: d.set_index(["k", "g"]).reset_index("g"),
        lambda d: d.set_index("id").index,
        lambda d: d[["k", "g"]].value_counts(),
        lambda d: (d.f.mode(), d.f.hasnans, d.id.is_unique, d.g.is_unique, d.ndim, d.f.ndim),
        lambda d: (d.i.to_numpy(), d.f.values, d.i.to_list(), d[["i", "g"]].to_dict("list")),
        lambda pd: pd.DataFrame({"a": [1, 2], "b": ["x", None], "c": 0.5}),
        lambda pd: pd.DataFrame([(1, "x"), (2, "y")], columns=["a", "b"]),
        lambda pd: pd.Series([1.5, None], name="x"),
    ],
    ["mixed"],
)

test_order_survives_many_batches = cases(
    [
        lambda d: d[d.f > 0][["id", "k"]],
        lambda d: d.sort_values("g", kind="stable").id,
        lambda d: d.iloc[8000:17000].id.tail(),
        lambda d: d.nlargest(20, "i").id,
        lambda d: d.drop_duplicates(["k", "i"], keep="last").id,
        lambda d: d.i.unique(),
    ],
    ["large"],
)

ODD_NAMES = ["a b", "A B", "a.b", 'say "hi"', "", "select", "0", "é😀", "index", "count", "__row"]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_column_names(name):
    table = pandas.DataFrame({odd: MIXED.i * n % 4 for n, odd in enumerate(ODD_NAMES, 1)})

    def body(d):
        kept = d[d[name] < 3].sort_values(name, kind="stable")
        return kept.merge(d.groupby(name, as_index=False).max(), on=name)

    check(body, *both(table))


@each(
    [
        lambda d: d.set_index("k", drop=False).assign(k=1),
        lambda d: d.rename(columns={"i": "unit price"}).query("`unit price` > 2"),
        lambda d: d.rename(columns={"i": "I", "f": "i"})[["i", "I"]],
        lambda d: d[[]].shape,
    ]
)
def test_names_that_could_clash(body):
    check(body, *both(MIXED))


def test_from_pandas_keeps_a_named_index():
    check(lambda d: d[d.i > 0], *both(MIXED.set_index(["k", "id"])))


@pytest.mark.parametrize("index", [list("abcdefghijkl"), range(24, 0, -2)], ids=["text", "numbers"])
def test_from_pandas_keeps_the_labels_of_an_unnamed_index(index):
    check(lambda d: d[d.i > 0].reset_index(), *both(MIXED.set_axis(index)))


@each(
    [
        lambda d, e: d.assign(n=e.n),
        lambda d, e: d[d.b].i + e.n,
        lambda d: d.assign(x=d.set_index("id").f),
        lambda d: d.set_index("id").sort_index().loc[3:7],
        lambda d: d.dropna().set_index("t").sort_index(kind="stable").loc["2021":"2024-02"],
        lambda d: d[d.b].loc[:6],
        lambda d: d.set_index("id").i.rename({3: 30}),
        lambda pd: pd.Series([1, 2], index=["x", "y"]),
        lambda pd: pd.DataFrame({"a": [1, 2]}, index=["x", "y"]),
    ]
)
def test_rows_line_up_by_label(body):
    check(body, *both(MIXED))


def test_persist_keeps_row_numbers():
    table, frame = both(MIXED)
    kept = frame[frame.b][["id"]].persist().assign(i=frame.i)
    assert_same(kept, table[table.b][["id", "i"]])


def test_limit():
    table, frame = both(MIXED)
    assert frame.limit(3, offset=2).to_pandas().equals(table[2:5])


@pytest.mark.parametrize(("options", "count"), [({"n": 5}, 5), ({"frac": 0.5}, 6), ({}, 1)])
def test_sample_draws_distinct_rows(options, count):
    table, frame = both(MIXED)
    drawn = frame.sample(**options, random_state=1).to_pandas()
    assert drawn.id.nunique() == len(drawn) == count
    assert drawn.equals(table.loc[drawn.index])
    assert drawn.equals(frame.sample(**options, random_state=1).to_pandas())


def test_a_sample_is_the_same_rows_at_each_run():
    drawn = both(MIXED)[1].sample(6)
    assert drawn.to_pandas().equals(drawn.to_pandas())
