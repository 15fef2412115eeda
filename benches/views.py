"""Ways to bring results into one form for comparing. They run after the measurement."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from case import Engine
from engines import pyarrow_
from job import Job


def by_leaves(engine: Engine, only: Collection[str] = ()) -> Engine:
    """Compares a nested table by its leaf values, for peers that shape it in another way."""

    def view(table: Any) -> dict[str, Any]:
        from digest import leaves

        return {path: values for path, values in leaves(table).items() if not only or path in only}

    return replace(engine, view=view)


def by_present_leaves(engine: Engine, paths: Collection[str]) -> Engine:
    """Compares the values at these paths of XML, without nulls."""

    def view(result: Any) -> dict[str, Any]:
        from digest import leaves

        found = engine.view(result)
        # Tamis gives a table, whose names do not mark attributes.
        found = found if isinstance(found, dict) else leaves(found)
        values = {path: found.get(path, found.get(path.replace("@", ""))) for path in sorted(paths)}
        return {path: each.drop_null() for path, each in values.items()}

    return replace(engine, view=view)


def by_file(engine: Engine, job: Job) -> Engine:
    """Compares the file that an engine wrote, as pyarrow reads it back."""

    def view(path: Path) -> Any:
        from pyarrow import parquet

        if path.suffix == ".parquet":
            return parquet.read_table(path)
        with path.open() as file:
            if (header := file.readline().strip()) != ",".join(job.columns):
                raise ValueError(f"unexpected header: {header}")
        return pyarrow_.csv(job).prepare(path)()

    return replace(engine, view=view)


def rounded(result: Any) -> Any:
    """Integers and text in one width, and floats without the digits that sums' order decides."""
    import pyarrow as pa

    def plain(column: Any) -> list[Any]:
        values = column.to_pylist()
        return [round(each, 2) for each in values] if pa.types.is_floating(column.type) else values

    table = pa.table(result)
    return pa.table({name: plain(table[name]) for name in table.column_names})


def by_value(engine: Engine) -> Engine:
    """Compares a small result of aggregates."""
    return replace(engine, view=rounded)
