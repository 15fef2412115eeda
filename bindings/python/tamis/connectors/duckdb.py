"""The source and the sink of DuckDB files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tamis._types import SchemaLike, Spelling
from tamis.connectors.sql.address import PathOrURI, file_address
from tamis.connectors.sql.database import (
    TableLike,
)
from tamis.connectors.sql.load_options import KeyLike, LoadOptions, MissingColumns, Mode, NewColumns
from tamis.connectors.sql.sink import DatabaseSink
from tamis.connectors.sql.source import DatabaseSource

if TYPE_CHECKING:
    from typing_extensions import Unpack


class DuckDBSource(DatabaseSource):
    """A table or a query of a DuckDB file, streamed.

    Args:
        query: One SELECT.
        table: "name" or "schema.name". Neither is needed of a database with one table.
        schema: Exactly the columns that come out, and their types.
    """

    def __init__(
        self,
        path: PathOrURI,
        query: str | None = None,
        table: TableLike | None = None,
        *,
        schema: SchemaLike | None = None,
        **spelling: Unpack[Spelling],
    ) -> None:
        super().__init__(file_address("duckdb", path), query, table, schema, spelling)


class DuckDBSink(DatabaseSink):
    """A table of a DuckDB file, which gets all of the rows or none. Nested values stay nested.

    Args:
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
        path: PathOrURI,
        table: TableLike | None = None,
        mode: Mode = "fail",
        *,
        key: KeyLike = None,
        new_columns: NewColumns = "fail",
        missing_columns: MissingColumns = "fail",
        skip_loaded: bool = False,
    ) -> None:
        options = LoadOptions.checked(mode, key, new_columns, missing_columns, skip_loaded)
        super().__init__(file_address("duckdb", path), table, options)
