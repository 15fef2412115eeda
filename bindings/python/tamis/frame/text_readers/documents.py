"""`read_json` and `read_xml`."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from tamis.file_sources import JSONSource, XMLSource
from tamis.frame import _align, _columns, _kinds, json_orients
from tamis.frame._arguments import as_items, check_choice, refuse, unsupported
from tamis.frame._plan import Column, Plan, labels
from tamis.frame._wrapping import as_frame, as_series
from tamis.frame.input_files import Files, Readable
from tamis.frame.pandas_metadata import with_row_labels
from tamis.frame.readers import Names, arranged
from tamis.frame.text_readers import common, json_types
from tamis.frame.text_readers.common import Converters, Labels, Usecols
from tamis.registry import xml_source
from tamis.sinks import StorageOptions

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.session import Session


def read_json(
    path_or_buf: Readable,
    *,
    orient: str | None = None,
    typ: str = "frame",
    dtype: Any = None,
    convert_axes: bool | None = None,
    convert_dates: bool | Sequence[str] = True,
    keep_default_dates: bool = True,
    precise_float: bool = True,
    date_unit: str | None = None,
    encoding: str | None = None,
    encoding_errors: str | None = "strict",
    lines: bool | None = None,
    chunksize: int | None = None,
    compression: str | None = "infer",
    nrows: int | None = None,
    storage_options: StorageOptions = None,
    dtype_backend: None = None,
    engine: str = "ujson",
    usecols: Usecols = None,
    parse_dates: bool | Labels = None,
    na_values: Any = None,
    keep_default_na: bool = True,
    na_filter: bool = True,
    thousands: str | None = None,
    index_col: Labels = None,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    **options: Any,
) -> DataFrame:
    """JSON in one of pandas' layouts, with the options of `tamis.JSONSource`.

    Records, on lines or in an array, are streamed. Any other layout is read into memory at once.
    As in pandas, numbers in strings become numbers unless `dtype=False`, and columns with names
    such as "date" become dates unless `convert_dates=False`. `typ="series"` gives a Series.
    """
    check_choice("orient", orient, None, "records", "columns", "index", "split", "values", "table")
    check_choice("typ", typ, "frame", "series")
    check_choice("engine", engine, "ujson", "pyarrow")
    check_choice("date_unit", date_unit, None, *json_types.UNITS)
    common.check_compression(compression)
    refuse("read_json", encoding_errors=encoding_errors not in (None, "strict"))
    refuse("read_json", dtype_backend=dtype_backend, lines=typ == "series" and bool(lines))
    if chunksize is not None and not lines:
        raise ValueError("chunksize can only be passed if lines=True")
    is_typed = orient == "table" or options.get("schema") is not None
    inference = json_types.Inference(
        numbers=dtype is not False and not is_typed,
        dates=[] if isinstance(convert_dates, bool) else list(map(str, convert_dates)),
        usual_dates=bool(convert_dates) and keep_default_dates and not is_typed,
        unit=date_unit,
    )
    dtype = None if isinstance(dtype, bool) else dtype
    values = common.Values(dtype, parse_dates, na_values, keep_default_na, na_filter, thousands)
    layout = common.Layout(usecols, nrows, index_col, index, order_by, session)
    files = Files(path_or_buf, "read_json", storage_options)
    options |= common.given_only(encoding=encoding)
    if typ == "series":
        grid, name = json_orients.read_series(files, orient, encoding)
        if convert_dates and not is_typed:
            inference = inference._replace(dates=["0"])
        plan = _read_grid(grid, convert_axes is not False, options, values, layout, inference)._plan
        return cast("DataFrame", as_series(plan, plan.columns[0].named(name)))
    if lines or options.get("records") is not None:
        if orient not in (None, "records"):
            raise ValueError(f"lines=True and records= read records, and not orient={orient!r}")
    elif found := json_orients.read_grid(files, orient, encoding):
        return _read_grid(found, convert_axes is not False, options, values, layout, inference)
    finish = functools.partial(inference.applied, dtype)
    frame = common.read(files, JSONSource, options, values, layout, finish)
    frame = frame if convert_axes is False else _with_numbers_as_labels(frame)
    return common.in_chunks(frame, chunksize)


def _read_grid(
    grid: json_orients.Grid,
    convert_axes: bool,
    options: dict[str, Any],
    values: common.Values,
    layout: common.Layout,
    inference: json_types.Inference,
) -> DataFrame:
    """The arguments name a column by the text of its label."""
    given = options | layout._asdict()
    for name in ("source_column", "row_number_column", "schema", "usecols", "index_col"):
        if given.get(name) is not None:
            unsupported(f"{name}= for JSON that is not records")
    dtype = values.dtype
    dates = [] if isinstance(values.parse_dates, bool) else as_items(values.parse_dates)
    if grid.schema and grid.rows:
        dates += grid.schema.times
    if convert_axes and not grid.schema:
        grid = grid.with_converted_axes()
        inference = inference._replace(dates=[*inference.dates, json_orients.LABEL])
    if isinstance(dtype, dict):
        dtype = {str(label): to for label, to in dtype.items()}
    elif dtype is not None:
        dtype = dict.fromkeys(map(str, grid.columns), dtype)
    plan = common.read(
        Files(grid.as_lines(), "read_json"),
        JSONSource,
        options | {"encoding": None, "records": "."},
        values._replace(dtype=dtype, parse_dates=dates),
        layout._replace(index_names=None, order_by=None),
        functools.partial(inference.applied, dtype),
    )._plan
    levels = [] if grid.index is None or not grid.rows else [plan.key(json_orients.LABEL)]
    # Without rows a column is of floats, as in pandas, unless the schema is to give it a type.
    gap = None if grid.schema else math.nan
    plan = plan.with_columns(
        (plan.key(str(label)) if grid.rows else plan.literal(gap)).named(label)
        for label in grid.columns
    )
    plan = _with_objects(plan, grid) if dtype is None else plan
    frame = as_frame(with_row_labels(plan, [level.named(None) for level in levels]))
    frame = grid.schema.applied(frame) if grid.schema else frame
    return arranged(frame, layout.index_names, layout.order_by)


def _with_objects(plan: Plan, grid: json_orients.Grid) -> Plan:
    """A source makes text of a column that has values of several types."""
    columns = list(plan.columns)
    for at in grid.with_several_types():
        if _kinds.guessed_kind(columns[at]) == "text":
            values = [row[at] if at < len(row) else None for row in grid.rows]
            columns[at] = _align.positional_column(plan, values).named(columns[at].label)
    return plan.with_columns(columns)


def _with_numbers_as_labels(frame: DataFrame) -> DataFrame:
    """The keys of JSON are text, so pandas makes numbers of them if they all spell one."""
    known = labels(_columns.known(frame._plan.columns))
    if not known or json_orients.as_numbers(known) == known:
        return frame
    found = json_orients.as_numbers(labels(frame._plan.columns))
    return as_frame(frame._plan.with_columns(map(Column.named, frame._plan.columns, found)))


def read_xml(
    path_or_buffer: Readable,
    *,
    xpath: str = "./*",
    namespaces: str | None = None,
    elems_only: bool = False,
    attrs_only: bool = False,
    names: Sequence[str] | None = None,
    dtype: Any = None,
    converters: Converters = None,
    parse_dates: bool | Labels = None,
    encoding: str | None = None,
    parser: str = "lxml",
    stylesheet: None = None,
    iterparse: None = None,
    compression: str | None = "infer",
    storage_options: StorageOptions = None,
    dtype_backend: None = None,
    usecols: Usecols = None,
    na_values: Any = None,
    keep_default_na: bool = True,
    na_filter: bool = True,
    nrows: int | None = None,
    thousands: str | None = None,
    index_col: Labels = None,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    **options: Any,
) -> DataFrame:
    """XML, with the options of `tamis.XMLSource` or, for a report, `tamis.CrystalXMLSource`."""
    check_choice("parser", parser, "lxml", "etree")
    common.check_compression(compression)
    refuse("read_xml", elems_only=elems_only, attrs_only=attrs_only)
    refuse("read_xml", stylesheet=stylesheet, iterparse=iterparse, dtype_backend=dtype_backend)
    if xpath != "./*":
        if not (tags := re.fullmatch(r"\.?//([\w.-]+(?:/[\w.-]+)*)", xpath)):
            unsupported(f"xpath={xpath!r}", 'give "//name", or row_tag=')
        common.one_of(options, "row_tag", "xpath", tags[1])
    if isinstance(namespaces, str):
        options["namespaces"] = namespaces
    else:
        # pandas' dict of prefixes for `xpath`, and not the source's option of that name.
        refuse("read_xml", namespaces=namespaces)
    files = Files(path_or_buffer, "read_xml", storage_options)
    options |= common.given_only(encoding=encoding)
    kind = xml_source(files.head())
    if isinstance(names, str) and kind is not XMLSource:
        options["names"], names = names, None
    values = common.Values(dtype, parse_dates, na_values, keep_default_na, na_filter, thousands)
    renamed = None if names is None else as_items(names)
    layout = common.Layout(usecols, nrows, index_col, index, order_by, session, renamed)
    return common.read(files, kind, options, values._replace(converters=converters), layout)
