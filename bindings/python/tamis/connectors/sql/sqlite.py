"""SQLite, in which any column can hold any value."""

from __future__ import annotations

import datetime
import functools
import itertools
import os
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tamis.connectors import import_client
from tamis.connectors.sql import values
from tamis.connectors.sql.adbc import ADBCDatabase
from tamis.connectors.sql.address import Address
from tamis.connectors.sql.database import BATCH_ROWS, Column, Selection, Table, Target
from tamis.connectors.sql.paging import KeyRange, Pages

_INTEGER, _REAL = pa.int64(), pa.float64()
_BUSY_MILLISECONDS = 5000
_BATCH_OPTION = "adbc.sqlite.query.batch_rows"
_MOST_THREADS = 4
_PART_BYTES, _SURVEY_ROWS = 2 << 20, 32_768

T = TypeVar("T")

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


def _is_not_a_time(length: int, function: str, zone: str = "") -> str:
    """It must start as `function` writes it, and have at most six more digits."""
    start, rest = f"substr({{0}}, 1, {length})", f"substr({{0}}, {length + 1})"
    # SQLite takes 24:00:00 for a time, but moves it to the next day when it adds to it.
    return (
        f"{function}({start}, '+0 days') IS NOT replace({start}, 'T', ' ') OR {{0}} >= x''"
        f" OR NOT ({rest} = '{zone}' OR {rest} GLOB '.[0-9]*{zone}'"
        f" AND length({rest}) <= {7 + len(zone)} AND {rest} NOT GLOB '.*[^0-9]*{zone}')"
    )


#: Tests for a value that a type cannot hold. A null passes none.
_MISFITS = {
    _INTEGER: "typeof({0}) NOT IN ('integer', 'null')",
    _REAL: "typeof({0}) NOT IN ('real', 'null')",
    values.TEXT: "typeof({0}) NOT IN ('text', 'null')",
    values.BYTES: "typeof({0}) NOT IN ('blob', 'null')",
    pa.bool_(): "typeof({0}) NOT IN ('integer', 'null') OR {0} NOT IN (0, 1)",
    pa.date32(): "date({0}, '+0 days') IS NOT {0}",
    values.TIME: _is_not_a_time(8, "time"),
    values.DATETIME: _is_not_a_time(19, "datetime"),
    values.INSTANT: _is_not_a_time(19, "datetime", "Z"),
}
#: Quicker, where SQLite has converted what it could. It sorts numbers, then text, then blobs.
_MISFITS_IN_A_TABLE = {_INTEGER: "{0} <> {0} | 0", _REAL: "{0} >= ''", values.TEXT: "{0} >= x''"}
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
        self._connect(uri, True, {_BATCH_OPTION: 1024})
        try:
            self.rows(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")
            self.run("BEGIN IMMEDIATE" if writing else "BEGIN")
        except BaseException:
            self.close()
            raise

    def _close(self) -> None:
        super()._close()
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
        doubtful = self._doubtful(selection, expected)
        held = self._classes(relation, doubtful)
        return [
            self._mixed(name, held[name]) if name in held else self._column(name, kind)
            for name, kind in expected.items()
        ]

    def _doubtful(self, selection: Selection, expected: dict[str, pa.DataType | None]) -> list[str]:
        """The columns with no expected type, or with a value of another."""
        row_id = self._row_id(selection)
        misfits = _MISFITS | _MISFITS_IN_A_TABLE if row_id else _MISFITS
        tests = {
            name: misfits.get(kind, misfits[values.TEXT]).format(self.quote(name))
            for name, kind in expected.items()
            if kind is not None
        }
        each = ", ".join(f"max({test})" for test in tests.values())
        any_of = " ".join(f"WHEN {test} THEN 1" for test in tests.values())

        def look(database: SQLite, where: str) -> tuple[Any, ...]:
            rows = f"{self.relation(selection)} WHERE {where} AND CASE {any_of} END"
            return database.rows(f"SELECT {each} FROM {rows}")[0]

        parts = self._in_parts(selection, row_id, _SURVEY_ROWS, look) if tests else ()
        failed = {name for part in parts for name, found in zip(tests, part, strict=True) if found}
        return [name for name in expected if name in failed or name not in tests]

    def _in_parts(
        self, selection: Selection, row_id: str | None, size: int, work: Callable[[SQLite, str], T]
    ) -> Iterator[T]:
        """What `work` gives for conditions that select consecutive rows, on several threads.

        This connection's lock keeps writers out, so that the others see the same rows. With a
        write-ahead log there is no such lock, and it does all of the work itself.
        """
        if row_id is None:
            yield work(self, "1")
            return
        pages = Pages(self, selection, Column(row_id, _INTEGER, row_id))
        conditions: Iterator[str] = (
            f"{row_id} BETWEEN {-(2**63) if after is None else after + 1} AND"
            f" {2**63 - 1 if last is None else last}"
            for after, last in pages.ranges(KeyRange(), size)
            if after != 2**63 - 1
        )
        first = list(itertools.islice(conditions, 2))
        conditions = itertools.chain(first, conditions)
        count = min(self.threads or os.cpu_count() or 1, _MOST_THREADS)
        if len(first) < 2 or count < 2 or self.rows("PRAGMA journal_mode") == [("wal",)]:
            yield from (work(self, condition) for condition in conditions)
            return
        with ExitStack() as stack:
            others = [
                stack.enter_context(closing(SQLite(self._address, False))) for _ in range(count)
            ]
            threads = [stack.enter_context(ThreadPoolExecutor(1)) for _ in others]
            pending: deque[Future[T]] = deque()
            for at, condition in enumerate(conditions):
                pending.append(threads[at % count].submit(work, others[at % count], condition))
                if len(pending) > count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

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
        row_id = self._row_id(selection)
        if row_id is None:
            return super().scan(selection, columns, where, limit)
        # An index that serves the columns or the filter must not change the order.
        start, end = f"FROM {self.relation(selection)} WHERE ", f" ORDER BY {row_id}"
        if self._bound or limit is not None:
            return self.select(columns, start + where + end, limit)
        size = self._rows_per_part(selection, columns)

        def read(database: SQLite, condition: str) -> list[pa.RecordBatch]:
            database._cursor.adbc_statement.set_options(**{_BATCH_OPTION: str(size + 1)})
            return list(database.select(columns, start + condition + end, None))

        return (batch for part in self._in_parts(selection, row_id, size, read) for batch in part)

    def _rows_per_part(self, selection: Selection, columns: Sequence[Column]) -> int:
        widths = ", ".join(f"max(octet_length({column.selected}))" for column in columns)
        (widest,) = self.rows(
            f"SELECT {widths} FROM (SELECT * FROM {self.relation(selection)} LIMIT 64)"
        )
        return max(
            1, min(BATCH_ROWS // 2, _PART_BYTES // sum(8 + (width or 0) for width in widest))
        )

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
        self._with_cursor(lambda cursor: cursor.executemany(statement, rows))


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
    elif stored == values.TEXT and declared and (expected is None or is_temporal):
        values.refuse(pc.match_substring_regex(array, _NUMBER), "SQLite would make it a number")
    return array
