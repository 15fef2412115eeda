"""The bins that `resample` and `Grouper` put times in.

A bin is known by its left edge, which is an integer: a tick, or the number of a mark or a period.
"""

from __future__ import annotations

import abc
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tamis.expr import Expr, call
from tamis.frame import _kinds, _run
from tamis.frame._arguments import check_choice, unsupported
from tamis.frame._plan import Column, Plan, values
from tamis.frame._time import periods
from tamis.frame._time.clock import SECONDS_PER_DAY, Clock
from tamis.frame._time.scales import fixed_length, scale_of

#: The frequencies whose marks end a span of days, and so belong to that span with all their hours.
_ENDS = ("ME", "QE", "YE", "BME", "BQE", "BYE", "W")
_ORIGINS = ("epoch", "start", "start_day", "end", "end_day")
#: Gives the "min" or the "max" of the times that a row's time is among.
Extreme = Callable[[str], Column]


class Rule(NamedTuple):
    """The arguments of `resample` that place the bins."""

    freq: Any
    closed: str | None = None
    label: str | None = None
    convention: str = "start"
    origin: Any = "start_day"
    offset: Any = None


def counted_out(plan: Plan, first: Column, last: Column, step: int) -> tuple[Plan, Column]:
    """For each row, a row for each number from `first` to `last`, and that number."""
    counts = plan.apply(
        lambda first, last: call("count_up", (last - first) // step + 1), first, last
    )
    rows, item = plan.rows.explode(counts.value)
    place = Column(None, item)
    # An empty list leaves a row, whose item is null.
    each = plan.with_new_rows(rows).where(Expr.is_not_null, place).renumbered()
    return each, each.apply(lambda first, place: first + place * step, first, place)


class _Edges(abc.ABC):
    """Where the bins of one kind of frequency lie."""

    #: From one edge to the next.
    step: int
    closed_right = False
    labelled_right = False
    freq: Any = None

    @abc.abstractmethod
    def left_of(self, plan: Plan, times: Column, extreme: Extreme) -> Column:
        """The left edge of each time's bin."""

    @abc.abstractmethod
    def shown(self, plan: Plan, edge: Column) -> Column:
        """An edge as a label."""

    def span(self, plan: Plan, extreme: Extreme) -> tuple[Column, Column]:
        """The left edges of the first bin and of the last."""
        return self.left_of(plan, extreme("min"), extreme), self.left_of(
            plan, extreme("max"), extreme
        )

    def _take_sides(self, rule: Rule, by_default_right: bool) -> None:
        check_choice("closed", rule.closed, None, "left", "right")
        check_choice("label", rule.label, None, "left", "right")
        self.closed_right = rule.closed == "right" if rule.closed else by_default_right
        self.labelled_right = rule.label == "right" if rule.label else by_default_right

    def _rounded_down(self, plan: Plan, place: Column, origin: Column | int) -> Column:
        return plan.apply(lambda x, origin: x - (x - origin) % self.step, place, origin)


class _Fixed(_Edges):
    """Bins of datetimes that all have one length."""

    def __init__(self, rule: Rule, nanoseconds: int, clock: Clock) -> None:
        import pandas as pd

        is_named = isinstance(rule.origin, str) and rule.origin in _ORIGINS
        self._origin = rule.origin if is_named else pd.Timestamp(rule.origin)
        if not is_named and (self._origin.tz is None) != (clock.zone is None):
            raise ValueError("the origin must have a time zone if the times do, and only then")
        shift = 0 if rule.offset is None else pd.Timedelta(rule.offset).value
        self._clock = clock.holding(nanoseconds).holding(shift)
        self.step, self._shift = self._clock.length(nanoseconds), self._clock.length(shift)
        self.freq = rule.freq
        self._take_sides(rule, self._origin in ("end", "end_day"))

    def _origin_in(self, plan: Plan, extreme: Extreme) -> Column | int:
        import pandas as pd

        clock, origin = self._clock, self._origin
        if origin == "start_day" and clock.zone in (None, "UTC") and clock.per_day % self.step == 0:
            # Every midnight is then an edge, so the first need not be found.
            return 0
        if origin == "epoch":
            origin = pd.Timestamp("1970-01-01", tz=clock.zone)
        if not isinstance(origin, str):
            return int(origin.as_unit(clock.unit).asm8.astype("int64"))
        moment = extreme("min" if origin.startswith("start") else "max")
        if origin.endswith("_day"):
            sign = 1 if origin == "start_day" else -1
            walls = plan.apply(clock.wall_ticks, moment)
            midnight = plan.apply(lambda x: x - x % (sign * clock.per_day), walls)
            moment = clock.localized(plan, midnight)
        return plan.apply(clock.ticks, moment)

    def left_of(self, plan: Plan, times: Column, extreme: Extreme) -> Column:
        ticks = plan.apply(
            lambda x: self._clock.ticks(x) - (self.closed_right + self._shift), times
        )
        edge = self._rounded_down(plan, ticks, self._origin_in(plan, extreme))
        return plan.apply(operator.add, edge, self._shift) if self._shift else edge

    def shown(self, plan: Plan, edge: Column) -> Column:
        return plan.apply(self._clock.moment, edge)


class _Elapsed(_Edges):
    """Bins of timedeltas, which start at the least of them."""

    def __init__(self, rule: Rule, unit: str) -> None:
        if rule.offset is not None or rule.closed == "right":
            unsupported("resampling timedeltas with offset= or closed='right'")
        clock = Clock(unit).holding(rule.freq.nanos)
        self.step, self._type = clock.length(rule.freq.nanos), f"duration[{clock.unit}]"
        self.freq = rule.freq

    def left_of(self, plan: Plan, times: Column, extreme: Extreme) -> Column:
        ticks, least = (
            plan.apply(lambda x: x.cast(self._type).cast(int), one)
            for one in (times, extreme("min"))
        )
        return self._rounded_down(plan, ticks, least)

    def shown(self, plan: Plan, edge: Column) -> Column:
        return plan.apply(lambda x: x.cast(self._type), edge)


class _Calendar(_Edges):
    """Bins from one mark of a frequency to a later one."""

    def __init__(self, rule: Rule, clock: Clock, plan: Plan, times: Column) -> None:
        self._clock, self.freq, self.step = clock, rule.freq, rule.freq.n
        self._scale = scale_of(rule.freq, plan, self._day(plan, times))
        self._is_end = rule.freq.rule_code.partition("-")[0] in _ENDS
        self._take_sides(rule, self._is_end or rule.origin in ("end", "end_day"))

    def _day(self, plan: Plan, times: Column, earlier: int = 0) -> Column:
        """The day of the time that is some ticks `earlier`."""
        clock = self._clock
        return plan.apply(lambda x: (clock.wall_ticks(x) - earlier) // clock.per_day, times)

    def _first_edge(self, plan: Plan, extreme: Extreme) -> Column:
        day = self._day(plan, extreme("min"))
        if not self.closed_right:
            return self._scale.mark_by(plan, day)
        return plan.apply(operator.sub, self._scale.mark_from(plan, day), self.step)

    def _edge_by(self, plan: Plan, day: Column, extreme: Extreme) -> Column:
        mark = self._scale.mark_by(plan, day)
        if self.step == 1:
            return mark
        return self._rounded_down(plan, mark, self._first_edge(plan, extreme))

    def left_of(self, plan: Plan, times: Column, extreme: Extreme) -> Column:
        # A right edge takes in its midnight, or all of its day.
        earlier = (self._clock.per_day if self._is_end else 1) * self.closed_right
        return self._edge_by(plan, self._day(plan, times, earlier), extreme)

    def span(self, plan: Plan, extreme: Extreme) -> tuple[Column, Column]:
        if self._is_end:
            return super().span(plan, extreme)
        # pandas goes by the days of the first time and the last, even if that leaves a bin empty.
        last = self._edge_by(plan, self._day(plan, extreme("max")), extreme)
        return self._first_edge(plan, extreme), last

    def shown(self, plan: Plan, edge: Column) -> Column:
        walls = plan.apply(operator.mul, self._scale.day_of(plan, edge), self._clock.per_day)
        return self._clock.localized(plan, walls, True, "shift_forward")


class _OfPeriods(_Edges):
    """Bins that are periods, for periods of another frequency."""

    def __init__(self, rule: Rule, times: Column) -> None:
        self._old, self._new = periods.Periods.of(times), periods.Periods(rule.freq)
        self._from_end, self.step = periods.is_end(rule.convention), self._new.offset.n
        if rule.offset is not None or rule.origin != "start_day":
            unsupported("resampling periods with origin= or offset=")
        if self.step > 1 and (rule.closed or fixed_length(self._new.offset)):
            unsupported(f"resampling periods by {rule.freq!r}", "call to_timestamp first")

    def _number(self, plan: Plan, times: Column, end: bool) -> Column:
        return self._new.number_at(plan, self._old.bound(plan, times, end), forward=not end)

    def left_of(self, plan: Plan, times: Column, extreme: Extreme) -> Column:
        number = self._number(plan, times, self._from_end)
        if self.step == 1:
            return number
        return self._rounded_down(plan, number, self._number(plan, extreme("min"), self._from_end))

    def span(self, plan: Plan, extreme: Extreme) -> tuple[Column, Column]:
        return self.left_of(plan, extreme("min"), extreme), self._number(plan, extreme("max"), True)

    def shown(self, plan: Plan, edge: Column) -> Column:
        return self._new.with_number(plan, edge)


def _edges(plan: Plan, times: Column, rule: Rule) -> _Edges:
    from pandas.tseries.frequencies import to_offset

    if times.period:
        return _OfPeriods(rule, times)
    rule = rule._replace(freq=to_offset(rule.freq))
    if rule.freq.n <= 0:
        raise ValueError(f"the frequency of bins must be positive, not {rule.freq.freqstr}")
    if _kinds.guessed_kind(times) == "timedelta":
        return _Elapsed(rule, _run.types(plan, [times])[0].unit)
    clock, nanoseconds = Clock.of(plan, times, "resampling"), fixed_length(rule.freq)
    if type(rule.freq).__name__ == "Day" and clock.zone is None:
        nanoseconds = rule.freq.n * SECONDS_PER_DAY * 10**9
    return _Fixed(rule, nanoseconds, clock) if nanoseconds else _Calendar(rule, clock, plan, times)


def times_of(plan: Plan, on: Any, level: Any) -> Column:
    """The column or the level of the index that is to be binned."""
    if on is not None and level is not None:
        raise ValueError("give the times as a column or as a level, not both")
    if on is not None:
        return plan.key(on)
    if level is None and len(plan.index) != 1:
        raise TypeError("resampling needs an index of times, or on= or level= to name them")
    return plan.row_labels[plan.level(level or 0)]


class Bins:
    """The bin of each row. Each group of the `outer` keys has bins of its own."""

    def __init__(
        self, plan: Plan, source: Column, rule: Rule, outer: Sequence[Column] = ()
    ) -> None:
        self.source, self.outer = source, list(outer)
        self._edges = _edges(plan, source, rule)
        groups = plan.group(outer)
        left = self._edges.left_of(
            plan, source, lambda end: plan.lookup(outer, groups, groups.aggregate(end, source))
        )
        #: The label of each row's bin.
        self.key = self._label(plan, left, self._edges.labelled_right)

    @classmethod
    def of_grouper(cls, plan: Plan, grouper: Any, outer: Sequence[Column] = ()) -> Bins:
        """For pandas' `Grouper` with a frequency."""
        rule = Rule(*(getattr(grouper, name) for name in Rule._fields))
        return cls(plan, times_of(plan, grouper.key, grouper.level), rule, outer)

    def _label(self, plan: Plan, left: Column, right: bool) -> Column:
        edge = plan.apply(operator.add, left, self._edges.step) if right else left
        shown = self._edges.shown(plan, edge)
        return shown._replace(label=self.source.label, freq=self._edges.freq)

    def in_order(self, plan: Plan) -> Plan:
        """The rows by their times, which is the order in which a bin has them."""
        return plan.sort([self.source])

    def listing(self, summary: Plan, at_closed_end: bool = False) -> Plan:
        """A row for every bin, empty or not. `summary` has the rows grouped by `outer` and `key`.

        With `at_closed_end`, a bin's label is the edge that belongs to it, whatever the rule says.
        """
        groups = summary.group(summary.index[: len(self.outer)], sort=True)
        ends = {
            end: groups.aggregate(end, summary.aggregate(end, self.source))
            for end in ("min", "max")
        }
        first, last = self._edges.span(groups, ends.__getitem__)
        each, left = counted_out(groups, first, last, self._edges.step)
        right = self._edges.closed_right if at_closed_end else self._edges.labelled_right
        index = [*groups.index, self._label(each, left, right)]
        return each.replace(index=index, unique=values(index))


def regular_times(plan: Plan, times: Column, freq: Any) -> Plan:
    """A row for each step of a frequency from the first of the times to the last, as its index."""
    from pandas.tseries.frequencies import to_offset

    offset, whole = to_offset(freq), plan.group()
    clock, nanoseconds = Clock.of(plan, times, "asfreq"), fixed_length(offset)
    if offset.n <= 0:
        unsupported(f"asfreq({freq!r})")
    ends = [whole.aggregate(end, times) for end in ("min", "max")]
    if nanoseconds is not None:
        clock = clock.holding(nanoseconds)
        first, last = (whole.apply(clock.ticks, end) for end in ends)
        each, ticks = counted_out(whole, first, last, clock.length(nanoseconds))
        label = each.apply(clock.moment, ticks)
    else:
        # Each step keeps the time of day of the first.
        first, last = (whole.apply(clock.wall_ticks, end) for end in ends)
        hours = whole.apply(operator.mod, first, clock.per_day)
        first, last = (
            whole.apply(lambda x, hours: (x - hours) // clock.per_day, end, hours)
            for end in (first, last)
        )
        days = plan.apply(lambda x: clock.wall_ticks(x) // clock.per_day, times)
        scale = scale_of(offset, plan, days)
        each, mark = counted_out(
            whole, scale.mark_from(whole, first), scale.mark_by(whole, last), offset.n
        )
        walls = each.apply(
            lambda day, hours: day * clock.per_day + hours, scale.day_of(each, mark), hours
        )
        label = clock.localized(each, walls)
    return each.replace(
        index=[label._replace(label=times.label, freq=offset)], unique=[label.value]
    )
