"""The rows of a PyMySQL result, a block at a time.

PyMySQL makes an object of every value, which takes several times as long as the server does. So
plain rows are taken from its socket here, and it still reads all else: the end, errors, and rows
that span packets.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from tamis import _arrow, _native

_BLOCK_BYTES = 1 << 20


class _Replayed:
    """A socket's file, after some bytes that were already taken from it."""

    def __init__(self, file: Any) -> None:
        self.file, self.taken, self.close = file, io.BytesIO(), file.close

    def read(self, size: int) -> bytes:
        head = self.taken.read(size)
        return head + self.file.read(size - len(head)) if len(head) < size else head


def batches(cursor: Any) -> Iterator[pa.RecordBatch]:
    """Of an unbuffered cursor that has run a query. Every column is binary."""
    connection, width = cursor.connection, len(cursor.description)
    if not isinstance(connection._rfile, _Replayed):
        connection._rfile = _Replayed(connection._rfile)
    socket = connection._rfile
    while True:
        blocks = _native.MySQLRows(width, connection._next_seq_id)
        more = socket.taken.read() or _received(socket.file)
        while more and blocks.add(more):
            if len(blocks) >= _BLOCK_BYTES:
                yield _arrow.batch(blocks.take())
            more = _received(socket.file)
        yield _arrow.batch(blocks.take())
        rest, connection._next_seq_id = blocks.rest()
        socket.taken = io.BytesIO(rest)
        if (row := cursor.fetchone()) is None:
            return
        arrays = [pa.array([value], pa.binary()) for value in row]
        yield pa.record_batch(arrays, names=list(map(str, range(width))))


def _received(file: Any) -> bytes:
    """Nothing if the connection has failed, which PyMySQL then finds and reports."""
    try:
        return bytes(file.read1(_BLOCK_BYTES))
    except OSError:
        return b""
