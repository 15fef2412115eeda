"""A worker's log of what its hooks and model did to each batch, kept beside its rows.

With it, the driver can settle a clash between the shards' types without running a hook again.
"""

from __future__ import annotations

import base64
import pickle
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from tamis.pipeline import Pipeline
from tamis.sinks import Sink
from tamis.source import IterSource
from tamis.splitting.portable import dumps, round_trip
from tamis.stages import Row
from tamis.validation.mixed import Sighting
from tamis.validation.protocol import Failure, Outcome

_IN_MEMORY = 1 << 20
#: Starting a pickle costs more than one batch's record does.
_BATCHES_PER_PICKLE = 32


class BatchRecord(NamedTuple):
    """One batch. A candidate is a row that the hooks and the model ended with, good or bad."""

    #: How many of the input's records it had.
    size: int
    #: The record of each candidate; None if they are the same.
    origins: list[int] | None
    #: The candidates that the hooks or the model failed, and why.
    failed: list[int]
    failures: list[Failure]
    has_additions: bool
    #: The candidates with a value that did not fit this shard's type for its column.
    misfits: dict[int, Row]

    def passed(self) -> list[tuple[int, int]]:
        """Each candidate that the hooks and the model passed, with its record."""
        failed = set(self.failed)
        origins = range(self.size) if self.origins is None else self.origins
        return [pair for pair in enumerate(origins) if pair[0] not in failed]


class Journal:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._unwritten: list[BatchRecord] = []
        self._latest: Outcome | None = None
        #: What the model's mixed fields have held, which the driver compares among the shards.
        self.sightings: dict[Sighting, str] = {}

    def close(self) -> None:
        self._file.close()

    def add(self, size: int, outcome: Outcome) -> None:
        if len(self._unwritten) == _BATCHES_PER_PICKLE:
            self._flush()
        rows = _rows_by_candidate(outcome) if outcome.failures else {}
        failed = [candidate for candidate, row in rows.items() if row is None]
        failures = [failure._replace(cause=None) for failure in outcome.failures]
        record = BatchRecord(size, outcome.origins, failed, failures, outcome.added > 0, {})
        self._unwritten.append(record)
        self._latest = outcome

    def add_misfits(self, candidates: list[int]) -> None:
        """Of the latest batch."""
        assert self._latest is not None
        record, outcome = self._unwritten[-1], self._latest
        rows: dict[int, Any] = dict(enumerate(outcome.checked.dicts())) if outcome.checked else {}
        rows |= _rows_by_candidate(outcome)
        for candidate in candidates:
            record.misfits[candidate] = _sendable(rows[candidate])
        self._flush()  # before a hook can change what these rows hold

    def write(self, sink: Sink) -> None:
        self._flush()
        self._file.seek(0)
        batches = IterSource({"batches": line.decode()} for line in self._file)
        batches._write(sink, {"progress": False})

    def _flush(self) -> None:
        if self._unwritten:
            # As text, since bytes would have the worker import pyarrow.
            self._file.write(base64.b64encode(dumps(self._unwritten)) + b"\n")
        self._unwritten, self._latest = [], None


def read_journal(part: Pipeline) -> Iterator[BatchRecord]:
    for row in part.iter_rows(progress=False):
        yield from pickle.loads(base64.b64decode(row["batches"]))


def _rows_by_candidate(outcome: Outcome) -> dict[int, Row | None]:
    """The candidates that are dicts already. The others have been checked by column."""
    if outcome.checked is None:
        return dict(enumerate(outcome.rows))
    return dict(zip(outcome.checked.undecided, outcome.rows, strict=True))


class _Unsendable:
    """Stands for a value that cannot be pickled, and that no column holds either."""

    def __init__(self, value: object) -> None:
        self._shown = repr(value)

    def __repr__(self) -> str:
        return self._shown


def _sendable(row: Row) -> Row:
    if round_trip(row):
        return row
    return {name: value if round_trip(value) else _Unsendable(value) for name, value in row.items()}
