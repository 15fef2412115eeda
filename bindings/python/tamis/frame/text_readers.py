"""Frames of text files and workbooks, with pandas' arguments.

The `**options` of a reader are those of its source, such as `encoding=`.
"""

from __future__ import annotations

import functools
import io
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from tamis._types import check_count
from tamis.file_sources import CSVSource, ExcelSource, FileSource, Inputs, JSONSource, XMLSource
from tamis.frame import _columns, _dtypes, _run, json_orients, text_columns
from tamis.frame._arguments import as_items, check_choice, refuse, unsupported
from tamis.frame._hints import for_frames
from tamis.frame._wrapping import as_frame
from tamis.frame.input_files import Files, check_partitions
from tamis.frame.pandas_metadata import with_row_labels
from tamis.frame.readers import Names, arranged, scanned
from tamis.frame.text_columns import names_of, to_names
from tamis.pipeline import Pipeline
from tamis.registry import xml_source

if TYPE_CHECKING:
    from tamis.frame._plan import Column, Plan
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.session import Session

#: Columns by name or by position: one, several or none.
Labels = str | int | Sequence[str | int] | None
Header = int | Sequence[int] | bool | Literal["infer"] | None
Usecols = Iterable[str | int] | Callable[[str], bool] | None


class _Values(NamedTuple):
    """The arguments of every reader that say what its text means."""

    dtype: Any
    parse_dates: bool | Labels
    na_values: Any
    keep_default_na: bool
    na_filter: bool
    thousands: str | None


class _Layout(NamedTuple):
    """The arguments of every reader that choose and arrange its rows and columns."""

    usecols: Usecols
    nrows: int | None
    index_col: Labels
    index_names: Names
    order_by: Names
    session: Session | None


def _one_of(options: dict[str, Any], own: str, alias: str, value: Any) -> None:
    """Sets a source's option from pandas' argument for it."""
    if value is not None:
        if options.get(own) is not None:
            raise ValueError(f"give {alias}= or {own}=, not both")
        options[own] = value


def _files(reader: str, path: Inputs, options: dict[str, Any]) -> Files:
    if isinstance(path, io.TextIOBase):
        path = path.read().encode()
        options["encoding"] = "utf-8"
    return Files(path, reader, options.get("storage_options"))


def _is_only_a_header(files: Files, plan: Plan, options: Mapping[str, Any]) -> bool:
    """Whether the input has no rows. Its first bytes nearly always tell, so that nothing runs."""
    lines = max(map(files.head().strip().count, (b"\n", b"\r")))
    return lines <= (options.get("skip_rows") or 0) and not _run.count(plan.slice(0, 1))


def _unless_unnamed(level: Column) -> Column:
    """A blank header over the index is what pandas writes for one without a name."""
    return level.named(None) if re.fullmatch(r"Unnamed: \d+", str(level.label)) else level


@for_frames()
def _read(
    files: Files,
    kind: type[FileSource],
    options: dict[str, Any],
    values: _Values,
    layout: _Layout,
    renamed: Sequence[str] | None = None,
) -> DataFrame:
    """`renamed` has a new name for each column that `usecols` leaves. Other arguments use those."""
    dtype, parse_dates, na_values, keep_default_na, na_filter, thousands = values
    usecols, nrows, index_col, index, order_by, session = layout
    check_count("nrows", nrows)
    if not na_filter:
        na_values, keep_default_na = None, False
    nulls_by_column = isinstance(na_values, Mapping)
    if na_values is not None and not nulls_by_column:
        _one_of(options, "null_values", "na_values", text_columns.null_values(na_values))
    if kind is ExcelSource and keep_default_na:
        # As an error cell, it would be a bad record.
        options["null_values"] = [*as_items(options.get("null_values")), "#N/A"]
    source = files.source(kind, options)._with_options(
        infer_like_pandas=True,
        keep_default_na=bool(keep_default_na),
        inline_comments=True,
        keep_empty_rows=True,
        pad_ended_rows="short_rows" not in options,
    )
    check_partitions(source)

    def chosen(pipeline: Pipeline) -> Pipeline:
        return pipeline if usecols is None else pipeline | text_columns.selection(usecols, pipeline)

    written: dict[str, str] = {}
    if renamed is not None:
        if len(old := names_of(chosen(source))) != len(renamed):
            raise ValueError(f"names= has {len(renamed)} names for the columns {old}")
        written = dict(zip(renamed, old, strict=True))

    def in_source(labels: Iterable[Any], pipeline: Pipeline = source) -> list[str]:
        return [written.get(name, name) for name in to_names(labels, pipeline)]

    def by_column(given: Any) -> dict[str, Any]:
        return dict(zip(in_source(given), given.values(), strict=True))

    if index_col is not None and index_col is not False:
        if index is not None:
            raise ValueError("give index_col= or index=, not both")
        index = in_source(as_items(index_col), chosen(source))
    if isinstance(parse_dates, bool):
        parse_dates = index if parse_dates else None
    if dtype is None:
        dtype = {}
    elif not isinstance(dtype, Mapping):
        dtype = dict.fromkeys(renamed or names_of(source), dtype)
    dtypes, dates = by_column(dtype), in_source(as_items(parse_dates))
    nulls = by_column(na_values) if nulls_by_column else {}
    for argument, given in (("dtype", dtypes), ("na_values", nulls)):
        if given:
            text_columns.require_spelt_right(argument, given, source)
    pipeline = chosen(text_columns.typed_pipeline(source, dtypes, dates, nulls, thousands, nrows))

    is_numbered = options.get("header") is False and options.get("names") is None
    new_names = {old: new for new, old in written.items()}

    def label(name: Any) -> Any:
        return new_names.get(name, int(name) if is_numbered and str(name).isdecimal() else name)

    plan = scanned(pipeline, session)
    if kind is CSVSource and (nrows == 0 or _is_only_a_header(files, plan, options)):
        # With no values to infer from, a column has no type, and so goes with any other.
        plan = plan.with_columns(
            one if one.label in dtypes else plan.literal(None).named(one.label)
            for one in plan.columns
        )
    # No later key can add to a selection.
    columns = plan.columns if usecols is None else _columns.known(plan.columns)
    if dtypes:
        columns = _columns.mapped(
            lambda one: _dtypes.conform_to_dtype(plan, one, dtypes.get(str(one.label))), columns
        )
    if new_names or is_numbered:
        columns = _columns.mapped(lambda one: one.named(label(one.label)), columns)
    frame = arranged(
        as_frame(plan.replace(columns=columns)), list(map(label, as_items(index))), order_by
    )
    if frame._plan.index:
        frame._plan = frame._plan.replace(index=list(map(_unless_unnamed, frame._plan.index)))
    return frame


def _find_header(
    reader: str,
    header: Header,
    skiprows: Any,
    options: dict[str, Any],
    rows_above: Callable[[int, int], int],
) -> None:
    """Sets a source's `header` and `skip_rows` from pandas' `header` and `skiprows`."""
    if not isinstance(skiprows, int | None):
        rows = set(as_items(skiprows))
        if not isinstance(skiprows, Iterable) or rows != set(range(len(rows))):
            unsupported(
                f"{reader} with skiprows= other than the first rows", "filter them out with iloc"
            )
        skiprows = len(rows)
    check_count("skiprows", skiprows)
    _one_of(options, "skip_rows", "skiprows", skiprows)
    if header == "infer":
        header = options.get("names") is None
    elif not isinstance(header, int | None):
        skipped, numbers = options.get("skip_rows") or 0, as_items(header)
        for number in numbers:
            check_count("header", number)
        options["header"] = [rows_above(number, skipped) - skipped for number in numbers]
        return
    elif header is not None and not isinstance(header, bool):
        check_count("header", header)
        skipped = options.get("skip_rows") or 0
        options["skip_rows"] = rows_above(header, skipped) if header else skipped
        header = True
    options["header"] = bool(header)


def _names_for_chosen(
    names: Sequence[str] | None, usecols: Usecols, options: dict[str, Any]
) -> Sequence[str] | None:
    """`names=`, if it is only for the positions in `usecols=`. Otherwise the source takes it."""
    positions = [] if callable(usecols) else as_items(usecols)
    if (
        names is not None
        and len(names) == len(positions)
        and all(isinstance(n, int) for n in positions)
    ):
        options["names"] = None
        return names
    return None


def _delimiter(sep: str) -> str | re.Pattern[str]:
    """pandas reads more than one character as a pattern. Plain text is faster to look for."""
    if sep in (r"\s+", r"[ \t]+"):
        return "whitespace"
    if len(sep) == 1:
        return sep
    if re.fullmatch(r"(?:[^\\.^$*+?()\[{|]|\\[\Wt])*", sep):
        return re.sub(r"\\(.)", lambda escape: escape[1].replace("t", "\t"), sep)
    try:
        pattern = re.compile(sep)
    except re.error:
        return sep
    # As a pattern, "||" would split between any two characters.
    return sep if pattern.match("") else pattern


def read_csv(
    path: Inputs,
    *,
    sep: str | None = None,
    header: Header = "infer",
    names: Sequence[str] | None = None,
    skiprows: int | Iterable[int] | None = None,
    skipfooter: int | None = None,
    usecols: Usecols = None,
    dtype: Any = None,
    parse_dates: bool | Labels = None,
    na_values: Any = None,
    keep_default_na: bool = True,
    na_filter: bool = True,
    nrows: int | None = None,
    thousands: str | None = None,
    index_col: Labels = None,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    engine: str | None = None,
    converters: None = None,
    true_values: None = None,
    false_values: None = None,
    skip_blank_lines: bool = True,
    cache_dates: bool = True,
    iterator: bool = False,
    chunksize: None = None,
    compression: str = "infer",
    lineterminator: None = None,
    quoting: int = 0,
    doublequote: bool = True,
    encoding_errors: str = "strict",
    dialect: None = None,
    on_bad_lines: str = "error",
    low_memory: bool = True,
    memory_map: bool = False,
    float_precision: str | None = None,
    dtype_backend: None = None,
    **options: Any,
) -> DataFrame:
    """Delimited text, with pandas' arguments and the options of `tamis.CSVSource`.

    The delimiter and any title lines are found unless given. `thousands=`, and a dict as
    `na_values=`, take a pass over the input at once to find the types.
    """
    check_choice("engine", engine, None, "c", "python", "pyarrow")
    refuse(
        "read_csv",
        converters=converters,
        true_values=true_values,
        false_values=false_values,
        skip_blank_lines=not skip_blank_lines,
        iterator=iterator,
        chunksize=chunksize,
        compression=compression != "infer",
        lineterminator=lineterminator,
        quoting=quoting != 0,
        doublequote=not doublequote,
        encoding_errors=encoding_errors != "strict",
        dialect=dialect,
        on_bad_lines=on_bad_lines != "error",
        float_precision=float_precision not in (None, "high", "round_trip"),
        dtype_backend=dtype_backend,
    )
    _one_of(options, "delimiter", "sep", sep)
    if isinstance(options.get("delimiter"), str):
        options["delimiter"] = _delimiter(options["delimiter"])
    files = _files("read_csv", path, options)

    def lines_above(header: int, skipped: int) -> int:
        """pandas counts blank lines and comments in `skiprows`, but not in `header`."""
        comment = (options.get("comment") or "\n").encode()
        lines = list(enumerate(files.head().splitlines()))[skipped:]
        filled = [at for at, line in lines if line.strip() and not line.startswith(comment)]
        if header >= len(filled):
            raise ValueError(f"header={header} is past the start of the input; use skiprows=")
        return filled[header]

    options["names"] = names
    _one_of(options, "skip_footer", "skipfooter", skipfooter)
    _find_header("read_csv", header, skiprows, options, lines_above)
    renamed = _names_for_chosen(names, usecols, options)
    values = _Values(dtype, parse_dates, na_values, keep_default_na, na_filter, thousands)
    layout = _Layout(usecols, nrows, index_col, index, order_by, session)
    return _read(files, CSVSource, options, values, layout, renamed)


def read_json(
    path: Inputs,
    *,
    lines: bool | None = None,
    orient: str | None = None,
    convert_axes: bool | None = None,
    usecols: Usecols = None,
    dtype: Any = None,
    parse_dates: bool | Labels = None,
    na_values: Any = None,
    keep_default_na: bool = True,
    na_filter: bool = True,
    nrows: int | None = None,
    thousands: str | None = None,
    index_col: Labels = None,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    typ: str = "frame",
    convert_dates: bool = False,
    keep_default_dates: bool = False,
    precise_float: bool = True,
    date_unit: None = None,
    encoding_errors: str = "strict",
    chunksize: None = None,
    compression: str = "infer",
    dtype_backend: None = None,
    engine: str = "ujson",
    **options: Any,
) -> DataFrame:
    """JSON in one of pandas' layouts, with the options of `tamis.JSONSource`. Strings stay strings.

    Records, on lines or in an array, are streamed. Any other layout is read into memory at once.
    """
    check_choice("orient", orient, None, "records", "columns", "index", "split", "values", "table")
    check_choice("engine", engine, "ujson", "pyarrow")
    refuse(
        "read_json",
        typ=typ != "frame",
        convert_dates=convert_dates,
        keep_default_dates=keep_default_dates,
        date_unit=date_unit,
        encoding_errors=encoding_errors != "strict",
        chunksize=chunksize,
        compression=compression != "infer",
        dtype_backend=dtype_backend,
    )
    dtype = None if isinstance(dtype, bool) else dtype
    values = _Values(dtype, parse_dates, na_values, keep_default_na, na_filter, thousands)
    layout = _Layout(usecols, nrows, index_col, index, order_by, session)
    files = _files("read_json", path, options)
    if lines or options.get("records") is not None:
        if orient not in (None, "records"):
            raise ValueError(f"lines=True and records= read records, and not orient={orient!r}")
    elif grid := json_orients.read_grid(files, orient, options.get("encoding")):
        return _read_grid(grid, convert_axes is not False, options, values, layout)
    return _read(files, JSONSource, options, values, layout)


def _read_grid(
    grid: json_orients.Grid,
    convert_axes: bool,
    options: dict[str, Any],
    values: _Values,
    layout: _Layout,
) -> DataFrame:
    """The arguments name a column by the text of its label."""
    given = options | layout._asdict()
    for name in ("source_column", "row_number_column", "schema", "usecols", "index_col"):
        if given.get(name) is not None:
            unsupported(f"{name}= for JSON that is not records")
    dtype, dates = (
        values.dtype,
        [] if isinstance(values.parse_dates, bool) else as_items(values.parse_dates),
    )
    if grid.schema and grid.rows:
        dates += grid.schema.times
    if convert_axes and not grid.schema:
        grid = grid.with_converted_axes()
    if isinstance(dtype, Mapping):
        dtype = {str(label): to for label, to in dtype.items()}
    elif dtype is not None:
        dtype = dict.fromkeys(map(str, grid.columns), dtype)
    if convert_axes and grid.is_timed:
        dates.append(json_orients.LABEL)
    plan = _read(
        Files(grid.as_lines(), "read_json"),
        JSONSource,
        options | {"encoding": None, "records": "."},
        values._replace(dtype=dtype, parse_dates=dates),
        layout._replace(index_names=None, order_by=None),
    )._plan
    levels = [] if grid.index is None or not grid.rows else [plan.key(json_orients.LABEL)]
    # Without rows a column is of floats, as in pandas, unless the schema is to give it a type.
    gap = None if grid.schema else math.nan
    plan = plan.with_columns(
        (plan.key(str(label)) if grid.rows else plan.literal(gap)).named(label)
        for label in grid.columns
    )
    frame = as_frame(with_row_labels(plan, [level.named(None) for level in levels]))
    frame = grid.schema.applied(frame) if grid.schema else frame
    return arranged(frame, layout.index_names, layout.order_by)


def read_xml(
    path: Inputs,
    *,
    xpath: str = "./*",
    namespaces: str | None = None,
    names: Sequence[str] | None = None,
    usecols: Usecols = None,
    dtype: Any = None,
    parse_dates: bool | Labels = None,
    na_values: Any = None,
    keep_default_na: bool = True,
    na_filter: bool = True,
    nrows: int | None = None,
    thousands: str | None = None,
    index_col: Labels = None,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    elems_only: bool = False,
    attrs_only: bool = False,
    converters: None = None,
    parser: str = "lxml",
    stylesheet: None = None,
    iterparse: None = None,
    compression: str = "infer",
    dtype_backend: None = None,
    **options: Any,
) -> DataFrame:
    """XML, with the options of `tamis.XMLSource` or, for a report, `tamis.CrystalXMLSource`."""
    check_choice("parser", parser, "lxml", "etree")
    refuse("read_xml", elems_only=elems_only, attrs_only=attrs_only, converters=converters)
    refuse("read_xml", stylesheet=stylesheet, iterparse=iterparse, dtype_backend=dtype_backend)
    refuse("read_xml", compression=compression != "infer")
    if xpath != "./*":
        if not (tags := re.fullmatch(r"\.?//([\w.-]+(?:/[\w.-]+)*)", xpath)):
            unsupported(f"xpath={xpath!r}", 'give "//name", or row_tag=')
        _one_of(options, "row_tag", "xpath", tags[1])
    if isinstance(namespaces, str):
        options["namespaces"] = namespaces
    else:
        # pandas' dict of prefixes for `xpath`, and not the source's option of that name.
        refuse("read_xml", namespaces=namespaces)
    files = _files("read_xml", path, options)
    kind = xml_source(files.head())
    if isinstance(names, str) and kind is not XMLSource:
        options["names"], names = names, None
    values = _Values(dtype, parse_dates, na_values, keep_default_na, na_filter, thousands)
    layout = _Layout(usecols, nrows, index_col, index, order_by, session)
    return _read(files, kind, options, values, layout, None if names is None else as_items(names))


def _positions(letters: str) -> list[int]:
    """The columns of a sheet that a text such as "A,C:E" names, from 0."""
    found: list[int] = []
    for part in letters.upper().split(","):
        if not re.fullmatch(r" *[A-Z]+ *(: *[A-Z]+ *)?", part):
            raise ValueError(f'usecols={letters!r} is not a range of columns such as "A,C:E"')
        ends = [
            functools.reduce(lambda total, letter: total * 26 + ord(letter) - 64, end.strip(), 0)
            for end in part.split(":")
        ]
        found += range(ends[0] - 1, ends[-1])
    return found


class _FirstSheet(int):
    """pandas' default, told from a 0 that was given: a web page's first table may be a title."""


FIRST_SHEET = _FirstSheet()


def read_excel(
    path: Inputs,
    sheet_name: str | int | Sequence[str | int] | None = FIRST_SHEET,
    *,
    header: Header = True,
    names: Sequence[str] | None = None,
    skiprows: int | Iterable[int] | None = None,
    skipfooter: int | None = None,
    usecols: Usecols = None,
    dtype: Any = None,
    parse_dates: bool | Labels = None,
    na_values: Any = None,
    keep_default_na: bool = True,
    na_filter: bool = True,
    nrows: int | None = None,
    thousands: str | None = None,
    index_col: Labels = None,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    engine: str | None = None,
    converters: None = None,
    true_values: None = None,
    false_values: None = None,
    verbose: bool = False,
    comment: None = None,
    dtype_backend: None = None,
    engine_kwargs: None = None,
    **options: Any,
) -> Any:
    """A sheet of a workbook, with pandas' arguments and the options of `tamis.ExcelSource`.

    A list of sheets, or None for all, gives a dict of frames; `sheet=` gives one frame of them.
    Title rows are found unless `header=` or `skiprows=` is given.
    """
    check_choice("engine", engine, None, "openpyxl", "calamine", "xlrd", "odf", "pyxlsb")
    refuse("read_excel", converters=converters, true_values=true_values, false_values=false_values)
    refuse("read_excel", verbose=verbose, comment=comment, dtype_backend=dtype_backend)
    refuse("read_excel", engine_kwargs=engine_kwargs)
    files = _files("read_excel", path, options)
    if isinstance(usecols, str):
        if options.get("range") is not None:
            raise ValueError("give range= or the letters of columns as usecols=, not both")
        usecols = _positions(usecols)
    options["names"] = names
    _one_of(options, "skip_footer", "skipfooter", skipfooter)
    _find_header("read_excel", header, skiprows, options, lambda row, skipped: row + skipped)
    renamed = _names_for_chosen(names, usecols, options)
    values = _Values(dtype, parse_dates, na_values, keep_default_na, na_filter, thousands)
    layout = _Layout(usecols, nrows, index_col, index, order_by, session)

    if sheet_name != 0 and "sheet" in options:
        raise ValueError("give sheet_name= or sheet=, not both")

    def read(sheet: str | int) -> DataFrame:
        chosen = None if sheet is FIRST_SHEET else sheet
        return _read(files, ExcelSource, {"sheet": chosen, **options}, values, layout, renamed)

    if isinstance(sheet_name, str | int):
        return read(sheet_name)
    sheets = files.sheets(options.get("encoding")) if sheet_name is None else sheet_name
    return {sheet: read(sheet) for sheet in sheets}
