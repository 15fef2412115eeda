"""Assignment to a label that no row has, which adds a row."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tamis.frame import _axes, _dtypes, _kinds, _positions, _setting, combine
from tamis.frame._constants import is_missing, narrowest, python_scalar
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._setting import TargetColumns
from tamis.frame._wrapping import as_frame

if TYPE_CHECKING:
    import pandas as pd


def _cell(row: Plan, old: Column, value: Any) -> Column:
    """The new row's value, in the dtype of the column above it if that can hold it."""
    if old.categories is not None and python_scalar(value) in old.categories.held:
        return row.literal(value)._replace(dtype=old.dtype)
    if _kinds.guessed_kind(old) == "int":
        value = narrowest(python_scalar(value))
    if not _dtypes.is_boolean(value) and (narrow := _dtypes.narrow_type(old, value)):
        return row.apply(lambda x: x.cast(narrow), value)
    return _setting.as_column(row, value)


def whole_row(plan: Plan, value: Any, is_first: bool) -> tuple[TargetColumns, list[Any]]:
    """The columns and the values of `df.loc[new] = value`."""
    import pandas as pd

    columns = TargetColumns.at(plan, range(len(plan.columns)), is_one=False)
    is_labelled = isinstance(value, Mapping) or hasattr(value, "iloc")
    if not plan.columns:
        if not is_labelled:
            raise ValueError("cannot set a frame with no defined columns")
        names = list(value.keys())
        columns = TargetColumns(names, [None] * len(names))
    elif _setting.is_several(value) and not is_labelled and len(value) != len(plan.columns):
        raise ValueError("cannot set a row with mismatched columns")
    found = _setting.across(columns, value, by_label=True)
    # The first row is typed as one Series, in which a fraction makes floats of all its numbers.
    return columns, pd.Series(found).tolist() if is_first else found


def with_row(
    plan: Plan, index: pd.Index, label: Any, columns: TargetColumns, cells: list[Any]
) -> Plan:
    """The plan, whose labels are `index`, with one more row, which has `cells` in `columns`."""
    size = len(index)
    if size or index.nlevels > 1 or index.dtype.kind == "M":
        new = index[-1:].insert(min(size, 1), label)[-1:]
        new = new.infer_objects() if new.nlevels == 1 else new
    else:
        new = _axes.as_index([label]).set_names(index.names)
    row = _axes.rows_under(plan.session, new)
    olds, given = list(plan.columns), {}
    for name, at, value in zip(columns.labels, columns.positions, cells, strict=True):
        if at is None:
            at = len(olds)
            olds.append(
                plan.literal(math.nan if _kinds.of_scalar(value) == "int" else None).named(name)
            )
            if _kinds.of_scalar(value) == "int" and (size or columns.is_one):
                value = float(value)
        # Any other number makes objects of booleans.
        if _dtypes.is_boolean(olds[at]) and _kinds.of_scalar(value) == "int" and not columns.is_one:
            olds[at] = plan.apply(lambda x: x.cast(int), olds[at])
        if not is_missing(value):
            given[at] = _cell(row, olds[at], value).named(at)
    if not size:
        cells = [given.get(at) or row.literal(math.nan) for at in range(len(olds))]
        found = row.with_columns(cells)
    else:
        above = [one if at in given else _positions.with_gaps(one) for at, one in enumerate(olds)]
        parts = [
            plan.replace(
                columns=list(map(Column.named, above, range(len(above)))), column_names=[None]
            ),
            row.with_columns(given.values()),
        ]
        counts_on = plan.first_number == 0 and _kinds.of_scalar(label) == "int" and label == size
        found = combine.concat(map(as_frame, parts), ignore_index=counts_on)._plan
    named = list(map(Column.named, found.columns, labels(olds)))
    return found.replace(columns=named, column_names=plan.column_names)
