"""Datetimes as the integers that they are held in, which are called ticks here, and time zones."""

from __future__ import annotations

import datetime
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis.expr import Expr, call, lit, when
from tamis.frame import _kinds, _run
from tamis.frame._arguments import is_list_like, unsupported
from tamis.frame._plan import Column, Plan

if TYPE_CHECKING:
    import pyarrow as pa

#: From the coarsest unit to the finest.
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
SECONDS_PER_DAY = 86_400


def fixed_offset(zone: str | None) -> int | None:
    """The seconds that a zone such as "-05:00" is ahead of UTC. None if its clocks can change."""
    if zone in (None, "UTC"):
        return 0
    found = re.fullmatch(r"([+-])(\d\d):(\d\d)", str(zone))
    if found is None:
        return None
    seconds = int(found[2]) * 3600 + int(found[3]) * 60
    return -seconds if found[1] == "-" else seconds


def zone_name(zone: Any) -> str:
    """Arrow's name for whatever pandas takes as a zone."""
    import pandas as pd
    import pyarrow as pa

    return str(pa.timestamp("s", pd.DatetimeTZDtype(tz=zone).tz).tz)


class Clock(NamedTuple):
    """The unit and the zone of a column of datetimes."""

    unit: str
    zone: str | None = None

    @classmethod
    def of(cls, plan: Plan, column: Column, what: str) -> Clock:
        """Raises unless the column holds datetimes, which `what` needs."""
        [own] = _run.types(plan, [column])
        if _kinds.of_type(own) != "datetime":
            raise TypeError(f"{what} needs datetimes, not {column.period or own}; use to_datetime")
        # pandas shows Arrow's dates in milliseconds.
        return cls(getattr(own, "unit", "ms"), getattr(own, "tz", None))

    @property
    def type(self) -> pa.DataType:
        import pyarrow as pa

        return pa.timestamp(self.unit, self.zone)

    @property
    def naive(self) -> Clock:
        return Clock(self.unit)

    @property
    def per_day(self) -> int:
        return PER_SECOND[self.unit] * SECONDS_PER_DAY

    def holding(self, nanoseconds: int) -> Clock:
        """With a finer unit, if its own cannot count this length."""
        units = list(PER_SECOND)
        finer = units[units.index(self.unit) :]
        unit = next(one for one in finer if nanoseconds * PER_SECOND[one] % 10**9 == 0)
        return self._replace(unit=unit)

    def length(self, nanoseconds: int) -> int:
        """A length of time in ticks."""
        return nanoseconds * PER_SECOND[self.unit] // 10**9

    def ticks(self, moment: Expr) -> Expr:
        """Since 1970 began in UTC."""
        return moment.cast(self.type).cast(int)

    def wall_ticks(self, moment: Expr) -> Expr:
        """Since 1970 began, by what the clocks of the zone show."""
        if fixed_offset(self.zone) == 0:
            return self.ticks(moment)
        return call("wall_clock", moment.cast(self.type)).cast(int)

    def moment(self, ticks: Expr) -> Expr:
        """The reverse of `ticks`."""
        epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc if self.zone else None)
        return lit(epoch).cast(self.type) + self.duration(ticks)

    def duration(self, ticks: Expr) -> Expr:
        """A number of ticks as a timedelta."""
        return ticks.cast(f"duration[{self.unit}]")

    def localized(
        self, plan: Plan, walls: Column, ambiguous: Any = "raise", nonexistent: Any = "raise"
    ) -> Column:
        """The reverse of `wall_ticks`, with choices for times that repeat or are skipped."""
        if (ahead := fixed_offset(self.zone)) is not None:
            return plan.apply(lambda x: self.moment(x - ahead * PER_SECOND[self.unit]), walls)
        walls = self._out_of_gaps(plan, walls, nonexistent)
        if isinstance(ambiguous, str) and ambiguous == "raise":
            return plan.apply(self._placed, walls)
        early = plan.apply(lambda x: self._placed(x, ambiguous="earliest"), walls)
        late = plan.apply(lambda x: self._placed(x, ambiguous="latest"), walls)
        if isinstance(ambiguous, Column | bool):
            is_early = ambiguous
        elif is_list_like(ambiguous):
            unsupported("a list as ambiguous= here")
        elif ambiguous == "NaT":
            return plan.apply(lambda early, late: when(early == late).then(early), early, late)
        elif ambiguous == "infer":
            is_early = self._is_first_time_round(plan, walls, early, late)
        else:
            raise ValueError("ambiguous must be 'raise', 'NaT', 'infer', or booleans")
        return plan.apply(
            lambda a, b, first: when(first).then(a).otherwise(b), early, late, is_early
        )

    def _placed(self, walls: Expr, **how: Any) -> Expr:
        return self.naive.moment(walls).cast(self.type, time_zone=self.zone, **how)

    def _out_of_gaps(self, plan: Plan, walls: Column, nonexistent: Any) -> Column:
        """The wall ticks, with something else for those that a change of the clocks skips."""
        import pandas as pd

        if nonexistent == "raise":
            return walls
        hour = PER_SECOND[self.unit] * 3600

        def instead(x: Expr) -> Expr:
            if isinstance(nonexistent, datetime.timedelta):
                return x + self.length(pd.Timedelta(nonexistent).value)
            start = x - x % hour
            choices = {"NaT": lit(None), "shift_forward": start + hour, "shift_backward": start - 1}
            if nonexistent not in choices:
                raise ValueError(f"nonexistent must be a timedelta, raise, {', '.join(choices)}")
            return choices[nonexistent]

        def build(x: Expr) -> Expr:
            is_skipped = self._placed(x, ambiguous="earliest", errors="null").is_null()
            return when(is_skipped).then(instead(x)).otherwise(x)

        return plan.apply(build, walls)

    def _is_first_time_round(
        self, plan: Plan, walls: Column, early: Column, late: Column
    ) -> Column:
        """Of the times that repeat, in their order: whether the clocks have yet to go back."""
        day = plan.apply(lambda x, a, b: when(a != b).then(x // self.per_day), walls, early, late)
        before = plan.window("shift", walls, [day], periods=1)
        goes_back = plan.apply(lambda x, before: (x <= before).cast(int), walls, before)
        days = plan.group([day], dropna=True)
        unclear = days.where(lambda turns: turns != 1, days.aggregate("sum", goes_back))
        message = "cannot infer which of two times is meant, unless the clocks go back just once"
        checked = days.raise_if_any(unclear, "ValueError", message)
        # Taken from the rows that carry the check, the column brings it wherever it goes.
        is_repeated = plan.lookup([day], checked, checked.literal(True))
        turns = plan.window("cumsum", goes_back, [day])
        return plan.apply(lambda repeated, turns: repeated & (turns == 0), is_repeated, turns)


def tz_localize(plan: Plan, column: Column, zone: Any, ambiguous: Any, nonexistent: Any) -> Column:
    """The same readings of the clock in a zone, or in none."""
    own = Clock.of(plan, column, "tz_localize")
    walls = plan.apply(own.wall_ticks, column)
    if zone is None:
        return own.naive.localized(plan, walls)
    if own.zone is not None:
        raise TypeError("these times already have a zone; tz_convert gives them another")
    return Clock(own.unit, zone_name(zone)).localized(plan, walls, ambiguous, nonexistent)


def tz_convert(plan: Plan, column: Column, zone: Any) -> Column:
    """The same instants in another zone. Without one, they are in UTC and do not say so."""
    own = Clock.of(plan, column, "tz_convert")
    if own.zone is None:
        raise TypeError("these times have no zone to convert from; tz_localize gives them one")
    new = Clock(own.unit, None if zone is None else zone_name(zone))
    return plan.apply(lambda x: new.moment(own.ticks(x)), column)


def rounded(
    plan: Plan,
    column: Column,
    how: str,
    freq: Any,
    ambiguous: Any = "raise",
    nonexistent: Any = "raise",
) -> Column:
    """Datetimes or timedeltas at a multiple of a fixed frequency, by "floor", "ceil" or "round"."""
    from pandas.tseries.frequencies import to_offset

    [own] = _run.types(plan, [column])
    is_length = _kinds.of_type(own) == "timedelta"
    clock = Clock(own.unit) if is_length else Clock.of(plan, column, how)
    step = clock.length(to_offset(freq).nanos) or 1

    def build(x: Expr) -> Expr:
        if how != "round":
            return x - x % (step if how == "floor" else -step)
        # A half goes to the even multiple.
        twice = x % step * 2
        return (x // step + ((twice > step) | ((twice == step) & (x // step % 2 == 1)))) * step

    if is_length:
        return plan.apply(lambda x: build(x.cast(int)).cast(own), column)
    walls = plan.apply(build, plan.apply(clock.wall_ticks, column))
    return clock.localized(plan, walls, ambiguous, nonexistent)
