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
    ID,
    PARENT_ID,
    Constraints,
    Database,
    Keys,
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
_LONGEST_NAME = 64
#: A name cannot be empty, end in a space, or have a character such as an emoji.
_NAME = re.compile(r"[\x01-\uffff]+(?<!\s)")
_INNODB_COLUMNS = ("db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id")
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


class _Alteration(NamedTuple):
    """A change to what others can see, which a failed write takes back."""

    table: Table
    #: If this column has a value by then, another program relies on the change.
    column: str
    undoing: str


class MySQL(Database):
    compares_any_text = False
    undoes_definitions = False
    most_columns = 1017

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
        #: The name that each new table gets when it is whole.
        self._destinations: dict[Table, Table] = {}
        #: The new tables that have it already, by the name that `start` gave.
        self._shown: dict[Table, Table] = {}
        self._retired: list[Table] = []
        self._new_children: set[Table] = set()
        self._stages: set[Table] = set()
        #: For messages, the table that the rows of a new table or of a stage are meant for.
        self._meant_for: dict[Table, Table] = {}
        # MySQL cannot roll these back, so `close` removes them.
        self._spare_tables: list[Table] = []
        self._alterations: list[_Alteration] = []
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
        # Spare tables may refer to each other.
        connection.fetch("SET foreign_key_checks = 0")
        for table in self._spare_tables:
            connection.fetch(f"DROP TABLE IF EXISTS {self.quote(*table)}")
        # What holds no value does no harm, so it is not worth a long wait for the table's readers.
        connection.fetch("SET lock_wait_timeout = 5, foreign_key_checks = 1")
        for table, name, undoing in reversed(self._alterations):
            owner, column = self.quote(*table), self.quote(name)
            connection.fetch(f"LOCK TABLES {owner} WRITE")
            if not connection.fetch(f"SELECT 1 FROM {owner} WHERE {column} IS NOT NULL LIMIT 1"):
                connection.fetch(undoing)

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
        """MySQL cannot share a snapshot."""
        return self.mark_of(rows)

    def mark_of(self, rows: Part) -> object:
        cells = ", ".join(f"coalesce(crc32({column.selected}), -1)" for column in rows.columns)
        return self.rows(f"SELECT count(*), sum(crc32(concat_ws(',', {cells}))) {rows.clauses()}")

    def adopt(self, version: object, rows: Part) -> bool:
        return self.version_of(rows) == version

    def batches(self, query: str, columns: Sequence[SourceColumn]) -> Iterator[pa.RecordBatch]:
        self._connection.stream(query)
        return map(_arrow.batch, iter(self._connection.reply, None))

    def _schema_of(self, table: Table) -> str:
        return self.bind(table[0]) if len(table) > 1 else "DATABASE()"

    def _catalog_condition(self, table: Table, schema_column: str, name_column: str) -> str:
        in_schema = f"{schema_column} = {self._schema_of(table)}"
        return f"{in_schema} AND {name_column} = {self.bind(table[-1])}"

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

    def takes_column_name(self, name: str) -> bool:
        is_free = name.lower() not in _INNODB_COLUMNS
        return is_free and len(name) <= _LONGEST_NAME and bool(_NAME.fullmatch(name))

    def takes_table_name(self, name: str) -> bool:
        """In bytes, since it is also the name of a file."""
        return len(name.encode()) <= _LONGEST_NAME and bool(_NAME.fullmatch(name))

    def folded_column(self, name: str) -> str:
        return name.lower()

    def folded_table(self, name: str) -> str:
        return name.lower() if self._ignores_case_of_tables else name

    @functools.cached_property
    def _ignores_case_of_tables(self) -> bool:
        return self.rows("SELECT @@lower_case_table_names") != [("0",)]

    def retire(self, tables: Sequence[Table]) -> None:
        self._retired += tables
        for table in tables:
            self._check_replaceable(table)

    def start(self, table: Table, schema: pa.Schema, keys: Keys) -> Table:
        """Creating a table cannot be rolled back, so it has another name until it is whole."""
        staging = staging_table(table)
        self._spare_tables.append(staging)
        self._destinations[staging] = self._meant_for[staging] = table
        if keys.parent:
            self._new_children.add(staging)
        self.create(staging, schema, keys)
        return staging

    def create(self, table: Table, schema: pa.Schema, keys: Keys) -> None:
        declared = {f.name: self.column_type(values.canonical_type(f.type)) for f in schema}
        for key in (keys.primary, keys.unique):
            declared |= mysql_keys.key_types({name: declared[name] for name in key}, self.rows)
        parts = [
            f"{self.quote(name)} {kind}{' NOT NULL' * (name in keys.required)}"
            for name, kind in declared.items()
        ]
        parts += self._key_clauses(keys)
        if not keys.primary and self._requires_a_key():
            parts.append(_HIDDEN_KEY)
        self._define(
            table,
            f"CREATE /* {self._mark} */ TABLE {self.quote(*table)} ({', '.join(parts)}) {_STORAGE}",
        )

    def _parent_clauses(self, parent: Table) -> list[str]:
        """The key's own name would be made of the table's, and could be too long."""
        named = [f"CONSTRAINT {unused_name()} {each}" for each in super()._parent_clauses(parent)]
        return [f"KEY ({PARENT_ID})", *named]

    def parents(self, beside: Table) -> dict[str, str]:
        schema = self._schema_of(beside)
        return dict(
            self.rows(
                "SELECT table_name, referenced_table_name FROM information_schema.key_column_usage"
                f" WHERE table_schema = {schema} AND referenced_table_schema = {schema}"
                f" AND column_name = '{PARENT_ID}' AND referenced_column_name = '{ID}'"
            )
        )

    def show_new_tables(self) -> None:
        """A later RENAME would not be a part of the transaction."""
        self._shown, self._destinations = self._destinations, {}
        self._rename(self._shown)
        self._alterations += [
            _Alteration(table, ID, f"DROP TABLE {self.quote(*table)}")
            for table in self._shown.values()
        ]

    def children_of(self, parent_ids: Table, table: Table) -> str:
        """The order is fixed, as in `joined`. A stage has no index for the other one."""
        ids, rows = self.quote(*parent_ids), self.quote(*table)
        first, second = (rows, ids) if table in self._stages else (ids, rows)
        return f"{first} STRAIGHT_JOIN {second} ON {rows}.{PARENT_ID} = {ids}.number"

    def delete_children_of(self, parent_ids: Table, table: Table) -> None:
        self.run(f"DELETE {self.quote(*table)} FROM {self.children_of(parent_ids, table)}")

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
        self._alter(table, additions, {name: f"DROP {self.quote(name)}" for name in added.names})

    def retype(self, table: Table, field: pa.Field) -> None:
        old = self.definition(field.with_type(values.TEXT))
        self._alter(table, f"MODIFY {self.definition(field)}", {field.name: f"MODIFY {old}"})

    def _alter(self, table: Table, change: str, undoing_by_column: Mapping[str, str]) -> None:
        self._is_altering = True
        self._define(table, f"ALTER /* {self._mark} */ TABLE {self.quote(*table)} {change}")
        self._alterations += [
            _Alteration(table, name, f"ALTER TABLE {self.quote(*table)} {undoing}")
            for name, undoing in undoing_by_column.items()
        ]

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
        self._stages.add(plan.name)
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
        parts = f"{self._schema_of(table)}, {self.bind(self.folded_table(table[-1]))}"
        # A lock's name has up to 64 characters.
        name = f"sha2(concat_ws('.', 'tamis', {parts}), 256)"
        if self.rows(f"SELECT get_lock({name}, {_A_YEAR_IN_SECONDS})") != [("1",)]:
            raise _native.DatabaseError("the wait for another load was ended")

    def as_text(self, column: str) -> str:
        return column

    def insert_from(self, table: Table, names: Sequence[str], query: str) -> None:
        with _reporting_row_size(self._meant_for.get(table, table)):
            super().insert_from(self._shown.get(table, table), names, query)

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
        retired = {self.folded_table(each[-1]) for each in self._retired}
        for other, is_beside in self.rows(
            "SELECT table_name, constraint_schema = unique_constraint_schema"
            f" FROM information_schema.referential_constraints WHERE {about}"
        ):
            if is_beside != "1" or self.folded_table(other) not in retired:
                raise SinkError(
                    f"cannot replace {table[-1]!r}: a foreign key of {other!r} needs it"
                )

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
        if table in self._new_children:
            # They may come before their parents. Only a load of new tables gets here.
            self.run("SET foreign_key_checks = 0")
            self._new_children.clear()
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
        self._alterations, self._is_altering = [], False
        spares = {table: staging_table(table) for table in self._retired}
        self._rename(spares | self._destinations)
        # The write has succeeded, and it is now the old tables that `close` drops.
        self._spare_tables = list(spares.values())

    def _rename(self, moves: Mapping[Table, Table]) -> None:
        """In one statement, so that the tables appear together."""
        pairs = (f"{self.quote(*old)} TO {self.quote(*new)}" for old, new in moves.items())
        if moves:
            self.run(f"RENAME /* {self._mark} */ TABLE {', '.join(pairs)}")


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
