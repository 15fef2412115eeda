"""Levels of the index to columns."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from tamis.expr import Expr, when
from tamis.frame import _dtypes, _in_memory, _kinds, _levels, _run
from tamis.frame._constants import is_missing
from tamis.frame._elementwise import choose
from tamis.frame._plan import Column, Plan, labels, values
from tamis.frame._stacking import of_one_type, with_gaps

#: A pivot with no more cells than this holds them, and so reads its input only once.
_MOST_CELLS_HELD = 100_000


def held_if_few(cells: Plan) -> Plan:
    """The cells of a pivot, in memory unless there are many."""
    ranks, depth = _levels.ranks_of(cells), len(cells.index)
    wanted = [*cells.index, *cells.columns, *filter(None, ranks)]
    data = _run.table(cells.slice(0, _MOST_CELLS_HELD + 1), wanted)
    if data.num_rows > _MOST_CELLS_HELD:
        return cells
    held = _in_memory.holding(cells.session, data, wanted)
    each = iter(held.columns[depth:])
    held = held.replace(
        index=held.columns[:depth],
        columns=[next(each) for _ in cells.columns],
        column_names=cells.column_names,
        unique=values(held.columns[:depth]) if _levels.are_group_keys(cells) else (),
        # Without steps, unique keys are taken to be in their order.
        steps=(held.rows,) if cells.steps else (),
    )
    return _levels.ranked(held, [_levels.fixed(rank and next(each)) for rank in ranks])


def _grouped(
    cells: Plan, levels: Sequence[int], ranks: Sequence[Column | None], sort: bool
) -> tuple[Plan, Plan]:
    """A group for each label of these levels, and the same rows in the order of pandas' levels."""
    keys = [cells.index[number] for number in levels]
    # A null comes last among the keys of groups, and otherwise first.
    nulls_first = not _levels.are_group_keys(cells)
    is_by_values = not nulls_first and not any(ranks[number] for number in levels)
    groups = cells.group(keys, sort and is_by_values)
    if is_by_values or not sort:
        return groups, groups
    found = [ranks[n] and groups.aggregate("first", ranks[n]) for n in levels]
    order = [rank or key for rank, key in zip(found, groups.index, strict=True)]
    in_order = groups.sort(order, nulls_first=nulls_first)
    return groups, _levels.ranked(in_order, list(map(_levels.fixed, found)))


def unstack(
    cells: Plan, moved: Sequence[int], fill_value: Any, sort: bool, is_series: bool
) -> Plan:
    """Runs to learn the labels of the result, whose values stay lazy."""
    kept = [number for number in range(len(cells.index)) if number not in moved]
    if not kept:
        raise ValueError("unstack needs a MultiIndex, with a level that stays in the index")
    heads, ranks = [cells.index[number] for number in moved], _levels.ranks_of(cells)
    result, rows_in_order = _grouped(cells, kept, ranks, sort)
    # pandas sorts the labels of one level, but not those that it makes of several.
    groups, spread = _grouped(cells, moved, ranks, sort and len(moved) == 1)
    header, keys, has_gaps = _heads(cells, result, spread.single(groups.aggregate("size")))
    if keys is None:
        heads, keys = (
            [cells.lookup(heads, spread, spread.position())],
            [[n] for n in range(len(header))],
        )
    are_under = [_is_under(cells, heads, key) for key in keys]
    fills = has_gaps and not is_missing(fill_value)
    present = [result.aggregate("any", test) for test in are_under if fills]
    made = []
    for column in cells.columns:
        for number, test in enumerate(are_under):
            only = cells.apply(lambda x, test: when(test).then(x), Column(None, column.value), test)
            cell = result.aggregate("first", column.with_value(only.value))
            if fills:
                cell = filled(result, cell, present[number], fill_value)
            elif has_gaps:
                cell = with_gaps(cell)
            made.append(cell)
    header = header if is_series else _levels.product(_run.column_index(cells), header)
    return _levels.under_header(rows_in_order, made, header)


def filled(plan: Plan, cell: Column, is_present: Column, fill_value: Any) -> Column:
    """`fill_value` where the cell is not present, as an object if it is of another type."""
    kinds = {_kinds.guessed_kind(cell), _kinds.of_scalar(fill_value)}
    if cell.categories is None and len(kinds) > 1 and not kinds <= {*_kinds.NUMBERS, "null"}:
        cell, fill_value = of_one_type([(plan, cell), (plan, plan.literal(fill_value))])
    result = plan.apply(choose, is_present, cell, fill_value)
    return result if result.mixed else _dtypes.after_replacement(plan, result, cell, fill_value)


def _heads(cells: Plan, result: Plan, spread: Plan) -> tuple[Any, list[Any] | None, bool]:
    """The new column labels, the values that stand for them, and whether any cell is absent.

    `spread` has the number of cells under each. The values are None if they make no constants.
    """
    import pandas as pd

    def total(rows: Plan) -> Column:
        whole = rows.group()
        return spread.lookup([], whole, whole.aggregate("size"))

    distinct = cells if _levels.are_group_keys(cells) else cells.group(cells.index)
    depth = len(spread.index)
    data = _run.table(spread, [*spread.index, *spread.columns, total(result), total(distinct)])
    sizes, heights, counts = data.columns[depth:]
    count = sum(sizes.to_pylist())
    if count and counts[0].as_py() < count:
        raise ValueError("Index contains duplicate entries, cannot reshape")
    levels = _run.wrap(data.select(range(depth)), spread.index)
    header = _levels.joined(
        [
            pd.Index(one, dtype=one.dtype).rename(name)
            for (_, one), name in zip(levels.items(), labels(spread.index), strict=True)
        ]
    )
    are_plain = all(_kinds.of_type(own) in ("int", "text", "bool") for own in data.schema.types)
    keys = list(zip(*(one.to_pylist() for one in data.columns[:depth]), strict=True))
    return (
        header,
        keys if are_plain else None,
        bool(count) and count < heights[0].as_py() * len(header),
    )


def _is_under(cells: Plan, heads: Sequence[Column], key: Sequence[Any]) -> Column:
    """Whether the columns `heads` hold the values `key`."""
    tests = [
        cells.apply(Expr.is_null, Column(None, head.value))
        if wanted is None
        else cells.apply(operator.eq, Column(None, head.value), wanted)
        for head, wanted in zip(heads, key, strict=True)
    ]
    return cells.fold(operator.and_, tests)
