"""SQLite, in which any column can hold any value."""

from __future__ import annotations

import datetime
import functools
import itertools
import os
import re
import stat
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from tamis import _arrow, _native
from tamis.connectors.sql import sqlite_decimals, values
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
    unused_name,
)
from tamis.connectors.sql.paging import KeyRange, Pages

_INTEGER, _REAL = pa.int64(), pa.float64()
_MOST_THREADS = 4
_PART_ROWS = 16_384

#: The suffix sets the column's affinity. Under plain DECIMAL, 5.00 / 2 would be 2.
_DECIMAL = re.compile(r"DECIMAL_(?:REAL|TEXT)\((\d+), *(\d+)\)")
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
_WITHOUT_MARKS = "replace(replace(rtrim({0}, 'Z'), '+00:00', ''), 'T', ' ')"
#: One text for a time, whose decimals depend on the unit or the program that it was written with.
_SHORTEST_TIME = (
    f"iif(instr({{0}}, '.'), rtrim(rtrim({_WITHOUT_MARKS}, '0'), '.'), {_WITHOUT_MARKS})"
)


def _is_not_a_time(length: int, function: str, zone: str = "") -> str:
    """SQL that is true unless a value is as `function` writes it, with up to six decimals."""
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
_MISFITS_IN_A_TABLE = {
    _INTEGER: "{0} <> {0} | 0",
    _REAL: "{0} >= ''",
    # The column's own collation may be one that only the file's application has.
    values.TEXT: "{0} >= x'' COLLATE BINARY",
}


def _declared_type(declared: str) -> pa.DataType | None:
    """The type that a declaration suggests."""
    declared = declared.upper()
    if decimal := _DECIMAL.fullmatch(declared):
        return values.decimal_type(*map(int, decimal.groups()))
    by_affinity = (kind for words, kind in _AFFINITIES.items() if re.search(words, declared))
    return _NAMED.get(declared) or next(by_affinity, None)


def _keeps_floats(declared: str) -> bool:
    """Whether a column of decimals stores them as floats, and not as text."""
    return declared.upper().startswith("DECIMAL_REAL")


def _backquoted(name: str) -> str:
    """In double quotes, the name of a column that has since been dropped would be read as text."""
    return "`" + name.replace("`", "``") + "`"


def _storage_class(kind: pa.DataType) -> pa.DataType:
    """The storage class that holds values of this type."""
    if types.is_integer(kind) or types.is_boolean(kind):
        return _INTEGER
    return _REAL if types.is_floating(kind) else kind if kind == values.BYTES else values.TEXT


def _typed(name: str, kind: pa.DataType) -> SourceColumn:
    is_comparable = kind in (_INTEGER, _REAL, values.TEXT, pa.bool_(), pa.date32())
    return SourceColumn(name, kind, _backquoted(name), is_comparable)


def _column(name: str, declared: str) -> SourceColumn | None:
    """As it is read if every value fits its declaration; None if that suggests no type."""
    kind = _declared_type(declared)
    if kind is None:
        return None
    if types.is_decimal(kind) and _keeps_floats(declared):
        return SourceColumn(name, kind, _backquoted(name), decode=sqlite_decimals.from_floats)
    return _typed(name, kind)


def _column_of_classes(name: str, held: set[str]) -> SourceColumn:
    """A column in the narrowest type that loses none of its values."""
    if held <= {"text"}:
        return _typed(name, values.TEXT)
    if held <= {"integer", "large"} or held <= {"integer", "real"}:
        return _typed(name, _REAL if "real" in held else _INTEGER)
    # Unlike a cast, quote() writes as many digits as a float needs.
    text = "iif(typeof({0}) = 'real', quote({0}), {0})".format(_backquoted(name))
    if "blob" in held:
        return SourceColumn(name, values.BYTES, f"CAST({text} AS BLOB)")
    return SourceColumn(name, values.TEXT, f"CAST({text} AS TEXT)")


def _fetched_class(column: SourceColumn) -> pa.DataType:
    """The storage class that the column's values arrive in."""
    return _REAL if column.decode is sqlite_decimals.from_floats else _storage_class(column.type)


def _misfit_test(column: SourceColumn, in_a_table: bool) -> str:
    if column.decode is sqlite_decimals.from_floats:
        return sqlite_decimals.misfit_test(column.type)
    misfits = _MISFITS | _MISFITS_IN_A_TABLE if in_a_table else _MISFITS
    return misfits.get(column.type, misfits[values.TEXT])


class SQLite(Database):
    has_one_writer = True
    checks_foreign_keys = False
    most_columns = 2000

    @staticmethod
    def error_class() -> Any:
        return _native.DatabaseError

    def __init__(self, address: Address, writing: bool, *, locking: bool = True) -> None:
        """Without `locking`, it reads a file that another connection's lock keeps unchanged."""
        self._address, path = address, address.target
        self._is_new = not os.path.lexists(path)
        self._file = self._named_file()
        if self._file and not stat.S_ISREG(self._file.st_mode):
            raise _native.DatabaseError("it is not a regular file")
        #: For the placeholders of the next statement.
        self._bound: list[Any] = []
        #: The tables that are written without OR FAIL.
        self._left_to_triggers: set[Table] = set()
        self._new_children: list[Table] = []
        # A crash leaves a journal, which only a connection that may write can roll back.
        may_write = writing or os.path.exists(f"{os.path.realpath(path)}-journal")
        name = path if locking else f"{Path(path).as_uri()}?immutable=1"
        with ExitStack() as undo:
            undo.callback(self._remove_if_empty)
            self._connection = _native.SQLiteConnection(name, may_write and locking)
            undo.callback(self._connection.close)
            # As is SQLite's default. Otherwise replacing a table could delete rows of others.
            self.run("PRAGMA foreign_keys = OFF")
            if self._is_new:
                # Each page is a write of its own, and these take a quarter as many as the default.
                self.run("PRAGMA page_size = 16384")
            self.run("BEGIN IMMEDIATE" if writing else "BEGIN")
            self._undo = undo.pop_all()

    def _named_file(self) -> os.stat_result | None:
        """The file that has the database's name at this moment."""
        with suppress(OSError):
            return os.stat(self._address.target)
        return None

    def close(self) -> None:
        self._undo.close()

    def _remove_if_empty(self) -> None:
        path = self._address.target
        with suppress(OSError):
            if self._is_new and not os.path.getsize(path) and not _native.is_locked(path):
                os.remove(path)

    def run(self, statement: str) -> None:
        self.rows(statement)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        self._finish()
        bound, self._bound = self._bound, []
        self._connection.fetch(query, bound)
        return list(self._connection.reply())

    def bind(self, value: Any, declared: str = "text") -> str:
        self._bound.append(str(value) if isinstance(value, datetime.date) else value)
        return "?"

    def tables(self) -> list[str]:
        found = self.rows("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')")
        return [name for (name,) in found if not name.startswith("sqlite_")]

    def _declarations(self, name: str) -> dict[str, str]:
        listed = f"SELECT name, type FROM pragma_table_xinfo({self.bind(name)}) WHERE hidden <> 1"
        return dict(self.rows(listed))

    def describe(self, selection: Selection, wanted: Collection[str] | None) -> list[SourceColumn]:
        relation = self.relation(selection)
        self.rows(f"SELECT 1 FROM {relation} LIMIT 0")
        if selection.query:
            self.run(f"CREATE TEMPORARY VIEW _tamis_query AS SELECT * FROM {relation}")
        declarations = self._declarations(
            selection.table[-1] if selection.table else "_tamis_query"
        )
        expected = {
            name: _column(name, declared)
            for name, declared in declarations.items()
            if wanted is None or name in wanted
        }
        doubtful = self._columns_with_misfits(selection, expected)
        held = self._storage_classes(relation, doubtful)
        return [
            column if column and name not in held else _column_of_classes(name, held[name])
            for name, column in expected.items()
        ]

    def mark_of(self, rows: Part) -> object:
        """The stamps of the file and of its write-ahead log, whose headers count the writes."""
        # This fixes the version that the transaction sees.
        self.rows("SELECT count(*) FROM sqlite_master")
        file, stamps = os.path.realpath(self._address.target), []
        for path in (file, f"{file}-wal"):
            with suppress(FileNotFoundError):
                # A reader makes an empty log.
                if (status := os.stat(path)).st_size:
                    stamps.append((status.st_size, status.st_mtime, _native.first_bytes(path, 32)))
        return stamps

    def was_changed_unseen(self) -> bool:
        """This connection's lock has kept writers out, unless there is a write-ahead log."""
        if self.rows("PRAGMA journal_mode") != [("wal",)]:
            return False
        seen = self.rows("PRAGMA data_version")
        self.run("COMMIT")
        return self.rows("PRAGMA data_version") != seen

    def _columns_with_misfits(
        self, selection: Selection, expected: dict[str, SourceColumn | None]
    ) -> list[str]:
        """The columns with no expected type, or with a value of another."""
        row_id = self._row_id(selection)
        tests = {
            name: _misfit_test(column, in_a_table=bool(row_id)).format(column.selected)
            for name, column in expected.items()
            if column
        }
        any_of = " ".join(f"WHEN {test} THEN 1" for test in tests.values())

        flags = [SourceColumn(name, _INTEGER, f"max({test})") for name, test in tests.items()]
        rows = f"FROM {self.relation(selection)} WHERE CASE {any_of} END AND "
        parts = self._in_parts(selection, row_id, flags, rows, "") if tests else ()
        failed = {
            name
            for part in parts
            for name, found in zip(tests, part.columns, strict=True)
            if found[0].as_py()
        }
        return [name for name in expected if name in failed or name not in tests]

    def _in_parts(
        self,
        selection: Selection,
        row_id: str | None,
        columns: Sequence[SourceColumn],
        before: str,
        after: str,
    ) -> Iterator[pa.RecordBatch]:
        """Selects from consecutive rows on several threads, by a condition between two clauses."""
        if row_id is None:
            yield from self.select(columns, f"{before}1{after}", None)
            return
        pages = Pages(self, selection, SourceColumn(row_id, _INTEGER, row_id))
        parts: Iterator[str] = (
            f"{before}{row_id} BETWEEN {-(2**63) if keys.after is None else keys.after + 1} AND"
            f" {2**63 - 1 if keys.last is None else keys.last}{after}"
            for keys in pages.ranges(KeyRange(), _PART_ROWS)
            if keys.after != 2**63 - 1
        )
        first = list(itertools.islice(parts, 2))
        parts = itertools.chain(first, parts)
        with ExitStack() as stack:
            others = self._other_readers(stack) if len(first) > 1 else []
            if not others:
                for clauses in parts:
                    yield from self.select(columns, clauses, None)
                return
            pending: deque[Iterator[pa.RecordBatch]] = deque()
            for other, clauses in zip(itertools.cycle(others), parts):
                if len(pending) == len(others):
                    yield from pending.popleft()
                pending.append(other.select(columns, clauses, None))
            yield from itertools.chain.from_iterable(pending)

    def _other_readers(self, stack: ExitStack) -> list[SQLite]:
        """Connections that see the same rows as this one, if there can be any.

        This connection's lock keeps writers out, unless there is a write-ahead log. The others take
        none, since a writer that is waiting for this one would keep them from it.
        """
        count = min(self.threads or os.cpu_count() or 1, _MOST_THREADS)
        if count < 2 or self.rows("PRAGMA journal_mode") == [("wal",)]:
            return []
        others = [
            stack.enter_context(closing(SQLite(self._address, False, locking=False)))
            for _ in range(count)
        ]
        now = self._named_file()
        return others if self._file and now and os.path.samestat(self._file, now) else []

    def _storage_classes(self, relation: str, names: Sequence[str]) -> dict[str, set[str]]:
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
        self, selection: Selection, columns: Sequence[SourceColumn], where: str, limit: int | None
    ) -> Iterator[pa.RecordBatch]:
        row_id = self._row_id(selection)
        if row_id is None:
            return super().scan(selection, columns, where, limit)
        # An index that serves the columns or the filter must not change the order.
        start, end = f"FROM {self.relation(selection)} WHERE ", f" ORDER BY {row_id}"
        if self._bound or limit is not None:
            return self.select(columns, start + where + end, limit)
        return self._in_parts(selection, row_id, columns, start, end)

    def batches(self, query: str, columns: Sequence[SourceColumn]) -> Iterator[pa.RecordBatch]:
        """The query starts at once, on the connection's thread."""
        bound, self._bound = self._bound, []
        self._connection.stream(query, bound, list(map(_fetched_class, columns)))
        return map(_arrow.batch, iter(self._connection.reply, None))

    def can_page_by(self, key: SourceColumn) -> bool:
        return True

    def first_key(self, key: SourceColumn, clauses: str) -> Any:
        found = self.rows(f"SELECT {self.quote(key.name)} {clauses}")
        return found[0][0] if found else None

    def targets(self, table: Table) -> list[Target] | None:
        listed = "SELECT type, sql FROM sqlite_schema WHERE tbl_name = {} COLLATE NOCASE"
        made = dict(self.rows(listed.format(self.bind(table[-1]))))
        # A table's own ON CONFLICT could drop rows without a word. OR FAIL overrides it, and is
        # quicker, but it also overrides the OR IGNORE or OR REPLACE of a trigger's statements.
        has_own = re.search(r"\bCONFLICT\b", made.get("table", ""), re.IGNORECASE)
        if "trigger" in made and not has_own:
            self._left_to_triggers.add(table)
        else:
            self._left_to_triggers.discard(table)
        return list(itertools.starmap(_target, self._declarations(table[-1]).items())) or None

    def _verb(self, verb: str, table: Table) -> str:
        return verb if table in self._left_to_triggers else f"{verb} OR FAIL"

    def start(self, table: Table, schema: pa.Schema, keys: Keys) -> Table:
        if keys.parent:
            self._new_children.append(table)
            # A foreign key names no schema.
            keys = keys._replace(parent=keys.parent[-1:])
        return super().start(table, schema, keys)

    def complete_new_tables(self) -> None:
        for *_, name in self._new_children:
            usual = f"{name}{PARENT_ID}_index"
            named = f"SELECT 1 FROM sqlite_schema WHERE name = {self.bind(usual)} COLLATE NOCASE"
            index = unused_name() if self.rows(named) else usual
            self.run(f"CREATE INDEX {self.quote(index)} ON {self.quote(name)} ({PARENT_ID})")

    def parents(self, beside: Table) -> dict[str, str]:
        return dict(
            self.rows(
                'SELECT child.name, link."table"'
                " FROM sqlite_schema AS child, pragma_foreign_key_list(child.name) AS link"
                f""" WHERE child.type = 'table' AND link."from" = '{PARENT_ID}'"""
                f""" AND coalesce(link."to", '{ID}') = '{ID}'"""
            )
        )

    def retype(self, table: Table, field: pa.Field) -> None:
        """SQLite cannot alter a column, so it becomes the last."""
        self.run(f"ALTER TABLE {self.quote(*table)} DROP COLUMN {self.quote(field.name)}")
        self.add_columns(table, pa.schema([field]))

    def constraints(self, table: Table) -> Constraints:
        columns = self.rows(
            "SELECT name, pk, dflt_value IS NOT NULL OR hidden"
            f" FROM pragma_table_xinfo({self.bind(table[-1])}) ORDER BY pk"
        )
        indexed = self.rows(
            "SELECT list.name, 0, part.name"
            f" FROM pragma_index_list({self.bind(table[-1])}) AS list,"
            ' pragma_index_info(list.name) AS part WHERE list."unique" AND NOT list.partial'
        )
        # A primary key that is the row's number has no index.
        indexed += [("PRIMARY KEY", True, name) for name, is_primary, _ in columns if is_primary]
        return Constraints.of(indexed, [name for name, _, is_filled in columns if is_filled])

    def create_stage(self, plan: StagePlan) -> list[Target]:
        """The same declarations convert values as the table will, so that keys compare alike."""
        declarations = self._declarations(plan.table[-1])
        columns = [f"{plan.position} INTEGER PRIMARY KEY"]
        for name in plan.shared:
            # Outside a strict table, ANY would convert values.
            is_untyped = declarations[name].upper() in ("", "ANY")
            columns += [
                f"{self.quote(name)} {'' if is_untyped else self.quote(declarations[name])}"
            ]
        columns += map(self.definition, plan.added)
        self.run(f"CREATE TEMPORARY TABLE {self.quote(*plan.name)} ({', '.join(columns)})")
        return self.targets(plan.name) or []

    def seal_stage(self, plan: StagePlan) -> None:
        """With statistics from when the table was small, SQLite would compare all pairs of rows."""
        parts = ", ".join(target.exact.format(self.quote(target.name)) for target in plan.key)
        self.run(f"CREATE INDEX {unused_name()} ON {self.quote(*plan.name)} ({parts})")

    def _held(self, plan: StagePlan) -> str:
        """The table's index cannot find a time in another spelling, so the stage's must serve."""
        has_times = any(target.has_spellings for target in plan.key)
        return super()._held(plan) + (" NOT INDEXED" if has_times else "")

    def as_text(self, column: str) -> str:
        return f"iif(typeof({column}) = 'blob', quote({column}), {column})"

    def column_type(self, kind: pa.DataType) -> str:
        if types.is_decimal(kind):
            return f"DECIMAL_REAL({kind.precision}, {kind.scale})"
        if types.is_timestamp(kind):
            return "TIMESTAMPTZ" if kind.tz else "DATETIME"
        if types.is_time(kind):
            return "TIME"
        named = {pa.bool_(): "BOOLEAN", pa.date32(): "DATE"}
        stored = {_INTEGER: "INTEGER", _REAL: "REAL", values.BYTES: "BLOB", values.TEXT: "TEXT"}
        return named.get(kind) or stored[_storage_class(kind)]

    def insert(self, table: Table, targets: Sequence[Target], rows: pa.Table) -> None:
        names = ", ".join(self.quote(target.name) for target in targets)
        self._finish()
        verb = self._verb("INSERT", table)
        self._connection.insert(f"{verb} INTO {self.quote(*table)} ({names})", rows)

    def _finish(self) -> None:
        """Waits for the last insert, and raises its error."""
        self._connection.reply()


def _target(name: str, declared: str) -> Target:
    is_time = _declared_type(declared) in (values.TIME, values.DATETIME, values.INSTANT)
    exact = _SHORTEST_TIME if is_time else "{} COLLATE BINARY"
    encode = functools.partial(_encoded, declared)
    return Target(name, declared or "SQLite", encode, exact, has_spellings=is_time)


def _encoded(declared: str, array: pa.Array) -> pa.Array:
    expected, stored = _declared_type(declared), _storage_class(array.type)
    is_temporal = expected is not None and types.is_temporal(expected)
    if expected is None and re.match("DEC|NUM", declared, re.IGNORECASE):
        with suppress(*values.CONVERSION_ERRORS):
            return values.fit(array, _INTEGER)
        array, stored = _as_numeric(array), _REAL
    elif expected is not None and expected != values.BYTES and not is_temporal:
        array, stored = values.fit(array, expected), _storage_class(expected)
    if types.is_decimal(array.type) and (_keeps_floats(declared) or not declared):
        return sqlite_decimals.as_floats(array)
    array = values.fit(array, stored)
    if stored == _REAL:
        values.refuse(pc.is_nan(array), "SQLite would make it null")
    elif stored == values.TEXT and declared and (expected is None or is_temporal):
        values.refuse(pc.match_substring_regex(array, _NUMBER), "SQLite would make it a number")
    return array


def _as_numeric(array: pa.Array) -> pa.Array:
    """Floats for a NUMERIC column, which turns a whole one into the integer that it is exactly."""
    if types.is_floating(array.type):
        return array
    floats = sqlite_decimals.as_floats(array) if types.is_decimal(array.type) else array
    floats = values.fit(floats, _REAL)
    size = pc.abs(floats)
    is_inexact = pc.and_(pc.greater(size, 2.0**53), pc.less(size, 2.0**63))
    values.refuse(is_inexact, "SQLite would change its last digits")
    return floats
