"""pandas' categoricals. A column holds the values, and its dtype the categories."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tamis.frame import _kinds, _run
from tamis.frame._plan import Column, Plan

if TYPE_CHECKING:
    import pandas as pd


def decoded(plan: Plan, column: Column) -> Column:
    """The plain values, in the type that their categories are listed in."""
    if _kinds.is_dictionary(column) and _kinds.guessed_kind(column) == "text":
        return plan.apply(lambda x: x.cast(str), column)._replace(dtype=column.period)
    return column._replace(dtype=column.period) if column.categories else column


class Categories:
    """The categories of a column, which outlive the rows that held them."""

    def __init__(
        self, find: Callable[[], Any], ordered: bool, is_sorted: bool, period: str | None = None
    ) -> None:
        self._find = find
        self.ordered = ordered
        #: Whether the order of the categories is that of their values.
        self.is_sorted = is_sorted
        #: Their dtype, if they are periods.
        self.period = period

    @classmethod
    def declared(cls, categories: Any, ordered: bool = False) -> Categories:
        made = cls(lambda: categories, ordered, is_sorted=False)
        if (dtype := str(made.shown.dtype)).startswith("period"):
            made.period = dtype
        made.is_sorted = made.held.is_monotonic_increasing
        return made

    @classmethod
    def found_in(cls, plan: Plan, column: Column, ordered: bool = False) -> Categories:
        """The distinct values, which take a pass of their own once they are needed."""

        def find() -> Any:
            groups = plan.group([column._replace(dtype=None)], sort=True, dropna=True)
            return _run.table(groups, groups.index)[0].to_pylist()

        return cls(find, ordered, is_sorted=True, period=column.period)

    @functools.cached_property
    def shown(self) -> pd.Index:
        import pandas as pd

        return pd.Index(self._find(), dtype=self.period)

    @functools.cached_property
    def held(self) -> pd.Index:
        """The value that stands for each category. For an interval or a period, its text."""
        if self.period:
            return self.shown.astype(str)
        return self.shown.map(str) if self.shown.dtype == "interval" else self.shown

    def settled(self) -> Categories:
        """The same, with no more need of the input."""
        return self.declared(self.shown, self.ordered)

    def same_as(self, other: object) -> bool:
        return self is other or (isinstance(other, Categories) and self.shown.equals(other.shown))

    def listing(self, plan: Plan) -> Plan:
        """A row for each category, indexed by it."""
        import pyarrow as pa

        array, _ = _run.arrow_array("0", self.held)
        table = _run.scan_table(pa.table([array], ["0"]), plan.session)
        return table.replace(index=[table.columns[0]._replace(dtype=self)], columns=())

    def codes(self, plan: Plan, column: Column) -> Column:
        """The position of each value among the categories."""
        table = self.listing(plan)
        return plan.lookup([decoded(plan, column)], table, table.position())

    def wrap(self, series: pd.Series) -> pd.Series:
        """The values as pandas' categorical."""
        found = series.astype("category").cat.remove_unused_categories()
        if len(added := found.cat.categories.difference(self.held)):
            raise TypeError(f"Cannot setitem on a Categorical with a new category ({added[0]})")
        return found.cat.set_categories(self.held, self.ordered).cat.rename_categories(self.shown)
