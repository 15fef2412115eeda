"""MySQL and MariaDB, through the native connection."""

from __future__ import annotations

import datetime
import decimal
import enum
import functools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tamis import _arrow, _native
from tamis.connectors.sql import mysql_keys, mysql_values, values
from tamis.connectors.sql.address import Address
from tamis.connectors.sql.database import (
    Constraints,
    Database,
    Part,
    Selection,
    SourceColumn,
    StagePlan,
    Table,
    Target,
    staging_table,
    unused_name,
)
from tamis.connectors.sql.mysql_login import Login, login_of
from tamis.connectors.sql.mysql_values import Code, Field
from tamis.errors import SinkError, TamisError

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
#: For a server that insists on a primary key. `SELECT *` leaves it out.
_HIDDEN_KEY = "_tamis_row BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY"
_ALL_ROWS = 2**64 - 1
#: MariaDB has no wait for a lock that never ends.
_A_YEAR_IN_SECONDS = 365 * 86_400
_STORAGE = "ENGINE InnoDB ROW_FORMAT DYNAMIC CHARACTER SET utf8mb4"
_SESSION = (
    "NAMES utf8mb4",
    "autocommit = 0",
    "time_zone = '+00:00'",
    # By default, the server gives up on a reader that keeps it waiting for a minute.
    "net_write_timeout = 86400",
    # Each of these cuts a result without an error.
    f"sql_select_limit = {_ALL_ROWS}",
    f"group_concat_max_len = {2**30}",
)


class _ErrorCode(enum.IntEnum):
    """MySQL's numbers for errors."""

    SYNTAX = 1064
    ROW_TOO_LARGE = 1118
    NO_PRIVILEGE = 1227
    TLS = 2026


def _has_code(failure: _ErrorCode, error: BaseException) -> bool:
    return error.args[:1] == (failure,)


class _ShownColumn(NamedTuple):
    """A row of SHOW FULL COLUMNS."""

    name: str
    declared: str
    collation: str | None
    takes_null: str
    key: str
    default: str | None
    extra: str
    privileges: str
    comment: str

    @property
    def is_self_filled(self) -> bool:
        is_made = re.search("auto_increment|generated|on update", self.extra, re.IGNORECASE)
        return self.default is not None or bool(is_made)


class _Destination(NamedTuple):
    """The name that a new table gets when it is whole."""

    table: Table
    is_taken: bool


class MySQL(Database):
    compares_any_text = False

    @staticmethod
    def error_class() -> Any:
        return _native.DatabaseError

    def __init__(self, address: Address, writing: bool) -> None:
        self._login = login_of(address)
        self._connection = _connect(
            self._login, address.shown, SinkError if writing else TamisError
        )
        #: The engine of each table that may be written, and whether it has transactions.
        self._engines: dict[Table, tuple[Any, ...]] = {}
        self._destinations: dict[Table, _Destination] = {}
        #: For messages, the table that the rows of a new table or of a stage are meant for.
        self._meant_for: dict[Table, Table] = {}
        # MySQL cannot roll these back, so `close` removes them.
        self._spare_tables: list[Table] = []
        self._spare_columns: list[tuple[Table, str]] = []
        #: Marks the statements that change the definition of a table that others may be using.
        self._mark = unused_name()
        self._is_altering = False
        self.run(f"SET {', '.join(_SESSION)}")
        if writing:
            self.run(
                "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',"
                " sql_notes = 1"
            )
        else:
            self.run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def close(self) -> None:
        self._connection.close()
        if self._is_altering or self._spare_tables:
            # The first connection may have broken, or been left waiting by Ctrl-C.
            with closing(_native.MySQLConnection(self._login)) as connection:
                self._remove_spares(connection)

    def _remove_spares(self, connection: _native.MySQLConnection) -> None:
        # MySQL would go on with a statement that waits for a lock, although its client has gone.
        for (session,) in connection.fetch(
            "SELECT id FROM information_schema.processlist"
            f" WHERE instr(info, {self.bind(self._mark)})"
        ):
            # It may have just ended.
            with suppress(_native.DatabaseError):
                connection.fetch(f"KILL QUERY {session}")
        for table in self._spare_tables:
            connection.fetch(f"DROP TABLE IF EXISTS {self.quote(*table)}")
        # A column of nulls does no harm, so it is not worth a long wait for the table's readers.
        connection.fetch("SET lock_wait_timeout = 5")
        for table, name in self._spare_columns:
            owner, column = self.quote(*table), self.quote(name)
            # Another program may have begun to fill it.
            connection.fetch(f"LOCK TABLES {owner} WRITE")
            if not connection.fetch(f"SELECT 1 FROM {owner} WHERE {column} IS NOT NULL LIMIT 1"):
                connection.fetch(f"ALTER TABLE {owner} DROP COLUMN {column}")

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
        table = self._catalog_condition((field.schema, field.table), "table_schema", "table_name")
        return (_IN_UTC,) in self.rows(
            "SELECT column_comment FROM information_schema.columns"
            f" WHERE {table} AND column_name = {self.bind(field.column)}"
        )

    def describe(self, selection: Selection, wanted: Collection[str] | None) -> list[SourceColumn]:
        relation = self.relation(selection)
        fields = [f for f in self._fields(relation) if wanted is None or f.name in wanted]
        return [self._column(field, relation) for field in fields]

    def _column(self, field: Field, relation: str) -> SourceColumn:
        name = self.quote(field.name)
        if field.code == Code.BIT:
            # Depending on the query's plan, the server sends the bits or their decimal digits.
            return SourceColumn(field.name, field.type, f"CAST({name} AS UNSIGNED)")
        if field.code == Code.TIME:
            outside = f"{name} < TIME '00:00:00' OR {name} > TIME '23:59:59.999999'"
            if self.rows(f"SELECT 1 FROM {relation} WHERE {outside} LIMIT 1"):
                return SourceColumn(
                    field.name, values.DURATION, name, decode=mysql_values.durations
                )
        return SourceColumn(
            field.name, field.type, name, field.is_comparable, decode=mysql_values.decoded
        )

    def scan(
        self, selection: Selection, columns: Sequence[SourceColumn], where: str, limit: int | None
    ) -> Iterator[pa.RecordBatch]:
        if selection.query is None or self.can_refine(selection):
            return super().scan(selection, columns, where, limit)
        fields = self._fields(self.relation(selection))
        positions = {field.name: at for at, field in enumerate(fields)}
        kept = [positions[column.name] for column in columns]
        if any(fields[at].code == Code.BIT for at in kept):
            return super().scan(self._with_order_kept(selection.query), columns, where, limit)
        return (batch.select(kept) for batch in self.batches(selection.query, columns))

    def _with_order_kept(self, query: str) -> Selection:
        """MariaDB sorts a subquery only if it has a LIMIT. To MySQL, this one is a comment."""
        limited = Selection(None, f"{query}\n/*M! LIMIT {_ALL_ROWS} */")
        try:
            self._fields(self.relation(limited))
        except _native.DatabaseError as error:
            has_limit = re.search(r"\b(limit|fetch|offset)\b", query, re.IGNORECASE)
            if has_limit and _has_code(_ErrorCode.SYNTAX, error):
                return Selection(None, query)
            raise
        return limited

    def version_of(self, rows: Part) -> object:
        """A checksum of the rows, since MySQL cannot share a snapshot."""
        cells = ", ".join(f"coalesce(crc32({column.selected}), -1)" for column in rows.columns)
        return self.rows(f"SELECT count(*), sum(crc32(concat_ws(',', {cells}))) {rows.clauses()}")

    def adopt(self, version: object, rows: Part) -> bool:
        return self.version_of(rows) == version

    def batches(self, query: str, columns: Sequence[SourceColumn]) -> Iterator[pa.RecordBatch]:
        self._connection.stream(query)
        return map(_arrow.batch, iter(self._connection.reply, None))

    def _catalog_condition(self, table: Table, schema_column: str, name_column: str) -> str:
        schema = self.bind(table[0]) if len(table) > 1 else "DATABASE()"
        return f"{schema_column} = {schema} AND {name_column} = {self.bind(table[-1])}"

    def _engine_of(self, table: Table) -> list[tuple[Any, ...]]:
        return self.rows(
            "SELECT engine, transactions FROM information_schema.tables"
            " LEFT JOIN information_schema.engines USING (engine)"
            f" WHERE {self._catalog_condition(table, 'table_schema', 'table_name')}"
        )

    def has_transactions(self, selection: Selection) -> bool:
        if selection.table:
            return all(transactions != "NO" for _, transactions in self._engine_of(selection.table))
        # A query is taken to read each table whose name is in it.
        without = self.rows(
            "SELECT table_name FROM information_schema.tables"
            " JOIN information_schema.engines USING (engine) WHERE transactions = 'NO' AND"
            " table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"
        )
        query = selection.query or ""
        return not any(
            re.search(rf"(?<!\w){re.escape(name)}(?!\w)", query, re.IGNORECASE)
            for (name,) in without
        )

    def targets(self, table: Table) -> list[Target] | None:
        if not (engines := self._engine_of(table)):
            return None
        self._engines[table] = engines[0]
        return self._targets(table)

    def _columns(self, table: Table) -> dict[str, _ShownColumn]:
        """Unlike the information schema, this knows temporary tables."""
        shown = self.rows(f"SHOW FULL COLUMNS FROM {self.quote(*table)}")
        return {column.name: column for column in map(_ShownColumn._make, shown)}

    def _targets(self, table: Table) -> list[Target]:
        columns = self._columns(table)
        return [self._target(f, columns[f.name]) for f in self._fields(self.quote(*table))]

    def _target(self, field: Field, column: _ShownColumn) -> Target:
        if field.code == Code.DATETIME and column.comment == _IN_UTC:
            field = field._replace(code=Code.TIMESTAMP)
        encode = self._encoder(field, column.declared, column.collation)
        exact, lax = mysql_keys.exact(field), mysql_keys.if_lax(column.collation)
        return Target(field.name, column.declared, encode, exact, lax)

    def _encoder(
        self, field: Field, declared: str, collation: str | None
    ) -> Callable[[pa.Array], pa.Array]:
        if not field.has_members:
            return functools.partial(mysql_values.encoded, field)
        # The server lists an emoji as "?", so only it can match one, if its collation is able to.
        first, second = self.bind("\U0001f600"), self.bind("\U0001f601")
        matches_emoji = (collation or "").startswith("utf8mb4") and self.rows(
            f"SELECT {first} = {second} COLLATE {self.quote(collation or '')}"
        ) == [("0",)]
        return functools.partial(mysql_values.members_only, field, declared, matches_emoji)

    def column_type(self, kind: pa.DataType) -> str:
        if types.is_decimal(kind) and kind.precision <= 65 and kind.scale <= 30:
            return f"DECIMAL({kind.precision}, {kind.scale})"
        if types.is_timestamp(kind):
            return f"DATETIME(6) COMMENT '{_IN_UTC}'" if kind.tz else "DATETIME(6)"
        return "TIME(6)" if types.is_time(kind) else _CREATED.get(kind, "LONGTEXT")

    def start(self, table: Table, schema: pa.Schema, key: Sequence[str], replacing: bool) -> Table:
        """Creating a table cannot be rolled back, so it has another name until it is whole."""
        if replacing:
            self._check_replaceable(table)
        staging = staging_table(table)
        self._spare_tables.append(staging)
        self._destinations[staging], self._meant_for[staging] = (
            _Destination(table, replacing),
            table,
        )
        self.create(staging, schema, key)
        return staging

    def create(self, table: Table, schema: pa.Schema, key: Sequence[str]) -> None:
        declared = {f.name: self.column_type(values.canonical_type(f.type)) for f in schema}
        if key:
            declared |= mysql_keys.key_types({name: declared[name] for name in key}, self.rows)
        parts = [f"{self.quote(name)} {kind}" for name, kind in declared.items()]
        if key:
            parts.append(f"PRIMARY KEY ({self.listed(key)})")
        elif self._requires_a_key():
            parts.append(_HIDDEN_KEY)
        self._define(table, f"CREATE TABLE {self.quote(*table)} ({', '.join(parts)}) {_STORAGE}")

    def _requires_a_key(self) -> bool:
        settings = self.rows(
            "SHOW VARIABLES WHERE variable_name"
            " IN ('sql_require_primary_key', 'innodb_force_primary_key')"
        )
        return any(value == "ON" for _, value in settings)

    def _define(self, table: Table, statement: str) -> None:
        """Runs a statement that gives a table columns."""
        # InnoDB's default is to refuse a table whose longest possible row would not fit in a page.
        # Without that, only a row that is in fact too long is an error.
        try:
            self.run("SET innodb_strict_mode = OFF")
        except _native.DatabaseError as error:
            if not _has_code(_ErrorCode.NO_PRIVILEGE, error):
                raise
        with _reporting_row_size(self._meant_for.get(table, table)):
            self.run(statement)

    def add_columns(self, table: Table, added: pa.Schema) -> None:
        additions = ", ".join(f"ADD COLUMN {self.definition(field)}" for field in added)
        self._is_altering = True
        self._define(table, f"ALTER /* {self._mark} */ TABLE {self.quote(*table)} {additions}")
        self._spare_columns += [(table, name) for name in added.names]

    def definition(self, field: pa.Field) -> str:
        """The table that it is added to may have another character set."""
        definition = super().definition(field)
        is_text = definition.endswith("LONGTEXT")
        return f"{definition} CHARACTER SET utf8mb4" if is_text else definition

    def constraints(self, table: Table) -> Constraints:
        columns = self._columns(table)
        indexed = self.rows(
            "SELECT index_name, column_name FROM information_schema.statistics"
            f" WHERE {self._catalog_condition(table, 'table_schema', 'table_name')}"
            " AND non_unique = 0 ORDER BY seq_in_index"
        )
        # An invisible key is only there for a server that insists on one.
        hidden = {name for name, column in columns.items() if "INVISIBLE" in column.extra}
        return Constraints.of(
            [(index, index == "PRIMARY" and name not in hidden, name) for index, name in indexed],
            [name for name, column in columns.items() if column.is_self_filled],
        )

    def temporary_name(self, beside: Table) -> Table:
        """Even a temporary table is in a schema, and the URI need not name one."""
        return staging_table(beside)

    def create_stage(self, plan: StagePlan) -> list[Target]:
        """In one statement, since to alter even a temporary table is to commit."""
        self._check_undoable(plan.table)
        self._engines[plan.name] = self._engines[plan.table]
        self._meant_for[plan.name] = self._meant_for.get(plan.table, plan.table)
        parts = [f"{plan.position} BIGINT NOT NULL DEFAULT 0 PRIMARY KEY"]
        parts += map(self.definition, plan.added)
        if plan.key and plan.key_index is None:
            names = {target.name for target in plan.key}
            key = [f for f in self._fields(self.quote(*plan.table)) if f.name in names]
            parts.append(f"KEY by_key ({mysql_keys.index_parts(key, self.quote)})")
        # The outer join lets every column take nulls, which the table may fill in.
        selected = ", ".join(f"held.{self.quote(name)}" for name in plan.shared)
        query = (
            f"SELECT {selected} FROM (SELECT 1) AS one"
            f" LEFT JOIN {self.quote(*plan.table)} AS held ON FALSE LIMIT 0"
        )
        self._define(
            plan.name,
            f"CREATE TEMPORARY TABLE {self.quote(*plan.name)} ({', '.join(parts)}) {_STORAGE}"
            f" {query if plan.shared else ''}",
        )
        return self._targets(plan.name)

    def drop_temporary(self, table: Table) -> None:
        """Without TEMPORARY, it would commit."""
        self.run(f"DROP TEMPORARY TABLE {self.quote(*table)}")

    def take_turn(self, table: Table) -> None:
        schema = self.bind(table[0]) if len(table) > 1 else "DATABASE()"
        # A lock's name has up to 64 characters.
        name = f"sha2(concat_ws('.', 'tamis', {schema}, {self.bind(table[-1])}), 256)"
        if self.rows(f"SELECT get_lock({name}, {_A_YEAR_IN_SECONDS})") != [("1",)]:
            raise _native.DatabaseError("the wait for another load was ended")

    def as_text(self, column: str) -> str:
        return column

    def insert_from(self, table: Table, names: Sequence[str], query: str) -> None:
        with _reporting_row_size(self._meant_for.get(table, table)):
            super().insert_from(table, names, query)

    def joined(self, plan: StagePlan) -> str:
        """MySQL's statistics lag behind a load, and it would then compare all pairs of rows."""
        given, held = f"{self.quote(*plan.name)} AS given", self._held(plan)
        if plan.key_index is None:
            return f"{held} STRAIGHT_JOIN {given} FORCE INDEX (by_key)"
        return f"{given} STRAIGHT_JOIN {held} FORCE INDEX ({self.quote(plan.key_index)})"

    def update_from(self, plan: StagePlan, on: str, new: Mapping[str, str]) -> None:
        settings = ", ".join(f"held.{self.quote(name)} = {value}" for name, value in new.items())
        with _reporting_row_size(plan.table):
            self.run(f"UPDATE {self.joined(plan)} ON {on} SET {settings}")

    def _check_replaceable(self, table: Table) -> None:
        about = self._catalog_condition(table, "unique_constraint_schema", "referenced_table_name")
        if self._engines[table][0] is None:
            raise SinkError(f"cannot replace {table[-1]!r}, which is a view")
        for (other,) in self.rows(
            f"SELECT table_name FROM information_schema.referential_constraints WHERE {about}"
        ):
            raise SinkError(f"cannot replace {table[-1]!r}: a foreign key of {other!r} needs it")

    def _check_undoable(self, table: Table) -> None:
        engine, has_transactions = self._engines[table]
        if has_transactions != "YES":
            raise SinkError(
                f"cannot append to {table[-1]!r}: {engine or 'a view'} may not undo a failed write",
                hint="append to an InnoDB table",
            )

    def insert(self, table: Table, targets: Sequence[Target], rows: pa.Table) -> None:
        self._check_undoable(table)
        self._check_lengths(rows)
        names = ", ".join(self.quote(target.name) for target in targets)
        with _reporting_row_size(self._meant_for.get(table, table)):
            self._connection.insert(f"INSERT INTO {self.quote(*table)} ({names})", rows)

    @functools.cached_property
    def _longest_value(self) -> int:
        return int(self.rows("SELECT @@max_allowed_packet")[0][0])

    def _check_lengths(self, rows: pa.Table) -> None:
        """MariaDB would hang up without saying why."""
        for name, array in zip(rows.column_names, rows.columns, strict=True):
            if array.nbytes > self._longest_value and array.type in (values.TEXT, values.BYTES):
                longest = pc.max(pc.binary_length(array)).as_py() or 0
                if longest > self._longest_value:
                    raise SinkError(
                        f"column {name!r} has a value of {longest:,} bytes,"
                        f" and the server takes {self._longest_value:,}",
                        column=name,
                        hint="raise the server's max_allowed_packet",
                    )

    def commit(self) -> None:
        super().commit()
        self._spare_columns, self._is_altering = [], False
        moves, retired = [], []
        for staging, (table, is_taken) in self._destinations.items():
            if is_taken:
                retired.append(staging_table(table))
                moves.append((table, retired[-1]))
            moves.append((staging, table))
        if moves:
            # One statement, so that the tables appear together.
            listed = ", ".join(f"{self.quote(*old)} TO {self.quote(*new)}" for old, new in moves)
            self.run(f"RENAME /* {self._mark} */ TABLE {listed}")
        # The write has succeeded, and it is now the old tables that `close` drops.
        self._spare_tables = retired


def _connect(login: Login, shown: str, failure: type[TamisError]) -> _native.MySQLConnection:
    try:
        return _native.MySQLConnection(login)
    except _native.DatabaseError as error:
        if not _has_code(_ErrorCode.TLS, error):
            raise
        hint = "the server needs TLS 1.2 or later, and certificates of X.509 version 3"
        if login.tls == "verified":
            hint = (
                "the server needs a certificate that names this host, from the authority in ssl_ca="
            )
        elif login.tls == "preferred":
            hint += "; ssl_disabled=true connects without TLS"
        raise failure(f"{shown}: cannot connect: {error.args[1]}", hint=hint) from None


@contextmanager
def _reporting_row_size(table: Table) -> Iterator[None]:
    """The server's own message advises TEXT columns, which these already are."""
    try:
        yield
    except _native.DatabaseError as error:
        if not _has_code(_ErrorCode.ROW_TOO_LARGE, error):
            raise
        raise SinkError(
            f"the rows of {table[-1]!r} are too wide for InnoDB, which keeps about 8 KB of each"
            " in one page, and up to 41 bytes of that for each text",
            hint="write fewer columns, or give numbers and dates their types with CastTypes;"
            " for over 196 text columns, a MySQL user needs SESSION_VARIABLES_ADMIN",
        ) from None
