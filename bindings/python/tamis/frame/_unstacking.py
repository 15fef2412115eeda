"""Levels of the index to columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, call, lit, when
from tamis.frame import _dtypes, _in_memory, _kinds, _levels, _run
from tamis.frame._changes import Watch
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
    lines, down = _grouped(cells, kept, ranks, sort)
    # pandas sorts the labels of one level, but not those that it makes of several.
    groups, across = _grouped(cells, moved, ranks, sort and len(moved) == 1)
    heads = Watch(groups, groups.index, in_order=False)
    header, known, has_gaps = _heads(cells, down, across.single(groups.aggregate("size")))

    # Each line gets a list with an item for each new label, so the cost is that of the result.
    place = cells.lookup([cells.index[number] for number in moved], known, known.position())
    places = lines.aggregate("list", *heads.guarded(cells, [place]))

    def spread(cell: Column) -> list[Column]:
        items = lines.aggregate("list", _plain(cell))
        items = lines.apply(lambda x, at: call("list_scatter", x, at, len(header)), items, places)
        found = (lines.apply(lambda x, at: x.list.get(at), items, at) for at in range(len(header)))
        return [cell.with_value(one.value) for one in found]

    made: list[Column] = []
    if has_gaps and not is_missing(fill_value):
        are_present = spread(cells.literal(True))
        for cell in cells.columns:
            cell, filler = _with_filler(cells, cell, fill_value)
            made += _filled(lines, spread(cell), are_present, filler)
    else:
        for cell in cells.columns:
            made += spread(with_gaps(cell) if has_gaps else cell)
    header = header if is_series else _levels.product(_run.column_index(cells), header)
    return _levels.under_header(down, made, header)


def _plain(column: Column) -> Column:
    return Column(column.label, column.value)


def _filled(
    lines: Plan, columns: Sequence[Column], are_present: Sequence[Column], filler: Column
) -> Iterator[Column]:
    """`filler` is a column of the rows that were grouped into `lines`."""
    own, narrow = lines.aggregate("first", _plain(filler)), _dtypes.narrow_type(filler)

    def either(is_present: Expr, cell: Expr, other: Expr) -> Expr:
        chosen = choose(is_present, cell, other)
        return chosen.cast(narrow) if narrow else chosen

    for column, is_present in zip(columns, are_present, strict=True):
        yield column.with_value(lines.apply(either, is_present, _plain(column), own).value)


def _with_filler(plan: Plan, cell: Column, fill_value: Any) -> tuple[Column, Column]:
    """The cell in the dtype that it has beside `fill_value`, and that value as a column.

    Both become objects if they are of different types.
    """
    kinds = {_kinds.guessed_kind(cell), _kinds.of_scalar(fill_value)}
    if cell.categories is None and len(kinds) > 1 and not kinds <= {*_kinds.NUMBERS, "null"}:
        cell, fill_value = of_one_type([(plan, cell), (plan, plan.literal(fill_value))])
    nulls = plan.apply(lambda x: when(lit(False)).then(x), _plain(cell))
    absent = cell.with_value(_dtypes.promote_dtype(plan, nulls, cell).value)
    filler = plan.apply(choose, False, absent, fill_value)
    if not filler.mixed:
        filler = _dtypes.after_replacement(plan, filler, absent, fill_value)
    # Where the filler is an object, this makes a code of the cell.
    either = plan.apply(choose, True, cell, filler)
    return filler.with_value(either.value).named(cell.label), filler


def _heads(cells: Plan, down: Plan, across: Plan) -> tuple[pd.Index, Plan, bool]:
    """The new column labels, rows in memory that are indexed by them, and whether any cell is
    absent. `across` counts the cells of each label.
    """

    def total(rows: Plan) -> Column:
        whole = rows.group()
        return across.lookup([], whole, whole.aggregate("size"))

    distinct = cells if _levels.are_group_keys(cells) else cells.group(cells.index)
    facts = across.with_columns([*across.columns, total(down), total(distinct)])
    data = _run.table(facts.in_steady_order(), _run.shown_columns(facts))
    found, keys = _run.frame_of(facts, data), list(map(_plain, across.index))
    known = _in_memory.holding(cells.session, data.select(range(len(keys))), keys)
    known = known.replace(index=known.columns)
    if found.empty:
        return found.index, known, False
    count, (_, height, places) = found.iloc[:, 0].sum(), found.iloc[0]
    if places < count:
        raise ValueError("Index contains duplicate entries, cannot reshape")
    return found.index, known, bool(count < height * len(found))
