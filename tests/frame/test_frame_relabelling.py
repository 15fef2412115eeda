"""Changing labels, conforming to others, sorting and sampling."""

import numpy as np
from parity import cases
from scripts import agree, fail

test_new_labels = agree("""
    n.set_axis(list("xyz"), axis=1), s.set_axis(range(12)), n.set_axis(u.index), n.set_axis(m.index)
    u.rename(index=str.upper, columns=str.title), u.rename({"a": "A", "zz": "Z"})
    s.rename(lambda x: x * 2)
    n.rename(index={0: "first"}), n.rename(index={0: 100})
    n.rename(lambda x: x + 1), none.rename(index=abs)
    m.rename(index={"a": "A", 1: 10}), m.rename(str.upper, level=0)
    w.rename(columns=str.upper, level="low")
    w.rename(columns={"a": "A", "x": "X"}), s.rename(pd.Series({"a": "b"}))
    n.rename(columns=pd.Series({"i": "j"}))
    s.add_prefix("p_"), n.i.add_suffix("_s"), n.add_prefix("r", axis=0)
    n.add_suffix("!"), w.add_prefix("_")
    m.rename_axis(index={"g": "G"}), w.rename_axis(columns=str.upper), two.i.rename_axis(("a", "b"))
    n.index = [n.i, n.id]; u.index = u.index.map(str.upper); s.index = [(x, x) for x in range(12)]
""")

test_levels = agree("""
    m.droplevel(0), m.droplevel(["k", "g"]), m.i.droplevel(-1), w.droplevel("top", axis=1)
    m.swaplevel(), m.swaplevel("k", "g"), m.i.swaplevel(0, 2)
    w.swaplevel(axis=1), two.iloc[:0].swaplevel()
    m.reorder_levels([2, "k", "g"]), m.f.reorder_levels([1, 0, 2]), w.reorder_levels([1, 0], axis=1)
    m.reset_index("g"), m.reset_index([2, 0], drop=True)
    m.reset_index(names=list("abc")), m.i.reset_index(-1)
    w.reset_index(col_level=1), w.reset_index(col_level="low", col_fill="c")
    w.reset_index(col_fill=None)
    n.set_index("i", drop=False).reset_index(allow_duplicates=True)
    n.set_index("id", verify_integrity=True)
    n.set_index([u.index, "i"], append=True), n.set_index(iter(range(12))), w.set_index(("a", "x"))
""")

test_reindex = agree("""
    n.reindex(reversed(n.index)), u.reindex(["a", "zz"], fill_value="none")
    s.reindex(["zz"], fill_value=0.5)
    d[["k", "t", "b"]].reindex([1, 99]), none.reindex([1])
    two.reindex(["b", "a"], level=0), w.reindex(columns=["x", "y"], level="low")
    two.reindex([("a", 1), ("z", 0)])
    two.groupby("k").sum().reindex(two.index, level="k"), u.reindex_like(u.iloc[3:1:-1, 1:])
    s.reindex_like(s.iloc[:2])
    t.reindex(pandas.date_range("2023-12-24", periods=9), method="ffill"), s.reindex([0, 1])
""")

test_align = agree("""
    [u.iloc[:5, :2].align(u.iloc[3:8, 1:], how) for how in ("outer", "inner", "left", "right")]
    u.iloc[:5].align(s.iloc[3:], axis=0), s.iloc[:3].align(s.iloc[2:], fill_value=0)
    s.align(u.iloc[:2])
    u.iloc[:3, :2].align(u.iloc[2:4, 1:], axis=1, fill_value=0), n.align(n.iloc[0, 1:], axis=1)
    none.align(n)
    two.align(two.groupby("k").sum(), level="k"), r.i.align(r.f.iloc[3:])
""")

test_operators_pair_labels = agree("""
    r.i + r.f.iloc[2:], r.i * r.reset_index().set_index("k").i, r.i - r.groupby("k").i.mean()
    r[r.i > 2].i + r[r.i <= 2].i, pd.concat([n, n]).i + n.i
    two.i / two.groupby("k").i.sum(), two.groupby("g").f.sum() - two.f, m.i + two.i
    two.i.swaplevel() + two.f, two.assign(x=two.groupby("k").i.sum())
    s + n.i, s.iloc[:0] + s
    r.i == r.reset_index().set_index("k").i
""")

test_sorting = agree("""
    u.sort_index(axis=1), w.sort_index(axis=1), w.sort_index(axis=1, level=1, ascending=False)
    m.sort_index(level="g"), m.sort_index(level=2, sort_remaining=False)
    m.sort_index(level=[1, 0], ascending=[False, True])
    m.sort_index(ascending=[False, True, False]), n.sort_index(axis=1, ignore_index=True)
    m.i.sort_index(level=(1, 2))
    u.rename({"h": "H"}).sort_index(key=lambda x: x.str.lower())
    n.sort_index(key=lambda x: -x, ignore_index=True)
    d.sort_values("k", key=lambda x: x.str.lower(), kind="stable")
    s.sort_values(key=abs, kind="stable")
    n.sort_values(["i", "id"], key=lambda x: x % 3)
    n.sort_values("id", key=lambda x: np.argsort(x.to_numpy()))
    n.sort_values(1, axis=1)
    u.sort_values(["d", "a"], axis=1, ascending=False, na_position="first")
    n.id.argsort(), u.f.argsort(kind="stable"), none.i.argsort(), np.argsort(n.id)
    x = n.f.sort_values(); x.searchsorted(2.5), x.searchsorted([2.5, -9, 99, 0], "right")
    none.i.searchsorted(1)
    d.t.dropna().sort_values().searchsorted("2024"), n.id.searchsorted([3], sorter=n.id.argsort())
    [x.is_monotonic_increasing for x in (s, s.sort_values(), n.f.sort_values(), none.i)]
    [x.is_monotonic_decreasing for x in (s, s.sort_values(), -s.sort_values())]
""")

test_sampling = agree("""
    np.random.seed(3); n.sample(4), s.sample(frac=0.5), n.sample(), n.sample(frac=1)
    n.sample(20, replace=True, random_state=1), s.sample(frac=2, replace=True, random_state=2)
    none.sample(0)
    n.sample(3, weights="id", random_state=1), s.sample(2, weights=u.id.iloc[::-1], random_state=1)
    n.sample(3, weights=range(12), random_state=np.random.default_rng(5))
    n.sample(2, axis=1, random_state=4)
    n.sample(3, random_state=np.random.RandomState(7))
    n.sample(5, weights=n.f.abs(), replace=True, random_state=0)
""")

test_dropna = agree("""
    n.join(n.i.iloc[:5].rename("x")).dropna(), d.t.dt.year.dropna()
    n.dropna(axis=1, subset=[1, 2]), n.dropna(axis="columns", subset=[0], how="all")
    d.dropna(subset=("k", "f"))
    d.dropna(thresh=8, ignore_index=True), d.dropna(subset=d.columns[:2])
    d.drop_duplicates({"k"}), n.f.dropna(how="all")
""")

test_inplace = agree("""
    [n.sort_values("id", inplace=True), n.dropna(inplace=True), n.drop(3, inplace=True)], n
    n.set_index("id", inplace=True); n.sort_index(inplace=True); n
    n.rename_axis("k", inplace=True); n.drop_duplicates("i", inplace=True); n
    u.rename(columns=str.upper, inplace=True); u.reset_index(inplace=True); u
    s.sort_values(inplace=True, kind="stable"); s.drop_duplicates(inplace=True); s
    s.reset_index(drop=True, inplace=True); s
    s.rename("x", inplace=True), s.rename(str.upper, inplace=True), s.drop("A", inplace=True), s
    before = n.index; n.dropna(inplace=True); before, n.index
""")

test_mistakes = fail(
    ValueError,
    """
    n.set_index("i", verify_integrity=True)
    n.set_axis([1, 2], axis=1)
    m.droplevel([0, 1, 2])
    r.reindex(["a"])
    u.truncate("a", "c")
    n.sample(13)
    n.sample(2, weights="i")
    n.rename_axis(str.upper)
    r.i == r.i.iloc[::-1]
    """,
)

test_missing_labels = fail(
    KeyError,
    """
    u.rename(index={"zz": "a"}, errors="raise")
    n.set_index("q")
    m.droplevel("q")
    n.dropna(subset="q")
    """,
)


test_rows_by_position_across_batches = cases(
    [
        lambda d: d.take(np.random.default_rng(0).permutation(len(d))[: len(d) // 2]),
        lambda d: d.sample(frac=1.5, replace=True, random_state=0),
        lambda d: d.reindex(np.arange(-5, len(d) + 5)),
        lambda d: d.assign(x=np.arange(len(d)), y=d[d.b].i, z=d.iloc[::97].f),
        lambda d: d[np.arange(len(d)) % 7 > 4].set_axis(range(1, 9), axis=1),
    ],
    ["empty", "csv", "large"],
)
