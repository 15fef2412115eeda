"""Streams that are running: each is a job, with a runtime that owns it and a handle."""

from __future__ import annotations

import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, get_args

from tamis import _arrow, _native
from tamis._job import Job
from tamis._types import check_keywords
from tamis.iter_sink import IterSink, attach_iter_sinks
from tamis.pipeline import RunOptions, running
from tamis.stream import report
from tamis.stream._arguments import check_choice, checked_count
from tamis.stream._checks import check_rejects
from tamis.stream._types import MetricsLevel, Result, StreamOptions
from tamis.stream._wiring import Node, Wiring
from tamis.stream.errors import BuildError, StreamError, stream_error

if TYPE_CHECKING:
    from typing_extensions import Self

#: A cancelled stream ends well within this, unless the user's code is blocked.
_SHUTDOWN_SECONDS = 5.0


@dataclass(frozen=True)
class NotUsed:
    """The result of a part of a stream that has none."""


def _native_node(node: Node) -> tuple[str, Any, dict[str, Any]]:
    is_wrapped = node.kind in ("pipeline", "write")
    return node.kind, node.subject._to_native() if is_wrapped else node.subject, dict(node.options)


def _result(node: Node, native: Any) -> Any:
    if node.kind == "table":
        return _arrow.table(native)
    return NotUsed() if node.kind == "ignore" else native


class StreamCompletion(Generic[Result]):
    """The handle of a running stream. A failure that nothing waits for fails the program."""

    def __init__(
        self,
        job: Job,
        wiring: Wiring,
        pick: Callable[[tuple[Any, ...]], Result],
        level: MetricsLevel,
    ) -> None:
        self._job, self._wiring, self._pick, self._level = job, wiring, pick, level
        self._results: tuple[Any, ...] = ()
        self._measures: list[dict[str, int]] = []
        #: Taken by the one call of `wait` that gets the result.
        self._result_taken = threading.Lock()

    def wait(self, timeout: float | None = None) -> Result:
        """The sink's result, once. After a `TimeoutError` the stream runs on and can be awaited."""
        if not self._job.wait(timeout):
            raise TimeoutError(f"the stream is still running after {timeout} seconds")
        if not self._result_taken.acquire(blocking=False):
            raise BuildError("wait() gives a stream's result only once", hint="run it again")
        return self._pick(self.results())

    def results(self) -> tuple[Any, ...]:
        """Waits, and gives the result of every sink, inside graphs too, in the order added."""
        self._job.wait()
        if not self.done():
            raise StreamError("the stream runs in the process that this one was forked from")
        if (failure := self._job.collect()) is not None:
            raise stream_error(failure) if isinstance(failure, Exception) else failure
        return self._results

    def execution_report(self) -> report.ExecutionReport:
        """Waits, and reports on this run, with the metrics that its `metrics_level=` asked for."""
        output = self._pick(self.results())
        return report.with_metrics(self._wiring, self._level, self._measures, output)

    def cancel(self) -> None:
        """Stops every branch and aborts every output, unless the stream has already ended."""
        self._job.cancel()

    def done(self) -> bool:
        return self._job.done.is_set()

    def __repr__(self) -> str:
        return f"<StreamCompletion: {'done' if self.done() else 'running'}>"

    def _work(self, options: RunOptions) -> None:
        nodes = self._wiring.nodes
        with self._job.running(options) as run:
            graph = _native.Graph(list(map(_native_node, nodes)), self._wiring.native_edges())
            results, self._measures = graph.run(run, self._level != "off")
        self._results = tuple(_result(nodes[at], results[at]) for at in self._wiring.sinks())


class Runtime:
    """Owns the streams that run on it. Leaving its `with` block cancels those still running.

    `threads` is the most that one scan uses; by default, one for each core.
    """

    def __init__(self, threads: int | None = None) -> None:
        self._threads = None if threads is None else checked_count("threads", threads, least=1)
        self._jobs: weakref.WeakSet[Job] = weakref.WeakSet()
        self._lock = threading.RLock()
        self._is_shutdown = False

    def _start(
        self, wiring: Wiring, pick: Callable[[tuple[Any, ...]], Result], options: StreamOptions
    ) -> StreamCompletion[Result]:
        check_keywords("run", options, StreamOptions.__annotations__)
        level, rejects = options.get("metrics_level", "off"), options.get("rejects")
        check_choice("metrics_level", level, get_args(MetricsLevel))
        run_options: RunOptions = {
            "threads": self._threads,
            "rejects": rejects,
            "max_errors": options.get("max_errors"),
        }
        # A mistake in the options is raised here, and not on the job's thread.
        with running(run_options):
            if rejects is not None:
                check_rejects(wiring.nodes, rejects)
        outputs = [node.subject for node in wiring.nodes if node.kind == "write"]
        job = Job("stream", writes=not all(isinstance(sink, IterSink) for sink in outputs))
        completion = StreamCompletion(job, wiring, pick, level)
        with self._lock:
            if self._is_shutdown:
                raise StreamError("the runtime has been shut down")
            self._jobs.add(job)
            attach_iter_sinks(job, [*outputs, rejects])
            job.start(lambda: completion._work(run_options))
        return completion

    def shutdown(self) -> None:
        """Cancels the streams that are running, and waits for them to stop."""
        self._is_shutdown = True
        unfinished = self._running()
        for job in unfinished:
            job.cancel("the runtime was shut down before the stream ended", asked_for=False)
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        for job in unfinished:
            job.wait(deadline - time.monotonic())

    close = shutdown

    def is_shutdown(self) -> bool:
        return self._is_shutdown

    def active_streams(self) -> int:
        return len(self._running())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    def _running(self) -> list[Job]:
        with self._lock:
            return [job for job in self._jobs if job.is_running]


Materializer = Runtime


def run_for_report(
    wiring: Wiring, closed: Wiring, level: MetricsLevel, pick: Callable[[tuple[Any, ...]], Any]
) -> report.ExecutionReport:
    """Runs `closed`, and reports on its first nodes, which are those of `wiring`.

    The rows for an output are only counted, so that asking for a report never writes.
    """
    nodes = [
        node._replace(kind="count", subject=None) if node.kind == "write" else node
        for node in closed.nodes
    ]
    run = Runtime()._start(closed._replace(nodes=nodes), pick, {"metrics_level": level})
    output = run.wait()
    return report.with_metrics(wiring, level, run._measures, output)
