"""Frames of binary files and of data in memory. A reader finds the columns' names and runs nothing.

Each takes `session=`, `index=` (columns to make the index) and `order_by=` (columns to sort by).
A file reader takes what its source takes as input.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.expr import Expr, call, col
from tamis.file_sources import ArrowSource, Inputs, ParquetSource
from tamis.frame import _columns, _dtypes, _gaps, _in_memory, _run
from tamis.frame._arguments import as_items, check_choice, refuse, unsupported
from tamis.frame._constants import ARROW_DATES, constant
from tamis.frame._kinds import guessed_kind
from tamis.frame._wrapping import as_frame, default_session, lazy
from tamis.frame.errors import UnsupportedOperationError
from tamis.frame.input_files import Files, check_partitions, pinned
from tamis.frame.pandas_metadata import SavedLayout
from tamis.frame.text_columns import names_of
from tamis.pipeline import Pipeline
from tamis.sinks import StorageOptions
from tamis.stages import FilterRows, SelectFields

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
    plan = _run.scan(pipeline, session or default_session(), ordered)
    plan.numbering.is_as_read = True
    return plan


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
    engine: str = "auto",
    columns: Sequence[str] | None = None,
    storage_options: StorageOptions = None,
    dtype_backend: None = None,
    filesystem: None = None,
    filters: Sequence[Any] | None = None,
    to_pandas_kwargs: None = None,
    *,
    hive_partitioning: bool | None = None,
    union_by_name: bool = True,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    **options: Any,
) -> DataFrame:
    """Parquet files, lined up by column name, with the options of `tamis.ParquetSource`.

    Folders named `key=value` below a given folder or a glob's fixed start become columns, of
    integers or text. `hive_partitioning=True` takes those above too, and False none. An index that
    pandas saved is restored; with `index=`, its named levels are columns instead. `filters` is a
    list of tests such as `("year", ">", 2020)` that must all hold, or a list of such lists.
    """
    check_choice("engine", engine, "auto", "pyarrow", "fastparquet")
    refuse("read_parquet", dtype_backend=dtype_backend, filesystem=filesystem)
    refuse("read_parquet", to_pandas_kwargs=to_pandas_kwargs)
    if not union_by_name:
        raise UnsupportedOperationError("read_parquet always lines files up by column name")
    files = Files(path, "read_parquet", storage_options)
    options["hive_partitioning"] = hive_partitioning
    pipeline: Pipeline = files.source(ParquetSource, options)
    check_partitions(pipeline)
    if filters is not None:
        pipeline |= FilterRows(_condition(filters))

    def has_nulls() -> dict[str, bool]:
        # The nulls that a footer counts may all be in rows that the filters leave out.
        counted = files.parquet_has_nulls().items()
        return {name: has for name, has in counted if filters is None or not has}

    layout = SavedLayout(files, files.parquet_metadata())
    frame = _as_saved(pipeline, layout, columns, session, has_nulls)
    if index is not None and (named := [name for name in frame.index_names if name is not None]):
        frame = frame.reset_index([name for name in named if name not in frame])
    return arranged(frame, index, order_by)


def _condition(filters: Sequence[Any]) -> Expr:
    def test(name: str, op: str, value: Any) -> Expr:
        check_choice(
            "a filter's operator", op, "=", "==", "!=", "<", "<=", ">", ">=", "in", "not in"
        )
        if op in ("in", "not in"):
            among = col(name).isin(map(constant, value))
            return among if op == "in" else ~among
        return call("==" if op == "=" else op, col(name), constant(value)) & col(name).is_not_null()

    if not isinstance(filters, list | tuple):
        unsupported("filters= other than lists of (column, operator, value)")
    if not filters:
        raise ValueError("Malformed filters")
    choices = [filters] if isinstance(filters[0][0], str) else filters
    each = (functools.reduce(operator.and_, (test(*one) for one in tests)) for tests in choices)
    return functools.reduce(operator.or_, each)


def _as_saved(
    pipeline: Pipeline,
    layout: SavedLayout,
    columns: Sequence[str] | None,
    session: Session | None,
    has_nulls: _gaps.Counted = dict,
) -> DataFrame:
    if columns is not None:
        wanted, names = as_items(columns), names_of(pipeline)
        index_fields = [field for field in layout.index_fields if field in names]
        pipeline |= SelectFields(dict.fromkeys([*map(str, wanted), *index_fields]))
    return as_frame(layout.restored(_scanned_arrow(pipeline, session, has_nulls), pipeline))


def read_feather(
    path: Inputs,
    columns: Sequence[str] | None = None,
    use_threads: bool = True,
    storage_options: StorageOptions = None,
    dtype_backend: None = None,
    *,
    session: Session | None = None,
) -> DataFrame:
    """Feather files, which are Arrow's IPC files. An index that pandas saved is restored."""
    refuse("read_feather", dtype_backend=dtype_backend)
    files = Files(path, "read_feather", storage_options)
    source = files.source(ArrowSource, {})
    names = names_of(source)
    if columns is not None:
        columns = [names[one] if isinstance(one, int) else one for one in as_items(columns)]
    return _as_saved(source, SavedLayout(files, files.arrow_metadata()), columns, session)


def read_pickle(
    filepath_or_buffer: Any,
    compression: Any = "infer",
    storage_options: StorageOptions = None,
    *,
    session: Session | None = None,
) -> Any:
    """What a pickle holds, with pandas' DataFrame or Series as a lazy one.

    Loading a pickle can run any code, so read only files that you trust.
    """
    import pandas as pd

    return lazy(pd.read_pickle(filepath_or_buffer, compression, storage_options), session)


def _scanned_arrow(pipeline: Pipeline, session: Session | None, has_nulls: _gaps.Counted) -> Plan:
    """Arrow's dates are objects in pandas, as are booleans with nulls. Those nulls are None."""
    from pyarrow import types

    def marked(one: Column) -> Column:
        if (own := one.type) is not None and types.is_date(own):
            return one._replace(dtype=ARROW_DATES, read_with_none=one.value)
        has_none = guessed_kind(one) in ("bool", "null")
        return one._replace(read_with_none=one.value) if has_none else one

    plan = scanned(pipeline, session)
    plan = plan.replace(columns=_columns.mapped(marked, plan.columns))

    def may_have_gaps(one: Column) -> bool:
        return _dtypes.dtype_for_gaps(one) is not None

    def counted() -> dict[Any, bool]:
        known = has_nulls()
        rest = [
            x for x in _columns.known(plan.columns) if may_have_gaps(x) and x.label not in known
        ]
        return {**known, **_gaps.in_first_rows(plan, rest)}

    return _gaps.noted_as_read(plan, may_have_gaps, counted)


def _has_nulls(data: Any) -> dict[str, bool]:
    import pyarrow as pa

    if not isinstance(data, pa.Table | pa.RecordBatch):
        return {}
    return {
        name: one.null_count > 0 for name, one in zip(data.schema.names, data.columns, strict=True)
    }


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
    counted = _has_nulls(value)
    plan = _scanned_arrow(ArrowSource(value), session, lambda: counted)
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
