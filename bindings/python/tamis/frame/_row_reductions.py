"""Reductions across the columns: of each row, and of all cells together."""

from __future__ import annotations

import datetime
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from tamis.expr import Expr, when
from tamis.frame import _casts, _dtypes, _gaps, _in_memory, _kinds, _objects, _reductions
from tamis.frame._categories import decoded
from tamis.frame._elementwise import choose
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._stacking import EndToEnd


def _alike(plan: Plan) -> list[Column]:
    """The columns, ready to be compared or stacked: among numbers, booleans are numbers."""
    columns = [decoded(plan, _objects.narrowed(plan, one)) for one in plan.columns]
    if not any(_kinds.guessed_kind(one) in _kinds.NUMBERS for one in columns):
        return columns
    return [
        plan.apply(lambda x: x.cast(int), one) if _dtypes.is_boolean(one) else one
        for one in columns
    ]


def cells(plan: Plan, by_row: bool = False) -> Plan:
    """One column of all the values. `by_row`, each is labelled with the position of its row."""
    if not plan.columns:
        return plan.slice(0, 0).single(plan.literal(float("nan")))
    columns = _alike(plan)
    stacked = EndToEnd([plan] * len(columns))
    index = [stacked.column([plan.position()] * len(columns))] if by_row else []
    return stacked.plan([]).replace(index=index).single(stacked.column(columns))


def reduced(plan: Plan, function: str, **options: Any) -> Column:
    """A reduction of each row. The usual ones are expressions, and the rest group the cells."""
    _reductions.require_aggregate(function)
    options = _reductions.AGGREGATES[function] | options
    if not plan.columns:
        return plan.literal(_OF_NOTHING.get(function, float("nan")))
    has_times = not {"datetime", "timedelta"}.isdisjoint(map(_kinds.guessed_kind, plan.columns))
    if function in ("any", "all"):
        result = _any_or_all(plan, function, **options)
    elif function == "count":
        result = _count(plan)
    elif function in ("idxmin", "idxmax"):
        result = _label_of_best(plan, function, **options)
    elif function in ("sum", "prod", "min", "max") or (
        function in ("mean", "var", "std", "sem") and not has_times
    ):
        result = _folded(plan, function, **options)
    else:
        long = cells(plan, by_row=True)
        groups = long.group(long.index)
        found = _reductions.aggregate(long, long.index, groups, function, *long.columns, **options)
        result = plan.lookup([plan.position()], groups, found)
    return result.named(options.get("q"))


_OF_NOTHING = {"sum": 0.0, "prod": 1.0, "count": 0, "nunique": 0, "any": False, "all": True}


def _combined(
    plan: Plan,
    how: Callable[[Expr, Expr], Expr],
    each: Callable[[Expr], Expr],
    columns: Sequence[Column],
) -> Column:
    return plan.fold(how, [plan.apply(each, column) for column in columns])


def _count(plan: Plan) -> Column:
    return _combined(plan, operator.add, lambda x: x.is_not_null().cast(int), plan.columns)


def _any_or_all(plan: Plan, function: str, skipna: bool) -> Column:
    def truth(column: Column) -> Column:
        if not skipna and not _dtypes.is_nullable(column):
            return _casts.to_bool(plan, column)
        found = _casts.truth(plan, column)
        if function == "all":
            return found
        return plan.apply(lambda test, x: test & x.is_not_null(), found, column)

    join = operator.and_ if function == "all" else operator.or_
    result = plan.fold(join, list(map(truth, plan.columns)))
    if not skipna and (masked := list(filter(_dtypes.is_nullable, plan.columns))):
        # `pd.NA` leaves the answer open, unless another value settles it.
        is_open = _combined(plan, operator.or_, Expr.is_null, masked)
        result = plan.apply(
            lambda x, test: when(~test | (x == (function == "any"))).then(x), result, is_open
        )
    return result._replace(dtype=_dtypes.nullable(*plan.columns))


def _extreme(plan: Plan, function: str, columns: Sequence[Column]) -> Column:
    beats = operator.lt if function == "min" else operator.gt
    return plan.fold(lambda a, b: choose(beats(b, a) | a.is_null(), b, a), columns)


def _total(plan: Plan, columns: Sequence[Column]) -> Column:
    kinds = set(map(_kinds.guessed_kind, columns))
    if kinds == {"text"}:
        for text in columns:
            _kinds.require_no_numbers_as_text(plan, text, "sum")
        return _combined(plan, operator.add, lambda x: x.fill_null(""), columns)
    zero = datetime.timedelta() if kinds == {"timedelta"} else 0
    return _combined(plan, operator.add, lambda x: (x + zero).fill_null(zero), columns)


def _folded(plan: Plan, function: str, skipna: bool, min_count: int = 0, ddof: int = 1) -> Column:
    plan = plan.map_columns(_gaps.settled)
    columns, present = _alike(plan), _count(plan)
    if function in ("min", "max"):
        result = _extreme(plan, function, columns)
    elif function == "prod":
        result = _combined(plan, operator.mul, lambda x: (x + 0).fill_null(1), columns)
    else:
        result = _total(plan, columns)
    if function in ("mean", "var", "std", "sem"):
        result = plan.apply(operator.truediv, result, present)
    if function in ("var", "std", "sem"):
        distances = [plan.apply(operator.sub, one, result) for one in columns]
        squares = _combined(plan, operator.add, lambda x: (x * x).fill_null(0), distances)
        result = plan.apply(functools.partial(_spread, function, ddof), squares, present)
    if least := max(min_count, 0 if skipna else len(columns)):
        result = plan.apply(lambda x, n: when(n >= least).then(x), result, present)
    return _dtypes.promote_dtype(plan, result, *plan.columns, is_total=function in ("sum", "prod"))


def _spread(function: str, ddof: int, squares: Expr, count: Expr) -> Expr:
    variance = when(count > ddof).then(squares / (count - ddof))
    return {"var": variance, "std": variance**0.5, "sem": (variance / count) ** 0.5}[function]


def _label_of_best(plan: Plan, function: str, skipna: bool) -> Column:
    """The label of the first column that has each row's least or greatest value."""
    columns = _alike(plan)
    best = _extreme(plan, function[3:], columns)
    places = [
        plan.apply(lambda x, top, at: when(x == top).then(at), one, best, at)
        for at, one in enumerate(columns)
    ]
    names = _in_memory.of_lists(plan.session, [labels(plan.columns)])
    names = names.replace(index=[names.position()])
    # On the table of labels, the check goes wherever the result does.
    misfits = plan.where(operator.lt, _count(plan), 1 if skipna else len(columns))
    message = f"{function} found {'only nulls' if skipna else 'a null'} in a row"
    names = names.raise_if_any(misfits, "ValueError", message)
    return plan.lookup([plan.fold(Expr.fill_null, places)], names, names.columns[0])
