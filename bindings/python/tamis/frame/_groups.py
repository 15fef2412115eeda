"""How `groupby` parts the rows of a frame."""

from __future__ import annotations

import datetime
import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis import _native
from tamis.expr import Expr, when
from tamis.frame import _columns, _dtypes, _gaps, _kinds, _objects, _run
from tamis.frame._arguments import Ties, check_choice
from tamis.frame._categories import decoded
from tamis.frame._group_keys import is_grouper, keys_of, lists_keys
from tamis.frame._plan import OBJECT, Column, Plan
from tamis.frame._reductions import aggregate

if TYPE_CHECKING:
    from tamis.frame._methods.base import Base


#: What an aggregate gives for a group without rows, unless that is null.
_OF_NO_ROWS = {"size": 0, "count": 0, "nunique": 0, "sum": 0, "prod": 1, "any": False, "all": True}


class Groups:
    """Every selection of a `GroupBy` shares this, so that the engine finds the groups once."""

    def __init__(
        self,
        owner: Base,
        by: Any,
        level: Any,
        sort: bool,
        dropna: bool,
        observed: bool = True,
        group_keys: bool = True,
    ) -> None:
        if by is None and level is None:
            raise TypeError("You have to supply one of 'by' and 'level'")
        plan, self._owner = owner._plan, owner
        self.is_listed = lists_keys(plan, by)
        found = keys_of(plan, list(by) if self.is_listed else [by] * (by is not None), level)
        if not found:
            raise ValueError("No group keys passed!")
        # pandas finds a dtype for the labels that it makes of objects.
        self.keys = [
            _objects.narrowed(plan, one).named(one.label) if one.dtype == OBJECT else one
            for one in (_gaps.as_key(key.column) for key in found)
        ]
        bins = found[-1].bins
        # With keys beside them that they were not made for, only bins that have rows are groups.
        bins = bins if bins and len(found) == len(bins.outer) + 1 else None
        if bins:
            sort, dropna = True, True
        elif is_grouper(by):
            sort, dropna = by.sort, by.dropna
        self.sort, self.dropna, self.observed = sort, dropna, observed
        #: What orders the rows of a group, if that is not the frame.
        self.inner_order = [bins.source] if bins and is_grouper(by) else []
        #: Whether `apply` puts the keys in front of the labels of its results.
        self.group_keys = group_keys
        #: A row for each group that has rows.
        self.filled = plan.sort(self.inner_order).group(self.keys, sort, dropna)
        #: A row for each group. Those of unused categories and of bins of time may be empty.
        self.summary = self.filled
        if not observed and any(key.categories for key in self.keys):
            self.summary = self._with_every_category(plan)
        elif bins:
            self.summary = bins.listing(self.filled)
        known = _columns.known(plan.columns)
        #: The labels of the keys that are columns of the frame.
        self.key_labels = {
            key.label
            for key in (one.bins.source if one.bins else one.column for one in found)
            if any(known[at].value is key.value for at in known.places.get(key.label, ()))
        }

    def _with_every_category(self, plan: Plan) -> Plan:
        """Every combination of the keys. Unsorted, those that have rows come first."""
        every = product([values_of(plan, key, self.sort, self.dropna) for key in self.keys])
        if self.sort:
            return every
        at = every.lookup(
            _plain(every, every.index), self._by_keys(self.filled), self.filled.position()
        )
        return every.sort([at]).renumbered().replace(index=every.index)

    @staticmethod
    def _by_keys(groups: Plan) -> Plan:
        return groups.replace(index=_plain(groups, groups.index))

    @property
    def plan(self) -> Plan:
        """As in pandas, the keys are settled at the call, and the other columns only at use."""
        return self._owner._plan

    def aggregate(self, function: Any, column: Column, **options: Any) -> Column:
        """A column of the summary."""
        column = self._inside(column)
        total = aggregate(self.plan, self.keys, self.filled, function, column, **options)
        return self.completed(total, None if options.get("min_count", 0) > 0 else function)

    def size(self) -> Column:
        return self.completed(self.filled.aggregate("size"), "size")

    def completed(self, total: Column, function: str | None = None) -> Column:
        """A column of `filled` as one of the summary. `function` says what empty groups get."""
        if self.summary is self.filled:
            return total
        summary, filled = self.summary, self._by_keys(self.filled)
        keys = _plain(summary, summary.index)
        found = summary.lookup(keys, filled, total)
        if function not in _OF_NO_ROWS:
            found = _gaps.noted(summary, found)
            is_extreme = function in ("min", "max", "first", "last") and _dtypes.is_boolean(total)
            if is_extreme and total.dtype is None and _gaps.settled(found).dtype == OBJECT:
                # Where a group is empty, pandas has floats for booleans, and not objects.
                return summary.apply(lambda x: x.cast(float), found)
            return found
        others = {"text": "", "timedelta": datetime.timedelta()}
        fill = others.get(str(_kinds.guessed_kind(total)), _OF_NO_ROWS[function])
        size = summary.lookup(keys, filled, filled.aggregate("size"))
        either = summary.apply(
            lambda x, n, new: when(n.is_null()).then(new).otherwise(x), found, size, fill
        )
        return total.with_value(_dtypes.promote_dtype(summary, either, found).value)

    def spread(self, total: Column) -> Column:
        """A column of the summary, repeated in every row of its group."""
        if self.summary is self.filled:
            return self.plan.lookup(self.keys, self.summary, total)
        return self.plan.lookup(_plain(self.plan, self.keys), self._by_keys(self.summary), total)

    @functools.cached_property
    def has_rows(self) -> bool:
        return bool(_run.count(self.plan.slice(0, 1)))

    @functools.cached_property
    def number(self) -> Column:
        """For each row, the position of its group in the summary."""
        return self.spread(self.summary.position())

    @functools.cached_property
    def has_keys(self) -> Column:
        """Whether no key of a row is null. With `dropna`, only such a row is in a group."""
        plan = self.plan
        return plan.fold(operator.and_, [plan.apply(Expr.is_not_null, key) for key in self.keys])

    @functools.cached_property
    def _outside(self) -> _gaps.Gaps:
        """The rows that belong to no group."""
        return _gaps.Gaps(self.plan, self.plan.apply(lambda x: when(x).then(x), self.has_keys))

    def transformed(self, total: Column) -> Column:
        """As `spread`, in the dtype that pandas gives it."""
        return self.with_gaps_outside(self.spread(_gaps.settled(total)))

    def with_gaps_outside(self, column: Column) -> Column:
        """A column that is null in the rows that belong to no group."""
        return self._outside.noted(column) if self.dropna else column

    def _inside(self, column: Column) -> Column:
        """A column as a function of one group sees it, which is without the other rows."""
        return column._replace(gaps=column.gaps - {self._outside}) if column.gaps else column

    def only_within(self, column: Column) -> Column:
        """Null in the rows that belong to no group."""
        if not self.dropna:
            return column
        kept = self.plan.apply(lambda x, keep: when(keep).then(x), column, self.has_keys)
        kept = _dtypes.promote_dtype(self.plan, kept, column)
        return self._inside(column).with_value(kept.value)

    def position(self, ascending: bool) -> Column:
        """Each row's position in its group, from the start or from the end."""
        at = self.plan.position(self.keys)
        if ascending:
            return self.only_within(at)
        size = self.spread(self.size())
        return self.plan.apply(lambda at, size: size - 1 - at, at, size)

    def in_turn(self, plan: Plan, then_by: Sequence[Column] = ()) -> Plan:
        """Some rows of the frame group by group, with the keys in front of the index."""
        whole = self.plan
        order = self.keys if self.sort else [whole.broadcast("min", whole.position(), self.keys)]
        kept = plan.filter(self.has_keys) if self.dropna else plan
        return kept.sort([*order, *then_by]).replace(index=[*self.keys, *whole.row_labels])

    def as_applied(self, plan: Plan, as_index: bool) -> Plan:
        """A value for each row, laid out as `apply` lays out its results."""
        plan = plan.map_columns(self._inside)
        if not self.group_keys:
            return plan.filter(self.has_keys) if self.dropna else plan
        return self.in_turn(plan) if as_index else self.without_keys(self.in_turn(plan))

    def without_keys(self, plan: Plan) -> Plan:
        """What `in_turn` gave, under the labels of the frame alone."""
        return plan.replace(index=self.plan.index)

    def top(self, plan: Plan, n: int, keep: Ties, ascending: bool) -> Plan:
        """The first rows of each group, by the plan's one column."""
        check_choice("keep", keep, "first", "last", "all")
        plan = plan.sort([plan.position()], [False]) if keep == "last" else plan
        how = {"method": "min" if keep == "all" else "first", "na_option": "bottom", "pct": False}
        rank = plan.window("rank", plan.columns[0], self.keys, ascending=ascending, **how)
        return self.in_turn(plan.where(operator.le, rank, n), [rank])

    def value_counts(
        self, counted: Sequence[Column], normalize: bool, sort: bool, ascending: bool, dropna: bool
    ) -> Plan:
        """How often each combination of `counted` occurs in each group, or its share of that."""
        cells = self.plan.group([*self.keys, *counted])
        counts = cells.aggregate("size").named("count")
        has_empty_groups = not self.observed and self.summary is not self.filled
        if has_empty_groups or any(one.categories for one in counted):
            cells, counts = self._with_empty_cells(cells, counted, dropna)
        keys, values, shown = cells.index[: len(self.keys)], cells.index[len(self.keys) :], counts
        for column in (*(keys if self.dropna else ()), *(values if dropna else ())):
            cells = cells.where(Expr.is_not_null, column)
        if normalize:
            total = cells.broadcast("sum", counts, keys)
            share = cells.apply(lambda n, whole: (n / whole).fill_null(0.0), counts, total)
            shown = share.named("proportion")
        cells = cells.sort([counts], [ascending]) if sort else cells
        return (cells.sort(keys) if self.sort else cells).single(shown)

    def _with_empty_cells(
        self, cells: Plan, counted: Sequence[Column], dropna: bool
    ) -> tuple[Plan, Column]:
        """Unused categories are counted too, after the cells that have rows."""
        every = product(
            [self.summary, *(values_of(self.plan, one, False, dropna) for one in counted)]
        )
        keys, filled = _plain(every, every.index), self._by_keys(cells)
        size = every.lookup(keys, filled, cells.aggregate("size"))
        counts = every.apply(lambda n: n.fill_null(0), size).named("count")
        return every.sort([every.lookup(keys, filled, cells.position())]), counts


def _plain(plan: Plan, keys: Sequence[Column]) -> list[Column]:
    return [decoded(plan, key) for key in keys]


def values_of(plan: Plan, key: Column, sort: bool, dropna: bool) -> Plan:
    """A row for each value of a key, and for each unused category, indexed by it."""
    found = plan.group([key], sort, dropna)
    if key.categories is None:
        return found
    every = key.categories.listing(plan)
    if not dropna:
        nulls = found.where(Expr.is_null, found.index[0])
        rows = _native.Rows.concat([every.rows, nulls.rows])
        level = every.index[0].with_value(rows.stack([every.index[0].value, None]))
        every = plan.with_new_rows(rows).replace(index=[level])
    if not sort:
        by_value = found.replace(index=_plain(found, found.index))
        every = every.sort([every.lookup(_plain(every, every.index), by_value, found.position())])
    return every.replace(index=[every.index[0].named(key.label)])


def product(parts: Sequence[Plan]) -> Plan:
    """Every combination of their rows, with all their levels and all their columns."""
    made = parts[0]
    for part in parts[1:]:
        rows = made.rows.join(part.rows, "cross", [], [], False, None)
        index, columns = (
            _both(rows, made.index, part.index),
            _both(rows, made.columns, part.columns),
        )
        made = made.with_new_rows(rows).replace(index=index, columns=columns)
    return made


def _both(rows: _native.Rows, ours: Sequence[Column], theirs: Sequence[Column]) -> list[Column]:
    left = [one.with_value(rows.left(one.value)) for one in ours]
    return left + [one.with_value(rows.right(one.value)) for one in theirs]
