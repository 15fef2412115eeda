"""PostgreSQL, by binary COPY both ways."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tamis.connectors import import_client
from tamis.connectors.sql import values
from tamis.connectors.sql.adbc import ADBCDatabase
from tamis.connectors.sql.address import Address
from tamis.connectors.sql.database import Column, Selection, Table, Target, beside
from tamis.errors import SinkError

#: The types that the driver reads and writes exactly.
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
_LONGEST_NAME = 63
#: The driver encodes a whole batch before it sends any, so small ones keep both ends busy.
_ROWS_PER_MESSAGE = 1024


def _numeric_type(modifier: int) -> pa.DataType:
    precision, scale = divmod(modifier - 4, 1 << 16)
    # The scale has 11 bits, and may be negative.
    return values.decimal_type(precision, (scale ^ 1024) - 1024)


class Postgres(ADBCDatabase):
    compares_any_text = False

    @staticmethod
    def client() -> Any:
        return import_client("adbc_driver_postgresql.dbapi", "sql")

    def __init__(self, address: Address, writing: bool) -> None:
        # The driver takes all text for UTF-8, but does not ask for it.
        uri = f"{address.target}{'&' if '?' in address.target else '?'}client_encoding=UTF8"
        self._connect(uri, False, {"adbc.postgresql.batch_size_hint_bytes": 2 << 20})
        self._settings = 0
        self._to_replace: tuple[Table, Table] | None = None
        if not writing:
            self.run(
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY;"
                " SET LOCAL IntervalStyle = iso_8601; SET LOCAL extra_float_digits = 3;"
                " SET LOCAL DateStyle = ISO; SET LOCAL synchronize_seqscans = off"
            )

    def bind(self, value: Any, declared: str = "text") -> str:
        """By way of a setting: given parameters, the driver holds the whole result in memory."""
        self._settings += 1
        # No statement has more values, and the server keeps each name for good.
        name = f"'tamis.value_{self._settings % 4096}'"
        self._bound = [str(value)]
        self.rows(f"SELECT set_config({name}, $1, true)")
        return f"(SELECT current_setting({name})::{_WIDEST.get(declared, declared)})"

    def tables(self) -> list[str]:
        listed = "SELECT table_name::text FROM information_schema.tables"
        return [name for (name,) in self.rows(f"{listed} WHERE table_schema = current_schema")]

    def describe(self, selection: Selection, wanted: Collection[str] | None) -> list[Column]:
        relation = self.relation(selection)
        schema = self._with_cursor(lambda c: c.adbc_execute_schema(f"SELECT * FROM {relation}"))
        fields = [field for field in schema if wanted is None or field.name in wanted]
        asked = {field.name: question for field in fields if (question := self._question(field))}
        answers = self.rows(f"SELECT {', '.join(asked.values())} FROM {relation}") if asked else []
        found = dict(zip(asked, answers[0], strict=True)) if asked else {}
        return [self._column(field, found.get(field.name)) for field in fields]

    def _question(self, field: pa.Field) -> str | None:
        """An aggregate that tells what the column's type does not."""
        name, (declared, modifier) = self.quote(field.name), _declared(field)
        if declared in ("numeric", "money") and modifier < 0:
            number = f"{name}::numeric"
            # NaN and infinity have no scale, and so ask for more digits than any decimal has.
            scale = f"CASE WHEN {name} IS NOT NULL THEN coalesce(scale({number}), 99) END"
            return f"ARRAY[max({scale}), length(trunc(max(abs({number})))::text)]"
        if declared == "interval":
            months = f"date_part('year', {name}) <> 0 OR date_part('month', {name}) <> 0"
            return f"bool_or({months})"
        # The driver would flatten more dimensions without a word.
        return f"max(array_ndims({name}))" if types.is_list(field.type) else None

    def _column(self, field: pa.Field, answer: Any) -> Column:
        name, (declared, modifier) = self.quote(field.name), _declared(field)
        column = functools.partial(Column, field.name, declared=declared)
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
        if types.is_list(field.type) and declared[1:] in _EXACT and (answer or 1) == 1:
            return column(pa.list_(_EXACT[declared[1:]]), name)
        if types.is_nested(field.type) or declared == "record":
            return column(values.TEXT, f"to_json({name})::text")
        # Unlike a cast, this is what psql shows: it keeps an address without its /32.
        return column(values.TEXT, f"CASE WHEN {name} IS NOT NULL THEN concat({name}) END")

    def batches(self, query: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        return self._stream(query)

    def can_page_by(self, key: Column) -> bool:
        return key.declared in (*_EXACT, "numeric", "uuid")

    def first_key(self, key: Column, clauses: str) -> Any:
        found = self.rows(f"SELECT {self.quote(key.name)}::text AS _tamis_key {clauses}")
        return found[0][0] if found else None

    def targets(self, table: Table) -> list[Target] | None:
        if any(len(part.encode()) > _LONGEST_NAME for part in table):
            raise SinkError(f"PostgreSQL would cut {table[-1]!r} to {_LONGEST_NAME} bytes")
        found = f"to_regclass({self.bind(self.quote(*table))})"
        ((schema,),) = self.rows(
            "SELECT max(nspname::text) FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace"
            f" WHERE pg_class.oid = {found}"
        )
        if schema is None:
            return None
        self._schema = schema
        columns = self.rows(
            "SELECT attname::text, format_type(atttypid, atttypmod), base.typname::text,"
            " greatest(atttypmod, own.typtypmod), format_type(base.oid, -1)"
            " FROM pg_attribute JOIN pg_type own ON own.oid = atttypid JOIN pg_type base"
            " ON base.oid = CASE own.typbasetype WHEN 0 THEN own.oid ELSE own.typbasetype END"
            f" WHERE attrelid = {found} AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        )
        #: The type that the server must cast each column's text to, if any.
        self._casts = {
            name: cast for name, _, base, modifier, cast in columns if not _copied(base, modifier)
        }
        return [
            Target(name, declared, functools.partial(_encoded, base, modifier))
            for name, declared, base, modifier, _ in columns
        ]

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

    def start(self, table: Table, schema: pa.Schema, replacing: bool) -> Table:
        """The old table goes last, so that it can be read meanwhile, even by this run."""
        if not replacing:
            return super().start(table, schema, False)
        staging = beside((self._schema, table[-1]))
        self.create(staging, schema)
        self._to_replace = (staging, table)
        return staging

    def _copy(self, name: str, rows: pa.Table, **where: Any) -> None:
        stream = rows.to_reader(_ROWS_PER_MESSAGE)
        self._with_cursor(lambda cursor: cursor.adbc_ingest(name, stream, "append", **where))

    def insert(self, table: Table, targets: Sequence[Target], rows: pa.Table) -> None:
        names = {self.quote(target.name): self._casts.get(target.name) for target in targets}
        if not any(names.values()):
            self._copy(table[-1], rows, db_schema_name=self._schema)
            return
        (texts,) = beside(table[-1:])
        self.run(
            f"CREATE TEMPORARY TABLE {texts} AS SELECT "
            + ", ".join(f"{name}::text" if cast else name for name, cast in names.items())
            + f" FROM {self.quote(*table)} WITH NO DATA"
        )
        self._copy(texts, rows, temporary=True)
        selected = ", ".join(f"{name}::{cast}" if cast else name for name, cast in names.items())
        self.run(
            f"INSERT INTO {self.quote(*table)} ({', '.join(names)}) OVERRIDING SYSTEM VALUE"
            f" SELECT {selected} FROM {texts}; DROP TABLE {texts}"
        )

    def commit(self) -> None:
        if self._to_replace:
            staging, table = self._to_replace
            self.run(f"DROP TABLE {self.quote(*table)}")
            self.run(f"ALTER TABLE {self.quote(*staging)} RENAME TO {self.quote(table[-1])}")
        self._waited(self._connection.commit)


def _declared(field: pa.Field) -> tuple[str, int]:
    notes = field.metadata or {}
    return notes.get(b"POSTGRESQL:type", b"").decode(), int(notes.get(b"POSTGRESQL:typmod", -1))


def _copied(base: str, modifier: int) -> pa.DataType | None:
    """The type in which COPY takes such a column; None if it goes as text to be cast."""
    if base == "numeric" and modifier >= 0 and _numeric_type(modifier) != values.TEXT:
        return _numeric_type(modifier)
    return values.TEXT if base == "json" else _EXACT.get(base)


def _encoded(base: str, modifier: int, array: pa.Array) -> pa.Array:
    kind = _copied(base, modifier) or values.TEXT
    if base == "interval" and types.is_duration(array.type):
        ticks = values.within(values.fit(array, values.DURATION), _digits(modifier))
        return pc.binary_join_element_wise(ticks.cast(pa.int64()).cast(kind), "us", " ")
    if base.startswith("_") and types.is_nested(array.type):
        return _array_literals(base[1:], modifier, array)
    if base == "money":
        array = values.fit(array, pa.decimal128(19, 2))
    fitted = values.finite(values.fit(array, kind))
    if kind != values.TEXT:
        return values.within(fitted, _digits(modifier))
    return values.within(fitted, modifier - 4 if "char" in base and modifier >= 0 else None)


def _digits(modifier: int) -> int | None:
    return modifier & 0xFFFF if modifier >= 0 else None


def _array_literals(base: str, modifier: int, lists: pa.Array) -> pa.Array:
    lists = lists.cast(pa.list_(getattr(lists.type, "value_type", pa.null())))
    if base == "bytea":
        raise ValueError("arrays of bytes cannot be written")
    items = values.fit(_encoded(base, modifier, values.in_plain_type(lists.flatten())), values.TEXT)
    escaped = pc.replace_substring_regex(items, r'(["\\])', r"\\\1")
    quoted = pc.binary_join_element_wise('"', escaped, '"', "").fill_null("NULL")
    ends = pc.cumulative_sum(pc.list_value_length(lists).fill_null(0))
    offsets = pa.concat_arrays([pa.array([0], ends.type), ends])
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, quoted, mask=lists.is_null()), ",")
    return pc.binary_join_element_wise("{", joined, "}", "")
