"""Reading an iterator more than once: for a survey and then a scan, or for several runs."""

from __future__ import annotations

import itertools
import pickle
import threading
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple, NoReturn

from tamis import _arrow

_SPILL_AFTER_BYTES = 8 << 20


class _Serialized(NamedTuple):
    """Where a piece lies in the spill file, and how to load it."""

    offset: int
    size: int
    load: Callable[[bytes], Any]


class _Unpicklable(NamedTuple):
    """A piece that has to stay in memory."""

    piece: Any


class Replay:
    """An iterable over an iterator, which it advances only as far as some reader has asked.

    The iterator gives pieces: a list stands for its items, and anything else for itself. Pieces are
    kept in memory at first, and then in a spill file.
    """

    def __init__(self, pieces: Iterator[Any]) -> None:
        self._pieces = pieces
        self._lock = threading.RLock()
        self._file: IO[bytes] | None = None
        self._kept: list[_Serialized | _Unpicklable] = []
        self._failure: BaseException | None = None

    def __iter__(self) -> Iterator[Any]:
        for number in itertools.count():
            with self._lock:
                piece = self._load(number) if number < len(self._kept) else self._advance()
            if piece is None:
                return
            yield from piece if isinstance(piece, list) else [piece]

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle a source that reads an iterator: give it a list or a table")

    def __del__(self) -> None:
        if self._file is not None:
            self._file.close()

    def _load(self, number: int) -> Any:
        kept = self._kept[number]
        if isinstance(kept, _Unpicklable):
            return kept.piece
        assert self._file is not None
        self._file.seek(kept.offset)
        return kept.load(self._file.read(kept.size))

    def _advance(self) -> Any:
        """The iterator's next piece, or None at its end."""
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

    def _keep(self, piece: Any) -> _Serialized | _Unpicklable:
        # A pickle of a sliced Arrow batch would hold all the data that it was sliced from.
        if _arrow.is_batch_or_table(piece):
            return self._write(_arrow.to_ipc(piece), _arrow.from_ipc)
        try:
            pickled = pickle.dumps(piece, pickle.HIGHEST_PROTOCOL)
        except Exception:
            return _Unpicklable(piece)
        return self._write(pickled, pickle.loads)

    def _write(self, data: bytes, load: Callable[[bytes], Any]) -> _Serialized:
        import tempfile

        if self._file is None:
            self._file = tempfile.SpooledTemporaryFile(_SPILL_AFTER_BYTES)  # noqa: SIM115
        offset = self._file.seek(0, 2)
        self._file.write(data)
        return _Serialized(offset, len(data), load)
