"""Windows whose rows have the weights of one of scipy's shapes."""

from __future__ import annotations

import importlib
import operator
from typing import Any

from tamis.expr import when
from tamis.frame._arguments import unsupported
from tamis.frame._plan import Column
from tamis.frame._rolling.base import R, Subject
from tamis.frame._rolling.sliding import Rolling, finite

#: Each row of a window is a shift of its own, so a longer one would make too large a plan.
_MOST_ROWS = 200


class Weighted(Rolling[R]):
    """What `rolling` gives with a `win_type`."""

    _name_in_pandas = "Window"

    def __init__(
        self,
        subject: Subject,
        window: Any,
        min_periods: int | None,
        center: bool,
        on: Any,
        step: int | None,
        win_type: str,
    ) -> None:
        super().__init__(subject, window, min_periods, center, on, None, step)
        if self._ticks is not None or not 0 < window <= _MOST_ROWS:
            unsupported(f"win_type= with a window of {window!r}")
        shapes = importlib.import_module("scipy.signal.windows")
        if not hasattr(shapes, win_type):
            raise ValueError(f"scipy has no window named {win_type!r}")
        self._weights_of = getattr(shapes, win_type)

    def _measured(self, function: str, *columns: Column, **options: Any) -> Column:
        unsupported(f"{function} with win_type=")

    def _weighted(self, column: Column, is_mean: bool, shape: dict[str, Any]) -> Column:
        plan, length = self._subject.plan, self._shape["window"]
        weights = self._weights_of(length, **shape).tolist()
        ahead = (length - 1) // 2 if self._shape["center"] else 0
        numbers = plan.apply(finite, column)
        rows = [
            plan.window("shift", numbers, periods=length - 1 - ahead - n) for n in range(length)
        ]

        def total(term: Any) -> Column:
            terms = [plan.apply(term, *pair) for pair in zip(rows, weights, strict=True)]
            return plan.fold(operator.add, terms)

        result = total(lambda x, weight: x.fill_null(0.0) * weight)
        if is_mean:
            result = plan.apply(
                operator.truediv, result, total(lambda x, weight: x.is_not_null() * weight)
            )
        count, least = (
            total(lambda x, _: x.is_not_null().cast(int)),
            max(self._shape["min_periods"], 1),
        )
        return plan.apply(lambda x, count: when(count >= least).then(x), result, count)

    def sum(self, numeric_only: bool = False, **shape: Any) -> R:  # type: ignore[override]
        """The weighted sum of each window. The keywords go to scipy's window."""
        return self._each(lambda one: self._weighted(one, False, shape), numeric_only)

    def mean(self, numeric_only: bool = False, **shape: Any) -> R:  # type: ignore[override]
        """The weighted mean of each window. The keywords go to scipy's window."""
        return self._each(lambda one: self._weighted(one, True, shape), numeric_only)
