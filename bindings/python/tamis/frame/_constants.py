"""Python's, numpy's and pandas' scalars as constants of expressions."""

from __future__ import annotations

import datetime
from typing import Any

from tamis.expr import Expr, lit
from tamis.frame._arguments import unsupported

#: The `Column.dtype` of dates that pandas holds as `datetime.date` objects.
DATE_OBJECTS = "date"


class _AlsoDatetimes(str):
    pass


#: That of Arrow's dates. It equals `DATE_OBJECTS`, but they also match datetimes and text.
ARROW_DATES = _AlsoDatetimes(DATE_OBJECTS)
#: The `Column.dtype` of times of day that pandas took from datetimes, and so has NaT among.
TIME_OBJECTS = "time"
#: The `Column.dtype` of differences of dates, which pandas holds as `datetime.timedelta` objects.
SPAN_OBJECTS = "span"
_TIMES = frozenset(("Timestamp", "Timedelta", "datetime64", "timedelta64"))


def is_missing(value: Any) -> bool:
    """Whether it is None, NaN, NA or NaT."""
    value = python_scalar(value)
    return value is None or (isinstance(value, float) and value != value)


def python_scalar(value: Any) -> Any:
    """A scalar of numpy or pandas as Python's own."""
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if kind in ("Period", "Interval"):
        return str(value)
    if kind in ("datetime64", "timedelta64"):
        return value.astype(f"{kind}[us]").item()
    if isinstance(value, datetime.timedelta) and hasattr(value, "to_pytimedelta"):
        return value.to_pytimedelta()
    # Asking a lazy frame for its shape would run it.
    is_numpy = type(value).__module__ == "numpy"
    return value.item() if is_numpy and getattr(value, "shape", None) == () else value


def dtype_of(value: Any) -> str | None:
    """The dtype of a column of such values, where their Arrow type does not say."""
    if type(value).__name__ == "Period":
        return f"period[{value.freqstr}]"
    return DATE_OBJECTS if type(value) is datetime.date else None


def has_nanoseconds(value: Any) -> bool:
    """Whether it is a time that is finer than Python's own can hold."""
    return type(value).__name__ in _TIMES and _with_nanoseconds(value) is not None


def _with_nanoseconds(value: Any) -> Expr | None:
    """A time that is finer than Python's own can hold. None for any other."""
    import pandas as pd

    if "delta" in type(value).__name__:
        span = pd.Timedelta(value)
        return lit(span.value).cast("duration[ns]") if span.nanoseconds > 0 else None
    moment = pd.Timestamp(value)
    if not moment.nanosecond > 0:
        return None
    epoch = datetime.datetime(1970, 1, 1, tzinfo=moment.tzinfo and datetime.timezone.utc)
    return lit(moment.value).cast("duration[ns]") + epoch


def constant(value: Any) -> Expr:
    if isinstance(value, float) and is_missing(value):
        return lit(None)
    if type(value).__name__ in _TIMES and (exact := _with_nanoseconds(value)) is not None:
        return exact
    try:
        return lit(None if is_missing(value) else python_scalar(value))
    except TypeError:
        unsupported(f"a value of type {type(value).__name__} here")


def narrowest(value: Any) -> Any:
    """A whole float as an int, which replaces values without making floats of integers."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if is_whole else value
