"""Methods for an index of times."""

from __future__ import annotations

import datetime
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr
from tamis.frame import _align, _axes, _kinds, _nearest, _run
from tamis.frame._arguments import Axis, as_labels, check_choice, is_across, is_list_like, refuse
from tamis.frame._methods.base import Base
from tamis.frame._plan import Column, Plan
from tamis.frame._resample import Resampler
from tamis.frame._rolling.base import Subject
from tamis.frame._time import clock, offsets, periods
from tamis.frame._time.bins import Rule, regular_times

if TYPE_CHECKING:
    from typing_extensions import Self

_FILLS = {None: None, "ffill": "ffill", "pad": "ffill", "bfill": "bfill", "backfill": "bfill"}


def _times(plan: Plan, what: str) -> Column:
    if len(plan.index) != 1:
        raise TypeError(f"{what} needs an index of times; call set_index first")
    return plan.index[0]


def _time_of_day(given: Any) -> int:
    """In nanoseconds."""
    import pandas as pd

    if not isinstance(given, datetime.time):
        is_compact = isinstance(given, str) and given.isdigit() and len(given) in (4, 6)
        given = pd.Timestamp(f"2000-01-01{'T' if is_compact else ' '}{given}").time()
    if given.tzinfo is not None:
        refuse("a time of day", tzinfo=True)
    return int(pd.Timestamp.combine(datetime.date(1970, 1, 1), given).value)


class Times(Base):
    @property
    def _subject(self) -> Subject:
        return Subject(self._plan, self.ndim == 1)

    def resample(
        self,
        rule: Any,
        closed: str | None = None,
        label: str | None = None,
        convention: str = "start",
        on: Any = None,
        level: Any = None,
        origin: Any = "start_day",
        offset: Any = None,
        group_keys: bool = False,
    ) -> Resampler[Self]:
        """The rows in bins of a frequency such as "15min", "W" or "ME", empty ones included."""
        how = Rule(rule, closed, label, convention, origin, offset)
        return Resampler(self._subject, how, on, level, group_keys)

    def asfreq(
        self,
        freq: Any,
        method: str | None = None,
        how: str | None = None,
        normalize: bool = False,
        fill_value: Any = None,
    ) -> Self:
        """A row for each step of a frequency. Periods just become those of that frequency."""
        check_choice("method", method, *_FILLS, "nearest")
        plan = self._plan
        times = _times(plan, "asfreq")
        if times.period:
            refuse("asfreq of periods", method=method)
            return self._with_times(lambda plan, old: periods.asfreq(plan, old, freq, how or "end"))
        grid = regular_times(plan, times, freq)
        result = self._of(
            _nearest.conformed(plan, grid, _FILLS.get(method, method), None, fill_value)
        )
        if normalize:
            return result._with_times(lambda plan, old: clock.rounded(plan, old, "floor", "D"))
        return result

    def _with_times(self, change: Callable[[Plan, Column], Column], level: Any = None) -> Self:
        """With other labels in the index, or in one of its levels."""
        plan = self._plan
        if level is None:
            _times(plan, "changing the times of the labels")
        at, index = plan.level(level or 0), list(plan.row_labels)
        new = change(plan, index[at]).named(index[at].label)
        index[at] = new._replace(freq=new.freq or index[at].freq)
        return self._of(plan.replace(index=index))

    def _with_columns_as(self, method: str, *args: Any, **kwargs: Any) -> Self:
        """With the labels of the columns changed by a method of pandas' index."""
        new = getattr(_run.column_index(self._plan), method)(*args, **kwargs)
        result: Self = self._whole.set_axis(new, axis=1)
        return result

    def _freq(self) -> Any:
        """The frequency that the index is known to have, or else that which its labels show."""
        labels = _run.row_index(self._plan)
        found = getattr(labels, "freq", None) or getattr(labels, "inferred_freq", None)
        if found is None:
            raise ValueError("the index has no frequency, so freq= must name one")
        return found

    def _with_labels_moved(self, steps: int, freq: Any) -> Self:
        from pandas.tseries.frequencies import to_offset

        is_period = bool(_times(self._plan, "shifting by a frequency").period)
        offset = to_offset(self._freq() if freq == "infer" else freq, is_period=is_period)
        if not steps:
            return self.copy()
        return self._with_times(lambda plan, old: offsets.added(plan, old, offset * steps))

    def _to_period(self, freq: Any) -> Self:
        import pandas as pd

        if freq is None:
            freq = pd.date_range("2000", periods=0, freq=self._freq()).to_period().freq
        return self._with_times(lambda plan, old: periods.to_period(plan, old, freq))

    def _to_timestamp(self, freq: Any, how: str) -> Self:
        import pandas as pd

        if not _times(self._plan, "to_timestamp").period:
            raise TypeError("to_timestamp needs an index of periods")
        sample = pd.period_range(
            "2000", periods=3, freq=periods.Periods.of(self._plan.index[0]).offset
        )
        step = sample.to_timestamp(freq, how).freq
        return self._with_times(
            lambda plan, old: periods.to_timestamp(plan, old, freq, how)._replace(freq=step)
        )

    def tz_localize(
        self,
        tz: Any,
        axis: Axis = 0,
        level: Any = None,
        copy: bool | None = None,
        ambiguous: Any = "raise",
        nonexistent: Any = "raise",
    ) -> Self:
        """With the times of the index read as those of a zone. None takes their zone away."""
        if is_across(axis, self.ndim):
            return self._with_columns_as("tz_localize", tz, ambiguous, nonexistent)
        if is_list_like(ambiguous):
            ambiguous = _align.positional_column(self._plan, ambiguous)
        return self._with_times(
            lambda plan, old: clock.tz_localize(plan, old, tz, ambiguous, nonexistent), level
        )

    def tz_convert(
        self, tz: Any, axis: Axis = 0, level: Any = None, copy: bool | None = None
    ) -> Self:
        """With the times of the index shown in another zone."""
        if is_across(axis, self.ndim):
            return self._with_columns_as("tz_convert", tz)
        return self._with_times(lambda plan, old: clock.tz_convert(plan, old, tz), level)

    def at_time(self, time: Any, asof: bool = False, axis: Axis = None) -> Self:
        """The rows at a time of day, such as "9:30"."""
        refuse("at_time", asof=asof)
        return self.between_time(time, time, axis=axis)

    def between_time(
        self, start_time: Any, end_time: Any, inclusive: str = "both", axis: Axis = None
    ) -> Self:
        """The rows from one time of day to another, through midnight if the second is earlier."""
        refuse("selecting by the time of day", axis=is_across(axis, self.ndim))
        check_choice("inclusive", inclusive, "both", "left", "right", "neither")
        plan, start, end = self._plan, _time_of_day(start_time), _time_of_day(end_time)
        times = _times(plan, "selecting by the time of day")
        own = clock.Clock.of(plan, times, "selecting by the time of day")

        def is_between(x: Expr) -> Expr:
            late = x >= start if inclusive in ("both", "left") else x > start
            early = x <= end if inclusive in ("both", "right") else x < end
            return late & early if start <= end else late | early

        tick = 10**9 // clock.PER_SECOND[own.unit]
        return self._of(
            plan.where(
                is_between, plan.apply(lambda x: own.wall_ticks(x) % own.per_day * tick, times)
            )
        )

    def asof(self, where: Any, subset: Any = None) -> Any:
        """The last row without nulls at or before a label. Several labels give a lazy frame."""
        plan = self._plan
        if len(plan.index) > 1:
            refuse("asof", MultiIndex=True)
        [level] = plan.row_labels
        wanted = as_labels(where.tolist() if hasattr(where, "iloc") else where)
        if isinstance(where, str):
            wanted = [_kinds.coerce_literal(plan, level, where)]
        asked = _axes.rows_under(
            plan.session, _axes.as_index(where if is_list_like(where) else wanted)
        )
        needed = [plan.apply(Expr.is_not_null, one) for one in plan.keys(subset)]
        known = plan.filter(plan.fold(operator.and_, needed))
        sides = _nearest.Side(asked, asked.row_labels[0]), _nearest.Side(known, level)
        found = _nearest.taken(asked, _nearest.one_way(*sides, backward=True).position, known)
        result = self._of(asked.replace(columns=found, column_names=plan.column_names))
        return result if is_list_like(where) or hasattr(where, "iloc") else result.collect().iloc[0]
