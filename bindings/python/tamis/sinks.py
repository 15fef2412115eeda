"""Sinks: where rows go, all of them or none."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import IO, TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

from tamis import _arrow, _native
from tamis._types import absolute, size_in_bytes, store_options, working_folder
from tamis.errors import PlanError, wrong_type

if TYPE_CHECKING:
    import pyarrow as pa

#: A path, an s3://, gs:// or az:// URL or a binary file object.
Target = str | os.PathLike[str] | IO[bytes]
StorageOptions = Mapping[str, object] | None

COMPRESSED = (".gz", ".zst", ".zstd", ".bz2", ".xz", ".zip")


def extension_of(name: str) -> str:
    """The extension that names a file's format, under any that names its compression."""
    stem, extension = os.path.splitext(name.lower())
    return os.path.splitext(stem)[1] if extension in COMPRESSED else extension


class RelatedTable(NamedTuple):
    """One of the tables that `Pipeline.tables` makes. Parents come before their children."""

    name: str
    #: Its parent's place among the tables; None for the root.
    parent: int | None
    #: Its keys, and then flat columns.
    schema: pa.Schema
    #: The columns that hold JSON.
    json_text: list[str]
    #: The name that its list would have as a column of its parent.
    path: str


def related_tables(
    layout: list[tuple[str, int | None, _native.Schema, list[str], str]],
) -> list[RelatedTable]:
    return [
        RelatedTable(name, parent, _arrow.schema(schema), json_text, path)
        for name, parent, schema, json_text, path in layout
    ]


class Writer(Protocol):
    """One run's use of a sink. It ends with either `commit` or `abort`.

    One that can make the rows so far durable, and go on, also has `checkpoint()`. An endless source
    needs that to acknowledge what it has read.
    """

    def write(self, batch: pa.RecordBatch) -> None: ...

    def commit(self) -> None: ...

    def abort(self) -> None:
        """Leaves the target as it was. It also follows a `commit` that failed."""


class Sink:
    """Somewhere to write. A subclass implements `open`."""

    def open(self, schema: pa.Schema) -> Writer:
        """A `Writer` for one run, whose batches will have this `pyarrow.Schema`."""
        raise NotImplementedError(f"{type(self).__name__} must implement open(schema)")

    def _to_native(self) -> _native.Sink:
        return _native.Sink.of_python(lambda schema: WriterAdapter(self, schema))

    def _root_name(self) -> str | None:
        """What it calls the root of related tables, if it has been given a name."""
        return None

    def _check_distinct_from(self, other: Sink | None) -> None:
        """Raises if both sinks write to one place, so that one would replace the other's rows."""

    def _check_not_an_input(self, inputs: list[str]) -> None:
        """Raises if, as the sink of rejects, it would replace one of these files."""


class WriterAdapter:
    """One run's `Writer`, with the methods that `_native.Sink.of_python` calls."""

    def __init__(self, sink: Sink, schema: _native.Schema) -> None:
        writer = sink.open(_arrow.schema(schema))
        self.write = lambda table: writer.write(_arrow.batch(table))
        self.commit, self.abort = writer.commit, writer.abort
        # The part of a commit that can still be cancelled, which only a database has.
        self.prepare = getattr(writer, "_send_waiting_rows", lambda: None)
        # A writer that makes JSON of values needs the paths of those that are JSON already.
        self.note_json_text = getattr(writer, "_note_json_text", lambda paths: None)
        # Only a writer with a ledger is told of the files that it has loaded.
        self.note_loaded = getattr(writer, "_note_loaded", None)
        self._checkpoint = getattr(writer, "checkpoint", None)

    def checkpoint(self) -> bool:
        if self._checkpoint is not None:
            self._checkpoint()
        return self._checkpoint is not None


class FileSink(Sink):
    """The base of the built-in file sinks. A file appears whole or not at all."""

    _format: ClassVar[str]

    def __init__(self, path: Target, storage_options: StorageOptions, **options: Any) -> None:
        if isinstance(path, io.TextIOBase):
            raise TypeError('a file object must be binary: open it with "wb"')
        if not isinstance(path, str | os.PathLike) and not hasattr(path, "write"):
            raise wrong_type("expected a path or a binary file object", path)
        self._given = os.path.expanduser(path) if isinstance(path, str | os.PathLike) else path
        folder = working_folder()
        #: With a relative path fixed.
        self._path = absolute(self._given, folder) if isinstance(self._given, str) else self._given
        self._options = {
            **options,
            "folder": folder,
            "storage_options": store_options(storage_options),
        }
        self._to_native()

    def _to_native(self) -> _native.Sink:
        return _native.Sink.of_file(self._format, self._given, self._options)

    def _check_distinct_from(self, other: Sink | None) -> None:
        if not isinstance(other, FileSink):
            return
        if self._path is other._path or self._to_native().has_file_of(other._to_native()):
            raise PlanError(f"the output and the rejects cannot both go to {self._shown()}")

    def _check_not_an_input(self, inputs: list[str]) -> None:
        # Only its source knows which of a folder's files it reads, and the run asks that.
        paths = [path for path in inputs if not os.path.isdir(path)]
        files = _native.Input(paths, self._options["storage_options"])
        if self._to_native().replaces(files):
            raise PlanError(f"the rejects cannot go to {self._shown()}, which is an input")

    def _shown(self) -> str:
        return repr(_native.Location(self._given) if isinstance(self._given, str) else self._given)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._shown()})"


def _extension(path: Target) -> str:
    return extension_of(os.fspath(path)) if isinstance(path, str | os.PathLike) else ""


class CSVSink(FileSink):
    """CSV in UTF-8, compressed if the name ends in .gz, .zst, .bz2 or .xz.

    Null is an empty field, empty text is `""`, and nested values are JSON. The delimiter is a
    comma, or a tab for a .tsv file.
    """

    _format = "csv"

    def __init__(
        self,
        path: Target,
        delimiter: str | None = None,
        header: bool = True,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        usual = "\t" if _extension(path) == ".tsv" else ","
        super().__init__(
            path,
            storage_options,
            delimiter=usual if delimiter is None else delimiter,
            header=header,
        )


class JSONSink(FileSink):
    """One object for each row, compressed by extension.

    By default they are in an array in a .json file, and on lines of their own anywhere else.
    """

    _format = "json"

    def __init__(
        self,
        path: Target,
        format: Literal["lines", "array"] | None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        usual = "array" if _extension(path) == ".json" else "lines"
        super().__init__(path, storage_options, format=usual if format is None else format)


class XMLSink(FileSink):
    """One `row_tag` element for each row, inside `root`, compressed by extension.

    A column is a child element, and a list repeats it. A name that starts with `@` is an
    attribute, `#text` is the element's own text, and null is left out.
    """

    _format = "xml"

    def __init__(
        self,
        path: Target,
        root: str = "rows",
        row_tag: str = "row",
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__(path, storage_options, root=root, row_tag=row_tag)


class ParquetSink(FileSink):
    """Parquet, compressed with "zstd", "snappy", "gzip", "brotli", "lz4" or None.

    A path that ends in `/`, or any of the options below, makes it a dataset: a folder of files that
    gets all of a run's rows or none.

    Args:
        partition_by: The columns that become folders named `key=value`.
        max_file_size: Bytes, or text such as "512MB", which is the default.
        mode: What to do if the folder has rows: "fail" by default, "append" or "replace".
        new_columns: "add" lets an append bring columns that the dataset lacks.
        skip_loaded: Keeps a ledger of the input files, and loads each only once.
    """

    _format = "parquet"

    def __init__(
        self,
        path: Target,
        compression: str | None = "zstd",
        *,
        partition_by: str | Sequence[str] | None = None,
        max_file_size: int | str | None = None,
        mode: Literal["fail", "append", "replace"] | None = None,
        new_columns: Literal["fail", "add"] | None = None,
        skip_loaded: bool = False,
        storage_options: StorageOptions = None,
    ) -> None:
        if max_file_size is not None:
            max_file_size = size_in_bytes("max_file_size", max_file_size)
        dataset = {
            "partition_by": [partition_by] if isinstance(partition_by, str) else partition_by,
            "max_file_size": max_file_size,
            "mode": mode,
            "new_columns": new_columns,
            "skip_loaded": skip_loaded or None,
        }
        is_folder = isinstance(path, str) and path.endswith(("/", os.sep))
        is_dataset = is_folder or any(value is not None for value in dataset.values())
        super().__init__(
            path, storage_options, compression=compression, is_dataset=is_dataset, **dataset
        )

    def _check_distinct_from(self, other: Sink | None) -> None:
        super()._check_distinct_from(other)
        if not isinstance(other, ParquetSink):
            return
        for outer, inner in ((self, other), (other, self)):
            if outer._takes_in(inner):
                raise PlanError(
                    f"{inner._shown()} would become a part of the dataset {outer._shown()}",
                    hint="keep the output and the rejects in separate folders",
                )

    def _takes_in(self, other: ParquetSink) -> bool:
        """Whether it is a dataset whose readers would read what `other` writes."""
        own, theirs = self._path, other._path
        if not (self._options["is_dataset"] and isinstance(own, str) and isinstance(theirs, str)):
            return False
        folder, path = (
            PurePath(given if "://" in given else os.path.realpath(given))
            for given in (own, theirs)
        )
        return path.is_relative_to(folder) and not any(
            name.startswith(("_", ".")) for name in path.relative_to(folder).parts
        )


class ArrowSink(FileSink):
    """An Arrow IPC file, compressed with "zstd", "lz4" or None. Categories become text."""

    _format = "arrow"

    def __init__(
        self,
        path: Target,
        compression: str | None = None,
        *,
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__(path, storage_options, compression=compression)


class ExcelSink(FileSink):
    """An xlsx workbook, written in constant memory. Text is never a formula.

    It has one sheet, or one for each of related tables.
    More rows or columns than a sheet holds, or a number that it would round, is a `SinkError`.
    So is writing over a workbook that has other sheets, unless `mode="replace"` discards them.
    """

    _format = "excel"

    def __init__(
        self,
        path: Target,
        sheet: str = "Sheet1",
        header: bool = True,
        *,
        mode: Literal["fail", "replace"] = "fail",
        storage_options: StorageOptions = None,
    ) -> None:
        super().__init__(path, storage_options, sheet=sheet, header=header, mode=mode)
        self._sheet = sheet

    def _root_name(self) -> str | None:
        return None if self._sheet == "Sheet1" else self._sheet
