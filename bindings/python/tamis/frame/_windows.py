"""Functions of the rows in order, for frames and groups alike."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, Generic, NoReturn, Protocol, TypeVar

from tamis.expr import Expr
from tamis.frame import _dtypes, _kinds
from tamis.frame._arguments import (
    KeywordOptions,
    check_choice,
    is_list_like,
    no_attribute,
    only_defaults,
    unsupported,
)
from tamis.frame._assignment import NoNewAttributes
from tamis.frame._base import FrameBase
from tamis.frame._elementwise import choose
from tamis.frame._plan import INTS_AS_FLOATS, NULLABLE, Column, Plan
from tamis.frame._reductions import Reductions, aggregate_options

R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
#: Makes a column from a plan, one of its columns, and the keys that part its rows into groups.
Step = Callable[[Plan, Column, Sequence[Column]], Column]


class StepRunner(Protocol[R_co]):
    def __call__(self, step: Step, numeric_only: bool = False) -> R_co: ...


def _native_step(function: str, **options: Any) -> Step:
    return lambda plan, column, keys: plan.window(function, column, keys, **options)


def _shift(periods: Any) -> Step:
    if is_list_like(periods):
        unsupported(f"periods={periods!r}")
    return _native_step("shift", periods=operator.index(periods))


def _with_gaps(column: Column, periods: int) -> Column:
    """A shift always leaves a null, for which pandas makes floats of integers."""
    has_gaps = periods and column.dtype is None and "int" in str(column.guess())
    return column._replace(dtype=INTS_AS_FLOATS) if has_gaps else column


def _fill(function: str) -> Step:
    return lambda plan, column, keys: column.with_value(plan.window(function, column, keys).value)


class WindowFunctions(KeywordOptions, Generic[R]):
    """`cumsum`, `rank`, `shift` and the other methods that read a row's neighbours."""

    def _run_step(self, step: Step, numeric_only: bool = False) -> R:
        """Applies `step` to each column. The result has the rows of the frame."""
        raise NotImplementedError

    def _run_window_step(self, step: Step, numeric_only: bool = False) -> R:
        return self._run_step(step, numeric_only)

    def _cumulative(
        self, function: str, skipna: bool = True, numeric_only: bool = False, **options: Any
    ) -> R:
        only_defaults(function, options)

        def step(plan: Plan, column: Column, keys: Sequence[Column]) -> Column:
            result = plan.window(function, column, keys, skipna=skipna)
            if function in ("cummin", "cummax"):
                return column.with_value(result.value)
            return _dtypes.of_total(plan, result, column, in_groups=bool(keys))

        return self._run_step(step, numeric_only)

    def cumsum(self, **options: Any) -> R:
        return self._cumulative("cumsum", **options)

    def cumprod(self, **options: Any) -> R:
        return self._cumulative("cumprod", **options)

    def cummin(self, **options: Any) -> R:
        return self._cumulative("cummin", **options)

    def cummax(self, **options: Any) -> R:
        return self._cumulative("cummax", **options)

    def rank(
        self,
        *,
        method: str = "average",
        ascending: bool = True,
        na_option: str = "keep",
        pct: bool = False,
        numeric_only: bool = False,
        **options: Any,
    ) -> R:
        only_defaults("rank", options)
        check_choice("method", method, "average", "min", "max", "first", "dense")
        check_choice("na_option", na_option, "keep", "top", "bottom")
        rank = _native_step(
            "rank", method=method, ascending=ascending, na_option=na_option, pct=pct
        )
        is_frame = isinstance(self, FrameBase) and self.ndim == 2

        def step(plan: Plan, column: Column, keys: Sequence[Column]) -> Column:
            result = rank(plan, column, keys)
            if is_frame or not _dtypes.is_nullable(column):
                return result
            is_text = _kinds.guessed_kind(column) == "text"
            if not (keys or is_text or pct or method == "average"):
                result = plan.apply(lambda x: x.cast("uint64"), result)
            return result if keys and is_text else result._replace(dtype=NULLABLE)

        return self._run_step(step, numeric_only)

    def shift(self, periods: int = 1, *, fill_value: Any = None, **options: Any) -> R:
        only_defaults("shift", options)
        move = _shift(periods)

        def step(plan: Plan, column: Column, keys: Sequence[Column]) -> Column:
            moved = move(plan, column, keys)
            if fill_value is None:
                return _with_gaps(column.with_value(moved.value), periods)
            is_new = plan.apply(Expr.is_null, move(plan, plan.position(), keys))
            fill = _kinds.coerce_literal(plan, column, fill_value)
            return _dtypes.after_replacement(
                plan, plan.apply(choose, is_new, fill, moved), column, fill
            )

        return self._run_step(step)

    def _against_earlier(self, periods: int, build: Callable[[Expr, Expr], Expr]) -> R:
        move = _shift(periods)

        def step(plan: Plan, column: Column, keys: Sequence[Column]) -> Column:
            if _dtypes.is_boolean(column):
                unsupported("a difference of booleans", "use astype(int), or != shift()")
            result = plan.apply(build, column, move(plan, column, keys))
            own = str(column.guess())
            if _dtypes.is_nullable(column):
                return _dtypes.promote_dtype(plan, result, column)
            if own.startswith("uint") and not keys:
                # Where pandas wraps around, this raises.
                result = _dtypes.promote_dtype(plan, result, column)
            if own in ("int8", "int16") and build is operator.sub:
                return plan.apply(lambda x: x.cast("float32"), result)
            if own == "uint64":
                result = plan.apply(lambda x: x.cast(float), result)
            return _with_gaps(_dtypes.of_statistic(plan, result, column), periods)

        return self._run_step(step)

    def diff(self, periods: int = 1, **options: Any) -> R:
        only_defaults("diff", options)
        return self._against_earlier(periods, operator.sub)

    def pct_change(self, periods: int = 1, **options: Any) -> R:
        only_defaults("pct_change", options)
        return self._against_earlier(periods, lambda now, then: now / then - 1)

    def ffill(self, **options: Any) -> R:
        only_defaults("ffill", options)
        return self._run_step(_fill("ffill"))

    def bfill(self, **options: Any) -> R:
        only_defaults("bfill", options)
        return self._run_step(_fill("bfill"))

    def rolling(
        self, window: int, min_periods: int | None = None, center: bool = False, **options: Any
    ) -> Window[R]:
        """Windows of a number of rows."""
        only_defaults("rolling", options)
        if not hasattr(window, "__index__"):
            unsupported(f"a window of {window!r}", "give a number of rows")
        least = window if min_periods is None else min_periods
        if not 0 <= least <= window:
            raise ValueError(f"min_periods {least} must be from 0 to the window, {window}")
        return Window(self._run_window_step, window=int(window), min_periods=least, center=center)

    def expanding(self, min_periods: int = 1, **options: Any) -> Window[R]:
        """Windows of all the rows so far."""
        only_defaults("expanding", options)
        if min_periods < 0:
            raise ValueError("min_periods must be >= 0")
        return Window(self._run_window_step, window=None, min_periods=min_periods, center=False)


class Window(Reductions[R], NoNewAttributes):
    """What `rolling` and `expanding` give."""

    def __init__(self, along: StepRunner[R], **shape: Any) -> None:
        self._run_step = along
        self._shape = shape

    def _reduce(self, function: str, numeric_only: bool = False, **options: Any) -> R:
        if function not in vars(Reductions):
            unsupported(f"the window function {function!r}")
        ddof = options.pop("ddof", 1)
        only_defaults(function, options)
        return self._run_step(_native_step(function, ddof=ddof, **self._shape), numeric_only)

    def agg(self, func: str) -> R:
        aggregate_options(func, {})
        return self._reduce(func)

    aggregate = agg

    def __getitem__(self, key: Any) -> NoReturn:
        unsupported("selecting columns of a window", "select them before rolling or expanding")

    def __getattr__(self, name: str) -> Any:
        raise no_attribute("api.typing.Rolling", name)
