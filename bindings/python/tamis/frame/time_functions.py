"""`to_datetime` and `to_timedelta`."""

from __future__ import annotations

import datetime
from typing import Any

from tamis.expr import Expr
from tamis.frame import _kinds, _run
from tamis.frame._arguments import check_choice, is_list_like, refuse, unsupported
from tamis.frame._constants import is_missing
from tamis.frame._dates import parsed
from tamis.frame._wrapping import is_lazy, lazy
from tamis.frame.series import Series

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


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
