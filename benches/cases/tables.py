"""Invoices, lines and taxes as related tables: in Arrow, in DuckDB and in Parquet.

Whatever an engine calls its tables and columns, they are compared as those of `invoices.COLUMNS`.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import invoices
from case import Case, Engine, Timed
from engines import dlt_, duckdb_, tamis_, xml2arrow_, xml2db_
from invoices import COLUMNS, Tables
from job import arrow_schema

_XML2DB_SHARE = 0.1
_XSD = {"xsd": invoices.XSD}


def cases() -> Iterator[Case]:
    for name, file in (("document", invoices.DOCUMENT), ("zip", invoices.ZIP)):
        for variant, options in (("text", {}), ("xsd", _XSD)):
            by_row = {**options, "row_tag": "Invoice"}
            engines = {
                "tamis": _to_arrow(options),
                "tamis-row-tag": _to_arrow(by_row),
                "tamis-to-arrow": replace(tamis_.read("XMLSource", **by_row), view=_unnested),
                "xml2arrow": xml2arrow_.invoice_tables(typed=bool(options)),
            }
            slow = _on_a_share(xml2db_.invoice_tables(), _XML2DB_SHARE)
            yield Case(f"tables/{name}/{variant}", file, _compared(engines) | {"xml2db": slow})

    for name, is_tuned in (("default", False), ("tuned", True)):
        engines = {"tamis": Engine(_to_duckdb, _in_duckdb), "dlt": dlt_.invoice_tables(is_tuned)}
        note = "dlt's peak leaves out its worker processes."
        yield Case(f"tables/json-duckdb/{name}", invoices.JSON_LINES, _compared(engines), note)

    engines = {"tamis": _to_parquet({}), "tamis-xsd": _to_parquet(_XSD)}
    for size in (500, 5000):
        yield Case(f"memory/tables/{size}MB", invoices.DOCUMENT, engines, size=size)


def _to_arrow(options: dict[str, Any]) -> Engine:
    def prepare(path: Path) -> Timed:
        import_module("pyarrow")
        build = _xml_source(options)
        return lambda: build(path).tables().to_arrow()

    return Engine(prepare)


def _to_duckdb(path: Path) -> Timed:
    from tamis import DuckDBSink, JSONSource

    import_module("pyarrow")
    import_module("duckdb")
    out = Path("out.duckdb")

    def run() -> Path:
        JSONSource(path).tables().write(DuckDBSink(out))
        return out

    return run


def _to_parquet(options: dict[str, Any]) -> Engine:
    def prepare(path: Path) -> Timed:
        build, out = _xml_source(options), Path("out")

        def run() -> Path:
            build(path).tables().to_parquet(f"{out}/")
            return out

        return run

    def verify(folder: Path, path: Path) -> None:
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        # Drawing the invoices again needs numpy, which the measured process cannot import.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(_verify_parquet, folder, path).result()

    return Engine(prepare, verify=verify)


def _xml_source(options: dict[str, Any]) -> Callable[[Path], Any]:
    if "xsd" in options:
        import_module("xmlschema")  # Tamis would load it inside the timed call
    return tamis_.pipeline("XMLSource", None, **options)


def _unnested(nested: Any) -> Tables:
    """The tables of an Arrow table that has a row for each invoice."""
    import pyarrow as pa
    import pyarrow.compute as pc

    tables, table = {}, nested.combine_chunks()
    for name in COLUMNS:
        table = table.flatten().append_column("_id", pa.arange(1, len(table) + 1))
        tables[name] = table
        for items in (each for each in table.columns if pa.types.is_nested(each.type)):
            owner = pc.list_parent_indices(items)
            index = pc.subtract(pa.arange(0, len(owner)), pc.index_in(owner, owner))
            table = pa.Table.from_struct_array(pc.list_flatten(items))
            table = table.append_column("_parent_id", pc.add(owner, 1))
            table = table.append_column("_index", index)
    return tables


def _in_duckdb(database: Path) -> Tables:
    with duckdb_.connect(database) as connection:
        names = [name for (name,) in connection.sql("SHOW TABLES").fetchall()]
        return {name: connection.table(name).order("_id").to_arrow_table() for name in names}


def _last_step(column: str) -> str:
    """Makes `name` of `Customer.Name` and of `customer__name`, and leaves a key as it is."""
    return column if column.startswith("_") else re.split(r"[._@]", column)[-1].lower()


def _named(name: str, tables: Collection[Any]) -> Any:
    """The one of an engine's tables that has the columns of the table named."""
    wanted = set(map(_last_step, COLUMNS[name]))
    [table] = [each for each in tables if wanted <= set(map(_last_step, each.schema.names))]
    return table


def _uniform(table: Any, name: str) -> Any:
    """The rows with the columns and types of the table named."""
    import pyarrow as pa

    found = dict(zip(map(_last_step, table.column_names), table.columns, strict=True))
    columns = [found[_last_step(column)] for column in COLUMNS[name]]
    # Only by way of text does a decimal become the nearest float.
    columns = [
        each.cast(pa.string()) if pa.types.is_decimal(each.type) else each for each in columns
    ]
    return pa.table(columns, list(COLUMNS[name])).cast(arrow_schema(COLUMNS[name]))


def _columns(tables: Tables) -> dict[str, Any]:
    """Every column of the three tables, keys included."""
    columns = {}
    for name in COLUMNS:
        table = _uniform(_named(name, tables.values()), name)
        columns |= {f"{name}.{column}": table[column] for column in table.column_names}
    return columns


def _compared(engines: dict[str, Engine]) -> dict[str, Engine]:
    def compared(engine: Engine) -> Engine:
        return replace(engine, view=lambda result: _columns(engine.view(result)))

    return {name: compared(engine) for name, engine in engines.items()}


def _verify(tables: Collection[Any], path: Path) -> None:
    """Raises unless these are the tables that the input was written from.

    They are pyarrow's datasets, and are read a part at a time.
    """
    import pyarrow.compute as pc

    found = {name: _named(name, tables) for name in COLUMNS}
    rows = dict.fromkeys(COLUMNS, 0)
    for drawn in invoices.drawn_for(path):
        for name, batch in drawn.items():
            before, rows[name] = rows[name], rows[name] + len(batch)
            wanted = (pc.field("_id") > before) & (pc.field("_id") <= rows[name])
            part, expected = (
                _uniform(found[name].to_table(filter=wanted), name),
                _uniform(batch, name),
            )
            if not part.equals(expected):
                raise ValueError(f"after {before} rows, {name} has {part}, not {expected}")
    if (counted := {name: table.count_rows() for name, table in found.items()}) != rows:
        raise ValueError(f"the numbers of rows are {counted}, not {rows}")


def _on_a_share(engine: Engine, share: float) -> Engine:
    """It may import numpy, which drawing the invoices again needs."""

    def verify(result: Any, path: Path) -> None:
        from pyarrow import dataset

        _verify([dataset.dataset(table) for table in engine.view(result).values()], path)

    return replace(engine, share=share, verify=verify, uses_pandas=True)


def _verify_parquet(folder: Path, path: Path) -> None:
    from pyarrow import dataset

    _verify([dataset.dataset(file) for file in folder.glob("*.parquet")], path)
