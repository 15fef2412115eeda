"""COPY, on the libpq connection below psycopg's.

psycopg's own `copy()` takes longer over each row than the server does.
"""

from __future__ import annotations

import os
import selectors
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from tamis import _arrow, _native
from tamis._native import PostgresRows
from tamis.connectors import import_client

_BATCH_BYTES = 1 << 20
#: The server takes in a whole message before it looks at any of it.
_MESSAGE_BYTES = 32 << 10


def client() -> Any:
    return import_client("psycopg", "sql")


class Copier:
    def __init__(self, connection: Any) -> None:
        self._connection, self._wire = connection, connection.pgconn
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._wire.socket, selectors.EVENT_READ)
        self.is_writing = False
        self._written = 0
        self._process = os.getpid()

    @property
    def is_own(self) -> bool:
        return self._process == os.getpid()

    def _check_not_forked(self) -> None:
        """A forked child would take rows from its parent, or add to them."""
        if not self.is_own:
            raise client().OperationalError("the connection belongs to the parent process")

    def close(self) -> None:
        self._selector.close()
        # A server notices a closed connection only when it next sends something.
        if self._wire.transaction_status == client().pq.TransactionStatus.ACTIVE:
            with suppress(client().Error):
                self._connection.cancel_safe(timeout=1)

    def run(self, statements: str) -> None:
        """Unlike psycopg's `execute`, it stops waiting when the run is cancelled."""
        self._wire.send_query(statements.encode())
        self._flush()
        self._end()

    def read(self, query: str, kinds: Sequence[pa.DataType]) -> Iterator[pa.RecordBatch]:
        self._send(f"COPY ({query}) TO STDOUT (FORMAT binary)")
        next_row, block = self._wire.get_copy_data, bytearray()
        while True:
            size, row = next_row(1)
            while size > 0:
                block += row
                size, row = next_row(1)
            if size < 0:
                break
            if len(block) >= _BATCH_BYTES:
                yield _arrow.batch(PostgresRows.decode(bytes(block), kinds))
                self._check_not_forked()
                block.clear()
            self._wait()
        self._end()
        yield _arrow.batch(PostgresRows.decode(bytes(block), kinds))
        self._check_not_forked()

    def start(self, statement: str) -> None:
        self._send(statement)
        self.is_writing, self._written = True, 0
        self._put(PostgresRows.HEADER)

    def write(self, rows: pa.Table) -> int:
        """Gives the bytes that this COPY has had so far."""
        for data in PostgresRows.encode(rows):
            self._put(data)
        return self._written

    def finish(self) -> None:
        self.is_writing = False
        self._put(PostgresRows.TRAILER)
        while not self._wire.put_copy_end():
            self._flush()
        self._flush()
        self._end()

    def _put(self, data: bytes) -> None:
        self._check_not_forked()
        self._written += len(data)
        for start in range(0, len(data), _MESSAGE_BYTES):
            while not self._wire.put_copy_data(memoryview(data)[start : start + _MESSAGE_BYTES]):
                self._flush()
            self._flush()

    def _send(self, statement: str) -> None:
        self._wire.send_query_params(statement.encode(), None)
        self._flush()
        self._next_result()

    def _end(self) -> None:
        while self._next_result():
            pass

    def _next_result(self) -> bool:
        while self._wire.is_busy():
            self._wait()
        result = self._wire.get_result()
        if result is not None and result.status == client().pq.ExecStatus.FATAL_ERROR:
            raise client().errors.error_from_result(result)
        return result is not None

    def _flush(self) -> None:
        while self._wire.flush():
            self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE)

    def _wait(self, events: int = selectors.EVENT_READ) -> None:
        self._selector.modify(self._wire.socket, events)
        # A signal does not end a wait in every process, so the waits are short.
        if not self._selector.select(0.1):
            _native.check_cancelled()
        self._wire.consume_input()
