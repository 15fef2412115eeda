"""Frames of Parquet and of data in memory. A reader finds the columns' names and runs nothing.

Each takes `session=`, `index=` (columns to make the index) and `order_by=` (columns to sort by).
A file reader takes what its source takes as input, and also folders.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.file_sources import ArrowSource, Inputs, ParquetSource
from tamis.frame import _dtypes, _run
from tamis.frame._arguments import items_of
from tamis.frame._base import as_frame
from tamis.frame.errors import UnsupportedOperationError, refuse
from tamis.frame.folders import Files
from tamis.pipeline import Pipeline
from tamis.stages import SelectFields

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.session import Session

#: One column's name, several, or none.
Names = str | Sequence[str] | None


def arranged(frame: DataFrame, index: Names, order_by: Names) -> DataFrame:
    if keys := items_of(order_by):
        frame = frame.sort_values(keys)
    return frame.set_index(keys) if (keys := items_of(index)) else frame


def frame_of(
    pipeline: Pipeline,
    session: Session | None,
    index: Names = None,
    order_by: Names = None,
    ordered: bool = True,
) -> DataFrame:
    from tamis.frame.session import implicit

    plan = _run.scan(pipeline, session or implicit(), ordered)
    return arranged(as_frame(plan), index, order_by)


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
    `hive_partitioning=True` also finds them in a path or a glob, and False nowhere.
    """
    if not union_by_name:
        raise UnsupportedOperationError("read_parquet always lines files up by column name")
    files = Files(path, hive_partitioning, options.get("storage_options"), "read_parquet")
    pipeline = files.with_partitions(files.source(ParquetSource, options))
    if columns is not None:
        pipeline |= SelectFields(columns)
    return frame_of(pipeline, session, index, order_by)


def from_arrow(
    value: Any,
    *,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    **unexpected: object,
) -> DataFrame:
    """A table, a batch, a reader, or any other object with `__arrow_c_stream__`."""
    refuse("from_arrow", **unexpected)
    if not hasattr(value, "__arrow_c_stream__"):
        raise TypeError(f"from_arrow takes Arrow data, not a {type(value).__name__}")
    pipeline = value if isinstance(value, Pipeline) else ArrowSource(value)
    return frame_of(pipeline, session, index, order_by)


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

    refuse("from_pandas", **unexpected)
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
    front, columns = columns[: len(levels)], columns[len(levels) :]
    if front and is_numbered:
        plan = plan.over(plan.rows, lambda: front[0])
    frame._plan = plan.but(
        index=() if is_numbered else front, columns=columns, column_names=list(value.columns.names)
    )
    return arranged(frame, index, order_by)
