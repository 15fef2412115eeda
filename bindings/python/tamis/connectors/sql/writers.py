"""One run's use of a database sink, for a table or for related tables."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import pyarrow as pa

from tamis import _arrow, _native
from tamis.connectors.sql.address import Address
from tamis.connectors.sql.database import ID, Database, Table
from tamis.connectors.sql.ledger import LoadedFile
from tamis.connectors.sql.load_options import LoadOptions
from tamis.connectors.sql.placement import with_key_found
from tamis.connectors.sql.related_load import RelatedLoad
from tamis.connectors.sql.related_names import Root
from tamis.connectors.sql.table_load import TableLoad, check_schema
from tamis.connectors.sql.transaction import Transaction
from tamis.sinks import RelatedTable


class TableWriter:
    """A `Writer`. In an endless run it has one transaction after another."""

    def __init__(
        self, address: Address, table: Table, options: LoadOptions, schema: pa.Schema
    ) -> None:
        self._address, self._table, self._options, self._schema = address, table, options, schema
        self._rows_committed = self._rows_written = 0
        self._json_text: list[str] = []
        #: None from a commit until the next rows.
        self._transaction: Transaction | None = None
        if schema.names:
            # So that a wrong key is an error before the first rows are read.
            check_schema(schema, options.key, address.shown)
        self._current()

    def _current(self) -> Transaction:
        if self._transaction is None:
            root = Root(self._table, is_given=True)
            self._transaction = Transaction(
                self._address,
                root,
                self._options,
                self._start_load,
                has_columns=bool(self._schema.names),
            )
        return self._transaction

    def _start_load(self, database: Database, table: Table, options: LoadOptions) -> _SoleLoad:
        place = self._address.shown
        check_schema(self._schema, options.key, place)
        return _SoleLoad(
            TableLoad(database, place, table, self._schema, options, self._rows_committed)
        )

    def _note_json_text(self, paths: list[str]) -> None:
        self._json_text = paths

    def _note_loaded(self, files: Sequence[LoadedFile]) -> None:
        self._current().loaded_files += files

    def write(self, batch: pa.RecordBatch) -> None:
        self._current().write(0, batch, self._json_text)
        self._rows_written += batch.num_rows

    def _send_waiting_rows(self) -> None:
        if self._transaction is not None:
            self._transaction.prepare()

    def commit(self) -> None:
        if self._transaction is None:
            return
        self._transaction.commit()
        self._transaction, self._rows_committed = None, self._rows_written
        # An endless run goes on, in the table that it now has.
        if self._options.mode != "upsert":
            self._options = dataclasses.replace(self._options, mode="append")

    checkpoint = commit

    def abort(self) -> None:
        if self._transaction is not None:
            self._transaction.close()


class _SoleLoad:
    """A `TableLoad` as a `Load` of one table."""

    def __init__(self, load: TableLoad) -> None:
        self._load, self.is_new = load, load.is_new

    def add(self, index: int, batch: pa.RecordBatch) -> None:
        self._load.add(batch)

    def prepare(self) -> None:
        self._load.prepare()

    def finish(self) -> None:
        self._load.finish()


class RelatedWriter:
    """What `open_tables` of `_native.Sink.of_python` gives."""

    def __init__(
        self, address: Address, root: Root, options: LoadOptions, tables: Sequence[RelatedTable]
    ) -> None:
        self._place, self._tables = address.shown, tables
        has_columns = len(tables) > 1 or tables[0].schema.names != [ID]
        self._transaction = Transaction(address, root, options, self._start_load, has_columns)
        self.prepare, self.commit = self._transaction.prepare, self._transaction.commit
        self.abort = self._transaction.close

    def _start_load(self, database: Database, root: Table, options: LoadOptions) -> RelatedLoad:
        options = with_key_found(options, self._tables[0], self._place)
        return RelatedLoad(database, self._place, database.qualified(root), self._tables, options)

    def note_loaded(self, files: Sequence[LoadedFile]) -> None:
        self._transaction.loaded_files += files

    def write(self, index: int, rows: _native.Table) -> None:
        self._transaction.write(index, _arrow.batch(rows), self._tables[index].json_text)
