"""Frames of files and of data in memory. A reader finds the columns' names and runs nothing.

Each takes `session=`, `index=` (columns to make the index) and `order_by=` (columns to sort by).
A file reader takes what its source takes as input, and also folders.
"""

from __future__ import annotations

import inspect
import io
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from tamis import _native
from tamis._types import check_count
from tamis.file_sources import (
    ArrowSource,
    CSVSource,
    FileSource,
    Inputs,
    JSONSource,
    ParquetSource,
    XMLSource,
)
from tamis.frame import text_columns
from tamis.frame._plan import Column
from tamis.frame.errors import UnsupportedOperationError, refuse
from tamis.frame.folders import Files
from tamis.frame.text_columns import listed, named, names_of
from tamis.pipeline import Pipeline
from tamis.registry import xml_source
from tamis.stages import RenameFields, SelectFields

if TYPE_CHECKING:
    import pandas as pd

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.session import Session

#: One column's name, several, or none.
Names = str | Sequence[str] | None
#: The same, where a position may stand for a name.
Labels = str | int | Sequence[str | int] | None

_EXTENSION = re.compile(r"(U?Int|Float)\d+|boolean|string|category")


def arranged(frame: DataFrame, index: Names, order_by: Names) -> DataFrame:
    if keys := listed(order_by):
        frame = frame.sort_values(keys)
    return frame.set_index(keys) if (keys := listed(index)) else frame


def frame_of(
    pipeline: Pipeline,
    session: Session | None,
    index: Names = None,
    order_by: Names = None,
    ordered: bool = True,
) -> DataFrame:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.session import implicit

    session = session or implicit()
    session._check_open()
    return arranged(DataFrame._scan(pipeline, session, ordered=ordered), index, order_by)


def _kept_dtype(dtype: Any) -> str | tuple[str, ...] | None:
    """A pandas dtype that Arrow's type does not imply, as a `Column` holds it."""
    if (categories := getattr(dtype, "categories", None)) is not None:
        if dtype.ordered:
            raise UnsupportedOperationError(
                "ordered categories are not supported", hint="use .cat.codes or .cat.as_unordered()"
            )
        return tuple(categories)
    return str(dtype) if _EXTENSION.fullmatch(str(dtype)) else None


def _source(reader: str, kind: type[FileSource], items: Any, options: dict[str, Any]) -> FileSource:
    known = {*inspect.signature(kind).parameters, *kind._common.__annotations__} - {"options"}
    refuse(reader, **{name: value for name, value in options.items() if name not in known})
    make: Callable[..., FileSource] = kind
    return make(items, **options)


def _one_of(options: dict[str, Any], own: str, alias: str, value: Any) -> None:
    """Sets a source's option from pandas' argument for it."""
    if value is not None:
        if options.get(own) is not None:
            raise ValueError(f"give {alias}= or {own}=, not both")
        options[own] = value


class _Text:
    """An input of text, and the arguments that all its readers share."""

    def __init__(self, reader: str, path: Inputs, options: dict[str, Any]) -> None:
        if isinstance(path, io.TextIOBase):
            path = path.read().encode()
            options["encoding"] = "utf-8"
        self._reader, self.options = reader, options
        self._files = Files(path, options.pop("hive_partitioning", None))
        # A file object can be read only once, so everything here has to share what it gives.
        self._input = _native.Input(self._files.items)

    def head(self) -> bytes:
        """The first bytes, as ASCII even if they are UTF-16."""
        return self._input.head()[1].replace(b"\0", b"")

    def frame(
        self,
        kind: type[FileSource],
        *,
        renamed: Sequence[str] | None = None,
        numbered: bool = False,
        usecols: Any,
        dtype: Any,
        parse_dates: bool | Labels,
        na_values: Any,
        nrows: int | None,
        thousands: str | None,
        index_col: Labels,
        session: Session | None,
        index: Names,
        order_by: Names,
    ) -> DataFrame:
        check_count("nrows", nrows)
        if na_values is not None:
            _one_of(self.options, "null_values", "na_values", text_columns.null_values(na_values))
        items = self._input if self._input.reads_once() else self._files.items
        source = _source(self._reader, kind, items, self._files.options(self.options))

        new_names: dict[str, str] = {}
        if renamed is not None:
            if len(old := names_of(source)) != len(renamed):
                raise ValueError(f"names= has {len(renamed)} names for the columns {old}")
            if dtype is not None or parse_dates:
                raise UnsupportedOperationError(
                    f"{self._reader} does not support names= with dtype= or parse_dates="
                )
            new_names = dict(zip(old, renamed, strict=True))

        def shaped(pipeline: Pipeline) -> Pipeline:
            pipeline = self._files.with_partitions(pipeline)
            if new_names:
                pipeline |= RenameFields(new_names)
            if usecols is not None:
                pipeline |= text_columns.selection(usecols, pipeline)
            return pipeline

        if index_col is not None and index_col is not False:
            if index is not None:
                raise ValueError("give index_col= or index=, not both")
            index = named(listed(index_col), shaped(source))
        if isinstance(parse_dates, bool):
            parse_dates = index if parse_dates else None
        dtypes = text_columns.dtype_names(dtype, source)
        pipeline = shaped(text_columns.typed(source, dtypes, parse_dates, thousands, nrows))

        def label(name: Any) -> Any:
            return int(name) if numbered and str(name).isdecimal() else name

        frame = frame_of(pipeline, session)
        frame._plan = frame._plan.having(
            Column(label(name), value, _kept_dtype(dtypes.get(str(name))))
            for name, value, _ in frame._plan.columns
        )
        return arranged(frame, list(map(label, listed(index))), order_by)


def _lines_above(header: int, skipped: int, head: bytes) -> int:
    """pandas counts blank lines in `skiprows`, but not in `header`."""
    filled = [at for at, line in enumerate(head.splitlines()) if at >= skipped and line.strip()]
    if header >= len(filled):
        raise ValueError(f"header={header} is past the start of the input; use skiprows=")
    return filled[header]


def read_csv(
    path: Inputs,
    *,
    sep: str | None = None,
    header: int | bool | Literal["infer"] | None = "infer",
    names: Sequence[str] | None = None,
    usecols: Iterable[str | int] | Callable[[str], bool] | None = None,
    dtype: Any = None,
    parse_dates: bool | Labels = None,
    na_values: Any = None,
    skiprows: int | None = None,
    nrows: int | None = None,
    thousands: str | None = None,
    index_col: Labels = None,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    **options: Any,
) -> DataFrame:
    """Delimited text, with pandas' arguments and the options of `tamis.CSVSource`.

    The delimiter and any title lines are found unless given. `thousands=` takes a pass over the
    input at once, to find the columns that it applies to.
    """
    if not isinstance(skiprows, int | None):
        raise UnsupportedOperationError("read_csv supports only a number as skiprows=")
    if not isinstance(header, int | None) and header != "infer":
        raise UnsupportedOperationError("read_csv supports only one row as header=")
    if sep is not None and len(sep := sep.replace(r"\t", "\t")) != 1:
        raise UnsupportedOperationError("read_csv supports only one character as sep=")
    check_count("skiprows", skiprows)
    _one_of(options, "delimiter", "sep", sep)
    _one_of(options, "skip_rows", "skiprows", skiprows)
    text = _Text("read_csv", path, options)
    if header == "infer":
        header = names is None
    elif header is not None and not isinstance(header, bool):
        check_count("header", header)
        if header:
            options["skip_rows"] = _lines_above(header, options.get("skip_rows") or 0, text.head())
        header = True
    options |= {"header": bool(header), "names": names}
    return text.frame(
        CSVSource,
        numbered=not header and names is None,
        usecols=usecols,
        dtype=dtype,
        parse_dates=parse_dates,
        na_values=na_values,
        nrows=nrows,
        thousands=thousands,
        index_col=index_col,
        session=session,
        index=index,
        order_by=order_by,
    )


def read_json(
    path: Inputs,
    *,
    lines: bool | None = None,
    orient: Literal["records"] | None = None,
    usecols: Iterable[str | int] | Callable[[str], bool] | None = None,
    dtype: Any = None,
    parse_dates: bool | Labels = None,
    na_values: Any = None,
    nrows: int | None = None,
    index_col: Labels = None,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    **options: Any,
) -> DataFrame:
    """Records on lines or in an array, with the options of `tamis.JSONSource`.

    The input shows which it is, so `lines=` is not needed. Strings stay strings.
    """
    if orient not in (None, "records"):
        raise UnsupportedOperationError('read_json supports only orient="records"')
    return _Text("read_json", path, options).frame(
        JSONSource,
        usecols=usecols,
        dtype=None if isinstance(dtype, bool) else dtype,
        parse_dates=parse_dates,
        na_values=na_values,
        nrows=nrows,
        thousands=None,
        index_col=index_col,
        session=session,
        index=index,
        order_by=order_by,
    )


def read_xml(
    path: Inputs,
    *,
    names: Sequence[str] | None = None,
    usecols: Iterable[str | int] | Callable[[str], bool] | None = None,
    dtype: Any = None,
    parse_dates: bool | Labels = None,
    na_values: Any = None,
    nrows: int | None = None,
    thousands: str | None = None,
    index_col: Labels = None,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    **options: Any,
) -> DataFrame:
    """XML, with the options of `tamis.XMLSource` or, for a report, `tamis.CrystalXMLSource`."""
    text = _Text("read_xml", path, options)
    kind = xml_source(text.head())
    if isinstance(names, str) and kind is not XMLSource:
        options["names"], names = names, None
    return text.frame(
        kind,
        renamed=None if names is None else listed(names),
        usecols=usecols,
        dtype=dtype,
        parse_dates=parse_dates,
        na_values=na_values,
        nrows=nrows,
        thousands=thousands,
        index_col=index_col,
        session=session,
        index=index,
        order_by=order_by,
    )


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
    files = Files(path, hive_partitioning)
    source = _source("read_parquet", ParquetSource, files.items, files.options(options))
    pipeline = files.with_partitions(source)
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
    """A pandas frame as it is now. Its index is kept if it is named, and NaN is null."""
    import pandas as pd
    import pyarrow as pa

    refuse("from_pandas", **unexpected)
    if not isinstance(value, pd.DataFrame):
        raise TypeError(f"from_pandas takes a pandas DataFrame, not a {type(value).__name__}")
    levels = list(value.index.names) if None not in value.index.names else []
    if levels and not value.columns.isin(levels).any():
        value, index = value.reset_index(), levels if index is None else index
    # Errors show the native names.
    labels = [str(label) for label in value.columns]
    names = labels if len(set(labels)) == len(labels) else map(str, range(len(labels)))
    arrays = {}
    for name, (label, column) in zip(names, value.items(), strict=True):
        try:
            # Copied, since Arrow would share memory that pandas may later write to.
            arrays[name] = pa.array(column.copy(), from_pandas=True)
        except (pa.ArrowException, OverflowError) as cause:
            raise UnsupportedOperationError(
                f"column {label!r} has no Arrow type: {cause}", hint="convert it with astype first"
            ) from cause
    # A frame without columns still has its rows.
    frame = frame_of(ArrowSource(pa.table(arrays or {"rows": pa.nulls(len(value))})), session)
    described = zip(frame._plan.columns, value.columns, value.dtypes, strict=False)
    columns = [Column(label, old.value, _kept_dtype(dtype)) for old, label, dtype in described]
    frame._plan = frame._plan.but(columns=columns, column_names=list(value.columns.names))
    return arranged(frame, index, order_by)
