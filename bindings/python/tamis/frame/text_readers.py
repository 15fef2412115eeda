"""Frames of text files and workbooks, with pandas' arguments.

Each reader takes its source's options, `session=`, `index=` and `order_by=`, and pandas' `usecols`,
`dtype`, `parse_dates`, `na_values`, `keep_default_na`, `na_filter`, `nrows`, `thousands` and
`index_col`.
"""

from __future__ import annotations

import functools
import io
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from tamis._types import check_count
from tamis.file_sources import CSVSource, ExcelSource, FileSource, Inputs, JSONSource, XMLSource
from tamis.frame import _columns, _dtypes, _run, json_orients, text_columns
from tamis.frame._arguments import as_items, check_choice, only_defaults, unsupported
from tamis.frame._base import as_frame
from tamis.frame._hints import for_frames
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
    renamed: Sequence[str] | None = None,
    /,
    *,
    usecols: Iterable[str | int] | Callable[[str], bool] | None = None,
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
    **options: Any,
) -> DataFrame:
    """`renamed` has a new name for each column that `usecols` leaves. Other arguments use those."""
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


def _names_for_chosen(names: Sequence[str] | None, options: dict[str, Any]) -> Sequence[str] | None:
    """`names=`, if it is only for the positions in `usecols=`. Otherwise the source takes it."""
    usecols = options.get("usecols")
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
    **options: Any,
) -> DataFrame:
    """Delimited text, with pandas' arguments and the options of `tamis.CSVSource`.

    The delimiter and any title lines are found unless given. `thousands=`, and a dict as
    `na_values=`, take a pass over the input at once to find the types.
    """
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
    return _read(files, CSVSource, _names_for_chosen(names, options), **options)


def read_json(
    path: Inputs,
    *,
    lines: bool | None = None,
    orient: str | None = None,
    convert_axes: bool | None = None,
    **options: Any,
) -> DataFrame:
    """JSON in one of pandas' layouts, with the options of `tamis.JSONSource`. Strings stay strings.

    Records, on lines or in an array, are streamed. Any other layout is read into memory at once.
    """
    check_choice("orient", orient, None, "records", "columns", "index", "split", "values", "table")
    if isinstance(options.get("dtype"), bool):
        del options["dtype"]
    files = _files("read_json", path, options)
    if lines or options.get("records") is not None:
        if orient not in (None, "records"):
            raise ValueError(f"lines=True and records= read records, and not orient={orient!r}")
    elif grid := json_orients.read_grid(files, orient, options.get("encoding")):
        return _read_grid(grid, convert_axes is not False, **options)
    return _read(files, JSONSource, **options)


def _read_grid(
    grid: json_orients.Grid,
    convert_axes: bool,
    /,
    *,
    index: Names = None,
    order_by: Names = None,
    **options: Any,
) -> DataFrame:
    """The options name a column by the text of its label."""
    only_records = ("source_column", "row_number_column", "schema", "usecols", "index_col")
    if given := [name for name in only_records if options.get(name) is not None]:
        unsupported(f"{given[0]}= for JSON that is not records")
    if grid.schema and grid.rows:
        options["parse_dates"] = [*as_items(options.get("parse_dates") or ()), *grid.schema.times]
    if convert_axes and not grid.schema:
        grid = grid.with_converted_axes()
    if isinstance(dtype := options.get("dtype"), Mapping):
        options["dtype"] = {str(label): to for label, to in dtype.items()}
    elif dtype is not None:
        options["dtype"] = dict.fromkeys(map(str, grid.columns), dtype)
    if convert_axes and grid.is_timed:
        options["parse_dates"] = [*as_items(options.get("parse_dates") or ()), json_orients.LABEL]
    options |= {"encoding": None, "records": "."}
    plan = _read(Files(grid.as_lines(), "read_json"), JSONSource, **options)._plan
    levels = [] if grid.index is None or not grid.rows else [plan.key(json_orients.LABEL)]
    # Without rows a column is of floats, as in pandas, unless the schema is to give it a type.
    gap = None if grid.schema else math.nan
    plan = plan.with_columns(
        (plan.key(str(label)) if grid.rows else plan.literal(gap)).named(label)
        for label in grid.columns
    )
    frame = as_frame(with_row_labels(plan, [level.named(None) for level in levels]))
    return arranged(grid.schema.applied(frame) if grid.schema else frame, index, order_by)


def read_xml(path: Inputs, *, names: Sequence[str] | None = None, **options: Any) -> DataFrame:
    """XML, with the options of `tamis.XMLSource` or, for a report, `tamis.CrystalXMLSource`."""
    if (xpath := options.pop("xpath", "./*")) != "./*":
        if not (tags := re.fullmatch(r"\.?//([\w.-]+(?:/[\w.-]+)*)", xpath)):
            unsupported(f"xpath={xpath!r}", 'give "//name", or row_tag=')
        _one_of(options, "row_tag", "xpath", tags[1])
    if not isinstance(options.get("namespaces"), str):
        # pandas' dict of prefixes for `xpath`, and not the source's option of that name.
        only_defaults("read_xml", {"namespaces": options.pop("namespaces", None)})
    files = _files("read_xml", path, options)
    kind = xml_source(files.head())
    if isinstance(names, str) and kind is not XMLSource:
        options["names"], names = names, None
    return _read(files, kind, None if names is None else as_items(names), **options)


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
    **options: Any,
) -> Any:
    """A sheet of a workbook, with pandas' arguments and the options of `tamis.ExcelSource`.

    A list of sheets, or None for all, gives a dict of frames; `sheet=` gives one frame of them.
    Title rows are found unless `header=` or `skiprows=` is given.
    """
    files = _files("read_excel", path, options)
    if isinstance(options.get("usecols"), str):
        if options.get("range") is not None:
            raise ValueError("give range= or the letters of columns as usecols=, not both")
        options["usecols"] = _positions(options["usecols"])
    options["names"] = names
    _one_of(options, "skip_footer", "skipfooter", skipfooter)
    _find_header("read_excel", header, skiprows, options, lambda row, skipped: row + skipped)
    renamed = _names_for_chosen(names, options)

    if sheet_name != 0 and "sheet" in options:
        raise ValueError("give sheet_name= or sheet=, not both")

    def read(sheet: str | int) -> DataFrame:
        chosen = None if sheet is FIRST_SHEET else sheet
        return _read(files, ExcelSource, renamed, **{"sheet": chosen, **options})

    if isinstance(sheet_name, str | int):
        return read(sheet_name)
    sheets = files.sheets(options.get("encoding")) if sheet_name is None else sheet_name
    return {sheet: read(sheet) for sheet in sheets}
