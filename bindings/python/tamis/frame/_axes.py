"""The labels of rows and columns: reading, setting and naming them."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any

from tamis.frame import _align, _dtypes, _in_memory, _keys, _kinds, _positions, _run, _setting
from tamis.frame._arguments import NOT_GIVEN, as_items, as_labels
from tamis.frame._constants import is_missing, narrowest
from tamis.frame._elementwise import choose, translate
from tamis.frame._headers import TypedNames
from tamis.frame._plan import Column, OneLevel, Plan, labels
from tamis.frame._wrapping import is_lazy

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame.session import Session


def as_index(given: Any) -> pd.Index:
    """Whatever pandas takes for the labels of an axis, as its index."""
    import pandas as pd

    if isinstance(given, list):
        given = [_keys.computed(one) if is_lazy(one) else one for one in given]
    return pd.DataFrame(index=_keys.computed(given) if is_lazy(given) else given).index


def rows_under(session: Session, index: pd.Index, values: Any = 0) -> Plan:
    """A plan with these labels, and one column of these values."""
    import pandas as pd

    return _in_memory.of_pandas(pd.Series(values, index), session)


def levels_of(plan: Plan, given: Any) -> list[Column]:
    """A label for each row, taken in order, as the levels of an index."""
    if is_lazy(given):
        return [_align.positional_column(plan, given)]
    index = as_index(given)
    levels = [index.get_level_values(number) for number in range(index.nlevels)]
    return _align.by_position(
        plan, _in_memory.of_lists(plan.session, levels, index.names), len(index)
    )


def with_index(plan: Plan, given: Any) -> Plan:
    """The same rows under the `given` labels."""
    import pandas as pd

    if not is_lazy(given):
        given = as_index(given)
    levels = levels_of(plan, given)
    if isinstance(given, pd.MultiIndex) and given.nlevels == 1:
        levels = OneLevel(levels)  # type: ignore[assignment]
    is_default = isinstance(given, pd.RangeIndex) and given.identical(pd.RangeIndex(len(given)))
    return plan.renumbered().replace(index=() if is_default else levels)


def with_header(plan: Plan, given: Any) -> Plan:
    """The same columns under the `given` labels."""
    header = as_index(given)
    if len(header) != len(plan.columns):
        raise ValueError(f"Length mismatch: {len(plan.columns)} columns, {len(header)} labels")
    columns = list(map(Column.named, plan.columns, header))
    return plan.replace(columns=columns, column_names=TypedNames(header))


def relabelled(plan: Plan, across: bool, change: Callable[[pd.Series], pd.Series]) -> Plan:
    """The plan with one axis labelled as `change` labels a Series of pandas on that axis."""
    if across:
        return with_header(plan, change(_keys.numbered_columns(plan)).index)
    return with_index(plan, change(_positions.numbered(_run.row_index(plan))).index)


def renamed(plan: Plan, across: bool, mapper: Any, level: Any, errors: str) -> Plan:
    """`rename` of one axis."""
    mapper = _keys.computed(mapper)
    if not callable(mapper) and not hasattr(mapper, "items"):
        raise TypeError(f"{type(mapper).__name__!r} object is not callable")
    if type(mapper) is dict and level is None:
        if across and len(plan.column_names) == 1:
            plan.find(mapper if errors == "raise" else ())
            columns = plan.completed().columns.renamed(mapper)  # type: ignore[attr-defined]
            return plan.with_columns(columns)
        if not across and errors == "ignore" and _is_text_for_text(plan, mapper):
            [own] = plan.index
            found = translate(plan, own, list(mapper.items()), keep=True)
            return plan.replace(index=[found.named(own.label)])
    return relabelled(plan, across, lambda old: old.rename(mapper, level=level, errors=errors))


def _is_text_for_text(plan: Plan, mapping: Mapping[Any, Any]) -> bool:
    """Whether the engine can rename the rows, since their labels keep their dtype."""
    if len(plan.index) != 1 or plan.index[0].dtype is not None:
        return False
    are_texts = all(type(old) is type(new) is str for old, new in mapping.items())
    return are_texts and _kinds.guessed_kind(plan.index[0]) == "text"


def _filled(plan: Plan, is_gap: Column, fill_value: Any) -> Plan:
    """With `fill_value` in every column, in the rows that `is_gap` marks."""

    def filled(column: Column) -> Column:
        fill = _kinds.coerce_literal(plan, column, narrowest(fill_value))
        if _setting.holds_objects(column) or not _setting.has_room(plan, column, fill):
            return _setting.among_objects(plan, is_gap, column, fill_value)
        chosen = plan.apply(choose, is_gap, fill, column)
        return _dtypes.after_replacement(plan, chosen, column, fill)

    return plan.map_columns(filled)


def _with_rows(plan: Plan, index: pd.Index, positions: Any, fill_value: Any) -> Plan:
    """Under each label the row at its position, or `fill_value` for -1. None stands for all."""
    if positions is None:
        return with_index(plan, index)
    asked = rows_under(plan.session, index, positions)
    [wanted], has_gaps = asked.columns, bool((positions < 0).any())
    columns = _positions.gathered(asked, wanted, plan, has_gaps and is_missing(fill_value))
    found = asked.replace(columns=columns, column_names=plan.column_names)
    if not has_gaps or is_missing(fill_value):
        return found
    return _filled(found, found.apply(lambda at: at < 0, wanted), fill_value)


def level_names(plan: Plan) -> list[Hashable]:
    """What the levels of the index are called once they are columns."""
    index = plan.row_labels
    lone = "level_0" if plan.has("index") else "index"
    return [
        level.label if level.label is not None else f"level_{n}" if len(index) > 1 else lone
        for n, level in enumerate(index)
    ]


def reset(
    plan: Plan,
    level: Any = None,
    drop: bool = False,
    names: Any = None,
    allow_duplicates: bool = False,
    col_level: Any = 0,
    col_fill: Any = "",
) -> Plan:
    """Moves levels of the index, or all of it, to the front of the columns."""
    if drop and level is None:
        return plan.renumbered()
    index = plan.row_labels
    moved = range(len(index)) if level is None else sorted(level_numbers(plan, level))
    names = as_labels(names) or level_names(plan)
    if len(names) < len(index):
        raise IndexError(f"names has {len(names)} labels for {len(index)} levels")
    front = [
        index[n].named(_column_label(plan, names[n], col_level, col_fill))
        for n in moved
        if not drop
    ]
    for at, column in enumerate(() if allow_duplicates else front):
        if plan.has(column.label) or column.label in labels(front[:at]):
            raise ValueError(f"cannot insert {column.label}, already exists")
    rest = [one for n, one in enumerate(index) if n not in moved]
    return plan.replace(index=rest, columns=[*front, *plan.columns]).renumbered(not rest)


def _column_label(plan: Plan, name: Hashable, col_level: Any, col_fill: Any) -> Hashable:
    """The name at one level of the column labels, and `col_fill`, or else itself, at the others."""
    names = list(plan.column_names)
    if len(names) == 1:
        return name
    parts = name if isinstance(name, tuple) else (name,)
    before = names.index(col_level) if col_level in names else range(len(names))[col_level]
    fill = parts[0] if col_fill is None else col_fill
    return (*[fill] * before, *parts, *[fill] * (len(names) - before - len(parts)))


def level_numbers(plan: Plan, levels: Any) -> list[int]:
    """The positions of one or several levels of the index, given by name or number."""
    return [plan.level(one) for one in ([None] if levels is None else as_items(levels))]


def rearranged(plan: Plan, across: bool, change: Callable[[pd.Series], pd.Series]) -> Plan:
    """As `relabelled`, for a change that only drops or moves levels, and so needs no labels."""
    if across:
        return relabelled(plan, across, change)
    import pandas as pd

    index = plan.row_labels
    # One label, whose part in each level is that level's number.
    numbers = as_index([[number] for number in range(len(index))] if len(index) > 1 else [0])
    changed = change(pd.Series(0, numbers.set_names(labels(index)))).index
    order = changed[0] if changed.nlevels > 1 else [changed[0]]
    return plan.replace(index=[index[number] for number in order]) if plan.index else plan


def with_same_rows(
    plan: Plan, other: Plan, how: str, level: Any, fill_value: Any
) -> tuple[Plan, Plan]:
    """`align` of the rows."""
    if _align.have_same_labels(plan, other):
        return plan, other
    ours, theirs = _run.row_index(plan), _run.row_index(other)
    index, here, there = ours.join(theirs, how=how, level=level, return_indexers=True)
    return _with_rows(plan, index, here, fill_value), _with_rows(other, index, there, fill_value)


def with_rows_for(plan: Plan, old: pd.Index, new: Any, fill_value: Any, **how: Any) -> Plan:
    """`reindex` of the rows, whose labels are `old`. pandas matches them; it sees no values."""
    found = _positions.numbered(old).reindex(_keys.computed(new), fill_value=-1, **how)
    return _with_rows(plan, found.index, found.to_numpy(), fill_value)


def with_columns_for(plan: Plan, new: Any, fill_value: Any, **how: Any) -> Plan:
    """`reindex` of the columns."""
    found, positions = _run.column_index(plan).reindex(_keys.computed(new), **how)
    return _align.with_columns_at(
        plan, found, positions, math.nan if fill_value is None else fill_value
    )


def with_axis_names(plan: Plan, axis: str, names: Any) -> Plan:
    """`rename_axis` of the "index" or the "columns"."""
    if names is NOT_GIVEN:
        return plan
    old = list(plan.column_names) if axis == "columns" else labels(plan.index) or [None]
    if isinstance(names, Mapping):
        return plan.with_names(axis, [names.get(name, name) for name in old])
    new = list(map(names, old)) if callable(names) else as_items(names) or [None]
    return plan.with_names(axis, new)
