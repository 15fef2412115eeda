"""One table's share of a transaction."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tamis.connectors.sql import values
from tamis.connectors.sql.database import Database, Table, Target, cannot_hold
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


class TableLoad:
    """Rows on their way into a table, over a connection that its owner commits.

    The steps are to make it, to `add` batches, to `prepare` and to `finish`. Loads that share a
    connection must all be made before any gets rows, and all prepare before any finishes, since
    MySQL commits whenever a table is made or altered. It also commits the rows of a plain append,
    which are not staged, if another load adds columns.

    Args:
        place: The database, as messages show it.
        rows_before: The rows that the run's earlier transactions have written.
    """

    def __init__(
        self,
        database: Database,
        place: str,
        table: Table,
        schema: pa.Schema,
        options: LoadOptions,
        rows_before: int = 0,
    ) -> None:
        self._database, self._place, self._key = database, place, options.key
        self.rows_written = rows_before
        self._pending: list[pa.RecordBatch] = []
        self._pending_bytes = 0

        existing = database.targets(table)
        if existing is not None and options.mode == "fail":
            raise _exists(place, table, options)
        is_new = existing is None or options.mode == "replace"
        filled = table
        if is_new:
            filled = database.start(table, schema, options.key, existing is not None)
            existing = database.targets(filled)
            _check_names_kept(schema.names, existing or [])
        assert existing is not None
        targets = _matched(schema.names, existing)
        added = pa.schema([field for field in schema if field.name not in targets])
        if added and options.new_columns == "fail":
            raise _no_such_column(added.names[0], existing)

        # New columns wait for the end too, since adding one shuts out the table's readers.
        self._merge = None
        if options.key or added:
            self._merge = Merge(database, place, filled, existing, targets, added, options, is_new)
            _check_names_kept(added.names, self._merge.added_targets)
            targets |= {target.name: target for target in self._merge.added_targets}
        self._filled = filled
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
        if self._merge is not None:
            self._merge.prepare()

    def finish(self) -> None:
        """Leaves nothing to do but to commit."""
        if self._merge is not None:
            self._merge.finish()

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
        if self._merge is None:
            self._database.insert(self._filled, self._targets, rows)
        else:
            self._merge.stage(self._targets, rows, self.rows_written - rows.num_rows + 1)


def _exists(place: str, table: Table, options: LoadOptions) -> SinkError:
    append, upsert, replace = (Remedy("mode", mode) for mode in ("append", "upsert", "replace"))
    others = (append, ", ", upsert) if options.key else (append,)
    return SinkError(
        f"{place}: the table {'.'.join(table)!r} exists",
        hint=Phrase("pass ", *others, " or ", replace),
    )


def _no_such_column(name: str, existing: Sequence[Target]) -> SinkError:
    return SinkError(
        f"the table has no column named {name!r}; it has {', '.join(t.name for t in existing)}",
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


def _matched(names: Sequence[str], existing: Sequence[Target]) -> dict[str, Target]:
    """The column for each name that has one: so named, or the one that differs only in case."""
    matched = {target.name: target for target in existing if target.name in names}
    spare = [target for target in existing if target.name not in names]
    for name in names:
        near = [] if name in matched else [t for t in spare if t.name.lower() == name.lower()]
        if len(near) == 1:
            matched[name] = spare.pop(spare.index(near[0]))
    return matched
