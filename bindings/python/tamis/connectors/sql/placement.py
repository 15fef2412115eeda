"""Fitting tonight's related tables to those that a database has from earlier nights."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from tamis.connectors.sql import related_names, values
from tamis.connectors.sql.database import ID, Database, Table
from tamis.connectors.sql.load_options import LoadOptions, Mode
from tamis.connectors.sql.stored_tables import StoredTable, StoredTables
from tamis.connectors.sql.table_load import check_schema, no_such_column, table_exists
from tamis.errors import Phrase, Remedy, SinkError
from tamis.sinks import RelatedTable


class PlacedTable(NamedTuple):
    """Where the rows of one of tonight's tables go."""

    table: Table
    #: The database and the table, as messages show them.
    place: str
    #: The table that they are added to, unless it is new.
    stored: StoredTable | None
    #: The input's columns that are written, and the same columns by the database's names.
    written: list[str]
    schema: pa.Schema
    options: LoadOptions
    #: The columns of text without any values, with the other type that tonight's values have.
    retyped: list[pa.Field]


def with_key_found(options: LoadOptions, root: RelatedTable, place: str) -> LoadOptions:
    """With the key in the names that its columns have tonight. It raises for a key they lack."""
    for name in options.key:
        if name == ID:
            raise SinkError(
                f"{place}: the key cannot be {ID}, which numbers the rows anew in each load",
                column=name,
                hint=f"a column of the input that has this name is now {ID}_",
            )
    found = related_names.existing_columns(options.key, root.schema.names)
    key = tuple(found.get(name, name) for name in options.key)
    check_schema(root.schema, key, place)
    return dataclasses.replace(options, key=key)


class Placement:
    """It changes nothing, and raises for tables that cannot go where their names lead.

    Args:
        place: The database, as messages show it.
    """

    def __init__(
        self,
        database: Database,
        place: str,
        root: Table,
        tables: Sequence[RelatedTable],
        options: LoadOptions,
    ) -> None:
        self._database, self._place, self._options = database, place, options
        self._root = root
        #: The root and its descendants, as they are before this load.
        self.stored = self._stored_root()
        self._family = {self._folded(each.table): each for each in self.stored.bottom_up()}
        self.tables = [self._placed(tables[0], root, self.stored)]
        for child in tables[1:]:
            assert child.parent is not None
            self.tables.append(self._placed_child(child, tables[child.parent], child.parent))

    def _folded(self, table: Table) -> str:
        return self._database.folded_table(table[-1])

    def _stored_root(self) -> StoredTable:
        name, mode = self._root[-1], self._options.mode
        in_schema = StoredTables(self._database, self._root)
        if parent := in_schema.parent_of(name):
            raise SinkError(
                f"{self._place}: the table {name!r} exists, as a child of {parent!r}",
                hint=Phrase("give the root another name, with ", Remedy("table")),
            )
        stored = in_schema.tree(name)
        if mode == "replace":
            return stored
        if stored.columns is None and stored.children:
            raise SinkError(
                f"{self._place}: the table {stored.children[0].table[-1]!r} is left"
                f" from a table {name!r} that has been dropped",
                hint=Phrase("drop it too, or pass ", Remedy("mode", "replace")),
            )
        if stored.columns is not None and mode == "fail":
            raise table_exists(self._place, (name,), self._options)
        if stored.columns is not None and ID not in (column.name for column in stored.columns):
            raise SinkError(
                f"{self._place}: the table {name!r} has no column {ID}, so it cannot be the root"
                " of related tables",
                hint=Phrase(
                    "name another with ", Remedy("table"), ", or pass ", Remedy("mode", "replace")
                ),
            )
        return stored

    def _placed_child(self, child: RelatedTable, parent: RelatedTable, at: int) -> PlacedTable:
        table = (*self._root[:-1], related_names.table_name(self._database, child.name))
        stored = self._family.get(self._folded(table))
        if stored is None and self._database.targets(table) is not None:
            raise SinkError(
                f"{self._place}: the table {table[-1]!r} exists,"
                f" and is not one of those under {self._root[-1]!r}",
                hint=Phrase("drop it, or give the root another name, with ", Remedy("table")),
            )
        if (stored_parent := self.tables[at].stored) is not None:
            if stored is None:
                self._check_never_flattened(child, parent, stored_parent)
            elif stored not in stored_parent.children:
                raise self._has_another_parent(table, self.tables[at].table)
        elif stored is not None and self._options.mode != "replace":
            raise self._has_another_parent(table, self.tables[at].table)
        return self._placed(child, table, stored)

    def _has_another_parent(self, table: Table, parent: Table) -> SinkError:
        return _changed_shape(
            f"{self._place}: the table {table[-1]!r} is a child of {parent[-1]!r} in this input,"
            " and was not in earlier loads"
        )

    def _check_never_flattened(
        self, child: RelatedTable, parent: RelatedTable, stored: StoredTable
    ) -> None:
        """An element's values must not be in its parent's rows and in a table of its own too."""
        existing = [column.name for column in stored.columns or []]
        in_use = related_names.existing_columns(parent.schema.names, existing).values()
        path = child.path
        inside = [path, *(f"{path}.{name}" for name in child.schema.names)]
        by_hash = related_names.existing_columns(inside, existing).values()
        for column in existing:
            is_inside = column in by_hash or column.startswith(f"{path}.")
            if (
                is_inside
                and column not in in_use
                and self._database.has_values(stored.table, column)
            ):
                raise _changed_shape(
                    f"{self._place}: {path!r} repeats in this input, and so is a table, but earlier"
                    f" loads have put it in the column {column!r} of {stored.table[-1]!r}",
                    path,
                )

    def _placed(self, given: RelatedTable, table: Table, stored: StoredTable | None) -> PlacedTable:
        place = f"{self._place}, table {table[-1]!r}"
        if stored is None or stored.columns is None or self._options.mode == "replace":
            stored = None
        targets = stored.columns or [] if stored else []
        existing = [target.name for target in targets]
        columns = related_names.existing_columns(given.schema.names, existing)
        # A column without a type has no values either, so a table that exists can wait for both.
        lacking = [
            field.name
            for field in given.schema
            if field.name not in columns and not (stored and field.type == pa.null())
        ]
        if stored and lacking and self._options.new_columns == "fail":
            raise no_such_column(place, lacking[0], targets)
        self._check_width(place, len(existing) + len(lacking))
        columns |= related_names.new_columns(self._database, lacking, existing)

        written = [name for name in given.schema.names if name in columns]
        schema = pa.schema([(columns[name], given.schema.field(name).type) for name in written])
        if given.parent is None:
            key = tuple(columns.get(name, name) for name in self._options.key)
            options = dataclasses.replace(self._options, key=key)
        else:
            mode: Mode = "replace" if self._options.mode == "replace" else "append"
            options = LoadOptions(mode, new_columns=self._options.new_columns)
        retyped = self._retyped(stored, schema, options.key) if stored else []
        return PlacedTable(table, place, stored, written, schema, options, retyped)

    def _check_width(self, place: str, count: int) -> None:
        most = self._database.most_columns
        if most is not None and count > most:
            raise SinkError(
                f"{place}: it would have {count:,} columns, and the database takes {most:,}",
                hint=Phrase(
                    "name any object whose keys are data in ", Remedy("maps"), ", or drop columns"
                ),
            )

    def _retyped(
        self, stored: StoredTable, schema: pa.Schema, key: Sequence[str]
    ) -> list[pa.Field]:
        """A column is made as text if it has only nulls, and its first values settle its type."""
        database = self._database
        text = database.column_type(values.TEXT).lower()
        texts = {column.name for column in stored.columns or [] if column.declared.lower() == text}
        return [
            field
            for field in schema
            if field.name in texts
            and field.name not in key
            and database.column_type(values.canonical_type(field.type)).lower() != text
            and not database.has_values(stored.table, field.name)
        ]


def _changed_shape(message: str, column: str | None = None) -> SinkError:
    return SinkError(
        message,
        column=column,
        hint=Phrase(
            "name what can repeat in ",
            Remedy("lists"),
            ", or pass ",
            Remedy("xsd"),
            ", and then load every file again with ",
            Remedy("mode", "replace"),
        ),
    )
