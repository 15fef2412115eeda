"""pandas' top-level functions of a Series."""

from __future__ import annotations

import datetime
from typing import Any

from tamis.expr import Expr, lit, when
from tamis.frame import _dtypes, _kinds, _run
from tamis.frame._arguments import check_choice, is_listed, only_defaults, unsupported
from tamis.frame._base import Labelled, lazy
from tamis.frame._categories import Categories
from tamis.frame._constants import constant, is_missing
from tamis.frame._plan import NULLABLE
from tamis.frame._shared import Shared
from tamis.frame.series import Series

_MICROSECONDS = {"s": 10**6, "ms": 10**3, "us": 1, "ns": 0}


def isna(obj: Any) -> Any:
    """Whether a scalar, or each value of a frame, is null."""
    if is_listed(obj := lazy(obj)):
        unsupported(f"isna of a {type(obj).__name__}")
    return obj.isna() if isinstance(obj, Shared) else is_missing(obj)


def notna(obj: Any) -> Any:
    """The opposite of `isna`."""
    found = isna(obj)
    return ~found if isinstance(found, Shared) else not found


def _on_series(convert: Any, arg: Any) -> Any:
    """Converts a Series lazily, and a scalar at once."""
    if isinstance(arg := lazy(arg), Series):
        return convert(arg)
    if isinstance(arg, Labelled) or is_listed(arg):
        unsupported(f"converting a {type(arg).__name__}", "pass a Series of tamis.frame")
    return convert(Series([arg])).iloc[0]


def _on_error(errors: str) -> Any:
    check_choice("errors", errors, "raise", "coerce")
    return "null" if errors == "coerce" else "raise"


def to_datetime(
    arg: Any,
    errors: str = "raise",
    dayfirst: bool | None = None,
    *,
    utc: bool = False,
    format: str | None = None,
    unit: str | None = None,
    **options: Any,
) -> Any:
    """Reads text as `CastTypes` does, or with `unit` numbers as time since 1970."""
    only_defaults("to_datetime", options)
    if format == "mixed" or unit not in (None, *_MICROSECONDS):
        unsupported(f"to_datetime with format={format!r} and unit={unit!r}")
    on_error, zone = _on_error(errors), "UTC" if utc else None
    pattern = None if format == "ISO8601" else format

    def build(x: Expr) -> Expr:
        if unit is None:
            return x.cast(
                "datetime", errors=on_error, dayfirst=dayfirst, date_format=pattern, time_zone=zone
            )
        # Whole units apart from the fraction, so that no large integer is rounded.
        number = x.cast(float, errors=on_error)
        whole = x.cast(int, errors="null").fill_null((number // 1).cast(int, errors=on_error))
        rest = (number % 1 * _MICROSECONDS[unit]).round().cast(int, errors=on_error)
        epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc if utc else None)
        return whole.cast(f"duration[{unit}]") + epoch + rest.cast("duration[us]")

    def convert(series: Series) -> Series:
        kind = _kinds.likely(series._column)
        if kind == "float" and pattern is not None and unit is None:
            # A gap makes floats of dates such as 20240131.
            series = series._compute(lambda x: x.cast(str).str.replace(r"\.0$", "", regex=True))
        result = series._compute(build)
        if unit is None and format is None and kind in _kinds.NUMBERS:
            if _first_value(series):
                unsupported("to_datetime of bare numbers", 'pass unit="s", or format="%Y%m%d"')
        elif unit is None and kind == "text" and errors == "coerce":
            _require_known_spelling(series, result, format)
        return result

    return _on_series(convert, arg)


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


def to_numeric(arg: Any, errors: str = "raise", **options: Any) -> Any:
    """Text as integers if all of it is, and otherwise as floats. It runs once to tell which."""
    only_defaults("to_numeric", options)
    on_error = _on_error(errors)

    def convert(series: Series) -> Series:
        if _kinds.of_columns(series._plan, [series._column]) != ["text"]:
            return series.copy()
        if series.str.fullmatch(r"\s*[+-]?[0-9]+\s*").all():
            # Each is a number, so one that is too large overflows rather than becoming null.
            result = series._compute(lambda x: x.cast(int, decimal="."))
        else:
            result = series._compute(lambda x: x.cast(float, errors=on_error, decimal="."))
        is_masked = _dtypes.is_nullable(series._column)
        return result._each(lambda one: one._replace(dtype=NULLABLE)) if is_masked else result

    return _on_series(convert, arg)


def to_timedelta(arg: Any, unit: str = "ns", **options: Any) -> Any:
    """Numbers of a unit as timedeltas."""
    import pandas as pd

    only_defaults("to_timedelta", options)
    if is_listed(arg := lazy(arg)):
        unsupported(f"converting a {type(arg).__name__}", "pass a Series of tamis.frame")
    if not isinstance(arg, Labelled):
        return pd.Timedelta(arg) if isinstance(arg, str) else pd.Timedelta(arg, unit)
    return (
        arg * pd.Timedelta(1, unit) if unit != "ns" else unsupported("to_timedelta without unit=")
    )


def cut(
    x: Series,
    bins: Any,
    right: bool = True,
    labels: Any = None,
    *,
    precision: int = 3,
    include_lowest: bool = False,
    **options: Any,
) -> Series:
    """The interval that each number is in. A number of `bins` takes a pass to find the range."""
    import pandas as pd

    only_defaults("cut", options)
    if not isinstance(x, Series) or isinstance(bins, pd.IntervalIndex):
        unsupported("cut of anything but a Series, or with intervals as bins=")
    # pandas places the edges and names the intervals; it sees no rows.
    bounds = [] if is_listed(bins) or isinstance(bins, tuple) else x.agg(["min", "max"]).tolist()
    named, edges = pd.cut(
        pd.Series(bounds, dtype=float),
        bins,
        right,
        None if labels is False else labels,
        True,
        precision,
        include_lowest,
    )
    categories = Categories.declared(named.cat.categories, ordered=True)
    names = range(len(edges) - 1) if labels is False else categories.held

    def build(value: Expr) -> Expr:
        found = lit(None)
        for number, name in enumerate(names):
            low, high = constant(edges[number]), constant(edges[number + 1])
            above = value > low if right and not (include_lowest and number == 0) else value >= low
            found = (
                when(above & (value <= high if right else value < high))
                .then(constant(name))
                .otherwise(found)
            )
        return found

    result = x._compute(build)
    return result if labels is False else result._each(lambda one: one._replace(dtype=categories))


def qcut(x: Series, q: Any, labels: Any = None, *, precision: int = 3, **options: Any) -> Series:
    """`cut` at quantiles, which take a pass."""
    only_defaults("qcut", options)
    edges = x.quantile(q if is_listed(q) else [number / q for number in range(q + 1)]).tolist()
    return cut(x, edges, labels=labels, precision=precision, include_lowest=True)


def melt(frame: Any, *args: Any, **options: Any) -> Any:
    """`DataFrame.melt` of `frame`."""
    return lazy(frame).melt(*args, **options)


def pivot(data: Any, **options: Any) -> Any:
    """`DataFrame.pivot` of `data`."""
    return lazy(data).pivot(**options)


def pivot_table(data: Any, *args: Any, **options: Any) -> Any:
    """`DataFrame.pivot_table` of `data`."""
    return lazy(data).pivot_table(*args, **options)


def crosstab(index: Series, columns: Series, **options: Any) -> Any:
    """How often each pair of values occurs. It runs once at the call, to learn the labels."""
    only_defaults("crosstab", options)
    if not isinstance(index, Series) or not isinstance(columns, Series):
        unsupported("crosstab of anything but two Series", "use groupby().size().unstack()")
    keys = [
        one.rename(unnamed) if one.name is None else one
        for one, unnamed in ((index, "row_0"), (columns, "col_0"))
    ]
    return index.groupby(keys).size().unstack(fill_value=0)
