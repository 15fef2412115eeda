"""Rows and columns by label, by position and by mask."""

import pandas
from scripts import agree, fail

test_slices_of_positions = agree("""
    [n.iloc[a:b:c] for a in (None, 2, -1, -4, 99) for b in (None, 0, 7, -1, -9) for c in (2, -3)]
    n[::-1], n[8:2:-1], s[1:9:4], s[-3:], n.iloc[:, ::-2], none.iloc[::-2], n.iloc[..., 1]
""")

test_lists_of_positions = agree("""
    n.iloc[[3, 1, 7]], n.iloc[[1, 1, -1, 0]], n.iloc[[]], s.iloc[np.array([9, 6, 3])]
    n.iloc[range(2, 5), [2, 0]], n.iloc[n.id, 0], n.iloc[(n.i > 0).to_numpy(), [True, False, True]]
    n.take([4, 0, 4]), n.take([-1, 0], axis=1), s.take(n.id), none.take([])
    n.iat[2, 1], s.iat[-1], d.iloc[-2, 1], u.iloc[3, :2], m.iloc[[5, 2]], w.iloc[:, [4, 0]]
    s.repeat(2), s.iloc[:3].repeat([2, 0, 1]), none.i.repeat(3), m.f.repeat(n.id % 2)
""")

test_slices_of_labels = agree("""
    n.loc[2:7:2], n.loc[7:2:-2], n.loc[::-1], n.loc[-5:1], n.loc[20:], n.iloc[3:].loc[1:5]
    n[n.i > 0].loc[1:6], n.sort_values("id").loc[6:4], n.set_index("id").loc[3:9], none.loc[1:2]
    u.loc["h":"j"], u.loc["j":"h":-1], u["b":"l"], s["a":], u.loc[:"a", "i":], u.loc[:, ::-1]
    r.sort_index().loc["a":"bb"], u.sort_index().loc["aa":"e":2]
    n.set_index("id").sort_index().loc[0.5:8]
    m.loc["a":"b"], m.loc[("a", 2):("b", 2)], m.i.loc["b":], m["a":"b"]
    t.loc["2024-01"], t.loc["2024-01-02":"2024-01-14"], t["2024":]
    t.i["2023"], t.loc[:"2024-01", "f"]
    t.iloc[::-1].loc["2024-01"], t.loc[pandas.Timestamp("2024-01-03"):], t.loc["2023-12-29 04:00"]
    t.truncate("2024-01-02", "2024-01-20"), n.truncate(3, 5), n.i.truncate(after=2)
    u.sort_index().truncate(before="c"), w.sort_index(axis=1).truncate("b", axis=1)
""")

test_lists_of_labels = agree("""
    u.loc[["l", "a", "d"]], u.loc[["a", "a"], ["f"]], r.loc[["c", "a"]], s[["e", "b"]], u.loc[[]]
    n.loc[[5, 2]], n.loc[n.id], n[n.i > 0].loc[[4, 0]]
    n.loc[range(3)], n.i[n.id], n.loc[[1.0, 3.0]]
    u.loc[u.index[2:5]], u.loc[pd.Series(["k", "c"])], u.loc[iter("ab")], n[pd.Series(["f", "i"])]
    t.loc[["2023-12-25", "2023-12-29 04:00"]], t.loc[t.index[[3, 1]]], n[n.columns[::-1]]
    d.astype({"k": "category"}).set_index("k").i.loc[["b", "a"]], d.set_index("b").i.loc[True]
    n[[True, False] * 6], s[np.arange(12) % 5 == 0], u.loc[u.index.isin(["a", "d", "e"]), "f"]
    u.loc[:, u.sum() > 20], u.loc[lambda x: x.i > 3, lambda x: ["f"]], u.loc(axis=1)["i"]
    d.head(10)[d.i > 2], d.tail(4).loc[d.b, "i"], d[d.head(12).i > 2]
""")

test_levels_of_rows = agree("""
    m.loc["a"], m.loc["a", 1], m.loc[("a", 1), :]
    m.loc[("a", 1, "y")], m.loc["a", "i"], m.i["b", 2]
    m.loc["a", 1, "y"], m.loc[("a", 1, "y"), "i"], two.at[("a", 1), "i"], m.loc["a", ["f"]]
    m.loc[["b", "a"]], m.loc[(["b", "a"], 2), :], m.loc[at[:, [1, 3]], :], m.loc[at[:, 1], "i"]
    m.i[:, 1], m.i.loc[:, 2, "x"], m.i.loc["a":"b", 1]
    m.i.loc[["a", "c"], :], m.loc(axis=0)[:, :, "u"]
    m.loc[:, :, "u"], m.loc[at[m.i > 0, :, ["x", "u"]], :]
    two.loc[[("b", 2), ("a", 1)]], two.loc["b", 3]
    m.xs("a"), m.xs(1, level="g")
    m.xs(("a", "y"), level=[0, 2]), m.i.xs(2, level=1, drop_level=False)
    u.xs("a"), u.xs("i", axis=1), two.xs(("b", 2)), m.xs("a", drop_level=False), m.xs("x", level=-1)
""")

test_levels_of_columns = agree("""
    w["a"], w["a", "x"], w[["a"]], w[[("a", "z"), ("b", "y")]]
    w.a.x, w.loc["s", "a"], w.loc[:, "b"]
    w.loc[:, at[:, "x"]], w.loc["r", ("a", "x")]
    w.loc[:, at["a", ["z", "y"]]], w.loc(axis=1)[:, "z"]
    w.xs("x", axis=1, level="low"), w.xs("a", axis=1), w.xs("a", axis=1, drop_level=False)
    w.reset_index().loc[:, "index"], w.reset_index().loc[1, "index"]
    "a" in w, ("a", "x") in w, "x" in w, w.reset_index()["index"], w.get("q", 1)
""")

test_repeated_columns = agree("""
    x = n[["i", "f", "i"]]; x["i"], x.loc[2, "i"], x.drop(columns="i"), x.iloc[:, 2]
    x = n[["f", "i", "f"]]; x.dropna(subset="f"), x.loc[:, ["f"]]
""")

test_dropping = agree("""
    u.drop("a"), u.drop(["a", "e"]), r.drop("a")
    s.drop(["b", "d"]), n.drop([0, 11]), n.drop(n.index[:3])
    n.drop(n[n.i > 2].index), u.drop(["a", "zz"], errors="ignore")
    n.drop(np.array([1, 5])), u.drop([])
    n.drop(index=3, columns="f"), n.drop(columns=["q", "i"], errors="ignore"), t.drop("2023-12-25")
    m.drop("a"), m.drop(1, level="g"), two.drop([("a", 1), ("b", 2)])
    two.drop(("a", 1)), m.i.drop(["x"], level=2)
    w.drop(columns="a"), w.drop("x", axis=1, level=1)
    w.drop(columns=[("a", "x")]), n.drop(n.id.iloc[:2])
    n.drop(n.columns[[0, 1]], axis=1), n.drop(range(4))
    n.drop({1, 2}), none.drop([1], errors="ignore")
    del s["a"]; del w["b"]; del n["i"]
    s.pop("h"), s, n.pop("f"), n
    u.filter(like="a", axis=0), s.filter(regex="[a-c]")
    s.filter(items=["e", "zz", "a"]), n.filter(regex="^i")
    n.filter(["f", "q", "i"]), w.filter(like="x"), n.filter(items=[4, 2], axis=0)
""")

test_small_answers = agree("""
    x = pd.Series([1, 2, 3], [7, "All", 2.5]); x.loc[7], x["All"], x.drop(7), x.loc[[2.5, 7]]
    s.a, n.select("f", "i", twice=lambda x: x.i * 2), n[reversed(n.columns)]
    t.iloc[::2].index.freq, t.iloc[::-1].index.freq, t.loc["2024"].index.freq
    n.groupby(pd.cut(n.id, [0, 3, 8, 12])).i.sum().loc[4]
    "a" in s, 3 in s, 3 in n.i, 99 in n.i
    "a" in m.i, ("a", 1) in m.i, "2024" in t.i, s.get("zz", 0)
    n[["i"]].squeeze(), n.iloc[:1].squeeze(), n.iloc[:1, :1].squeeze()
    n.squeeze(), s.iloc[:1].squeeze()
    n.iloc[:1, :1].squeeze("columns"), n.iloc[:1, :1].squeeze(0), s.squeeze(), none.i.squeeze()
    u.f.first_valid_index(), u.f.iloc[:9].last_valid_index(), m.first_valid_index()
    none.first_valid_index() is None, n.f.iloc[:1].last_valid_index() is None
""")

test_missing_labels = fail(
    KeyError,
    """
    u.loc[["a", "zz"]]
    n.loc[[1, 99]]
    u.loc["a":"zz"]
    r.loc["a":"b"]
    u.drop("zz")
    n.drop(99)
    s.drop(["a", "zz"])
    m.drop(9, level="g")
    m.xs(9, level="g")
    m.loc[("a", 9), :]
    t.loc["1999"]
    n.loc[:, ["i", "q"]]
    w["q"]
    s[0]
    del s["zz"]
    """,
)

test_positions_out_of_bounds = fail(
    IndexError,
    """
    n.iloc[[0, 12]]
    n.iloc[:, 3]
    n.take([-13])
    n.iat[12, 0]
    n.loc[[True, False]]
    n.iloc[12] = 0
    """,
)

test_too_many_keys = fail(pandas.errors.IndexingError, "n.iloc[0, 0, 0]\nn.loc[0, 'i', 0]")
