"""`explode`, `melt` and `pivot_table`."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from tamis.expr import Expr, when
from tamis.frame import _align, _in_memory, _kinds, _run
from tamis.frame._arguments import as_items, as_labels, is_list_like, unsupported
from tamis.frame._constants import is_missing
from tamis.frame._elementwise import choose
from tamis.frame._plan import INTS_AS_FLOATS, NULLABLE, Column, Plan, labels
from tamis.frame._reductions import aggregate
from tamis.frame.combine import stack

#: A pivot with no more cells than this holds them, and so reads its input only once.
_MOST_CELLS_HELD = 100_000


def explode(plan: Plan, column: Column) -> Plan:
    rows, items = plan.rows.explode(column.value)
    plan = plan.with_step(rows, rows).replace(unique=())
    return plan.assigned(plan.checked(Column(column.label, items)))


def melt(
    plan: Plan, id_vars: Any, value_vars: Any, var_name: Any, value_name: Hashable, renumber: bool
) -> Plan:
    if len(plan.column_names) > 1:
        unsupported("melt with several levels of column labels")
    if plan.has(value_name):
        raise ValueError(f"value_name ({value_name}) cannot match an element in the columns")
    kept, melted = (plan.find(dict.fromkeys(as_items(given))) for given in (id_vars, value_vars))
    ids = set(labels(kept))
    melted = [one for one in melted or plan.columns if one.label not in ids]
    if not melted:
        unsupported("melt with no columns to melt")
    name = var_name or plan.column_names[0] or "variable"
    parts = [
        plan.with_columns([*kept, plan.literal(one.label).named(name), one.named(value_name)])
        for one in melted
    ]
    return stack(parts, [*labels(kept), name, value_name], renumber).replace(column_names=(None,))


class _Measure(NamedTuple):
    #: The levels of a column's label that come before the values of `columns=`.
    prefix: tuple[Hashable, ...]
    function: Any
    column: Column


def _measures(
    plan: Plan, keys: Sequence[Column], values: Any, aggfunc: Any, is_spread: bool, sort: bool
) -> list[_Measure]:
    if aggfunc == "size":
        return [_Measure(() if is_spread else (0,), aggfunc, keys[0])]
    by_column = isinstance(aggfunc, dict)
    if by_column or values is not None:
        measured = plan.find(aggfunc if by_column else as_labels(values))
    else:
        measured = [one for one in plan.columns if one.label not in labels(keys)]
    if not measured:
        unsupported("pivot_table with no values")
    measured = sorted(measured, key=lambda one: str(one.label)) if sort else measured
    by_function = is_list_like(aggfunc) and not by_column
    by_value = not is_spread or values is None or is_list_like(values)
    return [
        _Measure(
            (function,) * by_function + (one.label,) * by_value,
            function[one.label] if by_column else function,
            one,
        )
        for function in (aggfunc if by_function else [aggfunc])
        for one in measured
    ]


def _held_if_few(cells: Plan) -> Plan:
    """The cells of a pivot, in memory unless there are many. Each has labels of its own."""
    columns, depth = [*cells.index, *cells.columns], len(cells.index)
    data = _run.table(cells.slice(0, _MOST_CELLS_HELD + 1), columns)
    if data.num_rows > _MOST_CELLS_HELD:
        return cells
    held = _in_memory.holding(cells.session, data, columns)
    index = held.columns[:depth]
    return held.replace(
        index=index, columns=held.columns[depth:], unique=[one.value for one in index]
    )


def _number_of(rows: Plan, beside: Plan) -> Column:
    """How many `rows` there are, as a column of `beside`, so that one run gives both."""
    whole = rows.group()
    return beside.lookup([], whole, whole.aggregate("size"))


def pivot_table(
    plan: Plan, values: Any, index: Any, columns: Any, aggfunc: Any, fill_value: Any, sort: bool
) -> Plan:
    """Runs to learn the labels of the result, whose values stay lazy."""
    if any(hasattr(one, "iloc") for one in (*as_labels(index), *as_labels(columns))):
        unsupported("pivot_table by a Series", "assign it to a column first")
    down, across = ([plan.key(name) for name in as_labels(given)] for given in (index, columns))
    if not down:
        unsupported("pivot_table without index=")
    keys = [*down, *across]
    measures = _measures(plan, keys, values, aggfunc, bool(across), sort)
    cells = plan.group(keys, sort, dropna=True)
    totals = [aggregate(plan, keys, cells, one.function, one.column) for one in measures]
    cells = cells.filter(
        cells.fold(operator.or_, [cells.apply(Expr.is_not_null, t) for t in totals])
    )
    cells = _held_if_few(cells.with_columns(totals))
    totals, result = list(cells.columns), cells.group(cells.index[: len(down)], sort)

    heads = cells.index[len(down) :]
    spread = cells.group(heads, sort)
    asked = [*spread.index, *(spread.aggregate("count", total) for total in totals)]
    asked.append(_number_of(result, spread))
    table = _run.table(spread, [*asked, *(spread.aggregate("first", total) for total in totals)])
    labelled = _run.wrap(table.select(range(len(asked))), asked)
    found = list(labelled.itertuples(index=False, name=None))
    kinds = [_kinds.of_type(own) for own in table.schema.types[len(asked) :]]
    made = []
    for at, (measure, total, kind) in enumerate(
        zip(measures, totals, kinds, strict=True), len(heads)
    ):
        # One gap makes floats of all the integers.
        has_gaps = fill_value is None and any(row[at] < row[-1] for row in found)
        if kind == "int" and has_gaps and total.dtype != NULLABLE:
            total = cells.apply(lambda x: x.cast(float), total)
        for head in (row[: len(heads)] for row in found if row[at]):
            cell = result.aggregate("first", _only_under(cells, heads, head, total))
            if fill_value is not None:
                cell = result.apply(Expr.fill_null, cell, fill_value)
            if total.dtype in (NULLABLE, INTS_AS_FLOATS):
                cell = cell._replace(dtype=total.dtype)
            label = measure.prefix + head
            made.append(cell.named(label if len(label) > 1 else label[0]))
    return result.replace(
        columns=made, column_names=[None] * len(measures[0].prefix) + labels(across)
    )


def unstack(plan: Plan, levels: Sequence[Any], fill_value: Any, is_series: bool) -> Plan:
    moved = [plan.level(level) for level in levels]
    if len(set(moved)) >= len(plan.index) or len(plan.column_names) > 1:
        unsupported("unstack of every level of the index, or with several levels of columns")
    cells = _held_if_few(_align.with_unique_labels(plan))
    heads = [cells.index[number] for number in moved]
    down = [level for number, level in enumerate(cells.index) if number not in moved]
    result, spread = cells.group(down, sort=True), cells.group(heads, sort=True)
    asked = [*spread.index, spread.aggregate("size"), _number_of(result, spread)]
    found = list(_run.wrap(_run.table(spread, asked), asked).itertuples(index=False, name=None))
    has_gaps = any(size < height for *_, size, height in found)
    made = []
    for column, (*head, _, _) in itertools.product(cells.columns, found):
        cell = result.aggregate(
            "first", column.with_value(_only_under(cells, heads, head, column).value)
        )
        if fill_value is not None:
            present = result.aggregate("any", _only_under(cells, heads, head, cells.literal(True)))
            cell = result.apply(choose, present, cell, fill_value)
        elif has_gaps and cell.dtype is None:
            cell = cell._replace(dtype=INTS_AS_FLOATS)
        label = tuple(head) if is_series else (column.label, *head)
        made.append(cell.named(label if len(label) > 1 else label[0]))
    outer = [] if is_series else plan.column_names
    return result.replace(columns=made, column_names=[*outer, *labels(heads)])


def _only_under(cells: Plan, heads: Sequence[Column], head: Sequence[Any], total: Column) -> Column:
    """`total` where the columns `heads` have the values `head`, and null elsewhere."""
    for key, wanted in zip(heads, head, strict=True):
        if is_missing(wanted):
            is_under = cells.apply(Expr.is_null, key)
        else:
            is_under = cells.apply(operator.eq, key, wanted)
        total = cells.apply(lambda x, test: when(test).then(x), total, is_under)
    return total
