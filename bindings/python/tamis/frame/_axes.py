"""The labels of rows and columns: reading, setting and naming them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from tamis.frame import _align, _dtypes, _kinds, _run
from tamis.frame._arguments import NOT_GIVEN, as_labels, unsupported
from tamis.frame._constants import is_missing, narrowest
from tamis.frame._elementwise import choose, translate
from tamis.frame._plan import INTS_AS_FLOATS, Column, Plan
from tamis.frame._wrapping import is_lazy, lazy

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame.session import Session


def as_index(given: Any) -> pd.Index:
    """Whatever pandas takes for the labels of an axis, as its index."""
    import pandas as pd

    return pd.DataFrame(index=given).index


def rows_under(session: Session, index: pd.Index, values: Any = 0) -> Plan:
    """A plan with these labels, and one column of these values."""
    import pandas as pd

    if index.nlevels == 1 and index.dtype == object and any(type(v) is tuple for v in index):
        unsupported("tuples as the labels of rows", "pandas.MultiIndex.from_tuples makes levels")
    made: Plan = lazy(pd.Series(values, index), session)._plan
    return made


def levels_of(plan: Plan, given: Any) -> list[Column]:
    """A label for each row, taken in order, as the levels of an index."""
    if is_lazy(given):
        return [_align.positional_column(plan, given)]
    other = rows_under(plan.session, as_index(given))
    return _align.by_position(plan, other.with_columns(other.row_labels))


def with_index(plan: Plan, given: Any) -> Plan:
    """The same rows under the `given` labels."""
    import pandas as pd

    levels = levels_of(plan, given)
    is_default = isinstance(given, range | pd.RangeIndex) and as_index(given).identical(
        pd.RangeIndex(len(given))
    )
    return plan.renumbered().replace(index=() if is_default else levels)


def relabelled(plan: Plan, mapping: Any) -> Plan:
    if not isinstance(mapping, Mapping):
        unsupported("renaming the labels of rows with a function", "pass a dict")
    pairs = list(mapping.items())
    index = [
        translate(plan, level, pairs, keep=True).named(level.label) for level in plan.row_labels
    ]
    return plan.replace(index=index)


def _with_rows(plan: Plan, index: pd.Index, positions: Any, fill_value: Any) -> Plan:
    """Under each label the row at its position, or `fill_value` where that is -1."""
    asked = rows_under(plan.session, index, positions)
    [wanted], source = asked.columns, plan.replace(index=[plan.position()])
    has_gaps = bool((positions < 0).any())

    def moved(column: Column) -> Column:
        found = asked.lookup([wanted], source, column)
        if not has_gaps:
            return found
        if is_missing(fill_value):
            return found._replace(dtype=found.dtype or INTS_AS_FLOATS)
        fill = _kinds.coerce_literal(plan, column, narrowest(fill_value))
        filled = asked.apply(lambda x, at, new: choose(at < 0, new, x), found, wanted, fill)
        return _dtypes.after_replacement(asked, filled, found, fill)

    return asked.replace(columns=tuple(map(moved, plan.columns)), column_names=plan.column_names)


def level_names(plan: Plan) -> list[Hashable]:
    """What the levels of the index are called once they are columns."""
    index = plan.row_labels
    lone = "level_0" if plan.has("index") else "index"
    return [
        level.label if level.label is not None else f"level_{n}" if len(index) > 1 else lone
        for n, level in enumerate(index)
    ]


def reset(plan: Plan, level: Any = None, drop: bool = False, names: Any = None) -> Plan:
    """Moves levels of the index, or all of it, to the front of the columns."""
    if drop and level is None:
        return plan.renumbered()
    index = plan.row_labels
    moved = sorted(map(plan.level, as_labels(level))) or range(len(index))
    names = as_labels(names) or level_names(plan)
    front = [] if drop else [index[n].named(plan.padded(names[n])) for n in moved]
    for column in front:
        if plan.has(column.label):
            raise ValueError(f"cannot insert {column.label}, already exists")
    rest = [one for n, one in enumerate(index) if n not in moved]
    return plan.replace(index=rest, columns=[*front, *plan.columns]).renumbered(not rest)


def with_rows_for(plan: Plan, old: pd.Index, new: Any, fill_value: Any, **how: Any) -> Plan:
    """`reindex` of the rows, whose labels are `old`. pandas matches them; it sees no values."""
    found, positions = old.reindex(new, **how)
    if positions is None:
        return with_index(plan, found)
    return _with_rows(plan, found, positions, fill_value)


def with_columns_for(plan: Plan, new: Any, fill_value: Any, **how: Any) -> Plan:
    """`reindex` of the columns."""
    found, positions = _run.column_index(plan).reindex(new, **how)
    made = [
        (plan.columns[at] if at >= 0 else plan.literal(fill_value)).named(label)
        for label, at in zip(
            found, range(len(found)) if positions is None else positions, strict=True
        )
    ]
    return plan.replace(columns=made, column_names=list(found.names))


def with_axis_names(plan: Plan, axis: str, names: Any) -> Plan:
    """`rename_axis` of the "index" or the "columns"."""
    if isinstance(names, dict) or callable(names):
        unsupported("rename_axis with a dict or a function")
    return plan if names is NOT_GIVEN else plan.with_names(axis, as_labels(names) or [None])
