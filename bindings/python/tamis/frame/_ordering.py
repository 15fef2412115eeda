"""Choosing rows by their values, and putting them in order."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from tamis.expr import Expr
from tamis.frame import _align, _axes, _dtypes, _indexing, _keys, _kinds, _positions, _run
from tamis.frame._arguments import Keep, Ties, as_labels, check_choice, one_each, unsupported
from tamis.frame._categories import decoded
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import as_frame, as_series


def count_distinct_keys(plan: Plan, keys: Sequence[Column], dropna: bool) -> tuple[Plan, Column]:
    """The distinct keys and how often each occurs. A category counts even if it never does."""
    if all(key.categories is None for key in keys):
        groups = plan.group(keys, dropna=dropna)
        return groups, groups.aggregate("size").named("count")
    if len(keys) > 1 or not dropna or keys[0].categories is None:
        unsupported(
            "value_counts of categories with other columns or nulls", "use groupby().size()"
        )
    groups = plan.group([decoded(plan, keys[0])])
    counts = groups.aggregate("size").named("count")
    every = keys[0].categories.listing(plan)
    found = every.apply(Expr.fill_null, every.lookup(every.index, groups, counts), 0)
    return every.replace(index=[every.index[0].named(keys[0].label)]), found


def value_counts(
    plan: Plan, keys: Sequence[Column], normalize: bool, sort: bool, ascending: bool, dropna: bool
) -> Plan:
    groups, counts = count_distinct_keys(plan, keys, dropna)
    shown = counts
    if normalize:
        total = groups.broadcast("sum", counts)
        shown = groups.apply(operator.truediv, counts, total).named("proportion")
    return (groups.sort([counts], [ascending]) if sort else groups).single(shown)


def sort(
    plan: Plan, keys: Sequence[Column], ascending: Any, na_position: str, kind: str | None
) -> Plan:
    # A stable sort is a right answer for each kind.
    check_choice("kind", kind, None, "quicksort", "mergesort", "heapsort", "stable")
    check_choice("na_position", na_position, "first", "last")
    directions = one_each("ascending", ascending, keys)
    if any(_kinds.of_scalar(one) not in ("bool", "int") for one in directions):
        raise ValueError(f"ascending takes True or False, or a list of them, not {ascending!r}")
    return plan.sort(keys, directions, na_position == "first")


def levels_to_sort_by(plan: Plan, level: Any, ascending: Any, sort_remaining: bool) -> list[Column]:
    """The given levels of the index, and then the rest unless each has its own direction."""
    index = plan.row_labels
    order = [] if level is None else _axes.level_numbers(plan, level)
    if not order or (sort_remaining and not isinstance(ascending, Sequence)):
        order += [number for number in range(len(index)) if number not in order]
    return [index[number] for number in order]


def keyed(plan: Plan, keys: Sequence[Column], key: Callable[[Any], Any] | None) -> Sequence[Column]:
    """What a `key=` function makes of each column. Its result counts by position."""
    if key is None:
        return keys
    return [_align.positional_column(plan, key(as_series(plan, one))) for one in keys]


def columns_sorted(plan: Plan, by: Any, **how: Any) -> Plan:
    """The columns in the order of their values in the rows `by`, which this computes."""
    wanted = as_labels(by)
    rows = as_frame(_indexing.by_labels(plan, wanted)[0]).collect()
    order = rows.set_axis(range(rows.shape[1]), axis=1).sort_values(wanted, axis=1, **how).columns
    return plan.with_columns(plan.columns[at] for at in order)


def sample(plan: Plan, across: bool, weights: Any, **how: Any) -> Plan:
    """The rows or columns that pandas draws, which depend on how many there are."""
    import pandas as pd

    if across:
        drawn = _keys.numbered_columns(plan).sample(weights=_keys.computed(weights), **how)
        return _keys.with_columns_like(plan, drawn)
    if isinstance(weights, str) or hasattr(weights, "iloc"):
        column = plan.key(weights) if isinstance(weights, str) else _align.column(plan, weights)
        weights = as_series(plan, column)._without_labels().to_numpy(float, na_value=0)
    # A frame without columns, since only its length matters.
    drawn = pd.DataFrame(index=range(_run.count(plan))).sample(weights=weights, **how)
    return _positions.take(plan, drawn.index.to_numpy())


def is_monotonic(plan: Plan, column: Column, rising: bool) -> bool:
    """Whether there is no null, and no value out of order. It stops at the first that is."""
    if column.categories and column.has_own_order:
        column = column.categories.codes(plan, column)
    is_amiss, earlier = (
        operator.lt if rising else operator.gt,
        plan.window("shift", column, periods=1),
    )
    amiss = plan.where(lambda x, before: is_amiss(x, before) | x.is_null(), column, earlier)
    return not _run.count(amiss.slice(0, 1))


def top(plan: Plan, keys: Sequence[Column], n: int, keep: Ties, ascending: bool) -> Plan:
    check_choice("keep", keep, "first", "last", "all")
    plan.require_order("breaking ties")
    directions = [ascending] * len(keys)
    if keep == "last":
        keys, directions = [*keys, plan.position()], [*directions, False]
    first = plan.sort(keys, directions).slice(0, max(n, 0))
    if keep != "all":
        return first
    return plan.filter(plan.is_among(keys, first, keys)).sort(keys, directions)


def duplicated(plan: Plan, keys: Sequence[Column], keep: Keep) -> Column:
    check_choice("keep", keep, "first", "last", False)
    if keep == "first":
        return plan.apply(operator.gt, plan.position(keys), 0)
    size = plan.broadcast("size", keys=keys)
    if keep == "last":
        return plan.apply(lambda at, size: at < size - 1, plan.position(keys), size)
    return plan.apply(operator.gt, size, 1)


def drop_duplicates(plan: Plan, keys: Sequence[Column], keep: Keep) -> Plan:
    if not keys:
        return plan
    if keep == "first":
        return plan.first_of_each(keys)
    return plan.where(operator.invert, duplicated(plan, keys, keep))


def with_floats_for_gaps(plan: Plan, keys: Sequence[Column]) -> Plan:
    """Before their nulls are dropped: the integers among `keys` that have any stay floats."""
    marked = zip(keys, _dtypes.with_floats_for_gaps(plan, keys), strict=True)
    floats = {old.value for old, new in marked if new.dtype != old.dtype}
    if not floats:
        return plan
    return plan.map_columns(lambda one: _positions.with_gaps(one) if one.value in floats else one)


def drop_null_rows(plan: Plan, keys: Sequence[Column], how: str | None, thresh: int | None) -> Plan:
    present = [plan.apply(Expr.is_not_null, key) for key in keys]
    if thresh is not None:
        return plan.where(operator.ge, plan.fold(operator.add, [plan.literal(0), *present]), thresh)
    if not present:
        return plan.slice(0, 0) if how == "all" else plan
    return plan.filter(plan.fold(operator.or_ if how == "all" else operator.and_, present))


def drop_null_columns(plan: Plan, how: str | None, thresh: int | None, subset: Any = None) -> Plan:
    rows = plan if subset is None else _indexing.by_labels(plan, as_labels(subset))[0]
    whole = rows.group()
    asked = [whole.aggregate("count", column) for column in rows.columns]
    size, *counts = _run.scalars(whole, [whole.aggregate("size"), *asked])
    least = thresh if thresh is not None else 1 if how == "all" else size
    return plan.with_columns(one for one, n in zip(plan.columns, counts, strict=True) if n >= least)
