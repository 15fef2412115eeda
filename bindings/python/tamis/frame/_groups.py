"""How `groupby` parts the rows of a frame."""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, when
from tamis.frame import _align, _columns, _dtypes, _run
from tamis.frame._arguments import Ties, as_labels, check_choice, is_list_like, unsupported
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._reductions import aggregate
from tamis.frame._wrapping import is_lazy

if TYPE_CHECKING:
    from tamis.frame._methods.base import Base


def _key(plan: Plan, given: Any) -> Column:
    if isinstance(given, str):
        return plan.key(given)
    if is_lazy(given):
        own = given._plan
        return (
            own.columns[0]
            if own.rows is plan.rows and _align.share_labels(plan, own)
            else _align.column(plan, given)
        )
    if isinstance(given, list | range) or (is_list_like(given) and hasattr(given, "dtype")):
        return _align.column(plan, given).named(getattr(given, "name", None))
    if (
        callable(given)
        or not isinstance(given, Hashable)
        or type(given).__name__.endswith("Grouper")
    ):
        unsupported(f"grouping by a {type(given).__name__}", "group by labels or by Series")
    return plan.key(given)


def _lists_keys(plan: Plan, by: Any) -> bool:
    """Whether `by` lists keys, and is not itself one key with a value for each row."""
    if not is_list_like(by) or isinstance(by, dict) or hasattr(by, "dtype"):
        return False
    if any(is_lazy(one) or is_list_like(one) or callable(one) for one in by):
        return True
    are_labels = all(one in labels(plan.index) or plan.has(one) for one in by)
    return are_labels or len(by) != _run.count(plan)


class Groups:
    """Every selection of a `GroupBy` shares this, so that the engine finds the groups once."""

    def __init__(self, owner: Base, by: Any, level: Any, sort: bool, dropna: bool) -> None:
        if by is None and level is None:
            raise TypeError("You have to supply one of 'by' and 'level'")
        if by is not None and level is not None:
            unsupported("groupby with both by= and level=", "give by= the names of the levels too")
        plan, self._owner = owner._plan, owner
        self.is_listed = _lists_keys(plan, by)
        self.keys = [_key(plan, one) for one in (by if self.is_listed else [by] * (by is not None))]
        self.keys += [plan.row_labels[plan.level(name)] for name in as_labels(level)]
        if not self.keys:
            raise ValueError("No group keys passed!")
        self.sort, self.dropna = sort, dropna
        #: A row for each group.
        self.summary = plan.group(self.keys, sort, dropna)
        known = _columns.known(plan.columns)
        #: The labels of the keys that are columns of the frame.
        self.key_labels = {
            key.label
            for key in self.keys
            if any(known[at].value is key.value for at in known.places.get(key.label, ()))
        }

    @property
    def plan(self) -> Plan:
        """As in pandas, the keys are settled at the call, and the other columns only at use."""
        return self._owner._plan

    def aggregate(self, function: Any, column: Column, **options: Any) -> Column:
        return aggregate(self.plan, self.keys, self.summary, function, column, **options)

    def spread(self, total: Column) -> Column:
        """A column of the summary, repeated in every row of its group."""
        return self.plan.lookup(self.keys, self.summary, total)

    @functools.cached_property
    def has_keys(self) -> Column:
        """Whether no key of a row is null. With `dropna`, only such a row is in a group."""
        plan = self.plan
        return plan.fold(operator.and_, [plan.apply(Expr.is_not_null, key) for key in self.keys])

    def only_within(self, column: Column) -> Column:
        """Null in the rows that belong to no group."""
        if not self.dropna:
            return column
        kept = self.plan.apply(lambda x, keep: when(keep).then(x), column, self.has_keys)
        return column.with_value(_dtypes.promote_dtype(self.plan, kept, column).value)

    def position(self, ascending: bool) -> Column:
        """Each row's position in its group, from the start or from the end."""
        at = self.plan.position(self.keys)
        if ascending:
            return self.only_within(at)
        size = self.spread(self.summary.aggregate("size"))
        return self.plan.apply(lambda at, size: size - 1 - at, at, size)

    def in_turn(self, plan: Plan, then_by: Sequence[Column] = ()) -> Plan:
        """Some rows of the frame group by group, with the keys in front of the index."""
        whole = self.plan
        order = self.keys if self.sort else [whole.broadcast("min", whole.position(), self.keys)]
        kept = plan.filter(self.has_keys) if self.dropna else plan
        return kept.sort([*order, *then_by]).replace(index=[*self.keys, *whole.row_labels])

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
        if any(one.categories for one in (*self.keys, *counted)):
            unsupported("value_counts of categories in groups", "group by them too, and use size()")
        cells = self.plan.group([*self.keys, *counted])
        keys, values = cells.index[: len(self.keys)], cells.index[len(self.keys) :]
        counts = shown = cells.aggregate("size").named("count")
        for column in (*(keys if self.dropna else ()), *(values if dropna else ())):
            cells = cells.where(Expr.is_not_null, column)
        if normalize:
            total = cells.broadcast("sum", counts, keys)
            shown = cells.apply(operator.truediv, counts, total).named("proportion")
        cells = cells.sort([counts], [ascending]) if sort else cells
        return (cells.sort(keys) if self.sort else cells).single(shown)
