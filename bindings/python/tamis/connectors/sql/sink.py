"""The sinks that write a table, or related tables, in one transaction."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import TypeVar

import pyarrow as pa

from tamis import _native
from tamis.connectors.sql.address import Address, PathOrURI, address_of
from tamis.connectors.sql.database import Database, Table, TableLike, table_parts
from tamis.connectors.sql.dialects import database_class, reporting
from tamis.connectors.sql.ledger import Ledger, LoadedFile
from tamis.connectors.sql.load_options import KeyLike, LoadOptions, MissingColumns, Mode, NewColumns
from tamis.connectors.sql.related_names import Root
from tamis.connectors.sql.stored_tables import has_child_tables
from tamis.connectors.sql.writers import RelatedWriter, TableWriter
from tamis.errors import Phrase, PlanError, Remedy, SinkError
from tamis.sinks import FileSink, RelatedTable, Sink, Writer, WriterAdapter, related_tables

T = TypeVar("T")


class DatabaseSink(Sink):
    """The base of the sinks that write a table, or related tables."""

    def __init__(self, address: Address, table: TableLike | None, options: LoadOptions) -> None:
        self._address, self._options = address, options
        self._table = None if table is None else table_parts(table, address)

    def __repr__(self) -> str:
        table = f"{'.'.join(self._table)!r}, " if self._table else ""
        return f"{type(self).__name__}({self._address.shown!r}, {table}{self._options})"

    def open(self, schema: pa.Schema) -> Writer:
        return TableWriter(self._address, self._sole_table(), self._options, schema)

    def _to_native(self) -> _native.Sink:
        address = self._address
        replaced = self._table if self._options.mode == "replace" else None
        return _native.Sink.of_python(
            lambda schema: WriterAdapter(self, schema),
            database=address.target if address.is_file else None,
            replaced_table=address.of_table(replaced) if replaced else None,
            open_tables=lambda layout: self._open_tables(related_tables(layout)),
            has_tables=self._has_tables,
            loaded_files=self._loaded_files if self._options.skip_loaded else None,
        )

    def _sole_table(self) -> Table:
        if self._table is None:
            raise PlanError(
                f"{self._address.shown}: the rows need a table to go to",
                hint=Phrase("pass ", Remedy("table"), "; only tables() names its own"),
            )
        return self._table

    def _root_name(self) -> str | None:
        return self._table[-1] if self._table else None

    def _root(self, name: str) -> Root:
        return Root(self._table or (name,), is_given=self._table is not None)

    def _open_tables(self, tables: Sequence[RelatedTable]) -> RelatedWriter:
        return RelatedWriter(self._address, self._root(tables[0].name), self._options, tables)

    def _has_tables(self, names: Sequence[str]) -> list[bool]:
        schema = self._table[:-1] if self._table else ()
        found = self._look("list its tables", lambda db: has_child_tables(db, schema, names))
        return found or [False] * len(names)

    def _loaded_files(self, root: str | None) -> list[LoadedFile]:
        table = Root(self._sole_table(), is_given=True) if root is None else self._root(root)

        def files(database: Database) -> list[LoadedFile]:
            return Ledger(database, self._address.shown, table.named_for(database)).files()

        return self._look("read its ledger", files) or []

    def _look(self, doing: str, question: Callable[[Database], T]) -> T | None:
        """Asks about what earlier loads have left. It gives None if this one starts afresh."""
        address = self._address
        if self._options.mode == "replace" or (
            address.is_file and not os.path.exists(address.target)
        ):
            return None
        with (
            reporting(address, SinkError, doing),
            closing(database_class(address)(address, writing=False)) as database,
        ):
            return question(database)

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
        own, others = self._table, other._table
        if own and others and address.of_table(own) == address.of_table(others):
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
        table: "name" or "schema.name". Related tables need none; for them it names the root.
        mode: What to do if it exists: "fail", "append" by column name, "replace" it, or "upsert",
            which replaces the rows that have the same key and appends the others.
        key: The column or columns that identify a row. They are a new table's primary key.
        new_columns: "add" gives the table the columns that only the rows have.
        missing_columns: Whether an upsert is to "keep" a row's values in the columns that the
            input lacks, or make them "null". By default, such a value is an error.
        skip_loaded: Leaves out the files that the table has had, by a ledger in the database.
    """

    def __init__(
        self,
        uri: PathOrURI,
        table: TableLike | None = None,
        mode: Mode = "fail",
        *,
        key: KeyLike = None,
        new_columns: NewColumns = "fail",
        missing_columns: MissingColumns = "fail",
        skip_loaded: bool = False,
    ) -> None:
        options = LoadOptions.checked(mode, key, new_columns, missing_columns, skip_loaded)
        super().__init__(address_of(uri), table, options)
