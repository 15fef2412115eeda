"""The workers' parts, joined into the output, rejects or error of a run in one process."""

from __future__ import annotations

import json

from tamis.errors import CastError, ParseError, TamisError, ValidationError
from tamis.etl.background import Job
from tamis.etl.parts import Parts
from tamis.etl.pipe import Pipe
from tamis.etl.report import PipeReport, summed
from tamis.pipeline import Pipeline
from tamis.sinks import Sink
from tamis.stages import Limit, Row

_STAGE_ERRORS = {
    "parse": ParseError,
    "Validate": ValidationError,
    "Pipe": ValidationError,
    "MapRows": TamisError,
}
ONE_TYPE = "have the model or a hook give the column one type"


def is_too_many(pipe: Pipe, rejected: int) -> bool:
    return pipe.max_errors is not None and rejected > pipe.max_errors


class Results:
    """What the shards have written, up to the first that failed the run, if one did."""

    def __init__(self, pipe: Pipe, job: Job, parts: Parts, reports: list[PipeReport]) -> None:
        self._pipe, self._job, self._parts, self._reports = pipe, job, parts, reports
        #: The shards with rows. Any other has at most a guess at the columns that hooks make.
        self._filled = [
            at for at, each in enumerate(reports) if each.success_count and not each.has_error
        ]

    def clash_of_types(self) -> str | None:
        if len(self._filled) > 1:
            try:
                with self._job.running({}) as run:
                    self._parts.source("rows", self._filled)._to_native().schema(run)
            except CastError as clash:
                return _described(clash)
        return None

    def commit_rejects(self) -> None:
        """Raises if they, or a shard's failure, fail the run."""
        pipe, reports = self._pipe, self._reports
        most, failure, total = pipe.max_errors, reports[-1].exception, PipeReport(summed(reports))
        if pipe.error_output is not None and (not failure or is_too_many(pipe, total.error_count)):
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
                raise _summed_up(summary, *excess)
            if failure is None:
                self._write(rejects, pipe.error_output)
                if total.error_count and not total.success_count + total.dropped_count:
                    summary = f"every row was rejected ({total.error_count} in all); the first"
                    raise _summed_up(summary, *_reject_at(rejects, 0))
        if failure is not None:
            raise failure

    def commit_rows(self) -> None:
        try:
            self._write(self._parts.source("rows", self._filled or [0]), self._pipe.output)
        except CastError as error:
            if not (error.file or "").startswith(self._parts.place):
                raise
            # The part that it names is the driver's own, and is about to be removed.
            raise CastError(_described(error), column=str(error.column), hint=ONE_TYPE) from None

    def _write(self, rows: Pipeline, sink: Sink) -> None:
        with self._job.running({"threads": self._pipe.threads}) as run:
            rows._to_native().write(sink._to_native(), run)


def _described(clash: CastError) -> str:
    return f"the workers gave column {clash.column!r} different types: it {clash.message}"


def _reject_at(rejects: Pipeline, offset: int) -> list[Row]:
    return (rejects | Limit(1, offset)).collect(progress=False)


def _summed_up(summary: str, reject: Row) -> TamisError:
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
