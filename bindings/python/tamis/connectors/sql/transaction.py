"""A connection, and the one transaction in which a sink's rows and ledger entries are written."""

from __future__ import annotations

import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import IO, NamedTuple, Protocol

import pyarrow as pa

from tamis import _arrow, _native
from tamis.connectors.sql.address import Address
from tamis.connectors.sql.database import Database, Table
from tamis.connectors.sql.dialects import database_class, reporting
from tamis.connectors.sql.ledger import Ledger, LoadedFile
from tamis.connectors.sql.load_options import LoadOptions
from tamis.connectors.sql.related_names import Root
from tamis.connectors.sql.source import is_being_read
from tamis.errors import SinkError


class Load(Protocol):
    """The work on one table, or on related tables, each of which has an index."""

    #: Whether it makes the table or the root, perhaps in place of another.
    is_new: bool

    def add(self, index: int, batch: pa.RecordBatch) -> None: ...

    def prepare(self) -> None: ...

    def finish(self) -> None: ...


class _Begun(NamedTuple):
    database: Database
    ledger: Ledger
    load: Load


class Transaction:
    """It connects at the first batch, by when it can tell whether the source reads the same file.

    If so, the rows wait on disk until the source has let go of it.

    Args:
        has_columns: Whether the input has any. An empty export, such as `[]`, does not.
    """

    def __init__(
        self,
        address: Address,
        root: Root,
        options: LoadOptions,
        start_load: Callable[[Database, Table, LoadOptions], Load],
        has_columns: bool,
    ) -> None:
        self._address, self._root, self._options = address, root, options
        self._start_load = start_load
        self._database: Database | None = None
        self._begun: _Begun | None = None
        self._spill_files: dict[int, _SpillFile] = {}
        self._is_prepared = False
        #: A night without rows or columns must not fail, nor make a table that fits no later rows.
        self._is_idle = options.adds_rows and not has_columns
        #: The files that the ledger is to get.
        self.loaded_files: list[LoadedFile] = []

    def _reporting(self) -> AbstractContextManager[None]:
        return reporting(self._address, SinkError, f"write {'.'.join(self._root.table)!r}")

    def write(self, index: int, batch: pa.RecordBatch, json_text: Sequence[str]) -> None:
        """`json_text` has the paths of the values that are JSON already."""
        if self._is_idle and not batch.num_rows:
            return
        self._is_idle = False
        with self._reporting():
            if json_text and not database_class(self._address).has_nested_types:
                batch = _arrow.batch(_native.Table(batch).with_json_in_cells(json_text))
            if self._spill_files or (self._database is None and is_being_read(self._address)):
                if index not in self._spill_files:
                    self._spill_files[index] = _SpillFile(batch.schema)
                self._spill_files[index].write(batch)
            else:
                self._begin().load.add(index, batch)

    def prepare(self) -> None:
        """Does all but commit. A run calls this before `commit`, and can still cancel it."""
        if self._is_prepared or self._is_idle:
            return
        with self._reporting():
            database, ledger, load = self._begin()
            for index, batches in self._spill_files.items():
                for batch in batches:
                    load.add(index, batch)
            load.prepare()
            load.finish()
            database.complete_new_tables()
            if load.is_new:
                ledger.restart(self.loaded_files)
            else:
                ledger.add(self.loaded_files)
        _native.check_cancelled()
        self._is_prepared = True

    def commit(self) -> None:
        if self._is_idle:
            return
        self.prepare()
        database, ledger, _ = self._begin()
        with self._reporting():
            database.commit()
        # The write has succeeded, and a later one can do what this leaves undone.
        with suppress(SinkError), self._reporting():
            ledger.after_commit()
        self.close()

    def close(self) -> None:
        """Undoes what was not committed."""
        for held in (self._database, *self._spill_files.values()):
            if held is not None:
                # The outcome is settled, and a server that is gone has rolled back.
                with suppress(SinkError), self._reporting():
                    held.close()
        self._database, self._begun, self._spill_files = None, None, {}

    def _begin(self) -> _Begun:
        if self._begun is None:
            self._database = database = database_class(self._address)(self._address, writing=True)
            table, options = self._root.named_for(database), self._options
            ledger = Ledger(database, self._address.shown, table)
            if options.skip_loaded and ledger.open() and options.mode == "fail":
                options = dataclasses.replace(options, mode="append")
            self._begun = _Begun(database, ledger, self._start_load(database, table, options))
        return self._begun


class _SpillFile:
    """Batches in a temporary file."""

    def __init__(self, schema: pa.Schema) -> None:
        self._file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self._stream = pa.ipc.new_stream(self._file, schema)
        self.write, self.close = self._stream.write_batch, self._file.close

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        self._stream.close()
        self._file.seek(0)
        yield from pa.ipc.open_stream(self._file)
