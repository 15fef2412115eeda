"""The share that related tables have of a transaction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tamis.connectors.sql.database import ID, PARENT_ID, Database, Table
from tamis.connectors.sql.load_options import LoadOptions
from tamis.connectors.sql.number_tables import NumberTables
from tamis.connectors.sql.placement import Placement
from tamis.connectors.sql.stored_tables import StoredTable
from tamis.connectors.sql.table_load import Relation, TableLoad
from tamis.sinks import RelatedTable


class _Branch(NamedTuple):
    """A table that has rows under a root's, and those that have rows under its own."""

    table: Table
    children: list[_Branch]


class RelatedLoad:
    """A `TableLoad` for each table, with the steps of one.

    A child's rows may come before their parent's. New tables take them as they come, and have
    their keys checked at the end or not at all. For tables that exist, they wait in stages if the
    database checks each row, or if an upsert is to find their parents.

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
        self._database, self._tables = database, tables
        # From here to the commit, no other load can take the same ids.
        database.take_turn(root)
        placement = Placement(database, place, root, tables, options)
        self._placed, self._stored = placement.tables, placement.stored
        self.is_new = self._placed[0].stored is None
        if options.mode == "replace":
            database.retire([each.table for each in self._stored.bottom_up() if each.columns])
        for placed in self._placed:
            for field in placed.retyped:
                database.retype(placed.table, field)
        self._last_ids = [self._last_id(placed.stored) for placed in self._placed]

        is_staged = not self.is_new and (database.checks_foreign_keys or options.mode == "upsert")
        self._loads: list[TableLoad] = []
        for given, placed in zip(tables, self._placed, strict=True):
            parent = None if given.parent is None else self._loads[given.parent].filled
            self._loads.append(
                TableLoad(
                    database,
                    placed.place,
                    placed.table,
                    placed.schema,
                    placed.options,
                    relation=Relation(parent, is_staged),
                )
            )
        self._numbers = NumberTables(database, root)

    def _last_id(self, stored: StoredTable | None) -> int:
        """Where keys are not checked, a deleted row's children may remain, and keep its id."""
        if stored is None:
            return 0
        uses = [(ID, stored.table), *((PARENT_ID, child.table) for child in stored.children)]
        queries = (
            f"SELECT max({name}) FROM {self._database.quote(*table)}" for name, table in uses
        )
        return max(int(self._database.rows(query)[0][0] or 0) for query in queries)

    def add(self, index: int, batch: pa.RecordBatch) -> None:
        """The batch's ids count from 1, and are moved past those that the tables have."""
        placed, parent = self._placed[index], self._tables[index].parent
        shifts = {ID: self._last_ids[index]}
        if parent is not None:
            shifts[PARENT_ID] = self._last_ids[parent]
        columns = [
            pc.add_checked(batch[name], shifts[name]) if shifts.get(name) else batch[name]
            for name in placed.written
        ]
        self._loads[index].add(pa.record_batch(columns, names=placed.schema.names))

    def prepare(self) -> None:
        for load in self._loads:
            load.prepare()
        if not self.is_new:
            self._database.show_new_tables()

    def finish(self) -> None:
        root, *children = self._loads
        replaced = root.merge and root.merge.replaced_ids(self._numbers)
        if root.merge and root.merge.superseded_ids:
            self._delete_descendants(root.merge.superseded_ids, self._given_branches(0))
        parent_ids = {}
        if replaced:
            pairs = self._database.quote(*replaced)
            held_ids = self._numbers.make(f"SELECT held FROM {pairs}")
            self._delete_descendants(held_ids, _stored_branches(self._stored))
            # The row keeps its id, so that is the one for its new children to have.
            held = f"SELECT held FROM {pairs} AS pairs WHERE pairs.number = given.{PARENT_ID}"
            parent_ids = {PARENT_ID: f"coalesce(({held}), given.{PARENT_ID})"}
        root.finish()
        for load, given in zip(children, self._tables[1:], strict=True):
            load.finish(parent_ids if given.parent == 0 else None)
        self._numbers.drop()

    def _given_branches(self, parent: int) -> list[_Branch]:
        """The tables and stages in which tonight's rows now are."""
        return [
            _Branch(load.merge.stage_table if load.merge else load.filled, self._given_branches(at))
            for at, load in enumerate(self._loads)
            if self._tables[at].parent == parent
        ]

    def _delete_descendants(self, ids: Table, branches: Sequence[_Branch]) -> None:
        for table, children in branches:
            if children:
                rows = self._database.children_of(ids, table)
                self._delete_descendants(self._numbers.make(f"SELECT {ID} FROM {rows}"), children)
            self._database.delete_children_of(ids, table)


def _stored_branches(parent: StoredTable) -> list[_Branch]:
    return [_Branch(child.table, _stored_branches(child)) for child in parent.children]
