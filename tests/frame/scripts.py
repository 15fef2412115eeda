"""Runs statements on pandas and on Tamis, for what no single expression can show."""

import ast
import warnings

import numpy as np
import pandas
import pytest
import tamis.frame
from parity import MIXED, assert_same

NUMBERS = MIXED[["id", "i", "f"]]
WIDE = pandas.DataFrame(
    np.arange(18).reshape(3, 6),
    ["r", "s", "t"],
    pandas.MultiIndex.from_product([["b", "a"], ["y", "x", "z"]], names=["top", "low"]),
)
TABLES = {
    "d": MIXED,
    "n": NUMBERS,
    "none": NUMBERS.iloc[:0],
    # Labels that are text and not sorted, that repeat, that have levels, and that are times.
    "u": NUMBERS.set_axis(list("dbhalfjckgie")),
    "r": NUMBERS.set_index(MIXED.k.fillna("q")),
    "m": NUMBERS.set_index([MIXED.k.fillna("q"), MIXED.g, list("xyzxyzuvwuvw")]).sort_index(),
    "two": MIXED.groupby(["k", "g"])[["i", "f"]].sum(),
    "t": NUMBERS.set_axis(pandas.date_range("2023-12-25", periods=12, freq="100h", name="at")),
    "w": WIDE,
}


def run(script, library):
    """The value of the last line, or if that is a statement, every table that the script names."""
    tree = ast.parse(script)
    used = sorted({one.id for one in ast.walk(tree) if isinstance(one, ast.Name)} & {*TABLES, "s"})
    names = {"pd": library, "pandas": pandas, "np": np, "at": pandas.IndexSlice}
    for name in used:
        table = TABLES["u" if name == "s" else name].copy()
        table = table if library is pandas else library.from_pandas(table)
        names[name] = table["i"] if name == "s" else table
    last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, "<script>", "exec"), names)
    if last is None:
        return [names[name] for name in used]
    return eval(compile(ast.Expression(last.value), "<script>", "eval"), names)


def expected_of(script):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return run(script, pandas)


def _lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def agree(text):
    """A test that each line gives what it gives in pandas."""

    @pytest.mark.parametrize("script", _lines(text))
    def test(script):
        assert_same(run(script, tamis.frame), expected_of(script))

    return test


def fail(error, text):
    """A test that each line raises `error` at the call, as it does in pandas."""

    @pytest.mark.parametrize("script", _lines(text))
    def test(script):
        with pytest.raises(error):
            expected_of(script)
        with pytest.raises(error):
            run(script, tamis.frame)

    return test
