"""Writing a table in one transaction."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from typing import IO, Literal

import pyarrow as pa

from tamis import _arrow, _native
from tamis.connectors.sql import values
from tamis.connectors.sql.address import Address, PathOrURI, address_of
from tamis.connectors.sql.database import (
    Database,
    Table,
    TableLike,
    Target,
    cannot_hold,
    table_parts,
)
from tamis.connectors.sql.dialects import database_class, reporting
from tamis.connectors.sql.source import is_being_read
from tamis.errors import Phrase, PlanError, Remedy, SinkError
from tamis.sinks import FileSink, Sink, Writer, WriterAdapter

Mode = Literal["fail", "append", "replace"]


class DatabaseSink(Sink):
    """The base of the sinks that write a table."""

    def __init__(self, address: Address, table: TableLike, mode: Mode) -> None:
        if mode not in ("fail", "append", "replace"):
            raise PlanError(f'mode must be "fail", "append" or "replace", not {mode!r}')
        self._address, self._table, self._mode = address, table_parts(table, address), mode

    def __repr__(self) -> str:
        table = ".".join(self._table)
        return f"{type(self).__name__}({self._address.shown!r}, {table!r}, mode={self._mode!r})"

    def open(self, schema: pa.Schema) -> Writer:
        if not schema.names:
            raise SinkError(f"{self._address.shown}: a table needs at least one column")
        return _TableWriter(self._address, self._table, self._mode, schema)

    def _to_native(self) -> _native.Sink:
        address = self._address
        return _native.Sink.of_python(
            lambda schema: WriterAdapter(self, schema),
            database=address.target if address.is_file else None,
            replaced_table=address.of_table(self._table) if self._mode == "replace" else None,
        )

    def _check_not_an_input(self, inputs: list[str]) -> None:
        if any(map(self._address.is_at, inputs)):
            raise PlanError(
                f"the rejects cannot go to {self._address.shown}, which is an input",
                hint="put the rejects in another file",
            )

    def _check_distinct_from(self, other: Sink | None) -> None:
        address, shown = self._address, self._address.shown
        if isinstance(other, FileSink) and address.is_file:
            other._check_not_an_input([address.target])
        if not isinstance(other, DatabaseSink) or not address.is_same_as(other._address):
            return
        if address.of_table(other._table) == address.of_table(self._table):
            raise PlanError(f"the output and the rejects cannot both go to one table of {shown}")
        if database_class(self._address).has_one_writer:
            raise PlanError(
                f"the output and the rejects cannot both go to {shown}, which takes one writer",
                hint="put the rejects in another file",
            )


class SQLSink(DatabaseSink):
    """A table of SQLite, PostgreSQL, MySQL or MariaDB, which gets all of the rows or none.

    Args:
        uri: `postgresql://user:password@host/name`, `mysql://...`, `sqlite:///path`, or a path.
        table: "name" or "schema.name".
        mode: What to do if it exists: "fail", "append" by column name, or "replace" it.
    """

    def __init__(self, uri: PathOrURI, table: TableLike, mode: Mode = "fail") -> None:
        super().__init__(address_of(uri), table, mode)


class _TableWriter:
    """It connects at the first batch, by when it can tell whether the source reads the same file.

    If so, the rows wait on disk until the source has let go of it.
    """

    def __init__(self, address: Address, table: Table, mode: Mode, schema: pa.Schema) -> None:
        self._address, self._table, self._mode, self._schema = address, table, mode, schema
        self._database: Database | None = None
        self._spill_file: _SpillFile | None = None
        self._pending: list[pa.RecordBatch] = []
        self._pending_bytes = 0
        self._rows_written = 0
        self._has_committed = False
        self._json_text: list[str] = []

    def _reporting(self) -> AbstractContextManager[None]:
        return reporting(self._address, SinkError, f"write {'.'.join(self._table)!r}")

    def write(self, batch: pa.RecordBatch) -> None:
        with self._reporting():
            if self._database is None and self._spill_file is None and is_being_read(self._address):
                self._spill_file = _SpillFile(self._schema)
            if self._spill_file is None:
                self._add(batch)
            else:
                self._spill_file.write(batch)

    def _note_json_text(self, paths: list[str]) -> None:
        self._json_text = paths

    @property
    def _is_idle(self) -> bool:
        return self._has_committed and self._database is None and self._spill_file is None

    def _send_waiting_rows(self) -> None:
        """Inserts the buffered rows. A run calls this before `commit`, and can still cancel it."""
        if self._is_idle:
            return
        with self._reporting():
            self._connected()
            if self._spill_file is not None:
                with closing(self._spill_file) as spool:
                    self._spill_file = None
                    for batch in spool:
                        self._add(batch)
            self._flush()

    def commit(self) -> None:
        if self._is_idle:
            return
        self._send_waiting_rows()
        with self._reporting():
            self._connected().commit()
        self._has_committed, self._mode = True, "append"
        self._release()

    checkpoint = commit

    def abort(self) -> None:
        self._release()

    def _release(self) -> None:
        for held in (self._database, self._spill_file):
            if held is not None:
                # The outcome is settled, and a server that is gone has rolled back.
                with suppress(SinkError), self._reporting():
                    held.close()
        self._database = self._spill_file = None

    def _connected(self) -> Database:
        if self._database is not None:
            return self._database
        self._database = database = database_class(self._address)(self._address, writing=True)
        existing = database.targets(self._table)
        if existing is not None and self._mode == "fail":
            raise SinkError(
                f"{self._address.shown}: the table {'.'.join(self._table)!r} exists",
                hint=Phrase("pass ", Remedy("mode", "append"), " or ", Remedy("mode", "replace")),
            )
        self._filled = self._table
        if existing is None or self._mode == "replace":
            self._filled = database.start(self._table, self._schema, existing is not None)
            existing = database.targets(self._filled) or []
            _check_names_kept(self._schema.names, existing)
        self._targets = _matched(self._schema.names, existing)
        return database

    def _add(self, batch: pa.RecordBatch) -> None:
        database = self._connected()
        if self._json_text and not database.has_nested_types:
            batch = _arrow.batch(_native.Table(batch).with_json_in_cells(self._json_text))
        for rows, result in values.converted_parts(batch, self._encoded):
            if isinstance(result, Exception):
                target, array, cause = result.args
                value = str(values.shown(array)) if len(rows) else ""
                place = f"{self._address.shown}, row {self._rows_written + 1:,}, "
                raise cannot_hold(target.name, target.declared, value, place, cause)
            self._queue(result, database.bytes_per_insert)

    def _encoded(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        arrays = []
        for target, array in zip(self._targets, rows.columns, strict=True):
            try:
                arrays.append(target.encode(values.in_canonical_type(array)))
            except values.CONVERSION_ERRORS as cause:
                raise ValueError(target, array, cause) from None
        return pa.record_batch(arrays, names=[target.name for target in self._targets])

    def _queue(self, encoded: pa.RecordBatch, bytes_per_insert: int) -> None:
        if self._pending and encoded.schema != self._pending[0].schema:
            self._flush()
        self._pending.append(encoded)
        self._pending_bytes += encoded.nbytes
        self._rows_written += encoded.num_rows
        # Small batches cost more memory than their values do.
        if self._pending_bytes >= bytes_per_insert or len(self._pending) >= 256:
            self._flush()

    def _flush(self) -> None:
        if self._pending:
            rows = pa.Table.from_batches(self._pending)
            self._pending, self._pending_bytes = [], 0
            if rows.num_rows:
                self._connected().insert(self._filled, self._targets, rows)


def _check_names_kept(names: Sequence[str], created: Sequence[Target]) -> None:
    for name, target in zip(names, created, strict=True):
        if name != target.name:
            raise SinkError(
                f"the database would change the column name {name!r} to {target.name!r}",
                column=name,
                hint="give it another with RenameFields",
            )


def _matched(names: Sequence[str], existing: Sequence[Target]) -> list[Target]:
    """The column for each name: the one so named, or else the one that differs only in case."""
    exact = {target.name: target for target in existing}
    spare = [target for target in existing if target.name not in names]
    matched = []
    for name in names:
        near = [] if name in exact else [t for t in spare if t.name.lower() == name.lower()]
        if name not in exact and len(near) != 1:
            raise SinkError(
                f"the table has no column named {name!r}; it has {', '.join(exact)}",
                column=name,
                hint="rename or drop the column",
            )
        matched.append(exact.get(name) or spare.pop(spare.index(near[0])))
    return matched


class _SpillFile:
    """Batches in a temporary file."""

    def __init__(self, schema: pa.Schema) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self._stream = pa.ipc.new_stream(self._file, schema)
        self.write, self.close = self._stream.write_batch, self._file.close

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        self._stream.close()
        self._file.seek(0)
        yield from pa.ipc.open_stream(self._file)
