"""Results that Python has worked out are never lined up with rows that have since changed."""

import numpy as np
import pandas
import pytest
from parity import assert_same
from tamis import Source

ROWS = [{"k": "ab"[n % 2], "n": n + 1, "x": n / 2} for n in range(6)]
CHANGES = {
    "reversed": ROWS[::-1],
    "one more": [{"k": "A", "n": 9, "x": 9.5}, *ROWS],
    "one fewer": ROWS[1:],
    "edited": [{"k": "a", "n": 7, "x": 7.5}, *ROWS[1:]],
}
CALLS = {
    "apply": lambda d: d.n.apply(hex),
    "apply to Series": lambda d: d.n.apply(lambda n: pandas.Series([hex(n), oct(n)])),
    "some cells of rows": lambda d: d.apply(lambda row: hex(row["n"]), axis=1),
    "whole rows": lambda d: d.apply(lambda row: str(row.tolist()), axis=1),
    "groups agg": lambda d: d.groupby("k").x.agg(lambda x: x.tolist()[0]),
    "groups transform": lambda d: d.groupby("k").x.transform(lambda x: x.to_numpy() * 2),
    "groups filter": lambda d: d.groupby("k").filter(lambda g: g.x.tolist()[0] > 0),
    "groups apply": lambda d: d.groupby("k").apply(lambda g: g.x.tolist()[0]),
    "groups apply to rows": lambda d: d.groupby("k").apply(lambda g: g.sort_values("x").tail(2)),
    "windows": lambda d: d.x.rolling(2).apply(lambda x: x.tolist()[0]),
    "ufunc": lambda d: np.spacing(d.x),
}


class Live(Source):
    def __init__(self, rows=ROWS):
        self.rows, self.reads = rows, 0

    def columns(self):
        return {"k": str, "n": int, "x": float}

    def read(self, plan):
        self.reads += 1
        yield from self.rows


def raises_a_change():
    return pytest.raises(ValueError, match=r"have changed.*persist\(\)")


@pytest.mark.parametrize("call", CALLS)
def test_a_function_of_rows_that_change(call):
    source = Live()
    result = CALLS[call](source.to_frame())
    assert_same(result, CALLS[call](pandas.DataFrame(ROWS)))
    for source.rows in CHANGES.values():
        with raises_a_change():
            result.collect()


def test_a_change_while_the_function_is_called():
    source = Live()

    def changing(n):
        source.rows = CHANGES["reversed"]
        return hex(n)

    with raises_a_change():
        source.to_frame().n.apply(changing).collect()


def test_only_the_inputs_of_the_function_must_stay():
    source = Live()
    frame = source.to_frame()
    frame["h"] = frame.n.apply(hex)
    source.rows = [row | {"x": 0.25} for row in ROWS]
    assert_same(frame, pandas.DataFrame(source.rows).assign(h=lambda d: d.n.apply(hex)))
    reads = source.reads
    frame.collect()
    assert source.reads == reads + 1


def test_a_persisted_frame_is_not_checked():
    source = Live()
    result = source.to_frame().persist().n.apply(hex)
    source.rows = CHANGES["reversed"]
    assert_same(result, pandas.DataFrame(ROWS).n.apply(hex))


def test_a_compiled_function_takes_new_rows_unless_python_must_see_them():
    source = Live()
    result = source.to_frame().n.apply(lambda n: 12 // n)
    source.rows = CHANGES["one more"]
    assert_same(result, pandas.DataFrame(source.rows).n.apply(lambda n: 12 // n))
    source.rows = [{"k": "a", "n": None, "x": 0.0}, *ROWS]
    with raises_a_change():
        result.collect()


@pytest.mark.parametrize(
    "call",
    [lambda d: d.pivot(index="n", columns="k", values="x"), lambda d: d.k.str.encode("ascii")],
)
def test_a_value_that_the_call_has_not_seen(call, monkeypatch):
    monkeypatch.setattr("tamis.frame._unstacking._MOST_CELLS_HELD", 0)
    source = Live()
    result = call(source.to_frame())
    assert_same(result, call(pandas.DataFrame(ROWS)))
    source.rows = CHANGES["one more"]
    with raises_a_change():
        result.collect()
