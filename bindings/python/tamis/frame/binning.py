"""`cut` and `qcut`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, lit, when
from tamis.frame import _gaps, _kinds
from tamis.frame._arguments import is_list_like, unsupported
from tamis.frame._boundary import collected
from tamis.frame._categories import Categories
from tamis.frame._constants import constant
from tamis.frame._wrapping import lazy

if TYPE_CHECKING:
    from tamis.frame.series import Series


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


def _binned(
    series: Series, edges: Sequence[Any], names: Sequence[Any], right: bool, include_lowest: bool
) -> Series:
    def build(value: Expr) -> Expr:
        low, high = constant(edges[0]), constant(edges[-1])
        above = value > low if right and not include_lowest else value >= low
        below = value <= high if right else value < high
        return when(above & below).then(_bin_of(value, edges, names, right))

    return series._compute(build if len(names) else lambda _: lit(None))


def _in_intervals(series: Series, intervals: Any, names: Sequence[Any]) -> Series:
    """The name of the interval that each value is in. There can be gaps between them."""
    if intervals.closed not in ("left", "right"):
        unsupported(f"cut with intervals that have closed={intervals.closed!r}")
    edges: list[Any] = []
    between: list[Any] = []
    for at in intervals.argsort():
        one = intervals[at]
        if not edges or edges[-1] != one.left:
            between += [None] * bool(edges)
            edges.append(one.left)
        edges.append(one.right)
        between.append(names[at])
    return _binned(series, edges, between, intervals.closed == "right", False)


def _numbers(x: Any) -> Series:
    if x.ndim != 1:
        raise ValueError("Input array must be 1 dimensional")
    series: Series = lazy(x)
    return series.astype(int) if _kinds.guessed_kind(series._column) == "bool" else series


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
    """The interval that each value is in. A number of `bins` takes a pass to find the range.

    A Series gives a lazy Series, and a list or an array gives an array.
    """
    import pandas as pd

    bins, labels = collected(bins), collected(labels)
    how = precision, include_lowest, duplicates, ordered
    if not hasattr(x, "iloc"):
        return pd.cut(x, bins, right, labels, retbins, *how)
    series = _numbers(x)
    # pandas places the edges and names the intervals; it sees no rows.
    is_time = _kinds.guessed_kind(series._column) in ("datetime", "timedelta")
    has_edges = is_list_like(bins) or isinstance(bins, tuple)
    extremes = [] if has_edges else series.agg(["min", "max"]).dropna().tolist()
    bounds = pd.Series(extremes, dtype=series.dtype if is_time else float)
    named, edges = pd.cut(bounds, bins, right, labels, True, *how)
    if not hasattr(named, "cat"):
        result = _binned(series, edges, range(len(edges) - 1), right, include_lowest)
        result = result._map_columns(lambda one: _gaps.noted(series._plan, one))
        return (result, edges) if retbins else result
    categories = Categories.declared(named.cat.categories, named.cat.ordered)
    if isinstance(bins, pd.IntervalIndex):
        result = _in_intervals(series, bins, categories.held)
    else:
        names = (
            categories.held
            if labels is None
            else categories.held[categories.shown.get_indexer(labels)]
        )
        result = _binned(series, edges, names, right, include_lowest)
    result = result._map_columns(lambda one: one._replace(dtype=categories))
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
    import pandas as pd

    if not hasattr(x, "iloc"):
        return pd.qcut(x, collected(q), collected(labels), retbins, precision, duplicates)
    if is_list_like(q := collected(q)) or isinstance(q, tuple):
        points = np.array(q, dtype=float)
    else:
        # A share that a float cannot hold is rounded up, so a value on an edge is in the lower bin.
        points = np.linspace(0, 1, q + 1)
        points = np.where(q * points == np.arange(q + 1), points, np.nextafter(points, 1))
    edges = collected(_numbers(x).quantile(points.tolist())).tolist()
    return cut(x, edges, True, labels, retbins, precision, True, duplicates)
