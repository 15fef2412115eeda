"""Sources that read files."""

from __future__ import annotations

import codecs
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, ClassVar, Literal

from tamis import _arrow, _native
from tamis._types import (
    SchemaLike,
    Spelling,
    absolute,
    check_keywords,
    name_list,
    native_schema,
    store_options,
    working_folder,
)
from tamis._xsd import Xsd, native_xsd
from tamis.errors import Phrase, PlanError, Remedy, wrong_type
from tamis.source import ScanPlan, Source, SourceAdapter

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

OneInput = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | _native.Input
#: A file, a folder, an archive, a glob, a store's or a web URL, bytes, a binary file object, or a
#: list of them.
Inputs = OneInput | Sequence[OneInput]


class FileOptions(Spelling, total=False):
    """What every file source takes. The spelling options are defaults for casts of its text."""

    #: Exactly the columns that come out, and their types.
    schema: SchemaLike | None
    #: Adds a column with the name of each row's file.
    source_column: str | None
    #: Adds a column with the number of each row in its file, from 1.
    row_number_column: str | None
    #: Folders named `key=value` below a given folder or a glob's fixed start become columns. True
    #: takes those above too, and False none.
    hive_partitioning: bool | None
    #: For a URL: `endpoint_url`, `region`, `access_key_id` and so on, beside the AWS variables.
    storage_options: Mapping[str, object] | None


class TextOptions(FileOptions, total=False):
    """What every source of text takes."""

    #: Used unless a byte order mark says otherwise. By default, UTF-8.
    encoding: str | None
    #: Finds the types that hold every value of the whole input without loss.
    infer_types: bool
    #: Text that is null in any column.
    null_values: str | Iterable[str] | None


class _PipeReader:
    """Waits for a pipe outside its reader's lock, which Python would abort on at exit."""

    def __init__(self, reader: io.BufferedReader[Any]) -> None:
        self._reader = reader
        self.name = reader.name

    def read(self, size: int) -> bytes:
        import selectors

        with selectors.DefaultSelector() as selector:
            selector.register(self._reader, selectors.EVENT_READ)
            selector.select()
        return self._reader.read1(size)


def _is_pipe(reader: io.BufferedReader[Any]) -> bool:
    return isinstance(reader.raw, io.FileIO) and not reader.seekable()


def input_items(inputs: Inputs) -> list[Any]:
    """The inputs in the forms that the native module takes."""

    def item(given: Any) -> Any:
        if isinstance(given, io.TextIOBase):
            raise TypeError('a file object must be binary: open it with "rb"')
        if isinstance(given, str | os.PathLike):
            return os.path.expanduser(os.fsdecode(given))
        if isinstance(given, bytes | bytearray | memoryview):
            return bytes(given)
        if isinstance(given, io.BufferedReader) and os.name == "posix" and _is_pipe(given):
            return _PipeReader(given)
        if hasattr(given, "read") or isinstance(given, _native.Input):
            return given
        raise wrong_type("expected a path, bytes or a binary file object", given)

    several = isinstance(inputs, Iterable) and not hasattr(inputs, "read")
    if several and not isinstance(inputs, str | bytes | bytearray | memoryview):
        return [item(given) for given in inputs]  # type: ignore[union-attr]
    return [item(inputs)]


def _encoding_label(name: str) -> str:
    """Python's name for an encoding, as the WHATWG label that the decoder knows."""
    try:
        label = codecs.lookup(name).name
    except LookupError:
        return name
    renamed = {"utf-8-sig": "utf-8", "utf-16-le": "utf-16le", "utf-16-be": "utf-16be"}
    renamed |= {"mac-roman": "macintosh", "cp932": "shift_jis", "cp949": "euc-kr", "cp950": "big5"}
    renamed |= {"euc_jp": "euc-jp", "euc_kr": "euc-kr", "cp874": "windows-874", "ascii": "utf-8"}
    return renamed.get(label, label)


class FileSource(Source):
    """The base of the built-in file sources."""

    _format: ClassVar[str]
    #: Whether the format writes them as text, so that only inference or a cast gives them a type.
    _numbers_are_text: ClassVar[bool] = False
    _dates_are_text: ClassVar[bool] = False
    _common: ClassVar[Any] = TextOptions

    def _define(self, inputs: Inputs, common: Mapping[str, Any], **own: Any) -> None:
        check_keywords(type(self).__name__, common, self._common.__annotations__)
        self._items, self._folder = input_items(inputs), working_folder()
        self._given = {**own, **common}
        for name, convert in (
            ("schema", native_schema),
            ("encoding", _encoding_label),
            ("null_values", name_list),
            ("storage_options", store_options),
        ):
            if common.get(name) is not None:
                self._given[name] = convert(common[name])
        self._open()

    def _input(self) -> _native.Input:
        """Made once and shared by copies, since it holds a pipe's bytes and pinned versions."""
        if "_files" not in vars(self):
            options = self._given.get("storage_options") or {}
            self._files = _native.Input(self._items, options, self._folder).of_format(self._format)
        return self._files

    def _pinned(self) -> Self:
        """A copy that reads the files as they are when it first needs them, or raises."""
        return self._reading(self._input().pinned())

    def _reading(self, files: _native.Input) -> Self:
        """A copy that finds its files by way of `files`."""
        copied = self.__copy__()
        copied._files = files.of_format(self._format)
        copied._open()
        return copied

    def __copy__(self) -> Self:
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied

    def _open(self) -> _native.Source:
        self._opened = _native.Source.of_files(self._format, self._input(), self._given)
        return self._opened

    def _with_options(self, **native: Any) -> Self:
        """A copy with some options replaced, given as the native module takes them."""
        changed = self.__copy__()
        changed._given = {**self._given, **native}
        changed._open()
        return changed

    def _paths(self) -> list[str]:
        return [absolute(item, self._folder) for item in self._items if isinstance(item, str)]

    def __repr__(self) -> str:
        shown = [
            repr(_native.Location(item)) if isinstance(item, str) else f"<{type(item).__name__}>"
            for item in self._items[:3]
        ]
        more = ", ..." if len(self._items) > len(shown) else ""
        inputs = shown[0] if len(self._items) == 1 else f"[{', '.join(shown)}{more}]"
        return f"{type(self).__name__}({inputs})"


class CSVSource(FileSource):
    """Delimited text. Columns are text until they are cast, or `infer_types=True`.

    The delimiter, the line ends and any title lines above the header are found; `explain()` shows
    what was chosen. An empty field is null, and `""` is empty text.

    Args:
        delimiter: Any text, "whitespace" for runs of spaces and tabs, or a compiled pattern. By
            default one of `,`, `;`, tab and `|`, or that of a `sep=` line.
        quotechar: None if nothing is quoted.
        escapechar: Makes the character after it plain text, as in Python's `csv`.
        header: False if the first row is data; columns are then numbered from "0". Or the
            header's rows, counted from 0: `[3, 4]` joins the labels of two.
        names: Names for the columns, in place of the header's.
        skip_rows: The number of rows above the header, which turns the search for titles off.
        comment: Lines that start with this character are skipped.
        short_rows: "pad" fills a row that has too few fields with nulls.
        skipinitialspace: Leaves out the spaces at the start of each field, as in `a, b, "c"`.
        skip_footer: The number of rows at the end that are no data. By default, notes are left
            out and totals are asked about; 0 keeps every row.
        escapes: "c" reads the escapes for line ends, tabs and the like that MySQL and PostgreSQL
            write. The escape character is then a backslash unless it is given.
    """

    _format = "csv"
    _numbers_are_text = _dates_are_text = True

    def __init__(
        self,
        path: Inputs,
        delimiter: str | re.Pattern[str] | None = None,
        quotechar: str | None = '"',
        escapechar: str | None = None,
        header: bool | int | Sequence[int] = True,
        names: Iterable[str] | None = None,
        skip_rows: int | None = None,
        comment: str | None = None,
        short_rows: Literal["error", "pad"] = "error",
        skipinitialspace: bool = False,
        skip_footer: int | None = None,
        escapes: Literal["plain", "c"] = "plain",
        **options: Unpack[TextOptions],
    ) -> None:
        pattern = None
        if isinstance(delimiter, re.Pattern):
            if delimiter.flags != re.compile(delimiter.pattern).flags:
                raise PlanError("a delimiter's flags belong in its pattern, as in (?i)")
            pattern, delimiter = delimiter.pattern, None
        self._define(
            path,
            options,
            delimiter=delimiter,
            delimiter_pattern=pattern,
            escapes=escapes,
            quotechar=quotechar,
            escapechar=escapechar,
            header=header,
            names=None if names is None else name_list(names),
            skip_rows=skip_rows,
            comment=comment,
            short_rows=short_rows,
            skipinitialspace=skipinitialspace,
            skip_footer=skip_footer,
        )


class XMLSource(FileSource):
    """Any XML. A row's attributes and children are its columns, as text, structs and lists.

    Args:
        row_tag: A name, a path such as "channel/item", or a list of them. A row is an outermost
            element that matches. Without it the repeated element is found, by one more pass.
        tag_column: Adds a column with each row's tag.
        lists: Children that are lists even where they never repeat.
        keyed: `{"tag": ("k", "v")}` makes columns of children that are name and value pairs. Each
            of the two is an attribute, a child or "#text".
        maps: Tags in `keyed` whose pairs make one map, and not a column for each name.
        parents: `{"iban": "Stmt/Acct/Id/IBAN"}` copies a value of an enclosing element to each row.
        entities: "html" adds HTML's named entities.
        namespaces: "strip" leaves the prefixes out of the columns' names.
        strict: False reads control characters, and passes over a broken DTD.
        xsd: An XML schema's path or bytes, or a list of them. It fixes the columns, their types and
            which of them are lists. This needs the `xsd` extra.
    """

    _format = "xml"
    _numbers_are_text = _dates_are_text = True

    def __init__(
        self,
        path: Inputs,
        row_tag: str | Iterable[str] | None = None,
        *,
        tag_column: str | None = None,
        lists: str | Iterable[str] = (),
        keyed: Mapping[str, tuple[str, str]] | None = None,
        maps: str | Iterable[str] = (),
        parents: Mapping[str, str] | None = None,
        entities: Literal["xml", "html"] = "xml",
        namespaces: Literal["keep", "strip"] = "keep",
        strict: bool = True,
        xsd: Xsd | None = None,
        **options: Unpack[TextOptions],
    ) -> None:
        self._define(
            path,
            options,
            row_tag=None if row_tag is None else name_list(row_tag),
            tag_column=tag_column,
            lists=name_list(lists or ()),
            keyed=[(tag, *pair) for tag, pair in (keyed or {}).items()],
            maps=name_list(maps or ()),
            parents=list((parents or {}).items()),
            entities=entities,
            namespaces=namespaces,
            strict=strict,
            xsd=None if xsd is None else native_xsd(xsd),
        )


class CrystalXMLSource(FileSource):
    """A Crystal Reports XML export, in either dialect. Each field and text of a row is a column.

    A subreport in a row is a list of structs, never rows of the main report.

    Args:
        row_tag: "Group" makes each outermost group a row, with what it contains as list columns.
        names: "field" names columns by their `FieldName` instead of their layout label.
        values: "formatted" reads `FormattedValue` instead of `Value`.
        groups: True adds the fields in the header and footer of each enclosing group. A list adds
            the fields or texts of those names, also from the report's own header and footer.
        subreport: Reads the items of the subreports of this name as the rows.
        entities: "html" adds HTML's named entities.
        strict: False reads control characters, and passes over a broken DTD.
    """

    _format = "crystal"
    _numbers_are_text = _dates_are_text = True

    def __init__(
        self,
        path: Inputs,
        row_tag: str = "Details",
        names: Literal["name", "field"] = "name",
        values: Literal["raw", "formatted"] = "raw",
        groups: bool | Iterable[str] = False,
        subreport: str | None = None,
        *,
        entities: Literal["xml", "html"] = "xml",
        strict: bool = True,
        **options: Unpack[TextOptions],
    ) -> None:
        self._define(
            path,
            options,
            row_tag=row_tag,
            names=names,
            values=values,
            groups=groups if isinstance(groups, bool) else name_list(groups),
            subreport=subreport,
            entities=entities,
            strict=strict,
        )


class JSONSource(FileSource):
    """JSON Lines or a JSON array, streamed. Values keep their types, and integers stay exact.

    Args:
        records: The keys that lead to the array of records, such as "data.items". "events.*" makes
            a row of each value of an object, and "." takes a lone object as one row.
        key_column: Adds a column with the key that the last "*" of `records` stands for.
        parents: `{"page": "meta.page"}` copies a value from around the records to each row.
        maps: Objects whose keys are data, by paths such as "user.scores". Each is a map, and not
            a struct with a member for every key.
    """

    _format = "json"
    _dates_are_text = True

    def __init__(
        self,
        path: Inputs,
        records: str | None = None,
        *,
        key_column: str | None = None,
        parents: Mapping[str, str] | None = None,
        maps: str | Iterable[str] = (),
        **options: Unpack[TextOptions],
    ) -> None:
        self._define(
            path,
            options,
            records=records,
            key_column=key_column,
            parents=list((parents or {}).items()),
            maps=name_list(maps or ()),
        )


class ExcelSource(FileSource):
    """Sheets of an xlsx, xlsb, xls or ods workbook, with their cells' types.

    Title rows above the header are found as in CSV. A column that mixes types is text, and a row
    with an error cell, such as #DIV/0!, in a column that is read is a bad record. Excel 2003 XML,
    HTML tables and delimited text are read too, although they are named `.xls`.

    Args:
        sheet: A name, a number from 0, a list of them, or "*" for all. By default, the first
            visible sheet.
        header: False if the first row is data; columns are then numbered from "0". Or the
            header's rows, counted from 0: `[3, 4]` joins the labels of two.
        names: Names for the columns, in place of the header's.
        skip_rows: The number of rows above the header, which turns the search for titles off.
        skip_footer: The number of rows at the end that are no data. By default, notes are left
            out and totals are asked about; 0 keeps every row.
        sheet_column: Adds a column with the name of each row's sheet.
        range: The cells to read, header included: "B4:F90", or an open range such as "B4:F", "B4",
            "B:F" or "4:90".
        merged: "fill" gives every cell of a merged range its value, and not only the first.
    """

    _format = "excel"

    def __init__(
        self,
        path: Inputs,
        sheet: str | int | Iterable[str | int] | None = None,
        header: bool | int | Sequence[int] = True,
        names: Iterable[str] | None = None,
        skip_rows: int | None = None,
        skip_footer: int | None = None,
        *,
        sheet_column: str | None = None,
        range: str | None = None,
        merged: Literal["first", "fill"] = "first",
        **options: Unpack[TextOptions],
    ) -> None:
        names = None if names is None else name_list(names)
        if isinstance(sheet, Iterable) and not isinstance(sheet, str | bytes):
            sheet = list(sheet)
        self._define(
            path,
            options,
            sheet=sheet,
            header=header,
            names=names,
            skip_rows=skip_rows,
            skip_footer=skip_footer,
            sheet_column=sheet_column,
            range=range,
            merged=merged,
        )

    def _sheets(self) -> dict[str, bool]:
        """The names of the first workbook's sheets, each with whether it is hidden."""
        return dict(self._input().sheets(self._given.get("encoding")))


class ParquetSource(FileSource):
    """Parquet files. It reads the needed columns of the row groups that a filter can match."""

    _format = "parquet"
    _common = FileOptions

    def __init__(self, path: Inputs, **options: Unpack[FileOptions]) -> None:
        self._define(path, options)


class ArrowSource(FileSource):
    """Arrow IPC files, or any object with `__arrow_c_stream__`, such as a table or a frame."""

    _format = "arrow"
    _common = FileOptions
    _data: Any = None
    #: The batches of a stream, which may give them only once.
    _replay: Iterable[Any] | None = None

    def __init__(self, data: Any, **options: Unpack[FileOptions]) -> None:
        if not hasattr(data, "__arrow_c_stream__"):
            self._define(data, options)
            return
        if options.get("source_column") or options.get("row_number_column"):
            file, row = Remedy("source_column"), Remedy("row_number_column")
            raise PlanError(Phrase(file, " and ", row, " are for files"))
        check_keywords("ArrowSource", options, FileOptions.__annotations__)
        schema = options.get("schema")
        self._data, self._wrapped, self._items, self._folder = data, data, [], ""
        self._given = {**options, "schema": None if schema is None else native_schema(schema)}
        self._has_known_schema = True
        if not hasattr(data, "__len__"):
            from tamis._replay import Replay

            self._data = _arrow.reader(data)
            self._replay = Replay(iter(self._data))

    def _open(self) -> _native.Source:
        if self._data is None:
            return super()._open()
        library = type(self._data).__module__.partition(".")[0]
        if self._replay is None and library in ("pandas", "polars", "pyarrow"):
            return _native.Source.of_table(repr(self), self._data, self._given)
        return _native.Source.of_python(SourceAdapter(self), self._given)

    def __repr__(self) -> str:
        if self._data is None:
            return super().__repr__()
        return f"ArrowSource(<{type(self._data).__name__}>)"

    def _reads_once(self) -> bool:
        return self._replay is not None

    def _reader(self) -> Any:
        return self._data if hasattr(self._data, "read_next_batch") else _arrow.reader(self._data)

    def columns(self) -> Any:
        return None if self._data is None else self._reader().schema

    def accept(self, plan: ScanPlan) -> ScanPlan:
        return ScanPlan(plan.columns)

    def read(self, plan: ScanPlan) -> Iterable[Any]:
        for batch in self._reader() if self._replay is None else self._replay:
            yield batch if plan.columns is None else batch.select(plan.columns)
