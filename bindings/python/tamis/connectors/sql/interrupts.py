"""Ctrl-C during a call into a native client."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from tamis.connectors.sql.database import Database

T = TypeVar("T")


class InterruptibleDatabase(Database):
    #: The last call that was left to another thread.
    _call: Future[Any] | None = None

    @abstractmethod
    def _cancel(self) -> None:
        """Asks a call on another thread to end."""

    @abstractmethod
    def _close(self) -> None: ...

    def _waited(self, work: Callable[[], T]) -> T:
        """Keeps the main thread free for Ctrl-C, which the drivers put off, or even swallow."""
        if threading.current_thread() is not threading.main_thread():
            return work()
        call: Future[T] = Future()

        def settle() -> None:
            try:
                call.set_result(work())
            except BaseException as cause:
                call.set_exception(cause)

        self._call = call
        threading.Thread(target=settle, daemon=True).start()
        # A signal does not end a wait in every process, so the waits are short.
        while not call.done():
            wait([call], timeout=0.1)
        return call.result()

    def _each_waited(self, start: Callable[[], Any]) -> Iterator[Any]:
        items = iter(self._waited(start))
        while (item := self._waited(lambda: next(items, None))) is not None:
            yield item

    def close(self) -> None:
        while self._call is not None and not self._call.done():
            try:
                self._cancel()
            except self.client().Error:
                # SQLite's driver cannot cancel, so its statement is left to end by itself.
                self._call.add_done_callback(lambda _: self._close())
                return
            wait([self._call], timeout=0.1)
        self._close()
