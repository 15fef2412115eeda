"""Streams that are running: each has a thread, a runtime that owns it, and a handle."""

from __future__ import annotations

import atexit
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic

from tamis import _arrow, _native
from tamis.errors import CancelledError
from tamis.stream._arguments import count
from tamis.stream._types import Result
from tamis.stream._wiring import Node, Wiring
from tamis.stream.errors import BuildError, StreamError, restated

if TYPE_CHECKING:
    from typing_extensions import Self

# A wait is cut into slices, since not every platform interrupts one for Ctrl-C.
_SLICE_SECONDS = 0.1
# Native work stops well within these. They only run out when the user's code is blocked.
_INTERRUPT_GRACE_SECONDS = 0.5
_SHUTDOWN_GRACE_SECONDS = 5.0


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


class Job:
    """One run of a closed graph."""

    def __init__(self, wiring: Wiring, threads: int | None, metered: bool) -> None:
        self.results: tuple[Any, ...] = ()
        self.metrics: list[dict[str, int]] = []
        self.done = threading.Event()
        self._error: BaseException | None = None
        self._cancelled: str | None = None
        self._writes = any(node.kind == "write" for node in wiring.nodes)
        #: Whether the user knows of any failure, or can still learn of it.
        self._is_seen, self._has_handle = False, True
        self._warning_lock = threading.Lock()
        self._run = _native.Run(threads, True, None, None, None)
        # A daemon, since other threads are joined before the exit handler could cancel them.
        self._thread = threading.Thread(
            target=self._work, args=(wiring, metered), name="tamis-stream", daemon=True
        )

    def start(self) -> None:
        self._thread.start()

    def is_running(self) -> bool:
        """False in a forked child too, where the thread does not exist."""
        return not self.done.is_set() and self._thread.is_alive()

    def _work(self, wiring: Wiring, metered: bool) -> None:
        try:
            graph = _native.Graph(list(map(_native_node, wiring.nodes)), wiring.native_edges())
            results, self.metrics = graph.run(self._run, metered)
            self.results = tuple(_result(wiring.nodes[at], results[at]) for at in wiring.sinks())
        except BaseException as error:
            self._error = self._explained(error)
        try:
            self._warn_if_unseen()
        finally:
            self.done.set()

    def _explained(self, error: BaseException) -> BaseException:
        if not isinstance(error, Exception):
            return error
        failure = restated(StreamError, error)
        if self._cancelled is None or not isinstance(error, CancelledError):
            return failure
        self._is_seen |= not self._writes
        return StreamError(self._cancelled + ", and its output was discarded" * self._writes)

    def cancel(self, reason: str, on_purpose: bool) -> None:
        if self.is_running():
            self._cancelled = self._cancelled or reason
            self._is_seen |= on_purpose
            self._run.cancel()

    def wait(self, timeout: float | None) -> bool:
        """Whether it ended in time. Ctrl-C cancels it."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        try:
            while self.is_running() and (left := deadline - time.monotonic()) > 0:
                self.done.wait(min(left, _SLICE_SECONDS))
        except KeyboardInterrupt:
            self.cancel("the stream was interrupted", on_purpose=True)
            self.done.wait(_INTERRUPT_GRACE_SECONDS)
            raise
        return not self.is_running()

    def raise_failure(self) -> None:
        self._is_seen = True
        if not self.done.is_set():
            raise StreamError("the stream runs in the process that this one was forked from")
        if self._error is not None:
            raise self._error

    def lose_handle(self) -> None:
        self._has_handle = False
        self._warn_if_unseen()

    def _warn_if_unseen(self) -> None:
        if self._error is None or self._has_handle or self._is_seen:
            return
        # Never released: the thread and the handle may both get here.
        if self._warning_lock.acquire(blocking=False):
            message = f"nothing waited for a stream that failed: {self._error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)


class StreamCompletion(Generic[Result]):
    """The handle of a running stream. A failure that nothing waits for becomes a warning."""

    def __init__(self, job: Job, pick: Callable[[tuple[Any, ...]], Result]) -> None:
        self._job = job
        self._pick = pick
        self._unclaimed = threading.Lock()

    def __del__(self) -> None:
        self._job.lose_handle()

    def wait(self, timeout: float | None = None) -> Result:
        """The sink's result, once. After a `TimeoutError` the stream runs on and can be awaited."""
        if not self._job.wait(timeout):
            raise TimeoutError(f"the stream is still running after {timeout} seconds")
        if not self._unclaimed.acquire(blocking=False):
            raise BuildError("wait() gives a stream's result only once", hint="run it again")
        self._job.raise_failure()
        return self._pick(self._job.results)

    def results(self) -> tuple[Any, ...]:
        """Waits, and gives the result of every sink, inside graphs too, in the order added."""
        self._job.wait(None)
        self._job.raise_failure()
        return self._job.results

    def cancel(self) -> None:
        """Stops every branch and aborts every output, unless the stream has already ended."""
        self._job.cancel("the stream was cancelled", on_purpose=True)

    def done(self) -> bool:
        return self._job.done.is_set()

    def __repr__(self) -> str:
        return f"<StreamCompletion: {'done' if self.done() else 'running'}>"


#: A job lives as long as its thread or its handle.
_JOBS: weakref.WeakSet[Job] = weakref.WeakSet()
_JOBS_LOCK = threading.RLock()


class Runtime:
    """Owns the streams that run on it. Leaving its `with` block cancels those still running.

    `threads` is the most that one scan uses; by default, one for each core.
    """

    def __init__(self, threads: int | None = None) -> None:
        self._threads = None if threads is None else count("threads", threads, least=1)
        self._jobs: weakref.WeakSet[Job] = weakref.WeakSet()
        self._is_shutdown = False

    def _start(self, wiring: Wiring, metered: bool = False) -> Job:
        job = Job(wiring, self._threads, metered)
        with _JOBS_LOCK:
            if self._is_shutdown:
                raise StreamError("the runtime has been shut down")
            self._jobs.add(job)
            _JOBS.add(job)
            job.start()
        return job

    def shutdown(self) -> None:
        """Cancels the streams that are running, and waits for them to stop."""
        self._is_shutdown = True
        _stop(self._jobs, "the runtime was shut down before the stream ended")

    close = shutdown

    def is_shutdown(self) -> bool:
        return self._is_shutdown

    def active_streams(self) -> int:
        return len(_running(self._jobs))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()


Materializer = Runtime


def _running(jobs: Iterable[Job]) -> list[Job]:
    with _JOBS_LOCK:
        return [job for job in jobs if job.is_running()]


def _stop(jobs: Iterable[Job], reason: str) -> None:
    running = _running(jobs)
    for job in running:
        job.cancel(reason, on_purpose=False)
    deadline = time.monotonic() + _SHUTDOWN_GRACE_SECONDS
    for job in running:
        job.wait(deadline - time.monotonic())


@atexit.register
def _stop_all() -> None:
    _stop(_JOBS, "the program ended before the stream did")
    for job in list(_JOBS):
        job.lose_handle()
