"""Frames of Parquet and of data in memory. A reader finds the columns' names and runs nothing.

Each takes `session=`, `index=` (columns to make the index) and `order_by=` (columns to sort by).
A file reader takes what its source takes as input.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.file_sources import ArrowSource, Inputs, ParquetSource
from tamis.frame import _columns, _in_memory, _run
from tamis.frame._arguments import as_items, refuse
from tamis.frame._kinds import guessed_kind
from tamis.frame._wrapping import as_frame, default_session
from tamis.frame.errors import UnsupportedOperationError
from tamis.frame.input_files import Files, check_partitions, pinned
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
    if keys := as_items(order_by):
        # Rows that have no labels of their own are numbered in this order.
        frame = frame.sort_values(keys, ignore_index=frame._plan.first_number == 0)
    return frame.set_index(keys) if (keys := as_items(index)) else frame


def scanned(pipeline: Pipeline, session: Session | None, ordered: bool = True) -> Plan:
    return _run.scan(pipeline, session or default_session(), ordered)


def frame_of(
    pipeline: Pipeline,
    session: Session | None,
    index: Names = None,
    order_by: Names = None,
    ordered: bool = True,
) -> DataFrame:
    """The frame of a user's pipeline, which is first pinned to one version of its files."""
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
    engine: str = "auto",
    dtype_backend: None = None,
    filesystem: None = None,
    filters: None = None,
    to_pandas_kwargs: None = None,
    **options: Any,
) -> DataFrame:
    """Parquet files, lined up by column name, with the options of `tamis.ParquetSource`.

    Folders named `key=value` below a given folder or a glob's fixed start become columns, of
    integers or text. `hive_partitioning=True` takes those above too, and False none. An index that
    pandas saved is restored; with `index=`, its named levels are columns instead.
    """
    refuse("read_parquet", engine=engine not in ("auto", "pyarrow"), dtype_backend=dtype_backend)
    refuse(
        "read_parquet", filesystem=filesystem, filters=filters, to_pandas_kwargs=to_pandas_kwargs
    )
    if not union_by_name:
        raise UnsupportedOperationError("read_parquet always lines files up by column name")
    files = Files(path, "read_parquet", options.get("storage_options"))
    options["hive_partitioning"] = hive_partitioning
    pipeline: Pipeline = files.source(ParquetSource, options)
    check_partitions(pipeline)
    layout = SavedLayout(files)
    if columns is not None:
        wanted, names = as_items(columns), names_of(pipeline)
        index_fields = [field for field in layout.index_fields if field in names]
        pipeline |= SelectFields(dict.fromkeys([*map(str, wanted), *index_fields]))
    frame = as_frame(layout.restored(_with_nones(scanned(pipeline, session)), pipeline))
    if index is not None and (named := [name for name in frame.index_names if name is not None]):
        frame = frame.reset_index([name for name in named if name not in frame])
    return arranged(frame, index, order_by)


def _with_nones(plan: Plan) -> Plan:
    """pandas holds Arrow's booleans as objects if they have nulls, and those nulls as None."""

    def marked(one: Column) -> Column:
        return (
            one._replace(read_with_none=one.value) if guessed_kind(one) in ("bool", "null") else one
        )

    return plan.replace(columns=_columns.mapped(marked, plan.columns))


def from_arrow(
    value: Any,
    *,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
) -> DataFrame:
    """A table, a batch, a reader, or any other object with `__arrow_c_stream__`."""
    if not hasattr(value, "__arrow_c_stream__"):
        raise TypeError(f"from_arrow takes Arrow data, not a {type(value).__name__}")
    if isinstance(value, Pipeline):
        return frame_of(value, session, index, order_by)
    plan = _with_nones(scanned(ArrowSource(value), session))
    return arranged(as_frame(plan), index, order_by)


def from_pandas(
    value: pd.DataFrame,
    *,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
) -> DataFrame:
    """A pandas frame as it is now. NaN is null."""
    plan = _in_memory.of_pandas_frame(value, session or default_session(), keep_index=index is None)
    return arranged(as_frame(plan), index, order_by)
