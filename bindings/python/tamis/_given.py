"""Dicts that reach a model or a hook exactly as they were given, which Arrow could not ensure."""

from __future__ import annotations

import functools
import itertools
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, NoReturn

from tamis import _arrow, _native
from tamis.errors import TamisError
from tamis.stages import Row, Spec

_SPOOL_MEMORY = 8 << 20


class Replay:
    """The pieces of an iterator, for any number of readers. They are kept on disk if need be."""

    def __init__(self, pieces: Iterator[Any]) -> None:
        self._pieces = pieces
        self._lock = threading.RLock()
        self._spool: IO[bytes] | None = None
        #: Each piece's offset in the spool or, if it cannot be pickled, a list of itself.
        self._kept: list[int | list[Any]] = []
        self._failure: BaseException | None = None

    def __iter__(self) -> Iterator[Any]:
        for number in itertools.count():
            with self._lock:
                piece = self._again(number) if number < len(self._kept) else self._next()
            if piece is None:
                return
            yield from piece if isinstance(piece, list) else [piece]

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle an IterSource of an iterator: give it a list")

    def __del__(self) -> None:
        if self._spool is not None:
            self._spool.close()

    def _again(self, number: int) -> Any:
        kept = self._kept[number]
        if isinstance(kept, list):
            return kept[0]
        assert self._spool is not None
        self._spool.seek(kept)
        return pickle.load(self._spool)

    def _next(self) -> Any:
        # An iterator that has raised would otherwise seem to have ended.
        if self._failure is not None:
            raise self._failure
        try:
            if (piece := next(self._pieces, None)) is not None:
                self._kept.append(self._keep(piece))
        except BaseException as failure:
            self._failure = failure
            raise
        return piece

    def _keep(self, piece: Any) -> int | list[Any]:
        import tempfile

        try:
            pickled = pickle.dumps(piece, pickle.HIGHEST_PROTOCOL)
        except Exception:
            return [piece]
        if self._spool is None:
            self._spool = tempfile.SpooledTemporaryFile(_SPOOL_MEMORY)  # noqa: SIM115
        offset = self._spool.seek(0, 2)
        self._spool.write(pickled)
        return offset


class GivenRecords:
    """Stands in for `_native.Records`."""

    nulls_are_absent = False

    def __init__(self, given: list[Row], positions: Callable[[], list[int]]) -> None:
        self.given, self.positions = given, positions

    def __len__(self) -> int:
        return len(self.given)

    def misspelt(self, keys: list[str]) -> list[tuple[str, str]]:
        return []

    def dicts(self, rows: Sequence[int] | None = None) -> list[Row]:
        return list(map(dict.copy, self.given if rows is None else [self.given[n] for n in rows]))


class Bypass:
    """Both a source and the stage "process" after it. Only empty rows travel between the two."""

    def __init__(self, name: str, pieces: Callable[[], Iterator[Any]], stage: Any) -> None:
        self.name, self._pieces, self._stage = name, pieces, stage
        self._waiting: dict[int, Row] = {}
        self._latest: list[Row] = []

    def pipeline(self, specs: Sequence[Spec]) -> _native.Pipeline:
        (kind, _, options), *later = specs
        return _native.Pipeline(_native.Source.of_python(self, {}), [(kind, self, options), *later])

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stage, name)

    def columns(self) -> _native.Schema:
        return _no_columns()

    def explain(self, *_: Any) -> list[str]:
        return [f"source: {self.name}, whose dicts are passed on as they are"]

    def read(self, *_: Any) -> Iterator[Any]:
        count = 0
        for piece in self._pieces():
            if isinstance(piece, TamisError):
                count += 1
                yield piece
                continue
            rows = _dicts_of(piece)
            self._waiting.update(enumerate(rows, count))
            count += len(rows)
            if rows:
                yield [{}] * len(rows)

    def process(self, records: _native.Records, stop_at_failure: bool) -> Any:
        given = self._latest = list(map(self._waiting.pop, records.positions()))
        return self._stage.process(GivenRecords(given, records.positions), stop_at_failure)

    def raw(self, record: int) -> str:
        """For a reject of the latest batch that the native module makes."""
        from tamis.validation.protocol import as_text

        return as_text(self._latest[record])


def _dicts_of(piece: Any) -> list[Row]:
    if not isinstance(piece, list):
        piece = _arrow.table(piece).to_pylist()
    for row in piece:
        if not hasattr(row, "keys"):
            raise TypeError(f"a row must be a dict, not {type(row).__name__}")
    return [row if type(row) is dict else dict(row) for row in piece]


@functools.cache
def _no_columns() -> _native.Schema:
    """Made without pyarrow."""
    from tamis.pipeline import running
    from tamis.source import IterSource

    with running({"progress": False}) as run:
        return IterSource([])._to_native().schema(run)
