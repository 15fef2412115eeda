"""The lazy DataFrame."""

from __future__ import annotations

import itertools
import math
import re
import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tamis.frame import (
    _align,
    _axes,
    _columns,
    _constructors,
    _describe,
    _indexing,
    _kinds,
    _reshape,
    _run,
    combine,
)
from tamis.frame._arguments import (
    as_labels,
    check_choice,
    is_across,
    is_list_like,
    no_attribute,
    only_defaults,
    unsupported,
)
from tamis.frame._assignment import refuse_chained
from tamis.frame._base import FrameBase, as_series, lazy
from tamis.frame._ndframe import NDFrame
from tamis.frame._plan import Column, Plan, labels

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame.series import Series


class DataFrame(NDFrame):
    """A table with pandas' methods, which only runs when a result is asked for."""

    ndim = 2

    def __init__(
        self, data: Any = None, index: Any = None, columns: Any = None, **options: Any
    ) -> None:
        """From a dict of columns, a list of rows, or a table of pandas or Arrow."""
        only_defaults("DataFrame", options)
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
        return len(self), len(self._plan.columns)

    def __iter__(self) -> Iterator[Hashable]:
        return iter(labels(self._plan.columns))

    def __contains__(self, label: Hashable) -> bool:
        return self._plan.completed().has(label)

    def keys(self) -> pd.Index:
        return self.columns

    def items(self) -> Iterator[tuple[Hashable, Series]]:
        return ((one.label, as_series(self._plan, one)) for one in self._plan.columns)

    def __getitem__(self, key: Any) -> Any:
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

    def __getattr__(self, name: str) -> Any:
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

    def insert(self, loc: int, column: Hashable, value: Any, **options: Any) -> None:
        only_defaults("insert", options)
        if column in self:
            raise ValueError(f"cannot insert {column}, already exists")
        if not 0 <= loc <= (count := len(self._plan.columns)):
            raise IndexError(f"loc must be from 0 to {count}")
        self[column] = value
        *others, new = self._plan.columns
        self._plan = self._plan.with_columns([*others[:loc], new, *others[loc:]])

    def pop(self, item: Hashable) -> Any:
        found = self[item]
        del self[item]
        return found

    def rename(
        self,
        mapper: Any = None,
        *,
        index: Any = None,
        columns: Any = None,
        axis: Any = None,
        errors: str = "ignore",
        **options: Any,
    ) -> DataFrame:
        """Renames columns by a dict or a function, and labels of rows by a dict."""
        only_defaults("rename", options)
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
        return self._of(
            plan.with_columns(one.named(renamed(one.label, nested)) for one in plan.columns)
        )

    def reindex(
        self,
        labels: Any = None,
        *,
        index: Any = None,
        columns: Any = None,
        axis: Any = None,
        method: str | None = None,
        fill_value: Any = math.nan,
        limit: int | None = None,
        tolerance: Any = None,
        **options: Any,
    ) -> DataFrame:
        """Exactly these labels, with `fill_value` under new ones. It reads the old ones now."""
        only_defaults("reindex", options)
        if labels is not None:
            across = is_across(axis) or (axis is None and index is not None)
            if (columns if across else index) is not None:
                raise TypeError("reindex got the labels of one axis twice")
            index, columns = (index, labels) if across else (labels, columns)
        return self._reindexed(
            index, columns, fill_value, method=method, limit=limit, tolerance=tolerance
        )

    def add_prefix(self, prefix: str, axis: Any = None) -> DataFrame:
        if axis is not None and not is_across(axis):
            unsupported("add_prefix on the labels of rows")
        return self.rename(columns=lambda label: f"{prefix}{label}")

    def add_suffix(self, suffix: str, axis: Any = None) -> DataFrame:
        if axis is not None and not is_across(axis):
            unsupported("add_suffix on the labels of rows")
        return self.rename(columns=lambda label: f"{label}{suffix}")

    def drop(
        self,
        labels: Any = None,
        *,
        axis: Any = 0,
        index: Any = None,
        columns: Any = None,
        errors: str = "raise",
        **options: Any,
    ) -> DataFrame:
        """Removes columns, or rows by label."""
        only_defaults("drop", options)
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

        def rest(columns: Sequence[Column]) -> list[Column]:
            gone = {one.label for one in plan.with_columns(columns).find(names)}
            return [one for one in columns if one.label not in gone]

        return self._of(plan.replace(columns=_columns.derived(rest, plan.columns)))

    def filter(
        self, items: Any = None, like: str | None = None, regex: str | None = None, axis: Any = None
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

    def nlargest(self, n: int = 5, columns: Any = None, keep: str = "first") -> DataFrame:
        return self._top(n, columns, keep, ascending=False)

    def nsmallest(self, n: int = 5, columns: Any = None, keep: str = "first") -> DataFrame:
        return self._top(n, columns, keep, ascending=True)

    def duplicated(self, subset: Any = None, keep: Any = "first") -> Series:
        return as_series(self._plan, self._repeats(subset, keep).named(None))

    def value_counts(
        self,
        subset: Any = None,
        normalize: bool = False,
        sort: bool = True,
        ascending: bool = False,
        dropna: bool = True,
        **options: Any,
    ) -> Series:
        """How often each row occurs. Ties stay in the order of first appearance."""
        only_defaults("value_counts", options)
        return self._value_counts(subset, normalize, sort, ascending, dropna)

    def select_dtypes(self, include: Any = None, exclude: Any = None) -> DataFrame:
        return self._of(_describe.select_dtypes(self._plan, include, exclude))

    def corr(self, method: str = "pearson", *, numeric_only: bool = False, **options: Any) -> Any:
        """The correlation of each pair of columns, in pandas."""
        import pandas as pd

        only_defaults("corr", options)
        plan = _kinds.numeric_columns(self._plan, numeric_only)
        numbers = range(len(plan.columns))
        places = list(itertools.combinations_with_replacement(numbers, 2))
        pairs = [(plan.columns[a], plan.columns[b]) for a, b in places]
        found = dict(zip(places, _describe.correlations(plan, pairs, method), strict=True))
        grid = [[found[min(a, b), max(a, b)] for a in numbers] for b in numbers]
        return pd.DataFrame(grid, _run.column_index(plan), _run.column_index(plan))

    def info(self, *, buf: Any = None, **options: Any) -> None:
        """Prints the number of rows, and each column's count of values and dtype."""
        only_defaults("info", options)
        print(_describe.info(self._plan), file=buf)

    def iterrows(self) -> Any:
        """It collects the rows first."""
        return self.collect().iterrows()

    def itertuples(self, index: bool = True, name: str | None = "Pandas") -> Any:
        """It collects the rows first."""
        return (self.collect() if index else self._without_labels()).itertuples(index, name)

    def query(self, expr: str, *, local_dict: Any = None, level: int = 0, **options: Any) -> Any:
        """The rows for which `expr` holds. `@name` is a variable of the caller."""
        from tamis.frame.query import evaluate

        only_defaults("query", options)
        # One more frame is that of `KeywordOptions`.
        caller = sys._getframe(level + 2)
        own = caller.f_locals if local_dict is None else local_dict
        return self[evaluate(self, expr, {**caller.f_globals, **own})]

    def set_index(
        self, keys: Any, *, drop: bool = True, append: bool = False, **options: Any
    ) -> DataFrame:
        """Declares columns as the index, or Series and arrays, whose values count in order."""
        only_defaults("set_index", options)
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

    def merge(self, right: Any, *args: Any, **options: Any) -> DataFrame:
        """`tamis.frame.merge` with this frame on the left."""
        return combine.merge(self, right, *args, **options)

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
        keys = {"left_on": on, "left_index": on is None, "right_index": True}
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
        *,
        ignore_index: bool = True,
        **options: Any,
    ) -> DataFrame:
        """Columns to rows."""
        only_defaults("melt", options)
        plan = _reshape.melt(self._plan, id_vars, value_vars, var_name, value_name, ignore_index)
        return self._of(plan)

    def pivot(self, *, columns: Any, index: Any = None, values: Any = None) -> DataFrame:
        """Rows to columns, with one row for each cell. It runs once to learn the labels."""
        keyed = self.set_index([*as_labels(index), *as_labels(columns)], append=index is None)
        chosen = keyed if values is None else keyed[values]
        result: DataFrame = chosen.unstack(list(range(-len(as_labels(columns)), 0)))
        return result

    def pivot_table(
        self,
        values: Any = None,
        index: Any = None,
        columns: Any = None,
        aggfunc: str | Sequence[str] | Mapping[Any, str] = "mean",
        fill_value: Any = None,
        *,
        dropna: bool = True,
        sort: bool = True,
        **options: Any,
    ) -> DataFrame:
        """Rows to columns. It runs once at the call, to learn the labels of the columns."""
        only_defaults("pivot_table", options)
        if not dropna:
            unsupported("pivot_table with dropna=False")
        plan = _reshape.pivot_table(self._plan, values, index, columns, aggfunc, fill_value, sort)
        return self._of(plan)


def _several_columns(plan: Plan, value: Any, count: int) -> list[Column]:
    """What `df[labels] = value` assigns: a table's columns, or a scalar for each."""
    if isinstance(value, DataFrame):
        return _align.aligned_columns(plan, value._plan)
    if isinstance(value, FrameBase | Mapping):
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
