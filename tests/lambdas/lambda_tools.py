"""Runs a function compiled and plain, so that Python itself is the oracle."""

import json
import re
import sys
from contextlib import contextmanager

from tamis import FilterRows, JSONSink, MapRows, TamisError


class Plain:
    """The same function, as an object that cannot be compiled."""

    def __init__(self, function):
        self.function, self.__name__ = function, function.__name__

    def __call__(self, row):
        return self.function(row)


def reason(pipeline):
    """Why the pipeline's one function is not compiled; None if it is."""
    plan = pipeline.explain()
    if found := re.search(r"not compiled: (.*)", plan):
        return found[1]
    assert "compiled: " in plan
    return None


@contextmanager
def calls_of(function):
    """A list that gains the row of each call, which the function cannot note without an effect."""
    rows, code = [], function.__code__

    def note(frame, event, _):
        if event == "call" and frame.f_code is code:
            rows.append(dict(frame.f_locals[code.co_varnames[0]]))

    sys.setprofile(note)
    try:
        yield rows
    finally:
        sys.setprofile(None)


def _shown(table):
    """As text, since NaN equals nothing, and -0.0 and True equal 0 and 1."""
    rows = [repr(row) for row in table.to_pylist()]
    # Python's objects say nothing of the type of a column that has no values.
    typed = [field for field in table.schema if table[field.name].null_count < len(table)]
    return rows, [f"{field.name}: {field.type}" for field in typed]


def outcome(pipeline, rejects=None):
    """The rows with their types, or the first error; and the rejects, given a path for them."""
    try:
        if rejects is None:
            return _shown(pipeline.to_arrow())
        table = pipeline.to_arrow(rejects=JSONSink(rejects))
    except TamisError as error:
        return type(error), str(error), repr(error.__cause__)
    # `raw` has a test of its own.
    records = [json.loads(line) | {"raw": None} for line in rejects.read_bytes().splitlines()]
    return _shown(table), records


def assert_same(source, stage, function, folder):
    compiled, plain = source | stage(function), source | stage(Plain(function))
    for rejects in (None, folder / "rejects.jsonl"):
        found, expected = outcome(compiled, rejects), outcome(plain, rejects)
        assert found == expected, f"compiled: {found}\nplain: {expected}"


def assert_compiles(source, function, folder, stage=FilterRows):
    assert reason(source | stage(function)) is None
    assert_same(source, stage, function, folder)


def assert_value_compiles(source, text, folder, **names):
    """`text` is an expression of `row`, which becomes a column."""
    assert_compiles(source, eval(f"lambda row: {{'x': {text}}}", names), folder, MapRows)
