"""`pivot_table` and `crosstab`, which are a groupby and an `unstack`."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, cast

from tamis.frame import _align, _in_memory, _levels, _ordering, _reshape, _run, _unstacking, combine
from tamis.frame._arguments import as_items, is_list_like, unsupported
from tamis.frame._headers import TypedNames
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._stacking import EndToEnd
from tamis.frame._wrapping import as_frame, as_series, default_session, is_lazy

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True)
class Options:
    """The arguments of `pivot_table` that say how, and not what."""

    fill_value: Any
    #: The label of the totals. None if there are to be none.
    margins_name: str | None
    dropna: bool
    observed: bool
    sort: bool
    #: Passed on to the aggregate.
    keywords: dict[str, Any]


def margins_name(margins: bool, name: Any) -> str | None:
    if margins and not isinstance(name, str):
        raise ValueError("margins_name argument must be a string")
    return name if margins else None


def _as_keys(plan: Plan, given: Any) -> list[Any]:
    """The keys as a list, in which an array is a Series, and so follows the rows of a filter."""
    is_one = is_lazy(given) or hasattr(given, "dtype") or isinstance(given, dict)
    is_labels = type(given).__name__ == "Index" and all(map(plan.has, given))
    return [
        as_series(plan, _align.column(plan, one).named(getattr(one, "name", None)))
        if is_list_like(one) and not isinstance(one, dict)
        else one
        for one in ([given] if is_one and not is_labels else as_items(given))
    ]


def _columns_among(plan: Plan, keys: Sequence[Any]) -> list[Hashable]:
    """The labels of the columns that these keys name, by themselves or through a `Grouper`."""
    named = [getattr(key, "key", key) for key in keys if not is_lazy(key)]
    return [key for key in named if isinstance(key, Hashable) and plan.has(key)]


def pivot_table(
    plan: Plan, values: Any, index: Any, columns: Any, aggfunc: Any, options: Options
) -> Any:
    down, across = _as_keys(plan, index), _as_keys(plan, columns)
    if not isinstance(aggfunc, list):
        table = _Pivot(plan, values, down, across, aggfunc, options).table()
        is_series = aggfunc == "size" and not across
        return as_series(table, table.columns[0].named(None)) if is_series else as_frame(table)
    tables = [pivot_table(plan, values, down, across, one, options) for one in aggfunc]
    names = [getattr(one, "__name__", one) for one in aggfunc]
    return combine.concat(tables, keys=names, axis=1, sort=False)


class _Pivot:
    """A pivot table of one aggregate, or of a dict of them."""

    def __init__(
        self,
        plan: Plan,
        values: Any,
        down: list[Any],
        across: list[Any],
        aggfunc: Any,
        how: Options,
    ) -> None:
        self._down, self._across, self._aggfunc, self._how = down, across, aggfunc, how
        is_several = is_list_like(values) or (isinstance(values, tuple) and not plan.has(values))
        self._is_one_value = values is not None and not is_several
        keys = _columns_among(plan, [*down, *across])
        if values is None:
            self._values = [one for one in labels(plan.columns) if one not in keys]
        else:
            self._values = labels(plan.find([values] if self._is_one_value else values))
            plan = plan.with_columns(plan.find(dict.fromkeys([*keys, *self._values])))
        self._plan = plan
        self._counts_rows = aggfunc == "size" or (aggfunc is len and not self._values)

    def _cells(self, plan: Plan, keys: list[Any]) -> Plan:
        """The aggregates of each group."""
        how = self._how
        groups: Any = as_frame(plan).groupby(
            keys, sort=how.sort, observed=how.observed, dropna=how.dropna
        )
        if self._counts_rows:
            cells: Plan = groups.size()._plan
            return cells.single(cells.columns[0].named(0))
        if not self._values:
            unsupported("pivot_table with no values")
        return cast(Plan, groups[self._values].agg(self._aggfunc, **how.keywords)._plan)

    def _spread(self, cells: Plan, fill_value: Any = None) -> Plan:
        levels = range(len(cells.index) - len(self._across), len(cells.index))
        return _unstacking.unstack(cells, levels, fill_value, True, self._counts_rows)

    def table(self) -> Plan:
        how, is_spread = self._how, bool(self._down and self._across)
        cells = self._cells(self._plan, [*self._down, *self._across])
        if how.dropna and not self._counts_rows:
            cells = _ordering.drop_null_rows(cells, cells.columns, "all", None)
        table = cells = _unstacking.held_if_few(cells)
        if is_spread:
            table = self._spread(cells, how.fill_value)
        if not how.dropna:
            table = _with_every_combination(table, how)
        if how.sort:
            table = _with_sorted_columns(table)
        if how.fill_value is not None:
            table = as_frame(table).fillna(how.fill_value)._plan
        if how.margins_name is not None:
            table = self._with_margins(table, how.margins_name)
        if self._is_one_value and len(table.column_names) > 1 and not self._counts_rows:
            table = _levels.under_header(
                table, table.columns, _run.column_index(table).droplevel(0)
            )
        if not self._down:
            table = _reshape.transposed(table)
        if how.dropna and how.fill_value is None and (len(cells.columns) > 1 or not is_spread):
            table = _ordering.drop_null_columns(table, "all", None)
        return table

    def _with_margins(self, table: Plan, name: str) -> Plan:
        if not self._down:
            unsupported("margins=True without index=")
        if any(name in level for level in _levels.split(_run.column_index(table))[1:]):
            raise ValueError(f'Conflicting name "{name}" in margins')
        plan = self._plan
        if self._how.dropna:
            plan = _ordering.drop_null_rows(plan, plan.columns, "any", None)
        everything = as_series(plan, plan.literal(0))
        foot = _unstacking.held_if_few(self._cells(plan, [everything]))
        if self._across:
            side = _unstacking.held_if_few(self._cells(plan, self._down))
            table = self._with_side(table, _align.aligned_columns(table, side), name)
            by_column = self._spread(
                _unstacking.held_if_few(self._cells(plan, [everything, *self._across]))
            )
            corners = _align.aligned_columns(by_column, foot)
            foot = self._with_side(_reshape.in_one_dtype(by_column), corners, name)
        return _with_foot(table, foot, name)

    def _with_side(self, table: Plan, totals: Sequence[Column], name: str) -> Plan:
        """With each column of totals after the columns that it is the total of."""
        header, ending = _run.column_index(table), (name, *[""] * (len(self._across) - 1))
        depth, placed = header.nlevels - len(ending), []
        by_start: dict[Any, list[Column]] = {}
        for one in table.columns:
            by_start.setdefault(_parts(one.label)[:depth], []).append(one)
        ends = {_parts(total.label)[:depth]: total for total in totals}
        for start, some in by_start.items():
            label = (*start, *ending)
            placed += [*some, ends[start].named(label if len(label) > 1 else name)]
        return table.replace(columns=placed, column_names=list(table.column_names))


def _parts(label: Hashable) -> tuple[Hashable, ...]:
    return label if isinstance(label, tuple) else (label,)


def _with_foot(table: Plan, foot: Plan, name: str) -> Plan:
    """The table, and under it the one row of totals."""
    # Even without rows to total, there is the row.
    lone = foot.group()
    words = [name, *[""] * (len(table.index) - 1)]
    row = lone.replace(
        index=[
            lone.literal(word).named(one.label)
            for word, one in zip(words, table.index, strict=True)
        ]
    )
    header, own = _run.column_index(table), _run.column_index(foot)
    totals = [
        lone.aggregate("first", foot.columns[at]) if at >= 0 else None
        for at in own.get_indexer(header)
    ]
    rows = EndToEnd([table, row])
    columns = [
        rows.column(pair).named(pair[0].label) for pair in zip(table.columns, totals, strict=True)
    ]
    return rows.plan(columns, ignore_index=False)


def _with_sorted_columns(table: Plan) -> Plan:
    import pandas as pd

    order = pd.Series(range(len(table.columns)), _run.column_index(table)).sort_index()
    return table.with_columns(table.columns[at] for at in order)


def _with_every_combination(table: Plan, how: Options) -> Plan:
    """With a row and a column for each combination of the values of their levels."""
    import pandas as pd

    def combinations(header: pd.Index) -> pd.Index:
        levels = [level.unique() for level in _levels.split(header)]
        return pd.MultiIndex.from_product(
            [one.sort_values() if how.sort else one for one in levels]
        )

    frame, fill = as_frame(table), float("nan") if how.fill_value is None else how.fill_value
    if len(table.index) > 1:
        frame = frame.reindex(index=combinations(_run.row_index(table)), fill_value=fill)
    if len(table.column_names) > 1:
        header = combinations(_run.column_index(table))
        table = frame.reindex(columns=header, fill_value=fill)._plan
        return _levels.under_header(table, table.columns, header)
    return frame._plan


def _as_arrays(given: Any) -> list[Any]:
    """One array or several, as a list of them."""
    is_several = isinstance(given, list | tuple) and all(
        is_lazy(one) or is_list_like(one) for one in given
    )
    return list(given) if is_several and given else [given]


def _names(arrays: Sequence[Any], given: Any, prefix: str) -> list[Hashable]:
    if given is not None:
        if len(given) != len(arrays):
            raise AssertionError("arrays and names must have the same length")
        return list(given)
    own = [getattr(one, "name", None) if hasattr(one, "iloc") else None for one in arrays]
    return [f"{prefix}_{n}" if name is None else name for n, name in enumerate(own)]


def _as_table(arrays: Sequence[Any]) -> Plan:
    """The arrays as columns 0, 1 and so on, in the rows whose labels every Series has."""
    series = {n: one for n, one in enumerate(arrays) if hasattr(one, "iloc")}
    if not series:
        return _in_memory.of_lists(default_session(), arrays, range(len(arrays)))
    plan: Plan = combine.concat(series, axis=1, join="inner")._plan
    for number, one in enumerate(arrays):
        if number not in series:
            plan = plan.assigned(_align.column(plan, one).named(number))
    return plan


def crosstab(
    index: Any, columns: Any, values: Any, names: tuple[Any, Any], aggfunc: Any, how: Options
) -> Plan:
    down, across = _as_arrays(index), _as_arrays(columns)
    depth, count = len(down), len(down) + len(across)
    plan = _as_table([*down, *across, *[values] * (values is not None)])
    plan = plan.with_columns(one.named(f"key {one.label}") for one in plan.columns).renumbered()
    keys, measured = [f"key {n}" for n in range(count)], None if values is None else f"key {count}"
    table: Plan = pivot_table(plan, measured, keys[:depth], keys[depth:], aggfunc, how)._plan
    outer = table.column_names[: -len(across)]
    table = table.with_names("index", _names(down, names[0], "row"))
    header = _run.column_index(table).set_names([*outer, *_names(across, names[1], "col")])
    return _levels.under_header(table, table.columns, header)


def normalized(table: Plan, by: Any, has_margins: bool) -> Plan:
    """Each cell as a share of its row ("index"), of its column ("columns") or of "all"."""
    by = {0: "index", 1: "columns"}.get(by, by) if by is not True else "all"
    if by not in ("all", "index", "columns"):
        raise ValueError("Not a valid normalize argument")
    if not table.columns:
        return table
    cells = [table.apply(lambda x: x.cast(float).fill_null(0), one) for one in table.columns]
    inner = cells[:-1] if has_margins else cells
    body = table
    if has_margins:
        body = table.where(
            lambda at, size: at < size - 1, table.position(), table.broadcast("size")
        )
    whole = body.group()

    def down(column: Column) -> Column:
        return table.lookup([], whole, whole.aggregate("sum", column))

    across = table.fold(operator.add, inner)
    if by == "index":
        cells, totals = inner, [across] * len(inner)
    else:
        totals = list(map(down, cells)) if by == "columns" else [down(across)] * len(cells)
    shares = [
        table.apply(lambda x, total: (x / total).fill_null(0), *pair)
        for pair in zip(cells, totals, strict=True)
    ]
    result = (body if by == "columns" else table).with_columns(shares)
    return result.replace(column_names=TypedNames(_run.column_index(table)))
