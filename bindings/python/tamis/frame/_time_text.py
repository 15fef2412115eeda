"""Reads text as datetimes and timedeltas, in the spellings that only pandas has."""

from __future__ import annotations

import functools
import operator
import re
from typing import Any

from tamis.expr import Expr, when
from tamis.frame._dates import parsed

#: A date whose day and month are numbers in front of the year, and so may be in either order.
DAY_AND_MONTH = r"^\s*\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}"
_NUMBER = r"\d+(?:\.\d*)?"
_CLOCK = r"\d+:\d\d:\d\d(?:\.\d+)?"
#: The seconds in each unit of a length of time, by the pattern of its names.
_SECONDS = {
    "W|w": 604_800.0,
    "D|d|days?": 86_400.0,
    "h|hr|hours?": 3600.0,
    "m|min|minutes?": 60.0,
    "s|sec|seconds?": 1.0,
    "ms|millis?|milliseconds?": 1e-3,
    "us|µs|micros?|microseconds?": 1e-6,
}


def by_pattern(text: Expr, pattern: str, errors: str, **spelling: Any) -> Expr:
    """By a pattern of `strptime`, for which a date that is left out is the first of 1900."""
    directives = set(re.findall("%(.)", pattern))
    if directives.isdisjoint("YyGcxFDs"):
        has_month, has_day = (not directives.isdisjoint(some) for some in ("mbBj", "dej"))
        if has_day and not has_month:
            text, pattern = "01 " + text.cast(str), f"%m {pattern}"
        text = when(text.cast(str).str.strip() != "").then("1900 " + text.cast(str))
        pattern = f"%Y {pattern}"
    return parsed(text, errors, date_format=pattern, **spelling)


def each_by_itself(text: Expr, errors: str, dayfirst: bool, **spelling: Any) -> Expr:
    """For `format="mixed"`. A cast takes one order of the parts, so each order gets its own."""
    is_numeric = text.str.contains(DAY_AND_MONTH)
    is_year_first = text.str.contains(r"^\s*\d{4}")

    def read(among: Expr, errors: str, **order: bool) -> Expr:
        return parsed(when(among).then(text), errors, **order, **spelling)

    preferred = read(is_numeric, "null", dayfirst=dayfirst)
    others = [
        read(is_numeric & preferred.is_null(), errors, dayfirst=not dayfirst),
        read(is_year_first, errors),
        read(~is_numeric & ~is_year_first, errors),
    ]
    return functools.reduce(Expr.fill_null, others, preferred)


def length_of_time(text: Expr, errors: Any) -> Expr:
    """Text such as "2 days 06:05:00", "1h30min" or "PT5M" as timedeltas."""
    amounts = rf"(?:{_NUMBER} *(?:{'|'.join(_SECONDS)})[ ,]*)+"
    has_units = text.str.contains(rf"^\s*[-+]?{amounts}(?:\+?{_CLOCK})?\s*$")

    def microseconds(names: str, seconds: float) -> Expr:
        amount = text.str.extract(rf"({_NUMBER}) *(?:{names})(?:[^a-zµ]|$)").cast(
            float, decimal="."
        )
        return (amount * (seconds * 10**6)).round().cast(int).fill_null(0)

    total = functools.reduce(operator.add, (microseconds(*unit) for unit in _SECONDS.items()))
    # The sign is that of the days, and the clock counts up from there.
    signed = when(text.str.contains(r"^\s*-")).then(-total).otherwise(total).cast("duration[us]")
    clock = text.str.extract(f"({_CLOCK})").fill_null("0:00:00").cast("duration[us]", errors=errors)
    is_null_word = text.str.lower().isin(["nat", "nan"])
    plain = when(~has_units & ~is_null_word).then(text).cast("duration[us]", errors=errors)
    return when(has_units).then(signed + clock).otherwise(plain)
