"""`read_excel` and `ExcelFile`."""

from __future__ import annotations

import functools
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tamis import _native
from tamis.file_sources import ExcelSource, Inputs
from tamis.frame._arguments import as_items, check_choice, refuse, unsupported
from tamis.frame.input_files import Files
from tamis.frame.readers import Names
from tamis.frame.text_columns import names_of
from tamis.frame.text_readers import cell_types, common
from tamis.frame.text_readers.common import Converters, Header, Labels, Skiprows, Usecols
from tamis.sinks import StorageOptions

if TYPE_CHECKING:
    from typing_extensions import Self

    from tamis.frame.dataframe import DataFrame
    from tamis.frame.session import Session

Sheets = str | int | Sequence[str | int] | None
_ENGINES = (None, "openpyxl", "calamine", "xlrd", "odf", "pyxlsb")


class _FirstSheet(int):
    """pandas' default, told from a 0 that was given: a web page's first table may be a title."""


FIRST_SHEET = _FirstSheet()


class ExcelFile:
    """A workbook as it is now, to list its sheets and read several of them."""

    def __init__(
        self,
        path_or_buffer: Inputs,
        engine: str | None = None,
        storage_options: StorageOptions = None,
        engine_kwargs: None = None,
    ) -> None:
        check_choice("engine", engine, *_ENGINES)
        refuse("ExcelFile", engine_kwargs=engine_kwargs)
        self._files = Files(path_or_buffer, "read_excel", storage_options)
        self._files.names()

    @property
    def sheet_names(self) -> list[str]:
        """The names of its sheets, in their order."""
        return self._files.sheets(None)

    def parse(self, sheet_name: Sheets = FIRST_SHEET, **arguments: Any) -> Any:
        """`read_excel` of this workbook."""
        return read_excel(self, sheet_name, **arguments)

    def close(self) -> None:
        """Does nothing: the file is only open while a frame reads it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def read_excel(
    io: Inputs | ExcelFile,
    sheet_name: Sheets = FIRST_SHEET,
    *,
    header: Header = True,
    names: Iterable[Hashable] | None = None,
    index_col: Labels = None,
    usecols: Usecols = None,
    dtype: Any = None,
    engine: str | None = None,
    converters: Converters = None,
    true_values: Iterable[Any] | None = None,
    false_values: Iterable[Any] | None = None,
    skiprows: Skiprows = None,
    nrows: int | None = None,
    na_values: Any = None,
    keep_default_na: bool = True,
    na_filter: bool = True,
    verbose: bool = False,
    parse_dates: bool | Labels = None,
    date_format: str | Mapping[Any, str] | None = None,
    thousands: str | None = None,
    decimal: str | None = None,
    comment: None = None,
    skipfooter: int | None = None,
    storage_options: StorageOptions = None,
    dtype_backend: None = None,
    engine_kwargs: None = None,
    session: Session | None = None,
    index: Names = None,
    order_by: Names = None,
    **options: Any,
) -> Any:
    """A sheet of a workbook, with pandas' arguments and the options of `tamis.ExcelSource`.

    A list of sheets, or None for all, gives a dict of frames; `sheet=` gives one frame of them.
    Title rows are found unless `header=` or `skiprows=` is given.
    """
    check_choice("engine", engine, *_ENGINES)
    refuse("read_excel", verbose=verbose, comment=comment, dtype_backend=dtype_backend)
    refuse("read_excel", engine_kwargs=engine_kwargs)
    files = io._files if isinstance(io, ExcelFile) else Files(io, "read_excel", storage_options)
    if isinstance(usecols, str):
        if options.get("range") is not None:
            raise ValueError("give range= or the letters of columns as usecols=, not both")
        usecols = _positions(usecols)
    if sheet_name != 0 and "sheet" in options:
        raise ValueError("give sheet_name= or sheet=, not both")
    options |= {"names": names, **common.given_only(decimal=decimal)}
    common.one_of(options, "skip_footer", "skipfooter", skipfooter)
    above, below = _around_header(common.as_count(skiprows), header)
    common.find_header(header, above, options, lambda row, skipped: row + skipped)
    layout = common.Layout(usecols, nrows, index_col, index, order_by, session)
    layout = common.with_names(layout, names, options)
    values = common.Values(
        *(dtype, parse_dates, na_values, keep_default_na, na_filter, thousands),
        *(date_format, converters, true_values, false_values),
    )

    def read(sheet: str | int) -> DataFrame:
        own = {"sheet": None if sheet is FIRST_SHEET else sheet, **options}
        own["kept_sheets"] = _native.KeptSheets()
        source = common.source_of(files, ExcelSource, own, values)
        labels = layout.labels if names is not None else cell_types.typed_labels(source)
        if below:
            skipped = own["skip_rows"] + 1 + below
            own |= {"names": names_of(source), "header": False, "skip_rows": skipped}
        frame = common.read(files, ExcelSource, own, values, layout._replace(labels=labels))
        return _with_labels_filled(frame) if len(as_items(index_col)) > 1 else frame

    if isinstance(sheet_name, str | int):
        return read(sheet_name)
    sheets = files.sheets(options.get("encoding")) if sheet_name is None else sheet_name
    return {sheet: read(sheet) for sheet in sheets}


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


def _around_header(skiprows: Skiprows, header: Header) -> tuple[int | None, int]:
    """How many rows are skipped above the header, and how many right under it."""
    if isinstance(skiprows, int | None):
        return skiprows, 0
    rows = [] if callable(skiprows) else sorted(set(skiprows))
    above = sum(at == row for at, row in enumerate(rows))
    below = rows[above:]
    is_first = header is True or (header == 0 and header is not False)
    are_under = is_first and below == list(range(above + 1, len(rows) + 1))
    if callable(skiprows) or (below and not are_under):
        unsupported(
            "read_excel with skiprows= other than above the header and right under it",
            "filter the rows out with iloc",
        )
    return above, len(below)


def _with_labels_filled(frame: DataFrame) -> DataFrame:
    """A label that several rows share is written once, in a merged cell."""
    plan = frame._plan
    levels = frame._of(plan.with_columns(plan.index)).ffill()._plan.columns
    return frame._of(plan.replace(index=list(levels)))
