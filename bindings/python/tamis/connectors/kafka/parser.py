"""Messages as rows. Each becomes one line for the JSON parser, and so one row or one reject."""

from __future__ import annotations

import codecs
import io
import json
import pickle
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa

from tamis import _native
from tamis._types import SchemaLike, Spelling
from tamis.connectors.kafka.consumer import Messages
from tamis.errors import ParseError, Phrase, PlanError, TamisError
from tamis.file_sources import JSONSource
from tamis.sinks import JSONSink

#: The first line, which makes any text after it JSON Lines. It also stands in for a bad message.
_BLANK = b"{}"
_FIRST_MESSAGE_LINE = 2
#: JSON allows a tab wherever it allows a line break, and nowhere else.
_BREAKS_TO_TABS = bytes.maketrans(b"\r\n", b"\t\t")
_METADATA_TYPES = {"key": pa.string(), "partition": pa.int32(), "offset": pa.int64()}

#: The reason and the column of each bad message, by its position in the poll.
Refusals = dict[int, tuple[str, str | None]]


class MessageParser:
    """`metadata_columns` names the columns for a message's key, partition and offset."""

    def __init__(
        self,
        topic: str,
        schema: SchemaLike | None,
        metadata_columns: Mapping[str, str],
        spelling: Spelling,
    ) -> None:
        self._topic, self._schema, self._metadata_columns, self._spelling = (
            topic,
            schema,
            metadata_columns,
            spelling,
        )
        names = getattr(schema, "names", schema)
        self._takes_any_value = names is None or "value" in names

    def columns(self) -> pa.Schema:
        """For a schema whose types do not depend on the values."""
        return self._with_metadata_columns(self._source(_BLANK).schema(progress=False))

    def parse(self, polls: Iterable[Messages | None]) -> Iterator[Any]:
        """Tables and errors, in the order of their messages. An empty poll gives an empty table."""
        nothing = self.columns().empty_table()
        yield nothing
        for messages in polls:
            yield from (nothing,) if messages is None else self._records(messages)

    def survey_and_parse(self, polls: Iterable[Messages | None]) -> Generator[Any, None, None]:
        """As `parse`, once the types are known from all of the messages, which wait on disk."""
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            stack.callback(_native.TemporaryFolder(folder).release)
            kept = stack.enter_context(tempfile.TemporaryFile())
            path, count = Path(folder, "messages"), 0
            with path.open("wb") as text:
                text.write(_BLANK + b"\n")
                for messages in polls:
                    if messages is not None:
                        text.write(self._lines(messages, {}) + b"\n")
                        pickle.dump(messages, kept)
                        count += 1
                    yield pa.table({})
            kept.seek(0)
            again = (pickle.load(kept) for _ in range(count))
            try:
                self._schema = self._source(path).schema(
                    rejects=JSONSink(Path(folder, "rejects")), progress=False
                )
            except TamisError as error:
                raise self._with_message_place(error, again) from None
            path.unlink()
            yield from self.parse(again)

    def _source(self, text: bytes | Path) -> JSONSource:
        return JSONSource(text, schema=self._schema, **self._spelling)

    def _with_metadata_columns(self, schema: pa.Schema) -> pa.Schema:
        for field, name in self._metadata_columns.items():
            if name in schema.names:
                raise PlanError(f"{field}_column={name!r} is already the name of a column")
            schema = schema.append(pa.field(name, _METADATA_TYPES[field]))
        return schema

    def _records(self, messages: Messages) -> Iterator[Any]:
        refused: Refusals = {}
        while True:
            lines, rejects = self._lines(messages, refused), io.BytesIO()
            try:
                table = self._source(b"%b\n%b\n" % (_BLANK, lines)).to_arrow(
                    rejects=JSONSink(rejects), progress=False
                )
                break
            except TamisError as error:
                # Passing a limit ends a file, but here the next message is a safe place to resume.
                at = (error.line or 0) - _FIRST_MESSAGE_LINE
                if not isinstance(error, ParseError) or at < 0 or at in refused:
                    raise self._with_message_place(error, [messages]) from None
                refused[at] = (error.message or "", None)
        dropped: Refusals = {}
        for reject in map(json.loads, rejects.getvalue().splitlines()):
            dropped[reject["line"] - _FIRST_MESSAGE_LINE] = (reject["error"], reject["column"])
        bad = refused | dropped
        first, row = 0, 1
        for stop in [*sorted(bad), len(messages.values)]:
            if stop > first:
                yield self._rows(table.slice(row, stop - first), messages, slice(first, stop))
            if stop in bad:
                yield self._error(ParseError, messages, stop, *bad[stop])
            row += stop - first + (stop not in dropped)
            first = stop + 1

    def _rows(self, table: pa.Table, messages: Messages, part: slice) -> pa.Table:
        for field, name in self._metadata_columns.items():
            values = getattr(messages, f"{field}s")[part]
            table = table.append_column(name, pa.array(values, _METADATA_TYPES[field]))
        return table

    def _lines(self, messages: Messages, refused: Refusals) -> bytes:
        """A line for each message. One that the parser must not see is added to `refused`."""
        if "key" in self._metadata_columns:
            for at, key in enumerate(messages.keys):
                if key is not None and not _is_utf8(key):
                    refused[at] = ("its key is not valid UTF-8", self._metadata_columns["key"])
        values = messages.values
        if not refused:
            text = b"\n".join([value or b"" for value in values])
            breaks = len(values) - 1
            all_objects = text.startswith(b"{") and text.count(b"\n{") == breaks
            if all_objects and text.count(b"\n") == breaks and b"\r" not in text and _is_utf8(text):
                return text
        lines = []
        for at, value in enumerate(values):
            line = (value or b"").removeprefix(codecs.BOM_UTF8).translate(_BREAKS_TO_TABS)
            if reason := self._rejection_reason(value, line.lstrip(b" \t")):
                refused.setdefault(at, (reason, None))
            lines.append(_BLANK if at in refused else line)
        return b"\n".join(lines)

    def _rejection_reason(self, value: bytes | None, text: bytes) -> str | None:
        if value is None:
            return "it is a tombstone, which has no value"
        if not text.strip():
            return "it is empty"
        if not _is_utf8(text):
            return "it is not valid UTF-8"
        if not text.startswith(b"{") and not self._takes_any_value:
            return "it is not a JSON object"
        return None

    def _with_message_place(self, error: TamisError, polls: Iterable[Messages]) -> TamisError:
        """The parser's error, with its message's place instead of a line."""
        at = (error.line or 0) - _FIRST_MESSAGE_LINE
        for messages in polls:
            if 0 <= at < len(messages.values):
                column = error.column if isinstance(error.column, str) else None
                return self._error(type(error), messages, at, error.message, column, error.hint)
            at -= len(messages.values)
        return error

    def _error(
        self,
        kind: type[TamisError],
        messages: Messages,
        at: int,
        reason: str | None,
        column: str | None,
        hint: str | None = None,
    ) -> TamisError:
        partition, offset = messages.partitions[at], messages.offsets[at]
        return kind(
            Phrase(f"the message at partition {partition}, offset {offset}: ", reason or ""),
            file=f"{self._topic}#{partition}",
            line=offset,
            column=column,
            text=(messages.values[at] or b"").decode(errors="backslashreplace"),
            hint=hint,
        )


def _is_utf8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True
