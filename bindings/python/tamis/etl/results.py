"""The workers' parts, joined into the output, rejects or error of a run in one process."""

from __future__ import annotations

from tamis import _native
from tamis._job import Job
from tamis.errors import CastError, TamisError
from tamis.etl.parts import Parts
from tamis.etl.pipe import Pipe
from tamis.etl.report import PipeReport, summed
from tamis.etl.retyping import retype
from tamis.file_sources import FileSource
from tamis.pipeline import Pipeline
from tamis.sinks import Sink
from tamis.source import Source
from tamis.splitting.cutting import SourcePart, calls_python
from tamis.stages import DropFields, Limit

#: The column of a shard's rejects that holds each error whole. The user's rejects lack it.
_DETAILS = "details"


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

    def commit(self, sources: list[Source], report: PipeReport) -> None:
        """Writes the rejects and then the output, or raises. `report` gets the run's counts."""
        pipe, counts, shards = self._pipe, summed(self._reports), len(sources)
        is_whole = len(self._reports) == shards and not self._reports[-1].has_error
        if is_whole and (clash := self._clash_of_types()) is not None:
            # Settling it reads the input again, which must not run the user's code twice, or find
            # another version of a database.
            is_database = not isinstance(sources[0], SourcePart)
            if is_database or calls_python(pipe.input._stages) or not pipe._has_stage():
                raise _type_clash_error(clash)
            changed, report._files = retype(pipe, self._job, self._parts, shards)
            self._commit_rows([shards])
            report._follow({**counts, **changed})
            return
        self._commit_rejects()
        if not is_whole:
            raise TamisError("a shard had more rejects than max_errors, but not when it ran again")
        self._commit_rows(self._filled or [0])
        report._follow(counts)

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
        share = pipe.max_errors if isinstance(pipe.max_errors, float) else None
        if pipe.error_output is not None and (
            not failure or exceeds_max_errors(pipe, total.error_count)
        ):
            try:
                rejects = self._parts.source("rejects", range(len(reports)))
                excess = None if most is None else _details_at(rejects, most)
            except FileNotFoundError:
                if failure is None:
                    raise
                excess = None
            if most is not None and excess is not None:
                self._write(rejects | Limit(most + 1) | DropFields(_DETAILS), pipe.error_output)
                if failure is not None and total.error_count == reports[-1].error_count:
                    raise failure
                _native.TooManyRejects.more_than(most).raise_at(excess)
            if failure is None:
                self._write(rejects | DropFields(_DETAILS), pipe.error_output)
                too_many = _native.TooManyRejects.at_end(total.counts, share)
                if too_many is not None and (first := _details_at(rejects, 0)) is not None:
                    too_many.raise_at(first)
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


def _type_clash_error(clash: CastError) -> CastError:
    """The part that the clash names is the driver's own, and is about to be removed."""
    return CastError(
        f"the workers gave column {clash.column!r} different types: it {clash.message}",
        column=str(clash.column),
        hint="have the model or a hook give the column one type",
    )


def _details_at(rejects: Pipeline, offset: int) -> str | None:
    """None if there are not so many rejects."""
    found = (rejects | Limit(1, offset)).collect(progress=False)
    return found[0][_DETAILS] if found else None
