"""PostgreSQL, by binary COPY both ways."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tamis.connectors.sql import values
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
    cannot_hold,
    staging_table,
    unused_name,
)
from tamis.connectors.sql.postgres_copy import Copier, client
from tamis.connectors.sql.postgres_tls import with_verification
from tamis.errors import Phrase, Remedy, SinkError

#: The types that are copied in binary.
_EXACT = {
    "bool": pa.bool_(),
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "text": values.TEXT,
    "varchar": values.TEXT,
    "bpchar": values.TEXT,
    "bytea": values.BYTES,
    "date": pa.date32(),
    "time": values.TIME,
    "timestamp": values.DATETIME,
    "timestamptz": values.INSTANT,
}
#: What bound values are cast to, where it is not their column's type.
_WIDEST = {"int2": "int8", "int4": "int8", "float4": "float8"}
_CREATED = {
    pa.bool_(): "boolean",
    **dict.fromkeys((pa.int8(), pa.uint8(), pa.int16()), "smallint"),
    **dict.fromkeys((pa.uint16(), pa.int32()), "integer"),
    **dict.fromkeys((pa.uint32(), pa.int64()), "bigint"),
    pa.uint64(): "numeric(20, 0)",
    pa.float32(): "real",
    pa.float64(): "double precision",
    values.BYTES: "bytea",
    pa.date32(): "date",
}
_TO_THE_MICROSECOND = {
    *("interval", "time", "timetz", "timestamp", "timestamptz"),
    *("tsrange", "tstzrange", "tsmultirange", "tstzmultirange"),
}
_LONGEST_NAME = 63
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
#: The server's complaint about a row only arrives at the end of its COPY.
_BYTES_PER_COPY = 64 << 20
#: The first half of the number of an advisory lock, whose second half is from a table's name.
_LOAD_LOCK = int.from_bytes(b"tams", "big")


#: A table's columns, each with the type and the modifier that lie below all of its domains.
_COLUMNS = """
WITH RECURSIVE below (number, type, modifier, depth) AS (
    SELECT attnum, atttypid, atttypmod, 0 FROM pg_attribute
    WHERE attrelid = {0} AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT number, base.oid, greatest(modifier, domain.typtypmod), depth + 1
    FROM below JOIN pg_type own ON own.oid = type
    JOIN pg_type domain ON domain.oid = CASE own.typtype WHEN 'd' THEN own.oid ELSE own.typelem END
    JOIN pg_type item ON item.oid = domain.typbasetype
    JOIN pg_type base ON base.oid = CASE own.typtype WHEN 'd' THEN item.oid ELSE item.typarray END
)
SELECT DISTINCT ON (number) attname::text, format_type(atttypid, atttypmod),
    CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname::text
        WHEN typcategory = 'A' THEN '_' ELSE '' END,
    modifier, format_type(type, -1), format_type(type, modifier),
    typnamespace <> 'pg_catalog'::regnamespace AND EXISTS (
        WITH RECURSIVE inside (part, size) AS (
            SELECT type, -1
            UNION
            SELECT next.* FROM inside JOIN pg_type whole ON whole.oid = part, LATERAL (
                SELECT atttypid, atttypmod FROM pg_attribute
                WHERE attrelid = whole.typrelid AND attnum > 0
                UNION ALL SELECT rngsubtype, -1 FROM pg_range WHERE rngtypid = whole.oid
                UNION ALL VALUES (whole.typbasetype, whole.typtypmod), (whole.typelem, -1)
            ) next
        )
        SELECT FROM inside WHERE size >= 0 OR part IN ('money'::regtype, 'name'::regtype)
    ),
    attcollation <> 0
FROM below JOIN pg_type ON pg_type.oid = type
JOIN pg_attribute ON attrelid = {0} AND attnum = number
ORDER BY number, depth DESC
"""


class _TableColumn(NamedTuple):
    """A column of a table, as `_COLUMNS` gives it."""

    name: str
    declared: str
    #: Its type's name, if that is built in. An array's starts with an underscore.
    base: str
    #: For money, the digits that the server's locale has after the point.
    modifier: int
    #: The type in SQL, without and with its modifier.
    unsized: str
    sized: str
    #: A composite, or an array of them, with a field at some depth that could change a value.
    has_sized_fields: bool
    has_collation: bool

    @property
    def is_money(self) -> bool:
        return self.base in ("money", "_money")

    @property
    def _text_type(self) -> str:
        """The type that its text is cast to. A cast to money would depend on the locale."""
        return self.unsized.replace("money", "numeric") if self.is_money else self.unsized

    def cast(self, text: str) -> str:
        return f"{text}::{self._text_type}::{self.unsized}"

    def changes(self, text: str) -> str | None:
        """A test for the text that the server would round or cut without a word."""
        if self.base in ("name", "char") or self.has_sized_fields:
            return f"{text}::{self.sized}::text <> {text}"
        if self.base == "_name":
            return f"{text}::name[]::text[] <> {text}::text[]"
        if self.modifier >= 0 and self.base.lstrip("_"):
            exact = f"{text}::{self._text_type}"
            return f"{exact}::{self.sized}::{self._text_type} <> {exact}"
        return None


class _Relation(NamedTuple):
    """A table that may be written."""

    schema: str
    #: COPY ignores a table's rules, and refuses a view or row-level security.
    needs_insert: bool
    #: The table that it is a partition or an heir of.
    parent: str | None
    #: The columns that go as text, for the server to cast.
    casts: dict[str, _TableColumn]


class _NewTable(NamedTuple):
    """A table that this transaction has made."""

    keys: Keys
    #: The name that it gets in `commit`.
    name: str


class _ResultField(NamedTuple):
    """A column of a result."""

    name: str
    #: Its type's name, if that is built in. An array's starts with an underscore.
    declared: str
    #: "A" for an array, "C" for a composite.
    category: str
    modifier: int


def _numeric_type(modifier: int) -> pa.DataType:
    precision, scale = divmod(modifier - 4, 1 << 16)
    # The scale has 11 bits, and may be negative.
    return values.decimal_type(precision, (scale ^ 1024) - 1024)


class Postgres(Database):
    compares_any_text = False
    most_columns = 1600

    @staticmethod
    def error_class() -> Any:
        return client().Error

    @staticmethod
    def message(error: BaseException) -> str:
        """Without the statement or the line of a COPY, neither of which the user wrote."""
        about = getattr(error, "diag", None)
        if about is None or not about.message_primary:
            return Database.message(error)
        parts = (about.message_primary, about.message_detail, about.message_hint)
        return ". ".join(filter(None, parts))

    def __init__(self, address: Address, writing: bool) -> None:
        self._connection = client().connect(
            with_verification(address.target),
            client_encoding="UTF8",
            autocommit=True,
            cursor_factory=client().RawCursor,
            prepare_threshold=None,
        )
        self._copier = Copier(self._connection)
        self._types: dict[int, tuple[str, str]] = {}
        self._relations: dict[Table, _Relation] = {}
        self._new_tables: dict[Table, _NewTable] = {}
        self._retired: list[Table] = []
        #: The table of the latest COPY.
        self._copied: Table | None = None
        #: What must follow the COPY that is open.
        self._after_copy = ""
        #: For some of its columns, a query for a value that they would change.
        self._checks: dict[_TableColumn, str] = {}
        self._settings = 0
        reading = (
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
            " SET LOCAL IntervalStyle = iso_8601; SET LOCAL extra_float_digits = 3;"
            " SET LOCAL DateStyle = ISO; SET LOCAL synchronize_seqscans = off"
        )
        self.run("BEGIN" if writing else reading)

    def close(self) -> None:
        # A forked child shares the socket, and would end its parent's session.
        if self._copier.is_own:
            self._copier.close()
            self._connection.close()

    def run(self, statement: str) -> None:
        self._finish_copy()
        self._copier.run(statement)

    def _result(self, query: str, *bound: str) -> Any:
        self._finish_copy()
        # A binary result can only be asked of a single statement.
        return self._connection.execute(query, bound, binary=True)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return list(self._result(query))

    def bind(self, value: Any, declared: str = "text") -> str:
        """By way of a setting, since COPY takes no parameters."""
        self._settings += 1
        # No statement has more values, and the server keeps each name for good.
        name = f"'tamis.value_{self._settings % 4096}'"
        self._result(f"SELECT set_config({name}, $1, true)", str(value))
        return f"(SELECT current_setting({name})::{_WIDEST.get(declared, declared)})"

    def tables(self) -> list[str]:
        listed = "SELECT table_name::text FROM information_schema.tables"
        return [name for (name,) in self.rows(f"{listed} WHERE table_schema = current_schema")]

    def _fields(self, relation: str) -> list[_ResultField]:
        result = self._result(f"SELECT * FROM {relation} LIMIT 0").pgresult
        kinds = [result.ftype(at) for at in range(result.nfields)]
        if unknown := set(kinds) - self._types.keys():
            found = self.rows(
                "SELECT oid, CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname::text"
                " ELSE '' END, typcategory::text FROM pg_catalog.pg_type"
                f" WHERE oid IN ({', '.join(map(str, unknown))})"
            )
            self._types.update({kind: (name, category) for kind, name, category in found})
        return [
            _ResultField(result.fname(at).decode(), *self._types[kind], result.fmod(at))
            for at, kind in enumerate(kinds)
        ]

    def describe(self, selection: Selection, wanted: Collection[str] | None) -> list[SourceColumn]:
        relation = self.relation(selection)
        fields = [f for f in self._fields(relation) if wanted is None or f.name in wanted]
        asked = {field.name: question for field in fields if (question := self._type_probe(field))}
        answers = self.rows(f"SELECT {', '.join(asked.values())} FROM {relation}") if asked else []
        found = dict(zip(asked, answers[0], strict=True)) if asked else {}
        return [self._column(field, found.get(field.name)) for field in fields]

    def _type_probe(self, field: _ResultField) -> str | None:
        """An aggregate that finds what the declared type leaves open, such as a scale."""
        name, declared, modifier = self.quote(field.name), field.declared, field.modifier
        if declared in ("numeric", "money") and modifier < 0:
            number = f"{name}::numeric"
            # NaN and infinity have no scale, and so ask for more digits than any decimal has.
            scale = f"CASE WHEN {name} IS NOT NULL THEN coalesce(scale({number}), 99) END"
            return f"ARRAY[max({scale}), length(trunc(max(abs({number})))::text)]"
        if declared == "interval":
            months = f"date_part('year', {name}) <> 0 OR date_part('month', {name}) <> 0"
            return f"bool_or({months})"
        return f"max(array_ndims({name}))" if _list_type(declared) else None

    def _column(self, field: _ResultField, answer: Any) -> SourceColumn:
        name, declared, modifier = self.quote(field.name), field.declared, field.modifier
        column = functools.partial(SourceColumn, field.name, declared=declared)
        if declared in _EXACT:
            return column(_EXACT[declared], name, declared != "bpchar")
        if declared in ("numeric", "money"):
            if modifier >= 0:
                kind = _numeric_type(modifier)
            else:
                scale, whole = (digits or 0 for digits in answer)
                kind = values.decimal_type(max(whole + scale, 38), scale)
            is_comparable = declared == "numeric" and kind != values.TEXT
            return column(kind, f"{name}::numeric::text", is_comparable)
        if declared == "interval" and not answer:
            return column(values.DURATION, f"(extract(epoch FROM {name}) * 1000000)::int8")
        if (lists := _list_type(declared)) and (answer or 1) == 1:
            return column(lists, name)
        if field.category in ("A", "C") or declared in ("record", "_record"):
            return column(values.TEXT, f"to_json({name})::text")
        # Unlike a cast, this is what psql shows: it keeps an address without its /32.
        return column(values.TEXT, f"CASE WHEN {name} IS NOT NULL THEN concat({name}) END")

    def batches(self, query: str, columns: Sequence[SourceColumn]) -> Iterator[pa.RecordBatch]:
        # The bytes do not tell their type, and the table may have changed since it was described.
        fields = self._fields(f"({query}) AS q")
        kinds = [_EXACT.get(field.declared) or _list_type(field.declared) for field in fields]
        if None in kinds:
            raise client().DataError("the table changed while it was read")
        return self._copier.read(query, kinds)

    def can_page_by(self, key: SourceColumn) -> bool:
        return key.declared in (*_EXACT, "numeric", "uuid")

    def first_key(self, key: SourceColumn, clauses: str) -> Any:
        # As it is bound: the shortest digits of a float4 are another number as a float8.
        widest = _WIDEST.get(key.declared, key.declared)
        found = self.rows(f"SELECT {self.quote(key.name)}::{widest}::text AS _tamis_key {clauses}")
        return found[0][0] if found else None

    def version_of(self, rows: Part) -> object:
        # The snapshot lasts only as long as this transaction, which idles while the workers read.
        self.run("SET LOCAL idle_in_transaction_session_timeout = 0")
        return self.rows("SELECT pg_export_snapshot()")[0][0]

    def mark_of(self, rows: Part) -> object:
        cells = ", ".join(column.selected for column in rows.columns)
        checksum = f"sum(hashtextextended(ROW({cells})::text, 0))"
        return self.rows(f"SELECT count(*), {checksum} {rows.clauses()}")

    def adopt(self, version: object, rows: Part) -> bool:
        self.run(f"SET TRANSACTION SNAPSHOT '{version}'")
        # A worker can only wait behind a statement such as ALTER TABLE, which waits for the driver.
        # Since the driver waits for the worker, that is a deadlock which the server cannot see.
        self.run("SET LOCAL lock_timeout = '10s'")
        return True

    def _oid(self, table: Table) -> str:
        """Not by `to_regclass`, whose cache may miss a table that was made during `take_turn`."""
        schemas = f"ARRAY[{self.bind(table[0])}]" if len(table) > 1 else "current_schemas(true)"
        return (
            f"(SELECT c.oid FROM unnest({schemas}) WITH ORDINALITY AS path (name, place)"
            " JOIN pg_namespace n ON nspname = name JOIN pg_class c ON relnamespace = n.oid"
            f" WHERE relname = {self.bind(table[-1])} ORDER BY place LIMIT 1)"
        )

    def qualified(self, table: Table) -> Table:
        if len(table) > 1:
            return table
        ((schema,),) = self.rows(
            "SELECT coalesce(min(nspname::text), current_schema::text) FROM pg_namespace n"
            f" JOIN pg_class c ON relnamespace = n.oid WHERE c.oid = {self._oid(table)}"
        )
        return (schema, *table) if schema else table

    def takes_table_name(self, name: str) -> bool:
        return 0 < len(name.encode()) <= _LONGEST_NAME

    def takes_column_name(self, name: str) -> bool:
        return self.takes_table_name(name) and name not in _SYSTEM_COLUMNS

    def folded_column(self, name: str) -> str:
        return name

    def may_change(self, table: Table) -> bool:
        found = self._oid(table)
        asked = (f"has_table_privilege({found}, '{right}')" for right in ("SELECT", "DELETE"))
        return all(self.rows(f"SELECT {', '.join(asked)}")[0])

    def parents(self, beside: Table) -> dict[str, str]:
        return dict(
            self.rows(
                "SELECT child.relname::text, parent.relname::text FROM pg_constraint"
                " JOIN pg_class child ON child.oid = conrelid"
                " JOIN pg_class parent ON parent.oid = confrelid"
                " JOIN pg_namespace n ON n.oid = child.relnamespace AND n.oid = parent.relnamespace"
                " JOIN pg_attribute own ON own.attrelid = conrelid AND conkey = ARRAY[own.attnum]"
                " JOIN pg_attribute its ON its.attrelid = confrelid AND confkey = ARRAY[its.attnum]"
                f" WHERE own.attname = '{PARENT_ID}' AND its.attname = '{ID}' AND conparentid = 0"
                f" AND nspname = {self.bind(self.qualified(beside)[0])}"
            )
        )

    def targets(self, table: Table) -> list[Target] | None:
        if not all(map(self.takes_table_name, table)):
            raise SinkError(f"PostgreSQL would cut {table[-1]!r} to {_LONGEST_NAME} bytes")
        found = self._oid(table)
        about = self.rows(
            "SELECT nspname::text, relhasrules OR row_security_active(c.oid),"
            " (SELECT min(inhparent::regclass::text) FROM pg_inherits WHERE inhrelid = c.oid)"
            f" FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = {found}"
        )
        if not about:
            return None
        schema, needs_insert, parent = about[0]
        columns = [_TableColumn(*row) for row in self.rows(_COLUMNS.format(found))]
        if any(c.is_money for c in columns):
            ((digits,),) = self.rows("SELECT scale(0::money::numeric)")
            columns = [c._replace(modifier=digits) if c.is_money else c for c in columns]
        casts = {c.name: c for c in columns if not _copy_type(c.base, c.modifier)}
        self._relations[table] = _Relation(schema, needs_insert, parent, casts)
        return [
            Target(
                c.name,
                c.declared,
                functools.partial(_encoded, c.base, c.modifier),
                '{}::text COLLATE "C"' if c.has_collation else "{}",
            )
            for c in columns
        ]

    def constraints(self, table: Table) -> Constraints:
        found = self._oid(table)
        indexed = self.rows(
            "SELECT indexrelid::int8, indisprimary, attname::text"
            " FROM pg_index CROSS JOIN unnest(indkey) WITH ORDINALITY AS part (number, place)"
            " LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number"
            f" WHERE indrelid = {found} AND indisunique AND indisvalid AND indpred IS NULL"
            " AND place <= indnkeyatts ORDER BY place"
        )
        filled = self.rows(
            "SELECT attname::text FROM pg_attribute"
            f" WHERE attrelid = {found} AND (atthasdef OR attidentity <> '')"
        )
        return Constraints.of(indexed, [name for (name,) in filled])

    def create_stage(self, plan: StagePlan) -> list[Target]:
        self._create_stage_by_query(plan)
        return self.targets(plan.name) or []

    def take_turn(self, table: Table) -> None:
        """Unlike a lock on the table, this needs no privilege, and holds up no other program."""
        number = zlib.crc32(self.quote(*self.qualified(table)).encode()) >> 1
        self.run(f"SELECT pg_advisory_xact_lock({_LOAD_LOCK}, {number})")

    def insert_from(self, table: Table, names: Sequence[str], query: str) -> None:
        super().insert_from(table, names, f"OVERRIDING SYSTEM VALUE {query}")

    def column_type(self, kind: pa.DataType) -> str:
        if types.is_decimal(kind):
            return f"numeric({kind.precision}, {kind.scale})"
        if types.is_timestamp(kind):
            return "timestamptz" if kind.tz else "timestamp"
        if types.is_time(kind):
            return "time"
        if types.is_duration(kind) or types.is_interval(kind):
            return "interval"
        return "json" if types.is_nested(kind) else _CREATED.get(kind, "text")

    def retire(self, tables: Sequence[Table]) -> None:
        """They go last, so that they can be read meanwhile, even by this run."""
        for table in tables:
            if parent := self._relations[table].parent:
                raise SinkError(
                    f"{table[-1]!r} is a part of {parent}, which a new table would not be",
                    hint=Phrase("empty it, and pass ", Remedy("mode", "append")),
                )
        self._retired += tables

    def start(self, table: Table, schema: pa.Schema, keys: Keys) -> Table:
        filled = staging_table(self.qualified(table)) if table in self._retired else table
        self.run(
            f"CREATE TABLE {self.quote(*filled)} ({', '.join(self._definitions(schema, keys))})"
        )
        self._new_tables[filled] = _NewTable(keys, table[-1])
        return filled

    def complete_new_tables(self) -> None:
        for table, (keys, _) in self._new_tables.items():
            if additions := ", ".join(f"ADD {clause}" for clause in self._key_clauses(keys)):
                self.run(f"ALTER TABLE {self.quote(*table)} {additions}")
            if keys.parent:
                self.run(f"CREATE INDEX ON {self.quote(*table)} ({PARENT_ID})")

    def _parent_clauses(self, parent: Table) -> list[str]:
        """Its own name would be made of the table's, which may be that of a staging table."""
        return [f"CONSTRAINT {PARENT_ID}_fkey {each}" for each in super()._parent_clauses(parent)]

    def insert(self, table: Table, targets: Sequence[Target], rows: pa.Table) -> None:
        if table != self._copied:
            self._finish_copy()
        if not self._copier.is_writing:
            self._start_copy(table, targets)
        if self._copier.write(rows) >= _BYTES_PER_COPY:
            self._finish_copy()

    def _start_copy(self, into: Table, targets: Sequence[Target]) -> None:
        self._copied, self._checks, self._after_copy = into, {}, ""
        relation = self._relations[into]
        table = self.quote(relation.schema, into[-1])
        casts = {self.quote(target.name): relation.casts.get(target.name) for target in targets}
        names = ", ".join(casts)
        if not any(casts.values()) and not relation.needs_insert:
            # No reader of a new table then has to rewrite its pages to mark them as committed.
            options = "FORMAT binary, FREEZE" if into in self._new_tables else "FORMAT binary"
            self._copier.start(f"COPY {table} ({names}) FROM STDIN ({options})")
            return
        texts = unused_name()
        self.run(
            f"CREATE TEMPORARY TABLE {texts} AS SELECT "
            + ", ".join(f"{name}::text" if cast else name for name, cast in casts.items())
            + f" FROM {table} WITH NO DATA"
        )
        self._copier.start(f"COPY {texts} FROM STDIN (FORMAT binary)")
        self._checks = {
            cast: f"SELECT {name} FROM {texts} WHERE {test} LIMIT 1"
            for name, cast in casts.items()
            if cast and (test := cast.changes(name))
        }
        selected = ", ".join(c.cast(name) if c else name for name, c in casts.items())
        self._after_copy = (
            f"INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE"
            f" SELECT {selected} FROM {texts}; DROP TABLE {texts}"
        )

    def _finish_copy(self) -> None:
        if self._copier.is_writing:
            self._copier.finish()
            for column, query in self._checks.items():
                for (value,) in self.rows(query):
                    raise cannot_hold(column.name, column.declared, value)
            if self._after_copy:
                self.run(self._after_copy)

    def commit(self) -> None:
        if self._retired:
            self.run(f"DROP TABLE {', '.join(self.quote(*table) for table in self._retired)}")
        for table, (_, name) in self._new_tables.items():
            if name != table[-1]:
                self._rename(table, name)
        super().commit()

    def _rename(self, staging: Table, name: str) -> None:
        schema, old_name = staging
        indexes = self.rows(
            "SELECT relname::text FROM pg_index JOIN pg_class i ON i.oid = indexrelid"
            f" WHERE indrelid = {self._oid(staging)}"
        )
        self.run(f"ALTER TABLE {self.quote(*staging)} RENAME TO {self.quote(name)}")
        # The server names an index after its table, and shows that name in its errors.
        for (index,) in indexes:
            usual = name + index.removeprefix(old_name)
            is_free = self.rows(f"SELECT {self._oid((schema, usual))} IS NULL") == [(True,)]
            if is_free and self.takes_table_name(usual):
                self.run(f"ALTER INDEX {self.quote(schema, index)} RENAME TO {self.quote(usual)}")


def _list_type(declared: str) -> pa.DataType | None:
    item = _EXACT.get(declared[1:]) if declared.startswith("_") else None
    return None if item is None else pa.list_(item)


def _copy_type(base: str, modifier: int) -> pa.DataType | None:
    """The type in which COPY takes such a column; None if it goes as text to be cast."""
    if base == "numeric" and modifier >= 0 and _numeric_type(modifier) != values.TEXT:
        # A decimal would not refuse the digits that a negative scale rounds.
        return None if (modifier - 4) & 1024 else _numeric_type(modifier)
    return values.TEXT if base == "json" else _EXACT.get(base)


def _encoded(base: str, modifier: int, array: pa.Array) -> pa.Array:
    kind = _copy_type(base, modifier) or values.TEXT
    if base == "interval" and types.is_duration(array.type):
        return _interval_texts(values.within(values.fit(array, values.DURATION), _digits(modifier)))
    if base.startswith("_") and types.is_nested(array.type):
        return _array_literals(base[1:], modifier, array)
    if base == "timetz" and types.is_time(array.type):
        values.refuse(array.is_valid(), "only one of the two has a time zone")
    if base == "money":
        array = values.fit(array, pa.decimal128(19, modifier))
    fitted = values.finite(values.fit(array, kind))
    if kind != values.TEXT:
        return values.within(fitted, _digits(modifier))
    if base.lstrip("_") in _TO_THE_MICROSECOND:
        values.refuse(pc.match_substring_regex(fitted, r"\.\d{6,}[1-9]"), "it would be rounded")
    return values.within(fitted, modifier - 4 if "char" in base and modifier >= 0 else None)


def _interval_texts(durations: pa.Array) -> pa.Array:
    """In three units, since before version 15 the number of each must fit 32 bits."""
    rest, parts = durations.cast(pa.int64()), []
    for unit, size in {"hours": 3600 * 10**6, "seconds": 10**6, "microseconds": 1}.items():
        count = pc.divide(rest, size)
        rest = pc.subtract(rest, pc.multiply(count, size))
        parts += [count.cast(values.TEXT), unit]
    return pc.binary_join_element_wise(*parts, " ")


def _digits(modifier: int) -> int | None:
    return modifier & 0xFFFF if modifier >= 0 else None


def _array_literals(base: str, modifier: int, lists: pa.Array) -> pa.Array:
    lists = lists.cast(pa.list_(getattr(lists.type, "value_type", pa.null())))
    if base == "bytea":
        raise ValueError("arrays of bytes cannot be written")
    items = values.fit(
        _encoded(base, modifier, values.in_canonical_type(lists.flatten())), values.TEXT
    )
    escaped = pc.replace_substring_regex(items, r'(["\\])', r"\\\1")
    quoted = pc.binary_join_element_wise('"', escaped, '"', "").fill_null("NULL")
    ends = pc.cumulative_sum(pc.list_value_length(lists).fill_null(0))
    offsets = pa.concat_arrays([pa.array([0], ends.type), ends])
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, quoted, mask=lists.is_null()), ",")
    return pc.binary_join_element_wise("{", joined, "}", "")
