"""The driver's side of one pipe: launching its workers, watching them and stopping them."""

from __future__ import annotations

import os
import pickle
import sys
import time
from collections import ChainMap
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from typing import Any

from tamis._job import Job
from tamis.errors import PlanError, TamisError
from tamis.etl.engines import Engine, Worker
from tamis.etl.parts import STORAGE_HINT, Parts, Storage, temporary_parts
from tamis.etl.pipe import Pipe
from tamis.etl.report import InputFiles, PipeReport, PipeStatus, summed_shards
from tamis.etl.results import Results, exceeds_max_errors
from tamis.etl.sharding import is_large, pickled_pipe
from tamis.etl.task import CallSpec, Setting, TaskSpec, TaskStatus, file_sizes
from tamis.source import Source
from tamis.splitting.cutting import Tasks, cut
from tamis.splitting.portable import dumps, unpack_error
from tamis.validation.mixed import Sighting, check_distinct

_POLL_SECONDS = 0.01
#: How long cancelled workers are given to tear their hooks down.
_CANCEL_SECONDS = 0.7


class _Shard:
    """A worker, and what the driver knows of it."""

    def __init__(self, worker: Worker) -> None:
        self._worker: Worker | None = worker
        self._cancelled = False
        self.report = PipeReport()
        self.report._begin()
        self.sightings: dict[Sighting, str] = {}
        self.result: object = None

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
        status: TaskStatus = pickle.loads(pickled)
        self.report._follow(status.counts)
        self.report._files = status.files
        if status.finished and self._cancelled:
            self.close()
        elif status.finished and status.failure:
            self._end(PipeStatus.FAILED, unpack_error(status.failure))
        elif status.finished:
            self.sightings, self.result = status.sightings or {}, status.result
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
        self._pickled = pickled_pipe(pipe)
        self._folder = os.getcwd()
        self._storage: Storage | None = None
        self._shards: list[_Shard] = []

    @property
    def worker_reports(self) -> list[PipeReport]:
        return [shard.report for shard in self._shards]

    def choose_storage(self) -> None:
        """The engine must be connected."""
        pipe, engine = self._pipe, self._engine
        beside = filter(None, map(Storage.beside, (pipe.output, pipe.error_output)))
        usable = (storage for storage in beside if not (storage.is_url and engine.is_local))
        self._storage = engine._storage or next(usable, None)
        if self._storage is None and self._pickled is not None and not engine.is_local:
            raise PlanError(
                f"the workers of {engine!r} have nowhere to put their results, since the output"
                " is not a file",
                hint=STORAGE_HINT,
            )

    def work(
        self, job: Job, report: PipeReport, threads: int, turn: AbstractContextManager[object]
    ) -> None:
        """The workers run inside `turn`, each on `threads` unless the pipe says otherwise."""
        if self._pickled is None:
            self._pipe._work(job, report)
            return
        pipe, threads = self._pipe, self._pipe.threads or threads
        setting = self._setting()
        tasks = Tasks(map, pipe.error_output is not None, pipe.threads, job.running)
        if self._workers > 1 and is_large(pipe.input._source):
            tasks = tasks._replace(map=partial(self._map, job, setting, threads), threads=threads)
        with ExitStack() as stack:
            # A database is let go before the commit, which may write to it.
            with cut(pipe._pipeline(), self._workers, tasks, lasting=False) as sources:
                parts = stack.enter_context(temporary_parts(self._storage, len(sources)))
                report._follow(lambda: summed_shards(self.worker_reports))
                with turn:
                    try:
                        self._launch(job, setting, sources, parts, threads)
                        last = self._watch(job)
                    finally:
                        _stop(self._shards)
                        report._files = InputFiles.of_shards(self.worker_reports)
            check_distinct(ChainMap(*(shard.sightings for shard in self._shards[: last + 1])))
            results = Results(self._pipe, job, parts, self.worker_reports[: last + 1])
            results.commit(sources, report)

    def _setting(self) -> Setting:
        patterns = [] if self._engine.is_local else self._pipe.input._source._paths()
        import_path = [os.path.abspath(entry) for entry in sys.path]
        return Setting(self._folder, import_path, patterns, file_sizes(patterns))

    def _map(
        self,
        job: Job,
        setting: Setting,
        threads: int,
        function: Callable[[Any], Any],
        items: list[Any],
    ) -> list[Any]:
        """Calls the function for each item on a worker of its own."""
        calls: list[_Shard] = []
        try:
            for item in items:
                job.raise_if_cancelled()
                spec = CallSpec(setting, dumps(partial(function, item)))
                calls.append(_Shard(self._engine.launch(pickle.dumps(spec), threads)))
            while any(call.report.is_alive for call in calls):
                job.raise_if_cancelled()
                time.sleep(_POLL_SECONDS)
                for call in calls:
                    call.update()
                    if call.report.exception is not None:
                        raise call.report.exception
        finally:
            _stop(calls)
        return [call.result for call in calls]

    def _launch(
        self, job: Job, setting: Setting, sources: list[Source], parts: Parts, threads: int
    ) -> None:
        assert self._pickled is not None
        for number, source in enumerate(sources):
            job.raise_if_cancelled()
            spec = TaskSpec(
                setting=setting,
                pipe=self._pickled,
                source=dumps(None if source is self._pipe.input._source else source),
                number=number,
                is_one_of_several=len(sources) > 1,
                threads=threads,
                has_rejects=self._pipe.error_output is not None,
                parts=parts,
            )
            self._shards.append(_Shard(self._engine.launch(pickle.dumps(spec), threads)))

    def _watch(self, job: Job) -> int:
        """Waits for the shards up to the first that fails the run, and gives the last's number."""
        last = len(self._shards) - 1
        while True:
            job.raise_if_cancelled()
            rejected = 0
            for number, shard in enumerate(self._shards[: last + 1]):
                shard.update()
                rejected += shard.report.error_count
                if shard.report.has_error or exceeds_max_errors(self._pipe, rejected):
                    last = number
                    break
            for shard in self._shards[last + 1 :]:
                shard.wind_down()
            if all(report.is_finished for report in self.worker_reports[: last + 1]):
                return last
            time.sleep(_POLL_SECONDS)


def _stop(shards: list[_Shard]) -> None:
    deadline = time.monotonic() + _CANCEL_SECONDS
    while any(shard.report.is_alive for shard in shards) and time.monotonic() < deadline:
        for shard in shards:
            shard.wind_down()
        time.sleep(_POLL_SECONDS)
    for shard in shards:
        shard.close()
