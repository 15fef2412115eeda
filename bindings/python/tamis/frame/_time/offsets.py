"""Adds pandas' offsets, such as `MonthEnd(2)` and `DateOffset(years=1)`, to a column."""

from __future__ import annotations

import datetime
import operator
from typing import Any

from tamis.expr import Expr, when
from tamis.frame import _kinds
from tamis.frame._arguments import unsupported
from tamis.frame._plan import Column, Plan
from tamis.frame._time import periods
from tamis.frame._time.clock import Clock
from tamis.frame._time.scales import first_of_month, fixed_length, month_of_day, scale_of, weekday

_LENGTHS = ("weeks", "days", "hours", "minutes", "seconds", "milliseconds", "microseconds")
#: For each part of the time of day that can be set: its microseconds, and how many make the next.
_CLOCK_PARTS = {
    "hour": (3600 * 10**6, 24),
    "minute": (60 * 10**6, 60),
    "second": (10**6, 60),
    "microsecond": (1, 10**6),
}


def is_offset(value: Any) -> bool:
    """Whether it is one of pandas' offsets. It does not import pandas."""
    return hasattr(type(value), "rollforward")


def added(plan: Plan, column: Column, offset: Any) -> Column:
    """A column of datetimes, timedeltas or periods, plus an offset or a timedelta."""
    import pandas as pd

    if column.period:
        return _to_periods(plan, column, offset)
    if isinstance(offset, datetime.timedelta):
        return plan.apply(operator.add, column, offset)
    if _kinds.guessed_kind(column) == "timedelta":
        return plan.apply(operator.add, column, pd.Timedelta(offset.nanos))
    clock = Clock.of(plan, column, f"adding {offset!r}")
    if (nanoseconds := fixed_length(offset)) is not None:
        clock = clock.holding(nanoseconds)
        return plan.apply(
            lambda x: clock.moment(clock.ticks(x) + clock.length(nanoseconds)), column
        )
    if type(offset).__name__ == "DateOffset":
        return _by_parts(plan, column, clock, offset)
    walls = plan.apply(clock.wall_ticks, column)
    day = plan.apply(operator.floordiv, walls, clock.per_day)
    if type(offset).__name__ == "Week" and offset.weekday is None:
        day = plan.apply(operator.add, day, 7 * offset.n)
    else:
        scale = scale_of(offset, plan, day)
        # From between two marks, reaching the next of them is the first step.
        mark = scale.mark_by(plan, day) if offset.n > 0 else scale.mark_from(plan, day)
        day = scale.day_of(plan, plan.apply(operator.add, mark, offset.n))
    walls = plan.apply(lambda x, day: day * clock.per_day + x % clock.per_day, walls, day)
    return _finished(plan, walls, clock, offset)


def _finished(plan: Plan, walls: Column, clock: Clock, offset: Any) -> Column:
    if offset.normalize:
        walls = plan.apply(lambda x: x - x % clock.per_day, walls)
    return clock.localized(plan, walls)


def _to_periods(plan: Plan, column: Column, offset: Any) -> Column:
    import pandas as pd

    own = periods.Periods.of(column)
    # pandas says how far that moves a period, or why it cannot.
    sample = pd.Period("2000-01-03", own.offset)
    steps = (sample + offset).ordinal - sample.ordinal
    return own.with_number(plan, plan.apply(operator.add, own.number_of(plan, column), steps))


def _by_parts(plan: Plan, column: Column, clock: Clock, offset: Any) -> Column:
    """A `DateOffset` sets some parts, moves by months, by fixed lengths, and on to a weekday."""
    import pandas as pd

    parts = offset.kwds or {"days": 1}
    if others := parts.keys() - {
        "years",
        "months",
        "year",
        "month",
        "day",
        "weekday",
        *_LENGTHS,
        *_CLOCK_PARTS,
    }:
        unsupported(f"a DateOffset with {', '.join(sorted(others))}")
    if not isinstance(parts.get("weekday", 0), int):
        unsupported("a DateOffset with dateutil's weekdays", "give a number, from 0 for Monday")
    lengths = {name: parts[name] for name in _LENGTHS if name in parts}
    nanoseconds = pd.Timedelta(datetime.timedelta(**lengths)).value * offset.n
    months = (parts.get("years", 0) * 12 + parts.get("months", 0)) * offset.n
    clock = clock.holding(nanoseconds).holding(1000 * ("microsecond" in parts))
    walls = plan.apply(clock.wall_ticks, column)

    def new_month(old: Expr) -> Expr:
        if "year" in parts:
            old = old % 12 + (parts["year"] - 1970) * 12
        if "month" in parts:
            old = old - old % 12 + (parts["month"] - 1)
        return old + int(months)

    def in_month(x: Expr, old: Expr, new: Expr) -> Expr:
        past = parts["day"] - 1 if "day" in parts else x // clock.per_day - first_of_month(old)
        day, last = first_of_month(new) + past, first_of_month(new + 1) - 1
        return when(day > last).then(last).otherwise(day) * clock.per_day + x % clock.per_day

    def with_clock_part(name: str) -> Column:
        size, most = clock.length(_CLOCK_PARTS[name][0] * 1000), _CLOCK_PARTS[name][1]
        return plan.apply(lambda x: x + (parts[name] - x // size % most) * size, walls)

    for name in parts.keys() & _CLOCK_PARTS.keys():
        walls = with_clock_part(name)
    if months or parts.keys() & {"year", "month", "day"}:
        old = plan.apply(lambda x: month_of_day(x // clock.per_day), walls)
        walls = plan.apply(in_month, walls, old, plan.apply(new_month, old))
    walls = plan.apply(operator.add, walls, clock.length(nanoseconds))
    if "weekday" in parts:
        days = plan.apply(lambda x: (parts["weekday"] - weekday(x // clock.per_day)) % 7, walls)
        walls = plan.apply(lambda x, days: x + days * clock.per_day, walls, days)
    return _finished(plan, walls, clock, offset)
