"""Hands the dicts of an `IterSource` to a model or a hook exactly as they were given.

A trip through Arrow could change their values or fail on them. So the native pipeline reads an
empty placeholder for each row, which keeps its counts, positions and rejects right, and the stage
"process" swaps each placeholder for the dict at its position.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tamis import _native
from tamis.errors import TamisError
from tamis.pipeline import running
from tamis.source import IterSource
from tamis.stages import Row, Spec
from tamis.validation.plain import row_as_text

#: Starts a read of the source, whose pieces are lists of dicts, Arrow data and bad records.
ReadPieces = Callable[[], Iterator[Any]]


class DictRecords:
    """The user's own dicts, with the methods of `_native.Records`."""

    nulls_are_absent = False
    has_elements = False
    child_elements = None

    def __init__(self, given: list[Row], positions: Callable[[], list[int]]) -> None:
        self.given, self.positions = given, positions

    def __len__(self) -> int:
        return len(self.given)

    def misspelt(self, keys: list[str]) -> list[tuple[str, str]]:
        return []

    def dicts(self, rows: Sequence[int] | None = None) -> list[Row]:
        chosen = self.given if rows is None else [self.given[number] for number in rows]
        return list(map(dict.copy, chosen))


def passthrough_pipeline(name: str, read: ReadPieces, specs: Sequence[Spec]) -> _native.Pipeline:
    """A pipeline over the user's dicts. The first of `specs` must be the stage "process"."""
    (kind, processor, options), *later = specs
    source = _PlaceholderSource(name, read)
    first = (kind, _PlaceholderProcessor(source.waiting, processor), options)
    return _native.Pipeline(_native.Source.of_python(source, {}), [first, *later])


class _PlaceholderSource:
    """An adapter for `_native.Source.of_python` that gives an empty row for each dict."""

    def __init__(self, name: str, read: ReadPieces) -> None:
        self.name, self._read = name, read
        #: The dicts that have been read but not yet processed, by position.
        self.waiting: dict[int, Row] = {}

    def columns(self) -> _native.Schema:
        return _empty_schema()

    def explain(self, *_: Any) -> list[str]:
        return [f"source: {self.name}, whose dicts are passed on as they are"]

    def read(self, *_: Any) -> Iterator[Any]:
        position = 0
        for piece in self._read():
            if isinstance(piece, TamisError):
                position += 1
                yield piece
                continue
            rows = _dicts_of(piece)
            self.waiting.update(enumerate(rows, position))
            position += len(rows)
            if rows:
                yield [{}] * len(rows)


class _PlaceholderProcessor:
    """Wraps a `BatchProcessor`, and gives it the waiting dicts in place of the empty rows."""

    def __init__(self, waiting: dict[int, Row], processor: Any) -> None:
        self._waiting, self._processor = waiting, processor
        self._latest: list[Row] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._processor, name)

    def for_a_run(self) -> _PlaceholderProcessor:
        if hasattr(self._processor, "for_a_run"):
            self._processor = self._processor.for_a_run()
        return self

    def process(self, records: _native.Records, stop_at_failure: bool) -> Any:
        self._latest = list(map(self._waiting.pop, records.positions()))
        given = DictRecords(self._latest, records.positions)
        return self._processor.process(given, stop_at_failure)

    def raw(self, record: int) -> str:
        """The text of a record of the latest batch, for a reject that the native module makes."""
        return row_as_text(self._latest[record])


def _dicts_of(piece: Any) -> list[Row]:
    if not isinstance(piece, list):
        piece = _native.Table(piece).to_dicts()
    for row in piece:
        if not hasattr(row, "keys"):
            raise TypeError(f"a row must be a dict, not {type(row).__name__}")
    return [row if type(row) is dict else dict(row) for row in piece]


@functools.cache
def _empty_schema() -> _native.Schema:
    """Made by a run, so that pyarrow need not be imported."""
    with running({"progress": False}) as run:
        return IterSource([])._to_native().schema(run)
