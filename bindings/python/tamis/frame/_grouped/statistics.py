"""Statistics of groups that take more than one aggregate."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tamis.expr import Expr, when
from tamis.frame import _dtypes, _in_memory, _kinds
from tamis.frame._arguments import unsupported
from tamis.frame._groups import Groups, product
from tamis.frame._plan import OBJECT, Column, Plan

if TYPE_CHECKING:
    import pandas as pd


def stacked(summary: Plan, level: pd.Index, grid: Sequence[Sequence[Column]]) -> Plan:
    """For each group, a row for each label of `level`. A line of `grid` becomes one column."""
    table = _in_memory.of_lists(
        summary.session, [level.get_level_values(n) for n in range(level.nlevels)]
    )
    table = table.replace(index=list(map(Column.named, table.columns, level.names)))
    cells = [cell for line in grid for cell in line]
    both = product([summary.with_columns(cells), table.with_columns([table.position()])])
    *found, at = both.columns

    def column(start: int) -> Column:
        own = found[start : start + len(level)]
        picks = [
            both.apply(lambda x, at, n: when(at == n).then(x), cell, at, number)
            for number, cell in enumerate(own)
        ]
        return own[0].with_value(both.fold(Expr.fill_null, picks).value)

    return both.with_columns(column(line * len(level)) for line in range(len(grid)))


def as_intervals(plan: Plan, ranges: Column) -> Column:
    """The categories that `cut` has made, as the plain intervals that label counts."""
    assert ranges.categories is not None
    table = _in_memory.of_lists(plan.session, [ranges.categories.shown], [ranges.label])
    by_code = table.replace(index=[table.position()])
    return plan.lookup([ranges.categories.codes(plan, ranges)], by_code, table.columns[0])


def of_amounts(groups: Groups, column: Column, points: Sequence[float]) -> dict[str, Column]:
    """What `describe` gives for numbers and times."""
    kind, total = _kinds.guessed_kind(column), functools.partial(groups.aggregate, column=column)
    first = ("count", "mean", "min") if kind == "datetime" else ("count", "mean", "std", "min")
    found = {name: total(name) for name in first}
    found |= {f"{point * 100:g}%": total("quantile", q=point) for point in points}
    found["max"] = total("max")
    if kind in ("datetime", "timedelta"):
        return {name: one._replace(dtype=OBJECT) for name, one in found.items()}
    summary = groups.summary
    return {
        name: _dtypes.promote_dtype(summary, summary.apply(lambda x: x.cast(float), one), column)
        for name, one in found.items()
    }


def of_words(groups: Groups, column: Column) -> dict[str, Column]:
    """What `describe` gives for anything else. The first of the most frequent values is the top."""
    plan = groups.plan
    size = plan.broadcast("count", column, [*groups.keys, column])
    most = groups.aggregate("max", size)
    tops = plan.apply(lambda x, n, most: when(n == most).then(x), column, size, groups.spread(most))
    found = {
        "count": groups.aggregate("count", column),
        "unique": groups.aggregate("nunique", column),
        "top": groups.aggregate("first", tops),
        "freq": groups.summary.apply(lambda n: when(n > 0).then(n), most),
    }
    return {name: one._replace(dtype=OBJECT) for name, one in found.items()}


def with_same_names(summary: Plan, found: Sequence[dict[str, Column]]) -> list[dict[str, Column]]:
    """The descriptions of several columns, each with nulls for what only the others have."""
    names = dict.fromkeys(name for some in sorted(found, key=len) for name in some)
    null = summary.literal(float("nan"))
    return [
        {name: some.get(name, null._replace(dtype=some["count"].dtype)) for name in names}
        for some in found
    ]


def _paired(plan: Plan, x: Column, y: Column) -> list[Column]:
    """Both as floats, in the rows that have both."""
    return [
        plan.apply(lambda own, other: when((other * 1.0).is_not_null()).then(own * 1.0), *pair)
        for pair in ((x, y), (y, x))
    ]


def _centred(groups: Groups, column: Column) -> Column:
    return groups.plan.apply(operator.sub, column, groups.spread(groups.aggregate("mean", column)))


def _sum_of_products(groups: Groups, x: Column, y: Column) -> Column:
    return groups.aggregate("sum", groups.plan.apply(operator.mul, x, y))


def covariance(groups: Groups, x: Column, y: Column, min_periods: int | None, ddof: int) -> Column:
    x, y = _paired(groups.plan, x, y)
    total, least = (
        _sum_of_products(groups, _centred(groups, x), _centred(groups, y)),
        min_periods or 1,
    )
    return groups.summary.apply(
        lambda total, n: when((n >= least) & (n > ddof)).then(total / (n - ddof)),
        total,
        groups.aggregate("count", x),
    )


def correlation(
    groups: Groups, x: Column, y: Column, method: str, min_periods: int | None
) -> Column:
    if method not in ("pearson", "spearman"):
        unsupported(f"corr of groups with method={method!r}", "call corr in apply")
    plan, least = groups.plan, min_periods or 1
    sides = _paired(plan, x, y)
    if method == "spearman":
        how = {"method": "average", "ascending": True, "na_option": "keep", "pct": False}
        sides = [plan.window("rank", side, groups.keys, **how) for side in sides]
    x, y = (_centred(groups, side) for side in sides)
    sums = [_sum_of_products(groups, *pair) for pair in ((x, y), (x, x), (y, y))]
    return groups.summary.apply(
        lambda xy, xx, yy, n: when((n >= least) & (xx * yy > 0)).then(xy / (xx * yy) ** 0.5),
        *sums,
        groups.aggregate("count", x),
    )


def is_monotonic(groups: Groups, column: Column, holds: Callable[[Expr, Expr], Expr]) -> Column:
    """Whether `holds` of each value and the one before it."""
    plan = groups.plan
    column.require_order_of_values("is_monotonic")
    before = plan.window("shift", column, groups.keys, periods=1)
    fits = plan.apply(lambda x, y: x.is_not_null() & (y.is_null() | holds(x, y)), column, before)
    return groups.aggregate("all", fits)
