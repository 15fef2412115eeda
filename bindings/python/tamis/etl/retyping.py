"""Settles a clash between the shards' types as one process would have, without running a hook.

The earliest rows decide a column's type, and a later shard has not seen them. So the driver passes
the rows of all shards through the types again, in order. It then reads the input once more, to give
each bad record its line and its text.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from operator import itemgetter

from tamis._job import Job
from tamis.errors import ParseError
from tamis.etl.journal import BatchRecord, read_journal
from tamis.etl.parts import Parts
from tamis.etl.pipe import Pipe
from tamis.etl.report import Counts, InputFiles
from tamis.pipeline import RunOptions
from tamis.source import IterSource
from tamis.stages import Row
from tamis.validation.protocol import BatchProcessor, Failure, Outcome, Records


def retype(pipe: Pipe, job: Job, parts: Parts, shards: int) -> tuple[Counts, InputFiles]:
    """Writes the rows as one more part, and commits the rejects. Gives the counts that change."""
    processor = pipe._processor()
    rows = IterSource(_rows(parts, shards)) | processor.stage(pipe.batch_size, _Unchanged())
    options: RunOptions = {"rejects": parts.sink("rejects", shards)}
    with job.running(options, is_shard=True) as run:
        rows._to_native().write(parts.sink("rows", shards)._to_native(), run)
        written = run.counts()["rows_written"]
    failing = pipe.input | processor.stage(pipe.batch_size, _Failing(_failures(parts, shards)))
    with job.running(pipe._options(pipe.error_output, pipe.max_errors)) as run:
        # It gives no rows, but only a run that writes counts by file.
        failing._to_native().write(parts.sink("journal", shards)._to_native(), run)
        counts = {"rows_written": written, "rows_rejected": run.counts()["rows_rejected"]}
        return counts, InputFiles.of_run(run)


def _rows(parts: Parts, shards: int) -> Iterator[Row]:
    """Every row that the hooks and the model passed, whatever its shard's types made of it."""
    for shard in range(shards):
        written = parts.source("rows", [shard]).iter_rows(progress=False)
        for batch in _journal(parts, shard):
            for candidate, _ in batch.passed():
                yield batch.misfits[candidate] if candidate in batch.misfits else next(written)


def _failures(parts: Parts, shards: int) -> Iterator[tuple[int, list[Failure]]]:
    """The size of each of the workers' batches, and its failures under the settled types."""
    rejects = parts.source("rejects", [shards]).iter_rows(progress=False)
    # A reject's line is its number among `_rows`, from 1.
    reject, before = next(rejects, None), 0
    for shard in range(shards):
        for batch in _journal(parts, shard):
            passed, failures = batch.passed(), batch.failures
            while reject is not None and reject["line"] <= before + len(passed):
                _, record = passed[reject["line"] - before - 1]
                raw = reject["raw"] if batch.has_additions else None
                failures.append(Failure(record, reject["column"], reject["error"], raw, None))
                reject = next(rejects, None)
            before += len(passed)
            yield batch.size, sorted(failures, key=itemgetter(0))


def _journal(parts: Parts, shard: int) -> Iterator[BatchRecord]:
    return read_journal(parts.source("journal", [shard]))


class _Unchanged(BatchProcessor):
    """Passes every row on, so that only the columns' types can reject one."""

    def process(self, records: Records, stop_at_failure: bool) -> Outcome:
        return Outcome(None, [*records.dicts()], None, [], 0)


class _Failing(BatchProcessor):
    """Fails the given records, and drops the others."""

    def __init__(self, batches: Iterator[tuple[int, list[Failure]]]) -> None:
        self._batches = batches
        #: Their records are numbered from the start of the input.
        self._due: deque[Failure] = deque()
        #: How many records this has been given, and how many `batches` has covered so far.
        self._given = self._covered = 0

    def process(self, records: Records, stop_at_failure: bool) -> Outcome:
        first, self._given = self._given, self._given + len(records)
        while self._covered < self._given:
            if (batch := next(self._batches, None)) is None:
                raise _changed()
            size, failures = batch
            self._due += [each._replace(record=self._covered + each.record) for each in failures]
            self._covered += size
        failures = []
        while self._due and self._due[0].record < self._given:
            failure = self._due.popleft()
            failures.append(failure._replace(record=failure.record - first))
        return Outcome(None, [], [], failures, 0)

    def finish(self) -> None:
        if self._covered != self._given or next(self._batches, None) is not None:
            raise _changed()


def _changed() -> ParseError:
    return ParseError("the input changed while it was read")
