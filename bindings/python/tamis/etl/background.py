"""Starting, awaiting and stopping a `Pipe` or a `PipeManager`."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from tamis._job import Job
from tamis.errors import PlanError, SinkError
from tamis.etl.report import PipeReport, PipeStatus
from tamis.iter_sink import IterSink
from tamis.sinks import Sink
from tamis.source import Source

if TYPE_CHECKING:
    from typing_extensions import Self

_UPDATE_SECONDS = 1.0


class BackgroundRun:
    """What `Pipe` and `PipeManager` share. A subclass implements `_new_job` and `_work`."""

    _job: Job | None = None
    _report: PipeReport | None = None
    _entered = False
    #: Whether the user has waited for the latest run, and whether they have asked it to stop.
    _awaited = _shut_down = False

    def _new_job(self) -> Job:
        """Raises, in the caller's thread, for a mistake that can be seen before the start."""
        raise NotImplementedError

    def _work(self, job: Job, report: PipeReport) -> None:
        """Does everything, keeping `report` up to date."""
        raise NotImplementedError

    def _subject(self) -> str:
        """What the log calls it."""
        pairs = zip(self._sources(), self._sinks_by_pipe(), strict=True)
        return ", ".join(f"{source!r} to {output!r}" for source, (output, _) in pairs)

    def _sources(self) -> Iterable[Source]:
        return ()

    def _sinks_by_pipe(self) -> list[tuple[Sink, Sink | None]]:
        """Each pipe's output and error output."""
        return []

    @property
    def report(self) -> PipeReport:
        """The latest run's report, which is live."""
        if self._report is None:
            self._report = PipeReport()
        return self._report

    @property
    def is_running(self) -> bool:
        return self._job is not None and self._job.is_running

    def start(self, wait: bool = False) -> None:
        """Begins a run in the background."""
        if self.is_running or self._entered:
            raise PlanError(f"this {type(self).__name__} has been started", hint="call wait()")
        job = self._new_job()
        report = self.report if self._job is None else PipeReport()
        self._job, self._report, self._awaited, self._shut_down = job, report, False, False
        report._begin_with(job)
        job.start(lambda: self._work(job, report), self._subject, lambda: report.counts._asdict())
        if wait:
            self.wait()

    def wait(self, timeout: float | None = None) -> bool:
        """True once the run is over, False if `timeout` seconds pass first. A failed run raises."""
        return self._wait(timeout, None)

    def run(self, *, on_report_update: Callable[[PipeReport], object] | None = None) -> PipeReport:
        """Starts, unless a run is under way, and waits. A failed run raises.

        `on_report_update` is called with the report every second, and at the end.
        """
        if self._job is None or (self._awaited and not self._entered):
            self.start()
        self._wait(None, on_report_update)
        return self.report

    def shutdown(self, timeout: float = 5.0) -> bool:
        """Stops the run and leaves the output as it was. Says whether it has stopped.

        An endless source is first given `timeout` seconds to end in good order, which keeps all
        that has been read. A run that fails meanwhile raises.
        """
        job = self._job
        if job is None or not job.is_running:
            return True
        self._shut_down = True
        for sink in self._iter_sinks():
            sink._is_shut_down = True
        self._stop_sources(job, timeout)
        job.cancel()
        return self.wait(timeout)

    def __enter__(self) -> Self:
        if not self.is_running:
            self.start()
        self._entered = True
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Waits for the run; but stops it after an exception, or if it would never end."""
        self._entered = False
        job = self._job
        assert job is not None
        if kind is not None:
            job.cancel()
            job.done.wait()
            return
        for sink in self._iter_sinks():
            sink._release()
        self._stop_sources(job, None)
        if self._awaited:
            return
        self.wait()
        if job.was_cancelled and not self._shut_down:
            self._check_written()

    def _check_written(self) -> None:
        """Leaving an IterSink early gives up its own rows, but must not lose a file in silence."""
        for (output, _), report in zip(self._sinks_by_pipe(), self._reports(), strict=True):
            if report.status is PipeStatus.ABORTED and not isinstance(output, IterSink):
                raise SinkError(
                    f"{output!r} was not written, since the block ended with an IterSink full",
                    hint="iterate the IterSink to its end inside the block, or call shutdown()",
                )

    def _reports(self) -> list[PipeReport]:
        """One for each pipe."""
        return [self.report]

    def __getstate__(self) -> dict[str, Any]:
        of_a_run = ("_job", "_report", "_entered", "_awaited", "_shut_down")
        return {name: value for name, value in vars(self).items() if name not in of_a_run}

    def _iter_sinks(self) -> list[IterSink]:
        pairs = self._sinks_by_pipe()
        return [sink for pair in pairs for sink in pair if isinstance(sink, IterSink)]

    def _stop_sources(self, job: Job, timeout: float | None) -> None:
        """Asks any endless sources to end, and waits for the run to."""
        endless = [source for source in self._sources() if source._endless]

        def stop() -> None:
            for source in endless:
                source._stop()

        if endless:
            # Repeatedly, since a source may not have begun to read.
            job.wait(timeout, stop)

    def _wait(self, timeout: float | None, update: Callable[[PipeReport], object] | None) -> bool:
        job, report = self._job, self.report
        if job is None:
            raise PlanError(f"this {type(self).__name__} has not been started", hint="call run()")
        due = time.monotonic() + _UPDATE_SECONDS

        def update_when_due() -> None:
            nonlocal due
            if update and time.monotonic() >= due:
                due = time.monotonic() + _UPDATE_SECONDS
                update(report)

        try:
            if not job.wait(timeout, update_when_due):
                return False
        except BaseException:
            self._awaited = True
            raise
        if not job.done.is_set():
            raise PlanError("the run is in the process that this one was forked from")
        self._awaited = True
        failure = job.collect()
        if update:
            update(report)
        if failure is not None and not job.was_cancelled:
            raise failure
        return True
