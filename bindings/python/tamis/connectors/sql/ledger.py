"""The record, inside a database, of the files that its tables have been loaded from.

Its layout is a stored format, which the manual describes. A change to it needs a new `_VERSION`.
"""

from __future__ import annotations

import datetime
import hashlib
from collections.abc import Sequence

import pyarrow as pa

from tamis.connectors.sql import values
from tamis.connectors.sql.database import Database, Keys, Table
from tamis.connectors.sql.load_options import LoadOptions
from tamis.connectors.sql.table_load import TableLoad
from tamis.errors import SinkError

LEDGER = "_tamis_ledger"
#: A file's name, size, stamp, digest and number of rows.
LoadedFile = tuple[str, int, str, str, int]

_VERSION = 1
_SCHEMA = pa.schema(
    {
        "version": pa.int32(),
        "table_name": values.TEXT,
        "entry": values.TEXT,
        "file": values.TEXT,
        "size": pa.int64(),
        "stamp": values.TEXT,
        "digest": values.TEXT,
        "row_count": pa.int64(),
        "loaded_at": values.INSTANT,
    }
)
#: `entry` stands for the file and its digest, which could be too long for an index.
_KEYS = Keys(["table_name", "entry"])


class Ledger:
    """One table's entries, which change in the transaction that changes its rows.

    In MySQL, a new table takes its name after that transaction. Its entries therefore go to a
    table of their own, the handover, which the same statement renames. While a handover exists it
    has all the table's entries, and whichever load finds it moves them into the ledger.

    Args:
        place: The database, as messages show it.
    """

    def __init__(self, database: Database, place: str, table: Table) -> None:
        self._database, self._place = database, place
        self._table = database.qualified(table)
        schema, self._folded_name = self._table[:-1], database.folded_table(table[-1])
        self._ledger = (*schema, LEDGER)
        self._handover = (*schema, f"{LEDGER}_{_digest(self._folded_name)[:16]}")
        self._has_handed_over = False

    def files(self) -> list[LoadedFile]:
        """Oldest first. A table that has been dropped has none."""
        holder = self._handover if self._has_handover() else self._ledger
        if not self._exists(holder):
            return []
        name = self._recorded_name(holder)
        if name is None or not self._exists(self._table):
            return []
        found = self._database.rows(
            f"SELECT file, size, stamp, digest, row_count FROM {self._entries(holder, name)}"
            " ORDER BY loaded_at, entry"
        )
        return [
            (file, int(size), stamp, digest, int(rows)) for file, size, stamp, digest, rows in found
        ]

    def open(self) -> bool:
        """Readies it for `add`, before any rows are sent, and tells whether it knows the table."""
        self._take_turn(self._table)
        self._settle_handover()
        if not self._database.undoes_definitions and self._exists(self._table):
            self._create()
        return self._exists(self._ledger) and self._recorded_name(self._ledger) is not None

    def add(self, files: Sequence[LoadedFile]) -> None:
        """Notes the files whose rows a table gets, beside those that it has."""
        if not files:
            return
        self._create()
        known = {_entry(file) for file in self.files()}
        for name, *_ in (file for file in files if _entry(file) in known):
            raise SinkError(
                f"{self._place}: another run has meanwhile loaded {name!r}"
                f" into {self._table[-1]!r}",
                hint="run this one again, to load only what is left",
            )
        self._write(self._ledger, self._recorded_name(self._ledger) or self._table[-1], files)

    def restart(self, files: Sequence[LoadedFile]) -> None:
        """Notes the files of a new table, and forgets those of any earlier one of its name."""
        if not files and not self._could_know_the_table():
            return
        self._take_turn(self._table)
        self._settle_handover()
        if self._database.undoes_definitions:
            self._forget()
            self.add(files)
        elif files or self._recorded_name(self._ledger):
            self._write(self._handover, self._table[-1], files)
            self._has_handed_over = True

    def after_commit(self) -> None:
        if self._has_handed_over:
            self._settle_handover()

    def _take_turn(self, table: Table) -> None:
        self._database.take_turn(table)
        if not self._database.undoes_definitions:
            # Only a new transaction sees what was done meanwhile. No table in use has changed yet.
            self._database.run("COMMIT")

    def _could_know_the_table(self) -> bool:
        """Another user's ledger must not keep this one from making tables."""
        is_usable = self._exists(self._ledger) and self._database.may_change(self._ledger)
        return is_usable or self._has_handover()

    def _has_handover(self) -> bool:
        return not self._database.undoes_definitions and self._exists(self._handover)

    def _settle_handover(self) -> None:
        """It can be repeated after a crash at any point."""
        if not self._has_handover():
            return
        database = self._database
        self._check_version(self._handover)
        self._create()
        self._forget()
        handover, columns = database.quote(*self._handover), database.listed(_SCHEMA.names)
        database.insert_from(self._ledger, _SCHEMA.names, f"SELECT {columns} FROM {handover}")
        # This commits the entries first.
        database.run(f"DROP TABLE {handover}")

    def _exists(self, table: Table) -> bool:
        return self._database.targets(table) is not None

    def _create(self) -> None:
        if self._exists(self._ledger):
            return
        # The first loads of two tables may both find none.
        self._take_turn(self._ledger)
        if not self._exists(self._ledger):
            self._database.create(self._ledger, _SCHEMA, _KEYS)

    def _check_version(self, holder: Table) -> None:
        ((version,),) = self._database.rows(
            f"SELECT max(version) FROM {self._database.quote(*holder)}"
        )
        if version is not None and int(version) > _VERSION:
            raise SinkError(
                f"{self._place}: {LEDGER} has version {version},"
                f" and this release of Tamis knows only version {_VERSION}",
                hint="upgrade Tamis",
            )

    def _recorded_name(self, holder: Table) -> str | None:
        """The table's name as its entries spell it; None if it has none."""
        self._check_version(holder)
        database = self._database
        names = database.rows(f"SELECT DISTINCT table_name FROM {database.quote(*holder)}")
        return next((n for (n,) in names if database.folded_table(n) == self._folded_name), None)

    def _entries(self, holder: Table, name: str) -> str:
        return f"{self._database.quote(*holder)} WHERE table_name = {self._database.bind(name)}"

    def _forget(self) -> None:
        # In MySQL, even a DELETE of no rows could wait for the load of another table.
        if self._exists(self._ledger) and (name := self._recorded_name(self._ledger)):
            self._database.run(f"DELETE FROM {self._entries(self._ledger, name)}")

    def _write(self, holder: Table, name: str, files: Sequence[LoadedFile]) -> None:
        now = datetime.datetime.now(datetime.timezone.utc)
        by_entry = {_entry(file): file for file in files}
        rows = [(_VERSION, name, entry, *file, now) for entry, file in by_entry.items()]
        load = TableLoad(self._database, self._place, holder, _SCHEMA, LoadOptions("append"))
        if rows:
            load.add(pa.record_batch(list(zip(*rows, strict=True)), schema=_SCHEMA))
        load.prepare()
        load.finish()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _entry(file: LoadedFile) -> str:
    name, _, _, digest, _ = file
    return _digest(f"{digest}:{name}")
