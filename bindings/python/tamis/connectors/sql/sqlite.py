"""SQLite, in which any column can hold any value."""

from __future__ import annotations

import datetime
import functools
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tamis.connectors import import_client
from tamis.connectors.sql import values
from tamis.connectors.sql.adbc import ADBCDatabase
from tamis.connectors.sql.address import Address
from tamis.connectors.sql.database import BATCH_ROWS, Column, Selection, Table, Target

_INTEGER, _REAL = pa.int64(), pa.float64()
_BUSY_MILLISECONDS = 5000

#: With TEXT in its name, SQLite does not turn the digits into a float.
_DECIMAL = re.compile(r"DECIMAL_TEXT\((\d+), *(\d+)\)")
_NAMED = {
    **dict.fromkeys(("BOOL", "BOOLEAN"), pa.bool_()),
    **dict.fromkeys(("DATETIME", "TIMESTAMP"), values.DATETIME),
    "TIMESTAMPTZ": values.INSTANT,
    "DATE": pa.date32(),
    "TIME": values.TIME,
}
# SQLite's own rules, in its order.
_AFFINITIES = {
    "INT": _INTEGER,
    "CHAR|CLOB|TEXT": values.TEXT,
    "BLOB": values.BYTES,
    "REAL|FLOA|DOUB": _REAL,
}
_NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"


def _is_not_a_time(length: int, function: str, fraction: str) -> str:
    """For text whose first `length` characters are as `function` writes them."""
    start, rest = f"substr({{0}}, 1, {length})", f"substr({{0}}, {length + 1})"
    digits = f"{fraction.format(rest)}"
    return (
        f"{function}({start}, '+0 days') IS NOT replace({start}, 'T', ' ') OR {{0}} >= x''"
        f" OR NOT ({digits} = '' OR {digits} GLOB '.[0-9]*' AND length({digits}) <= 7"
        f" AND {digits} NOT GLOB '.*[^0-9]*')"
    )


#: Tests for a value, not null, that a type cannot hold.
_MISFITS = {
    _INTEGER: "typeof({0}) <> 'integer'",
    _REAL: "typeof({0}) <> 'real'",
    values.TEXT: "typeof({0}) <> 'text'",
    values.BYTES: "typeof({0}) <> 'blob'",
    pa.bool_(): "typeof({0}) <> 'integer' OR {0} NOT IN (0, 1)",
    pa.date32(): "date({0}, '+0 days') IS NOT {0} OR {0} < '0001'",
    values.TIME: _is_not_a_time(8, "time", "{}"),
    values.DATETIME: _is_not_a_time(19, "datetime", "{}"),
    values.INSTANT: _is_not_a_time(19, "datetime", "rtrim({}, 'Z')") + " OR {0} NOT GLOB '*[0-9]Z'",
}
#: The driver settles each column's type on the first rows, so the first is made up to show it.
_SAMPLES = {_INTEGER: "0", _REAL: "0.0", values.TEXT: "''", values.BYTES: "x'00'"}


def _expected(declared: str) -> pa.DataType | None:
    """The type that a declaration suggests."""
    declared = declared.upper()
    if decimal := _DECIMAL.fullmatch(declared):
        return values.decimal_type(*map(int, decimal.groups()))
    by_affinity = (kind for words, kind in _AFFINITIES.items() if re.search(words, declared))
    return _NAMED.get(declared) or next(by_affinity, None)


def _stored(kind: pa.DataType) -> pa.DataType:
    """Which of SQLite's four types holds such values."""
    if types.is_integer(kind) or types.is_boolean(kind):
        return _INTEGER
    return _REAL if types.is_floating(kind) else kind if kind == values.BYTES else values.TEXT


class SQLite(ADBCDatabase):
    has_one_writer = True

    @staticmethod
    def client() -> Any:
        return import_client("adbc_driver_sqlite.dbapi", "sql")

    def __init__(self, address: Address, writing: bool) -> None:
        self._address = address
        self._is_new = not os.path.lexists(address.target)
        uri = f"{Path(address.target).as_uri()}?mode={'rwc' if writing else 'ro'}"
        self._connect(uri, True, {"adbc.sqlite.query.batch_rows": BATCH_ROWS // 4})
        try:
            self.rows(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")
            self.run("BEGIN IMMEDIATE" if writing else "BEGIN")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        super().close()
        with suppress(OSError):
            if self._is_new and not os.path.getsize(self._address.target):
                os.remove(self._address.target)

    def bind(self, value: Any, declared: str = "text") -> str:
        self._bound.append(str(value) if isinstance(value, datetime.date) else value)
        return "?"

    def tables(self) -> list[str]:
        found = self.rows("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')")
        return [name for (name,) in found if not name.startswith("sqlite_")]

    def _declarations(self, name: str) -> dict[str, str]:
        listed = f"SELECT name, type FROM pragma_table_xinfo({self.bind(name)}) WHERE hidden <> 1"
        return dict(self.rows(listed))

    def describe(self, selection: Selection, wanted: Collection[str] | None) -> list[Column]:
        relation = self.relation(selection)
        self.rows(f"SELECT 1 FROM {relation} LIMIT 0")
        if selection.query:
            self.run(f"CREATE TEMPORARY VIEW _tamis_query AS SELECT * FROM {relation}")
        declarations = self._declarations(
            selection.table[-1] if selection.table else "_tamis_query"
        )
        expected = {
            name: _expected(declared)
            for name, declared in declarations.items()
            if wanted is None or name in wanted
        }
        doubtful = self._doubtful(relation, expected)
        held = self._classes(relation, doubtful)
        return [
            self._mixed(name, held[name]) if name in held else self._column(name, kind)
            for name, kind in expected.items()
        ]

    def _doubtful(self, relation: str, expected: dict[str, pa.DataType | None]) -> list[str]:
        """The columns with no expected type, or with a value of another."""
        tests = {
            name: f"{self.quote(name)} IS NOT NULL AND"
            f" ({_MISFITS.get(kind, _MISFITS[values.TEXT]).format(self.quote(name))})"
            for name, kind in expected.items()
            if kind is not None
        }
        if tests:
            each = ", ".join(f"max({test})" for test in tests.values())
            any_of = " ".join(f"WHEN {test} THEN 1" for test in tests.values())
            (found,) = self.rows(f"SELECT {each} FROM {relation} WHERE CASE {any_of} END")
            tests = {name: "" for name, misfits in zip(tests, found, strict=True) if not misfits}
        return [name for name in expected if name not in tests]

    def _classes(self, relation: str, names: Sequence[str]) -> dict[str, set[str]]:
        """SQLite's types in each column, and "large" for integers that a float would round."""
        if not names:
            return {}
        classes = (
            f"group_concat(DISTINCT iif(typeof({name}) = 'integer'"
            f" AND {name} NOT BETWEEN -{2**53} AND {2**53}, 'large', typeof({name})))"
            for name in map(self.quote, names)
        )
        (found,) = self.rows(f"SELECT {', '.join(classes)} FROM {relation}")
        held = (set((listed or "null").split(",")) - {"null"} for listed in found)
        return dict(zip(names, held, strict=True))

    def _column(self, name: str, kind: pa.DataType) -> Column:
        is_comparable = kind in (_INTEGER, _REAL, values.TEXT, pa.bool_(), pa.date32())
        return Column(name, kind, self.quote(name), is_comparable, decode=_decoded)

    def _mixed(self, name: str, held: set[str]) -> Column:
        """A column in the narrowest type that loses none of its values."""
        if held <= {"text"}:
            return self._column(name, values.TEXT)
        if held <= {"integer", "large"} or held <= {"integer", "real"}:
            return self._column(name, _REAL if "real" in held else _INTEGER)
        # Unlike a cast, quote() writes as many digits as a float needs.
        text = "iif(typeof({0}) = 'real', quote({0}), {0})".format(self.quote(name))
        if "blob" in held:
            return Column(name, values.BYTES, f"CAST({text} AS BLOB)", decode=_decoded)
        return Column(name, values.TEXT, f"CAST({text} AS TEXT)", decode=_decoded)

    def _row_id(self, selection: Selection) -> str | None:
        """The name of a table's row numbers, if it has them."""
        if selection.table is None:
            return None
        bound, self._bound = self._bound, []
        name = selection.table[-1]
        kind = self.rows(f"SELECT type, wr FROM pragma_table_list({self.bind(name)})")
        taken = {column.lower() for column in self._declarations(name)}
        self._bound = bound
        free = (alias for alias in ("rowid", "_rowid_", "oid") if alias not in taken)
        return next(free, None) if kind == [("table", 0)] else None

    def scan(
        self, selection: Selection, columns: Sequence[Column], where: str, limit: int | None
    ) -> Iterator[pa.RecordBatch]:
        # An index that serves the columns or the filter must not change the order.
        if row_id := self._row_id(selection):
            where += f" ORDER BY {row_id}"
        return super().scan(selection, columns, where, limit)

    def select(
        self, columns: Sequence[Column], clauses: str, limit: int | None
    ) -> Iterator[pa.RecordBatch]:
        # A subquery is only sure to keep its order if it has a limit.
        return super().select(columns, clauses, -1 if limit is None else limit)

    def batches(self, query: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        sample = ", ".join(_SAMPLES[_stored(column.type)] for column in columns)
        batches = self._stream(f"SELECT {sample} UNION ALL SELECT * FROM ({query})")
        yield next(batches).slice(1)
        yield from batches

    def can_page_by(self, key: Column) -> bool:
        return True

    def first_key(self, key: Column, clauses: str) -> Any:
        found = self.rows(f"SELECT {self.quote(key.name)} {clauses}")
        return found[0][0] if found else None

    def targets(self, table: Table) -> list[Target] | None:
        return [
            Target(name, declared or "SQLite", functools.partial(_encoded, declared))
            for name, declared in self._declarations(table[-1]).items()
        ] or None

    def column_type(self, kind: pa.DataType) -> str:
        if types.is_decimal(kind):
            return f"DECIMAL_TEXT({kind.precision}, {kind.scale})"
        if types.is_timestamp(kind):
            return "TIMESTAMPTZ" if kind.tz else "DATETIME"
        if types.is_time(kind):
            return "TIME"
        named = {pa.bool_(): "BOOLEAN", pa.date32(): "DATE"}
        stored = {_INTEGER: "INTEGER", _REAL: "REAL", values.BYTES: "BLOB", values.TEXT: "TEXT"}
        return named.get(kind) or stored[_stored(kind)]

    def insert(self, table: Table, targets: Sequence[Target], rows: pa.Table) -> None:
        names = ", ".join(self.quote(target.name) for target in targets)
        places = ", ".join("?" * len(targets))
        # OR ABORT overrides a table's own ON CONFLICT, which could drop rows without a word.
        statement = f"INSERT OR ABORT INTO {self.quote(*table)} ({names}) VALUES ({places})"
        with self._connection.cursor() as cursor:
            cursor.executemany(statement, rows)


def _decoded(array: pa.Array, kind: pa.DataType) -> pa.Array:
    # SQLite does not check that text is UTF-8.
    return values.decoded(array.view(values.BYTES) if array.type == values.TEXT else array, kind)


def _encoded(declared: str, array: pa.Array) -> pa.Array:
    expected, stored = _expected(declared), _stored(array.type)
    is_temporal = expected is not None and types.is_temporal(expected)
    if expected is None and re.match("DEC|NUM", declared, re.IGNORECASE):
        with suppress(*values.MISFIT):
            return values.fit(array, _INTEGER)
        stored = _REAL
    elif expected is not None and expected != values.BYTES and not is_temporal:
        array, stored = values.fit(array, expected), _stored(expected)
    array = values.fit(array, stored)
    if stored == _REAL:
        values.refuse(pc.is_nan(array), "SQLite would make it null")
    elif stored == values.TEXT and declared and expected is None:
        values.refuse(pc.match_substring_regex(array, _NUMBER), "SQLite would make it a number")
    return array
