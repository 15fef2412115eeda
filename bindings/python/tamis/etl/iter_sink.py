"""A sink that is iterated while it is written."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn

from tamis import _native
from tamis._types import check_count
from tamis.errors import CancelledError, PlanError, SinkError
from tamis.sinks import Sink
from tamis.stages import Row

#: How often a waiting thread looks around.
POLL_SECONDS = 0.05
PIPE_THREAD = "tamis-pipe"
_FULL = "the IterSink is full, and nothing is iterating it"


class IterSink(Sink):
    """Hands each row, as a dict, to whoever iterates it. The run waits while `queue_size` are held.

    Rows cannot be taken back, so if the run fails the iteration raises after the last of them.
    """

    def __init__(self, queue_size: int = 1000) -> None:
        check_count("queue_size", queue_size, least=1)
        self._size = queue_size
        self._rows: deque[Row] = deque()
        self._changed = threading.Condition()
        self._ended = self._released = self._blocked = False
        self._failure: BaseException | None = None
        #: Stops the `Pipe` that is writing, if one is.
        self._cancel: Callable[[], object] | None = None
        #: The other sink of that `Pipe`, if it is one of these.
        self._fellows: Sequence[IterSink] = ()
        self._cut_short = False

    def __iter__(self) -> Iterator[Row]:
        rows = self._rows
        while self._await_rows():
            while True:
                try:
                    row = rows.popleft()
                except IndexError:
                    break
                yield row

    def __repr__(self) -> str:
        return f"IterSink({self._size})"

    def __reduce__(self) -> tuple[type[IterSink], tuple[int]]:
        return type(self), (self._size,)

    def _await_rows(self) -> bool:
        try:
            with self._changed:
                self._changed.notify_all()
                while not self._rows and not self._ended:
                    if threading.active_count() == 1:
                        raise PlanError("nothing writes to this IterSink", hint="start the Pipe")
                    if any(fellow._waits_for_this_thread() for fellow in self._fellows):
                        raise PlanError(
                            "the pipe's other IterSink is full, and nothing is iterating it",
                            hint="iterate it on another thread, or give it a larger queue_size",
                        )
                    self._changed.wait(POLL_SECONDS)
                if not self._rows and self._failure is not None:
                    raise self._failure
                return bool(self._rows)
        except KeyboardInterrupt:
            if cancel := self._cancel:
                cancel()
            raise

    def _await_reader(self) -> None:
        """Waits until every row has been taken."""
        with self._changed:
            self._blocked = True
            try:
                while self._rows:
                    if self._released or _only_writers_remain():
                        self._give_up()
                    self._changed.wait(POLL_SECONDS)
            finally:
                self._blocked = False

    def _give_up(self) -> NoReturn:
        if self._cancel is not None:
            self._cancel()
        raise CancelledError(_FULL, hint="iterate it on another thread, or start() a Pipe")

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

    def _begin(self, cancel: Callable[[], object] | None) -> None:
        with self._changed:
            if self._cut_short:
                # The new run gives these rows again.
                self._rows.clear()
            self._ended = self._released = self._cut_short = False
            self._failure, self._cancel = None, cancel

    def _end(self, failure: BaseException | None, stopped: bool = False) -> None:
        with self._changed:
            self._cut_short, self._fellows = stopped or failure is not None, ()
            self._ended, self._failure, self._cancel = True, failure, None
            self._changed.notify_all()

    def _release(self) -> None:
        """From now on, the run is stopped rather than kept waiting."""
        self._released = True

    def _waits_for_this_thread(self) -> bool:
        """Whether the run is held up, and no other thread could take the rows."""
        stuck = self._blocked and bool(self._rows) and not self._released
        return stuck and threading.active_count() <= 2

    def _check_drainable(self) -> None:
        """Raises if the run waits for this thread, which is about to wait for the run."""
        if self._waits_for_this_thread():
            raise PlanError(
                _FULL,
                hint="call start(), iterate the sink, and only then wait()",
            )

    def _check_apart_from(self, other: Sink | None) -> None:
        if other is self:
            raise PlanError("the output and the rejects cannot both go to one IterSink")

    def _to_native(self) -> _native.Sink:
        return _native.Sink.of_python(lambda schema: _Writer(self))


def _only_writers_remain() -> bool:
    """Whether this thread is the only one, or the program has ended but for its pipes."""
    others = [each for each in threading.enumerate() if each is not threading.current_thread()]
    if threading.main_thread().is_alive():
        return not others
    return all(each.daemon or each.name == PIPE_THREAD or not each.is_alive() for each in others)


class _Writer:
    """What the native module calls. A `Pipe` begins and ends its sinks itself."""

    def __init__(self, sink: IterSink) -> None:
        self._sink = sink
        self._alone = sink._cancel is None
        if self._alone:
            sink._begin(None)

    def write(self, table: _native.Table) -> None:
        self._sink._write(table.to_dicts())

    def checkpoint(self) -> bool:
        self._sink._await_reader()
        return True

    def commit(self) -> None:
        if self._alone:
            self._sink._end(None)

    def abort(self) -> None:
        if self._alone:
            self._sink._end(SinkError("the run that was writing to this IterSink failed"))
