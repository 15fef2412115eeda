"""Windows of all the rows so far, with weights that shrink by age."""

from __future__ import annotations

import datetime
import math
from typing import Any

from tamis.frame import _align
from tamis.frame._arguments import refuse, refuse_numba, unsupported
from tamis.frame._plan import Column
from tamis.frame._rolling.base import R, Subject, Window
from tamis.frame._time.clock import PER_SECOND, Clock


def _alpha(com: Any, span: Any, halflife: Any, alpha: Any) -> float:
    """The share of their weight that rows lose in a step, from any one way to say so."""
    if sum(one is not None for one in (com, span, halflife, alpha)) != 1:
        raise ValueError("pass exactly one of com, span, halflife and alpha")
    if com is not None and com >= 0:
        return float(1 / (1 + com))
    if span is not None and span >= 1:
        return float(2 / (1 + span))
    if halflife is not None and halflife > 0:
        return 1 - math.exp(-math.log(2) / halflife)
    if alpha is not None and 0 < alpha <= 1:
        return float(alpha)
    raise ValueError("the decay must satisfy com >= 0, span >= 1, halflife > 0 or 0 < alpha <= 1")


class Exponential(Window[R]):
    """What `ewm` gives."""

    _name_in_pandas = "ExponentialMovingWindow"

    def __init__(
        self,
        subject: Subject,
        com: float | None,
        span: float | None,
        halflife: Any,
        alpha: float | None,
        min_periods: int | None,
        adjust: bool,
        ignore_na: bool,
        times: Any,
        method: str,
    ) -> None:
        import numpy as np
        import pandas as pd

        refuse("ewm", method=method != "single")
        shape = {"min_periods": min_periods or 0, "adjust": adjust, "ignore_na": ignore_na}
        if (times is not None) != isinstance(halflife, str | datetime.timedelta | np.timedelta64):
            raise ValueError("halflife must be a length of time if times are given, and only then")
        if times is None:
            super().__init__(subject, {"alpha": _alpha(com, span, halflife, alpha), **shape})
            return
        refuse("ewm with times", com=com, span=span, alpha=alpha)
        plan = subject.plan
        moments = _align.positional_column(plan, times)
        clock = Clock.of(plan, moments, "ewm")
        self._ticks = plan.apply(clock.ticks, moments)
        step = pd.Timedelta(halflife).value * PER_SECOND[clock.unit] / 10**9
        super().__init__(subject, {"alpha": 0.5, "step": step, **shape})

    def _require_rows(self, method: str) -> None:
        if self._ticks is not None:
            unsupported(f"{method} of ewm with times=")

    def mean(
        self, numeric_only: bool = False, engine: str | None = None, engine_kwargs: None = None
    ) -> R:
        """The weighted mean of the values so far."""
        refuse_numba("mean", engine, engine_kwargs)
        return self._reduce("ewm_mean", numeric_only)

    def sum(
        self, numeric_only: bool = False, engine: str | None = None, engine_kwargs: None = None
    ) -> R:
        """The weighted sum of the values so far."""
        refuse_numba("sum", engine, engine_kwargs)
        refuse("the sum of ewm", adjust=not self._shape["adjust"])
        self._require_rows("sum")
        return self._reduce("ewm_sum", numeric_only)

    def _covariance(self, *columns: Column, bias: bool) -> Column:
        self._require_rows("a variance")
        return self._measured("ewm_cov", *columns, bias=bias)

    def var(self, bias: bool = False, numeric_only: bool = False) -> R:
        """The weighted variance of the values so far."""
        return self._each(lambda one: self._covariance(one, bias=bias), numeric_only)

    def std(self, bias: bool = False, numeric_only: bool = False) -> R:
        """The root of `var`."""
        plan = self._subject.plan
        return self._each(
            lambda one: plan.apply(lambda x: x**0.5, self._covariance(one, bias=bias)), numeric_only
        )

    def cov(
        self,
        other: Any = None,
        pairwise: bool | None = None,
        bias: bool = False,
        numeric_only: bool = False,
    ) -> Any:
        """The weighted covariance so far, with `other` or among the columns."""
        return self._paired(
            lambda own, x, y: own._covariance(x, y, bias=bias), other, pairwise, numeric_only
        )

    def corr(
        self, other: Any = None, pairwise: bool | None = None, numeric_only: bool = False
    ) -> Any:
        """The weighted correlation so far, with `other` or among the columns."""
        return self._paired(Exponential._correlation, other, pairwise, numeric_only)

    def _correlation(self, one: Column, other: Column) -> Column:
        plan = self._subject.plan
        # A row counts only if it has both values.
        x, y = (
            plan.apply(lambda a, b: a + b * 0.0, *pair) for pair in ((one, other), (other, one))
        )
        parts = [self._covariance(*some, bias=True) for some in ((x, y), (x,), (y,))]
        return plan.apply(lambda both, x, y: both / (x * y) ** 0.5, *parts)
