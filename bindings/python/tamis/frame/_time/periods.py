"""pandas' periods. A column holds each as the text that pandas shows, which sorts as they do."""

from __future__ import annotations

import operator
from typing import Any

from tamis.expr import Expr
from tamis.frame._arguments import unsupported
from tamis.frame._plan import Column, Plan
from tamis.frame._time.clock import Clock
from tamis.frame._time.scales import (
    Every,
    Months,
    Scale,
    Weekdays,
    first_of_month,
    fixed_length,
    month_of_day,
)

_DAY = "%Y-%m-%d"
_SECOND = f"{_DAY} %H:%M:%S"
_PATTERNS = {
    "M": "%Y-%m",
    "B": _DAY,
    "D": _DAY,
    "h": f"{_DAY} %H:00",
    "min": f"{_DAY} %H:%M",
    "s": _SECOND,
    "ms": f"{_SECOND}.%3f",
    "us": f"{_SECOND}.%f",
}
_MONTHS = {"Y": 12, "Q": 3, "M": 1}
#: The clock of the times at which periods start and end.
CLOCK = Clock("us")


def is_end(how: str) -> bool:
    """Whether pandas' `how` or `convention` means the end of a period."""
    if how.lower() not in ("s", "start", "begin", "e", "end", "finish"):
        raise ValueError(f"how must be 'start' or 'end', not {how!r}")
    return how.lower()[0] in "ef"


class Periods:
    """The periods of one frequency. Each has a number, which is one more than that of the last."""

    def __init__(self, freq: Any) -> None:
        import pandas as pd

        dtype = pd.PeriodDtype(freq)
        self.dtype, self.offset = str(dtype), dtype.freq
        #: Such as "Q" for "2Q-MAR".
        self.code = self.dtype.removeprefix("period[").lstrip("0123456789")[:-1].partition("-")[0]
        if self.code == "ns":
            unsupported("periods of nanoseconds")
        #: The month, from 1, in which a year of them ends.
        self._last_month = getattr(self.offset, "startingMonth", None) or getattr(
            self.offset, "month", 12
        )
        self._length = CLOCK.length(fixed_length(self.offset.base) or 0)

    @classmethod
    def of(cls, column: Column) -> Periods:
        return cls(column.period)

    @property
    def _starts(self) -> Scale:
        """The days on which they start, if they last a day or more."""
        if self.code in _MONTHS:
            return Months(_MONTHS[self.code], self._last_month + 1, at_end=False)
        if self.code == "W":
            return Every.week_on(self.offset.weekday + 1)
        return Weekdays() if self.code == "B" else Every(1)

    def number_at(self, plan: Plan, ticks: Column, forward: bool = True) -> Column:
        """The period that each time is in. From a weekend, business days look `forward` or back."""
        if self._length:
            return plan.apply(operator.floordiv, ticks, self._length)
        day = plan.apply(operator.floordiv, ticks, CLOCK.per_day)
        if self.code == "B" and forward:
            return self._starts.mark_from(plan, day)
        return self._starts.mark_by(plan, day)

    def start_of(self, plan: Plan, number: Column) -> Column:
        """In ticks."""
        if self._length:
            return plan.apply(operator.mul, number, self._length)
        return plan.apply(operator.mul, self._starts.day_of(plan, number), CLOCK.per_day)

    def with_number(self, plan: Plan, number: Column) -> Column:
        """A column of the periods that have these numbers."""
        return plan.apply(self._text, self.start_of(plan, number))._replace(dtype=self.dtype)

    def fiscal_month(self, start: Expr) -> Expr:
        """The month of these ticks, counted as if the periods' years ended in December."""
        return month_of_day(start // CLOCK.per_day) + (12 - self._last_month)

    def _text(self, start: Expr) -> Expr:
        if self.code in _PATTERNS:
            return CLOCK.moment(start).dt.strftime(_PATTERNS[self.code])
        if self.code == "W":
            first, last = (CLOCK.moment(start + days * CLOCK.per_day) for days in (0, 6))
            return first.dt.strftime(f"{_DAY}/") + last.dt.strftime(_DAY)
        month = self.fiscal_month(start)
        year = (month // 12 + 1970).cast(str)
        return year if self.code == "Y" else year + "Q" + (month % 12 // 3 + 1).cast(str)

    def _start_of_text(self, text: Expr) -> Expr:
        text = text.cast(str)
        if self.code not in _MONTHS:
            return CLOCK.ticks(text.str.slice(0, 10) if self.code == "W" else text)
        month = (text.str.slice(0, 4).cast(int) - 1970) * 12 - (12 - self._last_month)
        if self.code != "Y":
            month += (text.str.slice(5).str.lstrip("0").cast(int) - 1) * _MONTHS[self.code]
        return first_of_month(month) * CLOCK.per_day

    def number_of(self, plan: Plan, column: Column) -> Column:
        """The reverse of `with_number`."""
        return self.number_at(plan, self.bound(plan, column, end=False))

    def representative(self, plan: Plan, column: Column) -> Column:
        """The datetimes whose parts are those of the periods: for most, their last day."""
        if self.code not in (*_MONTHS, "W"):
            return plan.apply(CLOCK.moment, self.bound(plan, column, end=False))
        following = self.start_of(plan, plan.apply(operator.add, self.number_of(plan, column), 1))
        return plan.apply(lambda x: CLOCK.moment(x - CLOCK.per_day), following)

    def bound(self, plan: Plan, column: Column, end: bool) -> Column:
        """The first or the last tick of each period of a column."""
        start = plan.apply(self._start_of_text, column)
        if not end:
            return start
        if self.code == "B":
            return plan.apply(operator.add, start, CLOCK.per_day - 1)
        following = plan.apply(operator.add, self.number_at(plan, start), self.offset.n)
        return plan.apply(operator.sub, self.start_of(plan, following), 1)


def to_period(plan: Plan, column: Column, freq: Any) -> Column:
    """The period that each datetime is in, by the clocks of its zone."""
    own, periods = Clock.of(plan, column, "to_period"), Periods(freq)
    if own.unit == "ns":
        ticks = plan.apply(lambda x: own.wall_ticks(x) // 1000, column)
    else:
        ticks = plan.apply(own._replace(unit=CLOCK.unit).wall_ticks, column)
    return periods.with_number(plan, periods.number_at(plan, ticks)).named(column.label)


def asfreq(plan: Plan, column: Column, freq: Any, how: str) -> Column:
    """The periods of another frequency in which these start, or end."""
    new, end = Periods(freq), is_end(how)
    number = new.number_at(plan, Periods.of(column).bound(plan, column, end), forward=not end)
    return new.with_number(plan, number).named(column.label)


def to_timestamp(plan: Plan, column: Column, freq: Any, how: str) -> Column:
    """When each period starts or ends. With `freq`, the start is that of such a period."""
    if freq is not None and not is_end(how):
        # A span of months stands for its last day, as the offset of that name does.
        column = asfreq(plan, column, freq, how)
        if Periods.of(column).code in (*_MONTHS, "W"):
            column = asfreq(plan, column, "D", "end")
    ticks = Periods.of(column).bound(plan, column, is_end(how))
    return plan.apply(CLOCK.moment, ticks).named(column.label)


def ordinals(plan: Plan, column: Column) -> Column:
    """The numbers that pandas gives the periods, as in `astype(int)`."""
    import pandas as pd

    own = Periods.of(column)
    zero = own.number_of(plan, plan.literal(pd.Period(ordinal=0, freq=own.offset)))
    return plan.apply(operator.sub, own.number_of(plan, column), zero)


def moved(plan: Plan, column: Column, steps: int | Column) -> Column:
    """The periods that are a number of steps of their frequency later."""
    own = Periods.of(column)
    number = plan.apply(lambda x, n: x + n * own.offset.n, own.number_of(plan, column), steps)
    return own.with_number(plan, number).named(column.label)
