"""What SQLite and PostgreSQL share: a connection through ADBC."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from tamis.connectors.sql.interrupts import InterruptibleDatabase, T


class ADBCDatabase(InterruptibleDatabase):
    def _connect(self, uri: str, autocommit: bool, reading: Mapping[str, object]) -> None:
        """`reading` has the driver's options for the size of batches."""
        self._connection = self._waited(lambda: self.client().connect(uri, autocommit=autocommit))
        self._cursor = self._connection.cursor()
        self._cursor.adbc_statement.set_options(**{k: str(v) for k, v in reading.items()})
        #: For the placeholders of the next statement.
        self._bound: list[Any] = []

    def _with_cursor(self, work: Callable[[Any], T]) -> T:
        def call() -> T:
            with self._connection.cursor() as cursor:
                return work(cursor)

        return self._waited(call)

    def _cancel(self) -> None:
        self._connection.adbc_cancel()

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
        return self._each_waited(lambda: self._cursor.execute(query, bound).fetch_record_batch())

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        bound, self._bound = self._bound or None, []
        return self._with_cursor(lambda cursor: list(cursor.execute(query, bound).fetchall()))
