"""Columns to rows: `explode`, `melt`, `stack` and `transpose`."""

from __future__ import annotations

import operator
import re
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from tamis.expr import Expr
from tamis.frame import _align, _in_memory, _kinds, _levels, _objects, _ordering, _run
from tamis.frame._arguments import as_items, as_labels, is_list_like, unsupported
from tamis.frame._headers import TypedNames
from tamis.frame._plan import INTS_AS_FLOATS, OBJECT, Column, Plan, labels
from tamis.frame._stacking import EndToEnd

if TYPE_CHECKING:
    import pandas as pd


def _as_lists(plan: Plan, objects: Column) -> Column:
    """Objects of several types as lists of the codes of their items. A lone value is one item."""
    dtype = _objects.Mixed()

    def codes(one: Any) -> list[str | None]:
        items = one if is_list_like(one) or isinstance(one, tuple) else [one]
        return cast("list[str | None]", dtype.encoded(items).to_pylist())

    return _objects.mapped(plan, objects, codes)._replace(dtype=dtype)


def _items(plan: Plan, column: Column) -> tuple[Plan, Column]:
    if not _kinds.is_list(column) and _kinds.of_columns(plan, [column]) != ["other"]:
        return plan, column
    rows, value = plan.rows.explode(column.value)
    plan = plan.with_step(rows, rows).replace(unique=())
    items = plan.checked(Column(column.label, value))
    if column.mixed:
        return plan, items._replace(dtype=column.dtype)
    if not _kinds.is_list(column):
        return plan, items
    return plan, items._replace(dtype=None if _kinds.guessed_kind(items) == "text" else OBJECT)


def explode(plan: Plan, columns: Sequence[Column]) -> Plan:
    """A row for each item. The lists of several columns must be equally long in each row."""
    first, *others = (_as_lists(plan, one) if one.mixed else one for one in columns)
    for other in others:
        uneven = plan.where(operator.ne, _length(plan, first), _length(plan, other))
        plan = plan.raise_if_any(uneven, "ValueError", "columns must have matching element counts")
    result, items = _items(plan, first)
    result = result.assigned(items)
    for other in others:
        source, items = _items(plan, other)
        source = source.replace(index=[source.position()])
        result = result.assigned(result.lookup([result.position()], source, items))
    return result


def _length(plan: Plan, column: Column) -> Column:
    """The number of items, of which a lone value or a null is one."""
    if not _kinds.is_list(column):
        return plan.literal(1)
    return plan.apply(lambda x: x.list.len().fill_null(1), Column(None, column.value))


def melt(
    plan: Plan, id_vars: Any, value_vars: Any, var_name: Any, value_name: Hashable, renumber: bool
) -> Plan:
    if plan.has(value_name):
        raise ValueError(f"value_name ({value_name}) cannot match an element in the columns")
    kept, melted = (plan.find(dict.fromkeys(as_items(given))) for given in (id_vars, value_vars))
    ids = set(labels(kept))
    melted = [
        one for one in (plan.columns if value_vars is None else melted) if one.label not in ids
    ]
    names = as_labels(var_name) or _variable_names(plan.column_names)
    if len(names) > len(plan.column_names):
        raise ValueError(f"var_name has {len(names)} items, but the columns have fewer levels")
    if not melted:
        plan = plan.slice(0, 0)
        melted = [plan.literal(float("nan")).named(plan.padded(""))]
    rows = EndToEnd([plan] * len(melted))
    # With the dtype that all the labels have, which a few of them might not suggest.
    every = TypedNames(_run.column_index(plan))
    variables = rows.keys(_run.column_index(plan.replace(columns=melted, column_names=every)))
    columns = [rows.column([one] * len(melted)) for one in kept]
    columns += [*map(Column.named, variables, names), rows.column(melted).named(value_name)]
    return rows.plan(columns, renumber).replace(column_names=(None,))


def _variable_names(names: Sequence[Hashable]) -> list[Hashable]:
    if len(names) == 1:
        return ["variable" if names[0] is None else names[0]]
    are_distinct = len(set(names)) == len(names)
    return list(names) if are_distinct else [f"variable_{n}" for n in range(len(names))]


def _row_by_row(plan: Plan, rows: EndToEnd, count: int, columns: Sequence[Column]) -> Plan:
    """Of `count` copies of the plan end to end: the copies of each row together."""
    return rows.plan(columns).sort([rows.column([plan.position()] * count)]).renumbered()


def stack(plan: Plan, levels: Sequence[Any]) -> Plan:
    """Moves levels of the column labels into the index. If all move, the column has no label."""
    import pandas as pd

    header = _run.column_index(plan)
    parts = _levels.split(header)
    moved = [_level_number(header, level) for level in levels]
    if len(set(moved)) < len(moved):
        raise ValueError("level should not contain duplicate values")
    if not header.is_unique:
        raise ValueError("Columns with duplicate values are not supported in stack")
    if not len(header):
        unsupported("stack of a frame without columns")
    down, heads = _distinct(_levels.joined([parts[number] for number in moved]))
    rest = [part for number, part in enumerate(parts) if number not in moved]
    across, left = _distinct(_levels.joined(rest) if rest else pd.Index([None] * len(header)))
    cells = dict(zip(zip(down, across, strict=True), plan.columns, strict=True))
    rows, count = EndToEnd([plan] * len(heads)), len(heads)
    columns = [
        rows.column([cells.get((row, at)) for row in range(count)]) for at in range(len(left))
    ]
    outer, inner = rows.levels(), rows.keys(heads)
    result = _row_by_row(plan, rows, count, ()).replace(index=[*outer, *inner])
    ranks = [_levels.by_appearance(result, one, lambda: len(outer) == 1) for one in outer]
    ranks += [_levels.by_appearance(result, one, lambda: len(inner) == 1) for one in inner]
    result = _levels.ranked(result, ranks)
    return (
        _levels.under_header(result, columns, left)
        if rest
        else result.single(columns[0].named(None))
    )


def stack_as_before(plan: Plan, levels: Sequence[Any], dropna: bool, sort: bool) -> Plan:
    """`stack` as pandas 2 had it, which leaves out rows of nulls."""
    if len(levels) > 1 or (sort and len(plan.column_names) > 1):
        unsupported("stack with future_stack=False of several levels of columns", "leave it out")
    plan = stack(plan, levels)
    return _ordering.drop_null_rows(plan, plan.columns, "all", None) if dropna else plan


def _level_number(header: pd.Index, level: Any) -> int:
    if level in header.names:
        return int(header.names.index(level))
    if not isinstance(level, int):
        raise KeyError(f"Level {level} not found")
    return range(header.nlevels)[level]


def _distinct(header: pd.Index) -> tuple[list[int], pd.Index]:
    """The labels in their order of appearance, and before that the place of each among those."""
    places, _ = header.factorize(use_na_sentinel=False)
    return places.tolist(), header[~header.duplicated()]


def columns_in_turn(plan: Plan, levels: Sequence[int]) -> Plan:
    """`unstack` of the whole index: one column, with the column labels as the outer levels."""
    if not plan.columns or len(levels) > 1:
        unsupported("unstack of a frame without columns, or of every level of a MultiIndex")
    rows = EndToEnd([plan] * len(plan.columns))
    outer, [inner] = rows.keys(_run.column_index(plan)), rows.levels()
    result = rows.plan(()).single(rows.column(plan.columns).named(None))
    ranks = [_levels.by_appearance(result, one, lambda: len(outer) == 1) for one in outer]
    ranks.append(_levels.by_appearance(result, inner))
    return _levels.ranked(result.replace(index=[*outer, inner]), ranks)


def in_one_dtype(plan: Plan) -> Plan:
    """The columns as pandas has them after a trip through one array, which it then takes apart."""
    kinds = [_kinds.guessed_kind(one) for one in plan.columns]
    if set(kinds) == {"int", "float"}:
        return plan.map_columns(lambda one: plan.apply(lambda x: x.cast(float), one))
    if len(set(kinds)) == 1:
        return plan
    return plan.with_columns(
        one._replace(dtype=OBJECT) if _kinds.are_numbers(kind) else one
        for one, kind in zip(plan.columns, kinds, strict=True)
    )


def transposed(plan: Plan) -> Plan:
    """It runs, and holds the result, which has a column for each row."""
    import numpy as np
    import pyarrow as pa

    result, width = _levels.rows_for(plan, _run.column_index(plan)), len(plan.columns)
    if not width:
        header = _run.row_index(plan)
        return _levels.under_header(result, [result.literal(float("nan"))] * len(header), header)
    depth, wanted = len(plan.row_labels), [*plan.row_labels, *plan.columns]
    held = _in_memory.holding(plan.session, _run.table(plan, wanted), wanted)
    header = _levels.as_header(held, held.columns[:depth])
    rows = EndToEnd([held] * width)
    column = rows.column(held.columns[depth:])
    cells = _run.table(rows.plan(()), [column])[0]
    if column.dtype is None and cells.null_count and pa.types.is_integer(cells.type):
        column = column._replace(dtype=INTS_AS_FLOATS)
    cells = cells.take(np.arange(len(cells)).reshape(width, -1).T.ravel()).combine_chunks()
    front = _run.table(result, result.row_labels).columns
    arrays = [*front, *(cells.slice(row * width, width) for row in range(len(header)))]
    made = _run.scan_table(pa.table(arrays, list(map(str, range(len(arrays))))), plan.session)
    index = [
        old.with_value(new.value) for old, new in zip(result.row_labels, made.columns, strict=False)
    ]
    columns = [one._replace(dtype=column.dtype) for one in made.columns[len(front) :]]
    if result.first_number is None:
        made = made.replace(index=index)
    return _levels.under_header(made, columns, header)


def wide_to_long(plan: Plan, stubs: Sequence[str], i: Any, j: str, sep: str, suffix: str) -> Plan:
    import pandas as pd

    if any(map(plan.has, stubs)):
        raise ValueError("stubname can't be identical to a column name")
    ids = [plan.key(label) for label in as_labels(i)]
    if _align.has_repeats(plan.replace(index=ids)):
        raise ValueError("the id variables need to uniquely identify each row")
    cells = {
        (stub, found[1]): one
        for stub in stubs
        for one in plan.columns
        if (found := re.fullmatch(f"{re.escape(stub + sep)}({suffix})", str(one.label)))
    }
    if missing := set(stubs) - {stub for stub, _ in cells}:
        unsupported(f"wide_to_long with no columns for {sorted(missing)}")
    endings = list(dict.fromkeys(ending for _, ending in cells))
    numbers = pd.to_numeric(pd.Index(endings), errors="coerce")
    taken = {*labels(ids), *labels(cells.values())}
    others = plan.find(_run.column_index(plan).difference(list(taken)))
    rows, count = EndToEnd([plan] * len(endings)), len(endings)
    index = [rows.column([one] * count) for one in ids]
    index += rows.keys(pd.Index(endings if numbers.hasnans else numbers, name=j))
    columns = [rows.column([one] * count) for one in others]
    columns += [rows.column([cells.get((stub, e)) for e in endings]).named(stub) for stub in stubs]
    result = rows.plan(columns) if len(ids) == 1 else _row_by_row(plan, rows, count, columns)
    return result.replace(index=index)


def lreshape(plan: Plan, groups: Mapping[Hashable, Sequence[Hashable]], dropna: bool) -> Plan:
    lengths = set(map(len, groups.values()))
    if len(lengths) != 1:
        raise ValueError("All column lists must be same length")
    [count], taken = lengths, [label for some in groups.values() for label in some]
    rows = EndToEnd([plan] * count)
    others = plan.find(_run.column_index(plan).difference(taken))
    gathered = [rows.column(plan.find(some)).named(label) for label, some in groups.items()]
    result = rows.plan([*(rows.column([one] * count) for one in others), *gathered])
    for one in gathered if dropna else ():
        result = result.where(Expr.is_not_null, one)
    return result.renumbered()
