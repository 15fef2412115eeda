"""The days that a frequency falls on, such as the ends of months. They are called marks here.

Days and months are counted from the start of 1970, which was a Thursday.
"""

from __future__ import annotations

import abc
import functools
from typing import Any

from tamis.expr import Expr, call, when
from tamis.frame import _in_memory, _run
from tamis.frame._arguments import unsupported
from tamis.frame._plan import Column, Plan

_THURSDAY, _FRIDAY = 3, 4


def weekday(day: Expr) -> Expr:
    """From 0 for Monday."""
    return (day + _THURSDAY) % 7


def month_of_day(day: Expr) -> Expr:
    return call("month_of_day", day)


def first_of_month(month: Expr) -> Expr:
    return call("first_of_month", month)


class Scale(abc.ABC):
    """Numbers the marks of a frequency in their order."""

    @abc.abstractmethod
    def mark_by(self, plan: Plan, day: Column) -> Column:
        """The number of the last mark that is not after the day."""

    @abc.abstractmethod
    def day_of(self, plan: Plan, mark: Column) -> Column:
        """The day of the mark with that number."""

    def mark_from(self, plan: Plan, day: Column) -> Column:
        """The number of the first mark that is not before the day."""
        before = self.mark_by(plan, plan.apply(lambda x: x - 1, day))
        return plan.apply(lambda x: x + 1, before)


class Every(Scale):
    """Marks that are a number of days apart, one of them on the day `first`."""

    def __init__(self, days: int, first: int = 0) -> None:
        self._days, self._first = days, first

    @classmethod
    def week_on(cls, weekday: int) -> Every:
        return cls(7, weekday - _THURSDAY)

    def mark_by(self, plan: Plan, day: Column) -> Column:
        return plan.apply(lambda x: (x - self._first) // self._days, day)

    def day_of(self, plan: Plan, mark: Column) -> Column:
        return plan.apply(lambda x: x * self._days + self._first, mark)


class Weekdays(Scale):
    """Monday to Friday."""

    def mark_by(self, plan: Plan, day: Column) -> Column:
        return plan.apply(
            lambda x: (x + _THURSDAY) // 7 * 5 + weekday(x) - _past_friday(x),
            day,
        )

    def day_of(self, plan: Plan, mark: Column) -> Column:
        return plan.apply(lambda x: x // 5 * 7 + x % 5 - _THURSDAY, mark)


def _past_friday(day: Expr) -> Expr:
    """1 for a Saturday, 2 for a Sunday, and otherwise 0."""
    return when(weekday(day) > _FRIDAY).then(weekday(day) - _FRIDAY).otherwise(0)


class Months(Scale):
    """The first or last day, or weekday, of every so many months. One is `month`, from 1."""

    def __init__(self, every: int, month: int, at_end: bool, on_weekday: bool = False) -> None:
        self._every, self._phase = every, (month - 1) % every
        self._at_end, self._on_weekday = at_end, on_weekday

    def mark_by(self, plan: Plan, day: Column) -> Column:
        if not self._on_weekday:
            end = int(self._at_end)
            return plan.apply(
                lambda x: (month_of_day(x + end) - (self._phase + end)) // self._every, day
            )
        mark = plan.apply(lambda x: (month_of_day(x) - self._phase) // self._every, day)
        return plan.apply(
            lambda mark, its, day: mark - (its > day), mark, self.day_of(plan, mark), day
        )

    def day_of(self, plan: Plan, mark: Column) -> Column:
        # The end of a month is the day before the next one starts.
        end = int(self._at_end)
        day = plan.apply(
            lambda x: first_of_month(x * self._every + (self._phase + end)) - end, mark
        )
        if not self._on_weekday:
            return day
        if self._at_end:
            return plan.apply(lambda x: x - _past_friday(x), day)
        return plan.apply(lambda x: x + (3 - _past_friday(x)) % 3, day)


class Listed(Scale):
    """The marks that pandas lists around some days. It takes a pass to find how far those reach."""

    def __init__(self, offset: Any, plan: Plan, days: Column) -> None:
        self._offset, self._plan, self._days = offset, plan, days

    @functools.cached_property
    def _tables(self) -> tuple[Plan, Plan]:
        """The mark by each day, and the day of each mark."""
        import numpy as np
        import pandas as pd

        whole = self._plan.group()
        ends = _run.table(whole, [whole.aggregate(end, self._days) for end in ("min", "max")])
        first, last = (pd.Timestamp(end[0].as_py() or 0, unit="D") for end in ends.columns)
        step = self._offset.base
        margin = step * (2 * abs(self._offset.n) + 2)
        listed = pd.date_range(first - margin, last + margin, freq=step)
        marks = listed.to_numpy("datetime64[D]").astype("int64")
        days = np.arange(marks[0], marks[-1] + 1)
        by_day, by_mark = (
            _in_memory.of_lists(self._plan.session, pair)
            for pair in (
                [days, marks.searchsorted(days, "right") - 1],
                [np.arange(len(marks)), marks],
            )
        )
        return by_day.replace(index=by_day.columns[:1]), by_mark.replace(index=by_mark.columns[:1])

    def mark_by(self, plan: Plan, day: Column) -> Column:
        table = self._tables[0]
        return plan.lookup([day], table, table.columns[1])

    def day_of(self, plan: Plan, mark: Column) -> Column:
        table = self._tables[1]
        return plan.lookup([mark], table, table.columns[1])


def scale_of(offset: Any, plan: Plan, days: Column) -> Scale:
    """The marks of one of pandas' offsets, whatever its multiple, for use around these days."""
    from pandas import offsets

    name = type(offset).__name__
    if name == "Day":
        return Every(1)
    if name == "Week" and offset.weekday is not None:
        return Every.week_on(offset.weekday)
    if name in ("Week", "DateOffset") or "Hour" in name or getattr(offset, "offset", None):
        unsupported(f"the frequency {offset!r} here")
    if name == "BusinessDay":
        return Weekdays()
    for span, every in (("Month", 1), ("Quarter", 3), ("Year", 12)):
        for end in ("Begin", "End"):
            for prefix in ("", "B"):
                if type(offset) is getattr(offsets, prefix + span + end):
                    month = getattr(offset, "startingMonth", None) or getattr(offset, "month", 1)
                    return Months(every, month, end == "End", on_weekday=bool(prefix))
    return Listed(offset, plan, days)


def fixed_length(offset: Any) -> int | None:
    """The nanoseconds of an offset of hours or less. A day has none, since clocks can change."""
    from pandas import offsets

    is_fixed = isinstance(offset, offsets.Tick) and not isinstance(offset, offsets.Day)
    return int(offset.nanos) if is_fixed else None
