"""The workers' parts, joined into the output, rejects or error of a run in one process."""

from __future__ import annotations

import json

from tamis import _native
from tamis._job import Job
from tamis.errors import CastError, ParseError, TamisError, ValidationError
from tamis.etl.parts import Parts
from tamis.etl.pipe import Pipe
from tamis.etl.report import Counts, PipeReport, summed
from tamis.etl.retyping import retype
from tamis.etl.sharding import ShardSpec, calls_python
from tamis.file_sources import FileSource
from tamis.pipeline import Pipeline, Report
from tamis.sinks import Sink
from tamis.stages import Limit, Row

_STAGE_ERRORS = {
    "parse": ParseError,
    "Validate": ValidationError,
    "Pipe": ValidationError,
    "MapRows": TamisError,
}


def exceeds_max_errors(pipe: Pipe, rejected: int) -> bool:
    """A share is only judged at the end, once the records have been counted."""
    return isinstance(pipe.max_errors, int) and rejected > pipe.max_errors


class Results:
    """What the shards have written, up to the first that failed the run, if one did."""

    def __init__(self, pipe: Pipe, job: Job, parts: Parts, reports: list[PipeReport]) -> None:
        self._pipe, self._job, self._parts, self._reports = pipe, job, parts, reports
        #: The shards with rows. Any other has at most a guess at the columns that hooks make.
        self._filled = [
            at for at, each in enumerate(reports) if each.success_count and not each.has_error
        ]

    def commit(self, specs: list[ShardSpec]) -> Counts:
        """Writes the rejects and then the output, or raises. Gives the run's counts."""
        pipe, counts, shards = self._pipe, summed(self._reports), len(specs)
        is_whole = len(self._reports) == shards and not self._reports[-1].has_error
        if is_whole and (clash := self._clash_of_types()) is not None:
            # Settling it reads the input again, which must not run the user's code twice, or find
            # another version of a database.
            is_database = any(spec.source is not None for spec in specs)
            if is_database or calls_python(pipe.input._stages) or not pipe._has_stage():
                raise _type_clash_error(clash)
            counts = {**counts, **retype(pipe, self._job, self._parts, shards)}
            self._commit_rows([shards])
            return counts
        self._commit_rejects()
        if not is_whole:
            raise TamisError("a shard had more rejects than max_errors, but not when it ran again")
        self._commit_rows(self._filled or [0])
        return counts

    def _clash_of_types(self) -> CastError | None:
        if len(self._filled) > 1:
            try:
                with self._job.running({}) as run:
                    self._parts.source("rows", self._filled)._to_native().schema(run)
            except CastError as clash:
                return clash
        return None

    def _commit_rejects(self) -> None:
        """Raises if they, or a shard's failure, fail the run."""
        pipe, reports = self._pipe, self._reports
        failure, total = reports[-1].exception, PipeReport(summed(reports))
        most = pipe.max_errors if isinstance(pipe.max_errors, int) else None
        if pipe.error_output is not None and (
            not failure or exceeds_max_errors(pipe, total.error_count)
        ):
            excess: list[Row]
            try:
                rejects = self._parts.source("rejects", range(len(reports)))
                excess = [] if most is None else _reject_at(rejects, most)
            except FileNotFoundError:
                if failure is None:
                    raise
                excess = []
            if most is not None and excess:
                self._write(rejects | Limit(most + 1), pipe.error_output)
                if failure is not None and total.error_count == reports[-1].error_count:
                    raise failure
                summary = f"more than max_errors={most} rows were rejected; the last"
                raise _error_from_reject(summary, *excess)
            if failure is None:
                self._write(rejects, pipe.error_output)
                if (excessive := _excess_at_end(total.counts, pipe.max_errors)) is not None:
                    raise _error_from_reject(f"{excessive}; the first", *_reject_at(rejects, 0))
        if failure is not None:
            raise failure

    def _commit_rows(self, parts: list[int]) -> None:
        try:
            self._write(self._parts.source("rows", parts), self._pipe.output)
        except CastError as error:
            if not (error.file or "").startswith(self._parts.place):
                raise
            raise _type_clash_error(error) from None

    def _write(self, rows: Pipeline, sink: Sink) -> None:
        source = self._pipe.input._source
        with self._job.running({"threads": self._pipe.threads}) as run:
            # The sink must spare the files that the workers have read.
            if paths := source._paths():
                run.reads(
                    source._input() if isinstance(source, FileSource) else _native.Input(paths, {})
                )
            rows._to_native().write(sink._to_native(), run)


def _excess_at_end(counts: Report, max_errors: float | None) -> str | None:
    rejected, records = counts.rows_rejected, counts.rows_read - counts.rows_skipped
    if rejected and not counts.rows_written + counts.rows_filtered:
        return f"every row was rejected ({rejected} in all)"
    if rejected and isinstance(max_errors, float) and rejected / records > max_errors:
        return (
            f"more than max_errors={max_errors} of the rows were rejected ({rejected} of {records})"
        )
    return None


def _type_clash_error(clash: CastError) -> CastError:
    """The part that the clash names is the driver's own, and is about to be removed."""
    return CastError(
        f"the workers gave column {clash.column!r} different types: it {clash.message}",
        column=str(clash.column),
        hint="have the model or a hook give the column one type",
    )


def _reject_at(rejects: Pipeline, offset: int) -> list[Row]:
    return (rejects | Limit(1, offset)).collect(progress=False)


def _error_from_reject(summary: str, reject: Row) -> TamisError:
    """The error that a run in one process ends with, made from the record of its reject."""
    file, line, column = reject["source"], reject["line"], reject["column"]
    named = column and f"column {json.dumps(column, ensure_ascii=False)}"
    place = ", ".join(filter(None, (file, line and f"line {line}", named)))
    message = f"{summary}: {reject['error']}"
    error = _STAGE_ERRORS.get(reject["stage"], CastError)(
        f"{place}: {message}" if place else message,
        file=file,
        line=line,
        column=column,
        hint="the rejects were kept, and the main output was not",
    )
    error.message = message
    return error
