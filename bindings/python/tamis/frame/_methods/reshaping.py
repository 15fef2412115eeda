"""Turning rows into columns and back, and combining frames."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import (
    _reshape,
    combine,
)
from tamis.frame._arguments import (
    NOT_GIVEN,
    as_labels,
    is_list_like,
    refuse,
    unsupported,
)
from tamis.frame._category_methods import CategoryMethods
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._wrapping import as_frame

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class Reshaping(Base):
    def unstack(self, level: Any = -1, fill_value: Any = None, sort: bool = True) -> DataFrame:
        """Levels of the index to columns. It runs once at the call, to learn their labels."""
        refuse("unstack", sort=not sort)
        return as_frame(_reshape.unstack(self._plan, as_labels(level), fill_value, self.ndim == 1))


class FrameReshaping(Reshaping, FrameBase):
    def merge(
        self,
        right: Any,
        how: str = "inner",
        on: Any = None,
        left_on: Any = None,
        right_on: Any = None,
        left_index: bool = False,
        right_index: bool = False,
        sort: bool = False,
        suffixes: Sequence[str | None] = ("_x", "_y"),
        copy: bool | None = None,
        indicator: bool | str = False,
        validate: str | None = None,
    ) -> DataFrame:
        """`tamis.frame.merge` with this frame on the left."""
        keys = on, left_on, right_on, left_index, right_index
        return combine.merge(self, right, how, *keys, sort, suffixes, copy, indicator, validate)

    def join(
        self,
        other: Any,
        on: Any = None,
        how: str = "left",
        lsuffix: str = "",
        rsuffix: str = "",
        sort: bool = False,
        validate: str | None = None,
        *,
        suffixes: Sequence[str | None] | None = None,
    ) -> DataFrame:
        """Merges with the index of `other`, on this frame's index or its columns `on`."""
        if is_list_like(other) and not hasattr(other, "iloc"):
            unsupported("join with a list of frames", "join them one by one")
        keys: dict[str, Any] = {"left_on": on, "left_index": on is None, "right_index": True}
        keys = {} if how == "cross" else keys
        suffixes = suffixes or (lsuffix, rsuffix)
        return self._frame.merge(
            other, how, sort=sort, suffixes=suffixes, validate=validate, **keys
        )

    def explode(self, column: Any, ignore_index: bool = False) -> DataFrame:
        """One row for each item of a column of lists."""
        if len(names := as_labels(column)) != 1:
            unsupported("exploding several columns at once")
        plan = _reshape.explode(self._plan, self._plan.key(names[0]))
        return self._frame._of(plan.renumbered(ignore_index))

    def melt(
        self,
        id_vars: Any = None,
        value_vars: Any = None,
        var_name: Hashable = None,
        value_name: Hashable = "value",
        col_level: None = None,
        ignore_index: bool = True,
    ) -> DataFrame:
        """Columns to rows."""
        refuse("melt", col_level=col_level)
        plan = _reshape.melt(self._plan, id_vars, value_vars, var_name, value_name, ignore_index)
        return self._frame._of(plan)

    def pivot(self, *, columns: Any, index: Any = None, values: Any = None) -> DataFrame:
        """Rows to columns, with one row for each cell. It runs once to learn the labels."""
        keyed = self._frame.set_index(
            [*as_labels(index), *as_labels(columns)], append=index is None
        )
        chosen = keyed if values is None else keyed[values]
        return chosen.unstack(list(range(-len(as_labels(columns)), 0)))

    def pivot_table(
        self,
        values: Any = None,
        index: Any = None,
        columns: Any = None,
        aggfunc: str | Sequence[str] | Mapping[Any, str] = "mean",
        fill_value: Any = None,
        margins: bool = False,
        dropna: bool = True,
        margins_name: str = "All",
        observed: bool = True,
        sort: bool = True,
    ) -> DataFrame:
        """Rows to columns. It runs once at the call, to learn the labels of the columns."""
        refuse("pivot_table", margins=margins, dropna=not dropna, observed=not observed)
        plan = _reshape.pivot_table(self._plan, values, index, columns, aggfunc, fill_value, sort)
        return self._frame._of(plan)


class SeriesReshaping(Reshaping, SeriesBase):
    def to_frame(self, name: Hashable = NOT_GIVEN) -> DataFrame:
        """A DataFrame of this one column."""
        own = 0 if self._series.name is None else self._series.name
        return as_frame(self._plan.single(self._column.named(own if name is NOT_GIVEN else name)))

    def explode(self, ignore_index: bool = False) -> Series:
        """One row for each item of its lists."""
        return self._series._of(_reshape.explode(self._plan, self._column).renumbered(ignore_index))

    @property
    def cat(self) -> CategoryMethods:
        """The categories, and their codes."""
        return CategoryMethods(self._series)
