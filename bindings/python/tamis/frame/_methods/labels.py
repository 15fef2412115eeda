"""The labels of rows and columns: setting them, naming them, and conforming to others."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from tamis.frame import _align, _axes, _keys, _run
from tamis.frame._arguments import NOT_GIVEN, Axis, check_choice, is_across
from tamis.frame._methods.base import Base
from tamis.frame._methods.selecting import FrameSelecting, SeriesSelecting
from tamis.frame._plan import labels
from tamis.frame._wrapping import is_lazy, lazy

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Self

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class Labels(Base):
    @property
    def index(self) -> pd.Index:
        """The labels of the rows, which this computes. Setting their name names the frame's."""
        return self._axis("index", _run.row_index)

    @index.setter
    def index(self, given: Any) -> None:
        self._plan = _axes.with_index(self._plan, given)

    @property
    def index_names(self) -> tuple[Hashable, ...]:
        """The names of the declared index. Nothing is computed."""
        return tuple(labels(self._plan.index))

    def set_axis(self, labels: Any, *, axis: Axis = 0, copy: bool | None = None) -> Self:
        """The same rows or columns under other labels."""
        change = _axes.with_header if is_across(axis, self.ndim) else _axes.with_index
        return self._of(change(self._plan, labels))

    def add_prefix(self, prefix: str, axis: Axis = None) -> Self:
        """Puts a text before each label: of a DataFrame's columns, or of a Series' rows."""
        return self._affixed(prefix, "", axis)

    def add_suffix(self, suffix: str, axis: Axis = None) -> Self:
        """Puts a text after each label: of a DataFrame's columns, or of a Series' rows."""
        return self._affixed("", suffix, axis)

    def _affixed(self, prefix: str, suffix: str, axis: Axis) -> Self:
        across = self.ndim == 2 if axis is None else is_across(axis, self.ndim)
        return self._of(
            _axes.renamed(self._plan, across, lambda old: f"{prefix}{old}{suffix}", None, "ignore")
        )

    def droplevel(self, level: Any, axis: Axis = 0) -> Self:
        """Without one or several levels of the labels."""
        across = is_across(axis, self.ndim)
        return self._of(_axes.rearranged(self._plan, across, lambda old: old.droplevel(level)))

    def _reordered(self, order: Sequence[Any], across: bool) -> Self:
        return self._of(_axes.rearranged(self._plan, across, lambda old: old.reorder_levels(order)))

    def _swapped(self, i: Any, j: Any, across: bool) -> Self:
        plan = self._plan
        if len(plan.column_names if across else plan.index) < 2:
            raise TypeError("Can only swap levels on a hierarchical axis.")
        return self._of(_axes.rearranged(plan, across, lambda old: old.swaplevel(i, j)))

    def reindex_like(
        self,
        other: Any,
        method: str | None = None,
        copy: bool | None = None,
        limit: int | None = None,
        tolerance: Any = None,
    ) -> Self:
        """`reindex` with the labels of another frame."""
        axes = {"index": other.index} | ({"columns": other.columns} if self.ndim == 2 else {})
        found: Self = self._whole.reindex(**axes, method=method, limit=limit, tolerance=tolerance)
        return found

    def align(
        self,
        other: Any,
        join: Literal["outer", "inner", "left", "right"] = "outer",
        axis: Axis = None,
        level: Any = None,
        copy: bool | None = None,
        fill_value: Any = None,
    ) -> tuple[Self, Any]:
        """Both under the same labels, on one axis or on all that they share."""
        check_choice("join", join, "outer", "inner", "left", "right")
        if not is_lazy(other := lazy(other, self._plan.session)):
            raise TypeError(f"unsupported type: {type(other)}")
        if self.ndim > other.ndim and axis is None:
            raise ValueError("Must specify axis=0 or 1")
        across, ours, theirs = is_across(axis, self.ndim), self._plan, other._plan
        if fill_value is not None and 1 in (self.ndim, other.ndim):
            # Beside a Series, pandas also fills the nulls that were there before.
            left, right = self._whole.align(other, join, axis, level)
            return left.fillna(fill_value), right.fillna(fill_value)
        if across and other.ndim == 1:
            header = _run.column_index(ours)
            if not header.equals(other.index):
                header = header.join(other.index, how=join, level=level)
            return self._whole.reindex(columns=header, level=level), other.reindex(
                header, level=level
            )
        if not across:
            ours, theirs = _axes.with_same_rows(ours, theirs, join, level, fill_value)
        if self.ndim == other.ndim == 2 and (across or axis is None):
            fill = math.nan if fill_value is None else fill_value
            ours, theirs = _align.with_same_columns(ours, theirs, join, level, fill)
        return self._of(ours), other._of(theirs)


class FrameLabels(Labels, FrameSelecting):
    @property
    def columns(self) -> pd.Index:
        """The labels of the columns. Setting their name names the frame's."""
        return self._axis("columns", _run.column_index)

    @columns.setter
    def columns(self, names: Any) -> None:
        self._plan = _axes.with_header(self._plan, names)

    def keys(self) -> pd.Index:
        """The labels of the columns."""
        return self.columns

    def swaplevel(self, i: Any = -2, j: Any = -1, axis: Axis = 0) -> DataFrame:
        """With two levels of the labels changed over. The rows stay where they are."""
        return self._frame._swapped(i, j, is_across(axis))

    def reorder_levels(self, order: Sequence[Any], axis: Axis = 0) -> DataFrame:
        """With the levels of the labels in another order. The rows stay where they are."""
        return self._frame._reordered(order, is_across(axis))

    def rename(
        self,
        mapper: Any = None,
        *,
        index: Any = None,
        columns: Any = None,
        axis: Axis = None,
        copy: bool | None = None,
        inplace: bool = False,
        level: Any = None,
        errors: str = "ignore",
    ) -> DataFrame:
        """Changes the labels of rows or columns by a dict or a function."""
        check_choice("errors", errors, "raise", "ignore")
        if (mapper is not None or axis is not None) and (index is not None or columns is not None):
            raise TypeError("Cannot specify both 'mapper' or 'axis' and 'index' or 'columns'")
        if mapper is not None:
            index, columns = (None, mapper) if is_across(axis) else (mapper, None)
        if index is None and columns is None:
            raise TypeError("must pass an index to rename")
        plan = self._plan
        for across, given in ((False, index), (True, columns)):
            if given is not None:
                plan = _axes.renamed(plan, across, given, level, errors)
        return self._frame._changed(plan, inplace)

    def reindex(
        self,
        labels: Any = None,
        *,
        index: Any = None,
        columns: Any = None,
        axis: Axis = None,
        method: str | None = None,
        copy: bool | None = None,
        level: Any = None,
        fill_value: Any = math.nan,
        limit: int | None = None,
        tolerance: Any = None,
    ) -> DataFrame:
        """Exactly these labels, with `fill_value` under new ones. It reads the old ones now."""
        if labels is not None:
            across = is_across(axis) or (axis is None and index is not None)
            if (columns if across else index) is not None:
                raise TypeError("reindex got the labels of one axis twice")
            index, columns = (index, labels) if across else (labels, columns)
        plan = self._plan
        how = {"method": method, "level": level, "limit": limit, "tolerance": tolerance}
        if index is not None:
            plan = _axes.with_rows_for(plan, self.index, index, fill_value, **how)
        if columns is not None:
            plan = _axes.with_columns_for(plan, columns, fill_value, **how)
        return self._frame._of(plan)

    def rename_axis(
        self,
        mapper: Any = NOT_GIVEN,
        *,
        index: Any = NOT_GIVEN,
        columns: Any = NOT_GIVEN,
        axis: Axis = 0,
        copy: bool | None = None,
        inplace: bool = False,
    ) -> DataFrame:
        """Names the levels of the index, or of the column labels."""
        if mapper is not NOT_GIVEN:
            _require_names(mapper)
            index, columns = (index, mapper) if is_across(axis) else (mapper, columns)
        plan = _axes.with_axis_names(self._plan, "index", index)
        return self._frame._changed(_axes.with_axis_names(plan, "columns", columns), inplace)

    def reset_index(
        self,
        level: Any = None,
        *,
        drop: bool = False,
        inplace: bool = False,
        col_level: Hashable = 0,
        col_fill: Hashable = "",
        allow_duplicates: bool = False,
        names: Any = None,
    ) -> DataFrame:
        """Makes columns of the index, or of some of its levels, unless they are to be dropped."""
        plan = _axes.reset(self._plan, level, drop, names, allow_duplicates, col_level, col_fill)
        return self._frame._changed(plan, inplace)

    def set_index(
        self,
        keys: Any,
        *,
        drop: bool = True,
        append: bool = False,
        inplace: bool = False,
        verify_integrity: bool = False,
    ) -> DataFrame:
        """Declares columns as the index, or Series and arrays, whose values count in order."""
        plan, given = self._plan, keys if isinstance(keys, list) else [keys]
        given = [list(key) if isinstance(key, Iterator) else key for key in given]
        names = [key for key in given if not _keys.names_several(key)]
        if missing := [name for name in names if not plan.has(name)]:
            raise KeyError(f"None of {missing} are in the columns")
        index = list(plan.row_labels) if append else []
        for key in given:
            is_array = _keys.names_several(key)
            index += _axes.levels_of(plan, key) if is_array else [plan.key(key).named(key)]
        if not index:
            raise ValueError("Must pass non-zero number of levels/codes")
        found = self._frame.drop(columns=names if drop else [])._plan.replace(index=index)
        if verify_integrity and _align.has_repeats(found):
            raise ValueError("Index has duplicate keys")
        return self._frame._changed(found, inplace)


def _require_names(mapper: Any) -> None:
    if callable(mapper) or isinstance(mapper, dict):
        raise ValueError("Use `.rename` to alter labels with a mapper.")


class SeriesLabels(Labels, SeriesSelecting):
    @property
    def name(self) -> Hashable:
        """Its label."""
        return self._column.label

    @name.setter
    def name(self, label: Hashable) -> None:
        if not isinstance(label, Hashable):
            raise TypeError("Series.name must be a hashable type")
        self._plan = self._plan.single(self._column.named(label))

    def keys(self) -> pd.Index:
        """The labels of the rows."""
        return self.index

    def swaplevel(self, i: Any = -2, j: Any = -1, copy: bool | None = None) -> Series:
        """With two levels of the labels changed over. The rows stay where they are."""
        return self._series._swapped(i, j, across=False)

    def reorder_levels(self, order: Sequence[Any]) -> Series:
        """With the levels of the labels in another order. The rows stay where they are."""
        return self._series._reordered(order, across=False)

    def rename(
        self,
        index: Any = None,
        *,
        axis: Axis = None,
        copy: bool | None = None,
        inplace: bool = False,
        level: Any = None,
        errors: str = "ignore",
    ) -> Series:
        """The Series under another name, or with a dict or a function under other labels."""
        is_across(axis, ndim=1)
        if callable(index) or hasattr(index, "items"):
            plan = _axes.renamed(self._plan, False, index, level, errors)
            return self._series._changed(plan, inplace)
        # In place, pandas gives the Series back for this form alone.
        result = self._series if inplace else self._series.copy()
        result.name = index
        return result

    def reindex(
        self,
        index: Any = None,
        *,
        axis: Axis = None,
        method: str | None = None,
        copy: bool | None = None,
        level: Any = None,
        fill_value: Any = None,
        limit: int | None = None,
        tolerance: Any = None,
    ) -> Series:
        """Exactly these labels, with `fill_value` under new ones. It reads the old ones now."""
        if index is None:
            return self._series.copy()
        how = {"method": method, "level": level, "limit": limit, "tolerance": tolerance}
        return self._series._of(
            _axes.with_rows_for(self._plan, self.index, index, fill_value, **how)
        )

    def rename_axis(
        self,
        mapper: Any = NOT_GIVEN,
        *,
        index: Any = NOT_GIVEN,
        axis: Axis = 0,
        copy: bool | None = None,
        inplace: bool = False,
    ) -> Series:
        """Names the levels of the index."""
        is_across(axis, ndim=1)
        _require_names(mapper)
        names = index if mapper is NOT_GIVEN else mapper
        return self._series._changed(_axes.with_axis_names(self._plan, "index", names), inplace)

    @overload
    def reset_index(
        self, level: Any = None, *, drop: Literal[False] = False, name: Hashable = ...
    ) -> DataFrame: ...
    @overload
    def reset_index(
        self, level: Any = None, *, drop: Literal[True], inplace: bool = ...
    ) -> Series: ...
    def reset_index(
        self,
        level: Any = None,
        *,
        drop: bool = False,
        name: Hashable = NOT_GIVEN,
        inplace: bool = False,
        allow_duplicates: bool = False,
    ) -> DataFrame | Series:
        """A DataFrame with the index in front, or with `drop=True` the Series without it."""
        if drop:
            return self._series._changed(_axes.reset(self._plan, level, drop=True), inplace)
        if inplace:
            raise TypeError("Cannot reset_index inplace on a Series to create a DataFrame")
        return self._series.to_frame(name).reset_index(level, allow_duplicates=allow_duplicates)
