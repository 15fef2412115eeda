"""The most frequent values, and counts in bins."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import when
from tamis.frame import _row_reductions, _run
from tamis.frame._constants import is_missing
from tamis.frame._plan import Column, Plan
from tamis.frame._stacking import EndToEnd
from tamis.frame._wrapping import lazy

if TYPE_CHECKING:
    from tamis.frame.series import Series


def _most_frequent(plan: Plan, column: Column, dropna: bool, keys: Sequence[Column] = ()) -> Plan:
    """A row for each mode, within each group of `keys`. The last level of its index has it."""
    groups = plan.group([*keys, column], sort=True, dropna=dropna)
    size = groups.aggregate("size")
    return groups.where(operator.eq, size, groups.broadcast("max", size, groups.index[:-1]))


def modes(plan: Plan, column: Column, dropna: bool) -> Plan:
    top = _most_frequent(plan, column, dropna)
    return top.renumbered().single(top.index[0])


def modes_of_columns(plan: Plan, dropna: bool) -> Plan:
    """The modes of each column side by side, with nulls below those of a column that has fewer."""
    if not plan.columns:
        return plan.slice(0, 0).renumbered()
    parts = [modes(plan, column, dropna) for column in plan.columns]
    rows = EndToEnd(parts)
    table = rows.plan([]).group([rows.column([part.position() for part in parts])], sort=True)

    def gathered(part: Plan) -> Column:
        [own] = part.columns
        stacked = rows.column([own if one is part else None for one in parts])
        # Whether it has gaps is only known once the modes are side by side.
        return table.aggregate("first", stacked if own.mixed else own.with_value(stacked.value))

    return table.renumbered().with_columns(map(gathered, parts))


def modes_of_rows(plan: Plan, dropna: bool) -> Plan:
    """A column for each row's first mode, one for its second, and so on. A pass counts those."""
    cells = _row_reductions.cells(plan, by_row=True)
    top = _most_frequent(cells, cells.columns[0], dropna, cells.index)
    row, mode = top.index
    place, whole, by_row = top.position([row]), top.group(), top.group([row])
    [last] = _run.scalars(whole, [whole.aggregate("max", place)])
    position = plan.position()

    def nth(n: int) -> Column:
        own = top.apply(lambda x, at: when(at == n).then(x), mode, place)
        found = by_row.aggregate("first", own if own.mixed else mode.with_value(own.value))
        return plan.lookup([position], by_row, found).named(n)

    columns = list(map(nth, range(0 if is_missing(last) else int(last) + 1)))
    return plan.replace(columns=columns, column_names=(None,))


def in_bins(series: Series, bins: Any, normalize: bool, ascending: bool | None) -> Series:
    """`value_counts(bins=)`. With None for `ascending`, the bins stay in their order."""
    from tamis.frame.binning import cut

    counts = cut(series, bins, include_lowest=True).value_counts(sort=False).collect()
    counts.index = counts.index.astype("interval").rename(None)
    if normalize:
        counts = (counts / len(series)).rename("proportion")
    if ascending is not None:
        counts = counts.sort_values(ascending=ascending, kind="stable")
    result: Series = lazy(counts, series._plan.session)
    return result
