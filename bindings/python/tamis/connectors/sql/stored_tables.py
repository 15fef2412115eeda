"""The related tables that earlier loads have left in a database, as their keys tell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tamis.connectors.sql.database import ID, INDEX, PARENT_ID, Database, Table, Target
from tamis.connectors.sql.related_names import table_name


class StoredTable(NamedTuple):
    table: Table
    #: None for a root that has been dropped, to which SQLite's tables may still refer.
    columns: list[Target] | None
    children: list[StoredTable]

    def bottom_up(self) -> Iterator[StoredTable]:
        """It and its descendants, each before its parent."""
        for child in self.children:
            yield from child.bottom_up()
        yield self


class StoredTables:
    """Those of the schema that `beside` is in."""

    def __init__(self, database: Database, beside: Table) -> None:
        self._database, self._schema = database, beside[:-1]
        self._parents = database.parents(beside)
        fold = database.folded_table
        self._parents_by_folded = {fold(child): parent for child, parent in self._parents.items()}

    def parent_of(self, name: str) -> str | None:
        return self._parents_by_folded.get(self._database.folded_table(name))

    def tree(self, root: str) -> StoredTable:
        """`root` must have no parent, so that no circle of keys leads back to it."""
        fold, table = self._database.folded_table, (*self._schema, root)
        referring = (name for name, parent in self._parents.items() if fold(parent) == fold(root))
        children = [child for child in map(self.tree, sorted(referring)) if _is_a_child(child)]
        return StoredTable(table, self._database.targets(table), children)


def _is_a_child(referring: StoredTable) -> bool:
    """The user's own tables may refer to a root too."""
    return {ID, PARENT_ID, INDEX} <= {column.name for column in referring.columns or []}


def has_child_tables(database: Database, schema: Table, names: Sequence[str]) -> list[bool]:
    """Whether there is one for each of these names, which are not yet shortened."""
    by_schema: dict[Table, StoredTables] = {}
    found = []
    for name in names:
        table = database.qualified((*schema, table_name(database, name)))
        if table[:-1] not in by_schema:
            by_schema[table[:-1]] = StoredTables(database, table)
        found.append(by_schema[table[:-1]].parent_of(table[-1]) is not None)
    return found
