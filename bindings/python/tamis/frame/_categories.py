"""pandas' categoricals. A column holds the values, and its dtype the categories."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tamis.frame import _gaps, _kinds, _run
from tamis.frame._constants import is_missing
from tamis.frame._plan import INTS_AS_FLOATS, Column, Plan

if TYPE_CHECKING:
    import pandas as pd


def decoded(plan: Plan, column: Column) -> Column:
    """The plain values, in the type that their categories are listed in."""
    if _kinds.is_dictionary(column) and _kinds.guessed_kind(column) == "text":
        return plan.apply(lambda x: x.cast(str), column)._replace(dtype=column.period)
    return column._replace(dtype=column.period) if column.categories else column


def sortable(plan: Plan, column: Column) -> Column:
    """Values that have the column's order: for categories in an order of their own, the codes."""
    own = column.categories
    if own is None or own.is_sorted:
        return column
    if not own.ordered:
        raise TypeError(f"the categories of {column.label!r} have no order; use .cat.as_ordered()")
    return own.codes(plan, column).named(column.label)


def picked(plan: Plan, target: Plan, column: Column, pick: Callable[[Column], Column]) -> Column:
    """Applies `pick`, which chooses values by their order for the rows of `target`, as min does."""
    found = pick(sortable(plan, column))
    if column.categories is None or not column.has_own_order:
        return found
    return column.categories.at_codes(target, found).named(column.label)


def comparable(plan: Plan, left: Any, right: Any) -> tuple[Any, Any]:
    """The operands of `<` and its kin, as codes if one has categories in an order of their own."""
    sides = [side for side in (left, right) if isinstance(side, Column) and side.has_own_order]
    if not sides or (own := sides[0].categories) is None:
        return left, right

    def code(side: Any) -> Any:
        if isinstance(side, Column):
            if not own.same_as(side.dtype):
                raise TypeError("Categoricals can only be compared if 'categories' are the same.")
            return sortable(plan, side)
        if is_missing(side):
            return None
        if side not in own.shown:
            raise TypeError(f"cannot compare categories with {side!r}, which is not one of them")
        return own.shown.get_loc(side)

    return code(left), code(right)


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
            found = _run.table(groups, groups.index)
            if (
                _gaps.settled(column).dtype == INTS_AS_FLOATS
                and _kinds.of_type(found[0].type) == "int"
            ):
                return found[0].to_numpy().astype(float)
            # Without values, only the type can tell the dtype.
            return found[0].to_pylist() or _run.wrap(found, groups.index).iloc[:, 0].array

        return cls(find, ordered, is_sorted=True, period=column.period)

    @functools.cached_property
    def shown(self) -> pd.Index:
        import pandas as pd

        return pd.Index(self._find(), dtype=self.period)

    @functools.cached_property
    def held(self) -> pd.Index:
        """The value that stands for each category."""
        if self.period:
            return self.shown.astype(str)
        return self.shown.map(str) if self.is_spelt else self.shown

    @property
    def is_spelt(self) -> bool:
        """Whether they are held as their text, as intervals, periods and a mix of types are."""
        return bool(self.shown.inferred_type.startswith(("interval", "period", "mixed")))

    @property
    def dtype(self) -> pd.CategoricalDtype:
        import pandas as pd

        return pd.CategoricalDtype(self.shown, self.ordered)

    def with_order(self, ordered: bool) -> Categories:
        """The same categories, which are still only found once they are needed."""
        return Categories(lambda: self.shown, ordered, self.is_sorted, self.period)

    def settled(self) -> Categories:
        """The same, with no more need of the input."""
        return self.declared(self.shown, self.ordered)

    def same_as(self, other: object) -> bool:
        """Whether pandas takes them for one dtype. Without an order, any listing will do."""
        return self is other or (isinstance(other, Categories) and self.dtype == other.dtype)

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

    def at_codes(self, plan: Plan, codes: Column) -> Column:
        """The category at each position, and null where there is none."""
        table = self.listing(plan)
        found = plan.lookup([codes], table.replace(index=[table.position()]), table.index[0])
        return found.named(codes.label)

    def wrap(self, series: pd.Series) -> pd.Series:
        """The values as pandas' categorical."""
        import numpy as np
        import pandas as pd

        codes, distinct = series.factorize()
        places = self.held.get_indexer(distinct)
        if len(added := distinct[places < 0]):
            raise TypeError(f"Cannot setitem on a Categorical with a new category ({added[0]})")
        # A null has the code -1, which takes the last place.
        found = pd.Categorical.from_codes(
            np.append(places, -1)[codes], dtype=self.dtype, validate=False
        )
        return pd.Series(found, series.index, name=series.name, copy=False)
