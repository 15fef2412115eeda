"""Assignment by label, by position and by mask."""

import pytest
import tamis.frame
from scripts import agree, fail, run

test_one_cell = agree("""
    n.loc[3, "i"] = 100; n.at[4, "f"] = 1; n.iloc[-1, 0] = 7.0; n.iat[0, 2] = None
    d.loc[1, "k"] = "new"; d.loc[2, "t"] = "2020-05-06"; d.at[0, "b"] = False; d.iloc[3, 6] = np.nan
    u.loc["a", "i"] = np.nan; u.loc["a", "i"] = 1
    s["a"] = 0; s.iloc[0] = 1; s.at["b"] = 2; s.iat[2] = 3; s.loc["e"] += 5
    r.loc["a", "i"] = 0; r.loc["c", "f"] = 9
    m.loc[("a", 1, "y"), "i"] = 0; m.loc["b", "f"] = 1; m.loc[("a", 1), "id"] = 2
    w.loc["r", ("a", "x")] = -1; w.loc["s", "b"] = -2; w.loc[:, at[:, "z"]] = 0
    t.loc["2024-01", "i"] = 0; t.loc["2023-12-25", "f"] = 1
    two.loc["b", 2] = 0; two.loc[("a", 1), :] = [1, 2]
    n = n[["i"]].astype("int32"); n.loc[0, "i"] = 5
    d = d.astype({"k": "category", "i": "Int64"}); d.loc[0, "k"] = "c"; d.loc[1, "i"] = None
""")

test_objects = agree("""
    n["x"] = None; n.loc[1, "x"] = "a"
    n["x"] = None; n.loc[1, "x"] = "a"; n.loc[2, "x"] = 5; n.at[3, "x"] = [1, 2]
    x = pd.Series([1, "a", 2.5]); x[0] = "b"; x[x == "a"] = 7; x
    x = pd.DataFrame(index=[4, 5], columns=["a", "b"]); x.loc[4] = 1; x.loc[5] = ["z", 2]; x
""")

test_constants = agree("""
    n["x"] = pandas.Interval(0, 1); n["y"] = np.float32(1); n["z"] = np.True_; n["q"] = np.array(3)
    n["x"] = pd.NA; n.loc[1, "x"] = 3
    n["x"] = [[1]] * 12; n.at[1, "x"] = [2, 3]
""")

test_one_row = agree("""
    n.loc[2] = 0; n.loc[3] = [1, 2, 3.5]
    n.iloc[4] = (4, 5, 6); n.loc[5, ["f", "i"]] = np.array([1, 2])
    n.loc[2] = {"f": 1, "i": 2, "id": 3}; n.iloc[3] = {"f": 1, "i": 2, "id": 3}
    n.loc[1] = n.loc[2]; n.iloc[0] = n.iloc[3]; n.loc[5] = pd.Series({"i": 1, "id": 2})
    d.loc[0] = d.loc[5]; d.iloc[1] = d.iloc[3]
    n.iloc[1] *= 2; n.loc[2, "i":] += 1
""")

test_several_rows = agree("""
    n.loc[2:4, "i"] = [1, 2, 3]; n.iloc[::5, 2] = np.array([7, 8, 9]); n.loc[[9, 0], "id"] = (1, 2)
    n.loc[[1, 5, 1], "i"] = [1, 2, 3]; n.iloc[8:2:-2, 0] = range(3)
    n.iloc[:3] = np.nan
    n[2:4] = 0; u["h":"l"] = 1; s[1:3] = [7, 8]; s["j":"k"] = 9; s[["e", "d"]] = [1, 2]
    n.loc[[4, 1], ["i", "f"]] = [[1, 2], [3, 4]]; n.iloc[5:7, :2] = np.eye(2)
    n.loc[8:, ["f", "i"]] = [1, 2]
    n.loc[n.i > 5, "f"] = [1, 2, 3]; n.loc[(n.i < 0).to_numpy(), "id"] = np.arange(3)
    n.loc[n.i > 5] = 0; n[n.i < 0] = [1, 2, 3]
    n.loc[n.i > 5, ["id", "f"]] = np.arange(6).reshape(3, 2)
    s[s > 5] = np.arange(12); s[s < 0] = [1, 2, 3]; s[s > 99] = np.nan
    s[s > 5] = np.nan
    n.loc[n.i > 99, "i"] = np.nan; none.loc[:, "i"] = 1; none.iloc[:2] = 0
    n.loc[:, "f"] = n.i; n.loc[:, "id"] = n.i * 2.0; n.iloc[:, 1] = 4
    n.loc[2:5, "i"] += 1; u.loc[["k", "a"], "f"] *= 2
    n.iloc[3:, [0, 2]] -= 1; n.loc[n.i > 2, "i"] **= 2
    r.loc["a", "i"] += 1; r.loc[r.i > 2, "f"] *= 2; r.loc[["b", "c"], "id"] -= 1; r.iloc[2:5] += 1
    m.loc[at[:, 1], "i"] = 0; m.loc[at["a":"b", :, ["x", "y"]], :] *= 2
    n[n > 3] = 0
""")

test_labelled_values = agree("""
    u.loc[["a", "b", "c"], "f"] = pd.Series({"c": 1, "a": 2})
    u.loc["d":"h", "i"] = u.id.sort_values()
    n.iloc[:2, 1] = pd.Series([7, 8], [1, 0]); n.iloc[:, 0] = n.i.iloc[::-1]
    s[:2] = pd.Series([1, 2])
    n.loc[:3, ["i", "f"]] = n[["f", "i"]].iloc[::-1].fillna(0); n.iloc[4:6, :2] = n.iloc[:2, [1, 0]]
    n.loc[n.i > 2, ["id", "i"]] = n[["i"]]
    n[n.i > 2] = n * 2; s[s > 2] = s.iloc[::-1] * 10
    n.loc[:, "id":"i"] = n.loc[:, "id":"i"] * 2
    n.loc[:, ["i", "id"]] = n[["id", "i"]].to_numpy() + 1
    r.loc[r.i > 2, "f"] = r.head(12).i.loc[lambda x: x > 2]
    u["x"] = n.i; u["y"] = {"a": 1, "zz": 2}; r["x"] = pd.Series({"a": 1, "b": 2})
    r["x"] = r.reset_index().set_index("k").i
""")

test_whole_columns = agree("""
    n["a"], n["b"] = zip(*[(x, str(x)) for x in range(12)]); n["c"] = np.ones((12, 1))
    n["e"] = n[["i"]]
    n[["a", "b"]] = [[x, x / 2] for x in range(12)]; n[["c", "e"]] = (1, "x"); n[n.columns[:2]] = 0
    n[["f", "i"]] = n[["i", "f"]]; n["z"] = range(12)
    w["a"] = 0; w["c"] = 1; w["b", "q"] = w["b", "x"]
    w[["a"]] = 0; w["b"] += 1
    w["a"] = w["b"][["z", "y", "x"]]
    n.isetitem(1, n.f); n.isetitem([0, 2], np.ones((12, 2))); n
    n.insert(1, "i", 5, allow_duplicates=True); n
    w.insert(0, "new", [1, 2, 3]); w
""")


def test_a_series_for_each_column():
    found = run('n[["a", "b"]] = (n.i * 2, n.f.iloc[::-1]); n', tamis.frame).collect()
    assert found.a.equals(found.i * 2)
    assert found.b.equals(found.f)


test_new_columns = agree("""
    n.loc[2, "x"] = 1; n.loc[3:4, "y"] = "a"; n.loc[:, "z"] = 1; n.at[5, "q"] = 2.5
    n.loc[n.i > -99, "x"] = 1; n.loc[n.i > 2, ["y", "z"]] = [1, "a"]; n.loc[n.i > 2, "q"] = n.i
    n.loc[n.i > 2, "x"] = "a"; n.loc[n.i <= 2, "x"] = "b"
    n.loc[1, "when"] = pandas.Timestamp("2020")
    m.loc["a", "x"] = 1; m.loc[("b", 2), "y"] = 2; two.loc["a", "x"] = 1
    n.loc[n.i > 2, "x"] = True; n.loc[n.i <= 2, "x"] = False
""")

test_new_rows = agree("""
    n.loc[12] = [1, 2, 3]; n.loc[len(n)] = 1.0; n.loc[20] = {"i": 1}
    n.loc[50, "i"] = 3; n.loc[51, "x"] = 3; n.loc[-1, :] = 0
    u.loc["total"] = u.sum(); u.at["new", "f"] = 1
    n.loc["total"] = n.sum()
    d.loc[12] = d.loc[0]; d.loc[13, "k"] = "z"
    d.loc[12] = 0
    s["new"] = 2.0; s.loc["more"] = 2.5; s.at["none"] = np.nan
    s["new"] = "text"
    two.loc[("z", 9), :] = [1, 2]; two.loc[("z", 8), "i"] = 1
    t.loc["2025-01-01", "i"] = 1; t.loc[pandas.Timestamp("2026")] = 2
    two.loc["total"] = two.sum()
    t.loc["2025-01-01"] = 1
    w.loc["new"] = range(6)
    x = pd.DataFrame(columns=["a", "b"]); x.loc[0] = [1, "p"]; x.loc[len(x)] = [2, "q"]; x
    x = pd.DataFrame(columns=["a", "b"]); x.loc["p"] = [1, 2.5]; x
    x = pd.DataFrame(); x.loc["p", "a"] = 1; x.loc["q", "b"] = "z"; x
    x = pd.DataFrame(); x["a"] = (1, 2); x["b"] = {0: 5}; x
    x = pd.Series(); x["a"] = 1; x["b"] = 2; x
    x = pd.DataFrame(columns=["a"]); x.loc[:, "a"] = [1, 2]; x
""")

test_loops = agree("""
    for k in range(40): n.loc[k % 12, "i"] = n.loc[(k + 1) % 12, "i"] + k
    for k in range(40): u.loc[f"row{k}"] = [k, k, k / 2]
""")

test_values_of_another_kind = fail(
    TypeError,
    """
    n.loc[0, "i"] = "a"
    n.iloc[0, 2] = True
    d.loc[d.b, "k"] = 1
    d.loc[d.b, "f"] = d.k
    d.loc[0, "t"] = "soon"
    s["a"] = "a"
    """,
)

test_values_of_another_shape = fail(
    ValueError,
    """
    n.loc[:3, "i"] = [1, 2]
    n.loc[0] = [1, 2]
    n.loc[99] = [1, 2]
    n.loc[n.i > 5, "i"] = [1, 2]
    n[["i", "f"]] = [1, 2, 3]
    n["x"] = n
    u["x"] = r.i
    """,
)

test_lists_add_no_rows = fail(KeyError, 'n.loc[[0, 99], "i"] = 1')


def test_an_assignment_that_fails_changes_nothing():
    frame = tamis.frame.DataFrame({"a": [1], "b": ["x"]})
    with pytest.raises(TypeError):
        frame.loc[0] = 5
    assert frame.to_dict("list") == {"a": [1], "b": ["x"]}
