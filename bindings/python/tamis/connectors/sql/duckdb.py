"""DuckDB's dialect. Rows pass as Arrow streams."""

from __future__ import annotations

import functools
import os
import re
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import pyarrow as pa
from pyarrow import types

from tamis import _native
from tamis._database_files import database_kind_at
from tamis.connectors import import_client
from tamis.connectors.blocking import InterruptibleCalls
from tamis.connectors.sql import values
from tamis.connectors.sql.address import Address
from tamis.connectors.sql.database import (
    ID,
    PARENT_ID,
    Constraints,
    Database,
    Keys,
    Selection,
    SourceColumn,
    StagePlan,
    Table,
    Target,
    unused_name,
)

_BATCH_ROWS = 32_768
_SETTINGS = {"autoinstall_known_extensions": False}
#: Types that reach Arrow changed, or in DuckDB's own encoding.
_READ_AS_TEXT = {"uhugeint", "bignum", "bit", "time with time zone", "union", "variant", "geometry"}
_COMPARABLE = re.compile(
    r"u?(tiny|small|big)int|u?integer|double|decimal|varchar|boolean|date"
    r"|timestamp( with time zone)?"
)


#: For each file that a connection has made, those that are open. The last may remove it.
_new_files: dict[str, WeakSet[DuckDB]] = {}
_new_files_lock = threading.RLock()


def _client() -> Any:
    return import_client("duckdb", "duckdb")


class DuckDB(Database):
    has_nested_types = True
    checks_foreign_keys = False
    #: It shares an insert among its threads by row groups, each of 122,880 rows.
    bytes_per_insert = 128 << 20

    @staticmethod
    def error_class() -> Any:
        return _client().Error

    def __init__(self, address: Address, writing: bool) -> None:
        # DuckDB would take `link/..` for the folder of the link.
        self._path = os.path.realpath(address.target)
        self._variables, self._calls = 0, InterruptibleCalls()
        #: The new tables that have yet to get `_id` as their primary key.
        self._unkeyed: list[Table] = []
        # DuckDB would open and close it, which releases the locks that sqlite3 has on it.
        if database_kind_at(self._path) == "sqlite":
            raise _native.DatabaseError("it is an SQLite file, which SQLSource and SQLSink take")
        with _new_files_lock:
            is_new = _new_files.get(self._path) or not os.path.lexists(self._path)
            self._connection = self._connect(writing)
            if is_new:
                _new_files.setdefault(self._path, WeakSet()).add(self)
        self.run("SET python_enable_replacements = false; SET enable_progress_bar = false; BEGIN")

    def _connect(self, writing: bool) -> Any:
        """A process that has the file open can only open it again in the same way."""
        client = _client()
        modes = (False,) if writing else (True, False)
        *ways, last = [(read_only, config) for config in (_SETTINGS, {}) for read_only in modes]
        for read_only, config in ways:
            with suppress(client.ConnectionException):
                return client.connect(self._path, read_only=read_only, config=config)
        return client.connect(self._path, read_only=last[0], config=last[1])

    def close(self) -> None:
        self._calls.stop(self._connection.interrupt)
        with _new_files_lock:
            users = _new_files.get(self._path, WeakSet())
            # Another connection may be filling tables that this one cannot see.
            if list(users) == [self]:
                del _new_files[self._path]
                self._close_new_file()
                return
            users.discard(self)
        self._connection.close()

    def _close_new_file(self) -> None:
        """Removes it, if no write has succeeded."""
        try:
            with suppress(_client().TransactionException):
                self.run("ROLLBACK")
            is_unused = not self.rows("FROM duckdb_tables()")
        finally:
            self._connection.close()
        if is_unused:
            os.remove(self._path)

    def run(self, statement: str) -> None:
        self._calls.call(lambda: self._connection.execute(statement))

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._calls.call(lambda: list(self._connection.execute(query).fetchall()))

    def bind(self, value: Any, declared: str = "text") -> str:
        """By way of a variable, since only a query without parameters is a lazy relation."""
        self._variables += 1
        self._connection.execute(f"SET VARIABLE value_{self._variables} = ?", [value])
        return f"getvariable('value_{self._variables}')"

    def tables(self) -> list[str]:
        return [name for (name,) in self.rows("SHOW TABLES")]

    def _fields(self, relation: str) -> list[tuple[pa.Field, Any]]:
        """Each column in Arrow, and its type in DuckDB."""
        result = self._connection.sql(f"FROM {relation} LIMIT 0")
        return list(zip(result.to_arrow_table().schema, result.types, strict=True))

    def describe(self, selection: Selection, wanted: Collection[str] | None) -> list[SourceColumn]:
        relation = self.relation(selection)
        return [
            self._column(field, declared, relation)
            for field, declared in self._fields(relation)
            if wanted is None or field.name in wanted
        ]

    def _column(self, field: pa.Field, declared: Any, relation: str) -> SourceColumn:
        name, kind = self.quote(field.name), field.type
        if declared.id == "interval":
            months = f"year({name}) <> 0 OR month({name}) <> 0"
            if not self.rows(f"SELECT 1 FROM {relation} WHERE {months} LIMIT 1"):
                return SourceColumn(field.name, values.DURATION, f"epoch_us({name})")
        if declared.id in (*_READ_AS_TEXT, "interval"):
            return SourceColumn(field.name, values.TEXT, f"{name}::VARCHAR")
        if _READ_AS_TEXT.intersection(_type_names(declared)):
            return SourceColumn(field.name, values.TEXT, f"to_json({name})::VARCHAR")
        if declared.id == "hugeint":
            # It may have 39 digits, which are checked on the way from text.
            return SourceColumn(field.name, kind, f"{name}::VARCHAR")
        if types.is_timestamp(kind) and kind.tz:
            kind = pa.timestamp(kind.unit, "UTC")
        elif types.is_dictionary(kind):
            kind = pa.dictionary(pa.int32(), values.TEXT)
        is_comparable = _COMPARABLE.fullmatch(declared.id) and str(declared) != "JSON"
        return SourceColumn(field.name, kind, name, bool(is_comparable))

    def batches(self, query: str, columns: Sequence[SourceColumn]) -> Iterator[pa.RecordBatch]:
        return self._calls.iterate(lambda: self._connection.sql(query).to_arrow_reader(_BATCH_ROWS))

    def _schema_condition(self, table: Table, catalog_column: str, schema_column: str) -> str:
        schema = self.bind(table[0]) if len(table) > 1 else "current_schema()"
        return f"{catalog_column} = current_database() AND lower({schema_column}) = lower({schema})"

    def _catalog_condition(self, table: Table, catalog_column: str, schema_column: str) -> str:
        in_schema = self._schema_condition(table, catalog_column, schema_column)
        return f"{in_schema} AND lower(table_name) = lower({self.bind(table[-1])})"

    def targets(self, table: Table) -> list[Target] | None:
        about = self._catalog_condition(table, "table_catalog", "table_schema")
        exists = self.rows(f"FROM information_schema.tables WHERE {about}")
        return self._targets(table) if exists else None

    def _targets(self, table: Table) -> list[Target]:
        return [
            Target(
                field.name,
                str(declared),
                functools.partial(self._encoded, field, declared),
                "encode({})" if declared.id == "varchar" else "{}",
            )
            for field, declared in self._fields(self.quote(*table))
        ]

    def constraints(self, table: Table) -> Constraints:
        about = self._catalog_condition(table, "database_name", "schema_name")
        # The catalog has their columns as they were written: in any case, and in an index as SQL.
        indexed = self.rows(
            f"""
            SELECT owner, is_primary, column_name FROM (
                SELECT constraint_name AS owner, constraint_type = 'PRIMARY KEY' AS is_primary,
                    unnest(constraint_column_names) AS part
                FROM duckdb_constraints()
                WHERE {about} AND constraint_type IN ('PRIMARY KEY', 'UNIQUE')
                UNION ALL
                SELECT index_name, false, unnest(expressions::VARCHAR[])
                FROM duckdb_indexes() WHERE {about} AND is_unique
            ) LEFT JOIN (SELECT column_name FROM duckdb_columns() WHERE {about}) ON lower(part)
                IN (lower(column_name), '"' || replace(lower(column_name), '"', '""') || '"')
            """
        )
        filled = self.rows(
            f"SELECT column_name FROM duckdb_columns() WHERE {about} AND column_default IS NOT NULL"
        )
        return Constraints.of(indexed, [name for (name,) in filled])

    def takes_column_name(self, name: str) -> bool:
        return bool(name)

    def start(self, table: Table, schema: pa.Schema, keys: Keys) -> Table:
        """A comment that both columns have stands for a foreign key.

        With a real one, no transaction could delete both a row and those that refer to it.
        """
        if list(keys.primary) == [ID]:
            self._unkeyed.append(table)
            keys = keys._replace(primary=())
        super().start(table, schema, keys._replace(parent=None))
        if keys.parent:
            about = self._catalog_condition(keys.parent, "database_name", "schema_name")
            ((comment,),) = self.rows(
                f"SELECT comment FROM duckdb_columns() WHERE {about} AND column_name = '{ID}'"
            )
            if not comment:
                comment = unused_name()
                self._set_comment(keys.parent, ID, comment)
            self._set_comment(table, PARENT_ID, comment)
        return table

    def complete_new_tables(self) -> None:
        for table in self._unkeyed:
            self.run(f"ALTER TABLE {self.quote(*table)} ADD PRIMARY KEY ({ID})")

    def _set_comment(self, table: Table, column: str, comment: str) -> None:
        literal = comment.replace("'", "''")
        self.run(f"COMMENT ON COLUMN {self.quote(*table, column)} IS '{literal}'")

    def parents(self, beside: Table) -> dict[str, str]:
        about = self._schema_condition(beside, "database_name", "schema_name")
        return dict(
            self.rows(
                f"WITH columns AS (FROM duckdb_columns() WHERE {about})"
                " SELECT child.table_name, parent.table_name"
                " FROM columns AS child JOIN columns AS parent USING (comment)"
                f" WHERE child.column_name = '{PARENT_ID}' AND parent.column_name = '{ID}'"
            )
        )

    def create_stage(self, plan: StagePlan) -> list[Target]:
        self._create_stage_by_query(plan)
        return self._targets(plan.name)

    def column_type(self, kind: pa.DataType) -> str:
        if types.is_duration(kind):
            return "INTERVAL"
        if not _is_kept(kind):
            return "VARCHAR"
        return str(self._connection.from_arrow(pa.table([pa.nulls(0, kind)], ["value"])).types[0])

    def _encoded(self, field: pa.Field, declared: Any, array: pa.Array) -> pa.Array:
        kind = values.canonical_type(field.type)
        if (
            types.is_nested(array.type)
            and self.column_type(array.type) == str(declared) != "VARCHAR"
        ):
            return values.finite(array)
        if declared.id == "interval" and not types.is_interval(array.type):
            kind = values.DURATION
        elif declared.id in _READ_AS_TEXT:
            kind = values.TEXT
        return values.finite(values.fit(array, kind))

    def insert(self, table: Table, targets: Sequence[Target], rows: pa.Table) -> None:
        names = ", ".join(self.quote(target.name) for target in targets)
        # A table, unlike a stream, gives its rows however often DuckDB scans it.
        numbered = rows.rename_columns([f"c{at}" for at in range(rows.num_columns)])
        self._connection.register("_tamis_rows", numbered)
        self.run(f"INSERT INTO {self.quote(*table)} ({names}) FROM _tamis_rows")
        self._connection.unregister("_tamis_rows")


def _type_names(declared: Any) -> Iterator[str]:
    yield declared.id
    if declared.id in ("list", "array", "struct", "map"):
        for _, child in declared.children:
            if hasattr(child, "id"):
                yield from _type_names(child)


def _is_kept(kind: pa.DataType) -> bool:
    """Whether DuckDB has a type for exactly such values."""
    members = [kind.field(at) for at in range(kind.num_fields)]
    if types.is_struct(kind):
        names = {member.name.lower() for member in members}
        if len(names - {""}) < max(len(members), 1):
            return False
    if types.is_decimal(kind):
        return bool(kind.bit_width <= 128 and kind.scale >= 0)
    is_lost = kind in (pa.float16(), pa.duration("ns"))
    return not is_lost and all(_is_kept(member.type) for member in members)
