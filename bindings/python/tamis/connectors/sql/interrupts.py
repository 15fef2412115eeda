"""Ctrl-C, or the cancelling of a run, during a call into a native client."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from tamis import _native

T = TypeVar("T")


class Calls:
    #: The last call that was left to another thread.
    _call: Future[Any] | None = None

    def waited(self, work: Callable[[], T]) -> T:
        """Keeps this thread free to stop. A client may put off Ctrl-C, or even swallow it."""
        call: Future[T] = Future()

        def settle() -> None:
            try:
                call.set_result(work())
            except BaseException as cause:
                call.set_exception(cause)

        self._call = call
        threading.Thread(target=settle, daemon=True).start()
        # A signal does not end a wait in every process, so the waits are short.
        while not wait([call], timeout=0.1).done:
            _native.check_cancelled()
        return call.result()

    def each_waited(self, start: Callable[[], Any]) -> Iterator[Any]:
        items = iter(self.waited(start))
        while (item := self.waited(lambda: next(items, None))) is not None:
            yield item

    def end(self, cancel: Callable[[], object]) -> None:
        """Returns once no call is running."""
        while self._call is not None and not self._call.done():
            cancel()
            wait([self._call], timeout=0.1)
