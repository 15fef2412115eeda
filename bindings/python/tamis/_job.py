"""Work on a thread of its own, as every stream and `Pipe` does it.

Python waits for jobs at exit. A failure that nobody collects is printed, and makes the exit status
non-zero.
"""

from __future__ import annotations

import atexit
import math
import os
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from tamis import _native
from tamis._log import logged
from tamis.errors import CancelledError
from tamis.pipeline import RunOptions, running

#: A wait is cut into slices this long, since not every platform interrupts one for Ctrl-C.
POLL_SECONDS = 0.05
#: A cancelled job ends well within this, unless the user's code is blocked.
_CANCEL_SECONDS = 1.0


class JobThread(threading.Thread):
    """Not a daemon, so that a script which ends without waiting still gets its output."""

    def __init__(self, target: Callable[[], object]) -> None:
        super().__init__(target=target, name="tamis-job", daemon=False)


class Job:
    """One run. Any thread may wait for it or cancel it.

    Args:
        noun: What messages call it.
        writes: Whether an output is lost if it is cancelled.
    """

    def __init__(self, noun: str = "run", *, writes: bool = False) -> None:
        self.done = threading.Event()
        #: What ended it, which is a `CancelledError` if it was cancelled in time.
        self.failure: BaseException | None = None
        #: The jobs that it runs, and the one that runs it, which is itself if there is none.
        self.children: list[Job] = []
        self.parent = self
        self._noun, self._writes, self._pid = noun, writes, os.getpid()
        self._cancel_reason: str | None = None
        self._cancel_was_asked_for = False
        self._cancel_callbacks: list[Callable[[], object]] = []
        self._end_callbacks: list[Callable[[], object]] = []
        self._deadlock_checks: list[Callable[[], object]] = []
        self._key = object()
        #: Of its latest native run that has ended well.
        self._counts: Mapping[str, int] = {}

    def add_child(self, child: Job) -> None:
        """The child is cancelled and collected with this job."""
        child.parent = self
        self.children.append(child)

    def on_cancel(self, cancel: Callable[[], object]) -> None:
        """`cancel` may be called more than once, from any thread."""
        self._cancel_callbacks.append(cancel)
        if self._cancel_reason is not None:
            cancel()

    def on_end(self, callback: Callable[[], object]) -> None:
        """Called, the latest first, once `failure` is known and before any wait returns."""
        self._end_callbacks.append(callback)

    def while_awaited(self, check: Callable[[], object]) -> None:
        """A wait without a timeout calls `check`, which raises if the wait would never end."""
        self.parent._deadlock_checks.append(check)

    def start(
        self,
        work: Callable[[], object],
        subject: Callable[[], str] | None = None,
        counts: Callable[[], Mapping[str, int]] | None = None,
    ) -> None:
        """`subject` and `counts` are for the log. By default they are its noun and its run's."""

        def logged_work() -> None:
            with logged(subject or (lambda: f"a {self._noun}"), counts or (lambda: self._counts)):
                work()

        _STARTED.add(self)
        JobThread(lambda: self.run_here(logged_work)).start()

    def run_here(self, work: Callable[[], object]) -> None:
        """Does the work on this thread. Once cancelled, it must raise `CancelledError`."""
        try:
            work()
        except BaseException as error:
            # Its frames hold native objects, through which the garbage collector sees no cycle.
            traceback.clear_frames(error.__traceback__)
            self.failure = self._cancellation() if self._is_own_cancellation(error) else error
        try:
            self._note_failure()
            for callback in reversed(self._end_callbacks):
                callback()
        finally:
            self._cancel_callbacks.clear()
            self._end_callbacks.clear()
            self.done.set()

    @property
    def is_running(self) -> bool:
        """False in a forked child too, which has none of its parent's threads."""
        return not self.done.is_set() and self._pid == os.getpid()

    @property
    def was_cancelled(self) -> bool:
        """False if it had ended already, or if something else failed it on the way out."""
        return self._is_own_cancellation(self.failure)

    def cancel(self, reason: str | None = None, *, asked_for: bool = True) -> None:
        """Unless the user has `asked_for` this, the loss of an output counts as a failure."""
        if self.done.is_set():
            return
        self._cancel_was_asked_for |= asked_for
        self._cancel_reason = self._cancel_reason or reason or f"the {self._noun} was cancelled"
        for child in self.children:
            child.cancel(reason, asked_for=asked_for)
        for cancel in self._cancel_callbacks[:]:
            cancel()

    def raise_if_cancelled(self) -> None:
        """Raises if the work should stop."""
        if _program_was_interrupted():
            self._interrupt()
        if self._cancel_reason is not None:
            raise self._cancellation()

    @contextmanager
    def running(
        self, options: RunOptions, is_shard: bool = False, is_part: bool = False
    ) -> Iterator[_native.Run]:
        """A native run that shows no progress, and is cancelled with this job."""
        options = {**options, "progress": lambda *_: self.raise_if_cancelled()}
        with running(options, is_shard, is_part) as run:
            self.on_cancel(run.cancel)
            yield run
            self._counts = run.counts()

    def wait(
        self, timeout: float | None = None, meanwhile: Callable[[], object] | None = None
    ) -> bool:
        """Whether it has ended in time. Ctrl-C, or any other exception meanwhile, cancels it."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        try:
            while self.is_running and (left := deadline - time.monotonic()) > 0:
                if self.done.wait(min(left, POLL_SECONDS)):
                    break
                for check in self._deadlock_checks if timeout is None else ():
                    check()
                if meanwhile is not None:
                    meanwhile()
        except BaseException:
            self._interrupt()
            self.done.wait(_CANCEL_SECONDS)
            raise
        return not self.is_running

    def collect(self) -> BaseException | None:
        """Its failure, which the caller must pass on to the user."""
        for child in self.children:
            child.collect()
        _UNCOLLECTED.pop(self._key, None)
        return self.failure

    def _interrupt(self) -> None:
        self.parent.cancel(f"the {self._noun} was interrupted")

    def _is_own_cancellation(self, error: BaseException | None) -> bool:
        return self._cancel_reason is not None and isinstance(error, CancelledError)

    def _cancellation(self) -> CancelledError:
        loss = ", and its output was discarded" if self._writes else ""
        return CancelledError(f"{self._cancel_reason}{loss}")

    def _note_failure(self) -> None:
        failure = self.failure
        if failure is None or any(failure is child.failure for child in self.children):
            return
        if self.was_cancelled and (self._cancel_was_asked_for or not self._writes):
            return
        _UNCOLLECTED[self._key] = (
            f"tamis: a {self._noun} failed, and nothing waited for it:"
            f" {type(failure).__name__}: {failure}"
        )
        weakref.finalize(self, _print_uncollected, self._key).atexit = False


_STARTED: weakref.WeakSet[Job] = weakref.WeakSet()
#: The message for each failure that could still be collected, by its job's key.
_UNCOLLECTED: dict[object, str] = {}
#: The processes that have printed one. A forked child is not to blame for its parent's.
_FAILED_PROCESSES: set[int] = set()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_UNCOLLECTED.clear)


def _program_was_interrupted() -> bool:
    """Whether Ctrl-C has ended a script, while it was doing something other than waiting."""
    return (
        isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
        and not hasattr(sys, "ps1")
        and not threading.main_thread().is_alive()
    )


def _print_uncollected(key: object) -> None:
    if (message := _UNCOLLECTED.pop(key, None)) is not None:
        _FAILED_PROCESSES.add(os.getpid())
        print(message, file=sys.stderr)


@atexit.register
def _at_exit() -> None:
    # Python has waited for every job by now, unless Ctrl-C cut that short.
    unfinished = [job for job in _STARTED if job.is_running]
    for job in unfinished:
        job.cancel("the program was interrupted", asked_for=False)
    for job in unfinished:
        job.done.wait(2 * _CANCEL_SECONDS)
    try:
        for key in list(_UNCOLLECTED):
            _print_uncollected(key)
    finally:
        if os.getpid() in _FAILED_PROCESSES or any(
            job.failure or job.is_running for job in unfinished
        ):
            _native.fail_at_exit()
