"""Writing a table in one transaction."""

from __future__ import annotations

import dataclasses
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, suppress
from typing import IO

import pyarrow as pa

from tamis import _arrow, _native
from tamis.connectors.sql.address import Address, PathOrURI, address_of
from tamis.connectors.sql.database import Database, Table, TableLike, table_parts
from tamis.connectors.sql.dialects import database_class, reporting
from tamis.connectors.sql.load_options import KeyLike, LoadOptions, MissingColumns, Mode, NewColumns
from tamis.connectors.sql.source import is_being_read
from tamis.connectors.sql.table_load import TableLoad, check_schema
from tamis.errors import PlanError, SinkError
from tamis.sinks import FileSink, Sink, Writer, WriterAdapter


class DatabaseSink(Sink):
    """The base of the sinks that write a table."""

    def __init__(self, address: Address, table: TableLike, options: LoadOptions) -> None:
        self._address, self._table, self._options = address, table_parts(table, address), options

    def __repr__(self) -> str:
        table = ".".join(self._table)
        return f"{type(self).__name__}({self._address.shown!r}, {table!r}, {self._options})"

    def open(self, schema: pa.Schema) -> Writer:
        check_schema(schema, self._options.key, self._address.shown)
        return _TableWriter(self._address, self._table, self._options, schema)

    def _to_native(self) -> _native.Sink:
        address, is_replacing = self._address, self._options.mode == "replace"
        return _native.Sink.of_python(
            lambda schema: WriterAdapter(self, schema),
            database=address.target if address.is_file else None,
            replaced_table=address.of_table(self._table) if is_replacing else None,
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
        mode: What to do if it exists: "fail", "append" by column name, "replace" it, or "upsert",
            which replaces the rows that have the same key and appends the others.
        key: The column or columns that identify a row. They are a new table's primary key.
        new_columns: "add" gives the table the columns that only the rows have.
        missing_columns: Whether an upsert is to "keep" a row's values in the columns that the
            input lacks, or make them "null". By default, such a value is an error.
    """

    def __init__(
        self,
        uri: PathOrURI,
        table: TableLike,
        mode: Mode = "fail",
        *,
        key: KeyLike = None,
        new_columns: NewColumns = "fail",
        missing_columns: MissingColumns = "fail",
    ) -> None:
        options = LoadOptions.checked(mode, key, new_columns, missing_columns)
        super().__init__(address_of(uri), table, options)


class _TableWriter:
    """Owns the connection and its transaction, in which a `TableLoad` does the work.

    It connects at the first batch, by when it can tell whether the source reads the same file.
    If so, the rows wait on disk until the source has let go of it.
    """

    def __init__(
        self, address: Address, table: Table, options: LoadOptions, schema: pa.Schema
    ) -> None:
        self._address, self._table, self._options, self._schema = address, table, options, schema
        self._database: Database | None = None
        self._load: TableLoad | None = None
        self._spill_file: _SpillFile | None = None
        self._rows_committed = 0
        self._is_ready_to_commit = False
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
        """Does all but commit. A run calls this before `commit`, and can still cancel it."""
        if self._is_idle or self._is_ready_to_commit:
            return
        with self._reporting():
            load = self._started()
            if self._spill_file is not None:
                with closing(self._spill_file) as spool:
                    self._spill_file = None
                    for batch in spool:
                        self._add(batch)
            load.prepare()
            load.finish()
        _native.check_cancelled()
        self._is_ready_to_commit = True

    def commit(self) -> None:
        if self._is_idle:
            return
        self._send_waiting_rows()
        with self._reporting():
            self._connected().commit()
        self._has_committed, self._rows_committed = True, self._started().rows_written
        # An endless run goes on, in the table that it now has.
        if self._options.mode != "upsert":
            self._options = dataclasses.replace(self._options, mode="append")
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
        self._database = self._load = self._spill_file = None
        self._is_ready_to_commit = False

    def _connected(self) -> Database:
        if self._database is None:
            self._database = database_class(self._address)(self._address, writing=True)
        return self._database

    def _started(self) -> TableLoad:
        if self._load is None:
            self._load = TableLoad(
                self._connected(),
                self._address.shown,
                self._table,
                self._schema,
                self._options,
                self._rows_committed,
            )
        return self._load

    def _add(self, batch: pa.RecordBatch) -> None:
        if self._json_text and not self._connected().has_nested_types:
            batch = _arrow.batch(_native.Table(batch).with_json_in_cells(self._json_text))
        self._started().add(batch)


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
