"""The parts and the arithmetic of dates, datetimes and timedeltas."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime, timedelta

from tamis._lambdas.path import Path
from tamis._lambdas.refusals import NotCompiled
from tamis._lambdas.terms import Term, call, cast
from tamis._lambdas.values import (
    DATE,
    DURATION,
    INT,
    Computed,
    Constant,
    Value,
    computed,
    described,
)

TYPES = (date, datetime, timedelta)
_MICROS_IN_DAY = 86_400_000_000
_PARTS: dict[type, tuple[str, ...]] = {
    date: ("year", "month", "day"),
    datetime: ("year", "month", "day", "hour", "minute", "second"),
}


def part(value: Computed, name: str) -> Computed | None:
    """An attribute such as `year`; None if it has none that can be compiled."""
    if value.kind == DURATION and name == "days":
        return Computed(INT, call("//", cast(value.term, "Int64"), _MICROS_IN_DAY), bits=32)
    if name in _PARTS.get(value.kind.python, ()):
        return Computed(INT, call(name, value.term), bits=32)
    return None


def _weekday(path: Path, moment: Term) -> Value:
    return Computed(INT, call("weekday", moment), bits=3)


def _date(path: Path, moment: Term) -> Value:
    return Computed(DATE, cast(moment, "Date32"))


DATE_METHODS: dict[str, Callable[..., Value]] = {"weekday": _weekday}
DATETIME_METHODS: dict[str, Callable[..., Value]] = {"weekday": _weekday, "date": _date}


def binary(path: Path, symbol: str, left: Value, right: Value) -> Computed:
    """The time between two moments, or a moment that is moved by a constant."""
    one, other = computed(left), computed(right)
    is_moment = one.kind.python in (date, datetime)
    path.defer(one.is_none | other.is_none)
    if is_moment and symbol == "-" and one.kind == other.kind:
        return Computed(DURATION, call("-", one.term, other.term))
    if (
        is_moment
        and symbol in ("+", "-")
        and isinstance(right, Constant)
        and other.kind == DURATION
    ):
        # A date only sees the whole days.
        step = timedelta(right.value.days) if one.kind == DATE else right.value
        moved = call(symbol, one.term, step)
        year = call("year", moved)
        path.defer(~(path.test(">=", year, date.min.year) & path.test("<=", year, date.max.year)))
        return Computed(one.kind, moved)
    raise NotCompiled(f"it uses {symbol} on {described(left)} and {described(right)}")
