"""`to_datetime` of text.

Only a scan can learn a column's spelling as it goes, and a cast may run after one. So the spelling,
and whether there are offsets, are settled at the call.
"""

from __future__ import annotations

import re
from typing import Any

from tamis.errors import CastError
from tamis.expr import Expr, when
from tamis.frame import _run
from tamis.frame._arguments import unsupported
from tamis.frame._constants import is_missing
from tamis.frame._plan import Column, Plan

#: The first two numbers of a date such as 03/04/2024.
_NUMERIC = r"^\s*([0-9]{1,2})[-./ ]([0-9]{1,2})[-./ ][0-9]"
_GIVE_FORMAT = 'pass a format= with a year, as in "%d %b %Y"'


def first_values(plan: Plan, column: Column, *others: Column) -> list[Any]:
    """The first value that is not null, if there is one, and those of `others` in its row."""
    start = plan.where(Expr.is_not_null, column).slice(0, 1)
    rows = _run.table(start, [column, *others]).to_pylist()
    return [value for row in rows for value in row.values()]


def _is_dayfirst(plan: Plan, text: Column) -> bool:
    """As the first date says that can be read in only one way."""

    def part(number: int) -> Column:
        return plan.apply(lambda x: x.str.extract(_NUMERIC, number).cast(int, decimal="."), text)

    def verdict(one: Expr, two: Expr) -> Expr:
        return when(((one > 12) != (two > 12)) & (one <= 31) & (two <= 31)).then(one > 12)

    parts = part(1), part(2)
    if found := first_values(plan, plan.apply(verdict, *parts)):
        return bool(found[0])
    doubtful = plan.apply(lambda x, one, two: when((one < two) | (one > two)).then(x), text, *parts)
    if found := first_values(plan, doubtful):
        raise CastError(
            f"column {text.label!r}: {found[0]!r} is ambiguous, and no value tells the day from"
            " the month",
            column=str(text.label),
            text=found[0],
            hint="pass dayfirst=True, dayfirst=False or format=",
        )
    return False


def _spelling(
    plan: Plan, text: Column, on_error: str, dayfirst: bool | None
) -> tuple[dict[str, Any], bool]:
    """The options of a cast for the first value like a date, and whether that has an offset."""
    import pandas as pd

    dates = plan.apply(lambda x: when(x.str.contains(r"\d.*\d.*\d")).then(x), text)
    first = "".join(first_values(plan, dates)).strip()
    try:
        has_offset = pd.Timestamp(first).tzinfo is not None
    except ValueError:
        has_offset = False
    if re.match(_NUMERIC, first):
        return {"dayfirst": _is_dayfirst(plan, text) if dayfirst is None else dayfirst}, has_offset
    if not first or re.match(r"\d{4}", first):
        return {}, has_offset
    pattern = pd.tseries.api.guess_datetime_format(first)
    if pattern is None and on_error == "null":
        unsupported(f"guessing the format of {first!r}", _GIVE_FORMAT)
    return {"date_format": pattern}, has_offset


def datetimes(
    plan: Plan, text: Column, on_error: Any, dayfirst: bool | None, format: str | None, utc: bool
) -> Column:
    if format is None or format == "ISO8601":
        options, has_offsets = _spelling(plan, text, on_error, dayfirst)
    else:
        options, has_offsets = {"date_format": format}, "%z" in format

    def build(x: Expr) -> Expr:
        if has_offsets and not utc and not options.get("date_format"):
            # A time that lacks one must not be taken for UTC.
            is_local = x.cast("timestamp[us]", errors="null", **options).is_not_null()
            x = when(is_local).then(x + " (no offset, so it needs utc=True)").otherwise(x)
        zone = "UTC" if utc or has_offsets else None
        return x.cast("datetime", errors=on_error, time_zone=zone, **options)

    result = plan.apply(build, text)
    if on_error == "null":
        _require_known(plan, text, result, format)
    return result


def _require_known(plan: Plan, text: Column, result: Column, format: str | None) -> None:
    """Dates in a spelling that only pandas reads must not all become null."""
    import pandas as pd

    first, read = first_values(plan, text, result) or (None, None)
    if read is None and not is_missing(pd.to_datetime(first, errors="coerce", format=format)):
        unsupported(f"reading {first!r} as a datetime", _GIVE_FORMAT)
