"""The names that related tables and their columns have in a database, night after night.

Later loads find a table or a column by these rules, so a change to them would lose it.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tamis.connectors.sql.database import Database, Table

#: The bytes that a long name keeps at each end. With the hash they make 62, which all can take.
_KEPT_BYTES = 26
_TEXT = "#text"


class Root(NamedTuple):
    """The table that a sink writes, or the root of those that it writes."""

    table: Table
    #: Whether the user named it for the database, in which case its name is never changed.
    is_given: bool

    def named_for(self, database: Database) -> Table:
        return self.table if self.is_given else (table_name(database, self.table[-1]),)


def changed(name: str) -> str:
    """A name for one that a database cannot take: as much of it as fits, and a hash of it all."""
    mark = hashlib.sha256(name.encode()).hexdigest()[:8]
    # MySQL takes no emoji, and no space at the end.
    usable = re.sub(r"[^\x01-\uffff]|\s\Z", "_", name).encode()
    if len(usable) <= 2 * _KEPT_BYTES:
        return f"{usable.decode()}_{mark}"
    start, end = usable[:_KEPT_BYTES], usable[-_KEPT_BYTES:]
    return f"{start.decode(errors='ignore')}_{mark}_{end.decode(errors='ignore')}"


def table_name(database: Database, name: str) -> str:
    return name if database.takes_table_name(name) else changed(name)


def other_spellings(name: str) -> list[str]:
    """The names that the same XML text has when its element gains or loses its attributes."""
    if name == _TEXT:
        return ["value"]
    if name.endswith(f".{_TEXT}"):
        return [name.removesuffix(f".{_TEXT}")]
    return [f"{name}.{_TEXT}", *([_TEXT] if name == "value" else [])]


def existing_columns(names: Sequence[str], existing: Collection[str]) -> dict[str, str]:
    """The column of a table for each of the names that it has one for."""
    found, spare = {}, set(existing)
    own_spellings = [(name, name) for name in names]
    others = [(name, other) for name in names for other in other_spellings(name)]
    for name, spelling in own_spellings + others:
        for column in (spelling, changed(spelling)):
            if name not in found and column in spare:
                found[name] = column
                spare.remove(column)
    return found


def new_columns(
    database: Database, names: Sequence[str], existing: Collection[str]
) -> dict[str, str]:
    """A column for each of the names, beside those that exist. Their order makes no difference."""
    columns, taken = {}, set(map(database.folded_column, existing))
    for name in sorted(names):
        is_free = database.takes_column_name(name) and database.folded_column(name) not in taken
        columns[name] = name if is_free else changed(name)
        taken.add(database.folded_column(columns[name]))
    return columns
