"""Frames of Parquet and of data in memory. A reader finds the columns' names and runs nothing.

Each takes `session=`, `index=` (columns to make the index) and `order_by=` (columns to sort by).
A file reader takes what its source takes as input, and also folders.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.file_sources import ArrowSource, Inputs, ParquetSource
from tamis.frame import _columns, _dtypes, _run
from tamis.frame._arguments import items_of, only_defaults
from tamis.frame._base import as_frame
from tamis.frame._kinds import likely
from tamis.frame.errors import UnsupportedOperationError
from tamis.frame.folders import Files, pinned
from tamis.frame.pandas_metadata import SavedLayout
from tamis.frame.text_columns import names_of
from tamis.pipeline import Pipeline
from tamis.stages import SelectFields

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame._plan import Column, Plan
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.session import Session

#: One column's name, several, or none.
Names = str | Sequence[str] | None


def arranged(frame: DataFrame, index: Names, order_by: Names) -> DataFrame:
    if keys := items_of(order_by):
        # Rows that have no labels of their own are numbered in this order.
        frame = frame.sort_values(keys, ignore_index=frame._plan.first_number == 0)
    return frame.set_index(keys) if (keys := items_of(index)) else frame


def scanned(pipeline: Pipeline, session: Session | None, ordered: bool = True) -> Plan:
    from tamis.frame.session import implicit

    return _run.scan(pipeline, session or implicit(), ordered)


def frame_of(
    pipeline: Pipeline,
    session: Session | None,
    index: Names = None,
    order_by: Names = None,
    ordered: bool = True,
) -> DataFrame:
    """Of a pipeline that is not a reader's, and so has yet to be pinned."""
    return arranged(as_frame(scanned(pinned(pipeline), session, ordered)), index, order_by)


def read_parquet(
    path: Inputs,
    *,
    columns: Sequence[str] | None = None,
    hive_partitioning: bool | None = None,
    union_by_name: bool = True,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    **options: Any,
) -> DataFrame:
    """Parquet files, lined up by column name, with the options of `tamis.ParquetSource`.

    Folders named `key=value` below a given folder become columns, of integers or text.
    `hive_partitioning=True` also finds them in a path or a glob, and False nowhere. An index that
    pandas saved is restored; with `index=`, its named levels are columns instead.
    """
    if not union_by_name:
        raise UnsupportedOperationError("read_parquet always lines files up by column name")
    files = Files(path, hive_partitioning, options.get("storage_options"), "read_parquet")
    pipeline = files.with_partitions(files.source(ParquetSource, options))
    layout = SavedLayout(files)
    if columns is not None:
        wanted, names = items_of(columns), names_of(pipeline)
        index_fields = [field for field in layout.index_fields if field in names]
        pipeline |= SelectFields(dict.fromkeys([*map(str, wanted), *index_fields]))
    frame = as_frame(layout.restored(_with_nones(scanned(pipeline, session)), pipeline))
    if index is not None and (named := [name for name in frame.index_names if name is not None]):
        frame = frame.reset_index([name for name in named if name not in frame])
    return arranged(frame, index, order_by)


def _with_nones(plan: Plan) -> Plan:
    """pandas holds Arrow's booleans as objects if they have nulls, and those nulls as None."""

    def marked(one: Column) -> Column:
        return one._replace(read_with_none=one.value) if likely(one) in ("bool", "null") else one

    return plan.but(columns=_columns.mapped(marked, plan.columns))


def from_arrow(
    value: Any,
    *,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    **unexpected: object,
) -> DataFrame:
    """A table, a batch, a reader, or any other object with `__arrow_c_stream__`."""
    only_defaults("from_arrow", unexpected)
    if not hasattr(value, "__arrow_c_stream__"):
        raise TypeError(f"from_arrow takes Arrow data, not a {type(value).__name__}")
    if isinstance(value, Pipeline):
        return frame_of(value, session, index, order_by)
    plan = _with_nones(scanned(ArrowSource(value), session))
    return arranged(as_frame(plan), index, order_by)


def _holds_none(column: pd.Series) -> bool:
    return column.dtype == object and any(value is None for value in column[column.isna()])


def from_pandas(
    value: pd.DataFrame,
    *,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    **unexpected: object,
) -> DataFrame:
    """A pandas frame as it is now. NaN is null."""
    import pandas as pd
    import pyarrow as pa

    only_defaults("from_pandas", unexpected)
    if not isinstance(value, pd.DataFrame):
        raise TypeError(f"from_pandas takes a pandas DataFrame, not a {type(value).__name__}")
    levels = [value.index.get_level_values(n).to_series() for n in range(value.index.nlevels)]
    is_numbered = value.index.names == [None] and value.index.dtype.kind == "i"
    if index is not None or (is_numbered and value.index.equals(pd.RangeIndex(len(value)))):
        named = [] if is_numbered else [name for name in value.index.names if name is not None]
        value, levels = value.reset_index([n for n in named if n not in value.columns]), []
    given = [*zip(value.index.names, levels, strict=False), *value.items()]
    # Errors show the native names.
    labels = [str(label) for label, _ in given]
    names = labels if len(set(labels)) == len(labels) else map(str, range(len(labels)))
    arrays = {}
    for name, (label, column) in zip(names, given, strict=True):
        if str(getattr(column.dtype, "categories", column).dtype).startswith(
            ("period", "interval")
        ):
            raise UnsupportedOperationError(
                f"column {label!r} holds periods or intervals", hint="convert it with astype first"
            )
        try:
            # Copied, since Arrow would share memory that pandas may later write to.
            arrays[name] = pa.array(column.copy(), from_pandas=True)
        except (pa.ArrowException, OverflowError) as cause:
            raise UnsupportedOperationError(
                f"column {label!r} has no Arrow type: {cause}", hint="convert it with astype first"
            ) from cause
    # A frame without columns still has its rows.
    frame = frame_of(ArrowSource(pa.table(arrays or {"rows": pa.nulls(len(value))})), session)
    plan = frame._plan
    columns = [
        _dtypes.marked(plan, old, column.dtype).named(label)
        for old, (label, column) in zip(plan.columns, given, strict=False)
    ]
    columns = [
        one._replace(dtype="date") if array.type == pa.date32() else one
        for one, array in zip(columns, arrays.values(), strict=True)
    ]
    columns = [
        one._replace(read_with_none=one.value) if _holds_none(column) else one
        for one, (_, column) in zip(columns, given, strict=False)
    ]
    front, columns = columns[: len(levels)], columns[len(levels) :]
    if front and is_numbered:
        plan = plan.over(plan.rows, lambda: front[0])
    frame._plan = plan.but(
        index=() if is_numbered else front, columns=columns, column_names=list(value.columns.names)
    )
    return arranged(frame, index, order_by)
