"""numpy's functions, operators, changes of values, statistics and text."""

import numpy as np

from inputs import MB
from members import Case

NUMBERS = ["id", "g", "i", "x", "f"]

CASES = {
    "np.log": Case(lambda d: np.log(d.x), polars=lambda d, pl: d.select(pl.col("x").log())),
    "np.sign": Case(lambda d: np.sign(d.f), polars=lambda d, pl: d.select(pl.col("f").sign())),
    "np.hypot": lambda d: np.hypot(d.x, d.f),
    "bits": Case(lambda d: d.id & d.g, polars=lambda d, pl: d.select(pl.col("id") & pl.col("g"))),
    "floordiv by zero": lambda d: d.id // d.i,
    "add unlike columns": lambda d: d[["i", "x"]].add(d[["x", "f"]], fill_value=0),
    "dot": lambda d: d[["i", "x"]] @ np.array([2.0, 3.0]),
    "astype object": lambda d: d.k.astype(object),
    "convert_dtypes": lambda d: d[NUMBERS].convert_dtypes(),
    "fillna": Case(
        lambda d: d[NUMBERS].fillna(0), polars=lambda d, pl: d.select(NUMBERS).fill_null(0)
    ),
    "fillna with text": lambda d: d.f.fillna(""),
    "fillna limit": lambda d: d.f.fillna(0, limit=10),
    "clip by column": lambda d: d[["x", "f"]].clip([0.5, -1], [2, 1]),
    "replace with numbers": lambda d: d.c.replace({"north": 1, "south": 2}),
    "case_when": lambda d: d.x.case_when([(d.b, 0.5), (d.i > 0, d.f)]),
    "skew": Case(lambda d: d.f.skew(), polars=lambda d: d["f"].skew(bias=False)),
    "kurt": Case(lambda d: d.f.kurt(), polars=lambda d: d["f"].kurtosis(bias=False)),
    "sem": lambda d: d[NUMBERS].sem(),
    "cov": lambda d: d[NUMBERS].cov(),
    "corr": lambda d: d[NUMBERS].corr(),
    "corr spearman": Case(
        lambda d: d.x.corr(d.i, "spearman"),
        polars=lambda d, pl: d.select(pl.corr("x", "i", method="spearman")),
    ),
    "corr kendall": lambda d: d.x.corr(d.i, "kendall"),
    "corrwith": lambda d: d[NUMBERS].corrwith(d.x),
    "autocorr": lambda d: d.x.autocorr(),
    "mode": lambda d: d[["k", "g", "i"]].mode(),
    "argmax": Case(lambda d: d.f.argmax(), polars=lambda d: d["f"].arg_max()),
    "quantile nearest": Case(
        lambda d: d.x.quantile(0.3, "nearest"), polars=lambda d: d["x"].quantile(0.3)
    ),
    "mean of all": lambda d: d[NUMBERS].mean(axis=None),
    "std of rows": lambda d: d[NUMBERS].std(axis=1),
    "median of rows": lambda d: d[NUMBERS].median(axis=1),
    "idxmax of rows": lambda d: d[["i", "x", "f"]].idxmax(axis=1),
    "sum of text": lambda d: d.groupby("k").c.sum(),
    "value_counts bins": lambda d: d.x.value_counts(bins=10, sort=False),
    "str.rsplit": lambda d: d.s.str.rsplit(" ", n=1, expand=True),
    "str.split pattern": lambda d: d.s.str.split(r"[ -]").str.len(),
    "str.join": Case(
        lambda d: d.s.str.split().str.join("_"),
        polars=lambda d: d["s"].str.split(" ").list.join("_"),
    ),
    "str.findall": Case(
        lambda d: d.s.str.findall(r"\d+"), polars=lambda d: d["s"].str.extract_all(r"\d+")
    ),
    "str.extractall": Case(lambda d: d.s.str.extractall(r"(\d)\d+"), largest=10 * MB),
    "str.partition": lambda d: d.s.str.partition("-"),
    "str.normalize": Case(
        lambda d: d.s.str.normalize("NFKD"), polars=lambda d: d["s"].str.normalize("NFKD")
    ),
    "str.center": lambda d: d.s.str.center(30),
    "str.swapcase": lambda d: d.s.str.swapcase(),
    "str.casefold": lambda d: d.s.str.casefold(),
    "str.translate": lambda d: d.s.str.translate(str.maketrans("Ab", "xy")),
    "str.repeat": lambda d: d.s.str.repeat(2),
    "str.slice_replace": lambda d: d.s.str.slice_replace(2, 5, "_"),
    "str.rfind": lambda d: d.s.str.rfind(" "),
    "str.istitle": lambda d: d.s.str.istitle(),
    "str.wrap": Case(lambda d: d.s.str.wrap(9), largest=10 * MB),
    "str.encode": lambda d: d.s.str.encode("utf-8"),
    "str.contains look-ahead": lambda d: d.s.str.contains(r"1(?!2)"),
    "str.replace function": lambda d: d.s.str.replace("A.", lambda m: m[0][::-1], regex=True),
}
