"""Aggregates of groups and of whole columns."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, call, when
from tamis.frame import _casts, _categories, _dtypes, _gaps, _kinds, _objects, _positions, _run
from tamis.frame._arguments import check_choice, is_list_like, unsupported
from tamis.frame._constants import python_scalar
from tamis.frame._plan import ARROW, OBJECT, Column, Plan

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
    "sem": {"skipna": True, "ddof": 1},
    "skew": {"skipna": True},
    "kurt": {"skipna": True},
    "median": {"skipna": True},
    "quantile": {"q": 0.5, "interpolation": "linear"},
    "first": {"skipna": True},
    "last": {"skipna": True},
    "any": {"skipna": True},
    "all": {"skipna": True},
    "idxmin": {"skipna": True},
    "idxmax": {"skipna": True},
}
#: For each interpolation that picks a value: how the quantile's place is rounded.
_ROUNDINGS = {"lower": "floor", "higher": "ceil", "nearest": "rint"}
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
    if function in ("any", "all"):
        return _any_or_all(plan, keys, groups, function, column, options["skipna"])
    if column.mixed and function not in ("size", "count", "nunique", "first", "last"):
        column = column.mixed.of_one_type(plan, column, function)._replace(dtype=OBJECT)
    if function == "nunique":
        distinct = groups.aggregate("nunique", column)
        if options["dropna"]:
            return distinct
        return groups.apply(operator.add, distinct, _has_null(plan, groups, column))
    if function in ("idxmin", "idxmax"):
        if len(plan.index) > 1:
            unsupported(f"{function} of groups with a MultiIndex")
        return _label_of_best(plan, keys, groups, function, column, options["skipna"])
    if function == "sum" and _is_text(plan, column):
        return _joined(plan, groups, column, **options)
    if function in ("sum", "prod"):
        result = groups.aggregate(function, column, **options)
        return _dtypes.of_total(groups, result, column, in_groups=bool(keys))
    if function in ("std", "sem"):
        result = _spread(plan, groups, function, column, options)
        is_of_objects = _dtypes.holds_objects(column)
        return result if is_of_objects else _dtypes.of_statistic(groups, result, column)
    if function in ("mean", "var", "median", "skew", "kurt"):
        return _dtypes.of_statistic(groups, groups.aggregate(function, column, **options), column)
    if function == "quantile":
        result = _quantile(plan, keys, groups, column, **options)
    elif function in ("min", "max"):
        result = _categories.picked(
            plan, groups, column, lambda one: groups.aggregate(function, one, **options)
        )
    elif function in ("first", "last"):
        result = _at_end(plan, groups, function, column, options["skipna"])
    else:
        result = groups.aggregate(function, column)
    return _masked_in_groups(result, column, keys)


def _masked_in_groups(result: Column, column: Column, keys: Sequence[Column]) -> Column:
    is_masked = keys and _dtypes.is_nullable(column) and _kinds.guessed_kind(column) != "text"
    return result._replace(dtype=column.dtype) if is_masked else result


def _has_null(plan: Plan, groups: Plan, column: Column) -> Column:
    return groups.aggregate("any", plan.apply(Expr.is_null, column))


def _is_text(plan: Plan, column: Column) -> bool:
    is_likely = column.categories is None and not column.period
    is_likely = is_likely and _kinds.guessed_kind(column) == "text"
    return is_likely and _kinds.exact_kind(plan, column) == "text"


def _joined(plan: Plan, groups: Plan, text: Column, skipna: bool, min_count: int) -> Column:
    """The sum of text."""
    plan.require_order("the sum of text")
    _kinds.require_no_numbers_as_text(plan, text, "sum")

    def build(items: Expr, count: Expr) -> Expr:
        is_complete = count >= (min_count if skipna else items.list.len())
        return when(is_complete & (count >= min_count)).then(items.list.join(""))

    found = groups.apply(build, groups.aggregate("list", text), groups.aggregate("count", text))
    return found._replace(dtype=text.dtype)


def _spread(
    plan: Plan, groups: Plan, function: str, column: Column, options: Mapping[str, Any]
) -> Column:
    """The standard deviation, or that of the mean. Of times it is a timedelta."""
    is_time = _kinds.guessed_kind(column) in ("datetime", "timedelta")
    unit = getattr(_run.types(plan, [column])[0], "unit", None) if is_time else None
    if unit:
        column = plan.apply(lambda x: x.cast(int), column)
    found = groups.aggregate("std", column, **options)
    if function == "sem":
        found = groups.apply(lambda x, n: x / n**0.5, found, groups.aggregate("count", column))
    if unit:
        return groups.apply(
            lambda x: call("truncate", x).cast(int).cast(f"duration[{unit}]"), found
        )
    return found


def _at_end(plan: Plan, groups: Plan, function: str, column: Column, skipna: bool) -> Column:
    """The first or the last value."""
    plan.require_order(function)
    found = groups.aggregate(function, column)
    if skipna:
        return found
    is_there = groups.aggregate(function, plan.apply(Expr.is_not_null, column))
    kept = groups.apply(lambda x, test: when(test).then(x), found, is_there)
    return found.with_value(kept.value)


def _any_or_all(
    plan: Plan, keys: Sequence[Column], groups: Plan, function: str, column: Column, skipna: bool
) -> Column:
    if column.mixed:
        column = _objects.mapped(plan, column, bool)
    if _kinds.guessed_kind(column) == "text":
        _kinds.require_no_spelling_of(plan, column, [0], function)
    if skipna:
        return _masked_in_groups(groups.aggregate(function, column), column, keys)
    if not _dtypes.is_nullable(column):
        return groups.aggregate(function, _casts.to_bool(plan, column))
    # `pd.NA` leaves the answer open, unless another value settles it.
    found = groups.apply(
        lambda x, has_null: when(~has_null | (x == (function == "any"))).then(x),
        groups.aggregate(function, column),
        _has_null(plan, groups, column),
    )
    return found._replace(dtype=column.dtype)


def _label_of_best(
    plan: Plan, keys: Sequence[Column], groups: Plan, function: str, column: Column, skipna: bool
) -> Column:
    """`idxmin` or `idxmax`, with an index of one level."""
    column = _categories.sortable(plan, column)
    best = groups.aggregate(function[3:], column, skipna=skipna)
    message = _no_best(function, f"{'a group of ' if keys else ''}{column.label!r}", skipna)
    checked = groups.raise_if_any(groups.where(Expr.is_null, best), "ValueError", message)
    is_best = plan.apply(operator.eq, column, plan.lookup(keys, checked, best))
    [level] = plan.row_labels
    own, is_there = (
        groups.aggregate("first", plan.apply(lambda x, test: when(test).then(x), one, is_best))
        for one in (level, plan.apply(Expr.is_not_null, level))
    )
    # The label of the first such row may be null, which "first" passes over.
    found = groups.apply(lambda x, test: when(test).then(x), own, is_there).named(column.label)
    return found if found.mixed else found._replace(dtype=level.dtype)


def _quantile(
    plan: Plan,
    keys: Sequence[Column],
    groups: Plan,
    column: Column,
    q: Any,
    interpolation: str,
) -> Column:
    check_choice("interpolation", interpolation, "linear", "midpoint", *_ROUNDINGS)
    if is_list_like(q):
        unsupported("a list of quantiles")
    if not 0 <= q <= 1:
        raise ValueError("percentiles should all be in the interval [0, 1]")
    if interpolation == "linear":
        return groups.aggregate("quantile", column, q=q)
    rank = plan.window(
        "rank", column, keys, method="min", ascending=True, na_option="keep", pct=False
    )
    count = plan.broadcast("count", column, keys)

    def neighbour(rounding: str) -> Column:
        """The value at the quantile's place, once that is rounded."""

        def build(x: Expr, rank: Expr, count: Expr) -> Expr:
            return when(rank - 1 <= call("math", rounding, (count - 1) * q)).then(x)

        below = plan.apply(build, column, rank, count)
        return groups.aggregate("max", column.with_value(below.value))

    if interpolation != "midpoint":
        return neighbour(_ROUNDINGS[interpolation])
    return groups.apply(lambda a, b: a + (b - a) / 2, neighbour("floor"), neighbour("ceil"))


def _scalars(plan: Plan, asked: Sequence[tuple[Column, str, Mapping[str, Any]]]) -> list[Any]:
    """Aggregates of whole columns, each with its options, in one run."""
    whole = plan.group()
    asked = [(_gaps.beyond(plan, one), name, options) for one, name, options in asked]
    results = [aggregate(plan, (), whole, name, one, **options) for one, name, options in asked]
    # Integers with a null are floats in pandas, and so are their sum and their extremes.
    unsure = {
        at: _has_null(plan, whole, one)
        for at, (one, name, _) in enumerate(asked)
        if name in ("sum", "prod", "min", "max") and _dtypes.is_plain_integer(one)
    }
    found = _run.scalars(whole, [*results, *unsure.values()])
    for at in itertools.compress(unsure, found[len(results) :]):
        if abs(found[at]) <= 2**53:
            found[at] = found[at] * 1.0
    return found[: len(results)]


def _top_label(plan: Plan, function: str, column: Column, skipna: bool = True) -> Any:
    """`idxmin` or `idxmax` of one whole column, for which the first row of a sort is quickest."""
    key = _categories.sortable(plan, _objects.narrowed(plan, column))
    top = plan.sort([key], [function == "idxmin"], nulls_first=not skipna).slice(0, 1)
    found = _run.row_index(top.where(Expr.is_not_null, key))
    if found.empty:
        raise ValueError(_no_best(function, repr(column.label), skipna))
    return found[0] if plan.first_number is None else int(found[0])


def _no_best(function: str, where: str, skipna: bool) -> str:
    return f"{function} found {'only nulls' if skipna else 'a null'}, or no rows, in {where}"


def of_columns(plan: Plan, ndim: int, function: str, **options: Any) -> Any:
    """A scalar for a Series, and a pandas Series for a DataFrame."""
    import pandas as pd

    found: Any
    if function in ("idxmin", "idxmax") and (ndim == 1 or len(plan.index) > 1):
        found = [_top_label(plan, function, one, **options) for one in plan.columns]
    else:
        found = _scalars(plan, [(one, function, options) for one in plan.columns])
    if ndim == 1:
        return int(found[0]) if function == "nunique" else found[0]
    dtype: Any = None if found else bool if function in ("any", "all") else float
    if function not in _OF_ROWS:
        found = in_dtype_of(found, *plan.columns)
        is_object = _dtypes.holds_objects(*plan.columns) and function not in ("any", "all")
        dtype = object if is_object else dtype
    return pd.Series(found, index=_run.column_index(plan), name=options.get("q"), dtype=dtype)


def in_dtype_of(found: list[Any], *columns: Column) -> Any:
    """Numbers that come of nullable columns, as such an array. Any other results stay a list."""
    import pandas as pd

    are_numbers = all(_kinds.of_scalar(one) in (*_kinds.NUMBERS, "bool", "null") for one in found)
    if not (_dtypes.is_nullable(*columns) and are_numbers and found):
        return found
    array = pd.array(list(map(python_scalar, found)))
    if _dtypes.nullable(*columns) is not ARROW:
        return array
    import pyarrow as pa

    return pd.arrays.ArrowExtensionArray(pa.array(array))


def quantiles(plan: Plan, ndim: int, points: Sequence[float], interpolation: str) -> Any:
    import pandas as pd

    options = [{"q": point, "interpolation": interpolation} for point in points]
    found = iter(_scalars(plan, [(one, "quantile", q) for one in plan.columns for q in options]))
    index = pd.Index(points, dtype=float)

    def part(column: Column) -> pd.Series:
        own = pd.Series(
            in_dtype_of([next(found) for _ in points], column), index, name=column.label
        )
        # Nullable integers stay so, if all the quantiles are whole.
        is_whole = _dtypes.is_nullable(column) and _kinds.guessed_kind(column) == "int"
        return own.convert_dtypes() if is_whole and column.dtype is not ARROW else own

    return _gathered(plan, ndim, list(map(part, plan.columns)))


def _gathered(plan: Plan, ndim: int, parts: Sequence[pd.Series]) -> Any:
    """Results of pandas, one for each of some columns, in the shape of the frame."""
    import pandas as pd

    if ndim == 1:
        return parts[0]
    return pd.concat(parts, axis=1).rename_axis(columns=list(plan.column_names))


def rows_at_quantiles(plan: Plan, q: Any, interpolation: str) -> Any:
    """The row at each quantile, once the rows are sorted by all the columns."""
    import numpy as np

    check_choice("interpolation", interpolation, *_ROUNDINGS)
    points = np.atleast_1d(q).astype(float)
    if not ((points >= 0) & (points <= 1)).all():
        raise ValueError("percentiles should all be in the interval [0, 1]")
    places = getattr(np, _ROUNDINGS[interpolation])(points * (_run.count(plan) - 1))
    rows = _run.to_pandas(_positions.take(plan.sort(plan.columns), places.astype(int)))
    rows.index = points
    return rows if np.ndim(q) else rows.iloc[0]
