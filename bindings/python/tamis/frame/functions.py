"""pandas' top-level functions of a Series."""

from __future__ import annotations

import datetime
from typing import Any

from tamis.expr import Expr
from tamis.frame import _kinds
from tamis.frame._arguments import check_choice, is_listed, only_defaults, unsupported
from tamis.frame._base import Labelled
from tamis.frame._constants import is_missing
from tamis.frame._shared import Shared
from tamis.frame.series import Series

_UNITS = ("s", "ms", "us", "ns")


def isna(obj: Any) -> Any:
    """Whether a scalar, or each value of a frame, is null."""
    if is_listed(obj):
        unsupported(f"isna of a {type(obj).__name__}")
    return obj.isna() if isinstance(obj, Shared) else is_missing(obj)


def notna(obj: Any) -> Any:
    return obj.notna() if isinstance(obj, Shared) else not isna(obj)


def _on_series(convert: Any, arg: Any) -> Any:
    """Converts a Series lazily, and a scalar at once."""
    if isinstance(arg, Series):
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
    """Reads text as `CastTypes` does, or with `unit` whole numbers as time since 1970."""
    only_defaults("to_datetime", options)
    if format == "mixed" or unit not in (None, *_UNITS):
        unsupported(f"to_datetime with format={format!r} and unit={unit!r}")
    on_error, zone = _on_error(errors), "UTC" if utc else None
    pattern = None if format == "ISO8601" else format

    def build(x: Expr) -> Expr:
        if unit is None:
            return x.cast(
                "datetime", errors=on_error, dayfirst=dayfirst, date_format=pattern, time_zone=zone
            )
        since = x.cast(int, errors=on_error).cast(f"duration[{unit}]")
        epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc if utc else None)
        return since + epoch

    return _on_series(lambda series: series._compute(build), arg)


def to_numeric(arg: Any, errors: str = "raise", **options: Any) -> Any:
    """Text as integers if all of it is, and otherwise as floats. It runs once to tell which."""
    only_defaults("to_numeric", options)
    on_error = _on_error(errors)

    def convert(series: Series) -> Series:
        if _kinds.of_columns(series._plan, [series._column]) != ["text"]:
            return series.copy()
        target = int if series.str.fullmatch(r"\s*[+-]?[0-9]+\s*").all() else float
        return series._compute(lambda x: x.cast(target, errors=on_error, decimal="."))

    return _on_series(convert, arg)
