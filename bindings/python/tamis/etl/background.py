"""Work on a thread of its own: starting it, waiting for it and stopping it."""

from __future__ import annotations

import math
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tamis import _native
from tamis.errors import CancelledError, PlanError, SinkError
from tamis.etl.iter_sink import PIPE_THREAD, POLL_SECONDS, IterSink
from tamis.etl.report import PipeReport, PipeStatus
from tamis.pipeline import RunOptions, running
from tamis.sinks import Sink
from tamis.source import Source

if TYPE_CHECKING:
    from typing_extensions import Self

_UPDATE_SECONDS = 1.0


class Job:
    """One run."""

    def __init__(self, report: PipeReport | None = None) -> None:
        self.report = report or PipeReport()
        self.done = threading.Event()
        self.cancelled = False
        #: Whether the user has asked for it to stop, and so expects fewer rows.
        self.shut_down = False
        #: Whether its outcome has been given to the user.
        self.collected = False
        #: Its failure, until that has been raised to the user.
        self.untold: list[str] = []
        self._cancels: list[Callable[[], object]] = []

    def on_cancel(self, cancel: Callable[[], object]) -> None:
        """`cancel` may be called more than once, from any thread."""
        self._cancels.append(cancel)
        if self.cancelled:
            cancel()

    def cancel(self) -> None:
        self.cancelled = True
        for cancel in self._cancels[:]:
            cancel()

    def check_wanted(self) -> None:
        if self.cancelled:
            raise CancelledError("the run was cancelled")

    @contextmanager
    def running(self, options: RunOptions) -> Iterator[_native.Run]:
        """A native run that shows no progress, and is cancelled with this one."""
        with running({**options, "progress": False}) as run:
            self.on_cancel(run.cancel)
            yield run

    def carry_out(self, work: Callable[[Job], object], iterated: list[IterSink]) -> None:
        status, failure = PipeStatus.COMPLETED, None
        try:
            work(self)
        except BaseException as error:
            # A real fault on the way out, such as a failed teardown, is still a failure.
            stopped = self.cancelled and isinstance(error, CancelledError)
            status, failure = (PipeStatus.ABORTED, None) if stopped else (PipeStatus.FAILED, error)
        self.report._end(status, failure)
        self._cancels.clear()
        # An IterSink raises it to whoever iterates.
        if failure is not None and not iterated:
            self.untold.append(f"{type(failure).__name__}: {failure}")
        if status is PipeStatus.ABORTED and not self.shut_down:
            failure = SinkError(
                "the run was stopped before its last row",
                hint="iterate an IterSink inside the `with` block",
            )
        for sink in iterated:
            sink._end(failure, stopped=status is PipeStatus.ABORTED)
        self.done.set()


def _tell(failures: list[str]) -> None:
    for failure in failures:
        print(f"tamis: a run failed, and nothing waited for it: {failure}", file=sys.stderr)


class Background:
    """What `Pipe` and `PipeManager` share. A subclass implements `_work`."""

    _job: Job | None = None
    _report: PipeReport | None = None
    _entered = False

    def _work(self, job: Job) -> None:
        """Does everything, keeping `job.report` up to date.

        Once `job` is cancelled, it raises a plain `TamisError` with no cause.
        """
        raise NotImplementedError

    def _prepare(self) -> None:
        """Raises, in the caller's thread, for what is wrong from the start."""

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
        return self._job is not None and not self._job.done.is_set()

    def start(self, wait: bool = False) -> None:
        """Begins a run in the background."""
        if self.is_running or self._entered:
            raise PlanError(f"this {type(self).__name__} has been started", hint="call wait()")
        self._prepare()
        job = self._job = Job(self.report if self._job is None else None)
        self._report = job.report
        weakref.finalize(job, _tell, job.untold)
        iterated = self._iterated()
        for sink in iterated:
            sink._begin(job.cancel)
            job.on_cancel(sink._release)
        for sinks in self._sinks_by_pipe():
            fellows = [sink for sink in sinks if isinstance(sink, IterSink)]
            for sink in fellows:
                sink._fellows = [other for other in fellows if other is not sink]
        job.report._begin()
        # Not a daemon, so that a script which ends without waiting still gets its output.
        threading.Thread(
            target=job.carry_out, args=(self._work, iterated), name=PIPE_THREAD
        ).start()
        if wait:
            self.wait()

    def wait(self, timeout: float | None = None) -> bool:
        """True once the run is over, False if `timeout` seconds pass first. A failed run raises."""
        return self._wait(timeout, None)

    def run(self, *, on_report_update: Callable[[PipeReport], object] | None = None) -> PipeReport:
        """Starts, unless a run is under way, and waits. A failed run raises.

        `on_report_update` is called with the report every second, and at the end.
        """
        if self._job is None or (self._job.collected and not self._entered):
            self.start()
        self._wait(None, on_report_update)
        return self.report

    def shutdown(self, timeout: float = 5.0) -> bool:
        """Stops the run and leaves the output as it was. Says whether it has stopped.

        An endless source is first given `timeout` seconds to end in good order, which keeps all
        that has been read. A run that fails meanwhile raises.
        """
        job = self._job
        if job is None or job.done.is_set():
            return True
        job.shut_down = True
        self._stop_sources(job, timeout)
        job.cancel()
        return job.done.wait(timeout) and self.wait()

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
        for sink in self._iterated():
            sink._release()
        self._stop_sources(job, math.inf)
        if job.collected:
            return
        self.wait()
        if job.report.status is PipeStatus.ABORTED and not job.shut_down:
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
        of_a_run = ("_job", "_report", "_entered")
        return {name: value for name, value in vars(self).items() if name not in of_a_run}

    def _iterated(self) -> list[IterSink]:
        pairs = self._sinks_by_pipe()
        return [sink for pair in pairs for sink in pair if isinstance(sink, IterSink)]

    def _stop_sources(self, job: Job, timeout: float) -> None:
        """Asks any endless sources to end, and waits for the run to."""
        endless = [source for source in self._sources() if source._endless]
        deadline = time.monotonic() + timeout
        try:
            while endless and not job.done.is_set() and time.monotonic() < deadline:
                # Again and again, since a source may not have begun to read.
                for source in endless:
                    source._stop()
                job.done.wait(POLL_SECONDS)
        except BaseException:
            job.cancel()
            raise

    def _wait(self, timeout: float | None, update: Callable[[PipeReport], object] | None) -> bool:
        job = self._job
        if job is None:
            raise PlanError(f"this {type(self).__name__} has not been started", hint="call run()")
        now = time.monotonic()
        deadline, due = now + (math.inf if timeout is None else timeout), now + _UPDATE_SECONDS
        try:
            while not job.done.wait(min(POLL_SECONDS, max(deadline - now, 0))):
                if (now := time.monotonic()) >= deadline:
                    return False
                if timeout is None:
                    for sink in self._iterated():
                        sink._check_drainable()
                if update and now >= due:
                    update(job.report)
                    due = now + _UPDATE_SECONDS
        except BaseException:
            job.collected = True
            job.cancel()
            job.done.wait(_UPDATE_SECONDS)
            raise
        job.collected = True
        job.untold.clear()
        if update:
            update(job.report)
        if job.report.exception is not None:
            raise job.report.exception
        return True
