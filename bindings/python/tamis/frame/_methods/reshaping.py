"""Turning rows into columns and back, and combining frames."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, cast

from tamis.expr import Expr
from tamis.frame import _levels, _pivots, _reshape, _run, _unstacking, combine
from tamis.frame._arguments import NOT_GIVEN, as_items, as_labels, is_list_like
from tamis.frame._category_methods import CategoryMethods
from tamis.frame._methods.patching import FramePatching, SeriesPatching
from tamis.frame._plan import Plan
from tamis.frame._wrapping import as_frame, as_series

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.series import Series


def _unstacked(plan: Plan, level: Any, fill_value: Any, sort: bool, is_series: bool) -> DataFrame:
    moved = [plan.level(one) for one in as_items(level)]
    cells = _unstacking.held_if_few(plan)
    return as_frame(_unstacking.unstack(cells, moved, fill_value, sort, is_series))


class FrameReshaping(FramePatching):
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
        """Merges with the index of `other`, on this frame's index or its columns `on`.

        `other` can also be a list of frames.
        """
        if (is_list_like(other) or isinstance(other, tuple)) and not hasattr(other, "iloc"):
            if on is not None or lsuffix or rsuffix or suffixes:
                raise ValueError("a list of frames is joined by index, and takes no suffixes")
            return combine.join_all([self, *other], how, sort, validate)
        keys: dict[str, Any] = {"left_on": on, "left_index": on is None, "right_index": True}
        keys = {} if how == "cross" else keys
        suffixes = suffixes or (lsuffix, rsuffix)
        return self._frame.merge(
            other, how, sort=sort, suffixes=suffixes, validate=validate, **keys
        )

    def explode(self, column: Any, ignore_index: bool = False) -> DataFrame:
        """One row for each item of a column of lists, or of several that are equally long."""
        names = as_labels(column)
        if not names or len(set(names)) < len(names):
            raise ValueError("column must be nonempty and unique")
        plan = _reshape.explode(self._plan, [self._plan.key(name) for name in names])
        return self._frame._of(plan.renumbered(ignore_index))

    def melt(
        self,
        id_vars: Any = None,
        value_vars: Any = None,
        var_name: Any = None,
        value_name: Hashable = "value",
        col_level: Hashable = None,
        ignore_index: bool = True,
    ) -> DataFrame:
        """Columns to rows."""
        plan = self._plan
        if col_level is not None:
            header = _run.column_index(plan).get_level_values(col_level)
            plan = _levels.under_header(plan, plan.columns, header)
        return as_frame(
            _reshape.melt(plan, id_vars, value_vars, var_name, value_name, ignore_index)
        )

    def stack(
        self,
        level: Any = -1,
        dropna: bool = NOT_GIVEN,
        sort: bool = NOT_GIVEN,
        future_stack: bool = True,
    ) -> Any:
        """Levels of the column labels to the index. If none is left, the result is a Series."""
        levels = as_items(level)
        if not future_stack:
            plan = _reshape.stack_as_before(self._plan, levels, bool(dropna), bool(sort))
        elif dropna is NOT_GIVEN and sort is NOT_GIVEN:
            plan = _reshape.stack(self._plan, levels)
        else:
            raise ValueError("dropna= and sort= need future_stack=False; call dropna or sort_index")
        is_series = len(levels) == len(self._plan.column_names)
        return as_series(plan, plan.columns[0]) if is_series else as_frame(plan)

    def unstack(self, level: Any = -1, fill_value: Any = None, sort: bool = True) -> Any:
        """Levels of the index to columns. It runs once at the call, to learn their labels.

        If no level would be left, the result is a Series of each column in turn.
        """
        plan, levels = self._plan, as_items(level)
        if len(levels) < len(plan.index):
            return _unstacked(plan, level, fill_value, sort, is_series=False)
        plan = _reshape.columns_in_turn(plan, [plan.level(one) for one in levels])
        return as_series(plan, plan.columns[0])

    def transpose(self, *args: Any, copy: bool | None = None) -> DataFrame:
        """Rows as columns, and columns as rows. It runs at the call, and holds the result."""
        if any(one is not None for one in args):
            raise ValueError("the 'axes' parameter is not supported in transpose")
        return as_frame(_reshape.transposed(self._plan))

    @property
    def T(self) -> DataFrame:
        """`transpose()`."""
        return self.transpose()

    def pivot(self, *, columns: Any, index: Any = None, values: Any = None) -> DataFrame:
        """Rows to columns, with one row for each cell. It runs once to learn the labels."""
        plan = self._plan
        down = plan.row_labels if index is None else plan.keys(as_labels(index))
        across = plan.keys(as_labels(columns))
        if values is None:
            taken = {*as_labels(index), *as_labels(columns)}
            cells = plan.with_columns(one for one in plan.columns if one.label not in taken)
        elif is_list_like(values):
            cells = _reshape.in_one_dtype(plan.with_columns(plan.find(values)))
        else:
            cells = plan.single(plan.key(values))
        cells = _unstacking.held_if_few(cells.replace(index=[*down, *across], unique=()))
        moved, is_one = (
            range(len(down), len(cells.index)),
            values is not None and not is_list_like(values),
        )
        return as_frame(_unstacking.unstack(cells, moved, None, True, is_one))

    def pivot_table(
        self,
        values: Any = None,
        index: Any = None,
        columns: Any = None,
        aggfunc: Any = "mean",
        fill_value: Any = None,
        margins: bool = False,
        dropna: bool = True,
        margins_name: str = "All",
        observed: bool = True,
        sort: bool = True,
        **kwargs: Any,
    ) -> DataFrame:
        """An aggregate for each cell. It runs once at the call, to learn the labels."""
        name = _pivots.margins_name(margins, margins_name)
        how = _pivots.Options(fill_value, name, dropna, observed, sort, kwargs)
        return cast(
            "DataFrame", _pivots.pivot_table(self._plan, values, index, columns, aggfunc, how)
        )


class SeriesReshaping(SeriesPatching):
    def unstack(self, level: Any = -1, fill_value: Any = None, sort: bool = True) -> DataFrame:
        """Levels of the index to columns. It runs once at the call, to learn their labels."""
        return _unstacked(self._plan, level, fill_value, sort, is_series=True)

    def transpose(self, *args: Any) -> Series:
        """The Series itself."""
        return self._series

    @property
    def T(self) -> Series:
        """The Series itself."""
        return self._series

    def factorize(self, sort: bool = False, use_na_sentinel: bool = True) -> tuple[Any, pd.Index]:
        """For each value its position among the distinct ones, as an array, and those."""
        plan, column = self._plan, self._column
        groups = plan.group([column], sort, dropna=use_na_sentinel)
        found = plan.lookup([column], groups, groups.position())
        codes = _run.table(plan, [plan.apply(Expr.fill_null, found, -1)])[0]
        return codes.to_numpy().copy(), _run.row_index(groups).rename(None)

    def to_frame(self, name: Hashable = NOT_GIVEN) -> DataFrame:
        """A DataFrame of this one column."""
        own = 0 if self._series.name is None else self._series.name
        return as_frame(self._plan.single(self._column.named(own if name is NOT_GIVEN else name)))

    def explode(self, ignore_index: bool = False) -> Series:
        """One row for each item of its lists."""
        plan = _reshape.explode(self._plan, [self._column])
        return self._series._of(plan.renumbered(ignore_index))

    @property
    def cat(self) -> CategoryMethods:
        """The categories, and their codes."""
        return CategoryMethods(self._series)
