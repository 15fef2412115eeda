"""Functions of each row's values in the order of the columns, for `axis=1`."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from tamis.expr import Expr, lit, when
from tamis.frame import _dtypes, _kinds, _windows
from tamis.frame._arguments import check_choice, unsupported
from tamis.frame._elementwise import choose
from tamis.frame._plan import Column, Plan

_STEPS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "cumsum": operator.add,
    "cumprod": operator.mul,
    "cummin": lambda so_far, x: choose(x < so_far, x, so_far),
    "cummax": lambda so_far, x: choose(x > so_far, x, so_far),
}


def _alike(plan: Plan, what: str) -> list[Column]:
    """The columns in one type, as pandas has them once it has turned the frame on its side."""
    kinds = set(_kinds.of_columns(plan, plan.columns)) - {"null"}
    if kinds == set(_kinds.NUMBERS):
        return [
            _dtypes.promote_dtype(plan, plan.apply(lambda x: x.cast(float), one), *plan.columns)
            for one in plan.columns
        ]
    if len(kinds) > 1 or any(one.categories for one in plan.columns):
        unsupported(f"{what} across columns of different types", "select those of one type")
    return list(plan.columns)


def _relabelled(plan: Plan, columns: Sequence[Column]) -> Plan:
    return plan.with_columns(
        new.named(old.label) for old, new in zip(plan.columns, columns, strict=True)
    )


def cumulative(plan: Plan, function: str, skipna: bool) -> Plan:
    columns, step = _alike(plan, function), _STEPS[function]
    if function in ("cumsum", "cumprod"):
        columns = [plan.apply(lambda x: x + 0, one) for one in columns]

    def advance(so_far: Expr, x: Expr) -> Expr:
        if skipna:
            return (
                when(x.is_null())
                .then(so_far)
                .when(so_far.is_null())
                .then(x)
                .otherwise(step(so_far, x))
            )
        return when(x.is_not_null() & so_far.is_not_null()).then(step(so_far, x))

    totals = itertools.accumulate(columns, lambda so_far, x: plan.apply(advance, so_far, x))
    shown = (
        plan.apply(lambda total, x: when(x.is_not_null()).then(total), *pair)
        for pair in zip(totals, columns, strict=True)
    )
    return _relabelled(plan, [_dtypes.promote_dtype(plan, one, *plan.columns) for one in shown])


def carried(
    plan: Plan, columns: Sequence[Column], function: str, limit: int | None = None
) -> list[Column]:
    """For "ffill" or "bfill"."""
    if function == "bfill":
        return carried(plan, columns[::-1], "ffill", limit)[::-1]

    def latest(earlier: Column, own: Column) -> Column:
        return own.with_value(plan.apply(Expr.fill_null, own, earlier).value)

    if limit is None:
        return list(itertools.accumulate(columns, latest))
    return [
        carried(plan, columns[max(at - limit, 0) : at + 1], function)[-1]
        for at in range(len(columns))
    ]


def fill(plan: Plan, function: str, limit: int | None) -> Plan:
    return _relabelled(plan, carried(plan, _alike(plan, function), function, limit))


def shift(plan: Plan, periods: int, fill_value: Any) -> Plan:
    columns = list(plan.columns) if fill_value is None else _alike(plan, "shift with fill_value=")
    if not columns:
        return plan
    # The new columns are of the type of the one that they stand beside.
    beside = columns[0 if periods > 0 else -1]
    new = _windows.with_gaps(
        beside.with_value(plan.apply(lambda x: when(lit(False)).then(x), beside).value), 1
    )
    if fill_value is not None:
        new = _dtypes.after_replacement(
            plan, plan.apply(Expr.fill_null, new, fill_value), beside, fill_value
        )
    sources = (at - periods for at in range(len(columns)))
    return _relabelled(plan, [columns[at] if 0 <= at < len(columns) else new for at in sources])


def rank(plan: Plan, method: str, ascending: bool, na_option: str, pct: bool) -> Plan:
    check_choice("method", method, "average", "min", "max", "first", "dense")
    check_choice("na_option", na_option, "keep", "top", "bottom")
    columns = _alike(plan, "rank")

    def is_before(other: Expr, x: Expr) -> Expr:
        beats = other < x if ascending else other > x
        first, second = (other, x) if na_option == "top" else (x, other)
        return beats if na_option == "keep" else beats | (first.is_null() & second.is_not_null())

    def ties(other: Expr, x: Expr) -> Expr:
        return (other == x) | (other.is_null() & x.is_null())

    def count(test: Callable[[Expr, Expr], Expr], among: Sequence[Column], x: Column) -> Column:
        return plan.apply(
            lambda x, *others: _total([test(one, x).cast(int) for one in others]), x, *among
        )

    def is_ranked(x: Expr) -> Expr:
        return x.is_not_null() | (na_option != "keep")

    earlier_ties = [count(ties, columns[:at], one) for at, one in enumerate(columns)]
    # A dense rank counts only the first of equal values.
    weights = [
        plan.apply(
            lambda x, tied: (is_ranked(x) & ((tied == 0) | (method != "dense"))).cast(int), *pair
        )
        for pair in zip(columns, earlier_ties, strict=True)
    ]
    whole = plan.apply(lambda *others: _total(others), *weights) if pct and columns else 1

    def ranked(column: Column, earlier: Column) -> Column:
        def weigh(x: Expr, *others: Expr) -> Expr:
            pairs = zip(others[: len(columns)], others[len(columns) :], strict=True)
            return _total([is_before(one, x).cast(int) * weight for one, weight in pairs])

        def build(x: Expr, before: Expr, tied: Expr, earlier: Expr, whole: Expr) -> Expr:
            places = {"average": (tied + 1) / 2, "max": tied, "first": earlier + 1}
            return when(is_ranked(x)).then((before + places.get(method, 1)) / whole)

        before = plan.apply(weigh, column, *columns, *weights)
        return plan.apply(build, column, before, count(ties, columns, column), earlier, whole)

    return _relabelled(plan, list(map(ranked, columns, earlier_ties)))


def _total(numbers: Sequence[Expr]) -> Expr:
    """By halves, which keeps the expression shallow."""
    if len(numbers) < 2:
        return numbers[0] if numbers else lit(0)
    return _total(numbers[::2]) + _total(numbers[1::2])
