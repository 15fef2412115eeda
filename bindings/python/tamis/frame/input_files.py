"""The files of a frame, which are fixed when it is made."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tamis import _native
from tamis._types import store_options
from tamis.file_sources import ExcelSource, FileSource, Inputs, input_items
from tamis.file_sources import _encoding_label as encoding_label
from tamis.frame._arguments import only_defaults
from tamis.frame.text_columns import names_of
from tamis.pipeline import Pipeline
from tamis.sinks import StorageOptions
from tamis.stages import SelectFields


def pinned(pipeline: Pipeline) -> Pipeline:
    """The pipeline over one version of its files, since a frame keeps what it learns of them."""
    source = pipeline._source
    if not isinstance(source, FileSource) or not source._items:
        return pipeline
    return Pipeline(source._pinned(), pipeline._stages)


def check_partitions(source: Pipeline) -> None:
    """Raises now, and not at some later step, if a folder contradicts a column of its files."""
    if not isinstance(source, FileSource):
        return
    if keys := source._input().keys(source._given.get("hive_partitioning")):
        own = names_of(source._with_options(hive_partitioning=False), keys)
        if repeated := [key for key in keys if key in own]:
            for _ in (source | SelectFields(repeated)).to_batches(progress=False):
                pass


class Files:
    """The input of `reader`, such as "read_csv", as it is now."""

    def __init__(self, inputs: Inputs, reader: str, storage_options: StorageOptions = None) -> None:
        files = _native.Input(input_items(inputs), store_options(storage_options))
        self._reader = reader
        #: Everything here shares these files, and what a pipe has given.
        self._input = files.of_format(reader.removeprefix("read_")).pinned()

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

    def sheets(self, encoding: str | None) -> list[str]:
        return list(ExcelSource(self._input, encoding=encoding)._sheets())

    def source(self, kind: type[FileSource], given: Mapping[str, Any]) -> FileSource:
        """It refuses an option that the source does not have."""
        code = kind.__init__.__code__
        own = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
        only_defaults(self._reader, given.keys() - {*own, *kind._common.__annotations__})
        make: Callable[..., FileSource] = kind
        return make(self._input, **given)
