"""Windows in which every row counts the same: of some rows, of some time, or of all so far."""

from __future__ import annotations

import datetime
import operator
from collections.abc import Callable
from typing import Any

from tamis.expr import Expr, when
from tamis.frame import _kinds, _run
from tamis.frame._arguments import check_choice, is_list_like, refuse, refuse_numba, unsupported
from tamis.frame._calls.call import Call
from tamis.frame._plan import Column, Plan
from tamis.frame._rolling import applying
from tamis.frame._rolling.base import R, Subject, Window
from tamis.frame._time import periods
from tamis.frame._time.clock import Clock
from tamis.frame._time.offsets import is_offset


def finite(number: Expr) -> Expr:
    """As a float, and null if it is infinite, as the engine's windows take it."""
    return when(abs(number + 0.0) < float("inf")).then(number + 0.0)


def _ticks_of(plan: Plan, times: Column, nanoseconds: int) -> tuple[Column, int]:
    """Datetimes, timedeltas or periods as integers, and a length of time in the same unit."""
    if times.period:
        start = periods.Periods.of(times).bound(plan, times, end=False)
        return start, periods.CLOCK.length(nanoseconds)
    if _kinds.guessed_kind(times) == "timedelta":
        clock = Clock(_run.types(plan, [times])[0].unit)
        return plan.apply(lambda x: x.cast(int), times), clock.length(nanoseconds)
    clock = Clock.of(plan, times, "a window of time")
    return plan.apply(clock.ticks, times), clock.length(nanoseconds)


class Sliding(Window[R]):
    """The measures that `rolling` and `expanding` share."""

    def count(self, numeric_only: bool = False) -> R:
        """The number of values in each window."""

        def measure(column: Column) -> Column:
            marks = self._subject.plan.apply(lambda x: when(x.is_not_null()).then(0.0), column)
            return self._measured("count", marks)

        return self._each(measure, numeric_only)

    def nunique(self, numeric_only: bool = False) -> R:
        """The number of distinct values in each window."""
        return self._reduce("nunique", numeric_only)

    def sum(
        self, numeric_only: bool = False, engine: str | None = None, engine_kwargs: None = None
    ) -> R:
        """The sum of each window."""
        refuse_numba("sum", engine, engine_kwargs)
        return self._reduce("sum", numeric_only)

    def mean(
        self, numeric_only: bool = False, engine: str | None = None, engine_kwargs: None = None
    ) -> R:
        """The mean of each window."""
        refuse_numba("mean", engine, engine_kwargs)
        return self._reduce("mean", numeric_only)

    def median(
        self, numeric_only: bool = False, engine: str | None = None, engine_kwargs: None = None
    ) -> R:
        """The median of each window."""
        refuse_numba("median", engine, engine_kwargs)
        return self._reduce("median", numeric_only)

    def min(
        self, numeric_only: bool = False, engine: str | None = None, engine_kwargs: None = None
    ) -> R:
        """The least value of each window."""
        refuse_numba("min", engine, engine_kwargs)
        return self._reduce("min", numeric_only)

    def max(
        self, numeric_only: bool = False, engine: str | None = None, engine_kwargs: None = None
    ) -> R:
        """The greatest value of each window."""
        refuse_numba("max", engine, engine_kwargs)
        return self._reduce("max", numeric_only)

    def std(
        self,
        ddof: int = 1,
        numeric_only: bool = False,
        engine: str | None = None,
        engine_kwargs: None = None,
    ) -> R:
        """The standard deviation of each window."""
        refuse_numba("std", engine, engine_kwargs)
        return self._reduce("std", numeric_only, ddof=ddof)

    def var(
        self,
        ddof: int = 1,
        numeric_only: bool = False,
        engine: str | None = None,
        engine_kwargs: None = None,
    ) -> R:
        """The variance of each window."""
        refuse_numba("var", engine, engine_kwargs)
        return self._reduce("var", numeric_only, ddof=ddof)

    def first(self, numeric_only: bool = False) -> R:
        """The first value of each window."""
        return self._reduce("first", numeric_only)

    def last(self, numeric_only: bool = False) -> R:
        """The last value of each window."""
        return self._reduce("last", numeric_only)

    def sem(self, ddof: int = 1, numeric_only: bool = False) -> R:
        """The standard error of each window's mean."""

        def measure(column: Column) -> Column:
            parts = self._measured("var", column, ddof=ddof), self._measured("count", column)
            return self._subject.plan.apply(lambda var, count: (var / count) ** 0.5, *parts)

        return self._each(measure, numeric_only)

    def skew(self, numeric_only: bool = False) -> R:
        """The unbiased skewness of each window."""
        return self._reduce("skew", numeric_only)

    def kurt(self, numeric_only: bool = False) -> R:
        """The unbiased excess kurtosis of each window."""
        return self._reduce("kurt", numeric_only)

    def quantile(self, q: float, interpolation: str = "linear", numeric_only: bool = False) -> R:
        """The exact quantile of each window."""
        if not 0 <= q <= 1:
            raise ValueError(f"the quantile {q} is not from 0 to 1")
        check_choice(
            "interpolation", interpolation, "linear", "lower", "higher", "midpoint", "nearest"
        )
        return self._reduce("quantile", numeric_only, q=float(q), interpolation=interpolation)

    def rank(
        self,
        method: str = "average",
        ascending: bool = True,
        pct: bool = False,
        numeric_only: bool = False,
    ) -> R:
        """Each value's place in the order of its window, from 1."""
        check_choice("method", method, "average", "min", "max")
        if self._shape.get("center") or self._shape.get("closed") in ("left", "neither"):
            unsupported("the rank in a window that does not end with its row")
        return self._reduce(
            "rank_of_last", numeric_only, method=method, ascending=ascending, pct=pct
        )

    def cov(
        self,
        other: Any = None,
        pairwise: bool | None = None,
        ddof: int = 1,
        numeric_only: bool = False,
    ) -> Any:
        """The covariance in each window, with `other` or among the columns."""
        return self._paired(
            lambda own, x, y: own._measured("cov", x, y, ddof=ddof), other, pairwise, numeric_only
        )

    def corr(
        self,
        other: Any = None,
        pairwise: bool | None = None,
        ddof: int = 1,
        numeric_only: bool = False,
    ) -> Any:
        """Pearson's correlation in each window, with `other` or among the columns."""
        return self._paired(
            lambda own, x, y: own._measured("corr", x, y), other, pairwise, numeric_only
        )

    def apply(
        self,
        func: Callable[..., Any],
        raw: bool = False,
        engine: str | None = None,
        engine_kwargs: None = None,
        args: tuple[Any, ...] | None = None,
        kwargs: dict[str, Any] | None = None,
    ) -> R:
        """A Python function of each window, which it gets as a Series, or if `raw` as an array."""
        refuse_numba("apply", engine, engine_kwargs)
        call = Call("apply", func, args or (), kwargs or {})
        return self._each(lambda column: self._applied(call, column, raw), numeric_only=False)

    def _applied(self, call: Call, column: Column, raw: bool) -> Column:
        plan = self._subject.plan.sort(self._subject.keys)
        # The engine finds the rows of each window, as the first and last of their positions.
        ends = self._over(self._subject._replace(plan=plan))
        ends._shape = self._shape | {"min_periods": 0}
        numbers = plan.apply(finite, column)
        first, last = (ends._measured(end, plan.position()) for end in ("first", "last"))
        bounds = [
            plan.apply(lambda x: x.fill_null(0).cast(int), first),
            plan.apply(lambda x: x.fill_null(-1).cast(int) + 1, last),
            plan.apply(operator.ge, ends._measured("count", numbers), self._shape["min_periods"]),
        ]
        if self._step:
            is_kept = plan.apply(lambda at: at % self._step == 0, plan.position())
            bounds[2] = plan.apply(operator.and_, bounds[2], is_kept)
        labels = [self._on] if self._on else plan.row_labels
        return applying.applied(plan.single(numbers).replace(index=labels), bounds, call, raw)


class Expanding(Sliding[R]):
    """What `expanding` gives."""

    _name_in_pandas = "Expanding"

    def __init__(self, subject: Subject, min_periods: int | None, method: str) -> None:
        refuse("expanding", method=method != "single")
        if min_periods is not None and min_periods < 0:
            raise ValueError("min_periods must be >= 0")
        super().__init__(subject, {"min_periods": min_periods or 0})

    def nunique(self, numeric_only: bool = False) -> R:
        """The number of distinct values in each window."""
        plan, keys = self._subject.plan, self._subject.keys

        # A count of first occurrences can use the disk, and a set of the values cannot.
        def measure(column: Column) -> Column:
            numbers = plan.apply(finite, column)
            earlier = plan.position([*keys, numbers])
            marks = plan.apply(lambda x, n: when(x.is_not_null()).then(n == 0), numbers, earlier)
            return self._measured("sum", marks)

        return self._each(measure, numeric_only)


class Rolling(Sliding[R]):
    """What `rolling` gives."""

    _name_in_pandas = "Rolling"

    def __init__(
        self,
        subject: Subject,
        window: Any,
        min_periods: int | None,
        center: bool,
        on: Any,
        closed: str | None,
        step: int | None = None,
    ) -> None:
        check_choice("closed", closed, None, "right", "left", "both", "neither")
        refuse("rolling with an index", on=is_list_like(on))
        if on is not None and not subject.whole.has(on):
            raise ValueError(f"on must name a column, and {on!r} does not")
        self._on = None if on is None else subject.whole.key(on)
        if step is not None and step < 1:
            raise ValueError("step must be >= 1")
        self._step = step
        by_time = isinstance(window, str | datetime.timedelta) or is_offset(window)
        if by_time or type(window).__name__ == "timedelta64":
            refuse("a window of time", step=step)
            # The rows that are in no group need not be in order.
            subject = subject.within_groups()
            self._ticks, length = self._times(subject.plan, window)
            least = 1 if min_periods is None else min_periods
        else:
            length = _rows_in(window)
            least = length if min_periods is None else min_periods
            if least > length:
                raise ValueError(f"min_periods {least} must be <= window {length}")
        if least < 0:
            raise ValueError("min_periods must be >= 0")
        shape = {"window": length, "min_periods": least, "center": center, "closed": closed}
        super().__init__(subject, shape | {"by_time": self._ticks is not None or None})

    def _times(self, plan: Plan, window: Any) -> tuple[Column, int]:
        import pandas as pd
        from pandas.tseries.frequencies import to_offset

        if not self._on and len(plan.index) != 1:
            raise ValueError("a window of time needs an index of times, or on= to name a column")
        offset = to_offset(
            window if isinstance(window, str) or is_offset(window) else pd.Timedelta(window)
        )
        return _ticks_of(plan, self._on or plan.index[0], offset.nanos)


def _rows_in(window: Any) -> int:
    if hasattr(window, "get_window_bounds"):
        unsupported(f"a window of a {type(window).__name__}", "give a number of rows, or a time")
    if not hasattr(window, "__index__") or window < 0:
        raise ValueError("window must be an integer 0 or greater")
    return operator.index(window)
