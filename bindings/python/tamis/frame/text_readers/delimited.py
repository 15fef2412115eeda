"""`read_csv` and `read_table`."""

from __future__ import annotations

import csv
import functools
import io
import json
import re
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, ParamSpec

from tamis.file_sources import CSVSource
from tamis.frame._arguments import check_choice, refuse
from tamis.frame.input_files import Files, Readable
from tamis.frame.readers import Names
from tamis.frame.text_readers import common, rewriting
from tamis.frame.text_readers.common import Converters, Header, Labels, Skiprows, Usecols
from tamis.sinks import JSONSink, StorageOptions

if TYPE_CHECKING:
    from tamis.frame.dataframe import DataFrame
    from tamis.frame.session import Session

_Arguments = ParamSpec("_Arguments")


def read_csv(
    filepath_or_buffer: Readable,
    *,
    sep: str | None = None,
    delimiter: str | re.Pattern[str] | None = None,
    header: Header = "infer",
    names: Iterable[Hashable] | None = None,
    index_col: Labels = None,
    usecols: Usecols = None,
    dtype: Any = None,
    engine: str | None = None,
    converters: Converters = None,
    true_values: Iterable[Any] | None = None,
    false_values: Iterable[Any] | None = None,
    skipinitialspace: bool = False,
    skiprows: Skiprows = None,
    skipfooter: int | None = None,
    nrows: int | None = None,
    na_values: Any = None,
    keep_default_na: bool = True,
    na_filter: bool = True,
    skip_blank_lines: bool = True,
    parse_dates: bool | Labels = None,
    date_format: str | Mapping[Any, str] | None = None,
    dayfirst: bool | None = None,
    cache_dates: bool = True,
    iterator: bool = False,
    chunksize: int | None = None,
    compression: str | Mapping[str, Any] | None = "infer",
    thousands: str | None = None,
    decimal: str | None = None,
    lineterminator: str | None = None,
    quotechar: str | None = '"',
    quoting: int = csv.QUOTE_MINIMAL,
    doublequote: bool = True,
    escapechar: str | None = None,
    comment: str | None = None,
    encoding: str | None = None,
    encoding_errors: str | None = "strict",
    dialect: Any = None,
    on_bad_lines: Literal["error", "warn", "skip"] = "error",
    low_memory: bool = True,
    memory_map: bool = False,
    float_precision: str | None = None,
    storage_options: StorageOptions = None,
    dtype_backend: None = None,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    **options: Any,
) -> DataFrame:
    """Delimited text, with pandas' arguments and the options of `tamis.CSVSource`.

    The delimiter and any title lines are found unless given. `thousands=`, `true_values=`, a dict
    as `na_values=` and `on_bad_lines="warn"` take a pass over the input at once. With `chunksize=`
    or `iterator=True` it gives a reader of frames, which has `get_chunk`.
    """
    check_choice("engine", engine, None, "c", "python", "pyarrow")
    common.check_compression(compression)
    if dialect is not None:
        own = csv.get_dialect(dialect) if isinstance(dialect, str) else dialect
        sep, delimiter, skipinitialspace = None, own.delimiter, own.skipinitialspace
        quotechar, quoting = own.quotechar, own.quoting
        doublequote, escapechar = own.doublequote, own.escapechar
    refuse(
        "read_csv",
        quoting=quoting not in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE),
        doublequote=not doublequote and escapechar is None and quoting != csv.QUOTE_NONE,
        on_bad_lines=callable(on_bad_lines),
        float_precision=float_precision not in (None, "high", "round_trip"),
        dtype_backend=dtype_backend,
    )
    check_choice("on_bad_lines", on_bad_lines, "error", "warn", "skip")
    options |= common.given_only(delimiter=delimiter, dayfirst=dayfirst, decimal=decimal)
    options |= common.given_only(escapechar=escapechar, comment=comment, encoding=encoding)
    options["quotechar"] = None if quoting == csv.QUOTE_NONE else quotechar
    options["skipinitialspace"] = skipinitialspace
    common.one_of(options, "delimiter", "sep", sep)
    common.one_of(options, "skip_footer", "skipfooter", skipfooter)
    if isinstance(options.get("delimiter"), str):
        options["delimiter"] = _delimiter(options["delimiter"])
    if options.get("delimiter") == " " and skipinitialspace:
        options |= {"delimiter": "whitespace", "skipinitialspace": False}

    skiprows = common.as_count(skiprows)
    skiprows = skiprows if isinstance(skiprows, int | None) or callable(skiprows) else set(skiprows)
    skipped, elsewhere = common.first_rows_skipped(skiprows), None
    if skipped is None and not isinstance(skiprows, int | None):
        skipped, elsewhere = 0, skiprows
    files = Files(filepath_or_buffer, "read_csv", storage_options)
    files = rewriting.rewritten(
        files, options, elsewhere, skip_blank_lines, lineterminator, encoding_errors or "strict"
    )
    options["names"] = names
    common.find_header(header, skipped, options, functools.partial(_lines_above, files, comment))
    layout = common.Layout(usecols, nrows, index_col, index, order_by, session)
    layout = common.with_names(layout, names, options)
    if on_bad_lines == "error":
        layout = _with_unnamed_index(files, options, layout)
    else:
        if on_bad_lines == "warn":
            _warn_of_long_rows(files, options)
        options["skip_long_rows"] = True
    values = common.Values(
        *(dtype, parse_dates, na_values, keep_default_na, na_filter, thousands),
        *(date_format, converters, true_values, false_values),
    )
    frame = common.read(files, CSVSource, options, values, layout)
    return common.in_chunks(frame, chunksize, iterator)


def _with_tabs(read: Callable[_Arguments, DataFrame]) -> Callable[_Arguments, DataFrame]:
    # It shows the signature of `read`.
    @functools.wraps(read, assigned=())
    def read_table(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> DataFrame:
        """`read_csv` for text with tabs between its values, unless `sep=` says otherwise."""
        if "sep" not in kwargs and kwargs.get("delimiter") is None:
            kwargs["sep"] = "\t"
        return read(*args, **kwargs)

    return read_table


read_table = _with_tabs(read_csv)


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


def _filled_lines(files: Files, comment: str | None, skipped: int) -> dict[int, bytes]:
    """The first lines, by their numbers, but for those that are skipped, blank or a comment."""
    mark = (comment or "\n").encode()
    lines = list(enumerate(files.head().splitlines()))[skipped:]
    return {at: line for at, line in lines if line.strip() and not line.startswith(mark)}


def _lines_above(files: Files, comment: str | None, header: int, skipped: int) -> int:
    """pandas counts blank lines and comments in `skiprows`, but not in `header`."""
    filled = list(_filled_lines(files, comment, skipped))
    if header >= len(filled):
        raise ValueError(f"header={header} is past the start of the input; use skiprows=")
    return filled[header]


def _fields(lines: list[bytes], options: Mapping[str, Any]) -> list[list[str]]:
    """A rough split of some first lines. It is empty unless the delimiter is a simple one."""
    delimiter, quote = options.get("delimiter") or ",", options["quotechar"]
    texts = [line.decode(errors="replace") for line in lines]
    if delimiter == "whitespace":
        delimiter, texts = " ", [" ".join(text.split()) for text in texts]
    try:
        quoting: Any = csv.QUOTE_NONE if quote is None else csv.QUOTE_MINIMAL
        return list(csv.reader(texts, delimiter=delimiter, quotechar=quote, quoting=quoting))
    except (TypeError, ValueError, csv.Error):
        return []


def _with_unnamed_index(
    files: Files, options: dict[str, Any], layout: common.Layout
) -> common.Layout:
    """Where every row has more values than there are names, the first ones are its labels."""
    has_header, names = options["header"], options["names"]
    if not isinstance(has_header, bool) or not (has_header or names):
        return layout
    if layout.usecols is not None or layout.index_col is False or options.get("escapechar"):
        return layout
    lines = _filled_lines(files, options.get("comment"), options.get("skip_rows") or 0)
    rows = _fields(list(lines.values())[:6], options)
    is_named_by_header = names is None
    if is_named_by_header and rows:
        names, *rows = rows
    widths = set(map(len, rows))
    if len(widths) != 1 or (extra := widths.pop() - len(names)) <= 0:
        return layout
    if not any(row[-1] for row in rows) or options.get("comment") or options["skipinitialspace"]:
        return layout
    if is_named_by_header:
        # A title with a delimiter in it, above the true header, looks much the same.
        has_numbers = any(re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", one) for one in rows[0][1:])
        if extra > 1 or len(names) < 2 or not has_numbers or not _is_plain(lines, options):
            return layout
        options |= {"header": False, "skip_rows": next(iter(lines)) + 1}
    levels = [f"Unnamed: {number}" for number in range(extra)]
    options["names"] = [*levels, *names]
    is_free = layout.index_col is None and layout.index_names is None
    return layout._replace(index_col=levels) if is_free else layout


def _is_plain(lines: Mapping[int, bytes], options: Mapping[str, Any]) -> bool:
    """Whether the names in the first line can be taken as they were decoded here."""
    return options.get("encoding") in (None, "utf-8") or next(iter(lines.values())).isascii()


def _warn_of_long_rows(files: Files, options: Mapping[str, Any]) -> None:
    from pandas.errors import ParserWarning

    rejects = io.BytesIO()
    source = files.source(CSVSource, {"short_rows": "pad", **options})
    source._with_options(inline_comments=True).count(rejects=JSONSink(rejects), progress=False)
    found = map(json.loads, rejects.getvalue().splitlines())
    if text := "".join(f"Skipping line {one['line']}: {one['error']}\n" for one in found):
        warnings.warn(text, ParserWarning, stacklevel=3)
