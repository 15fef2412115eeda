"""The labels of rows and columns, and choosing by them."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NoReturn, overload

from tamis.frame import (
    _align,
    _axes,
    _columns,
    _constructors,
    _indexing,
    _run,
)
from tamis.frame._arguments import (
    NOT_GIVEN,
    Axis,
    as_labels,
    check_choice,
    is_across,
    is_list_like,
    refuse,
    unsupported,
)
from tamis.frame._assignment import refuse_chained
from tamis.frame._indexers import At, ILoc, Loc
from tamis.frame._methods.base import Base, FrameBase, SeriesBase
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._wrapping import as_series, is_lazy, lazy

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

    @property
    def loc(self) -> Loc:
        """Rows by label or by mask, and columns by label. Only one row is computed at once."""
        return Loc(self)

    @property
    def at(self) -> At:
        """One value by its labels, at once."""
        return At(self)

    @property
    def iloc(self) -> ILoc:
        """Rows and columns by position. Only one row is computed at once."""
        return ILoc(self)

    def __getitem__(self, key: Any) -> Any:
        raise NotImplementedError

    def get(self, key: Any, default: Any = None) -> Any:
        """`self[key]`, or `default` if there is no such label."""
        try:
            return self[key]
        except KeyError:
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
            plan.slice(0, n) if n >= 0 else _indexing.rows_between(plan, 0, n)
        ).collect()

    def tail(self, n: int = 5) -> Any:
        """The last rows, in pandas."""
        return self._of(_indexing.rows_between(self._plan, -n, None if n else 0)).collect()


class FrameLabels(Labels, FrameBase):
    @property
    def columns(self) -> pd.Index:
        """The labels of the columns. Setting their name names the frame's."""
        return self._axis("columns", _run.column_index)

    @columns.setter
    def columns(self, names: Any) -> None:
        plan, given = self._plan, _axes.as_index(names)
        if len(given) != len(plan.columns):
            raise ValueError(f"Length mismatch: {len(plan.columns)} columns, {len(given)} labels")
        columns = list(map(Column.named, plan.columns, given))
        self._plan = plan.replace(columns=columns, column_names=list(given.names))

    def __iter__(self) -> Iterator[Hashable]:
        return iter(labels(self._plan.columns))

    def __contains__(self, label: Hashable) -> bool:
        return self._plan.completed().has(label)

    def keys(self) -> pd.Index:
        """The labels of the columns."""
        return self.columns

    def items(self) -> Iterator[tuple[Hashable, Series]]:
        """Each column after its label."""
        return ((one.label, as_series(self._plan, one)) for one in self._plan.columns)

    @overload
    def __getitem__(self, key: str | tuple[Hashable, ...]) -> Series: ...
    @overload
    def __getitem__(self, key: slice | Iterable[Any] | Callable[..., Any]) -> DataFrame: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: Hashable) -> Series: ...
    def __getitem__(self, key: Any) -> Series | DataFrame:
        key, plan = self._resolved(key), self._plan
        if getattr(key, "ndim", 1) == 2:
            return self._frame.where(key)
        if isinstance(key, slice):
            return self._frame._of(_indexing.subscripted(plan, key))
        if _indexing.is_mask(key):
            return self._frame._of(_indexing.masked(plan, key))
        if is_list_like(key):
            return self._frame._of(plan.with_columns(plan.find(key)))
        found = plan.find([key])
        if len(plan.column_names) > 1 and not plan.has(key):
            return self._frame._of(_without_top_level(plan.with_columns(found)))
        return (
            as_series(plan, found[0].named(key))
            if len(found) == 1
            else self._frame._of(plan.with_columns(found))
        )

    def __setitem__(self, key: Any, value: Any) -> None:
        yardstick = object()
        refuse_chained(self, yardstick)
        plan, key, value = self._plan, self._resolved(key), self._resolved(value)
        if getattr(key, "ndim", 1) == 2:
            self._plan = self._frame.mask(key, value)._plan
        elif isinstance(key, slice) or _indexing.is_mask(key):
            self.loc[key] = value
        elif plan.is_blank and _indexing.names_several(value) and len(value):
            self._plan = _constructors.with_first_rows(plan, key, value)
        elif not is_list_like(key):
            self._plan = plan.assigned(_align.column(plan, value).named(key))
        else:
            columns = _several_columns(plan, lazy(value, plan.session), len(key))
            if len(columns) != len(key):
                raise ValueError("Columns must be same length as key")
            for label, column in zip(key, columns, strict=True):
                plan = plan.assigned(column.named(label))
            self._plan = plan

    def __delitem__(self, key: Hashable) -> None:
        self._plan = self._frame.drop(columns=[key])._plan

    def _set_other_attribute(self, name: str, value: Any) -> None:
        if not self._plan.has(name):
            unsupported(f"setting the attribute {name!r}", "df[name] = ... adds a column")
        self[name] = value

    def assign(self, /, **columns: Any) -> DataFrame:
        """Adds or replaces columns in turn. A function gets the frame so far."""
        result = self._frame.copy()
        for label, value in columns.items():
            result[label] = value
        return result

    def insert(
        self, loc: int, column: Hashable, value: Any, allow_duplicates: bool = False
    ) -> None:
        """Adds a column at a position."""
        refuse("insert", allow_duplicates=allow_duplicates)
        if column in self:
            raise ValueError(f"cannot insert {column}, already exists")
        if not 0 <= loc <= (count := len(self._plan.columns)):
            raise IndexError(f"loc must be from 0 to {count}")
        self[column] = value
        *others, new = self._plan.columns
        self._plan = self._plan.with_columns([*others[:loc], new, *others[loc:]])

    def pop(self, item: Hashable) -> Series:
        """Removes a column, and gives it."""
        found = self[item]
        del self[item]
        return found

    def rename(
        self,
        mapper: Any = None,
        *,
        index: Any = None,
        columns: Any = None,
        axis: Axis = None,
        copy: bool | None = None,
        inplace: bool = False,
        level: None = None,
        errors: str = "ignore",
    ) -> DataFrame:
        """Renames columns by a dict or a function, and labels of rows by a dict."""
        refuse("rename", inplace=inplace, level=level)
        check_choice("errors", errors, "raise", "ignore")
        if (mapper is not None or axis is not None) and (index is not None or columns is not None):
            raise TypeError("Cannot specify both 'mapper' or 'axis' and 'index' or 'columns'")
        if mapper is not None:
            index, columns = (None, mapper) if is_across(axis) else (mapper, None)
        if index is None and columns is None:
            raise TypeError("must pass an index to rename")
        if index is not None and errors == "raise":
            unsupported("renaming the labels of rows with errors='raise'")
        given = {} if columns is None else columns
        plan = self._plan if index is None else _axes.relabelled(self._plan, index)
        if errors == "raise" and not callable(given):
            plan.find(given)

        def renamed(label: Any, nested: bool = False) -> Any:
            if nested:
                return tuple(map(renamed, label))
            return given(label) if callable(given) else given.get(label, label)

        nested = len(plan.column_names) > 1
        if type(given) is dict and not nested:
            return self._frame._of(plan.with_columns(_columns.listed(plan.columns).renamed(given)))
        return self._frame._of(
            plan.with_columns(one.named(renamed(one.label, nested)) for one in plan.columns)
        )

    def reindex(
        self,
        labels: Any = None,
        *,
        index: Any = None,
        columns: Any = None,
        axis: Axis = None,
        method: str | None = None,
        copy: bool | None = None,
        level: None = None,
        fill_value: Any = math.nan,
        limit: int | None = None,
        tolerance: Any = None,
    ) -> DataFrame:
        """Exactly these labels, with `fill_value` under new ones. It reads the old ones now."""
        refuse("reindex", level=level)
        if labels is not None:
            across = is_across(axis) or (axis is None and index is not None)
            if (columns if across else index) is not None:
                raise TypeError("reindex got the labels of one axis twice")
            index, columns = (index, labels) if across else (labels, columns)
        plan, how = self._plan, {"method": method, "limit": limit, "tolerance": tolerance}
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
        refuse("rename_axis", inplace=inplace)
        if mapper is not NOT_GIVEN:
            index, columns = (index, mapper) if is_across(axis) else (mapper, columns)
        plan = _axes.with_axis_names(self._plan, "index", index)
        return self._frame._of(_axes.with_axis_names(plan, "columns", columns))

    def reset_index(
        self,
        level: Any = None,
        *,
        drop: bool = False,
        inplace: bool = False,
        col_level: int = 0,
        col_fill: str = "",
        allow_duplicates: bool = False,
        names: Any = None,
    ) -> DataFrame:
        """Makes columns of the index, or of some of its levels, unless they are to be dropped."""
        refuse("reset_index", inplace=inplace, allow_duplicates=allow_duplicates)
        refuse("reset_index", col_level=col_level != 0, col_fill=col_fill != "")
        return self._frame._of(_axes.reset(self._plan, level, drop, names))

    def add_prefix(self, prefix: str, axis: Axis = None) -> DataFrame:
        """Puts a text before the label of each column."""
        if axis is not None and not is_across(axis):
            unsupported("add_prefix on the labels of rows")
        return self._frame.rename(columns=lambda label: f"{prefix}{label}")

    def add_suffix(self, suffix: str, axis: Axis = None) -> DataFrame:
        """Puts a text after the label of each column."""
        if axis is not None and not is_across(axis):
            unsupported("add_suffix on the labels of rows")
        return self._frame.rename(columns=lambda label: f"{label}{suffix}")

    def drop(
        self,
        labels: Any = None,
        *,
        axis: Axis = 0,
        index: Any = None,
        columns: Any = None,
        level: None = None,
        inplace: bool = False,
        errors: str = "raise",
    ) -> DataFrame:
        """Removes columns, or rows by label."""
        refuse("drop", level=level, inplace=inplace)
        check_choice("errors", errors, "raise", "ignore")
        if (labels is None) == (index is None and columns is None):
            raise ValueError("Need to specify either 'labels', or 'index' or 'columns'")
        if labels is not None:
            index, columns = (None, labels) if is_across(axis) else (labels, None)
        plan = self._plan
        if index is not None:
            plan = _indexing.without_labels(plan, index, errors == "raise")
        names = [name for name in as_labels(columns) if errors == "raise" or name in self]
        plan.find(names)

        def rest(columns: _columns.Listed) -> _columns.Listed:
            # Found again among all the columns, in case a late one has given it a suffix.
            return columns.without(one.label for one in plan.with_columns(columns).find(names))

        return self._frame._of(plan.replace(columns=_columns.derived(rest, plan.columns)))

    def filter(
        self,
        items: Any = None,
        like: str | None = None,
        regex: str | None = None,
        axis: Axis = None,
    ) -> DataFrame:
        """The columns whose labels are listed, contain a text, or match a pattern."""
        if axis is not None and not is_across(axis):
            unsupported("filter on the labels of rows")
        if sum(given is not None for given in (items, like, regex)) != 1:
            raise TypeError("Must pass exactly one of `items`, `like` and `regex`")
        plan = self._plan
        if items is not None:
            return self._frame._of(
                plan.with_columns(plan.find(item for item in items if item in self))
            )
        pattern = re.compile(re.escape(like or "") if regex is None else regex)
        return self._frame._of(
            plan.with_columns(one for one in plan.columns if pattern.search(str(one.label)))
        )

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
        refuse("set_index", inplace=inplace, verify_integrity=verify_integrity)
        plan, given = self._plan, keys if isinstance(keys, list) else [keys]
        names = [key for key in given if not _indexing.names_several(key)]
        plan.find(names)
        index = [
            level
            for key in given
            for level in (
                _axes.levels_of(plan, key)
                if _indexing.names_several(key)
                else [plan.key(key).named(key)]
            )
        ]
        rest = self._frame.drop(columns=names if drop else [])._plan
        return self._frame._of(rest.replace(index=[*plan.row_labels, *index] if append else index))


class SeriesLabels(Labels, SeriesBase):
    @property
    def name(self) -> Hashable:
        """Its label."""
        return self._column.label

    @name.setter
    def name(self, label: Hashable) -> None:
        self._plan = self._plan.single(self._column.named(label))

    @overload
    def __getitem__(self, key: slice | list[Any] | Series | Callable[..., Any]) -> Series: ...
    @overload
    def __getitem__(self, key: Any) -> Any: ...
    def __getitem__(self, key: Any) -> Any:
        """As `loc`, except that a slice of integers is by position."""
        key = self._resolved(key)
        if isinstance(key, slice):
            return self._series._of(_indexing.subscripted(self._plan, key))
        return self.loc[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        yardstick = object()
        refuse_chained(self, yardstick)
        self.loc[key] = value

    def __iter__(self) -> Iterator[Any]:
        yield from self._without_labels()

    def __contains__(self, label: Any) -> NoReturn:
        unsupported("`in` with a Series", "use .isin([value]).any()")

    def keys(self) -> pd.Index:
        """The labels of the rows."""
        return self.index

    def items(self) -> Iterator[tuple[Any, Any]]:
        """Each value after its label."""
        yield from self.collect().items()

    def rename(
        self,
        index: Any = None,
        *,
        axis: Axis = None,
        copy: bool | None = None,
        inplace: bool = False,
        level: None = None,
        errors: str = "ignore",
    ) -> Series:
        """The Series under another name, or with a dict under other labels."""
        refuse("rename", axis=is_across(axis), inplace=inplace, level=level)
        refuse("rename", errors=errors != "ignore")
        if callable(index) or hasattr(index, "items"):
            return self._series._of(_axes.relabelled(self._plan, index))
        return as_series(self._plan, self._column.named(index))

    def reindex(
        self,
        index: Any = None,
        *,
        axis: Axis = None,
        method: str | None = None,
        copy: bool | None = None,
        level: None = None,
        fill_value: Any = None,
        limit: int | None = None,
        tolerance: Any = None,
    ) -> Series:
        """Exactly these labels, with `fill_value` under new ones. It reads the old ones now."""
        refuse("reindex", axis=is_across(axis), level=level)
        if index is None:
            return self._series.copy()
        how = {"method": method, "limit": limit, "tolerance": tolerance}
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
        refuse("rename_axis", axis=is_across(axis, ndim=1), inplace=inplace)
        names = index if mapper is NOT_GIVEN else mapper
        return self._series._of(_axes.with_axis_names(self._plan, "index", names))

    @overload
    def reset_index(
        self, level: Any = None, *, drop: Literal[False] = False, name: Hashable = ...
    ) -> DataFrame: ...
    @overload
    def reset_index(self, level: Any = None, *, drop: Literal[True]) -> Series: ...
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
        refuse("reset_index", inplace=inplace, allow_duplicates=allow_duplicates)
        if drop:
            return self._series._of(_axes.reset(self._plan, level, drop=True))
        return self._series.to_frame(name).reset_index(level)


def _several_columns(plan: Plan, value: Any, count: int) -> list[Column]:
    """What `df[labels] = value` assigns: a table's columns, or a scalar for each."""
    if isinstance(value, FrameBase):
        return _align.aligned_columns(plan, value._plan)
    if is_lazy(value) or isinstance(value, Mapping):
        unsupported("assigning labelled values to several columns", "assign each in turn")
    if getattr(value, "ndim", 1) == 2:
        return [_align.positional_column(plan, part) for part in value.T]
    is_several = is_list_like(value) or isinstance(value, tuple)
    return [plan.literal(one) for one in (value if is_several else [value] * count)]


def _without_top_level(plan: Plan) -> Plan:
    def rest(label: Any) -> Any:
        return label[1:] if len(label) > 2 else label[1]

    columns = [one.named(rest(one.label)) for one in plan.columns]
    return plan.replace(columns=columns, column_names=plan.column_names[1:])
