"""Python functions, groups, and expressions in text."""

import numpy as np

from members import Case


def top(group):
    return group.nlargest(2, "x")


CASES = {
    "apply compiled": Case(
        lambda d: d.i.apply(lambda n: n * 2 + 1), polars=lambda d, pl: d["i"] * 2 + 1
    ),
    "apply compiled text": lambda d: d.k.dropna().apply(lambda k: k.upper()),
    "apply compiled nulls": lambda d: d.f.apply(lambda f: "high" if f > 1 else "low"),
    "apply python": Case(
        lambda d: d.i.apply(hex), polars=lambda d, pl: d["i"].map_elements(hex, pl.String)
    ),
    "map frame": lambda d: d[["i", "x"]].map(lambda x: x * 10),
    "apply rows compiled": lambda d: d.apply(lambda r: r["x"] * r["i"], axis=1),
    "apply rows python": lambda d: d.apply(lambda r: f"{r.x:.1f}", axis=1),
    "apply rows whole": lambda d: d[["i", "x"]].apply(lambda r: r.tolist()[0], axis=1),
    "apply rows formula": lambda d: d[["i", "x"]].apply(max, axis=1),
    "apply columns": lambda d: d[["i", "x", "f"]].apply(lambda c: c.max() - c.min()),
    "agg functions": lambda d: d[["i", "x", "f"]].agg([np.sum, np.mean, "max"]),
    "transform": lambda d: d[["i", "x"]].transform(lambda c: c - c.mean()),
    "groups agg formula": lambda d: d.groupby("g").x.agg(lambda x: x.max() - x.min()),
    "groups agg python": lambda d: d.groupby("g").x.agg(lambda x: x.to_numpy().max()),
    "groups transform formula": lambda d: d.groupby("g").x.transform(lambda x: x - x.mean()),
    "groups transform python": lambda d: d.groupby("g").x.transform(lambda x: x.to_numpy() * 2),
    "groups apply": lambda d: d.groupby("g").apply(top),
    "groups filter": lambda d: d.groupby("g").filter(lambda g: g.x.mean() > 0),
    "groups by function": lambda d: d.groupby(lambda n: n % 7).x.sum(),
    "groups unobserved": lambda d: d.groupby(["c", "b"], observed=False).x.sum(),
    "groups quantiles": lambda d: d.groupby("g").x.quantile([0.1, 0.9]),
    "groups ohlc": lambda d: d.groupby("g").x.ohlc(),
    "groups corr": lambda d: d.groupby("g")[["i", "x", "f"]].corr(),
    "groups unique": lambda d: d.groupby("g").i.unique(),
    "groups sample": lambda d: d.groupby("g").sample(random_state=1),
    "groups take": lambda d: d.groupby("g").take([0]),
    "groups nth": lambda d: d.groupby("g").nth([0, -1]),
    "groups indices": lambda d: len(d.groupby("g").indices),
    "groups iteration": lambda d: sum(group.x.sum() for _, group in d.groupby("g")),
    "eval": lambda d: d.eval("z = x * i + f"),
}
