"""MySQL and MariaDB, through the native connection."""

from __future__ import annotations

import datetime
import decimal
import functools
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa
from pyarrow import types

from tamis import _arrow, _native
from tamis.connectors.sql import mysql_values, values
from tamis.connectors.sql.address import Address
from tamis.connectors.sql.database import Column, Database, Selection, Table, Target, beside
from tamis.connectors.sql.mysql_login import login_of
from tamis.connectors.sql.mysql_values import Code, Field
from tamis.errors import SinkError

_CREATED = {
    pa.bool_(): "BOOLEAN",
    **{
        getattr(pa, f"{sign}int{bits}")(): f"{name}{' UNSIGNED' if sign else ''}"
        for bits, name in {8: "TINYINT", 16: "SMALLINT", 32: "INT", 64: "BIGINT"}.items()
        for sign in ("", "u")
    },
    # Clients are sent only six digits of a FLOAT.
    **dict.fromkeys((pa.float32(), pa.float64()), "DOUBLE"),
    values.BYTES: "LONGBLOB",
    pa.date32(): "DATE",
}
#: The comment on a DATETIME column that holds instants, since TIMESTAMP ends in 2038.
_IN_UTC = "UTC"


class MySQL(Database):
    compares_any_text = False

    @staticmethod
    def error_class() -> Any:
        return _native.DatabaseError

    def __init__(self, address: Address, writing: bool) -> None:
        self._login = login_of(address)
        self._connection = _native.MySQLConnection(self._login)
        self._staged: tuple[Table, Table, bool] | None = None
        # By default, the server gives up on a reader that keeps it waiting for a minute.
        self.run(
            "SET NAMES utf8mb4, autocommit = 0, time_zone = '+00:00', net_write_timeout = 86400,"
            f" sql_select_limit = {2**64 - 1}"
        )
        if writing:
            self.run(
                "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',"
                " sql_notes = 1"
            )
        else:
            self.run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def close(self) -> None:
        self._connection.close()
        if self._staged:
            # The first connection may be broken, or have been left waiting by Ctrl-C.
            with closing(_native.MySQLConnection(self._login)) as second:
                second.fetch(f"DROP TABLE IF EXISTS {self.quote(*self._staged[0])}")

    def run(self, statement: str) -> None:
        self._connection.fetch(statement)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return list(map(tuple, self._connection.fetch(query)))

    def bind(self, value: Any, declared: str = "text") -> str:
        """A literal, since MariaDB compares a bound decimal as a float. Text is in hexadecimal."""
        if isinstance(value, str):
            return f"_utf8mb4 X'{value.encode().hex()}'"
        if isinstance(value, bytes):
            return f"X'{value.hex()}'"
        if isinstance(value, datetime.datetime):
            in_utc = value.astimezone(datetime.timezone.utc) if value.tzinfo else value
            return f"'{in_utc.replace(tzinfo=None).isoformat(' ', 'microseconds')}'"
        if isinstance(value, datetime.date):
            return f"'{value.isoformat()}'"
        if isinstance(value, float):
            return f"{value:.17e}"
        return f"{decimal.Decimal(value):f}"

    @staticmethod
    def quote(*parts: str) -> str:
        return ".".join("`" + part.replace("`", "``") + "`" for part in parts)

    def tables(self) -> list[str]:
        return [name for (name,) in self.rows("SHOW TABLES")]

    @staticmethod
    def can_refine(selection: Selection) -> bool:
        # MariaDB ignores the ORDER BY of a subquery.
        return not re.search(r"\border\b", selection.query or "", re.IGNORECASE)

    def _fields(self, relation: str) -> list[Field]:
        described = self._connection.describe(f"SELECT * FROM {relation} LIMIT 0")
        return [
            field._replace(code=Code.TIMESTAMP) if self._is_in_utc(field) else field
            for field in map(Field._make, described)
        ]

    def _is_in_utc(self, field: Field) -> bool:
        if field.code != Code.DATETIME:
            return False
        table = self._about((field.schema, field.table), "table_schema", "table_name")
        return (_IN_UTC,) in self.rows(
            "SELECT column_comment FROM information_schema.columns"
            f" WHERE {table} AND column_name = {self.bind(field.column)}"
        )

    def describe(self, selection: Selection, wanted: Collection[str] | None) -> list[Column]:
        relation = self.relation(selection)
        fields = [f for f in self._fields(relation) if wanted is None or f.name in wanted]
        return [self._column(field, relation) for field in fields]

    def _column(self, field: Field, relation: str) -> Column:
        name = self.quote(field.name)
        if field.code == Code.BIT:
            return Column(field.name, field.type, name, decode=mysql_values.bits)
        if field.code == Code.TIME:
            outside = f"{name} < TIME '00:00:00' OR {name} > TIME '23:59:59.999999'"
            if self.rows(f"SELECT 1 FROM {relation} WHERE {outside} LIMIT 1"):
                return Column(field.name, values.DURATION, name, decode=mysql_values.durations)
        return Column(
            field.name, field.type, name, field.is_comparable, decode=mysql_values.decoded
        )

    def scan(
        self, selection: Selection, columns: Sequence[Column], where: str, limit: int | None
    ) -> Iterator[pa.RecordBatch]:
        if selection.query is None or self.can_refine(selection):
            return super().scan(selection, columns, where, limit)
        names = [field.name for field in self._fields(self.relation(selection))]
        kept = [names.index(column.name) for column in columns]
        return (batch.select(kept) for batch in self.batches(selection.query, columns))

    def batches(self, query: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        self._connection.stream(query)
        return map(_arrow.batch, iter(self._connection.reply, None))

    def _about(self, table: Table, schema_column: str, name_column: str) -> str:
        schema = self.bind(table[0]) if len(table) > 1 else "DATABASE()"
        return f"{schema_column} = {schema} AND {name_column} = {self.bind(table[-1])}"

    def targets(self, table: Table) -> list[Target] | None:
        self._engine = self.rows(
            "SELECT engine, transactions FROM information_schema.tables"
            " LEFT JOIN information_schema.engines USING (engine)"
            f" WHERE {self._about(table, 'table_schema', 'table_name')}"
        )
        if not self._engine:
            return None
        declared = {row[0]: row[1] for row in self.rows(f"SHOW COLUMNS FROM {self.quote(*table)}")}
        return [
            Target(field.name, declared[field.name], functools.partial(mysql_values.encoded, field))
            for field in self._fields(self.quote(*table))
        ]

    def column_type(self, kind: pa.DataType) -> str:
        if types.is_decimal(kind) and kind.precision <= 65 and kind.scale <= 30:
            return f"DECIMAL({kind.precision}, {kind.scale})"
        if types.is_timestamp(kind):
            return f"DATETIME(6) COMMENT '{_IN_UTC}'" if kind.tz else "DATETIME(6)"
        return "TIME(6)" if types.is_time(kind) else _CREATED.get(kind, "LONGTEXT")

    def start(self, table: Table, schema: pa.Schema, replacing: bool) -> Table:
        """Creating a table cannot be rolled back, so it has another name until it is whole."""
        if replacing:
            self._check_replaceable(table)
        self._staged = (beside(table), table, replacing)
        self.create(self._staged[0], schema, " ENGINE InnoDB CHARACTER SET utf8mb4")
        return self._staged[0]

    def _check_replaceable(self, table: Table) -> None:
        about = self._about(table, "unique_constraint_schema", "referenced_table_name")
        if self._engine[0][0] is None:
            raise SinkError(f"cannot replace {table[-1]!r}, which is a view")
        for (other,) in self.rows(
            f"SELECT table_name FROM information_schema.referential_constraints WHERE {about}"
        ):
            raise SinkError(f"cannot replace {table[-1]!r}: a foreign key of {other!r} needs it")

    def insert(self, table: Table, targets: Sequence[Target], rows: pa.Table) -> None:
        engine, has_transactions = self._engine[0]
        if has_transactions != "YES":
            raise SinkError(
                f"cannot append to {table[-1]!r}: {engine or 'a view'} may not undo a failed write",
                hint="append to an InnoDB table",
            )
        names = ", ".join(self.quote(target.name) for target in targets)
        self._connection.insert(f"INSERT INTO {self.quote(*table)} ({names})", rows)

    def commit(self) -> None:
        super().commit()
        if self._staged is None:
            return
        staging, table, replacing = self._staged
        old = beside(table)
        moves = [(table, old), (staging, table)] if replacing else [(staging, table)]
        self.run(
            "RENAME TABLE " + ", ".join(f"{self.quote(*a)} TO {self.quote(*b)}" for a, b in moves)
        )
        # The write has succeeded, and it is now the old table that `close` drops.
        self._staged = (old, table, False) if replacing else None
