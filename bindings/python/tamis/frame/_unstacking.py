"""Levels of the index to columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import _dtypes, _in_memory, _kinds, _levels, _run
from tamis.frame._constants import is_missing
from tamis.frame._elementwise import choose
from tamis.frame._plan import Column, Plan, values
from tamis.frame._stacking import of_one_type, with_gaps

if TYPE_CHECKING:
    import pandas as pd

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
    ranks = _levels.ranks_of(cells)
    _, down = _grouped(cells, kept, ranks, sort)
    # pandas sorts the labels of one level, but not those that it makes of several.
    groups, across = _grouped(cells, moved, ranks, sort and len(moved) == 1)
    header, has_gaps = _heads(cells, down, across.single(groups.aggregate("size")))

    # Every place in the result, row by row, so that the cost is that of its size.
    rows = down.rows.join(across.rows, "cross", [], [], False, None)
    grid = cells.with_new_rows(rows)
    outer = [one.with_value(rows.left(one.value)) for one in down.index]
    inner = [one.with_value(rows.right(one.value)) for one in across.index]
    source = cells.replace(index=[cells.index[number] for number in (*kept, *moved)])
    result = grid.group(outer)
    made = []
    for column in cells.columns:
        cell = grid.lookup([*outer, *inner], source, column)
        if has_gaps and not is_missing(fill_value):
            cell = filled(
                grid, cell, grid.lookup([*outer, *inner], source, cells.literal(True)), fill_value
            )
        elif has_gaps:
            cell = with_gaps(cell)
        items = result.aggregate("list", Column(cell.label, cell.value))
        made += [
            cell.with_value(result.apply(lambda x, at: x.list.get(at), items, at).value)
            for at in range(len(header))
        ]
    header = header if is_series else _levels.product(_run.column_index(cells), header)
    return _levels.under_header(result if down.steps else result.replace(steps=()), made, header)


def filled(plan: Plan, cell: Column, is_present: Column, fill_value: Any) -> Column:
    """`fill_value` where the cell is not present, as an object if it is of another type."""
    kinds = {_kinds.guessed_kind(cell), _kinds.of_scalar(fill_value)}
    if cell.categories is None and len(kinds) > 1 and not kinds <= {*_kinds.NUMBERS, "null"}:
        cell, fill_value = of_one_type([(plan, cell), (plan, plan.literal(fill_value))])
    result = plan.apply(choose, is_present, cell, fill_value)
    return result if result.mixed else _dtypes.after_replacement(plan, result, cell, fill_value)


def _heads(cells: Plan, down: Plan, across: Plan) -> tuple[pd.Index, bool]:
    """The new column labels, and whether any cell is absent. `across` counts the cells of each."""

    def total(rows: Plan) -> Column:
        whole = rows.group()
        return across.lookup([], whole, whole.aggregate("size"))

    distinct = cells if _levels.are_group_keys(cells) else cells.group(cells.index)
    found = _run.to_pandas(across.with_columns([*across.columns, total(down), total(distinct)]))
    if found.empty:
        return found.index, False
    count, (_, height, places) = found.iloc[:, 0].sum(), found.iloc[0]
    if places < count:
        raise ValueError("Index contains duplicate entries, cannot reshape")
    return found.index, bool(count < height * len(found))
