"""pandas' top-level functions that reshape a table."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from tamis.frame import _dummies, _levels, _pivots, _reshape
from tamis.frame._arguments import as_items, refuse
from tamis.frame._wrapping import as_frame, is_lazy, lazy
from tamis.frame.dataframe import DataFrame
from tamis.frame.series import Series


def _table(given: Any) -> DataFrame:
    if not isinstance(frame := lazy(given), DataFrame):
        raise TypeError(f"expected a DataFrame, not a {type(given).__name__}")
    return frame


def melt(
    frame: Any,
    id_vars: Any = None,
    value_vars: Any = None,
    var_name: Any = None,
    value_name: Hashable = "value",
    col_level: Hashable = None,
    ignore_index: bool = True,
) -> DataFrame:
    """`DataFrame.melt` of `frame`."""
    return _table(frame).melt(id_vars, value_vars, var_name, value_name, col_level, ignore_index)


def wide_to_long(
    df: Any, stubnames: Any, i: Any, j: str, sep: str = "", suffix: str = r"\d+"
) -> DataFrame:
    """Columns such as `price2023` and `price2024` as one, with their endings as the level `j`."""
    return as_frame(_reshape.wide_to_long(_table(df)._plan, as_items(stubnames), i, j, sep, suffix))


def lreshape(
    data: Any, groups: Mapping[Hashable, Sequence[Hashable]], dropna: bool = True
) -> DataFrame:
    """Each list of columns in `groups` as one column."""
    return as_frame(_reshape.lreshape(_table(data)._plan, groups, dropna))


def pivot(data: Any, *, columns: Any, index: Any = None, values: Any = None) -> DataFrame:
    """`DataFrame.pivot` of `data`."""
    return _table(data).pivot(columns=columns, index=index, values=values)


def pivot_table(
    data: Any,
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
    """`DataFrame.pivot_table` of `data`."""
    how = fill_value, margins, dropna, margins_name, observed, sort
    return _table(data).pivot_table(values, index, columns, aggfunc, *how, **kwargs)


def crosstab(
    index: Any,
    columns: Any,
    values: Any = None,
    rownames: Sequence[Hashable] | None = None,
    colnames: Sequence[Hashable] | None = None,
    aggfunc: Any = None,
    margins: bool = False,
    margins_name: str = "All",
    dropna: bool = True,
    normalize: bool | int | str = False,
) -> DataFrame:
    """How often each pair of values occurs, or an aggregate of `values` for each pair.

    It runs once at the call, to learn the labels.
    """
    if (values is None) != (aggfunc is None):
        raise ValueError("values and aggfunc can only be given together")
    fill_value, name = 0 if values is None else None, _pivots.margins_name(margins, margins_name)
    how = _pivots.Options(fill_value, name, dropna, observed=dropna, sort=True, keywords={})
    table = _pivots.crosstab(index, columns, values, (rownames, colnames), aggfunc or "size", how)
    return as_frame(table if normalize is False else _pivots.normalized(table, normalize, margins))


def get_dummies(
    data: Any,
    prefix: Any = None,
    prefix_sep: Any = "_",
    dummy_na: bool = False,
    columns: Any = None,
    sparse: bool = False,
    drop_first: bool = False,
    dtype: Any = None,
) -> DataFrame:
    """A column for each value, which says whether a row has it. It runs to learn the values."""
    refuse("get_dummies", sparse=sparse)
    data = lazy(data)
    plan = (data if is_lazy(data) else Series(data))._plan
    if isinstance(data, DataFrame):
        how = dummy_na, drop_first, dtype
        return as_frame(_dummies.of_frame(plan, columns, prefix, prefix_sep, *how))
    [(header, flags)] = _dummies.of_columns(plan, plan.columns, dummy_na, drop_first, dtype)
    return as_frame(
        _levels.under_header(plan, flags, _dummies.prefixed(header, prefix, prefix_sep))
    )


def from_dummies(data: Any, sep: str | None = None, default_category: Any = None) -> DataFrame:
    """The opposite of `get_dummies`. It runs once, to check that each row has one category."""
    return as_frame(_dummies.from_dummies(_table(data)._plan, sep, default_category))
