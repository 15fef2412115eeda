"""The rows of a query, a block at a time, from a PyMySQL connection.

PyMySQL makes an object of every value, which takes several times as long as the server does, and it
has the server spell each number. So the query is a prepared statement, whose binary rows are taken
from the socket here. PyMySQL still reads the rest: the end, errors, and rows that span packets.
"""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from tamis import _arrow, _native
from tamis.connectors import import_client

_BLOCK_BYTES = 1 << 20
_PREPARE, _EXECUTE, _CLOSE = 0x16, 0x17, 0x19
UNSIGNED = 32


class _Replayed:
    """A socket's file, after some bytes that were already taken from it."""

    def __init__(self, file: Any) -> None:
        self.file, self.taken, self.close = file, io.BytesIO(), file.close

    def read(self, size: int) -> bytes:
        head = self.taken.read(size)
        return head + self.file.read(size - len(head)) if len(head) < size else head


def _columns(connection: Any) -> list[tuple[int, bool]]:
    """Reads their definitions, up to the packet that ends them."""
    described, columns = import_client("pymysql.protocol", "sql").FieldDescriptorPacket, []
    while not (packet := connection._read_packet()).is_eof_packet():
        field = described(packet.get_all_data(), connection.encoding)
        columns.append((field.type_code, bool(field.flags & UNSIGNED)))
    return columns


def batches(connection: Any, query: str) -> Iterator[pa.RecordBatch]:
    """Numbers keep their types, and all else is bytes. If it is left unfinished, close."""
    connection._execute_command(_PREPARE, query)
    statement, *counts = connection._read_packet().read_struct("<xIHH")
    for _ in filter(None, counts):
        _columns(connection)
    connection._execute_command(_EXECUTE, struct.pack("<IBI", statement, 0, 1))
    connection._read_packet()
    yield from _rows(connection, _columns(connection))
    connection._execute_command(_CLOSE, struct.pack("<I", statement))


def _rows(connection: Any, columns: list[tuple[int, bool]]) -> Iterator[pa.RecordBatch]:
    if not isinstance(connection._rfile, _Replayed):
        connection._rfile = _Replayed(connection._rfile)
    socket = connection._rfile
    while True:
        blocks = _native.MySQLRows(columns, connection._next_seq_id)
        more = socket.taken.read() or _received(socket.file)
        while more and blocks.add(more):
            if len(blocks) >= _BLOCK_BYTES:
                yield _arrow.batch(blocks.take())
            more = _received(socket.file)
        yield _arrow.batch(blocks.take())
        rest, connection._next_seq_id = blocks.rest()
        socket.taken = io.BytesIO(rest)
        if (packet := connection._read_packet()).is_eof_packet():
            return
        blocks.add_row(packet.get_all_data())
        yield _arrow.batch(blocks.take())


def _received(file: Any) -> bytes:
    """Nothing if the connection has failed, which PyMySQL then finds and reports."""
    try:
        return bytes(file.read1(_BLOCK_BYTES))
    except OSError:
        return b""
