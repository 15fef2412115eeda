"""pandas' top-level functions of a Series."""

from __future__ import annotations

import datetime
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from tamis.expr import Expr, lit, when
from tamis.frame import _dtypes, _kinds, _run
from tamis.frame._arguments import check_choice, is_list_like, refuse, unsupported
from tamis.frame._categories import Categories
from tamis.frame._constants import constant, is_missing
from tamis.frame._dates import parsed
from tamis.frame._plan import NULLABLE
from tamis.frame._wrapping import is_lazy, lazy
from tamis.frame.dataframe import DataFrame
from tamis.frame.series import Series

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def isna(obj: Any) -> Any:
    """Whether a scalar, or each value of a frame, is null."""
    if is_list_like(obj := lazy(obj)):
        unsupported(f"isna of a {type(obj).__name__}")
    return obj.isna() if is_lazy(obj) else is_missing(obj)


def notna(obj: Any) -> Any:
    """The opposite of `isna`."""
    found = isna(obj)
    return ~found if is_lazy(found) else not found


def _on_series(convert: Any, arg: Any) -> Any:
    """Converts a Series lazily, and a scalar at once."""
    if isinstance(arg := lazy(arg), Series):
        return convert(arg)
    if is_lazy(arg) or is_list_like(arg):
        unsupported(f"converting a {type(arg).__name__}", "pass a Series of tamis.frame")
    return convert(Series([arg])).iloc[0]


def _on_error(errors: str) -> Any:
    check_choice("errors", errors, "raise", "coerce")
    return "null" if errors == "coerce" else "raise"


def to_datetime(
    arg: Any,
    errors: str = "raise",
    dayfirst: bool | None = None,
    yearfirst: bool = False,
    utc: bool = False,
    format: str | None = None,
    exact: bool = True,
    unit: str | None = None,
    origin: str = "unix",
    cache: bool = True,
) -> Any:
    """Reads text as `CastTypes` does, or with `unit` numbers as time since 1970.

    Times keep their offset, which must be the same for all unless `utc=True`.
    """
    refuse("to_datetime", yearfirst=yearfirst, exact=exact is not True, origin=origin != "unix")
    if format == "mixed" or unit not in (None, *_NANOSECONDS):
        unsupported(f"to_datetime with format={format!r} and unit={unit!r}")
    on_error, zone = _on_error(errors), "UTC" if utc else None
    pattern = None if format == "ISO8601" else format

    def build(x: Expr) -> Expr:
        return parsed(x, on_error, dayfirst=dayfirst, date_format=pattern, time_zone=zone)

    def convert(series: Series) -> Series:
        if unit is not None:
            epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc if utc else None)
            return _since(epoch, series, unit, on_error)
        kind = _kinds.guessed_kind(series._column)
        if kind in _kinds.NUMBERS:
            # A column that starts empty is guessed to be floats.
            [kind] = _kinds.of_columns(series._plan, [series._column])
        if kind == "float" and pattern is not None:
            # A gap makes floats of dates such as 20240131.
            series = series._compute(lambda x: x.cast(str).str.replace(r"\.0$", "", regex=True))
        result = series._compute(build)
        if format is None and kind in _kinds.NUMBERS:
            if _first_value(series):
                unsupported("to_datetime of bare numbers", 'pass unit="s", or format="%Y%m%d"')
        elif kind == "text" and errors == "coerce":
            _require_known_spelling(series, result, format)
        return result

    return _on_series(convert, arg)


def _has_fractions(numbers: Series) -> bool:
    """Whether a number has a fraction, for which pandas uses nanoseconds. Floats take a pass."""
    if _kinds.of_columns(numbers._plan, [numbers._column]) == ["int"]:
        return False
    found = numbers._plan.where(lambda x: x.cast(float, errors="null") % 1 > 0, numbers._column)
    return bool(_run.count(found.slice(0, 1)))


def _since(epoch: datetime.datetime, numbers: Series, unit: str, on_error: Any) -> Series:
    has_fractions = _has_fractions(numbers)

    def build(x: Expr) -> Expr:
        # Whole units apart from the fraction, so that no large integer is rounded.
        number = x.cast(float, errors=on_error)
        whole = x.cast(int, errors="null").fill_null((number // 1).cast(int, errors=on_error))
        moment = whole.cast(f"duration[{unit}]") + epoch
        if not has_fractions:
            return moment
        rest = (number % 1 * _NANOSECONDS[unit]).round().cast(int, errors=on_error)
        return moment + rest.cast("duration[ns]")

    return numbers._compute(build)


def _first_value(given: Series, *others: Series) -> list[Any]:
    """The first value that is not null, if there is one, and those of `others` in its row."""
    start = given._plan.where(Expr.is_not_null, given._column).slice(0, 1)
    found = _run.table(start, [one._column for one in (given, *others)])
    return [value for row in found.to_pylist() for value in row.values()]


def _require_known_spelling(text: Series, converted: Series, format: str | None) -> None:
    """Dates in a spelling that only pandas reads must not all become null."""
    import pandas as pd

    first, read = _first_value(text, converted) or (None, None)
    if read is None and not is_missing(pd.to_datetime(first, errors="coerce", format=format)):
        hint = 'pass a format= with a year, such as "%Y-%m"'
        unsupported(f"reading {first!r} as a datetime", hint)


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


def to_timedelta(arg: Any, unit: str = "ns", errors: str = "raise") -> Any:
    """Numbers of a unit as timedeltas."""
    import pandas as pd

    refuse("to_timedelta", errors=errors != "raise")
    if is_list_like(arg := lazy(arg)):
        unsupported(f"converting a {type(arg).__name__}", "pass a Series of tamis.frame")
    if not is_lazy(arg):
        return pd.Timedelta(arg) if isinstance(arg, str) else pd.Timedelta(arg, unit)
    if unit == "ns" or not isinstance(arg, Series):
        unsupported("to_timedelta of a DataFrame, or without unit=")
    span = pd.Timedelta(1, unit)
    if not _has_fractions(arg):
        return arg * span

    def build(x: Expr) -> Expr:
        nanoseconds: int = span.value
        whole, rest = (x // 1).cast(int), (x % 1 * nanoseconds).round().cast(int)
        return (whole * nanoseconds + rest).cast("duration[ns]")

    return arg._compute(build)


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
