"""dlt, from JSON Lines into DuckDB, with its defaults or the fastest settings that were tried."""

import os
import tempfile
from collections.abc import Iterator
from importlib import import_module
from itertools import batched
from pathlib import Path
from typing import Any

import invoices
from case import Engine, Timed
from engines import duckdb_

# It would report each run to its makers.
_QUIET = {"RUNTIME__DLTHUB_TELEMETRY": "false"}
_TUNED = {
    "NORMALIZE__WORKERS": str(os.cpu_count()),
    # A worker takes whole files, so there have to be many.
    "SOURCES__DATA_WRITER__FILE_MAX_ITEMS": "2000",
    "DATA_WRITER__BUFFER_MAX_ITEMS": "50000",
    "DATA_WRITER__DISABLE_COMPRESSION": "true",
}
_TABLES = {"Invoice": "invoices", "Line": "invoices__lines", "Tax": "invoices__lines__taxes"}


def invoice_tables(is_tuned: bool) -> Engine:
    def prepare(path: Path) -> Timed:
        # A new folder, so that the warm call finds no schema or state of the first.
        os.environ.update(_QUIET, DLT_DATA_DIR=tempfile.mkdtemp(dir=Path.cwd()))
        os.environ.update(_TUNED if is_tuned else {})
        import dlt
        from dlt.common import json

        import_module("duckdb")
        out = Path("out.duckdb").absolute()
        pipeline = dlt.pipeline(
            "invoices", destination=dlt.destinations.duckdb(str(out)), dataset_name="books"
        )

        def records() -> Iterator[list[Any]]:
            with path.open("rb") as file:
                yield from map(list, batched(map(json.loadb, file), 1000, strict=False))

        def run() -> Path:
            # Its default for DuckDB, INSERT statements, takes several times as long.
            staged_as = "jsonl" if is_tuned else None
            pipeline.run(records(), table_name=_TABLES["Invoice"], loader_file_format=staged_as)
            return out

        return run

    return Engine(prepare, _with_keys, uses_pandas=True)


def _with_keys(database: Path) -> invoices.Tables:
    """Its ids are random text and its rows are in no order, so they are numbered anew."""
    tables, parent = {}, None
    with duckdb_.connect(database) as connection:
        for name, table in _TABLES.items():
            query = f"SELECT *, row_number() OVER (ORDER BY number) AS _id FROM books.{table}"
            if parent:
                query = f"""
                    SELECT child.*, parent._id AS _parent_id, child._dlt_list_idx AS _index,
                        row_number() OVER (ORDER BY parent._id, child._dlt_list_idx) AS _id
                    FROM books.{table} AS child
                    LEFT JOIN {parent} AS parent ON child._dlt_parent_id = parent._dlt_id"""
            connection.execute(f"CREATE TEMPORARY TABLE {name} AS {query}")
            tables[name], parent = (
                connection.sql(f"FROM {name} ORDER BY _id").to_arrow_table(),
                name,
            )
    return tables
