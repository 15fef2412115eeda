"""What SQLite and PostgreSQL share: a connection through ADBC."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from tamis.connectors.sql.database import Database


class ADBCDatabase(Database):
    def _connect(self, uri: str, autocommit: bool, reading: Mapping[str, object]) -> None:
        """`reading` has the driver's options for the size of batches."""
        self._connection = self.client().connect(uri, autocommit=autocommit)
        self._cursor = self._connection.cursor()
        self._cursor.adbc_statement.set_options(**{k: str(v) for k, v in reading.items()})
        #: For the placeholders of the next statement.
        self._bound: list[Any] = []

    def close(self) -> None:
        try:
            self._cursor.close()
        finally:
            self._connection.close()

    def run(self, statement: str) -> None:
        with self._connection.cursor() as cursor:
            cursor.adbc_statement.set_sql_query(statement)
            cursor.adbc_statement.execute_update()

    def _stream(self, query: str) -> Iterator[pa.RecordBatch]:
        bound, self._bound = self._bound, []
        self._cursor.execute(query, bound or None)
        yield from self._cursor.fetch_record_batch()

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        bound, self._bound = self._bound, []
        with self._connection.cursor() as cursor:
            cursor.execute(query, bound or None)
            return list(cursor.fetchall())
