"""Sorting, sampling and dropping rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from tamis.frame import _axes, _indexing, _keys, _ordering, _positions, _run, _searching
from tamis.frame._arguments import (
    Axis,
    Keep,
    Ties,
    as_items,
    check_choice,
    is_across,
    refuse,
)
from tamis.frame._methods.base import FrameBase, SeriesBase
from tamis.frame._methods.selecting import InPlace
from tamis.frame._plan import Column, Plan
from tamis.frame._wrapping import as_series

if TYPE_CHECKING:
    from typing_extensions import Self

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


def _renumbered(plan: Plan, across: bool, wanted: bool) -> Plan:
    """What `ignore_index=` does to the axis that was sorted."""
    if across and wanted:
        return _axes.with_header(plan, range(len(plan.columns)))
    return plan.renumbered(wanted)


class Ordering(InPlace):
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
        key: Callable[[Any], Any] | None = None,
    ) -> Self:
        """A stable sort by the labels of the rows or the columns. `key` is given an Index."""
        plan, across = self._plan, is_across(axis, self.ndim)
        if across or key is not None:
            labelled = _keys.numbered_columns(plan) if across else _indexing.numbered_rows(plan)
            order = labelled.sort_index(
                level=level,
                ascending=ascending,
                kind="stable",
                na_position=na_position,
                sort_remaining=sort_remaining,
                key=key,
            )
            plan = (
                _keys.with_columns_like(plan, order)
                if across
                else _positions.take(plan, order.to_numpy())
            )
        else:
            keys = _ordering.levels_to_sort_by(plan, level, ascending, sort_remaining)
            plan = _ordering.sort(plan, keys, ascending, na_position, kind)
        return self._changed(_renumbered(plan, across, ignore_index), inplace)

    def sample(
        self,
        n: int | None = None,
        frac: float | None = None,
        replace: bool = False,
        weights: Any = None,
        random_state: Any = None,
        axis: Axis = None,
        ignore_index: bool = False,
    ) -> Self:
        """Random rows or columns: those that pandas draws. The rows are counted now."""
        how = {"n": n, "frac": frac, "replace": replace, "random_state": random_state}
        plan = _ordering.sample(self._plan, is_across(axis, self.ndim), weights, **how)
        return self._of(plan.renumbered(ignore_index))

    def first_valid_index(self) -> Hashable:
        """The label of the first row that has a value, or None."""
        return self._valid_label(slice(0, 1))

    def last_valid_index(self) -> Hashable:
        """The label of the last row that has a value, or None."""
        return self._valid_label(slice(-1, None))

    def _valid_label(self, which: slice) -> Hashable:
        valid = _ordering.drop_null_rows(self._plan, self._plan.columns, "all", thresh=None)
        found = _run.row_index(_positions.sliced(valid, which))
        return found[0] if len(found) else None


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
        key: Callable[[Any], Any] | None = None,
    ) -> DataFrame:
        """A stable sort by columns or levels of the index. `key` is given each as a Series."""
        plan = self._plan
        if across := is_across(axis):
            how = {"ascending": ascending, "na_position": na_position, "kind": "stable", "key": key}
            plan = _ordering.columns_sorted(plan, by, **how)
        else:
            keys = _ordering.keyed(plan, self._order_keys(by), key)
            plan = _ordering.sort(plan, keys, ascending, na_position, kind)
        return self._frame._changed(_renumbered(plan, across, ignore_index), inplace)

    def _subset(self, names: Any) -> Sequence[Column]:
        """Every column with one of these labels. None stands for all."""
        plan = self._plan
        if names is None:
            return plan.columns
        is_one = isinstance(names, tuple) and plan.has(names)
        return plan.find([names] if is_one else as_items(names))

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
        return as_series(plan, _ordering.duplicated(plan, self._subset(subset), keep).named(None))

    def drop_duplicates(
        self,
        subset: Any = None,
        *,
        keep: Keep = "first",
        inplace: bool = False,
        ignore_index: bool = False,
    ) -> DataFrame:
        """Without the rows that `duplicated` marks."""
        plan = _ordering.drop_duplicates(self._plan, self._subset(subset), keep)
        return self._frame._changed(plan.renumbered(ignore_index), inplace)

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
        check_choice("how", how, None, "any", "all")
        if how is not None and thresh is not None:
            raise TypeError("You cannot set both the how and thresh arguments at the same time.")
        if is_across(axis):
            plan = _ordering.drop_null_columns(self._plan, how, thresh, subset)
        else:
            keys = self._subset(subset)
            plan = _ordering.with_floats_for_gaps(self._plan, keys)
            plan = _ordering.drop_null_rows(plan, keys, how, thresh)
        return self._frame._changed(plan.renumbered(ignore_index), inplace)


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
        key: Callable[[Any], Any] | None = None,
    ) -> Series:
        """A stable sort. `key` is given the Series."""
        is_across(axis, ndim=1)
        keys = _ordering.keyed(self._plan, [self._column], key)
        plan = _ordering.sort(self._plan, keys, ascending, na_position, kind)
        return self._series._changed(plan.renumbered(ignore_index), inplace)

    def argsort(
        self,
        axis: Axis = 0,
        kind: str | None = None,
        order: None = None,
        stable: bool | None = None,
    ) -> Series:
        """The positions that would sort it, with nulls last, under its own labels."""
        refuse("argsort", order=order)
        # numpy passes -1.
        is_across(0 if axis == -1 else axis, ndim=1)  # type: ignore[comparison-overlap]
        plan = self._plan
        at = plan.position()
        in_order = _ordering.sort(plan, [self._column], True, "last", kind).single(at)
        [found] = _positions.gathered(plan, at, in_order, has_gaps=False)
        return as_series(plan, found.named(self._column.label))

    def searchsorted(
        self, value: Any, side: Literal["left", "right"] = "left", sorter: Any = None
    ) -> Any:
        """Where one or several values would go among these, which must be sorted."""
        check_choice("side", side, "left", "right")
        ordered = self._series if sorter is None else self._series.take(sorter)
        return _searching.insertion_points(ordered._plan, _keys.computed(value), side)

    @property
    def is_monotonic_increasing(self) -> bool:
        """Whether no value is null, or less than the one before."""
        return _ordering.is_monotonic(self._plan, self._column, rising=True)

    @property
    def is_monotonic_decreasing(self) -> bool:
        """Whether no value is null, or greater than the one before."""
        return _ordering.is_monotonic(self._plan, self._column, rising=False)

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
        plan = _ordering.drop_duplicates(self._plan, [self._column], keep)
        return self._series._changed(plan.renumbered(ignore_index), inplace)

    def dropna(
        self,
        *,
        axis: Axis = 0,
        inplace: bool = False,
        how: str | None = None,
        ignore_index: bool = False,
    ) -> Series:
        """Without the nulls."""
        is_across(axis, ndim=1)
        plan = _ordering.with_floats_for_gaps(self._plan, [self._column])
        plan = _ordering.drop_null_rows(plan, plan.columns, "any", thresh=None)
        return self._series._changed(plan.renumbered(ignore_index), inplace)
