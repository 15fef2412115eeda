"""pandas' top-level functions of a Series."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from tamis.expr import Expr, lit, when
from tamis.frame import _dtypes, _kinds, _run
from tamis.frame._arguments import is_list_like, refuse, unsupported
from tamis.frame._categories import Categories
from tamis.frame._constants import constant, is_missing
from tamis.frame._plan import NULLABLE
from tamis.frame._wrapping import is_lazy, lazy
from tamis.frame.dataframe import DataFrame
from tamis.frame.series import Series
from tamis.frame.time_functions import _on_error, _on_series
from tamis.frame.time_functions import to_datetime as to_datetime
from tamis.frame.time_functions import to_timedelta as to_timedelta


def isna(obj: Any) -> Any:
    """Whether a scalar, or each value of a frame, is null."""
    if is_list_like(obj := lazy(obj)):
        unsupported(f"isna of a {type(obj).__name__}")
    return obj.isna() if is_lazy(obj) else is_missing(obj)


def notna(obj: Any) -> Any:
    """The opposite of `isna`."""
    found = isna(obj)
    return ~found if is_lazy(found) else not found


def to_numeric(
    arg: Any, errors: str = "raise", downcast: None = None, dtype_backend: None = None
) -> Any:
    """Text as integers if all of it is, and otherwise as floats. It runs once to tell which."""
    refuse("to_numeric", downcast=downcast, dtype_backend=dtype_backend)
    on_error = _on_error(errors)

    def convert(series: Series) -> Series:
        [given] = _run.types(series._plan, [series._column])
        if _kinds.has_own_text(given):
            series = series._compute(lambda x: x.cast(str, errors=on_error))
        elif _kinds.of_type(given) != "text":
            return series.copy()
        if series.str.fullmatch(r"\s*[+-]?[0-9]+\s*").all():
            # Each is a number, so one that is too large overflows rather than becoming null.
            result = series._compute(lambda x: x.cast(int, decimal="."))
        else:
            result = series._compute(lambda x: x.cast(float, errors=on_error, decimal="."))
        is_masked = _dtypes.is_nullable(series._column)
        return (
            result._map_columns(lambda one: one._replace(dtype=NULLABLE)) if is_masked else result
        )

    return _on_series(convert, arg)


def _bin_of(value: Expr, edges: Sequence[Any], names: Sequence[Any], right: bool) -> Expr:
    """The name for a value within the edges, by halving, so that many bins make no deep plan."""
    if len(names) == 1:
        return constant(names[0])
    half = len(names) // 2
    edge = constant(edges[half])
    return (
        when(value <= edge if right else value < edge)
        .then(_bin_of(value, edges[: half + 1], names[:half], right))
        .otherwise(_bin_of(value, edges[half:], names[half:], right))
    )


def _to_bin(x: Any) -> Series:
    if isinstance(x := lazy(x), Series):
        return x
    if not (is_list_like(x) or isinstance(x, tuple)) or getattr(x, "ndim", 1) != 1:
        raise ValueError("Input array must be 1 dimensional")
    return Series(x)


def cut(
    x: Any,
    bins: Any,
    right: bool = True,
    labels: Any = None,
    retbins: bool = False,
    precision: int = 3,
    include_lowest: bool = False,
    duplicates: str = "raise",
    ordered: bool = True,
) -> Any:
    """The interval that each number is in. A number of `bins` takes a pass to find the range.

    A Series gives a lazy Series, and a list or an array gives an array.
    """
    import pandas as pd

    refuse("cut", ordered=not ordered)
    if isinstance(bins, pd.IntervalIndex):
        unsupported("cut with intervals as bins=")
    series = _to_bin(x)
    if isinstance(bins, Series):
        bins = bins.tolist()
    # pandas places the edges and names the intervals; it sees no rows.
    has_edges = is_list_like(bins) or isinstance(bins, tuple)
    bounds = pd.Series([] if has_edges else series.agg(["min", "max"]).tolist(), dtype=float)
    shown = None if labels is False else labels
    named, edges = pd.cut(bounds, bins, right, shown, True, precision, include_lowest, duplicates)
    categories = Categories.declared(named.cat.categories, ordered=True)
    names = range(len(edges) - 1) if labels is False else categories.held

    def build(value: Expr) -> Expr:
        low, high = constant(edges[0]), constant(edges[-1])
        above = value > low if right and not include_lowest else value >= low
        below = value <= high if right else value < high
        return when(above & below).then(_bin_of(value, edges, names, right))

    result: Any = series._compute(build if len(names) else lambda _: lit(None))
    if labels is not False:
        result = result._map_columns(lambda one: one._replace(dtype=categories))
    if not hasattr(x, "iloc"):
        result = result.values
    return (result, edges) if retbins else result


def qcut(
    x: Any,
    q: Any,
    labels: Any = None,
    retbins: bool = False,
    precision: int = 3,
    duplicates: str = "raise",
) -> Any:
    """`cut` at quantiles, which take a pass."""
    import numpy as np

    if is_list_like(q) or isinstance(q, tuple):
        points = np.array(q, dtype=float)
    else:
        # A share that a float cannot hold is rounded up, so a value on an edge is in the lower bin.
        points = np.linspace(0, 1, q + 1)
        points = np.where(q * points == np.arange(q + 1), points, np.nextafter(points, 1))
    edges = _to_bin(x).quantile(points.tolist()).tolist()
    return cut(x, edges, True, labels, retbins, precision, True, duplicates)


def melt(
    frame: Any,
    id_vars: Any = None,
    value_vars: Any = None,
    var_name: Hashable = None,
    value_name: Hashable = "value",
    col_level: None = None,
    ignore_index: bool = True,
) -> DataFrame:
    """`DataFrame.melt` of `frame`."""
    own: DataFrame = lazy(frame)
    return own.melt(id_vars, value_vars, var_name, value_name, col_level, ignore_index)


def pivot(data: Any, *, columns: Any, index: Any = None, values: Any = None) -> DataFrame:
    """`DataFrame.pivot` of `data`."""
    own: DataFrame = lazy(data)
    return own.pivot(columns=columns, index=index, values=values)


def pivot_table(
    data: Any,
    values: Any = None,
    index: Any = None,
    columns: Any = None,
    aggfunc: str | Sequence[str] | Mapping[Any, str] = "mean",
    fill_value: Any = None,
    margins: bool = False,
    dropna: bool = True,
    margins_name: str = "All",
    observed: bool = True,
    sort: bool = True,
) -> DataFrame:
    """`DataFrame.pivot_table` of `data`."""
    own: DataFrame = lazy(data)
    return own.pivot_table(
        values, index, columns, aggfunc, fill_value, margins, dropna, margins_name, observed, sort
    )


def crosstab(
    index: Series,
    columns: Series,
    values: None = None,
    rownames: None = None,
    colnames: None = None,
    aggfunc: None = None,
    margins: bool = False,
    margins_name: str = "All",
    dropna: bool = True,
    normalize: bool = False,
) -> DataFrame:
    """How often each pair of values occurs. It runs once at the call, to learn the labels."""
    refuse("crosstab", values=values, rownames=rownames, colnames=colnames, aggfunc=aggfunc)
    refuse("crosstab", margins=margins, dropna=not dropna, normalize=normalize)
    if not isinstance(index, Series) or not isinstance(columns, Series):
        unsupported("crosstab of anything but two Series", "use groupby().size().unstack()")
    keys = [
        one.rename(unnamed) if one.name is None else one
        for one, unnamed in ((index, "row_0"), (columns, "col_0"))
    ]
    return index.groupby(keys).size().unstack(fill_value=0)
