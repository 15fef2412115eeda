"""Keyset pagination.

A page is a range of keys, not a number of rows, and only the database compares keys. So each row is
on exactly one page, whatever the collation, and however often its key repeats.

That holds only if the rows are the same each time that they are asked for. A query that leaves them
to chance is therefore one page, however large.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from tamis.connectors.sql import values
from tamis.connectors.sql.database import Database, Part, Selection, SourceColumn
from tamis.errors import ParseError, PlanError

#: What lets a query give other rows, or other keys, each time that it runs on the same data.
_UNREPEATABLE = re.compile(
    r"""
      \b(limit|fetch \s+ (first|next)|offset \s+ \d+|distinct \s+ on)\b  # any of the rows that tie
    | \) \s* over \b  # a window, such as row_number(), which takes ties in any order
    | \b tablesample \b
    | \b(rand|\w*random\w*|uuid\w*|nextval) \s* \(
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ONE_QUERY = "leave out page_by=, to read it in one query"


class KeyRange(NamedTuple):
    """Each end is None if it is open. Null keys follow all others."""

    after: Any = None
    last: Any = None


class _Page(NamedTuple):
    #: Its query, from FROM on.
    clauses: str
    #: How many rows it had, at least, when its last key was looked for.
    least_rows: int = 0


class Pages:
    def __init__(self, database: Database, selection: Selection, key: SourceColumn) -> None:
        if not database.can_page_by(key):
            raise PlanError(
                f"cannot page by {key.name!r}, which is of type {key.type}",
                hint="choose a column of integers, decimals, text, dates or datetimes",
            )
        self._database, self._key = database, key
        self._from = f"FROM {database.relation(selection)}"
        self._is_repeatable = not _UNREPEATABLE.search(selection.query or "")
        self._name = name = database.quote(key.name)
        # In MySQL, IS NULL alone also finds the date 0000-00-00.
        self._is_null = f"{name} IS NULL AND ({name} = {name}) IS NULL"

    def _where(self, keys: KeyRange) -> str:
        conditions = [
            f"{self._name} {op} {self._database.bind(end, self._key.declared)}"
            for op, end in zip((">", "<="), keys, strict=True)
            if end is not None
        ]
        return f"{self._from} WHERE {' AND '.join(conditions) or f'{self._name} IS NOT NULL'}"

    def _in_order(self, keys: KeyRange) -> str:
        return f"{self._where(keys)} ORDER BY {self._name}"

    def _last_key(self, keys: KeyRange, size: int) -> Any:
        """Where a page of about so many rows ends; None if it takes all that are left."""
        while size < 2**63:
            clauses = f"{self._in_order(keys)} LIMIT 1 OFFSET {size - 1}"
            try:
                return self._database.first_key(self._key, clauses)
            except (*values.CONVERSION_ERRORS, OverflowError):
                # A key such as 0000-00-00 cannot be bound, so the page ends at a later one.
                size *= 2
        return None

    def _count(self, keys: KeyRange) -> int:
        return int(self._database.rows(f"SELECT count(*) {self._where(keys)}")[0][0])

    def ranges(self, keys: KeyRange, size: int) -> Iterator[KeyRange]:
        while (last := self._last_key(keys, size)) is not None:
            if last == keys.after:
                raise PlanError(
                    f"cannot page by {self._key.name!r}: {last!r} follows itself", hint=_ONE_QUERY
                )
            yield KeyRange(keys.after, last)
            keys = KeyRange(last, keys.last)
        yield keys

    def _pages(self, keys: KeyRange, size: int) -> Iterator[_Page]:
        if not self._is_repeatable:
            yield _Page(f"{self._from} ORDER BY ({self._is_null}), {self._name}")
            return
        # MySQL sorts long text by its start alone, so such a page may rightly be short.
        full = 0 if self._key.type == values.TEXT else size
        for page in self.ranges(keys, size):
            yield _Page(self._in_order(page), 0 if page.last == keys.last else full)
        if keys.last is None:
            yield _Page(f"{self._from} WHERE {self._is_null}")

    def part(self, columns: Iterable[SourceColumn], keys: KeyRange) -> Part:
        nulls = f" OR {self._is_null}" if keys.last is None else ""
        return Part(list(columns), lambda: self._where(keys) + nulls)

    def read(
        self, columns: Sequence[SourceColumn], keys: KeyRange, size: int, limit: int | None
    ) -> Iterator[pa.RecordBatch]:
        for page in self._pages(keys, size):
            rows = 0
            for batch in self._database.select(columns, page.clauses, limit):
                rows += batch.num_rows
                limit = None if limit is None else limit - batch.num_rows
                yield batch
            if limit == 0:
                return
            if rows < page.least_rows:
                raise ParseError(
                    f"cannot page by {self._key.name!r}: the rows differ from one query to the"
                    " next, so a row could be missed or doubled",
                    hint=_ONE_QUERY,
                )

    def split(self, most: int) -> list[tuple[KeyRange, int]]:
        """At most so many ranges of about one size, each with the number of rows before it.

        There are none if the rows cannot be shared out.
        """
        if not self._is_repeatable:
            return []
        size = self._count(KeyRange()) // most + 1
        parts, rows_before = [], 0
        for keys in self.ranges(KeyRange(), size):
            parts.append((keys, rows_before))
            rows_before += 0 if keys.last is None else self._count(keys)
        return parts
