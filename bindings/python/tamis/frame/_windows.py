"""Functions of the rows in order, for frames and groups alike."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tamis.expr import Expr, when
from tamis.frame import _categories, _dtypes, _gaps, _kinds
from tamis.frame._arguments import (
    check_choice,
    is_list_like,
    unsupported,
)
from tamis.frame._elementwise import choose
from tamis.frame._plan import INTS_AS_FLOATS, NULLABLE, Column, Plan

#: Makes a column from a plan, one of its columns, and the keys that part its rows into groups.
Step = Callable[[Plan, Column, Sequence[Column]], Column]


def _native_step(function: str, **options: Any) -> Step:
    return lambda plan, column, keys: plan.window(function, column, keys, **options)


def _shift(periods: Any) -> Step:
    if is_list_like(periods):
        unsupported(f"periods={periods!r}")
    return _native_step("shift", periods=operator.index(periods))


def with_gaps(column: Column, periods: int) -> Column:
    """A shift always leaves a null, for which pandas makes floats of integers."""
    has_gaps = periods and column.dtype is None and _kinds.guessed_kind(column) == "int"
    return column._replace(dtype=INTS_AS_FLOATS) if has_gaps else column


def check_limit(limit: int | None, area: str | None = None) -> None:
    """Of the arguments that say which nulls to fill."""
    check_choice("limit_area", area, None, "inside", "outside")
    if limit is not None and (not hasattr(limit, "__index__") or limit < 1):
        raise ValueError("limit must be an integer greater than 0")


def rows_to_value(plan: Plan, function: str, column: Column, keys: Sequence[Column] = ()) -> Column:
    """How many rows away the value is that "ffill" or "bfill" would take. Null if there is none."""
    here = plan.position(keys)
    marked = plan.apply(lambda at, x: when(x.is_not_null()).then(at), here, column)
    return plan.apply(lambda at, found: abs(at - found), here, plan.window(function, marked, keys))


def fill(function: str, limit: int | None = None, area: str | None = None) -> Step:
    """For "ffill" or "bfill"."""
    check_limit(limit, area)

    def step(plan: Plan, column: Column, keys: Sequence[Column]) -> Column:
        def only(test: Column) -> Column:
            return plan.apply(choose, test, filled, column)

        filled = column.with_value(plan.window(function, column, keys).value)
        if limit is not None:
            filled = only(
                plan.apply(operator.le, rows_to_value(plan, function, column, keys), limit)
            )
        if area is not None:
            beyond = rows_to_value(plan, "bfill" if function == "ffill" else "ffill", column, keys)
            filled = only(
                plan.apply(Expr.is_not_null if area == "inside" else Expr.is_null, beyond)
            )
        return column.with_value(filled.value)

    return step


def cumulative(function: str, skipna: bool) -> Step:
    def step(plan: Plan, column: Column, keys: Sequence[Column]) -> Column:
        def running(values: Column) -> Column:
            return plan.window(function, values, keys, skipna=skipna)

        if function in ("cummin", "cummax"):
            return column.with_value(_categories.picked(plan, plan, column, running).value)
        return _dtypes.of_total(plan, running(column), column, in_groups=bool(keys))

    return step


def rank(method: str, ascending: bool, na_option: str, pct: bool, keeps_na: bool) -> Step:
    """With `keeps_na`, the ranks of a nullable dtype have one too. A DataFrame's never do."""
    check_choice("method", method, "average", "min", "max", "first", "dense")
    check_choice("na_option", na_option, "keep", "top", "bottom")
    ranks = _native_step("rank", method=method, ascending=ascending, na_option=na_option, pct=pct)

    def step(plan: Plan, column: Column, keys: Sequence[Column]) -> Column:
        result = ranks(plan, _categories.sortable(plan, column), keys)
        if not keeps_na or not _dtypes.is_nullable(column):
            return result
        is_text = _kinds.guessed_kind(column) == "text"
        if not (keys or is_text or pct or method == "average"):
            result = plan.apply(lambda x: x.cast("uint64"), result)
        return result if keys and is_text else result._replace(dtype=NULLABLE)

    return step


def shift(periods: int, fill_value: Any) -> Step:
    move = _shift(periods)

    @functools.cache
    def is_new(plan: Plan, *keys: Column) -> Column:
        return plan.apply(Expr.is_null, move(plan, plan.position(), keys))

    def step(plan: Plan, column: Column, keys: Sequence[Column]) -> Column:
        moved = move(plan, column, keys)
        if fill_value is None:
            result = with_gaps(column.with_value(moved.value), periods)
            return _gaps.noted(plan, result) if _dtypes.is_boolean(column) else result
        new = _kinds.coerce_literal(plan, column, fill_value)
        filled = plan.apply(choose, is_new(plan, *keys), new, moved)
        return _dtypes.after_replacement(plan, filled, column, new)

    return step


def several_shifts(plan: Plan, periods: Iterable[int], fill_value: Any, suffix: str | None) -> Plan:
    """Each column shifted by each of the periods, which its label then ends with."""
    return plan.with_columns(
        shift(count, fill_value)(plan, one, ()).named(
            f"{0 if one.label is None else one.label}{suffix or ''}_{count}"
        )
        for count in periods
        for one in plan.columns
    )


def growth(now: Expr, then: Expr) -> Expr:
    return now / then - 1


def diff(periods: int) -> Step:
    return _against_earlier(periods, operator.sub)


def pct_change(periods: int) -> Step:
    return _against_earlier(periods, growth)


def _differ(now: Expr, then: Expr) -> Expr:
    return when(now.is_not_null() & then.is_not_null()).then(now != then)


def _against_earlier(periods: int, build: Callable[[Expr, Expr], Expr]) -> Step:
    move = _shift(periods)

    def step(plan: Plan, column: Column, keys: Sequence[Column]) -> Column:
        own = _dtypes.numpy_name(column)
        if own == "bool":
            if build is not operator.sub:
                unsupported("the relative change of booleans", "use astype(int)")
            changed = plan.apply(_differ, column, move(plan, column, keys))
            return column.with_value(changed.value)
        result = plan.apply(build, column, move(plan, column, keys))
        if _dtypes.is_nullable(column):
            return _dtypes.promote_dtype(plan, result, column)
        if own in ("uint8", "uint16", "uint32", "uint64") and not keys:
            # Where pandas wraps around, this raises.
            result = _dtypes.promote_dtype(plan, result, column)
        if own in ("int8", "int16") and build is operator.sub:
            return plan.apply(lambda x: x.cast("float32"), result)
        if own == "uint64":
            result = plan.apply(lambda x: x.cast(float), result)
        return with_gaps(_dtypes.of_statistic(plan, result, column), periods)

    return step
