"""Blocking calls into a client library, made on another thread.

A native client may delay Ctrl-C or swallow it, and knows nothing of a cancelled run. The thread
that waits for the call stays free to notice both.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from tamis import _native

T = TypeVar("T")

#: Waits are this short because a signal does not end one in every process.
POLL_SECONDS = 0.1


class ThreadCall(Future[T]):
    """A call on a daemon thread. One that hung on an executor's thread would block the exit."""

    def __init__(self, function: Callable[[], T]) -> None:
        super().__init__()
        self._function = function

    def start(self) -> None:
        threading.Thread(target=self._run, name="tamis-client", daemon=True).start()

    def _run(self) -> None:
        try:
            self.set_result(self._function())
        except BaseException as error:
            self.set_exception(error)


class InterruptibleCalls:
    """The calls on one connection, each of which Ctrl-C or a cancelled run can abandon."""

    _latest: Future[Any] | None = None

    def call(self, function: Callable[[], T]) -> T:
        result = ThreadCall(function)
        self._latest = result
        result.start()
        while not wait([result], POLL_SECONDS).done:
            _native.check_cancelled()
        return result.result()

    def iterate(self, make_iterable: Callable[[], Any]) -> Iterator[Any]:
        """Each step of the iteration is a call."""
        items = iter(self.call(make_iterable))
        while (item := self.call(lambda: next(items, None))) is not None:
            yield item

    def stop(self, interrupt: Callable[[], object]) -> None:
        """Calls `interrupt` until an abandoned call has ended."""
        while self._latest is not None and not self._latest.done():
            interrupt()
            wait([self._latest], POLL_SECONDS)
