"""Reading, assigning and removing rows and columns, by label and by position."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, cast, overload

from tamis.frame import (
    _align,
    _columns,
    _constructors,
    _indexing,
    _keys,
    _kinds,
    _positions,
    _run,
    _setting,
)
from tamis.frame._arguments import (
    Axis,
    as_labels,
    check_choice,
    is_across,
    is_list_like,
    unsupported,
)
from tamis.frame._indexers import At, IAt, ILoc, Loc, result_of
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._plan import Plan, labels
from tamis.frame._wrapping import as_series

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Self

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


class InPlace(Base):
    def _changed(self, plan: Plan, inplace: bool) -> Self:
        """`_result`, typed as what a call without `inplace` gives."""
        return cast("Self", self._result(plan, inplace))


class Selecting(InPlace):
    @property
    def loc(self) -> Loc:
        """Rows and columns by label or by mask. Only one row is computed at once."""
        return Loc(self)

    @property
    def at(self) -> At:
        """One value by its labels, at once."""
        return At(self)

    @property
    def iloc(self) -> ILoc:
        """Rows and columns by position. Only one row is computed at once."""
        return ILoc(self)

    @property
    def iat(self) -> IAt:
        """One value by its position, at once."""
        return IAt(self)

    def __getitem__(self, key: Any) -> Any:
        raise NotImplementedError

    def get(self, key: Any, default: Any = None) -> Any:
        """`self[key]`, or `default` if there is no such label."""
        try:
            return self[key]
        except (KeyError, IndexError):
            return default

    def limit(self, count: int, *, offset: int = 0) -> Self:
        """At most `count` rows after the first `offset`. Unlike `head`, it is lazy."""
        if operator.index(count) < 0 or operator.index(offset) < 0:
            raise ValueError("limit takes a count and an offset that are not negative")
        return self._of(self._plan.slice(offset, count))

    def head(self, n: int = 5, *, count: int | None = None) -> Any:
        """The first rows, in pandas. `limit` is the lazy form."""
        plan, n = self._plan, n if count is None else count
        return self._of(
            plan.slice(0, n) if n >= 0 else _positions.rows_between(plan, 0, n)
        ).collect()

    def tail(self, n: int = 5) -> Any:
        """The last rows, in pandas."""
        return self._of(_positions.rows_between(self._plan, -n, None if n else 0)).collect()

    def take(self, indices: Any, axis: Axis = 0) -> Self:
        """The rows or the columns at these positions."""
        plan, indices = self._plan, _keys.computed(indices)
        if not _setting.is_several(indices):
            raise TypeError(f"take needs a sequence of integers, not {type(indices).__name__}")
        if is_across(axis, self.ndim):
            positions = _positions.within(indices, len(plan.columns))
            return self._of(plan.with_columns(plan.columns[at] for at in positions))
        return self._of(_positions.take(plan, _positions.within(indices, len(self))))

    def xs(self, key: Any, axis: Axis = 0, level: Any = None, drop_level: bool = True) -> Any:
        """The rows or the columns that have a label, in the first levels or in the given ones."""
        plan = self._plan
        if is_across(axis, self.ndim):
            if level is None and drop_level:
                return self[key]
            found = _keys.found_in(_keys.numbered_columns(plan).xs(key, 0, level, drop_level))
            return result_of(_keys.columns_found(plan, found), found.labels is None, is_row=False)
        if isinstance(key, list):
            raise TypeError("list keys are not supported in xs, pass a tuple instead")
        if level is not None:
            level = (
                list(map(plan.level, level))
                if isinstance(level, list | tuple)
                else plan.level(level)
            )
        plan, is_row = _indexing.selected(plan, lambda rows: rows.xs(key, 0, level, drop_level))
        return result_of(plan, self.ndim == 1, is_row)

    def truncate(
        self, before: Any = None, after: Any = None, axis: Axis = None, copy: bool | None = None
    ) -> Self:
        """What lies from one label to another, which must be sorted. It reads them now."""
        return self._chosen(is_across(axis, self.ndim), lambda all: all.truncate(before, after))

    def _chosen(self, across: bool, choose: Callable[[pd.Series], pd.Series]) -> Self:
        """The rows or the columns that `choose` keeps of a Series with their labels."""
        plan = self._plan
        if across:
            return self._of(_keys.with_columns_like(plan, choose(_keys.numbered_columns(plan))))
        return self._of(_positions.take(plan, choose(_indexing.numbered_rows(plan)).to_numpy()))

    def filter(
        self,
        items: Any = None,
        like: str | None = None,
        regex: str | None = None,
        axis: Axis = None,
        *,
        cond: Any = None,
    ) -> Self:
        """The columns, or the rows, whose labels are listed, contain a text, or match a pattern.

        `cond`, or a function in first place, gives a mask of the rows instead.
        """
        if sum(given is not None for given in (items, like, regex, cond)) != 1:
            raise TypeError("Must pass exactly one of `items`, `like` and `regex`")
        if cond is not None or callable(items):
            kept: Self = self.loc(axis or 0)[self._resolved(items if cond is None else cond)]
            return kept
        across = self.ndim == 2 if axis is None else is_across(axis, self.ndim)
        if across and type(items) is list and len(self._plan.column_names) == 1:
            plan = self._plan
            return self._of(plan.with_columns(plan.find(filter(plan.has, dict.fromkeys(items)))))
        items = _keys.computed(items)
        return self._chosen(across, lambda all: all.filter(items=items, like=like, regex=regex))

    def squeeze(self, axis: Axis = None) -> Any:
        """Without each axis that has one entry: a Series for one row or column, or a value."""
        across = is_across(axis, self.ndim)
        is_row = not across and _run.count(self._plan.slice(0, 2)) == 1
        is_column = (across or axis is None) and len(self._plan.columns) == 1
        return result_of(self._plan, is_column or self.ndim == 1, is_row)

    def drop(
        self,
        labels: Any = None,
        *,
        axis: Axis = 0,
        index: Any = None,
        columns: Any = None,
        level: Any = None,
        inplace: bool = False,
        errors: str = "raise",
    ) -> Self:
        """Removes rows or columns by label. It looks for the labels of rows now."""
        check_choice("errors", errors, "raise", "ignore")
        if (labels is None) == (index is None and columns is None):
            raise ValueError("Need to specify either 'labels', or 'index' or 'columns'")
        if labels is not None:
            index, columns = (None, labels) if is_across(axis, self.ndim) else (labels, None)
        plan = self._plan
        if index is not None:
            plan = _indexing.without_labels(plan, index, level, errors)
        if columns is not None and self.ndim == 2:
            plan = _without_columns(plan, _keys.computed(columns), level, errors)
        return self._changed(plan, inplace)

    def __delitem__(self, key: Hashable) -> None:
        self.drop([key], axis=0 if self.ndim == 1 else 1, inplace=True)

    def pop(self, item: Hashable) -> Any:
        """Removes a column, or a value of a Series, and gives it."""
        found = self[item]
        del self[item]
        return found


def _without_columns(plan: Plan, unwanted: Any, level: Any, errors: str) -> Plan:
    names = as_labels(unwanted)
    if errors == "ignore" and _is_plain_header(plan):
        names = list(filter(plan.completed().has, names))
    if level is not None or len(plan.column_names) > 1 or not all(map(plan.has, names)):
        rest = _keys.numbered_columns(plan).drop(unwanted, level=level, errors=errors)
        return _keys.with_columns_like(plan, rest)

    def without(columns: _columns.Listed) -> _columns.Listed:
        # Found again among all the columns, in case a late one has given it a suffix.
        return columns.without(one.label for one in plan.with_columns(columns).find(names))

    return plan.replace(columns=_columns.derived(without, plan.columns))


class FrameSelecting(Selecting, FrameBase):
    def __iter__(self) -> Iterator[Hashable]:
        return iter(labels(self._plan.columns))

    def __contains__(self, label: Hashable) -> bool:
        plan = self._plan.completed()
        return plan.has(label) or (not _is_plain_header(plan) and label in self._frame.columns)

    def items(self) -> Iterator[tuple[Hashable, Series]]:
        """Each column after its label."""
        return ((one.label, as_series(self._plan, one)) for one in self._plan.columns)

    @overload
    def __getitem__(self, key: str | tuple[Hashable, ...]) -> Series: ...
    @overload
    def __getitem__(self, key: slice | Iterable[Any] | Callable[..., Any]) -> DataFrame: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: Hashable) -> Series: ...
    def __getitem__(self, key: Any) -> Any:
        key, plan = self._resolved(key), self._plan
        if getattr(key, "ndim", 1) == 2:
            return self._frame.where(key)
        if isinstance(key, slice):
            return self._of(_indexing.subscripted(plan, key))
        if _keys.is_mask(key):
            return self._of(_indexing.masked(plan, key))
        return result_of(*_keys.columns_by_label(plan, key), is_row=False)

    def __setitem__(self, key: Any, value: Any) -> None:
        plan, key, value = self._plan, self._resolved(key), self._resolved(value)
        if getattr(key, "ndim", 1) == 2:
            self._plan = self._frame.mask(key, value)._plan
        elif isinstance(key, slice):
            if _indexing.is_by_position(key):
                self.iloc._assign(key, value)
            else:
                self.loc._assign(key, value, by_label=False)
        elif _keys.is_mask(key):
            self.loc._assign(key, value, by_label=getattr(value, "ndim", 1) == 2)
        elif plan.is_blank and _setting.is_several(value) and len(value):
            self._plan = _constructors.with_first_rows(plan, key, value)
        elif _keys.names_several(key):
            names = list(_keys.computed(key))
            if len(plan.column_names) > 1:
                names = list(_setting.TargetColumns.labelled(plan, names).labels)
            for label, column in zip(
                names, _setting.whole_columns(plan, value, len(names)), strict=True
            ):
                plan = plan.assigned(column.named(label))
            self._plan = plan
        else:
            self._plan = _with_column_set(plan, key, value)

    def _set_other_attribute(self, name: str, value: Any) -> None:
        if not self._plan.has(name):
            unsupported(f"setting the attribute {name!r}", "df[name] = ... adds a column")
        self[name] = value

    def isetitem(self, loc: Any, value: Any) -> None:
        """Puts new columns, with their own dtypes, in place of those at these positions."""
        plan, columns = self._plan, list(self._plan.columns)
        positions = _keys.by_position(len(columns), loc)
        found = (
            _setting.whole_columns(plan, value, len(positions))
            if is_list_like(loc)
            else [_setting.whole_column(plan, value)]
        )
        for at, new in zip(positions, found, strict=True):
            columns[at] = new.named(columns[at].label)
        self._plan = plan.with_columns(columns)

    def assign(self, /, **columns: Any) -> DataFrame:
        """Adds or replaces columns in turn. A function gets the frame so far."""
        result = self._frame.copy()
        for label, value in columns.items():
            result[label] = value
        return result

    def select(self, /, *labels: Any, **columns: Any) -> DataFrame:
        """The columns with these labels, and then new ones, as `assign` makes them."""
        names = labels[0] if len(labels) == 1 and isinstance(labels[0], list) else labels
        if not all(isinstance(name, Hashable) for name in names):
            unsupported("select of an expression without a name", "pass it as a keyword")
        kept, made = self[list(names)]._plan, self.assign(**columns)._plan
        return self._frame._of(made.with_columns([*kept.columns, *made.find(columns)]))

    def insert(
        self, loc: int, column: Hashable, value: Any, allow_duplicates: bool = False
    ) -> None:
        """Adds a column at a position."""
        if column in self and not allow_duplicates:
            raise ValueError(f"cannot insert {column}, already exists")
        if not 0 <= operator.index(loc) <= (count := len(self._plan.columns)):
            raise IndexError(f"loc must be from 0 to {count}")
        wider, unused = self._frame.copy(), object()
        wider[unused] = value
        *others, new = wider._plan.columns
        new = new.named(self._plan.padded(column))
        self._plan = wider._plan.with_columns([*others[:loc], new, *others[loc:]])


def _is_plain_header(plan: Plan) -> bool:
    """Whether a column has no other name than its label, as a date has its text."""
    is_flat = len(plan.column_names) == 1
    return is_flat and all(isinstance(one.label, str | int) for one in plan.columns[:1])


def _with_column_set(plan: Plan, key: Hashable, value: Any) -> Plan:
    """`df[key] = value`, where the key may be that of several columns."""
    is_table = getattr(value, "ndim", 1) == 2
    is_nested = len(plan.column_names) > 1 and not plan.has(key)
    if (is_table or is_nested) and key in _run.column_index(plan):
        found = _keys.by_label(_run.column_index(plan), key)
        if found.labels is not None:
            if is_nested and hasattr(value, "columns"):
                value = value.reindex(columns=found.labels)
            count, columns = len(found.positions), list(plan.columns)
            given = (
                _setting.whole_columns(plan, value, count)
                if is_table
                else [_setting.whole_column(plan, value)] * count
            )
            for at, new in zip(found.positions, given, strict=True):
                columns[at] = new.named(columns[at].label)
            return plan.with_columns(columns)
    return plan.assigned(_setting.whole_column(plan, value).named(key))


class SeriesSelecting(Selecting, SeriesBase):
    @overload
    def __getitem__(self, key: slice | list[Any] | Series | Callable[..., Any]) -> Series: ...
    @overload
    def __getitem__(self, key: Any) -> Any: ...
    def __getitem__(self, key: Any) -> Any:
        """As `loc`, except that a slice of integers is by position."""
        key = self._resolved(key)
        if isinstance(key, slice):
            return self._of(_indexing.subscripted(self._plan, key))
        return self.loc[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        key = self._resolved(key)
        if isinstance(key, slice) and _indexing.is_by_position(key):
            self.iloc._assign(key, value)
        elif not _keys.is_mask(key):
            self.loc._assign(key, value, by_label=not _keys.names_several(key))
        elif not _setting.is_several(value) and _kinds.of_scalar(value) == "null":
            # Integers stay so unless a row takes the null.
            self._plan = self._series.mask(key)._plan
        elif is_list_like(value) and not hasattr(value, "items") and len(value) == len(self):
            self.loc._assign(
                key, as_series(self._plan, _align.positional_column(self._plan, value))
            )
        else:
            self.loc._assign(key, value)

    def _has_text_label(self, name: str) -> bool:
        """Whether `series.name` stands for `series["name"]`."""
        index = self._plan.index
        return bool(index) and _kinds.guessed_kind(index[0]) == "text" and name in self

    def _set_other_attribute(self, name: str, value: Any) -> None:
        if not self._has_text_label(name):
            unsupported(f"setting the attribute {name!r}", "series[name] = ... adds a value")
        self.loc._assign(name, value)

    def __iter__(self) -> Iterator[Any]:
        yield from self._without_labels()

    def __contains__(self, label: Hashable) -> bool:
        """Whether it is among the labels, which this reads. `isin` tests the values."""
        return label in self._series.index

    def items(self) -> Iterator[tuple[Any, Any]]:
        """Each value after its label."""
        yield from self.collect().items()

    def repeat(self, repeats: Any, axis: None = None) -> Series:
        """Each value and its label several times. The rows are counted now."""
        import numpy as np

        check_choice("axis", axis, None)
        positions = np.repeat(np.arange(len(self)), _keys.computed(repeats))
        return self._series._of(_positions.take(self._plan, positions))
