"""MySQL and MariaDB, through PyMySQL."""

from __future__ import annotations

import datetime
import functools
import re
import ssl
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, unquote_to_bytes, urlsplit

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tamis.connectors import import_client
from tamis.connectors.sql import mysql_rows, values
from tamis.connectors.sql.address import Address
from tamis.connectors.sql.database import Column, Database, Selection, Table, Target, beside
from tamis.errors import PlanError, SinkError

_TEXT_OPTIONS = ("unix_socket", "password", "ssl_ca", "ssl_cert", "ssl_key", "ssl_key_password")
_SWITCHES = ("ssl_disabled", "ssl_verify_cert", "ssl_verify_identity")
_SECONDS = ("connect_timeout", "read_timeout", "write_timeout")

# The protocol's numbers for types, flags and the binary character set.
_INTEGER_BITS = {1: 8, 2: 16, 9: 32, 3: 32, 8: 64, 13: 16}
_DECIMALS = (0, 246)
_FLOAT, _DOUBLE, _NULL, _TIME, _YEAR, _BIT, _JSON = 4, 5, 6, 11, 13, 16, 245
_TIMESTAMP, _DATETIME, _VARCHAR, _CHAR = 7, 12, 253, 254
_DATES = {_TIMESTAMP: values.INSTANT, _DATETIME: values.DATETIME, 10: pa.date32(), 14: pa.date32()}
_ENUM_OR_SET, _BINARY = 256 | 2048, 63
#: The scale of a float that is not rounded.
_ANY_SCALE = 31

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
_INSERT_ROWS = 8192


def _connection_options(address: Address) -> dict[str, Any]:
    uri = urlsplit(address.target)
    try:
        options: dict[str, Any] = {"host": uri.hostname, "port": uri.port or 3306}
        options |= {"user": unquote(uri.username or ""), "database": unquote(uri.path[1:]) or None}
        options["password"] = unquote_to_bytes(uri.password or "")
        for name, value in parse_qsl(uri.query):
            if name in _SWITCHES:
                options[name] = ["false", "true", "0", "1"].index(value.lower()) % 2 == 1
            elif name in _SECONDS:
                options[name] = int(value)
            elif name in _TEXT_OPTIONS:
                options[name] = value.encode() if name == "password" else value
            elif (name, value) != ("charset", "utf8mb4"):
                raise ValueError(name)
    except ValueError:
        known = ", ".join((*_TEXT_OPTIONS, *_SWITCHES, *_SECONDS))
        raise PlanError(
            f"{address.shown}: the URI has a bad port or option", hint=f"the options are {known}"
        ) from None
    return options


def _client() -> Any:
    return import_client("pymysql", "sql")


def _connect(**options: Any) -> Any:
    class Connection(_client().Connection):  # type: ignore[misc]
        def _create_ssl_ctx(self, given: Any) -> Any:
            if given:
                return super()._create_ssl_ctx(given)
            # With no TLS options PyMySQL verifies nothing, yet first reads every root certificate.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            return context

    return Connection(**options)


class MySQL(Database):
    compares_any_text = False

    @staticmethod
    def error_class() -> Any:
        return _client().Error

    def __init__(self, address: Address, writing: bool) -> None:
        client = _client()
        # With no decoders every value arrives as bytes, which Arrow converts a column at a time.
        self._connection = _connect(
            **_connection_options(address),
            charset="utf8mb4",
            use_unicode=False,
            conv=client.converters.encoders,
        )
        self._staged: tuple[Table, Table, bool] | None = None
        # The server gives up on a reader that keeps it waiting for a minute.
        self.run("SET time_zone = '+00:00', net_write_timeout = 86400")
        if writing:
            self.run(
                "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'"
            )
        else:
            self.run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def close(self) -> None:
        if self._staged:
            with suppress(_client().Error):
                self.run("ROLLBACK")
                self.run(f"DROP TABLE IF EXISTS {self.quote(*self._staged[0])}")
        self._connection.close()

    def run(self, statement: str) -> None:
        self.rows(statement)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self._connection.cursor() as cursor:
            cursor.execute(query)
            return [tuple(value and value.decode() for value in row) for row in cursor.fetchall()]

    def bind(self, value: Any, declared: str = "text") -> str:
        """PyMySQL binds values in the client."""
        if isinstance(value, datetime.datetime) and value.tzinfo:
            value = value.astimezone(datetime.timezone.utc)
        return str(self._connection.cursor().mogrify("%s", [value]))

    @staticmethod
    def quote(*parts: str) -> str:
        return ".".join("`" + part.replace("`", "``") + "`" for part in parts)

    def tables(self) -> list[str]:
        return [name for (name,) in self.rows("SHOW TABLES")]

    @staticmethod
    def can_refine(selection: Selection) -> bool:
        # MariaDB ignores the ORDER BY of a subquery.
        return not re.search(r"\border\b", selection.query or "", re.IGNORECASE)

    def _fields(self, relation: str) -> list[Any]:
        with self._connection.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {relation} LIMIT 0")
            # `description` does not tell unsigned from signed, or bytes from text.
            fields = list(cursor._result.fields)
        for field in fields:
            if field.type_code == _DATETIME and self._comment(field) == _IN_UTC:
                field.type_code = _TIMESTAMP
        return fields

    def _comment(self, field: Any) -> str | None:
        table = self._about((field.db.decode(), field.org_table), "table_schema", "table_name")
        found = self.rows(
            "SELECT column_comment FROM information_schema.columns"
            f" WHERE {table} AND column_name = {self.bind(field.org_name)}"
        )
        return found[0][0] if found else None

    def describe(self, selection: Selection, wanted: Collection[str] | None) -> list[Column]:
        relation = self.relation(selection)
        fields = [f for f in self._fields(relation) if wanted is None or f.name in wanted]
        return [self._column(field, relation) for field in fields]

    def _column(self, field: Any, relation: str) -> Column:
        name, kind, code = self.quote(field.name), _arrow_type(field), field.type_code
        if code == _BIT:
            return Column(field.name, kind, name, decode=_bits)
        if code == _TIME:
            outside = f"{name} < TIME '00:00:00' OR {name} > TIME '23:59:59.999999'"
            if self.rows(f"SELECT 1 FROM {relation} WHERE {outside} LIMIT 1"):
                return Column(field.name, values.DURATION, name, decode=_durations)
        is_rounded = code == _DOUBLE and field.scale < _ANY_SCALE
        is_special = code in (_FLOAT, _YEAR, _JSON, _TIME, _NULL) or field.flags & _ENUM_OR_SET
        return Column(field.name, kind, name, not (is_special or is_rounded), decode=_decoded)

    def scan(
        self, selection: Selection, columns: Sequence[Column], where: str, limit: int | None
    ) -> Iterator[pa.RecordBatch]:
        if selection.query is None or self.can_refine(selection):
            return super().scan(selection, columns, where, limit)
        names = [field.name for field in self._fields(self.relation(selection))]
        kept = [names.index(column.name) for column in columns]
        return (batch.select(kept) for batch in self.batches(selection.query, columns))

    def batches(self, query: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        return filter(len, mysql_rows.batches(self._connection, query))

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
            Target(field.name, declared[field.name], functools.partial(_encoded, field))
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
        start = f"INSERT INTO {self.quote(*table)} ({names})".replace("%", "%%")
        statement = f"{start} VALUES ({', '.join(['%s'] * len(targets))})"
        with self._connection.cursor() as cursor:
            for batch in rows.to_batches(_INSERT_ROWS):
                columns = (column.to_pylist() for column in batch.columns)
                cursor.executemany(statement, list(zip(*columns, strict=True)))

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


def _arrow_type(field: Any) -> pa.DataType:
    code, is_unsigned = field.type_code, bool(field.flags & mysql_rows.UNSIGNED)
    if code in _INTEGER_BITS:
        return getattr(pa, f"{'u' * is_unsigned}int{_INTEGER_BITS[code]}")()
    if code in _DECIMALS:
        # The length counts the point and the sign.
        return values.decimal_type(
            field.length - bool(field.scale) - (not is_unsigned), field.scale
        )
    others = {_FLOAT: pa.float32(), _DOUBLE: pa.float64(), _TIME: values.TIME, _BIT: pa.uint64()}
    is_text = field.charsetnr != _BINARY or code in (_JSON, _NULL)
    return (_DATES | others).get(code, values.TEXT if is_text else values.BYTES)


def _decoded(array: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind == values.INSTANT:
        return values.decoded(array, values.DATETIME).cast(kind)
    return values.decoded(array, kind)


def _bits(array: pa.Array, kind: pa.DataType) -> pa.Array:
    return pa.array([bits and int.from_bytes(bits, "big") for bits in array.to_pylist()], kind)


def _durations(array: pa.Array, kind: pa.DataType) -> pa.Array:
    parse = _client().converters.convert_timedelta
    return pa.array([text and parse(text) for text in array.to_pylist()], kind)


def _encoded(field: Any, array: pa.Array) -> pa.Array:
    kind = _arrow_type(field)
    if kind == values.INSTANT:
        # The connection's zone is UTC.
        kind, array = values.DATETIME, values.fit(array, kind).cast(values.DATETIME)
    elif field.type_code == _TIME and types.is_duration(array.type):
        return values.within(values.fit(array, values.DURATION), field.scale)
    elif types.is_floating(kind) and field.scale < _ANY_SCALE:
        kind = pa.decimal256(76, field.scale)
    array = values.fit(array, kind)
    if types.is_floating(kind):
        values.refuse(pc.invert(pc.is_finite(array)), "MySQL has no such number")
    if kind == values.TEXT:
        if field.type_code == _CHAR:
            values.refuse(pc.ends_with(array, " "), "it would lose its last spaces")
        is_bounded = field.type_code in (_VARCHAR, _CHAR)
        # The length is in bytes, four for each character.
        return values.within(array, field.length // 4 if is_bounded else None)
    if types.is_temporal(kind) or types.is_decimal(kind):
        return values.as_text(values.within(array, field.scale))
    return array
