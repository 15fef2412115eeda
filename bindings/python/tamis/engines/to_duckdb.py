"""A pipeline as a DuckDB relation. DuckDB hands its columns and filters to a pyarrow dataset."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset

from tamis.connectors import import_client
from tamis.engines.pushdown import Scans
from tamis.engines.substrait import condition_of
from tamis.errors import wrong_type
from tamis.pipeline import Pipeline, RunOptions


def to_duckdb(pipeline: Pipeline, connection: Any, options: RunOptions) -> Any:
    duckdb = import_client("duckdb", "duckdb")
    if not isinstance(connection, duckdb.DuckDBPyConnection | None):
        raise wrong_type("connection takes what duckdb.connect() gives", connection)
    dataset = _Dataset(Scans(pipeline, options))
    return (duckdb if connection is None else connection).from_arrow(dataset)


class _Dataset(pyarrow.dataset.Dataset):  # type: ignore[misc]
    """As much of one as DuckDB uses."""

    def __init__(self, scans: Scans) -> None:
        # Found now, since DuckDB would wrap an error in one of its own.
        self._scans, self._schema = scans, scans.schema

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def scanner(
        self, columns: list[str] | None = None, filter: pc.Expression | None = None, **_: object
    ) -> _Scanner:
        return _Scanner(self._scans, self._schema.names if columns is None else columns, filter)


class _Scanner:
    def __init__(self, scans: Scans, columns: list[str], mask: pc.Expression | None) -> None:
        self._scans, self._columns, self._mask = scans, columns, mask

    def to_reader(self) -> pa.RecordBatchReader:
        schema = self._scans.schema_of(self._columns)
        return pa.RecordBatchReader.from_batches(schema, self._batches())

    def _batches(self) -> Iterator[pa.RecordBatch]:
        scans, mask = self._scans, self._mask
        tested = [] if mask is None else _columns_in(mask, scans)
        condition = None if mask is None else condition_of(mask, scans.schema_of(tested))
        if scans.is_exact(condition):
            mask, tested = None, []
        for table in scans.tables(list(dict.fromkeys([*self._columns, *tested])), condition):
            passed = table if mask is None else table.filter(mask)
            yield from passed.select(self._columns).to_batches()


def _columns_in(mask: pc.Expression, scans: Scans) -> list[str]:
    """pyarrow does not list them, but it shows their names, and refuses a table that lacks one."""

    def are_enough(names: list[str]) -> bool:
        try:
            scans.schema_of(names).empty_table().filter(mask)
        except pa.ArrowInvalid:
            return False
        return True

    text = str(mask)
    shown = [name for name in scans.schema.names if name in text]
    if not are_enough(shown):
        return list(scans.schema.names)
    return [name for name in shown if not are_enough([each for each in shown if each != name])]
