"""Sorting, sampling and dropping rows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from tamis.frame import (
    _ordering,
)
from tamis.frame._arguments import (
    Axis,
    Keep,
    Ties,
    check_choice,
    is_across,
    refuse,
)
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._plan import Column
from tamis.frame._wrapping import as_series

if TYPE_CHECKING:
    from typing_extensions import Self

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class Ordering(Base):
    def sort_index(
        self,
        *,
        axis: Axis = 0,
        level: Any = None,
        ascending: bool | Sequence[bool] = True,
        inplace: bool = False,
        kind: str | None = None,
        na_position: Literal["first", "last"] = "last",
        sort_remaining: bool = True,
        ignore_index: bool = False,
        key: None = None,
    ) -> Self:
        """A stable sort by the labels of the rows."""
        refuse("sort_index", axis=is_across(axis), inplace=inplace, key=key)
        refuse("sort_index", sort_remaining=not sort_remaining)
        keys = _ordering.levels_to_sort_by(self._plan, level, ascending)
        plan = _ordering.sort(self._plan, keys, ascending, na_position, kind)
        return self._of(plan.renumbered(ignore_index))

    def sample(
        self,
        n: int | None = None,
        frac: float | None = None,
        replace: bool = False,
        weights: None = None,
        random_state: int | None = None,
        axis: Axis = None,
        ignore_index: bool = False,
    ) -> Self:
        """Random rows. With a seed they are those of pandas, and the rows are counted now."""
        refuse("sample", replace=replace, weights=weights, axis=is_across(axis))
        return self._of(
            _ordering.sample(self._plan, n, frac, random_state).renumbered(ignore_index)
        )


class FrameOrdering(Ordering, FrameBase):
    def sort_values(
        self,
        by: Hashable | Sequence[Hashable],
        *,
        axis: Axis = 0,
        ascending: bool | Sequence[bool] = True,
        inplace: bool = False,
        kind: str | None = None,
        na_position: Literal["first", "last"] = "last",
        ignore_index: bool = False,
        key: None = None,
    ) -> DataFrame:
        """A stable sort by columns or levels of the index."""
        refuse("sort_values", axis=is_across(axis), inplace=inplace, key=key)
        plan = _ordering.sort(self._plan, self._order_keys(by), ascending, na_position, kind)
        return self._frame._of(plan.renumbered(ignore_index))

    def _order_keys(self, names: Any) -> Sequence[Column]:
        if names is None:
            raise TypeError("a DataFrame needs the columns to order by")
        return self._plan.keys(names)

    def nlargest(self, n: int = 5, columns: Any = None, keep: Ties = "first") -> DataFrame:
        """The rows with the greatest values in `columns`, without sorting the rest."""
        return self._frame._of(_ordering.top(self._plan, self._order_keys(columns), n, keep, False))

    def nsmallest(self, n: int = 5, columns: Any = None, keep: Ties = "first") -> DataFrame:
        """The rows with the least values in `columns`, without sorting the rest."""
        return self._frame._of(_ordering.top(self._plan, self._order_keys(columns), n, keep, True))

    def duplicated(self, subset: Any = None, keep: Keep = "first") -> Series:
        """Whether each row repeats another, in all columns or in `subset`."""
        plan = self._plan
        return as_series(plan, _ordering.duplicated(plan, plan.keys(subset), keep).named(None))

    def drop_duplicates(
        self,
        subset: Any = None,
        *,
        keep: Keep = "first",
        inplace: bool = False,
        ignore_index: bool = False,
    ) -> DataFrame:
        """Without the rows that `duplicated` marks."""
        refuse("drop_duplicates", inplace=inplace)
        plan = _ordering.drop_duplicates(self._plan, self._plan.keys(subset), keep)
        return self._frame._of(plan.renumbered(ignore_index))

    def dropna(
        self,
        *,
        axis: Axis = 0,
        how: Literal["any", "all"] | None = None,
        thresh: int | None = None,
        subset: Any = None,
        inplace: bool = False,
        ignore_index: bool = False,
    ) -> DataFrame:
        """Drops the rows with any null, with only nulls, or with under `thresh` values.

        With `axis=1` it drops such columns, and runs once to find them.
        """
        refuse("dropna", inplace=inplace)
        check_choice("how", how, None, "any", "all")
        if how is not None and thresh is not None:
            raise TypeError("You cannot set both the how and thresh arguments at the same time.")
        if is_across(axis):
            refuse("dropna with axis=1", subset=subset)
            plan = _ordering.drop_null_columns(self._plan, how, thresh)
        else:
            plan = _ordering.drop_null_rows(self._plan, self._plan.keys(subset), how, thresh)
        return self._frame._of(plan.renumbered(ignore_index))


class SeriesOrdering(Ordering, SeriesBase):
    def sort_values(
        self,
        *,
        axis: Axis = 0,
        ascending: bool | Sequence[bool] = True,
        inplace: bool = False,
        kind: str | None = None,
        na_position: Literal["first", "last"] = "last",
        ignore_index: bool = False,
        key: None = None,
    ) -> Series:
        """A stable sort."""
        refuse("sort_values", axis=is_across(axis), inplace=inplace, key=key)
        plan = _ordering.sort(self._plan, [self._column], ascending, na_position, kind)
        return self._series._of(plan.renumbered(ignore_index))

    def nlargest(self, n: int = 5, keep: Ties = "first") -> Series:
        """The greatest values, without sorting the rest."""
        return self._series._of(_ordering.top(self._plan, [self._column], n, keep, ascending=False))

    def nsmallest(self, n: int = 5, keep: Ties = "first") -> Series:
        """The least values, without sorting the rest."""
        return self._series._of(_ordering.top(self._plan, [self._column], n, keep, ascending=True))

    def duplicated(self, keep: Keep = "first") -> Series:
        """Whether each value repeats another."""
        return self._series._map_columns(lambda own: _ordering.duplicated(self._plan, [own], keep))

    def drop_duplicates(
        self, *, keep: Keep = "first", inplace: bool = False, ignore_index: bool = False
    ) -> Series:
        """Without the values that `duplicated` marks."""
        refuse("drop_duplicates", inplace=inplace)
        plan = _ordering.drop_duplicates(self._plan, [self._column], keep)
        return self._series._of(plan.renumbered(ignore_index))

    def dropna(
        self,
        *,
        axis: Axis = 0,
        inplace: bool = False,
        how: str | None = None,
        ignore_index: bool = False,
    ) -> Series:
        """Without the nulls."""
        refuse("dropna", axis=is_across(axis, ndim=1), inplace=inplace)
        plan = _ordering.drop_null_rows(self._plan, [self._column], how, thresh=None)
        return self._series._of(plan.renumbered(ignore_index))
