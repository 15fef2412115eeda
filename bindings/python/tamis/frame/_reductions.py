"""Aggregates of groups, of whole columns, and of each row."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, when
from tamis.frame import _casts, _dtypes, _kinds, _run
from tamis.frame._arguments import is_list_like, unsupported
from tamis.frame._elementwise import choose
from tamis.frame._plan import NULLABLE, Column, Plan

if TYPE_CHECKING:
    import pandas as pd

#: Each aggregate, and its options with their defaults.
AGGREGATES: dict[str, dict[str, Any]] = {
    "size": {},
    "count": {},
    "nunique": {"dropna": True},
    "sum": {"skipna": True, "min_count": 0},
    "prod": {"skipna": True, "min_count": 0},
    "mean": {"skipna": True},
    "min": {"skipna": True},
    "max": {"skipna": True},
    "std": {"skipna": True, "ddof": 1},
    "var": {"skipna": True, "ddof": 1},
    "median": {"skipna": True},
    "quantile": {"q": 0.5},
    "first": {"skipna": True},
    "last": {"skipna": True},
    "any": {"skipna": True},
    "all": {"skipna": True},
    "idxmin": {},
    "idxmax": {},
}
#: Those that count or name rows, and so do not take a dtype from the values.
_OF_ROWS = ("size", "count", "nunique", "idxmin", "idxmax")


def require_aggregate(function: Any) -> None:
    if not isinstance(function, str) or function not in AGGREGATES:
        unsupported(f"the aggregate {function!r}", f"name one of {', '.join(AGGREGATES)}")


def aggregate(
    plan: Plan, keys: Sequence[Column], groups: Plan, function: str, column: Column, **options: Any
) -> Column:
    """A function of `column` for each of `groups`, which are `plan` grouped by `keys`."""
    require_aggregate(function)
    options = AGGREGATES[function] | options
    if is_list_like(options.get("q")):
        unsupported("a list of quantiles")
    if not 0 <= options.get("q", 0) <= 1:
        raise ValueError("percentiles should all be in the interval [0, 1]")
    if function == "nunique":
        distinct = groups.aggregate("nunique", column)
        if options["dropna"]:
            return distinct
        has_null = groups.aggregate("any", plan.apply(Expr.is_null, column))
        return groups.apply(operator.add, distinct, has_null)
    if function in ("idxmin", "idxmax"):
        if len(plan.index) > 1:
            unsupported(f"{function} with a MultiIndex")
        valueless = groups.where(operator.eq, groups.aggregate("count", column), 0)
        where = "a group of " if keys else ""
        message = f"{function} found only nulls, or no rows, in {where}{column.label!r}"
        checked = groups.raise_if_any(valueless, "ValueError", message)
        best = plan.lookup(keys, checked, groups.aggregate(function[3:], column))
        label = plan.apply(lambda x, b, at: when(x == b).then(at), column, best, *plan.row_labels)
        return groups.aggregate("first", label)
    if function in ("first", "last"):
        plan.require_order(function)
    if function in ("first", "last", "any", "all") and not options["skipna"]:
        unsupported(f"{function} with skipna=False")
    if function in ("any", "all") and _kinds.guessed_kind(column) == "text":
        _kinds.require_no_spelling_of(plan, column, [0], function)
    result = groups.aggregate(function, column, **options)
    if function in ("sum", "prod"):
        return _dtypes.of_total(groups, result, column, in_groups=bool(keys))
    if function in ("mean", "std", "var", "median"):
        return _dtypes.of_statistic(groups, result, column)
    is_masked = keys and _dtypes.is_nullable(column) and _kinds.guessed_kind(column) != "text"
    return result._replace(dtype=column.dtype) if is_masked else result


def of_columns(plan: Plan, ndim: int, function: str, **options: Any) -> Any:
    """A scalar for a Series, and a pandas Series for a DataFrame."""
    import pandas as pd

    whole = plan.group()
    results = [aggregate(plan, (), whole, function, one, **options) for one in plan.columns]
    found = _run.scalars(whole, results)
    if ndim == 1:
        return found[0]
    name, dtype = options.get("q"), None if found else float
    is_masked = _dtypes.is_nullable(*plan.columns) and function not in _OF_ROWS
    if is_masked and _kinds.are_numbers(*map(_kinds.guessed_kind, results)):
        found = pd.array(found)
    return pd.Series(found, index=_run.column_index(plan), name=name, dtype=dtype)


def quantiles(plan: Plan, ndim: int, points: Sequence[float]) -> Any:
    import pandas as pd

    whole = plan.group()
    asked = [(one, point) for one in plan.columns for point in points]
    results = [aggregate(plan, (), whole, "quantile", one, q=q) for one, q in asked]
    found = iter(_run.scalars(whole, results))
    index = pd.Index(points, dtype=float)
    parts = [
        pd.Series([next(found) for _ in points], index, name=one.label) for one in plan.columns
    ]
    return _gathered(plan, ndim, parts)


def several(plan: Plan, ndim: int, functions: Any) -> Any:
    """`agg` with a list of names, or a dict of them by column."""
    import pandas as pd

    by_column = isinstance(functions, dict)
    if by_column and ndim == 1:
        unsupported("Series.agg with a dict")
    columns = plan.find(functions) if by_column else plan.columns
    asked = [functions[one.label] if by_column else functions for one in columns]
    names = [list(given) if is_list_like(given) else [given] for given in asked]
    whole = plan.group()
    results = [
        aggregate(plan, (), whole, name, one)
        for one, some in zip(columns, names, strict=True)
        for name in some
    ]
    found = iter(_run.scalars(whole, results))
    if not any(map(is_list_like, asked)):
        return pd.Series(list(found), index=_run.column_index(plan.with_columns(columns)))
    parts = [
        pd.Series([next(found) for _ in some], index=some, name=one.label)
        for one, some in zip(columns, names, strict=True)
    ]
    return _gathered(plan, ndim, parts)


def _gathered(plan: Plan, ndim: int, parts: Sequence[pd.Series]) -> Any:
    """Results of pandas, one for each of some columns, in the shape of the frame."""
    import pandas as pd

    if ndim == 1:
        return parts[0]
    return pd.concat(parts, axis=1).rename_axis(columns=list(plan.column_names))


def of_rows(plan: Plan, function: str, skipna: bool = True, min_count: int = 0, **_: Any) -> Column:
    """A reduction of each row."""
    if not plan.columns:
        unsupported(f"{function} across no columns")

    def each(build: Any) -> list[Column]:
        return [plan.apply(build, column) for column in plan.columns]

    if function in ("any", "all"):
        is_masked = _dtypes.is_nullable(*plan.columns)
        if is_masked and not skipna:
            unsupported(f"{function} across nullable dtypes with skipna=False")
        truths = [_casts.truth(plan, column) for column in plan.columns]
        if function == "any" and skipna:
            pairs = zip(truths, plan.columns, strict=True)
            truths = [plan.apply(lambda truth, x: truth & x.is_not_null(), *pair) for pair in pairs]
        result = plan.fold(operator.and_ if function == "all" else operator.or_, truths)
        return result._replace(dtype=NULLABLE if is_masked else None)
    present = plan.fold(operator.add, each(lambda x: x.is_not_null().cast(int)))
    if function == "count":
        return present
    if function in ("min", "max"):
        beats = operator.lt if function == "min" else operator.gt
        result = plan.fold(lambda a, b: choose(beats(b, a) | a.is_null(), b, a), plan.columns)
    elif function == "prod":
        result = plan.fold(operator.mul, each(lambda x: (x + 0).fill_null(1)))
    elif function in ("sum", "mean"):
        result = plan.fold(operator.add, each(lambda x: (x + 0).fill_null(0)))
        if function == "mean":
            result = plan.apply(operator.truediv, result, present)
    else:
        unsupported(f"{function} with axis=1")
    least = max(min_count, 0 if skipna else len(plan.columns))
    if least:
        result = plan.apply(lambda x, n: when(n >= least).then(x), result, present)
    return _dtypes.promote_dtype(plan, result, *plan.columns, is_total=function in ("sum", "prod"))
