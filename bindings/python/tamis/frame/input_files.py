"""The files of a frame, which are fixed when it is made."""

from __future__ import annotations

import codecs
import io
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any, cast

from tamis import _native
from tamis._types import store_options
from tamis.errors import TamisError
from tamis.file_sources import ExcelSource, FileSource, Inputs, input_items
from tamis.file_sources import _encoding_label as encoding_label
from tamis.frame._arguments import only_defaults
from tamis.frame.text_columns import names_of
from tamis.pipeline import Pipeline
from tamis.sinks import StorageOptions
from tamis.stages import SelectFields

#: What a reader takes: the inputs of a source, or a file object of text.
Readable = Inputs | IO[str]

_PIECE = 1 << 20
#: The formats of the readers that are not named after theirs.
_FORMATS = {"read_feather": "arrow", "read_fwf": "csv"}


def is_text_file(given: Any) -> bool:
    """Whether it is a file object of text, or a wrapper of one as `tempfile` and `codecs` make."""
    if isinstance(given, io.IOBase) or not (hasattr(given, "read") or hasattr(given, "write")):
        return isinstance(given, io.TextIOBase)
    if isinstance(given, codecs.StreamReader | codecs.StreamWriter | codecs.StreamReaderWriter):
        return True
    # A response of HTTP has an encoding too, but gives bytes.
    is_stream = hasattr(given, "encoding") and hasattr(given, "write")
    return is_stream and "b" not in str(getattr(given, "mode", ""))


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

    def __init__(
        self, inputs: Readable, reader: str, storage_options: StorageOptions = None
    ) -> None:
        #: Whether it was a file object of text, whose bytes are now UTF-8.
        self.was_text = is_text_file(inputs)
        if self.was_text:
            inputs = cast("IO[str]", inputs).read().encode()
        files = _native.Input(input_items(cast("Inputs", inputs)), store_options(storage_options))
        self._reader = reader
        #: Everything here shares these files, and what a pipe has given.
        self._input = files.of_format(_FORMATS.get(reader, reader.removeprefix("read_"))).pinned()

    def head(self) -> bytes:
        """The first bytes, as ASCII even if they are UTF-16."""
        return self._input.head()[1].replace(b"\0", b"")

    def text(self, size: int, encoding: str | None) -> bytes:
        """Up to `size` bytes of the first file's text, as UTF-8."""
        return self._input.head(size, self._label(encoding))[1]

    def pieces(self, encoding: str | None) -> Iterator[bytes]:
        """All of that text. With no encoding and no byte order mark, the bytes are as stored."""
        text = self._input.open_text(self._label(encoding))
        return iter(lambda: text.read(_PIECE), b"")

    def _label(self, encoding: str | None) -> str | None:
        return None if encoding is None or self.was_text else encoding_label(encoding)

    def names(self) -> list[str]:
        return self._input.names()

    def parquet_metadata(self) -> dict[str, str]:
        """That of the first file."""
        return self._input.parquet_metadata()

    def parquet_has_nulls(self) -> dict[str, bool]:
        """For each column whose nulls the footers have counted."""
        try:
            return self._input.parquet_has_nulls()
        except TamisError:
            # The input is at fault, which the run reports.
            return {}

    def arrow_metadata(self) -> dict[str, str]:
        """That of the first file. After its mark, it starts with its schema as a stream does."""
        import pyarrow as pa

        start = self.text(64, None).find(b"\xff\xff\xff\xff")
        length = int.from_bytes(self.text(start + 8, None)[-4:], "little")
        saved = pa.ipc.read_schema(pa.py_buffer(self.text(start + 8 + length, None)[start:]))
        return {key.decode(): value.decode() for key, value in (saved.metadata or {}).items()}

    def sheets(self, encoding: str | None) -> list[str]:
        return list(ExcelSource(self._input, encoding=encoding)._sheets())

    def source(self, kind: type[FileSource], given: Mapping[str, Any]) -> FileSource:
        """It refuses an option that the source does not have."""
        code = kind.__init__.__code__
        own = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
        only_defaults(self._reader, given.keys() - {*own, *kind._common.__annotations__})
        make: Callable[..., FileSource] = kind
        return make(self._input, **{**given, "encoding": "utf-8"} if self.was_text else given)
