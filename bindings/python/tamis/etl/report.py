"""The live report of a run in the background."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from enum import Enum
from typing import Any, NamedTuple

from tamis import _native
from tamis._job import Job
from tamis.errors import summary_of
from tamis.pipeline import Report

#: Values for the fields of a `Report`. Those left out are 0.
Counts = Mapping[str, int]


class InputFiles(NamedTuple):
    """What a `Report` has in `files` and `files_already_loaded`."""

    counts: Sequence[dict[str, Any]] = ()
    already_loaded: int = 0

    @staticmethod
    def of_run(run: _native.Run) -> InputFiles:
        report = Report(**run.counts())._with_files_of(run)
        return InputFiles(report.files, report.files_already_loaded)

    @staticmethod
    def of_pipes(reports: list[PipeReport]) -> InputFiles:
        counts = [file for report in reports for file in report._files.counts]
        return InputFiles(counts, sum(report._files.already_loaded for report in reports))

    @staticmethod
    def of_shards(reports: list[PipeReport]) -> InputFiles:
        """A shard counts its own rejects, but the rows from the start of the file."""
        files: dict[str, dict[str, Any]] = {}
        for part in InputFiles.of_pipes(reports).counts:
            whole = files.setdefault(part["name"], {**part, "rows_rejected": 0})
            whole["rows_read"] = max(whole["rows_read"], part["rows_read"])
            whole["rows_rejected"] += part["rows_rejected"]
        return InputFiles(list(files.values()))


class PipeStatus(str, Enum):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    #: Stopped by `shutdown()` or Ctrl-C.
    ABORTED = "aborted"


def summed(reports: Iterable[PipeReport]) -> Counts:
    counts = [report.counts for report in reports]
    return {name: sum(getattr(each, name) for each in counts) for name in Report._fields}


def summed_shards(reports: list[PipeReport]) -> Counts:
    """Each shard of an input passes over the same files."""
    skipped = max((report.counts.files_skipped for report in reports), default=0)
    return {**summed(reports), "files_skipped": skipped}


class PipeReport:
    """Where a run stands. It can be read from any thread while the run goes on."""

    def __init__(self, counts: Counts | None = None) -> None:
        self.status = PipeStatus.PENDING
        self._exception: BaseException | None = None
        self._job: Job | None = None
        self.start_time: datetime | None = None
        self.end_time: datetime | None = None
        self._counts: Counts | Callable[[], Counts] = dict(counts or {})
        #: Only set at the end, since there may be too many to copy whenever a count is asked for.
        self._files = InputFiles()
        self._began = self._seconds = 0.0

    @property
    def exception(self) -> BaseException | None:
        """What failed the run. Asking for it collects the failure, as `wait()` does."""
        if self._exception is not None and self._job is not None:
            self._job.collect()
        return self._exception

    @property
    def counts(self) -> Report:
        """Every count, as one consistent snapshot. Those by file come when the run ends."""
        latest = self._counts
        counts = latest() if callable(latest) else latest
        report = Report(*(counts.get(name, 0) for name in Report._fields))
        report.files, report.files_already_loaded = self._files
        began = self.start_time
        return report if began is None else report._timed(began.timestamp(), self.duration)

    def to_dict(self) -> dict[str, Any]:
        """`status`, `error`, and what `counts.to_dict()` has, as values that JSON has."""
        status, failure = self.status, self.exception
        error = None if failure is None else summary_of(failure)
        so_far = {"end_time": None} if status is PipeStatus.RUNNING else {}
        return {"status": status.value, "error": error, **self.counts.to_dict(), **so_far}

    @property
    def total_processed(self) -> int:
        """Successes and errors."""
        counts = self.counts
        return counts.rows_written + counts.rows_rejected

    @property
    def success_count(self) -> int:
        return self.counts.rows_written

    @property
    def error_count(self) -> int:
        return self.counts.rows_rejected

    @property
    def dropped_count(self) -> int:
        """Rows that hooks or the input's filters left out."""
        return self.counts.rows_filtered

    @property
    def added_count(self) -> int:
        """Rows that hooks or the input's stages made."""
        return self.counts.rows_added

    @property
    def duration(self) -> float:
        """In seconds, so far."""
        return time.monotonic() - self._began if self.is_alive and self._began else self._seconds

    @property
    def items_per_second(self) -> float:
        seconds = self.duration
        return self.total_processed / seconds if seconds else 0.0

    @property
    def ram_bytes(self) -> int:
        """The peak memory of this process; 0 on Windows."""
        if sys.platform == "win32":
            return 0
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if sys.platform == "darwin" else peak * 1024

    @property
    def is_alive(self) -> bool:
        return self.status is PipeStatus.RUNNING

    @property
    def is_finished(self) -> bool:
        return self.status not in (PipeStatus.PENDING, PipeStatus.RUNNING)

    @property
    def has_error(self) -> bool:
        """Whether the run failed. Rejected rows alone do not fail it."""
        return self.status is PipeStatus.FAILED

    def __repr__(self) -> str:
        counts = self.counts
        return (
            f"PipeReport({self.status.value}: {counts.rows_written} succeeded,"
            f" {counts.rows_rejected} rejected, {counts.rows_filtered} dropped,"
            f" {counts.rows_added} added)"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_counts": self.counts._asdict(), "_job": None}

    def _begin(self) -> None:
        self._began, self.start_time = time.monotonic(), datetime.now()
        self.status = PipeStatus.RUNNING

    def _begin_with(self, job: Job) -> None:
        """Resets the report for a job that is about to start, and completes it when that ends."""

        def end() -> None:
            if job.was_cancelled:
                self._end(PipeStatus.ABORTED)
            elif job.failure is None:
                self._end(PipeStatus.COMPLETED)
            else:
                self._end(PipeStatus.FAILED, job.failure)

        self._job = job
        self._begin()
        job.on_end(end)

    def _follow(self, counts: Counts | Callable[[], Counts]) -> None:
        """Takes the counts, or a function that gives the latest ones."""
        self._counts = counts

    def _end(self, status: PipeStatus, exception: BaseException | None = None) -> None:
        self._counts = self.counts._asdict()
        self._seconds, self.end_time = self.duration, datetime.now()
        self._exception = exception
        self.status = status
