"""Selecting, assigning and relabelling."""

import numpy as np

from members import Case


def assigned(frame, indexer, key, value):
    frame = frame.copy()
    getattr(frame, indexer)[key] = value
    return frame


def by_levels(d):
    return d.set_index(["k", "g"])


CASES = {
    "at": Case(lambda d: d.at[5, "x"], polars=lambda d: d[5, "x"]),
    "iat": Case(lambda d: d.iat[5, 3], polars=lambda d: d[5, 3]),
    "loc of a label": lambda d: d.set_index("id").loc[5],
    "loc of a list": lambda d: d.set_index("id").loc[[7, 2, 5]],
    "loc of a slice": lambda d: d.set_index("id").sort_index().loc[2:9],
    "loc of levels": lambda d: by_levels(d).loc[(slice(None), d.g.iloc[0]), :],
    "array as a mask": Case(
        lambda d, table: d[table.x.to_numpy() > table.x.iloc[0]],
        polars=lambda d, table: d.filter(table.x.to_numpy() > table.x.iloc[0]),
    ),
    "slice with a step": Case(lambda d: d.iloc[::-3], polars=lambda d: d[::-3]),
    "take": lambda d, table: d.take(np.random.default_rng(0).permutation(len(table))),
    "xs": lambda d: by_levels(d).xs(d.g.iloc[0], level="g"),
    "truncate": lambda d: d.truncate(2, 8),
    "repeat": lambda d: d.x.repeat(2),
    "drop": lambda d: d.drop([1, 3]),
    "drop of many": lambda d: d.drop(d[d.b].index),
    "set a cell": lambda d: assigned(d, "loc", (5, "x"), 0.5),
    "set through a mask": lambda d: assigned(d, "loc", (d.b, "x"), d.f),
    "set a slice": lambda d: assigned(d[["x", "f"]], "iloc", slice(None, None, 2), 0.5),
    "add a row": lambda d: assigned(d[["x", "f"]], "loc", -1, [0.5, 1.5]),
    "assign an array": lambda d, table: d.assign(y=table.x.to_numpy()),
    "set_axis": lambda d, table: d.set_axis(table.index + 1),
    "rename rows": lambda d: d.rename(index={0: -1}),
    "swaplevel": lambda d: by_levels(d).swaplevel(),
    "reindex": lambda d, table: d[["x", "s"]].reindex(table.index[::-1] + 1),
    "align": lambda d: d.x.iloc[1:].align(d.f.iloc[:-1])[0],
    "operator along a level": lambda d: by_levels(d).x - d.groupby("g").x.mean(),
    "operator by label": lambda d: d.set_index("id").x + d.set_index("id").f.iloc[1:],
    "sort_values with a key": lambda d: d.sort_values("x", key=abs, kind="stable"),
    "argsort": Case(lambda d: d.x.argsort(kind="stable"), polars=lambda d: d["x"].arg_sort()),
    "searchsorted": lambda d: d.x.sort_values().searchsorted(0.5),
    "is_monotonic": lambda d: d.x.is_monotonic_increasing,
    "last_valid_index": lambda d: d.f.last_valid_index(),
    "sample": lambda d: d.sample(frac=0.5, random_state=1),
    "sample with replacement": lambda d: d.sample(frac=1, replace=True, random_state=1),
}
