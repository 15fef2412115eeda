"""Reading a table or a query."""

from __future__ import annotations

import copy
import datetime
import decimal
import errno
import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tamis import _native
from tamis._types import SchemaLike, Spelling, check_count, check_keywords, native_schema
from tamis.connectors.sql import values
from tamis.connectors.sql.address import Address, PathOrURI, address_of
from tamis.connectors.sql.database import (
    Database,
    Selection,
    SourceColumn,
    TableLike,
    table_parts,
)
from tamis.connectors.sql.dialects import database_class, reporting
from tamis.connectors.sql.ledger import LEDGER
from tamis.connectors.sql.paging import KeyRange, Pages
from tamis.errors import ParseError, Phrase, PlanError, Remedy, TamisError
from tamis.source import ScanPlan, Source, SourceAdapter

if TYPE_CHECKING:
    from typing_extensions import Unpack

_PAGE_ROWS = 100_000
_FINAL_SEMICOLON = re.compile(r";(\s|;|--[^\n'\"]*)*\Z")

#: The addresses that this process is reading, by the identity of each connection.
_being_read: dict[int, Address] = {}


def is_being_read(address: Address) -> bool:
    # The rows may come from a cursor of `sqlite3`, which holds its lock until the last of them.
    if address.kind == "sqlite" and _native.is_locked(address.target):
        return True
    return address.is_file and any(map(address.is_same_as, list(_being_read.values())))


class DatabaseSource(Source):
    """The base of the sources that read a database."""

    #: What `scan` passes a name after `#` as.
    _part_option = "table"
    #: Set on a run's own copy.
    _threads: int | None = None

    def __init__(
        self,
        address: Address,
        query: str | None,
        table: TableLike | None,
        schema: SchemaLike | None,
        spelling: Spelling,
    ) -> None:
        check_keywords(type(self).__name__, spelling, Spelling.__annotations__)
        if query is not None and table is not None:
            raise PlanError(
                Phrase("pass either ", Remedy("query"), " or ", Remedy("table"), ", not both")
            )
        if query is not None and ("\0" in query or re.match(r"\s*(\Z|[\w+]+:/)", query)):
            raise PlanError(
                Phrase(Remedy("query"), " must be one SELECT"), hint="give the database first"
            )
        self._address = address
        self._selection = Selection(
            None if table is None else table_parts(table, address),
            None if query is None else _FINAL_SEMICOLON.sub("", query),
        )
        self._schema = None if schema is None else native_schema(schema)
        self._options: dict[str, Any] = {**spelling, "schema": self._schema, "nested_as_json": True}
        self._columns: dict[str, SourceColumn] = {}
        #: Also known without `table=`, once the columns have been looked for.
        self._found_table = self._selection.table

    def _arguments(self) -> dict[str, Any]:
        table, query = self._selection
        return {"table": table and ".".join(table), "query": query}

    def __repr__(self) -> str:
        given = [
            f"{name}={_native.Location.hide_all_in(str(value))!r}"
            for name, value in self._arguments().items()
            if value
        ]
        return f"{type(self).__name__}({', '.join([repr(self._address.shown), *given])})"

    def _paths(self) -> list[str]:
        return [self._address.target] if self._address.is_file else []

    def _check_exists(self) -> None:
        if self._address.is_file and not os.path.exists(self._address.target):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self._address.shown)

    def _open(self) -> _native.Source:
        self._check_exists()
        # A run notes the columns that it found, on a copy of its own.
        return _native.Source.of_python(_RunAdapter(copy.copy(self)), self._options)

    @contextmanager
    def _connection(self) -> Iterator[Database]:
        self._check_exists()
        with reporting(self._address, TamisError, "connect"):
            database = database_class(self._address)(self._address, writing=False)
        database.threads = self._threads
        _being_read[id(database)] = self._address
        try:
            with closing(database):
                yield database
        finally:
            del _being_read[id(database)]

    @contextmanager
    def _connected(self, error: type[TamisError] = TamisError) -> Iterator[Database]:
        """A connection whose client's exceptions become `error`."""
        with self._connection() as database, reporting(self._address, error, "read"):
            yield database

    def _selected(self, database: Database) -> Selection:
        if any(self._selection):
            return self._selection
        tables = sorted(name for name in database.tables() if name != LEDGER)
        if len(tables) != 1:
            held = f"holds {', '.join(tables)}" if tables else "holds no table"
            raise PlanError(
                f"{self._address.shown} {held}",
                hint=Phrase("pass ", Remedy("table"), " or ", Remedy("query")),
            )
        return Selection((tables[0],), None)

    def _wanted(self) -> set[str] | None:
        return None if self._schema is None else {name for name, _ in self._schema}

    def _describe(self) -> dict[str, SourceColumn]:
        with self._connected(PlanError) as database:
            return self._columns_in(database)

    def _columns_in(self, database: Database) -> dict[str, SourceColumn]:
        selection = self._selected(database)
        columns = database.describe(selection, self._wanted())
        self._found_table = selection.table
        for name, count in Counter(column.name for column in columns).items():
            if count > 1:
                raise PlanError(f"the query has two columns named {name!r}", hint="rename with AS")
        return {column.name: column for column in columns}

    def columns(self) -> pa.Schema:
        self._columns = self._describe()
        return pa.schema([(name, column.type) for name, column in self._columns.items()])

    def accept(self, plan: ScanPlan) -> ScanPlan:
        kind = database_class(self._address)
        if not kind.can_refine(self._selection):
            return ScanPlan()
        filters = tuple(
            (name, op, value)
            for name, op, value in plan.filters
            if name in self._columns and _is_safe(kind, self._columns[name], op, value)
        )
        # A database may let more rows pass than Tamis will, and those must not use up the limit.
        return ScanPlan(plan.columns, filters, None if plan.filters else plan.limit)

    def read(self, plan: ScanPlan) -> Iterator[Any]:
        known = self._columns or self._describe()
        columns = [known[name] for name in (known if plan.columns is None else plan.columns)]
        with self._connected() as database:
            batches = self._batches(database, columns or [SourceColumn("", pa.int64(), "1")], plan)
            for batch in batches:
                yield from _decoded(batch, columns) if columns else [batch.select([])]

    def _batches(
        self, database: Database, columns: Sequence[SourceColumn], plan: ScanPlan
    ) -> Iterator[pa.RecordBatch]:
        selection = self._selected(database)
        conditions = [
            f"{database.quote(name)} {'=' if op == '==' else op} "
            + database.bind(value, self._columns[name].declared)
            for name, op, value in plan.filters
        ]
        return database.scan(selection, columns, " AND ".join(conditions) or "1 = 1", plan.limit)


class _RunAdapter(SourceAdapter):
    _source: DatabaseSource
    #: The native module sets it to the run's.
    threads: int | None = None

    def columns(self) -> Any:
        self._source._threads = self.threads
        return super().columns()

    @property
    def table(self) -> str | None:
        found = self._source._found_table
        return None if found is None else self._source._address.of_table(found)


def _is_safe(kind: type[Database], column: SourceColumn, op: str, value: Any) -> bool:
    """Whether the database would keep at least the rows that Tamis keeps."""
    if not column.comparable or isinstance(value, bool) != (column.type == pa.bool_()):
        return False
    if isinstance(value, str):
        # Collations order text in their own ways, but under any of them equal text is equal.
        is_known = kind.compares_any_text or value.isascii()
        return column.type == values.TEXT and op == "==" and "\0" not in value and is_known
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return -(2**63) <= value < 2**63
    return isinstance(value, decimal.Decimal | datetime.date)


def _decoded(batch: pa.RecordBatch, columns: Sequence[SourceColumn]) -> Iterator[Any]:
    """Batches, and a bad record for each row with a value that its type cannot hold."""

    def decode(rows: pa.RecordBatch) -> pa.RecordBatch:
        arrays = []
        for column, array in zip(columns, rows.columns, strict=True):
            try:
                arrays.append(column.decode(array, column.type))
            except values.CONVERSION_ERRORS as cause:
                raise ValueError(column, array, cause) from None
        return pa.record_batch(arrays, names=[column.name for column in columns])

    for rows, result in values.converted_parts(batch, decode):
        if not isinstance(result, Exception):
            yield result
            continue
        column, array, cause = result.args
        record = {c.name: values.shown(a) for c, a in zip(columns, rows.columns, strict=True)}
        reason = f": {cause}" if type(cause) is ValueError else ""
        yield ParseError(
            f"cannot read {values.shown(array)!r} as {column.type}{reason}",
            column=column.name,
            text=json.dumps(record, ensure_ascii=False, default=str),
            hint=Phrase(
                "cast the column to text in ",
                Remedy("query"),
                Phrase(", or set such rows aside with ", Remedy("rejects")),
            ),
        )


class SQLSource(DatabaseSource):
    """A table or a query of SQLite, PostgreSQL, MySQL or MariaDB, streamed in one transaction.

    Args:
        uri: `postgresql://user:password@host/name`, `mysql://...`, `sqlite:///path`, or a path.
        query: One SELECT.
        table: "name" or "schema.name". Neither is needed of a database with one table.
        page_by: A column, best an indexed one, to read in order of, with a query for each page.
            It may repeat or be null. Workers share a table by it.
        page_size: The rows of a page, 100,000 by default. Equal keys stay on one page.
        schema: Exactly the columns that come out, and their types.
    """

    def __init__(
        self,
        uri: PathOrURI,
        query: str | None = None,
        table: TableLike | None = None,
        *,
        page_by: str | None = None,
        page_size: int | None = None,
        schema: SchemaLike | None = None,
        **spelling: Unpack[Spelling],
    ) -> None:
        super().__init__(address_of(uri), query, table, schema, spelling)
        check_count("page_size", page_size, least=1)
        if page_size is not None and page_by is None:
            raise PlanError(
                Phrase(Remedy("page_size"), " needs ", Remedy("page_by")),
                hint="without pages, rows still stream",
            )
        self._page_by, self._page_size = page_by, page_size or _PAGE_ROWS
        #: Set on a shard, which also keeps the columns that were found for the whole.
        self._keys: KeyRange | None = None
        #: On a shard, the version of its rows that the driver saw.
        self._version: object = None
        #: Whether that is a mark, which outlasts the driver's connection.
        self._is_lasting = False

    def _arguments(self) -> dict[str, Any]:
        return {**super()._arguments(), "page_by": self._page_by}

    def _wanted(self) -> set[str] | None:
        wanted = super()._wanted()
        return wanted | {self._page_by} if wanted and self._page_by else wanted

    def _describe(self) -> dict[str, SourceColumn]:
        return self._columns if self._keys else super()._describe()

    def accept(self, plan: ScanPlan) -> ScanPlan:
        if self._page_by is None:
            return super().accept(plan)
        # No filters: a row's number is its place among all keys, however many workers read them.
        return ScanPlan(plan.columns, (), None if plan.filters else plan.limit)

    def _pages(self, database: Database, columns: dict[str, SourceColumn]) -> Pages:
        if self._page_by not in columns:
            raise PlanError(
                f"no column named {self._page_by!r} to page by",
                hint=f"the columns are {', '.join(columns)}",
            )
        return Pages(database, self._selected(database), columns[self._page_by])

    def _batches(
        self, database: Database, columns: Sequence[SourceColumn], plan: ScanPlan
    ) -> Iterator[pa.RecordBatch]:
        if self._page_by is None:
            yield from super()._batches(database, columns, plan)
            return
        known, keys = self._columns or self._describe(), self._keys or KeyRange()
        pages = self._pages(database, known)
        part = pages.part(known.values(), keys)
        if self._is_lasting and database.mark_of(part) != self._version:
            raise ParseError(
                f"{self._address.shown} has been written to since it was split, so a row could be"
                " missed or doubled",
                hint="split it again",
            )
        if self._keys and not self._is_lasting and not database.adopt(self._version, part):
            raise self._changed()
        has_transactions = database.has_transactions(self._selected(database))
        before = None if has_transactions else database.version_of(part)
        yield from pages.read(columns, keys, self._page_size, plan.limit)
        if not has_transactions and not database.adopt(before, part):
            raise ParseError(
                f"{self._address.shown}: a table without transactions was written to between its"
                " pages, so a row could have been missed or doubled",
                hint=Phrase("leave out ", Remedy("page_by"), ", to read it in one query"),
            )

    @contextmanager
    def _shards(self, most: int, lasting: bool) -> Iterator[list[Source]]:
        if self._page_by is None or self._keys:
            yield []
            return
        # Not `_connected`, which would report the caller's own errors as the database's.
        with self._connection() as database:
            with reporting(self._address, PlanError, "read"):
                columns = self._columns_in(database)
            with reporting(self._address, TamisError, "read"):
                shards = list(self._cut(database, columns, most, lasting))
            yield shards
            with reporting(self._address, TamisError, "read"):
                if database.was_changed_unseen():
                    raise self._changed()

    def _cut(
        self, database: Database, columns: dict[str, SourceColumn], most: int, lasting: bool
    ) -> Iterator[Source]:
        pages = self._pages(database, columns)
        version_of = database.mark_of if lasting else database.version_of
        for keys, rows_before in pages.split(most):
            shard = copy.copy(self)
            # A worker must not look for the sole table before it has adopted the version.
            shard._selection = self._selected(database)
            shard._columns, shard._keys = columns, keys
            shard._is_part, shard._is_lasting = True, lasting
            shard._version = version_of(pages.part(columns.values(), keys))
            shard._options = {**self._options, "first_row": rows_before}
            yield shard

    def _changed(self) -> ParseError:
        return ParseError(
            f"{self._address.shown} was written to while several workers read it, so a row could"
            " have been missed or doubled",
            hint=Phrase(
                "run it again, or pass ", Remedy("workers", 1), " to read it in one transaction"
            ),
        )
