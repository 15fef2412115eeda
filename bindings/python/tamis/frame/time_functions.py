"""`to_datetime` and `to_timedelta`."""

from __future__ import annotations

import datetime
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from tamis.expr import Expr
from tamis.frame import _kinds, _objects, _run, _time_text
from tamis.frame._arguments import check_choice, is_list_like, refuse, unsupported
from tamis.frame._categories import decoded
from tamis.frame._constants import DATE_OBJECTS, SPAN_OBJECTS, is_missing
from tamis.frame._dates import parsed
from tamis.frame._plan import OBJECT
from tamis.frame._time.clock import Clock
from tamis.frame._wrapping import as_series, is_lazy, lazy
from tamis.frame.dataframe import DataFrame
from tamis.frame.series import Series

_DATE_PARTS = ("year", "month", "day")
#: The unit of each other column that a frame of parts may have, by its label without a final s.
_TIME_PARTS = {
    "hour": "h",
    "h": "h",
    "minute": "min",
    "m": "min",
    "second": "s",
    "s": "s",
    "millisecond": "ms",
    "microsecond": "us",
    "nanosecond": "ns",
    "ms": "ms",
    "us": "us",
    "ns": "ns",
}
#: The Julian day on which 1970 began.
_JULIAN_1970 = 2440587.5
#: How many of the values that became null are shown to pandas, to see if it can read one.
_MOST_CHECKED = 1000


def _on_error(errors: str) -> Any:
    check_choice("errors", errors, "raise", "coerce")
    return "null" if errors == "coerce" else "raise"


def _given(arg: Any) -> Any:
    """pandas' frames as ours, and an array that waits for its first use as numpy's."""
    import numpy as np

    return np.asarray(arg) if hasattr(arg, "_pending_plan") else lazy(arg)


def to_datetime(
    arg: Any,
    errors: str = "raise",
    dayfirst: bool | None = None,
    yearfirst: bool = False,
    utc: bool = False,
    format: str | None = None,
    exact: bool = True,
    unit: str | None = None,
    origin: Any = "unix",
    cache: bool = True,
) -> Any:
    """Datetimes from text, from numbers of a `unit`, or from columns named year, month, day, ...

    A Series or a frame gives a lazy Series, and a list or a scalar gives pandas' own object.
    "03/04/2024" needs `dayfirst` or `format`, unless another value tells the day from the month.
    Times keep their offset, which must be the same for all unless `utc=True`.
    """
    import pandas as pd

    on_error = _on_error(errors)
    arg = DataFrame(arg) if isinstance(arg, Mapping) else _given(arg)
    if not is_lazy(arg):
        if dayfirst is None and format is None and not yearfirst:
            dayfirst = _tells_day_first(arg, errors)
        # With some formats, pandas takes no `exact` at all.
        options = {"unit": unit, "origin": origin, **({} if exact else {"exact": False})}
        return pd.to_datetime(arg, errors, bool(dayfirst), yearfirst, utc, format, **options)
    refuse("to_datetime", yearfirst=yearfirst, exact=exact is not True)
    if isinstance(arg, DataFrame):
        return _assembled(arg, on_error, utc)
    series = as_series(arg._plan, decoded(arg._plan, arg._column))
    if series._column.mixed:
        # Text among datetimes, as a workbook may have.
        series, format = (
            as_series(arg._plan, _objects.as_text(arg._plan, arg._column)),
            format or "mixed",
        )
    if series._column.period:
        raise TypeError("to_datetime does not take periods; use .dt.to_timestamp()")
    if unit is not None or origin != "unix":
        return _since(origin, series, unit or "ns", on_error, utc)
    if series._column.dtype == DATE_OBJECTS:
        series = series._compute(lambda x: x.cast("timestamp[s]"))
    return _read(series, on_error, dayfirst, format, "UTC" if utc else None)


def _tells_day_first(given: Any, errors: str) -> bool:
    """Whether dates in memory start with the day. It raises if they may, and none of them tells."""
    items = given if is_list_like(given) or isinstance(given, tuple) else [given]
    if getattr(getattr(items, "dtype", None), "kind", "O") not in "OU":
        return False
    pattern = re.compile(_time_text.DAY_AND_MONTH)
    dates = [found[0] for one in items if isinstance(one, str) and (found := pattern.match(one))]
    if not dates:
        return False
    read = Series(dates)._compute(lambda x: parsed(x, _on_error(errors))).collect()
    fronts = (int(re.split("[-/.]", one)[0]) for one in dates)
    return any(
        front != moment.month
        for front, moment in zip(fronts, read, strict=True)
        if not is_missing(moment)
    )


def _read(
    series: Series, errors: Any, dayfirst: bool | None, format: str | None, zone: str | None
) -> Series:
    """Text, or numbers that are written as dates."""
    kind = _kinds.guessed_kind(series._column)
    if kind in _kinds.NUMBERS:
        # A column that starts empty is guessed to be floats.
        [kind] = _kinds.of_columns(series._plan, [series._column])
    if kind in _kinds.NUMBERS and format is None and _first_value(series):
        unsupported("to_datetime of bare numbers", 'pass unit="s", or format="%Y%m%d"')
    if kind == "text" and format == "mixed":
        result = series._compute(
            lambda x: _time_text.each_by_itself(x, errors, bool(dayfirst), time_zone=zone)
        )
        if errors == "null":
            _require_all_read(series, result, "to_datetime", format="mixed", utc=True)
        return result
    is_checked = kind == "text" and (errors == "null" or (dayfirst and format is None))
    pattern = None if format in ("ISO8601", "mixed") or kind == "datetime" else format
    if is_checked and format is None and errors == "null":
        pattern = _pattern_of_first(series)
    if kind == "float" and pattern is not None:
        # A gap makes floats of dates such as 20240131.
        series = series._compute(lambda x: x.cast(str).str.replace(r"\.0$", "", regex=True))
    if pattern is None:
        result = series._compute(lambda x: parsed(x, errors, dayfirst=dayfirst, time_zone=zone))
    else:
        result = series._compute(
            lambda x: _time_text.by_pattern(x, pattern, errors, time_zone=zone)
        )
    if is_checked:
        _require_same_start(series, result, format, bool(dayfirst))
    return result


def _first_value(given: Series, *others: Series) -> list[Any]:
    """The first value that is not null, if there is one, and those of `others` in its row."""
    start = given._plan.where(Expr.is_not_null, given._column).slice(0, 1)
    found = _run.table(start, [one._column for one in (given, *others)])
    return [value for row in found.to_pylist() for value in row.values()]


def _pattern_of_first(text: Series) -> str | None:
    """pandas holds every value to the spelling of the first, which `errors="coerce"` lets show.

    None where the cast has to find the order of day and month, the offset or the unit.
    """
    from pandas.tseries.api import guess_datetime_format

    [first] = _first_value(text) or [""]
    if re.match(_time_text.DAY_AND_MONTH, first):
        return None
    pattern: str | None = guess_datetime_format(first)
    return None if pattern is None or re.search("%[zZf]|Z", pattern) else pattern


def _require_same_start(
    text: Series, converted: Series, format: str | None, dayfirst: bool
) -> None:
    """pandas takes the spelling from the first value, so it must read that as it is read here."""
    import pandas as pd

    first, ours = _first_value(text, converted) or (None, None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        [theirs] = pd.to_datetime([first], errors="coerce", format=format, dayfirst=dayfirst)
    if is_missing(theirs):
        return
    if ours is None:
        unsupported(f"reading {first!r} as a datetime", 'pass a format=, such as "%Y-%m"')
    if theirs.tz is None and (theirs.month, theirs.day) != (ours.month, ours.day):
        raise ValueError(
            f"{first!r} seems to be {ours:%B %d}, which pandas would read as {theirs:%B %d};"
            " pass a format= that says which is meant"
        )


def _require_all_read(text: Series, converted: Series, function: str, **options: Any) -> None:
    """Text in a spelling that only pandas reads must not become null. It takes a pass."""
    import pandas as pd

    lost = text._plan.where(
        lambda x, read: x.is_not_null() & read.is_null(), text._column, converted._column
    )
    distinct = lost.group([text._column]).slice(0, _MOST_CHECKED)
    values = _run.table(distinct, distinct.index)[0].to_pylist()
    for value, read in zip(
        values, getattr(pd, function)(values, errors="coerce", **options), strict=True
    ):
        if not is_missing(read):
            unsupported(f"{function} of {value!r}")


def _has_fractions(numbers: Series) -> bool:
    """Whether a number has a fraction, for which pandas uses nanoseconds. Floats take a pass."""
    if _kinds.of_columns(numbers._plan, [numbers._column]) == ["int"]:
        return False
    found = numbers._plan.where(lambda x: x.cast(float, errors="null") % 1 > 0, numbers._column)
    return bool(_run.count(found.slice(0, 1)))


def _counting(numbers: Series, unit: str, errors: Any) -> Callable[[Expr], Expr]:
    """Makes timedeltas of these numbers of a unit."""
    import pandas as pd

    nanoseconds: int = pd.Timedelta(1, unit).value
    has_fractions = _has_fractions(numbers)
    clock = Clock("ns" if has_fractions or nanoseconds == 1 else "us")

    def build(x: Expr) -> Expr:
        # Whole units apart from the fraction, so that no large integer is rounded.
        number = x.cast(float, errors=errors)
        whole = x.cast(int, errors="null").fill_null((number // 1).cast(int, errors=errors))
        ticks = whole * clock.length(nanoseconds)
        if has_fractions:
            ticks += (number % 1 * nanoseconds).round().cast(int, errors=errors)
        return clock.duration(ticks)

    return build


def _since(origin: Any, numbers: Series, unit: str, errors: Any, utc: bool) -> Series:
    import pandas as pd

    if _kinds.guessed_kind(numbers._column) == "datetime":
        return _read(numbers, errors, None, None, "UTC" if utc else None)
    if origin == "julian":
        if unit != "D":
            raise ValueError("unit must be 'D' for origin='julian'")
        numbers = numbers - _JULIAN_1970
    start = datetime.datetime(1970, 1, 1)
    if origin not in ("unix", "julian"):
        is_count = _kinds.of_scalar(origin) in _kinds.NUMBERS
        start = pd.Timestamp(origin, unit=unit) if is_count else pd.Timestamp(origin)
        if start.tzinfo is not None:
            raise ValueError(f"the origin {start} must have no time zone")
    start = start.replace(tzinfo=datetime.timezone.utc if utc else None)
    length = _counting(numbers, unit, errors)
    return numbers._compute(lambda x: length(x) + start)


def _assembled(frame: DataFrame, errors: Any, utc: bool) -> Series:
    plan, parts = frame._plan, {}
    for column in plan.columns:
        name = str(column.label).lower()
        parts[name if name in _TIME_PARTS else name.removesuffix("s")] = column
    if missing := [name for name in _DATE_PARTS if name not in parts]:
        raise ValueError(f"a year, a month and a day are needed, and {missing} are missing")
    if extra := sorted(parts.keys() - {*_DATE_PARTS, *_TIME_PARTS}):
        raise ValueError(f"the columns {extra} are no parts of a datetime")

    def date(*numbers: Expr) -> Expr:
        year, month, day = (one.cast(int, errors=errors).cast(str) for one in numbers)
        text = year + "-" + month + "-" + day
        return parsed(text, errors, date_format="%Y-%m-%d", time_zone="UTC" if utc else None)

    moment = plan.apply(date, *(parts.pop(name) for name in _DATE_PARTS))
    for name, column in parts.items():
        length = _counting(as_series(plan, column), _TIME_PARTS[name], errors)
        moment = plan.apply(Expr.__add__, moment, plan.apply(length, column))
    return as_series(plan, moment.named(None))


def to_timedelta(arg: Any, unit: str | None = None, errors: str = "raise") -> Any:
    """Timedeltas from numbers of a `unit`, or from text such as "1 days 06:05:00" or "90min".

    A Series gives a lazy Series, and a list or a scalar gives pandas' own object.
    """
    import pandas as pd

    on_error = _on_error(errors)
    if not is_lazy(arg := _given(arg)):
        return pd.to_timedelta(arg, unit, errors)
    if not isinstance(arg, Series):
        raise TypeError("to_timedelta takes a Series, a list or a scalar, and not a DataFrame")
    [kind] = _kinds.of_columns(arg._plan, [arg._column])
    if kind == "timedelta":
        is_plain = arg._column.dtype not in (OBJECT, SPAN_OBJECTS)
        return arg.copy() if is_plain else as_series(arg._plan, arg._column._replace(dtype=None))
    if kind != "text":
        span = pd.Timedelta(1, unit or "ns")
        if _has_fractions(arg) or span.unit == "ns":
            return arg._compute(_counting(arg, unit or "ns", on_error))
        return arg * span
    if unit is not None:
        raise ValueError("unit must not be given with text")
    result = arg._compute(lambda x: _time_text.length_of_time(x.cast(str), on_error))
    if errors == "coerce":
        _require_all_read(arg, result, "to_timedelta")
    return result
