"""Frames of Python's objects, of arrays and of other frames."""

import collections
import dataclasses
import datetime
import decimal
import pickle

import numpy as np
import pandas
import pytest
import tamis.frame
from parity import MIXED, assert_same, call, cases, each, put

Point = collections.namedtuple("Point", "x y")
RECORDS = [{"a": 1, "b": "x"}, {"c": 2.5, "a": 2}, {"a": 3, "b": None, "d": True}]
NESTED = [
    {"id": 1, "who": {"name": "Ann", "home": {"city": "Oslo"}}, "n": 2, "rows": [{"v": 1}]},
    {"id": 2, "who": {"name": "Bob", "home": {"city": "Rome"}}, "n": 3, "rows": [{"v": 2}] * 2},
]
STRUCTURED = np.array([(1, 2.5, "a"), (2, np.nan, "b")], dtype="i4,f8,U1")


@dataclasses.dataclass
class Part:
    name: str
    count: int


test_of_objects = cases(
    [
        lambda pd: pd.DataFrame({"a": range(3), "b": ("x", None, "z"), "c": 1.5, "d": "k"}),
        lambda pd: pd.DataFrame({"a": np.arange(3, dtype="int8"), "b": [1, None, 3]}),
        lambda pd: pd.DataFrame({"a": [np.float32(1), np.float32(2)], "b": None}),
        lambda pd: pd.DataFrame({"a": {"x": 1, "y": 2}, "b": {"z": 3.5, "x": 4.0}}),
        lambda pd: pd.DataFrame({"a": {"x": 1, "y": 2}}, index=["y", "q"], columns=["b", "a"]),
        lambda pd: pd.DataFrame({("a", "x"): [1], ("a", "y"): [2]}),
        lambda pd: pd.DataFrame({"c": pd.Categorical(["b", "a"], ["b", "a", "z"], ordered=True)}),
        lambda pd: pd.DataFrame(
            {"t": pd.date_range("2024-01-01", periods=2), "i": pd.Index([4, 5])}
        ),
        lambda pd: pd.DataFrame({"d": [datetime.date(2024, 1, 2)] * 2, "m": [1, "x"]}),
        lambda pd: pd.DataFrame(RECORDS),
        lambda pd: pd.DataFrame(RECORDS, columns=["d", "a", "absent"]),
        lambda pd: pd.DataFrame(one for one in RECORDS),
        lambda pd: pd.DataFrame([[1, "a"], [2]]),
        lambda pd: pd.DataFrame([(1, 2), (3, 4)], columns=["a", "a"]),
        lambda pd: pd.DataFrame([[1, 2]], columns=[["a", "a"], ["x", "y"]], index=[["p"], ["q"]]),
        lambda pd: pd.DataFrame([Point(1, 2.5), Point(3, None)]),
        lambda pd: pd.DataFrame([Part("nut", 1)]),
        lambda pd: pd.DataFrame(zip("ab", [1, 2], strict=True), columns=["k", "n"]),
        lambda pd: pd.DataFrame(collections.Counter("aab").items()),
        lambda pd: pd.DataFrame([1, 2], columns=["n"]),
        lambda pd: pd.DataFrame(np.arange(6.0).reshape(3, 2)),
        lambda pd: pd.DataFrame(np.eye(2), ["x", "y"], list("ab"), "float32"),
        lambda pd: pd.DataFrame(np.array([["a", 1]], dtype=object)),
        lambda pd: pd.DataFrame(np.ma.masked_array([[1, 2]], [[False, True]])),
        lambda pd: pd.DataFrame(STRUCTURED),
        lambda pd: pd.DataFrame(0, index=range(2), columns=["a", "b"]),
        lambda pd: pd.DataFrame({"a": [1, None]}, dtype="Int64"),
        lambda pd: pd.DataFrame({"a": [1, None]}, dtype=str),
        lambda pd: pd.DataFrame(columns=["a", "b"]),
        lambda pd: pd.DataFrame(index=["x"], columns=["a"]),
        lambda pd: pd.DataFrame({"a": [], "b": []}),
        lambda pd: put(pd.DataFrame(columns=["a", "b"]), "a", [1, 2]),
        lambda pd: put(put(put(pd.DataFrame(), "n", 1), "s", "x"), "b", [1, 2]),
        lambda pd: pd.DataFrame([], columns=["a"]),
        lambda pd: pd.DataFrame([pd.Series({"a": 1}, name="x"), pd.Series({"b": 2}, name="y")]),
        lambda pd: pd.DataFrame.from_dict({"x": [1, 2], "y": [3, 4]}, "index", columns=["a", "b"]),
        lambda pd: pd.DataFrame.from_dict({"x": {"a": 1}, "y": {"b": 2}}, orient="index"),
        lambda pd: pd.DataFrame.from_dict({"x": [1, 2]}, dtype=float),
        lambda pd: pd.DataFrame.from_dict(MIXED.to_dict("tight"), orient="tight"),
        lambda pd: pd.DataFrame.from_records(RECORDS),
        lambda pd: pd.DataFrame.from_records(RECORDS, index="a", exclude=["d"]),
        lambda pd: pd.DataFrame.from_records(STRUCTURED, index="f2"),
        lambda pd: pd.DataFrame.from_records([(decimal.Decimal("1.5"),)], coerce_float=True),
        lambda pd: pd.Series({"b": 1, "a": 2}, index=["a", "z"], name="n"),
        lambda pd: pd.Series({("a", 1): 1.5, ("b", 2): 2.5}),
        lambda pd: pd.Series(5, index=[3, 3]),
        lambda pd: pd.Series(range(1, 9, 3)),
        lambda pd: pd.Series(x * 2 for x in "ab"),
        lambda pd: pd.Series(["1", None], dtype="category"),
        lambda pd: pd.Series(["2024-01-02"], dtype="datetime64[ns]"),
        lambda pd: pd.Series(np.array(["a", "b"])),
        lambda pd: pd.Series(pd.Index([1, 2], name="k")),
        lambda pd: pd.Series(),
        lambda pd: pd.Series(dtype=float),
        lambda pd: pd.json_normalize(NESTED).drop(columns="rows"),
        lambda pd: pd.json_normalize(NESTED, "rows", ["id", ["who", "name"]], sep="_"),
        lambda pd: pd.json_normalize(pd.Series(NESTED, index=[5, 7])).drop(columns="rows"),
        lambda pd: pd.json_normalize(pd.Series(NESTED), max_level=1).columns,
    ],
    tables=("mixed",),
)

test_of_frames = cases(
    [
        lambda pd, d: pd.DataFrame({"x": d.i, "one": 1, "y": d.f * 2}),
        lambda pd, d: pd.DataFrame({"x": d.i[d.b], "y": d.f[d.g > 1]}),
        lambda pd, d: pd.DataFrame({"n": list(range(len(d))), "x": d.i}).astype({"n": float}),
        lambda pd, d: pd.DataFrame({"x": d.i, "y": d.f}, index=[2, 0, 999], columns=["y", "z"]),
        lambda pd, d: pd.DataFrame({("a", 1): d.i, ("a", 2): d.g}),
        lambda pd, d: pd.DataFrame(d, index=[1, 999], columns=["f", "absent"]),
        lambda pd, d: pd.DataFrame(d[["i", "g"]], dtype=float),
        lambda pd, d: pd.DataFrame(d.groupby("g").i.sum()),
        lambda pd, d: pd.DataFrame(d.i + d.g, columns=["total"]).astype(int),
        lambda pd, d: pd.DataFrame(d.f.to_numpy(), index=d.id),
        lambda pd, d: pd.Series(d.f, index=[1, 999], name="n"),
        lambda pd, d: pd.Series(d.i, dtype="float32"),
        lambda d: pickle.loads(pickle.dumps(d.set_index("id"))),
    ]
)


@each(
    [
        lambda pd: pd.DataFrame({"a": [1], "b": [1, 2]}),
        lambda pd: pd.DataFrame({"a": 1}),
        lambda pd: pd.DataFrame([[1, 2]], columns=["a"]),
        lambda pd: pd.DataFrame(np.eye(2), index=[1]),
        lambda pd: pd.Series([1.5], dtype=int),
    ]
)
@pytest.mark.parametrize("library", [pandas, tamis.frame])
def test_data_that_does_not_fit(body, library):
    with pytest.raises(ValueError, match=r"length|index|olumns|Shape|float"):
        call(body, library, MIXED)


def test_a_later_change_of_an_array_does_not_show():
    values = np.zeros((2, 2))
    frames = [tamis.frame.DataFrame(values), tamis.frame.DataFrame(values, index=[0, 1])]
    values += 1
    assert_same(frames, [pandas.DataFrame(np.zeros((2, 2)))] * 2)


test_rows = cases(
    [
        lambda d: list(d[d.i > 0].drop(columns="t").itertuples()),
        lambda d: list(d[["i", "f"]].itertuples(index=False, name=None)),
        lambda d: list(d.set_index(["g", "id"]).iloc[:9].iterrows()),
        lambda d: list(d[[]].itertuples()),
    ]
)


def test_rows_past_the_first_chunk_have_their_labels_and_the_dtypes_of_the_whole():
    table = pandas.DataFrame({"n": range(70_000)})
    frame = tamis.frame.from_pandas(table)
    rows = list(frame.where(frame < 69_999).itertuples())
    assert [row.Index for row in rows] == list(range(70_000))
    assert {type(row.n) for row in rows} == {float}
