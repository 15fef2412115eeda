"""`Series.dt`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from tamis._types import native_type
from tamis.expr import Expr, call, when
from tamis.frame import _kinds, _run
from tamis.frame._arguments import no_attribute, refuse, unsupported
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._constants import DATE_OBJECTS

if TYPE_CHECKING:
    from tamis.frame.series import Series

_PERIODS = {"Y": "%Y", "M": "%Y-%m", "D": "%Y-%m-%d"}
_SECONDS = {"D": 86_400, "h": 3600, "min": 60, "s": 1}
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def parsed(text: Expr, errors: str = "raise", **spelling: Any) -> Expr:
    """Text as datetimes that keep its one offset, and its nanoseconds if it starts with any."""
    return Expr(
        ("cast", text._node, "datetime", {"errors": errors, "like_pandas": True, **spelling})
    )


def fixed_offset(zone: str | None) -> int | None:
    """The seconds that a zone such as "-05:00" is ahead of UTC. None if its clocks can change."""
    if zone in (None, "UTC"):
        return 0
    found = re.fullmatch(r"([+-])(\d\d):(\d\d)", str(zone))
    if found is None:
        return None
    seconds = int(found[2]) * _SECONDS["h"] + int(found[3]) * _SECONDS["min"]
    return -seconds if found[1] == "-" else seconds


class _Part:
    """A property that is an expression of the datetimes."""

    def __init__(self, build: Callable[[Expr], Expr]) -> None:
        self._build = build

    def __get__(self, methods: DateMethods | None, owner: type) -> Series:
        if methods is None:
            raise AttributeError("only the .dt of a Series has this")
        return methods._series._compute(self._build)


def _number(build: Callable[[Expr], Expr]) -> _Part:
    return _Part(lambda x: build(x).cast("int32"))


def _is_leap(x: Expr) -> Expr:
    year = x.dt.year()
    return (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))


def _days_in_month(x: Expr) -> Expr:
    month = x.dt.month()
    return when(month == 2).then(28 + _is_leap(x)).otherwise(30 + (month + month // 8) % 2)


class DateMethods(NoNewAttributes):
    """Parts of datetimes, in their own time zone, and of timedeltas."""

    def __init__(self, series: Series) -> None:
        self._series = series

    def __getattr__(self, name: str) -> NoReturn:
        raise no_attribute("Series.dt", name)

    year = _number(lambda x: x.dt.year())
    quarter = _number(lambda x: x.dt.quarter())
    month = _number(lambda x: x.dt.month())
    day = _number(lambda x: x.dt.day())
    hour = _number(lambda x: x.dt.hour())
    minute = _number(lambda x: x.dt.minute())
    second = _number(lambda x: x.dt.second())
    microsecond = _number(lambda x: call("microsecond", x))
    dayofweek = day_of_week = weekday = _number(lambda x: x.dt.weekday())
    dayofyear = day_of_year = _number(lambda x: x.dt.dayofyear())
    days_in_month = daysinmonth = _number(_days_in_month)
    is_leap_year = _Part(_is_leap)
    is_month_start = _Part(lambda x: x.dt.day() == 1)
    is_month_end = _Part(lambda x: x.dt.day() == _days_in_month(x))
    is_year_start = _Part(lambda x: x.dt.dayofyear() == 1)
    is_year_end = _Part(lambda x: (x.dt.month() == 12) & (x.dt.day() == 31))

    def _shown_as(self, series: Series, dtype: str) -> Series:
        return series._map_columns(lambda column: column._replace(dtype=dtype))

    @property
    def date(self) -> Series:
        """The day, as pandas' `datetime.date` objects."""
        return self._shown_as(self._series._compute(lambda x: x.dt.date()), DATE_OBJECTS)

    def strftime(self, date_format: str) -> Series:
        """As text, by a pattern such as "%Y-%m"."""
        return self._series._compute(lambda x: x.dt.strftime(date_format))

    def day_name(self, locale: None = None) -> Series:
        """The English name of the weekday."""
        refuse("day_name", locale=locale)
        return self.strftime("%A")

    def month_name(self, locale: None = None) -> Series:
        """The English name of the month."""
        refuse("month_name", locale=locale)
        return self.strftime("%B")

    def to_period(self, freq: str = "M") -> Series:
        """Years, quarters, months or days: periods in pandas, and elsewhere text as 2020-01."""
        if freq == "Q":
            text = self._series._compute(lambda x: x.dt.strftime("%YQ") + x.dt.quarter().cast(str))
        elif freq in _PERIODS:
            text = self.strftime(_PERIODS[freq])
        else:
            unsupported(f"to_period({freq!r})")
        return self._shown_as(text, f"period[{freq}]")

    def _type(self) -> Any:
        return _run.types(self._series._plan, [self._series._column])[0]

    def floor(self, freq: str, ambiguous: str = "raise", nonexistent: str = "raise") -> Series:
        """Rounds down to a number of days, hours, minutes or seconds, such as "15min"."""
        refuse("floor", ambiguous=ambiguous != "raise", nonexistent=nonexistent != "raise")
        unit, own = freq.lstrip("0123456789"), self._type()
        offset = fixed_offset(getattr(own, "tz", None))
        if unit not in _SECONDS or offset is None:
            unsupported(f"floor({freq!r}) of {own}")
        if not hasattr(own, "unit"):
            own = native_type("timestamp[us]")
        step = int(freq.removesuffix(unit) or 1) * _SECONDS[unit] * _PER_SECOND[own.unit]
        ticks, ahead = f"duration[{own.unit}]", offset * _PER_SECOND[own.unit]
        return self._series._compute(
            lambda x: x.cast(own) - ((x.cast(own).cast(int) + ahead) % step).cast(ticks)
        )

    def normalize(self) -> Series:
        """The midnight that starts the day."""
        return self.floor("D")

    def _ticks(self, build: Callable[[Expr, int], Expr]) -> Series:
        """An expression of a timedelta's ticks, and of how many make a second."""
        own = self._type()
        if _kinds.of_type(own) != "timedelta":
            raise AttributeError(f"only a timedelta has this, not {own}")
        return self._series._compute(lambda x: build(x.cast(int), _PER_SECOND[own.unit]))

    def total_seconds(self) -> Series:
        """A timedelta in seconds, with their fraction."""
        return self._ticks(lambda ticks, second: ticks / second)

    @property
    def days(self) -> Series:
        """The whole days of a timedelta."""
        return self._ticks(lambda ticks, second: ticks // (second * _SECONDS["D"]))

    @property
    def seconds(self) -> Series:
        """The whole seconds of a timedelta, beyond its days."""
        return self._ticks(lambda ticks, second: (ticks // second % _SECONDS["D"]).cast("int32"))
