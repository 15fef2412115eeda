"""Keyset pagination.

A page is a range of keys, not a number of rows, and only the database compares keys. So each row is
on exactly one page, whatever the collation, and however often its key repeats.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from tamis.connectors.sql import values
from tamis.connectors.sql.database import Column, Database, Part, Selection
from tamis.errors import PlanError


class KeyRange(NamedTuple):
    """Each end is None if it is open. Null keys follow all others."""

    after: Any = None
    last: Any = None


class Pages:
    def __init__(self, database: Database, selection: Selection, key: Column) -> None:
        if not database.can_page_by(key):
            raise PlanError(
                f"cannot page by {key.name!r}, which is of type {key.type}",
                hint="choose a column of integers, decimals, text, dates or datetimes",
            )
        self._database, self._key = database, key
        self._from = f"FROM {database.relation(selection)}"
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
                raise PlanError(f"cannot page by {self._key.name!r}: {last!r} follows itself")
            yield KeyRange(keys.after, last)
            keys = KeyRange(last, keys.last)
        yield keys

    def _clauses(self, keys: KeyRange, size: int) -> Iterator[str]:
        yield from map(self._in_order, self.ranges(keys, size))
        if keys.last is None:
            yield f"{self._from} WHERE {self._is_null}"

    def part(self, columns: Iterable[Column], keys: KeyRange) -> Part:
        nulls = f" OR {self._is_null}" if keys.last is None else ""
        return Part(list(columns), lambda: self._where(keys) + nulls)

    def read(
        self, columns: Sequence[Column], keys: KeyRange, size: int, limit: int | None
    ) -> Iterator[pa.RecordBatch]:
        for clauses in self._clauses(keys, size):
            for batch in self._database.select(columns, clauses, limit):
                limit = None if limit is None else limit - batch.num_rows
                yield batch
            if limit == 0:
                return

    def split(self, most: int) -> list[tuple[KeyRange, int]]:
        """At most so many ranges of about one size, each with the number of rows before it."""
        size = self._count(KeyRange()) // most + 1
        parts, rows_before = [], 0
        for keys in self.ranges(KeyRange(), size):
            parts.append((keys, rows_before))
            rows_before += 0 if keys.last is None else self._count(keys)
        return parts
