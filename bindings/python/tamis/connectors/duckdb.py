"""The source and the sink of DuckDB files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tamis._types import SchemaLike, Spelling
from tamis.connectors.sql.address import PathOrURI, file_address
from tamis.connectors.sql.database import (
    TableLike,
)
from tamis.connectors.sql.sink import DatabaseSink, Mode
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
        table: "name" or "schema.name".
        mode: What to do if it exists: "fail", "append" by column name, or "replace" it.
    """

    def __init__(self, path: PathOrURI, table: TableLike, mode: Mode = "fail") -> None:
        super().__init__(file_address("duckdb", path), table, mode)
