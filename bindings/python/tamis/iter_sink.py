"""A sink that is iterated while it is written."""

from __future__ import annotations

import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NoReturn

from tamis import _native
from tamis._job import POLL_SECONDS, Job, JobThread
from tamis._types import check_count
from tamis.errors import CancelledError, PlanError, SinkError
from tamis.sinks import Sink
from tamis.stages import Row

#: How long to wait for an unrelated thread, such as a notebook's own, before reporting a deadlock.
_PATIENCE_SECONDS = 5.0
_FULL = "the IterSink is full, and nothing is iterating it"


class IterSink(Sink):
    """Hands each row, as a dict, to whoever iterates it. The run waits while `queue_size` are held.

    Rows cannot be taken back, so if the run fails the iteration raises after the last of them.
    Threads that iterate it at once each get a share of the rows.
    """

    def __init__(self, queue_size: int = 1000) -> None:
        check_count("queue_size", queue_size, least=1)
        self._size = queue_size
        self._rows: deque[Row] = deque()
        self._changed = threading.Condition()
        self._has_writer = self._ended = self._released = self._cut_short = False
        #: Whether the user has stopped the run, and so expects fewer rows.
        self._is_shut_down = False
        self._failure: BaseException | None = None
        #: The latest stream or `Pipe` to write to it, and that one's other sinks of this kind.
        self._job: Job | None = None
        self._sibling_sinks: Sequence[IterSink] = ()
        #: Since when the run has waited for a reader, if it does.
        self._blocked_since: float | None = None
        #: The thread that last used each iterator.
        self._readers: weakref.WeakKeyDictionary[_Rows, threading.Thread]
        self._readers = weakref.WeakKeyDictionary()
        self._older_threads = weakref.WeakSet(threading.enumerate())

    def __iter__(self) -> Iterator[Row]:
        rows = _Rows(self)
        with self._changed:
            self._readers[rows] = threading.current_thread()
            if self._blocked_since is not None:
                self._blocked_since = time.monotonic()
        return rows

    def __repr__(self) -> str:
        return f"IterSink({self._size})"

    def __reduce__(self) -> tuple[type[IterSink], tuple[int]]:
        return type(self), (self._size,)

    def _attach(self, job: Job, others: Sequence[IterSink]) -> None:
        """Opens the sink for a job that is about to start, and closes it when that ends."""
        self._begin(job)
        self._sibling_sinks = [other for other in others if other is not self]
        job.on_cancel(self._release)
        job.on_end(lambda: self._end_with(job))
        job.while_awaited(self._check_writer_can_go_on)

    def _await_rows(self, reader: _Rows) -> bool:
        """False once no more will come."""
        since = time.monotonic()
        try:
            with self._changed:
                self._readers[reader] = threading.current_thread()
                self._changed.notify_all()
                while not self._rows and not self._ended:
                    self._check_reader_can_go_on(since)
                    self._changed.wait(POLL_SECONDS)
                if self._rows or not self._ended:
                    return True
        except KeyboardInterrupt:
            if self._job is not None:
                self._job.parent.cancel()
            raise
        if self._job is not None:
            self._job.collect()
        if self._failure is not None:
            raise self._failure
        return False

    def _await_reader(self) -> None:
        """Waits until every row has been taken."""
        with self._changed:
            self._blocked_since = time.monotonic()
            try:
                while self._rows:
                    if self._released or self._waits_for_this_thread():
                        self._give_up()
                    self._changed.wait(POLL_SECONDS)
            finally:
                self._blocked_since = None

    def _give_up(self) -> NoReturn:
        if self._job is None:
            raise PlanError(_FULL, hint="iterate it on another thread, or start() a Pipe")
        self._job.parent.cancel(_FULL, asked_for=False)
        raise CancelledError(_FULL)

    def _write(self, rows: list[Row]) -> None:
        done = 0
        while done < len(rows):
            if len(self._rows) >= self._size:
                self._await_reader()
            with self._changed:
                more = rows[done : done + self._size - len(self._rows)]
                self._rows.extend(more)
                self._changed.notify_all()
            done += len(more)

    def _begin(self, job: Job | None) -> None:
        with self._changed:
            if self._cut_short:
                # The new run gives these rows again.
                self._rows.clear()
            self._ended = self._released = self._cut_short = self._is_shut_down = False
            self._has_writer, self._failure, self._job = True, None, job

    def _end_with(self, job: Job) -> None:
        failure = job.failure
        if job.was_cancelled:
            hint = "iterate an IterSink to its end while the run goes on"
            stopped = SinkError("the run was stopped before its last row", hint=hint)
            failure = None if self._is_shut_down else stopped
        self._end(failure, cut_short=job.failure is not None)

    def _end(self, failure: BaseException | None, cut_short: bool) -> None:
        with self._changed:
            self._cut_short, self._sibling_sinks = cut_short, ()
            self._ended, self._has_writer, self._failure = True, False, failure
            self._changed.notify_all()

    def _release(self) -> None:
        """From now on, the run is stopped rather than kept waiting."""
        self._released = True

    def _no_other_thread_will_come(self, since: float) -> bool:
        """Whether no other thread can be expected to come to the sink.

        One can if it holds an iterator, is the main thread, or has been started since the sink was
        made and is not a daemon. Any other, such as the many of a notebook, is given some time.
        """
        this, main = threading.current_thread(), threading.main_thread()
        others = {each for each in threading.enumerate() if each is not this and each.is_alive()}
        if not main.is_alive():
            others = {each for each in others if not each.daemon}
        with self._changed:
            readers = set(self._readers.values())
        if main in others or others & readers:
            return False
        others = {each for each in others if not isinstance(each, JobThread)}
        if any(not each.daemon and each not in self._older_threads for each in others):
            return False
        return not others or time.monotonic() - since > _PATIENCE_SECONDS

    def _waits_for_this_thread(self) -> bool:
        """Whether the run is held up, and no other thread would take the rows."""
        since = self._blocked_since
        if since is None or not self._rows or self._released:
            return False
        return self._no_other_thread_will_come(since)

    def _check_writer_can_go_on(self) -> None:
        """Raises if the run waits for this thread, which waits for the run."""
        if self._waits_for_this_thread():
            raise PlanError(_FULL, hint="start the run, iterate the sink, and only then wait()")

    def _check_reader_can_go_on(self, since: float) -> None:
        """Raises if this thread would wait for rows for ever."""
        if not self._has_writer and self._no_other_thread_will_come(since):
            raise PlanError("nothing writes to this IterSink", hint="start the Pipe")
        if any(other._waits_for_this_thread() for other in self._sibling_sinks):
            raise PlanError(
                "the run's other IterSink is full, and nothing is iterating it",
                hint="iterate it on another thread, or give it a larger queue_size",
            )

    def _check_distinct_from(self, other: Sink | None) -> None:
        if other is self:
            raise PlanError("the output and the rejects cannot both go to one IterSink")

    def _to_native(self) -> _native.Sink:
        return _native.Sink.of_python(lambda schema: _QueueWriter(self))


def attach_iter_sinks(job: Job, sinks: Sequence[Sink | None]) -> None:
    """Ties those of a job's sinks that are iterated to it, before it starts."""
    iterated = [sink for sink in sinks if isinstance(sink, IterSink)]
    for sink in iterated:
        sink._attach(job, iterated)


class _Rows(Iterator[Row]):
    """Not a generator, which two threads could not share."""

    def __init__(self, sink: IterSink) -> None:
        self._sink, self._take = sink, sink._rows.popleft

    def __next__(self) -> Row:
        while True:
            try:
                return self._take()
            except IndexError:
                pass
            if not self._sink._await_rows(self):
                raise StopIteration


class _QueueWriter:
    """The native module's writer. It begins and ends the sink, unless a job does that."""

    def __init__(self, sink: IterSink) -> None:
        self._sink = sink
        self._has_no_job = sink._job is None or not sink._has_writer
        if self._has_no_job:
            sink._begin(None)

    def write(self, table: _native.Table) -> None:
        self._sink._write(table.to_dicts())

    def checkpoint(self) -> bool:
        self._sink._await_reader()
        return True

    def commit(self) -> None:
        if self._has_no_job:
            self._sink._end(None, cut_short=False)

    def abort(self) -> None:
        if self._has_no_job:
            failure = SinkError("the run that was writing to this IterSink failed")
            self._sink._end(failure, cut_short=True)
