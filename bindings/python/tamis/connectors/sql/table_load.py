"""One table's share of a transaction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tamis.connectors.sql import values
from tamis.connectors.sql.database import ID, Database, Keys, Table, Target, cannot_hold
from tamis.connectors.sql.load_options import LoadOptions
from tamis.connectors.sql.merge import Merge
from tamis.errors import Phrase, Remedy, SinkError


def check_schema(schema: pa.Schema, key: Sequence[str], place: str) -> None:
    """Raises for rows that no table could take."""
    if not schema.names:
        raise SinkError(f"{place}: a table needs at least one column")
    for name in key:
        if name not in schema.names:
            raise SinkError(
                f"{place}: the rows have no column {name!r} for the key;"
                f" they have {', '.join(schema.names)}",
                column=name,
                hint=Phrase("name their columns in ", Remedy("key")),
            )
        if pa.types.is_nested(values.canonical_type(schema.field(name).type)):
            raise SinkError(
                f"{place}: column {name!r} is nested, and so cannot be in the key",
                column=name,
                hint="make a column of one of its members, or cast it to str",
            )


class Relation(NamedTuple):
    """What a load needs to know if its table is one of related tables."""

    #: Where its parent's rows go. The root has none.
    parent: Table | None
    #: Whether its rows must stay out of the table until `finish`.
    is_staged: bool


class TableLoad:
    """Rows on their way into a table, over a connection that its owner commits.

    The steps are to make it, to `add` batches, to `prepare` and to `finish`. Loads that share a
    connection must all be made before any gets rows, and all prepare before any finishes, since
    MySQL commits whenever a table is made or altered. It also commits the rows of a plain append,
    which are not staged, if another load adds columns.

    Args:
        place: The database, as messages show it.
        rows_before: The rows that the run's earlier transactions have written.
        relation: With this, the caller has retired any table that is replaced, and has given the
            columns their exact names.
    """

    def __init__(
        self,
        database: Database,
        place: str,
        table: Table,
        schema: pa.Schema,
        options: LoadOptions,
        rows_before: int = 0,
        relation: Relation | None = None,
    ) -> None:
        self._database, self._place, self._key = database, place, options.key
        self.rows_written = rows_before
        self._pending: list[pa.RecordBatch] = []
        self._pending_bytes = 0

        existing = database.targets(table)
        if existing is not None and options.mode == "fail":
            raise table_exists(place, table, options)
        self.is_new = existing is None or options.mode == "replace"
        #: The table, by the name that it has until the commit.
        self.filled = table
        if self.is_new:
            if existing is not None and relation is None:
                database.retire([table])
            keys = Keys([ID], options.key, relation.parent) if relation else Keys(options.key)
            self.filled = database.start(table, schema, keys)
            existing = database.targets(self.filled)
            _check_names_kept(schema.names, existing or [])
        assert existing is not None
        targets = _matched(schema.names, existing, ignoring_case=relation is None)
        added = pa.schema([field for field in schema if field.name not in targets])
        if added and options.new_columns == "fail":
            raise no_such_column(place, added.names[0], existing)

        # New columns wait for the end too, since adding one shuts out the table's readers.
        self.merge = None
        if options.key or added or (relation and relation.is_staged):
            self.merge = Merge(
                database,
                place,
                self.filled,
                existing,
                targets,
                added,
                options,
                self.is_new,
                has_ids=relation is not None,
            )
            _check_names_kept(added.names, self.merge.added_targets)
            targets |= {target.name: target for target in self.merge.added_targets}
        self._targets = [targets[name] for name in schema.names]

    def add(self, batch: pa.RecordBatch) -> None:
        self._check_keys_present(batch)
        for rows, result in values.converted_parts(batch, self._encoded):
            if isinstance(result, Exception):
                target, array, cause = result.args
                value = str(values.shown(array)) if len(rows) else ""
                raise cannot_hold(target.name, target.declared, value, self._row(0), cause)
            self._queue(result)

    def prepare(self) -> None:
        """Sends the last rows, checks them against the table's, and adds any columns."""
        self._flush()
        if self.merge is not None:
            self.merge.prepare()

    def finish(self, computed: Mapping[str, str] | None = None) -> None:
        """Puts any staged rows in the table. `computed` is as in `Merge.finish`."""
        if self.merge is not None:
            self.merge.finish(computed or {})

    def _row(self, offset: int) -> str:
        """The start of a message about one of the rows that come next."""
        return f"{self._place}, row {self.rows_written + offset + 1:,}, "

    def _check_keys_present(self, batch: pa.RecordBatch) -> None:
        for name in self._key:
            column = values.in_canonical_type(batch.column(name))
            if column.null_count:
                raise SinkError(
                    f"{self._row(pc.index(column.is_null(), True).as_py())}column {name!r}:"
                    " a key cannot be null",
                    column=name,
                    hint="give such rows a value, or filter them out",
                )

    def _encoded(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        arrays = []
        for target, array in zip(self._targets, rows.columns, strict=True):
            try:
                arrays.append(target.encode(values.in_canonical_type(array)))
            except values.CONVERSION_ERRORS as cause:
                raise ValueError(target, array, cause) from None
        return pa.record_batch(arrays, names=[target.name for target in self._targets])

    def _queue(self, encoded: pa.RecordBatch) -> None:
        if self._pending and encoded.schema != self._pending[0].schema:
            self._flush()
        self._pending.append(encoded)
        self._pending_bytes += encoded.nbytes
        self.rows_written += encoded.num_rows
        # Small batches cost more memory than their values do.
        if self._pending_bytes >= self._database.bytes_per_insert or len(self._pending) >= 256:
            self._flush()

    def _flush(self) -> None:
        if not self._pending:
            return
        rows = pa.Table.from_batches(self._pending)
        self._pending, self._pending_bytes = [], 0
        if not rows.num_rows:
            return
        if self.merge is None:
            self._database.insert(self.filled, self._targets, rows)
        else:
            self.merge.stage(self._targets, rows, self.rows_written - rows.num_rows + 1)


def table_exists(place: str, table: Table, options: LoadOptions) -> SinkError:
    append, upsert, replace = (Remedy("mode", mode) for mode in ("append", "upsert", "replace"))
    others = (append, ", ", upsert) if options.key else (append,)
    return SinkError(
        f"{place}: the table {'.'.join(table)!r} exists",
        hint=Phrase("pass ", *others, " or ", replace),
    )


def no_such_column(place: str, name: str, existing: Sequence[Target]) -> SinkError:
    return SinkError(
        f"{place}: the table has no column named {name!r};"
        f" it has {', '.join(target.name for target in existing)}",
        column=name,
        hint=Phrase("rename or drop the column, or pass ", Remedy("new_columns", "add")),
    )


def _check_names_kept(names: Sequence[str], created: Sequence[Target]) -> None:
    for name, target in zip(names, created, strict=True):
        if name != target.name:
            raise SinkError(
                f"the database would change the column name {name!r} to {target.name!r}",
                column=name,
                hint="give it another with RenameFields",
            )


def _matched(
    names: Sequence[str], existing: Sequence[Target], ignoring_case: bool
) -> dict[str, Target]:
    """The column for each name that has one: so named, or the one that differs only in case."""
    matched = {target.name: target for target in existing if target.name in names}
    spare = [target for target in existing if ignoring_case and target.name not in names]
    for name in names:
        near = [] if name in matched else [t for t in spare if t.name.lower() == name.lower()]
        if len(near) == 1:
            matched[name] = spare.pop(spare.index(near[0]))
    return matched
