"""Folders as inputs, and the columns that their `key=value` names hold."""

from __future__ import annotations

import functools
import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from tamis import _native
from tamis._types import store_options
from tamis.errors import PlanError
from tamis.expr import Expr, call, col, when
from tamis.file_sources import FileSource, Inputs, input_items
from tamis.file_sources import _encoding_label as encoding_label
from tamis.frame._arguments import source_options
from tamis.frame.text_columns import names_of
from tamis.pipeline import Pipeline
from tamis.sinks import StorageOptions
from tamis.source import Source
from tamis.stages import DropFields, SelectFields, WithFields

if TYPE_CHECKING:
    import pyarrow as pa

#: What the URL of an object starts with.
STORES = ("s3://", "s3a://")
_FILE_COLUMN = "__tamis_file__"
_NULL = "__HIVE_DEFAULT_PARTITION__"
#: Text that reads as an integer and back again.
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def _is_data(name: str) -> bool:
    """Whether a file holds rows. Hidden files and markers such as `_SUCCESS` do not."""
    return bool(name) and (not name.startswith((".", "_")) or "=" in name)


def _files_under(folder: str) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if _is_data(name):
            yield from _files_under(path) if os.path.isdir(path) else [path]


def _patterns_for(folder: str, files: list[str]) -> list[str]:
    """Globs that match data at each depth of a folder, and one level below its deepest file."""
    start = folder.rstrip("/") if folder.startswith(STORES) else glob.escape(folder.rstrip("/"))
    deepest = max(file.removeprefix(folder).strip("/").count("/") for file in files)
    return [start + "/[!_]*" * levels for levels in range(1, deepest + 3)]


def pinned(pipeline: Pipeline) -> Pipeline:
    """The pipeline over one version of its files, since a frame keeps what it learns of them."""
    source = pipeline._source
    if not isinstance(source, FileSource) or not source._items:
        return pipeline
    return Pipeline(source._pinned(), pipeline._stages)


class Files:
    """Inputs with each folder replaced by its files.

    With `hive_partitioning=None`, only names below a given folder are partitions. With True, so
    are those in a path or a glob.
    """

    def __init__(
        self,
        inputs: Inputs,
        hive_partitioning: bool | None,
        storage_options: StorageOptions = None,
        reader: str = "a reader",
    ) -> None:
        self.items: list[Any] = []
        #: Globs for the files that its folders have, or may come to have.
        self._patterns: list[str] = []
        self._reader, self._store = reader, store_options(storage_options)
        self._partitions: dict[str, set[str]] = {}
        self._file_column = _FILE_COLUMN
        #: The keys that the files have as columns too, once that has been checked.
        self._repeated: list[str] | None = None
        for item in input_items(inputs):
            files = self._in_folder(item) if isinstance(item, str) else None
            if files is None:
                self.items.append(item)
                if hive_partitioning and isinstance(item, str):
                    self._note(self._names(item))
                continue
            if not files:
                raise PlanError(f"the folder {item!r} holds no files")
            self.items += files
            self._patterns += _patterns_for(item, files)
            if hive_partitioning is not False:
                self._note([file.removeprefix(item) for file in files])

    @functools.cached_property
    def _input(self) -> _native.Input:
        """The files as they are now. Everything here shares them, and what a pipe has given."""
        files = _native.Input(self.items, self._store)
        if self._patterns:
            files = files.listed_by(_native.Input(self._patterns, self._store))
        return files.pinned()

    def with_folders(self, source: Source) -> Source:
        """A source of `items` that knows their folders, and so keeps outputs out of them."""
        if self._patterns and isinstance(source, FileSource):
            return source._reading(self._input)
        return source

    def _names(self, pattern: str) -> list[str]:
        return _native.Input([pattern], self._store).names()

    def _in_folder(self, path: str) -> list[str] | None:
        """The files in name order, or None if it is no folder."""
        if not path.startswith(STORES):
            return list(_files_under(path)) if os.path.isdir(path) else None
        if re.search(r"[*?\[]", path):
            return None
        # In a store, a folder is only what the names of some objects start with.
        folder = path.rstrip("/") + "/"
        try:
            names = self._names(folder + "**")
        except (FileNotFoundError, PermissionError):
            if path == folder:
                raise
            return None
        # A name lacks the URL's login, which its object still has to be read with.
        shown = re.sub(r"(?<=://)[^/@]*:[^@]*@", "", folder, count=1)
        keys = (name.removeprefix(shown) for name in names)
        return sorted(folder + key for key in keys if all(map(_is_data, key.split("/"))))

    def head(self) -> bytes:
        """The first bytes, as ASCII even if they are UTF-16."""
        return self._input.head()[1].replace(b"\0", b"")

    def text(self, size: int, encoding: str | None) -> bytes:
        """Up to `size` bytes of the first file's text, as UTF-8."""
        return self._input.head(size, encoding and encoding_label(encoding))[1]

    def names(self) -> list[str]:
        return self._input.names()

    def parquet_metadata(self) -> dict[str, str]:
        """That of the first file."""
        return self._input.parquet_metadata()

    def sheets(self) -> list[str]:
        return self._input.sheets()

    def source(self, kind: type[FileSource], given: Mapping[str, Any]) -> FileSource:
        """It refuses an option that the source does not have."""
        options = self.options(source_options(self._reader, kind, given))
        make: Callable[..., FileSource] = kind
        return make(self._input, **options)

    def _note(self, paths: list[str]) -> None:
        for path in sorted(paths):
            for name in path.replace(os.sep, "/").split("/")[:-1]:
                key, equals, value = name.partition("=")
                if key and equals:
                    self._partitions.setdefault(key, set()).add(value)

    def options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A source's options, with the column of file names that partitions are read from."""
        if not self._partitions:
            return dict(given)
        self._file_column = given.get("source_column") or _FILE_COLUMN
        return {**given, "source_column": self._file_column}

    def with_partitions(self, source: Pipeline) -> Pipeline:
        """Adds a column for each key: integers if all its values are, and otherwise text."""
        if not self._partitions:
            return source
        if self._repeated is None:
            names = names_of(source, map(unquote, self._partitions))
            self._repeated = [key for key in self._partitions if unquote(key) in names]
            for key in self._repeated:
                self._require_agreement(source, key)
        source |= WithFields({unquote(key): self._partition(key) for key in self._partitions})
        return source | DropFields(_FILE_COLUMN) if self._file_column == _FILE_COLUMN else source

    def _written(self, key: str) -> Expr:
        """The value in the name of each row's folder; null under no such folder."""
        pattern = rf"^(?:.*[/\\])?{re.escape(key)}=([^/\\]*)[/\\]".replace(r"\ ", " ")
        return col(self._file_column).str.extract(pattern)

    def _partition(self, key: str) -> Expr:
        value = written = self._written(key)
        values = self._partitions[key]
        if any("%" in each for each in values):
            value = call("percent_decode", written)
        if _NULL in values:
            value = when(written != _NULL).then(value)
        if key in (self._repeated or ()):
            value = value.fill_null(col(unquote(key)).cast(str))
        return value.cast(int) if all(map(INTEGER.fullmatch, values - {_NULL})) else value

    def _require_agreement(self, source: Pipeline, key: str) -> None:
        """A folder's value may only stand in for a file's own if they are the same."""
        import pyarrow as pa

        name, folder = unquote(key), f"{_FILE_COLUMN}folder"
        columns = [self._file_column, folder, name]
        rows = source | WithFields({folder: self._written(key)}) | SelectFields(columns)
        for batch in rows.to_batches(progress=False):
            distinct = pa.table(batch).group_by(columns, use_threads=False).aggregate([])
            for file, written, own in zip(*distinct.columns, strict=True):
                if written.is_valid and own.is_valid and not _spells(written.as_py(), own):
                    raise PlanError(
                        f"{file} is in a folder {key}={written}, but its own {name!r} has {own}",
                        hint="move the file or mend it; a reader of frames keeps the file's own"
                        " column with hive_partitioning=False",
                    )


def _spells(written: str, value: pa.Scalar) -> bool:
    """Whether the value in a folder's name is this one, as "01" is 1."""
    import pyarrow as pa

    text = unquote(written)
    try:
        return text == str(value.as_py()) or bool(pa.scalar(text).cast(value.type) == value)
    except pa.ArrowException:
        return False
