"""Lists of row numbers or ids, for one statement to make and others to look up."""

from __future__ import annotations

from tamis.connectors.sql.database import Database, Table


class NumberTables:
    """Temporary tables, whose first column is `number`, their primary key.

    Subqueries would not do, since MySQL cannot read a temporary table twice in a statement.
    """

    def __init__(self, database: Database, beside: Table) -> None:
        self._database, self._beside = database, beside
        self._made: list[Table] = []

    def make(self, query: str, *more_columns: str) -> Table:
        table = self._database.temporary_name(self._beside)
        name = self._database.quote(*table)
        columns = ["number BIGINT PRIMARY KEY", *(f"{each} BIGINT" for each in more_columns)]
        self._database.run(f"CREATE TEMPORARY TABLE {name} ({', '.join(columns)})")
        self._database.run(f"INSERT INTO {name} {query}")
        self._made.append(table)
        return table

    def drop(self) -> None:
        """Behind a pool of connections, the server's session outlives this one."""
        while self._made:
            self._database.drop_temporary(self._made.pop())
