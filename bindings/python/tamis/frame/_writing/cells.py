"""A frame as the labels and the values that pandas would write."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis.frame import _kinds, _run
from tamis.frame._arguments import as_items
from tamis.frame._plan import INTS_AS_FLOATS, Column, Plan, labels, values
from tamis.frame._wrapping import as_series

if TYPE_CHECKING:
    import pyarrow as pa


class Grid(NamedTuple):
    """What goes into a sheet or into CSV."""

    #: With the columns that were chosen.
    plan: Plan
    #: The levels of the index that are written, each under its name.
    levels: Sequence[Column]
    #: A row of labels for each level of the header. There is none without a header.
    header: list[list[Hashable]]

    @classmethod
    def of(cls, plan: Plan, index: bool, header: Any, columns: Any, index_label: Any) -> Grid:
        plan = plan if columns is None else plan.with_columns(plan.find(as_items(columns)))
        found = labels(plan.columns)
        rows: list[list[Any]] = [found]
        if hasattr(header, "__iter__"):
            if len(rows[0]) != len(aliases := list(header)):
                raise ValueError(f"Writing {len(found)} cols but got {len(aliases)} aliases")
            rows = [aliases]
        elif not header:
            rows = []
        elif len(plan.column_names) > 1:
            rows = list(map(list, zip(*found, strict=True)))
        levels = written_levels(plan, index)
        if levels and index_label:
            names = as_items(index_label)
            levels = [level.named(name) for level, name in zip(levels, names, strict=True)]
        return cls(plan, levels, rows)


def written_levels(plan: Plan, index: bool | None) -> list[Column]:
    """Rows that have no order have no numbers either."""
    return list(plan.row_labels) if index and (plan.index or plan.rows.ordered) else []


def as_table(plan: Plan, ndim: int) -> Plan:
    """A Series without a name is written as the column 0."""
    is_unnamed = ndim == 1 and plan.columns[0].label is None
    return plan.single(plan.columns[0].named(0)) if is_unnamed else plan


def typed(plan: Plan, columns: Sequence[Column]) -> list[tuple[Column, pa.DataType]]:
    """Each column and its exact type, with categories as their values."""
    import pyarrow as pa

    def plain(column: Column, own: pa.DataType) -> tuple[Column, pa.DataType]:
        if not pa.types.is_dictionary(own):
            return (column._replace(dtype=column.period) if column.categories else column), own
        return plan.apply(lambda x: x.cast(own.value_type), column), own.value_type

    return list(map(plain, columns, _run.types(plan, columns)))


def as_pandas_holds(plan: Plan, columns: Sequence[Column]) -> list[tuple[Column, pa.DataType]]:
    """As `typed`, and with floats for integers that have nulls. Those take a pass to find."""
    import pyarrow as pa

    found = typed(plan, columns)
    # The numbers of rows are never null.
    may_be_null = set(values([*plan.index, *plan.columns]))
    unsure = [
        at
        for at, (_, own) in enumerate(found)
        if _kinds.of_type(own) == "int"
        and columns[at].dtype in (None, INTS_AS_FLOATS)
        and columns[at].value in may_be_null
    ]
    dtypes = _run.dtypes(plan.with_columns(columns[at] for at in unsure)) if unsure else []
    for at, dtype in zip(unsure, dtypes, strict=True):
        if dtype.kind == "f":
            found[at] = plan.apply(lambda x: x.cast(float), found[at][0]), pa.float64()
    return found


def spelt_by(plan: Plan, column: Column, spell: Callable[[Any], Any]) -> Column:
    """What a Python function gives for each value that is not null."""
    found: Column = as_series(plan, column).map(spell, na_action="ignore")._plan.columns[0]
    return found


def python_text(value: Any) -> str:
    """The text of a list or a dict, with Python's lists in place of any arrays."""

    def plain(one: Any) -> Any:
        if isinstance(one, dict):
            return {key: plain(member) for key, member in one.items()}
        one = one.tolist() if hasattr(one, "tolist") else one
        return list(map(plain, one)) if isinstance(one, list) else one

    return str(plain(value))
