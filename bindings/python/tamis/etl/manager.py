"""Several pipes at once, or one pipe in shards, on the workers of an engine."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Iterable
from functools import partial

from tamis import _native
from tamis._job import Job, JobThread
from tamis._types import check_count
from tamis.errors import PlanError, wrong_type
from tamis.etl.background import BackgroundRun
from tamis.etl.engines import Engine, MultiProcessEngine, cores
from tamis.etl.pipe import Pipe
from tamis.etl.report import InputFiles, PipeReport, summed
from tamis.etl.sharded import ShardedRun
from tamis.etl.task import file_sizes
from tamis.file_sources import FileSource
from tamis.sinks import FileSink, Sink
from tamis.source import Source


class PipeManager(BackgroundRun):
    """Runs each pipe on a worker. It is started, awaited and stopped as a `Pipe` is.

    Each pipe succeeds or fails alone. When all have ended, the first failure is raised.

    Args:
        engine: By default, a `MultiProcessEngine`.
        workers: The most pipes that run at once. By default one for each core, or as many as a
            cluster has room for.
    """

    def __init__(
        self, pipes: Iterable[Pipe], engine: Engine | None = None, *, workers: int | None = None
    ) -> None:
        check_count("workers", workers, least=1)
        if isinstance(pipes, Pipe):
            raise TypeError("PipeManager takes a list of pipes; parallelize_pipe takes one")
        self.pipes = list(pipes)
        for pipe in self.pipes:
            if not isinstance(pipe, Pipe):
                raise wrong_type("PipeManager takes Pipes", pipe)
        if not self.pipes:
            raise PlanError("PipeManager needs at least one pipe")
        if not isinstance(engine, Engine | None):
            raise wrong_type("engine takes an instance, such as RayEngine()", engine)
        _check_distinct_sinks(self.pipes)
        _check_independent(self.pipes)
        self.engine = engine or MultiProcessEngine()
        self._most_pipes, self._shards = workers, 1
        self._runs: list[ShardedRun] = []
        self._pipe_reports = [PipeReport() for _ in self.pipes]

    @classmethod
    def parallelize_pipe(
        cls, pipe: Pipe, workers: int | None = None, engine: Engine | None = None
    ) -> PipeManager:
        """Cuts the pipe's input into at most `workers` shards, by default one for each core.

        Output, order, rejects and counts are those of `pipe.run()`. A hook that keeps state is an
        error, unless it has `per_worker = True`.
        """
        check_count("workers", workers, least=1)
        manager = cls([pipe], engine)
        manager._shards = workers or cores()
        return manager

    @property
    def pipe_count(self) -> int:
        return len(self.pipes)

    @property
    def pipe_reports(self) -> list[PipeReport]:
        """A live report of each pipe. `report` is their sum."""
        return list(self._pipe_reports)

    def get_pipe_report(self, index: int) -> PipeReport:
        return self._pipe_reports[index]

    @property
    def worker_reports(self) -> list[PipeReport]:
        """A live report of each worker that has been started, in the order of the input."""
        return [report for run in self._runs for report in run.worker_reports]

    def __repr__(self) -> str:
        return f"PipeManager({self.pipes!r}, {self.engine!r})"

    def _new_job(self) -> Job:
        runs = [ShardedRun(pipe, self.engine, self._shards) for pipe in self.pipes]
        self.engine._acquire(min(self._max_workers(), cores()))
        try:
            for run in runs:
                run.choose_storage()
        except BaseException:
            self.engine.__exit__()
            raise
        self._runs = runs
        if self._job is not None:
            self._pipe_reports = [PipeReport() for _ in runs]
        job = Job()
        # Each IterSink ends with its own pipe, so that they can be iterated in turn.
        for pipe, report in zip(self.pipes, self._pipe_reports, strict=True):
            report._begin_with(pipe._job_within(job))
        return job

    def _max_workers(self) -> int:
        """The most workers at one time."""
        pipes = self._most_pipes or (cores() if self.engine.is_local else len(self.pipes))
        return min(pipes, len(self.pipes)) * self._shards

    def _work(self, job: Job, report: PipeReport) -> None:
        reports = self.pipe_reports
        report._follow(lambda: summed(reports))
        try:
            self._run_pipes(job)
        finally:
            report._files = InputFiles.of_pipes(reports)
            self.engine.__exit__()
        # A real failure outranks a cancellation.
        for child in sorted(job.children, key=lambda child: child.was_cancelled):
            if child.failure is not None:
                raise child.failure

    def _run_pipes(self, job: Job) -> None:
        max_workers = self._max_workers()
        turn = threading.Semaphore(max_workers // self._shards)
        threads = self.engine._threads_each(max_workers)
        calls = [
            partial(child.run_here, partial(run.work, child, report, threads, turn))
            for child, run, report in zip(job.children, self._runs, self._pipe_reports, strict=True)
        ]
        others = [JobThread(call) for call in calls[1:]]
        for thread in others:
            thread.start()
        calls[0]()
        for thread in others:
            thread.join()

    def _sources(self) -> list[Source]:
        return [source for pipe in self.pipes for source in pipe._sources()]

    def _sinks_by_pipe(self) -> list[tuple[Sink, Sink | None]]:
        return [(pipe.output, pipe.error_output) for pipe in self.pipes]

    def _reports(self) -> list[PipeReport]:
        return self.pipe_reports


def _check_distinct_sinks(pipes: list[Pipe]) -> None:
    """Two pipes with one file would each replace the other's rows."""
    sinks = [
        sink for pipe in pipes for sink in (pipe.output, pipe.error_output) if sink is not None
    ]
    for one, other in itertools.combinations(sinks, 2):
        try:
            one._check_distinct_from(other)
        except PlanError:
            raise PlanError(
                f"two pipes cannot both write to {one!r}",
                hint="give each its own, or give one pipe a list of files",
            ) from None


def _check_independent(pipes: list[Pipe]) -> None:
    """Pipes run at once, so one that reads another's output would get an older file, or none."""
    outputs = [
        (pipe, sink._path, os.path.realpath(sink._path), sink._to_native())
        for pipe in pipes
        for sink in (pipe.output, pipe.error_output)
        if isinstance(sink, FileSink) and isinstance(sink._path, str)
    ]
    for reader in pipes if len(pipes) > 1 else ():
        source = reader.input._source
        patterns = source._paths()
        existing = {os.path.realpath(path) for path in (*patterns, *file_sizes(patterns))}
        for writer, path, real_path, sink in outputs:
            is_matched = isinstance(source, FileSource) and sink.is_matched_by(source._input())
            if writer is not reader and (real_path in existing or is_matched):
                raise PlanError(
                    f"one pipe reads {_native.Location(path)}, which another writes",
                    hint="a manager's pipes run at once; run these one after the other",
                )
