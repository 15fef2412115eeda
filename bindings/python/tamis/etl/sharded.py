"""The driver's side of one pipe: cutting it, watching its workers, and committing their parts."""

from __future__ import annotations

import copy
import itertools
import json
import os
import pickle
import sys
import time
import warnings
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from tamis import _native
from tamis.errors import CastError, ParseError, PlanError, TamisError, ValidationError
from tamis.etl.background import Job
from tamis.etl.engines import Engine, Worker
from tamis.etl.parts import STORAGE_HINT, Parts, Storage, is_of_this_process, temporary_parts
from tamis.etl.pipe import Pipe
from tamis.etl.portable import dumps, required, unpacked
from tamis.etl.report import PipeReport, PipeStatus, summed
from tamis.etl.task import News, Order, file_sizes
from tamis.file_sources import FileSource
from tamis.pipeline import Pipeline, RunOptions, running
from tamis.sinks import Sink
from tamis.source import Source
from tamis.stages import Limit, Row, Stage

_POLL_SECONDS = 0.01
#: How long cancelled workers are given to tear their hooks down.
_CANCEL_SECONDS = 0.7
_MAKING_ROWS = ("map_rows", "map_batches", "process")
_STAGE_ERRORS = {
    "parse": ParseError,
    "Validate": ValidationError,
    "Pipe": ValidationError,
    "MapRows": TamisError,
}
_ONE_TYPE = "have the model or a hook give the column one type"

#: A worker's shard, and the source that replaces the pipe's if there is one.
_Cut = tuple[str, Source | None]
_WHOLE: _Cut = ("", None)


class _Shard:
    """A worker, and what the driver knows of it."""

    def __init__(self, worker: Worker) -> None:
        self._worker: Worker | None = worker
        self._cancelled = False
        self.report = PipeReport()
        self.report._begin()

    def update(self) -> None:
        if self._worker is None:
            return
        try:
            pickled = self._worker.poll()
        except Exception as cause:
            lost = TamisError(
                f"a worker was lost: {str(cause) or type(cause).__name__}",
                hint="the output is as it was; a worker that runs out of memory is often killed",
            )
            self._end(PipeStatus.FAILED, lost)
            raise lost from cause
        if pickled is None:
            return
        news: News = pickle.loads(pickled)
        self.report._follow(news.counts)
        if news.finished and self._cancelled:
            self.close()
        elif news.finished and news.failure:
            self._end(PipeStatus.FAILED, unpacked(news.failure))
        elif news.finished:
            self._end(PipeStatus.COMPLETED)

    def wind_down(self) -> None:
        """Cancels it and, once it has ended, frees its place for a shard that waits for one."""
        with suppress(Exception):  # how it ends no longer matters
            if self._worker is not None and not self._cancelled:
                self._cancelled = True
                self._worker.cancel()
            self.update()

    def close(self) -> None:
        self._end(PipeStatus.ABORTED)

    def _end(self, status: PipeStatus, failure: BaseException | None = None) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            self.report._end(status, failure)
            with suppress(Exception):  # the cluster may be gone
                worker.close()


class ShardedRun:
    """One run of a pipe on up to `workers` workers, with the outcome that it has in one process."""

    def __init__(self, pipe: Pipe, engine: Engine, workers: int) -> None:
        pipe._prepare()
        self._pipe, self._engine, self._workers = pipe, engine, workers
        self._pickled = _pickled(pipe)
        self._folder = os.getcwd()
        self._storage: Storage | None = None
        self._shards: list[_Shard] = []

    @property
    def needs_workers(self) -> bool:
        return self._pickled is not None

    @property
    def worker_reports(self) -> list[PipeReport]:
        return [shard.report for shard in self._shards]

    def choose_storage(self) -> None:
        """The engine must be connected."""
        pipe, engine = self._pipe, self._engine
        beside = filter(None, map(Storage.beside, (pipe.output, pipe.error_output)))
        usable = (storage for storage in beside if not (storage.is_url and engine.is_local))
        self._storage = engine._storage or next(usable, None)
        if self._storage is None and self.needs_workers and not engine.is_local:
            raise PlanError(
                f"the workers of {engine!r} have nowhere to put their results, since the output"
                " is not a file",
                hint=STORAGE_HINT,
            )

    def work(self, job: Job, threads: int, turn: AbstractContextManager[object]) -> None:
        """The workers run inside `turn`, each on `threads` unless the pipe says otherwise."""
        if not self.needs_workers:
            self._pipe._work(job)
            return
        # The earliest rows decide a column's type, and a later shard has not seen them.
        for cuts in (self._cuts(job), [_WHOLE]):
            self._shards = []
            with temporary_parts(self._storage, len(cuts)) as parts:
                job.report._follow(lambda: summed(r.counts._asdict() for r in self.worker_reports))
                with turn:
                    try:
                        self._launch(job, cuts, parts, self._pipe.threads or threads)
                        last = self._watch(job)
                    finally:
                        self._stop()
                reports = self.worker_reports[: last + 1]
                if (clash := _clash_of_types(job, parts, reports)) is None:
                    self._commit(job, parts, reports)
                    return
            warnings.warn(
                f"{_described(clash)}. The pipe runs again on one worker, so hooks see rows twice;"
                f" to avoid that, {_ONE_TYPE}",
                stacklevel=1,
            )

    def _cuts(self, job: Job) -> list[_Cut]:
        pipeline = self._pipe._pipeline()
        if self._workers > 1 and _takes_rows_apart(pipeline._stages):
            options: RunOptions = {"threads": self._pipe.threads, "progress": False}
            # Nothing is written to it, but the survey must go on past bad records as a run does.
            options["rejects"] = None if self._pipe.error_output is None else Sink()
            with running(options) as run:
                job.on_cancel(run.cancel)
                if shards := pipeline._to_native().shards(self._workers, run):
                    return [(shard, None) for shard in shards]
            if sources := pipeline._source._shards(self._workers):
                return [("", source) for source in sources]
        return [_WHOLE]

    def _launch(self, job: Job, cuts: list[_Cut], parts: Parts, threads: int) -> None:
        assert self._pickled is not None
        patterns = [] if self._engine.is_local else self._pipe.input._source._paths()
        sizes = file_sizes(patterns)
        for number, (shard, source) in enumerate(cuts):
            _check_wanted(job)
            order = Order(
                pipe=self._pickled,
                source=dumps(source),
                shard=shard,
                number=number,
                threads=threads,
                rejecting=self._pipe.error_output is not None,
                parts=parts,
                folder=self._folder,
                import_path=[os.path.abspath(entry) for entry in sys.path],
                patterns=patterns,
                sizes=sizes,
            )
            self._shards.append(_Shard(self._engine.launch(pickle.dumps(order), threads)))

    def _watch(self, job: Job) -> int:
        """Waits for the shards up to the first that fails the run, and gives the last's number."""
        last = len(self._shards) - 1
        while True:
            _check_wanted(job)
            rejected = 0
            for number, shard in enumerate(self._shards[: last + 1]):
                shard.update()
                rejected += shard.report.error_count
                if shard.report.has_error or self._is_too_many(rejected):
                    last = number
                    break
            for shard in self._shards[last + 1 :]:
                shard.wind_down()
            if all(report.is_finished for report in self.worker_reports[: last + 1]):
                return last
            time.sleep(_POLL_SECONDS)

    def _stop(self) -> None:
        deadline = time.monotonic() + _CANCEL_SECONDS
        while any(r.is_alive for r in self.worker_reports) and time.monotonic() < deadline:
            for shard in self._shards:
                shard.wind_down()
            time.sleep(_POLL_SECONDS)
        for shard in self._shards:
            shard.close()

    def _is_too_many(self, rejected: int) -> bool:
        return self._pipe.max_errors is not None and rejected > self._pipe.max_errors

    def _commit(self, job: Job, parts: Parts, reports: list[PipeReport]) -> None:
        """Only the last of the shards can have failed."""
        pipe, most, failure = self._pipe, self._pipe.max_errors, reports[-1].exception
        total = PipeReport(summed(report.counts._asdict() for report in reports))
        if pipe.error_output is not None and (not failure or self._is_too_many(total.error_count)):
            try:
                rejects = parts.source("rejects", range(len(reports)))
                excess = [] if most is None else _reject_at(rejects, most)
            except FileNotFoundError:
                if failure is None:
                    raise
                excess = []
            if most is not None and excess:
                self._write(job, rejects | Limit(most + 1), pipe.error_output)
                if failure is not None and total.error_count == reports[-1].error_count:
                    raise failure
                summary = f"more than max_errors={most} rows were rejected; the last"
                raise _summed_up(summary, *excess)
            if failure is None:
                self._write(job, rejects, pipe.error_output)
                if total.error_count and not total.success_count + total.dropped_count:
                    summary = f"every row was rejected ({total.error_count} in all); the first"
                    raise _summed_up(summary, *_reject_at(rejects, 0))
        if failure is not None:
            raise failure
        if len(reports) < len(self._shards):
            raise TamisError("a shard had more rejects than max_errors, but not when it ran again")
        try:
            self._write(job, parts.source("rows", _filled(reports) or [0]), pipe.output)
        except CastError as error:
            if not (error.file or "").startswith(parts.place):
                raise
            # The part that it names is the driver's own, and is about to be removed.
            raise CastError(_described(error), column=str(error.column), hint=_ONE_TYPE) from None

    def _write(self, job: Job, rows: Pipeline, sink: Sink) -> None:
        with running({"threads": self._pipe.threads, "progress": False}) as run:
            job.on_cancel(run.cancel)
            rows._to_native().write(sink._to_native(), run)


def _filled(reports: list[PipeReport]) -> list[int]:
    """The shards that wrote rows. Any other has at most a guess at the columns that hooks make."""
    return [at for at, each in enumerate(reports) if each.success_count and not each.has_error]


def _clash_of_types(job: Job, parts: Parts, reports: list[PipeReport]) -> CastError | None:
    if len(filled := _filled(reports)) > 1:
        try:
            with running({"progress": False}) as run:
                job.on_cancel(run.cancel)
                parts.source("rows", filled)._to_native().schema(run)
        except CastError as clash:
            return clash
    return None


def _described(clash: CastError) -> str:
    return f"the workers gave column {clash.column!r} different types: it {clash.message}"


def _takes_rows_apart(stages: Stage) -> bool:
    """Whether they mean the same in each shard as in the whole.

    A limit counts rows. A stage on columns that user code has made takes their names, types and
    spellings from every row.
    """
    kinds = [kind for kind, _, _ in stages._specs]
    after_code = itertools.dropwhile(lambda kind: kind not in _MAKING_ROWS, kinds)
    return "limit" not in kinds and {*after_code} <= {*_MAKING_ROWS, "filter_with"}


def _check_wanted(job: Job) -> None:
    if job.cancelled:
        raise TamisError("the run was cancelled")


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


def _pickled(pipe: Pipe) -> bytes | None:
    """The pipe without its sinks, or None if only this process can read its input."""
    source = pipe.input._source
    if _is_bound_here(source):
        return None
    required("cloudpickle", "etl")
    sent = copy.copy(pipe)
    sent.output, sent.error_output = Sink(), None
    try:
        return dumps(sent)
    except Exception as cause:
        try:
            dumps(source)
        except Exception:
            return None
        raise PlanError(
            f"the pipe cannot be sent to a worker: {cause}",
            hint="make connections, locks and files in a hook's setup(store), not before",
        ) from cause


def _is_bound_here(source: Source) -> bool:
    """Whether it can be read but once, or acknowledges rows that only the real sink makes safe."""
    if isinstance(source, FileSource) and hasattr(source, "_items"):
        return (
            not all(isinstance(item, str | bytes) for item in source._items)
            or any(map(is_of_this_process, source._paths()))
            # Asking the native module would open it, and lose what its writer sends.
            or any(Path(path).is_fifo() for path in source._paths() if "://" not in path)
            or _native.Input(source._items, source._given.get("storage_options") or {}).reads_once()
        )
    return "_opened" in vars(source) or type(source)._stop is not Source._stop
