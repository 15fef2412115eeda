"""`explode`, `melt` and `pivot_table`."""

from __future__ import annotations

import operator
from collections.abc import Hashable
from typing import Any

from tamis.expr import Expr, when
from tamis.frame import _run
from tamis.frame._arguments import is_listed, listed, unsupported
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._reductions import aggregate
from tamis.frame.combine import stack


def explode(plan: Plan, column: Column) -> Plan:
    rows, items = plan.rows.explode(column.value)
    return plan.after(rows, rows).but(unique=()).assigned(Column(column.label, items))


def melt(
    plan: Plan, id_vars: Any, value_vars: Any, var_name: Any, value_name: Hashable, renumber: bool
) -> Plan:
    if len(plan.column_names) > 1:
        unsupported("melt with several levels of column labels")
    if plan.has(value_name):
        raise ValueError(f"value_name ({value_name}) cannot match an element in the columns")
    kept, melted = (
        plan.find(list(given) if isinstance(given, tuple) else listed(given))
        for given in (id_vars, value_vars)
    )
    melted = [one for one in melted or plan.columns if one.label not in labels(kept)]
    if not melted:
        unsupported("melt with no columns to melt")
    name = var_name or plan.column_names[0] or "variable"
    parts = [
        plan.having([*kept, plan.literal(one.label).named(name), one.named(value_name)])
        for one in melted
    ]
    return stack(parts, [*labels(kept), name, value_name], renumber).but(column_names=(None,))


def pivot_table(
    plan: Plan, values: Any, index: Any, columns: Any, aggfunc: Any, fill_value: Any, sort: bool
) -> Plan:
    """Runs once to learn the labels of the result, whose values stay lazy."""
    down, across = ([plan.key(name) for name in listed(given)] for given in (index, columns))
    if not down:
        unsupported("pivot_table without index=")
    keys = [*down, *across]
    if values is not None:
        measured = plan.find(listed(values))
    else:
        measured = [one for one in plan.columns if one.label not in labels(keys)]
    if isinstance(aggfunc, dict):
        measured = plan.find(aggfunc)
        if any(map(is_listed, aggfunc.values())):
            unsupported("pivot_table with lists in a dict of functions")
    measured = sorted(measured, key=lambda one: str(one.label)) if sort else measured
    cells = plan.group(keys, sort, dropna=True)

    # Each measure is labelled by the levels that the arguments call for.
    by_function = is_listed(aggfunc) and not isinstance(aggfunc, dict)
    by_value = not across or values is None or is_listed(values)
    measures: list[tuple[tuple[Hashable, ...], Column]] = []
    for function in aggfunc if by_function else [aggfunc]:
        for one in measured[:1] if function == "size" else measured:
            name = function[one.label] if isinstance(function, dict) else function
            prefix = (name,) * by_function + (one.label,) * by_value
            measures.append((prefix, aggregate(plan, keys, cells, name, one)))
    if not measures:
        unsupported("pivot_table with no values")
    present = [cells.apply(Expr.is_not_null, measure) for _, measure in measures]
    cells = cells.filter(cells.fold(operator.or_, present))

    heads = cells.index[len(down) :]
    spread = cells.group(heads, sort)
    counts = [spread.aggregate("count", measure) for _, measure in measures]
    found = _run.wrap(_run.table(spread, asked := [*spread.index, *counts]), asked)
    result = cells.group(cells.index[: len(down)], sort)
    made = []
    for number, (prefix, measure) in enumerate(measures):
        for row in found.itertuples(index=False, name=None):
            if row[len(heads) + number]:
                head = row[: len(heads)]
                tests = [cells.apply(operator.eq, *pair) for pair in zip(heads, head, strict=True)]
                mine = cells.fold(operator.and_, [cells.literal(True), *tests])
                own = cells.apply(lambda x, keep: when(keep).then(x), measure, mine)
                cell = result.aggregate("first", own)
                if fill_value is not None:
                    cell = result.apply(Expr.fill_null, cell, fill_value)
                label = prefix + head
                made.append(cell.named(label if len(label) > 1 else label[0]))
    return result.but(columns=made, column_names=[None] * (by_function + by_value) + labels(across))
