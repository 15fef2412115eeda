"""`Series.dt`."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from tamis.expr import Expr, call, when
from tamis.frame import _align, _gaps, _kinds, _run
from tamis.frame._arguments import check_choice, is_list_like, no_attribute, refuse, unsupported
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._constants import DATE_OBJECTS, TIME_OBJECTS
from tamis.frame._plan import NULLABLE, Column
from tamis.frame._time import clock, periods, scales
from tamis.frame._time.clock import PER_SECOND, SECONDS_PER_DAY, Clock
from tamis.frame._time.clock import fixed_offset as fixed_offset
from tamis.frame._wrapping import as_frame, as_series, is_lazy

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series

#: The parts of a timedelta: the nanoseconds in each, and how many make the next.
_COMPONENTS = {
    "hours": (3600 * 10**9, 24),
    "minutes": (60 * 10**9, 60),
    "seconds": (10**9, 60),
    "milliseconds": (10**6, 1000),
    "microseconds": (10**3, 1000),
    "nanoseconds": (1, 1000),
}


def parsed(text: Expr, errors: str = "raise", **spelling: Any) -> Expr:
    """Text as datetimes that keep its one offset, and its nanoseconds if it starts with any."""
    return Expr(
        ("cast", text._node, "datetime", {"errors": errors, "like_pandas": True, **spelling})
    )


class _Part:
    """A property that is an expression of the datetimes."""

    def __init__(self, build: Callable[[Expr], Expr], is_number: bool = False) -> None:
        self._build, self._is_number = build, is_number

    def __get__(self, methods: DateMethods | None, owner: type) -> Series:
        if methods is None:
            raise AttributeError("only the .dt of a Series has this")
        return methods._part(self._build, self._is_number)


def _number(build: Callable[[Expr], Expr]) -> _Part:
    return _Part(build, is_number=True)


def _is_leap(x: Expr) -> Expr:
    year = x.dt.year()
    return (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))


def _days_in_month(x: Expr) -> Expr:
    month = x.dt.month()
    return when(month == 2).then(28 + _is_leap(x)).otherwise(30 + (month + month // 8) % 2)


def _abbreviation(zone: str | None) -> str:
    if fixed_offset(zone) is None:
        unsupported(f"the abbreviations of {zone}", 'use "%z"')
    return "" if zone is None else "UTC" + zone.removeprefix("UTC")


def _thursday(day: Expr) -> Expr:
    """An ISO week is in the year that its Thursday is in."""
    return day - scales.weekday(day) + 3


def _iso_years(day: Expr) -> Expr:
    """Since 1970."""
    return scales.month_of_day(_thursday(day)) // 12


def _iso_week(day: Expr) -> Expr:
    return (_thursday(day) - scales.first_of_month(_iso_years(day) * 12)) // 7 + 1


class DateMethods(NoNewAttributes):
    """Parts of datetimes, in their own time zone, of timedeltas and of periods."""

    def __init__(self, series: Series) -> None:
        self._series, self._plan, self._column = series, series._plan, series._column

    def __getattr__(self, name: str) -> NoReturn:
        raise no_attribute("Series.dt", name)

    def _of(self, column: Column) -> Series:
        return as_series(self._plan, column.named(self._column.label))

    def _numbers(self, result: Column) -> Series:
        """Grouping by a year or a month is too common, and a NaT too rare, for a second pass."""
        return self._of(_gaps.Gaps(self._plan, self._column, in_keys=False).noted(result))

    def _part(self, build: Callable[[Expr], Expr], is_number: bool = False) -> Series:
        """An expression of the datetimes, or of those that stand for the periods."""
        plan, column = self._plan, self._column
        if not column.period:
            if not is_number:
                return self._of(plan.apply(build, column))
            return self._numbers(plan.apply(lambda x: build(x).cast("int32"), column))
        part = plan.apply(build, periods.Periods.of(column).representative(plan, column))
        return self._of(plan.apply(Expr.fill_null, part, -1) if is_number else part)

    year = _number(lambda x: x.dt.year())
    month = _number(lambda x: x.dt.month())
    day = _number(lambda x: x.dt.day())
    hour = _number(lambda x: x.dt.hour())
    minute = _number(lambda x: x.dt.minute())
    second = _number(lambda x: x.dt.second())
    microsecond = _number(lambda x: call("microsecond", x))
    nanosecond = _number(lambda x: call("nanosecond", x) % 1000)
    dayofweek = day_of_week = weekday = _number(lambda x: x.dt.weekday())
    dayofyear = day_of_year = _number(lambda x: x.dt.dayofyear())
    days_in_month = daysinmonth = _number(_days_in_month)
    is_leap_year = _Part(_is_leap)
    is_month_start = _Part(lambda x: x.dt.day() == 1)
    is_month_end = _Part(lambda x: x.dt.day() == _days_in_month(x))
    is_quarter_start = _Part(lambda x: (x.dt.day() == 1) & (x.dt.month() % 3 == 1))
    is_quarter_end = _Part(lambda x: (x.dt.day() == _days_in_month(x)) & (x.dt.month() % 3 == 0))
    is_year_start = _Part(lambda x: x.dt.dayofyear() == 1)
    is_year_end = _Part(lambda x: (x.dt.month() == 12) & (x.dt.day() == 31))

    def _fiscal(self, build: Callable[[Expr], Expr]) -> Series:
        """An expression of the months since 1970, which for quarters follow their year."""
        own = self._periods()
        own = own if own.code == "Q" else periods.Periods("Q")
        return self._part(lambda x: build(own.fiscal_month(periods.CLOCK.ticks(x))), is_number=True)

    @property
    def quarter(self) -> Series:
        """The quarter of the year, from 1."""
        if self._column.period:
            return self._fiscal(lambda month: month % 12 // 3 + 1)
        return self._part(lambda x: x.dt.quarter(), is_number=True)

    @property
    def qyear(self) -> Series:
        """The fiscal year of a period."""
        return self._fiscal(lambda month: month // 12 + 1970)

    @property
    def week(self) -> Series:
        """The ISO week of a period."""
        self._periods()
        return self._part(
            lambda x: _iso_week(periods.CLOCK.ticks(x) // periods.CLOCK.per_day), True
        )

    weekofyear = week

    def isocalendar(self) -> DataFrame:
        """The ISO year, week and day, which is 1 for a Monday."""
        plan, own = self._plan, self._clock("isocalendar")
        day = plan.apply(lambda x: own.wall_ticks(x) // own.per_day, self._column)
        parts = {
            "year": plan.apply(lambda x: (_iso_years(x) + 1970).cast("int32"), day),
            "week": plan.apply(lambda x: _iso_week(x).cast("uint32"), day),
            "day": plan.apply(lambda x: (scales.weekday(x) + 1).cast("uint32"), day),
        }
        return as_frame(
            plan.with_columns(
                one._replace(label=name, dtype=NULLABLE) for name, one in parts.items()
            )
        )

    @property
    def date(self) -> Series:
        """The day, as pandas' `datetime.date` objects."""
        return self._of(self._part(lambda x: x.dt.date())._column._replace(dtype=DATE_OBJECTS))

    @property
    def time(self) -> Series:
        """The time of day, as `datetime.time` objects."""
        times = self._part(lambda x: call("wall_clock", x).cast("time64[us]"))
        return self._of(times._column._replace(dtype=TIME_OBJECTS))

    def strftime(self, date_format: str) -> Series:
        """As text, by a pattern such as "%Y-%m"."""
        if self._column.period:
            return self._periods_as_text(date_format)
        if "%Z" in date_format:
            date_format = date_format.replace("%Z", _abbreviation(self._clock("strftime").zone))
        return self._part(lambda x: x.dt.strftime(date_format))

    def _periods_as_text(self, pattern: str) -> Series:
        if re.search("%[flun]", pattern):
            unsupported(f"formatting periods as {pattern!r}")
        fiscal = {"%q": self.quarter, "%F": self.qyear}

        def piece(part: str) -> Column:
            if part in fiscal:
                return self._plan.apply(lambda x: x.cast(str), fiscal[part]._column)
            return self._part(lambda x: x.dt.strftime(part))._column

        return self._of(
            self._plan.fold(operator.add, list(map(piece, re.split("(%[qF])", pattern))))
        )

    def day_name(self, locale: None = None) -> Series:
        """The English name of the weekday."""
        refuse("day_name", locale=locale)
        return self.strftime("%A")

    def month_name(self, locale: None = None) -> Series:
        """The English name of the month."""
        refuse("month_name", locale=locale)
        return self.strftime("%B")

    def to_pydatetime(self) -> Any:
        """Collected, as Python's datetimes."""
        return self._series.collect().dt.to_pydatetime()

    def to_pytimedelta(self) -> Any:
        """Collected, as an array of Python's timedeltas."""
        return self._series.collect().array.to_pytimedelta()

    # Units and zones

    def _type(self) -> Any:
        return _run.types(self._plan, [self._column])[0]

    def _clock(self, what: str) -> Clock:
        return Clock.of(self._plan, self._column, what)

    @property
    def unit(self) -> str:
        """What the values count: "s", "ms", "us" or "ns"."""
        return str(getattr(self._type(), "unit", None) or self._clock("unit").unit)

    def as_unit(self, unit: str, round_ok: bool = True) -> Series:
        """Counted in another unit. A coarser one rounds down, if that is `round_ok`."""
        check_choice("unit", unit, *PER_SECOND)
        plan, old, new = self._plan, PER_SECOND[self.unit], PER_SECOND[unit]
        if _kinds.of_type(self._type()) == "timedelta":
            target = Clock(unit).duration
            ticks = plan.apply(lambda x: x.cast(int), self._column)
        else:
            own = self._clock("as_unit")
            target, ticks = own._replace(unit=unit).moment, plan.apply(own.ticks, self._column)
        if new >= old:
            return self._of(plan.apply(lambda x: target(x * (new // old)), ticks))
        refuse("as_unit", round_ok=not round_ok)
        return self._of(plan.apply(lambda x: target(x // (old // new)), ticks))

    @property
    def tz(self) -> Any:
        """The time zone, or None."""
        own = self._clock("tz")
        return None if own.zone is None else own.type.to_pandas_dtype().tz

    def _ambiguous(self, given: Any) -> Any:
        is_each = is_list_like(given) or is_lazy(given)
        return _align.positional_column(self._plan, given) if is_each else given

    def tz_localize(self, tz: Any, ambiguous: Any = "raise", nonexistent: Any = "raise") -> Series:
        """The times read as those of a zone. None takes their zone away."""
        which = self._ambiguous(ambiguous)
        return self._of(clock.tz_localize(self._plan, self._column, tz, which, nonexistent))

    def tz_convert(self, tz: Any) -> Series:
        """The same instants, shown in another zone."""
        return self._of(clock.tz_convert(self._plan, self._column, tz))

    def _rounded(self, how: str, freq: Any, ambiguous: Any, nonexistent: Any) -> Series:
        which = self._ambiguous(ambiguous)
        return self._of(clock.rounded(self._plan, self._column, how, freq, which, nonexistent))

    def floor(self, freq: Any, ambiguous: Any = "raise", nonexistent: Any = "raise") -> Series:
        """Rounds down to a fixed frequency, such as "15min"."""
        return self._rounded("floor", freq, ambiguous, nonexistent)

    def ceil(self, freq: Any, ambiguous: Any = "raise", nonexistent: Any = "raise") -> Series:
        """Rounds up to a fixed frequency."""
        return self._rounded("ceil", freq, ambiguous, nonexistent)

    def round(self, freq: Any, ambiguous: Any = "raise", nonexistent: Any = "raise") -> Series:
        """Rounds to a fixed frequency, with a half going to the even multiple."""
        return self._rounded("round", freq, ambiguous, nonexistent)

    def normalize(self) -> Series:
        """The midnight that starts the day."""
        return self.floor("D")

    # Periods

    def _periods(self) -> periods.Periods:
        if not self._column.period:
            raise AttributeError("only periods have this")
        return periods.Periods.of(self._column)

    @property
    def freq(self) -> Any:
        """The frequency of periods, or that which other times show once they are collected."""
        return self._periods().offset if self._column.period else self._series.collect().dt.freq

    def to_period(self, freq: Any = None) -> Series:
        """The period that each is in. Outside pandas, a period is text such as 2020-01."""
        if freq is None:
            freq = self._series.collect().dt.to_period().dt.freq
        return self._of(periods.to_period(self._plan, self._column, freq))

    def asfreq(self, freq: Any, how: str = "E") -> Series:
        """The periods of another frequency in which these end, or start."""
        self._periods()
        return self._of(periods.asfreq(self._plan, self._column, freq, how))

    def to_timestamp(self, freq: Any = None, how: str = "start") -> Series:
        """When each period starts, or ends."""
        self._periods()
        return self._of(periods.to_timestamp(self._plan, self._column, freq, how))

    @property
    def start_time(self) -> Series:
        """When each period starts."""
        return self.to_timestamp()

    @property
    def end_time(self) -> Series:
        """The last microsecond of each period."""
        return self.to_timestamp(how="end")

    # Timedeltas

    def _ticks(self, build: Callable[[Expr, int], Expr]) -> Series:
        """An expression of a timedelta's ticks, and of how many make a second."""
        own = self._type()
        if _kinds.of_type(own) != "timedelta":
            raise AttributeError(f"only a timedelta has this, not {own}")
        second = PER_SECOND[own.unit]
        return self._numbers(self._plan.apply(lambda x: build(x.cast(int), second), self._column))

    def _component(self, nanoseconds: int, most: int, dtype: str = "int32") -> Series:
        def build(ticks: Expr, second: int) -> Expr:
            within_day = ticks % (second * SECONDS_PER_DAY) * (10**9 // second)
            return (within_day // nanoseconds % most).cast(dtype)

        return self._ticks(build)

    def total_seconds(self) -> Series:
        """A timedelta in seconds, with their fraction."""
        return self._ticks(operator.truediv)

    @property
    def days(self) -> Series:
        """The whole days of a timedelta."""
        return self._ticks(lambda ticks, second: ticks // (second * SECONDS_PER_DAY))

    @property
    def seconds(self) -> Series:
        """The whole seconds of a timedelta, beyond its days."""
        return self._component(10**9, SECONDS_PER_DAY)

    @property
    def microseconds(self) -> Series:
        """The whole microseconds of a timedelta, beyond its seconds."""
        return self._component(1000, 10**6)

    @property
    def nanoseconds(self) -> Series:
        """The nanoseconds of a timedelta, beyond its microseconds."""
        return self._component(1, 1000)

    @property
    def components(self) -> DataFrame:
        """A timedelta as days, hours and so on down to nanoseconds."""
        parts = {"days": self.days}
        parts |= {name: self._component(*size, "int64") for name, size in _COMPONENTS.items()}
        return as_frame(
            self._plan.with_columns(one._column.named(name) for name, one in parts.items())
        )
