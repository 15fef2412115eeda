"""The lazy DataFrame."""

from __future__ import annotations

import itertools
import math
import re
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from tamis.frame import (
    _align,
    _axes,
    _columns,
    _constructors,
    _describe,
    _indexing,
    _kinds,
    _ordering,
    _reshape,
    _run,
    _windows,
    combine,
)
from tamis.frame._arguments import (
    NOT_GIVEN,
    Axis,
    Keep,
    Ties,
    as_labels,
    check_choice,
    is_across,
    is_list_like,
    no_attribute,
    refuse,
    unsupported,
)
from tamis.frame._assignment import refuse_chained
from tamis.frame._groups import Groups
from tamis.frame._operators import frame_method
from tamis.frame._plan import Column, OneLevel, Plan, labels
from tamis.frame._wrapping import as_series, is_lazy, lazy
from tamis.frame.groupby import DataFrameGroupBy
from tamis.frame.ndframe import NDFrame

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame.series import Series


class DataFrame(NDFrame):
    """A table with pandas' methods, which only runs when a result is asked for."""

    ndim = 2

    def __init__(
        self,
        data: Any = None,
        index: Any = None,
        columns: Any = None,
        dtype: None = None,
        copy: bool | None = None,
    ) -> None:
        """From a dict of columns, a list of rows, or a table of pandas or Arrow."""
        refuse("DataFrame", dtype=dtype)
        self._plan = _constructors.of_frame(data, index, columns)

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

    @property
    def dtypes(self) -> pd.Series:
        """The dtypes that `collect` gives, which can take a pass over the input."""
        import pandas as pd

        return pd.Series(_run.dtypes(self._plan), _run.column_index(self._plan), dtype=object)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows, which this counts, and of columns."""
        return len(self), len(self._plan.columns)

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
            return self.where(key)
        if isinstance(key, slice):
            return self._of(_indexing.subscripted(plan, key))
        if _indexing.is_mask(key):
            return self._of(_indexing.masked(plan, key))
        if is_list_like(key):
            return self._of(plan.with_columns(plan.find(key)))
        found = plan.find([key])
        if len(plan.column_names) > 1 and not plan.has(key):
            return self._of(_without_top_level(plan.with_columns(found)))
        return (
            as_series(plan, found[0].named(key))
            if len(found) == 1
            else self._of(plan.with_columns(found))
        )

    def __setitem__(self, key: Any, value: Any) -> None:
        yardstick = object()
        refuse_chained(self, yardstick)
        plan, key, value = self._plan, self._resolved(key), self._resolved(value)
        if getattr(key, "ndim", 1) == 2:
            self._plan = self.mask(key, value)._plan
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
        self._plan = self.drop(columns=[key])._plan

    def __getattr__(self, name: str) -> Series:
        if not name.startswith("_") and self._plan.has(name):
            return self[name]
        raise no_attribute("DataFrame", name)

    def _set_other_attribute(self, name: str, value: Any) -> None:
        if not self._plan.has(name):
            unsupported(f"setting the attribute {name!r}", "df[name] = ... adds a column")
        self[name] = value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in self if isinstance(name, str))]

    def assign(self, /, **columns: Any) -> DataFrame:
        """Adds or replaces columns in turn. A function gets the frame so far."""
        result = self.copy()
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
            return self._of(plan.with_columns(_columns.listed(plan.columns).renamed(given)))
        return self._of(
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
        return self._of(plan)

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
        return self._of(_axes.with_axis_names(plan, "columns", columns))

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
        return self._of(_axes.reset(self._plan, level, drop, names))

    def add_prefix(self, prefix: str, axis: Axis = None) -> DataFrame:
        """Puts a text before the label of each column."""
        if axis is not None and not is_across(axis):
            unsupported("add_prefix on the labels of rows")
        return self.rename(columns=lambda label: f"{prefix}{label}")

    def add_suffix(self, suffix: str, axis: Axis = None) -> DataFrame:
        """Puts a text after the label of each column."""
        if axis is not None and not is_across(axis):
            unsupported("add_suffix on the labels of rows")
        return self.rename(columns=lambda label: f"{label}{suffix}")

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

        return self._of(plan.replace(columns=_columns.derived(rest, plan.columns)))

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
            return self._of(plan.with_columns(plan.find(item for item in items if item in self)))
        pattern = re.compile(re.escape(like or "") if regex is None else regex)
        return self._of(
            plan.with_columns(one for one in plan.columns if pattern.search(str(one.label)))
        )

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
        return self._of(plan.renumbered(ignore_index))

    def _order_keys(self, names: Any) -> Sequence[Column]:
        if names is None:
            raise TypeError("a DataFrame needs the columns to order by")
        return self._plan.keys(names)

    def nlargest(self, n: int = 5, columns: Any = None, keep: Ties = "first") -> DataFrame:
        """The rows with the greatest values in `columns`, without sorting the rest."""
        return self._of(_ordering.top(self._plan, self._order_keys(columns), n, keep, False))

    def nsmallest(self, n: int = 5, columns: Any = None, keep: Ties = "first") -> DataFrame:
        """The rows with the least values in `columns`, without sorting the rest."""
        return self._of(_ordering.top(self._plan, self._order_keys(columns), n, keep, True))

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
        return self._of(plan.renumbered(ignore_index))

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
        return self._of(plan.renumbered(ignore_index))

    def value_counts(
        self,
        subset: Any = None,
        normalize: bool = False,
        sort: bool = True,
        ascending: bool = False,
        dropna: bool = True,
    ) -> Series:
        """How often each row occurs. Ties stay in the order of first appearance."""
        keys = self._plan.keys(subset)
        plan = _ordering.value_counts(self._plan, keys, normalize, sort, ascending, dropna)
        if len(keys) == 1 and (subset is None or is_list_like(subset)):
            plan = plan.replace(index=OneLevel(plan.index))
        return as_series(plan, plan.columns[0])

    @overload
    def groupby(
        self,
        by: Any = None,
        level: Any = None,
        *,
        as_index: Literal[True] = True,
        sort: bool = True,
        group_keys: bool = True,
        observed: bool = True,
        dropna: bool = True,
    ) -> DataFrameGroupBy[Series]: ...
    @overload
    def groupby(
        self,
        by: Any = None,
        level: Any = None,
        *,
        as_index: Literal[False],
        sort: bool = True,
        group_keys: bool = True,
        observed: bool = True,
        dropna: bool = True,
    ) -> DataFrameGroupBy[DataFrame]: ...
    def groupby(
        self,
        by: Any = None,
        level: Any = None,
        *,
        as_index: bool = True,
        sort: bool = True,
        group_keys: bool = True,
        observed: bool = True,
        dropna: bool = True,
    ) -> DataFrameGroupBy[Any]:
        """Groups by labels, Series or levels of the index."""
        refuse("groupby", group_keys=not group_keys, observed=not observed)
        return DataFrameGroupBy(Groups(self, by, level, sort, dropna), as_index)

    add = frame_method("add")
    sub = subtract = frame_method("sub")
    mul = multiply = frame_method("mul")
    truediv = div = divide = frame_method("truediv")
    rtruediv = rdiv = frame_method("rtruediv")
    floordiv, rfloordiv = frame_method("floordiv"), frame_method("rfloordiv")
    mod, rmod = frame_method("mod"), frame_method("rmod")
    pow, rpow = frame_method("pow"), frame_method("rpow")
    radd, rsub, rmul = frame_method("radd"), frame_method("rsub"), frame_method("rmul")
    eq, ne, lt = frame_method("eq"), frame_method("ne"), frame_method("lt")
    le, gt, ge = frame_method("le"), frame_method("gt"), frame_method("ge")

    def count(self, axis: Axis = 0, numeric_only: bool = False) -> Any:
        """The number of values that are not null."""
        return self._reduce("count", axis, numeric_only)

    def nunique(self, axis: Axis = 0, dropna: bool = True) -> Any:
        """The number of distinct values."""
        return self._reduce("nunique", axis, dropna=dropna)

    def quantile(
        self,
        q: float | Sequence[float] = 0.5,
        axis: Axis = 0,
        numeric_only: bool = False,
        interpolation: str = "linear",
        method: str = "single",
    ) -> Any:
        """The exact quantile of each column, or several."""
        refuse("quantile", interpolation=interpolation != "linear", method=method != "single")
        return self._reduce("quantile", axis, numeric_only, q=q)

    def diff(self, periods: int = 1, axis: Axis = 0) -> DataFrame:
        """The change since the row that is `periods` earlier."""
        refuse("diff", axis=is_across(axis))
        return self._run_step(_windows.diff(periods))

    def select_dtypes(self, include: Any = None, exclude: Any = None) -> DataFrame:
        """The columns with some dtypes, which can take a pass over the input."""
        return self._of(_describe.select_dtypes(self._plan, include, exclude))

    def corr(
        self, method: str = "pearson", min_periods: int | None = 1, numeric_only: bool = False
    ) -> pd.DataFrame:
        """The correlation of each pair of columns, in pandas."""
        import pandas as pd

        refuse("corr", min_periods=min_periods not in (None, 1))
        plan = _kinds.numeric_columns(self._plan, numeric_only)
        numbers = range(len(plan.columns))
        places = list(itertools.combinations_with_replacement(numbers, 2))
        pairs = [(plan.columns[a], plan.columns[b]) for a, b in places]
        found = dict(zip(places, _describe.correlations(plan, pairs, method), strict=True))
        grid = [[found[min(a, b), max(a, b)] for a in numbers] for b in numbers]
        return pd.DataFrame(grid, _run.column_index(plan), _run.column_index(plan))

    def info(
        self,
        verbose: None = None,
        buf: Any = None,
        max_cols: None = None,
        memory_usage: None = None,
        show_counts: None = None,
    ) -> None:
        """Prints the number of rows, and each column's count of values and dtype."""
        refuse("info", verbose=verbose is not None, max_cols=max_cols)
        refuse("info", memory_usage=memory_usage is not None, show_counts=show_counts is not None)
        print(_describe.info(self._plan), file=buf)

    def iterrows(self) -> Any:
        """It collects the rows first."""
        return self.collect().iterrows()

    def itertuples(self, index: bool = True, name: str | None = "Pandas") -> Any:
        """It collects the rows first."""
        return (self.collect() if index else self._without_labels()).itertuples(index, name)

    def query(
        self,
        expr: str,
        *,
        parser: str = "pandas",
        engine: str | None = None,
        local_dict: Mapping[str, Any] | None = None,
        global_dict: None = None,
        resolvers: None = None,
        level: int = 0,
        inplace: bool = False,
    ) -> DataFrame:
        """The rows for which `expr` holds. `@name` is a variable of the caller."""
        from tamis.frame.query import evaluate

        check_choice("engine", engine, None, "python", "numexpr")
        refuse("query", parser=parser != "pandas", global_dict=global_dict)
        refuse("query", resolvers=resolvers, inplace=inplace)
        caller = sys._getframe(level + 1)
        own = caller.f_locals if local_dict is None else local_dict
        return self[evaluate(self, expr, {**caller.f_globals, **own})]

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
        rest = self.drop(columns=names if drop else [])._plan
        return self._of(rest.replace(index=[*plan.row_labels, *index] if append else index))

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
        return self.merge(other, how, sort=sort, suffixes=suffixes, validate=validate, **keys)

    def explode(self, column: Any, ignore_index: bool = False) -> DataFrame:
        """One row for each item of a column of lists."""
        if len(names := as_labels(column)) != 1:
            unsupported("exploding several columns at once")
        plan = _reshape.explode(self._plan, self._plan.key(names[0]))
        return self._of(plan.renumbered(ignore_index))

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
        return self._of(plan)

    def pivot(self, *, columns: Any, index: Any = None, values: Any = None) -> DataFrame:
        """Rows to columns, with one row for each cell. It runs once to learn the labels."""
        keyed = self.set_index([*as_labels(index), *as_labels(columns)], append=index is None)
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
        return self._of(plan)


def _several_columns(plan: Plan, value: Any, count: int) -> list[Column]:
    """What `df[labels] = value` assigns: a table's columns, or a scalar for each."""
    if isinstance(value, DataFrame):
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
