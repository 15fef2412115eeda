"""What SQLite and PostgreSQL share: a connection through ADBC."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

import pyarrow as pa

from tamis.connectors.sql.database import Database

T = TypeVar("T")


class ADBCDatabase(Database):
    #: The last call that was left to another thread.
    _call: Future[Any] | None = None

    def _connect(self, uri: str, autocommit: bool, reading: Mapping[str, object]) -> None:
        """`reading` has the driver's options for the size of batches."""
        self._connection = self._waited(lambda: self.client().connect(uri, autocommit=autocommit))
        self._cursor = self._connection.cursor()
        self._cursor.adbc_statement.set_options(**{k: str(v) for k, v in reading.items()})
        #: For the placeholders of the next statement.
        self._bound: list[Any] = []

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
        return call.result()

    def _with_cursor(self, work: Callable[[Any], T]) -> T:
        def call() -> T:
            with self._connection.cursor() as cursor:
                return work(cursor)

        return self._waited(call)

    def close(self) -> None:
        if self._call is None or self._call.done():
            self._close()
            return
        with suppress(self.client().Error):
            self._connection.adbc_cancel()
        # SQLite's driver cannot cancel, so its statement is left to end by itself.
        self._call.add_done_callback(lambda _: self._close())
        wait([self._call], timeout=0.3)

    def _close(self) -> None:
        try:
            self._cursor.close()
        finally:
            self._connection.close()

    def run(self, statement: str) -> None:
        def run(cursor: Any) -> None:
            cursor.adbc_statement.set_sql_query(statement)
            cursor.adbc_statement.execute_update()

        self._with_cursor(run)

    def _stream(self, query: str) -> Iterator[pa.RecordBatch]:
        bound, self._bound = self._bound or None, []
        batches = self._waited(
            lambda: iter(self._cursor.execute(query, bound).fetch_record_batch())
        )
        while (batch := self._waited(lambda: next(batches, None))) is not None:
            yield batch

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        bound, self._bound = self._bound or None, []
        return self._with_cursor(lambda cursor: list(cursor.execute(query, bound).fetchall()))
