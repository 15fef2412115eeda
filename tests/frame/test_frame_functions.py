"""Python functions in `apply`, `map`, `agg` and `transform`."""

import collections
import functools
import math

import numpy as np
import pandas
import pytest
import tamis.frame as tf
from parity import MIXED, assert_same, both, cases, generated, put
from tamis.frame import _chunks

NUMBERS = ["g", "i", "f"]


def size_of(x, limit=3, *, small="small"):
    if x < limit:
        return small
    return "large"


def with_total(row):
    row["total"] = row["i"] + row["g"]
    return row


def spread(x):
    return x.max() - x.min()


test_each_value = cases(
    [
        lambda d: d.i.apply(lambda x: x * 2 + 1),
        lambda d: d.i.map(lambda x: x / 2 if x > 0 else 0),
        lambda d: d.i.map(lambda x: x if x > 0 else None),
        lambda d: d.i.map(lambda x: x > 0 if x else None),
        lambda d: d.i.apply(size_of),
        lambda d: d.i.apply(size_of, args=(5,), small="tiny"),
        lambda d: d.i.map(functools.partial(size_of, limit=0)),
        lambda d: d.i.map("{:03d}".format),
        lambda d: d.i.apply(str),
        lambda d: d.i.apply(float),
        lambda d: d.i.apply(lambda x: [x, x + 1]),
        lambda d: d.i.apply(lambda x: (x, "a")),
        lambda d: d.i.apply(lambda x: "none" if x == 0 else x),
        lambda d, pd: d.i.apply(lambda x: pd.Series({"half": x / 2, "next": x + 1})),
        lambda d, pd: d.i.apply(lambda x: [x, -x]).apply(pd.Series),
        lambda d: d.i.shift().map(lambda x: x * 2),
        lambda d: d.i.shift().map(str),
        lambda d: d.f.apply(lambda x: "high" if x > 1 else "low"),
        lambda d: d.f.apply(lambda x: 0 if math.isnan(x) else int(x)),
        lambda d: d.f.apply(lambda x: x is None),
        lambda d: d.f.apply(lambda x: round(x, 1)),
        lambda d: d.f.map(lambda x: int(x), na_action="ignore"),
        lambda d: d.f.apply(np.abs),
        lambda d: d.b.map(lambda x: "yes" if x else "no"),
        lambda d: d.s.dropna().apply(len),
        lambda d: d.s.dropna().map(str.upper),
        lambda d: d.s.dropna().apply(lambda x: x.split("-")[0]),
        lambda d: d.s.dropna().apply(lambda x: x.split("-")),
        lambda d: d.s.map(lambda x: x.title(), na_action="ignore"),
        lambda d: d.s.apply(lambda x: x == "Apple"),
        lambda d: d.s.apply(lambda x: isinstance(x, float)),
        lambda d: d.s.apply(lambda x: x.strip() if isinstance(x, str) else x),
        lambda d, pd: d.s.apply(lambda x: len(x) if pd.notna(x) else 0),
        lambda d, pd: d.f.apply(lambda x: -1.0 if pd.isna(x) else x),
        lambda d: d.k.map(collections.defaultdict(lambda: "other", a="first")),
        lambda d: d.k.map(collections.Counter("aab")),
        lambda d: d.k.map({"a": 1}.get),
        lambda d, pd: d.k.astype(pd.CategoricalDtype([*"bacZ"])).map(str.swapcase, "ignore"),
        lambda d, pd: d.k.astype(pd.CategoricalDtype([*"bacZ"])).apply(repr),
        lambda d: d.i.astype("Int64").shift().map(lambda x: x + 1),
        lambda d: d.t.apply(lambda x: x.year),
        lambda d: d.t.dropna().apply(lambda x: x.date()),
        lambda d: d.t.apply(lambda x: x.replace(hour=1)),
        lambda d: d.set_index("k").i.map(hex),
        lambda d: put(d, "h", d[d.b].i.map(hex)),
        lambda d: d.sort_values("id").assign(h=lambda e: e.i.map(hex)).query("i > 2"),
        lambda d: d[NUMBERS].map(lambda x: x * 10),
        lambda d: d[["f", "s"]].map(repr, na_action="ignore"),
    ]
)

test_each_row = cases(
    [
        lambda d: d.apply(lambda r: r["i"] * r.g, axis=1),
        lambda d: d.apply(lambda r: r.f if r.b else r.f * 2, axis=1),
        lambda d: d[NUMBERS].apply(lambda r: r.i + r.g, axis=1),
        lambda d: d[NUMBERS].apply(lambda r: round(r.i / 40, 2), axis=1),
        lambda d: d[["i", "g"]].apply(lambda r: (r.i > 0) + (r.g > 1), axis=1),
        lambda d: d.apply(lambda r, sep: f"{r.k}{sep}{r['f']:.1f}", axis=1, args=("/",)),
        lambda d: d.set_index("id").apply(lambda r: r.name + r.i, axis="columns"),
        lambda d: d[NUMBERS].apply(with_total, axis=1),
        lambda d, pd: d.apply(lambda r: pd.Series({"a": r.i, "b": r.s}), axis=1),
        lambda d: d.apply(lambda r: [r.i, r.g], axis=1),
        lambda d: d.apply(lambda r: [r.i, r.g], axis=1, result_type="expand"),
        lambda d: d.apply(lambda r: {"a": r.i, "b": r.f}, axis=1, result_type="expand"),
        lambda d: d[NUMBERS].apply(lambda r: r.g, axis=1, result_type="broadcast"),
        lambda d: d[NUMBERS].apply(lambda r: r[0] + r[1], axis=1, raw=True),
        lambda d: d[NUMBERS].apply(np.sum, axis=1),
        lambda d: d[["f", "i"]].apply(max, axis=1),
        lambda d: d[NUMBERS].apply(spread, axis=1),
        lambda d: d[NUMBERS].apply("mean", axis=1),
        lambda d: d[["i", "g"]].agg(["sum", "mean"], axis=1),
    ],
    tables=("mixed", "csv"),
)

test_no_rows = cases(
    [
        lambda d: d.apply(lambda r: r.i + 1, axis=1),
        lambda d: d.apply(lambda r: r.s.upper(), axis=1),
        lambda d: d[NUMBERS].apply(np.sum),
    ],
    tables=("empty",),
)

test_whole_columns = cases(
    [
        lambda d: d[NUMBERS].apply(spread),
        lambda d: d[NUMBERS].apply(lambda c: (c - c.mean()) / c.std()),
        lambda d: d[NUMBERS].apply(lambda c: c.fillna(c.median())),
        lambda d: d[NUMBERS].apply(lambda c: c[c > 1].sum()),
        lambda d: d[NUMBERS].apply(lambda c: c.name * 2),
        lambda d: d[NUMBERS].apply(lambda c: [c.min(), c.max()]),
        lambda d, pd: d[NUMBERS].apply(lambda c: pd.Series([c.min(), c.max()], ["lo", "hi"])),
        lambda d: d[["i", "g"]].apply(lambda c: c.value_counts()),
        lambda d: d[NUMBERS].apply(np.std),
        lambda d: d[NUMBERS].apply(lambda c: c.dtype),
        lambda d: d[NUMBERS].apply(lambda c: np.where(c > 1, 1, 0)),
        lambda d, pd: d.apply(pd.Series.nunique),
        lambda d: d[NUMBERS].apply(np.nanmax, raw=True),
        lambda d: d[NUMBERS].apply(lambda c: c * 2, raw=True),
        lambda d: d[NUMBERS].apply(max),
        lambda d: d[NUMBERS].apply(sum),
        lambda d: d[["k", "s"]].apply(lambda c: c.str.upper()),
        lambda d: d.apply(lambda c: c.isna().sum()),
        lambda d: d[NUMBERS].agg([np.sum, "mean", len, spread]),
        lambda d: d.agg({"i": ["min", np.median], "f": spread}),
        lambda d: d.agg({"i": np.mean, "s": "nunique"}),
        lambda d: d.agg(low=("i", "min"), high=("f", np.max)),
        lambda d: d[["g", "i"]].astype("Int64").agg(["sum", "max"]),
        lambda d: d[NUMBERS].agg("quantile", q=0.25),
        lambda d: d.i.agg(spread),
        lambda d: d.i.agg(["size", np.var, lambda x: x.iloc[-1]]),
        lambda d: d.i.agg(total="sum", typical=np.median),
        lambda d: d.i.agg({"a": "max", "b": len}),
        lambda d: d.i.apply(["sum", np.max]),
        lambda d: d.i.apply([np.abs, hex]),
        lambda d: d.i.transform(lambda x: x - x.mean()),
        lambda d: d.i.transform(hex),
        lambda d: d.i.transform(["abs", "cumsum"]),
        lambda d: d[NUMBERS].transform(lambda c: c + 1),
        lambda d: d[NUMBERS].transform("cumsum"),
        lambda d: d.transform({"i": ["abs", np.negative], "f": lambda x: x * 2}),
        lambda d: d.pipe((lambda n, frame: frame.i + n, "frame"), 1),
    ],
    tables=("mixed", "csv"),
)


def test_a_function_runs_once_for_each_row_and_at_the_call():
    frame, seen = both(MIXED)[1], []
    result = frame.i.map(lambda x: seen.append(x) or len(seen))
    assert seen == MIXED.i.tolist()
    assert result.to_list() == result.to_list() == list(range(1, 13))
    assert len(seen) == 12


@pytest.mark.parametrize("build", [lambda x: x, functools.partial])
def test_a_function_sees_its_variables_as_they_were(build):
    frame = both(MIXED)[1]
    made = [frame.i.apply(build(lambda x: x + n)) for n in range(3)]  # noqa: B023
    assert [one.sum() for one in made] == [MIXED.i.sum() + 12 * n for n in range(3)]


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (lambda d: d.i.apply(lambda x: 1 / x), ZeroDivisionError),
        (lambda d: d.s.apply(lambda x: x.upper()), AttributeError),
        (lambda d: d.s.apply(len), TypeError),
        (lambda d: d.s.dropna().apply(int), ValueError),
        (lambda d: d.apply(lambda r: r["nothing"], axis=1), KeyError),
        (lambda d: d[NUMBERS].transform("sum"), ValueError),
        (lambda d: d.i.agg(["sum", "abs"]), ValueError),
    ],
)
def test_errors_are_raised_at_the_call(body, error):
    for table in both(MIXED):
        with pytest.raises(error):
            body(table)


def test_integers_grow_as_in_python():
    table, frame = both(MIXED)
    assert_same(frame.i.map(lambda x: x * 2**62), table.i.map(lambda x: x * 2**62))


def test_explain_says_whether_a_function_was_compiled():
    frame = both(MIXED)[1]
    frame["a"] = frame.apply(lambda r: r.i * r.g, axis=1)
    assert "compiled: apply(<lambda>)" in frame.explain()
    assert "DataFusion: not needed" in frame.explain()
    frame["h"] = frame.i.map(hex)
    assert "map(hex): has called user code; not compiled: it calls hex" in frame.explain()
    assert "hex" not in frame[["a"]].explain()


def test_only_the_columns_that_a_function_looks_up_are_parsed():
    frame = tf.read_csv(b"a,b,c\n1,x,2024-01-01\n2,y,never\n")
    frame["c"] = tf.to_datetime(frame.c, format="%Y-%m-%d")
    assert frame.apply(lambda r: r.b.zfill(r["a"]), axis=1).to_list() == ["x", "0y"]


def test_every_batch_has_the_dtypes_of_the_whole(monkeypatch):
    monkeypatch.setattr(_chunks, "_ROWS_AT_A_TIME", 7)
    table, frame = both(generated(40))
    for body in (
        lambda d: d.i.where(d.id != 3).map(repr),
        lambda d: d.assign(i=d.i.where(d.id != 3)).apply(lambda r: repr(r.tolist()), axis=1),
        lambda d: d.groupby("k").i.apply(list),
        lambda d: d.groupby("k").i.transform(lambda x: x.to_numpy()[::-1]),
    ):
        assert_same(body(frame), body(table))


def test_a_series_made_outside_a_function_is_lazy():
    made = []
    both(MIXED)[1].i.map(lambda x: made.append(tf.Series([x])))
    assert isinstance(made[0], pandas.Series)
    assert isinstance(tf.Series([1]), tf.Series)
