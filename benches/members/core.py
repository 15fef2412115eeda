"""Conversion from pandas, columns of objects, the fixed cost of a run, and the fallback."""

from members import Case


def _objects(table):
    return table.i.astype(object).where(table.b, table.c)


def _in_pandas(pd, d):
    if not hasattr(d, "collect"):
        return d.set_flags()
    with pd.option_context("fallback", "pandas"):
        return d.set_flags()


CASES = {
    "of pandas": lambda pd, table: pd.DataFrame(table),
    "of objects": lambda pd, table: pd.Series(_objects(table)),
    "of periods": lambda pd, table: pd.Series(table.t.dt.to_period("D")),
    "objects compared": lambda d: _objects(d) == "north",
    "objects counted": lambda d: _objects(d).nunique(),
    "one value": lambda d: d.i[3],
    "fallback": Case(_in_pandas),
}
